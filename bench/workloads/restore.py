"""pg_restore of a dump that is much larger than the cache, with checkpoints running."""

import time
from pathlib import Path

from ..data import LINEITEM, cached
from ..method import Bench, Workload
from ..results import WHOLE
from ..trial import Session, Trial, both, executing, table_digest

ORDER = 50
TABLES = ("first", "second")
PAGE_BYTES = 8192
DATA_PHASE = "data phase"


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

    bench.compare(Trial("pg_restore -j2", both(run, {WHOLE: 1, DATA_PHASE: 2}), inputs=[path],
                        reset=executing(f"DROP TABLE IF EXISTS {', '.join(TABLES)}"),
                        digest=table_digest(*TABLES)))


WORKLOADS = [
    Workload("restore", "pg_restore -j2 of a compressed dump ten times the size of shared_buffers",
             restore, [dump]),
]
