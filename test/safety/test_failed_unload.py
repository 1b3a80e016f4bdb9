"""A COPY TO that has failed keeps nobody waiting, and leaves nothing that looks whole."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import last_copy
from loads import wait_for


def test_a_page_is_not_left_locked_while_the_reader_is_waited_for(conn, connect, folder, major):
    """A serialization failure is raised with the page of row 3000 locked. PostgreSQL 19 holds that
    lock until the abort, so there the rows in hand are not written."""
    conn.execute("""CREATE TABLE t AS SELECT n, repeat('x', 100) AS pad
                    FROM generate_series(1, 30000) AS n; CREATE TABLE other AS SELECT 1 AS x""")
    conn.execute("VACUUM t")
    pivot, reader = connect(), connect()
    pivot.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT * FROM other")
    conn.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; UPDATE other SET x = 2; COMMIT")
    reader.execute("SET pg_haul.threads = 2; SET synchronize_seqscans = off;"
                   "BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1")
    pivot.execute("DELETE FROM t WHERE n = 3000; COMMIT")

    # The program takes one byte or the end of its input, says so, and then waits to be told.
    program = (f"cd {folder}; dd bs=1 count=1 of=/dev/null 2>/dev/null; touch begun; "
               "until [ -e go ]; do sleep 0.01; done; cat >rest")
    with ThreadPoolExecutor(2) as pool:
        unload = pool.submit(reader.execute, f"COPY t TO PROGRAM '{program}'")
        try:
            wait_for((folder / "begun").exists, "the first byte")
            update = pool.submit(conn.execute, "UPDATE t SET pad = pad WHERE n = 3001")
            wait_for(update.done, "the update", timeout=30)
            assert not unload.done()
        finally:
            (folder / "go").touch()
    with pytest.raises(psycopg.errors.SerializationFailure):
        unload.result()
    reader.rollback()
    assert last_copy(reader).path == "fast"
    rows = (folder / "rest").read_text().count("\n")
    assert rows > 2900 if major < 19 else rows == 0


@pytest.mark.parametrize("compression", ["gzip", "zstd", "lz4"])
def test_a_compressed_file_that_is_left_behind_does_not_pass_for_a_whole_one(conn, folder,
                                                                             compression):
    conn.execute("SET pg_haul.threads = 0; SET pg_haul.chunk_bytes = 1024")
    with pytest.raises(psycopg.errors.DivisionByZero):
        conn.execute(f"""COPY (SELECT n, 1 / (50000 - n) FROM generate_series(1, 50000) AS n)
                         TO '{folder}/part' (COMPRESSION '{compression}')""")
    with (folder / "part").open("rb") as part:
        unpacked = subprocess.run([compression, "-dc"], stdin=part, capture_output=True)
    assert unpacked.returncode != 0 and unpacked.stdout.startswith(b"1\t0\n")
