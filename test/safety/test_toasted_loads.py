"""Loads in which every row has TOAST chunks: crashes, replicas, other sessions and memory."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from harness import Cluster, copy_in, last_steps, run_copy, settings, stage
from loads import FAST, check_storage, dies, prepared, state, wait_for

COPY = "COPY t FROM STDIN"
TABLE = "CREATE TABLE t (load int, n int, body text)"


def bodies(count, lengths=(2500, 5000, 9000)):
    """Values that are stored out of line, every other one compressed."""
    rng = random.Random(0)
    return [rng.randbytes(rng.choice(lengths) // 2).hex() + "x" * (n % 2 * 5000)
            for n in range(count)]


BODIES = bodies(300)


def data(load, values=BODIES):
    return "".join(f"{load}\t{n}\t{body}\n" for n, body in enumerate(values))


def load_in_bulk(conn, load):
    copy_in(conn, COPY, data(load))
    assert ("toast", "in bulk") in [(step.step, step.method) for step in last_steps(conn)]


def toast_table(conn):
    return conn.execute("SELECT reltoastrelid::regclass::text FROM pg_class "
                        "WHERE oid = 't'::regclass").fetchone()[0]


def assert_holds(conn, loads):
    """The table has just these loads, and each chunk belongs to one value and is indexed."""
    assert dict(conn.execute("SELECT load, array_agg(body ORDER BY n) FROM t GROUP BY load")) == (
        dict.fromkeys(loads, BODIES))
    toast = toast_table(conn)
    assert conn.execute(f"SELECT count(DISTINCT chunk_id) FROM {toast}").fetchone() == (
        len(loads) * len(BODIES),)
    assert conn.execute(f"SELECT * FROM verify_heapam('{toast}')").fetchall() == []
    conn.execute(f"""SELECT bt_index_parent_check(indexrelid, heapallindexed => true)
                     FROM pg_index WHERE indrelid = '{toast}'::regclass""")
    check_storage(conn)


@pytest.fixture(scope="module")
def faulty():
    with Cluster(stage(faults=True), {"shared_buffers": "4MB"}) as cluster:
        prepared(cluster).close()
        yield cluster


@pytest.fixture
def link(faulty):
    with faulty.connect(options=FAST) as opened:
        opened.execute(f"DROP TABLE IF EXISTS t; {TABLE}")
        yield opened


@pytest.mark.parametrize("fault", ["page_filled:kill:20", "chunks_written:kill:3",
                                   "row_toasted:kill:1"])
def test_death_among_chunks_loses_only_the_unfinished_load(faulty, link, fault):
    load_in_bulk(link, 1)
    link.execute(f"SET pg_haul.fault = '{fault}'")
    dies(faulty, lambda: copy_in(link, COPY, data(2)))
    with faulty.connect(options=FAST) as conn:
        conn.execute("VACUUM t")
        load_in_bulk(conn, 3)
        assert_holds(conn, [1, 3])


@pytest.mark.parametrize("point", ["blocks_added", "chunks_written"])
def test_a_full_disk_among_chunks_leaves_a_sound_table(link, point):
    outcome = run_copy(link, COPY, data(1), f"SET LOCAL pg_haul.fault = '{point}:disk_full:3'")
    assert outcome.error["sqlstate"] == "53100"
    load_in_bulk(link, 2)
    assert_holds(link, [2])


def compressed_ahead(conn, statement, count, config):
    """Whether the toaster finds that many of a load's values already compressed."""
    with settings(conn, config):
        outcome = run_copy(conn, statement, data(1),
                           f"SET LOCAL pg_haul.fault = 'compressed_ahead:disk_full:{count}'")
    assert outcome.error is None or outcome.error["sqlstate"] == "53100"
    return outcome.error is not None


@pytest.mark.parametrize("threads", [0, 2])
def test_the_pipeline_compresses_values_ahead_of_the_toaster(link, threads):
    """Only the chunks that are under way when the first one is stored go without."""
    assert compressed_ahead(link, COPY, len(BODIES) // 2,
                            {"pg_haul.threads": threads, "pg_haul.chunk_bytes": 8192})


def test_compressing_ahead_pauses_while_most_results_go_unused(link):
    """WHERE keeps 30 rows, one or two of each chunk."""
    statement = f"{COPY} WHERE reverse(n::text) LIKE '0%'"
    config = {"pg_haul.threads": 0, "pg_haul.chunk_bytes": 131072}
    assert compressed_ahead(link, statement, 1, config)
    assert not compressed_ahead(link, statement, 15, config)


@pytest.mark.parametrize("point", ["blocks_added", "chunks_written"])
def test_others_may_store_values_and_vacuum_while_chunks_wait(faulty, link, point):
    pid = link.info.backend_pid
    link.execute(f"SET pg_haul.fault = '{point}:stop:3'")
    with ThreadPoolExecutor(1) as pool, faulty.connect(options=FAST) as other:
        running = pool.submit(load_in_bulk, link, 1)
        wait_for(lambda: state(pid) == "T" or running.done(), "the fault point")
        try:
            assert not running.done(), running.result()
            other.execute("VACUUM (TRUNCATE off) t")
            load_in_bulk(other, 2)
            with settings(other, {"pg_haul.enabled": "off"}):
                copy_in(other, COPY, data(3))
        finally:
            os.kill(pid, signal.SIGCONT)
        running.result()
    assert_holds(link, [1, 2, 3])


def test_the_second_index_of_a_concurrent_reindex_gets_the_chunks_too(faulty, link):
    """An old snapshot keeps REINDEX waiting after it has validated the new index."""
    load_in_bulk(link, 1)
    with faulty.connect() as reader, faulty.connect() as other, ThreadPoolExecutor(1) as pool:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        running = pool.submit(other.execute, "REINDEX TABLE CONCURRENTLY t")
        try:
            wait_for(lambda: link.execute("""SELECT FROM pg_stat_progress_create_index
                WHERE phase = 'waiting for old snapshots'""").rowcount, "REINDEX")
            load_in_bulk(link, 2)
        finally:
            reader.execute("COMMIT")
        running.result()
    assert_holds(link, [1, 2])


@pytest.mark.any_major
def test_values_avoid_used_oids_when_the_counter_has_wrapped_around(new_cluster):
    cluster = new_cluster()
    with prepared(cluster) as conn:
        conn.execute(TABLE)
        load_in_bulk(conn, 1)
        first, = conn.execute(f"SELECT min(chunk_id)::bigint FROM {toast_table(conn)}").fetchone()
    for load, next_oid in ((2, first - 5), (3, 2 ** 32 - 100)):
        cluster.stop()
        cluster.run("pg_resetwal", "-o", str(next_oid), cluster.datadir, as_server=True)
        cluster.start()
        with cluster.connect(options=FAST) as conn:
            load_in_bulk(conn, load)
            assert_holds(conn, range(1, load + 1))


def test_a_standby_replays_the_same_chunk_pages(new_cluster, installation):
    primary = new_cluster({"wal_consistency_checking": "heap, heap2, btree",
                           "wal_keep_size": "1GB"})
    standby = Cluster(installation, {"primary_conninfo": primary.dsn()}, preload=False,
                      initdb=False)
    try:
        with prepared(primary) as conn:
            primary.run("pg_basebackup", "-D", "base", "-c", "fast", "-N", as_server=True)
            subprocess.run(["cp", "-a", primary.folder / "base", standby.datadir], check=True)
            (standby.datadir / "standby.signal").touch()
            standby.start()
            with conn.transaction():
                conn.execute(TABLE)
                copy_in(conn, f"{COPY} (FREEZE)", data(1))
            load_in_bulk(conn, 2)
            end, = conn.execute("SELECT pg_current_wal_lsn()").fetchone()
        with standby.connect() as conn:
            wait_for(lambda: conn.execute(
                f"SELECT WHERE pg_last_wal_replay_lsn() >= '{end}'").rowcount, "replay")
            conn.execute("SELECT pg_promote()")
            assert_holds(conn, [1, 2])
    finally:
        standby.destroy()


def test_logical_decoding_gets_every_value_in_order_even_when_it_streams(new_cluster):
    """The load has rows of many pages, then rows too long to hold back, then the first kind.
    Then partitions take rows in turn, after a subtransaction has failed among such rows."""
    cluster = new_cluster({"wal_level": "logical", "logical_decoding_work_mem": "64kB"})
    values = [*BODIES, *bodies(3, [3_500_000]), *BODIES]
    with prepared(cluster) as conn:
        conn.execute(f"{TABLE}; ALTER TABLE t ADD filler char(600) DEFAULT ''")
        conn.execute("SELECT pg_create_logical_replication_slot('s', 'test_decoding')")
        copy_in(conn, "COPY t (load, n, body) FROM STDIN", data(1, values))
        reasons = [step.reason for step in last_steps(conn) if step.step == "toast"]
        assert "one at a time" in reasons[0] and "too long" in reasons[1]
        changes = "SELECT data FROM pg_logical_slot_peek_changes('s', NULL, NULL{})"
        assert [change.split("'")[1] for change, in conn.execute(changes.format(""))
                if "INSERT" in change] == values
        streamed = [change for change, in conn.execute(changes.format(", 'stream-changes', 'on'"))]
        assert sum("streaming change" in change for change in streamed) == len(values)
        check_storage(conn)

        conn.execute(f"""DROP TABLE t; {TABLE} PARTITION BY LIST ((n % 2));
                         ALTER TABLE t ADD filler char(1500) DEFAULT '';
                         CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0);
                         CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)""")
        conn.execute("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())")
        with conn.transaction():
            with pytest.raises(psycopg.errors.BadCopyFileFormat), conn.transaction():
                copy_in(conn, "COPY t (load, n, body) FROM STDIN", data(2) + "3\n")
            copy_in(conn, "COPY t (load, n, body) FROM STDIN", data(3))
        decoded = [change for change, in conn.execute(changes.format(""))]
        for n in (0, 1):
            assert [change.split("'")[1] for change in decoded
                    if f"t{n}: INSERT: load[integer]:3" in change] == BODIES[n::2]


@pytest.mark.any_major
def test_memory_is_bounded_by_a_few_times_the_longest_row(new_cluster, folder):
    """Shared buffers count as the backend's memory once it touches them, so they are few."""
    def peak():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024

    row_bytes = 6_000_000
    body = ("x" * 100 + random.Random(0).randbytes(row_bytes // 16).hex()).ljust(row_bytes, "x")
    (folder / "in").write_text(data(1, [body] * 24))
    with prepared(new_cluster({"shared_buffers": "1MB"})) as conn:
        status = Path(f"/proc/{conn.info.backend_pid}/status")
        conn.execute(f"{TABLE}; SET pg_haul.threads = 4")
        before = peak()
        conn.execute(f"COPY t FROM '{folder}/in'")
        conn.execute("COPY t TO '/dev/null'")
        assert peak() - before < 12 * row_bytes
