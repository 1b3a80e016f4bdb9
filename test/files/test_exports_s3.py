"""Dumps of several files to a folder in S3."""

import gzip
import subprocess

import pytest

from sites import FAILED
from test_exports import MARK, ODD_VALUES, assert_same, make_odd_table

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
