"""COPY FROM in the binary format: broken input gets the stock server's errors."""

import random
import struct

import pytest

import harness

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
STATEMENT = "COPY t FROM STDIN (FORMAT binary)"
CHUNKS = [{"pg_haul.chunk_bytes": 64, "pg_haul.threads": 2}, {"pg_haul.threads": 0}]


def row(*values):
    return struct.pack(">h", len(values)) + b"".join(
        b"\xff" * 4 if value is None else struct.pack(">i", len(value)) + value for value in values)


def int4(number):
    return struct.pack(">i", number)


GOOD = b"".join(row(int4(n), b"text") for n in range(100))
BROKEN = {
    "empty": b"",
    "signature": b"PGCOPY\n\xff\n\n\0" + bytes(8) + TRAILER,
    "short header": HEADER[:13],
    "object identifiers": HEADER[:11] + int4(1 << 16) + int4(0) + TRAILER,
    "critical flag": HEADER[:11] + int4(1 << 20) + int4(0) + TRAILER,
    "short extension": HEADER[:15] + int4(50) + TRAILER,
    "too few fields": HEADER + GOOD + row(int4(1)) + GOOD + TRAILER,
    "too many fields": HEADER + GOOD + row(int4(1), b"", b"") + TRAILER,
    "negative count": HEADER + GOOD + b"\xff\xfe" + GOOD,
    "negative length": HEADER + GOOD + b"\0\2" + int4(-2) + GOOD,
    "huge length": HEADER + GOOD + b"\0\2" + int4(0x7fffffff) + GOOD,
    "length past the end": HEADER + GOOD + b"\0\2" + int4(100000) + GOOD,
    "short integer": HEADER + GOOD + row(b"\0\0\1", b"texts") + GOOD + TRAILER,
    "long integer": HEADER + GOOD + row(bytes(5), b"tex") + GOOD + TRAILER,
    "bad value, then bad length": HEADER + GOOD + b"\0\2" + int4(1) + b"x" + int4(-9),
    "invalid UTF-8": HEADER + GOOD + row(int4(1), b"te\xc3t") + GOOD + TRAILER,
    "NUL in text": HEADER + GOOD + row(int4(1), b"te\0t") + TRAILER,
    "data after the trailer": HEADER + GOOD + TRAILER + b"x",
    "two files": HEADER + GOOD + TRAILER + HEADER + GOOD + TRAILER,
}
ACCEPTED = {
    "no rows": (HEADER + TRAILER, 0),
    "no trailer": (HEADER + GOOD, 100),
    "half a trailer": (HEADER + GOOD + b"\xff", 100),
    "extension": (HEADER[:11] + int4(1) + int4(300) + bytes(300) + GOOD + TRAILER, 100),
}


@pytest.fixture
def table(conn):
    conn.execute("CREATE TABLE t (a int, b text)")


@pytest.mark.parametrize("name", BROKEN)
def test_broken_input_gets_the_servers_error(conn, table, folder, name):
    (folder / "in").write_bytes(BROKEN[name])
    for config in CHUNKS:
        assert harness.compare(conn, STATEMENT, BROKEN[name], config=config).error
    assert harness.compare(conn, f"COPY t FROM '{folder}/in' (FORMAT binary)").error


@pytest.mark.parametrize("name", ACCEPTED)
def test_odd_input_that_the_server_accepts(conn, table, name):
    data, rows = ACCEPTED[name]
    for config in CHUNKS:
        assert harness.compare(conn, STATEMENT, data, config=config).rows == rows


def test_data_after_the_trailer_is_noticed_in_a_later_message(conn, table):
    assert harness.compare(conn, STATEMENT, [HEADER + GOOD + TRAILER, b"x"]).error


def test_input_cut_off_at_every_byte_of_a_row(conn, table):
    last = row(int4(1), b"ab")
    for length in range(len(last) + 1):
        outcome = harness.compare(conn, STATEMENT, HEADER + GOOD + last[:length])
        assert (outcome.error is None) == (length in (0, 1, len(last)))


@pytest.mark.seeds(3)
def test_runs_of_rows_with_one_length_but_other_layouts(conn, seed):
    """The reader predicts that a row is laid out like the one before, and must notice when not."""
    rng = random.Random(seed)
    layouts = [row(b"ab", b"cd"), row(b"a", b"bcd"), row(None, b"abcd"), row(b"", b"abcd"),
               row(b"abcd", None), row(b"ab", b"c"), row(None, None)]
    rows = [layout for _ in range(60)
            for layout in [rng.choice(layouts)] * rng.choice([1, 8, 9, 10, 30, 1500])]
    conn.execute("CREATE TABLE t (a bytea, b bytea)")
    data = HEADER + b"".join(rows) + TRAILER
    with harness.settings(conn, {"pg_haul.min_bytes": 0,
                                 "pg_haul.chunk_bytes": rng.choice([1000, 30000, 1 << 20])}):
        assert harness.copy_in(conn, STATEMENT, data) == len(rows)
    report = harness.last_copy(conn)
    assert (report.path, report.deferred_values) == ("fast", 0) and report.deferred_rows <= 1
    assert harness.copy_out(conn, "COPY t TO STDOUT (FORMAT binary)") == data


@pytest.mark.seeds(3)
def test_damaged_bytes_have_the_servers_outcome(conn, seed):
    rng = random.Random(seed)
    conn.execute("""CREATE TABLE t AS SELECT g, g / 7.0::numeric(6, 2) AS n, g || 'é' AS s,
                           date '2000-01-01' + g AS d, ARRAY[g] AS a, g % 2 = 0 AS b,
                           time '01:02' AS t, jsonb_build_array(g) AS j, inet '10.1.2.3' AS i
                    FROM generate_series(1, 12) g""")
    sound = harness.copy_out(conn, "COPY t TO STDOUT (FORMAT binary)")
    for _ in range(25):
        data = bytearray(sound)
        data[rng.randrange(len(HEADER), len(data))] = rng.choice([0, 1, 0x7f, 0x80, 0xff])
        harness.compare(conn, STATEMENT, bytes(data), config=rng.choice(CHUNKS))
