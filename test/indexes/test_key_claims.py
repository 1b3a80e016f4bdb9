"""Unique keys are checked early, and claimed in time where other sessions could take them."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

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
            waited.append(conn.execute("""SELECT count(*) FROM generate_series(1, pg_relation_size(
                't_pkey') / 8192 - 1) AS b, bt_page_items('t_pkey', b::int)
                WHERE data LIKE 'a0 bb 0d 00%'""").fetchone()[0] > 0)
            if waited[-1]:
                break
            assert time.monotonic() < deadline
            loader.pgconn.put_copy_data(filler.format(extra).encode())
            time.sleep(0.005)
        assert is_claimed(conn, 900_000)
        copy.write(b"")
    assert index_step(loader).method == "in sorted batches"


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


def test_loads_of_one_input_into_an_empty_table_do_not_deadlock(conn, connect):
    def load(loader):
        loader.execute("SET maintenance_work_mem = '1MB'")
        return (run_copy(loader, "COPY t FROM STDIN", data).error or {}).get("sqlstate", "")

    conn.execute("CREATE TABLE t (k int PRIMARY KEY, v text)")
    data = shuffled(range(60_000))
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(load, [connect() for _ in range(3)])) == ["", "23505", "23505"]
