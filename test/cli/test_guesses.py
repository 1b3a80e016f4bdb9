"""No guess loses or changes data in silence: it has evidence, or warns, or the file is refused."""

import json

import pytest

pytestmark = pytest.mark.any_major

FAR = 60000  # rows: more than detection looks at


def table_of(desk, columns, *options):
    """The options that load into a table of those columns, or into a new one."""
    if columns is None:
        return ["--create", *options]
    desk.conn.execute(f"CREATE TABLE t ({columns})")
    return list(options)


def lines(*rows):
    return [tuple(value or None for value in row.split("|")) for row in rows]


GUESSES = {
    "words above words": (None, "bolt,north\nnut,south\n", [], ["nut|south"], "--no-header"),
    "a code above numbers": (None, "London,SW1A 1AA\nBerlin,10115\n", [], ["Berlin|10115"],
                             "--no-header"),
    "a word among like rows": (None, "t1,late\nt2,3\n", [], ["t2|3"], "--no-header"),
    "a year above counts": (None, "town,2021\nHull,14\n", [], ["town|2021", "Hull|14"], "--header"),
    "numbered columns": (None, "0,1,2\n7,3,9\n", [], ["0|1|2", "7|3|9"], "--header"),
    "one name of two": ("town text, n int", "town,2021\nHull,7\n", [], ["town|2021", "Hull|7"],
                        "--header"),
    "other names": ("a text, b text", "Who,Mail\nAl,a@x\nBo,b@x\n", [],
                    ["Who|Mail", "Al|a@x", "Bo|b@x"], "--header"),
    "a word that the column holds": ("a text, b text", "x,late\ny,1\n", ["--columns", "a,b"],
                                     ["x|late", "y|1"], "--header"),
    "a word that it does not": ("a text, b int", "x,late\ny,1\n", ["--columns", "a,b"], ["y|1"],
                                "--no-header"),
    "sparse rows": (None, "a,b,,\nAl,Ely,,\nCy,Hull,car,late\nDi,Bath,bus,12\n", [],
                    ["Al|Ely||", "Cy|Hull|car|late", "Di|Bath|bus|12"], "--no-header"),
    "a header of two rows": (None, "up,,down,\nx,y,x,y\n1,2,3,4\n", [], ["1|2|3|4"], "--skip"),
    "a row of units": (None, "mass,size\nkg,m\n1,2\n", [], ["kg|m", "1|2"], "part of the header"),
    "a repeated header": (None, "a,b\n1,2\na,b\n3,4\n", [], ["1|2", "a|b", "3|4"], "repeats"),
    "a repeated header and mark": ("a text, b text", "\ufeffa,b\nx,y\n\ufeffa,b\n", [],
                                   ["x|y", "\ufeffa|b"], "repeats"),
    "joined lines": ("a int, b text", 'a,b\n1,"x\n2,5"\n', [], ["1|x\n2,5"], "--quote none"),
    "needless quotes": ("a int, b text", 'a\tb\n1\t"Heroes"\n', [], ["1|Heroes"], "--quote none"),
    "few apostrophes": ("a int, b text", "1,'x'\n", [], ["1|'x'"], "--quote"),
    "a bare \\N": ("a int, b text", "1,\\N\n2,x\n", [], ["1|\\N", "2|x"], "--null"),
    "a bare \\N among quotes": ("a int, b text", '1,\\N\n2,"x\\\\y"\n', [], ["1|", "2|x\\y"],
                                "--null"),
    "doubled backslashes": ("a int, b text", '1,"x"\n2,"y\\\\z"\n', [], ["1|x", "2|y\\\\z"],
                            "--escape"),
    "a title above years": (None, "By:,me\n\nid,2020\n1,5\n", [], ["id|2020", "1|5"], "--header"),
    "a title above one column": ("a text", "Al\n\na\nBo\n", [], ["Bo"], "--skip"),
    "spaces": (None, "a b\n1 2.5\n3 4.5\n", [], ["1 2.5", "3 4.5"], "--delimiter"),
    "two delimiters": (None, "1,2;3\n4,5;6\n", [], ["1.2|3", "4.5|6"], "--delimiter"),
    "a tab in a CSV file": ("a text, b text", "x,\ty\n", [], ["x,|y"], "--delimiter"),
    "a tab beside uneven commas": ("a text, b text", "p,q\tr\ns,t\tu\nv,w\tx,y\n", [],
                                   ["p,q|r", "s,t|u", "v,w|x,y"], "--delimiter"),
    "MySQL's NUL": ("a int, b text", '1,"x\\0\\"y"\n', [], ['1|x\\0"y'], "NUL"),
    "names in small letters": ("a text", "who\nAl\nBo\n", [], ["who", "Al", "Bo"], "--header"),
    "names in capitals": ("a text", "WHO\nAl\nBo\n", [], ["WHO", "Al", "Bo"], "--header"),
    "names with underscores": ("a text", "x_y\nal\nbo\n", [], ["x_y", "al", "bo"], "--header"),
    "names without quotes": ("a text", 'Who\n"Al"\n"Bo"\n', [], ["Who", "Al", "Bo"], "--header"),
    "names of another length": ("a text", "land\nde\nfr\nit\nes\npt\n", [],
                                ["land", "de", "fr", "it", "es", "pt"], "--header"),
    "even decimals": (None, 'a,b\n1,"3,12"\n2,"4,50"\n', [], ["1|3.12", "2|4.50"], "a list"),
    "thousands": (None, 'a,b\n1.5,"7,123"\n', [], ["1.5|7123"], "a list"),
    "blank rows": ("a int, b int", "a,b\r\n,\r\n1,2\r\n", [], ["1|2"], "--blank-rows"),
    "an encoding": ("a int, b text", b"1,Zo\xeb\n", [], ["1|Zoë"], "--encoding"),
    "a mark against the option": ("a int, b text", "\ufeff1,Zoë\n", ["--encoding", "LATIN1"],
                                  ["1|Zoë"], "--encoding"),
    "an order for an array": ("a date[]", "{2024-01-02}\n", ["--date-format", "DMY"],
                              ["{2024-01-02}"], "--date-format"),
}


@pytest.mark.parametrize("name", GUESSES)
def test_a_guess_is_a_warning_that_names_what_decides(desk, name):
    columns, content, options, rows, saying = GUESSES[name]
    options = table_of(desk, columns, *options)
    desk.refuse(content, *options, "--fail-on-warning", saying=[saying], status=7)
    assert saying in desk.warnings(content, *options)
    assert desk.rows() == lines(*rows)


CERTAIN = {
    "words above numbers": (None, "name,age\nAl,3\n", [], ["Al|3"]),
    "letters that could be booleans": (None, "t,f\n1,2\n", [], ["1|2"]),
    "aligned quotes": (None, 'n, a, b\n1,   "x", " y"\n2,  z,"  w"\n', [], ["1|x| y", "2| z|  w"]),
    "a title": (None, "Ages\nname,age\nAl,3\n", [], ["Al|3"]),
    "a list beside a point": (None, 'a,b\n7,1.5\n"3,12",2.5\n', [], ["7|1.5", "3,12|2.5"]),
    "a list between semicolons": (None, "a;b\n4,5;1.5\n3,12;2.5\n", [], ["4,5|1.5", "3,12|2.5"]),
    "uneven lists": (None, 'a,b\n1,7\n2,"3,12"\n', [], ["1|7", "2|3,12"]),
    "lists like thousands": (None, 'a,b\n1,"101,102,103"\n', [], ["1|101,102,103"]),
    "a decimal that is no list": (None, 'a,b\n"4,5","3,05"\n', [], ["4.5|3.05"]),
    "thousands that are no list": (None, 'a,b\n1,"2,000,500"\n', [], ["1|2000500"]),
    "a mark that is given": (None, 'a,b\n1,"3,12"\n2,7\n', ["--decimal", "comma"],
                             ["1|3.12", "2|7"]),
    "apostrophes": (None, "1,'a','b'\n2,'c','d'\n", [], ["1|a|b", "2|c|d"]),
    "MySQL's CSV": (None, '1,\\N,"a \\"b\\""\n2,20,"c\\\\\\\nd"\n', [],
                    ['1||a "b"', "2|20|c\\\nd"]),
    "a backslash before a zero": ("a int, b text", '1,"x\\\\0\\"y"\n', [], ['1|x\\0"y']),
    "quoted tabs": ("a text, b text", 'p,"q\tr"\ns,"t\tu"\n', [], ["p|q\tr", "s|t\tu"]),
    "a first row like the rest": ("a text, b text", "Al,New York\nBo,Ely\nCyd,Hull\n", [],
                                  ["Al|New York", "Bo|Ely", "Cyd|Hull"]),
    "ditto marks": ("a text, b text", 'a,b\r\nx,y\r\n"""",""""\r\n', [], ["x|y", '"|"']),
    "an address": ("a text, b text", 'a,b\nAl,"High St\nEly, UK"\n', [], ["Al|High St\nEly, UK"]),
    "quotes that are given": ("a int, b text", '1\t"x\n2\ty"\n', ["--quote", '"'], ["1|x\n2\ty"]),
    "no quotes": ("a int, b text", '1\t"x\n2\ty"\n', ["--quote", "none"], ['1|"x', '2|y"']),
    "short rows": ("a int, b text, c text", 'a,b,c\n1\n\n2,"x,\ny"\n3,,z\n4',
                   ["--pad-short-rows", "--null", "NA", "--null", ""],
                   ["1||", "2|x,\ny|", "3||z", "4||"]),
}


@pytest.mark.parametrize("name", CERTAIN)
def test_evidence_or_an_option_decides_without_a_warning(desk, name):
    columns, content, options, rows = CERTAIN[name]
    assert desk.warnings(content, *table_of(desk, columns, *options)) == ""
    assert desk.rows() == lines(*rows)


@pytest.mark.parametrize("content, rows", [
    ("1\tx\n2\t\\N\n\\.\n\n\n", ["1|x", "2|"]),
    ("1\tx\\\ny\n2\t\\N\n", ["1|x\ny", "2|"]),
    ("a\tb\n1\tx\\ny\\\\z\n", ["1|x\ny\\z"]),
    ("1;x\\;y\n2;\\N\n", ["1|x;y", "2|"]),
])
def test_the_text_format_is_recognised_as_other_programs_write_it(desk, content, rows):
    assert desk.warnings(content, *table_of(desk, "a int, b text"), name="t.txt") == ""
    assert desk.rows() == lines(*rows)


@pytest.mark.parametrize("late", [0, 1, 39])
@pytest.mark.parametrize("spacing", ["\n", "\n\n"])
def test_rows_above_a_word_among_numbers_are_not_a_title(desk, late, spacing):
    rows = [(f"https://x/{i}", "timeout" if i == late else "200") for i in range(100)]
    desk.load("".join(",".join(row) + spacing for row in rows),
              *table_of(desk, "url text, status text", "--columns", "url,status"))
    assert desk.rows() == rows


@pytest.mark.parametrize("columns, content, saying, unsaid", [
    ("a text, b text, c int", 'a\tb\tc\nx\t"Open\t1991\ny\t12"\t1993\n', "--quote none", None),
    (None, "town,2021\nHull,-14.6\nBath,7.5\n", "--header", None),
    ("a int, b text", "a,b\n1,x\na,b\n2,y\n", "repeats the header", None),
    (None, "a,b,c\n1,x\n2,y\n", "--pad-short-rows", "--skip-footer"),
    (None, "a,b\nx,1,2\ny,3,4\n", "--columns", "--skip-footer"),
    (None, "a,b\n1,2\n# paused\n3,4\n", "line 3", "--skip-footer"),
    ("a int, b int", "a,b\n1,2\nSubtotal,2\n3,4\n", "line 3", "--skip-footer"),
    ("a date", "0000-00-00\n", "--null", None),
    ("a timestamp", "0000-00-00 00:00:00\n", "--null", None),
    ("a int, b int", '1,"3,000,000,000"\n', '"3,000,000,000"', "3000000000"),
    ("a int, b numeric(4, 2)", "1;123,5\n", '"123,5"', "123.5"),
    ("a int, b timestamp", "1,31/12/2024 25:00\n", '"31/12/2024 25:00"', "2024-12"),
    ("a int, b timestamp", "1,31 Dec 2024 teatime\n", '"31 Dec 2024 teatime"', "2024-12"),
], ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "")
def test_a_refusal_names_the_real_cause(desk, columns, content, saying, unsaid):
    said = desk.load(content, *table_of(desk, columns), name="t.dat", status=4).said
    assert saying in said and (unsaid is None or unsaid not in said)


@pytest.mark.parametrize("style", ["MDY", "DMY", "YMD"])
def test_a_date_that_the_server_reads_as_written_loads_the_same(desk, style):
    values = ["Wed, 31 Jan 2024 15:04:05 GMT", "Wednesday, January 31, 2024", "3 Feb 2024 BC",
              "Wed Jan 31 15:04:05 2024", "Fri Feb 02 2024 15:04:05 +0100", "15:04 2 Feb 2024",
              "February 2, 2024 at 3:04 PM", "2024-Feb-02 24:00:00", "29 Feb 0001 BC", "20240202",
              "02-Feb-2024 10:00 America/Lima", "2 Feb 2024 23:59:60", "0044-03-15 BC", "J2451187"]
    desk.env["PGDATESTYLE"] = style
    desk.conn.execute(f"SET DateStyle = {style}; CREATE TABLE t (n int, v timestamptz)")
    desk.load("".join(f'{i},"{value}"\n' for i, value in enumerate(values)))
    assert desk.rows("SELECT v FROM t") == [
        desk.rows(f"SELECT '{value}'::timestamptz")[0] for value in values]


@pytest.mark.parametrize("order, values", [
    ("DMY", ["150324", "15032024", "20240315", "15Mar24", "150324T000000", "Fri, 15 Mar 24 0:00"]),
    ("MDY", ["031524", "03152024", "20240315", "Fri 03/15/2024", "00:00 3/15/24"]),
    ("YMD", ["240315", "20240315", "24Mar15"]),
])
def test_a_given_order_applies_to_every_shape_of_date(desk, order, values):
    desk.load("".join(f'1,"{value}"\n' for value in values),
              *table_of(desk, "n int, v timestamp", "--date-format", order))
    assert desk.rows("SELECT v FROM t") == [("2024-03-15 00:00:00",)] * len(values)


@pytest.mark.parametrize("option", ["--header", "--decimal=comma", "--blank-rows=keep"])
def test_an_option_that_a_format_cannot_apply_is_refused(desk, option):
    desk.refuse('{"a": 1}\n', *table_of(desk, "a int", option), name="t.jsonl",
                saying=[option.split("=")[0]], status=2)


@pytest.mark.parametrize("encoding, value", [
    ("WIN1258", b"Hanoi"), ("WIN1258", b"e\xec"), ("WIN1255", b"\xf9\xd1\xec\xe5\xed"),
    ("Shift_JIS", b"a\\b~\x87\x40"), ("KOI8", b"\xc4\xc1"), ("ALT", b"\xa4\xa0"),
])
def test_an_encoding_means_what_it_does_to_the_server_up_to_the_last_byte(desk, encoding, value):
    desk.load(b"1," + value, *table_of(desk, "a int, b text", "--encoding", encoding))
    assert desk.rows("SELECT b FROM t") == desk.conn.execute(
        "SELECT convert_from(%s, %s)", [value, encoding]).fetchall()


@pytest.mark.parametrize("columns", [None, "a int, b text"])
@pytest.mark.parametrize("encoding, piped", [("cp1252", False), ("cp1252", True), ("utf-8", True)])
def test_a_late_accent_is_read_as_an_early_one_is(desk, columns, encoding, piped):
    content = ("a,b\n" + "1,plain text\n" * FAR + "2,Zoë\n" + "3,café\n" * FAR).encode(encoding)
    result = desk.run("load", "-" if piped else desk.save(content), "-t", "t", "-q",
                      *table_of(desk, columns), input=content if piped else None)
    assert ("--encoding" in result.said) == (encoding != "utf-8")
    assert desk.rows("SELECT b, count(*) FROM t GROUP BY a, b ORDER BY a") == [
        ("plain text", str(FAR)), ("Zoë", "1"), ("café", str(FAR))]


@pytest.mark.parametrize("end", ["\n\n", "\r\r\n", "\n \n,,\n"])
def test_blank_lines_between_all_rows_are_counted_and_keep_the_line_numbers(either, end):
    count, step = 20000, len(end.replace("\r\n", "\n").replace("\r", "\n").split("\n")) - 1
    rows = [(str(i), "x\n\ny" if i == 15000 else "z") for i in range(count)]
    content = "a,b" + end + "".join(f'{a},"{b}"{end}' for a, b in rows)
    either.refuse(content.replace("9000,", "nine,", 1), *table_of(either, "a int, b text"),
                  saying=[f"line {9001 * step + 1}"])
    assert either.warnings(content) == ""
    assert either.rows() == rows
    assert either.summary["skipped"] == (count + 1) * (step - 1)


def test_blank_lines_of_json_lines_are_counted_and_keep_the_line_numbers(desk):
    options = table_of(desk, "a int")
    desk.refuse('{"a":1}\n\n \n{"a":"x"}\n', *options, name="t.jsonl", saying=["line 4"])
    result = desk.load('\n{"a":1}\n\r\n\n{"a":2}\n\n', "--json", name="t.jsonl")
    assert [json.loads(result.stdout)[key] for key in ("loaded", "skipped")] == [2, 4]


@pytest.mark.parametrize("rejects", [[], ["--rejects", "bad.csv"]])
@pytest.mark.parametrize("value", ["31.01.2024 10:00 Uhr", "31/1/2024 10:00 Mars/Base",
                                   "31/01/2024 10:00+99", "31/01/2024 13:00 PM"])
def test_the_servers_error_quotes_a_date_as_the_file_has_it(desk, value, rejects):
    good = "1,30/01/2024 10:00 PST\n" * 20000
    said = desk.load(f"a,b\n{good}2,{value}\n{good}", *table_of(desk, "a int, b timestamptz"),
                     *rejects, status=5 if rejects else 4).said
    said = desk.site.read("bad.csv.reasons") if rejects else said
    assert f'"{value}"' in said and "2024-01-31" not in said


def test_minutes_and_seconds_after_a_date_load_as_the_server_reads_them(desk):
    desk.load("a\n01/31/2024 45:30.5\n", *table_of(desk, "a timestamp"))
    assert desk.rows() == desk.rows("SELECT timestamp '2024-01-31 45:30.5'")


def test_a_null_marker_is_never_read_as_the_letter_n(desk):
    table_of(desk, "a int, b text")
    desk.refuse(f"1\t{'x' * 40}\n" * FAR + "2\tC:\\New\n", name="t.txt", saying=["--format tsv"])
    desk.refuse("1\tNA\n2\t\\N\n", "--null", "NA", name="t.txt", saying=["--null '\\N'"])
    desk.load("1\tNA\n2\t\\N\n3\t\\\\N\n", "--null", "NA", "--null", "\\N", name="t.txt")
    assert desk.rows() == lines("1|", "2|", "3|\\N")


def test_a_second_spelling_of_null_holds_beside_escapes_in_the_text_format(desk):
    desk.load("x\\ty\tNA\t\n", *table_of(desk, "a text, b text, c text", "--format", "text"),
              "--null", "\\N", "--null", "NA", "--null", "")
    assert desk.rows() == [("x\ty", None, None)]
