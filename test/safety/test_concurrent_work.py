"""Loads beside other work on the same table, and inside every kind of transaction."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import copy_in, last_copy
from loads import BAD_ROW, COLUMNS, OpenCopy, check_storage, contents, prepared, wait_for

LOADERS = 3
LOADS_EACH = 4


@pytest.mark.seeds(2)
def test_nobody_loses_a_row_to_a_load(loader, conn, load, seed):
    """Other writers use load number 0, and count in `n` how often they have updated a row."""
    if seed % 2:
        conn.execute("CREATE INDEX ON t (load, n)")
    done = threading.Event()

    def repeat(*statements):
        link, changed = loader(), 0
        for statement in itertools.cycle(statements):
            changed += max(link.execute(statement).rowcount, 0)
            if done.is_set():
                return changed

    def run_loads(first):
        link = loader()
        for number in range(first, first + LOADS_EACH):
            load.into(link, "t", number)
            with link.transaction(force_rollback=True):
                load.into(link, "t", -1)

    with ThreadPoolExecutor(LOADERS + 3) as pool:
        inserted = pool.submit(repeat, "INSERT INTO t VALUES (0, 0, repeat('x', 1500))")
        updated = pool.submit(repeat, "UPDATE t SET n = n + 1 WHERE load = 0 AND random() < 0.1")
        upkeep = pool.submit(repeat, "VACUUM t", "CREATE INDEX CONCURRENTLY ON t (n)", "VACUUM t")
        try:
            list(pool.map(run_loads, range(1, LOADERS * LOADS_EACH + 1, LOADS_EACH)))
        finally:
            done.set()
    upkeep.result()

    assert conn.execute("SELECT count(*), sum(n) FROM t WHERE load = 0").fetchone() == (
        inserted.result(), updated.result())
    assert contents(conn, "(SELECT * FROM t WHERE load <> 0) AS loaded") == load.contents(
        range(1, LOADERS * LOADS_EACH + 1))
    check_storage(conn)


def test_an_index_built_concurrently_during_a_load_holds_its_rows(loader, conn, load):
    copy = OpenCopy(loader(), "COPY t FROM STDIN")
    copy.send(load.data(1))
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(loader().execute, "CREATE UNIQUE INDEX CONCURRENTLY ON t (load, n)")
        wait_for(lambda: conn.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount, "a wait")
        copy.send(load.data(2))
        assert copy.finish() is None
    building.result()
    assert contents(conn, "t") == load.contents([1, 2])
    check_storage(conn)


def test_a_load_is_invisible_until_it_commits(loader, conn, load):
    link = loader()
    copy = OpenCopy(link, "COPY t FROM STDIN")
    copy.send(load.data(1) * 4)
    wait_for(lambda: conn.execute("SELECT pg_relation_size('t')").fetchone()[0], "pages")
    with conn.transaction():
        conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        assert contents(conn, "t") == {}
        assert copy.finish() is None
        assert contents(conn, "t") == {}
    assert contents(conn, "t")[1][0] == 4 * load.rows
    assert last_copy(link).path == "fast"


def write_skew(loader, load, enabled, read, reader_first):
    """One reads `other` and loads t; the other reads t and writes `other`. Who is refused, when?"""
    one, another = loader(), loader()
    one.execute(f"TRUNCATE t, other; SET pg_haul.enabled = {enabled}")
    another.execute("SET enable_seqscan = off")
    loading = (one, "load", lambda: copy_in(one, "COPY t FROM STDIN", load.data(1)))
    reading = (another, "read", lambda: another.execute(read))
    for link in (one, another):
        link.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1")
    one.execute("SELECT * FROM other")
    another.execute("INSERT INTO other VALUES (1)")
    refused = []
    for link, name, step in [*([reading, loading] if reader_first else [loading, reading]),
                             (one, "commit of the load", one.commit),
                             (another, "commit of the other", another.commit)]:
        try:
            step()
        except psycopg.errors.SerializationFailure:
            refused.append(name)
            link.rollback()
    assert last_copy(one).path == ("fast" if enabled else "stock")
    return refused


@pytest.mark.parametrize("reader_first", [True, False])
@pytest.mark.parametrize("read, conflicts", [
    ("SELECT count(note) FROM t", True),
    ("SELECT note FROM t WHERE n = 4000", True),
    ("SELECT 1", False)])
def test_serializable_transactions_conflict_as_with_stock(loader, conn, load, read, conflicts,
                                                          reader_first):
    conn.execute("CREATE TABLE other (a int)" + ("; CREATE INDEX ON t (n)" * ("WHERE" in read)))
    refused = write_skew(loader, load, False, read, reader_first)
    assert bool(refused) == conflicts
    assert write_skew(loader, load, True, read, reader_first) == refused


@pytest.mark.parametrize("start", ["SELECT", "TRUNCATE t"])
def test_a_savepoint_takes_back_only_its_own_load(loader, conn, load, start):
    conn.execute("ALTER TABLE t ADD PRIMARY KEY (load, n)")
    link = loader()
    with link.transaction():
        link.execute(start)
        with link.transaction(force_rollback=True):
            load.into(link, "t", 1)
        with link.transaction():
            load.into(link, "t", 2)
        with pytest.raises(psycopg.DataError), link.transaction():
            copy_in(link, "COPY t FROM STDIN", load.data(3) + BAD_ROW)
        load.into(link, "t", 1)
        assert contents(link, "t") == load.contents([1, 2])
    assert contents(conn, "t") == load.contents([1, 2])
    check_storage(conn)


@pytest.mark.parametrize("wal_level", ["minimal", "replica"])
def test_prepared_loads_survive_a_crash_and_end_either_way(new_cluster, load, wal_level):
    cluster = new_cluster({"max_prepared_transactions": 3, "wal_level": wal_level,
                           "max_wal_senders": 0})
    with prepared(cluster) as conn:
        conn.execute(f"CREATE TABLE t ({COLUMNS}, PRIMARY KEY (load, n))")
        for number, table in enumerate(["t", "t", "fresh"], 1):
            conn.execute("BEGIN" + f"; CREATE TABLE fresh ({COLUMNS})" * (table == "fresh"))
            load.into(conn, table, number, "(FREEZE)" * (table == "fresh"))
            conn.execute(f"PREPARE TRANSACTION '{number}'")
    cluster.crash()
    cluster.start()
    with cluster.connect() as conn:
        assert contents(conn, "t") == {}
        for ending in ("COMMIT PREPARED '1'", "ROLLBACK PREPARED '2'", "COMMIT PREPARED '3'"):
            conn.execute(ending)
        assert contents(conn, "t") == load.contents([1])
        assert contents(conn, "fresh") == load.contents([3])
        check_storage(conn)
