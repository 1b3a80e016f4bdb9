"""The sheets of workbooks under --tables and --once."""

import io

import pytest

from packing import csv, ids, make_table, plant, zip_of

openpyxl = pytest.importorskip("openpyxl")
pytestmark = pytest.mark.any_major


def workbook(sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, numbers in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("id", "word"), *((number, "w") for number in numbers)]:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("argument", ["in", "in.zip"])
def test_each_sheet_is_a_table_unless_it_is_the_only_one(desk, argument):
    files = {"a.csv": csv(1), "b.xlsx": workbook({"Sheet1": [2]}),
             "book.xlsx": workbook({"C": [3], "Order Lines": [4]})}
    plant(desk, files)
    desk.save(zip_of(files), "in.zip")
    desk.run("load", argument, "--tables", "--create")
    assert [ids(desk, name) for name in ("a", "b", "c", "order_lines")] == [[1], [2], [3], [4]]


def test_a_workbook_takes_the_place_of_the_folder(desk):
    make_table(desk)
    desk.save(workbook({"t": [1, "x", 2]}), "book.xlsx")
    desk.run("load", "book.xlsx", "--tables", "--rejects", "bad", status=5)
    assert ids(desk) == [1, 2] and "x" in desk.site.read("bad/t.csv")


def test_once_tells_the_sheets_of_a_file_apart(desk):
    make_table(desk)
    desk.save(workbook({"Jan": [1], "Feb": [2]}), "book.xlsx")
    for sheet in ("Jan", "Feb", "Jan"):
        desk.run("load", "book.xlsx", "-t", "t", "--once", "--sheet", sheet)
    assert ids(desk) == [1, 2]
