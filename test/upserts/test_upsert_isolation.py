"""An upsert waits for other writers, and fails beside them, when INSERT ... ON CONFLICT does."""

import itertools

import pytest

from harness import last_steps
from harness.sessions import two_sessions
from loads import OpenCopy, wait_for
from upsert_oracle import BULK, LOCK, PAGES, on_conflict, value

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
SERIALIZATION = "40001"
START = "DELETE FROM t; INSERT INTO t VALUES (1, 'same'), (2, 'old'), (8, 'other')"

# Row 1 is unchanged, row 2 changed and row 3 new.
LINES = [(1, "same"), (2, "new"), (3, "new")]
DATA = "".join(f"{id}\t{v}\n" for id, v in LINES)
CHANGES = ["UPDATE t SET v = 'theirs' WHERE id = 1",
           "UPDATE t SET w = 1 WHERE id = 1",
           "DELETE FROM t WHERE id = 1",
           "UPDATE t SET id = 9 WHERE id = 1",
           "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'same')",
           "UPDATE t SET v = 'new' WHERE id = 2",
           "UPDATE t SET w = 1 WHERE id = 2",
           "DELETE FROM t WHERE id = 2",
           "SELECT FROM t WHERE id = 2 FOR SHARE",
           "SELECT FROM t WHERE id = 2 FOR KEY SHARE",
           "INSERT INTO t VALUES (3, 'theirs')",
           "INSERT INTO t VALUES (3, 'new')",
           "UPDATE t SET id = 3 WHERE id = 8"]


def copy(action):
    return f"COPY t (id, v) FROM STDIN (ON_CONFLICT '{action}')"


def insert(action):
    return (f"INSERT INTO t (id, v) VALUES {', '.join(map(str, LINES))} "
            + on_conflict(action, ["id"], ["id", "v"]))


def rows(conn):
    return conn.execute("TABLE t ORDER BY id").fetchall()


@pytest.fixture
def sessions(conn, connect):
    conn.execute(f"CREATE TABLE t (id int PRIMARY KEY, v text, w int); {START}")
    with two_sessions(connect, conn) as (loader, other):
        loader("SET pg_haul.min_bytes = 0")
        yield loader, other


@pytest.fixture(params=["update", "skip"])
def play(request, conn, sessions):
    """play(scene, ...) runs scene(upsert, ...) with the INSERT and with the COPY, and compares."""
    def run(scene, *arguments):
        results = []
        for upsert in ([insert(request.param)], [copy(request.param), DATA]):
            conn.execute(START)
            results.append((scene(upsert, *arguments), rows(conn)))
        assert results[1] == results[0], arguments
        return results[0][0]

    return run


@pytest.mark.parametrize("level", LEVELS)
def test_a_change_that_commits_after_the_snapshot(play, sessions, level):
    loader, other = sessions

    def scene(upsert, change, lock):
        loader(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        assert other(change) is None and loader(lock) is None
        return loader(*upsert), loader.rows, loader("COMMIT")

    codes = {play(scene, *case)[0] for case in itertools.product(CHANGES, ["SELECT", LOCK])}
    assert codes == {None, None if level == "READ COMMITTED" else SERIALIZATION}


@pytest.mark.parametrize("level", LEVELS)
def test_a_change_in_progress(play, sessions, level):
    loader, other = sessions

    def scene(upsert, change, end):
        assert other(f"BEGIN; {change}") is None
        loader(f"BEGIN ISOLATION LEVEL {level}")
        return loader.start(*upsert), other(end), loader.result(), loader.rows, loader("COMMIT")

    for change, end in itertools.product(CHANGES, ["COMMIT", "ROLLBACK"]):
        waited, *_ = play(scene, change, end)
        assert waited or change.startswith("SELECT")


@pytest.mark.parametrize("level", LEVELS)
def test_others_wait_for_the_rows_that_were_written(play, sessions, level):
    loader, other = sessions

    def scene(upsert, change):
        other(f"BEGIN ISOLATION LEVEL {level}; SELECT")
        assert loader(f"BEGIN ISOLATION LEVEL {level}") is None and loader(*upsert) is None
        return other.start(change), loader("COMMIT"), other.result(), other("COMMIT")

    assert any([play(scene, change)[0] for change in CHANGES if "id = 1" not in change])


def test_new_rows_in_whole_pages_take_part_in_serializable_checks(play, sessions):
    loader, other = sessions

    def scene(upsert):
        loader("CREATE TABLE IF NOT EXISTS marks (n int)")
        other("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM t WHERE id = 3")
        loader(f"BEGIN ISOLATION LEVEL SERIALIZABLE; {LOCK}; TABLE marks")
        assert loader(*upsert) is None and loader("COMMIT") is None
        return other("INSERT INTO marks VALUES (1)"), other("COMMIT")

    assert SERIALIZATION in play(scene)
    assert PAGES in {step.method for step in last_steps(loader.conn)}


def test_finding_a_row_unchanged_counts_as_a_serializable_read(conn, sessions):
    loader, other = sessions
    conn.execute("CREATE TABLE marks (n int)")
    other("BEGIN ISOLATION LEVEL SERIALIZABLE; TABLE marks")
    loader("BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO marks VALUES (1)")
    assert loader(copy("update"), "1\tsame\n") is None and loader("COMMIT") is None
    assert SERIALIZATION in (other("UPDATE t SET v = 'theirs' WHERE id = 1"), other("COMMIT"))


@pytest.mark.parametrize("level", LEVELS)
def test_an_unchanged_row_holds_nobody_up_and_waits_for_no_mere_lock(conn, sessions, level):
    loader, other = sessions
    other("BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE")
    loader(f"BEGIN ISOLATION LEVEL {level}")
    assert not loader.start(copy("update"), DATA) and loader.rows == 2
    assert conn.execute("""SELECT mode FROM pg_locks WHERE relation = 't'::regclass AND pid = %s
                           AND mode NOT IN ('AccessShareLock', 'SIReadLock')""",
                        (loader.pid,)).fetchall() == [("RowExclusiveLock",)]
    assert not other.start("DELETE FROM t WHERE id = 1; COMMIT") and other.result() is None
    assert loader("COMMIT") is None


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("change", ["UPDATE t SET v = 'theirs', w = 1 WHERE id = 2",
                                    "DELETE FROM t WHERE id = 2",
                                    "INSERT INTO t VALUES (3, 'theirs', 1)"])
def test_a_change_after_the_line_was_read_is_met_by_the_write(conn, sessions, level, change):
    loader, other = sessions
    results = []
    for is_copy in (False, True):
        conn.execute(START)
        loader(f"SET pg_haul.chunk_bytes = 4096; BEGIN ISOLATION LEVEL {level}; SELECT")
        if is_copy:
            upsert = OpenCopy(loader.conn, copy("update"))
            upsert.send((DATA + "1\tsame\n" * 50000).encode())
            read = f"SELECT bytes_processed FROM pg_stat_progress_copy WHERE pid = {loader.pid}"
            wait_for(lambda: value(conn, read) > 200000, "the first lines to be read")
        assert other(change) is None
        code = upsert.finish() if is_copy else loader(insert("update"))
        results.append((code, loader("COMMIT"), rows(conn)))
    assert results[1] == results[0]
    assert code or BULK in {step.method for step in last_steps(loader.conn)}


def test_an_update_that_sets_a_unique_column_takes_the_stronger_lock(conn, sessions):
    """The INSERT locks so even if that column keeps its value, and a plain UPDATE does not."""
    loader, other = sessions
    conn.execute("CREATE UNIQUE INDEX ON t (w); UPDATE t SET w = id")
    loader("BEGIN")
    assert loader("COPY t FROM STDIN (ON_CONFLICT 'update')", "2\tnew\t2\n") is None
    assert other("SELECT FROM t WHERE id = 2 FOR KEY SHARE NOWAIT") == "55P03"
    assert loader("COMMIT") is None


@pytest.mark.parametrize("level", LEVELS)
def test_a_change_to_a_later_row_while_an_earlier_one_waits(conn, sessions, level):
    loader, other = sessions
    lines = [(1, "new"), (2, "new")]
    for change in CHANGES[5:8]:
        results = []
        for upsert in ([f"INSERT INTO t (id, v) VALUES {', '.join(map(str, lines))} "
                        + on_conflict("update", ["id"], ["id", "v"])],
                       [copy("update"), "1\tnew\n2\tnew\n"]):
            conn.execute(START)
            other("BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE")
            loader(f"BEGIN ISOLATION LEVEL {level}")
            assert loader.start(*upsert) and other(f"{change}; COMMIT") is None
            results.append((loader.result(), loader.rows, loader("COMMIT"), rows(conn)))
        assert results[1] == results[0], change
