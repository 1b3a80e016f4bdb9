"""Helpers put keys in the order that the server's operator classes give them.

The judge is amcheck, which holds each leaf and each descent to the operator class. The values are
those at which an order can go wrong, and few enough to tie often.
"""

import random
import uuid

import pytest

import harness

INTEGERS = [0, 1, -1, 127, 128, 255, 256, -128, -129, 32767, -32768]
FLOATS = ["NaN", "-NaN", "Infinity", "-Infinity", "0", "-0", "1e-45", "-1e-45", "3.4e38", "-3.4e38",
          "1", "-1", "1.5", "-1.5"]
STRINGS = ["", " ", "  ", "a", "a ", "a  b", "a\x01", "A", "b", "é", "z", "12345678", "12345678 ",
           "123456789", "12345678\x01", "1234567", "x" * 126, "x" * 127, "x" * 500, "x" * 500 + " "]
COMPRESSED = ["x" * 600, "x" * 600 + " ", "12345678" * 400, "a" + " " * 900]
MOMENTS = ["infinity", "-infinity", "2000-01-01", "1999-12-31", "2000-01-02", "4000-01-01 BC"]
UUIDS = [uuid.UUID(int=high << 64 | low) for high in (0, 1, 2**56, 2**63, 2**64 - 1)
         for low in (0, 255, 2**63)]

# A type, what follows the column's name in the index, and the values.
COLUMNS = {
    "smallint": ("smallint", "", INTEGERS),
    "int": ("int", "", [*INTEGERS, 2**31 - 1, -2**31]),
    "bigint": ("bigint", "", [*INTEGERS, 2**32, 2**63 - 1, -2**63]),
    "oid": ("oid", "", [0, 1, 2**31 - 1, 2**31, 2**32 - 1]),
    "bool": ("bool", "", ["t", "f"]),
    "money": ("money", "", INTEGERS),
    "float4": ("float4", "", FLOATS),
    "float8": ("float8", "", [*FLOATS, "1e308", "-5e-324"]),
    "date": ("date", "", MOMENTS),
    "time": ("time", "", ["00:00", "00:00:00.000001", "12:00", "24:00"]),
    "timestamp": ("timestamp", "", MOMENTS),
    "timestamptz": ("timestamptz", "", MOMENTS),
    "uuid": ("uuid", "", UUIDS),
    "bytea": ("bytea", "", [rf"\\x{digits}" for digits in
                            ("", "00", "0000", "00" * 8, "00" * 9, "7f",
                             "80", "ff" * 8, "ff" * 9)]),
    "text": ("text", 'COLLATE "C"', STRINGS),
    "varchar": ("varchar", 'COLLATE "POSIX"', STRINGS),
    "bpchar": ("bpchar", 'COLLATE "C"', STRINGS),
    "text pattern": ("text", "text_pattern_ops", STRINGS),
    "bpchar pattern": ("bpchar", "bpchar_pattern_ops", STRINGS),
    "compressed text": ("text", 'COLLATE "C"', STRINGS * 30 + COMPRESSED),
    "compressed bpchar": ("bpchar", 'COLLATE "C"', STRINGS * 30 + COMPRESSED),
    "numeric": ("numeric", "", ["NaN", "0", "0.0", "-1", "1e20", "1.00", "1"]),
    "inet": ("inet", "", ["::1", "10.0.0.0/8", "10.0.0.1", "255.0.0.0", "0.0.0.0/0"]),
    "name": ("name", "", STRINGS[:16]),
}
DIRECTIONS = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"]


def fill(conn, amcheck, rng, columns, indexes):
    """Loads an empty table and then a filled one, with NULLs in some of the rows."""
    if (any(column[0] == "bpchar" for column in columns)
            and conn.execute("SHOW debug_assertions").fetchone() == ("on",)):
        pytest.skip("_bt_truncate() asserts that equal keys have equal bytes, and these need not")
    conn.execute(f"""CREATE TABLE t ({", ".join(f"c{n} {c[0]}" for n, c in enumerate(columns))});
                     SET pg_haul.min_bytes = 0; SET pg_haul.threads = 2""")
    for index in indexes:
        print(index)
        conn.execute(f"CREATE INDEX ON t {index}")
    for count in (2500, 1500):
        harness.copy_in(conn, "COPY t FROM STDIN", "".join(
            "\t".join(r"\N" if rng.random() < 0.04 else str(rng.choice(values))
                      for _, _, values in columns) + "\n" for _ in range(count)))
        assert {step.method for step in harness.last_steps(conn) if step.step == "index"} == {
            "in one sorted pass" if count == 2500 else "in sorted batches"}
    amcheck(conn)


@pytest.mark.parametrize("name", COLUMNS)
def test_one_column_in_each_direction(conn, amcheck, name):
    rng = random.Random(name)
    first, second = rng.sample(DIRECTIONS[::2], 1) + rng.sample(DIRECTIONS[1::2], 1)
    column = COLUMNS[name]
    fill(conn, amcheck, rng, [column, COLUMNS["smallint"]],
         [f"(c0 {column[1]} {first})", f"(c1, c0 {column[1]} {second})"])


@pytest.mark.seeds(4)
def test_any_columns_together(conn, amcheck, seed):
    rng = random.Random(seed)

    # amcheck reports some keys that the toaster has compressed as missing, after stock COPY too.
    columns = [(column_type, options, [value for value in values if len(str(value)) < 200])
               for column_type, options, values in rng.choices(list(COLUMNS.values()), k=10)]
    print([column[0] for column in columns])

    def index():
        keys = ", ".join(f"c{n} {columns[n][1]} {rng.choice(DIRECTIONS)}"
                         for n in rng.sample(range(10), rng.randint(1, 4)))
        return f"({keys})" + rng.choice(["", "", f" INCLUDE (c{rng.randrange(10)})"])

    fill(conn, amcheck, rng, columns, [index() for _ in range(3)])


@pytest.mark.parametrize("options", [
    "locale = 'en'", "locale = 'und-u-ks-level1', deterministic = false"])
def test_a_collation_that_is_not_bytewise(conn, amcheck, options):
    if not conn.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").rowcount:
        pytest.skip("this server has no ICU")
    conn.execute(f"CREATE COLLATION words (provider = icu, {options})")
    fill(conn, amcheck, random.Random(0), [COLUMNS["compressed text"], COLUMNS["bool"]],
         ["(c0 COLLATE words)", "(c1, c0 COLLATE words DESC)"])


def test_an_operator_class_of_the_users_on_a_known_type(conn, amcheck):
    conn.execute("""
        CREATE FUNCTION backward(int, int) RETURNS int IMMUTABLE LANGUAGE sql
            RETURN btint4cmp($2, $1);
        CREATE OPERATOR CLASS backward FOR TYPE int USING btree AS OPERATOR 1 >, OPERATOR 2 >=,
            OPERATOR 3 =, OPERATOR 4 <=, OPERATOR 5 <, FUNCTION 1 backward(int, int)""")
    fill(conn, amcheck, random.Random(0), [COLUMNS["int"]], ["(c0 backward)"])


@pytest.mark.parametrize("column_type, first, second", [
    ("float8", "0", "-0"), ("float4", "NaN", "-NaN"), ("bpchar", "a", "a  "),
    ("text", "x" * 600, "x" * 600)])
def test_equal_keys_in_other_bytes_are_duplicates(conn, load, column_type, first, second):
    conn.execute(f"CREATE TABLE t (k {column_type} UNIQUE)")
    rows = [[n] for n in random.Random(0).sample(range(1, 10**6), 3000)]
    rows[1500], rows[2500] = [first], [second]
    assert load(rows).error["context"] == "COPY t, line 2501"
