"""Helpers send each row to the partition to which stock COPY sends it."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness import compare, copy_in, run_copy

VECTORIZED, ROWS = "vectorized", "row by row"
ONE_CHUNK_AT_A_TIME = {"pg_haul.chunk_bytes": 256, "pg_haul.threads": 0}

# Each type's values, in ascending order.
KEYS = {
    "int2": ["-32768", "-1", "0", "7", "32767"],
    "int": ["-2147483648", "-5", "0", "100", "2147483647"],
    "int8": ["-9223372036854775808", "-4294967296", "-1", "4294967297", "9223372036854775807"],
    "numeric": ["-Infinity", "-10000", "0.00", "0.00001", "1.50", "1e70", "NaN"],
    "float8": ["-Infinity", "-1.5", "-0", "1e300", "NaN"],
    "date": ["-infinity", "1999-12-31", "2000-01-01", "2024-02-29", "infinity"],
    "time": ["00:00", "01:00", "12:00:00.5", "23:00", "23:59:59.999999"],
    "timestamptz": ["-infinity", "1970-01-01 00:00Z", "2024-01-01 00:00Z", "2024-01-01 00:00:01Z"],
    "bool": ["f", "t"],
    "mood": ["low", "middling", "high"],
    "uuid": [f"{digit * 8}-0000-0000-0000-00000000000{last}" for digit in "07f" for last in "01"],
    'text COLLATE "C"': ["", "A", "a", "a longer one", "a longer one too", "é"],
    'char(4) COLLATE "C"': ["", "a", "a b", "b  "],
    "varchar(9)": ["1", "2", "3", "4"],
    "whole": ["0", "1", "50", "99"],
}
TYPES = """CREATE TYPE mood AS ENUM ('high'); ALTER TYPE mood ADD VALUE 'low' BEFORE 'high';
           ALTER TYPE mood ADD VALUE 'middling' AFTER 'low';
           CREATE DOMAIN whole AS int CHECK (VALUE >= 0)"""


def table_of(rows):
    return "".join("\t".join(r"\N" if value is None else str(value) for value in row) + "\n"
                   for row in rows)


def partition(conn, parent, bounds):
    for number, bound in enumerate(bounds):
        conn.execute(f"CREATE TABLE {parent}{number} PARTITION OF {parent} "
                     + (bound if bound.startswith("DEFAULT") else f"FOR VALUES {bound}"))


def routed(outcome):
    """How many rows the step lists under each method."""
    found = {}
    for step in outcome.steps:
        if step.step == "route":
            found[step.method] = found.get(step.method, 0) + step.rows
    return found


def bounds_of(strategy, values):
    quoted = [f"'{value}'" for value in values]
    if strategy == "HASH":
        return [f"WITH (MODULUS {m}, REMAINDER {r})" for m, r in ((3, 0), (3, 1), (6, 2), (6, 5))]
    if strategy == "LIST":
        return [f"IN ({quoted[0]}, NULL)", f"IN ({', '.join(quoted[1::2])})", "DEFAULT"]
    edges = ["MINVALUE", *quoted[1:], "MAXVALUE"]
    return [f"FROM ({low}) TO ({high})" for number, (low, high) in enumerate(zip(edges, edges[1:]))
            if number != 2] + ["DEFAULT"]


@pytest.mark.parametrize("strategy", ["RANGE", "LIST", "HASH"])
@pytest.mark.parametrize("kind", KEYS)
def test_every_type_of_key(conn, strategy, kind):
    conn.execute(TYPES)
    conn.execute(f"CREATE TABLE t (k {kind}) PARTITION BY {strategy} (k)")
    partition(conn, "t", bounds_of(strategy, KEYS[kind]))
    rows = [[value] for value in [*KEYS[kind], None] * 2]
    is_left = (strategy, kind) in (("HASH", "float8"), ("RANGE", "varchar(9)"))
    outcome = compare(conn, "COPY t FROM STDIN", table_of(rows))
    assert routed(outcome) == {ROWS if is_left else VECTORIZED: len(rows)}


@pytest.mark.parametrize("key, bounds", [
    ("RANGE (a, b, c)", ["FROM (MINVALUE, MINVALUE, MINVALUE) TO (1, MINVALUE, MINVALUE)",
                         "FROM (1, 'x', 1) TO (1, 'y', MAXVALUE)",
                         "FROM (1, 'z', 0) TO (2, 'x', 2)",
                         "FROM (2, MAXVALUE, MAXVALUE) TO (MAXVALUE, MAXVALUE, MAXVALUE)",
                         "DEFAULT"]),
    ("HASH (a, b, c)", bounds_of("HASH", [])),
    ("LIST (((a + c) % 3))", ["IN (0, 1)", "IN (2, NULL)"]),
    ("LIST (a)", ["DEFAULT"]), ("RANGE (a)", ["FROM (MINVALUE) TO (MAXVALUE)", "DEFAULT"])])
def test_several_columns_and_expressions_as_the_key(conn, key, bounds):
    conn.execute(f'CREATE TABLE t (a int, b text COLLATE "C", c int8) PARTITION BY {key}')
    partition(conn, "t", bounds)
    rows = list(itertools.product([0, 1, 2, 3, None], ["x", "y", "z", None], [0, 1, 2, None]))
    assert routed(compare(conn, "COPY t FROM STDIN", table_of(rows))) == {VECTORIZED: len(rows)}


LEVELS = """CREATE TABLE t (a int CHECK (a <> 99), b text, c int) PARTITION BY RANGE (a);
    CREATE TABLE plain PARTITION OF t FOR VALUES FROM (0) TO (2);
    CREATE TABLE strict PARTITION OF t (b NOT NULL, CHECK (c < 5000)) FOR VALUES FROM (2) TO (4);
    CREATE TABLE mid (c int, a int CONSTRAINT t_a_check CHECK (a <> 99), b text)
        PARTITION BY LIST (b);
    ALTER TABLE t ATTACH PARTITION mid FOR VALUES FROM (4) TO (100);
    CREATE TABLE listed (LIKE t INCLUDING ALL);
    ALTER TABLE mid ATTACH PARTITION listed FOR VALUES IN ('x');
    CREATE TABLE low (LIKE t INCLUDING ALL) PARTITION BY HASH (c);
    ALTER TABLE mid ATTACH PARTITION low FOR VALUES IN ('y');
    CREATE TABLE even PARTITION OF low (CHECK (a < 50)) FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE odd PARTITION OF low (CHECK (a < 50)) FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
GOOD_ROWS = [(n % 7, "xy"[n % 2], n) for n in range(600)]


def test_lower_levels_and_a_partitions_own_checks_are_learnt_with_its_first_row(conn):
    conn.execute(LEVELS)
    outcome = compare(conn, "COPY t FROM STDIN", table_of(GOOD_ROWS), config=ONE_CHUNK_AT_A_TIME)
    assert routed(outcome)[VECTORIZED] == 600 and routed(outcome)[ROWS] < 60


@pytest.mark.parametrize("bad", [(-1, "x", 1), (None, "x", 1), (2, None, 1), (2, "x", 5000),
                                 (5, "z", 1), (50, "y", 1), (99, "x", 1)])
def test_a_bad_row_at_any_level_gets_the_servers_error(conn, bad):
    conn.execute(LEVELS)
    outcome = compare(conn, "COPY t FROM STDIN", table_of([*GOOD_ROWS, bad, *GOOD_ROWS[:9]]),
                      config=ONE_CHUNK_AT_A_TIME)
    assert "line 601" in outcome.error["context"]


@pytest.mark.parametrize("table, bad", [("listed", (5, "y", 1)), ("listed", (3, "x", 1)),
                                        ("odd", (5, "y", 1)), ("low", (5, None, 1))])
def test_the_bounds_of_a_partition_that_is_loaded_directly_are_a_check(conn, table, bad):
    conn.execute(LEVELS)
    copy_in(conn, "COPY t FROM STDIN", table_of(GOOD_ROWS))
    good = conn.execute(f"SELECT a, b, c FROM {table}").fetchall()
    outcome = compare(conn, f"COPY {table} FROM STDIN", table_of(good), config=ONE_CHUNK_AT_A_TIME)
    assert {step.method for step in outcome.steps if step.step == "check"} == {VECTORIZED}
    outcome = compare(conn, f"COPY {table} FROM STDIN", table_of([*good, bad]),
                      config=ONE_CHUNK_AT_A_TIME)
    assert "violates partition constraint" in outcome.error["message_primary"]


def test_a_serial_key_is_routed_once_its_numbers_are_drawn(conn):
    conn.execute("CREATE TABLE t (a text, id bigserial) PARTITION BY HASH (id)")
    partition(conn, "t", bounds_of("HASH", []))
    outcome = compare(conn, "COPY t (a) FROM STDIN", table_of(["x" * (n % 9)] for n in range(360)))
    assert routed(outcome) == {VECTORIZED: 360}


def test_a_partition_with_another_order_of_columns_is_left_to_the_server(conn):
    conn.execute("""CREATE TABLE t (a int, b int) PARTITION BY LIST (a);
                    CREATE TABLE same PARTITION OF t FOR VALUES IN (0);
                    CREATE TABLE other (b int, a int);
                    ALTER TABLE t ATTACH PARTITION other FOR VALUES IN (1)""")
    outcome = compare(conn, "COPY t FROM STDIN", table_of((n % 2, n) for n in range(100)))
    assert routed(outcome) == {VECTORIZED: 50, ROWS: 50}


def test_a_partition_computes_a_generated_column_in_its_own_way(conn, major):
    conn.execute(f"""
        CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a + 1) STORED) PARTITION BY LIST (a);
        CREATE TABLE same PARTITION OF t FOR VALUES IN (0);
        CREATE TABLE other (a int, b int GENERATED ALWAYS AS (a + {1 + (major >= 16)}) STORED);
        ALTER TABLE t ATTACH PARTITION other FOR VALUES IN (1);
        CREATE TABLE watched PARTITION OF t FOR VALUES IN (2);
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE NOTICE '%', NEW; RETURN NEW; END $$;
        CREATE TRIGGER tell BEFORE INSERT ON watched FOR EACH ROW EXECUTE FUNCTION tell()""")
    outcome = compare(conn, "COPY t FROM STDIN", "0\n1\n2\n" * 3)
    assert routed(outcome)[VECTORIZED] == (3 if major >= 16 else 6)


@pytest.mark.parametrize("bad_line, sqlstate", [(900, "23514"), (1100, "23505")])
def test_proved_rows_fill_the_buffer_that_holds_another_partitions_rows(conn, bad_line, sqlstate):
    """Line 700 is a duplicate, which stock COPY finds when it has buffered 1000 rows."""
    conn.execute("""CREATE TABLE t (k bool, u int CHECK (u > 0), x text) PARTITION BY LIST (k);
                    CREATE TABLE pages PARTITION OF t FOR VALUES IN (false);
                    CREATE TABLE slots PARTITION OF t (UNIQUE (u)) FOR VALUES IN (true);
                    ALTER TABLE slots ALTER x SET STORAGE plain""")
    rows = [(n % 50 == 0, {700: 50, bad_line + 1: 0}.get(n, n), "x") for n in range(1, 1200)]
    outcome = compare(conn, "COPY t FROM STDIN", table_of(rows))
    assert outcome.error["sqlstate"] == sqlstate and routed(outcome)[VECTORIZED] > 800


def test_only_partitions_that_get_a_row_are_locked(conn):
    conn.execute(LEVELS)
    with conn.transaction():
        conn.execute("SET LOCAL pg_haul.min_bytes = 0")
        copy_in(conn, "COPY t FROM STDIN", table_of([(1, "x", 1), (5, "x", 1)] * 50))
        locked = conn.execute("""SELECT relation::regclass::text FROM pg_locks
            WHERE pid = pg_backend_pid() AND relation >= 16384""").fetchall()
    assert {name for name, in locked} == {"t", "plain", "mid", "listed"}


def test_a_row_of_a_partition_attached_meanwhile_stays_out_of_the_default(conn, connect):
    """The default's first row comes after the ATTACH, and the row that belongs elsewhere later."""
    conn.execute("""CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE late (a int);
                    CREATE TABLE rest PARTITION OF t DEFAULT""")
    loader, attached = connect(), Event()
    loader.execute("SET pg_haul.min_bytes = 0")

    def rows():
        attached.wait()
        yield b"1\n1\n2\n"

    with ThreadPoolExecutor() as pool:
        load = pool.submit(run_copy, loader, "COPY t FROM STDIN", rows())
        try:
            while not load.done() and not conn.execute(
                    "SELECT FROM pg_stat_activity WHERE pid = %s AND state = 'active' "
                    "AND starts_with(query, 'COPY') AND wait_event = 'ClientRead'",
                    [loader.info.backend_pid]).rowcount:
                pass
            conn.execute("ALTER TABLE t ATTACH PARTITION late FOR VALUES IN (2)")
        finally:
            attached.set()
        error = load.result().error
    assert error["sqlstate"] == "23514" and "line 3" in error["context"]
