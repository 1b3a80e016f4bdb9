"""No orphan can commit, whatever other sessions do to the parents, and each ends as under stock."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import copy_in
from harness.sessions import two_sessions
from key_loads import BULK, COPY, ROWS, VIOLATION, last_methods, locked, long, text

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
SERIALIZATION = "40001"
DELETE, REKEY = "DELETE FROM parent WHERE id = 15", "UPDATE parent SET id = 19 WHERE id = 15"
DETACH = "ALTER TABLE parent DETACH PARTITION high"
PARENTS = {
    "plain": "CREATE TABLE parent (id int PRIMARY KEY, note text)",
    "partitioned": """CREATE TABLE parent (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
                      CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (10);
                      CREATE TABLE high PARTITION OF parent FOR VALUES FROM (10) TO (20)"""}

# The first row's key is always the server's to check, so the contested one comes later.
DATA = text([1, 2, 15, 16, 15, 2])


@pytest.fixture
def play(conn, connect):
    """play(scene, parent) runs scene(loader, other) without pg_haul and with it, and compares."""
    def run(scene, parent="plain"):
        results = []
        with two_sessions(connect, conn) as (loader, other):
            for enabled in ("off", "on"):
                conn.execute(f"""DROP TABLE IF EXISTS t, parent, high; {PARENTS[parent]};
                                 INSERT INTO parent VALUES (1), (2), (3), (15), (16);
                                 CREATE TABLE t (key int REFERENCES parent)""")
                loader(f"SET pg_haul.enabled = {enabled}; SET pg_haul.min_bytes = 0")
                results.append(scene(loader, other))
                assert conn.execute("TABLE t EXCEPT SELECT id FROM parent").fetchall() == []
            assert BULK in last_methods(loader.conn)
        assert results[1] == results[0]
        return results[0]

    return run


def every_case(test):
    cases = [("plain", DELETE), ("partitioned", REKEY),
             *long([("plain", REKEY), ("partitioned", DELETE)])]
    return pytest.mark.parametrize("level", LEVELS)(
        pytest.mark.parametrize("parent, change", cases)(test))


@every_case
@pytest.mark.parametrize("lock", ["SELECT", "LOCK parent IN SHARE MODE"])
def test_a_change_that_commits_after_the_snapshot(play, level, parent, change, lock):
    def scene(loader, other):
        loader(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        return other(change), loader(lock), loader(COPY, DATA), loader("COMMIT")

    assert play(scene, parent)[2] in (VIOLATION, SERIALIZATION)


@every_case
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_the_load_waits_for_a_change_in_progress(play, level, parent, change, end):
    def scene(loader, other):
        other(f"BEGIN; {change}")
        loader(f"BEGIN ISOLATION LEVEL {level}")
        assert loader.start(COPY, DATA)
        return other(end), loader.result(), loader("COMMIT")

    assert (play(scene, parent)[1] is None) == (end == "ROLLBACK")


@every_case
def test_a_change_waits_for_the_load_and_then_fails(play, level, parent, change):
    def scene(loader, other):
        other(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        assert loader(f"BEGIN ISOLATION LEVEL {level}") is None and loader(COPY, DATA) is None
        assert other("DELETE FROM parent WHERE id = 3") is None and other.start(change)
        return loader("COMMIT"), other.result(), other("COMMIT")

    assert play(scene, parent)[1] in (VIOLATION, SERIALIZATION)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("first", ["LOCK parent IN SHARE MODE", "UPDATE parent SET note = 'own'"])
def test_a_change_waits_for_a_load_that_takes_no_row_lock(play, level, first):
    def scene(loader, other):
        other(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        assert loader(f"BEGIN; {first}") is None and loader(COPY, DATA) is None
        assert other.start(DELETE)
        return loader("COMMIT"), other.result(), other("COMMIT")

    assert play(scene)[1] in (VIOLATION, SERIALIZATION)


@pytest.mark.parametrize("level", LEVELS)
def test_a_lock_follows_an_update_in_progress(play, level):
    def scene(loader, other):
        other("BEGIN; UPDATE parent SET note = 'new'")
        assert loader(f"BEGIN ISOLATION LEVEL {level}") is None and not loader.start(COPY, DATA)
        assert loader.result() is None and other("COMMIT") is None and other.start(DELETE)
        return loader("COMMIT"), other.result()

    assert play(scene) == (None, VIOLATION)


def test_the_server_waits_for_a_row_that_is_updated_and_then_moved(play):
    def scene(loader, other):
        other("BEGIN; UPDATE parent SET note = 'new'; UPDATE parent SET id = 5 WHERE id = 15")
        assert loader.start(COPY, DATA)
        return other("COMMIT"), loader.result()

    assert play(scene, "partitioned") == (None, SERIALIZATION)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("parent", PARENTS)
def test_a_parent_that_commits_while_the_load_waits_for_the_table(play, level, parent):
    """The snapshot is taken after the lock, and is the latest one for a partitioned parent."""
    def scene(loader, other):
        other(DELETE)
        other("BEGIN; LOCK parent; INSERT INTO parent VALUES (15)")
        loader(f"BEGIN ISOLATION LEVEL {level}")
        assert loader.start(COPY, DATA)
        outcome = other("COMMIT"), loader.result(), loader("COMMIT")
        assert outcome[1] or ROWS not in last_methods(loader.conn)
        return outcome

    assert (play(scene, parent)[1] is None) == (level == LEVELS[0] or parent == "partitioned")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("manner", ["", "CONCURRENTLY"])
def test_a_detach_waits_for_the_load_and_then_fails(play, level, manner):
    def scene(loader, other):
        assert loader(f"BEGIN ISOLATION LEVEL {level}") is None and loader(COPY, DATA) is None
        assert other.start(f"{DETACH} {manner}")
        return loader("COMMIT"), other.result()

    assert play(scene, "partitioned") == (None, VIOLATION)


@pytest.mark.parametrize("level", LEVELS)
def test_a_partition_that_is_being_detached_has_no_parents(play, level):
    """The loader's snapshot is older than the detach, which waits for the loader's lock."""
    def scene(loader, other):
        loader(f"BEGIN ISOLATION LEVEL {level}; SELECT FROM parent")
        assert other.start(f"{DETACH} CONCURRENTLY")
        return loader(COPY, DATA), loader("COMMIT"), other.result()

    assert play(scene, "partitioned") == (VIOLATION, None, None)


@pytest.mark.parametrize("level", LEVELS)
def test_an_index_that_is_replaced_during_the_transaction(play, level):
    def scene(loader, other):
        assert loader(COPY, DATA) is None
        assert other("REINDEX INDEX CONCURRENTLY parent_pkey") is None
        loader(f"BEGIN ISOLATION LEVEL {level}; SELECT FROM parent")
        assert other.start("REINDEX INDEX CONCURRENTLY parent_pkey") or level == LEVELS[0]
        outcome = loader(COPY, DATA), loader("COMMIT"), other.result()
        assert ROWS not in last_methods(loader.conn)
        return outcome

    assert play(scene) == (None, None, None)


def test_serializable_notices_that_the_load_has_read_the_parents(play):
    def scene(loader, other):
        other("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t; SET LOCAL enable_seqscan = off")
        loader("BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL enable_seqscan = off")
        return (loader(COPY, DATA), other("UPDATE parent SET note = 'x' WHERE id = 15"),
                loader("COMMIT"), other("COMMIT"))

    assert SERIALIZATION in play(scene)


def test_serializable_locks_no_leaf_of_the_parent_that_stock_does_not(conn):
    """The keys end with the first leaf, which holds 366 of them."""
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY);
                    INSERT INTO parent SELECT generate_series(1, 1000);
                    CREATE TABLE t (key int REFERENCES parent);
                    SET enable_seqscan = off; SET pg_haul.min_bytes = 0""")
    leaves = []
    for enabled in ("off", "on"):
        conn.execute(f"SET pg_haul.enabled = {enabled}; BEGIN ISOLATION LEVEL SERIALIZABLE")
        copy_in(conn, COPY, text(range(360, 367)))
        leaves.append(conn.execute("""SELECT page FROM pg_locks WHERE mode = 'SIReadLock'
                                      AND relation = 'parent_pkey'::regclass""").fetchall())
        conn.execute("ROLLBACK")
    assert leaves[1] == leaves[0] == [(1,)] and BULK in last_methods(conn)


@pytest.mark.long
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("parent", PARENTS)
def test_loads_that_race_with_each_other_and_with_changes(conn, connect, level, parent):
    """Two lockers and an updater of one row make a MultiXact. A parent that goes stays away."""
    conn.execute(f"{PARENTS[parent]}; CREATE TABLE t (key int REFERENCES parent ON DELETE CASCADE)")
    loaders = [connect(), connect()]
    changer = connect()
    for loader in loaders:
        loader.execute(f"SET pg_haul.min_bytes = 0; SET default_transaction_isolation = '{level}'")
    for session in (*loaders, changer):
        session.execute("SET deadlock_timeout = 10")

    def attempt(session, statement, data=None):
        try:
            copy_in(session, statement, data)
        except psycopg.Error as error:
            assert error.sqlstate in (VIOLATION, SERIALIZATION, "40P01")

    rng = random.Random(0)
    with ThreadPoolExecutor(3) as pool:
        for _ in range(150):
            conn.execute("DELETE FROM parent; INSERT INTO parent SELECT generate_series(0, 18)")
            changes = ["UPDATE parent SET note = 'new'"] * rng.randrange(3)
            changes += [f"SELECT pg_sleep({rng.choice([0, 0.001])})", rng.choice([DELETE, REKEY])]
            for running in [*(pool.submit(attempt, loader, COPY, DATA) for loader in loaders),
                            pool.submit(attempt, changer, "; ".join(changes))]:
                running.result(timeout=120)
            assert conn.execute("TABLE t EXCEPT SELECT id FROM parent").fetchall() == []
    assert BULK in last_methods(loaders[0])


@pytest.mark.parametrize("first, expected", [
    ("SELECT", [1, 2, 15, 16]), ("LOCK parent IN SHARE UPDATE EXCLUSIVE MODE", [1, 2, 15, 16]),
    ("SAVEPOINT s; LOCK parent; ROLLBACK TO s; RELEASE s", [1, 2, 15, 16]),
    ("LOCK parent IN SHARE MODE", [1]), ("LOCK parent IN EXCLUSIVE MODE", [1]),
    ("DELETE FROM parent WHERE id > 9; INSERT INTO parent VALUES (15), (16)", [1, 2])])
@pytest.mark.parametrize("parent", PARENTS)
def test_only_the_rows_that_need_it_are_locked(conn, parent, first, expected):
    """The server's own check of the first row locks that row's parent in any case."""
    conn.execute(f"""{PARENTS[parent]}; INSERT INTO parent VALUES (1), (2), (3), (15), (16);
                     CREATE TABLE t (key int REFERENCES parent); SET pg_haul.min_bytes = 0""")
    with conn.transaction():
        conn.execute(first)
        copy_in(conn, COPY, DATA)
        assert locked(conn) == expected and last_methods(conn) == {BULK: 6}
