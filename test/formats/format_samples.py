"""A table with every kind of value, and ways to compare tables and to catch a COPY's error."""

import gzip
import re
import subprocess

import psycopg
import pytest

from harness import ROOT, copy_in, last_copy

COMPRESSIONS = ("gzip", "zstd", "lz4")

# For each type, awkward values as SQL literals.
VALUES = {
    "bool": ["true", "false"],
    "int2": ["-32768", "32767"],
    "int4": ["-2147483648", "2147483647", "0"],
    "int8": ["-9223372036854775808", "9223372036854775807"],
    "float4": ["1.1", "-0", "NaN", "Infinity", "1e-45", "3.4028235e38"],
    "float8": ["0.1", "-0", "NaN", "-Infinity", "5e-324", "1.7976931348623157e308"],
    "numeric": ["0", "1.500", "NaN", "-Infinity", "-" + "123456789" * 12 + ".000000000000000001"],
    "numeric(15,2)": ["0", "-9999999999999.99", "0.01"],
    "numeric(38,20)": ["-999999999999999999.99999999999999999999", "0.00000000000000000001"],
    "numeric(70,5)": ["9" * 65 + ".99999", "-0.00001"],
    "numeric(3,-5)": ["99900000", "-100000", "0"],
    "numeric(2,6)": ["0.000099", "0"],
    "date": ["2024-02-29", "0001-01-01 BC", "1969-12-31", "5874897-12-31"],
    "time": ["00:00", "23:59:59.999999"],
    "timetz": ["12:00+05:30"],
    "timestamp": ["1969-12-31 23:59:59.999999", "4713-01-01 BC", "200000-01-01"],
    "timestamptz": ["2024-03-10 02:30:00.5-08", "0100-01-01 00:00+00"],
    "interval": ["1 year 2 mons -3 days 04:05:06.000007", "0", "-178000000 years"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "text": ["", "null", "NULL", '"\\/\b\f\n\r\t\x01\x1f\x7f', "é😀\u2028", "\\.", "long " * 3000],
    "varchar(5)": ["héllo", " "],
    "char(4)": ["é", ""],
    "bytea": ["", "\\x00ff22"],
    "json": ["null", '"null"', '{"a": 1,  "a":[1.50, "\\u0000"]}', "1e400"],
    "jsonb": ["null", '""', '{"k": [null, {"é": "\\n"}]}', "true", "[]"],
    "inet": ["10.0.0.1/8", "::1"],
    "mood": ["ok", 'so "so"'],
    "positive": ["7"],
    "pair": ['(1,"a ""b""")', "(,)"],
    "int4range": ["[1,5)", "empty"],
    "point": ["(1.5,-2)"],
    "bit(3)": ["101"],
    "int4[]": ["{}", "{1,NULL,-3}"],
    "float8[]": ["{NaN,1e+100,-Infinity}"],
    "bool[]": ["{t,f,NULL}"],
    "numeric(9,3)[]": ["{1.5,NULL}"],
    "text[]": ['{"","NULL",NULL,"a,b","{}","\\"\\\\","\n",é}'],
    "bytea[]": ['{"\\\\x00",NULL}'],
    "timestamptz[]": ['{"2024-01-01 00:00+00"}'],
    "uuid[]": ["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"],
    "jsonb[]": ['{"null","[1, 2]","\\"s\\""}', "{NULL,1}"],
    "mood[]": ["{ok,NULL}"],
    "box[]": ["{(1,1),(0,0);(3,3),(2,2)}"],
}

# What Arrow's types have no room for.
BEYOND_ARROW = {
    "int2[]": ["{{1,2},{3,NULL}}", "[0:1]={7,8}"],
    "json[]": ['{{1},{"[2]"}}'],
    "timestamp(3)": ["infinity", "-infinity", "294276-12-31"],
    "time(3)": ["24:00"],
    "numeric(5,1)": ["NaN"],
}


def create_every_type(conn, values):
    """Makes the table `source`, with a row of NULLs among the others, and an empty `target`."""
    columns = ", ".join(f'"{name}" {name}' for name in values)
    conn.execute(f"""
        CREATE TYPE mood AS ENUM ('ok', 'so "so"');
        CREATE TYPE pair AS (a int, b text);
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TABLE source ({columns});
        CREATE TABLE target (LIKE source)""")
    for row in range(max(map(len, values.values())) + 1):
        conn.execute(f"INSERT INTO source VALUES ({', '.join(['%s'] * len(values))})",
                     [column[row] if row < len(column) else None for column in values.values()])


def rows_of(conn, table):
    """Each row as the server prints it."""
    return sorted(row[0] for row in conn.execute(f"SELECT r::text FROM {table} AS r"))


def load(conn, statement, data=None):
    count = copy_in(conn, statement, data)
    assert last_copy(conn).path == "fast"
    return count


def refusal(call, *arguments):
    """The diagnostics of the server's error that the call raises."""
    with pytest.raises(psycopg.Error) as caught:
        call(*arguments)
    assert caught.value.sqlstate is not None, caught.value
    return caught.value.diag


def examples(page, language):
    """The code blocks in that language on a page of the manual."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def compress(method, data):
    if method == "gzip":
        return gzip.compress(data, 1)
    return subprocess.run([method, "-c"], input=data, capture_output=True, check=True).stdout


def decompress(method, data):
    return subprocess.run([method, "-dc"], input=data, capture_output=True, check=True).stdout
