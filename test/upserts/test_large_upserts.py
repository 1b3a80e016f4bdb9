"""Upserts that outgrow memory, or whose new rows could take whole pages."""

import pytest

from harness import copy_in, last_steps, run_copy, settings
from load_checks import assert_sound
from loads import OpenCopy, wait_for
from upsert_oracle import LOCK, PAGES, Upsert, compare_upsert, conflict_counts, counts, value

COLUMNS = "(id int PRIMARY KEY, v text)"
PARTITIONED = f"""CREATE TABLE t {COLUMNS} PARTITION BY RANGE (id);
                  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1000);
                  CREATE TABLE high PARTITION OF t DEFAULT"""
COPY = "COPY t FROM STDIN (ON_CONFLICT 'update')"
LITTLE_MEMORY = {"work_mem": "64kB", "maintenance_work_mem": "1MB"}
ROWS, WIDTH = 3000, 200
FILL = f"INSERT INTO t SELECT n, repeat('o', {WIDTH}) FROM generate_series(0, {ROWS - 1}, 2) AS n"


def lines(letter):
    """Every key, in no order. With the letter o, the rows of FILL are unchanged."""
    return "".join(f"{n * 7919 % ROWS}\t{letter * WIDTH}\n" for n in range(ROWS))


def rows_in_pages(steps):
    return sum(step.rows for step in steps if (step.step, step.method) == ("store", PAGES))


@pytest.mark.parametrize("first, last", ["on", "no"])
def test_the_last_line_wins_over_one_of_an_earlier_batch(conn, first, last):
    conn.execute(f"CREATE TABLE t {COLUMNS}")
    results = compare_upsert(conn, Upsert("update", lines(first) + lines(last), prepare=[FILL]),
                             LITTLE_MEMORY, lock_at_defaults=True)
    assert [rows_in_pages(result.steps) for result in results] == [ROWS // 2, 0, ROWS // 2]
    assert results[0].counts["unchanged"] == ROWS // 2 * (last == "o")


def test_a_key_is_found_among_leaves_full_of_its_dead_versions(conn):
    conn.execute(f"CREATE TABLE t {COLUMNS}; CREATE INDEX ON t (v)")
    churn = """DO $$ BEGIN FOR n IN 1..900 LOOP UPDATE t SET v = n WHERE id = 2; END LOOP; END $$"""
    upsert = Upsert("update", "1\ta\n2\t900\n3\tc\n4\td\n", begin=churn,
                    prepare=["INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"])
    assert compare_upsert(conn, upsert)[-1].counts == counts(inserted=1, unchanged=3)


@pytest.mark.parametrize("table, begin, expected", [
    (f"CREATE TABLE t {COLUMNS}", "SELECT", 0),
    (f"CREATE TABLE t {COLUMNS}", "LOCK t IN SHARE UPDATE EXCLUSIVE MODE", 0),
    (f"CREATE TABLE t {COLUMNS}", f"SAVEPOINT s; {LOCK}; ROLLBACK TO s", 0),
    (f"CREATE TABLE t {COLUMNS}", f"{LOCK}; SAVEPOINT s", ROWS // 2),
    (f"CREATE UNLOGGED TABLE t {COLUMNS}", "LOCK t", ROWS // 2),
    (f"CREATE TEMP TABLE t {COLUMNS}", LOCK, ROWS // 2),
    ("", f"CREATE TABLE t {COLUMNS}", ROWS // 2),
    (PARTITIONED, LOCK, ROWS // 2),
    (PARTITIONED, "LOCK ONLY t", 0),
    (PARTITIONED, "LOCK high", 1000)])
def test_new_rows_take_whole_pages_only_where_nobody_else_can_write(conn, table, begin, expected):
    conn.execute(table)
    assert run_copy(conn, COPY, lines("n"), f"{begin}; {FILL}").rows == ROWS
    assert rows_in_pages(last_steps(conn)) == expected
    assert value(conn, "SELECT count(DISTINCT id) FROM t WHERE v LIKE 'n%'") == ROWS
    assert_sound(conn)


def test_a_trigger_may_catch_errors_and_upsert_while_rows_wait_on_disk(conn, folder):
    (folder / "inner").write_text("1\ta\n1\tb\n")
    conn.execute(f"""
        CREATE TABLE t {COLUMNS}; CREATE TABLE other {COLUMNS};
        CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            BEGIN COPY other FROM '{folder}/inner' (ON_CONFLICT 'update');
                  PERFORM 1 / (NEW.id % 200);
            EXCEPTION WHEN division_by_zero THEN END;
            RETURN NEW; END $$;
        CREATE TRIGGER act BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.id % 100 = 0)
            EXECUTE FUNCTION act();
        {FILL}""")
    with settings(conn, LITTLE_MEMORY):
        outcome = run_copy(conn, COPY, lines("x") + lines("n"), LOCK)
    assert (outcome.rows, outcome.notices) == (ROWS, [])
    assert conflict_counts(last_steps(conn)) == counts(ROWS // 2, ROWS // 2, skipped=ROWS)
    assert value(conn, "SELECT count(*) FROM t WHERE v LIKE 'n%'") == ROWS
    assert conn.execute("TABLE other").fetchall() == [(1, "b")]


def test_a_cancelled_upsert_leaves_no_row_and_no_file(conn, connect):
    conn.execute(f"CREATE TABLE t {COLUMNS}")
    loader = connect()
    with settings(loader, LITTLE_MEMORY):
        copy = OpenCopy(loader, COPY)
        files = f"SELECT count(*) FROM pg_ls_tmpdir() WHERE name LIKE 'pgsql_tmp{copy.pid}.%'"
        wait_for(lambda: copy.send(lines("n").encode()) or value(conn, files), "a temporary file")
        conn.execute(f"SELECT pg_cancel_backend({copy.pid})")
        assert copy.finish() == "57014"
    assert value(conn, files) == value(conn, "SELECT count(*) FROM t") == 0
    assert copy_in(loader, COPY, lines("n")) == ROWS


def test_waiting_rows_count_against_the_limit_on_temporary_files(conn):
    conn.execute(f"CREATE TABLE t {COLUMNS}")
    with settings(conn, {**LITTLE_MEMORY, "temp_file_limit": "64kB"}):
        assert run_copy(conn, COPY, lines("n") * 5).error["sqlstate"] == "53400"
    assert copy_in(conn, COPY, lines("n")) == ROWS
