"""How pg_haul is switched on and off, and what it says about each statement."""

import psycopg
import pytest

from harness import compare, copy_in, last_copy, run_copy
from load_inputs import KERNELS

COPY = "COPY t FROM STDIN"
ROWS = "".join(f"{n}\n" for n in range(50_000))


@pytest.fixture
def table(conn):
    conn.execute("CREATE TABLE t (a int)")


def prepared(cluster):
    conn = cluster.connect()
    conn.execute("CREATE TABLE t (a int); SET pg_haul.report = notice")
    return conn


def messages(outcome):
    return [notice["message_primary"] for notice in outcome.notices]


@pytest.mark.parametrize("setting", ["pg_haul.enabled", "pg_haul.allow"])
def test_switched_off_it_says_why(conn, table, setting):
    conn.execute(f"SET {setting} = off")
    assert copy_in(conn, COPY, ROWS) == 50_000
    report = last_copy(conn)
    assert (report.path, report.rows) == ("stock", 50_000) and setting in report.reason


def test_a_user_cannot_lift_the_administrators_ban(conn, connect, table):
    conn.execute("""CREATE ROLE banned LOGIN; GRANT INSERT ON t TO banned;
                    ALTER ROLE banned SET pg_haul.allow = off""")
    user = connect(user="banned")
    for setting in ("allow", "bypass_hooks"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            user.execute(f"SET pg_haul.{setting} = on")
    user.execute("SET pg_haul.enabled = on")
    copy_in(user, COPY, ROWS)
    assert last_copy(user).path == "stock"


@pytest.mark.parametrize("min_bytes", [0, 100, len(ROWS) - 1, len(ROWS), len(ROWS) + 1])
@pytest.mark.parametrize("from_file", [False, True])
def test_min_bytes_changes_no_result(conn, table, folder, min_bytes, from_file):
    (folder / "rows").write_text(ROWS)
    arguments = (f"COPY t FROM '{folder}/rows'", None) if from_file else (COPY, ROWS)
    assert compare(conn, *arguments, config={"pg_haul.min_bytes": min_bytes},
                   path="fast" if min_bytes < len(ROWS) else None).rows == 50_000


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("threads", [0, 1])
def test_last_copy_tells_how_the_load_ran(conn, table, kernel, threads):
    conn.execute(f"""SET pg_haul.kernel = {kernel}; SET pg_haul.threads = {threads};
                     SET pg_haul.chunk_bytes = 1024; SET pg_haul.min_bytes = 0""")
    copy_in(conn, COPY, ROWS)
    report = last_copy(conn)
    assert (report.path, report.rows, report.kernel, report.threads) == (
        "fast", 50_000, kernel, threads)


def test_last_copy_counts_what_the_server_converted(conn):
    conn.execute("CREATE TABLE t (a int, b point)")
    report = compare(conn, COPY, "1\t(1,2)\n2\t\\N\n" * 400).report
    assert (report.deferred_rows, report.deferred_values) == (0, 400)


def test_last_copy_tells_of_a_failed_load(conn, table):
    conn.execute("SET pg_haul.enabled = off")
    copy_in(conn, COPY, ROWS)
    conn.execute("SET pg_haul.enabled = on")
    assert run_copy(conn, COPY, ROWS + "bad\n").error is not None
    assert last_copy(conn).path == "fast"


def test_a_kernel_that_this_processor_lacks_is_refused(conn):
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        conn.execute(f"SET pg_haul.kernel = {'avx2' if 'neon' in KERNELS else 'neon'}")


def test_the_report_goes_where_it_is_sent(conn, table, server):
    def reported(level):
        conn.execute(f"SET pg_haul.report = {level}")
        start = len(server.log())
        notices = messages(run_copy(conn, COPY, ROWS))
        return [text[:18] for text in notices], "pg_haul: path=fast" in server.log()[start:]

    assert reported("off") == ([], False)
    assert reported("log") == ([], True)
    assert reported("notice") == (["pg_haul: path=fast"], False)


@pytest.mark.parametrize("how", ["LOAD", "session_preload_libraries"])
def test_it_works_without_shared_preloading(new_cluster, how):
    cluster = new_cluster({} if how == "LOAD" else {how: "pg_haul"}, preload=False)
    with prepared(cluster) as conn:
        conn.execute("LOAD 'pg_haul'" if how == "LOAD" else "SELECT")
        assert messages(run_copy(conn, COPY, ROWS))[0].startswith("pg_haul: path=fast")


def test_loaded_first_it_hides_nothing_from_other_hooks(new_cluster):
    with prepared(new_cluster({"shared_preload_libraries": "pg_haul, pg_stat_statements"})) as conn:
        conn.execute("CREATE EXTENSION pg_stat_statements")
        assert messages(run_copy(conn, COPY, ROWS))[0].startswith("pg_haul: path=fast")
        assert conn.execute("SELECT rows FROM pg_stat_statements WHERE query = %s",
                            [COPY]).fetchall() == [(50_000,)]


def test_behind_another_hook_it_warns_once_and_steps_aside(new_cluster):
    with prepared(new_cluster({"shared_preload_libraries": "pg_stat_statements, pg_haul"})) as conn:
        warning, report = run_copy(conn, COPY, ROWS).notices
        assert warning["severity_nonlocalized"] == "WARNING"
        assert "shared_preload_libraries" in str(warning) and "pg_haul.bypass_hooks" in str(warning)
        assert report["message_primary"].startswith("pg_haul: path=stock")
        assert messages(run_copy(conn, COPY, ROWS)) == [report["message_primary"]]
        conn.execute("SET pg_haul.bypass_hooks = on")
        assert messages(run_copy(conn, COPY, ROWS))[0].startswith("pg_haul: path=fast")
