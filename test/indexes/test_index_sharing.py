"""Sorted batches beside other sessions, and after a crash."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import harness

FAST = ("SET pg_haul.min_bytes = 0; SET maintenance_work_mem = '1MB';"
        "SET pg_haul.inserts = off")


def lines(keys):
    keys = list(keys)
    random.Random(0).shuffle(keys)
    return "".join(f"{key}\t{key % 100}\n" for key in keys)


def load_fast(conn, data):
    conn.execute(FAST)
    outcome = harness.run_copy(conn, "COPY t FROM STDIN", data)
    assert harness.last_copy(conn).path == "fast"
    return outcome


def wait_until_blocked(conn, other):
    query = f"SELECT pg_blocking_pids({other.info.backend_pid}) <> '{{}}'"
    deadline = time.monotonic() + 60
    while not conn.execute(query).fetchone()[0]:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def table(conn):
    conn.execute("CREATE TABLE t (a int PRIMARY KEY, b int); CREATE INDEX ON t (b);"
                 "INSERT INTO t VALUES (-1, -1), (500, 0)")


@pytest.mark.parametrize("change, ending, fails", [
    ("DELETE FROM t WHERE a = 500", "COMMIT", False),
    ("DELETE FROM t WHERE a = 500", "ROLLBACK", True),
    ("INSERT INTO t VALUES (7, 0)", "COMMIT", True),
    ("INSERT INTO t VALUES (7, 0)", "ROLLBACK", False)])
def test_a_key_in_doubt_is_waited_for(conn, connect, table, amcheck, change, ending, fails):
    loader = connect()
    keys = range(2000) if "DELETE" in change else range(500)
    conn.execute(f"BEGIN; {change}")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load_fast, loader, lines(keys))
        try:
            wait_until_blocked(conn, loader)
        finally:
            conn.execute(ending)
    assert (running.result().error or {}).get("sqlstate") == ("23505" if fails else None)
    amcheck(conn)


def load_while_deleting(conn, connect, keys):
    """Loads the keys, and deletes the old rows once the load has met them and waits for 9999."""
    loader = connect()
    conn.execute("BEGIN; INSERT INTO t VALUES (9999, 0)")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(load_fast, loader, "".join(f"{key}\t0\n" for key in keys))
        try:
            wait_until_blocked(conn, loader)
            connect().execute("DELETE FROM t")
        finally:
            conn.execute("ROLLBACK")
    return running.result()


def test_a_duplicate_that_is_deleted_meanwhile_is_none(conn, connect, table, amcheck):
    assert load_while_deleting(conn, connect, [0, 9999, *range(500, 2498)]).rows == 2000
    amcheck(conn)


def test_duplicates_that_were_too_many_to_keep_are_not_lost(conn, connect, table, amcheck):
    """The load succeeds only if the clock has it claim its keys before it has read many."""
    conn.execute("INSERT INTO t SELECT generate_series(2000, 8000), 0")
    outcome = load_while_deleting(conn, connect, [*range(501, 1501), 9999, *range(2000, 8001)])
    if outcome.error is not None:
        assert (outcome.error["sqlstate"], outcome.error["constraint_name"]) == ("23505", "t_pkey")
        assert outcome.error["message_detail"] == "Key (a)=(2999) already exists."
    amcheck(conn)


def test_of_loads_of_one_file_one_wins_without_a_deadlock(conn, connect, table, amcheck):
    data = lines(range(1000, 31_000))
    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(load_fast, [connect() for _ in range(3)], [data] * 3))
    assert sorted((o.error or {}).get("sqlstate", "") for o in outcomes) == ["", "23505", "23505"]
    amcheck(conn)


def test_loads_inserts_and_vacuum_share_the_leaves(conn, connect, table, amcheck):
    with ThreadPoolExecutor() as pool:
        running = [pool.submit(load_fast, connect(), lines(range(1000 + i, 121_000, 4)))
                   for i in range(3)]
        while not all(future.done() for future in running):
            conn.execute("INSERT INTO t SELECT generate_series(1003, 121000, 400), 3")
            conn.execute("DELETE FROM t WHERE a > 1000 AND a % 4 = 3")
            conn.execute("VACUUM t")
    assert [future.result().rows for future in running] == [30_000] * 3
    amcheck(conn)


@pytest.mark.parametrize("old, new", [(300, 10), (300, 900), (0, 900)],
                         ids=["added", "rewritten", "empty"])
def test_a_serializable_reader_of_the_index_conflicts_with_the_load(conn, connect, old, new):
    """Write skew, in which only the index can tell that the reader missed the load's rows.

    The index is not unique, or the server would insert the first key and find the conflict."""
    conn.execute("CREATE TABLE t (a int, b int); CREATE INDEX ON t (a); CREATE TABLE other (a int);"
                 f"INSERT INTO t SELECT -n, 0 FROM generate_series(1, {old}) AS n")
    reader = connect()
    reader.execute("SET enable_seqscan = off; BEGIN ISOLATION LEVEL SERIALIZABLE;"
                   "SELECT b FROM t WHERE a = 7")
    conn.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM other")
    assert load_fast(conn, lines(range(new))).rows == new
    conn.execute("COMMIT")
    with pytest.raises(psycopg.errors.SerializationFailure):
        reader.execute("INSERT INTO other VALUES (1); COMMIT")


@pytest.mark.parametrize("config", [
    {"wal_consistency_checking": "btree"}, {}, {"wal_level": "minimal", "max_wal_senders": 0}],
    ids=["checked", "replica", "minimal"])
def test_recovery_restores_every_entry(new_cluster, amcheck, config):
    cluster = new_cluster(config)
    with cluster.connect() as conn:
        conn.execute("CREATE EXTENSION pg_haul; CREATE EXTENSION amcheck; BEGIN;"
                     "CREATE TABLE t (a int PRIMARY KEY, b int); CREATE INDEX ON t (b);"
                     "CREATE INDEX ON t USING hash ((-a))")
        load_fast(conn, lines(range(0, 40_000, 2)))
        conn.execute("COMMIT")
        load_fast(conn, lines(range(1, 40_000, 100)))  # A record for each entry.
        conn.execute("CHECKPOINT")
        load_fast(conn, lines(range(3, 40_000, 50)))
    cluster.crash()
    cluster.start()
    with cluster.connect() as conn:
        amcheck(conn)
        conn.execute("SET enable_seqscan = off")
        assert conn.execute("SELECT count(*) FROM t WHERE b >= 0").fetchone() == (21_200,)
        assert conn.execute("SELECT b FROM t WHERE -a = -1234").fetchall() == [(34,)]
