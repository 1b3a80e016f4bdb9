"""What the command tells its user: warnings, the progress line, and what it passes over."""

import os
import re
import subprocess

import pytest

from sites import DATA, FAILED, REFUSED, REJECTS, ROLE, USAGE, numbered, on_terminal

PAIRS = "CREATE TABLE t (id int PRIMARY KEY, note text)"


def warn_of(site, condition):
    site.sql(f"""{PAIRS}; CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS
                 'BEGIN RAISE WARNING ''odd row %'', NEW.id; RETURN NEW; END';
                 CREATE TRIGGER warn BEFORE INSERT ON t FOR EACH ROW WHEN ({condition})
                   EXECUTE FUNCTION warn()""")


# ---- Warnings ----


def test_warnings_are_listed_after_success_and_failure_and_are_not_quieted(site):
    warn_of(site, "NEW.id = 2")
    assert site.load(site.write("t.csv", "1,a\n"), "--fail-on-warning").summary["warnings"] == []
    for rows, status in [("2,b\n1,again\n", DATA), ("2,b\n", 0)]:
        outcome = site.load(site.write("t.csv", rows), "-q", status=status)
        assert outcome.summary["warnings"] == ["the server says: odd row 2"]
        assert "warning: the server says: odd row 2" in outcome.stderr


def test_the_list_of_warnings_is_bounded_and_counts_those_of_all_connections(stock_site):
    warn_of(stock_site, "NEW.id % 2 = 1")
    outcome = stock_site.load(stock_site.write("t.csv", numbered(1, 3000, "x" * 400)), "-j", "3")
    assert outcome.summary["warnings"][100:] == ["and 1400 more"]


@pytest.mark.parametrize("options", [[], ["--dry-run"], ["--replace"], ["--on-conflict", "update"],
                                     ["--rejects", "bad.csv"], ["-j", "2"]], ids=" ".join)
def test_fail_on_warning_changes_nothing(stock_site, options):
    site = stock_site
    warn_of(site, "NEW.id = 2")
    site.sql("INSERT INTO t VALUES (9, 'old')")
    site.write("t.csv", numbered(1, 3) + "x,bad\n" * ("--rejects" in options))
    outcome = site.load("t.csv", "--fail-on-warning", *options, status=REFUSED)
    assert "the server says: odd row 2" in outcome.summary["warnings"]
    assert (site.rows(), site.files()) == ([(9, "old")], ["t.csv"])


def test_fail_on_warning_stops_before_the_next_of_several_commits(stock_site):
    warn_of(stock_site, "NEW.id = 5")
    stock_site.load(stock_site.write("t.csv", numbered(1, 9)), "--commit-every", "2",
                    "--fail-on-warning", status=REFUSED)
    assert stock_site.value("SELECT max(id) FROM t") == 4


def test_rejected_rows_keep_their_own_status_under_fail_on_warning(stock_site):
    stock_site.sql(PAIRS)
    stock_site.load(stock_site.write("t.csv", "id,note\n1,a\nx,b\n"), "--rejects", "bad.csv",
                    "--fail-on-warning", status=REJECTS)
    assert stock_site.rows() == [(1, "a")]


# ---- The command line ----


def test_nothing_in_a_folder_is_passed_over_without_a_word(stock_site):
    site = stock_site
    site.sql(PAIRS)
    for number, name in enumerate(["in/a.csv", "in/.part", "in/day/b.csv"]):
        site.write(name, numbered(number, number))
    os.mkfifo(site.folder / "in/pipe")
    outcome = site.load("in", "-t", "t")
    assert [re.search('"(.*)"', text)[1] for text in outcome.summary["warnings"]] == [
        "in/day", "in/pipe"]
    assert "in/.part" in outcome.stderr and site.rows() == [(0, "row 0")]

    (site.folder / "in/pipe").unlink()
    site.load("in", "in/day", "-t", "t", "--replace", "--fail-on-warning")
    (site.folder / "in/gone.csv").symlink_to("../elsewhere/gone.csv")
    assert "in/gone.csv" in site.load("in", "-t", "t", "--replace", status=FAILED).stderr
    assert site.rows() == [(0, "row 0"), (2, "row 2")]


@pytest.mark.any_major
@pytest.mark.parametrize("line", [
    "dump -t a --table b -o x.csv", "dump --query a --query b", "dump -t a -o x.csv -o y.csv",
    "load --from a --from-table a --from-table b", "load --from a --from b --from-table a",
    "load - -t a -t b", "load - -t a --columns x --columns y",
    "load - -t a --replace --key x --key y"])
def test_a_second_table_query_or_list_is_refused(command, folder, line):
    result = subprocess.run([command, *line.split(), "-h", folder], cwd=folder,
                            capture_output=True, text=True)
    assert result.returncode == USAGE and "may be given only once" in result.stderr


def test_a_setting_may_be_overridden_and_any_option_repeated_alike(stock_site):
    stock_site.sql(PAIRS)
    outcome = stock_site.load(stock_site.write("a.csv", "1;x\n2;y\n"), "-t", "t", "-t", "t",
                              "--delimiter", ",", "--delimiter", ";", "--null", "x", "--null", "y")
    assert re.findall(r"(--\w+) is given more than once", outcome.stderr) == ["--delimiter"]
    assert stock_site.rows() == [(1, None), (2, None)]


def test_row_security_gets_a_hint_that_works(site):
    site.sql(f"""{PAIRS}; ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                 CREATE POLICY everything ON t USING (true)""")
    assert "--on-conflict" in site.load(site.write("t.csv", "1,a\n"), status=FAILED).stderr
    site.load("t.csv", "--on-conflict", "skip")
    assert site.rows() == [(1, "a")]


# ---- The progress line ----


def phases(shown):
    drawn = re.findall(r"\r([a-z][a-z ]*?)  ", shown)
    return [phase for before, phase in zip([""] + drawn, drawn) if phase != before]


def test_the_progress_line_names_each_phase(stock_site):
    stock_site.sql(PAIRS)
    status, shown = on_terminal(stock_site, [stock_site.write("t.csv", numbered(1, 9)),
                                             "--on-conflict", "update"])
    wanted = ["reading", "sending", "merging", "committing", "analyzing"]
    assert (status, [phase for phase in phases(shown) if phase in wanted]) == (0, wanted)
    assert re.search(r"\r\033\[Kloaded 9 rows", shown)


@pytest.mark.parametrize("held, command, arguments", [
    ("LOCK t", "load", ["t.csv"]),
    ("UPDATE t SET note = 'mine'", "load", ["t.csv", "--on-conflict", "update"]),
    ("LOCK t", "dump", ["-t", "t", "-o", "out.csv"])])
def test_the_progress_line_says_whom_a_lock_wait_is_for(stock_site, held, command, arguments):
    site = stock_site
    site.sql(f"{PAIRS}; INSERT INTO t VALUES ({int('update' in arguments)}, 'old')")
    site.write("t.csv", numbered(1, 2))
    site.sql("SET application_name = blocker; SET idle_in_transaction_session_timeout = '20s'")
    site.sql(f"BEGIN; {held}")
    wanted = f"waiting for a lock of process {site.conn.info.backend_pid} ({ROLE}, blocker"
    status, shown = on_terminal(site, arguments, command=command,
                                watch=lambda shown: wanted in shown and site.conn.commit())
    assert status == 0 and wanted in shown


# ---- What the extension did ----


def test_the_extension_is_not_credited_behind_another_hook(new_cluster, new_site):
    site = new_site(new_cluster({"shared_preload_libraries": "pg_stat_statements,pg_haul"}), True)
    site.sql(PAIRS)
    site.admin.execute("CREATE EXTENSION pg_haul")
    site.write("t.csv", numbered(1, 3))
    for bypass in (False, True):
        site.admin.execute(f"ALTER ROLE {ROLE} SET pg_haul.bypass_hooks = {bypass}")
        assert site.load("t.csv", "--truncate").summary["extension"] == bypass
        assert site.value("SELECT count(*) > 0 FROM haul.stats "
                          "WHERE path = 'fast' AND rows > 0") == bypass


def test_verbose_adds_up_the_steps_of_all_statements(server, database, new_site):
    site = new_site(server, True)
    site.env |= {"PGDATABASE": database, "PGUSER": "postgres", "PGOPTIONS": ""}
    with server.connect(database) as conn:
        conn.execute(PAIRS)
        with conn.cursor().copy("COPY t FROM STDIN (FORMAT csv)") as copy:
            copy.write(numbered(1, 50))
        steps = conn.execute("SELECT step, method, rows FROM haul.last_steps()").fetchall()
    files = site.write("a.csv", numbered(51, 100)), site.write("b.csv", numbered(101, 150))
    said = site.load(*files, "-t", "t", "--verbose", "-q").stderr.splitlines()
    assert said[0] == "pg_haul: the steps of 2 COPY statements:" and steps
    assert len(said[1:]) == len(set(line.split(",")[0] for line in said[1:]))
    assert any(steps[0][0] in line and f"{steps[0][1]}" in line and ", 100 rows" in line
               for line in said)


def test_verbose_says_why_it_has_no_steps_and_loads(site):
    site.sql(PAIRS)
    site.admin.execute("DROP EXTENSION IF EXISTS pg_haul")
    said = site.load(site.write("t.csv", "1,a\n"), "--verbose", "-q").stderr
    assert said.count("\n") == 1 and "no steps to show" in said
    assert ("CREATE EXTENSION" in said, site.rows()) == (site.extension, [(1, "a")])
