"""Lists of floats load into pgvector's types in binary, with the values of their text."""

import json
import random
import struct

import pytest

from harness import last_copy, run_copy
from harness.extensions import create_extension

WRITE = """
    lists = pa.array(rows, pa.list_(pa.float64())).cast(eval(kind), safe=False)
    pq.write_table(pa.table({"n": range(len(rows)), "v": lists}), path)
"""


@pytest.fixture
def conn(server, database):
    with server.connect(database) as connection:
        create_extension(connection, "vector")
        yield connection


def halfway(value):
    """The double halfway between a float near the value and the next float."""
    single, = struct.unpack("f", struct.pack("f", value))
    return struct.unpack("d", struct.pack("q", struct.unpack("q", struct.pack("d", single))[0]
                                          + 2 ** 28))[0]


@pytest.mark.parametrize("kind, name", [
    ("pa.list_(pa.float32(), 4)", "vector(4)"), ("pa.list_(pa.float64())", "vector"),
    ("pa.large_list(pa.float16())", "halfvec(4)"), ("pa.list_(pa.float32())", "halfvec")])
def test_lists_load_as_their_text_would(conn, server, database, peer, folder, kind, name):
    rng = random.Random(kind)
    rows = [[rng.gauss(0, 0.1), halfway(rng.random()), rng.randrange(99) * 2.0 ** -150, -0.0]
            for _ in range(100)] + [None] * (", 4)" not in kind)
    peer(WRITE, rows=rows, kind=kind, path=str(folder / "f.parquet"))
    conn.execute(f"""CREATE TABLE t (n int, v {name}); CREATE TABLE sent (LIKE t);
                     CREATE TABLE texts (n int, v text); SET pg_haul.min_bytes = 0;
                     COPY texts FROM '{folder}/f.parquet' (FORMAT parquet)""")
    conn.execute(f"COPY t FROM '{folder}/f.parquet' (FORMAT parquet)")
    assert last_copy(conn).deferred_values < 10
    summary = server.run("pg_haul", "load", "--json", "-t", "sent", folder / "f.parquet",
                         dbname=database).stdout
    assert json.loads(summary)["sent"]["binary"] == len(rows)

    expected = conn.execute(f"SELECT n, v::{name}::text FROM texts ORDER BY n").fetchall()
    for table in ("t", "sent"):
        assert conn.execute(f"SELECT n, v::text FROM {table} ORDER BY n").fetchall() == expected


@pytest.mark.parametrize("bad, message", [
    ([1, None], "has a null element"), ([1, float("nan")], "NaN or out of range"),
    ([1, 1e39], "NaN or out of range"), ([], "is an empty list"),
    ([1, 2, 3], "expected 2 dimensions, not 3")])
def test_a_list_that_is_no_vector_is_refused_or_set_aside(conn, server, database, peer, folder,
                                                          bad, message):
    peer(WRITE, rows=[[1, 2], bad], kind="pa.list_(pa.float64())", path=str(folder / "f.parquet"))
    conn.execute("CREATE TABLE t (n int, v vector(2))")
    error = run_copy(conn, f"COPY t FROM '{folder}/f.parquet' (FORMAT parquet)").error
    assert message in error["message_primary"]
    server.run("pg_haul", "load", "-t", "t", "--rejects", folder / "bad.csv", folder / "f.parquet",
               dbname=database, check=False)
    assert conn.execute("SELECT n, v::text FROM t").fetchall() == [(0, "[1,2]")]
