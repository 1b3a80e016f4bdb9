"""Constraints, domains and generated columns that helpers evaluate give stock COPY's results."""

import pytest

from harness import compare, last_steps, run_copy

VECTORIZED, ROWS = "vectorized", "row by row"
UNKNOWN = "does not evaluate"
SMALL_CHUNKS = {"pg_haul.chunk_bytes": 1024}


def lines(count, row):
    return "".join("\t".join(r"\N" if value is None else str(value) for value in row(n)) + "\n"
                   for n in range(1, count + 1))


def checks(outcome):
    """The method and rows of each step that is about an expression, by its object."""
    return {(step.object, step.method): step.rows for step in outcome.steps
            if step.step in ("check", "route") or step.step == "default" and step.object != "id"}


def reason_of(outcome, name):
    found, = {step.reason for step in outcome.steps if step.object == name and step.reason}
    return found


ORDERS = """CREATE TYPE state AS ENUM ('new', 'paid', 'sent');
    CREATE DOMAIN code AS varchar(3) NOT NULL CHECK (length(VALUE) = 3);
    CREATE TABLE t (
        id bigserial CONSTRAINT counted CHECK (id > 0), price numeric(10, 2), quantity int,
        state state, currency code, placed date, sent timestamp,
        total numeric(12, 2) NOT NULL GENERATED ALWAYS AS (price * quantity) STORED,
        CONSTRAINT sane CHECK (price >= 0 AND quantity BETWEEN 1 AND 500 AND total < 1e6),
        CONSTRAINT known CHECK (currency IN ('EUR', 'USD')),
        CONSTRAINT in_turn CHECK (state < 'sent' OR sent >= placed))"""
LOAD_ORDERS = "COPY t (price, quantity, state, currency, placed, sent) FROM "


def order(n):
    return [f"{n % 977}.{n % 100:02}", n % 500 + 1, ("new", "paid", "sent")[n % 3],
            ("EUR", "USD")[n % 2], "2024-05-01", None if n % 5 else "2024-05-02 10:00"]


@pytest.mark.parametrize("schema", [ORDERS, ORDERS.replace("id > 0", "price < 1000")],
                         ids=["on the main thread", "on helpers"])
def test_no_good_row_of_a_usual_table_is_left_to_the_server(conn, folder, schema):
    conn.execute(schema)
    (folder / "input").write_text(lines(12_000, order))
    outcome = compare(conn, f"{LOAD_ORDERS}'{folder}/input'")
    expected = {(name, VECTORIZED): 12_000
                for name in ("total", "currency", "counted", "sane", "known", "in_turn")}
    assert checks(outcome) == checks(outcome.at_defaults) == expected


@pytest.mark.parametrize("column, value, sqlstate", [
    (0, "-0.01", "23514"), (0, None, "23502"), (0, "99999999.99", "22003"), (1, 501, "23514"),
    (3, "GBP", "23514"), (3, "EU", "23514"), (3, None, "23502"), (5, "2024-04-30", "23514")])
def test_the_first_bad_row_gets_the_servers_error(conn, column, value, sqlstate):
    def row(n):
        values = order(n)
        values[column] = value if n in (1499, 1502) else values[column]
        return values

    conn.execute(ORDERS)
    error = compare(conn, LOAD_ORDERS + "STDIN", lines(2000, row)).error
    assert error["sqlstate"] == sqlstate and "line 1499" in error["context"]


def test_a_check_of_a_serial_column_fails_at_its_number(conn):
    conn.execute("CREATE TABLE t (a text, b int2, id serial CHECK (id + b < 700))")
    data = lines(900, lambda n: ["x" * (n % 200) if n % 3 else None, 0])
    assert "line 700" in compare(conn, "COPY t (a, b) FROM STDIN", data).error["context"]


def test_a_doubt_that_passes_is_stored_and_counted(conn):
    conn.execute("CREATE TABLE t (a numeric, b numeric GENERATED ALWAYS AS (a * 2) STORED)")
    outcome = compare(conn, "COPY t FROM STDIN", lines(300, lambda n: [n if n % 100 else "1e50"]))
    assert checks(outcome) == {("b", VECTORIZED): 300, ("t", ROWS): 3}


def test_an_error_that_the_server_would_skip_is_no_doubt(conn):
    conn.execute("""CREATE TABLE t (a int, b int, CONSTRAINT c CHECK (
        (b = 0 OR a / b >= 0) AND CASE WHEN b <> 0 THEN a % b ELSE 0 END < 3))""")
    outcome = compare(conn, "COPY t FROM STDIN", lines(300, lambda n: [n, n % 3]))
    assert checks(outcome) == {("c", VECTORIZED): 300}


def test_an_error_of_the_planner_comes_with_the_first_row(conn):
    conn.execute("CREATE TABLE t (a int); ALTER TABLE t ADD CHECK (a > 0 OR a < 1 / 0) NOT VALID")
    assert compare(conn, "COPY t FROM STDIN", "").rows == 0
    assert compare(conn, "COPY t FROM STDIN", "1\n2\n").error["sqlstate"] == "22012"


def test_a_constraint_that_is_not_valid_is_enforced(conn):
    conn.execute("""CREATE DOMAIN d AS int; CREATE TABLE t (a int, b d);
                    ALTER TABLE t ADD CHECK (a <> 5) NOT VALID;
                    ALTER DOMAIN d ADD CHECK (VALUE <> 5) NOT VALID""")
    for bad in ("5\t1\n", "1\t5\n"):
        assert compare(conn, "COPY t FROM STDIN", "1\t1\n" * 9 + bad).error["sqlstate"] == "23514"


@pytest.mark.parametrize("definition", [
    "a int CHECK (a > 0)", "a positive", "a int, b bool GENERATED ALWAYS AS (a > 0) STORED"])
def test_a_function_that_the_user_may_not_execute_is_refused(server, database, definition):
    with server.connect(database) as conn:
        conn.execute(f"""CREATE DOMAIN positive AS int CHECK (VALUE > 0);
            CREATE TABLE t ({definition}); CREATE ROLE {database}; GRANT ALL ON t TO {database};
            REVOKE EXECUTE ON FUNCTION int4gt FROM PUBLIC""")
        outcome = compare(conn, "COPY t FROM STDIN", "1\n2\n", begin=f"SET LOCAL ROLE {database}")
        assert outcome.error["sqlstate"] == "42501"


def test_values_that_break_a_domain_are_skipped_under_on_error(conn, major):
    if major < 17:
        pytest.skip("ON_ERROR came with PostgreSQL 17")
    conn.execute("""CREATE DOMAIN odd AS int NOT NULL CHECK (VALUE % 2 = 1);
                    CREATE DOMAIN small AS odd CHECK (VALUE < 90); CREATE TABLE t (a small)""")
    outcome = compare(conn, "COPY t FROM STDIN (ON_ERROR ignore, LOG_VERBOSITY verbose)",
                      lines(100, lambda n: [n if n != 11 else None]))
    assert outcome.rows == 44 and checks(outcome)["a", VECTORIZED] == 100


@pytest.mark.parametrize("check, cause", [
    ("b ~ '^x'", UNKNOWN), ("b >= 'a'", "collation"), ("b LIKE '_'", UNKNOWN),
    ("at > '2000-01-01'::date", UNKNOWN), ("at::date > '2000-01-01'", UNKNOWN),
    ("tableoid <> 0", UNKNOWN), ("a" + " + 1" * 120 + " > 0", "too long")])
def test_the_reason_stands_beside_the_constraint_that_the_server_needs(conn, check, cause):
    conn.execute(f"""CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE TABLE t (
        a positive CONSTRAINT easy CHECK (a < 9), b text, at timestamptz,
        CONSTRAINT hard CHECK ({check}))""")
    outcome = compare(conn, "COPY t FROM STDIN", "1\tx\t2020-01-01\n" * 5)
    assert checks(outcome) == {("a", VECTORIZED): 5, ("easy", ROWS): 5, ("hard", ROWS): 5}
    assert cause in reason_of(outcome, "hard") and "another" in reason_of(outcome, "easy")


def test_text_under_a_collation_that_is_not_deterministic_is_left_to_the_server(conn):
    if not conn.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").rowcount:
        pytest.skip("the server has no ICU")
    conn.execute("""
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (a text COLLATE loose CHECK (a NOT IN ('no', 'never')))""")
    assert compare(conn, "COPY t FROM STDIN", "yes\nyes\nNO\n").error["sqlstate"] == "23514"


def test_virtual_columns_and_constraints_that_are_not_enforced(conn, major):
    if major < 18:
        pytest.skip("both came with PostgreSQL 18")
    conn.execute("""CREATE TABLE t (a int, v int NOT NULL GENERATED ALWAYS AS (10 / nullif(a, 7)),
                    CONSTRAINT small CHECK (v < 10), CHECK (a < 0) NOT ENFORCED)""")
    assert checks(compare(conn, "COPY t FROM STDIN", "2\n3\n4\n")) == {("small", VECTORIZED): 3}
    for bad, sqlstate in (("7", "23502"), ("1", "23514"), ("0", "22012")):
        assert compare(conn, "COPY t FROM STDIN", f"2\n3\n{bad}\n").error["sqlstate"] == sqlstate
    conn.execute("ALTER TABLE t DROP CONSTRAINT small")
    assert compare(conn, "COPY t FROM STDIN", "2\n3\n7\n").error["sqlstate"] == "23502"
    conn.execute("ALTER TABLE t ALTER v DROP NOT NULL")
    assert checks(compare(conn, "COPY t FROM STDIN", "2\n3\n7\n")) == {}


def test_generated_values_of_any_length_are_stored_as_the_server_stores_them(conn):
    conn.execute("CREATE TABLE t (a text, b text GENERATED ALWAYS AS (a || ' ' || a) STORED)")
    data = lines(60, lambda n: [None if n == 9 else "ab" * (n * n * 4 if n > 40 else n)])
    assert checks(compare(conn, "COPY t FROM STDIN", data))["b", VECTORIZED] == 60


def test_a_load_that_turns_out_large_in_the_middle(conn):
    conn.execute(ORDERS.replace("id > 0", "price < 1000"))
    outcome = compare(conn, LOAD_ORDERS + "STDIN", lines(1000, order),
                      config={**SMALL_CHUNKS, "pg_haul.min_bytes": 9000})
    assert checks(outcome)["sane", VECTORIZED] == 1000 and ("sane", ROWS) not in checks(outcome)


def test_a_table_that_discards_its_rows_still_checks_them(conn):
    conn.execute("CREATE TABLE t (a int CHECK (a <> 400)) USING haul_blackhole")
    outcome = compare(conn, "COPY t FROM STDIN", lines(500, lambda n: [n]))
    assert "line 400" in outcome.error["context"]


@pytest.mark.parametrize("check", ["VALUE > 1 / 0", "VALUE::d > 0"])
def test_a_domain_is_not_planned_until_a_value_needs_it(conn, check):
    """Planning raises an error here, and could as well call a function of the domain's owner."""
    conn.execute(f"""CREATE DOMAIN d AS int; CREATE DOMAIN over AS d;
        CREATE TABLE t (a over, b d[]); INSERT INTO t VALUES (1, '{{2}}');
        ALTER DOMAIN d ADD CHECK ({check}) NOT VALID""")
    conn.execute("SET pg_haul.min_bytes = 0")
    with conn.cursor().copy("COPY t TO STDOUT") as copy:
        assert b"".join(copy) == b"1\t{2}\n"
    assert last_steps(conn)
    conn.execute("RESET pg_haul.min_bytes")
    assert run_copy(conn, "COPY t FROM STDIN", "").error is None
