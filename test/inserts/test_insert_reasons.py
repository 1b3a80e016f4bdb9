"""What could tell when rows are stored stays the server's, and haul.last_steps() says why."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from harness import compare, copy_in, last_copy, last_steps, settings
from insert_steps import PAGES, STOCK, reason, stores
from loads import wait_for

ROWS = 3000
INSERT = "INSERT INTO t TABLE src"
VOLATILE = "calls a volatile function"


@pytest.fixture(autouse=True)
def tables(conn):
    conn.execute(f"""
        CREATE TABLE t (n int PRIMARY KEY, seen bigint);
        CREATE TABLE src (n int PRIMARY KEY, seen bigint);
        INSERT INTO src SELECT n, 0 FROM generate_series(1, {ROWS}) AS n; ANALYZE src;
        CREATE FUNCTION so_far(n bigint) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
            IF n % 500 > 0 THEN RETURN 0; END IF; RETURN (SELECT count(*) FROM t); END $$""")


@pytest.mark.parametrize("query", [
    "SELECT n, so_far(n) FROM src",
    "SELECT * FROM src WHERE so_far(n) >= 0",
    "SELECT n, (SELECT so_far(n) FROM src AS s WHERE s.n = src.n) FROM src",
    "SELECT n, x FROM src, LATERAL so_far(n) AS x",
    "SELECT n, x FROM src, LATERAL (VALUES (so_far(n)), (-1) LIMIT 1) AS v (x)",
    "SELECT a.* FROM src AS a JOIN src AS b ON a.n = b.n AND so_far(a.n + b.seen) >= 0",
    "WITH w AS MATERIALIZED (SELECT n, so_far(n) FROM src) TABLE w",
    "SELECT n, tally(n) FROM src GROUP BY n",
    "SELECT n, tally(n) OVER (ORDER BY n) FROM src",
    "SELECT n::watched, 0 FROM src"])
@pytest.mark.any_major
def test_a_volatile_function_anywhere_in_the_query_keeps_the_statement(conn, query):
    conn.execute("""
        CREATE FUNCTION step(bigint, int) RETURNS bigint LANGUAGE sql AS 'SELECT so_far($2)';
        CREATE AGGREGATE tally (int) (SFUNC = step, STYPE = bigint);
        CREATE DOMAIN watched AS int CHECK (so_far(VALUE) >= 0)""")
    conn.execute(f"INSERT INTO t {query}")
    assert stores(last_steps(conn)) == {STOCK: ROWS} and VOLATILE in reason(conn)


@pytest.mark.parametrize("into, prepare", [
    ("INSERT INTO t", ""), ("CREATE TABLE t AS", "DROP TABLE t")])
def test_a_volatile_function_sees_the_rows_so_far(conn, into, prepare):
    compare(conn, f"{into} SELECT n, so_far(n) AS seen FROM src", prepare=prepare, path=None)
    assert conn.execute("SELECT max(seen) FROM t").fetchone() == (ROWS - 1,)


def test_a_domain_of_a_foreign_table_keeps_the_statement(conn):
    conn.execute(f"""
        CREATE DOMAIN watched AS int CHECK (so_far(VALUE) >= 0);
        CREATE EXTENSION file_fdw; CREATE SERVER programs FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE far (n watched) SERVER programs OPTIONS (program 'seq {ROWS}')""")
    try:
        conn.execute("INSERT INTO t TABLE far")
        assert stores(last_steps(conn)) == {STOCK: ROWS} and VOLATILE in reason(conn)
    finally:
        conn.execute("DROP EXTENSION file_fdw CASCADE")


def test_harmless_volatile_functions_keep_nothing(conn):
    conn.execute("ALTER TABLE t ADD a serial, ADD b int GENERATED ALWAYS AS IDENTITY, "
                 "ADD c uuid DEFAULT gen_random_uuid()")
    conn.execute("INSERT INTO t SELECT n, random() * 9 FROM src")
    assert stores(last_steps(conn)) == {PAGES: ROWS}
    assert conn.execute("SELECT count(*) FROM t WHERE a = n AND b = n").fetchone() == (ROWS,)


@pytest.mark.parametrize("setup, statement, words", [
    ("SET pg_haul.inserts = off", INSERT, "pg_haul.inserts is off"),
    ("SET pg_haul.enabled = off", INSERT, "pg_haul.enabled is off"),
    ("SET pg_haul.allow = off", INSERT, "pg_haul.allow is off"),
    ("SET pg_haul.inserts = off; DROP TABLE t", "CREATE TABLE t AS TABLE src", "inserts is off"),
    ("", f"{INSERT} RETURNING n", "RETURNING"),
    ("", f"{INSERT} ON CONFLICT DO NOTHING", "ON CONFLICT"),
    ("", "WITH gone AS (DELETE FROM src RETURNING *) INSERT INTO t TABLE gone", "changes data"),
    ("DROP TABLE t", "CREATE TABLE t AS WITH gone AS (DELETE FROM src RETURNING *) TABLE gone",
     "changes data"),
    ("CREATE VIEW v AS SELECT * FROM t WHERE n > 0 WITH CHECK OPTION", "INSERT INTO v TABLE src",
     "CHECK OPTION"),
    ("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (n > 0);"
     "GRANT ALL ON t, src TO pg_monitor; SET ROLE pg_monitor", INSERT, "row security"),
    ("CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
     "CREATE TRIGGER keep BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION keep()", INSERT,
     "BEFORE ROW"),
    ("ALTER TABLE t ADD CHECK (so_far(n) >= 0)", INSERT, "CHECK"),
    ("ALTER TABLE t ADD wide text, ALTER wide SET STORAGE PLAIN", INSERT, "STORAGE PLAIN"),
    ("", f"{INSERT} FOR SHARE", "row locks")])
def test_the_reason_is_shown(conn, setup, statement, words):
    conn.execute(f"SELECT; {setup}")
    assert conn.execute(statement).rowcount == ROWS
    conn.execute("RESET ROLE")
    assert stores(last_steps(conn)) == {STOCK: ROWS} and words in reason(conn)
    assert conn.execute("SELECT count(*) FROM t").fetchone() == (ROWS,)


def test_a_query_may_lock_rows_if_nobody_can_take_its_keys(conn):
    conn.execute(f"BEGIN; LOCK t IN SHARE MODE; {INSERT} FOR SHARE; COMMIT")
    assert stores(last_steps(conn)) == {PAGES: ROWS}


def test_last_copy_and_the_statistics_describe_copy_only(new_cluster):
    conn = new_cluster().connect()
    conn.execute("CREATE EXTENSION pg_haul; CREATE TABLE t (a int)")
    copy_in(conn, "COPY t FROM STDIN", "1\n")
    before = last_copy(conn), conn.execute("TABLE haul.stats").fetchall()
    conn.execute("INSERT INTO t SELECT generate_series(2, 9000); CREATE TABLE u AS TABLE t")
    assert stores(last_steps(conn)) == {PAGES: 9000}
    assert (last_copy(conn), conn.execute("TABLE haul.stats").fetchall()) == before


def test_small_statements_and_those_of_triggers_leave_the_steps_alone(conn):
    conn.execute(f"""
        CREATE TABLE loaded (a int);
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN {INSERT}; RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER fill AFTER INSERT ON loaded INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION fill()""")
    copy_in(conn, "COPY loaded FROM STDIN", "1\n")
    steps = last_steps(conn)
    assert {step.object for step in steps if step.step == "store"} == {"loaded"}
    conn.execute("INSERT INTO t VALUES (-1); INSERT INTO t SELECT generate_series(-99, -2);"
                 "INSERT INTO t VALUES (-100), (-101) RETURNING n; CREATE TABLE few AS SELECT 1")
    assert last_steps(conn) == steps


def test_a_failed_statement_shows_its_steps(conn):
    conn.execute("TRUNCATE t")
    with pytest.raises(psycopg.errors.DivisionByZero):
        conn.execute(f"INSERT INTO t SELECT n, 1 / (n - {ROWS}) FROM src")
    assert {step.object for step in last_steps(conn)} == {"t", "t_pkey"}


def test_keys_are_claimed_when_a_row_ends_a_pause(conn, connect):
    """The query sleeps before one row, and then waits for the test before the next but one."""
    other = connect()
    other.execute(f"SELECT pg_advisory_lock({other.info.backend_pid})")
    conn.execute(f"""CREATE FUNCTION slow(n int) RETURNS int STABLE LANGUAGE plpgsql AS $$ BEGIN
        IF n = {ROWS - 2} THEN PERFORM pg_sleep(0.15); END IF;
        IF n = {ROWS} THEN PERFORM pg_advisory_xact_lock({other.info.backend_pid}); END IF;
        RETURN n; END $$""")
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(conn.execute, "INSERT INTO t SELECT slow(n) FROM src")
        try:
            wait_for(lambda: other.execute("SELECT pg_blocking_pids(%s) <> '{}'",
                                           (conn.info.backend_pid,)).fetchone()[0], "the query")
            with settings(other, {"lock_timeout": 10}):
                with pytest.raises(psycopg.errors.LockNotAvailable):
                    other.execute(f"INSERT INTO t VALUES ({ROWS - 2})")
        finally:
            other.execute("SELECT pg_advisory_unlock_all()")
        assert load.result().rowcount == ROWS
    assert stores(last_steps(conn)) == {PAGES: ROWS}
