"""Comparisons with the stock server for tables of one column."""

import struct
from collections import Counter

from harness import copy_out, last_copy, run_copy, settings, stored_tuples

FORMATS = {"text": "COPY t FROM STDIN", "binary": "COPY t FROM STDIN (FORMAT binary)"}
FAST = {"pg_haul.enabled": "on", "pg_haul.min_bytes": 0}
ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
SIGNATURE = b"PGCOPY\n\xff\r\n\0" + bytes(8)


def as_text(values):
    return "".join("\\N\n" if v is None else v.translate(ESCAPES) + "\n" for v in values).encode()


def as_binary(values):
    rows = (struct.pack(">hi", 1, -1 if v is None else len(v)) + (v or b"") for v in values)
    return SIGNATURE + b"".join(rows) + b"\xff\xff"


def binary_values(conn):
    """The table's values as the server sends them."""
    with conn.cursor(binary=True) as cursor:
        result = cursor.execute("SELECT v FROM t").pgresult
        return [result.get_value(row, 0) for row in range(result.ntuples)]


def check_loads(conn, statement, inputs):
    """Loads each input by itself, with and without pg_haul. Leaves the good rows in the table, and
    returns how many inputs failed and how many values or rows were handed to the server."""
    conn.execute("TRUNCATE t")
    with settings(conn, {"pg_haul.enabled": "off"}):
        expected = [run_copy(conn, statement, data) for data in inputs]
    wanted = all_tuples(conn)
    conn.execute("TRUNCATE t")
    deferred = 0
    with settings(conn, FAST):
        for data, outcome in zip(inputs, expected):
            ours = run_copy(conn, statement, data)
            assert ours == outcome, f"{ours} is not {outcome} for {data!r:.500}"
            report = last_copy(conn)
            assert report.path == "fast", report
            deferred += report.deferred_values + report.deferred_rows
    got = all_tuples(conn)
    assert got == wanted, f"only pg_haul: {list(got - wanted)[:3]}, stock: {list(wanted - got)[:3]}"
    return sum(outcome.error is not None for outcome in expected), deferred


def all_tuples(conn):
    return Counter(row for rows in stored_tuples(conn, "t").values() for row in rows)


def check_unloads(conn):
    """Unloads in both forms, and returns how many values were handed to the server."""
    deferred = 0
    for form in FORMATS:
        statement = f"COPY t TO STDOUT (FORMAT {form})"
        with settings(conn, {"pg_haul.enabled": "off"}):
            wanted = copy_out(conn, statement).split(b"\n")
        with settings(conn, FAST):
            got = copy_out(conn, statement).split(b"\n")
        for ours, stock in zip(got, wanted, strict=True):
            assert ours == stock, f"{ours!r:.500} is not {stock!r:.500}"
        report = last_copy(conn)
        assert report.path == "fast", report
        deferred += report.deferred_values
    return deferred


def check_both_ways(conn, values):
    """Loads valid values as text, unloads them, and loads them as binary. Returns how many were
    handed to the server in each of the three steps."""
    failed, as_read = check_loads(conn, FORMATS["text"], [as_text(values)])
    assert not failed, run_copy(conn, FORMATS["text"], as_text(values)).error
    as_written = check_unloads(conn)
    failed, as_received = check_loads(conn, FORMATS["binary"], [as_binary(binary_values(conn))])
    assert not failed
    return as_read, as_written, as_received
