"""Loads in which helper threads can do little, and which must cost little more than stock."""

import statistics

from ..method import Bench, Workload
from ..trial import Session, Trial, both, copying, executing, table_digest

ORDER = 25
PROCESSOR_TIME_LIMIT = 110  # percent of stock COPY's
STATEMENTS = 10_000


def _columns(type_name: str, count: int) -> str:
    return ", ".join(f"c{number} {type_name}" for number in range(count))


# A name, the table's columns, a line, how many of those, and COPY's options.
CASES = [
    ("10 money columns", _columns("money", 10), "\t".join(["12.50"] * 10), 1_000_000, "text"),
    ("900 money columns", _columns("money", 900), "\t".join(["1"] * 900), 12_000, "text"),
    ("10 xid columns", _columns("xid", 10), "\t".join(["12345"] * 10), 1_000_000, "text"),
    ("every row skipped", "a int, b text", "x\thello world", 8_000_000, "text, ON_ERROR ignore"),
    ("rows of 20 MB, dense with quotes", "a text", '"' + 'x""\n' * (5 << 20) + '"', 4, "csv"),
    ("rows of 40 MB", "a text COMPRESSION lz4", "x" * (40 << 20), 6, "text"),
]


def _compare(bench: Bench, trial: Trial) -> None:
    case = bench.compare(trial)
    if case and len(case.series) == 2:
        stock, ours = (series.samples for series in case.series)
        share = statistics.median(100 * a.cpu / b.cpu for a, b in zip(ours, stock))
        bench.figure(f"processor time for {trial.name}, of stock's", share, "%",
                     limit=PROCESSOR_TIME_LIMIT)


def _one_row_statements(bench: Bench) -> None:
    """Planning a load is most of the work here. Unlogged, so that no commit waits for the disk."""
    script = bench.folder / "statements.sql"
    script.write_text("COPY t (amount, note) FROM STDIN;\n5\thello\n\\.\n"
                      * bench.scaled(STATEMENTS))
    bench.admin.sql("""DROP TABLE IF EXISTS t;
                       CREATE UNLOGGED TABLE t (id serial PRIMARY KEY, note text,
                                                amount int CHECK (amount > 0),
                                                made timestamptz DEFAULT now())""")

    def run(session: Session) -> None:
        session.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-f", script)

    _compare(bench, Trial("one-row statements", both(run),
                          reset=executing("TRUNCATE t RESTART IDENTITY"),
                          digest=table_digest("t", row="ROW(id, amount, note, made IS NULL)")))


def worst_cases(bench: Bench) -> None:
    _one_row_statements(bench)
    path = bench.folder / "input"
    for name, columns, line, count, options in CASES:
        if not bench.wanted(name) or ("ON_ERROR" in options and bench.installation.major < 17):
            continue
        path.write_text(f"{line}\n" * bench.scaled(count))
        bench.admin.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")
        _compare(bench, Trial(name, both(copying(f"COPY t FROM '{path}' (FORMAT {options})")),
                              digest=table_digest("t", row="ROW(x::text)"), digest_each_run=False))


WORKLOADS = [
    Workload("worst-cases", "one-row statements, types without a converter, skipped and long rows",
             worst_cases),
]
