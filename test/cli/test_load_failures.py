"""Whatever breaks, the table is as it was; and running the load again finds every row once."""

import random
import resource
import signal
import threading
import time

import pytest

from sites import CONNECTION, FAILED, INTERRUPTED, REJECTS, numbered, wait_for

OLD = "CREATE TABLE t (id int, note text); INSERT INTO t VALUES (0, 'old')"


def start_halfway(site, *arguments):
    """A load from a pipe that has stored rows and rejected one, and is waiting for more."""
    site.sql(OLD)
    process = site.start("-", "-t", "t", "--strict", "--rejects", "bad.csv", *arguments)
    process.stdin.write(("x,bad\n" + numbered(1, 150000)).encode())
    process.stdin.flush()
    wait_for(lambda: site.value("SELECT pg_relation_size('t')") > 100_000, "rows to arrive")
    return process


def assert_untouched(site):
    wait_for(lambda: not site.sessions(), "the load's sessions to end")
    assert (site.rows(), site.files()) == ([(0, "old")], [])


@pytest.mark.parametrize("how", [["--replace"], ["-j", "2"]], ids=["replace", "jobs"])
@pytest.mark.parametrize("sent, status", [(signal.SIGINT, INTERRUPTED), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_trace(site, how, sent, status):
    process = start_halfway(site, *how)
    process.send_signal(sent)
    assert process.wait() == status
    assert_untouched(site)


def test_ctrl_c_also_ends_a_wait_for_a_lock(site):
    site.sql(OLD)
    with site.conn.transaction():
        site.sql("LOCK t IN ACCESS SHARE MODE")
        process = site.start("-", "-t", "t", "--truncate")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
        process.send_signal(signal.SIGINT)
        site.finish(process, INTERRUPTED)
        assert_untouched(site)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_lost_connection_leaves_no_trace(site, jobs):
    process = start_halfway(site, "-j", jobs)
    writer = site.sessions("backend_xid IS NOT NULL")[0]
    site.admin.execute(f"SELECT pg_terminate_backend({writer})")
    site.finish(process, CONNECTION, numbered(1, 1000).encode())
    assert_untouched(site)


@pytest.mark.parametrize("bad_rows", [100, 20000])
def test_no_room_for_the_rejects_leaves_no_trace(site, bad_rows):
    site.sql(OLD)
    outcome = site.load("-", "-t", "t", "--strict", "--rejects", "bad.csv", status=FAILED,
                        stdin=numbered(1, 10) + "too,many,fields\n" * bad_rows,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)))
    assert "could not write" in outcome.stderr
    assert_untouched(site)


@pytest.mark.parametrize("extension", [False, True])
def test_no_room_on_the_server_is_not_taken_for_a_bad_row(new_cluster, new_site, extension):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (17 << 20, limits[1]))  # A WAL segment just fits.
    try:
        site = new_site(new_cluster(preload=extension), extension)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    site.sql(OLD)
    outcome = site.load("-", "-t", "t", "--strict", "--rejects", "bad.csv", status=FAILED,
                        stdin=numbered(1, 20000, "x" * 1000))
    assert "could not extend" in outcome.stderr
    assert_untouched(site)


ROWS = 24000
JOBS = {
    "once": ["in", "--once"],
    "resume": ["in", "--commit-every", "1500", "--resume", "--rejects", "bad.csv"],
    "replace": ["in", "--replace"],
    "from": ["--from", "SOURCE", "--from-table", "source", "--replace"],
}


def kill_at_random(site, arguments, victim, kills, seed):
    """Kills the command or the server during fresh and repeated runs, then checks the outcome."""
    chance = random.Random(seed)
    rejecting = "--rejects" in arguments
    for part in range(4):
        site.write(f"in/{part}.csv", "id,note\n" + "".join(
            numbered(first, first + 999) + f"x{first},bad\n" * rejecting
            for first in range(part * ROWS // 4, (part + 1) * ROWS // 4, 1000)))
    site.sql(f"""CREATE TABLE t (id int, note text); CREATE TABLE source AS
                 SELECT n AS id, 'row ' || n AS note FROM generate_series(0, {ROWS - 1}) n""")
    arguments = ["-t", "t", "--no-analyze",
                 *(site.dsn() if a == "SOURCE" else a for a in arguments)]

    def run_to_end():
        process = site.start(*arguments)
        process.communicate()
        assert process.returncode == (REJECTS if rejecting else 0)
        assert site.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(ROWS, ROWS)]
        if rejecting:
            assert site.read("bad.csv") == "id,note\n" + "".join(
                f"x{first},bad\n" for first in range(0, ROWS, 1000))
        site.sql("TRUNCATE t; DROP TABLE IF EXISTS pg_haul_loads")

    started = time.monotonic()
    run_to_end()
    seconds = time.monotonic() - started
    while kills > 0:
        process = site.start(*arguments)
        time.sleep(chance.uniform(0, seconds))
        if process.poll() is not None:
            seconds *= 0.9
        elif victim == "command":
            process.kill()
            kills -= 1
        else:
            site.cluster.crash()
            site.cluster.start()
            site.conn = site.connect()
            kills -= 1
        process.communicate()
        if process.returncode in (0, REJECTS) or kills == 0 or chance.random() < 0.5:
            run_to_end()


@pytest.mark.seeds(1)
@pytest.mark.parametrize("kills", [2, pytest.param(25, marks=pytest.mark.long)])
@pytest.mark.parametrize("victim", ["command", "server"])
@pytest.mark.parametrize("job", JOBS)
def test_a_killed_load_that_is_run_again_has_every_row_once(new_cluster, new_site, job, victim,
                                                            kills, seed):
    """The long form kills the command 100 times over the four jobs, and the server as often."""
    extension = (seed + list(JOBS).index(job) + (victim == "server")) % 2 == 0
    site = new_site(new_cluster(preload=extension), extension)
    kill_at_random(site, JOBS[job], victim, kills, seed)


@pytest.mark.parametrize("referred_to", [False, True])
def test_a_reader_sees_only_the_whole_old_or_the_whole_new_table(site, referred_to):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, note text)"
             + "; CREATE TABLE child (id int REFERENCES t)" * referred_to)
    site.load(site.write("t.csv", numbered(1, 10000, "a")))
    seen, done = set(), threading.Event()

    def poll():
        with site.connect() as reader:
            reader.execute("SET lock_timeout = '1ms'")
            while True:
                last = done.is_set()
                seen.add(tuple(reader.execute("SELECT left(note, 1), count(*) FROM t GROUP BY 1")))
                if last:
                    return

    process = site.start("-", "-t", "t", "--replace", "--strict")
    process.stdin.write(numbered(5001, 35000, "b").encode())
    wait_for(lambda: site.sessions("backend_xid IS NOT NULL"), "the load to write")
    thread = threading.Thread(target=poll)
    thread.start()
    wait_for(lambda: seen, "the reader")
    site.finish(process)
    done.set()
    thread.join()
    assert seen == {(("a", 10000),), (("b", 30000),)}
