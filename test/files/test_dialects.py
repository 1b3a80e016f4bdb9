"""Delimiters of several characters, runs of spaces, comments, fixed widths, and drifting rows."""

import csv
import random
import subprocess

import pytest

pytestmark = pytest.mark.any_major

ROWS = [("1", "Zoë", "2.50"), ("2", "Bob", "10.00")]


@pytest.fixture
def table(desk):
    desk.conn.execute("CREATE TABLE t (id int, name text, price numeric)")
    return desk


def reasons(desk):
    with open(desk.folder / "bad.csv.reasons", encoding="utf-8") as file:
        return [int(row["line"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("content, options", [
    ("id||name||price\n1||Zoë||2.50\n2||Bob||10.00\n", ["--delimiter", "||"]),
    ("id~|~name~|~price\r\n1~|~Zoë~|~2.50\r\n2~|~\"Bob\"~|~10.00", ["--delimiter", "~|~"]),
    ("id§name§price\r1§Zoë§2.50\r2§Bob§10.00\r", ["--delimiter", "§"]),
    ("id | name | price\n1 | Zoë | 2.50\n2 | \"Bob\" | 10.00\n", ["--delimiter", " | "]),
    ("  id name   price\n   1 Zoë \t  2.50  \n\n   2 Bob    10.00\n", ["--delimiter", "spaces"]),
    ("id name price\n  1Zoë   2.50\n  2Bob  10.00   \n", ["--widths", "3,5,5"]),
    ("# it's \"raw\n#\nid,name,price\n#a,b,c\n1,Zoë,2.50\n# x\n2,Bob,10.00\n#", ["--comment", "#"]),
    ("Report\n// x\nid::name::price\n1::Zoë::2.50\n2::Bob::10.00\nend\n// y\n",
     ["--delimiter", "::", "--comment", "//", "--skip", "1", "--skip-footer", "1"]),
])
def test_a_dialect_gives_the_same_table(desk, content, options):
    assert desk.warnings(content, "--create", *options, name="t.txt") == ""
    assert desk.columns() == [("id", "integer"), ("name", "text"), ("price", "numeric")]
    assert desk.rows() == ROWS
    desk.run("load", "-", "-t", "t", "--truncate", "--fail-on-warning", *options,
             input=content.encode())
    assert desk.rows() == ROWS


@pytest.mark.parametrize("delimiter, separator", [("||", "||"), ("spaces", "   "), (",", ",")])
def test_quotes_hide_separators_and_comments_in_a_long_file(desk, delimiter, separator):
    choose = random.Random(1).choice
    values = ["a|b", "a||b", "two words", 'say "x"', "x\n# no comment\ny", " ", "é" * 40, "a,b"]
    rows = [(str(n), choose(values), choose(values)) for n in range(12000)]
    lines = [separator.join([n] + ['"' + v.replace('"', '""') + '"' for v in rest]) + "\r\n" +
             choose(["", "", '# "\r\n']) for n, *rest in rows]
    desk.conn.execute("CREATE TABLE t (n int, a text, b text)")
    desk.load("".join(lines), "--delimiter", delimiter, "--comment", "#")
    assert desk.rows("SELECT * FROM t ORDER BY n") == rows


@pytest.mark.parametrize("options, header, good, bad", [
    (["--delimiter", "||"], "id||name||price\r\n", "1||Zoë||2.50\r\n", 'x||"B||b"||10.00\r\n'),
    (["--delimiter", "spaces"], "id name price\n", "1   Zoë 2.50\n", 'x "B||b" 10.00\n'),
    (["--widths", "3,5,5"], "id name price\n", "  1Zoë   2.50\n", "x   B||b10.00  \n"),
    (["--widths", "3,5,5"], "", "  1Zoë   2.50\n", "x   B||b10.00\n"),
])
def test_rejects_have_the_input_s_lines_and_load_again(table, options, header, good, bad):
    content = "# one\n" + header + good + "# two\n# three\n" + bad + "# four\n"
    table.load(content, *options, "--comment", "#", "--rejects", "bad.csv", status=5)
    assert reasons(table) == [5 + bool(header)]
    assert (table.folder / "bad.csv").read_bytes() == (header + bad).encode()
    table.load(header + bad.replace("x", "2"), name="bad.csv")
    assert table.rows() == [ROWS[0], ("2", "B||b", "10.00")]


def test_comments_are_no_values_of_a_single_column(desk):
    desk.conn.execute("CREATE TABLE t (a text)")
    desk.load("#x\na\n\n#y\nb\n", "--comment", "#", "--no-header", "--blank-rows", "keep")
    assert desk.rows() == [("a",), (None,), ("b",)]


def test_fixed_widths_keep_quotes_and_make_null_of_blanks(table):
    table.load('1  "a,b"     \n2       3\n'.encode("cp1252") + b"3  \xe9\xe9\xe9\xe9\xe94",
               "--widths", "3,5,5", "--encoding", "WIN1252")
    assert table.rows() == [("1", '"a,b"', None), ("2", None, "3"), ("3", "ééééé", "4")]


@pytest.mark.parametrize("content, line", [
    ("1  Ann   2.50\n2  Bob  10.00x\n3  Cy    1.00\n", "line 2"),
    ("1  Ann   2.50x\n2  Bob  10.00x\n", "line 1"),
    ("id name price more\n1  Ann   2.50 x\n2  Bob  10.00 y\n", "line 1")])
def test_text_past_the_last_width_is_not_dropped_in_silence(table, content, line):
    table.refuse(content, "--widths", "3,5,5", saying=[line, "past the last width"])
    assert "ignored" in table.load(content, "--widths", "3,5,5", "--extra-columns", "ignore").said
    assert table.rows()[1] == ROWS[1]


def test_a_trimmed_line_has_blank_fields_unless_it_may_be_cut_off(table):
    content = "1  Ann   2.50\n" + "2\n" * 70000 + "3  Bob"
    table.refuse(content, "--widths", "3,5,5", saying=["line 70002", "short-rows"])
    table.refuse(content, "--widths", "3,5,5", "--strict", saying=["line 2"])
    assert table.warnings(content + "\n\x1a\n", "--widths", "3,5,5") == ""
    assert table.rows() == [("1", "Ann", "2.50")] + [("2", None, None)] * 70000 + [
        ("3", "Bob", None)]


def test_a_short_last_line_may_be_a_trailer(table):
    content = "1  Ann   2.50\n2  Bob  10.00\n2  rows\n"
    assert "--skip-footer" in table.warnings(content, "--widths", "3,5,5")
    assert table.warnings(content, "--widths", "3,5,5", "--skip-footer", "0") == ""


def test_a_header_of_one_column_rules_out_other_delimiters(table):
    table.load("name\na;b\nc;d\n")
    assert table.rows() == [(None, "a;b", None), (None, "c;d", None)]


@pytest.mark.parametrize("content, options, value", [
    ('a"b||c"d||e\n', ["--delimiter", "||", "--strict"], "ab||cd"),
    ('a"b\n#c"d,e\n', ["--comment", "#", "--strict"], "ab\n#cd"),
    ("#\\\n1\t2\na\\\n#b\te\n", ["--comment", "#", "--format", "text"], "a\n#b")])
def test_what_copy_hides_is_no_separator_and_no_comment(desk, content, options, value):
    desk.conn.execute("CREATE TABLE t (x text, y text)")
    desk.load(content, *options)
    assert desk.rows()[-1] == (value, "e")


def test_the_byte_that_parts_fields_inside_is_no_separator_of_the_file(table):
    table.refuse("1||a||2\n2\x1fb||3\n3||c||4\n", "--delimiter", "||", saying=["line 2", "0x1f"])


@pytest.mark.parametrize("content, option", [
    ("id||name||price\n1||Ann||2.50\n2||Bob||10.00\n", "--delimiter '||'"),
    ("1~|~Ann~|~2.50~|~x\n2~|~Bob~|~10.00~|~y\n", "--delimiter '~|~'"),
    ("id::name::price\n1::Ann::2.50\n2::Bob::10.00\n", "--delimiter '::'"),
    ("id  name  price\n1   Ann    2.50\n2   Bob   10.00\n", "--delimiter spaces"),
    ("id,name,price\n1,Ann,2.50\n# note\n2,Bob,10.00\n", "--comment '#'"),
    ("id,name,price\n1,Ann,2.50\n#3,Cy,1.00\n2,Bob,10.00\n", "--comment '#'"),
    ("# note\n1,Ann,2.50\n2,Bob,10.00\n", "--comment '#'"),
])
def test_a_file_that_needs_an_option_is_told_so(table, content, option):
    assert option in table.load(content, status=4).said
    sniffed = subprocess.run([table.command, "sniff", table.folder / "t.csv"], capture_output=True)
    assert option in sniffed.stderr.decode()


@pytest.mark.parametrize("content, options, status", [
    ("id,n\n1,1\n#2,2\n3,3\n", [], 0), ("what,n\nred,1\n# of items,2\nblue,3\n", [], 0),
    ("1||a\n2||b\n3||c\n", [], 0), ("std::a\nstd::b\nstd::c\n", ["--no-header"], 0),
    ("It is.  So\nNo.  It is not so\nYes.  Ok\n", ["--no-header"], 0),
    ("id||n\n1||a\n2||b\n", [], 7),
    ("id,n\n1,2\n# a,b,c\n3,4\n", ["--header", "--extra-columns", "ignore"], 7)])
def test_a_file_that_may_be_plain_csv_gets_no_warning(desk, content, options, status):
    assert "could be" in desk.load(content, "--create", "--fail-on-warning", *options,
                                   status=status).said


@pytest.mark.parametrize("options", [
    ["--widths", "3,0"], ["--widths", "3,"], ["--widths", "3", "--delimiter", ","],
    ["--delimiter", "comma"], ["--delimiter", '"|"'], ["--delimiter", "||", "--format", "text"],
    ["--comment", ""], ["--extra-columns", "drop"], ["--short-rows", "skip"]])
def test_options_that_make_no_sense_are_refused(desk, options):
    desk.run("sniff", desk.save("a,b\n1,2\n"), *options, status=2)


@pytest.mark.parametrize("name, content, told", [
    ("t.csv", "id,new,name,price\n1,x,Zoë,2.50\n2,y,Bob,10.00\n", '"new" is ignored'),
    ("t.csv", 'id,name,price\n1,Zoë,2.50,"x\ny",z\n2,Bob,10.00,', "more than 3 fields"),
    ("t.csv", "1,Zoë,2.50,x\n2,Bob,10.00,y\n", "more than 3 fields"),
    ("t.jsonl", '{"id":1,"name":"Zoë","price":2.50}\n{"id":2,"name":"Bob","price":10.00,"new":1}',
     '"new" is ignored'),
])
def test_extra_columns_are_ignored_only_on_request(table, name, content, told):
    table.refuse(content, name=name, saying=["--extra-columns ignore"])
    assert told in table.load(content, "--extra-columns", "ignore", "--fail-on-warning",
                              name=name).said
    assert table.rows() == ROWS


def test_extra_columns_decides_what_parquet_only_warns_of(table, arrow_helper):
    table.run("dump", "-o", "t.parquet", "--query",
              "SELECT 2 id, 0 new, 'Bob' AS name, 10.00::numeric(4, 2) price")
    table.run("load", "t.parquet", "--fail-on-warning", status=7)
    assert '"new"' in table.run("load", "t.parquet", "--extra-columns", "error", status=4).said
    assert '"new" is ignored' in table.run("load", "t.parquet", "--extra-columns", "ignore",
                                           "--fail-on-warning").said
    assert table.rows() == ROWS[1:]


def test_rows_of_any_width_keep_their_lines(table):
    choose = random.Random(2).choice
    content, rows, bad = "id,name,price\n", [], []
    line = 2
    for n in range(20000):
        rest, row = choose([(",a,1", ("a", "1")), (",b", ("b", None)), (",c,2,x\n", ("c", "2")),
                            (',d,3,"x\ny",z', ("d", "3"))])
        if n % 1999 == 1998:
            bad.append(line)
        else:
            rows.append((str(n), *row))
        content += f"{'x' if n % 1999 == 1998 else n}{rest}\n"
        line += 1 + rest.count("\n")
    table.load(content, "--extra-columns", "ignore", "--short-rows", "pad", "--rejects", "bad.csv",
               status=5)
    assert table.rows("SELECT * FROM t ORDER BY id") == rows
    assert sorted(reasons(table)) == bad

    mended = (table.folder / "bad.csv").read_text().replace("\nx,", "\n-1,")
    table.load(mended, name="bad.csv")
    assert table.rows("SELECT count(*) FROM t WHERE id = -1") == [(str(len(bad)),)]


def test_rows_without_a_header_may_all_be_short(table):
    table.load("1,Ann\n2,Bob\n", "--short-rows", "pad")
    assert table.rows() == [("1", "Ann", None), ("2", "Bob", None)]


def test_a_dialect_serves_a_folder_of_tables_and_a_recorded_load(table):
    (table.folder / "in").mkdir()
    table.save("# x\nid||name||price||new\n1||Zoë||2.50||x\n#\n2||Bob||10.00||y\n", "in/t.csv")
    options = ["--delimiter", "||", "--comment", "#", "--extra-columns", "ignore"]
    table.run("load", "in", "--tables", *options)
    for _ in range(2):
        table.run("load", "in/t.csv", "--once", "--commit-every", "1", *options)
    assert table.rows() == ROWS * 2


@pytest.mark.parametrize("header, row, options", [
    ("id||name||price\n", "{}||a||1\n", ["--delimiter", "||"]),
    ("", " {}  a  1\n", ["--delimiter", "spaces"]),
    ("id name price\n", "{}  a\n", ["--widths", "3,5,5"]),
    ("id,name,price\n", '{},a,1,"x\ny"\n', ["--extra-columns", "ignore"])])
def test_a_load_resumes_among_comments(table, header, row, options):
    table.conn.execute("ALTER TABLE t ADD CONSTRAINT c CHECK (id <> 7)")
    content = "# a\n" + header + "".join(row.format(n) + "# b\n" * (n % 3) for n in range(10))
    options = [*options, "--comment", "#", "--commit-every", "3"]
    table.load(content, *options, status=4)
    assert 0 < len(table.rows()) <= 7
    table.conn.execute("ALTER TABLE t DROP CONSTRAINT c")
    table.load(content, *options, "--resume")
    assert table.rows("SELECT id FROM t ORDER BY id") == [(str(n),) for n in range(10)]
