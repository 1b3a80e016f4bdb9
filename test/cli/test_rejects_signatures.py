"""A file of rejects is read as its record says, even if its first row starts like another file."""

import gzip
import zipfile

import pytest

from sites import DATA, REJECTS

pytestmark = pytest.mark.any_major


def reject(desk, value):
    """Leaves the row of this value alone in bad.csv, which has no header."""
    desk.conn.execute("CREATE TABLE t (s text, id int)")
    desk.load(f"a,1\n{value},oops\n", "--no-header", "--rejects", "bad.csv", status=REJECTS)
    return desk.folder / "bad.csv"


@pytest.mark.parametrize("value", ["%PDF-1.7", "PK\3\4", "PGDMP\1", "BZh91AY&SY", "PAR1\x15"])
def test_a_rejected_row_that_starts_with_a_signature_loads_once_mended(desk, value):
    rejects = reject(desk, value)
    rejects.write_bytes(rejects.read_bytes().replace(b"oops", b"2"))
    desk.run("load", "bad.csv", "-t", "t", "--fail-on-warning")
    assert desk.rows("SELECT s, id FROM t ORDER BY id") == [("a", "1"), (value, "2")]


def test_rejects_that_were_saved_as_a_workbook_are_refused_as_one(desk):
    with zipfile.ZipFile(reject(desk, "b"), "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    assert "this is an Excel workbook" in desk.run("load", "bad.csv", "-t", "t", status=DATA).said


@pytest.mark.parametrize("start, encoding", [
    (b"\x1f\x8b\x08", "latin1"), (b"\x28\xb5\x2f\xfd", "latin1"),
    (b"P*M\x18", "utf8"), (b"\x02\x21\x4c\x18", "utf8")],
    ids=["gzip", "zstd", "skippable", "lz4"])
def test_a_rejected_row_that_starts_like_compressed_data_loads_once_mended(desk, start, encoding):
    desk.conn.execute("CREATE TABLE t (s text, id int)")
    (desk.folder / "in.csv").write_bytes(b"a,1\n" + start + b",oops\n")
    desk.run("load", "in.csv", "-t", "t", "--no-header", "--encoding", encoding,
             "--rejects", "bad.csv", status=REJECTS)
    rejects = desk.folder / "bad.csv"
    rejects.write_bytes(rejects.read_bytes().replace(b"oops", b"2"))
    desk.run("load", "bad.csv", "-t", "t")
    assert desk.rows("SELECT s FROM t ORDER BY id") == [("a",), (start.decode(encoding),)]


def test_rejects_that_were_compressed_in_place_are_still_read(desk):
    reject(desk, "b").write_bytes(gzip.compress(b"b,2\n"))
    desk.run("load", "bad.csv", "-t", "t")
    assert desk.rows("SELECT s FROM t ORDER BY id") == [("a",), ("b",)]
