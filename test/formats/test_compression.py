"""COMPRESSION against the compressors' own tools, and against damaged streams."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from format_samples import COMPRESSIONS, compress, decompress, load, refusal
from harness import copy_in, copy_out, settings

each_method = pytest.mark.parametrize("method", COMPRESSIONS)
each_thread_count = pytest.mark.parametrize("threads", [0, 2])


def lines(count):
    generator = random.Random(count)
    return "".join(f"{i}\t{generator.getrandbits(256):x}\n" for i in range(count)).encode()


@pytest.fixture(autouse=True)
def table(conn):
    conn.execute("CREATE TABLE t (id int, note text)")


def stock_text(conn):
    with settings(conn, {"pg_haul.enabled": "off"}):
        return copy_out(conn, "COPY (SELECT * FROM t ORDER BY id) TO STDOUT")


@each_method
@each_thread_count
def test_members_may_be_empty_and_end_anywhere(conn, folder, method, threads):
    data = lines(40000)
    cuts = [0, 0, 1, 70, 70, 1_500_001, len(data), len(data)]
    stream = b"".join(compress(method, data[a:b]) for a, b in zip(cuts, cuts[1:]))
    (folder / "in").write_bytes(stream)
    conn.execute(f"SET pg_haul.threads = {threads}")
    for origin, given in [("STDIN", stream), (f"'{folder}/in'", None)]:
        conn.execute("TRUNCATE t")
        load(conn, f"COPY t FROM {origin} (COMPRESSION {method})", given)
        assert stock_text(conn) == data


@each_method
def test_the_usual_tool_reads_what_is_written(conn, method):
    assert decompress(method, copy_out(conn, f"COPY t TO STDOUT (COMPRESSION {method})")) == b""
    data = lines(20000)
    copy_in(conn, "COPY t FROM STDIN", data)
    stream = copy_out(conn, f"COPY (TABLE t ORDER BY id) TO STDOUT (HEADER, COMPRESSION {method})")
    assert decompress(method, stream) == b"id\tnote\n" + data


@each_method
@each_thread_count
def test_a_stream_cut_at_any_byte_loads_nothing(conn, method, threads):
    first, second = compress(method, b"1\ta\n2\tb\n"), compress(method, b"3\tc\n")
    conn.execute(f"SET pg_haul.threads = {threads}")
    for length in set(range(len(first + second))) - {len(first)}:
        error = refusal(copy_in, conn, f"COPY t FROM STDIN (COMPRESSION {method})",
                        (first + second)[:length])
        assert error.message_primary == f"the {method} stream is truncated", length
    assert stock_text(conn) == b""


@each_method
@each_thread_count
def test_a_corrupt_stream_loads_nothing(conn, method, threads):
    stream = compress(method, lines(2000))
    statement = f"COPY t FROM STDIN (COMPRESSION {method})"
    conn.execute(f"SET pg_haul.threads = {threads}")
    bad_checksum = stream[:-1] + bytes([stream[-1] ^ 1])
    for damaged in (bad_checksum, stream + b"bytes after the end of it", lines(5)):
        error = refusal(copy_in, conn, statement, damaged)
        assert error.message_primary.startswith(f"the {method} stream is corrupt: ")
    for at in range(20, len(stream), len(stream) // 10):
        refusal(copy_in, conn, statement, stream[:at] + bytes([stream[at] ^ 4]) + stream[at + 1:])
    assert stock_text(conn) == b""


@each_method
def test_damage_to_written_output_is_noticed(conn, method):
    options = f"(COMPRESSION {method})"
    stream = bytearray(copy_out(conn, f"COPY (SELECT 1, 'abcdefghij') TO STDOUT {options}"))
    stream[-12] ^= 1
    refusal(copy_in, conn, f"COPY t FROM STDIN {options}", bytes(stream))


def test_a_bad_row_is_named_by_its_line(conn):
    data = compress("zstd", lines(30000) + b"x\ty\n" + lines(30000))
    error = refusal(copy_in, conn, "COPY t FROM STDIN (COMPRESSION zstd)", data)
    assert (error.sqlstate, error.context) == ("22P02", 'COPY t, line 30001, column id: "x"')


@each_thread_count
def test_a_bad_row_ends_the_load_while_its_pipe_is_idle(conn, folder, threads):
    conn.execute(f"SET pg_haul.threads = {threads}")
    os.mkfifo(folder / "pipe")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(refusal, copy_in, conn,
                              f"COPY t FROM '{folder}/pipe' (COMPRESSION gzip)")
        with (folder / "pipe").open("wb", buffering=0) as pipe:
            pipe.write(compress("gzip", lines(9) + b"x\ty\n")[:-1])
            assert running.result(60).context == 'COPY t, line 10, column id: "x"'
            assert conn.execute("SELECT count(*) FROM t").fetchone() == (0,)
            assert len(os.listdir(f"/proc/{conn.info.backend_pid}/task")) == 1


def test_a_file_name_decides_nothing(conn, folder):
    conn.execute(f"COPY (SELECT 1, 'a') TO '{folder}/t.gz'")
    assert (folder / "t.gz").read_bytes() == b"1\ta\n"
    (folder / "t.gz").write_bytes(compress("gzip", b"1\ta\n"))
    assert refusal(copy_in, conn, f"COPY t FROM '{folder}/t.gz'").sqlstate == "22021"
