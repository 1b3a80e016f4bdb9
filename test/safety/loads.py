"""Numbered loads whose rows are known beforehand, and the checks that a table holds them whole.

What a load must leave behind is computed from a view, so no COPY has a part in the expectation.
"""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psycopg
import pytest

from harness import Cluster, copy_in, last_copy, last_steps

Connection = psycopg.Connection[Any]
Contents = dict[int, tuple[int, int]]  # for each load, the count and a hash of its rows

COLUMNS = "load int, n int, note text, body text"
NAMES = "(load, n, note, body)"
DRAWN = ", id bigserial UNIQUE, token uuid DEFAULT gen_random_uuid()"  # columns that loads omit
# The INSERTs beside a load stand for other sessions' work, so they stay the server's.
FAST = ("-c pg_haul.min_bytes=0 -c pg_haul.threads=2 -c pg_haul.chunk_bytes=32768 "
        "-c pg_haul.inserts=off")
JUDGES = ("pg_haul", "amcheck", "pg_visibility")
ONE_PASS, SORTED = "in one sorted pass", "in sorted batches"
BAD_ROW = b"0\tno number\tx\tx\n"

# One body in 150 is stored out of line, and one is compressed in place.
SOURCE = """
SELECT n, repeat(md5(n::text), n % 4) AS note,
       CASE WHEN n % 150 = 7 THEN (SELECT string_agg(md5((n + i)::text), '')
                                   FROM generate_series(1, 200) AS i)
            WHEN n % 150 = 80 THEN repeat('long', 1000)
            WHEN n % 3 > 0 THEN 'short' END AS body
FROM generate_series(1, {rows}) AS n
"""
SHORT_ROWS = "SELECT n, 'a' AS note, 'b' AS body FROM generate_series(1, {rows}) AS n"
HASH = "sum(hash_record_extended(ROW(n, note, body), 0))"


class Load:
    """The same rows, to be loaded under any number."""

    def __init__(self, conn: Connection, rows: int, query: str = SOURCE) -> None:
        source = query.format(rows=rows)
        self.rows = rows
        self.whole = conn.execute(f"SELECT count(*), {HASH} FROM ({source}) AS s").fetchall()[0]
        self._text = "".join(
            "@\t{}\t{}\t{}\n".format(n, note, "\\N" if body is None else body)
            for n, note, body in conn.execute(source)).encode()

    def data(self, number: int) -> bytes:
        return self._text.replace(b"@", b"%d" % number)

    def into(self, conn: Connection, table: str, number: int, options: str = "") -> None:
        statement = f"COPY {table} {NAMES} FROM STDIN {options}"
        assert copy_in(conn, statement, self.data(number)) == self.rows
        assert last_copy(conn).path == "fast", last_copy(conn)

    def contents(self, numbers: Iterable[int]) -> Contents:
        return dict.fromkeys(numbers, self.whole)


def contents(conn: Connection, table: str) -> Contents:
    return {load: (count, digest) for load, count, digest in
            conn.execute(f"SELECT load, count(*), {HASH} FROM {table} GROUP BY load")}


def partitioned(table: str, key: str = "") -> str:
    """Three partitions that take rows in turn; one has its columns in another order."""
    return f"""CREATE TABLE {table} ({COLUMNS} {key}) PARTITION BY HASH (n);
               CREATE TABLE {table}_0 PARTITION OF {table} FOR VALUES WITH (MODULUS 3, REMAINDER 0);
               CREATE TABLE {table}_1 PARTITION OF {table} FOR VALUES WITH (MODULUS 3, REMAINDER 1);
               CREATE TABLE {table}_2 (body text, n int NOT NULL, note text, load int NOT NULL);
               ALTER TABLE {table} ATTACH PARTITION {table}_2
                   FOR VALUES WITH (MODULUS 3, REMAINDER 2)"""


def referring(table: str, rows: int) -> str:
    """A table whose keys refer to its own rows, and to those of the new table `parent`."""
    return f"""CREATE TABLE parent (n int PRIMARY KEY, changes int DEFAULT 0);
               INSERT INTO parent SELECT generate_series(1, {rows});
               CREATE TABLE {table} ({COLUMNS}, PRIMARY KEY (load, n),
                                     FOREIGN KEY (n) REFERENCES parent,
                                     FOREIGN KEY (load, n) REFERENCES {table})"""


def key_methods(conn: Connection) -> set[str]:
    """How the last load checked its foreign keys."""
    return {step.method for step in last_steps(conn) if step.step == "foreign key"}


def btrees(table: str) -> str:
    """B-trees whose keys come in no order: of distinct keys, of few keys, and of long ones."""
    return f"""CREATE INDEX ON {table} (md5(n::text), load);
               CREATE INDEX ON {table} ((n % 7));
               CREATE INDEX ON {table} (note DESC, n)"""


def index_methods(conn: Connection) -> set[str]:
    """How the last load filled its indexes."""
    return {step.method for step in last_steps(conn) if step.step == "index"}


def drawn_in_bulk(conn: Connection) -> set[str | None]:
    """The columns whose defaults the last load made in bulk."""
    return {step.object for step in last_steps(conn)
            if (step.step, step.method) == ("default", "in bulk")}


def prepared(cluster: Cluster) -> Connection:
    """A connection to a new cluster that loads on the fast path, and has the extensions."""
    conn = cluster.connect(options=FAST)
    for extension in JUDGES:
        conn.execute(f"CREATE EXTENSION {extension}")
    return conn


def check_storage(conn: Connection) -> None:
    """Asks amcheck and pg_visibility about every table and B-tree of the current schema."""
    mine = "relnamespace = current_schema()::regnamespace"
    faults = conn.execute(f"""
        WITH heaps AS MATERIALIZED (SELECT * FROM pg_class
                                    WHERE relkind IN ('r', 'm') AND {mine})
        SELECT relname, msg FROM heaps, verify_heapam(oid, check_toast => true)
        UNION ALL SELECT relname, 'not frozen: ' || t FROM heaps, pg_check_frozen(oid) AS t
        UNION ALL SELECT relname, 'not visible: ' || t FROM heaps, pg_check_visible(oid) AS t
        """).fetchall()
    assert faults == [], faults[:10]
    check_btrees(conn)


def check_btrees(conn: Connection, judge: str = "bt_index_check") -> None:
    """bt_index_parent_check() is the stricter judge, but it blocks writers and needs a primary."""
    conn.execute(f"""SELECT {judge}(oid, heapallindexed => true) FROM pg_class
                     WHERE relkind = 'i' AND relnamespace = current_schema()::regnamespace
                       AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')""")


def wait_for(condition: Callable[[], object], what: str, timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


def helpers(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/task")) - 1


def state(task: int | str) -> str:
    """Linux's letter for a process or thread: S for asleep, T for stopped, Z for ended."""
    try:
        return Path(f"/proc/{task}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def has_ended(pid: int) -> bool:
    return state(pid) in "ZX"


class OpenCopy:
    """A COPY FROM STDIN that stays open while a test does other things."""

    def __init__(self, conn: Connection, statement: str) -> None:
        self.link = conn.pgconn
        self.pid = conn.info.backend_pid
        self.link.nonblocking = 0
        self.link.send_query(statement.encode())
        started = self.link.get_result()
        assert started and started.status == psycopg.pq.ExecStatus.COPY_IN, started

    def send(self, data: bytes) -> None:
        self.link.put_copy_data(data)
        self.link.flush()

    def finish(self) -> str | None:
        """Ends the data, and returns the statement's SQLSTATE if it failed."""
        self.link.put_copy_end()
        result = self.link.get_result()
        assert result is not None and self.link.get_result() is None
        self.link.nonblocking = 1
        code = result.error_field(psycopg.pq.DiagnosticField.SQLSTATE)
        return code.decode() if code else None


def dies(faulty: Cluster, work: Callable[[], object]) -> None:
    """Runs what must kill its backend, and waits for the server to recover."""
    with faulty.connect() as bystander:
        with pytest.raises(psycopg.OperationalError):
            work()
        with pytest.raises(psycopg.Error):
            bystander.execute("SELECT pg_sleep(60)")
    faulty.wait_until_ready()
