"""Keys of every shape are proved in bulk, and a bad one gets stock's error for stock's row."""

import random

import pytest

from harness import compare
from key_loads import (BULK, COPY, ROWS, VIOLATION, create_caseless_collation, long, methods,
                       proved, reason, refused, text)

HELPERS = """CREATE TYPE mood AS ENUM ('m1', 'm5', 'm3', 'm2', 'm4', 'm0');
             CREATE DOMAIN small AS int2 CHECK (VALUE <> 999); CREATE DOMAIN word AS text;
             CREATE TYPE pair AS (a int, b text)"""

# The parent's type, the child's type, and the key for a number n from -300 to 300.
TYPES = [
    ("int8", "int4", "n * 7e6"), ("int2", "int8", "n"), ("int8", "small", "n"),
    ("timestamp", "date", "date '2000-01-01' + n"), ("uuid", "uuid", "md5(n::text)"),
    ("text", "text", "repeat('é', abs(n)) || (n < 0)"), ("char(9)", "varchar(12)", "n"),
    ("numeric", "numeric(9, 3)", "n / 8.0"), ("int[]", "int[]", "ARRAY[n, NULL]"),
    *long([("int2", "int2", "n"), ("int8", "int8", "n * 1e16"), ("small", "int4", "n"),
           ("date", "date", "date '2000-01-01' + n"), ("float8", "float4", "n / 4.0"),
           ("oid", "oid", "n"), ("varchar", "word", "'customer number ' || n"),
           ("name", "name", "n"), ("text", "name", "n"), ("bytea", "bytea", "int4send(n)"),
           ("interval", "interval", "n * interval '1 day'"), ("pair", "pair", "(n, 'x')"),
           ("jsonb", "jsonb", "jsonb_build_array(n)"),
           ("macaddr", "macaddr", "left(md5(n::text), 12)")]),
]


def load_keys(conn, parent_type, child_type, key, collation=""):
    """Makes a parent that lacks two keys. Returns the keys that it has, shuffled, and those two."""
    source = f"SELECT n, ({key})::{child_type} AS key FROM generate_series(-300, 300) AS n"
    conn.execute(f"""CREATE TABLE parent (id {parent_type} {collation} PRIMARY KEY);
                     CREATE TABLE t (note text, key {child_type} {collation} REFERENCES parent);
                     INSERT INTO parent SELECT key FROM ({source}) AS s WHERE abs(n) <> 99""")
    keys = {n: ("x" * (n % 3) or None, value.replace("\\", "\\\\")) for n, value in
            conn.execute(f"SELECT n, key::text FROM ({source}) AS s")}
    missing = [keys.pop(99), keys.pop(-99)]
    return random.Random(0).choices([*keys.values(), ("x", None)], k=1200), missing


@pytest.mark.any_major
@pytest.mark.parametrize("parent_type, child_type, key", TYPES)
def test_a_key_of_each_type(conn, parent_type, child_type, key):
    conn.execute(HELPERS)
    rows, missing = load_keys(conn, parent_type, child_type, key)
    refused(conn, rows[:700] + missing + rows[700:])
    proved(conn, rows)


@pytest.mark.parametrize("deterministic", [True, False])
def test_text_in_a_collation_that_is_not_bytewise(conn, deterministic):
    create_caseless_collation(conn, deterministic)
    rows, _ = load_keys(conn, "text", "text", "substr('aBcD', abs(n) % 4 + 1, 1) || n",
                        "COLLATE loose")
    proved(conn, rows)
    (refused if deterministic else proved)(conn, rows + [(None, "A4"), (None, "b5")])


def test_values_that_are_equal_but_differ_in_their_bytes(conn):
    conn.execute("""CREATE TABLE parent (n numeric, f float8, c bpchar, PRIMARY KEY (n, f, c));
                    INSERT INTO parent VALUES (1, 0, 'a'), (2, 'NaN', 'a');
                    CREATE TABLE t (n numeric, f float8, c bpchar,
                                    FOREIGN KEY (n, f, c) REFERENCES parent)""")
    proved(conn, [("1.0", "0", "a"), ("1.00", "-0", "a  "), ("1", "-0", "a"), ("2.0", "NaN", "a ")])


def test_enums_whose_order_is_not_that_of_their_numbers(conn):
    conn.execute(f"""{HELPERS}; CREATE TABLE parent (id mood PRIMARY KEY);
                     CREATE TABLE t (key mood REFERENCES parent)""")
    conn.execute("ALTER TYPE mood ADD VALUE 'm6' BEFORE 'm1'")
    conn.execute("INSERT INTO parent SELECT * FROM unnest(enum_range(NULL, 'm4'::mood))")
    proved(conn, [f"m{n}" for n in range(1, 7)])
    assert "(m0)" in refused(conn, [f"m{n}" for n in range(7)])


@pytest.mark.parametrize("index", ["a, b, c", "c, a, b", "b DESC, c, a DESC"])
@pytest.mark.parametrize("types", [("int2", "int2", "int4"), ("int8", "text", "int4")])
def test_a_composite_key_in_another_order_than_its_index(conn, index, types):
    a, b, c = types
    conn.execute(f"""
        CREATE TABLE parent (c {c}, gone int, a {a}, b {b}); ALTER TABLE parent DROP gone;
        INSERT INTO parent (a, b, c) SELECT a, b, c FROM generate_series(-4, 4) AS a,
            generate_series(5, 12) AS b, generate_series(20, 29) AS c;
        CREATE UNIQUE INDEX ON parent ({index});
        CREATE TABLE t (b {b}, c {c}, a {a}, FOREIGN KEY (c, b, a) REFERENCES parent (c, b, a))""")
    rng = random.Random(index)
    rows = [(rng.randint(5, 12), rng.randint(20, 29), rng.randint(-4, 4)) for _ in range(900)]
    proved(conn, rows)
    assert "(5, 20, 1)" in refused(conn, rows + [(20, 5, 1), (5, 1, 20)])


def test_strings_of_a_composite_key_do_not_run_together(conn):
    conn.execute("""CREATE TABLE parent (a text, b text, PRIMARY KEY (a, b));
                    INSERT INTO parent VALUES ('ab', 'c'), ('', ''), ('x', 'x');
                    CREATE TABLE t (a text, b text, FOREIGN KEY (a, b) REFERENCES parent,
                                    FOREIGN KEY (b, b) REFERENCES parent)""")
    proved(conn, [("", ""), ("x", "x")])
    assert "(a, bc)" in refused(conn, [("x", "x"), ("a", "bc"), ("ab", "c")])


@pytest.mark.parametrize("match", ["SIMPLE", "FULL"])
def test_nulls_pass_as_the_kind_of_match_says(conn, match):
    conn.execute(f"""CREATE TABLE parent (a int, b int, PRIMARY KEY (a, b));
        INSERT INTO parent VALUES (1, 1);
        CREATE TABLE t (a int, b int, FOREIGN KEY (a, b) REFERENCES parent MATCH {match})""")
    proved(conn, [(None, None)] * 3)
    rows = [(1, 1), (None, None), (7, None), (None, 7)]
    assert ("MATCH FULL" in refused(conn, rows + [(2, 2)])) == (match == "FULL")
    assert "(2, 2)" in refused(conn, [(2, 2)] + rows)


def test_a_key_that_needs_a_cast_is_looked_up_once_by_the_server(conn):
    rows, missing = load_keys(conn, "numeric", "int4", "n")
    outcome = compare(conn, COPY, text(rows))
    assert methods(outcome.steps) == {BULK: len(rows), ROWS: len({key for _, key in rows} - {None})}
    assert "cast" in reason(outcome.steps)
    assert "(99)" in refused(conn, rows + missing)


def test_a_period_is_looked_up_once_by_the_server(conn, major):
    if major < 18:
        pytest.skip("temporal keys came with PostgreSQL 18")
    conn.execute("""
        CREATE TABLE parent (id int4range, valid int4range,
                             PRIMARY KEY (id, valid WITHOUT OVERLAPS));
        INSERT INTO parent VALUES ('[1,2)', '[0,5)'), ('[1,2)', '[5,9)');
        CREATE TABLE t (id int4range, valid int4range,
                        FOREIGN KEY (id, PERIOD valid) REFERENCES parent)""")
    rows = [("[1,2)", "[3,7)"), ("[1,2)", "[0,5)")] * 50
    assert methods(compare(conn, COPY, text(rows)).steps) == {BULK: 100, ROWS: 2}
    assert "[8,10)" in refused(conn, rows + [("[1,2)", "[8,10)")])


def test_long_and_toasted_keys_go_to_the_server(conn):
    conn.execute("""CREATE TABLE parent (id text PRIMARY KEY);
                    CREATE TABLE t (key text REFERENCES parent, body text)""")
    keys = ["k" * length for length in (*range(990, 1030), 3000)]
    conn.execute("INSERT INTO parent SELECT unnest(%s::text[])", (keys,))
    rows = [(key, body) for key in keys for body in ("", "b" * 1500)]
    outcome = compare(conn, COPY, text(rows))
    assert outcome.error is None and 0 < methods(outcome.steps)[ROWS] < len(rows)
    refused(conn, rows + [("k" * 2000, "")])


def test_the_error_is_for_the_first_bad_row_and_its_first_key(conn):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE wide (id numeric UNIQUE);
        INSERT INTO parent SELECT generate_series(1, 99); INSERT INTO wide TABLE parent;
        CREATE TABLE t (a int REFERENCES parent, b int REFERENCES wide (id),
                        c int REFERENCES parent)""")
    good = [(n, n, n) for n in range(1, 100)]
    for bad, named in (([(1, 1, 900), (1, 500, 1), (100, 1, 1)], "(c)=(900)"),
                       ([(1, 500, 900), (100, 1, 1)], "(b)=(500)"),
                       ([(700, 500, 900), (100, 1, 1)], "(a)=(700)")):
        assert named in refused(conn, good + bad + good + bad[::-1])


@pytest.mark.parametrize("duplicate_first", [True, False])
def test_a_deferrable_unique_keys_error_keeps_its_place(conn, duplicate_first):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
                    CREATE TABLE t (id int UNIQUE DEFERRABLE, key int REFERENCES parent)""")
    bad = [(1, 1), (3, 9)] if duplicate_first else [(3, 9), (1, 1)]
    outcome = compare(conn, COPY, text([(1, 1), (2, 1)] + bad))
    assert outcome.error["sqlstate"] == ("23505" if duplicate_first else VIOLATION)
    assert BULK in methods(outcome.steps)


@pytest.mark.parametrize("start", ["", "TRUNCATE t"])
def test_a_row_may_refer_to_any_line_of_its_own_load(conn, start):
    conn.execute("CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)")
    rng = random.Random(0)
    rows = [(n, rng.randrange(3000)) for n in rng.sample(range(3000), 3000)]
    proved(conn, rows, begin=start)
    assert "(3001)" in refused(conn, rows + [(3000, 3001)], begin=start)


@pytest.mark.parametrize("change, method", [
    ("ALTER TABLE t SET (user_catalog_table)", "multi-insert"),
    ("""CREATE FUNCTION same() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION same()""", "row by row")])
def test_rows_that_the_servers_routines_store(conn, change, method):
    rows, missing = load_keys(conn, "text", "text", "n")
    conn.execute(change)
    assert method in [step.method for step in proved(conn, rows).steps if step.step == "store"]
    assert "(99)" in refused(conn, rows + missing)


def test_a_load_that_turns_out_large_checks_its_first_rows_too(conn):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
                    CREATE TABLE t (key int REFERENCES parent)""")
    config = {"pg_haul.min_bytes": 4000, "pg_haul.chunk_bytes": 500}
    assert methods(proved(conn, [1] * 3000, config=config).steps) == {BULK: 3000}
    for place in (5, 1500, 2800):
        assert "(8)" in refused(conn, [1] * place + [8] + [1] * (3000 - place) + [7], config=config)
