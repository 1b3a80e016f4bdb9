"""Compressed and out-of-line values unload as with stock COPY, sound or not."""

import pytest

from harness import last_steps
from unloading import FORMATS, SMALL_JOBS, same_as_stock


def noise(length):
    """An expression for text that does not compress, and differs with `g`."""
    return f"(SELECT string_agg(md5(g || ' ' || i), '') FROM generate_series(1, {length} / 32) i)"


def fetched_rows(conn):
    return sum(step.rows for step in last_steps(conn)
               if (step.step, step.method) == ("toast", "in bulk"))


@pytest.fixture
def filled(conn):
    """Each row has two values out of line, and the longer of them is now one and now the other."""
    method = conn.execute("SELECT enumvals[cardinality(enumvals)] FROM pg_settings "
                          "WHERE name = 'default_toast_compression'").fetchone()[0]
    conn.execute(f"""
        CREATE TABLE t (g int, a text, inline text, b text COMPRESSION {method}, x xid8[]);
        INSERT INTO t SELECT g, {noise('(2100 + g % 7 * 900)')} || repeat('a', g % 2 * 5000),
                             nullif(repeat('c,', g % 3 * 1500), ''),
                             {noise('(2500 + g % 5 * 900)')} || repeat('"', g % 3 * 2000),
                             CASE WHEN g = 9 THEN array_fill('1'::xid8, ARRAY[50000]) END
                      FROM generate_series(1, 150) AS g""")
    return conn


@pytest.mark.parametrize("order", ["", "UPDATE t SET g = -g WHERE g % 3 = 0",
                                   "DELETE FROM t WHERE g % 20 < 12 AND g <> 9",
                                   "CREATE INDEX i ON t (md5(a)); CLUSTER t USING i"],
                         ids=["inserted", "updated", "deleted", "shuffled"])
def test_values_are_found_in_any_order_of_the_rows(filled, order):
    filled.execute(order or "SELECT")
    configs = (SMALL_JOBS, {}, {**SMALL_JOBS, "pg_haul.chunk_bytes": 50000})
    for name, config in zip(FORMATS, configs):
        result = same_as_stock(filled, f"COPY t TO STDOUT (FORMAT {name})", config)
        assert fetched_rows(filled) == result.rows and result.report.deferred_values == 1
    assert same_as_stock(filled, "COPY t (b, g) TO STDOUT").report.deferred_values == 0
    same_as_stock(filled, "COPY (TABLE t) TO STDOUT")


def test_a_very_long_value_is_left_to_the_server(conn, folder):
    conn.execute("CREATE TABLE t AS SELECT repeat('long', g * 1200000) "
                 "FROM generate_series(1, 2) AS g")
    result = same_as_stock(conn, f"COPY t TO '{folder}/out'", path=folder / "out")
    assert (fetched_rows(conn), result.report.deferred_values) == (1, 1)


@pytest.mark.parametrize("sequence", [0, 1, "last"])
def test_a_missing_chunk_is_the_servers_error_after_the_earlier_rows(conn, sequence):
    conn.execute(f"""CREATE EXTENSION IF NOT EXISTS pg_surgery SCHEMA public;
                     CREATE TABLE t AS SELECT g, {noise(5000)} FROM generate_series(1, 60) AS g""")
    toast, = conn.execute(
        "SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = 't'::regclass").fetchone()
    conn.execute(f"""SELECT heap_force_kill('{toast}', ARRAY(
        SELECT ctid FROM {toast} WHERE chunk_seq = {2 if sequence == 'last' else sequence}
        ORDER BY chunk_id OFFSET 40 LIMIT 1))""")
    for config in ({}, SMALL_JOBS):
        result = same_as_stock(conn, "COPY t TO STDOUT", config, fails=True)
        assert result.error["sqlstate"] == "XX001" and len(result.events) == 40
