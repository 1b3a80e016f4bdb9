"""Where the output goes, and what is left behind when that or the statement fails."""

import gzip
import os
import stat
import threading
import time
from pathlib import Path

import psycopg
import pytest

import harness
from unloading import SMALL_JOBS, same_as_stock, unload

ROWS = 30000


@pytest.fixture
def table(conn):
    conn.execute(f"CREATE TABLE t AS SELECT g, md5(g::text) || md5((-g)::text) AS s "
                 f"FROM generate_series(1, {ROWS}) g")
    for name, value in {**SMALL_JOBS, "pg_haul.chunk_bytes": 8192}.items():
        conn.execute(f"SET {name} = {value}")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def holdings(conn):
    """The backend's threads, and its descriptors other than those of the cluster's own files."""
    process = Path("/proc", str(conn.info.backend_pid))
    cluster = conn.execute("SHOW data_directory").fetchone()[0]
    names = conn.execute("SELECT pg_ls_dir(%s)", (str(process / "fd"),)).fetchall()
    targets = [os.readlink(link) for (name,) in names
               if (link := process / "fd" / name).is_symlink()]
    return (len(list((process / "task").iterdir())),
            sorted(target for target in targets if not target.startswith(cluster)))


def test_a_file_is_replaced_and_readable_by_all(conn, table, folder):
    path = folder / "out"
    same_as_stock(conn, f"COPY t TO '{path}'", path=path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    conn.execute(f"COPY (SELECT 1) TO '{path}'")
    assert path.read_bytes() == b"1\n"


def test_a_program_gets_the_same_bytes(conn, table, folder):
    path = folder / "out"
    result = same_as_stock(conn, f"COPY t TO PROGRAM 'cat > {path}' (FORMAT csv)", path=path)
    assert result.report.threads == 2 and result.file.count(b"\n") == ROWS


@pytest.mark.parametrize("source, target, message", [
    ("t", "'/dev/full'", "could not write to COPY file: No space left on device"),
    ("(TABLE t)", "'/dev/full'", "could not write to COPY file: No space left on device"),
    ("(SELECT 1)", "'/dev/full'", 'could not close file "/dev/full": No space left on device'),
    ("t", "PROGRAM 'exit 3'", 'program "exit 3" failed'),
    ("t", "PROGRAM 'true'", "could not write to COPY program: Broken pipe"),
    ("t", "PROGRAM 'head -c 300000 >/dev/null; kill -9 $$'", "failed"),
    ("t", "PROGRAM 'cat >/dev/null; exit 1'", "failed"),
])
def test_a_failed_write_is_the_servers_error_and_leaves_nothing(conn, table, source, target,
                                                                message):
    before = holdings(conn)
    result = same_as_stock(conn, f"COPY {source} TO {target}", fails=True)
    assert message in result.error["message_primary"]
    for options in ("COMPRESSION 'gzip'", "FORMAT 'jsonl'"):
        assert unload(conn, f"COPY {source} TO {target} ({options})").error == result.error
    assert holdings(conn) == before
    assert same_as_stock(conn, "COPY t TO '/dev/null'").report.threads == 2


def progress_of(watcher, conn):
    return watcher.execute(
        """SELECT command, type, relid::regclass::text, tuples_processed, bytes_processed
           FROM pg_stat_progress_copy WHERE pid = %s AND bytes_processed > 0""",
        (conn.info.backend_pid,)).fetchone()


@pytest.mark.parametrize("options", ["FORMAT text", "COMPRESSION 'lz4'"])
def test_a_cancelled_copy_leaves_nothing(conn, connect, table, options):
    before = holdings(conn)
    watcher = connect()
    results = []
    statement = f"COPY t TO PROGRAM 'head -c 200000 >/dev/null; exec sleep 100' ({options})"
    thread = threading.Thread(target=lambda: results.append(unload(conn, statement)))
    thread.start()
    try:
        progress = wait_for(lambda: (row := progress_of(watcher, conn)) and row[4] > 200000 and row)
        threads = len(os.listdir(f"/proc/{conn.info.backend_pid}/task"))
    finally:
        watcher.execute("SELECT pg_cancel_backend(%s)", (conn.info.backend_pid,))
        thread.join()
    assert progress[:3] == ("COPY TO", "PROGRAM", "t") and 0 < progress[3] < ROWS
    assert threads == before[0] + 2
    assert results[0].error is not None
    assert holdings(conn) == before
    assert progress_of(watcher, conn) is None


def test_a_timeout_stops_a_query(conn, table):
    before = holdings(conn)
    with harness.settings(conn, {"statement_timeout": 100}):
        result = unload(conn, "COPY (SELECT * FROM t a, t b) TO '/dev/null' (COMPRESSION 'zstd')")
    assert result.error["sqlstate"] == "57014"
    assert holdings(conn) == before


@pytest.mark.parametrize("ending", ["client vanishes", "backend is terminated"])
def test_a_session_that_ends_in_mid_copy_gives_its_helpers_back(new_cluster, ending):
    cluster = new_cluster({**SMALL_JOBS, "pg_haul.max_threads": 2})
    conn, client = cluster.connect(), cluster.connect()
    conn.execute("CREATE EXTENSION pg_haul; CREATE TABLE t AS "
                 "SELECT repeat('x', 500) FROM generate_series(1, 10000)")
    process = Path("/proc", str(client.info.backend_pid))
    client.pgconn.send_query(b"COPY t TO STDOUT")
    assert wait_for(lambda: progress_of(conn, client))[1] == "PIPE"
    assert len(list((process / "task").iterdir())) == 3
    if ending == "client vanishes":
        client.close()
    else:
        conn.execute("SELECT pg_terminate_backend(%s)", (client.info.backend_pid,))
    wait_for(lambda: not process.exists())
    client.close()
    assert ("connection to client lost" if ending == "client vanishes"
            else "administrator command") in cluster.log()
    assert same_as_stock(conn, "COPY t TO '/dev/null'").report.threads == 2


def test_a_slow_query_does_not_keep_its_rows_from_a_file(conn, connect, folder):
    path = folder / "out"
    holder = connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    conn.pgconn.send_query(f"""COPY (SELECT g, CASE g WHEN 3000 THEN pg_advisory_xact_lock(1) END
                                     FROM generate_series(1, 3000) g) TO '{path}'""".encode())
    earlier = sum(len(b"%d\t\\N\n" % g) for g in range(1, 3000))
    wait_for(lambda: path.exists() and path.stat().st_size >= earlier - 8192)
    holder.close()
    assert conn.pgconn.get_result().status == psycopg.pq.ExecStatus.COMMAND_OK
    assert conn.pgconn.get_result() is None
    assert harness.last_copy(conn).path == "fast"


def damage(cluster, conn, change):
    """Restarts the cluster with change(bytes of t's file) done, and returns a new connection."""
    path = cluster.datadir / conn.execute("SELECT pg_relation_filepath('t')").fetchone()[0]
    conn.close()
    cluster.stop()
    data = bytearray(path.read_bytes())
    change(data)
    path.write_bytes(data)
    cluster.start()
    return cluster.connect()


def test_the_rows_before_a_damaged_page_or_value_are_written(new_cluster):
    cluster = new_cluster({**SMALL_JOBS, "pg_haul.chunk_bytes": 20000}, checksums=False)
    conn = cluster.connect()
    conn.execute("CREATE EXTENSION pg_haul; CREATE TABLE t AS "
                 "SELECT g, rpad('<' || g || '>', 200) AS s FROM generate_series(1, 3000) g")

    def break_page_and_length(data):
        data[80 * 8192 + 12:80 * 8192 + 18] = b"\xff" * 6
        at = data.index(b"<2000>")
        data[at - 4:at] = b"\xfc\xff\xff\xff"

    conn = damage(cluster, conn, break_page_and_length)
    # Pages are read several at a time, so where a scan stops depends on which are cached.
    conn.execute("SELECT count(*) FROM t WHERE ctid < '(79,999)'")
    result = same_as_stock(conn, "COPY t (g) TO STDOUT", fails=True)
    assert "invalid page" in result.error["message_primary"] and len(result.events) > 2000
    result = unload(conn, "COPY t TO STDOUT")
    assert (result.error["sqlstate"], len(result.events)) == ("XX001", 1999)


@pytest.mark.parametrize("source", ["t", "(TABLE t)", "(TABLE t LIMIT 0)"])
def test_compressed_output_is_the_same_bytes_and_marked_binary(conn, table, source):
    plain = same_as_stock(conn, f"COPY {source} TO STDOUT (FORMAT csv)")
    packed = unload(conn, f"COPY {source} TO STDOUT (FORMAT csv, COMPRESSION 'gzip')")
    assert packed.data.startswith(b"\x1f\x8b") and gzip.decompress(packed.data) == plain.data
    assert (packed.formats, packed.rows) == ((1, 1, 1), plain.rows)
    assert harness.last_copy(conn).threads == (2 if plain.rows else 0)
