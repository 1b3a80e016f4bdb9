"""The generated tables of test/load take a query's rows exactly as they do without pg_haul."""

import random

import pytest

from harness import compare, copy_in, settings
from insert_steps import PAGES, STOCK, stores
from load_checks import assert_sound
from load_statements import KEY_ORDERS, Load, encoded, random_rows, set_start
from load_inputs import Dialect
from load_steps import ROW_TRIGGERS, WATCHERS
from load_tables import HELPERS, mixed_partitions, random_table

# From LARGE rows on, a statement is sure to reach the default pg_haul.min_bytes.
LARGE = 2500
ROWS_PER_PARTITION = 64
ROW_COUNTS = [1, 40, 400, 400, LARGE, LARGE]
TYPES = {"price": "numeric(10,2)", "note": "text", "day": "date", "colour": "text"}
SHAPES = ["scan", "scan", "sort", "filter", "join", "unnest", "values", "own rows"]


def create_source(conn, rng, load):
    """Puts the load's rows in the table src, with long notes compressed, moved out, or both."""
    columns = ", ".join(f"{name} {TYPES.get(name, 'int')}" for name in load.names)
    method = rng.choice(conn.execute(
        "SELECT enumvals FROM pg_settings WHERE name = 'default_toast_compression'").fetchone()[0])
    storage = rng.choice(["EXTENDED", "EXTENDED", "EXTERNAL"])
    conn.execute(f"""
        DROP TABLE IF EXISTS src;
        CREATE TABLE src ({columns}) WITH (toast_tuple_target = {rng.choice([128, 2040, 8000])});
        ALTER TABLE src ALTER note SET COMPRESSION {method}, ALTER note SET STORAGE {storage}""")
    with settings(conn, {"pg_haul.enabled": "off"}):
        copy_in(conn, f"COPY src FROM STDIN ({load.dialect.options()})", load.data)


def query(conn, shape, names):
    listed = ", ".join(names)
    if shape == "unnest":
        arrays = ", ".join(f"(SELECT array_agg({name}) FROM src)" for name in names)
        return f"SELECT * FROM unnest({arrays}) AS u ({listed})"
    if shape == "values":
        literals = ", ".join(f"quote_nullable({name}) || '::{TYPES.get(name, 'int')}'"
                             for name in names)
        return "VALUES " + conn.execute(
            f"SELECT string_agg('(' || concat_ws(', ', {literals}) || ')', ', ') FROM src"
        ).fetchone()[0]
    if shape == "own rows":
        shifted = ", ".join("id + 100000" if name == "id" else name for name in names)
        return f"SELECT {shifted} FROM t ORDER BY id"
    return {"scan": "TABLE src", "sort": "SELECT * FROM src ORDER BY price, id",
            "filter": f"SELECT {listed} FROM src WHERE ctid <> '(0,2)'",
            "join": "SELECT src.* FROM src LEFT JOIN generate_series(1, 50) AS n ON n = k"}[shape]


def spoil(rng, table, load):
    load.fault = rng.choice(["none"] * 4 + ["violation"] + ["duplicate"] * table.unique)
    victim = rng.choice(load.rows)
    if load.fault == "violation":
        victim.update([rng.choice(table.violations)])
    elif load.fault == "duplicate":
        load.rows.insert(rng.randint(0, len(load.rows)), dict(victim))


def has_observer(table, leaf):
    """Whether the manual leaves this partition's rows, and all that follow them, to the server."""
    return (table.has("before row", *WATCHERS, leaf=leaf) or "watching" in table.defaults.values()
            or bool(table.scheme) and table.has("transition", *ROW_TRIGGERS, leaf=leaf))


def assert_stored(conn, table, run, is_forced):
    found = stores(run.steps)
    filled = {leaf for leaf, in conn.execute("SELECT DISTINCT tableoid::regclass::text FROM t")}
    if has_observer(table, "t"):
        assert found.keys() == {STOCK}, run.steps
    elif not any(has_observer(table, leaf) for leaf in table.leaves):
        assert found.keys() == {PAGES}, run.steps
    elif is_forced and any(has_observer(table, leaf) for leaf in filled):
        assert STOCK in found, run.steps
    assert sum(found.values()) == run.rows or table.has("before row"), run.steps


def check(conn, rng, table, count, key_order):
    rows = random_rows(rng, table, count, key_order)
    names = list(rows[0]) if rng.random() < 0.7 else rng.sample(list(rows[0]), len(rows[0]))
    load = Load(rows, Dialect.usual(csv=True), names)
    shape = rng.choice(SHAPES)
    into = f"INSERT INTO t ({', '.join(names)})"
    if shape == "own rows":
        load.arguments["prepare"] += f"; SELECT setseed(0); {into} TABLE src"
    else:
        spoil(rng, table, load)
        set_start(table, load, rng.choice(["empty", "truncated"]))
    create_source(conn, rng, encoded(rng, load))
    print(f"{count} rows by {shape}, fault: {load.fault}", load.arguments)

    outcome = compare(conn, f"{into} {query(conn, shape, names)}", path=None, **load.arguments,
                      config={"maintenance_work_mem": rng.choice(["1MB", "64MB"])})
    assert_sound(conn, probes=table.probes)
    assert load.fault != "none" or outcome.error is None
    if outcome.rows:
        assert_stored(conn, table, outcome, is_forced=True)
        if count >= LARGE and outcome.rows > ROWS_PER_PARTITION * len(table.leaves):
            assert_stored(conn, table, outcome.at_defaults, is_forced=False)


def create(conn, table):
    print(*table.statements, sep=";\n")
    conn.execute(HELPERS + ";".join(table.statements))


@pytest.mark.seeds(8)
def test_insert_into_tables_with_features_in_combination(conn, major, seed):
    rng = random.Random(f"inserts {seed}")
    table = random_table(rng, major)
    create(conn, table)
    check(conn, rng, table, rng.choice(ROW_COUNTS), rng.choice(KEY_ORDERS))


@pytest.mark.seeds(2)
def test_insert_into_partitions_with_different_features(conn, major, seed):
    rng = random.Random(f"inserts into partitions {seed}")
    table = mixed_partitions(rng, major)
    create(conn, table)
    check(conn, rng, table, LARGE, "burst")


@pytest.mark.seeds(3)
def test_create_table_as_of_tables_with_features_in_combination(conn, major, seed):
    rng = random.Random(f"create table as {seed}")
    table = random_table(rng, major)
    create(conn, table)
    rows = random_rows(rng, table, LARGE, "random")
    load = encoded(rng, Load(rows, Dialect.usual(csv=True), list(rows[0])))
    create_source(conn, rng, load)
    conn.execute(f"INSERT INTO t ({', '.join(load.names)}) TABLE src; CREATE TABLE made ()")
    source = rng.choice(["TABLE t", "TABLE t", query(conn, rng.choice(SHAPES), load.names)])
    kind = rng.choice(["TABLE made", "UNLOGGED TABLE made", "TABLE made WITH (fillfactor = 60)"])

    outcome = compare(conn, f"CREATE {kind} AS {source}", table="made", prepare="DROP TABLE made",
                      path=None)
    assert_sound(conn, "made")
    for run in (outcome, outcome.at_defaults):
        has_domain = conn.execute("SELECT FROM pg_attribute WHERE attrelid = 'made'::regclass "
                                  "AND atttypid = 'noted'::regtype").rowcount
        assert stores(run.steps) == {STOCK if has_domain else PAGES: outcome.rows}
