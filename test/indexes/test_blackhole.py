"""The access method haul_blackhole accepts rows, discards them, and says what it cannot do."""

import psycopg
import pytest

import harness


@pytest.fixture
def hole(conn):
    conn.execute("CREATE TABLE t (a int NOT NULL, b text CHECK (b <> 'no')) USING haul_blackhole")


def test_rows_are_counted_and_then_gone(conn, hole):
    outcome = harness.compare(conn, "COPY t FROM STDIN", "1\tx\n" * 5000 + f"2\t{'y' * 99999}\n",
                              observe="SELECT count(*), pg_table_size('t') FROM t")
    assert (outcome.rows, outcome.observed) == (5001, [(0, 0)])
    assert conn.execute("INSERT INTO t VALUES (1, 'x') RETURNING *").fetchall() == [(1, "x")]


@pytest.mark.parametrize("line, state", [
    ("x\tx", "22P02"), ("\\N\tx", "23502"), ("1\tno", "23514"), ("1", "22P04")])
def test_a_bad_row_gets_the_error_that_it_would_get_from_a_heap(conn, hole, line, state):
    data = "1\tx\n" * 2000 + line + "\n"
    error = harness.compare(conn, "COPY t FROM STDIN", data).error
    conn.execute("ALTER TABLE t SET ACCESS METHOD heap; SET pg_haul.enabled = off")
    assert error["sqlstate"] == state
    assert error == harness.run_copy(conn, "COPY t FROM STDIN", data).error


@pytest.mark.parametrize("statement", [
    "TRUNCATE t", "VACUUM t", "VACUUM FULL t", "ANALYZE t", "UPDATE t SET a = 1", "DELETE FROM t",
    "SELECT FROM t FOR UPDATE", "SELECT FROM t TABLESAMPLE system (100)",
    "ALTER TABLE t SET UNLOGGED", "SELECT FROM t WHERE ctid = '(0,1)'",
    "SELECT FROM t WHERE ctid < '(9,1)'",
    "ALTER TABLE t ALTER a TYPE bigint", "CREATE TABLE u USING haul_blackhole AS SELECT 1"])
def test_ordinary_statements_find_it_empty(conn, hole, statement):
    conn.execute("INSERT INTO t VALUES (1, 'x') ON CONFLICT DO NOTHING")
    assert conn.execute(statement).rowcount <= statement.startswith("CREATE")
    assert harness.copy_out(conn, "COPY t TO STDOUT") == b""
    conn.execute("DROP TABLE t")


@pytest.mark.parametrize("statement, message", [
    ("CREATE INDEX ON t (a)", "cannot create an index"),
    ("CREATE TABLE u (a int PRIMARY KEY) USING haul_blackhole", "cannot create an index"),
    ("CREATE TABLE p (a int PRIMARY KEY); ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES p;"
     "INSERT INTO t VALUES (1, 'x')", "cannot run AFTER ROW triggers or check foreign keys")])
def test_what_needs_the_rows_is_refused(conn, hole, statement, message):
    with pytest.raises(psycopg.errors.FeatureNotSupported, match=message):
        conn.execute(statement)


def test_it_survives_a_dump_and_restore(server, database):
    with server.connect(database) as conn:
        conn.execute("CREATE TABLE t (a int) USING haul_blackhole; INSERT INTO t VALUES (1)")
        dump = server.run("pg_dump", "--table=t", dbname=database).stdout
        conn.execute("DROP TABLE t")
        server.run("psql", "-X", "--set=ON_ERROR_STOP=1", dbname=database, input=dump)
        assert conn.execute("SELECT amname FROM pg_class c JOIN pg_am a ON a.oid = relam"
                            " WHERE c.oid = 't'::regclass").fetchall() == [("haul_blackhole",)]
