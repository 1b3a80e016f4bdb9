"""pg_dump and pg_restore, which spend most of their time on other work than COPY."""

import time
import zlib
from functools import partial
from pathlib import Path

from ..data import LINEITEM, cached
from ..method import Bench, Workload
from ..trial import Session, Trial, both, executing, table_digest
from .unloads import fill

ORDER = 50
TABLES = ("first", "second")
PAGE_BYTES = 8192
DATA_PHASE = "data phase"


def pg_dump(bench: Bench) -> None:
    path = bench.folder / "dump"

    def run(options: list[str], session: Session) -> None:
        session.run("pg_dump", *options, "--table=t", "-f", path)

    def digest(session: Session) -> tuple[int, int]:
        """Of the rows alone, since the rest of a dump has its time and a random key."""
        script = bench.folder / "dump.sql"
        session.run("pg_restore", "--data-only", "-f", script, path)
        with script.open("rb") as file:
            checksums = [zlib.crc32(line) for line in file if b"\t" in line]
        script.unlink()
        return len(checksums), sum(checksums)

    fill(bench, LINEITEM)
    for options in (["-Fc"], ["-Fc", "-Z0"]):
        bench.compare(Trial(" ".join(["pg_dump", *options]), both(partial(run, options)),
                            reset=lambda _: path.unlink(missing_ok=True), digest=digest))


def dump(bench: Bench) -> Path:
    """Two copies of lineitem with primary keys, in pg_dump's custom format and its compression."""
    def make(path: Path) -> None:
        for table in TABLES:
            bench.create(LINEITEM, table=table)
            bench.admin.copy(bench.copy_from(LINEITEM, table))
            bench.admin.sql(f"ALTER TABLE {table} ADD PRIMARY KEY (orderkey, linenumber)")
        bench.admin.run("pg_dump", "-Fc", "-f", path, *(f"--table={table}" for table in TABLES))

    return cached(f"dump-{bench.installation.major}-{bench.scaled(LINEITEM.rows)}", make)


def restore(bench: Bench) -> None:
    """The dump is much larger than the cache, and checkpoints run meanwhile."""
    path = dump(bench)
    bench.use_server({"shared_buffers": max(path.stat().st_size // 10 // PAGE_BYTES, 128),
                      "max_wal_size": f"{max(bench.scaled(512), 48)}MB"})

    def run(session: Session) -> dict[str, float]:
        seconds = {}
        for section in ("pre-data", "data", "post-data"):
            start = time.perf_counter()
            session.run("pg_restore", "-j2", "-d", "postgres", f"--section={section}", path)
            seconds[section] = time.perf_counter() - start
        return {DATA_PHASE: seconds["data"]}

    bench.compare(Trial("pg_restore -j2", both(run), inputs=[path],
                        reset=executing(f"DROP TABLE IF EXISTS {', '.join(TABLES)}"),
                        digest=table_digest(*TABLES)))


WORKLOADS = [
    Workload("pg-dump", "pg_dump -Fc of lineitem, with its default compression and with none",
             pg_dump, [LINEITEM]),
    Workload("restore", "pg_restore -j2 of a compressed dump ten times the size of shared_buffers",
             restore, [dump]),
]
