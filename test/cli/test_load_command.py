"""Loading files: what arrives, how it travels, and what a bad row does by default."""

import gzip
import random
import subprocess

import pytest

from sites import DATA, FAILED, REFUSED, REJECTS, USAGE, numbered

PAIRS = "CREATE TABLE t (id int PRIMARY KEY, note text)"


def same_rows(site, a, b):
    return site.rows(f"SELECT x::text FROM {a} x ORDER BY ctid") == site.rows(
        f"SELECT x::text FROM {b} x ORDER BY ctid")


def stock_copy(site, table, data, options="FORMAT csv"):
    if site.extension:
        site.sql("SET pg_haul.enabled = off")
    with site.conn.cursor().copy(f"COPY {table} FROM STDIN ({options})") as copy:
        copy.write(data)


def test_the_extension_gets_the_bytes_and_a_stock_server_binary(site):
    site.sql(PAIRS)
    site.env["PGOPTIONS"] += " -c pg_haul.report=notice"
    outcome = site.load(site.write("t.csv", "id,note\n" + numbered(1, 60000)))
    assert outcome.summary["sent"]["verbatim" if site.extension else "binary"] == 60000
    assert outcome.summary["extension"] == site.extension
    assert outcome.stderr.count("path=fast") == int(site.extension)
    assert site.rows() == [(n, f"row {n}") for n in range(1, 60001)]
    assert site.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == 60000


VALUES = {
    "bool": ["t", "false", "YES", "0"],
    "int2": ["-32768", "7", "+5"],
    "int8": ["9223372036854775807", "-1"],
    "float4": ["1.17549435e-38", "0.1", "-0", "NaN"],
    "float8": ["1e308", "0.30000000000000004", "-Infinity"],
    "numeric(12,3)": ["1.0005", "-0.0004", "700000000.25"],
    "numeric": ["7000000000.000003", "0.10", "NaN"],
    "date": ["1999-12-31", "2024-02-29"],
    "time(2)": ["23:59:59.999", "00:00:00"],
    "timestamp(3)": ["2024-03-31 02:30:00.12345", "1970-01-01T00:00:00"],
    "timestamptz": ["2024-03-31 02:30:00+05:45", "1901-01-01 00:00:00Z"],
    "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "char(4)": ["a", "é", "abcd  "],
    "varchar(3)": ['""', "äöü", "ab     "],
    "bytea": ["\\x00ff"],
    "json": ['"{""a"": ""\\\\n""}"'],
    "text": ['"two\nlines"', '"a, ""b"""', "\\N", "tab\there"],
}


def random_rows(values, count):
    chance = random.Random(1)
    return "".join(",".join([str(row)] + [chance.choice(choices + [""]) for choices in values])
                   + "\n" for row in range(count))


def test_values_converted_by_the_client_equal_those_of_copy(stock_site):
    site = stock_site
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(VALUES))
    site.sql(f"CREATE TABLE t (id int, {columns}); CREATE TABLE expected (LIKE t)")
    data = random_rows(VALUES.values(), 500)
    stock_copy(site, "expected", data)
    outcome = site.load("-", "-t", "t", "--strict", stdin=data)
    assert outcome.summary["sent"]["binary"] == 500
    assert same_rows(site, "t", "expected")


@pytest.mark.parametrize("zone, style", [("UTC", "ISO,MDY"), ("Europe/Berlin", "SQL,DMY"),
                                         ("America/St_Johns", "German,MDY")])
@pytest.mark.parametrize("dates", [["2024-02-03"], ["2024-02-03", "02/03/2024", "0044-03-15 BC"]])
def test_the_servers_time_zone_and_date_style_apply(site, zone, style, dates):
    site.env["PGOPTIONS"] += f" -c TimeZone={zone} -c DateStyle={style}"
    site.sql(f"SET TimeZone = '{zone}'; SET DateStyle = '{style}';"
             "CREATE TABLE t (id int, day date, at timestamptz); CREATE TABLE expected (LIKE t)")
    data = random_rows([dates, ["2024-03-31 02:30:00", "2024-10-27 02:30:00", "2024-06-01"]], 50)
    stock_copy(site, "expected", data)
    site.load("-", "-t", "t", "--strict", stdin=data)
    assert same_rows(site, "t", "expected")


def test_one_odd_value_sends_only_its_surroundings_unconverted(stock_site):
    site = stock_site
    site.sql("CREATE TABLE t (id int, day date)")
    lines = [f"{n},2024-01-02\n" for n in range(400000)]
    lines[20000] = "20000,J2451187\n"
    sent = site.load(site.write("t.csv", "".join(lines)), "--strict").summary["sent"]
    assert 0 < sent["verbatim"] < sent["binary"]
    assert site.rows("SELECT id, day::text FROM t WHERE day <> '2024-01-02'") == [
        (20000, "1999-01-08")]
    assert site.value("SELECT count(DISTINCT id) FROM t") == 400000


def test_many_files_of_different_kinds_are_one_load(site):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, note text DEFAULT 'none')")
    site.write("in/a.csv.gz", gzip.compress(b"Note;ID\r\none;1\r\n"))
    site.write("in/b.tsv", "id\tnote\n2\ttwo\n")
    site.write("in/c.jsonl", '{"id": 3, "note": "three"}\n{"id": 4}\n{"id": 5, "note": null}\n')
    site.write("in/.upload", "not yet")
    assert site.load("in", "-t", "t").counts("files", "loaded") == (3, 5)
    assert site.rows() == [(1, "one"), (2, "two"), (3, "three"), (4, "none"), (5, None)]


def test_a_bad_row_in_a_later_file_undoes_the_earlier_ones(site):
    site.sql(PAIRS)
    site.load(site.write("a.csv", "1,a\n"), site.write("b.csv", "1,b\n"), "-t", "t", status=DATA)
    assert site.rows() == []


def test_a_row_of_nothing_but_defaults_loads(site):
    site.sql("CREATE TABLE t (id serial, note text DEFAULT 'none')")
    site.load(site.write("t.jsonl", '{"note": "a"}\n{}\n{"id": 9}\n'))
    assert site.rows() == [(1, "a"), (2, "none"), (9, "none")]


FAULTS = {
    "bad value": ("70000,x,abc,1", ['column "amount"', '"abc"']),
    "long value": ("70000,toolong,1,1", ['column "code"', '"toolong"']),
    "missing field": ("70000,x", ["field"]),
    "null": ("70000,,1,1", ['column "code"', "not-null"]),
    "check": ("70000,x,-1,1", ["t_amount_check"]),
    "duplicate": ('5,"\n",1,1', ["(id)=(5)"]),
    "foreign key": ("70000,x,1,2", ["(parent)=(2)"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_first_bad_row_stops_the_load_and_is_named(site, fault):
    line, words = FAULTS[fault]
    site.sql(f"""CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);
                 CREATE TABLE t (id int PRIMARY KEY, code varchar(3) NOT NULL,
                                 amount int CHECK (amount > 0),
                                 parent int {"REFERENCES parents" * (fault == "foreign key")});
                 INSERT INTO t VALUES (0, 'old', 1, 1)""")
    before = 'Title\n\nid,code,amount,parent\n1,"a\nb",1,1\n\n' + "".join(
        f'{n},"a{chr(10) * (n % 100 == 0)}",1,1\n' for n in range(2, 30000))
    after = "".join(f"{n},a,1,1\n" for n in range(30000, 31000)) + "later,too,bad\n"
    outcome = site.load(site.write("t.csv", f"{before}{line}\n{after}"), status=DATA)
    assert f"t.csv, line {before.count(chr(10)) + 1}" in outcome.summary["error"]
    assert all(word in outcome.summary["error"] for word in words), outcome.stderr
    assert site.rows() == [(0, "old", 1, 1)]


def test_the_line_is_right_after_very_many_rows_that_span_lines(stock_site):
    stock_site.sql("CREATE TABLE t (id int CHECK (id > 0), note text)")
    data = '1,"a\nb"\n' * 280000 + "0,x\n"
    assert "line 560001" in stock_site.load(stock_site.write("t.csv", data), status=DATA).stderr


def test_a_refusal_is_noticed_while_input_still_arrives(site):
    site.sql("CREATE TABLE t (id int CHECK (id > 1), note text)")
    process = site.start("-", "-t", "t", "--strict", bufsize=0)
    with pytest.raises(BrokenPipeError):
        for _ in range(2000):
            process.stdin.write(numbered(1, 10000).encode())
    assert "line 1:" in site.finish(process, DATA).stderr


def test_a_row_past_the_size_limit_is_refused_with_its_line(site):
    site.sql(PAIRS)
    site.write("t.csv", numbered(1, 10) + '11,"open\n' + "x" * 3_000_000)
    outcome = site.load("t.csv", "--max-row-size", "1MB", "--strict", status=DATA)
    assert "line 11" in outcome.stderr and "--max-row-size" in outcome.stderr


def test_rows_may_refer_to_later_ones(site):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
    site.load(site.write("t.csv", "".join(f"{n},40000\n" for n in range(40001))), "-j", "2")
    assert site.value("SELECT count(*) FROM t") == 40001


def test_rows_that_a_trigger_drops_count_as_skipped(site):
    site.sql(f"""{PAIRS}; CREATE FUNCTION odd() RETURNS trigger LANGUAGE plpgsql AS
                 'BEGIN RETURN CASE WHEN NEW.id % 2 = 1 THEN NEW END; END';
                 CREATE TRIGGER odd BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION odd()""")
    assert site.load(site.write("t.csv", numbered(1, 5))).counts("loaded", "skipped") == (3, 2)


def frozen_pages(site, table):
    site.admin.execute("CREATE EXTENSION IF NOT EXISTS pg_visibility SCHEMA public")
    return site.admin.execute(
        f"SELECT all_frozen FROM public.pg_visibility_map_summary('{table}')").fetchone()[0]


def test_create_names_the_table_after_the_file_freezes_it_and_refuses_a_second_time(site):
    site.write("Sales 2024.csv", "id,note\n" + numbered(1, 1000))
    outcome = site.load("Sales 2024.csv", "--create", "-j", "2")
    assert "using one connection" in outcome.stderr
    assert frozen_pages(site, outcome.summary["table"]) > 0
    assert "already exists" in site.load("Sales 2024.csv", "--create", status=REFUSED).stderr
    assert site.value("SELECT count(*) FROM sales_2024") == 1000


def test_truncate_freezes_and_refuses_to_leave_the_table_empty(site):
    site.sql(f"{PAIRS}; INSERT INTO t VALUES (0, 'old')")
    site.load(site.write("t.csv", numbered(1, 2)), "--truncate")
    assert frozen_pages(site, "t") == 1
    for nothing in ("", "id,note\n"):
        site.load(site.write("t.csv", nothing), "--truncate", status=REFUSED)
        assert site.rows() == [(1, "row 1"), (2, "row 2")]
    site.load("t.csv", "--truncate", "--allow-empty")
    assert site.rows() == []


def test_a_dry_run_checks_everything_and_changes_nothing(site):
    site.sql("CREATE TABLE t (id serial, note text UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    assert site.load(site.write("t.csv", "note\na\nb\n"), "--dry-run").counts("loaded") == (2,)
    site.load(site.write("t.csv", "note\na\na\n"), "--dry-run", status=DATA)
    site.load("t.csv", "--dry-run", "--create", "-t", "other", "--once")
    assert site.rows() == []
    assert site.value("SELECT nextval('t_id_seq')") == 1
    assert site.rows("SELECT to_regclass('other'), to_regclass('pg_haul_loads')") == [(None, None)]


def test_names_are_never_taken_for_sql(site):
    site.sql(PAIRS)
    name = "x\"; DROP TABLE t; --'\\"
    site.write("it's.csv", 'id,"a""); DROP TABLE t; --"\n1,\'\\\n')
    site.load("it's.csv", "-t", name, "--create", "--once", "--on-conflict", "update",
              "--key", "id")
    assert site.rows('TABLE "' + name.replace('"', '""') + '"') == [(1, "'\\")]
    assert site.rows() == []


def test_a_missing_table_or_file_is_named(stock_site):
    site = stock_site
    assert "--create" in site.load(site.write("t.csv", "1\n"), status=FAILED).stderr
    assert "nothing.csv" in site.load("nothing.csv", status=FAILED).stderr


@pytest.mark.parametrize("arguments", [
    "", "-", "t.csv --create --truncate", "t.csv --replace --commit-every 5", "t.csv -j 0",
    "t.csv --max-rejects 1", "t.csv --rejects t.csv", "t.csv --on-conflict merge", "- -t t --once",
    "t.csv --lock-timeout soon", "t.csv --min-rows -1", "t.csv --unknown", "--from x -t t"])
def test_a_wrong_command_line_has_its_own_status(stock_site, arguments):
    stock_site.write("t.csv", "1,a\n")
    assert "hint:" in stock_site.load(*arguments.split(), status=USAGE).stderr


def test_a_dump_in_any_format_loads_with_bad_rows_set_aside_and_as_an_upsert(site, installation):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, price numeric(8,2), at timestamptz, data bytea);
                CREATE TABLE source AS SELECT n AS id, (n / 8.0)::numeric(8,2) AS price,
                    timestamptz '2020-01-01' + n * interval '1.5 s' AS at, int4send(n) AS data
                FROM generate_series(1, 300) n;
                UPDATE source SET at = '0044-03-15 01:02:03.4 BC' WHERE id IN (6, 7);
                ALTER TABLE t ADD CHECK (id <> 7)""")
    formats = ["binary", "jsonl"] + [name for name in ("parquet", "arrow")
                                     if (installation.pkglibdir / "pg_haul/pg_haul_arrow").exists()]

    def as_text(rows):
        return site.rows(f"SELECT x::text FROM (SELECT * FROM {rows}) x ORDER BY id")

    for name in formats:
        subprocess.run(["pg_haul", "dump", "-q", "-t", "source", "--format", name, "-o", name],
                       env=site.env, cwd=site.folder, check=True)
        for more in ([], ["--on-conflict", "update"]):
            site.sql("TRUNCATE t")
            outcome = site.load(name, "-t", "t", "--format", name, "--rejects", "bad", *more,
                                status=REJECTS)
            assert outcome.counts("loaded", "rejected") == (299, 1)
            assert as_text("t") == as_text("source WHERE id <> 7")
            site.sql("CREATE TABLE again (LIKE t)")
            site.load("bad", "-t", "again")
            assert as_text("again") == as_text("source WHERE id = 7")
            site.sql("DROP TABLE again")
