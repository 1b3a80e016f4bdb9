"""COPY (query) TO, the order of rows and messages, and the statements that the server refuses."""

import pytest

from unloading import FORMATS, same_as_stock, unload


@pytest.fixture
def tables(conn):
    conn.execute("""
        CREATE TABLE t AS SELECT g, 's' || g AS s FROM generate_series(1, 3000) g;
        CREATE VIEW v AS TABLE t;
        CREATE MATERIALIZED VIEW filled AS TABLE t;
        CREATE MATERIALIZED VIEW unfilled AS TABLE t WITH NO DATA;
        CREATE SEQUENCE numbers;
        CREATE TABLE parted (g int) PARTITION BY RANGE (g);
        CREATE TABLE ruled (g int);
        CREATE RULE nothing AS ON INSERT TO ruled DO INSTEAD NOTHING;
        CREATE RULE more AS ON DELETE TO ruled DO ALSO DELETE FROM t;
        CREATE RULE tell AS ON UPDATE TO ruled DO INSTEAD NOTIFY someone;
        CREATE FUNCTION noisy(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
            'BEGIN IF n % 700 = 0 THEN RAISE NOTICE ''at %'', n; END IF; RETURN n; END'""")


def to_client_and_file(conn, folder, source, options="FORMAT text", **arguments):
    path = folder / "out"
    return [same_as_stock(conn, f"COPY {source} TO STDOUT ({options})", **arguments),
            same_as_stock(conn, f"COPY {source} TO '{path}' ({options})", path=path, **arguments)]


@pytest.mark.parametrize("query", [
    "SELECT s, g, g AS s FROM v ORDER BY g DESC",
    "SELECT FROM t",
    "SELECT 1 WHERE false",
    "VALUES (1, 'a', NULL), (2, '', 1.5)",
    "SELECT t, ROW(g, s), textout(s), 'unknown', pg_typeof(g), ARRAY[s] FROM t LIMIT 50",
    "SELECT array_append(array_fill(g, ARRAY[3]), 1), repeat(s, 30000) FROM t LIMIT 20",
])
def test_queries(conn, tables, folder, query):
    for name in FORMATS:
        to_client_and_file(conn, folder, f"({query})", f"FORMAT {name}")


def test_a_query_uses_the_printers(conn, tables, folder):
    for result in to_client_and_file(conn, folder, "(SELECT *, g / 3.0, now()::date FROM t)"):
        assert (result.rows, result.report.deferred_values) == (3000, 0)


def test_a_parallel_query(conn, tables):
    eager = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_table_scan_size": 0}
    assert same_as_stock(conn, "COPY (TABLE t ORDER BY g) TO STDOUT", eager).rows == 3000


def test_returning_writes_and_fires_triggers(conn, tables):
    conn.execute("""CREATE TABLE log (g int);
                    CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS
                        'BEGIN RAISE NOTICE ''% %'', TG_WHEN, NEW.g; RETURN NEW; END';
                    CREATE TRIGGER b BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION tell();
                    CREATE TRIGGER a AFTER INSERT ON log FOR EACH ROW EXECUTE FUNCTION tell()""")
    result = same_as_stock(conn, "COPY (INSERT INTO log VALUES (1), (2) RETURNING g) TO STDOUT",
                           prepare="TRUNCATE log")
    assert [event if isinstance(event, bytes) else event["message_primary"]
            for event in result.events] == ["BEFORE 1", b"1\n", "BEFORE 2", b"2\n",
                                            "AFTER 1", "AFTER 2"]
    assert conn.execute("SELECT count(*) FROM log").fetchone() == (2,)


@pytest.mark.parametrize("query", [
    "SELECT noisy(g) FROM t", "TABLE loud", "SELECT g::checked FROM t",
    "SELECT (SELECT noisy(g)) FROM t", "WITH w AS MATERIALIZED (TABLE loud) TABLE w"])
def test_notices_come_between_the_same_rows(conn, tables, query):
    conn.execute("""CREATE VIEW loud AS SELECT g FROM t WHERE noisy(g) > 0;
                    CREATE DOMAIN checked AS int CHECK (noisy(VALUE) > 0)""")
    result = same_as_stock(conn, f"COPY ({query}) TO STDOUT")
    assert result.events[699]["message_primary"] == "at 700"


@pytest.mark.parametrize("name", FORMATS)
def test_a_query_without_notices_sends_the_rows_before_its_error(conn, tables, name):
    conn.execute("""ALTER TABLE t ADD p point DEFAULT '(1,2)';
                    CREATE TABLE twice AS VALUES (150), (150)""")
    result = same_as_stock(conn, f"""COPY (SELECT *, (SELECT 1 FROM twice WHERE column1 = g) FROM t)
                                     TO STDOUT (FORMAT {name})""", fails=True)
    assert len(result.events) == 149


@pytest.mark.parametrize("style", ["ISO", "German"])
@pytest.mark.parametrize("bad_row", [1, 3, 2500])
def test_the_rows_before_an_error_are_written(conn, tables, folder, bad_row, style):
    source = f"(SELECT s, date '2000-01-01' + g, 1 / (g - {bad_row}) FROM t)"
    client, file = to_client_and_file(conn, folder, source, config={"DateStyle": style}, fails=True)
    assert client.data == file.file and len(client.events) == bad_row - 1


def test_a_query_that_changes_settings_is_printed_under_each(conn, tables, folder):
    source = """(SELECT timestamptz '2020-03-04 05:06Z', 1 / 3::float8, interval '1 day',
                        CASE g WHEN 1000 THEN set_config('TimeZone', 'Asia/Tokyo', true)
                               WHEN 1500 THEN set_config('extra_float_digits', '-5', true)
                               WHEN 2000 THEN set_config('IntervalStyle', 'postgres_verbose', true)
                        END FROM t)"""
    for result in to_client_and_file(conn, folder, source, "DELIMITER '@'"):
        assert (result.file or result.data).count(b"14:06:00+09") == 2001


def test_a_copy_can_run_inside_another(conn, tables, folder):
    conn.execute(f"""CREATE FUNCTION nested(n int) RETURNS int LANGUAGE plpgsql AS
                     $$ BEGIN COPY t TO '{folder}/inner'; RETURN n; END $$""")
    assert same_as_stock(conn, "COPY (SELECT nested(g) FROM t LIMIT 3) TO STDOUT").rows == 3
    assert (folder / "inner").read_bytes() == unload(conn, "COPY t TO STDOUT").data


def test_a_materialized_view_is_read_where_the_server_reads_it(conn, tables, major):
    same_as_stock(conn, "COPY filled TO STDOUT", fails=major < 18)


def test_a_partitioned_table_is_read_where_the_server_reads_it(conn, tables, major):
    same_as_stock(conn, "COPY parted TO STDOUT", fails=major < 19)


REFUSED = [
    "COPY v TO STDOUT", "COPY unfilled TO STDOUT", "COPY numbers TO STDOUT",
    "COPY v TO STDOUT (DELIMITER 'ab')", "COPY absent TO STDOUT",
    "COPY t (absent) TO STDOUT", "COPY t (g, g) TO STDOUT",
    "COPY t TO STDOUT (QUOTE 'x')", "COPY t TO STDOUT (FORMAT csv, FORCE_NULL (g))",
    "COPY t TO STDOUT (HEADER match)", "COPY t TO STDOUT (ENCODING 'absent')",
    "COPY t (g) TO STDOUT (FORMAT csv, FORCE_QUOTE (s))",
    "COPY (TABLE t) TO STDOUT (FORMAT csv, FORCE_QUOTE (absent))",
    "COPY (SELECT absent) TO STDOUT", "COPY (SELECT 1 / 0) TO STDOUT",
    "COPY (SELECT 1 INTO other) TO STDOUT", "COPY (DELETE FROM t) TO STDOUT",
    "COPY (INSERT INTO ruled VALUES (1)) TO STDOUT", "COPY (DELETE FROM ruled) TO STDOUT",
    "COPY (UPDATE ruled SET g = 1) TO STDOUT",
    "COPY (MERGE INTO t USING v ON true WHEN MATCHED THEN DELETE) TO STDOUT",
    "COPY (SELECT NULL::aclitem) TO STDOUT (FORMAT binary)",
    "COPY t TO 'relative'", "COPY t TO '{folder}'", "COPY t TO '{folder}/absent/out'",
]


def test_refusals_are_the_servers(conn, tables, folder):
    for statement in REFUSED:
        same_as_stock(conn, statement.format(folder=folder), fails=True, served=None)
    assert conn.execute("SELECT count(*) FROM t").fetchone() == (3000,)


def test_a_read_only_transaction_may_unload_but_not_write(conn, tables):
    config = {"default_transaction_read_only": "on"}
    same_as_stock(conn, "COPY t TO STDOUT", config)
    same_as_stock(conn, "COPY (DELETE FROM t RETURNING g) TO STDOUT", config, fails=True)
