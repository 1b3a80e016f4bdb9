"""--set stores what INSERT ... SELECT over a file's fields would, and names the failing rows."""

import pytest

from sites import CONNECTION, FAILED, REJECTS, USAGE

PRICES = 'id,price\n1,"$1,234.50"\n2,oops\n3,\n4,$7\n'
PRICE = ("--set", "price=translate(price, '$,', '')::numeric")


def create(desk, columns):
    desk.conn.execute(f"CREATE TABLE t ({columns})")


def ordered(desk):
    return desk.rows("TABLE t ORDER BY 1")


def test_values_are_those_of_insert(either):
    """The session's settings would lose digits and a zone, if the values went through them."""
    cases = {
        "int": "n::numeric / 2", "numeric(5,1)": "n::float8 / 3", "float8": "1 / n::float8",
        "float4[]": "ARRAY[1 / n::float4]", "text": "n::int > 3", "varchar(4)": "n || '      '",
        "char(3)": "n || 'x'", "bit(3)": "n::int::bit(3)", "interval day": "'1'",
        "timestamptz": "to_timestamp(n::int * 1e8 + 0.25)", "date": "'2024-02-03'",
        "jsonb": "jsonb_build_object('n', n)", "bytea": r"convert_to(n || E'\t\\', 'UTF8')",
        "tstzrange": "tstzrange(to_timestamp(n::int), NULL)", "point": "point(1 / n::float8, 0)",
        "positive": "n::bigint -- the end", "text ": "nullif(replace(n, '3', ''), '7')"}
    settings = "-c DateStyle=SQL,DMY -c extra_float_digits=-3 -c TimeZone=Asia/Kolkata"
    either.env["PGOPTIONS"] += " " + settings
    either.conn.execute("CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    create(either, ", ".join(f"c{i} {type_}" for i, type_ in enumerate(cases))
           + ", style text DEFAULT current_setting('DateStyle')")
    either.conn.execute("CREATE TABLE model (LIKE t)")
    either.conn.execute("INSERT INTO model SELECT " + "\n, ".join(cases.values())
                        + "\n, 'SQL, DMY' FROM (VALUES ('3'), ('7'), (NULL)) v (n)")
    either.load("n,m\n3,a\n7,b\n,c\n", "--columns", "m=-",
                *(f"--set=c{i}={sql}" for i, sql in enumerate(cases.values())))
    assert ordered(either) == either.rows("TABLE model ORDER BY 1")


def test_a_string_is_not_cut_to_fit_an_array_of_a_domain(desk):
    desk.conn.execute("CREATE DOMAIN two AS varchar(2); CREATE DOMAIN code AS two")
    create(desk, "codes code[]")
    desk.refuse("n\nab\nabc\n", "--columns", "n=-", "--set", "codes=ARRAY[n]",
                saying=["line 3", "too long"])


def test_a_list_is_not_taken_for_a_row(desk):
    create(desk, "a text, b text")
    desk.refuse("a,b\n1,2\n", "--set", "a=b, b=a", saying=["not one expression"], status=USAGE)
    desk.load("a,b\n1,2\n", "--set", "a=(b, a)")
    assert ordered(desk) == [("(2,1)", "2")]


def test_a_null_element_does_not_become_a_string(desk):
    create(desk, "a text[]")
    desk.env["PGOPTIONS"] += " -c array_nulls=off"
    desk.refuse("a\n1\n", "--set", "a=ARRAY[a, NULL]", saying=["array_nulls"], status=USAGE)


def test_a_columns_type_may_be_in_a_schema_that_the_role_cannot_use(desk):
    hidden = f"{desk.site.schema}_hidden"
    desk.site.admin.execute(f"""CREATE SCHEMA {hidden}; CREATE TYPE {hidden}.e AS ENUM ('x');
        CREATE TABLE t (n int, e {hidden}.e); GRANT ALL ON t TO PUBLIC""")
    desk.load("n\n1\n", "--set", "e='x'")
    assert ordered(desk) == [("1", "x")]
    desk.site.admin.execute(f"DROP SCHEMA {hidden} CASCADE")


def test_fields_come_as_written_with_their_file_and_line(either):
    create(either, "id int, day date, paid date, as_written text, place text")
    said = either.warnings(
        'id,Day,paid,Its Note\n1,31.12.2024,01/02/03,"a\nb"\n\n2,13.01.2024,04/05/06,é\n',
        "--set", "paid=to_date(paid, 'YY/DD/MM')", "--set", "as_written='é' || day || its_note",
        "--set", "place=regexp_replace(haul_file, '.*/', '') || ':' || haul_line")
    assert said == ""
    assert ordered(either) == [("1", "2024-12-31", "2001-03-02", "é31.12.2024a\nb", "t.csv:2"),
                               ("2", "2024-01-13", "2004-06-05", "é13.01.2024é", "t.csv:5")]


@pytest.mark.any_major
@pytest.mark.parametrize("name, content, options", [
    ("t.csv", "1,5\n", ("--columns", "a,raw")),
    ("t.csv", "a,Old\n1,5\n", ("--columns", "a,Old=raw")),
    ("t.csv", "a,raw,x\n1,5,x\n", ("--columns", "a")),
    ("t.csv", "a,raw,b\n1,5,x\n", ()),
    ("t.jsonl", '{"a": 1, "raw": 5}\n', ()),
    ("t.jsonl", '{"a": 1, "raw": 5}\n', ("--columns", "raw=-")),
    ("t.jsonl", '{"a": 1, "raw": 5, "x": 0}\n', ("--columns", "a")),
    ("t.jsonl", '{"a": 1, "old": 5}\n', ("--columns", "a,old=raw"))])
def test_a_field_needs_no_column(desk, name, content, options):
    create(desk, "a int, b int")
    assert desk.warnings(content, "--set", "b=raw::int * 2", *options, name=name) == ""
    assert ordered(desk) == [("1", "10")]


@pytest.mark.any_major
def test_a_file_without_names_may_lack_a_computed_column(desk):
    create(desk, "a int, b int, c int")
    desk.load("1,3\n", "--set", "b=a::int + c::int")
    desk.load("2,0,3\n", "--set", "b=a::int + c::int")
    desk.load("", "--set", "b=raw::int")
    assert ordered(desk) == [("1", "4", "3"), ("2", "5", "3")]


@pytest.mark.parametrize("assignment, saying", [
    ("b=1 +", "syntax error"), ("b=1/0", "division by zero"), ("b=nope(a)", "nope"),
    ("b=a", "is of type integer"), ("b=sum(a::int)", "aggregate"), ("b=x.a", '"x"'),
    ("b=generate_series(1, 2)", "set-returning"), ("b=row_number() OVER ()", "window"),
    ("b=typo::int", "The fields are: a"), ("c=1", "The columns are: a, b"), ("b=", "COLUMN=SQL"),
    ("b=(SELECT t.typo FROM t)", "t.typo"), ("b=1); SELECT (1", "multiple commands")])
def test_a_wrong_expression_is_a_usage_error(desk, assignment, saying):
    create(desk, "a int, b int")
    desk.refuse("a\n1\n", "--set", assignment, "--rejects", "bad.csv", saying=[saying],
                status=USAGE)


@pytest.mark.any_major
def test_a_key_that_no_row_has_is_a_usage_error(desk):
    create(desk, "a int, b int")
    desk.refuse('{"a": 1}\n', "--set", "b=typo::int", name="t.jsonl",
                saying=['--set names "typo"'], status=USAGE)


def test_a_failing_expression_makes_a_bad_row(either):
    create(either, "id int, price numeric, code varchar(2)")
    either.refuse(PRICES, "--set", "code=id", *PRICE, saying=['line 3, column "price"', "oops"])
    either.load(PRICES, *PRICE, "--set", "code=repeat('x', id::int - 1)", "--rejects", "bad.csv",
                status=REJECTS)
    assert ordered(either) == [("1", "1234.50", ""), ("3", None, "xx")]
    assert (either.folder / "bad.csv").read_text() == "id,price\n2,oops\n4,$7\n"
    assert "22P02" in (either.folder / "bad.csv.reasons").read_text()


@pytest.mark.parametrize("options", [(), ("-j2",), ("--commit-every", "5000"),
                                     ("--on-conflict", "update"), ("--replace",)])
def test_many_chunks_keep_each_value_with_its_row(either, options):
    """A bad row of each kind is among them, and the expression's own changes are kept once."""
    count = 12000
    create(either, "id int PRIMARY KEY, pad text, line bigint, half int")
    either.conn.execute("""CREATE TABLE seen (id int);
        CREATE FUNCTION see(int) RETURNS int LANGUAGE sql
        AS 'INSERT INTO seen VALUES ($1) RETURNING id'""")
    rows = [f"{i},{'x' * 200},{2 * i}\n" for i in range(count)]
    bad = {7: "7,x,seven\n", 6000: "6000,x\n", 6001: "6001,x,\xe9\n", count - 1: "11999,x,?\n"}
    either.load("id,pad,twice\n" + "".join(bad.get(i, row) for i, row in enumerate(rows)),
                "--set", "line=haul_line + 0 * see(id::int)", "--set", "half=twice::int / 2",
                "--rejects", "bad.csv", *options, status=REJECTS)
    good = str(count - len(bad))
    assert either.rows("SELECT count(*) FROM t WHERE half = id AND line = id + 2") == [(good,)]
    assert either.rows("SELECT count(*), count(DISTINCT id) FROM seen") == [(good, good)]
    assert (either.folder / "bad.csv").read_text() == "id,pad,twice\n" + "".join(bad.values())


@pytest.mark.long
def test_a_row_may_refer_to_one_of_a_later_turn(either):
    """A turn ends at 32 MB, which one wide value reaches."""
    create(either, "id int PRIMARY KEY, parent int REFERENCES t, wide text")
    rows = "".join(f"{i},3999,{'x' * 1000}\n" for i in range(4000))
    either.load("id,parent,wide\n" + rows, "--set",
                "wide=CASE WHEN id = '0' THEN repeat(wide, 34000) END")
    assert either.rows("SELECT count(*), max(length(wide)) FROM t") == [("4000", "34000000")]


@pytest.mark.any_major
def test_a_resumed_load_computes_only_the_rows_that_are_left(desk):
    create(desk, "id int, n int")
    desk.conn.execute("CREATE TABLE known AS SELECT 1 AS id UNION SELECT 2 UNION SELECT 3")
    options = ("--commit-every", "2", "--set",
               "n=1 / (SELECT count(*) FROM known WHERE known.id = wanted::int)")
    content = "id,wanted\n1,1\n2,2\n3,3\n4,4\n"
    assert "line 5" in desk.load(content, *options, status=4).said
    desk.conn.execute("UPDATE known SET id = 4 WHERE id = 1")
    desk.load(content, *options, "--resume")
    desk.load(content, *options, "--once")
    assert ordered(desk) == [(str(i), "1") for i in range(1, 5)]


def test_a_computed_column_may_be_the_key(either):
    create(either, "k text PRIMARY KEY, v int")
    for options in (("--dry-run",), (), ()):
        either.load("name,v\nA,1\na,2\n", "--set", "k=lower(name)", "--on-conflict", "update",
                    *options)
        assert ordered(either) == ([] if options else [("a", "2")])


def test_a_new_column_has_its_expressions_type(either):
    content = "Id,Paid On,epoch,\n1,01/02/2024,86400,\n"
    options = ("--set", "paid_on=to_date(paid_on, 'DD/MM/YYYY')", "--set", "feed='x'", "--set",
               "at=to_timestamp(epoch::int) AT TIME ZONE 'UTC'", "--set", "n=1", "--type",
               "n=bigint", "--lower-names")
    either.load(content, "--create", *options)
    assert either.columns() == [("id", "integer"), ("paid_on", "date"), ("epoch", "integer"),
                                ("feed", "text"), ("at", "timestamp without time zone"),
                                ("n", "bigint")]
    assert ordered(either) == [("1", "2024-02-01", "86400", "x", "1970-01-02 00:00:00", "1")]
    sniffed = either.sniff(content, *options)
    assert '"n" bigint' in sniffed["create_table"]
    assert sum("only a server knows" in note for note in sniffed["notes"]) == 3


@pytest.mark.any_major
@pytest.mark.parametrize("name, content", [("t.csv", "a,raw\n1,5\n"),
                                           ("t.jsonl", '{"a": 1, "raw": 5}\n')])
def test_a_new_table_may_leave_out_a_field_that_is_read(desk, name, content):
    desk.load(content, "--create", "--columns", "raw=-", "--set", "b=raw::int", name=name)
    assert ordered(desk) == [("1", "5")]


def test_each_table_of_a_folder_takes_the_columns_that_it_has(either):
    """The child's expression sees the parent's rows, which are not committed yet."""
    either.conn.execute("CREATE TABLE p (id int PRIMARY KEY, code text);"
                        "CREATE TABLE t (n int, parent int REFERENCES p)")
    either.save("id,code\n7,x\n", "in/p.csv")
    either.save("n,wanted\n1,x\n", "in/t.csv")
    either.run("load", "--tables", "in", "--set", "parent=(SELECT id FROM p WHERE code = wanted)")
    assert ordered(either) == [("1", "7")]


@pytest.mark.parametrize("options", [(), ("--rejects", "bad.csv")])
def test_rows_of_another_server_are_computed(either, options):
    source = ("load", "-t", "t", "--from", either.site.dsn(), "--from-query")
    either.run(*source, 'SELECT 1 AS "Id", 2 AS v', "--create", "--lower-names", "--set",
               "v=v::int * 1.5", "--set", "n=haul_line", *options)
    assert either.columns() == [("id", "integer"), ("v", "numeric"), ("n", "bigint")]
    either.run(*source, "VALUES (2, '4'), (3, 'x')", "--set", "id=column1::int", "--set",
               "v=column2::int", "--set", "n=0", *options, status=REJECTS if options else 4)
    assert ordered(either) == [("1", "3.0", "1")] + [("2", "4", "0")] * bool(options)
    if options:
        assert (either.folder / "bad.csv").read_text() == '"column1","column2"\n3,x\n'


@pytest.mark.any_major
def test_fields_in_binary_are_read_as_text(desk):
    create(desk, "day date, n int, label text")
    with desk.conn.cursor().copy("COPY (SELECT date '2024-03-04', 5) TO STDOUT BINARY") as copy:
        content = b"".join(copy)
    desk.load(content, "--set", "label=day || n", "--set", "n=n::int + 1", name="t.bin")
    assert ordered(desk) == [("2024-03-04", "6", "2024-03-045")]


@pytest.mark.any_major
def test_an_element_of_a_json_array_has_its_line(desk):
    create(desk, "a int, line int")
    desk.load('[\n\n{"a": 1}, {"a": 2},\n{"a": 3}]', "--set", "line=haul_line", name="t.json")
    assert ordered(desk) == [("1", "3"), ("2", "3"), ("3", "4")]


@pytest.mark.any_major
def test_a_pipe_is_computed(desk):
    create(desk, "a int, b int")
    desk.run("load", "-", "-t", "t", "--set", "b=a::int + 1", input=b"a\n1\n")
    assert ordered(desk) == [("1", "2")]


@pytest.mark.any_major
@pytest.mark.parametrize("zone, utc", [("Europe/Paris", "10:00"), ("+02:00", "10:00"),
                                       ("UTC+2", "10:00"), ("-0330", "15:30"), ("UTC", "12:00")])
def test_timezone_is_for_timestamps_without_one(desk, zone, utc):
    desk.load("n,at\n1,2024-07-01 12:00\n2,2024-07-01 12:00Z\n3,2024-07-01 12:00\n", "--create",
              "--timezone", zone, "--commit-every", "2")
    assert desk.rows("SELECT to_char(at AT TIME ZONE 'UTC', 'HH24:MI') FROM t ORDER BY n") == [
        (utc,), ("12:00",), (utc,)]


@pytest.mark.any_major
def test_an_unknown_zone_is_a_usage_error(desk):
    create(desk, "a int")
    desk.refuse("a\n1\n", "--timezone", "Mars/Base", saying=["--timezone"], status=USAGE)


@pytest.mark.any_major
def test_names_that_would_collide_keep_their_capitals(desk):
    desk.save("name,Name,ÄB,XMIN\nc,d,3,4\n", "u.csv")
    said = desk.load("Name,name,ÄB,XMIN\nb,a,1,2\n", "u.csv", "--create", "--lower-names").said
    assert "keeps its capitals" in said
    assert desk.rows('SELECT name, "Name", äb, "XMIN" FROM t ORDER BY 1') == [
        ("a", "b", "1", "2"), ("c", "d", "3", "4")]


@pytest.mark.any_major
@pytest.mark.parametrize("function, saying, status", [
    ("pg_cancel_backend", "canceling statement", FAILED),
    ("pg_terminate_backend", "terminating connection", CONNECTION)])
def test_an_interrupted_query_is_no_rows_fault(desk, function, saying, status):
    create(desk, "n text")
    desk.refuse("n\n1\n2\n", "--rejects", "bad.csv", "--set",
                f"n={function}(pg_backend_pid()) || pg_sleep(60)::text",
                saying=["--set: " + saying], status=status)


@pytest.mark.any_major
def test_the_extension_gets_text_and_a_stock_server_binary(site):
    site.sql("CREATE TABLE t (id int, price numeric)")
    sent = site.load(site.write("t.csv", "id,price\n1,$2\n3,$4\n"), *PRICE).summary["sent"]
    assert sent["text" if site.extension else "binary"] == 2
    assert site.value("SELECT sum(price) FROM t") == 6
