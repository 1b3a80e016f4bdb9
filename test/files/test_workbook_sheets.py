"""A workbook's sheets and their layout, with the options of a load."""

import csv
import gzip
import resource
import zipfile

import pytest

from workbooks import book_of, number, parts_of, raw, row, saved, sheet_of, text, zipped

pytestmark = pytest.mark.any_major

JAN = [["id", "name"], [1, "a"], [2, "b"]]
FEB = [["id", "name"], [3, "c"]]


@pytest.fixture
def table(desk):
    desk.conn.execute("CREATE TABLE t (id int, name text)")
    return desk


def months():
    book = book_of(Jan=JAN, Empty=[], Feb=FEB, Lookup=[["id", "name"], [9, "z"]])
    book["Lookup"].sheet_state = "veryHidden"
    return saved(book)


def test_several_sheets_need_a_choice(table):
    listed = '"Jan", "Empty", "Feb", "Lookup" (hidden)'
    table.refuse(months(), name="t.xlsx", saying=[listed, "--sheet"])
    table.refuse(months(), "--sheet", "Mar", name="t.xlsx", status=2, saying=['"Mar"', listed])
    table.load(months(), "--sheet", "feb", name="t.xlsx")
    table.load(months(), "--sheet", "Lookup", name="t.xlsx")
    assert table.rows() == [("3", "c"), ("9", "z")]


def test_empty_and_hidden_sheets_need_none(table):
    book = book_of(Empty=[], Lookup=JAN, Feb=FEB)
    book["Lookup"].sheet_state = "hidden"
    said = table.load(saved(book), name="t.xlsx").said
    assert table.rows() == [("3", "c")]
    assert 'xlsx, sheet "Feb", header on line 1' in said and '"Lookup", which is hidden' in said


def test_sniff_describes_a_sheet(desk):
    found = desk.sniff(months(), "--sheet", "Jan", name="t.xlsx")
    assert (found["format"], found["header"]) == ("xlsx", True)
    assert [column["type"] for column in found["columns"]] == ["integer", "text"]


def test_options_for_text_files_are_refused(table):
    table.refuse(sheet_of(*JAN), "--delimiter", ";", name="t.xlsx", status=2, saying=["workbook"])
    table.refuse("id,name\n1,a\n", "--format", "xlsx", saying=["not an .xlsx workbook"])


@pytest.mark.parametrize("create", [[], ["--create"]])
def test_a_workbook_may_be_piped_or_compressed(desk, create):
    if not create:
        desk.conn.execute("CREATE TABLE t (id int, name text)")
    desk.run("load", "-", "-t", "t", *create, input=sheet_of(*JAN))
    desk.load(gzip.compress(sheet_of(*FEB)), name="t.xlsx.gz")
    assert desk.rows() == [("1", "a"), ("2", "b"), ("3", "c")]


def test_a_title_and_totals_are_judged_as_in_csv(desk):
    content = sheet_of(["Sales, by\nregion", None, None, None, None, "2024"], [],
                       [None, "region", "net\namount"], [None, "north", 1.5], [None, "south", 2],
                       [None, "Total", "=SUM(C4:C5)"])
    desk.refuse(content, "--create", name="t.xlsx", saying=["line 6", "--skip-footer"])
    said = desk.load(content, "--create", "--skip-footer", "1", "--skip", "2", name="t.xlsx").said
    assert "header on line 3" in said
    assert desk.columns() == [("region", "text"), ("net\namount", "numeric")]
    assert desk.rows() == [("north", "1.5"), ("south", "2")]


def test_a_row_of_totals_is_not_taken_for_data(desk):
    desk.refuse(sheet_of(["region", "n"], ["north", 1], ["south", 2], ["Total", 3]), "--create",
                name="t.xlsx", saying=["line 4", "--skip-footer"])


def test_without_a_header_empty_columns_keep_their_places(desk):
    desk.conn.execute("CREATE TABLE t (a int, b int, c int)")
    rows = "".join(row("<c/>", number(n)) for n in range(5000)) + row(*map(number, (1, 2, 3)))
    desk.load(raw(rows), name="t.xlsx")
    assert desk.rows("SELECT count(a), count(b), count(c) FROM t") == [("1", "5001", "1")]


@pytest.mark.parametrize("stray", ['<c r="A{}"><v>7</v></c>{}', '{1}<c r="F{0}"><v>7</v></c>'])
def test_a_late_value_beside_the_table_is_a_bad_row(table, stray):
    rows = row("<c/>", text("id"), text("name")) + 5000 * row("<c/>", number(1), text("a"))
    rows += row(stray.format(5002, '<c r="B5002"><v>2</v></c>' + text("b")))
    table.refuse(raw(rows), name="t.xlsx", saying=["line 5002", "fields where 2"])


def test_missing_rows_and_addresses_keep_the_count(table):
    rows = (row(text("id"), text("name")) + f'<row r="5">{number(1)}</row>' + row(number(2))
            + f'<row><c r="A90000"><v>3</v></c>{text("c")}</row>' + row(text("x"), text("d"))
            + '<row r="1048576"><c s="1"/><c t="str"><f>""</f><v/></c></row>')
    table.refuse(raw(rows), name="t.xlsx", saying=["line 90001"])
    said = table.load(raw(rows), "--rejects", "bad.csv", name="t.xlsx", status=5).said
    assert table.rows() == [("1", None), ("2", None), ("3", "c")] and "--blank-rows" in said


def test_merged_cells_and_hidden_rows_are_told_of(table):
    book = book_of(Data=[["Report"], [], *JAN])
    book["Data"].merge_cells("A1:B1")
    book["Data"].row_dimensions[4].hidden = True
    assert "1 hidden" in table.load(saved(book), "--fail-on-warning", name="t.xlsx").said
    book["Data"].merge_cells("B4:B5")
    assert "as in B4:B5" in table.warnings(saved(book), name="t.xlsx")
    assert table.rows() == [("1", "a"), ("2", "b"), ("1", "a"), ("2", None)]


def test_rejects_name_the_sheets_rows_and_load_again(desk):
    desk.conn.execute('CREATE TABLE t (id int CHECK (id > 0), "the\nnote" text, x numeric)')
    content = sheet_of(["id", "the\nnote", "x"], [1, "two\nlines", 1], [-2, "a\n\nb", 1.234],
                       [3, "c", 1], ["x", "d", 1])
    desk.load(content, "--rejects", "bad.csv", name="t.xlsx", status=5)
    with open(desk.folder / "bad.csv.reasons", newline="") as reasons:
        assert [reason["line"] for reason in csv.DictReader(reasons)] == ["3", "5"]
    rejects = (desk.folder / "bad.csv").read_text()
    assert rejects == 'id,"the\nnote",x\n-2,"a\n\nb",1.234\nx,d,1\n'
    desk.load(rejects.replace("-2", "2").replace("x,d", "4,d"), "--decimal", "comma",
              name="bad.csv")
    assert desk.rows("TABLE t ORDER BY id") == [
        ("1", "two\nlines", "1"), ("2", "a\n\nb", "1.234"), ("3", "c", "1"), ("4", "d", "1")]


def test_a_workbook_may_be_in_an_archive(desk):
    desk.load(zipped({"in/feb.xlsx": [sheet_of(*FEB)]}), "--create", name="books.zip")
    assert desk.rows() == [("3", "c")]


def test_a_workbook_may_be_at_a_url(desk, web):
    url = web.put("months.xlsx", months())
    desk.run("load", "--tables", url, "--create")
    for _ in range(2):
        desk.run("load", url, "--sheet", "feb", "-t", "jan", "--once")
    assert desk.rows("TABLE jan") == [("1", "a"), ("2", "b"), ("3", "c")]


def test_a_workbook_may_be_dumped_to_s3_and_loaded_from_there(table, bucket):
    url = bucket.put("t.xlsx", b"older")
    table.run("dump", "--query", "SELECT 1 AS id, 'a' AS name", "-o", url)
    table.run("load", url)
    assert table.rows() == [("1", "a")]


def test_once_tells_the_sheets_of_a_workbook_apart(table):
    path = table.save(months(), "t.xlsx")
    for sheet in ("Jan", "Feb", "Jan", "Feb"):
        table.run("load", path, "-t", "t", "--once", "--sheet", sheet)
    assert table.rows() == [("1", "a"), ("2", "b"), ("3", "c")]


def test_set_sees_a_cells_text_and_its_row(desk):
    desk.conn.execute("CREATE TABLE t (id int, name text, place text)")
    desk.load(sheet_of(["id", "name"], [1, "a\nb"], [2, "c"]), "--set", "place=name || haul_line",
              name="t.xlsx")
    assert desk.rows() == [("1", "a\nb", "a\nb2"), ("2", "c", "c3")]


def test_a_load_resumes_within_a_sheet(desk):
    desk.conn.execute("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 900), name text)")
    rows = "".join(row(number(n), text("a\nb")) for n in range(1000))
    path = desk.save(raw(row(text("id"), text("name")) + rows), "t.xlsx")
    command = ["load", path, "-t", "t", "--commit-every", "250", "--resume"]
    desk.run(*command, status=4)
    assert desk.rows("SELECT count(*) FROM t") == [("750",)]
    desk.conn.execute("ALTER TABLE t DROP CONSTRAINT small")
    desk.run(*command)
    assert desk.rows("SELECT count(*), count(DISTINCT id), min(name) FROM t") == [
        ("1000", "1000", "a\nb")]


def test_tables_takes_each_sheet(desk):
    result = desk.run("load", "--tables", desk.save(months(), "months.xlsx"), "--create")
    assert '"Lookup"' in result.said and desk.rows("SELECT to_regclass('lookup')") == [(None,)]
    assert desk.rows("TABLE jan") == [("1", "a"), ("2", "b")]
    assert desk.rows("TABLE feb") == [("3", "c")]


def test_tables_names_a_workbook_of_one_sheet_after_its_file(desk):
    (desk.folder / "books").mkdir()
    desk.save(months(), "books/months.xlsx")
    desk.save(sheet_of(*FEB, ["x", "d"]), "books/t.xlsx")
    for name in ("t", "jan", "feb"):
        desk.conn.execute(f"CREATE TABLE {name} (id int, name text)")
    desk.run("load", "--tables", "books", "--rejects", "bad", status=5)
    assert desk.rows("TABLE t UNION ALL TABLE feb") == [("3", "c"), ("3", "c")]
    assert (desk.folder / "bad/t.csv").read_text() == "id,name\nx,d\n"


def bytes_read():
    """By this process, and by the children that it has waited for."""
    with open("/proc/self/io") as counts:
        return int(counts.readline().split()[1])


def test_tables_reads_the_shared_strings_once(desk):
    padding = 16 << 20
    parts = parts_of("", strings=[" " * padding, *(f"<t>last{n}</t>" for n in range(8))])
    for n in range(8):
        parts[f"xl/{n}.xml"] = parts_of(
            row(text("Title")) + row() + row(text("id"), text("name"))
            + row(number(n), f'<c t="s"><v>{n + 1}</v></c>'))["xl/sheet.xml"]
        for name, end, item in [
                ("xl/workbook.xml", "</sheets>", f'<sheet name="s{n}" r:id="{n}"/>'),
                ("xl/_rels/workbook.xml.rels", "</Relationships>",
                 f'<Relationship Id="{n}" Type="/worksheet" Target="{n}.xml"/>')]:
            parts[name] = parts[name].replace(end, item + end)
    path = desk.save(zipped(parts, zipfile.ZIP_STORED), "book.xlsx")
    before = bytes_read()
    desk.run("load", "--tables", path, "--create")
    # Three passes over each sheet would read them 24 times. The other parts add a little.
    assert padding < bytes_read() - before < 8 * padding
    for n in range(8):
        assert desk.rows(f"TABLE s{n}") == [(str(n), f"last{n}")]


def test_many_workbooks_keep_their_own_strings_and_few_descriptors(desk):
    header = row(text("id"), text("name"))
    books = {f"{n}.xlsx": [raw(header + row(number(n), '<c t="s"><v>0</v></c>'),
                               strings=[f"<t>w{n}</t>"])] for n in range(10, 70)}
    desk.run("load", desk.save(zipped(books), "t.zip"), "-t", "t", "--create",
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)))
    assert desk.rows() == [(str(n), f"w{n}") for n in range(10, 70)]


def test_once_knows_a_sheet_however_it_is_chosen(table):
    table.save(sheet_of(*FEB), "one.xlsx")
    table.save(months(), "months.xlsx")
    for choice in (["one.xlsx"], ["one.xlsx", "--sheet", "data"], ["months.xlsx", "--sheet", "Jan"],
                   ["months.xlsx", "--sheet", "JAN"]):
        table.run("load", *choice, "-t", "t", "--once")
    assert table.rows() == [("3", "c"), ("1", "a"), ("2", "b")]


def test_excels_lock_file_is_passed_over(table):
    (table.folder / "in").mkdir()
    table.save(sheet_of(*FEB), "in/feb.xlsx")
    table.save(b"\5Alice".ljust(165), "in/~$feb.xlsx")
    assert "open in Excel" in table.run("load", "in", "-t", "t").said
    assert table.rows() == [("3", "c")]
