"""Damaged Parquet and Arrow files, and a helper process that dies, misbehaves or is missing."""

import os
import random
import re
import shutil
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from format_samples import load, refusal
from harness import copy_in, copy_out, run_copy

ROWS = "(SELECT i AS a, md5(i::text) AS b FROM generate_series(1, {}) AS i)"


@pytest.fixture(autouse=True)
def table(conn):
    conn.execute("CREATE TABLE t (a int, b text)")
    yield
    assert children(conn) == []


def children(conn):
    pid = conn.info.backend_pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def count(conn):
    return conn.execute("SELECT count(*) FROM t").fetchone()[0]


@pytest.mark.parametrize("options", ["parquet", "arrow", "arrow, LAYOUT stream"])
def test_a_truncated_file_loads_nothing(conn, arrow_helper, options):
    data = copy_out(conn, f"COPY {ROWS.format(500)} TO STDOUT "
                          f"(FORMAT {options}, ROW_GROUP_SIZE 99)")
    statement = f"COPY t FROM STDIN (FORMAT {options.split(',')[0]})"
    for damaged in (b"", data[:7], data[:len(data) // 2], data[:-8], data[:-1], data + b"\n",
                    b"1,a\n2,b\n" * 9):
        error = refusal(copy_in, conn, statement, damaged)
        assert re.match("could not read (Parquet|Arrow) data: .", error.message_primary)
    assert count(conn) == 0
    assert load(conn, statement, data) == 500


def test_a_damaged_page_fails_its_checksum(conn, arrow_helper):
    data = copy_out(conn, f"COPY {ROWS.format(500)} TO STDOUT (FORMAT parquet, CODEC none)")
    damaged = data.replace(b"c81e728d9d4c", b"c81e728d9d4d", 1)
    error = refusal(copy_in, conn, "COPY t FROM STDIN (FORMAT parquet)", damaged)
    assert "checksum" in error.message_primary and count(conn) == 0

    # Only the columns of the COPY are read.
    assert load(conn, "COPY t (a) FROM STDIN (FORMAT parquet)", damaged) == 500


@pytest.mark.seeds(1)
@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_random_damage_loads_all_or_nothing(conn, arrow_helper, name, seed):
    generator = random.Random(seed)
    data = copy_out(conn, f"COPY {ROWS.format(3)} TO STDOUT (FORMAT {name})")
    for _ in range(8):
        damaged = bytearray(data)
        for at in generator.sample(range(len(data)), 3):
            damaged[at] = generator.choice([0, 0x7f, 0xff, damaged[at] ^ 1])
        conn.execute("TRUNCATE t")
        outcome = run_copy(conn, f"COPY t FROM STDIN (FORMAT {name})", bytes(damaged))
        assert count(conn) == (0 if outcome.error else 3)


@pytest.mark.parametrize("plain_footer", [False, True])
def test_an_encrypted_file_is_called_that(conn, peer, folder, plain_footer):
    peer("""
        import base64, pyarrow.parquet.encryption as pe

        class Keys(pe.KmsClient):
            def wrap_key(self, key, name):
                return base64.b64encode(key)

        plan = pe.EncryptionConfiguration("f", column_keys={"k": ["a"]}, plaintext_footer=plain)
        pq.write_table(pa.table({"a": [1]}), path, encryption_properties=pe.CryptoFactory(
            lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), plan))
        """, path=str(folder / "f"), plain=plain_footer)
    error = refusal(copy_in, conn, f"COPY t FROM '{folder}/f' (FORMAT parquet)")
    assert error.message_primary == "could not read Parquet data: the file is encrypted"


def test_a_temporary_copy_obeys_temp_file_limit(conn, arrow_helper, server):
    data = copy_out(conn, f"COPY {ROWS.format(5000)} TO STDOUT (FORMAT arrow)")
    conn.execute("SET temp_file_limit = '64kB'")
    error = refusal(copy_in, conn, "COPY t FROM STDIN (FORMAT arrow)", data)
    assert "temp_file_limit" in error.message_primary
    assert list(server.datadir.glob("base/pgsql_tmp/*pg_haul*")) == []


@pytest.mark.parametrize("target, message", [("'/dev/full'", "No space left on device"),
                                             ("PROGRAM 'exit 3'", 'program "exit 3" failed')])
def test_a_failed_write_ends_the_helper(conn, arrow_helper, target, message):
    error = refusal(conn.execute, f"COPY {ROWS.format(50000)} TO {target} "
                                  "(FORMAT parquet, ROW_GROUP_SIZE 1000)")
    assert message in error.message_primary


@contextmanager
def held_up(conn, connect, statement):
    """Runs a statement that calls gate(); gives its helper's pid and its future while it waits."""
    other, key = connect(), conn.info.backend_pid
    conn.execute(f"""CREATE FUNCTION gate() RETURNS bool LANGUAGE plpgsql
                     AS 'BEGIN PERFORM pg_advisory_xact_lock({key}); RETURN true; END'""")
    other.execute(f"SELECT pg_advisory_lock({key})")
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(refusal, conn.execute, statement)
        try:
            while not other.execute(f"SELECT pg_blocking_pids({key})").fetchone()[0]:
                assert not future.done(), future.result().message_primary
                time.sleep(0.01)
            yield children(conn)[0], future
        finally:
            other.execute("SELECT pg_advisory_unlock_all()")


@pytest.fixture(params=["from", "to"])
def gated(request, conn, arrow_helper, folder):
    """A COPY with more rows than the socket and the pipeline can hold."""
    conn.execute("SET pg_haul.threads = 1")
    rows = "SELECT i AS a, repeat('x', 1000) AS b FROM generate_series(1, 40000) AS i"
    if request.param == "to":
        return f"COPY ({rows} WHERE i <> 9000 OR gate()) TO '{folder}/f' (FORMAT parquet)"
    conn.execute(f"COPY ({rows}) TO '{folder}/f' (FORMAT parquet)")
    return f"COPY t FROM '{folder}/f' (FORMAT parquet) WHERE a <> 9 OR gate()"


def test_killing_the_helper_is_an_ordinary_error(conn, connect, gated):
    descriptors = Path(f"/proc/{conn.info.backend_pid}/fd")
    with held_up(conn, connect, gated) as (helper, future):
        os.kill(helper, signal.SIGKILL)
    assert future.result().message_primary == \
        "the Parquet helper process was terminated by signal 9"
    assert count(conn) == 0
    if os.access(descriptors, os.R_OK):
        assert sum(os.readlink(path).startswith("socket") for path in descriptors.iterdir()) == 1


def test_a_cancel_ends_the_statement_though_the_helper_is_stuck(conn, connect, gated):
    with held_up(conn, connect, gated) as (helper, future):
        os.kill(helper, signal.SIGSTOP)
        conn.cancel()
    assert future.result().sqlstate == "57014"


def test_the_helper_inherits_nothing_and_can_open_nothing(conn, connect, gated):
    with held_up(conn, connect, gated) as (helper, _):
        limits = Path(f"/proc/{helper}/limits")
        while not re.search(r"Max open files +0 +0 ", limits.read_text()):
            time.sleep(0.01)
        status = dict(re.findall(r"(\w+):\s+(\w+)", Path(f"/proc/{helper}/status").read_text()))
        descriptors = sorted(map(int, os.listdir(f"/proc/{helper}/fd")))
        conn.cancel()
    assert descriptors == [0, 1, 2, 3, 4][:4 + ("FROM '" in gated)]
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & 0x7fffffff == 0


@pytest.fixture
def impostor(installation, folder):
    """impostor(first, rest) makes a copy of the Parquet plug-in whose helper says those bytes,
    before and after it is told which columns to read.

    Another test may be using the real helper, so the copy gets other names for both.
    """
    library = installation.pkglibdir / "pg_haul/parrots.so"
    helper = library.with_name("pg_haul_mimic")

    def install(first, rest=b"", then="exec cat <&3"):
        (folder / "first").write_bytes(first or b"")
        (folder / "rest").write_bytes(rest)
        if first is not None:
            helper.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin; cd {folder}\n"
                              f"cat first >&3; head -c 12 <&3; cat rest >&3; {then}\n")
            helper.chmod(0o755)
        return "COPY t FROM '/dev/null' (FORMAT parrots)"

    code = library.with_name("parquet.so").read_bytes()
    (folder / "copy").write_bytes(
        code.replace(b"parquet\0", b"parrots\0").replace(b"pg_haul_arrow", b"pg_haul_mimic"))
    shutil.move(folder / "copy", library)
    yield install
    library.unlink()
    helper.unlink(missing_ok=True)


def test_without_arrow_the_error_says_what_to_install(conn, impostor):
    error = refusal(copy_in, conn, impostor(None))
    assert "needs Apache Arrow" in error.message_primary and "scripts/arrow" in error.message_hint


def test_a_timeout_ends_the_wait_for_a_silent_helper(conn, impostor):
    statement = impostor(message(SCHEMA, field()))
    conn.execute("SET statement_timeout = 200")
    assert refusal(copy_in, conn, statement).sqlstate == "57014"
    conn.execute("RESET statement_timeout")


# The message types and kinds of formats/arrow/protocol.h.
SCHEMA, BATCH, OUTPUT, END = 1, 3, 4, 6
INT, STRING, LIST = 3, 7, 18


def message(word, body=b""):
    return struct.pack("II", word, len(body)) + body


def field(kind=STRING, width=0, descendants=0, name=b"b\0"):
    return struct.pack("IIiiII8s", kind, width, 0, 0, descendants, len(name), name)


def strings(rows=2, length=2, offsets=(0, 1, 3), size=3):
    return message(BATCH, struct.pack("QIIII3I4x8s", rows, length, 0, 12, size, *offsets, b"abc"))


def test_nothing_that_the_helper_says_is_trusted(conn, impostor):
    schema = message(SCHEMA, field())
    assert load(conn, impostor(schema, strings() + message(END))) == 2
    assert conn.execute("DELETE FROM t RETURNING b").fetchall() == [("a",), ("bc",)]
    bad_schemas = [
        strings(), message(OUTPUT, b"x"), struct.pack("II", SCHEMA, 2**32 - 1),
        message(SCHEMA, field()[:-1]), message(SCHEMA, field(name=b"b")),
        message(SCHEMA, field(kind=99)), message(SCHEMA, field(INT, width=3)),
        message(SCHEMA, field(LIST)), message(SCHEMA, field(LIST, descendants=1)),
        message(SCHEMA, b"".join(field(LIST, 0, 999 - i) for i in range(999)) + field())]
    bad_batches = [
        schema, message(BATCH), strings(rows=3), strings(rows=3, length=3),
        strings(offsets=(0, 2**31, 3)), strings(offsets=(0, 1, 9)),
        strings(offsets=(0, 1, 999), size=999)]
    for said in [(bad,) for bad in bad_schemas] + [(schema, bad) for bad in bad_batches]:
        error = refusal(copy_in, conn, impostor(*said))
        assert error.message_primary == "the Parquet helper process sent a malformed message", said
    error = refusal(copy_in, conn, impostor(schema, strings(), "exit 3"))
    assert error.message_primary == "the Parquet helper process exited with code 3"
    assert count(conn) == 0
