"""The commands that move a whole database, against PostgreSQL's programs and pgcopydb.

The database is that of the workload tpch. A side is timed until its tables have their keys and
statistics, so a baseline that does not analyze is followed by ANALYZE.
"""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from harness import Cluster

from ..method import SERVER_SETTINGS, Bench, Unavailable, Workload
from ..trial import (PG_HAUL, STOCK, Action, Session, Side, Trial, database_digest, executing,
                     stock, table_digest)
from . import tpch
from .command_load import ALONE

ORDER = 75
INPUTS = [*tpch.datasets().values()]
DROP_TABLES = f"DROP TABLE IF EXISTS {', '.join(tpch.TABLES)}"
DIGEST = database_digest(*tpch.TABLES)
REBUILDING = f"{ALONE}, --rebuild-indexes"
MB = 1e6


def _command(*arguments: str | Path) -> Action:
    return lambda session: session.run("pg_haul", *arguments, "-q", "-d", "postgres")


def _fill(bench: Bench, session: Session) -> None:
    """Makes the database, with nothing left for its first reader to tidy."""
    session.sql(tpch.schema(with_foreign_keys=True))
    tpch.loading(bench)(session)
    session.sql(f"VACUUM (FREEZE, ANALYZE) {', '.join(tpch.TABLES)}")


@contextmanager
def _source(bench: Bench) -> Iterator[Session]:
    """A second server, which has the database."""
    with Cluster(bench.installation, {**SERVER_SETTINGS, **bench.options.config},
                 durable=True) as cluster:
        session = Session(cluster, {})
        _fill(bench, session)
        session.sql("CHECKPOINT")
        yield session
        session.disconnect()


def _need_zstd(bench: Bench) -> None:
    if bench.installation.major < 16:
        raise Unavailable("pg_dump has zstd from PostgreSQL 16 on")


def _pg_dump(session: Session, archive: Path, *options: str) -> None:
    session.run("pg_dump", "-Fd", "-j2", "-Z", "zstd", "-f", archive, *options)


def _pg_restore(session: Session, archive: Path) -> None:
    session.run("pg_restore", "-j2", "-d", "postgres", archive)
    session.run("vacuumdb", "--analyze-only", "-j2",
                *(f"--table={table}" for table in reversed(tpch.TABLES)))


def _with_and_without(ours: Action, baseline: str = STOCK) -> list[Side]:
    return [Side(PG_HAUL, ours, against=baseline), stock(ours, ALONE, baseline)]


def restore(bench: Bench) -> None:
    _need_zstd(bench)
    archive = bench.folder / "archive"
    with _source(bench) as source:
        _pg_dump(source, archive)
        expected = DIGEST(source)
    bench.compare(Trial(
        "pg_haul restore, tpch",
        [stock(lambda session: _pg_restore(session, archive)),
         *_with_and_without(_command("restore", archive, "-j2"))],
        reset=executing(DROP_TABLES), digest=DIGEST, expected=expected))


def _compare_clone(bench: Bench, name: str, source: Session, baseline: Side, work: Path) -> None:
    """`work` is the folder in which the baseline keeps its files."""
    def reset(session: Session) -> None:
        session.sql(DROP_TABLES)
        shutil.rmtree(work, ignore_errors=True)

    ours = _command("clone", "--from", source.cluster.dsn(), "-j2")
    bench.compare(Trial(name, [baseline, *_with_and_without(ours, baseline.name)], reset=reset,
                        digest=DIGEST, expected=DIGEST(source)))


def clone(bench: Bench) -> None:
    _need_zstd(bench)
    archive = bench.folder / "archive"
    with _source(bench) as source:
        def dump_and_restore(session: Session) -> None:
            _pg_dump(session, archive, "-d", source.cluster.dsn())
            _pg_restore(session, archive)

        _compare_clone(bench, "pg_haul clone, tpch", source, stock(dump_and_restore), archive)


def _find_pgcopydb(major: int) -> str:
    program = shutil.which("pgcopydb")
    if not program:
        raise Unavailable("pgcopydb is not installed")
    version = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    majors = re.findall(r"\d+", version.partition("compatible with Postgres")[2])
    if str(major) not in majors:
        raise Unavailable(f"this pgcopydb supports only PostgreSQL {', '.join(majors)}; see --pg")
    return program


def _uri(cluster: Cluster) -> str:
    return f"postgres://postgres@{quote(str(cluster.folder), safe='')}:{cluster.port}/postgres"


def pgcopydb(bench: Bench) -> None:
    program = _find_pgcopydb(bench.installation.major)
    work = bench.folder / "pgcopydb"
    with _source(bench) as source:
        def run(session: Session) -> None:
            """pgcopydb analyzes the tables itself. It may signal its whole process group."""
            session.run(program, "clone", "--source", _uri(source.cluster), "--target",
                        _uri(session.cluster), "--dir", work, "--table-jobs=2", "--index-jobs=2",
                        start_new_session=True)

        _compare_clone(bench, "pg_haul clone, tpch, against pgcopydb", source,
                       stock(run, "pgcopydb"), work)


def _rows_read_back(bench: Bench, folder: Path) -> object:
    """The digest of the rows in either side's dump, once they are loaded into another database."""
    bench.admin.sql("CREATE DATABASE read_back")
    with bench.cluster.connect("read_back") as conn:
        for table, (columns, _) in tpch.TABLES.items():
            conn.execute(f"CREATE UNLOGGED TABLE {table} ({columns})")
    if (folder / "toc.dat").exists():
        bench.admin.run("pg_restore", "--data-only", "-j2", "-d", "read_back", folder)
    else:
        for table in tpch.TABLES:
            bench.admin.run("pg_haul", "load", folder / f"{table}.csv.zst", "-t", table,
                            "--no-analyze", "-d", "read_back")
    session = Session(bench.cluster, {}, "read_back")
    digest = table_digest(*tpch.TABLES)(session)
    session.disconnect()
    bench.admin.sql("DROP DATABASE read_back")
    return digest


def dump(bench: Bench) -> None:
    """The sizes are recorded too, since weaker compression would be faster."""
    _need_zstd(bench)
    folder = bench.folder / "dump"
    sizes = {}

    def digest(_session: Session) -> object:
        writer = "pg_dump" if (folder / "toc.dat").exists() else "pg_haul dump"
        sizes[writer] = sum(path.stat().st_size for path in folder.iterdir())
        return _rows_read_back(bench, folder)

    _fill(bench, bench.admin)
    ours = _command("dump", "--schema", "public", "--compress", "zstd", "-o", f"{folder}/", "-j2")
    bench.compare(Trial(
        "pg_haul dump --schema, tpch",
        [stock(lambda session: _pg_dump(session, folder, "--schema=public")),
         *_with_and_without(ours)],
        reset=lambda _: shutil.rmtree(folder, ignore_errors=True), digest=digest,
        expected=table_digest(*tpch.TABLES)(bench.admin)))
    for writer, size in sizes.items():
        bench.figure(f"size of the files of {writer}", size / MB, "MB")


def load(bench: Bench) -> None:
    for table, dataset in tpch.datasets().items():
        (bench.folder / f"{table}.csv").symlink_to(bench.file(dataset))

    def psql(session: Session) -> None:
        session.run("psql", "-X", "--single-transaction", "-v", "ON_ERROR_STOP=1",
                    *(f"--command=\\copy {table} FROM '{bench.folder}/{table}.csv' (FORMAT csv)"
                      for table in tpch.TABLES), f"--command=ANALYZE {', '.join(tpch.TABLES)}")

    _fill(bench, bench.admin)
    ours: list[str | Path] = ["load", bench.folder, "--tables", "--no-header"]
    bench.compare(Trial(
        "pg_haul load --tables, tpch",
        [replace(stock(psql), warms_up=False), Side(PG_HAUL, _command(*ours)),
         stock(_command(*ours, "--rebuild-indexes"), REBUILDING, STOCK)],
        reset=executing(f"{DROP_TABLES}; {tpch.schema(with_foreign_keys=True)}"), digest=DIGEST,
        expected=DIGEST(bench.admin)))


WORKLOADS = [
    Workload("database-restore", "pg_haul restore of tpch against pg_restore -j2 and ANALYZE",
             restore, INPUTS),
    Workload("database-clone", "pg_haul clone of tpch against pg_dump, pg_restore and ANALYZE",
             clone, INPUTS),
    Workload("database-pgcopydb", "the same against pgcopydb, if that is installed", pgcopydb,
             INPUTS),
    Workload("database-dump", "pg_haul dump --schema of tpch against pg_dump -Fd -j2, both to zstd",
             dump, INPUTS),
    Workload("database-load", "pg_haul load --tables of tpch against psql's \\copy and ANALYZE",
             load, INPUTS),
]
