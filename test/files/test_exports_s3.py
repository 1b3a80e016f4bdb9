"""Dumps of several files to a folder in S3."""

import gzip
import subprocess

import pytest

from sites import FAILED
from test_exports import MARK, ODD_VALUES, ROWS, assert_same, make_odd_table

pytestmark = pytest.mark.any_major


def test_parts_go_to_s3_between_the_mark_and_its_removal(desk, bucket):
    make_odd_table(desk)
    desk.conn.execute("CREATE TABLE back (LIKE t)")
    arguments = ["dump", "-t", "t", "--partition-by", "k", "-o", bucket.url("out/")]
    desk.run(*arguments)
    assert bucket.keys() == sorted(f"out/k={name}/part-00000.csv" for name in ODD_VALUES.values())
    changes = [request for request in bucket.proxy.requests if request.method in ("PUT", "DELETE")]
    assert [(change.method, MARK in change.path) for change in changes] == \
        [("PUT", True), *[("PUT", False)] * len(ODD_VALUES), ("DELETE", True)]
    assert "is not empty" in desk.run(*arguments, status=FAILED).said
    desk.run("load", arguments[-1], "--recursive", "-t", "back")
    assert_same(desk, "back", "t")


def test_many_tables_and_single_files_go_to_s3(desk, bucket):
    desk.conn.execute("CREATE TABLE a AS SELECT 1 AS i; CREATE TABLE b AS SELECT 2 AS j")
    desk.run("dump", "-t", "a", "-t", "b", "-j", "2", "-o", bucket.url("out"))
    desk.run("dump", "-t", "a", "-o", bucket.url("a.csv.gz"))
    assert bucket.keys() == ["a.csv.gz", "out/a.csv", "out/b.csv"]
    assert gzip.decompress(bucket.get("a.csv.gz")) == b"i\n1\n"
    assert bucket.get("out/b.csv") == b"j\n2\n"


def test_a_failed_export_to_s3_removes_its_parts(desk, bucket):
    result = subprocess.run(
        [desk.command, "dump", "--query", "SELECT repeat('x', 999), 1 / (i - 3000) "
         "FROM generate_series(1, 3000) i", "--split-size", "512kB", "-o", bucket.url("out/")],
        env=desk.env, capture_output=True, text=True)
    assert result.returncode != 0 and "by zero" in result.stderr
    assert any("part-00001" in request.path for request in bucket.proxy.requests)
    assert bucket.keys() == []


def test_the_parts_of_many_tables_go_to_the_top_of_a_bucket_and_load_back(desk, bucket):
    desk.conn.execute(ROWS + "; CREATE TABLE u AS TABLE t; CREATE TABLE old AS TABLE t")
    desk.run("dump", "-t", "t", "-t", "u", "-j", "2", "--partition-by", "k", "--split-size", "4kB",
             "--compress", "zstd", "-o", bucket.url())
    assert {"t/k=0/part-00000.csv.zst", "u/k=2/part-00001.csv.zst"} < set(bucket.keys())
    desk.run("load", bucket.url(), "--tables", "--truncate")
    assert_same(desk, "t", "old")
    assert_same(desk, "u", "old")


def test_a_refused_or_failed_export_leaves_other_objects_alone(desk, bucket):
    others = ["full/deep/part-00000.csv", "new.csv", "newer/part-00000.csv"]
    for key in others:
        bucket.put(key, "kept")
    for name, words in [("full", "is not empty"), ("new", "does not exist")]:
        assert words in desk.run("dump", "-t", "nope", "--split-size", "1MB", "-o",
                                 bucket.url(name), status=FAILED).said
    desk.run("dump", "-t", "nope", "-o", bucket.url("new.csv"), status=FAILED)
    assert {key: bucket.get(key) for key in bucket.keys()} == dict.fromkeys(others, b"kept")
