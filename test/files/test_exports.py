"""pg_haul dump --split-size and --partition-by: whole files, Hive's folders, and failures."""

import csv
import gzip
import io
import json
import resource
import shlex
import signal
import subprocess
from urllib.parse import unquote

import pytest

from harness import ROOT
from sites import FAILED, INTERRUPTED, REFUSED, USAGE, wait_for

pytestmark = pytest.mark.any_major

MARK = "pg_haul-dump.is.incomplete"
NULL = "__HIVE_DEFAULT_PARTITION__"

ROWS = """CREATE TABLE t AS SELECT i, i % 3 AS k, repeat(E'é"\\n,', i % 7) AS s
            FROM generate_series(1, 600) i"""

# Each value, and the name of its folder after "k=".
ODD_VALUES = {
    None: NULL, "": "", "NULL": "%4EULL", "null": "%6Eull", NULL: "%5F" + NULL[1:], "..": "..",
    "../../up": "..%2F..%2Fup", "/abs": "%2Fabs", "a=b": "a%3Db", "a b+c": "a%20b%2Bc",
    "100%41": "100%2541", "é😀": "é😀", "t\tn\n\\": "t%09n%0A%5C", "*?[": "%2A%3F%5B", "A": "A",
    "a.tar.gz": "a%2Etar%2Egz", ".ZIP": "%2EZIP"}


def dump(desk, *arguments, **options):
    result = desk.run("dump", "--json", "-o", "out/", *arguments, **options)
    return [json.loads(line) for line in result.stdout.splitlines()][-1]


def files(desk):
    """The content of each file of the dump, by its path there, in the order of the paths."""
    out = desk.folder / "out"
    return {str(path.relative_to(out)): path.read_bytes()
            for path in sorted(out.rglob("*")) if path.is_file()}


def copy_out(desk, query, options):
    with desk.conn.cursor().copy(f"COPY ({query}) TO STDOUT ({options})") as copy:
        return b"".join(copy)


def csv_rows(content):
    return list(csv.reader(io.StringIO(content.decode(), newline="")))


def assert_same(desk, table, other):
    assert desk.rows(f"SELECT r::text FROM {table} r ORDER BY 1") == \
        desk.rows(f"SELECT r::text FROM {other} r ORDER BY 1")


def make_odd_table(desk):
    desk.conn.execute("CREATE TABLE t (i int, k text, b boolean)")
    for i, value in enumerate([*ODD_VALUES] * 2):
        desk.conn.execute("INSERT INTO t VALUES (%s, %s, %s)", [i, value, i % 2 == 0])


# ---- --split-size ----

def test_parts_are_full_and_are_together_what_copy_writes(either):
    either.conn.execute(ROWS)
    summary = dump(either, "-t", "t", "--split-size", "2kB")
    parts = files(either)
    assert list(parts) == [f"part-{i:05}.csv" for i in range(summary["files"])]
    assert (summary["rows"], summary["bytes"]) == (600, sum(map(len, parts.values())))
    assert all(part.startswith(b"i,k,s\n") and len(part) <= 2048 for part in parts.values())
    assert all(len(part) > 1900 for part in list(parts.values())[:-1])
    assert b"".join(part[6:] for part in parts.values()) == \
        copy_out(either, "TABLE t", "FORMAT csv")


def test_parts_larger_than_a_chunk_lose_no_row_over_several_connections(either):
    either.conn.execute("""CREATE TABLE t AS SELECT i, repeat('x', 900) s
                             FROM generate_series(1, 10000) i""")
    assert dump(either, "-t", "t", "--split-size", "4MB", "-j", "2")["connections"] == 2
    parts = files(either).values()
    assert len(parts) == 3 and max(map(len, parts)) <= 4 << 20
    assert sorted(int(row[0]) for part in parts for row in csv_rows(part)[1:]) == [*range(1, 10001)]


@pytest.mark.parametrize("option", ["--split-size=2kB", "--partition-by=k"])
def test_binary_rows_with_nulls_are_never_cut(either, option):
    either.conn.execute("""CREATE TABLE t AS SELECT i % 3 AS k, nullif(i % 2, 0) AS n, i,
                                                    nullif(repeat('x', i % 5), '') AS s
                             FROM generate_series(1, 400) i; CREATE TABLE back (LIKE t)""")
    assert dump(either, "-t", "t", option, "--format", "binary")["files"] > 2
    for path, part in files(either).items():
        columns = "n, i, s" if path.startswith("k=") else "k, n, i, s"
        with either.conn.cursor().copy(f"COPY back ({columns}) FROM STDIN (FORMAT binary)") as copy:
            copy.write(part)
        if path.startswith("k="):
            either.conn.execute(f"UPDATE back SET k = {path[2]} WHERE k IS NULL")
    assert_same(either, "back", "t")


def test_a_row_longer_than_the_size_has_a_part_to_itself(desk):
    dump(desk, "--query", "SELECT repeat('x', n) s FROM unnest('{3000,1,2,3000}'::int[]) n",
         "--split-size", "1kB", "--compress", "gzip")
    assert [[len(line) for line in gzip.decompress(part).splitlines()[1:]]
            for part in files(desk).values()] == [[3000], [1, 2], [3000]]


def test_no_rows_give_one_file_with_the_header(desk):
    desk.conn.execute("CREATE TABLE t (i int, k int)")
    dump(desk, "-t", "t", "--split-size", "1MB")
    assert files(desk) == {"part-00000.csv": b"i,k\n"}
    (desk.folder / "out").rename(desk.folder / "old")
    dump(desk, "-t", "t", "--partition-by", "k")
    assert files(desk) == {f"k={NULL}/part-00000.csv": b"i\n"}


# ---- --partition-by ----

def test_values_become_escaped_names_within_the_folder(either):
    make_odd_table(either)
    dump(either, "-t", "t", "--partition-by", "k")
    assert either.site.files() == ["out"]
    assert {name: sorted(int(row[0]) for row in csv_rows(part)[1:])
            for name, part in files(either).items()} == {
        f"k={name}/part-00000.csv": [i, i + len(ODD_VALUES)]
        for i, name in enumerate(ODD_VALUES.values())}


@pytest.mark.parametrize("name", ["csv", "binary"])
def test_several_connections_give_one_file_for_each_partition(either, name):
    either.conn.execute("""CREATE TABLE t AS SELECT i, (ARRAY['a', 'ab', 'é', NULL])[i % 4 + 1] k,
                             i / 1500 AS "M/n" FROM generate_series(0, 2999) i""")
    summary = dump(either, "-t", "t", "--partition-by", "m/n, K", "-j", "3", "--format", name)
    assert (summary["connections"], summary["rows"], summary["files"]) == (3, 3000, 8)
    for path, part in files(either).items():
        n, k = (unquote(level.split("=")[1]) for level in path.split("/")[:2])
        assert path.startswith("M%2Fn=")
        either.conn.execute("DROP TABLE IF EXISTS back; CREATE TABLE back (i int)")
        with either.conn.cursor().copy(
                f"COPY back FROM STDIN (FORMAT {name}{', HEADER' * (name == 'csv')})") as copy:
            copy.write(part)
        assert_same(either, "back", f"""(SELECT i FROM t
                                          WHERE "M/n" = {n} AND coalesce(k, '{NULL}') = '{k}')""")


def test_a_query_keeps_its_order_in_the_parts_of_each_partition(desk):
    dump(desk, "--query", "SELECT i % 2 = 0 AS even, i FROM generate_series(1, 2000) i "
         "ORDER BY i DESC", "--partition-by", "even", "--split-size", "1kB")
    parts = files(desk)
    assert "even=true/part-00003.csv" in parts
    assert [int(row[0]) for part in parts.values() for row in csv_rows(part)[1:]] == \
        [*range(1999, 0, -2), *range(2000, 0, -2)]


def test_there_may_be_more_partitions_than_descriptors(desk):
    summary = dump(desk, "--query", "SELECT i % 100 AS k, i FROM generate_series(1, 300) i",
                   "--partition-by", "k", "--compress", "lz4",
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (16, 16)))
    assert summary["files"] == len(files(desk)) == 100


@pytest.mark.parametrize("name", ["csv", "parquet"])
def test_duckdb_reads_our_partitions(desk, peer, name):
    make_odd_table(desk)
    dump(desk, "-t", "t", "--partition-by", "b,k", "--format", name)
    assert peer("result = duck.execute(sql).fetchall()", sql=f"""
        SELECT i, k, b FROM read_{name}('{desk.folder}/out/**/*.{name}', hive_partitioning = true,
                                        hive_types = {{'b': 'BOOLEAN', 'k': 'VARCHAR'}})
         ORDER BY i""") == desk.site.rows()


def test_the_manuals_examples_run(desk, arrow_helper):
    desk.conn.execute("CREATE TABLE orders AS SELECT true AS paid, 1.5 AS price")
    for line in (ROOT / "docs/exports.md").read_text().splitlines():
        if line.startswith("    pg_haul dump -d shop "):
            desk.run("dump", *shlex.split(line)[4:])
    assert desk.site.files() == ["lake", "orders.csv", "parts"]


# ---- Refusals and failures ----

@pytest.mark.parametrize("arguments, words", [
    ("-t t --split-size 1MB", "needs -o FOLDER/"),
    ("-t t --partition-by k -o t.csv", "needs -o FOLDER/"),
    ("-t t --split-size 100 -o out/", "at least 1kB"),
    ("-t t --split-size 99999999999TB -o out/", "such as 100MB"),
    ("-t t --partition-by k, -o out/", "names of columns"),
    ("-t t --partition-by nope -o out/", "The columns are i, k"),
    ("-t t --partition-by k,i -o out/", "must leave a column"),
    ("-t t* --partition-by nope -o out/", 'no table can be partitioned by "nope"')])
def test_mistakes_are_refused_and_leave_nothing(desk, arguments, words):
    desk.conn.execute("CREATE TABLE t (i int, k int)")
    assert words in desk.run("dump", *arguments.split(), status=USAGE).said
    assert desk.site.files() == []


def test_an_earlier_export_is_never_mixed_with_a_new_one(desk):
    desk.conn.execute(ROWS)
    dump(desk, "-t", "t", "--partition-by", "k")
    before = files(desk)
    assert "is not empty" in dump(desk, "-t", "t", "--split-size", "1kB", status=FAILED)["error"]
    assert files(desk) == before


@pytest.mark.parametrize("query, option, words", [
    ("SELECT i, 1 / (i - 9000) FROM generate_series(1, 9000) i", "--split-size=16kB", "by zero"),
    ("SELECT i, repeat('x', i) AS k FROM generate_series(250, 260) i", "--partition-by=k",
     "shorter values")])
def test_a_failure_after_some_parts_leaves_nothing(desk, query, option, words):
    result = subprocess.run([desk.command, "dump", "--query", query, option, "-o", "out/"],
                            env=desk.env, cwd=desk.folder, capture_output=True, text=True)
    assert result.returncode != 0 and words in result.stderr
    assert desk.site.files() == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_export_leaves_nothing_that_looks_complete(desk, how):
    desk.conn.execute("SELECT pg_advisory_lock(4712)")
    query = """SELECT repeat('x', 1000), CASE i WHEN 3000 THEN pg_advisory_lock(4712) END
                 FROM generate_series(1, 3000) i"""
    with subprocess.Popen([desk.command, "dump", "--query", query, "--split-size", "256kB", "-o",
                           "out/"], env=desk.env, cwd=desk.folder) as process:
        try:
            wait_for((desk.folder / "out" / MARK / "part-00001.csv").exists, "the second part")
        finally:
            process.send_signal(how)
    if how == signal.SIGINT:
        assert process.returncode == INTERRUPTED and desk.site.files() == []
    else:
        assert [path.name for path in (desk.folder / "out").iterdir()] == [MARK]
        assert "cut short" in desk.run("load", "out", "--recursive", "-t", "t", "--create",
                                       status=REFUSED).said
