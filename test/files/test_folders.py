"""--recursive, globs, markers and links.  docs/folders.md is the specification."""

import glob
import json
import os
import re
import shlex

import pytest

from harness import ROOT
from packing import csv, ids, make_table, pack, plant, zip_of

pytestmark = pytest.mark.any_major

NAMES = ["a.csv", "b.tsv", "_c.csv", "x/a.csv", "x/y/a.csv", "x/y/x/d.csv", "x y/[1].csv",
         "z/e.csv"]
TREE = {name: csv(number).replace(b",", b"\t" if name.endswith("tsv") else b",")
        for number, name in enumerate(NAMES)}


def load(desk, *arguments, status=0):
    result = desk.run("load", *arguments, "-t", "t", "--json", status=status)
    result.warnings = json.loads(result.stdout).get("warnings")
    return result


def test_recursive_loads_every_level(desk):
    plant(desk, TREE)
    load(desk, "in", "--recursive", "--create", "--fail-on-warning")
    assert ids(desk) == list(range(len(NAMES)))
    assert desk.run("sniff", "in", "--recursive").stdout.count(b"-- in/") == len(NAMES)


@pytest.mark.parametrize("root", ["in", "in.zip"])
def test_a_glob_matches_the_files_that_python_finds_and_each_once(desk, root):
    make_table(desk)
    plant(desk, TREE)
    desk.save(zip_of(TREE), "in.zip")
    for pattern in ["*.csv", "**/*.csv", "**", "**/*", "**/x/**/*.csv", "*/a.csv", "x/**/?.csv",
                    "[a-b].*", "**/**/a.csv", "x*/[[]1].csv"]:
        load(desk, f"{root}/{pattern}", "--truncate", "--fail-on-warning")
        found = set(glob.glob(pattern, root_dir=desk.folder / "in", recursive=True))
        assert ids(desk) == [number for number, name in enumerate(NAMES) if name in found], pattern


def test_a_name_that_exists_is_no_glob(desk):
    plant(desk, {"[1].csv": csv(1), "1.csv": csv(2)})
    load(desk, "in/[1].csv", "--create")
    assert ids(desk) == [1]


def test_a_folder_that_exists_is_no_glob(desk):
    plant(desk, {"x [1]/a.csv": csv(1), "x 1/a.csv": csv(2)})
    load(desk, "in/x [1]/*.csv", "--create")
    assert ids(desk) == [1]


@pytest.mark.parametrize("arguments", [["in", "./in/x", "--recursive"], ["in/x", "in/**/*.csv"]])
def test_arguments_that_overlap_load_each_file_once(desk, arguments):
    plant(desk, {"a.csv": csv(1), "x/b.csv": csv(2)})
    assert "overlap" in load(desk, *arguments, "--create").said
    assert ids(desk) == [1, 2]


def test_a_folder_is_no_archive_and_no_marker_for_its_name(desk):
    (schema,), = desk.rows("SELECT current_schema()")
    tables = [f"{schema}.zip", f"{schema}.tar", f"{schema}.crc", "_metadata"]
    plant(desk, {f"{table}/a.csv": csv(1) for table in tables})
    desk.run("load", "in", "--tables", "--create")
    assert [ids(desk, table) for table in tables] == [[1]] * 4
    plant(desk, {"k=a.zip/a.csv": csv(1), "k=b.zip": zip_of({"a.csv": csv(2)})}, under="lake")
    desk.conn.execute("CREATE TABLE t (id int, word text, k text)")
    load(desk, "lake", "--recursive")
    assert desk.rows("SELECT id, k FROM t ORDER BY 1") == [("1", "a.zip"), ("2", None)]


def test_a_folder_or_an_archive_that_a_glob_matches_is_loaded(desk):
    make_table(desk)
    plant(desk, {**TREE, "x.zip": zip_of({"m.csv": csv(20), "n.csv": csv(21)})})
    warnings = load(desk, "i?/x*").warnings
    assert ids(desk) == [3, 6, 20, 21] and len(warnings) == 1 and "in/x/y" in warnings[0]
    load(desk, "in/*.zip/n.csv", "--truncate")
    assert ids(desk) == [21]


def test_a_glob_without_a_match_fails_unless_nothing_new_is_no_fault(desk):
    make_table(desk)
    plant(desk, TREE)
    assert "no file matches" in load(desk, "in/**/*.parquet", status=1).said
    load(desk, "in/**/*.parquet", "--once")
    assert '"gone/"' in load(desk, "gone/*.csv", "--once", status=1).said


def test_tables_take_a_glob_and_nested_folders(desk):
    plant(desk, {"a.csv": csv(1), "README.md": b"# a\n", "b.csv/2024/1.csv": csv(2),
                 "b.csv/_SUCCESS": b""})
    assert "--recursive" in desk.run("load", "in/*.csv", "--tables", "--create", status=1).said
    desk.run("load", "in/*.csv", "--tables", "--create", "--recursive")
    assert (ids(desk, "a"), ids(desk, "b")) == ([1], [2])


def test_tables_stay_in_the_schema_of_exactly_their_name(desk):
    lower, upper = desk.site.schema, desk.site.schema.upper()
    make_table(desk)
    desk.site.admin.execute(f'CREATE SCHEMA "{upper}" AUTHORIZATION {desk.env["PGUSER"]}')
    plant(desk, {f"{upper}.t.csv": csv(1)})
    desk.run("load", "in", "--tables", "--create-if-missing")
    assert (ids(desk, f"{lower}.t"), ids(desk, f'"{upper}".t')) == ([], [1])
    desk.conn.execute(f'DROP SCHEMA "{upper}" CASCADE')


@pytest.mark.parametrize("arguments", [["in", "--recursive"], ["in/**"]])
def test_markers_are_passed_over_with_a_word(desk, arguments):
    markers = ["_SUCCESS", "_metadata", "_common_metadata", "x/_committed_123", "x/.a.csv.crc",
               "x/a.csv.crc", "x_$folder$", ".staging"]
    plant(desk, {"x/a.csv": csv(1), "_started_here.csv": csv(2), "_y/a.csv": csv(3),
                 **{name: b"\0" for name in markers}})
    (desk.folder / "in/_temporary/0").mkdir(parents=True)
    said = load(desk, *arguments, "--create", "--fail-on-warning").said
    assert ids(desk) == [1, 2, 3]
    assert all(f'"in/{name}"' in said for name in markers + ["_temporary"])


@pytest.mark.parametrize("name", ["_temporary/0/part-1.csv", "_delta_log/0.json"])
def test_a_marker_that_casts_doubt_on_the_data_is_a_warning(desk, name):
    plant(desk, {"a.csv": csv(1), name: csv(2)})
    warning, = load(desk, "in/**/*.csv", "--create").warnings
    assert name.split("/")[0] in warning and ids(desk) == [1]


def test_many_markers_are_counted(desk):
    plant(desk, {"a.csv": csv(1), **{f".{i}.crc": b"" for i in range(25)}})
    said = load(desk, "in", "--create").said
    assert said.count("is a checksum") == 10 and "15 more" in said


def test_a_pattern_that_spells_out_a_hidden_name_gets_it(desk):
    plant(desk, {".old/a.csv": csv(1), "_temporary/a.csv": csv(2)})
    load(desk, "i*/.old/*.csv", "i*/_temporary/*.csv", "--create", "--fail-on-warning")
    assert ids(desk) == [1, 2]


def test_an_unfinished_dump_is_refused_at_any_level(desk):
    plant(desk, {"x/a.csv": csv(1), "x/pg_haul-dump.is.incomplete": b""})
    assert "cut short" in load(desk, "in/**/*.csv", "--create", status=7).said


def test_the_whole_files_of_an_unfinished_dump_load_with_a_warning_but_its_parts_do_not(desk):
    plant(desk, {"a.csv": csv(1), "pg_haul-dump.is.incomplete": b""})
    warning, = load(desk, "in", "--create").warnings
    assert "cut short" in warning and ids(desk) == [1]
    plant(desk, {"part-00000.csv": csv(2)})
    assert "cut short" in load(desk, "in", status=7).said


@pytest.mark.parametrize("arguments", [["in", "--recursive"], ["in/**/*.csv"], ["in/**"]])
def test_links_to_folders_are_followed_but_load_nothing_twice(desk, arguments):
    plant(desk, {"x/a.csv": csv(1), "../elsewhere/a.csv": csv(2), "top.csv": csv(3)})
    for link, target in [("x/up", ".."), ("current", "x"), ("far", "../elsewhere"),
                         ("far_too", "../elsewhere"), ("../elsewhere/self", ".")]:
        os.symlink(target, desk.folder / "in" / link)
    warnings = load(desk, *arguments, "--create", "--once").warnings
    assert len(warnings) >= 4 and all("the same folder" in text for text in warnings)
    assert ids(desk) == [1, 2, 3]
    assert desk.rows("SELECT file_name FROM pg_haul_loads ORDER BY 1") == [
        ("far/a.csv",), ("top.csv",), ("x/a.csv",)]


def test_a_glob_may_name_a_link_to_a_folder_that_it_has_searched(desk):
    plant(desk, {"v5/a.csv": csv(1)})
    os.symlink("v5", desk.folder / "in/latest")
    load(desk, "in/**/latest/*.csv", "--create", "--fail-on-warning")
    assert ids(desk) == [1]


@pytest.mark.parametrize("argument", ["postgresql://me:secret@db/shop?sslmode=require",
                                      "host=db password=secret*"])
def test_a_misplaced_connection_string_is_not_repeated(desk, argument):
    said = load(desk, argument, status=2).said
    assert "name the database with -d" in said and "secret" not in said


@pytest.mark.parametrize("name, saying", [("k=1/k=2/a.csv", '"k"'), ("k=a%00/a.csv", "%00")])
def test_a_path_without_one_value_for_each_key_is_refused(desk, name, saying):
    plant(desk, {name: csv(1)})
    assert saying in load(desk, "in", "--recursive", "--create", status=4).said


def test_folders_fill_columns(desk):
    values = {"New%20York": "New York", "a+b%": "a+b%", "": "", "NULL": None, "%4EULL": "NULL",
              "__HIVE_DEFAULT_PARTITION__": None, "a%2Fb=%C3%A9.crc": "a/b=é.crc"}
    desk.conn.execute("CREATE TABLE t (id int, word text, year int, city text)")
    plant(desk, {f"year=2024/old/city={name}/a.csv": csv(i) for i, name in enumerate(values)})
    for arguments in (["in", "--recursive"], ["in/year=2024/**/*.csv"]):
        load(desk, *arguments, "--truncate", "--fail-on-warning")
        assert desk.rows("SELECT year, city FROM t ORDER BY id") == [
            ("2024", value) for value in values.values()]


def test_sniff_lists_the_columns_of_folders(desk):
    plant(desk, {"k=1/a.csv": csv(1)})
    found = json.loads(desk.run("sniff", "in", "--recursive", "--json").stdout)
    assert [column["name"] for column in found["columns"]] == ["id", "word", "k"]


def test_tables_refuse_an_expression_for_no_column(desk):
    make_table(desk)
    plant(desk, {"t.csv": csv(1)})
    said = desk.run("load", "in", "--tables", "--set", "typo=1", status=2).said
    assert "not a column of any table" in said and ids(desk) == []


def test_the_examples_of_the_manual_run(desk):
    page = (ROOT / "docs/folders.md").read_text()
    desk.conn.execute("CREATE TABLE events (id int, word text)")
    plant(desk, {"lake/events/x/part-0.csv": csv(1), "orders.zip": zip_of({"a.csv": csv(2)}),
                 "export.tar.gz": pack("tar.gz", {"export/orders_new.csv": csv(3)})}, under=".")
    for line in re.findall("^pg_haul (.*)", page, re.MULTILINE):
        desk.run(*shlex.split(line))
    assert [ids(desk, name) for name in ("events", "orders", "orders_new")] == [[1, 1], [2, 3], [3]]
