"""Workbooks that dump writes, as openpyxl, LibreOffice and a load read them."""

import resource
import signal
from datetime import date, datetime, time

import pytest

from workbooks import book_of, need_openpyxl, resaved_by_libreoffice, saved

# A column's type, a value, and what a sheet is to hold for that value.
CELLS = [
    ("int", "-7", -7), ("bigint", "999999999999999", 999999999999999),
    ("bigint", "1000000000000001", "1000000000000001"), ("numeric", "12.50", 12.5),
    ("numeric", "0.07", 0.07), ("numeric", "0.1234567890123456", "0.1234567890123456"),
    ("numeric", "NaN", "NaN"), ("float8", "1.5e+300", 1.5e300), ("real", "0.1", 0.1),
    ("float8", "0.30000000000000004", "0.30000000000000004"), ("float8", "-Infinity", "-Infinity"),
    ("bool", "f", False), ("date", "1900-03-01", datetime(1900, 3, 1)),
    ("date", "1899-12-31", "1899-12-31"), ("date", "2024-01-01 BC", "2024-01-01 BC"),
    ("date", "10000-01-01", "10000-01-01"), ("date", "infinity", "infinity"),
    ("time", "23:59:59.5", time(23, 59, 59, 500000)), ("time", "24:00:00", "24:00:00"),
    ("timestamp", "2024-02-29 01:02:03.456", datetime(2024, 2, 29, 1, 2, 3, 456000)),
    ("timestamp", "2024-02-29 01:02:03.4567", "2024-02-29 01:02:03.4567"),
    ("timestamp", "2024-02-28 01:02:03 BC", "2024-02-28 01:02:03 BC"),
    ("interval", "1 day", "1 day"), ("text", None, None), ("text", "=1+1", "=1+1"),
    ("text", "007", "007"), ("text", " a\n<&>😀 ", " a\n<&>😀 "),
    ("text", "<r><t>a</t></r>", "<r><t>a</t></r>"), ("text", "x" * 32767, "x" * 32767)]


def dump_cells(desk, cells):
    columns = ", ".join(f"c{n} {cell[0]}" for n, cell in enumerate(cells))
    desk.conn.execute(f"CREATE TABLE source ({columns}); CREATE TABLE t (LIKE source)")
    with desk.conn.cursor().copy("COPY source FROM STDIN") as copy:
        copy.write_row([cell[1] for cell in cells])
    return desk.run("dump", "-t", "source", "-o", "out.xlsx", "--format-option", "sheet=Cells").said


def test_openpyxl_reads_each_value_whole(desk):
    said = dump_cells(desk, CELLS)
    header, values = need_openpyxl().load_workbook(desk.folder / "out.xlsx")["Cells"].rows
    assert [cell.value for cell in header] == [f"c{n}" for n in range(len(CELLS))]
    assert [cell.value for cell in values] == [cell[2] for cell in CELLS]
    assert "f" not in {cell.data_type for cell in values}
    assert 'column "c2": 1 value is written as text' in said and '"c1"' not in said


def test_a_load_reads_back_what_was_dumped(desk):
    texts = ["", "_x0041_", "_x005F_x0041_", "_x0041\x01", "a\r\nb\x1e", "\uffff", "<r>\x01&</r>"]
    dump_cells(desk, CELLS + [("text", value) for value in texts] + [
        ("timestamptz", "2024-01-02 03:04:05+06"), ("bytea", "\\x00ff"), ("int[]", "{1,2}"),
        ("float8", "-0"), ("numeric", "0.000")])
    desk.run("load", "out.xlsx", "-t", "t", "--fail-on-warning")
    assert desk.rows() == desk.rows("TABLE source")


@pytest.mark.parametrize("sql, blank", [("NULL", None), ("''", "")])
def test_blank_rows_can_be_read_back(desk, sql, blank):
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    result = desk.run("dump", "--format", "xlsx", "--query", "SELECT * FROM "
                      f"(VALUES (NULL, {sql}), (1, 'a'), (NULL, {sql})) AS v (a, b)")
    assert "--blank-rows keep" in result.said
    desk.load(result.stdout, "--blank-rows", "keep", name="t.xlsx")
    assert desk.rows() == [(None, blank), ("1", "a"), (None, blank)]


@pytest.mark.parametrize("query, options, status, words", [
    ("SELECT repeat('x', 32768) AS v", [], 4, 'row 2, column "v"'),
    ("SELECT repeat('😀', 16384) AS v", [], 4, "32767 characters"),
    ("SELECT 1", ["--format-option", "sheet=a/b"], 2, "sheet's name"),
    ("SELECT 1 FROM generate_series(1, 1048576)", [], 4, "more rows than the 1048576")])
def test_what_a_sheet_cannot_hold_leaves_no_file(desk, query, options, status, words):
    assert words in desk.run("dump", "--query", query, "-o", "t.xlsx", *options, status=status).said
    assert not (desk.folder / "t.xlsx").exists()


@pytest.mark.long
def test_a_sheet_can_be_filled_to_its_last_row(desk):
    desk.run("dump", "--query", "SELECT generate_series(1, 1048576)", "--no-header", "-o", "t.xlsx")
    desk.run("load", "t.xlsx", "-t", "t", "--create")
    assert desk.rows("SELECT count(*), max(column1) FROM t") == [("1048576", "1048576")]


def test_a_full_disk_for_temporary_files_fails_the_dump(desk):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200000, 200000))

    said = desk.run("dump", "--query", "SELECT generate_series(1, 10000)", "-o", "t.xlsx",
                    status=1, preexec_fn=limit_files).said
    assert "temporary files" in said and not (desk.folder / "t.xlsx").exists()


def test_each_part_of_a_split_dump_is_a_workbook(desk):
    desk.conn.execute("CREATE TABLE t (n int)")
    desk.run("dump", "--query", "SELECT generate_series(1, 20000) AS n", "-o", "out/", "--format",
             "xlsx", "--split-size", "128kB")
    parts = list((desk.folder / "out").glob("*.xlsx"))
    desk.run("load", *parts, "-t", "t")
    assert len(parts) > 1
    assert desk.rows("SELECT count(*), sum(n) FROM t") == [("20000", "200010000")]


def test_a_folder_of_workbooks_loads_again(desk):
    desk.conn.execute("CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 'x' AS s")
    desk.run("dump", "-t", "a", "-t", "b", "-o", "out/", "--format", "xlsx", "-j", "2")
    desk.run("load", "--tables", "out")
    assert (desk.rows("TABLE a"), desk.rows("TABLE b")) == (2 * [("1",)], 2 * [("x",)])


@pytest.mark.any_major
def test_libreoffice_reads_our_workbook_and_we_read_its(desk):
    dump_cells(desk, CELLS)
    book = book_of(Data=[["sum", "ratio", "joined", "truth", "day", "old", "zip"],
                         ["=0.1+0.2", "=1/0", '="a"&CHAR(10)&"b"', "=1<2", date(2024, 2, 29),
                          "=DATE(1900,1,15)", 501]])
    book["Data"]["F2"].number_format = "dd.mm.yyyy"
    book["Data"]["G2"].number_format = "00000"
    ours, calculated = resaved_by_libreoffice(
        [desk.folder / "out.xlsx", desk.save(saved(book), "formulas.xlsx")], desk.folder / "saved")
    desk.run("load", ours, "-t", "t")
    assert desk.rows() == desk.rows("TABLE source")
    desk.run("load", calculated, "--create", "--header", "-t", "formulas")
    assert desk.rows("TABLE formulas") == [
        ("0.3", "#DIV/0!", "a\nb", "t", "2024-02-29", "1900-01-15", "00501")]
