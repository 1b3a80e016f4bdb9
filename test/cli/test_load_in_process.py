"""A load that fails returns its error and leaves nothing behind, so that the process can go on."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, make
from sites import DATA, FAILED, REFUSED

ROWS = 60_000
GOOD = ["good.csv", "-t", "good", "-j", "3"]


def rows(first, last):
    return "".join(f"{number},row {number}\n" for number in range(first, last + 1))


@pytest.fixture(scope="module")
def program(installation, tmp_path_factory):
    """load_in_process.c, linked with all of the command but its main()."""
    def words(*names):
        return [word for name in names
                for word in make(f"print-{name}", pg_config=installation.pg_config).split()]

    path = tmp_path_factory.mktemp("program") / "load_in_process"
    objects = [name for name in words("CLI_OBJS") if not name.endswith("/main.o")]
    make(*objects, pg_config=installation.pg_config)
    subprocess.run([*words("CC", "HAUL_CPPFLAGS", "SERVER_CPPFLAGS"),
                    Path(__file__).with_name("load_in_process.c"), *objects,
                    *words("CORE", "HAUL_LDFLAGS", "CLI_LIBS", "CORE_LIBS"),
                    "-o", path], cwd=ROOT, check=True)
    return path


@pytest.fixture
def tables(stock_site):
    stock_site.sql("CREATE TABLE t (id int PRIMARY KEY, note text); CREATE TABLE good (LIKE t)")
    stock_site.write("good.csv", "id,note\n" + rows(1, ROWS))
    return stock_site


def fail_and_go_on(program, site, arguments, stdin=""):
    """Runs a load that is to fail and then a good one, and returns the outcome of the first.

    Standard input stays open throughout.
    """
    files = site.files()
    command = [program, "load", *arguments, "load", *GOOD]
    with subprocess.Popen(command, env=site.env, cwd=site.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        try:
            process.stdin.write(stdin.encode())
            process.stdin.flush()
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()
        before, failed, good = map(json.loads, process.stdout)

    for after in (failed, good):
        assert after["threads"] == before["threads"]
        assert after["descriptors"] == before["descriptors"]
        assert after["bytes"] - before["bytes"] < 500_000, "what libraries keep, and no chunks"
    assert (good["exit_code"], good["loaded"]) == (0, ROWS)
    assert site.rows("SELECT count(*), sum(id) FROM good") == [(ROWS, ROWS * (ROWS + 1) // 2)]
    assert site.rows("TABLE t") == []
    assert site.files() == files
    return failed


@pytest.mark.parametrize("arguments, status, words", [
    (["bad.csv", "-t", "t"], DATA, 'bad.csv, line 30002, column "id"'),
    (["bad.csv", "-t", "t", "-j", "3"], DATA, 'bad.csv, line 30002, column "id"'),
    (["bad.csv.gz", "-t", "t", "--once"], DATA, "bad.csv.gz, line 30002"),
    (["bad.csv", "-t", "t", "--on-conflict", "update"], DATA, "bad.csv, line 30002"),
    (["bad.csv", "-t", "good", "-j", "3", "--rejects", "out.csv", "--max-rejects", "1"], DATA,
     "more rows are bad than the 1"),
    (["good.csv", "-t", "new", "--create", "--min-rows", "99999"], REFUSED, "only 60000 good rows"),
    (["good.csv", "-t", "missing"], FAILED, "table missing does not exist"),
    (["--from", "SOURCE", "--from-query", "SELECT 1 AS id FROM generate_series(1, 9000000)",
      "-t", "t"], DATA, "duplicate key"),
])
def test_a_good_load_follows_a_failed_one(program, tables, arguments, status, words):
    text = "id,note\n" + rows(1, 30_000) + "x,bad\ny,bad\n" + rows(30_001, 4 * ROWS)
    tables.write("bad.csv", text)
    tables.write("bad.csv.gz", gzip.compress(text.encode(), 1))
    arguments = [tables.dsn() if word == "SOURCE" else word for word in arguments]
    failed = fail_and_go_on(program, tables, arguments)
    assert failed["exit_code"] == status
    assert words in failed["error"]


def test_a_workers_failure_does_not_wait_for_more_input(program, tables):
    failed = fail_and_go_on(program, tables, ["-", "-t", "t", "-j", "2"],
                            "id,note\n" + rows(1, ROWS) + "1,2,3\n" + rows(ROWS + 1, ROWS + 9))
    assert failed["exit_code"] == DATA
    assert f"line {ROWS + 2}" in failed["error"]


def test_a_workers_failure_does_not_wait_for_a_blocked_connection(program, tables):
    """The first of two chunks waits for another session's key.  The second is slow, then bad."""
    tables.sql("ALTER TABLE t ADD CHECK (id <> 25000 OR pg_sleep(0.3) IS NOT NULL)")
    tables.write("bad.csv", "id,note\n" + rows(1, 25_000) + "1,2,3\n")
    with tables.connect() as other, other.transaction(force_rollback=True):
        other.execute("INSERT INTO t VALUES (1)")
        failed = fail_and_go_on(program, tables, ["bad.csv", "-t", "t", "-j", "2"])
        assert tables.sessions("wait_event = 'transactionid'")
    assert failed["exit_code"] == DATA
    assert "bad.csv, line 25002" in failed["error"]
