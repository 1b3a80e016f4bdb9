"""However a load is stopped, it ends with the usual error and leaves nothing behind.

The inputs never end, so a load that ends has heard the interruption. How soon it does is measured
by the benchmark "interruptions".
"""

import gzip
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from harness import copy_in, last_copy, run_copy, server_module
from harness.cluster import server_user
from loads import (BAD_ROW, COLUMNS, OpenCopy, check_storage, contents, has_ended, helpers,
                   wait_for)

ENDLESS = "COPY t FROM PROGRAM 'trap \"\" INT TERM; yes 1,2,note,body' (FORMAT csv)"
SIGNALS = {"pg_cancel_backend": "canceling statement due to user request",
           "pg_terminate_backend": "terminating connection due to administrator command"}


def sockets_and_pipes(pid):
    """Descriptors other than those of tables, which the server keeps open as it likes."""
    targets = [os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
    return sorted(target for target in targets if "/data/" not in target)


def lower_limit(pid, limit):
    subprocess.run(["prlimit", f"--pid={pid}", limit], check=True, **server_user())


def assert_still_usable(link, load):
    assert last_copy(link).path == "fast"
    assert helpers(link.info.backend_pid) == 0
    assert contents(link, "t") == {}
    load.into(link, "t", 1)
    assert contents(link, "t") == load.contents([1])
    check_storage(link)


@pytest.mark.parametrize("function", SIGNALS)
def test_a_signal_ends_a_running_load(loader, conn, load, function):
    link = loader()
    pid = link.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(link.execute, ENDLESS)
        wait_for(lambda: helpers(pid) or running.done(), "helpers")
        conn.execute(f"SELECT {function}({pid})")
    assert SIGNALS[function] in str(running.exception())
    if link.broken:
        wait_for(lambda: has_ended(pid), "the backend to end")
        assert contents(conn, "t") == {}  # On the old connection: the server did not restart.
    else:
        assert_still_usable(link, load)


def test_statement_timeout_ends_a_running_load(loader, load):
    link = loader()
    outcome = run_copy(link, ENDLESS, begin="SET LOCAL statement_timeout = 50")
    assert outcome.error["message_primary"] == "canceling statement due to statement timeout"
    assert_still_usable(link, load)


def test_a_dropped_client_ends_its_load(loader, conn, load):
    copy = OpenCopy(loader(), "COPY t FROM STDIN")
    copy.send(load.data(1))
    wait_for(lambda: helpers(copy.pid), "helpers")
    with socket.socket(fileno=os.dup(copy.link.socket)) as line:
        line.shutdown(socket.SHUT_RDWR)
    wait_for(lambda: has_ended(copy.pid), "the backend to end")
    assert contents(conn, "t") == {}


@pytest.mark.parametrize("enabled", ["off", "on"])
def test_a_wait_for_the_client_ends_as_in_stock(loader, conn, load, enabled):
    """Terminate is heard at once; cancel, no later than the client's next message."""
    links = loader(), loader()
    for link in links:
        link.execute(f"SET pg_haul.enabled = {enabled}")
    cancelled, terminated = (OpenCopy(link, "COPY t FROM STDIN") for link in links)
    for copy, function in zip((cancelled, terminated), SIGNALS):
        copy.send(load.data(1))
        wait_for(lambda: conn.execute("SELECT FROM pg_stat_activity WHERE pid = %s AND "
                                      "wait_event = 'ClientRead'", (copy.pid,)).rowcount, "a wait")
        conn.execute(f"SELECT {function}({copy.pid})")
    wait_for(lambda: has_ended(terminated.pid), "the backend to end")
    cancelled.send(load.data(2))
    assert cancelled.finish() == "57014"
    assert contents(conn, "t") == {}


@pytest.mark.parametrize("function", SIGNALS)
@pytest.mark.parametrize("compressed", [False, True])
def test_a_silent_program_keeps_no_helper_from_stopping(loader, conn, load, folder, function,
                                                        compressed):
    """The server waits for any program to exit, so this one outlives the helpers."""
    data = load.data(1) * 4
    (folder / "data").write_bytes(gzip.compress(data, 1) if compressed else data)
    os.mkfifo(folder / "gate")
    link = loader()
    pid = link.info.backend_pid
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(link.execute, f"""
            COPY t FROM PROGRAM 'trap "" INT TERM; cd {folder}; cat data gate'
            {"(COMPRESSION 'gzip')" * compressed}""")
        with (folder / "gate").open("w"):
            wait_for(lambda: helpers(pid), "helpers")
            conn.execute(f"SELECT {function}({pid})")
            wait_for(lambda: has_ended(pid) or helpers(pid) == 0, "the helpers to stop")
    assert SIGNALS[function] in str(running.exception())


def test_a_load_carries_on_alone_when_no_thread_can_start(loader, load):
    link = loader()
    lower_limit(link.info.backend_pid, "--nproc=0")
    load.into(link, "t", 1)
    assert last_copy(link).threads == 0
    copy_in(link, "COPY t FROM STDIN (COMPRESSION 'gzip')", gzip.compress(load.data(2), 1))
    assert contents(link, "t") == load.contents([1, 2])


@pytest.fixture
def small_disk(conn, folder):
    """A tablespace of 2 MB."""
    owner = folder.stat()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size=2m,uid={owner.st_uid},mode=700",
                       "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting is not allowed here")
    try:
        conn.execute(f"CREATE TABLESPACE small LOCATION '{folder}'")
        yield "small"
        conn.execute("DROP TABLE t")
        conn.execute("DROP TABLESPACE small")
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_the_usual_error(loader, load, small_disk):
    link = loader()
    link.execute(f"ALTER TABLE t SET TABLESPACE {small_disk}")
    assert run_copy(link, ENDLESS).error["sqlstate"] == "53100"
    assert contents(link, "t") == {}
    link.execute("ALTER TABLE t SET TABLESPACE pg_default")
    assert_still_usable(link, load)


def test_a_file_that_cannot_grow_is_an_error(new_cluster, load):
    with new_cluster().connect() as link:
        link.execute(f"CREATE EXTENSION pg_haul; CREATE UNLOGGED TABLE t ({COLUMNS})")
        lower_limit(link.info.backend_pid, f"--fsize={32 << 20}")
        assert "could not extend file" in run_copy(link, ENDLESS).error["message_primary"]
        assert last_copy(link).path == "fast"
        assert contents(link, "t") == {}


@pytest.fixture
def heap_in_use(conn):
    library = server_module(Path(__file__).with_name("heap_in_use.c"))
    conn.execute(f"CREATE FUNCTION heap_in_use() RETURNS bigint AS '{library}' LANGUAGE C")
    return lambda link: link.execute("SELECT heap_in_use()").fetchone()[0]


def test_a_thousand_failed_loads_leak_nothing(loader, conn, load, folder, heap_in_use):
    conn.execute("ALTER TABLE t ADD CHECK (load > 0), ADD UNIQUE (load, n)")
    good = b"".join(b"1\t%d\tnote\tbody\n" % n for n in range(200))
    (folder / "bad").write_bytes(good + BAD_ROW + good)

    def given_up():
        yield good
        raise InterruptedError

    def fail_each_way(link):
        errors = [run_copy(link, *arguments).error for arguments in [
            (f"COPY t FROM '{folder}/bad'",),
            ("COPY t FROM STDIN", good + good),
            ("COPY t FROM STDIN", good + b"0\t0\tx\tx\n"),
            ("COPY t FROM STDIN (COMPRESSION 'gzip')", gzip.compress(good)[:-9])]]
        assert all(errors)
        with suppress(InterruptedError, psycopg.errors.QueryCanceled):
            copy_in(link, "COPY t FROM STDIN", given_up())
        assert last_copy(link).path == "fast"

    link = loader()
    link.execute("SET pg_haul.chunk_bytes = 512")
    states = []
    for repeats in (20, 200):
        for _ in range(repeats):
            fail_each_way(link)
        states.append((heap_in_use(link), sockets_and_pipes(link.info.backend_pid)))
    assert helpers(link.info.backend_pid) == 0
    assert states[1][1] == states[0][1]
    assert states[1][0] - states[0][0] < 32 * 1000  # malloc's smallest block, for each load
