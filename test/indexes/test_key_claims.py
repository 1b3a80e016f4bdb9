"""Unique keys are checked early, and claimed in time where other sessions could take them."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import compare, last_copy, last_steps, run_copy


def shuffled(keys):
    keys = list(keys)
    random.Random(0).shuffle(keys)
    return "".join(f"{key}\tsome text\n" for key in keys)


def is_claimed(conn, key):
    """Whether an insert of the key has to wait for the load."""
    with conn.transaction(force_rollback=True):
        conn.execute("SET LOCAL lock_timeout = '20ms'")
        return run_copy(conn, "COPY t FROM STDIN", f"{key}\tmine\n").error is not None


def is_in_index(conn, key_bytes):
    return conn.execute("""SELECT FROM generate_series(1, pg_relation_size('t_pkey') / 8192 - 1) b,
        bt_page_items(get_raw_page('t_pkey', b))
        WHERE starts_with(data, %s)""", (key_bytes,)).rowcount > 0


def index_step(conn):
    found, = (step for step in last_steps(conn) if step.step == "index")
    return found


@pytest.mark.parametrize("start", ["SELECT", "INSERT INTO t VALUES (-1)"], ids=["empty", "filled"])
@pytest.mark.parametrize("filler", ["", "{}\ttrickle\n"], ids=["pause", "trickle"])
def test_keys_are_claimed_while_the_input_is_still_open(conn, connect, start, filler):
    """The load's messages go on until another session is made to wait for its last key."""
    conn.execute(f"CREATE TABLE t (k int PRIMARY KEY, v text); {start}")
    loader, waited = connect(), []
    with loader.cursor() as cursor, cursor.copy("COPY t FROM STDIN") as copy:
        loader.pgconn.put_copy_data(f"{shuffled(range(30_000))}900000\tlast\n".encode())
        deadline = time.monotonic() + 60
        for extra in range(1_000_000, 2_000_000):
            while loader.pgconn.flush():
                pass
            waited.append(is_in_index(conn, "a0 bb 0d 00"))
            if waited[-1]:
                break
            assert time.monotonic() < deadline
            loader.pgconn.put_copy_data(filler.format(extra).encode())
            time.sleep(0.005)
        assert is_claimed(conn, 900_000)
        copy.write(b"")
    assert index_step(loader).method == "in sorted batches"


@pytest.mark.parametrize("sent", [1, 3, 9], ids=["type", "length", "data"])
@pytest.mark.parametrize("last, error", [(900_000, None), (7, b"23505")], ids=["new", "duplicate"])
def test_keys_are_claimed_during_a_pause_within_a_message(conn, connect, sent, last, error):
    """That is where psql pauses. An error meanwhile must not lose the place in the protocol."""
    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    loader = connect()
    link = loader.pgconn
    link.nonblocking = 0
    link.send_query(b"COPY t FROM STDIN")
    link.get_result()
    link.put_copy_data(f"{shuffled(range(100_000))}{last}\tlast\n".encode())
    link.flush()
    message = b"d" + (4 + 11).to_bytes(4, "big") + b"-1\tat last\n"
    os.write(link.socket, message[:sent])
    deadline = time.monotonic() + 60
    while not is_in_index(conn, "9f 86 01 00" if error else "a0 bb 0d 00"):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    os.write(link.socket, message[sent:])
    link.put_copy_end()
    assert link.get_result().error_field(psycopg.pq.DiagnosticField.SQLSTATE) == error
    assert link.get_result() is None
    link.nonblocking = 1
    assert last_copy(loader).path == "fast"
    assert loader.execute("SELECT count(*) FROM t").fetchone() == (0 if error else 100_002,)


@pytest.mark.parametrize("begin", ["LOCK TABLE t IN SHARE ROW EXCLUSIVE MODE", "TRUNCATE t"])
def test_a_table_that_nobody_else_can_write_to_keeps_its_one_pass(conn, begin):
    def slowly():
        yield shuffled(range(0, 60_000, 2))
        time.sleep(0.3)
        yield shuffled(range(1, 60_000, 2))

    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    assert run_copy(conn, "COPY t FROM STDIN", slowly(), begin=begin).rows == 60_000
    assert index_step(conn).method == "in one sorted pass"


@pytest.mark.parametrize("begin", ["", "TRUNCATE t", "INSERT INTO t VALUES (-1)"])
@pytest.mark.parametrize("line", [2, 5000])
def test_an_early_duplicate_ends_the_load_early(conn, folder, begin, line):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    rows = shuffled(range(200_000)).splitlines(keepends=True)
    rows[line - 1] = rows[0]
    (folder / "input").write_text("".join(rows))
    outcome = compare(conn, f"COPY t FROM '{folder}/input'", begin=begin)
    assert outcome.error["context"] == f"COPY t, line {line}"
    assert last_copy(conn).rows < 25_000


def test_the_last_keys_are_claimed_before_other_indexes_are_filled(conn):
    """A duplicate among them shows the order, since it leaves the other index empty."""
    conn.execute("""CREATE TABLE t (k int, v text); CREATE INDEX other ON t (k);
                    CREATE UNIQUE INDEX ON t (k); SET pg_haul.min_bytes = 0""")
    outcome = run_copy(conn, "COPY t FROM STDIN", shuffled(range(900)) + "7\tagain\n")
    assert outcome.error["context"] == "COPY t, line 901"
    assert conn.execute("SELECT pg_relation_size('other')").fetchone() == (8192,)


def test_loads_of_one_input_into_an_empty_table_do_not_deadlock(conn, connect):
    def load(loader):
        loader.execute("SET maintenance_work_mem = '1MB'")
        return (run_copy(loader, "COPY t FROM STDIN", data).error or {}).get("sqlstate", "")

    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    data = shuffled(range(60_000))
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(load, [connect() for _ in range(3)])) == ["", "23505", "23505"]
