"""A file as people really save it loads like a clean one, or is refused with the cause."""

import codecs
import csv
import gzip
import io
import json
import random
import zipfile

import pytest

pytestmark = pytest.mark.any_major

CLEAN = 'id,name,amount,day\n1,Zoë,1234.50,2024-12-31\n2,"b, ""c""",-0.25,2024-01-02\n3,,7,\n'
ROWS = [("1", "Zoë", "1234.50", "2024-12-31"), ("2", 'b, "c"', "-0.25", "2024-01-02"),
        ("3", None, "7", None)]
COLUMNS = [("id", "integer"), ("name", "text"), ("amount", "numeric"), ("day", "date")]
FAR = 40000  # rows: more than detection looks at


def rewritten(change=lambda row: row, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(
        map(change, csv.reader(io.StringIO(CLEAN))))
    return out.getvalue()


def dated(last_day, second_of_january):
    return CLEAN.replace("2024-12-31", last_day).replace("2024-01-02", second_of_january)


SEMICOLONS = rewritten(delimiter=";")
SAME = {
    "clean": CLEAN,
    "utf-8 mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "semicolons": SEMICOLONS,
    "tabs": rewritten(delimiter="\t"),
    "bars": rewritten(delimiter="|"),
    "sep line": "sep=;\r\n" + SEMICOLONS,
    "backslash escapes": CLEAN.replace('""c""', '\\"c\\"'),
    "spaces after commas":
        'id, name, amount, day\n1, Zoë, 1234.50, 2024-12-31\n2, "b, ""c""", -0.25, 2024-01-02\n'
        "3, , 7, \n",
    "spaces but before quotes":
        'id, name, amount, day\n1,"Zoë", 1234.50, 2024-12-31\n2,"b, ""c""", -0.25, 2024-01-02\n'
        "3, , 7, \n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n2", "\r\n2").replace("\n3", "\r3"),
    "no final newline": CLEAN[:-1],
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN + ",,,\n",
    "export details": "Exported:,2024-05-05\nBy:,me\n\n" + CLEAN,
    "blank lines": "\n" + CLEAN.replace("\n2", "\n\n  \n2") + "\n\n",
    "bare delimiters": (CLEAN + ",,,\n,,,\n").replace("\n", "\r\n"),
    "decimal comma": SEMICOLONS.replace("1234.50", "1.234,50").replace("0.25", "0,25"),
    "grouped by spaces": SEMICOLONS.replace("1234.50", "1\xa0234,50").replace("-0.25", "−0,25"),
    "grouped by commas": CLEAN.replace("1234.50", '"1,234.50"'),
    "negatives in brackets": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "day first": dated("31/12/2024", "02/01/2024"),
    "month first": dated("12/31/2024", "1/2/2024"),
    "dotted dates": dated("31.12.2024", "2.1.2024"),
    "named months": dated("31-Dec-2024", '"January 2, 2024"'),
}
TABLE = "CREATE TABLE t (id int, name text, amount numeric, day date)"


def many(row, last):
    return "id,name,amount,day\n" + row * FAR + last


@pytest.mark.parametrize("name", SAME)
def test_loads_like_the_clean_file(either, name):
    either.conn.execute(TABLE)
    either.load(SAME[name])
    assert either.rows() == ROWS


@pytest.mark.parametrize("name", SAME)
def test_creates_the_table_that_the_clean_file_does(desk, name):
    desk.load(SAME[name], "--create")
    assert (desk.columns(), desk.rows()) == (COLUMNS, ROWS)


@pytest.mark.parametrize("content, options", [
    (rewritten(lambda row: row[::-1]), []),
    (CLEAN.replace("id,name,amount,day", " ID , Name,AMOUNT ,Day"), []),
    (CLEAN.split("\n", 1)[1], []),
    (CLEAN.split("\n", 1)[1].replace("\n", ",\n"), []),
    (CLEAN.replace("name", "who"), ["--columns", "id,who=name,amount,day"]),
    (rewritten(lambda row: [*row, "extra"]), ["--columns", "extra=-"]),
    (rewritten(lambda row: ["x", *row[::-1]]).split("\n", 1)[1],
     ["--columns", "-,day,amount,name,id"]),
    ('junk "\n1,2,3,4\n' + CLEAN + "\nSource: us\n\n", ["--skip", 2, "--skip-footer", 1]),
    (CLEAN.replace("3,,7,", "3,NA,7,-"), ["--null", "-", "--null", "NA"]),
    (dated("24-12-31", "24-01-02"), ["--date-format", "YY-MM-DD"]),
    (rewritten(delimiter=":", quotechar="~"), ["--delimiter", ":", "--quote", "~"]),
    (CLEAN.encode("cp850"), ["--encoding", "cp850"]),
    (CLEAN.replace("Zoë", "Z\0oë\0"), ["--strip-nul"]),
    (CLEAN.replace("\n1,", "\n1.0,"), []),
    (CLEAN, ["--strict", "--header"]),
])
def test_fields_reach_their_columns(either, content, options):
    either.conn.execute(TABLE)
    either.load(content, *options)
    assert either.rows() == ROWS


@pytest.mark.parametrize("content, saying", [
    (CLEAN.replace("name", "who"), ['"who"', "id, name, amount, day", "--columns"]),
    (CLEAN.replace("amount", "NAME"), ["two fields", '"name"']),
    ("1,a\n2,b\n", ["2 fields", "4 columns"]),
    (CLEAN.replace("Zoë", "Привет").encode("cp1251"), ["line 2", "--encoding"]),
    (CLEAN.replace("Zoë", "Wałęsa").encode("cp1250"), ["line 2", "--encoding"]),
    (CLEAN.encode() + b"4,\xe9,1,\n", ["line 5", "--encoding"]),
    (CLEAN + "4,a\0b,1,\n", ["line 5", "NUL", "--strip-nul"]),
    (CLEAN + '4,"a\nb",1\n5,c,1,\n', ["line 5", "3 fields"]),
    (CLEAN + "4,a,1,,\n5,c,1,\n", ["line 5", "5 fields"]),
    ("Title\n\n" + CLEAN + '4,"a,1,\n5,c,1,\n', ["line 7", "quote"]),
    (CLEAN + '4,"say "hi" now",1,\n', ["line 5", "quote"]),
    (CLEAN + "Source: us\n", ["line 5", "--skip-footer"]),
    (CLEAN + "Total,,1241.25,\n", ["line 5", "--skip-footer"]),
    (CLEAN + "4,a,$5.00,\n", ["line 5", '"amount"', "$5.00"]),
    (CLEAN + "4,a,NA,\n", ["line 5", "--null"]),
    (dated("01/02/2024", "03/04/2024"), ["line 2", "01/02/2024", "--date-format"]),
    (dated("31/12/2024", "12/31/2024"), ["line 3", "12/31/2024", "--date-format"]),
    (dated("31/12/24", "01/02/24"), ["line 2", "--date-format"]),
    ("id;amount\n1;1.234\n", ["line 2", "1.234", "--decimal"]),
    ('id,amount\n1,"1,234"\n', ["line 2", "1,234", "--decimal"]),
    ("id,amount\n1.000,1\n", ["line 2", "1.000", "--decimal"]),
    ("id;amount\n1;1,5\n2;2.5\n", ["line 3", "2.5", "--decimal"]),
], ids=lambda value: value[-1] if isinstance(value, list) else "")
def test_refuses_with_the_cause(either, content, saying):
    either.conn.execute(TABLE)
    either.refuse(content, saying=saying)


@pytest.mark.parametrize("last, saying", [
    (b"2,b,1,01/02/2024\n", "--date-format"),
    (b'2,b,"1,234",\n', "--decimal"),
    ("2,Привет,1,\n".encode("cp1251"), "--encoding"),
])
def test_does_not_guess_past_the_sample(either, last, saying):
    either.conn.execute(TABLE)
    either.refuse(many("1,a,1,2024-01-01\n", "").encode() + last,
                  saying=[f"line {FAR + 2}", saying])


@pytest.mark.parametrize("piped", [False, True])
def test_a_late_value_settles_the_order_of_all(desk, piped):
    desk.conn.execute(TABLE)
    name = "x" * 250 * piped  # more than a pipe keeps in memory
    content = many(f'1,{name},"1,234",01/02/2024\n', '2,b,"0,5",13/02/2024\n')
    if piped:
        desk.run("load", "-", "-t", "t", input=content.encode())
    else:
        desk.load(content)
    assert desk.rows("SELECT amount, day, count(*) FROM t GROUP BY 1, 2 ORDER BY 2") == [
        ("1.234", "2024-02-01", str(FAR)), ("0.5", "2024-02-13", "1")]


@pytest.mark.parametrize("value", ['5" disk', '{"a": "x\\\\y\\"z"}', "C:\\new", "\\N", "\\."])
def test_quotes_and_backslashes_inside_values_arrive(either, value):
    either.conn.execute("CREATE TABLE t (v text)")
    either.load(f"v\n{value}\n{value}\nend\n")
    assert either.rows() == [(value,), (value,), ("end",)]


def test_the_summary_counts_what_was_skipped(desk):
    desk.conn.execute(TABLE)
    result = desk.load("Title\n\n" + CLEAN + "\n,,,\nnote\n", "--skip-footer", 1, "--json")
    summary = json.loads(result.stdout)
    assert (summary["loaded"], summary["skipped"]) == (3, 5)


@pytest.mark.parametrize("columns, content, options, count", [
    ("a int, b text", "a,b\n,\n1,x\n,\n", [], 3),
    ("a int", "a\n\n1\n\n", [], 3),
    ("a int NOT NULL, b text", "a,b\n,\n1,x\n,\n", [], 1),
    ("a int", "Title\n\na\n1\n", [], 1),
    ("a int NOT NULL", "a\n\n1\n\n", [], 1),
    ("a int, b text", "a,b\n,\n1,x\n,\n", ["--blank-rows", "skip"], 1),
    ("a int, b text", "a,b\r\n,\r\n1,x\r\n", ["--blank-rows", "keep"], 2),
    ("a int, b text", ",\r\n1,x\r\n", ["--strict"], 2),
])
def test_rows_of_nulls_stay_if_copy_could_have_written_them(desk, columns, content, options, count):
    desk.conn.execute(f"CREATE TABLE t ({columns})")
    desk.load(content, *options)
    assert len(desk.rows()) == count


@pytest.mark.parametrize("rows", [1, 5 * FAR])
@pytest.mark.parametrize("last, option", [
    (",", "--blank-rows=keep"), ("Total,9", "--skip-footer=0"), ("Source: us,", "--skip-footer=0")])
def test_a_row_that_copy_could_have_written_but_may_not_be_data_is_warned_of(desk, rows, last,
                                                                             option):
    desk.conn.execute("CREATE TABLE t (region text, units int)")
    content = "region,units\n" + "North,1\n" * rows + last + "\n"
    assert option.split("=")[0] in desk.load(content, "-q").said
    assert desk.load(content, "-q", option).said == ""
    assert desk.rows("SELECT count(*) FROM t") == [(str(2 * rows + 2),)]


@pytest.mark.parametrize("options", [[], ["--create"]])
def test_totals_under_a_text_column_are_refused_in_a_file_saved_by_hand(desk, options):
    if not options:
        desk.conn.execute("CREATE TABLE t (region text, units int)")
    content = "region,units\r\nTotal,1\r\nSumatra,2\r\nTotal:,3\r\n,\r\n"
    desk.refuse(content, *options, saying=["line 4", "--skip-footer"])
    assert "footer" not in desk.load(content, *options, "--skip-footer", 1).said
    desk.load(content, "--skip-footer", 0)
    assert desk.rows("SELECT units FROM t") == [(units,) for units in "12123"]


@pytest.mark.parametrize("address", ["postgresql://me:secret@/shop", "dbname=shop password=secret"])
def test_a_connection_string_in_the_place_of_a_file_is_not_repeated(desk, address):
    said = desk.load(CLEAN, address, status=2).said
    assert "-d" in said and "secret" not in said


def test_strict_skips_nothing(desk):
    desk.conn.execute(TABLE)
    desk.refuse(CLEAN + "\n", "--strict", "--header", saying=["line 5"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_rejected_rows_are_saved_as_they_were_written(either, encoding):
    either.conn.execute(TABLE)
    header = "id;name;amount;day\r\n"
    bad = ['x;5" é;1,5;\r\n', '2;"open;1;\r\n', '4;"a\r\nb";1\r\n']
    good = ["1;é;1,5;\r\n", '3;"c";2;\r\n', "5;e;3;\r\n"]
    content = header + "".join(a + b for a, b in zip(bad, good))
    either.load(content.encode(encoding), "--rejects", "bad.csv", status=5)
    assert either.rows("SELECT id FROM t") == [("1",), ("3",), ("5",)]
    assert (either.folder / "bad.csv").read_bytes() == (header + "".join(bad)).encode(encoding)


def test_an_unclosed_quote_stops_at_the_row_limit(desk):
    desk.conn.execute(TABLE)
    desk.refuse(CLEAN + '4,"open,1,\n' + "5,a,1,\n" * 200000, "--max-row-size", "64kB",
                saying=["line 5", "--max-row-size"])


@pytest.mark.parametrize("member, content", [
    ("xl/workbook.xml", "<workbook/>"),
    ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
])
def test_a_workbook_is_recognised(desk, member, content):
    desk.conn.execute(TABLE)
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w") as archive:
        archive.writestr(member, content)
    desk.refuse(book.getvalue(), saying=["workbook", "Save As", "CSV"])


@pytest.mark.parametrize("name, content, value", [
    ("t.txt", "1\ta\\tb\n", "a\tb"),
    ("t.dat", "1\t\\N\n", None),
    ("t.txt", "a\tb\n1\tC:\\temp\n", "C:\\temp"),
    ("t.tsv", "1\tC:\\data\n", "C:\\data"),
    ("t.tsv", '1\t"x\ty"\n', "x\ty"),
])
def test_copy_text_is_told_from_tab_separated_values(desk, name, content, value):
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    desk.load(content, name=name)
    assert desk.rows() == [("1", value)]


def test_backslashes_that_could_mean_either_are_not_guessed_at(desk):
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    desk.refuse("1\tC:\\temp\n", name="t.tsv", saying=["--format"])
    desk.refuse("1\tx\n" * 100000 + "2\tC:\\data\n", name="t.txt",
                saying=["line 100001", "--format"])


@pytest.mark.seeds(6)
def test_any_dialect_keeps_every_value_across_block_borders(desk, seed):
    pick = random.Random(seed)
    pieces = ['"', '""', "\n", "\r\n", "\r", ",", ";", "\t", "|", " ", "\\", "é", "😀", "word"]
    rows = [(str(i), "x" + "".join(pick.choices(pieces, k=pick.choice([0, 3, 3, 40]))))
            for i in range(30000)]
    delimiter, ends = pick.choice(",;\t|"), pick.choice([["\n"], ["\r\n"], ["\n", "\r\n", "\r"]])
    lines = [f"{a}{delimiter}" + (b if b.isalnum() else '"' + b.replace('"', '""') + '"')
             + pick.choice(ends) for a, b in [("a", "b"), *rows]]
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    desk.load("".join(lines).encode(pick.choice(["utf-8", "utf-8-sig", "utf-16"])))
    assert desk.rows("SELECT * FROM t ORDER BY a") == rows
