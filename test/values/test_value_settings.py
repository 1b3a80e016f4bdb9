"""Conversions follow the session's settings, the database's encoding and changes to an enum."""

import random
from datetime import datetime, timedelta

import pytest

from harness import compare, run_copy, settings
from value_checks import (FAST, FORMATS, as_binary, as_text, check_both_ways, check_loads,
                          check_unloads)
from value_samples import SETUP, TYPES

ZONES = ["UTC", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "Pacific/Apia",
         "Asia/Kathmandu", "Africa/Casablanca", "America/Sao_Paulo", "<+0330>-3:30", "-7.25"]

# The days on which the offset changes, in some years of each part of the zone's table and past it.
CHANGES = """
SELECT day::timestamp::date FROM unnest(%s::int[]) AS year,
       generate_series(make_timestamptz(year, 1, 1, 12, 0, 0, 'UTC'),
                       make_timestamptz(year, 12, 31, 12, 0, 0, 'UTC'), '24 hours') AS day
WHERE extract(timezone FROM day) <> extract(timezone FROM day + '24 hours')
"""


def around_changes(conn, rng):
    years = [1883, 1916, 1986, 2011, 2024, 2037, 2038, 2499, 2500, 9998, rng.randint(1900, 2900)]
    return [str(datetime(day.year, day.month, day.day, 12) + timedelta(minutes=30 * step))
            for day, in conn.execute(CHANGES, (years,)) for step in range(50)]


def check_zone(conn, rng, zone):
    conn.execute("SELECT set_config('TimeZone', %s, false)", (zone,))
    values = around_changes(conn, rng) + [TYPES["timestamptz"].ordinary(rng) for _ in range(200)]
    return check_both_ways(conn, values)


@pytest.mark.seeds(1)
def test_local_times_follow_each_zone_through_gaps_and_overlaps(conn, seed):
    conn.execute("CREATE TABLE t (v timestamptz)")
    for zone in ZONES:
        assert check_zone(conn, random.Random(seed), zone) == (0, 0, 0), zone


def test_a_zone_whose_rule_has_no_start_is_left_to_the_server_in_early_years(conn):
    conn.execute("CREATE TABLE t (v timestamptz)")
    check_zone(conn, random.Random(0), "AAA3BBB,M3.2.0,M11.1.0")
    assert check_both_ways(conn, ["2024-07-01 00:00:00", "9000-07-01 00:00:00"]) == (0, 0, 0)
    assert check_both_ways(conn, ["1500-07-01 00:00:00"]) == (1, 1, 0)


@pytest.mark.parametrize("name", ["date", "timestamp", "timestamptz"])
def test_far_years_are_printed(conn, name):
    conn.execute(f"CREATE TABLE t (v {name}); SET TimeZone = 'America/New_York'")
    years = [*(f"{year:04} BC" for year in (4713, 1000, 999, 401, 400, 100, 10, 5, 1)),
             "0001 AD", "9999 AD", "10000 AD", "99999 AD", "294275 AD"]
    values = [f"{year[:-3]}-{day} {clock}{year[-3:]}" for year in years
              for day in ("01-01", "02-28", "03-01", "07-15", "12-31")
              for clock in ("00:00:00+00", "23:59:59.5-12")]
    assert check_both_ways(conn, values + ["4714-11-24 00:00:00+00 BC"])[1:] == (0, 0)


@pytest.mark.long
def test_every_zone(conn):
    conn.execute("CREATE TABLE t (v timestamptz)")
    for zone, in conn.execute("SELECT name FROM pg_timezone_names WHERE name !~ '^posix/'"):
        assert check_zone(conn, random.Random(zone), zone) == (0, 0, 0), zone


@pytest.mark.parametrize("setting, choices, names", [
    ("DateStyle", ["ISO, DMY", "ISO, YMD", "SQL, DMY", "Postgres, MDY", "German"],
     ["date", "time", "timestamp", "timestamptz", "date[]", "timetz", "tstzrange"]),
    ("IntervalStyle", ["sql_standard", "iso_8601", "postgres_verbose"], ["interval"]),
    ("extra_float_digits", [-15, 0, 3], ["float4", "float8"]),
    ("bytea_output", ["escape"], ["bytea"]),
    ("array_nulls", ["off"], ["text[]"]),
    ("timezone_abbreviations", ["Australia"], ["timestamptz"]),
])
def test_styles_are_obeyed(conn, setting, choices, names):
    rng = random.Random(setting)
    for name in names:
        conn.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (v {name})")
        for choice in choices:
            with settings(conn, {setting: choice}):
                check_both_ways(conn, [TYPES[name].ordinary(rng) for _ in range(60)])


def test_a_zone_that_calls_itself_z_is_obeyed(conn):
    conn.execute("CREATE TABLE t (v timestamptz); SET TimeZone = 'UTC3Z,M3.2.0,M11.1.0'")
    check_both_ways(conn, ["2024-07-01T00:00:00Z", "2024-01-01 00:00:00 UTC"])


def test_a_changed_enum_is_noticed(conn, connect):
    conn.execute(f"{SETUP}; CREATE TABLE t (v mood)")
    assert check_both_ways(conn, ["sad"]) == (0, 0, 0)
    connect().execute("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'; "
                      "ALTER TYPE mood ADD VALUE 'new'")
    assert check_loads(conn, FORMATS["text"], [b"sad\n"])[0] == 1
    assert check_both_ways(conn, ["blue", "new"]) == (0, 0, 0)


def test_a_label_is_unusable_until_its_transaction_commits(conn):
    conn.execute(f"{SETUP}; CREATE TABLE t (v mood)")
    add = "ALTER TYPE mood ADD VALUE 'new'"
    assert compare(conn, FORMATS["text"], b"ok\nnew\n", begin=add).error["sqlstate"] == "55P04"
    with settings(conn, FAST):
        assert run_copy(conn, FORMATS["text"], b"ok\n", begin=add).rows == 1
    assert check_both_ways(conn, ["new"]) == (0, 0, 0)


@pytest.mark.parametrize("encoding, client, letter", [
    ("LATIN1", "LATIN1", "é"), ("LATIN1", "UTF8", "é"), ("EUC_JP", "EUC_JP", "語"),
    ("EUC_JP", "SJIS", "表"), ("SQL_ASCII", "UTF8", "é"), ("UTF8", "LATIN1", "é")])
def test_text_is_counted_and_checked_in_the_databases_encoding(server, encoding, client, letter):
    database = f"values_{encoding}_{client}".lower()
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {database} TEMPLATE template0 LOCALE 'C' "
                      f"ENCODING '{encoding}'")
    spellings = [b"ab", b"\xff", b"a\0", *((letter * count + tail).encode(client)
                                           for count in (1, 3, 4) for tail in ("", "  "))]
    shapes = {"char(3)": b"%s", "varchar(3)": b"%s", "text": b"%s", "json": b'"%s"',
              "jsonb": b'["%s"]', "char(3)[]": b"{%s}", "bytea": b"%s"}
    with server.connect(database, client_encoding=client) as conn:
        conn.execute("CREATE EXTENSION pg_haul; CREATE EXTENSION pageinspect")
        for name, shape in shapes.items():
            conn.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (v {name})")
            values = [shape % text for text in spellings]
            check_loads(conn, FORMATS["binary"], [as_binary([b"\1" * (name == "jsonb") + value])
                                                  for value in values])
            check_loads(conn, FORMATS["text"],
                        [value + b"\n" for value in values] + [as_text(['"\\u00e9"'])])
            check_unloads(conn)
    with server.connect() as admin:
        admin.execute(f"DROP DATABASE {database}")
