"""A file of rejects is read as its record says, even if its first row starts like another file."""

import zipfile

import pytest

from sites import DATA, REJECTS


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
