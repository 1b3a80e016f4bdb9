"""What a sheet's cells are loaded as. The expected values are those of ECMA-376 and of Excel."""

import re
from datetime import date, datetime, time, timedelta

import pytest

from workbooks import STRICT, book_of, number, parts_of, raw, row, saved, sheet_of, text, zipped

pytestmark = pytest.mark.any_major


def values_of(desk, cells, **details):
    """Loads each cell into a column of text."""
    desk.conn.execute("CREATE TABLE t (n int, v text)")
    rows = row(text("n"), text("v")) + "".join(row(number(n), cell) for n, cell in enumerate(cells))
    desk.load(raw(rows, **details), "--fail-on-warning", name="t.xlsx")
    return [value for value, in desk.rows("SELECT v FROM t ORDER BY n")]


def check_numbers(desk, cases, **details):
    found = values_of(desk, [number(case[0], style) for style, case in enumerate(cases, 1)],
                      formats=[case[1] for case in cases], **details)
    assert [(*case[:2], value) for case, value in zip(cases, found)] == cases


def test_numbers_lose_no_digit_and_show_no_noise(desk):
    check_numbers(desk, [
        ("1.1000000000000001", 0, "1.1"), (repr(0.1 + 0.2), 0, "0.3"),
        ("7.0000000000000007E-2", 0, "0.07"), ("3.1415926535897931", 0, "3.141592653589793"),
        ("1234.5678901234567", 0, "1234.5678901234567"), ("1E-7", 0, "0.0000001"),
        ("9007199254740993", 0, "9007199254740993"), ("1.5E+20", 0, "150000000000000000000"),
        ("1.000000000000001E+15", 0, "1000000000000001"), ("-1.25E+300", 0, "-1.25e+300"),
        ("1E-300", 0, "1e-300"), ("-0", 0, "0"), ("12.0", 0, "12"), (" +.5\n", 0, "0.5"),
        ("NaN", 0, "NaN"), ("2.345", "0.0", "2.345"), ("12.5", 4, "12.50"), ("0.155", 10, "0.155"),
        ("0.1", "0.00%", "0.1"), ("1500", "0.00E+00", "1500"), ("1500", '0.0,"k"', "1500"),
        ("-7.5", '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\)', "-7.50"),
        ("3", '[Red]0 "days"', "3"), ("3", "0\\ \\h", "3"), ("3", "[$CHF-807] 0.00", "3.00"),
        ("3", "General", "3"), ("3", "@", "3"), ("501", "00000", "00501"),
        ("123456", "00000", "123456"), ("-5", "000", "-005"), ("0", "000", "000"),
        ("12345678", "000\\-00\\-0000", "012-34-5678"), ("1.5", "00-00", "0001.5")])


def test_dates_times_and_durations_follow_their_formats(desk):
    check_numbers(desk, [
        ("45351", 14, "2024-02-29"), ("45351", "dd/mm/yy", "2024-02-29"),
        ("45351", "mmm", "2024-02-29"), ("45351.75", 14, "2024-02-29 18:00:00"),
        ("45351", '[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy', "2024-02-29"),
        ("45351", 'yyyy"年"m"月"d"日"', "2024-02-29"), ("45351", 57, "2024-02-29"),
        ("45351", 22, "2024-02-29 00:00:00"), ("45351.99999999999", 22, "2024-03-01 00:00:00"),
        ("45351.500001423614", "yyyy-mm-dd hh:mm:ss.000", "2024-02-29 12:00:00.123"),
        ("0.5", "h:mm AM/PM", "12:00:00"), ("0.000694444444444444", "mm:ss.0", "00:01:00"),
        ("1.5", 21, "36:00:00"), ("45351.5", 21, "2024-02-29 12:00:00"),
        ("1000.25", 46, "24006:00:00"), ("-0.0625", "[mm]:ss", "-01:30:00"),
        ("1", 14, "1900-01-01"), ("59", 14, "1900-02-28"), ("60", 14, "1900-02-29"),
        ("61", 14, "1900-03-01"), ("0", 14, "1900-01-00"), ("-1.25", 22, "1899-12-28 18:00:00"),
        ("2958465", 14, "9999-12-31"), ("2958466", 14, "2958466"), ("1E+300", 14, "1e+300"),
        ("45351", '[=0]"none";yyyy-mm-dd', "2024-02-29"), ("7", "[<9]General;d", "7"),
        ("7", ";;;", "7"), ("0.5", 34, "12:00:00"), ("45351", 56, "2024-02-29")])


@pytest.mark.parametrize("settings, first, later", [
    ('<workbookPr date1904="true"/>', "1904-01-03", "2028-03-01"),
    ('<fileVersion appName="Calc"/><workbookPr date1904="false"/>', "1900-01-01", "2024-02-29")])
def test_the_workbook_chooses_its_date_system(desk, settings, first, later):
    check_numbers(desk, [("2", 14, first), ("45351", 14, later), ("0.5", 21, "12:00:00")],
                  settings=settings)


def test_strings_are_joined_and_unescaped(desk):
    cases = {
        '<t xml:space="preserve"> a, "b" </t>': ' a, "b" ',
        "<r><rPr><b/></rPr><t>bo</t></r>\n <r><t>ld</t></r>": "bold",
        '<t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh><phoneticPr fontId="1"/>': "東京",
        "<t>a_x000D_\nb_x0009_&lt;<![CDATA[&]]></t>": "a\r\nb\t<&",
        "<t>_x005F_x0041_ _x41_ _xD83D__xDE00_ _xD83D_</t>": "_x0041_ _x41_ 😀 _xD83D_",
        "<t>_x001E_n_x001E_f</t>": "\x1en\x1ef", "<t>\\N</t>": "\\N", "<t>\\.</t>": "\\.",
        "<t>=1+1</t>": "=1+1", "<t/>": "", "<t>1.50</t>": "1.50"}
    cells = [f'<c t="s"><v>{index}</v></c>' for index in range(len(cases))]
    cells += [f'<c t="inlineStr"><is>{item}</is></c>' for item in cases]
    assert values_of(desk, cells, strings=list(cases)) == 2 * list(cases.values())


def test_other_kinds_of_cell_are_as_shown(desk):
    cases = {
        '<c t="b"><v>1</v></c>': "TRUE", '<c t="b"><f>1=2</f><v>0</v></c>': "FALSE",
        '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>': "#DIV/0!", "<c><f>1-1</f><v>0</v></c>": "0",
        '<c t="str"><f>A1</f><v>a_x000A_b</v></c>': "a\nb", '<c t="str"><f>""</f><v/></c>': "",
        '<c><f t="shared" si="0"/><v>2</v></c>': "2", '<c s="1"/>': None, "": None,
        '<c t="s"><v></v></c>': None, '<c s="99"><v>7</v></c>': "7",
        '<c t="d" s="1"><v>2024-02-29T00:00:00.000Z</v></c>': "2024-02-29",
        '<c t="d" s="2"><v>1899-12-31T08:30:00</v></c>': "08:30:00",
        '<c t="d"><v>2024-02-29T08:30:00</v></c>': "2024-02-29 08:30:00"}
    assert values_of(desk, cases, formats=[14, 21]) == list(cases.values())


def test_strict_ooxml_with_prefixes_and_utf16_is_read(desk):
    parts = parts_of(row(text("a"), text("b")) + row('<c t="s"><v>0</v></c>', number(45351, 1)),
                     strings=["<t>é</t>"], formats=[14], namespaces=STRICT)
    for name in ("xl/sheet.xml", "xl/workbook.xml"):
        parts[name] = re.sub(r"<(/?)", r"<\1x:", parts[name]).replace("xmlns=", "xmlns:x=")
    parts["XL/Strings.xml"] = [parts.pop("xl/strings.xml").encode("utf-16")]
    desk.load(zipped(parts), "--create", name="no_suffix")
    assert desk.rows() == [("é", "2024-02-29")]


@pytest.mark.parametrize("variant", ["1900", "1904", "iso"])
def test_a_new_table_gets_the_types_of_openpyxls_cells(desk, variant):
    book = book_of(Data=[["i", "x", "d", "ts", "t", "span", "b", "s"],
                         [1, 1.234, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5), time(6, 7),
                          timedelta(hours=30), True, "007"]])
    book.iso_dates = variant == "iso"
    if variant == "1904":
        book.epoch = datetime(1904, 1, 1)
    desk.load(saved(book), "--create", "--type", "span=interval", "--fail-on-warning",
              name="t.xlsx")
    assert desk.rows() == [("1", "1.234", "2024-01-02", "2024-01-02 03:04:05", "06:07:00",
                            "30:00:00", "t", "007")]
    assert [kind.split()[0] for _, kind in desk.columns()] == [
        "integer", "numeric", "date", "timestamp", "time", "interval", "boolean", "text"]


@pytest.mark.parametrize("options", [[], ["--decimal", "comma", "--date-format", "DMY"]])
@pytest.mark.parametrize("create", [False, True])
def test_text_beside_them_never_changes_a_sheets_numbers_and_dates(desk, options, create):
    if not create:
        desk.conn.execute("CREATE TABLE t (x numeric, d date)")
    desk.load(sheet_of(["x", "d"], [1.234, date(2024, 1, 2)], ["3,05", "31/01/2024"],
                       ["1.234", "01/02/2024"], [2.5, None]),
              *options, *["--create"] * create, name="t.xlsx")
    assert desk.rows() == [("1.234", "2024-01-02"), ("3.05", "2024-01-31"), ("1234", "2024-02-01"),
                           ("2.5", None)]


def test_a_sheets_numbers_do_not_settle_the_mark_of_its_text(desk):
    desk.conn.execute("CREATE TABLE t (x numeric, y numeric)")
    desk.refuse(sheet_of(["x", "y"], [2.5, 0.25], ["1,234", 1]), name="t.xlsx",
                saying=["line 3", "1,234", "--decimal"])


def test_whole_numbers_with_shown_decimals_fill_a_column_of_integers(desk):
    desk.conn.execute("CREATE TABLE t (a int, b int)")
    desk.load(raw(row(text("a"), text("b")) + row(number(12, 1), number(12, 2)),
                  formats=["0.000", "00000"]), name="t.xlsx")
    assert desk.rows() == [("12", "12")]


def test_an_error_cell_is_a_bad_row_unless_null_names_it(desk):
    desk.conn.execute("CREATE TABLE t (x numeric, s text)")
    content = sheet_of(["x", "s"], [1, None], ["#N/A", "b"])
    desk.refuse(content, name="t.xlsx", saying=["line 3", "#N/A", "--null"])
    desk.load(content, "--null", "#N/A", name="t.xlsx")
    assert desk.rows() == [("1", None), (None, "b")]


@pytest.mark.parametrize("cell, settings", [
    ("<c><f>A2*2</f><v></v></c>", ""), ('<c t="str"><f>A2*2</f></c>', ""),
    ("<c><f>A2*2</f><v>0</v></c>", '<calcPr fullCalcOnLoad="1"/>')])
def test_a_formula_without_a_result_is_a_bad_row_if_it_is_loaded(desk, cell, settings):
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    content = raw(row(text("a"), text("b")) + row(number(1), cell), settings=settings)
    desk.refuse(content, name="t.xlsx", saying=["line 2", '"=A2*2" has no stored result'])
    desk.load(content, "--columns", "a", name="t.xlsx")
    assert desk.rows() == [("1", None)]


def test_set_cannot_read_a_formula_without_a_result(desk):
    desk.conn.execute("CREATE TABLE t (a int, c text)")
    desk.refuse(sheet_of(["a", "b"], [1, "=A2*2"]), "--set", "c=b", name="t.xlsx",
                saying=["line 2", "no stored result"])


def test_a_cell_that_starts_with_a_hash_is_no_comment(desk):
    desk.load(sheet_of(["#", "b"], [1, "x"], ["#N/A", "y"], [3, "z"]), "--create",
              "--fail-on-warning", name="t.xlsx")
    assert desk.rows() == [("1", "x"), ("#N/A", "y"), ("3", "z")]


def test_set_passes_over_a_formula_that_is_not_loaded(desk):
    desk.conn.execute("CREATE TABLE t (a numeric, c text)")
    desk.load(sheet_of(["a", "b"], ["1,234.5", "=A2*2"]), "--columns", "b=-", "--set", "c=a",
              name="t.xlsx")
    assert desk.rows() == [("1234.5", "1,234.5")]
