"""Workbooks for tests: made by openpyxl, by LibreOffice, or from XML as other programs write it."""

import io
import shutil
import subprocess
import zipfile
from xml.sax.saxutils import escape, quoteattr

import pytest

TRANSITIONAL = ("http://schemas.openxmlformats.org/spreadsheetml/2006/main",
                "http://schemas.openxmlformats.org/officeDocument/2006/relationships")
STRICT = ("http://purl.oclc.org/ooxml/spreadsheetml/main",
          "http://purl.oclc.org/ooxml/officeDocument/relationships")


def zipped(parts, method=zipfile.ZIP_DEFLATED):
    """A part is text, or pieces of bytes that are never all in memory."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method, compresslevel=1) as archive:
        for name, content in parts.items():
            with archive.open(name, "w") as member:
                member.writelines([content.encode()] if isinstance(content, str) else content)
    return out.getvalue()


def parts_of(rows, strings=(), formats=(), settings="", after="", namespaces=TRANSITIONAL):
    """Style N has the Nth of `formats`, from 1: a code, or the number of a built-in format."""
    main, related = namespaces

    def relationships(**targets):
        return "<Relationships>" + "".join(
            f'<Relationship Id="{kind}" Type="{related}/{kind}" Target="{target}"/>'
            for kind, target in targets.items()) + "</Relationships>"

    ids = [code if isinstance(code, int) else 164 + at for at, code in enumerate(formats)]
    return {
        "_rels/.rels": relationships(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relationships(
            worksheet="sheet.xml", sharedStrings="/xl/strings.xml", styles="styles.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{related}">{settings}<sheets>'
                           '<sheet name="Data" r:id="worksheet"/></sheets></workbook>',
        "xl/styles.xml":
            "<styleSheet><numFmts>"
            + "".join(f'<numFmt numFmtId="{id}" formatCode={quoteattr(code)}/>'
                      for id, code in zip(ids, formats) if id != code)
            + '</numFmts><cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/>'
            + "".join(f'<xf numFmtId="{id}"/>' for id in ids) + "</cellXfs></styleSheet>",
        "xl/strings.xml": "<sst>" + "".join(f"<si>{item}</si>" for item in strings) + "</sst>",
        "xl/sheet.xml": f'<worksheet xmlns="{main}"><dimension ref="A1"/>'
                        f"<sheetData>{rows}</sheetData>{after}</worksheet>"}


def raw(rows, **details):
    return zipped(parts_of(rows, **details))


def text(value):
    return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def number(value, style=0):
    return f'<c s="{style}"><v>{value}</v></c>'


def row(*cells):
    return f"<row>{''.join(cells)}</row>"


def need_openpyxl():
    return pytest.importorskip("openpyxl")


def saved(book):
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def book_of(**sheets):
    book = need_openpyxl().Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for values in rows:
            sheet.append(values)
    return book


def sheet_of(*rows):
    return saved(book_of(Data=rows))


def resaved_by_libreoffice(paths, folder):
    """Has LibreOffice open each file and save it as .xlsx under `folder`, in one start."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    subprocess.run(["soffice", f"-env:UserInstallation={(folder / 'profile').as_uri()}",
                    "--headless", "--convert-to", "xlsx", "--outdir", folder, *paths],
                   check=True, capture_output=True, timeout=300)
    return [folder / f"{path.stem}.xlsx" for path in paths]
