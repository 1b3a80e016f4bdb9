"""The terms in which a workload describes what to compare."""

import subprocess
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg

from harness import Cluster

STOCK = "stock"
PG_HAUL = "pg_haul"


class Session:
    """One side's way to the server. Its connections and programs all have that side's settings."""

    def __init__(self, cluster: Cluster, settings: Mapping[str, object],
                 dbname: str = "postgres") -> None:
        self.cluster = cluster
        self.dbname = dbname
        self.options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        self.rows = 0  # that `copy` has moved in this run
        self.conn = cluster.connect(dbname, options=self.options)
        self.clients: list[psycopg.Connection[Any]] = []  # see Trial.clients

    def disconnect(self) -> None:
        self.conn.close()

    def sql(self, statements: str) -> None:
        self.conn.execute(statements)

    def value(self, query: str) -> Any:
        return self.conn.execute(query).fetchall()[0][0]

    def copy(self, statement: str) -> None:
        self.rows += self.conn.execute(statement).rowcount

    def env(self) -> dict[str, str]:
        return {**self.cluster.env(self.dbname), "PGOPTIONS": self.options}

    def run(self, program: str, *arguments: str | Path,
            **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs a program of the installation's, such as psql or pg_haul, or an absolute path."""
        return self.cluster.run(program, *arguments, env=self.env(), **options)

    def psql(self, command: str) -> None:
        self.run("psql", "-X", "-c", command)


Action = Callable[[Session], object]


@dataclass
class Side:
    """One way to do a trial's job.

    `run` is timed. It may return a dict of seconds by phase, which get lines of their own.
    `against` names the side that is this one's baseline.
    With `fast`, a run in which the server hands a COPY back is an error.
    A side that takes minutes may go without `warms_up`, in a trial that has `expected`.
    """

    name: str
    run: Action
    settings: Mapping[str, object] = field(default_factory=dict)
    against: str = STOCK
    fast: bool = True
    warms_up: bool = True


def stock(run: Action, name: str = STOCK, against: str = "") -> Side:
    """A side that runs with the extension switched off; by default, the baseline."""
    return Side(name, run, {"pg_haul.enabled": "off"}, against, fast=False)


def both(run: Action) -> list[Side]:
    return [stock(run), Side(PG_HAUL, run)]


def copying(statement: str) -> Action:
    return lambda session: session.copy(statement)


def executing(statements: str) -> Action:
    return lambda session: session.sql(statements)


def table_digest(*tables: str, row: str = "x") -> Action:
    """The count and an order-free hash of each table's rows, or of the expression `row`."""
    return lambda session: [
        session.conn.execute(f"SELECT count(*), sum(hash_record_extended({row}, 0)) "
                             f"FROM {table} AS x").fetchall() for table in tables]


def database_digest(*tables: str) -> Action:
    """The tables' rows, a hash of their definitions with keys and indexes, and which of them have
    statistics."""
    def digest(session: Session) -> object:
        script = session.run("pg_dump", "--schema-only", *(f"--table={table}" for table in tables))
        # The lines that are psql's commands have a random key.
        definitions = [line for line in script.stdout.splitlines() if not line.startswith("\\")]
        analyzed = session.value("SELECT array_agg(DISTINCT tablename::text) FROM pg_stats "
                                 "WHERE schemaname = 'public'")
        return {"rows": table_digest(*tables)(session), "analyzed": analyzed,
                "definitions": zlib.crc32("\n".join(definitions).encode())}

    return digest


def file_digest(path: Path) -> Action:
    def digest(_session: Session) -> tuple[int, int]:
        checksum = 0
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
        return path.stat().st_size, checksum

    return digest


@dataclass
class Trial:
    """Sides that must all give the same `digest`; the first is the reference.

    `reset` runs before every run, untimed and with default settings. Every table of the schema
    "public" counts towards the sizes.
    """

    name: str
    sides: Sequence[Side]
    reset: Action = executing("TRUNCATE t")
    digest: Action = table_digest("t")
    expected: object = None  # the digest of every timed run, if it is known without a reference
    inputs: Sequence[Path] = ()
    digest_each_run: bool = True  # or else after the warm-ups only, with row counts for the rest
    rounds: int = 0  # a number that the workload's definition fixes
    compare_sizes: bool = True  # whether a side's tables are held to the limit on their size
    clients: int = 0  # how many connections the sides take turns with; its place on a curve
