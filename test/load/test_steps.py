"""haul.last_steps() says what each step of the last COPY did, and why it was not faster."""

import pytest

from harness import compare, copy_in, copy_out, last_copy, last_steps, run_copy

ROWS = 150_000  # More than 16 times pg_haul.min_bytes, so that default settings go all the way.
NOTHING = "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"


def numbered(count=ROWS):
    return "".join(f"{n}\t{n % 7}\n" for n in range(count))


def summary(conn):
    """Each step without its time, and with only whether it has a reason."""
    return [(s.step, s.object, s.method, s.reason is not None, s.rows) for s in last_steps(conn)]


def step(conn, kind):
    found, = (one for one in last_steps(conn) if one.step == kind)
    return found


def test_a_bare_table_takes_the_fastest_method_of_every_step(conn):
    conn.execute("CREATE TABLE t (a int, b int)")
    copy_in(conn, "COPY t FROM STDIN", numbered())
    assert summary(conn) == [("parse", "t", "vectorized", False, ROWS),
                             ("convert", "t", "vectorized", False, ROWS),
                             ("store", "t", "whole pages", False, ROWS)]
    assert all(one.milliseconds > 0 for one in last_steps(conn))


def test_every_kind_of_step_is_listed_in_order_with_its_object_and_rows(conn):
    conn.execute(f"""{NOTHING}
        CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TABLE t (
            a int PRIMARY KEY, price money, d positive CONSTRAINT known REFERENCES parent,
            body text, id serial, day date DEFAULT current_date,
            twice int GENERATED ALWAYS AS (2 * a) STORED, CONSTRAINT sane CHECK (a >= 0))
            PARTITION BY RANGE (a);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (50);
        CREATE TABLE high PARTITION OF t DEFAULT;
        CREATE TRIGGER done AFTER INSERT ON t EXECUTE FUNCTION nothing();
        SET pg_haul.min_bytes = 0""")
    data = "".join(f"{n}\t1.50\t1\t{'long' * 900 * (n < 3)}\n" for n in range(100))
    copy_in(conn, "COPY t (a, price, d, body) FROM STDIN WHERE a < 90", data)
    assert summary(conn) == [
        ("parse", "t", "vectorized", False, 100), ("convert", "t", "vectorized", False, 100),
        ("convert", "price", "server's function", True, 100),
        ("default", "day", "once", False, 90), ("default", "id", "row by row", True, 100),
        ("default", "twice", "row by row", True, 90), ("check", "WHERE", "row by row", True, 100),
        ("check", "d", "vectorized", False, 100), ("check", "sane", "row by row", True, 90),
        ("route", "t", "row by row", True, 90), ("store", "t", "whole pages", False, 90),
        ("toast", "t", "in bulk", False, 3), ("index", "t_pkey", "in one sorted pass", False, 90),
        ("foreign key", "known", "in bulk", False, 90), ("trigger", "done", "once", False, 1)]


@pytest.mark.parametrize("change, method, cause", [
    ("CREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION nothing()",
     "row by row", "BEFORE ROW"),
    ("ALTER TABLE t ADD c int DEFAULT moving()", "row by row", "a default calls"),
    ("ALTER TABLE t ADD CHECK (moving() = 1)", "multi-insert", "CHECK"),
    ("ALTER TABLE t ADD CHECK (moving() = 1), ADD c float8 DEFAULT random()",
     "row by row", "CHECK"),
    ("ALTER TABLE t ADD c text, ALTER c SET STORAGE PLAIN", "multi-insert", "STORAGE PLAIN"),
    ("SET pg_haul.min_bytes = '1GB'", "multi-insert", "pg_haul.min_bytes"),
])
def test_the_reason_names_what_keeps_rows_from_whole_pages(conn, change, method, cause):
    conn.execute(f"""{NOTHING} CREATE TABLE t (a int PRIMARY KEY, b int);
        CREATE FUNCTION moving() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 1; END'; {change}""")
    copy_in(conn, "COPY t (a, b) FROM STDIN", numbered(20_000))
    store, index = step(conn, "store"), step(conn, "index")
    assert (store.method, store.rows, cause in store.reason) == (method, 20_000, True)
    assert (index.method, index.rows, index.reason) == ("row by row", 20_000, store.reason)


def test_a_thousand_partitions_make_a_short_list(new_cluster):
    conn = new_cluster({"max_locks_per_transaction": 256}).connect()
    conn.execute(f"CREATE EXTENSION pg_haul; {NOTHING}"
                 "CREATE TABLE t (a int, b int) PARTITION BY RANGE (a)")
    conn.execute("".join(f"CREATE TABLE p{n} PARTITION OF t (CONSTRAINT own{n} CHECK (b >= 0))"
                         f" FOR VALUES FROM ({n * 20}) TO ({n * 20 + 20});" for n in range(1000)))
    conn.execute("""CREATE INDEX by_b ON t (b); SET pg_haul.min_bytes = 0;
                    CREATE TRIGGER r BEFORE INSERT ON p0 FOR EACH ROW EXECUTE FUNCTION nothing()""")
    copy_in(conn, "COPY t FROM STDIN", numbered(20_000))
    steps = summary(conn)
    assert len(steps) < 25
    assert {one for one in steps if one[0] in ("store", "index")} == {
        ("store", "p1 and 998 more", "whole pages", False, 19_980),
        ("store", "p0", "row by row", True, 20),
        ("index", "by_b", "in one sorted pass", False, 19_980),
        ("index", "by_b", "row by row", True, 20)}
    assert sum(one[4] for one in steps if one[0] == "check") == 20_000


def test_constraints_that_share_a_row_count_once_for_all_partitions(conn):
    checks = "".join(f", CONSTRAINT c{n:02} CHECK (b >= -{n})" for n in range(14))
    conn.execute(f"CREATE TABLE t (a int, b int{checks}) PARTITION BY HASH (a)")
    for n in range(5):
        conn.execute(f"CREATE TABLE p{n} PARTITION OF t FOR VALUES WITH (MODULUS 5, REMAINDER {n})")
    copy_in(conn, "COPY t FROM STDIN", numbered(20_000))
    assert [step.object for step in last_steps(conn) if step.step == "check"][10:] == [
        "c10", "c11 and 2 more"]


def test_a_failed_copy_shows_how_far_it_came(conn):
    conn.execute("CREATE TABLE t (a int, b int CHECK (a < 100000))")
    assert run_copy(conn, "COPY t FROM STDIN", numbered()).error["sqlstate"] == "23514"
    assert step(conn, "store").rows == 100_000


def test_a_copy_within_a_trigger_does_not_hide_the_outer_one(conn):
    conn.execute("""CREATE TABLE t (a int, b int); CREATE TABLE other (a int);
        CREATE FUNCTION more() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN COPY other FROM PROGRAM 'seq 3'; RETURN NULL; END $$;
        CREATE TRIGGER more AFTER INSERT ON t EXECUTE FUNCTION more()""")
    compare(conn, "COPY t FROM STDIN", numbered(5))
    assert (step(conn, "store").object, step(conn, "store").rows) == ("t", 5)


def test_a_statement_that_is_handed_back_is_one_step(conn):
    conn.execute("CREATE TABLE t (a int, b int); SET pg_haul.enabled = off")
    copy_in(conn, "COPY t FROM STDIN", numbered(5))
    assert last_steps(conn) == [("store", "t", "stock COPY", "pg_haul.enabled is off", 5, None)]


def test_an_unload_lists_the_columns_that_the_server_prints(conn):
    conn.execute("CREATE TABLE t AS SELECT n, point(n, n) AS at FROM generate_series(1, 50) AS n")
    copy_out(conn, "COPY t TO STDOUT")
    assert summary(conn) == [("convert", "t", "vectorized", False, 50),
                             ("convert", "at", "server's function", True, 50)]


def test_the_objects_of_1_0_work_until_the_extension_is_updated(server, database):
    with server.connect(database) as conn:
        conn.execute("DROP EXTENSION pg_haul; CREATE EXTENSION pg_haul VERSION '1.0';"
                     "CREATE TABLE t (a int, b int) USING haul_blackhole")
        copy_in(conn, "COPY t FROM STDIN", numbered(5))
        assert last_copy(conn)[:3] == ("fast", None, 5)
        assert conn.execute("SELECT FROM haul.stats, haul.formats").rowcount > 0
        assert conn.execute("SELECT to_regproc('haul.last_steps')").fetchone() == (None,)
        conn.execute("ALTER EXTENSION pg_haul UPDATE")
        assert step(conn, "store").method == "discarded"


def parsed_by_server(outcome):
    return sum(step.rows for step in outcome.steps if step.method == "server's parser")


@pytest.mark.parametrize("source", ["STDIN", "'{}/input'"], ids=["client", "file"])
@pytest.mark.parametrize("last", ["1,2\n", "1,2,3\n", '1,"x\ny"\n'], ids=["good", "extra", "bad"])
def test_short_values_that_pg_haul_cannot_convert_go_to_the_servers_parser(conn, folder, source,
                                                                           last):
    conn.execute("CREATE TABLE t (a xid8 PRIMARY KEY, b money)")
    data = "".join(f'{n + 2},"{n}.50{chr(10) * (n % 7 == 0)}"\n' for n in range(100_000)) + last
    (folder / "input").write_text(data)
    outcome = compare(conn, f"COPY t FROM {source.format(folder)} (FORMAT csv)",
                      data if source == "STDIN" else None)
    assert outcome.rows == (100_001 if last == "1,2\n" else None)
    assert 40_000 < parsed_by_server(outcome) < 100_000


def test_rows_go_to_the_servers_parser_only_while_most_are_skipped(conn):
    if conn.info.server_version < 170000:
        pytest.skip("ON_ERROR came with PostgreSQL 17")
    conn.execute("CREATE TABLE t (a int, b int)")
    outcome = compare(conn, "COPY t FROM STDIN (ON_ERROR ignore)",
                      "none\t1\n" * 200_000 + numbered(300_000))
    assert outcome.rows == 300_000
    assert 100_000 < parsed_by_server(outcome) < 300_000


@pytest.mark.parametrize("limit", [30_000, 30_007])
def test_reject_limit_names_its_row_among_those_that_the_servers_parser_skips(conn, limit):
    if conn.info.server_version < 180000:
        pytest.skip("REJECT_LIMIT came with PostgreSQL 18")
    conn.execute("CREATE TABLE t (a int, b int)")
    outcome = compare(conn, f"COPY t FROM STDIN (ON_ERROR ignore, REJECT_LIMIT {limit})",
                      ("none\t1\n" * 40 + "1\t1\n") * 1000, config={"pg_haul.threads": 0})
    assert f"REJECT_LIMIT ({limit})" in str(outcome.error)
    assert last_copy(conn).deferred_rows > 10_000


@pytest.mark.parametrize("size, method", [(255, "server's parser"), (256, "vectorized")])
def test_only_the_shortest_inputs_go_to_the_servers_parser(conn, folder, size, method):
    conn.execute("CREATE TABLE t (id serial PRIMARY KEY, note text CHECK (note <> ''))")
    (folder / "input").write_text("one\n" + "x" * (size - 5) + "\n")
    outcome = compare(conn, f"COPY t (note) FROM '{folder}/input'",
                      prepare="ALTER SEQUENCE t_id_seq RESTART")
    assert [(one.method, one.rows) for one in outcome.at_defaults.steps if one.step == "parse"] == [
        (method, 2)]
    assert parsed_by_server(outcome) == 0


def test_a_short_input_ends_at_a_marker_on_the_row_after_its_header(conn):
    """Before PostgreSQL 18 the marker ends a client's data there, and since then it is an error."""
    conn.execute("CREATE TABLE t (a int, b text)")
    outcome = compare(conn, "COPY t FROM STDIN (HEADER)", "a\tb\n1\tv\\.\n2\tw\n")
    assert outcome.error if conn.info.server_version >= 180000 else outcome.rows == 1
