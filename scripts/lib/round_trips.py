"""Takes a database through pg_haul restore and clone, and compares each copy with pg_restore's.

The copies are compared with pg_restore's result and not with the original, because a dump does
not keep everything: the order of an inherited table's columns may change, for one.
"""

import re
import shutil
import subprocess
from pathlib import Path

from harness import Cluster

COPY = "round_trip"  # the database that each way of copying fills in turn
ROWS = re.compile(rb"^(COPY [^\n]* FROM stdin;\n)(.*?)^(?=\\\.$)", re.MULTILINE | re.DOTALL)
RANDOM_KEY = re.compile(rb"^\\(un)?restrict .*\n", re.MULTILINE)
FAST_LOAD = "LOG:  pg_haul: path=fast direction=from"
LINES_SHOWN = 20
POPULATED_VIEWS = """SELECT oid::regclass::text FROM pg_class
                     WHERE relkind = 'm' AND relispopulated ORDER BY 1"""
NOT_ANALYZED = """SELECT oid::regclass::text FROM pg_class
                  WHERE relkind IN ('r', 'm') AND reltuples <= 0 AND pg_relation_size(oid) > 0
                    AND relnamespace NOT IN ('pg_catalog'::regnamespace,
                                             'information_schema'::regnamespace)"""


def _sorted_lines(text: bytes) -> bytes:
    return b"".join(sorted(text.splitlines(keepends=True)))


def contents(cluster: Cluster, dbname: str) -> bytes:
    """Stock pg_dump's script with each table's rows sorted, and then the rows of the materialized
    views, which pg_dump leaves out."""
    stock = {**cluster.env(dbname), "PGOPTIONS": "-c pg_haul.enabled=off"}

    def output(program: str, *arguments: str) -> bytes:
        return subprocess.check_output([cluster.installation.program(program), *arguments],
                                       env=stock)

    script = RANDOM_KEY.sub(b"", output("pg_dump"))
    parts = [ROWS.sub(lambda match: match[1] + _sorted_lines(match[2]), script)]
    with cluster.connect(dbname) as conn:
        for view, in conn.execute(POPULATED_VIEWS):
            parts += [f"-- Rows of {view}\n".encode(),
                      _sorted_lines(output("psql", "-Xc", f"COPY (TABLE {view}) TO STDOUT"))]
    return b"".join(parts)


def _faults_of_copy(cluster: Cluster, expected: Path, found: Path) -> list[str]:
    """Writes the copy's contents to `found`, and adds amcheck to the copy."""
    found.write_bytes(contents(cluster, COPY))
    faults = subprocess.run(["diff", "-au", expected, found], stdout=subprocess.PIPE, text=True,
                            errors="replace").stdout.splitlines()
    with cluster.connect(COPY) as conn:
        faults += [f"{table} was not analyzed." for table, in conn.execute(NOT_ANALYZED)]
    check = cluster.run("pg_amcheck", "--install-missing", "--heapallindexed", "--parent-check",
                        "--exclude-schema=pg_catalog", dbname=COPY, check=False)
    if check.returncode != 0:
        faults += ["pg_amcheck failed:", *(check.stdout + check.stderr).splitlines()]
    return faults


def _faults(cluster: Cluster, arguments: list[str | Path], enabled: bool, expected: Path,
            found: Path) -> list[str]:
    """Runs one command into a new database, and returns what is wrong with the result."""
    cluster.run("createdb", "--template=template0", COPY)
    fast_loads = cluster.log().count(FAST_LOAD)
    result = cluster.run("pg_haul", *arguments, "-q", "-d", COPY, check=False, errors="replace",
                         env={**cluster.env(), "PGOPTIONS": f"-c pg_haul.enabled={enabled}"})
    if result.returncode != 0:
        faults = [f"pg_haul exited with {result.returncode}:", *result.stderr.splitlines()]
    else:
        faults = _faults_of_copy(cluster, expected, found)
        if (cluster.log().count(FAST_LOAD) > fast_loads) != enabled:
            faults.append(f"The fast path {'never ran' if enabled else 'ran'}.")
    cluster.run("dropdb", "--force", COPY)
    return faults


def check_round_trips(cluster: Cluster, dbname: str, kept: Path) -> bool:
    """Whether every copy is right. The server must have pg_haul.report = log. After a failure,
    the folder `kept` has the dumps that were compared."""
    custom, directory = cluster.folder / "custom.dump", cluster.folder / "directory.dump"
    cluster.run("pg_dump", "-Fc", "-f", custom, dbname)
    cluster.run("pg_dump", "-Fd", "-f", directory, dbname)
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir(parents=True)
    expected = kept / "pg_restore.sql"
    cluster.run("createdb", "--template=template0", COPY)
    cluster.run("pg_restore", "-d", COPY, custom,
                env={**cluster.env(), "PGOPTIONS": "-c pg_haul.enabled=off"})
    expected.write_bytes(contents(cluster, COPY))
    cluster.run("dropdb", COPY)

    commands: dict[str, list[str | Path]] = {
        "restore-custom": ["restore", custom],
        "restore-directory": ["restore", directory, "-j2"],
        "clone": ["clone", "--from", cluster.dsn(dbname), "--verify", "-j2"]}
    good = True
    for command, arguments in commands.items():
        for enabled in (True, False):
            name = f"{command}-{'with' if enabled else 'without'}-extension"
            faults = _faults(cluster, arguments, enabled, expected, kept / f"{name}.sql")
            print(f"{name} {'failed' if faults else 'gave the same database as pg_restore'}.",
                  *(f"    {line[:200]}" for line in faults[:LINES_SHOWN]), sep="\n")
            good = good and not faults
    if good:
        shutil.rmtree(kept)
    else:
        print(f"The dumps of the copies are in {kept}")
    return good
