"""The manual's recipes work, and the man page and the completion know every option."""

import gzip
import re
import subprocess

import pytest

from harness.installation import ROOT
from sites import numbered


def recipes():
    page = (ROOT / "docs/nightly.md").read_text()
    return dict(re.findall(r"^## ([^\n]*)\n\n```sh\n(.*?)```", page, re.MULTILINE | re.DOTALL))


EXPECTED = {
    "Add new rows and update changed ones": ("SELECT count(*), min(note) FROM customers",
                                             (1500, "row 1")),
    "Replace a live table": ("SELECT count(*), min(note) FROM prices", (1500, "row 1")),
    "Load each file of a folder once": ("SELECT count(*) FROM events", (1500,)),
    "Resume a very long load": ("SELECT count(*) FROM history", (1500,)),
    "Copy from another server": ("TABLE orders", (1, True)),
    "Keep sequences ahead of loaded ids": ("SELECT nextval('accounts_id_seq')", (1501,)),
}


@pytest.mark.parametrize("title", recipes())
def test_a_recipe_does_what_it_says(site, new_site, title):
    source = new_site(site.cluster, site.extension)
    source.sql("CREATE TABLE orders AS SELECT n AS id, n = 1 AS paid FROM generate_series(1, 3) n")
    data = "id,note\n" + numbered(1, 1500)
    for table in ("customers", "prices", "events", "history", "accounts"):
        site.sql(f"CREATE TABLE {table} (id serial PRIMARY KEY, note text)")
        site.write(f"{table}.csv", data)
    site.sql("INSERT INTO customers VALUES (1, 'old'); INSERT INTO prices VALUES (0, 'old')")
    site.write("incoming/monday.csv", data)
    site.write("history.csv.gz", gzip.compress(data.encode()))

    subprocess.run(["bash", "-ec", recipes()[title]], cwd=site.folder, check=True,
                   env={**site.env, "SOURCE": source.dsn()})
    query, row = EXPECTED[title]
    assert site.rows(query) == [row]


def complete(command, *words):
    script = ('source completion/bash/pg_haul; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_pg_haul "$1"; echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script, "-", command, *words], cwd=ROOT,
                                   text=True).split()


@pytest.mark.any_major
def test_the_man_page_and_the_completion_have_every_option(command):
    page = (ROOT / "docs/pg_haul.1").read_text().replace("\\-", "-")
    offered = set()
    commands = [name for name in complete(command, "") if not name.startswith("-")]
    assert commands == ["load", "dump", "sniff", "pgbench-init"]
    for name in commands:
        text = subprocess.check_output([command, name, "--help"], text=True)
        options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
        assert "Examples:" in text and set(complete(command, name, "--")) == options
        offered |= options
    assert set(re.findall(r"^\\fB(?:-\w, )?(--[\w-]+)", page, re.MULTILINE)) == offered
    assert complete(command, "load", "--on-conflict", "=", "u") == ["update"]
