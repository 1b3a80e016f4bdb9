"""Globs, nested folders and archives, in S3 and at URLs."""

import json

import pytest

from packing import csv, ids, make_table, pack, zip_of


def test_folders_and_globs_in_s3(desk, bucket):
    make_table(desk)
    for key, content in {"a.csv": csv(1), "x/a.csv": csv(1), "x/y z/b.csv": csv(2),
                         "x/c.zip": zip_of({"c.csv": csv(3)}), "x/_SUCCESS": b""}.items():
        bucket.put(f"in/{key}", content)
    desk.run("load", bucket.url("in/**/a.csv"), "-t", "t", "--once", "--fail-on-warning")
    assert ids(desk) == [1, 1]
    result = desk.run("load", bucket.url("in"), "-t", "t", "--once", "--recursive", "--json")
    assert json.loads(result.stdout)["files_loaded_before"] == 2 and "_SUCCESS" in result.said
    assert ids(desk) == [1, 1, 2, 3]
    desk.run("load", bucket.url("in/x/c.zip/*.csv"), "-t", "t", "--truncate")
    assert ids(desk) == [3]


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz"])
def test_an_archive_at_a_url_is_a_folder(desk, web, kind):
    url = web.put(f"t.{kind}", pack(kind, {"a.csv": csv(1), "b.csv": csv(2)}))
    said = desk.run("load", f"{url}?Signature=secret", "-t", "t", "--create", "--once").said
    assert ids(desk) == [1, 2] and "secret" not in said
    desk.run("load", f"{url}/b*.csv", "-t", "t", "--truncate")
    assert ids(desk) == [2]
