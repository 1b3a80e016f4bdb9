"""Databases to clone, and the command, for the tests of `pg_haul clone`."""

import itertools
import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg

RICH = (Path(__file__).parent / "clone_schema.sql").read_text()
ROUTED = """
    CREATE TYPE e AS ENUM ('a'); CREATE TABLE p (k int, v e) PARTITION BY LIST (k);
    CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) PARTITION BY HASH (v);
    CREATE TABLE p10 PARTITION OF p1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE p2 (LIKE p); INSERT INTO p VALUES (1, 'a'); INSERT INTO p2 VALUES (2, 'a');"""
TUPLES_OK = psycopg.pq.ExecStatus.TUPLES_OK
_numbers = itertools.count()


class Database:
    def __init__(self, cluster, options=""):
        self.cluster, self.name = cluster, f"clone_{next(_numbers)}"
        with cluster.connect() as conn:
            conn.execute(f"CREATE DATABASE {self.name} TEMPLATE template0 {options}")
        self.dsn = cluster.dsn(self.name)

    def connect(self):
        return self.cluster.connect(self.name, client_encoding="UTF8")

    def sql(self, statements):
        with self.connect() as conn:
            cursor = conn.execute(statements)
            return cursor.fetchall() if cursor.pgresult.status == TUPLES_OK else None

    def set(self, setting):
        self.sql(f"ALTER DATABASE {self.name} SET {setting}")

    def contents(self):
        """pg_dump's script, with each table's rows sorted, and the materialized views' rows."""
        script = self.cluster.run("pg_dump", "-E", "UTF8", "-d", self.dsn).stdout
        script = re.sub(r"^\\(un)?restrict .*\n", "", script, flags=re.MULTILINE)
        script = re.sub(r"(?<=FROM stdin;\n).*?(?=^\\\.$)",
                        lambda rows: "".join(sorted(rows[0].splitlines(True))), script,
                        flags=re.DOTALL | re.MULTILINE)
        views = self.sql("SELECT oid::regclass::text FROM pg_class"
                         " WHERE relkind = 'm' AND relispopulated ORDER BY 1")
        return script.splitlines() + [self.sql(f"SELECT v::text FROM {view} v ORDER BY 1")
                                      for view, in views]

    def waits(self, kind):
        return self.sql("SELECT FROM pg_stat_activity WHERE datname = current_database()"
                        f" AND wait_event = '{kind}'")


@contextmanager
def cloning(source, target, *arguments):
    """The running command.  `source` is a database or a connection string."""
    with subprocess.Popen(
            [target.cluster.installation.program("pg_haul"), "clone", "--json", "--from",
             getattr(source, "dsn", source), "-d", target.dsn, *arguments],
            env=target.cluster.env(), text=True, errors="replace", stdout=subprocess.PIPE,
            stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    """The lines of --json after a success, and otherwise the messages."""
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    return stderr if status else [json.loads(line) for line in stdout.splitlines()]


def clone(source, target, *arguments, status=0):
    with cloning(source, target, *arguments) as process:
        return finish(process, status)
