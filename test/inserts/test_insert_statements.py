"""Each kind of statement and of row reaches the table writer, and ends as without pg_haul."""

import pytest

from harness import compare, last_steps, settings, stored_tuples
from insert_steps import PAGES, STOCK, compare_large, stores
from load_checks import assert_sound

ROWS = 5000
SERIES = f"SELECT n, md5(n::text) AS note FROM generate_series(1, {ROWS}) AS n"
PARALLEL = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_table_scan_size": 0}


@pytest.fixture(autouse=True)
def tables(conn):
    conn.execute(f"""SET pg_haul.inserts = off; CREATE TABLE src AS {SERIES}; RESET pg_haul.inserts;
                     CREATE TABLE t (n int PRIMARY KEY, note text)""")


def assert_equals_source(conn, table):
    assert conn.execute(f"(TABLE {table} EXCEPT ALL TABLE src) UNION ALL "
                        f"(TABLE src EXCEPT ALL TABLE {table})").fetchall() == []


@pytest.mark.parametrize("table, script", [
    ("t", "PREPARE p (int) AS INSERT INTO t SELECT * FROM src WHERE n > $1; EXECUTE p (0)"),
    ("t", "DO $$ BEGIN INSERT INTO t TABLE src; END $$"),
    ("t", "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'INSERT INTO t TABLE src'; SELECT f()"),
    ("t", "CREATE VIEW v AS TABLE t; INSERT INTO v TABLE src"),
    ("t", "CREATE TABLE u (n int); CREATE RULE r AS ON INSERT TO u DO ALSO INSERT INTO t TABLE src;"
          "INSERT INTO u VALUES (1)"),
    ("t", "DO $$ BEGIN INSERT INTO t TABLE src; RAISE 'undo';"
          "EXCEPTION WHEN raise_exception THEN INSERT INTO t TABLE src; END $$"),
    ("made", "SELECT * INTO made FROM src"),
    ("made", "CREATE TEMP TABLE made AS TABLE src"),
    ("made", "CREATE TABLE made AS SELECT * FROM src ORDER BY -n"),
    ("made", "PREPARE p AS TABLE src; CREATE TABLE made AS EXECUTE p"),
    ("made", "EXPLAIN ANALYZE CREATE TABLE made AS TABLE src"),
    ("made", "CREATE MATERIALIZED VIEW made AS TABLE src"),
    ("made", "CREATE MATERIALIZED VIEW made AS TABLE src WITH NO DATA; CREATE INDEX ON made (n);"
             "REFRESH MATERIALIZED VIEW made"),
    ("made", "CREATE TABLE part AS TABLE src LIMIT 9; CREATE MATERIALIZED VIEW made AS TABLE part;"
             "CREATE UNIQUE INDEX ON made (n); TRUNCATE part; INSERT INTO part TABLE src;"
             "DELETE FROM part WHERE n < 10; REFRESH MATERIALIZED VIEW made; UPDATE src SET n = -n;"
             "TRUNCATE part; INSERT INTO part TABLE src;"
             "REFRESH MATERIALIZED VIEW CONCURRENTLY made"),
])
def test_a_statement_stores_its_rows_in_whole_pages(conn, table, script):
    conn.execute(script)
    assert [(step.object, step.method, step.rows) for step in last_steps(conn)
            if step.step == "store"] == [(table, PAGES, ROWS)]
    assert_equals_source(conn, table)
    assert conn.execute(f"SELECT * FROM verify_heapam('{table}')").fetchall() == []


@pytest.mark.parametrize("kind", ["TABLE", "MATERIALIZED VIEW"])
def test_a_parallel_plan_stays_parallel(conn, kind):
    conn.execute("""UPDATE src SET note = (SELECT string_agg(md5((n + i)::text), '')
                                           FROM generate_series(1, 200) AS i) WHERE n % 50 = 0""")
    with settings(conn, PARALLEL):
        plan = conn.execute(f"EXPLAIN ANALYZE CREATE {kind} made AS TABLE src").fetchall()
        assert "Gather" in plan[0][0] and stores(last_steps(conn)) == {PAGES: ROWS}
        if kind != "TABLE":
            conn.execute("REFRESH MATERIALIZED VIEW made")
            assert stores(last_steps(conn)) == {PAGES: ROWS}
    assert_equals_source(conn, "made")
    assert conn.execute("SELECT * FROM verify_heapam('made', check_toast => true)").fetchall() == []


def test_a_refreshed_view_has_frozen_rows_and_a_true_visibility_map(conn):
    conn.execute("CREATE MATERIALIZED VIEW made AS TABLE src; REFRESH MATERIALIZED VIEW made")
    assert conn.execute("""
        SELECT count(*) FROM generate_series(0, pg_relation_size('made') / 8192 - 1) AS b,
                             heap_page_items(get_raw_page('made', b::int))
        WHERE t_infomask & 768 = 768""").fetchone() == (ROWS,)
    assert conn.execute("SELECT pg_check_frozen('made') UNION ALL "
                        "SELECT pg_check_visible('made')").fetchall() == []


@pytest.mark.parametrize("count", [0, 1, 1100, 1500, 2500, ROWS])
def test_a_new_table_has_the_servers_order_and_no_empty_page(conn, count):
    conn.execute(f"CREATE TABLE made AS TABLE src LIMIT {count}")
    with settings(conn, {"pg_haul.inserts": "off"}):
        conn.execute(f"CREATE TABLE stock AS TABLE src LIMIT {count}")
    made, stock = (conn.execute(f"SELECT ctid, * FROM {name}").fetchall()
                   for name in ("made", "stock"))
    assert made == stock
    assert list(stored_tuples(conn, "made").values()) == list(stored_tuples(conn, "stock").values())


def test_the_sources_history_stays_behind(conn):
    """The source has locked, updated and frozen tuples, and some that lack the last column."""
    conn.execute("VACUUM FREEZE src")
    conn.execute("""ALTER TABLE src ADD extra int; ALTER TABLE t ADD extra int;
                    ALTER TABLE t DROP CONSTRAINT t_pkey;
                    UPDATE src SET extra = 1 WHERE n % 3 = 0;
                    SELECT FROM src WHERE n % 5 = 0 FOR UPDATE""")
    compare_large(conn, "INSERT INTO t TABLE src")
    conn.execute("TRUNCATE t; ALTER TABLE t ALTER extra SET NOT NULL")
    assert compare(conn, "INSERT INTO t TABLE src", path=None).error["sqlstate"] == "23502"


@pytest.mark.parametrize("table", [
    "CREATE TABLE t (LIKE src)",
    "CREATE TABLE t (LIKE src) PARTITION BY LIST (n); CREATE TABLE rest PARTITION OF t DEFAULT"],
    ids=["plain", "parted"])
def test_a_column_that_the_sources_tuples_lack_is_null_for_indexes_and_keys(conn, table):
    conn.execute(f"""
        ALTER TABLE src ADD extra int; CREATE TABLE parent (n int PRIMARY KEY); DROP TABLE t;
        {table}; CREATE INDEX ON t (extra); ALTER TABLE t ADD FOREIGN KEY (extra) REFERENCES parent;
        INSERT INTO t TABLE src; SET enable_seqscan = off""")
    assert stores(last_steps(conn)) == {PAGES: ROWS}
    assert conn.execute("SELECT count(*) FROM t WHERE extra IS NULL").fetchone() == (ROWS,)
    assert_sound(conn)


@pytest.mark.parametrize("method, target", [("pglz", "STORAGE EXTERNAL"),
                                            ("lz4", "COMPRESSION pglz")])
def test_a_key_that_fits_only_as_its_source_compressed_it_is_indexed(conn, method, target):
    """pglz gives up on a value whose first kilobyte has no repeat."""
    if method not in conn.execute("SELECT enumvals FROM pg_settings "
                                  "WHERE name = 'default_toast_compression'").fetchone()[0]:
        pytest.skip(f"the server has no {method}")
    start = "" if method == "pglz" else "".join(map(chr, range(256, 956)))
    conn.execute(f"""ALTER TABLE src ALTER note SET COMPRESSION {method};
                     UPDATE src SET note = '{start}' || repeat('x', 6000) WHERE n % 500 = 0;
                     ALTER TABLE t ALTER note SET {target}; CREATE INDEX ON t (note)""")
    compare_large(conn, "INSERT INTO t TABLE src")
    assert_sound(conn)


def test_a_late_null_gets_the_servers_error_unless_a_duplicate_precedes_it(conn):
    conn.execute("UPDATE src SET n = NULL WHERE n = 4000")
    error = compare(conn, "INSERT INTO t TABLE src", path=None).error
    assert error["sqlstate"] == "23502" and "context" not in error
    conn.execute("UPDATE src SET n = 3998 WHERE n = 3999")
    assert compare(conn, "INSERT INTO t SELECT * FROM src ORDER BY n",
                   path=None).error["sqlstate"] == "23505"


def test_a_duplicate_of_one_of_the_first_rows_gets_the_servers_error(conn):
    error = compare(conn, "INSERT INTO t TABLE src UNION ALL VALUES (9, ''), (3, '')",
                    path=None).error
    assert "(9)" in error["message_detail"] and "context" not in error


def test_expanded_values_are_flattened(conn):
    conn.execute("""
        ALTER TABLE t ADD list int[];
        CREATE FUNCTION filled(n int) RETURNS int[] STABLE LANGUAGE plpgsql AS $$
            DECLARE list int[] = '{}';
            BEGIN list[CASE n % 100 WHEN 0 THEN 30000 ELSE 2 END] = n; list[1] = 0; RETURN list; END
        $$""")
    compare_large(conn, "INSERT INTO t SELECT *, filled(n) FROM src")


@pytest.mark.parametrize("into, prepare", [
    ("INSERT INTO t", "DROP TABLE t; CREATE TABLE t (list int[])"),
    ("CREATE TABLE t AS", "DROP TABLE t")])
def test_a_short_expanded_value_gets_the_servers_header(conn, into, prepare):
    conn.execute("""CREATE FUNCTION single(n int) RETURNS int[] STABLE LANGUAGE plpgsql AS $$
                        DECLARE list int[] = '{}'; BEGIN list[1] = n; RETURN list; END $$""")
    compare_large(conn, f"{into} SELECT single(n) FROM src", prepare=prepare)


def test_a_table_without_columns(conn):
    conn.execute("CREATE TABLE none ()")
    compare_large(conn, "INSERT INTO none SELECT FROM src", table="none")


@pytest.mark.parametrize("query", [
    f"SELECT n + {ROWS}, note FROM t ORDER BY n",
    f"SELECT s.n + {ROWS}, (SELECT max(note) FROM t WHERE n >= s.n + {ROWS} - 9) FROM src AS s",
    f"SELECT n + {ROWS}, note_of(n + {ROWS} - 1) FROM src"])
def test_the_query_may_read_the_target_through_its_index(conn, query):
    conn.execute("""CREATE FUNCTION note_of(key int) RETURNS text STABLE LANGUAGE plpgsql
                        AS 'BEGIN RETURN (SELECT note FROM t WHERE n = key); END'""")
    compare_large(conn, f"INSERT INTO t {query}", prepare="INSERT INTO t TABLE src",
                  config={"enable_seqscan": "off", "maintenance_work_mem": "1MB"})
    assert_sound(conn)


def test_an_index_that_the_query_scans_is_not_rebuilt(conn):
    conn.execute("CREATE INDEX hashed ON t USING hash (note)")
    for query, method in (("TABLE src", "after the load"),
                          ("SELECT n, (SELECT count(*) FROM t WHERE note = s.note) FROM src AS s",
                           "row by row")):
        outcome = compare_large(conn, f"INSERT INTO t {query}",
                                begin="TRUNCATE t; SET LOCAL enable_seqscan = off")
        for run in (outcome, outcome.at_defaults):
            assert {step.method for step in run.steps if step.object == "hashed"} == {method}


@pytest.mark.parametrize("into, table, prepare", [
    ("INSERT INTO t", "t", ""), ("CREATE TABLE t AS", "t", "DROP TABLE t")])
def test_the_query_may_run_large_statements_in_subtransactions(conn, into, table, prepare):
    conn.execute("""
        CREATE TABLE side (LIKE t INCLUDING ALL);
        CREATE FUNCTION work(n int) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
            CREATE TABLE scratch AS TABLE src; DROP TABLE scratch;
            INSERT INTO side SELECT s.n + work.n * 10000 FROM src AS s;
            CREATE TABLE scratch AS SELECT 1 / (s.n - 4000) FROM src AS s; END $$;
        CREATE FUNCTION busy(n int) RETURNS text STABLE LANGUAGE plpgsql AS $$ BEGIN
            IF n % 1500 = 0 THEN PERFORM work(n); END IF; RETURN repeat('ran', 9);
            EXCEPTION WHEN division_by_zero THEN RETURN 'failed'; END $$""")
    compare_large(conn, f"{into} SELECT n, busy(n) FROM src", table=table, prepare=prepare)
    assert conn.execute("SELECT count(*) FROM t GROUP BY xmin").fetchall() == [(ROWS,)]


def test_a_partition_with_a_trigger_gets_the_rest_handed_back(conn):
    conn.execute("""
        DROP TABLE t; CREATE TABLE t (n int PRIMARY KEY, note text) PARTITION BY RANGE (n);
        CREATE TABLE early PARTITION OF t DEFAULT;
        CREATE TABLE late PARTITION OF t FOR VALUES FROM (4001) TO (4003);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.note = (SELECT count(*) FROM t WHERE n > 0); RETURN NEW; END $$;
        CREATE TRIGGER look BEFORE INSERT ON late FOR EACH ROW EXECUTE FUNCTION look()""")
    outcome = compare(conn, "INSERT INTO t TABLE src", path=None, config={"enable_seqscan": "off"})
    for run in (outcome, outcome.at_defaults):
        assert stores(run.steps) == {PAGES: 4000, STOCK: 1000}


@pytest.mark.parametrize("timing", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_foreign_keys_are_checked_in_bulk_and_the_first_bad_row_is_named(conn, timing):
    conn.execute(f"""CREATE TABLE parent (n int PRIMARY KEY); INSERT INTO parent SELECT n FROM src;
                     ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent {timing}""")
    outcome = compare_large(conn, "INSERT INTO t TABLE src")
    for run in (outcome, outcome.at_defaults):
        assert [step.method for step in run.steps if step.step == "foreign key"] == ["in bulk"]
    for missing in (4000, 3000, 9):
        conn.execute(f"TRUNCATE t; DELETE FROM parent WHERE n = {missing}")
        error = compare(conn, "INSERT INTO t TABLE src", path=None).error
        assert f"({missing})" in error["message_detail"]


@pytest.mark.parametrize("table", ["", """
    DROP TABLE t; CREATE TABLE t (n int PRIMARY KEY, note text) PARTITION BY RANGE (n);
    CREATE TABLE late PARTITION OF t DEFAULT;
    CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (3000);"""], ids=["plain", "parted"])
def test_explain_analyze_counts_as_without_pg_haul(conn, table):
    conn.execute(table + """
        CREATE TABLE parent (n int PRIMARY KEY); INSERT INTO parent SELECT n FROM src;
        ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES parent; ANALYZE src;
        CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER first BEFORE INSERT ON t EXECUTE FUNCTION nothing();
        CREATE TRIGGER last AFTER INSERT ON t EXECUTE FUNCTION nothing()""")
    plans = []
    for inserts in ("off", "on"):
        conn.execute(f"TRUNCATE t; SET pg_haul.inserts = {inserts}")
        plans.append(conn.execute("""EXPLAIN (ANALYZE, TIMING off, SUMMARY off, BUFFERS off)
                                     INSERT INTO t SELECT * FROM src WHERE n > 7""").fetchall())
    assert plans[1] == plans[0]
    steps = last_steps(conn)
    assert stores(steps) == {PAGES: ROWS - 7}
    assert [step.rows for step in steps if step.step == "trigger"] == [1, 1]


@pytest.mark.parametrize("libraries",
                         ["pg_haul, pg_stat_statements", "pg_stat_statements, pg_haul"])
def test_other_hooks_and_event_triggers_see_the_statements(new_cluster, libraries):
    conn = new_cluster({"shared_preload_libraries": libraries}).connect()
    conn.execute("""
        CREATE EXTENSION pg_haul; CREATE EXTENSION pg_stat_statements; CREATE TABLE seen (n bigint);
        CREATE FUNCTION count_rows() RETURNS event_trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO seen SELECT count(*) FROM made; END';
        CREATE EVENT TRIGGER count_rows ON ddl_command_end EXECUTE FUNCTION count_rows()""")
    for statement in (f"CREATE TABLE made AS {SERIES}", "INSERT INTO made TABLE made"):
        assert conn.execute(statement).rowcount == ROWS
        assert stores(last_steps(conn)) == {PAGES: ROWS}
        assert conn.execute("SELECT calls, rows FROM pg_stat_statements WHERE query ^@ %s",
                            (statement[:16],)).fetchall() == [(1, ROWS)]
    assert conn.execute("TABLE seen").fetchall() == [(ROWS,)]
