"""A workbook of lineitem's rows, against what people do in Python: openpyxl, and then COPY."""

import csv
import importlib
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from xml.sax.saxutils import escape

from .. import data
from ..data import LINEITEM, LINEITEM_NAMES
from ..method import Bench, Unavailable, Workload
from ..trial import PG_HAUL, Session, Side, Trial, stock
from .command_load import MEGABYTE, command

ORDER = 72
ROWS = replace(LINEITEM, rows=500_000)
NUMBERS, DATES = range(8), range(10, 13)  # lineitem's fields; the others are text
DAY_ZERO = date(1899, 12, 30)

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
CONTENT = "application/vnd.openxmlformats-officedocument.spreadsheetml"
TARGETS = {"worksheet": "worksheets/sheet1.xml", "sharedStrings": "sharedStrings.xml",
           "styles": "styles.xml"}


def _relationships(targets: dict[str, str]) -> str:
    return f'<Relationships xmlns="{PACKAGE}/relationships">' + "".join(
        f'<Relationship Id="{kind}" Type="{RELATED}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()) + "</Relationships>"


SMALL_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">' + "".join(
        f'<Override PartName="/xl/{target}" ContentType="{CONTENT}.{kind}+xml"/>'
        for kind, target in {**TARGETS, "sheet.main": "workbook.xml"}.items()) + "</Types>",
    "_rels/.rels": _relationships({"officeDocument": "xl/workbook.xml"}),
    "xl/_rels/workbook.xml.rels": _relationships(TARGETS),
    "xl/workbook.xml": f'<workbook {MAIN} xmlns:r="{RELATED}"><sheets>'
                       '<sheet name="lineitem" sheetId="1" r:id="worksheet"/></sheets></workbook>',
    "xl/styles.xml": f'<styleSheet {MAIN}><fonts><font/></fonts><fills><fill><patternFill/></fill>'
                     '</fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>'
                     '<cellXfs><xf/><xf numFmtId="14"/></cellXfs><cellStyles>'
                     '<cellStyle name="Normal" xfId="0"/></cellStyles></styleSheet>'}


def _sheet_rows(source: Path, strings: dict[str, int]) -> Iterator[str]:
    """As Excel stores them: doubles in 17 digits, dates as numbers, and text in `strings`."""
    def cell(field: int, value: str, row: int) -> str:
        if row > 1 and field in NUMBERS:
            kind, stored = "", f"{float(value):.17G}"
        elif row > 1 and field in DATES:
            kind, stored = ' s="1"', str((date.fromisoformat(value) - DAY_ZERO).days)
        else:
            kind, stored = ' t="s"', str(strings.setdefault(value, len(strings)))
        return f'<c r="{ascii_uppercase[field]}{row}"{kind}><v>{stored}</v></c>'

    def line(row: int, values: list[str]) -> str:
        cells = "".join([cell(field, value, row) for field, value in enumerate(values)])
        return f'<row r="{row}" spans="1:{len(values)}">{cells}</row>'

    yield line(1, LINEITEM_NAMES.split(", "))
    with source.open(newline="") as file:
        yield from (line(row, values) for row, values in enumerate(csv.reader(file), 2))


def lineitem_workbook(bench: Bench) -> Path:
    def make(path: Path) -> None:
        strings: dict[str, int] = {}
        rows = _sheet_rows(bench.file(ROWS), strings)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, content in SMALL_PARTS.items():
                archive.writestr(name, content)
            with archive.open(f"xl/{TARGETS['worksheet']}", "w") as part:
                part.write(f'<worksheet {MAIN}><dimension ref="A1:P{bench.scaled(ROWS.rows) + 1}"/>'
                           "<sheetData>".encode())
                while block := "".join(islice(rows, 1000)):
                    part.write(block.encode())
                part.write(b"</sheetData></worksheet>")
            archive.writestr("xl/sharedStrings.xml", f"<sst {MAIN}>" + "".join(
                f'<si><t xml:space="preserve">{escape(text)}</t></si>' for text in strings)
                + "</sst>")

    return data.cached(f"lineitem-{bench.scaled(ROWS.rows)}.xlsx", make)


def load_workbook(bench: Bench) -> None:
    try:
        openpyxl = importlib.import_module("openpyxl")
    except ImportError:
        raise Unavailable("openpyxl is not installed") from None
    path = lineitem_workbook(bench)

    def with_openpyxl(session: Session) -> None:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with session.conn.cursor().copy("COPY t FROM STDIN") as copy:
            for values in book.active.iter_rows(min_row=2, values_only=True):
                copy.write_row(values)
        book.close()

    bench.create(ROWS)
    case = bench.compare(Trial(
        "lineitem from a workbook (stock: openpyxl)",
        [stock(with_openpyxl), Side(PG_HAUL, command(path, "--no-analyze"))]))
    for series in case.series if case else ():
        if series.side == PG_HAUL:
            bench.figure("memory of the command, for a workbook", series.client_memory / MEGABYTE,
                         "MB", limit=256)


WORKLOADS = [Workload("workbook", "500,000 rows from .xlsx, against openpyxl and COPY",
                      load_workbook, [lineitem_workbook])]
