"""What sniff reports, and the tables that --create designs."""

import gzip
import json

import pytest

pytestmark = pytest.mark.any_major

FAR = 100000  # rows: more than detection looks at
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def column(values):
    return "n,v\n" + "".join(f'{i},"{value}"\n' for i, value in enumerate(values))


@pytest.mark.parametrize("values, expected", [
    (["0", "-2147483648", "2147483647"], "integer"),
    (["1", "2147483648"], "bigint"),
    (["-9223372036854775808"], "bigint"),
    (["1", "9223372036854775808"], "numeric"),
    (["12345678901234567890123"], "numeric"),
    (["1", "0.10", "0.12345678901234567890123", "NaN"], "numeric"),
    (["1", "007"], "text"),
    (["00.5"], "text"),
    (["+4930123456"], "text"),
    (["-0"], "text"),
    (["1", "(2)"], "text"),
    (["12E3"], "text"),
    (["555 123 456"], "text"),
    (["192.168.100.200"], "text"),
    (["1.5", "1,5"], "text"),
    (["1.2.10"], "text"),
    (["1", ""], "text"),
    (["Nan"], "text"),
    (["t", "f"], "boolean"),
    (["f"], "text"),
    (["2024-02-29"], "date"),
    (["2023-02-29"], "text"),
    (["31/12/2024", "12/31/2024"], "text"),
    (["2024-01-01 10:00:00.123456"], "timestamp without time zone"),
    (["2024-01-01 10:00:00.1234567"], "text"),
    (["2024-01-01 10:00:00+00"], "timestamp with time zone"),
    (["2024-01-01 10:00:00+00", "2024-01-01 10:00:00"], "text"),
    (["23:59:59"], "time without time zone"),
    (["23:59:60"], "text"),
    ([UUID], "uuid"),
])
def test_the_type_gives_every_value_back_as_written(desk, values, expected):
    desk.load(column(values), "--create")
    assert desk.columns()[1] == ("v", expected)
    assert desk.rows("SELECT v FROM t") == [(value,) for value in values]


@pytest.mark.parametrize("late, expected", [("A-17", "text"), ("5000000000", "bigint")])
@pytest.mark.parametrize("piped", [False, True])
def test_a_late_value_widens_the_column_and_is_named(desk, late, expected, piped):
    content = "v,n\n" + "1,1\n" * FAR + f"{late},1\n"
    result = (desk.run("load", "-", "-t", "t", "--create", input=gzip.compress(content.encode()))
              if piped else desk.load(content, "--create"))
    assert f'"{late}" on line {FAR + 2}' in result.said
    assert desk.columns()[0] == ("v", expected)
    assert desk.rows("SELECT count(*), max(v) FROM t") == [(str(FAR + 1), late)]


@pytest.mark.parametrize("content, line", [
    ("a,b\n1,2\n3,4\nSource: us\n", 4),
    ("a,b\n1,2\n3,4\nSource: us,\n", 4),
    ("a,b\n1,2\n3,4\nTotal,6\n", 4),
    ("a\n1\n3\nSource: us\n", 4),
    ("a,b\r\nx,2\r\ny,4\r\n,\r\nSource: us,\r\n", 5),
])
def test_a_footnote_does_not_become_a_row(desk, content, line):
    desk.refuse(content, "--create", saying=[f"line {line}", "--skip-footer"])
    desk.load(content, "--create", "--skip-footer", 1)
    assert len(desk.rows()) == 2
    assert desk.columns()[-1][1] == "integer"


def test_a_lone_word_above_more_rows_is_data(desk):
    desk.load("a,b\n1,2\nx,\n3,4\n", "--create")
    assert desk.rows() == [("1", "2"), ("x", None), ("3", "4")]


def test_rows_that_may_not_be_data_are_pointed_out(desk):
    notes = desk.sniff("a,b\nx,1\n,\nTotal,1\n")["notes"]
    assert "line 3" in notes[0] and "--blank-rows" in notes[0]
    assert "line 4" in notes[1] and "--skip-footer" in notes[1]


def test_any_header_gives_valid_distinct_names(desk):
    long, sql = "é" * 40, 'x"); DROP TABLE t; --'
    header = ["", "a", "a", "a_2", long + "1", long + "2", "ctid", '"x""); DROP TABLE t; --"']
    content = ",".join(header) + "\n1,2,3,4,5,6,7,8\n"
    desk.load(content, "--create")
    assert [name for name, _ in desk.columns()] == [
        "column1", "a", "a_3", "a_2", "é" * 31, "é" * 30 + "_2", "ctid_2", sql]
    desk.load(content)
    assert desk.rows() == [tuple("12345678")] * 2


def test_type_and_columns_override_the_design(desk):
    desk.load("a,b,c\n1,2,31/12/2024\n", "--create", "--columns", "b=price,c",
              "--type", "price=numeric(6, 2)", "--type", "c=timestamp(0) without time zone")
    assert desk.columns() == [("price", "numeric(6,2)"), ("c", "timestamp(0) without time zone")]
    assert desk.rows() == [("2.00", "2024-12-31 00:00:00")]


@pytest.mark.parametrize("given",
                         ["a=int); SELECT (1", "a=int DEFAULT f()", "a=int, z int", "z=int"])
def test_type_takes_only_a_column_and_a_type(desk, given):
    desk.refuse("a,b\n1,2\n", "--create", "--type", given, saying=["--type"], status=2)


def test_every_file_has_a_say(desk):
    desk.run("load", desk.save("a,b\n1,2\n", "1.csv"), desk.save("B;A\n2,5;x\n", "2.csv"),
             "-t", "t", "--create")
    assert desk.columns() == [("a", "text"), ("b", "numeric")]
    assert desk.rows() == [("1", "2"), ("x", "2.5")]


def test_a_format_with_names_of_its_own_gives_the_columns(desk):
    desk.load('{"n": 1, "": "x"}\n{"n": 2}\n', "--create", name="t.jsonl")
    assert desk.columns() == [("n", "bigint"), ("column2", "text")]
    assert desk.rows() == [("1", "x"), ("2", None)]


LATE_JSON = {
    "day": ("2024-01-01", "2024-01-02 10:00:00", "timestamp without time zone"),
    "stamp": ("2024-01-01 10:00:00", "2024-01-01 10:00:00+05", "text"),
    "fine": ("2024-01-01 10:00:00", "2024-01-01 10:00:00.1234567", "text"),
    "code": (1, "007", "text"),
    "price": (1, 1.5, "numeric"),
    "flag": (True, 1, "text"),
    "count": (1, 2, "bigint"),
    "tags": ([1], "x", "jsonb"),
}


@pytest.mark.parametrize("piped", [False, True])
def test_a_value_past_the_sample_of_a_format_widens_its_column(desk, piped):
    usual, late = (json.dumps({key: row[i] for key, row in LATE_JSON.items()}) for i in (0, 1))
    content = f"{usual}\n" * 40000 + late
    result = (desk.run("load", "-", "-t", "t", "--create", input=content.encode())
              if piped else desk.load(content, "--create", name="t.jsonl"))
    assert desk.columns() == [(key, row[2]) for key, row in LATE_JSON.items()]
    assert desk.rows("SELECT * FROM t WHERE count = 2") == [
        (*(str(row[1]) for row in list(LATE_JSON.values())[:-1]), '"x"')]
    assert '"007" on line 40001' in result.said


def test_a_key_past_the_sample_of_a_format_is_named(desk):
    desk.refuse(f'{{"a": "{"x" * 999}"}}\n' * 5000 + '{"b": 1}\n', "--create", name="t.jsonl",
                saying=["line 5001", '"b"'])


@pytest.mark.parametrize("order", [1, -1])
def test_a_csv_file_has_a_say_beside_a_format_with_types(desk, order):
    files = [desk.save('{"n": 1, "v": 1}\n', "1.jsonl"), desk.save("n,v\n2,007\n", "2.csv")]
    desk.run("load", *files[::order], "-t", "t", "--create")
    assert desk.columns() == [("n", "bigint"), ("v", "text")]
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "1"), ("2", "007")]
    desk.save('{"n": 1, "v": []}\n', "1.jsonl")
    assert "--type" in desk.run("sniff", *files[::order], status=4).said


def test_a_plug_in_takes_options_and_columns(desk):
    desk.conn.execute("CREATE TABLE t (n int, day date)")
    content = '{"n": 1, "when": "31/12/2024", "x": 0}\n'
    desk.refuse(content, name="t.jsonl", saying=['"when"'])
    desk.load(content, "--format-option", "unknown_keys=ignore", name="t.jsonl")
    desk.load(content, "--columns", "when=day", name="t.jsonl")
    assert desk.rows() == [("1", None), (None, "2024-12-31")]


@pytest.mark.parametrize("content, option", [
    ("a,b;c\nd,e;f\n", "--delimiter"),
    ("land,2021,2022\nx,1,2\n", "--header"),
    ("day\n01/02/2024\n", "--date-format"),
    ("a;b\n1;1.234\n", "--decimal"),
    ('a,b\n"1,5",1.234\n', "--decimal"),
])
def test_an_ambiguous_file_names_the_option(desk, content, option):
    assert option in desk.run("sniff", desk.save(content), status=4).said


@pytest.mark.parametrize("content, delimiter, header", [
    ("name,city\nAnn,Oslo\n", ",", True),
    ("1,Ann\n2,Bob\n", ",", False),
    ("1,5;2,5\n3,5;4,5\n", ";", False),
    ("id,tags\n1,a;b;c\n2,d;e;f\n", ",", True),
    ("Report, 2024\nname;amount\nAnn;1,5\nBob;2,5\n", ";", True),
    ("'a','b'\n'x, y','z'\n", ",", True),
])
def test_finds_the_delimiter_and_the_header(desk, content, delimiter, header):
    found = desk.sniff(content)
    assert (found["delimiter"], found["header"], len(found["columns"])) == (delimiter, header, 2)


def test_sniff_reports_the_dialect_and_prints_sql_that_runs(desk):
    content = gzip.compress("Titel\r\n\r\nTag;Größe\r\n31.12.2024;1.234,5\r\n".encode("cp1252"))
    name = "Q1 Sales-2024.CSV.gz"
    found = desk.sniff(content, name=name)
    assert [found[key] for key in ("format", "compression", "encoding", "delimiter", "skip")] == [
        "csv", "gzip", "Windows-1252", ";", 2]
    assert found["columns"] == [
        {"name": "Tag", "type": "date", "date_format": "DMY", "decimal": None},
        {"name": "Größe", "type": "numeric", "date_format": None, "decimal": ","}]
    desk.conn.execute(desk.run("sniff", name).stdout)
    desk.run("load", name)
    assert desk.rows("TABLE q1_sales_2024") == [("2024-12-31", "1234.5")]
