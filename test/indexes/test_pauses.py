"""A sender that pauses, or a slow row, keeps no key unclaimed and no failed load's locks held."""

import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

from harness import last_copy, last_steps, run_copy
from harness.cluster import server_user

SQLSTATE = psycopg.pq.DiagnosticField.SQLSTATE


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_claimed(conn, key):
    """Looks into the index of t, since an insert of the key would take it from the load."""
    return conn.execute("""SELECT FROM generate_series(1, pg_relation_size('t_pkey') / 8192 - 1) b,
        bt_page_items(get_raw_page('t_pkey', b))
        WHERE starts_with(data, %s) AND htid IS NOT NULL""",
                        (key.to_bytes(4, "little").hex(" "),)).rowcount > 0


def locks(conn):
    return conn.execute("SELECT FROM pg_locks WHERE relation = 't'::regclass").rowcount


@contextmanager
def copying(conn):
    """Yields libpq's connection in mid-COPY, in the mode in which flush() sends everything."""
    link = conn.pgconn
    link.nonblocking = 0
    link.send_query(b"COPY t FROM STDIN")
    link.get_result()
    yield link
    link.nonblocking = 1


def end_copy(link):
    """Returns the COPY's SQLSTATE, or None if it succeeded."""
    link.put_copy_end()
    state = link.get_result().error_field(SQLSTATE)
    assert link.get_result() is None
    return state


def fail_within_a_message(link, conn):
    """Sends a bad row and half a message, and returns the other half once the locks are gone."""
    message = b"d" + (4 + 6).to_bytes(4, "big") + b"3\n4\n5\n"
    assert locks(conn) == 1
    os.write(link.socket, b"d" + (4 + 6).to_bytes(4, "big") + b"1\nbad\n" + message[:7])
    until(lambda: locks(conn) == 0)
    return message[7:]


@pytest.mark.parametrize("begin", ["SELECT", "BEGIN; SAVEPOINT s"], ids=["alone", "savepoint"])
def test_a_failed_load_gives_up_its_locks_before_the_rest_of_a_message_comes(conn, connect, begin):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY)")
    loader = connect()
    loader.execute(begin)
    with copying(loader) as link:
        os.write(link.socket, fail_within_a_message(link, conn))
        assert end_copy(link) == b"22P02"
    loader.execute("ROLLBACK")
    assert last_copy(loader).path == "fast"
    assert run_copy(loader, "COPY t FROM STDIN", "7\n").rows == 1


def test_a_backend_that_waits_for_the_rest_of_a_message_can_be_terminated(conn, connect, server):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY)")
    loader = connect()
    pid = loader.info.backend_pid
    with copying(loader) as link:
        fail_within_a_message(link, conn)
        ended, = conn.execute("SELECT pg_terminate_backend(%s, 30000)", (pid,)).fetchone()
    assert ended
    assert f"[{pid}] FATAL:  terminating connection due to administrator command" in server.log()
    loader.close()


def test_rows_after_a_long_row_are_claimed_during_a_pause(conn, connect):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    with copying(connect()) as link:
        link.put_copy_data(b"1\t" + b"x" * 300_000 + b"\n900000\tshort\n")
        link.flush()
        until(lambda: is_claimed(conn, 900_000))
        assert end_copy(link) is None


def test_keys_are_claimed_during_a_pause_after_short_tls_records(new_cluster):
    cluster = new_cluster()
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes "
                   "-subj /CN=localhost -keyout server.key -out server.crt".split(),
                   check=True, cwd=cluster.datadir, capture_output=True, **server_user())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    conn = cluster.connect()
    if not conn.execute("SHOW ssl_library").fetchone()[0]:
        pytest.skip("this server has no TLS")
    cluster.restart({"ssl": "on", "listen_addresses": "127.0.0.1", "port": port})
    conn = cluster.connect()

    # The trigger lets the records pile up before the first is read.
    conn.execute("""CREATE EXTENSION pageinspect; CREATE TABLE t (k int PRIMARY KEY, v text);
        CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE NOTICE ''flushes''; PERFORM pg_sleep(0.5); RETURN NULL; END';
        CREATE TRIGGER nap BEFORE INSERT ON t EXECUTE FUNCTION nap()""")
    with psycopg.connect(f"{cluster.dsn()} host=127.0.0.1 sslmode=require") as loader:
        with copying(loader) as link:
            for key in [*range(6000), 900_000]:
                link.put_copy_data(b"%d\tsome text here\n" % key)
                link.flush()
            until(lambda: is_claimed(conn, 900_000))
            assert end_copy(link) is None
    assert conn.execute("SELECT count(*), max(v) FROM t").fetchone() == (6001, "some text here")


def xid_rows(keys):
    """Rows with so little to convert that whole chunks are left to the server's parser."""
    return "".join(f"{key}\t1\t1\t1\t1\n" for key in keys)


def test_keys_are_claimed_among_slow_rows_of_the_servers_parser(conn, connect, folder):
    conn.execute("""CREATE FUNCTION slow(k int) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_sleep(0.005) WHERE k BETWEEN 30001 AND 99999; RETURN true; END';
        CREATE TABLE t (k int PRIMARY KEY CHECK (slow(k)), a xid, b xid, c xid, d xid)""")
    (folder / "input").write_text(xid_rows([*range(30_000), 900_000, *range(30_001, 60_000)]))
    loader = connect()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(run_copy, loader, f"COPY t FROM '{folder}/input'")
        try:
            until(lambda: is_claimed(conn, 900_000))
        finally:
            loader.cancel()
        assert load.result().error["sqlstate"] == "57014"
    assert 0 < last_copy(loader).deferred_rows and last_copy(loader).rows < 31_000


def test_a_stream_for_the_servers_parser_keeps_its_one_pass(conn, folder):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY, a xid, b xid, c xid, d xid)")
    (folder / "input").write_text(xid_rows(key * 7919 % 30_000 for key in range(30_000)))

    # A claim falls due after most of a second, which a busy machine can take for one load.
    def method():
        conn.execute("TRUNCATE t")
        conn.execute(f"COPY t FROM PROGRAM 'cat {folder}/input'")
        assert last_copy(conn).deferred_rows > 0
        return next(step.method for step in last_steps(conn) if step.step == "index")

    until(lambda: method() == "in one sorted pass")


def test_a_duplicate_found_as_the_load_grows_names_no_skipped_column(conn, major):
    if major < 17:
        pytest.skip("no ON_ERROR")
    conn.execute("CREATE TABLE t (k int PRIMARY KEY, n int, v text)")

    def with_a_pause():
        yield b"1\t1\tx\n1\t1\t" + b"x" * 50_000 + b"\n2\tbad\tx\n"
        conn.pgconn.flush()
        time.sleep(0.3)
        yield b"".join(b"%d\t1\tx\n" % key for key in range(10, 40_000))

    outcome = run_copy(conn, "COPY t FROM STDIN (ON_ERROR ignore)", with_a_pause())
    assert (outcome.error["context"], last_copy(conn).path) == ("COPY t, line 2", "fast")
