"""Inputs that are very small, very large or one long row: where a bulk loader might lose."""

from dataclasses import replace
from pathlib import Path

from ..data import LINEITEM, generated
from ..method import Bench, Workload
from ..trial import PG_HAUL, Session, Side, Trial, both, copying

ORDER = 20
MB = 1e6
MEMORY_LIMIT = 64  # MB of a backend's private memory, for rows of ordinary length
STATEMENTS = 10_000
LONG_ROW_BYTES = 100_000_000
TENTH = replace(LINEITEM, rows=LINEITEM.rows // 10)


def _tiny_trial(bench: Bench, rows: int) -> Trial:
    script = bench.folder / f"tiny-{rows}.sql"
    statement = b"COPY t FROM STDIN (FORMAT csv);\n" + generated("lineitem", rows).read_bytes()
    script.write_bytes((statement + b"\\.\n") * bench.scaled(STATEMENTS))

    def run(session: Session) -> None:
        session.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script)

    return Trial(f"tiny, {rows} a statement", both(run))


def tiny(bench: Bench) -> None:
    """Unlogged, or the wait for each commit would hide any cost of pg_haul's."""
    bench.create(LINEITEM, "UNLOGGED")
    for rows in (1, 100):
        bench.compare(_tiny_trial(bench, rows))


def growth(bench: Bench) -> None:
    bench.create(LINEITEM, "UNLOGGED")
    small, large = (bench.compare(Trial(name, [Side(PG_HAUL, copying(bench.copy_from(dataset)))],
                                        digest=lambda session: session.rows))
                    for name, dataset in (("a tenth of lineitem", TENTH), ("all of it", LINEITEM)))
    if not small or not large:
        return
    once, tenfold = small.side(PG_HAUL), large.side(PG_HAUL)
    bench.figure("private memory", once.server_memory / MB, "MB", limit=MEMORY_LIMIT)
    bench.figure("private memory at ten times the input", tenfold.server_memory / MB, "MB",
                 limit=MEMORY_LIMIT)
    bench.figure("time at ten times the input", tenfold.seconds() / once.seconds(), "times")


def _write_long_row(path: Path, length: int) -> None:
    rows = b"1,short\n" * 100_000
    path.write_bytes(rows + b'2,"' + b"0123456789" * (length // 10) + b'"\n' + rows)


def long_row(bench: Bench) -> None:
    path, length = bench.folder / "long.csv", bench.scaled(LONG_ROW_BYTES)
    _write_long_row(path, length)
    bench.admin.sql("CREATE UNLOGGED TABLE t (id int, body text)")
    if case := bench.compare(Trial("one long row", both(copying(f"COPY t FROM '{path}' CSV")),
                                   inputs=[path])):
        bench.figure("private memory with one long row", case.series[-1].server_memory / MB, "MB",
                     limit=MEMORY_LIMIT + 5 * length / MB)


WORKLOADS = [
    Workload("tiny", "ten thousand statements of 1 row and of 100, unlogged", tiny),
    Workload("growth", "memory and time at one and ten times the input", growth, [TENTH, LINEITEM]),
    Workload("long-row", "memory with one row of 100 MB among short ones", long_row),
]
