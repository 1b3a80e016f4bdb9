"""Leaves that are written whole are those of CREATE INDEX, and survive what comes between two."""

import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep

import psycopg
import pytest

from harness import Cluster, copy_in, last_copy, last_steps, run_copy, stage

PIN_WAITS = ("BufferPin", "BufferCleanup")  # The second is its name since PostgreSQL 19.

# Each leaf's tuples from left to right, with its high key.
LEAVES = """
WITH RECURSIVE pages AS MATERIALIZED (
    SELECT * FROM generate_series(1, pg_relation_size(%(i)s::text) / 8192 - 1) AS b,
                  bt_page_stats(%(i)s::text, b) WHERE btpo_level = 0),
chain AS (SELECT 1 AS place, blkno, btpo_next FROM pages WHERE btpo_prev = 0
          UNION ALL SELECT place + 1, p.blkno, p.btpo_next
          FROM chain JOIN pages p ON p.blkno = chain.btpo_next)
SELECT count(*),
       md5(string_agg((itemlen, nulls, vars, data, htid, tids)::text, '' ORDER BY itemoffset))
FROM chain, bt_page_items(%(i)s::text, blkno) GROUP BY place ORDER BY place
"""
ROWS = 20_000


def lines(keys):
    keys = list(keys)
    random.Random(0).shuffle(keys)
    return "".join(f"{key}\n" for key in keys)


def unused_blocks(conn, index):
    return conn.execute(
        f"""SELECT FROM generate_series(1, pg_relation_size('{index}') / 8192 - 1) AS b,
                        page_header(get_raw_page('{index}', b)) WHERE upper = 0""").rowcount


@pytest.mark.parametrize("memory", ["1MB", "64MB"])
def test_a_new_tables_leaves_are_those_of_create_index(conn, amcheck, memory):
    definitions = ["UNIQUE INDEX {} ON t (id)", "INDEX {} ON t (few)",
                   "INDEX {} ON t (many DESC, few)",
                   "INDEX {} ON t (word) WITH (fillfactor = 100)",
                   "INDEX {} ON t (many) INCLUDE (word) WITH (fillfactor = 70)",
                   "INDEX {} ON t (few) WITH (deduplicate_items = off)"]
    rng = random.Random(0)
    data = "".join(f"{key}\t{rng.choice([1, 2, 2, '-'])}\t{rng.randrange(900)}\t"
                   f"{rng.randbytes(rng.choice([1, 4, 70])).hex()}\n"
                   for key in rng.sample(range(ROWS), ROWS))
    conn.execute(f"""SET maintenance_work_mem = '{memory}'; SET pg_haul.min_bytes = 0; BEGIN;
                     CREATE TABLE t (id int, few smallint, many bigint, word text)""")
    for number, definition in enumerate(definitions):
        conn.execute("CREATE " + definition.format(f"ours{number}"))
    copy_in(conn, "COPY t FROM STDIN (NULL '-')", data)
    conn.execute("COMMIT")
    assert {step.method for step in last_steps(conn)
            if step.step == "index"} == {"in one sorted pass"}
    amcheck(conn)
    for number, definition in enumerate(definitions):
        conn.execute("CREATE " + definition.format(f"built{number}"))
        ours, built = (conn.execute(LEAVES, {"i": f"{name}{number}"}).fetchall()
                       for name in ("ours", "built"))
        assert len(built) > 10 and ours == built, definition


@pytest.mark.parametrize("step", [1, -1], ids=["ascending", "descending"])
def test_keys_below_all_others_leave_no_block_unused(conn, load, step):
    """The plan divides the old tuples among several leaves, which no entry then makes necessary."""
    conn.execute("CREATE TABLE t (k int); CREATE INDEX i ON t (k);"
                 "INSERT INTO t SELECT generate_series(1, 400)")
    load([[key] for key in range(-5000, 0)[::step]], compared=False)
    assert unused_blocks(conn, "i") == 0


@pytest.fixture(scope="module")
def faulty():
    with Cluster(stage(faults=True), {"wal_consistency_checking": "btree"}) as cluster:
        with cluster.connect() as conn:
            conn.execute("CREATE EXTENSION pg_haul; CREATE EXTENSION amcheck;"
                         "CREATE EXTENSION pageinspect")
        yield cluster


@pytest.fixture
def link(faulty):
    """A table of a few leaves, each of which the loads of `between()` turn into many."""
    with faulty.connect(options="-c pg_haul.min_bytes=0 -c pg_haul.inserts=off") as conn:
        conn.execute("""DROP TABLE IF EXISTS t; CREATE TABLE t (k int PRIMARY KEY);
                        INSERT INTO t SELECT generate_series(0, 100000, 100)""")
        yield conn


def between(remainder):
    """Keys among the table's own, in order, so that no early check splits the leaves for them."""
    return "".join(f"{key}\n" for key in range(100_000) if key % 100 and key % 5 == remainder)


def count(conn):
    """The rows, counted forward and backward through the index and then in the table."""
    with conn.transaction():
        conn.execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off")
        counts = [conn.execute(f"SELECT count(*) FROM (SELECT k FROM t ORDER BY k {way}) AS s"
                               ).fetchone()[0] for way in ("ASC", "DESC")]
    assert counts == [conn.execute("SELECT count(ctid) FROM t").fetchone()[0]] * 2
    return counts[0]


@contextmanager
def stopped_at(link, fault, data):
    """Runs a load that stands still at the point during the `with`. Yields its future."""
    pid = link.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_copy, link, "COPY t FROM STDIN", data,
                              begin=f"SET LOCAL pg_haul.fault = '{fault}'")
        while Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "T":
            assert not running.done(), running.result()
            sleep(0.005)
        try:
            yield running
        finally:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("fault", [
    "leaf_split:error:1", "leaf_split:error:9", "index_extended:error:1"])
@pytest.mark.parametrize("start", ["SELECT", "TRUNCATE t"], ids=["filled", "empty"])
def test_an_error_between_two_leaves_leaves_a_tree_that_works(link, amcheck, start, fault):
    link.execute(start)
    before = count(link)
    outcome = run_copy(link, "COPY t FROM STDIN", between(1),
                       begin=f"SET LOCAL pg_haul.fault = '{fault}'")
    assert outcome.error is not None and count(link) == before
    link.execute("VACUUM t")
    assert copy_in(link, "COPY t FROM STDIN", between(1)) == ROWS
    assert count(link) == before + ROWS
    amcheck(link)


@pytest.mark.parametrize("fault", ["leaf_split:kill:9", "index_extended:kill:1"])
def test_a_crash_between_two_leaves_leaves_a_tree_that_works(faulty, link, amcheck, fault):
    with faulty.connect() as other:
        with stopped_at(link, fault.replace("kill", "stop"), between(1)):
            other.execute("CREATE TABLE flushes_the_wal (); DROP TABLE flushes_the_wal")
            os.kill(link.info.backend_pid, signal.SIGKILL)
            with pytest.raises(psycopg.Error):
                other.execute("SELECT pg_sleep(60)")
    faulty.wait_until_ready()
    with faulty.connect(options="-c pg_haul.min_bytes=0") as conn:
        assert count(conn) == 1001
        conn.execute("VACUUM t")
        assert copy_in(conn, "COPY t FROM STDIN", between(1)) == ROWS
        assert count(conn) == 1001 + ROWS
        amcheck(conn)


@pytest.mark.parametrize("work, change", [
    ("INSERT INTO t SELECT generate_series(2, 99999, 5)", ROWS),
    ("DELETE FROM t WHERE k > 0", -1000)], ids=["insert", "delete"])
def test_others_may_take_the_new_blocks_and_change_the_leaf(faulty, link, amcheck, work, change):
    """The load's snapshot keeps the deleted rows, but VACUUM offers its blocks all the same."""
    with faulty.connect(options="-c pg_haul.enabled=off") as other:
        with stopped_at(link, "index_extended:stop:1", between(1)) as running:
            other.execute("VACUUM (INDEX_CLEANUP on, TRUNCATE off) t")
            other.execute(work)
    assert running.result().rows == ROWS and last_copy(link).path == "fast"
    assert count(link) == 1001 + ROWS + change
    amcheck(link)


def test_the_new_blocks_are_still_used_after_another_session_has_changed_the_leaf(faulty, link):
    """The second extension is a larger one. The plan that is made afresh may need a few less."""
    with faulty.connect(options="-c pg_haul.enabled=off") as other:
        with stopped_at(link, "index_extended:stop:2", between(1)) as running:
            other.execute("INSERT INTO t SELECT generate_series(2, 99999, 1000)")
    assert running.result().rows == ROWS
    assert unused_blocks(link, "t_pkey") < 5


def test_a_key_that_is_taken_between_two_leaves_fails_the_load(faulty, link, amcheck):
    with faulty.connect(options="-c pg_haul.enabled=off") as other:
        with stopped_at(link, "index_extended:stop:1", between(1)) as running:
            other.execute("INSERT INTO t VALUES (20001)")
    assert running.result().error["message_detail"] == "Key (k)=(20001) already exists."
    assert count(link) == 1002
    amcheck(link)


def test_pages_that_vacuum_has_freed_are_used_again(link, amcheck):
    """A deleted page is free once every transaction that could be on its way there has ended."""
    copy_in(link, "COPY t FROM STDIN", lines(range(100_001, 100_001 + 3 * ROWS)))
    link.execute("DELETE FROM t")
    for _ in range(2):
        link.execute("VACUUM (INDEX_CLEANUP on) t")
        link.execute("SELECT txid_current()")
    before = link.execute("SELECT pg_relation_size('t_pkey')").fetchone()
    assert copy_in(link, "COPY t FROM STDIN", between(1)) == ROWS
    assert link.execute("SELECT pg_relation_size('t_pkey')").fetchone() == before
    amcheck(link)


def test_a_vacuum_in_progress_finds_the_tuples_that_move_to_blocks_it_has_passed(
        faulty, link, amcheck):
    """A cursor's pin stops the vacuum after the free blocks, and before the load's leaves."""
    link.execute("TRUNCATE t")
    copy_in(link, "COPY t FROM STDIN",
            "".join(f"{key}\n" for key in [*range(-40_000, 0), *range(0, 100_001, 100)]))
    link.execute("DELETE FROM t WHERE k < -1000")
    for _ in range(2):
        link.execute("VACUUM (INDEX_CLEANUP on) t")
        link.execute("SELECT txid_current()")
    link.execute("DELETE FROM t WHERE k % 200 = 100")
    with faulty.connect() as reader, faulty.connect() as vacuum, ThreadPoolExecutor(1) as pool:
        reader.execute("""SET enable_seqscan = off; SET enable_bitmapscan = off; BEGIN;
                          DECLARE pin CURSOR FOR SELECT k FROM t WHERE k >= -500; FETCH pin""")
        running = pool.submit(vacuum.execute, "VACUUM (INDEX_CLEANUP on, TRUNCATE off) t")
        try:
            while link.execute("SELECT wait_event FROM pg_stat_activity WHERE pid = %s",
                               (vacuum.info.backend_pid,)).fetchone()[0] not in PIN_WAITS:
                assert not running.done()
                sleep(0.005)
            before = link.execute("SELECT pg_relation_size('t_pkey')").fetchone()
            assert copy_in(link, "COPY t FROM STDIN", between(1)) == ROWS
            assert last_copy(link).path == "fast"
            assert link.execute("SELECT pg_relation_size('t_pkey')").fetchone() == before
        finally:
            reader.execute("COMMIT")
        running.result()
    assert link.execute("""
        SELECT count(*) FROM generate_series(1, pg_relation_size('t_pkey') / 8192 - 1) AS b,
             bt_page_stats('t_pkey', b) AS s, bt_page_items('t_pkey', s.blkno::int) AS i
        WHERE s.type = 'l' AND i.htid IS NOT NULL""").fetchone() == (1000 + 501 + ROWS,)
    amcheck(link)


@pytest.mark.parametrize("fault", ["", "leaf_split:error:1"], ids=["whole", "incomplete"])
def test_a_leaf_that_is_the_fast_root_is_split(link, amcheck, fault):
    levels = "SELECT level, fastlevel FROM bt_metap('t_pkey')"
    link.execute("DELETE FROM t")
    link.execute("VACUUM (INDEX_CLEANUP on) t")
    assert link.execute(levels).fetchone() == (1, 0)
    if fault:
        assert run_copy(link, "COPY t FROM STDIN", between(2),
                        begin=f"SET LOCAL pg_haul.fault = '{fault}'").error is not None
    assert copy_in(link, "COPY t FROM STDIN", between(1)) == count(link) == ROWS
    assert link.execute(levels).fetchone() == (1, 1)
    amcheck(link)


def test_a_serializable_reader_of_a_leafs_last_keys_conflicts_with_its_new_siblings(faulty, link):
    link.execute("CREATE TABLE IF NOT EXISTS other (a int)")
    with faulty.connect() as reader:
        reader.execute("SET enable_seqscan = off; BEGIN ISOLATION LEVEL SERIALIZABLE;"
                       "SELECT FROM t WHERE k = 35002")
        copy_in(link, "COPY t FROM STDIN", between(1))
        link.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM other;"
                     "INSERT INTO t VALUES (35002); COMMIT")
        with pytest.raises(psycopg.errors.SerializationFailure):
            reader.execute("INSERT INTO other VALUES (1); COMMIT")
