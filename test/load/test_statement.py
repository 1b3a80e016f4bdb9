"""What surrounds the rows: privileges, transactions, cancel, statistics, and the settings."""

import itertools
import time

import psycopg
import pytest

from harness import compare, copy_in, last_copy, run_copy, settings

COPY = "COPY t FROM STDIN"
ROWS = "".join(f"{n}\trow {n}\n" for n in range(5000))
_roles = itertools.count()


@pytest.fixture(autouse=True)
def table(conn):
    conn.execute("CREATE TABLE t (a int, b text); SET pg_haul.min_bytes = 0")


@pytest.fixture
def role(conn):
    name = f"loader_{next(_roles)}"
    conn.execute(f"CREATE ROLE {name} LOGIN")
    return name


def count(conn):
    return conn.execute("SELECT count(*) FROM t").fetchone()[0]


def wait_for(conn, query, expected):
    deadline = time.monotonic() + 30
    while (found := conn.execute(query).fetchone()) != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert found == expected


def send_now(conn, data):
    """Sends part of a COPY's input without leaving any of it in the client's buffers."""
    conn.pgconn.put_copy_data(data.encode())
    while conn.pgconn.flush():
        time.sleep(0.001)


def test_column_privileges(conn, role):
    def load(statement, data, **arguments):
        return compare(conn, statement, data, begin=f"SET LOCAL ROLE {role}", **arguments)

    assert load(COPY, ROWS, path=None).error["sqlstate"] == "42501"
    conn.execute(f"GRANT INSERT (a) ON t TO {role}")
    assert load(COPY, ROWS, path=None).error["sqlstate"] == "42501"
    assert load("COPY t (a) FROM STDIN", "1\n2\n").rows == 2


@pytest.mark.parametrize("constraint", ["CHECK (a < 99)", "UNIQUE (a, b)"])
def test_an_error_shows_no_column_that_the_user_may_not_see(conn, role, constraint):
    conn.execute(f"""GRANT INSERT (a) ON t TO {role}; ALTER TABLE t ADD {constraint};
                     ALTER TABLE t ALTER b SET DEFAULT 'hidden'""")
    error = compare(conn, "COPY t (a) FROM STDIN", "1\n1\n99\n",
                    begin=f"SET LOCAL ROLE {role}").error
    assert error["sqlstate"].startswith("23") and "hidden" not in str(error)


@pytest.mark.parametrize("origin, group", [("'{}'", "pg_read_server_files"),
                                           ("PROGRAM 'cat {}'", "pg_execute_server_program")])
def test_files_and_programs_need_their_roles(conn, role, folder, origin, group):
    (folder / "rows").write_text(ROWS)
    statement, begin = f"COPY t FROM {origin.format(folder / 'rows')}", f"SET LOCAL ROLE {role}"
    conn.execute(f"GRANT INSERT ON t TO {role}")
    assert compare(conn, statement, begin=begin, path="stock").error["sqlstate"] == "42501"
    conn.execute(f"GRANT {group} TO {role}")
    assert compare(conn, statement, begin=begin).rows == 5000


def test_row_security_refuses_those_it_applies_to(conn, role):
    conn.execute(f"""GRANT INSERT ON t TO {role}; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY anything ON t WITH CHECK (true)""")
    begin = f"SET LOCAL ROLE {role}"
    assert compare(conn, COPY, ROWS, begin=begin, path=None).error["sqlstate"] == "0A000"
    assert compare(conn, COPY, ROWS, begin=begin, config={"row_security": "off"},
                   path=None).error["sqlstate"] == "42501"
    assert compare(conn, COPY, ROWS).rows == 5000


def test_a_read_only_transaction_loads_only_temporary_tables(conn):
    begin = "SET TRANSACTION READ ONLY"
    assert compare(conn, COPY, ROWS, begin=begin, path=None).error["sqlstate"] == "25006"
    conn.execute("CREATE TEMP TABLE t (a int, b text)")
    assert compare(conn, COPY, ROWS, begin=begin, path=None).rows == 5000


@pytest.mark.parametrize("statement", [
    "COPY missing FROM STDIN", "COPY t (a, a) FROM STDIN", "COPY t (c) FROM STDIN",
    "COPY v FROM STDIN", "COPY m FROM STDIN", "COPY s FROM STDIN", "COPY t FROM '{}/missing'",
    "COPY t FROM '{}'", "COPY t FROM PROGRAM 'exit 3'", "COPY t FROM PROGRAM 'echo x; exit 3'",
    "COPY t FROM STDIN (DELIMITER 'ab')", "COPY t FROM STDIN (QUOTE '\"')",
    "COPY t FROM STDIN (FORMAT csv, FORMAT csv)",
    "COPY t FROM STDIN (FORMAT csv, FORCE_QUOTE *)", "COPY t FROM STDIN (ENCODING 'none')",
    "COPY t (a) FROM STDIN (FORMAT csv, FORCE_NULL (b))", "COPY t FROM STDIN WHERE c",
    "COPY t FROM STDIN WHERE a", "COPY t FROM STDIN WHERE a IN (SELECT 1)",
    "COPY t FROM STDIN WHERE count(*) > 0"])
def test_a_wrong_statement_gets_stocks_error(conn, folder, statement):
    conn.execute("""CREATE VIEW v AS TABLE t; CREATE MATERIALIZED VIEW m AS TABLE t;
                    CREATE SEQUENCE s""")
    data = ROWS if "STDIN" in statement else None
    assert compare(conn, statement.format(folder), data, path=None).error is not None


def test_an_unknown_option_gets_stocks_error_and_a_hint(conn):
    with settings(conn, {"pg_haul.enabled": "off"}):
        stock = run_copy(conn, f"{COPY} (NONSENSE)", ROWS).error
    ours = run_copy(conn, f"{COPY} (NONSENSE)", ROWS).error
    assert "delimiter" in ours.pop("message_hint") and ours == stock


def test_a_program_that_outlives_the_end_marker_is_forgiven(conn, folder):
    (folder / "rows").write_text("1\tx\n\\.\n")
    program = f"cat {folder}/rows; exec yes"
    assert compare(conn, f"COPY t FROM PROGRAM '{program}'").rows == 1


def test_a_table_without_columns(conn):
    conn.execute("ALTER TABLE t DROP a, DROP b")
    assert compare(conn, COPY, "\n\n\n", path=None).rows == 3


def test_rows_belong_to_their_subtransaction(conn, connect):
    other = connect()
    conn.execute("BEGIN; SAVEPOINT first")
    copy_in(conn, COPY, ROWS)
    conn.execute("ROLLBACK TO first")
    copy_in(conn, COPY, ROWS)
    conn.execute("SAVEPOINT second")
    assert run_copy(conn, COPY, ROWS + "bad\n").error is not None
    conn.execute("ROLLBACK TO second")
    assert (last_copy(conn).path, count(conn), count(other)) == ("fast", 5000, 0)
    conn.execute("COMMIT")
    assert count(other) == 5000


def test_an_older_cursor_does_not_see_the_rows(conn):
    conn.execute("BEGIN; INSERT INTO t VALUES (0, ''); DECLARE c CURSOR FOR SELECT count(*) FROM t")
    copy_in(conn, COPY, ROWS)
    assert (last_copy(conn).path, conn.execute("FETCH c").fetchone()) == ("fast", (1,))


def test_an_empty_input_takes_no_transaction_id(conn):
    conn.execute("BEGIN")
    copy_in(conn, COPY, "")
    assert last_copy(conn).path == "fast"
    assert conn.execute("SELECT pg_current_xact_id_if_assigned()").fetchone() == (None,)


def test_a_cached_statement_runs_again(conn, folder):
    (folder / "rows").write_text(ROWS)
    conn.execute(f"""DO $$ BEGIN FOR n IN 1..8 LOOP
                     COPY t FROM '{folder}/rows' (FORMAT text) WHERE a % 2 = 0; END LOOP; END $$""")
    assert (last_copy(conn).path, count(conn)) == ("fast", 20000)


def test_serializable_transactions_notice_the_rows(conn, connect):
    other = connect()
    for session in (conn, other):
        session.execute("SET pg_haul.min_bytes = 0; BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert count(session) == 0
    for session in (conn, other):
        copy_in(session, COPY, ROWS)
        assert last_copy(session).path == "fast"
    conn.execute("COMMIT")
    with pytest.raises(psycopg.errors.SerializationFailure):
        other.execute("COMMIT")


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("program", ["exec yes 1", "echo 1; exec sleep 600"])
def test_a_timeout_cancels_the_load(conn, threads, program):
    with settings(conn, {"pg_haul.threads": threads}):
        outcome = run_copy(conn, f"COPY t (a) FROM PROGRAM '{program}'",
                           begin="SET LOCAL statement_timeout = 100")
    assert (outcome.error["sqlstate"], last_copy(conn).path, count(conn)) == ("57014", "fast", 0)


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("rows", [ROWS, ROWS + "bad\n", "1\tcut"], ids=["good", "bad", "cut"])
def test_a_client_that_gives_up_gets_stocks_error(conn, threads, rows):
    def give_up(enabled):
        conn.execute(f"SET pg_haul.enabled = {enabled}; SET pg_haul.threads = {threads}")
        conn.pgconn.exec_(COPY.encode())
        send_now(conn, rows)
        conn.pgconn.put_copy_end(b"changed my mind")
        while conn.pgconn.flush():
            pass
        result, = iter(conn.pgconn.get_result, None)
        return result.error_message

    assert give_up("off") == give_up("on") != b""
    assert (last_copy(conn).path, count(conn)) == ("fast", 0)


@pytest.mark.parametrize("min_bytes", [0, 1 << 20])
def test_a_slow_stream_is_not_waited_for(conn, connect, min_bytes):
    """Progress shows the rows that have arrived, and a bad row fails before the input ends."""
    watcher, pid = connect(), conn.info.backend_pid
    conn.execute(f"SET pg_haul.min_bytes = {min_bytes}")
    conn.pgconn.exec_(b"COPY t FROM STDIN WHERE a >= 1000")
    send_now(conn, ROWS)
    wait_for(watcher, f"""SELECT relid::regclass::text, command, type, bytes_processed,
                                 tuples_excluded, tuples_processed >= 3000
                          FROM pg_stat_progress_copy WHERE pid = {pid}""",
             ("t", "COPY FROM", "PIPE", len(ROWS), 1000, True))
    send_now(conn, "bad\tline\n")
    wait_for(watcher, f"SELECT count(*) FROM pg_stat_progress_copy WHERE pid = {pid}", (0,))
    conn.pgconn.put_copy_end()
    result, = iter(conn.pgconn.get_result, None)
    assert b"line 5001" in result.error_message
    assert last_copy(conn).path == "fast"


@pytest.mark.parametrize("origin", ["'{}'", "PROGRAM 'cat {}'"])
def test_an_after_trigger_sees_the_final_progress(conn, folder, origin):
    (folder / "rows").write_text(ROWS)
    conn.execute("""CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE NOTICE '%', (SELECT to_jsonb(p) FROM pg_stat_progress_copy AS p
                               WHERE pid = pg_backend_pid()); RETURN NULL; END $$;
        CREATE TRIGGER tell AFTER INSERT ON t EXECUTE FUNCTION tell()""")
    outcome = compare(conn, f"COPY t FROM {origin.format(folder / 'rows')} WHERE a % 5 > 0")
    assert '"tuples_processed": 4000' in outcome.notices[0]["message_primary"]


def test_table_statistics_count_live_and_dead_rows(conn):
    copy_in(conn, COPY, ROWS)
    conn.execute("BEGIN")
    copy_in(conn, COPY, ROWS)
    conn.execute("ROLLBACK; SELECT pg_stat_force_next_flush()")
    assert last_copy(conn).path == "fast"
    wait_for(conn, """SELECT n_tup_ins, n_live_tup, n_dead_tup FROM pg_stat_user_tables
                      WHERE relid = 't'::regclass""", (10000, 5000, 5000))


def test_the_lock_is_stocks(conn):
    conn.execute("BEGIN")
    copy_in(conn, COPY, ROWS)
    assert last_copy(conn).path == "fast"
    assert conn.execute("SELECT mode FROM pg_locks WHERE relation = 't'::regclass").fetchall() == [
        ("RowExclusiveLock",)]
