"""A failure ends the load at once, whatever another of its threads is waiting for."""

import contextlib
import os
import zlib

import pytest

from sites import DATA, FAILED, REJECTS, numbered


@pytest.fixture(params=["fifo", "descriptor"])
def pipe(request, stock_site):
    """A name for --rejects, the reading end of the pipe that it names, and any writing end."""
    if request.param == "fifo":
        os.mkfifo(stock_site.folder / "pipe")
        ends = [os.open(stock_site.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)]
    else:
        ends = list(os.pipe())
    yield "pipe" if request.param == "fifo" else f"/dev/fd/{ends[1]}", ends[0], ends[1:]
    for end in ends:
        os.close(end)


def long_bad_rows(count):
    return f"1,2,{'x' * 2000}\n" * count


def test_a_failure_does_not_wait_for_the_reader_of_the_rejects(stock_site, pipe):
    """The first chunk has more bad rows than a pipe holds.  The second is slow, and then fails."""
    stock_site.sql("""
        CREATE FUNCTION fail() RETURNS bool LANGUAGE plpgsql AS
            $$BEGIN PERFORM pg_sleep(0.5); RAISE disk_full; END$$;
        CREATE TABLE t (id int CHECK (id <> 9000 OR fail()), note text)""")
    stock_site.write("t.csv", "id,note\n" + numbered(1, 2000) + long_bad_rows(100)
                     + numbered(2001, 9000))
    name, _, inherited = pipe
    process = stock_site.start("t.csv", "-j", "2", "--rejects", name, pass_fds=inherited)
    process.wait(timeout=10)
    assert "disk_full" in stock_site.finish(process, FAILED).summary["error"]
    assert stock_site.rows() == []


def test_a_slow_reader_gets_all_the_rejects(stock_site, pipe):
    stock_site.sql("CREATE TABLE t (id int, note text)")
    stock_site.write("t.csv", "id,note\n" + numbered(1, 2000) + long_bad_rows(100))
    name, reading, inherited = pipe
    process = stock_site.start("t.csv", "--rejects", name, pass_fds=inherited)
    expected = ("id,note\n" + long_bad_rows(100)).encode()
    received = b""
    os.set_blocking(reading, False)
    while len(received) < len(expected):
        ended = process.poll() is not None
        piece = b""
        with contextlib.suppress(BlockingIOError):
            piece = os.read(reading, 1000)
        assert piece or not ended
        received += piece
    assert received == expected
    assert stock_site.finish(process, REJECTS).counts("loaded", "rejected") == (2000, 100)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_a_failure_does_not_wait_for_more_compressed_input(stock_site, jobs):
    stock_site.sql("CREATE TABLE t (id int, note text)")
    text = "id,note\n" + numbered(1, 200_000) + "1,2,3\n" + numbered(200_001, 230_000)
    packer = zlib.compressobj(1, wbits=31)
    process = stock_site.start("-", "-t", "t", "-j", jobs)
    with contextlib.suppress(BrokenPipeError):
        process.stdin.write(packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH))
        process.stdin.flush()
    assert process.wait(timeout=10) == DATA
    assert b"line 200002" in process.stdout.read()
