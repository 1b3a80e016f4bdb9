"""pg_haul dump --encoding, --bom and --decimal."""

import codecs

import pytest

from sites import DATA, USAGE

pytestmark = pytest.mark.any_major


def dumped(desk, query, *options):
    return desk.run("dump", "--query", query, *options).stdout


@pytest.mark.parametrize("options, mark, codec, word", [
    ("--bom", codecs.BOM_UTF8, "utf-8", "é😀"),
    ("--encoding WIN1252", b"", "cp1252", "é€"),
    ("--encoding SJIS", b"", "cp932", "表ソ"),
    ("--encoding ISO-2022-JP", b"", "iso2022_jp", "表"),
    ("--encoding utf-8-sig", codecs.BOM_UTF8, "utf-8", "é"),
    ("--encoding UTF-16", codecs.BOM_UTF16_LE, "utf-16-le", "é😀"),
    ("--encoding UTF-16BE", b"", "utf-16-be", "é😀"),
    ("--encoding UTF-32", codecs.BOM_UTF32_LE, "utf-32-le", "é😀")])
def test_text_is_in_the_encoding_and_loads_back(desk, options, mark, codec, word):
    value = (word + " and so on ") * 40
    desk.conn.execute(f"""CREATE TABLE t AS SELECT i, '{value}' AS "{word}"
                            FROM generate_series(1, 2500) i; CREATE TABLE back (LIKE t)""")
    desk.run("dump", "-t", "t", "-o", "t.csv", *options.split())
    text = f"i,{word}\n" + "".join(f"{i},{value}\n" for i in range(1, 2501))
    assert (desk.folder / "t.csv").read_bytes() == mark + text.encode(codec)
    desk.run("load", "t.csv", "-t", "back", *([] if mark else options.split()))
    assert desk.rows("TABLE back ORDER BY 1") == desk.rows("TABLE t ORDER BY 1")


# iconv itself refuses the first, drops the second, and writes a backslash for the third.
@pytest.mark.parametrize("encoding, character", [
    ("LATIN1", "€"), ("LATIN1", "\U000E0041"), ("EUC_JP", "¥")])
def test_a_character_that_the_encoding_lacks_is_an_error(desk, encoding, character):
    said = desk.run("dump", "--query", f"VALUES ('good'), ('costs {character}1')", "-o", "t.csv",
                    "--encoding", encoding, status=DATA).said
    assert f"U+{ord(character):04X}" in said and "Line 3 of the file would have: costs " in said
    assert desk.site.files() == []


def test_the_mark_is_written_without_rows_or_a_header(desk):
    assert dumped(desk, "SELECT 1 WHERE false", "--bom", "--no-header") == codecs.BOM_UTF8


def test_a_decimal_comma_changes_only_numbers_and_loads_back(either):
    either.conn.execute("""
        CREATE DOMAIN price AS numeric(9, 3);
        CREATE TABLE t (n price, f float8, r real, s text, a numeric[], ts time, ip inet);
        INSERT INTO t VALUES (1.234, -1.5e20, 'NaN', '1.5', '{1.5}', '1:02:03.5', '10.0.0.1'),
                             (NULL, 'Infinity', 0.25, 'a;b', NULL, NULL, NULL);
        CREATE TABLE back (LIKE t)""")
    either.run("dump", "-t", "t", "-o", "t.csv", "--decimal", "comma")
    assert either.site.read("t.csv") == ("n;f;r;s;a;ts;ip\n"
                                         "1,234;-1,5e+20;NaN;1.5;{1.5};01:02:03.5;10.0.0.1\n"
                                         ';Infinity;0,25;"a;b";;;\n')
    either.run("load", "t.csv", "-t", "back", "--decimal", "comma")
    assert either.rows("TABLE back") == either.rows("TABLE t")


@pytest.mark.parametrize("options, line", [
    ("--format tsv", b"1,5\t2\n"), ("--delimiter ,", b'"1,5",2\n'),
    ("--format text --delimiter ,", b"1\\,5,2\n"), ("--escape-formulas --null 1,5", b'"1,5";2\n')])
def test_a_decimal_comma_suits_other_delimiters(desk, options, line):
    assert dumped(desk, "SELECT 1.5, 2", "--decimal", ",", "--no-header", *options.split()) == line


@pytest.mark.parametrize("options, words", [
    ("--encoding nope", "unknown --encoding"),
    ("--encoding LATIN1//TRANSLIT", "unknown --encoding"),
    ("--encoding LATIN1 --bom", "--bom applies to UTF-8"), ("--decimal x", "--decimal takes"),
    ("--format jsonl --bom", "applies to csv"), ("--format binary --decimal ,", "applies to csv"),
    ("--find-precision", "applies to parquet")])
def test_options_that_do_not_go_together_are_refused(desk, options, words):
    assert words in desk.run("dump", "--query", "SELECT 1", *options.split(), status=USAGE).said
