"""The manual's examples work, and the man page and the completion know every option."""

import gzip
import json
import re
import shutil
import subprocess
import textwrap

import psycopg
import pytest

from harness.installation import ROOT
from sites import DATA, REFUSED, numbered


def page(name):
    return (ROOT / "docs" / name).read_text()


def recipes(language="sh"):
    """The first example of each section of nightly.md, by the section's title."""
    sections = re.split(r"^## ", page("nightly.md"), flags=re.MULTILINE)
    found = (re.match(rf"([^\n]*)\n.*?```{language}\n(.*?)```", section, re.DOTALL)
             for section in sections)
    return dict(match.groups() for match in found if match)


def shell(script, folder, env):
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=env, text=True)


EXPECTED = {
    "Add new rows and update changed ones": ("SELECT count(*), min(note) FROM customers",
                                             (1500, "row 1")),
    "Replace a live table": ("SELECT count(*), min(note) FROM prices", (1500, "row 1")),
    "Load each file of a folder once": ("SELECT count(*) FROM events", (1500,)),
    "Resume a very long load": ("SELECT count(*) FROM history", (1500,)),
    "Copy from another server": ("TABLE orders", (1, True)),
    "Keep sequences ahead of loaded ids": ("SELECT nextval('accounts_id_seq')", (1501,)),
}
SYNC = "Keep a table in step with a delivery"
FIRST_NIGHT = "Use one command from the first night on"


@pytest.mark.parametrize("title", sorted(recipes().keys() - {SYNC, FIRST_NIGHT}))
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

    shell(recipes()[title], site.folder, {**site.env, "SOURCE": source.dsn()})
    query, row = EXPECTED[title]
    assert site.rows(query) == [row]


def test_the_sync_keeps_one_vendors_rows_in_step(site):
    def deliver(first, last):
        site.write("acme.csv", "id,vendor,price\n"
                   + "".join(f"{number},acme,{number}\n" for number in range(first, last + 1)))
        shell(recipes()[SYNC], site.folder, site.env)

    site.sql("CREATE TABLE products (id int PRIMARY KEY, vendor text, price int, stock int);"
             "INSERT INTO products VALUES (-1, NULL, 0, 7), (0, 'other', 0, 7);"
             "INSERT INTO products SELECT n, 'acme', 0, 7 FROM generate_series(1, 502) n")
    before = site.rows("TABLE products ORDER BY 1")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        deliver(502, 503)
    assert refusal.value.returncode == REFUSED
    assert site.rows("TABLE products ORDER BY 1") == before

    for _ in range(2):
        deliver(501, 503)
        assert site.rows("TABLE products ORDER BY 1") == [
            *before[:2], (501, "acme", 501, 7), (502, "acme", 502, 7), (503, "acme", 503, None)]


def test_one_command_serves_the_first_night_and_the_second(site):
    for delivery in (numbered(1, 2, "monday"), numbered(2, 3, "tuesday")):
        site.write("customers.csv", "id,note\n" + delivery)
        shell(recipes()[FIRST_NIGHT], site.folder, site.env)
    assert site.rows("TABLE customers ORDER BY 1") == [(1, "monday 1"), (2, "tuesday 2"),
                                                       (3, "tuesday 3")]


def test_the_cron_line_prints_something_only_on_a_bad_night(site):
    (crontab,) = recipes("crontab").values()
    setting, job = crontab.splitlines()
    assert setting.startswith("MAILTO=") and "%" not in job  # cron ends a command at %
    line = job.split(maxsplit=5)[5].replace("/srv/", "").replace(" -d shop", "")

    def mail():
        return subprocess.run(["sh", "-c", line], cwd=site.folder, env=site.env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    site.sql("CREATE TABLE events (id int, note text)")
    (site.folder / "incoming").mkdir()
    assert mail().endswith(f"status {REFUSED}\n")
    site.write("incoming/monday.csv", "id,note\n" + numbered(1, 3))
    assert mail() == ""
    assert re.search(rf"--min-files.*status {REFUSED}\n$", mail(), re.DOTALL)
    site.write("incoming/tuesday.csv", "id,note\n4,good\nx,bad\n5,good\n")
    assert re.search(rf"tuesday.csv, line 3.*status {DATA}\n$", mail(), re.DOTALL)
    site.write("incoming/tuesday.csv", "id,note\n" + numbered(4, 5))
    assert mail() == ""
    assert site.rows("SELECT id FROM events ORDER BY 1") == [(1,), (2,), (3,), (4,), (5,)]


def test_the_python_recipe_upserts_and_counts(extension_site):
    site, recipe = extension_site, {}
    exec(recipes("python")["Upsert from Python"], recipe)
    upsert = recipe["upsert_customers"]
    site.sql("CREATE TABLE customers (id int PRIMARY KEY, name text NOT NULL, email text, n int);"
             "INSERT INTO customers VALUES (1, 'Ann', NULL, 7), (2, 'Bo', 'bo@example.com', 7)")
    rows = [(1, "Ann", None), (2, "Bo", None), (3, "first", None), (3, "C\ty\\", "cy@example.com")]
    assert [upsert(site.conn, rows), upsert(site.conn, rows)] == [2, 0]
    with pytest.raises(psycopg.errors.NotNullViolation):
        upsert(site.conn, [(4, "Di", None), (5, None, None)])
    assert site.rows("TABLE customers ORDER BY 1") == [(*rows[0], 7), (*rows[1], 7),
                                                       (*rows[3], None)]


def test_sniff_prints_what_its_page_shows(stock_site):
    example = re.search(r"^    \$ (.*)\n((?:    .*\n)+)", page("files.md"), re.MULTILINE)
    stock_site.write("sales.csv", "day;amount\n31.12.2024;1.234,50\n")
    assert shell(example[1], stock_site.folder, stock_site.env) == textwrap.dedent(example[2])


def test_the_examples_of_dump_write_the_table(site):
    site.sql("CREATE TABLE orders AS SELECT n AS id, n = 1 AS paid FROM generate_series(1, 2) n")
    script = "".join(re.findall(r"^    (pg_haul .*\n)", page("dump.md"), re.MULTILINE))
    site.sql("CREATE TABLE customers (id int)")
    script = re.sub(r"(?<=--schema )sales|sales(?=\.)", site.schema, script.replace(" -d shop", ""))
    printed = shell(script, site.folder, site.env)
    assert printed.startswith("id,paid\n1,t\n") and "loaded 2 rows of 2 tables" in printed
    assert (site.folder / "orders" / "orders.jsonl").exists()
    assert site.read("orders.csv") == "id,paid\n1,t\n2,f\n"
    lines = shell("zstd -dc orders.jsonl.zst", site.folder, site.env).splitlines()
    assert [json.loads(line) for line in lines] == [{"id": 1, "paid": True},
                                                    {"id": 2, "paid": False}]


def test_the_examples_of_the_man_page_run(site):
    examples = page("pg_haul.1").split(".SH EXAMPLES")[1].replace("\\-", "-")
    data = "id,note\n" + numbered(1, 3)
    site.sql("CREATE TABLE events (id int, note text)")
    site.write("orders.csv", data)
    site.write("orders.csv.gz", gzip.compress(data.encode()))
    site.write("incoming/monday.csv", data)
    script = "".join(re.findall(r"^pg_haul .*\n", examples, re.MULTILINE))
    shell(script.replace(" -d shop", ""), site.folder, site.env)
    assert shell("zstd -dc orders.csv.zst", site.folder, site.env) == data + numbered(1, 3)
    assert site.value("SELECT count(*) FROM events") == 3


def test_the_examples_of_pgbench_init_run_at_a_small_scale(server, database, folder):
    text = re.sub(r"(-s|scale) 100\b", r"\1 1", page("pgbench-init.md"))
    script = "".join(re.findall(r"^\$ (.*\n)", text, re.MULTILINE))
    script = script.replace(" bench\n", "\n").replace("-T 60", "-t 5")
    assert "processed: 40/40" in shell(script, folder, server.env(database))

    script = "psql -c 'TRUNCATE pgbench_accounts'\n" + re.search(r"```sh\n(.*)", text)[1]
    assert "COPY 100000" in shell(script, folder, server.env(database))


def complete(command, *words):
    script = ('source completion/bash/pg_haul; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_pg_haul "$1"; echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script, "-", command, *words], cwd=ROOT,
                                   text=True).split()


@pytest.mark.any_major
def test_the_man_page_and_the_completion_have_every_option(command):
    manual = page("pg_haul.1").replace("\\-", "-")
    offered = set()
    commands = [name for name in complete(command, "") if not name.startswith("-")]
    assert commands == ["load", "dump", "restore", "clone", "sniff", "pgbench-init"]
    for name in commands:
        text = subprocess.check_output([command, name, "--help"], text=True)
        options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.MULTILINE))
        assert "Examples:" in text and set(complete(command, name, "--")) == options
        offered |= options
    assert set(re.findall(r"^\\fB(?:-\w, )?(--[\w-]+)", manual, re.MULTILINE)) == offered
    assert complete(command, "load", "--on-conflict", "=", "u") == ["update"]


@pytest.mark.any_major
@pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")
@pytest.mark.parametrize("words", [[""], ["load", "--"], ["pgbench-init", "--"]])
def test_zsh_offers_what_bash_does(command, words):
    script = ('compadd() { shift; print -- "$@" }; _pg_haul() { source completion/zsh/_pg_haul };'
              'words=("$@") CURRENT=$# PREFIX=$@[-1]; _pg_haul')
    offered = subprocess.check_output(["zsh", "-fc", script, "-", command, *words], cwd=ROOT,
                                      text=True).split()
    assert offered and offered == complete(command, *words)
