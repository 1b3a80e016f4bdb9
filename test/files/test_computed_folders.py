"""KEY=VALUE folders fill columns, and Parquet's fields are computed as any others are."""

import pytest

from sites import REJECTS

pytestmark = pytest.mark.any_major


def save(desk, files):
    for name, content in files.items():
        path = desk.folder / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)


def load(desk, *options, **keywords):
    return desk.run("load", "in", "--recursive", "-t", "t", *options, **keywords).said


def test_keys_become_columns_that_lose_nothing(desk):
    save(desk, {"y=2024/m=01/d=2024-01-31/k=1,5/a.csv": "id,v\n1,a\n",
                "y=__HIVE_DEFAULT_PARTITION__/m=12/d=2024-12-01/k=2/late=a%2Fb/a.csv":
                    "id,v\n2,b\n"})
    assert '"y" integer' in desk.run("sniff", "in", "--recursive").stdout.decode()
    assert "warning" not in load(desk, "--create", "--set", "late=coalesce(m, '')")
    assert desk.columns()[2:6] == [("y", "integer"), ("m", "text"), ("d", "date"), ("k", "text")]
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "a", "2024", "01", "2024-01-31", "1,5", "01"),
                                               ("2", "b", None, "12", "2024-12-01", "2", "12")]


def test_a_files_own_field_comes_before_its_folder(desk):
    desk.conn.execute("CREATE TABLE t (id int, y int DEFAULT 0, PRIMARY KEY (y, id))")
    save(desk, {"y=1/a.csv": "id,y\n1,9\n", "y=2/a.csv": "2\n",
                "y=3/a.jsonl": '{"id": 3}\n{"id": 4, "y": 8}\n'})
    said = load(desk, "--on-conflict", "update")
    assert said.count("warning") == said.count("differ from its folder's") == 2
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "9"), ("2", "2"), ("3", "3"), ("4", "8")]


@pytest.mark.parametrize("type_, named, field, differs", [
    ("int", "01", "1", False), ("text", "01", "1", True), ("int", "1", "", True),
    ("text", "NULL", '""', False), ("text", "NULL", "a", True), ("bool", "true", "t", False),
    ("date", "2024-01-31", "31.01.2024", False), ("date", "2024-01-31", "2024-01-30", True)])
def test_only_another_value_contradicts_a_folder(desk, type_, named, field, differs):
    desk.conn.execute(f"CREATE TABLE t (id int, k {type_})")
    save(desk, {f"k={named}/a.csv": f"id,k\n1,{field}\n"})
    assert ("differ from" in load(desk)) == differs


def test_the_folder_fills_a_column_whose_field_is_left_out(desk):
    desk.conn.execute("CREATE TABLE t (id int, k int)")
    save(desk, {"k=1/a.csv": "id,k\n1,2\n"})
    assert "warning" not in load(desk, "--columns", "k=-")
    assert desk.rows() == [("1", "1")]


@pytest.mark.parametrize("resumes", [False, True])
def test_rejected_rows_load_again_with_their_folders_values(desk, resumes):
    values = {"%4EULL": "NULL", "NULL": None, "a b'%0A%2F.zi%70": "a b'\n/.zip", "z": "z"}
    options = ("--set", "twice=n::int * 2")
    desk.conn.execute("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 10), k text, twice int)")
    save(desk, {f"k={folder}/n={i}/a.csv": f"id\n1{i}\n{i}\n" for i, folder in enumerate(values)})
    first = (*options, "--rejects", "bad.csv")
    if resumes:
        first += ("--commit-every", "2")
        load(desk, *first, "--max-rejects", "2", status=4)
        first += ("--resume",)
    assert "4 files" in load(desk, *first, status=REJECTS)
    desk.conn.execute("TRUNCATE t; ALTER TABLE t DROP CONSTRAINT small")
    said = desk.run("load", "bad.csv", "bad.2.csv", "bad.3.csv", "bad.4.csv", "-t", "t", *options)
    assert "warning" not in said.said
    assert desk.rows("TABLE t ORDER BY 1") == [(f"1{i}", value, str(2 * i))
                                               for i, value in enumerate(values.values())]


def test_a_key_without_a_column_is_read_or_else_warned_of_once(desk):
    desk.conn.execute("CREATE TABLE t (id int, day date)")
    save(desk, {f"y=2024/x=1/{n}.csv": f"id\n{n}\n" for n in (1, 2)})
    said = load(desk, "--set", "day=make_date(y::int, 1, id::int)")
    assert said.count("warning") == 1 and 'key "x"' in said
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "2024-01-01"), ("2", "2024-01-02")]


def test_a_folders_bad_value_makes_bad_rows(desk):
    desk.conn.execute("CREATE TABLE t (id int, y int)")
    save(desk, {"y=1/a.csv": "id\n1\n", "y=x/a.csv": "id\n2\n"})
    load(desk, "--rejects", "bad.csv", status=REJECTS)
    assert desk.rows() == [("1", "1")]
    assert (desk.folder / "bad.csv").read_text() == "id\n2\n"


@pytest.mark.parametrize("in_file", ["true", "false"])
def test_duckdbs_partitions_load(desk, peer, in_file):
    peer("duck.execute(sql)", sql=f"""
        COPY (FROM (VALUES (1, 2023, 'a b/c'), (2, 2024, NULL)) v (id, y, k)) TO '{desk.folder}/in'
        (FORMAT parquet, PARTITION_BY (y, k), WRITE_PARTITION_COLUMNS {in_file})""")
    assert "warning" not in load(desk, "--create")
    assert desk.columns() == [("id", "integer"), ("y", "integer"), ("k", "text")]
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "2023", "a b/c"), ("2", "2024", None)]


def test_parquet_is_computed_and_its_rejects_load_again(desk, peer):
    desk.conn.execute("CREATE TABLE t (id int, at timestamptz, n int)")
    peer("duck.execute(sql)", sql=f"""
        COPY (FROM (VALUES (1, timestamp '2024-07-01 12:00', 5), (2, NULL, 0)) v (id, "at", raw))
        TO '{desk.folder}/t.parquet'""")
    desk.run("load", "t.parquet", "--set", "n=id::int + 10 / raw::int", "--timezone", "+02",
             "--rejects", "bad.csv", status=REJECTS)
    desk.run("load", "bad.csv", "-t", "t", "--set", "n=raw::int")
    assert desk.rows("SELECT id, at AT TIME ZONE 'UTC', n FROM t ORDER BY 1") == [
        ("1", "2024-07-01 10:00:00", "3"), ("2", None, "0")]


def test_timezone_reaches_the_elements_of_a_list(desk, peer):
    desk.conn.execute("CREATE TABLE t (plain timestamptz[], zoned timestamptz[])")
    peer("duck.execute(sql)", sql=f"""
        COPY (SELECT [timestamp '2024-07-01 12:00', NULL] AS plain,
              [timestamptz '2024-07-01 12:00:00+00'] AS zoned) TO '{desk.folder}/t.parquet'""")
    desk.run("load", "t.parquet", "--timezone", "+02")
    assert desk.rows("SELECT plain[1] AT TIME ZONE 'UTC', plain[2], zoned[1] AT TIME ZONE 'UTC'"
                     " FROM t") == [("2024-07-01 10:00:00", None, "2024-07-01 12:00:00")]
