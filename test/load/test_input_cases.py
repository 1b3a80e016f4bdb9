"""Inputs of the kinds that have broken other loaders."""

import pytest

from harness import compare, copy_in, last_copy
from load_inputs import KERNELS

CSV = "FORMAT csv"
BACKSLASH_CSV = "FORMAT csv, ESCAPE '\\'"
TEXT = "FORMAT text"


@pytest.fixture(params=[0, 2], ids=["alone", "threads"])
def tiny(request):
    return {"pg_haul.chunk_bytes": 64, "pg_haul.threads": request.param}


@pytest.fixture
def load(conn, tiny):
    """load(options, data) compares a load of two text columns in the smallest chunks."""
    conn.execute("CREATE TABLE t (a text, b text)")
    return lambda options, data, **config: compare(
        conn, f"COPY t FROM STDIN ({options})", data, config={**tiny, **config})


STRADDLERS = {
    "quoted newlines": (CSV, ',"a\nb\n\nc"\n'),
    "quoted CRLF": (CSV, ',"a\r\nb"\r\n'),
    "doubled quotes": (CSV, ',"""a"",""\n"""\n'),
    "quote in mid-field": (CSV, ',a"b,\nc"d\n'),
    "escaped quote": (BACKSLASH_CSV, ',"a\\"\nb"\n'),
    "escaped backslash before the closing quote": (BACKSLASH_CSV, ',"a\\\\"\n'),
    "CRLF": (TEXT, "\ta\r\n"),
    "escaped newline": (TEXT, "\ta\\\nb\n"),
    "backslashes": (TEXT, "\t\\\\\\\\\\t\\\\\n"),
    "numeric escapes": (TEXT, "\t\\303\\xa9\\101\n"),
    "multibyte": (TEXT, "\té€😀\n"),
}


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("case", STRADDLERS)
def test_a_construct_survives_a_border_at_every_offset(load, case, kernel):
    options, tail = STRADDLERS[case]
    rows = ["x" * length + tail for length in range(131)]
    data = "".join(rows + rows[::-1]).encode()
    config = {"pg_haul.kernel": kernel}
    assert load(options, data, **config).rows == 262
    # The line number of an error shows that the lines before it were counted as stock counts them.
    assert load(options, data + b"one field", **config).error["sqlstate"] == "22P04"


@pytest.mark.parametrize("options, tail", STRADDLERS.values(), ids=STRADDLERS)
def test_message_borders_mean_nothing(load, options, tail):
    data = ("x" + tail).encode() * 12
    assert load(options, [bytes([byte]) for byte in data]).rows == 12


@pytest.mark.parametrize("header", ["true", "match"])
def test_a_header_is_skipped_once(load, header):
    assert load(f"{CSV}, HEADER {header}", "a,b\n" * 500).rows == 499


@pytest.mark.parametrize("data", ["", "a,b", "a,b\n", "a\n1,2\n", "b,a\n1,2\n", "a,\n", "a,b,c\n",
                                  '"a","b\n"\n1,2\n', "\\.\n1,2\n", "\ufeffa,b\n1,2\n"])
@pytest.mark.parametrize("header", ["true", "match"])
def test_odd_headers(load, header, data):
    load(f"{CSV}, HEADER {header}", data)


@pytest.mark.parametrize("length", [1, 63, 64, 65, 5000])
@pytest.mark.parametrize("options, row", [(TEXT, "a\t{}"), (CSV, "a,{}"), (CSV, 'a,"{}\n"')])
def test_a_last_row_needs_no_newline(load, options, row, length):
    assert load(options, (row.format("y") + "\n") * 30 + row.format("z" * length)).rows == 31


@pytest.mark.parametrize("options, row", [(TEXT, "a\t{}\n"), (CSV, 'a,"{}"\n')])
def test_a_row_may_be_longer_than_the_whole_pool(load, options, row):
    long = row.format(("0123456789" * 9 + ("\n" if options == CSV else "\\n")) * 30_000)
    assert load(options, row.format("b") * 50 + long + row.format("c") * 50).rows == 101


@pytest.mark.parametrize("options, row", [(TEXT, "a\tb"), (CSV, "a,b")])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_end_marker_means_what_this_server_version_says(load, options, row, newline):
    for ending in ["\\.", "\\.\n", "\\.\n{row}\n", "\\.\n\udcff\0\n", "\\.x\n", "{row}\\.\n{row}\n",
                   "{row}\\.", "{row}\\.c\n", "{row}\\\\.\n", '"\\."\n', '{row}"\n\\.\n"\n',
                   "\\.{row}\n", "{row}\\"]:
        text = ("{row}\n" * 40 + ending).format(row=row).replace("\n", newline)
        print(repr(ending))
        load(options, text.encode(errors="surrogateescape"))


@pytest.mark.parametrize("option, row", [("DELIMITER '.'", "a.b"), ("DELIMITER '\\'", "a\\b"),
                                         ("QUOTE '.'", "a,b"), ("QUOTE '\\'", "a,b"),
                                         ("ESCAPE '.'", "a,b"), ("NULL '\\.'", "a,b")])
def test_the_end_marker_comes_before_what_its_bytes_otherwise_mean(load, option, row):
    load(f"{CSV}, {option}", f"{row}\n" * 40 + f"\\.\n\\.\n{row}\n")
    load(f"{CSV}, {option}", f"{row}\n" * 40 + f"\\.\n\\.,b\n{row}\n")


@pytest.mark.parametrize("first", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("second", ["\n", "\r\n", "\r"])
def test_line_ends_may_not_be_mixed(load, first, second):
    for options, row in [(TEXT, "a\tb"), (CSV, "a,b")]:
        outcome = load(options, (row + first) * 40 + (row + second) * 40)
        assert (outcome.error is None) == (first == second)


EDGE_VALUES = {
    "numeric": ["7000000000.000003", "0.00000", "-0", "10000.0001", "1e8", "NaN", "0.00000001"],
    "numeric(20,3)": ["7000000000.000003", "0.0005", "-0.0004", "9999.9995", "10000.1"],
    "numeric(5,-3)": ["499", "500", "12345678", "-1500.9"],
    "timestamp": ["4714-11-24 00:00:00 BC", "294276-12-31 23:59:59.999999", "0001-01-01 00:00:00",
                  "1999-12-31 23:59:59.999999", "0044-03-15 12:00:00 BC", "infinity", "-infinity"],
    "timestamp(2)": ["1999-12-31 23:59:59.995", "2000-01-01 00:00:00.005"],
    "timestamptz": ["2024-03-10 02:30:00", "2024-11-03 01:30:00", "1883-11-18 12:01:00",
                    "2500-03-14 02:30:00", "294276-12-31 23:59:59.999999+00", "infinity"],
}


@pytest.mark.parametrize("type", EDGE_VALUES)
def test_values_at_the_edges(conn, tiny, type):
    conn.execute(f"SET timezone = 'America/New_York'; CREATE TABLE t (v {type})")
    values = EDGE_VALUES[type] * 20
    assert compare(conn, "COPY t FROM STDIN", "\n".join(values), config=tiny).rows == len(values)


def test_the_widest_table(conn, tiny):
    conn.execute(f"CREATE TABLE t ({', '.join(f'c{n} int2' for n in range(1600))})")
    data = "".join(",".join("" if (row + n) % 7 == 0 and row else str(n) for n in range(1600))
                   + "\n" for row in range(20))
    assert compare(conn, f"COPY t FROM STDIN ({CSV})", data, config=tiny).rows == 20


def test_the_narrowest_rows_fill_a_page_to_its_tuple_limit(conn, tiny):
    conn.execute("CREATE TABLE t (a int)")
    assert compare(conn, f"COPY t FROM STDIN ({CSV})", "\n" * 2000, config=tiny).rows == 2000


def test_a_row_too_big_for_a_page_gets_stocks_error(conn, tiny):
    conn.execute("CREATE TABLE t (a text); ALTER TABLE t ALTER a SET STORAGE PLAIN")
    outcome = compare(conn, "COPY t FROM STDIN", "a\n" + "x" * 9000 + "\nb\n", config=tiny)
    assert outcome.error["sqlstate"] == "54000"


@pytest.mark.long
def test_a_table_crosses_the_segment_border_with_checksums_on(new_cluster):
    cluster, rows = new_cluster({"max_wal_size": "4GB"}), 1_200_000
    with cluster.connect() as conn:
        conn.execute("CREATE EXTENSION pg_haul; CREATE TABLE t (n int, pad char(1000))")
        copy_in(conn, "COPY t FROM STDIN", "".join(f"{n}\tx\n" for n in range(rows)))
        assert last_copy(conn).path == "fast"
        path = conn.execute("SELECT pg_relation_filepath('t')").fetchone()[0]
    cluster.crash()
    cluster.start()
    with cluster.connect() as conn:
        assert conn.execute("SELECT count(*), sum(n) FROM t WHERE pad = 'x'").fetchone() == (
            rows, rows * (rows - 1) // 2)
    cluster.stop()
    assert (cluster.datadir / f"{path}.1").stat().st_size > 0
    cluster.run("pg_checksums", "--check", cluster.datadir, as_server=True)
