"""With the extension, a table with foreign keys gets its rows in one COPY if nothing is wrong."""

import re

import pytest

from sites import DATA

ROWS = 60_000


@pytest.fixture
def site(extension_site):
    extension_site.sql("""CREATE TABLE parent AS SELECT 1 AS id; ALTER TABLE parent ADD UNIQUE (id);
                          CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES parent (id),
                                          note text, number serial)""")
    return extension_site


def write(site, odd_lines=None):
    """About 6 MB, which the bisector sends in two statements."""
    lines = {line: f"{line},1,{'x' * 90}" for line in range(2, ROWS + 2)} | (odd_lines or {})
    return site.write("t.csv", "\n".join(["id,parent,note", *lines.values(), ""]))


def statements(outcome):
    return int(re.search(r"the steps of (\d+) COPY", outcome.stderr)[1])


def test_good_rows_go_in_one_statement_and_are_recorded(site):
    outcome = site.load(write(site), "--verbose", "--once")
    assert (statements(outcome), outcome.summary["loaded"]) == (1, ROWS)
    assert site.load("t.csv", "--once").summary["loaded"] == 0
    assert site.rows("SELECT count(*), max(number) FROM t") == [(ROWS, ROWS)]


@pytest.mark.parametrize("row, cause", [("50000,2,x", "(parent)=(2)"), ("7,1,x", "(id)=(7)"),
                                        ("many,1,x", '"many"')])
def test_the_first_bad_row_is_named_by_its_line(site, row, cause):
    error = site.load(write(site, {50_000: row, 55_000: "55000,3,x"}), status=DATA).stderr
    assert "t.csv, line 50000" in error and cause in error and error.count("error:") == 1
    assert site.rows() == []


def test_an_undone_pass_is_not_counted(site):
    """The check fails once, on the second file, so that only the first reading is in vain."""
    site.sql("""CREATE SEQUENCE tries;
                ALTER TABLE t ADD CHECK (CASE id WHEN 0 THEN nextval('tries') > 1 ELSE true END)""")
    site.write("last.csv", "id,parent,note\n0,1,x\n")
    outcome = site.load(write(site), "last.csv", "-t", "t", "--verbose")
    assert outcome.summary["loaded"] == site.value("SELECT count(*) FROM t") == ROWS + 1
    assert site.value("SELECT nextval('tries')") == 3
    assert re.search(rf"parse t: .*, {ROWS} rows", outcome.stderr)


def test_a_statement_timeout_keeps_the_statements_short(site):
    site.env["PGOPTIONS"] += " -c statement_timeout=10min"
    assert statements(site.load(write(site), "--verbose")) > 1


def test_a_dry_run_leaves_the_sequence_alone(site):
    site.load(write(site), "--dry-run")
    assert site.value("SELECT nextval('t_number_seq')") == 1
