"""Values that are very long, or that expand a great deal, load and unload as with stock COPY."""

import pytest

from harness import compare, copy_out, last_copy, last_steps, settings


def left_to_server(conn):
    return sum(step.rows for step in last_steps(conn) if step.method == "server's function")


@pytest.mark.parametrize("options, field, end", [
    ("FORMAT csv", '"' + 'x""\n' * 100_000 + '"', "\n"),
    ("FORMAT csv, ESCAPE '!'", '"' + 'x!"!!\r\n' * 70_000 + '"', "\r\n"),
    ("FORMAT text", r"\\\tx\101" * 70_000, "\n")], ids=["csv", "escapes", "text"])
@pytest.mark.parametrize("fault", ["", "later row", "same row"])
def test_a_line_with_more_quotes_or_escapes_than_are_listed(conn, options, field, end, fault):
    conn.execute("CREATE TABLE t (a text, b text, c text, d int)")
    null, delimiter = ("", ",") if "csv" in options else (r"\N", "\t")
    rows = [["x", "y", "z", "1"], ["plain", field, null, "2"] + ["extra"] * (fault == "same row"),
            ["x", null, "z", "bad" if fault == "later row" else "3"]]
    outcome = compare(conn, f"COPY t FROM STDIN ({options})",
                      "".join(delimiter.join(row) + end for row in rows))
    assert (outcome.rows, outcome.report.deferred_rows) == (None if fault else 3, 0)


def test_padding_beyond_a_helpers_allowance_is_left_to_the_server(conn):
    conn.execute("CREATE TABLE t (a char(2000)[] COMPRESSION pglz)")
    outcome = compare(conn, "COPY t FROM STDIN", ("{" + ",".join("x" * 50) + "}\n") * 100)
    assert outcome.rows == 100 and 0 < left_to_server(conn) < 100


@pytest.mark.parametrize("source", ["t", "(TABLE t)"])
def test_digits_beyond_a_helpers_allowance_are_printed_by_the_server(conn, folder, source):
    conn.execute("CREATE TABLE t AS SELECT n * 1e100000 AS a FROM generate_series(1, 400) AS n")
    with settings(conn, {"pg_haul.enabled": "off"}):
        expected = copy_out(conn, f"COPY {source} TO STDOUT")
    conn.execute(f"COPY {source} TO '{folder}/out'")
    assert last_copy(conn).path == "fast" and 0 < left_to_server(conn) < 400
    assert (folder / "out").read_bytes() == expected
