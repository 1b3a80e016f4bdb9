"""Plug-ins built from the installed header, what may be loaded, and unknown formats and options."""

import shutil

import pytest

from format_samples import BEYOND_ARROW, VALUES, create_every_type, examples, load, refusal, rows_of
from harness import copy_in, copy_out, settings
from harness.plugins import outside_text, plugin

EXAMPLE, = examples("formats.md", "c")


def variant(name, old="", new=""):
    assert old in EXAMPLE
    return EXAMPLE.replace(old, new).replace('"units"', f'"{name}"')


@pytest.fixture
def t(conn):
    conn.execute("CREATE TABLE t (a int, b text)")


def test_the_text_format_works_as_an_outside_plug_in(conn, installation):
    create_every_type(conn, VALUES | BEYOND_ARROW)
    with outside_text(installation):
        for options in ("", ", DELIMITER '|', NULL 'nil', HEADER"):
            with settings(conn, {"pg_haul.enabled": "off"}):
                stock = copy_out(conn, f"COPY source TO STDOUT (FORMAT text{options})")
            assert copy_out(conn, f"COPY source TO STDOUT (FORMAT outside_text{options})") == stock
            conn.execute("TRUNCATE target")
            load(conn, f"COPY target FROM STDIN (FORMAT outside_text{options})", stock)
            assert rows_of(conn, "target") == rows_of(conn, "source")


def test_anyone_can_list_the_formats(conn):
    conn.execute("SET ROLE pg_monitor")
    listed = conn.execute("SELECT name, builtin FROM haul.formats").fetchall()
    assert listed[:3] == [("text", True), ("csv", True), ("binary", True)]
    assert ("jsonl", False) in listed and listed[3:] == sorted(listed[3:])


@pytest.mark.parametrize("name, source, message", [
    ("future", variant("future", "= HAUL_FORMAT_VERSION", "= HAUL_FORMAT_VERSION + 1"),
     "was built for version 2 of the format interface"),
    ("renamed", EXAMPLE, "defines a format of another name"),
    ("partial", variant("partial", ".cut = cut", ".cut = 0 ? cut : NULL"),
     "does not provide the calls"),
    ("stranger", "int something;", "is not a format plug-in"),
], ids=["version", "name", "calls", "entry"])
def test_an_unsound_plug_in_is_refused_and_hides_no_other(conn, installation, t, name, source,
                                                          message):
    warnings = []
    conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    with plugin(installation, name, source):
        error = refusal(copy_out, conn, f"COPY t TO STDOUT (FORMAT {name})")
        listed = [row[0] for row in conn.execute("SELECT name FROM haul.formats")]
    assert message in error.message_primary
    assert warnings == [error.message_primary] and "jsonl" in listed and name not in listed


def test_a_format_can_lack_a_direction(conn, installation, t):
    source = variant("one_way", "= &reader", "= 0 ? &reader : NULL")
    with plugin(installation, "one_way", source):
        assert copy_out(conn, "COPY t TO STDOUT (FORMAT one_way)") == b""
        error = refusal(copy_in, conn, "COPY t FROM STDIN (FORMAT one_way)", b"")
    assert error.message_primary == 'COPY format "one_way" cannot be used with COPY FROM'


def test_a_name_is_never_a_path(conn, installation, folder, t):
    shutil.copy(installation.pkglibdir / "pg_haul/jsonl.so", folder)
    for name in (f"{folder}/jsonl", f"{'../' * 30}{folder}/jsonl", "../pg_haul/jsonl", "./jsonl",
                 "jsonl.so", "../plpgsql", "plpgsql", "JSONL", "", "j" * 5000):
        error = refusal(copy_out, conn, f"COPY t TO STDOUT (FORMAT '{name}')")
        assert error.message_primary == f'COPY format "{name}" not recognized'


@pytest.mark.parametrize("options, listed, unlisted", [
    ("FORMAT xml", ["text", "csv", "binary", "jsonl"], []),
    ("FORMAT csv, colour 1", ["quote", "force_null", "freeze", "compression"], ["force_quote"]),
    ("colour", ["delimiter", "encoding"], ["quote", "convert_selectively"]),
    ("whole_line", ["delimiter"], ["whole_line"]),
])
def test_what_is_unknown_gets_stocks_error_and_a_list(conn, t, options, listed, unlisted):
    def diagnosis():
        error = refusal(copy_in, conn, f"COPY t FROM STDIN ({options})", b"")
        return (error.sqlstate, error.message_primary, error.statement_position), error.message_hint

    ours, hint = diagnosis()
    with settings(conn, {"pg_haul.enabled": "off"}):
        assert diagnosis() == (ours, None)
    names = set(hint.split(": ")[1].rstrip(".").split(", "))
    assert names >= set(listed) and names.isdisjoint(unlisted)


def test_an_option_of_a_later_major_is_unknown(conn, t, major):
    for option, since in [("default 'x'", 16), ("on_error stop", 17), ("log_verbosity verbose", 17),
                          ("on_error ignore, reject_limit 1", 18)]:
        arguments = (conn, f"COPY t FROM STDIN (COMPRESSION none, {option})", b"1\ta\n")
        if major >= since:
            assert load(*arguments) == 1
        else:
            assert refusal(copy_in, *arguments).message_primary.endswith('" not recognized')


@pytest.mark.parametrize("options, sqlstate, words", [
    ("FORMAT jsonl, DELIMITER ','", "42601", "whole_line, unknown_keys"),
    ("FORMAT jsonl, FORMAT csv", "42601", "conflicting or redundant"),
    ("FORMAT csv, FORMAT jsonl", "42601", "conflicting or redundant"),
    ("FORMAT jsonl, WHOLE_LINE off, WHOLE_LINE off", "42601", "conflicting or redundant"),
    ("COMPRESSION gzip, COMPRESSION gzip", "42601", "conflicting or redundant"),
    ("COMPRESSION", "42601", "requires a parameter"),
    ("COMPRESSION rar", "22023", "none, gzip, zstd, lz4"),
    ("FORMAT jsonl, UNKNOWN_KEYS 'keep'", "22023", '"error" or "ignore"'),
    ("FORMAT jsonl, WHOLE_LINE maybe", "22023", "Boolean"),
    ("FORMAT jsonl, FORCE_NULL (c)", "42P10", 'column "c"'),
    ("FORMAT jsonl, ENCODING 'latin1'", "0A000", "always encoded in UTF8"),
    ("FORMAT jsonl, FREEZE", "55000", "COPY FREEZE"),
])
def test_a_bad_option_is_explained(conn, t, options, sqlstate, words):
    error = refusal(copy_in, conn, f"COPY t FROM STDIN ({options})", b"")
    assert error.sqlstate == sqlstate
    assert words in f"{error.message_primary} {error.message_hint}"
