"""Functions of the user's that run in the middle of a load, and what they may do there."""

import struct

import pytest

from harness import compare, last_copy, run_copy

BINARY_HEADER = b"PGCOPY\n\377\r\n" + bytes(9)

# Now and then, asks the index for a row that stock COPY has stored by then.
LOOK = """
CREATE FUNCTION look(n int) RETURNS boolean VOLATILE LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF n % 1500 = 0 THEN
        RAISE NOTICE 'found %', (SELECT count(*) FROM t WHERE a = n - 1200);
    END IF;
    RETURN true;
END $$;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE DOMAIN looking AS int CHECK (look(VALUE));
CREATE TYPE wrapped AS (n looking);
CREATE TYPE span AS RANGE (subtype = looking);
"""


@pytest.mark.parametrize("column, value, more", [
    ("int", "{}", "CREATE TRIGGER r AFTER INSERT ON t FOR EACH ROW WHEN (look(NEW.b)) "
                  "EXECUTE FUNCTION nothing()"),
    ("wrapped", "({})", ""),
    ("looking[]", "{{{}}}", ""),
    ("span", "[{},)", ""),
    ("span_multirange", "{{[{},)}}", ""),
], ids=["when", "composite", "array", "range", "multirange"])
def test_a_function_finds_earlier_rows_through_the_index(conn, column, value, more):
    conn.execute(f"{LOOK} CREATE TABLE t (a int PRIMARY KEY, b {column}); {more}")
    data = "".join(f"{n}\t{value.format(n)}\n" for n in range(1, 3100))
    assert compare(conn, "COPY t FROM STDIN", data).rows == 3099


@pytest.mark.parametrize("column, where", [
    ("int CHECK (a::looking > 0)", ""),
    ("int CHECK (a::text::looking > 0)", ""),
    ("int DEFAULT nextval('s')::int::looking", ""),
    ("int", "WHERE a::looking > 0"),
], ids=["check", "text", "default", "where"])
def test_a_cast_to_a_domain_finds_earlier_rows_through_the_index(conn, column, where):
    conn.execute(f"{LOOK} CREATE SEQUENCE s; CREATE TABLE t (a int PRIMARY KEY, b {column})")
    data = "".join(f"{n}\n" for n in range(1, 3100))
    outcome = compare(conn, f"COPY t (a) FROM STDIN {where}", data,
                      prepare="ALTER SEQUENCE s RESTART")
    assert outcome.notices[-1]["message_primary"] == "found 1"


@pytest.fixture
def hstore(conn):
    """Its operator #= fills a record, and is immutable, so it may stand in any expression."""
    conn.execute("CREATE EXTENSION hstore")
    yield
    conn.execute("DROP EXTENSION hstore CASCADE")


def require(major, since):
    if major < since:
        pytest.skip(f"this came with PostgreSQL {since}")


@pytest.mark.any_major
@pytest.mark.parametrize("since, more", [
    (15, "ADD CHECK (num_nulls(jsonb_populate_record(NULL::wrapped, jsonb_build_object('n', a)))"
         " = 0)"),
    (15, "ADD CHECK (num_nulls(record_in(textout('(' || a || ')'), 'wrapped'::regtype, -1)) = 0)"),
    (15, "ADD b int GENERATED ALWAYS AS ((NULL::wrapped #= hstore('n', int4out(a)::text)).n) "
         "STORED"),
    (16, "ADD CHECK (pg_input_is_valid(a::text, 'looking'))"),
    (17, "ADD CHECK (jsonb_populate_record_valid(NULL::wrapped, jsonb_build_object('n', a)))"),
    (17, "ADD CHECK (json_value(to_jsonb(a), '$' RETURNING looking) > 0)"),
], ids=["populate", "input", "operator", "valid input", "valid record", "json_value"])
def test_a_domain_that_is_checked_without_a_cast_finds_earlier_rows(
        conn, hstore, major, since, more):
    require(major, since)
    conn.execute(f"{LOOK} CREATE TABLE t (a int PRIMARY KEY); ALTER TABLE t {more}")
    outcome = compare(conn, "COPY t (a) FROM STDIN", "".join(f"{n}\n" for n in range(1, 3100)))
    assert outcome.notices[-1]["message_primary"] == "found 1"


@pytest.mark.parametrize("table", [
    "CREATE TABLE t (a int PRIMARY KEY); CREATE INDEX ON t (({0}))",
    "CREATE TABLE t (a int) PARTITION BY LIST (({0})); CREATE INDEX ON t (a);"
    "CREATE TABLE only_one PARTITION OF t DEFAULT",
], ids=["index", "partition key"])
def test_a_domain_in_a_key_finds_earlier_rows(conn, hstore, table):
    """The only partition of a table has no bound in which the key would show."""
    conn.execute(LOOK + table.format("(NULL::wrapped #= hstore('n', int4out(a)::text)).n"))
    outcome = compare(conn, "COPY t FROM STDIN", "".join(f"{n}\n" for n in range(1, 3100)))
    assert outcome.notices[-1]["message_primary"] == "found 1"


@pytest.mark.parametrize("since, source", [
    (15, "jsonb_to_record(jsonb_build_object('n', a)) AS r (n {})"),
    (15, "jsonb_populate_record(NULL::wrapped, jsonb_build_object('n', a)) AS r"),
    (17, "json_table(to_jsonb(a), '$' COLUMNS (n {} PATH '$')) AS r"),
], ids=["columns", "result", "json_table"])
@pytest.mark.parametrize("column", ["looking", "int"])
def test_only_such_a_domain_in_a_querys_source_keeps_its_rows_from_pages(
        conn, major, since, source, column):
    require(major, since)
    conn.execute(f"{LOOK} ALTER TYPE wrapped ALTER ATTRIBUTE n TYPE {column};"
                 "CREATE TABLE t (a int PRIMARY KEY)")
    outcome = compare(conn, "INSERT INTO t SELECT r.n FROM generate_series(1, 3099) AS a, "
                      + source.format(column), path=None)
    in_pages = "whole pages" in {step.method for step in outcome.steps}
    assert (in_pages, len(outcome.notices)) == ((True, 0) if column == "int" else (False, 2))


# Rows this wide fill pages long before they fill one of the server's batches.
PARTITIONS = """
CREATE TABLE t (a int PRIMARY KEY, b char(1500) DEFAULT '') PARTITION BY RANGE (a);
CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (MAXVALUE);
CREATE TABLE late PARTITION OF t DEFAULT;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION count_early() RETURNS bigint LANGUAGE sql SET enable_seqscan = off
    AS 'SELECT count(*) FROM early WHERE a >= 0';
CREATE FUNCTION tell(n int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS $$ BEGIN RAISE NOTICE '% finds %', n, count_early(); RETURN true; END $$;
CREATE FUNCTION tell_now(n int) RETURNS boolean VOLATILE LANGUAGE plpgsql AS $$ BEGIN
    RAISE NOTICE '% finds % of %', n, count_early(), (SELECT count(b) FROM early);
    RETURN true; END $$;
"""
AFTER_ROW = "CREATE TRIGGER r AFTER INSERT ON late FOR EACH ROW {} EXECUTE FUNCTION nothing();"


@pytest.mark.parametrize("min_bytes", [0, 3000])
@pytest.mark.parametrize("reader", [
    "ALTER TABLE late ADD CHECK (a = -1300 OR tell_now(a))",
    AFTER_ROW.format("WHEN (tell_now(NEW.a))"),
    "CREATE INDEX ON late (tell(a))",
    AFTER_ROW.format("") + "CREATE INDEX ON late (tell(a))",
], ids=["check", "when", "index", "index and trigger"])
def test_a_partition_that_is_opened_late_finds_what_it_would_in_stock(conn, reader, min_bytes):
    conn.execute(PARTITIONS + reader)
    data = "".join(f"{-n if n in (1300, 2100, 2900, 3700) else n}\n" for n in range(1, 4000))
    outcome = compare(conn, "COPY t (a) FROM STDIN", data,
                      config={"pg_haul.min_bytes": min_bytes, "pg_haul.chunk_bytes": 1024})
    assert outcome.notices[-1]["message_primary"].startswith("-3700 finds")


def test_the_first_rows_of_such_a_partition_find_the_indexes_complete(conn):
    """They also find the rows that stock COPY would still be holding; see extension.md."""
    conn.execute(PARTITIONS + "ALTER TABLE late ADD CHECK (tell_now(a)); SET pg_haul.min_bytes = 0")
    data = "".join(f"{-n if n in (1300, 1900) else n}\n" for n in range(1, 2000))
    notices = run_copy(conn, "COPY t (a) FROM STDIN", data).notices
    assert last_copy(conn).path == "fast"
    assert [notice["message_primary"] for notice in notices] == [
        "-1300 finds 1299 of 1299", "-1900 finds 1299 of 1299"]


def change_at_row(conn, table, setting, value):
    conn.execute(f"""
        CREATE FUNCTION change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM set_config('{setting}', '{value}', true); RETURN NEW; END $$;
        CREATE TRIGGER change BEFORE INSERT ON {table} FOR EACH ROW WHEN (NEW.a = 50)
            EXECUTE FUNCTION change()""")


@pytest.mark.parametrize("setting, value, column, spelling", [
    ("timezone_abbreviations", "Shifted", "timestamptz", "2024-01-02 03:04:05Z"),
    ("TimeZone", "Asia/Tokyo", "timestamptz", "2024-01-02 03:04:05"),
    ("DateStyle", "ISO, DMY", "date", "01/02/2024"),
    ("IntervalStyle", "sql_standard", "interval", "-1 day 02:00:00"),
    ("array_nulls", "off", "text[]", "{NULL}"),
])
def test_a_setting_that_a_trigger_changes_applies_from_the_next_row(
        conn, installation, setting, value, column, spelling):
    (installation.sharedir / "timezonesets/Shifted").write_text("Z 3600\nUTC 0\n")
    conn.execute(f"CREATE TABLE t (a int, b {column})")
    change_at_row(conn, "t", setting, value)
    outcome = compare(conn, "COPY t FROM STDIN", "".join(f"{n}\t{spelling}\n" for n in range(99)),
                      observe="SELECT DISTINCT b::text FROM t ORDER BY 1")
    assert len(outcome.observed) == 2


def test_a_changed_client_encoding_applies_to_binary_text(conn):
    conn.execute("CREATE TABLE t (a int, b text)")
    change_at_row(conn, "t", "client_encoding", "LATIN1")
    rows = b"".join(struct.pack("!hiii", 2, 4, n, 2) + "é".encode() for n in range(99))
    outcome = compare(conn, "COPY t FROM STDIN (FORMAT binary)", BINARY_HEADER + rows,
                      observe="SELECT DISTINCT b FROM t ORDER BY 1")
    assert len(outcome.observed) == 2


def test_a_default_follows_the_zone_that_a_partitions_trigger_sets(conn):
    conn.execute("""CREATE TABLE t (a int, b date DEFAULT current_date) PARTITION BY HASH (a);
                    CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
                    SET TimeZone = -12""")
    change_at_row(conn, "part", "TimeZone", "14")
    outcome = compare(conn, "COPY t (a) FROM STDIN", "".join(f"{n}\n" for n in range(99)),
                      observe="SELECT DISTINCT b FROM t ORDER BY 1")
    assert len(outcome.observed) == 2


def test_rows_that_need_no_server_follow_a_setting_that_an_earlier_row_changed(conn):
    conn.execute("""CREATE FUNCTION change() RETURNS boolean STABLE LANGUAGE plpgsql AS $$ BEGIN
                        PERFORM set_config('TimeZone', 'Asia/Tokyo', true); RETURN true; END $$;
                    CREATE DOMAIN changing AS int CHECK (change());
                    CREATE TABLE t (a timestamptz, b changing[])""")
    data = "".join(f"2024-01-02 03:04:05\t{b}\n" for b in (r"\N", "{1}", r"\N"))
    outcome = compare(conn, "COPY t FROM STDIN", data,
                      observe="SELECT DISTINCT a FROM t ORDER BY 1")
    assert len(outcome.observed) == 2


def test_a_load_within_a_binary_row_leaves_the_outer_parser_its_input(conn, folder):
    (folder / "inner").write_text("1\n")
    conn.execute(f"""
        CREATE TABLE other (a int);
        CREATE FUNCTION load_other() RETURNS boolean LANGUAGE plpgsql
            AS $$ BEGIN COPY other FROM '{folder}/inner'; RETURN true; END $$;
        CREATE DOMAIN loading AS int CHECK (load_other());
        CREATE TABLE t (a loading, b text, c int)""")

    # The last field is cut short, so the row goes to the server's parser, in several reads.
    row = struct.pack("!hiii", 3, 4, 7, 100_000) + b"x" * 100_000 + struct.pack("!ih", 4, 0)
    outcome = compare(conn, "COPY t FROM STDIN (FORMAT binary)", BINARY_HEADER + row)
    assert "column c" in str(outcome.error)
