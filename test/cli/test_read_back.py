"""What the command writes, it reads back the same: dumps, and mended files of rejects."""

import csv
import gzip
import random

import pytest

from sites import DATA, REJECTS

# Text that detection could take for something else.
TEXTS = ["", " ", "plain", "two words", "'x'", "'", "\ufeffa", '"', '""', '"q"', "\\N", "\\.", "\\",
         "C:\\new", "two\nlines", "a\r\nb", "\t", "a,b", "a;b", "a|b", "1,5", "007", "NULL", "n/a",
         "%PDF-1", "PK\3\4", "\x04\"M\x18", "# note", "Total", "c0", "é", "{}", "=1", " lead"]
VALUES = {"text": TEXTS, "int": ["0", "-7", "2024"], "numeric": ["1.5", "1.234", "-0.50", "1000"],
          "date": ["2024-01-02", "0044-03-15 BC"], "bool": ["t", "f"], "bytea": ["\\x", "\\x00ff"],
          "jsonb": ['{"a": "b\\n"}', '"x"', "[1, 2]"], "text[]": ["{}", '{a,"b c",NULL}']}


def contents(desk, table):
    return sorted(desk.rows(f"SELECT x::text FROM {table} AS x"))


def random_dump(rng):
    """A name, the options that a load must be given too, and those that only a dump needs."""
    name = "t" + rng.choice([".csv", ".tsv", ".txt", ".copy", ".dat"])
    shared, own = [], []
    if rng.random() < 0.2:
        name, shared = "t.dat", ["--format", rng.choice(["csv", "tsv", "text"])]
    if rng.random() < 0.3:
        shared += ["--delimiter", rng.choice("|:~,\t")]
    if rng.random() < 0.2:
        shared += ["--null", rng.choice(["NULL", "nil", ""])]
    own += rng.choice([[], [], ["--header"], ["--no-header"]])
    return name + rng.choice(["", "", ".gz"]), shared, own


@pytest.mark.seeds(2)
def test_generated_dumps_load_back_or_say_that_they_may_not(desk, seed):
    rng = random.Random(seed)
    doubted = 0
    for _ in range(25):
        types = [rng.choice(["text"] * 5 + list(VALUES)) for _ in range(rng.randint(1, 4))]
        nulls = rng.choice([0, 0, 0.3])
        rows = [[None if rng.random() < nulls else rng.choice(VALUES[kind]) for kind in types]
                for _ in range(rng.choice([1, 2, 5, 20]))]
        columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(types))
        desk.conn.execute(f"DROP TABLE IF EXISTS t, back; CREATE TABLE t ({columns});"
                          "CREATE TABLE back (LIKE t)")
        with desk.conn.cursor().copy("COPY t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        name, shared, own = random_dump(rng)
        case = (name, shared, own, types, rows)
        is_text = "text" in shared or ".txt" in name or ".copy" in name
        warned = desk.run("dump", "-q", "-t", "t", "-o", name, *shared, *own).said

        # The text format has no way to tell its NULL from a value that is spelled the same.
        lossy = is_text and "--null" in shared and any(shared[-1] in row for row in rows)
        assert bool(warned) == lossy, case
        if lossy:
            continue

        # With all of the dump's options, a load has nothing to guess.
        has_header = "--header" in own or not (own or is_text)
        told = ["--header" if has_header else "--no-header"]
        if ".dat" in name and "--format" not in shared:
            told += ["--format", "csv"]
        if "--delimiter" not in shared:
            told += ["--delimiter", "\t" if is_text or "tsv" in name or "tsv" in shared else ","]
        desk.run("load", name, "-t", "back", *shared, *told)
        assert contents(desk, "back") == contents(desk, "t"), case

        process = desk.site.start(name, "-t", "back", "--truncate", "--fail-on-warning", *shared)
        process.communicate(timeout=60)
        assert contents(desk, "back") == contents(desk, "t"), case
        doubted += process.returncode != 0
    assert doubted < 13


@pytest.mark.parametrize("name, options, rows", [
    ("t.txt", ["--header"], "('two\nlines', 'C:\\dir')"),
    ("t.txt", ["--header"], "('', '\"q\"')"),
    ("t.txt", ["--delimiter", "|"], "('a|b', '')"),
    ("t.txt", [], "('\ufeffq', 'x'), ('r', NULL)"),
    ("t.csv", ["--no-header"], "('\ufeffq', 'x'), ('r', NULL)"),
    ("t.csv", ["--no-header"], "('''x''', '''y''')"),
    ("t.csv", ["--no-header"], "('x', 'y\tz'), ('p', 'q\tr')"),
    ("t.csv", ["--no-header"], "('x', 'y;z'), ('p|o', 'q;r')"),
    ("t.csv", [], "('x', '''y''')"),
    ("t.tsv", ["--no-header"], "('C:\\new', 'x'), ('\\N', 'y')"),
    ("t.tsv", ["--no-header"], "('%PDF-1.4', 'x')"),
    ("t.txt.gz", ["--header"], "('x', 'y') UNION ALL SELECT 'x', CASE WHEN g < 200000 THEN 'y' END"
                               " FROM generate_series(1, 200000) AS g")])
def test_a_dump_that_looks_like_another_kind_of_file_loads_back(desk, name, options, rows):
    desk.conn.execute("CREATE TABLE t (a text, b text); CREATE TABLE back (LIKE t);"
                      f"CREATE TABLE stock (LIKE t); INSERT INTO t VALUES {rows}")
    desk.run("dump", "-t", "t", "-o", name, *options)
    desk.run("load", name, "-t", "back")
    assert contents(desk, "back") == contents(desk, "t")

    syntax = {"txt": "FORMAT text", "csv": "FORMAT csv", "tsv": "FORMAT csv, DELIMITER E'\\t'"}
    header = "--header" in options or (name == "t.csv" and not options)
    data = (desk.folder / name).read_bytes()
    with desk.conn.cursor().copy(
            f"COPY stock FROM STDIN ({syntax[name[2:5]]}, HEADER {'MATCH' if header else 'false'}"
            + (", DELIMITER '|')" if "|" in options else ")")) as copy:
        copy.write(gzip.decompress(data) if name.endswith(".gz") else data)
    assert contents(desk, "stock") == contents(desk, "t")


def test_a_dump_warns_of_what_json_lines_cannot_say(desk):
    desk.conn.execute("CREATE TABLE t (i int DEFAULT 1, j jsonb DEFAULT '{}');"
                      "CREATE TABLE back (LIKE t INCLUDING DEFAULTS); INSERT INTO t VALUES (NULL)")
    assert desk.run("dump", "-q", "-t", "t", "-o", "t.jsonl").said == ""
    desk.conn.execute("INSERT INTO t VALUES (2, NULL)")
    assert "missing_keys=null" in desk.run("dump", "-q", "-t", "t", "-o", "t.jsonl").said
    desk.run("load", "t.jsonl", "-t", "back", "--format-option", "missing_keys=null")
    assert contents(desk, "back") == contents(desk, "t")
    assert '"a"' in desk.run("dump", "-q", "--query", "SELECT 1 a, 2 a", "-o", "t.jsonl").said


# Row 2 has "x" for its id, and too little in it to show how the file is written.
INPUTS = {
    "text": ("t.txt", [], "1\t\\N\t1.5\t2024-01-02\nx\tC:\\\\b\t\\N\t\\N\n"),
    "comma": ("t.tsv", [], "id\ts\tn\td\n1\ta\t1.234,50\t\nx\tb\t2.500\t\n"),
    "point": ("t.csv", [], "id;s;n;d\n1;a;1.5;\nx;b;2.500;\n"),
    "dates": ("t.csv", [], "id,s,n,d\n1,a,1,31/01/2024\nx,b,2,01/02/2024\n"),
    "no header": ("t.csv", ["--columns", "id,-,s"], "1,0,a\nx,0,b\n"),
    "renamed": ("t.csv", ["--columns", "\"it's\"=id,s", "--null", "-"], "it's,s\n1,a\nx,-\n"),
    "escape": ("t.csv", [], 'id,s,n,d\n1,"a\\"b",1,\nx,"C:\\\\b",2,\n'),
    "mysql": ("t.csv", [], '1,"a\\"b\\\nc",\\N,\\N\nx,\\N,\\N,\\N\n'),
    "trailing": ("t.csv", [], "id,s,n,d\n1,a,1,,\nx,b,2,,\n"),
    "short": ("t.csv", ["--pad-short-rows"], "id,s,n,d\n1,a,1,\nx,b\n"),
    "no quotes": ("t.csv", ["--quote", "none"], 'id,s,n,d\n1,a,1,\nx,"b",2,\n'),
    "title": ("t.csv", ["--skip", "1"], "Report\nid,s,n,d\n1,a,1,\nx,b,2,\n"),
    "encoding": ("t.csv", ["--encoding", "WIN1250"], "id,s,n,d\n1,a,1,\nx,č,2,\n".encode("cp1250")),
    "guessed": ("t.csv", [], "id,s,n,d\n1,Müller café,1,\nx,€,2,\n".encode("cp1252")),
    "mark": ("t.csv", [], "id,s,n,d\r\n1,a,1,\r\nx,é,2,\r\n".encode("utf-16")),
    "json": ("t.jsonl", ["--columns", "id,day=d,s"],
             '{"id": 1, "day": "31/01/2024", "s": "a"}\n{"id": "x", "day": "01/02/2024"}\n'),
}


@pytest.fixture
def mending(desk):
    desk.conn.execute("CREATE TABLE t (id int, s text, n numeric, d date);"
                      "CREATE TABLE whole (LIKE t)")
    return desk


def mend(desk, name):
    path = desk.folder / name
    path.write_bytes(path.read_bytes().replace(b"x", b"2"))


@pytest.mark.parametrize("name, options, content", INPUTS.values(), ids=INPUTS)
def test_mended_rejects_load_as_the_mended_input_does(mending, name, options, content):
    mending.load(content, *options, "--rejects", "bad.csv", name=name, status=REJECTS)
    mend(mending, "bad.csv")
    mending.run("load", "bad.csv", "-t", "t")
    mend(mending, name)
    mending.run("load", name, "-t", "whole", *options)
    assert contents(mending, "t") == contents(mending, "whole") and len(mending.rows()) == 2


@pytest.mark.parametrize("content, options, value", [
    ("a,1\n\ufeffb,x\n", ["--no-header"], "\ufeffb"), ("s,id\na,1\nTotal,x\nc,3\n", [], "Total")])
def test_a_rejected_row_is_data_though_it_now_comes_first_or_last(mending, content, options, value):
    mending.load(content, "--columns", "s,id", *options, "--rejects", "bad.csv", status=REJECTS)
    mend(mending, "bad.csv")
    mending.run("load", "bad.csv", "-t", "whole", "--fail-on-warning")
    assert mending.rows("SELECT s FROM whole") == [(value,)]


def test_leap_days_before_christ_are_the_servers(mending):
    mending.load("id,d\n1,02/29/0005 BC\n2,02/29/0004 BC\n", "--date-format", "MDY",
                 "--rejects", "bad.csv", status=REJECTS)
    assert mending.rows("SELECT d::text FROM t") == [("0005-02-29 BC",)]


def test_each_file_of_rejects_is_read_as_its_own_input_was(mending):
    names = [mending.save(INPUTS[kind][2], f"{kind}/{INPUTS[kind][0]}")
             for kind in ("text", "comma", "dates")]
    mending.run("load", *names, "-t", "t", "--rejects", "bad.csv", status=REJECTS)
    rejects = ["bad.csv", "bad.2.csv", "bad.3.csv"]
    for name in rejects + names:
        mend(mending, name)
    mending.run("load", *rejects, "-t", "t")
    mending.run("load", *names, "-t", "whole")
    assert contents(mending, "t") == contents(mending, "whole")


def test_the_command_line_and_a_new_encoding_outrank_the_record(mending):
    mending.load("id;s;n;d\n1;a;1,5;\nx;é;2.500;\n".encode("cp1252"), "--encoding", "WIN1252",
                 "--rejects", "bad.csv", status=REJECTS)
    mending.save("id;s;n;d\n2;é;2.500;\n", "bad.csv")
    mending.run("load", "bad.csv", "-t", "whole", "--decimal", "point")
    mending.save("id,s,n,d\n2,é,2.500,\n", "bad.csv")
    assert "afresh" in mending.run("load", "bad.csv", "-t", "whole").said
    assert mending.rows("TABLE whole") == [("2", "é", "2.500", None)] * 2


def test_rejects_that_could_be_in_either_encoding_warn(mending):
    mending.load("id,s,n,d\n1,é,1,\nx,Ã©,2,\n".encode("latin1"), "--encoding", "LATIN1",
                 "--rejects", "bad.csv", status=REJECTS)
    mend(mending, "bad.csv")
    reload = ["load", "bad.csv", "-t", "whole", "--fail-on-warning"]
    assert "--encoding" in mending.run(*reload, status=7).said
    mending.run(*reload, "--encoding", "LATIN1")
    assert mending.rows("SELECT s FROM whole") == [("Ã©",)]


def test_a_stray_backslash_is_still_a_bad_row_among_rejects(mending):
    rows = "1\ta\t\\N\t\\N\n" * 100000 + "2\tC:\\dir\t1\t\\N\n"
    mending.load(rows, "--rejects", "bad.txt", name="t.txt", status=REJECTS)
    assert "backslash" in mending.run("load", "bad.txt", "-t", "whole", status=DATA).said


def test_rejects_with_reasons_that_record_nothing_are_detected(mending):
    mending.save("id,s\n2,b\n", "bad.csv")
    mending.save("version,file,line,column,sqlstate,reason,saved_in,saved_row\n"
                 '1,"t.csv",3,"id","22P02","invalid input","bad.csv",1\n', "bad.csv.reasons")
    mending.run("load", "bad.csv", "-t", "t")
    assert mending.rows() == [("2", "b", None, None)]


def test_rejects_of_parquet_leave_other_columns_alone(desk, installation):
    if not (installation.pkglibdir / "pg_haul" / "pg_haul_arrow").exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow")
    desk.conn.execute("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), email text);"
                      "INSERT INTO t VALUES (1, 1, 'kept')")
    desk.run("dump", "--query", 'SELECT 1 AS "ID", -5 AS n', "-o", "t.parquet")
    desk.run("load", "t.parquet", "--on-conflict", "update", "--rejects", "bad.csv", status=REJECTS)
    assert list(csv.reader(desk.site.read("bad.csv").splitlines())) == [["id", "n"], ["1", "-5"]]
    desk.save(desk.site.read("bad.csv").replace("-5", "5"), "bad.csv")
    desk.run("load", "bad.csv", "-t", "t", "--on-conflict", "update")
    assert desk.rows() == [("1", "5", "kept")]
