"""The manual's SQL does what it says, and its tables agree with the extension."""

import re
import time

import pytest

from harness import ROOT, copy_in, last_copy
from harness.manual import blocks, spans, statements

PAGES = ["README.md", *(f"docs/{name}.md" for name in
                        ("extension", "operations", "guarantees", "indexes", "unloading",
                         "inserts", "foreign-keys", "upsert"))]


def run(conn, statement):
    """What a statement shows: its rows, and pg_haul's messages."""
    shown = []

    def on_notice(notice):
        if notice.message_primary.startswith("pg_haul"):
            shown.append(f"{notice.severity}: {notice.message_primary}")

    conn.add_notice_handler(on_notice)
    cursor = conn.execute(statement)
    conn.remove_notice_handler(on_notice)
    return shown + [" | ".join(map(str, row)) for row in (cursor if cursor.description else [])]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sql")])
def test_a_pages_examples_show_what_their_comments_say(server, database, page):
    script = "".join(blocks(page, "sql"))
    steps = re.findall(r"(.*?;\n)((?:-- [^\n]*\n)*)", script, re.DOTALL)
    assert "".join(map("".join, steps)) == script
    with server.connect(database) as conn:
        conn.execute("DROP EXTENSION pg_haul")
        for statement, comments in steps:
            assert run(conn, statement) == [line[3:] for line in comments.splitlines()], statement


def path_of(cluster, user, first="SELECT"):
    """Which path a new connection's COPY takes."""
    with cluster.connect(user=user) as conn:
        conn.execute(f"{first}; CREATE TEMP TABLE t (a int)")
        copy_in(conn, "COPY t FROM STDIN", "1\n")
        return last_copy(conn).reason or "fast"


def test_rolling_out_and_switching_off(new_cluster):
    page = "docs/operations.md"
    config = dict(re.fullmatch(r"(\S+) = '?(.*?)'?", text).groups() for text in spans(page)
                  if text.startswith(("shared_preload_libraries =", "pg_haul.allow =")))
    cluster = new_cluster(config)
    allow_role, create, stats, disable, forbid_role, forbid_all, drop, update = statements(page)
    forbidden = "pg_haul.allow is off"

    with cluster.connect() as admin:
        admin.execute(f"CREATE ROLE loader LOGIN; CREATE ROLE name LOGIN; {allow_role}; {create}")
        assert (path_of(cluster, "loader"), path_of(cluster, "name")) == ("fast", forbidden)
        counts = {row[1]: row[2] for row in admin.execute(stats) if row[2] > 0}
        assert counts == {None: 1, forbidden: 1}

    cluster.restart({"pg_haul.allow": "on"})
    with cluster.connect() as admin:
        assert path_of(cluster, "name", disable) == "pg_haul.enabled is off"
        admin.execute(forbid_role)
        assert (path_of(cluster, "name"), path_of(cluster, "postgres")) == (forbidden, "fast")
        for statement in forbid_all.split(";"):
            admin.execute(statement)
        deadline = time.monotonic() + 60
        while path_of(cluster, "postgres") != forbidden:
            assert time.monotonic() < deadline
        assert path_of(cluster, "loader") == "fast"
        admin.execute(update)
        admin.execute(drop)
        assert admin.execute("SELECT to_regnamespace('haul')").fetchone() == (None,)


@pytest.mark.parametrize("page", [page for page in PAGES
                                  if statements(page) and page != "docs/operations.md"])
def test_statements_in_the_text_run(server, database, page):
    with server.connect(database) as conn:
        conn.execute("DROP EXTENSION pg_haul")
        for statement in statements(page):
            conn.execute(statement)


def test_the_table_of_settings_has_each_with_its_default(conn):
    who = {"user": "anyone", "superuser": "superuser", "sighup": "reload"}
    documented = re.findall(r"^\| (pg_haul\.\w+) \| (\S+) \| (\w+) \|",
                            (ROOT / "docs/extension.md").read_text(), re.MULTILINE)
    actual = conn.execute("SELECT name, current_setting(name), context FROM pg_settings "
                          "WHERE name LIKE 'pg\\_haul.%'")
    assert set(documented) == {(name, value, who[context]) for name, value, context in actual}


def test_the_table_of_reasons_has_each(conn, major):
    documented = re.findall(r"^\| `([^`]+)` \| stock COPY",
                            (ROOT / "docs/extension.md").read_text(), re.MULTILINE)
    actual = conn.execute("SELECT reason FROM haul.stats WHERE path = 'stock'")
    assert {reason for reason in documented if major >= 19 or not reason.startswith("JSON")} == {
        reason for reason, in actual}


@pytest.mark.any_major
def test_the_guarantees_name_tests_that_exist():
    folder = ROOT / "test/safety"
    code = "".join(path.read_text() for path in folder.glob("test_*.py"))
    named = [text for text in spans("docs/guarantees.md") if text.startswith("test_")]
    assert named and [name for name in named
                      if not (folder / name).exists() and f"def {name}" not in code] == []
