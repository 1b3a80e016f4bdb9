"""`pg_haul load` against what people do with psql: plain loads, and server to server."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness import Cluster

from ..data import LINEITEM, LINEITEM_BAD, split
from ..method import SERVER_SETTINGS, Bench, Unavailable, Workload
from ..trial import PG_HAUL, STOCK, Action, Session, Side, Trial, stock, table_digest

ORDER = 70
TENTH = replace(LINEITEM, rows=LINEITEM.rows // 10)
REJECTED = 5
MEGABYTE = 1 << 20
ALONE = "no extension"
SPLIT = "split in two"


def command(*arguments: str | Path, status: int = 0) -> Action:
    """Runs `pg_haul load` into the table t."""
    def run(session: Session) -> None:
        result = session.run("pg_haul", "load", "-q", "-t", "t", *arguments, check=False)
        if result.returncode != status:
            raise RuntimeError(f"pg_haul exited with {result.returncode}:\n{result.stderr}")

    return run


def _plain_load(path: Path, *arguments: str | Path, status: int = 0) -> Action:
    """Without the ANALYZE that pg_haul runs by default, and that no baseline here does."""
    return command(path, "--no-analyze", *arguments, status=status)


def _psql_copy(*paths: Path) -> Action:
    def run(session: Session) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(session.psql, [f"\\copy t FROM '{path}' (FORMAT csv)" for path in paths]))

    return run


def load(bench: Bench) -> None:
    bench.create(LINEITEM)
    path = bench.file(LINEITEM)
    bench.compare(Trial(
        "pg_haul load, lineitem",
        [stock(_psql_copy(path)), Side(PG_HAUL, command(path)),
         Side("--no-analyze", _plain_load(path)), stock(command(path), ALONE, STOCK),
         stock(_psql_copy(*split(path, bench.folder, 2)), SPLIT, STOCK),
         stock(command(path, "-j2"), f"{ALONE}, -j 2", SPLIT),
         stock(_plain_load(path, "-j2"), f"{ALONE}, -j 2 --no-analyze", SPLIT)],
        inputs=[path]))


def rejects(bench: Bench) -> None:
    """The two files differ, so each run is checked by its exit status and the rows it leaves."""
    bench.create(LINEITEM)
    rows = bench.scaled(LINEITEM.rows)
    saved = bench.folder / "bad.csv"

    def digest(session: Session) -> bool:
        rejected = saved.read_bytes().count(b"\n") if saved.exists() else 0
        saved.unlink(missing_ok=True)
        if session.value("SELECT count(*) FROM t") + rejected != rows:
            raise RuntimeError("rows are missing")
        return True

    clean = _plain_load(bench.file(LINEITEM))
    dirty = _plain_load(bench.file(LINEITEM_BAD), "--rejects", saved, status=REJECTED)
    for name, sides in (
            (ALONE, [stock(clean, "clean"), stock(dirty, "--rejects", "clean")]),
            ("extension", [Side("clean", clean, against=""),
                           Side("--rejects", dirty, against="clean")])):
        bench.compare(Trial(f"one bad row in 1,000, {name}", sides, digest=digest))


def memory(bench: Bench) -> None:
    bench.create(LINEITEM)
    for name, dataset in (("a tenth of the rows", TENTH), ("all rows", LINEITEM)):
        path = bench.file(dataset)
        case = bench.compare(Trial(
            f"memory, {name}",
            [stock(_plain_load(path, "-j2"), "-j 2"), Side(PG_HAUL, _plain_load(path), against=""),
             stock(_plain_load(path, "--rejects", bench.folder / "bad.csv"), "--rejects")],
            rounds=1))
        if case:
            peak = max(series.client_memory for series in case.series) / MEGABYTE
            bench.figure(f"the command's peak memory, {name}", peak, "MB", limit=256)


def pgloader(bench: Bench) -> None:
    program = shutil.which("pgloader") or ""
    if not program:
        raise Unavailable("pgloader is not installed")
    bench.create(TENTH)
    path = bench.file(TENTH)
    script = bench.folder / "lineitem.load"
    script.write_text(f"""
        LOAD CSV FROM '{path}' INTO postgresql://postgres@unix:{bench.cluster.folder}:5432/postgres
        TARGET TABLE t WITH fields terminated by ',', fields optionally enclosed by '"',
             fields escaped by double-quote, keep unquoted blanks;""")
    bench.compare(Trial(
        "a tenth of lineitem, against pgloader",
        [stock(lambda session: session.run(program, "-D", bench.folder, script), "pgloader"),
         stock(command(path, "-j2"), f"{ALONE}, -j 2", "pgloader")],
        rounds=min(bench.options.rounds, 3)))


def between_servers(bench: Bench) -> None:
    bench.create(LINEITEM)
    with Cluster(bench.installation, SERVER_SETTINGS, durable=True) as source:
        with source.connect() as conn:
            conn.execute(f"CREATE TABLE t ({LINEITEM.columns}); {bench.copy_from(LINEITEM)}")
            conn.execute("VACUUM (FREEZE) t")
            conn.execute("CHECKPOINT")

        def pipe(session: Session) -> None:
            psql = os.fspath(bench.installation.program("psql"))
            with subprocess.Popen([psql, "-X", "-d", source.dsn(), "-c", "COPY t TO STDOUT"],
                                  stdout=subprocess.PIPE, env=session.env()) as sender:
                session.run("psql", "-X", "-c", "COPY t FROM STDIN", stdin=sender.stdout)

        ours = command("--from", source.dsn(), "--from-table", "t")
        bench.compare(Trial("lineitem between two servers",
                            [stock(pipe), Side(PG_HAUL, ours), stock(ours, ALONE, STOCK)],
                            digest=table_digest("t")))


WORKLOADS = [
    Workload("command-load", "pg_haul load against psql's \\copy, whole and split in two", load,
             [LINEITEM]),
    Workload("command-rejects", "pg_haul load --rejects against a load of a clean file", rejects,
             [LINEITEM, LINEITEM_BAD]),
    Workload("command-memory", "the memory of pg_haul load, at two sizes", memory,
             [LINEITEM, TENTH]),
    Workload("command-pgloader", "pg_haul load against pgloader, if that is installed", pgloader,
             [TENTH]),
    Workload("command-from", "pg_haul load --from against a pipe between two psql", between_servers,
             [LINEITEM]),
]
