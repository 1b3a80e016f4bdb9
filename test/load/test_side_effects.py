"""User code runs as often and in the same order as under stock COPY, and meets the same rights."""

import pytest

from harness import compare, last_steps

NOTE = """
CREATE TABLE audit (seq serial, what text);
CREATE FUNCTION note(what text) RETURNS boolean LANGUAGE sql
    AS 'INSERT INTO audit (what) VALUES (what) RETURNING true';
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM note(NEW.a::text); RETURN NEW; END';
"""
AUDITED = {"prepare": "TRUNCATE audit RESTART IDENTITY; SELECT setseed(0)",
           "observe": "SELECT what FROM audit ORDER BY seq"}


def stores(conn):
    return {step.method for step in last_steps(conn) if step.step == "store"}


def partitions(count):
    return "".join(f"CREATE TABLE p{n} PARTITION OF t FOR VALUES IN ({n});" for n in range(count))


def test_a_check_sees_each_earlier_row_where_a_random_default_makes_stock_go_row_by_row(conn):
    conn.execute("""CREATE TABLE t (luck float8 DEFAULT random(), a int);
        CREATE FUNCTION is_free(n int) RETURNS boolean LANGUAGE plpgsql
            AS 'BEGIN RETURN NOT EXISTS (SELECT FROM t WHERE a = n); END';
        ALTER TABLE t ADD CHECK (is_free(a))""")
    outcome = compare(conn, "COPY t (a) FROM STDIN", "1\n2\n1\n", prepare="SELECT setseed(0)")
    assert outcome.error["sqlstate"] == "23514"


@pytest.mark.parametrize("default", ["random()", "0"])
@pytest.mark.parametrize("count", [3, 50])
def test_triggers_on_some_partitions_fire_in_stocks_order(conn, default, count):
    """Stock COPY keeps 32 partitions' batches, and those without a trigger push others out."""
    conn.execute(f"{NOTE} CREATE TABLE t (a int, k int, luck float8 DEFAULT {default})"
                 f"PARTITION BY LIST (k); {partitions(count)}" + "".join(
                     f"CREATE TRIGGER r AFTER INSERT ON p{n} FOR EACH ROW "
                     "EXECUTE FUNCTION note_row();" for n in range(0, count, 2)))
    data = "".join(f"{n}\t{n * 7 % count}\n" for n in range(4000))
    compare(conn, "COPY t (a, k) FROM STDIN", data, **AUDITED)
    assert stores(conn) == {"whole pages", "multi-insert" if default == "0" else "row by row"}


def test_a_foreign_key_is_checked_after_the_trigger_that_stock_fires_first(conn):
    conn.execute(f"""CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE t (a int, k int, body char(900) DEFAULT '') PARTITION BY LIST (k);
        {partitions(2)} ALTER TABLE p1 ADD FOREIGN KEY (a) REFERENCES parent;
        CREATE FUNCTION provide() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO parent VALUES (NEW.a); RETURN NULL; END';
        CREATE TRIGGER r AFTER INSERT ON p0 FOR EACH ROW EXECUTE FUNCTION provide()""")
    data = "".join(f"{n}\t0\n{n}\t1\n" for n in range(450))
    assert compare(conn, "COPY t (a, k) FROM STDIN", data, prepare="DELETE FROM parent").rows == 900


def test_a_triggers_condition_draws_from_a_sequence_at_stocks_moments(conn):
    conn.execute(f"""{NOTE} CREATE TABLE t (id serial, a int);
        CREATE TRIGGER r AFTER INSERT ON t FOR EACH ROW WHEN (nextval('t_id_seq') % 900 = 0)
            EXECUTE FUNCTION note_row()""")
    assert compare(conn, "COPY t (a) FROM STDIN", "1\n" * 2500, **AUDITED).observed


def test_a_partition_that_keeps_interrupting_sends_the_others_stocks_way(conn):
    conn.execute(f"{NOTE} CREATE TABLE t (a int, k int) PARTITION BY LIST (k); {partitions(2)}"
                 "CREATE TRIGGER r BEFORE INSERT ON p1 FOR EACH ROW EXECUTE FUNCTION note_row()")
    compare(conn, "COPY t FROM STDIN", "".join(f"{n}\t{n % 2}\n" for n in range(400)), **AUDITED)
    assert stores(conn) == {"whole pages", "multi-insert", "row by row"}


@pytest.mark.parametrize("verbosity", ["default", "verbose"])
def test_a_skipped_row_runs_each_check_and_default_once(conn, major, verbosity):
    if major < 17:
        pytest.skip("this major lacks ON_ERROR")
    conn.execute(f"""{NOTE} CREATE DOMAIN noted AS int CHECK (note(VALUE::text));
                     CREATE DOMAIN needed AS int NOT NULL;
                     CREATE TABLE t (id serial, a noted, b int, c needed)""")
    data = f"1\t1\t1\n2\t{'bad' * 50}\t1\n3\t3\t\\N\n4\t4\t4\n5\tbad\t5\n"
    outcome = compare(conn, f"COPY t (a, b, c) FROM STDIN (ON_ERROR ignore, "
                            f"LOG_VERBOSITY {verbosity})", data, **AUDITED)
    assert (outcome.rows, outcome.observed) == (2, [(str(n),) for n in range(1, 6)])


@pytest.mark.parametrize("data", ["1\n1\nx\n", "1\nx\n2\t2\n"], ids=["duplicate", "malformed"])
def test_an_error_after_a_skipped_row_has_stocks_context(conn, major, data):
    if major < 17:
        pytest.skip("this major lacks ON_ERROR")
    conn.execute("CREATE TABLE t (a int PRIMARY KEY)")
    assert "column a" in compare(conn, "COPY t FROM STDIN (ON_ERROR ignore)", data).error["context"]


@pytest.mark.parametrize("grant, refused", [
    ("INSERT", True), ("INSERT, SELECT (b)", True), ("INSERT (a), SELECT", True),
    ("INSERT, SELECT (a)", False)])
def test_where_needs_select_on_its_columns(conn, connect, grant, refused):
    role = f"{connect.schema}_loader"
    conn.execute(f"CREATE ROLE {role}; CREATE TABLE t (a int, b int); GRANT {grant} ON t TO {role}")
    outcome = compare(conn, "COPY t FROM STDIN WHERE a > 1", "1\t1\n2\t2\n",
                      begin=f"SET LOCAL ROLE {role}")
    assert (outcome.error or {}).get("sqlstate") == ("42501" if refused else None)
