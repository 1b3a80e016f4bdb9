"""Helpers are shared under the cluster's cap, and haul.stats counts what the cluster did."""

import gzip
import os

import psycopg
import pytest

from harness import Cluster, copy_in, copy_out, last_copy
from loads import BAD_ROW, COLUMNS, FAST, OpenCopy, has_ended, helpers, prepared, state, wait_for

CAP = 4
CHUNK = b"1\t1\tnote\tbody\n" * 3000


@pytest.fixture(scope="module")
def capped(installation):
    with Cluster(installation, {"pg_haul.max_threads": CAP}) as cluster:
        prepared(cluster).execute(f"CREATE UNLOGGED TABLE t ({COLUMNS})").connection.close()
        yield cluster


@pytest.fixture
def start(capped):
    """start(threads) begins a load that lasts until it is finished, or the test is."""
    opened = []

    def start_load(threads, options=""):
        link = capped.connect(options=f"{FAST} -c pg_haul.threads={threads}")
        opened.append((link, link.info.backend_pid))
        return OpenCopy(link, f"COPY t FROM STDIN {options}")

    yield start_load
    for link, pid in opened:
        link.close()
        wait_for(lambda: has_ended(pid), "a backend to end")


def settle(copies, wanted):
    """Feeds the loads until their numbers of helpers, in order of size, are the wanted ones."""
    def fed_and_settled():
        for copy in copies:
            copy.send(CHUNK)
        return sorted(helpers(copy.pid) for copy in copies) == wanted

    wait_for(fed_and_settled, f"shares of {wanted}", timeout=20)


def test_loads_share_the_cap_evenly_and_take_up_what_others_leave(start):
    copies = [start(8)]
    settle(copies, [CAP])
    copies.append(start(8))
    settle(copies, [CAP // 2] * 2)
    copies += [start(8) for _ in range(10)]
    settle(copies, [0] * (len(copies) - CAP) + [1] * CAP)
    for copy in copies[1:]:
        assert copy.finish() is None
    settle(copies[:1], [CAP])


def test_a_share_comes_back_after_an_error_or_a_termination(capped, start):
    failing, terminated = start(8), start(8)
    settle([failing, terminated], [CAP // 2] * 2)
    failing.send(BAD_ROW)
    assert failing.finish() == "22P02"
    with capped.connect() as conn:
        conn.execute(f"SELECT pg_terminate_backend({terminated.pid})")
    settle([start(8)], [CAP])


def test_decompressors_count_against_the_cap(start):
    copies = [start(1, "(COMPRESSION 'gzip')") for _ in range(CAP + 2)]
    for copy in copies:
        copy.send(gzip.compress(CHUNK * 4))
    wait_for(lambda: sum(helpers(copy.pid) for copy in copies) >= CAP, "the decompressors")
    assert sum(helpers(copy.pid) for copy in copies) == CAP
    assert [copy.finish() for copy in copies] == [None] * len(copies)
    settle([start(8)], [CAP])


def test_idle_helpers_sleep(start):
    copy = start(CAP)
    settle([copy], [CAP])
    wait_for(lambda: {*map(state, os.listdir(f"/proc/{copy.pid}/task"))} == {"S"}, "sleep")


def test_automatic_helpers_leave_the_processors_to_the_loaders(capped, start):
    before = os.sched_getaffinity(0)
    if len(before) < 2:
        pytest.skip("there is only one processor")
    capped.stop()
    os.sched_setaffinity(0, sorted(before)[:2])
    try:
        capped.start()
    finally:
        os.sched_setaffinity(0, before)
    copies = [start(-1)]
    settle(copies, [1])
    copies.append(start(-1))
    settle(copies, [0, 0])


def test_copy_nests_deeper_than_the_server_has_exit_callbacks(conn, folder):
    (folder / "row").write_text("1\n")
    conn.execute(f"""
        CREATE TABLE t (a int);
        CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF pg_trigger_depth() < 40 THEN COPY t FROM '{folder}/row'; END IF; RETURN NULL; END $$;
        CREATE TRIGGER again AFTER INSERT ON t EXECUTE FUNCTION again();
        SET pg_haul.min_bytes = 0; COPY t FROM '{folder}/row'""")
    assert last_copy(conn).path == "fast"
    assert conn.execute("SELECT count(*) FROM t").fetchone() == (40,)


@pytest.mark.parametrize("divisor", [1, 0])
def test_a_statement_may_register_an_exit_callback_of_its_own(conn, divisor):
    statement = f"COPY (SELECT (pg_backup_start('x', true) > '0/0')::int / {divisor}) TO STDOUT"
    if divisor:
        assert copy_out(conn, statement) == b"1\n"
    else:
        with pytest.raises(psycopg.errors.DivisionByZero):
            copy_out(conn, statement)
    assert last_copy(conn).path == "fast"


def test_stats_count_every_connections_statements_by_path_and_reason(capped):
    def stats():
        with capped.connect() as conn:
            return {(path, reason): counts for path, reason, *counts in
                    conn.execute("SELECT * FROM haul.stats")}

    before = stats()
    for enabled in ("on", "on", "off"):
        with capped.connect(options=f"-c pg_haul.enabled={enabled}") as conn:
            copy_in(conn, "COPY t FROM STDIN", CHUNK)
            reason = last_copy(conn).reason
    moved = {key: [now - then for now, then in zip(counts, before[key])]
             for key, counts in stats().items() if counts != before[key]}
    assert moved.keys() == {("fast", None), ("stock", reason)}
    assert moved["fast", None] == [2, 6000, 2 * len(CHUNK)]
    assert moved["stock", reason][:2] == [1, 3000]


def test_without_preloading_there_are_helpers_but_no_stats(new_cluster):
    with new_cluster(preload=False).connect(options=FAST) as conn:
        conn.execute(f"CREATE EXTENSION pg_haul; LOAD 'pg_haul'; CREATE TABLE t ({COLUMNS})")
        copy_in(conn, "COPY t FROM STDIN", CHUNK * 10)
        assert last_copy(conn).threads == 2
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
            conn.execute("SELECT * FROM haul.stats")
        assert "shared_preload_libraries" in refusal.value.diag.message_hint
