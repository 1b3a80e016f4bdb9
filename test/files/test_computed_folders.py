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
    assert "warning" not in load(desk, "--on-conflict", "update")
    assert desk.rows("TABLE t ORDER BY 1") == [("1", "9"), ("2", "2"), ("3", "3"), ("4", "8")]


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
    load(desk, "--create")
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
