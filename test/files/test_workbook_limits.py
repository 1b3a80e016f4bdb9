"""Workbooks that are damaged, of another kind, or made to exhaust their reader."""

import itertools
import random
import resource
import zipfile

import pytest

from workbooks import number, parts_of, raw, row, text, zipped

HEADER = row(text("a"), text("b"))
GOOD = HEADER + row(number(1), number(2))
COMPOUND = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1" + bytes(504)
MEGABYTE = 1 << 20


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (128 * MEGABYTE, 128 * MEGABYTE))


def refusal(desk, content, name="t.xlsx"):
    return desk.run("sniff", desk.save(content, name), status=4, preexec_fn=cap_memory).said


def with_part(name, content):
    return zipped({**parts_of(GOOD), name: content})


def long_string(rows):
    return raw(HEADER + rows, strings=[f"<t>{'x' * MEGABYTE}</t>"])


def bomb():
    return with_part("xl/sheet.xml", itertools.repeat(b" " * MEGABYTE, 65))


def understated(content):
    """The archive, with the size of its one large member given as 1000."""
    return content.replace((65 * MEGABYTE).to_bytes(4, "little"), (1000).to_bytes(4, "little"))


SHARED = '<c t="s"><v>0</v></c>'
SHEET = '<sheet name="a" id="worksheet"/>'
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{10 * f"&e{n};"}">' for n in range(9))

CASES = {
    "expansion": (bomb, "unpacks to more than the limit of 64 MB"),
    "false size": (lambda: understated(bomb()), "damaged"),
    "depth": (lambda: raw(100000 * "<a>"), "nested deeper"),
    "entities": (lambda: with_part("xl/sheet.xml", f'<!DOCTYPE a [<!ENTITY e0 "a">{LAUGHS}]>'
                                                   "<a>&e9;</a>"), "DOCTYPE"),
    "tag": (lambda: raw(f'<row a="{"x" * 20 * MEGABYTE}"/>'), "tags of"),
    "names": (lambda: raw("".join(f'<row a{n}=""/>' for n in range(300000))), "tags of"),
    "cell": (lambda: raw(row(text("x" * 2 * MEGABYTE))), "cell has more text"),
    "row": (lambda: long_string(row(100 * SHARED)), "row 2 has more text"),
    "text": (lambda: long_string(1000 * row(SHARED, SHARED)), "cells come to more text"),
    "styles": (lambda: with_part("xl/styles.xml", f"<a><cellXfs>{'<xf/>' * 800000}</cellXfs></a>"),
               "styles exceed"),
    "members": (lambda: zipped({**{str(n): "" for n in range(20000)}, **parts_of(GOOD)},
                               zipfile.ZIP_STORED), "limit of 20000 parts"),
    "directory": (lambda: zipped({str(n).zfill(60000): "" for n in range(150)}), "list of parts"),
    "one part twice": (lambda: with_part("xl/workbook.xml", f"<workbook><sheets>{2 * SHEET}"),
                       "same part"),
    "row number": (lambda: raw('<row r="999999999"/>'), "limit of 16777216 rows"),
    "column": (lambda: raw(row('<c r="XFE1"/>')), "XFE1 lies beyond"),
    "rows' order": (lambda: raw(GOOD + '<row r="2"/>'), "row 2 after row 2"),
    "cells' order": (lambda: raw(row('<c r="B1"/><c r="A1"/>')), "A1 is stored out of order"),
    "string": (lambda: raw(HEADER + row(SHARED)), "lacks shared string 0"),
    "xml": (lambda: raw(GOOD + "<row>"), "is damaged"),
    "no cells": (lambda: with_part("xl/sheet.xml", "<a/>"), "not a sheet of cells"),
    "cut": (lambda: raw(GOOD)[:-30], "cut short"),
    "empty": (lambda: b"", "empty"),
    "document": (lambda: with_part("xl/workbook.xml", "<document/>"), "no workbook"),
    "xlsb": (lambda: zipped({"_rels/.rels": parts_of("")["_rels/.rels"].replace(".xml", ".bin")}),
             "(.xlsb)"),
    "encrypted": (lambda: COMPOUND + "EncryptedPackage".encode("utf-16-le"), "that is encrypted,"),
    "ods": (lambda: zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet"},
                           zipfile.ZIP_STORED), "OpenDocument"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_refusal_names_its_cause_and_takes_little_memory(desk, case):
    make, words = CASES[case]
    assert words in refusal(desk, make())


def test_the_older_format_is_named(desk):
    assert "older format (.xls)" in refusal(desk, COMPOUND, "t.xls")


@pytest.mark.parametrize("word", [b"1234567", b"shared"])
def test_a_changed_byte_fails_the_load(desk, word):
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    strings = ["<t>shared</t>", *100000 * ["<t>unused</t>"]]
    parts = parts_of(HEADER + row(number(1234567), SHARED), strings=strings)
    content = zipped(parts, zipfile.ZIP_STORED).replace(b">" + word, b">9" + word[1:])
    desk.refuse(content, name="t.xlsx", saying=["damaged"])


@pytest.mark.parametrize("count, length", [
    (1000, 50000), pytest.param(3000, 50000, marks=pytest.mark.long),
    pytest.param(3000000, 10, marks=pytest.mark.long)])
def test_shared_strings_take_bounded_memory(desk, count, length):
    wanted = random.Random(0).sample(range(count), 200)
    parts = parts_of(HEADER + "".join(row(number(n), f'<c t="s"><v>{n}</v></c>') for n in wanted))
    parts["xl/strings.xml"] = itertools.chain(
        [b"<sst>"], (b"<si><t>%s</t></si>" % str(n).ljust(length, "x").encode()
                     for n in range(count)), [b"</sst>"])
    parts["filling"] = [random.Random(0).randbytes(MEGABYTE)]
    desk.conn.execute("CREATE TABLE t (a int, b text)")
    desk.run("sniff", desk.save(zipped(parts), "t.xlsx"), preexec_fn=cap_memory)
    desk.run("load", "t.xlsx", "-t", "t")
    assert desk.rows(f"SELECT count(*) FROM t WHERE b = rpad(a::text, {length}, 'x')") == [("200",)]
