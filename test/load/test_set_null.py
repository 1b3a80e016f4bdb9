"""ON_ERROR set_null, which came with PostgreSQL 19."""

import random

import pytest

from harness import compare, last_copy, run_copy

COPY = "COPY t FROM STDIN (FORMAT csv, ON_ERROR set_null, LOG_VERBOSITY verbose)"
GOOD = "1,1\n" * 5


@pytest.fixture(autouse=True)
def domains(conn, major):
    if major < 19:
        pytest.skip("ON_ERROR set_null came with PostgreSQL 19")
    conn.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0); "
                 "CREATE DOMAIN required AS int NOT NULL; "
                 "CREATE DOMAIN short AS text CHECK (length(VALUE) < 5)")


def test_only_the_bad_values_go_to_the_server(conn):
    conn.execute("CREATE TABLE t (a int, b date, id serial)")
    data = "".join(f"{'x' if n % 10 == 0 else n},{'y' if n % 25 == 0 else '2020-01-01'}\n"
                   for n in range(1000))
    outcome = compare(conn, "COPY t (a, b) FROM STDIN (FORMAT csv, ON_ERROR set_null)", data,
                      observe="SELECT count(*), count(a), count(b) FROM t")
    assert outcome.observed == [(1000, 900, 960)]
    assert outcome.notices[0]["message_primary"].startswith("in 120 rows, columns were set to null")
    assert (outcome.report.deferred_rows, outcome.report.deferred_values) == (0, 140)


@pytest.mark.parametrize("columns, row, sqlstate", [
    ("a int, b int NOT NULL", "1,x", "23502"),
    ("a int NOT NULL, b int", "x,1", "23502"),
    ("a int NOT NULL, b int", ",x", "23502"),
    ("a int, b int CHECK (b IS NOT NULL)", "1,x", "23514"),
    ("a required, b int", "x,1", "23502"),
    ("a int, b required", "1,", "23502"),
    ("a int, b int", "1,x\n1,2,3", "22P04"),
    ("a int, b int", "x,1\n1,2,3", "22P04"),
])
def test_what_null_does_not_mend_is_the_servers_error(conn, columns, row, sqlstate):
    conn.execute(f"CREATE TABLE t ({columns})")
    assert compare(conn, COPY, f"{GOOD}{row}\n{GOOD}").error["sqlstate"] == sqlstate


def test_an_error_about_an_earlier_row_does_not_name_the_replaced_value(conn):
    conn.execute("CREATE TABLE t (a int UNIQUE, b int)")
    outcome = run_copy(conn, COPY, "1,1\n" + "".join(f"{n},x\n" for n in range(1, 2000)))
    assert (outcome.error["context"], last_copy(conn).path) == ("COPY t, line 2", "fast")


def test_a_plugins_bad_values_become_null_too(conn):
    conn.execute("CREATE TABLE t (a int, b positive)")
    outcome = run_copy(conn, "COPY t FROM STDIN (FORMAT jsonl, ON_ERROR set_null)",
                       '{"a": "x", "b": 1}\n{"a": 2, "b": -1}\n{"a": 3, "b": 3}\n')
    assert outcome.notices[0]["message_primary"].startswith("in 2 rows")
    assert set(conn.execute("TABLE t")) == {(None, 1), (2, None), (3, 3)}


def test_an_upsert_stores_the_null(conn):
    conn.execute("CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 1)")
    run_copy(conn, "COPY t FROM STDIN (ON_ERROR set_null, ON_CONFLICT update)", "1\tx\n2\t2\n")
    assert set(conn.execute("TABLE t")) == {(1, None), (2, 2)}


VALUES = {"int": ["1", " 2"], "positive": ["1", "-1"], "date": ["2020-01-01", "Jan 2 2020"],
          "point": ['"(1,2)"'], "varchar(3)": ["abc", "abcd"], "short": ["a", "long" * 900],
          "int[]": ["{1}", "{x}"], "text": ["a", "long" * 900]}


@pytest.mark.seeds(10)
def test_generated_loads_store_and_report_what_stock_copy_does(conn, seed):
    rng = random.Random(seed)
    types = rng.choices(sorted(VALUES), k=rng.randint(1, 5))
    columns = [f"c{n}" for n in range(len(types))]
    definitions = [f"{name} {kind}" for name, kind in zip(columns, types)] + ["id serial"]
    conn.execute(f"CREATE TABLE t ({', '.join(rng.sample(definitions, len(definitions)))})")
    bad = rng.choice([0.02, 0.3, 0.9])
    data = "".join(",".join(rng.choice(["bad value", ""] if rng.random() < bad else VALUES[kind])
                            for kind in types) + "\n" for _ in range(300))
    outcome = compare(conn, f"""COPY t ({', '.join(columns)}) FROM STDIN (FORMAT csv,
        ON_ERROR set_null, LOG_VERBOSITY {rng.choice(['default', 'verbose', 'silent'])})""", data,
                      config={"pg_haul.chunk_bytes": rng.choice([64, 4096, 1 << 20]),
                              "pg_haul.threads": rng.choice([0, 2])})
    assert outcome.rows == 300
