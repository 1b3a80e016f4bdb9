"""FORMAT json and FORCE_ARRAY, which came with PostgreSQL 19."""

import gzip
import random

import pytest

import harness
from test_unload_generated import (TYPES, VALUES, make_table, random_config, random_rows,
                                   random_value)
from unloading import SMALL_JOBS, same_as_stock


@pytest.fixture(autouse=True)
def has_json(major):
    if major < 19:
        pytest.skip("FORMAT json came with PostgreSQL 19")


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kathmandu", "America/New_York"])
def test_the_common_types_are_not_left_to_the_server(conn, zone):
    conn.execute("""
        CREATE TABLE t (a int8, f float8, n numeric, b bool, d date, ts timestamp, tz timestamptz,
                        "a ""quoted"" é" text, j json, jb jsonb, u uuid);
        INSERT INTO t SELECT g, g / 7.0, -g / 3.0, g % 2 = 0, at, at, at, chr(g) || '"x\\',
                             E'{"a":\\n1}', '[1, null]', md5(g::text)::uuid
        FROM generate_series(1, 300) AS g,
             LATERAL (SELECT timestamptz '2020-01-01Z' + g * interval '1 day 0.5 s') AS m (at);
        INSERT INTO t DEFAULT VALUES""")
    ours = same_as_stock(conn, "COPY t TO STDOUT (FORMAT json, FORCE_ARRAY)",
                         {**SMALL_JOBS, "TimeZone": zone})
    assert (ours.rows, ours.report.deferred_values) == (301, 0)


@pytest.mark.parametrize("config", [{}, {"DateStyle": "German", "extra_float_digits": 0}])
def test_every_type_and_the_special_values(conn, config):
    rng = random.Random(0)
    values = ", ".join(f"{random_value(rng, name)} AS c{n}" for n, name in enumerate(VALUES))
    conn.execute(f"""{TYPES}; SELECT setseed(0);
        CREATE TABLE t AS SELECT {values} FROM {random_rows(100)};
        CREATE TABLE special AS
        SELECT n::float4 AS f4, n::float8 AS f8, n::numeric AS n, at::date AS d,
               at::timestamp AS ts, at::timestamptz AS tz
        FROM unnest('{{NaN,Infinity,-Infinity,-0,1e30,1e-30}}'::text[],
                    '{{infinity,-infinity,0044-03-15 BC,1800-01-01,12345-01-01,epoch}}'::text[])
             AS u (n, at)""")
    for source in ("t", "special", "(TABLE t)", "(TABLE special)"):
        same_as_stock(conn, f"COPY {source} TO STDOUT (FORMAT json)",
                      {**config, "TimeZone": "Europe/Amsterdam"})


def test_a_cast_to_json_is_called_even_for_a_type_that_pg_haul_prints(conn):
    conn.execute("""CREATE TYPE mood AS ENUM ('ok');
        CREATE FUNCTION to_list(mood) RETURNS json RETURN json_build_array($1::text);
        CREATE CAST (mood AS json) WITH FUNCTION to_list;
        CREATE TABLE t AS SELECT 'ok'::mood AS m""")
    for source in ("t", "(TABLE t)"):
        assert same_as_stock(conn, f"COPY {source} TO STDOUT (FORMAT json)").data == (
            b'{"m":["ok"]}\n')


@pytest.mark.parametrize("source", [
    "(SELECT 1 WHERE false)", "(SELECT FROM t)", "(SELECT a, a FROM t)", "t", "t (b, a)", "empty",
    "(SELECT set_config('TimeZone', 'Etc/GMT+' || a, true), timestamptz 'epoch' FROM t)"])
@pytest.mark.parametrize("options", ["", ", FORCE_ARRAY", ", FORCE_ARRAY false"])
def test_shapes_of_rows(conn, source, options):
    conn.execute("""CREATE TABLE t (a int, b text, c int GENERATED ALWAYS AS (a + 1));
                    INSERT INTO t VALUES (1, 'x'), (2, NULL); CREATE TABLE empty ()""")
    same_as_stock(conn, f"COPY {source} TO STDOUT (FORMAT json{options})")


@pytest.mark.parametrize("statement", [
    "COPY (SELECT 1 / (3 - a) FROM t) TO STDOUT (FORMAT json, FORCE_ARRAY)",
    "COPY t TO STDOUT (FORMAT json, HEADER)", "COPY t TO STDOUT (FORCE_ARRAY)",
    "COPY t TO STDOUT (FORMAT json, ENCODING 'none')", "COPY t FROM '/dev/null' (FORMAT json)"])
def test_errors_are_the_servers(conn, statement):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 5) AS a")
    same_as_stock(conn, statement, fails=True)


def test_another_encoding_goes_to_stock_copy(conn):
    ours = same_as_stock(conn, "COPY (SELECT '¥') TO STDOUT (FORMAT json, ENCODING 'SJIS')",
                         served=False)
    assert ours.report.reason == "JSON in another encoding than the database's"


def test_compression(conn, folder):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 5000) AS a")
    plain = same_as_stock(conn, "COPY t TO STDOUT (FORMAT json, FORCE_ARRAY)").data
    with harness.settings(conn, SMALL_JOBS):
        conn.execute(f"COPY t TO '{folder}/t' (FORMAT json, FORCE_ARRAY, COMPRESSION 'gzip')")
    assert gzip.decompress((folder / "t").read_bytes()) == plain


@pytest.mark.seeds(10)
def test_generated_tables(conn, folder, seed):
    rng = random.Random(seed)
    make_table(conn, rng)
    same_as_stock(conn, "COPY t TO STDOUT (FORMAT json, FORCE_ARRAY)", random_config(rng))
    same_as_stock(conn, f"COPY (TABLE t) TO '{folder}/t' (FORMAT json)", random_config(rng),
                  folder / "t")
