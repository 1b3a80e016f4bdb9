"""Functions of the user's that run in the middle of a load, and what they may do there."""

import struct

import pytest

from harness import compare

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
    header = b"PGCOPY\n\377\r\n" + bytes(9)
    outcome = compare(conn, "COPY t FROM STDIN (FORMAT binary)", header + row)
    assert "column c" in str(outcome.error)
