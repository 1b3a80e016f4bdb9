"""Failures and races at the exact moments that matter, in a build with fault points."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest

from harness import Cluster, assert_indexes_answer, last_copy, run_copy, stage
from harness.manual import statements
from loads import (COLUMNS, FAST, SHORT_ROWS, SORTED, Load, btrees, check_btrees, check_storage,
                   contents, dies, drawn_in_bulk, helpers, index_methods, prepared, referring,
                   state, wait_for)

POINTS = ("blocks_added", "page_filled", "page_written", "row_toasted")
OUTSIDE_CRITICAL_SECTIONS = [point for point in POINTS if point != "page_filled"]

# For each point of the index code, the visit that is in the middle of a load's work.
LEAF_POINTS = {"entries_sorted": 2, "leaf_planned": 20, "leaf_changed": 20, "leaf_written": 20}
EMPTY_TABLE_POINTS = {"run_spilled": 1, "index_rebuilt": 1}
INDEX_POINTS = {**LEAF_POINTS, **EMPTY_TABLE_POINTS}
OTHERS = "(SELECT * FROM t WHERE load <> 0) AS loaded"


@pytest.fixture(scope="module")
def faulty():
    with Cluster(stage(faults=True), {"wal_level": "logical", "shared_buffers": "16MB"}) as cluster:
        prepared(cluster).close()
        yield cluster


@pytest.fixture
def link(faulty):
    with faulty.connect(options=FAST) as opened:
        opened.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({COLUMNS})")
        yield opened


@pytest.fixture
def indexed(link, load):
    """`link`, with little memory, and with load 9 in a table that has B-trees and two others."""
    link.execute(f"""{btrees('t')}; CREATE UNIQUE INDEX ON t (n, load);
                     CREATE INDEX ON t USING gin ((ARRAY[n % 50]));
                     CREATE INDEX ON t USING brin (n) WITH (pages_per_range = 2);
                     SET maintenance_work_mem = '1MB'""")
    load.into(link, "t", 9)
    return link


@pytest.fixture
def numbered(link):
    """Gives the table a serial column, and returns a load whose first draw takes a range."""
    link.execute("ALTER TABLE t ADD id bigserial")
    return Load(link, 5000, SHORT_ROWS)


def index_fault(point, action):
    return f"{point}:{action}:{INDEX_POINTS[point]}"


def reaching(point):
    """What a transaction does before its load, so that the load comes to the point."""
    return "TRUNCATE t" if point in EMPTY_TABLE_POINTS else "SELECT"


def check_indexes(conn):
    check_storage(conn)
    check_btrees(conn, "bt_index_parent_check")
    assert assert_indexes_answer(conn) == 6


@contextmanager
def stopped_at(link, fault, load):
    """Runs load 1, which stands still at the point for the length of the `with`."""
    pid = link.info.backend_pid
    link.execute(f"SET pg_haul.fault = '{fault}'")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(load.into, link, "t", 1)
        wait_for(lambda: state(pid) == "T" or running.done(), "the fault point")
        try:
            assert not running.done(), running.result()
            yield
        finally:
            with suppress(ProcessLookupError):  # The test may have killed the backend.
                os.kill(pid, signal.SIGCONT)
    running.result()


def run_during_stop(faulty, link, fault, load, statement):
    """Runs a statement beside load 1, which goes on once that has ended or waits for a page."""
    def waiting_or_done():
        return running.done() or watcher.execute(
            "SELECT FROM pg_stat_activity WHERE wait_event IN ('BufferContent', 'BufferShared', "
            "'BufferShareExclusive', 'BufferExclusive')").rowcount

    with faulty.connect() as other, faulty.connect() as watcher, ThreadPoolExecutor(1) as pool:
        with stopped_at(link, fault, load):
            running = pool.submit(other.execute, statement)
            wait_for(waiting_or_done, statement)
        running.result()


def test_an_ordinary_build_has_no_fault_points(conn):
    with pytest.raises(psycopg.errors.InvalidName):
        conn.execute("SET pg_haul.fault = 'page_written:error:1'")


@pytest.mark.parametrize("point", OUTSIDE_CRITICAL_SECTIONS)
@pytest.mark.parametrize("begin, options", [("SELECT", ""), ("TRUNCATE t", "(FREEZE)")])
def test_a_full_disk_at_any_point_leaves_a_sound_table(link, load, point, begin, options):
    link.execute("CREATE INDEX ON t (n)")
    outcome = run_copy(link, f"COPY t FROM STDIN {options}", load.data(1),
                       begin=f"{begin}; SET LOCAL pg_haul.fault = '{point}:disk_full:2'")
    assert outcome.error["sqlstate"] == "53100"
    assert helpers(link.info.backend_pid) == 0
    load.into(link, "t", 2)
    assert contents(link, "t") == load.contents([2])
    check_storage(link)


@pytest.mark.parametrize("point", POINTS)
def test_death_at_any_point_loses_only_the_unfinished_load(faulty, link, load, point):
    load.into(link, "t", 1)
    link.execute(f"SET pg_haul.fault = '{point}:kill:2'")
    dies(faulty, lambda: load.into(link, "t", 2))
    with faulty.connect(options=FAST) as conn:
        load.into(conn, "t", 3)
        assert contents(conn, "t") == load.contents([1, 3])
        check_storage(conn)


@pytest.mark.parametrize("point", ["pages_scanned", "output_write"])
def test_a_failed_unload_leaves_the_start_of_its_file_and_no_helper(link, folder, point):
    link.execute(f"""INSERT INTO t SELECT 1, n, 'note' FROM generate_series(1, 50000) AS n;
                     SET synchronize_seqscans = off; SET pg_haul.enabled = off;
                     COPY t TO '{folder}/whole'; RESET pg_haul.enabled;
                     SET pg_haul.fault = '{point}:disk_full:9'""")
    with pytest.raises(psycopg.errors.DiskFull):
        link.execute(f"COPY t TO '{folder}/part'")
    assert last_copy(link).threads > 0 and helpers(link.info.backend_pid) == 0
    part = (folder / "part").read_bytes()
    assert part.endswith(b"\n") and (folder / "whole").read_bytes().startswith(part)


def test_the_manuals_example_kills_at_the_third_page(faulty, link, load):
    example, = [text for text in statements("docs/internals/contributing.md")
                if "pg_haul.fault" in text]
    link.execute(example)
    for _ in range(2):
        link.execute("TRUNCATE t")
        assert run_copy(link, "COPY t FROM STDIN", "1\t1\tx\tx\n").rows == 1
    dies(faulty, lambda: load.into(link, "t", 2))


@pytest.mark.parametrize("level", ["read committed", "repeatable read", "serializable"])
@pytest.mark.parametrize("change", ["DELETE FROM parent WHERE n = 7",
                                    "UPDATE parent SET n = -7 WHERE n = 7"])
def test_a_parent_that_goes_between_its_lookup_and_its_lock(faulty, link, load, level, change):
    link.execute(f"""DROP TABLE IF EXISTS t, parent; {referring('t', load.rows)};
                     SET default_transaction_isolation = '{level}'""")
    with pytest.raises(psycopg.Error) as raised, faulty.connect() as other:
        with stopped_at(link, "parents_found:stop:1", load):
            other.execute(change)
    assert raised.value.sqlstate == ("23503" if level == "read committed" else "40001")


@pytest.mark.parametrize("vacuum", [False, True])
def test_new_blocks_that_an_inserter_takes_first_keep_its_rows(faulty, link, load, vacuum):
    """Without VACUUM it finds the last of the load's blocks; with it, the first."""
    with faulty.connect() as other, stopped_at(link, "blocks_added:stop:2", load):
        if vacuum:
            other.execute("VACUUM (TRUNCATE off) t")
        blocks = other.execute("SELECT pg_relation_size('t') / 8192").fetchone()[0]
        taken = other.execute("INSERT INTO t SELECT 0, n, repeat('x', 1900) FROM "
                              "generate_series(1, 3) AS n RETURNING (ctid::text::point)[0]")
        assert max(block for block, in taken) < blocks
    assert link.execute("SELECT count(*) FROM t WHERE load = 0").fetchone() == (3,)
    assert contents(link, OTHERS) == load.contents([1])
    check_storage(link)


@pytest.mark.parametrize("point", ["blocks_added", "page_filled"])
def test_a_checkpoint_in_the_middle_of_a_page_loses_nothing(faulty, link, load, point):
    run_during_stop(faulty, link, f"{point}:stop:2", load, "CHECKPOINT")
    assert last_copy(link).path == "fast"
    faulty.crash()
    faulty.start()
    with faulty.connect() as conn:
        assert contents(conn, "t") == load.contents([1])
        check_storage(conn)


@pytest.mark.parametrize("point", ["entries_sorted", "leaf_planned", "leaf_written", "run_spilled"])
def test_a_full_disk_in_the_index_code_leaves_sound_indexes(indexed, load, point):
    fault = index_fault(point, "disk_full")
    outcome = run_copy(indexed, "COPY t FROM STDIN", load.data(1),
                       begin=f"{reaching(point)}; SET LOCAL pg_haul.fault = '{fault}'")
    assert outcome.error["sqlstate"] == "53100"
    assert indexed.execute("SELECT FROM pg_ls_tmpdir()").rowcount == 0
    load.into(indexed, "t", 1)
    assert contents(indexed, "t") == load.contents([1, 9])
    check_indexes(indexed)


def test_indexes_whose_build_fails_get_their_rows_one_by_one(indexed, load):
    """One index has been rebuilt by then, and must return to its old file."""
    files = "SELECT pg_relation_filenode(indexrelid) FROM pg_index WHERE indrelid = 't'::regclass"
    with indexed.transaction():
        indexed.execute("TRUNCATE t; SET LOCAL pg_haul.fault = 'index_rebuilt:disk_full:1'")
        before = set(indexed.execute(files))
        load.into(indexed, "t", 1)
        assert set(indexed.execute(files)) == before
    assert contents(indexed, "t") == load.contents([1])
    check_indexes(indexed)


@pytest.mark.parametrize("point", INDEX_POINTS)
def test_death_in_the_index_code_loses_only_the_unfinished_load(faulty, indexed, load, point):
    indexed.execute(f"""SET wal_consistency_checking = btree; BEGIN; {reaching(point)};
                        SET pg_haul.fault = '{index_fault(point, 'kill')}'""")
    dies(faulty, lambda: load.into(indexed, "t", 1))
    with faulty.connect(options=FAST) as conn:
        load.into(conn, "t", 1)
        assert contents(conn, "t") == load.contents([1, 9])
        check_indexes(conn)


@pytest.mark.parametrize("point", INDEX_POINTS)
def test_a_checkpoint_in_the_index_code_loses_no_entry(faulty, indexed, load, point):
    indexed.execute(f"BEGIN; {reaching(point)}")
    run_during_stop(faulty, indexed, index_fault(point, "stop"), load, "CHECKPOINT")
    indexed.execute("COMMIT")
    faulty.crash()
    faulty.start()
    with faulty.connect() as conn:
        assert contents(conn, "t") == load.contents([1] if point in EMPTY_TABLE_POINTS else [1, 9])
        check_indexes(conn)


@pytest.mark.parametrize("point", [*LEAF_POINTS, "run_spilled"])
def test_a_writer_that_splits_leaves_meanwhile_loses_no_entry(faulty, indexed, load, point):
    if point == "run_spilled":
        indexed.execute("TRUNCATE t")
    run_during_stop(faulty, indexed, index_fault(point, "stop"), load, """
        INSERT INTO t SELECT 0, n, repeat(md5(n::text), n % 4)
        FROM generate_series(1, 5000) AS n""")
    assert point == "run_spilled" or SORTED in index_methods(indexed)
    assert indexed.execute("SELECT count(*) FROM t WHERE load = 0").fetchone() == (5000,)
    assert contents(indexed, OTHERS) == load.contents([1] if point == "run_spilled" else [1, 9])
    check_indexes(indexed)


def test_a_key_that_a_writer_takes_after_the_sort_fails_the_load(faulty, indexed, load):
    with pytest.raises(psycopg.errors.UniqueViolation, match=r"\(n, load\)=\(7, 1\)"):
        run_during_stop(faulty, indexed, "entries_sorted:stop:1", load,
                        "INSERT INTO t VALUES (1, 7)")
    assert indexed.execute("SELECT count(*) FROM t WHERE load = 1").fetchone() == (1,)
    check_indexes(indexed)


def next_number(conn):
    return conn.execute("SELECT nextval('t_id_seq')").fetchone()[0]


@pytest.mark.parametrize("point, drawn", [("first_number_drawn", 1), ("range_logged", 66)])
def test_death_in_a_draw_repeats_no_number_that_another_session_committed(faulty, link, numbered,
                                                                          point, drawn):
    def commit_a_number_and_kill():
        with faulty.connect() as other, stopped_at(link, f"{point}:stop:1", numbered):
            other.execute("INSERT INTO t DEFAULT VALUES")
            os.kill(pid, signal.SIGKILL)

    pid = link.info.backend_pid
    dies(faulty, commit_a_number_and_kill)
    with faulty.connect() as conn:
        (committed,), = conn.execute("SELECT id FROM t").fetchall()
        assert next_number(conn) > committed > drawn


def test_death_before_a_range_is_logged_repeats_no_committed_number(faulty, link, numbered):
    numbered.into(link, "t", 1)
    link.execute("SET pg_haul.fault = 'range_taken:kill:1'")
    dies(faulty, lambda: numbered.into(link, "t", 2))
    with faulty.connect() as conn:
        assert next_number(conn) > numbered.rows and contents(conn, "t") == numbered.contents([1])


@pytest.mark.parametrize("point", ["range_taken", "range_logged"])
def test_a_checkpoint_in_a_draw_loses_no_number(faulty, link, numbered, point):
    run_during_stop(faulty, link, f"{point}:stop:1", numbered, "CHECKPOINT")
    assert drawn_in_bulk(link) == {"id"}
    faulty.crash()
    faulty.start()
    with faulty.connect() as conn:
        assert next_number(conn) > numbered.rows and contents(conn, "t") == numbered.contents([1])


@pytest.mark.parametrize("call, second", [
    ("nextval('t_id_seq')", 3), ("setval('t_id_seq', 7000)", 7001),
    ("setval('t_id_seq', 7000, false)", 7000), ("setval('t_id_seq', 19990)", 19991)])
def test_a_draw_goes_on_from_where_another_session_has_moved_the_sequence(faulty, link, numbered,
                                                                          call, second):
    link.execute("ALTER SEQUENCE t_id_seq MAXVALUE 20000 CYCLE")
    run_during_stop(faulty, link, "first_number_drawn:stop:1", numbered, f"SELECT {call}")
    assert [number for number, in link.execute("SELECT id FROM t ORDER BY n")] == [
        1, *((second - 1 + n) % 20000 + 1 for n in range(numbered.rows - 1))]
