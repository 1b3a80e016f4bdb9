"""HEADER with a number of lines, which came with PostgreSQL 19."""

import random

import pytest

from harness import compare

ROWS = "".join(f"{n},row {n}\n" for n in range(200))


@pytest.fixture(autouse=True)
def table(conn, major):
    if major < 19:
        pytest.skip("HEADER takes a number since PostgreSQL 19")
    conn.execute("CREATE TABLE t (a int, b text)")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("options, header", [
    ("FORMAT csv, HEADER 0", ""),
    ("FORMAT csv, HEADER 3", 'Report\n\n"two\nlines",b,c\n'),
    ("FORMAT csv, HEADER '2'", '"first\nof all"\n\\.\n'),
    ("DELIMITER ',', HEADER 2", "Report\nescaped \\\\\n"),
    ("FORMAT csv, HEADER 5000", "a long, long preface\n" * 5000),
], ids=["none", "quoted", "marker", "text", "long"])
def test_the_rows_after_the_header_are_not_left_to_the_server(conn, options, header, newline):
    statement, data = f"COPY t FROM STDIN ({options})", (header + ROWS).replace("\n", newline)
    outcome = compare(conn, statement, data)
    assert (outcome.rows, outcome.report.deferred_rows) == (200, 0)
    assert compare(conn, statement, data + "x,y").error["sqlstate"] == "22P02"


def test_a_header_too_long_to_hold_goes_to_the_servers_parser_with_the_rest(conn):
    outcome = compare(conn, "COPY t FROM STDIN (FORMAT csv, HEADER 17)",
                      ("x" * (1 << 20) + "\n") * 17 + ROWS)
    assert (outcome.rows, outcome.report.deferred_rows) == (200, 200)


@pytest.mark.seeds(4)
def test_odd_headers_are_read_as_stock_copy_reads_them(conn, folder, seed):
    rng = random.Random(seed)
    pieces = [b"h", b"1,a", b"1,a", b"", b'"', b'"\n"', b'"\r"', b"\\", b"\\.", b"\r", b"\xff"]
    for _ in range(12):
        newline = rng.choice([b"\n", b"\r\n"])
        lines = rng.choices(pieces, k=rng.randint(0, 4)) + [b"2,b"] * rng.choice([0, 1, 30])
        data = newline.join(lines) + rng.choice([b"", newline, newline + b"x,y"])
        (folder / "input").write_bytes(data)
        source = rng.choice(["STDIN", f"'{folder}/input'"])
        statement = (f"COPY t FROM {source} (FORMAT {rng.choice(['csv', 'text'])}, "
                     f"DELIMITER ',', HEADER {rng.randint(2, 5)})")
        print(statement, data)
        compare(conn, statement, data if source == "STDIN" else None,
                config={"pg_haul.chunk_bytes": rng.choice([64, 1 << 20])})
