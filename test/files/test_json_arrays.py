"""JSON arrays in and out, arrays within objects, and paths in --columns."""

import csv
import gzip
import json
import random

import pytest

pytestmark = pytest.mark.any_major

OBJECTS = [{"id": 1, "name": 'Zoë "]},\\', "tags": [{"a": [1]}]}, {"id": 2, "name": "Bob"}]
ROWS = [("1", 'Zoë "]},\\', '[{"a": [1]}]'), ("2", "Bob", None)]
PRETTY = json.dumps(OBJECTS, indent=2, ensure_ascii=False)
LINES = "\n".join(map(json.dumps, OBJECTS)) + "\n"
QUAKES = {"type": "FeatureCollection", "metadata": {"features": [1], "count": 2}, "features": [
    {"type": "Feature", "properties": {"mag": 4.5, "place": {"name": "Aé"}},
     "geometry": {"coordinates": [10.5, 20]}, "id": "a"},
    {"type": "Feature", "properties": {"mag": None}, "geometry": None, "id": "b"}], "bbox": [1, 2]}


@pytest.fixture
def table(desk):
    desk.conn.execute("CREATE TABLE t (id int PRIMARY KEY, name text, tags jsonb)")
    return desk


@pytest.mark.parametrize("name, content", [
    ("t.json", PRETTY), ("t.json", json.dumps(OBJECTS)), ("t.dat", "\n " + PRETTY + "\n\n"),
    ("t.jsonl", PRETTY.replace("\n", "\r\n")), ("t.json", PRETTY.replace("\n", "\r")),
    ("t.json", PRETTY.encode("utf-8-sig")), ("t.json", PRETTY.encode("utf-16")),
    ("t.json.gz", gzip.compress(PRETTY.encode(), mtime=0)),
    ("t.json", LINES), ("t.json", LINES.replace("\n", "\r")),
    ("t.jsonl", LINES.replace("\n", "\r")),
], ids=range(11))
def test_json_as_it_is_saved_gives_the_same_table(desk, name, content):
    assert desk.warnings(content, "--create", name=name) == ""
    assert desk.columns() == [("id", "bigint"), ("name", "text"), ("tags", "jsonb")]
    assert desk.rows() == ROWS
    desk.run("load", "-", "-t", "t", "--truncate", input=(desk.folder / name).read_bytes())
    assert desk.rows() == ROWS


def test_the_name_json_does_not_overrule_the_content(table):
    table.load("id,name,tags\n2,Bob,\n", name="t.json")
    assert table.rows() == ROWS[1:]


def test_lines_that_are_arrays_stay_whole_lines(desk):
    desk.conn.execute("CREATE TABLE t (doc jsonb)")
    desk.load('[{"a": 1}]\n[{"a": 2}]\n', "--format-option", "whole_line", name="t.jsonl")
    desk.load('[{"a": 3}, 4]', "--format-option", "whole_line", name="t.json")
    assert desk.rows() == [('[{"a": 1}]',), ('[{"a": 2}]',), ('{"a": 3}',), ("4",)]


def test_a_cut_first_line_is_no_object_of_several_lines(table):
    content = '{"id":1,\n{"id":2,"name":"Bob"}\n'
    table.load(content, "--format", "json", "--rejects", "bad.json", name="t.json", status=5)
    assert table.rows() == ROWS[1:]


def test_a_bare_cr_among_line_feeds_is_named(table):
    table.refuse('{"id":1}\n{"id":2}\r{"id":3}\n', name="t.jsonl", saying=["line 2", "bare CR"])


@pytest.mark.parametrize("content, saying", [
    ('[\n{"id":1},\n{"id":2}\n', ["line 4", "ends inside"]),
    ('[\n{"id":1},\n{"id":2},', ["line 3", "ends inside"]),
    ('[\n{"id":1},\n{"id":\n2', ["line 3", "ends inside"]),
    ('[\n{"id":1}\n{"id":2}]', ["line 3", 'expected ","']),
    ('// export\n[{"id":1}]', ["precedes the array"]),
    ('[\n{"id":1},\n\n]', ["line 4", "comma"]),
    ('[{"id":1}]\n[{"id":2}]', ["line 2", "follows the end"]),
    ('[{"id":1},\n{"id":2,\n"name":"Bob\n}]', ["line 3", "inside a string"]),
    ('[{"id":1},\n\n{"id":2\n3}]', ["line 3", "invalid JSON in the element"]),
    ('[{"id":1},\n\n7]', ["line 3", "expected an object"]),
    ('[{"id":1},\n\n{"id":\n"x"}]', ['line 3, column "id"']),
    ('[{"id":1},{"id":2},{"id":1},{"id":3}]', ["line 1, element 3", "duplicate key"]),
])
def test_a_fault_names_the_input_s_line(table, content, saying):
    table.refuse(content, name="t.json", saying=saying)


def test_a_cut_array_fails_wherever_it_is_cut(table):
    for length in range(8, len(PRETTY), 11):
        table.refuse(PRETTY[:length], "--rejects", "bad.json", name="t.json", saying=["inside"])
    assert "line 2" in table.run("sniff", table.save('[{"a":1},\n{', "t.json"), status=4).said


def test_rejects_of_an_uneven_array_have_their_lines_and_load_again(table):
    choose = random.Random(3).choice
    parts, line, bad = [], 1, []
    for n in range(200000):
        is_bad = n % 20011 == 7
        bad += [line] * is_bad
        parts.append('{"id":%s%s}%s' % (choose(["", "\n "]), f'"x{n}"' if is_bad else n,
                                        choose(["", "\n", "\r\n\r\n"])))
        line += parts[-1].count("\n")
    table.load("[" + ",".join(parts) + "]", "--rejects", "bad.json", name="t.json", status=5)
    with open(table.folder / "bad.json.reasons", encoding="utf-8") as file:
        assert sorted(int(row["line"]) for row in csv.DictReader(file)) == bad
    table.load((table.folder / "bad.json").read_text().replace("x", ""), "--format", "json",
               name="bad.json")
    assert table.rows("SELECT count(*), sum(id) FROM t") == [("200000", str(sum(range(200000))))]


def test_a_load_resumes_within_a_line(table):
    table.conn.execute("INSERT INTO t VALUES (7)")
    content = json.dumps([{"id": n} for n in range(10)])
    table.load(content, "--commit-every", "3", name="t.json", status=4)
    table.conn.execute("DELETE FROM t WHERE id = 7")
    assert table.rows("SELECT count(*) FROM t") == [("6",)]
    table.load(content, "--commit-every", "3", "--resume", name="t.json")
    table.load(content, "--once", name="t.json")
    assert table.rows("SELECT id FROM t ORDER BY id") == [(str(n),) for n in range(10)]


@pytest.mark.parametrize("name, content", [
    ("t.geojson", json.dumps(QUAKES)), ("t.json", json.dumps(QUAKES)),
    ("t.json", json.dumps(QUAKES, indent=1)),
    ("t.json", json.dumps({"features": QUAKES["features"]}, indent=1)),
    ("t.jsonl", "\n".join(map(json.dumps, QUAKES["features"])))], ids=range(5))
def test_paths_name_nested_values(desk, name, content):
    columns = "id,properties.mag=mag,properties.place.name=place,geometry.coordinates.0=lon"
    rows = [("a", "4.5", "Aé", "10.5"), ("b", None, None, None)]
    assert desk.warnings(content, "--create", "--columns", columns, name=name) == ""
    assert desk.columns() == [("id", "text"), ("mag", "numeric"), ("place", "text"),
                              ("lon", "numeric")]
    assert desk.warnings(content, "--columns", columns, name=name) == ""
    assert desk.rows() == rows * 2
    assert "properties.size" in desk.load(content, "--columns", "properties.size=mag", name=name,
                                          status=2).said


def test_collections_stay_rows_if_their_own_keys_are_named(desk):
    desk.load((json.dumps(QUAKES) + "\n") * 2, "--create", "--columns", "type", name="t.json")
    assert "array=features" in desk.load(json.dumps(QUAKES), "--columns", "type",
                                         name="t.geojson").said
    assert desk.rows() == [("FeatureCollection",)] * 3


def test_a_key_with_a_dot_outranks_a_path(desk):
    desk.conn.execute("CREATE TABLE t (x int, a jsonb)")
    desk.load('{"a.b.c":1,"a":{"b":{"c":9}}}\n{"a":{"b.c":2}}\n{"a.b":{"\\u0063":3},"a":5}\n',
              "--columns", "a.b.c=x,a", name="t.jsonl")
    assert desk.rows() == [("1", '{"b": {"c": 9}}'), ("2", '{"b.c": 2}'), ("3", "5")]


def test_an_array_within_an_object_is_named_by_its_path(table):
    wrapped = {"note": '"items": [', "page": [1], "data": {"items": OBJECTS, "next": {"a": []}}}
    for content in json.dumps(wrapped), json.dumps(wrapped, indent=1):
        table.refuse(content, name="t.json", saying=["array=data.items"])
        table.refuse(content, "--format-option", "array=items", name="t.json",
                     saying=['without an array at "items"'])
        table.refuse(content[:-1], "--format-option", "array=data.items", name="t.json",
                     saying=["ends inside"])
    table.load(content + '\n{"data": {"items": [{"id": 3}]}}', "--format-option",
               "array=data.items", name="t.json")
    assert table.rows() == ROWS + [("3", None, None)]


@pytest.mark.parametrize("count, options", [(0, []), (1, []), (30000, []), (30000, ["-j", "3"])])
def test_a_dump_is_one_array_that_loads_again(table, count, options):
    table.conn.execute("INSERT INTO t SELECT n, E'a\\n' || n, '[1]' FROM generate_series(1, %s) n",
                       [count])
    rows = table.rows("SELECT * FROM t ORDER BY id")
    table.run("dump", "-t", "t", "-o", "t.json", *options)
    objects = json.loads((table.folder / "t.json").read_text())
    assert sorted(objects, key=lambda row: row["id"]) == [
        {"id": n, "name": f"a\n{n}", "tags": [1]} for n in range(1, count + 1)]
    table.run("load", "t.json", "--truncate", "--allow-empty", "--fail-on-warning")
    assert table.rows("SELECT * FROM t ORDER BY id") == rows


def test_a_folder_of_arrays_goes_out_and_in(table):
    table.load(PRETTY, name="t.json")
    table.run("dump", "-t", "t", "-o", "out/", "--format", "json")
    table.run("load", "out", "--tables", "--truncate", "--fail-on-warning")
    assert table.rows() == ROWS
    table.run("dump", "-t", "t", "-o", "lines.json", "--format", "jsonl")
    assert list(map(json.loads, (table.folder / "lines.json").read_text().splitlines())) == OBJECTS


def test_the_name_json_takes_another_format_without_a_warning(table):
    for name, content in ("json", "[]\n"), ("csv", "id,name,tags\n"):
        assert table.run("dump", "-t", "t", "-o", "t.json", "-q", "--format", name).said == ""
        assert (table.folder / "t.json").read_text() == content


def test_the_options_of_drift_apply_to_json_too(table):
    table.load('[{"id":2,"name":"Bob","new":1}]', "--extra-columns", "ignore", "--short-rows",
               "pad", name="t.json")
    assert table.rows() == ROWS[1:]
