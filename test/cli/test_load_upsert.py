"""--on-conflict ends the same by COPY ... ON_CONFLICT as by a merge, and takes the right way."""

import pytest

from model_schema import gate_sql
from sites import DATA, FAILED, LOCKED, REFUSED, REJECTS, numbered, wait_for
from test_load_merge import trigger

TABLE = """CREATE TABLE t (id int PRIMARY KEY, note text CHECK (note <> 'bad'));
           INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"""
ROWS = "id,note\n1,a\n2,first\n4,new\n2,last\n"
UPDATE = ["-t", "t", "--on-conflict", "update"]
BY_COPY, BY_MERGE = True, False


def took_copy(outcome):
    return "conflict" in outcome.stderr.partition("the steps of")[2]


def what_shows(site, outcome):
    """All that a user sees of a load, apart from how the rows were sent."""
    summary = {key: value for key, value in outcome.summary.items()
               if key not in ("sent", "extension", "seconds")}
    messages = [line for line in outcome.stderr.partition("pg_haul: the steps of")[0].splitlines()
                if "--verbose has no steps" not in line]
    return summary, messages, site.rows()


CASES = {
    "plain": (BY_COPY, "", {"t.csv": ROWS}, [], 0),
    "skip": (BY_COPY, "", {"t.csv": ROWS}, ["--on-conflict", "skip"], 0),
    "only the key": (BY_COPY, "", {"t.csv": "id\n1\n4\n4\n"}, [], 0),
    "no rows": (BY_MERGE, "", {"t.csv": "id,note\n"}, [], 0),
    "no bad row": (BY_COPY, "", {"t.csv": ROWS}, ["--rejects", "bad.csv", "--once"], 0),
    "a dry run": (BY_COPY, "", {"t.csv": ROWS}, ["--dry-run"], 0),
    "emptied": (BY_COPY, "", {"t.csv": ROWS}, ["--truncate"], 0),
    "two files": (BY_COPY, "", {"1.csv": ROWS, "2.csv": "id,note\n4,newer\n\n"}, [], 0),
    "no last line end": (BY_COPY, "", {"1.csv": ROWS + "5,x", "2.csv": "id,note\n5,y\n"}, [], 0),
    "an escaped line end": (BY_COPY, "",
                            {"1.txt": "5\tx\\\n", "2.txt": "6\ty\n"}, ["--format", "text"], 0),
    "two dialects": (BY_COPY, "", {"1.csv": ROWS, "2.csv": "id;note\n4;newer\n"}, [], 0),
    "whole JSON rows": (BY_COPY, "", {"t.jsonl": '{"id": 2, "note": "x"}\n'}, [], 0),
    "a harmless default": (BY_COPY, "ALTER TABLE t ADD n int NOT NULL DEFAULT 7",
                           {"t.csv": ROWS}, [], 0),
    "a dropped update": (BY_MERGE, trigger("UPDATE", "RETURN NULL"), {"t.csv": ROWS}, [], 0),
    "a JSON row lacks a key": (BY_MERGE, "", {"t.jsonl": '{"id": 2, "note": "x"}\n{"id": 1}\n'},
                               [], 0),
    "other columns": (BY_MERGE, "", {"1.csv": ROWS, "2.csv": "id\n4\n"}, [], 0),
    "a sequence": (BY_MERGE, "ALTER TABLE t ADD n serial", {"t.csv": ROWS}, [], 0),
    "NOT NULL": (BY_MERGE, "ALTER TABLE t ALTER note SET NOT NULL", {"t.csv": "id\n1\n"}, [], 0),
    "a CHECK on a default": (BY_MERGE, "ALTER TABLE t ALTER note SET DEFAULT 'bad'",
                             {"t.csv": "id\n1\n"}, [], 0),
    "an insert trigger": (BY_MERGE, trigger("INSERT", "RETURN NEW"), {"t.csv": ROWS}, [], 0),
    "in steps": (BY_MERGE, "", {"t.csv": ROWS}, ["--commit-every", "2"], 0),
    "a sync": (BY_MERGE, "", {"t.csv": ROWS}, ["--delete-missing"], 0),
    "a bad value": (BY_MERGE, "", {"t.csv": ROWS + "x,y\n"}, [], DATA),
    "a short row": (BY_MERGE, "", {"t.csv": ROWS + "5\n6,x\n"}, ["--rejects", "bad.csv"], REJECTS),
    "a bad winner": (BY_MERGE, "", {"t.csv": ROWS + "2,bad\n"}, ["--rejects", "bad.csv"], REJECTS),
    "a deferred key": (BY_MERGE, "CREATE TABLE p (id int PRIMARY KEY); ALTER TABLE t ADD FOREIGN "
                       "KEY (id) REFERENCES p INITIALLY DEFERRED NOT VALID", {"t.csv": ROWS},
                       ["--rejects", "bad.csv"], REJECTS),
}


@pytest.mark.parametrize("case", CASES)
def test_the_way_does_not_show_in_the_result(extension_site, stock_site, case):
    way, more, files, arguments, status = CASES[case]
    seen = []
    for site in (stock_site, extension_site):
        site.sql(TABLE + more)
        names = [site.write(name, content) for name, content in files.items()]
        outcome = site.load(*names, *UPDATE, "--verbose", *arguments, status=status)
        seen.append(what_shows(site, outcome))
        (site.folder / "bad.csv").unlink(missing_ok=True)
    assert seen[1] == seen[0]
    assert took_copy(outcome) == way


def test_a_pipe_cannot_be_read_again_so_it_is_merged(extension_site):
    site = extension_site
    site.sql(TABLE)
    outcome = site.load("-", *UPDATE, "--verbose", stdin=ROWS)
    assert (took_copy(outcome), *outcome.counts("inserted", "updated")) == (BY_MERGE, 1, 1)


@pytest.mark.parametrize("obstacle", ["no SQL objects", "switched off"])
def test_without_the_counts_or_the_fast_path_rows_are_merged(extension_site, obstacle):
    site = extension_site
    site.sql(TABLE)
    if obstacle == "switched off":
        site.env["PGOPTIONS"] += " -c pg_haul.enabled=off"
    else:
        site.admin.execute("DROP EXTENSION pg_haul")
    summary = site.load(site.write("t.csv", ROWS), *UPDATE).summary
    assert (summary["sent"]["binary"], summary["inserted"], summary["updated"]) == (4, 1, 1)


@pytest.mark.parametrize("first, way", [(1, BY_COPY), (69_901, BY_MERGE)], ids=["old", "new"])
def test_a_large_input_is_merged_if_it_is_mostly_new(extension_site, first, way):
    site = extension_site
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, note text);
                     INSERT INTO t SELECT n, 'row ' || n FROM generate_series(1, 70000) AS n""")
    last = first + 79_999
    site.write("t.csv", f"{numbered(first, last)}{first},changed\n")
    outcome = site.load("t.csv", *UPDATE, "--verbose")
    assert took_copy(outcome) == way
    assert outcome.counts("inserted", "updated", "skipped") == (last - 70_000, 1, 1)
    assert site.rows("SELECT count(*), count(*) FILTER (WHERE note <> 'row ' || id) FROM t") == [
        (last, 1)]


@pytest.mark.parametrize("last_line, counts", [
    ("", (80_000, 0, 0)), ("1,changed\n", (80_000, 1, 0)), ("11,changed\n", (80_000, 0, 1))],
    ids=["all new", "a taken key", "a repeated key"])
def test_rows_that_seem_all_new_need_no_stage(site, last_line, counts):
    site.sql(TABLE)
    site.write("t.csv", numbered(11, 80_010) + last_line)
    outcome = site.load("t.csv", *UPDATE, "--verbose")
    assert outcome.counts("inserted", "updated", "skipped") == counts
    assert site.rows("SELECT count(*), count(*) FILTER (WHERE note = 'changed') FROM t") == [
        (80_003, len(last_line.split()))]
    if site.extension:
        assert ("pg_haul_stage" in outcome.stderr, took_copy(outcome)) == (bool(last_line), False)


def test_mostly_new_rows_keep_their_order_and_a_bad_one_is_found(stock_site):
    stock_site.sql(TABLE + "ALTER TABLE t ADD n serial")
    stock_site.write("t.csv", "id,note\n" + numbered(3, 12_000))
    assert stock_site.load("t.csv", *UPDATE).counts("inserted", "updated") == (11_997, 1)
    assert stock_site.value("SELECT count(*) FROM t WHERE n <> id") == 0
    stock_site.write("t.csv", f"id,note\n1,z\n{numbered(20_001, 32_000)}0,bad\n")
    assert stock_site.load("t.csv", *UPDATE, "--rejects", "bad.csv", status=REJECTS).counts(
        "inserted", "updated", "rejected") == (12_000, 1, 1)


@pytest.mark.parametrize("step", [1, 7919], ids=["in order", "shuffled"])
def test_a_large_merge_updates_just_the_changed_rows(stock_site, step):
    rows = 100_003  # a prime, so that any step visits every key
    stock_site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, n int);
                       INSERT INTO t SELECT generate_series(0, {rows - 1}), 0; ANALYZE t""")
    keys = (number * step % rows for number in range(rows))
    stock_site.write("t.csv", "".join(f"{key},{int(key % 1000 == 0)}\n" for key in keys))
    outcome = stock_site.load("t.csv", *UPDATE)
    assert outcome.counts("inserted", "updated") == (0, 101)
    assert stock_site.rows("SELECT id FROM t WHERE n = 1 ORDER BY 1") == [
        (key,) for key in range(0, rows, 1000)]


def test_a_limit_that_only_copy_meets_is_followed_by_a_merge(extension_site):
    site = extension_site
    site.sql(TABLE)
    site.admin.execute("GRANT SET ON PARAMETER temp_file_limit TO loader")
    site.env["PGOPTIONS"] += " -c temp_file_limit=400kB -c work_mem=64kB"
    outcome = site.load(site.write("t.csv", numbered(4, 30_003)), *UPDATE, "--verbose")
    assert (took_copy(outcome), outcome.summary["inserted"]) == (BY_MERGE, 30_000)


@pytest.mark.parametrize("files, way", [(1, BY_COPY), (2, BY_MERGE)])
def test_a_statement_timeout_never_spans_several_files(extension_site, files, way):
    site = extension_site
    site.sql(TABLE)
    site.env["PGOPTIONS"] += " -c statement_timeout=1h"
    names = [site.write(f"{number}.csv", ROWS) for number in range(files)]
    outcome = site.load(*names, *UPDATE, "--verbose")
    assert (took_copy(outcome), *outcome.counts("inserted", "updated")) == (way, 1, 1)


def test_a_file_that_is_replaced_between_two_readings_gives_its_warnings(extension_site):
    site = extension_site
    site.sql(";".join([TABLE, *gate_sql("VOLATILE"), "SELECT pg_advisory_lock(1)"]))
    process = site.start(site.write("t.csv", ROWS + "5,bad\n"), *UPDATE, "--fail-on-warning")
    wait_for(lambda: site.sessions("wait_event = 'PgSleep' AND query LIKE '%ON_CONFLICT%'"),
             "the COPY to reach the gate")
    (site.folder / "next.csv").write_bytes("id,note\n1,café crème\n".encode("cp1252"))
    (site.folder / "next.csv").replace(site.folder / "t.csv")
    site.sql("SELECT pg_advisory_unlock(1)")
    assert "1252" in site.finish(process, REFUSED).stderr
    assert site.rows() == [(1, "a"), (2, "b"), (3, "c")]


def test_a_cancel_is_not_followed_by_a_merge(extension_site):
    site = extension_site
    site.sql(TABLE + "ALTER TABLE t ADD CHECK (pg_sleep(600) IS NOT NULL) NOT VALID")
    sleeping = "wait_event = 'PgSleep' AND query LIKE '%ON_CONFLICT%'"
    process = site.start(site.write("t.csv", ROWS), *UPDATE)
    wait_for(lambda: site.sessions(sleeping), "the COPY to sleep")
    site.admin.execute("SELECT pg_cancel_backend(%s)", site.sessions(sleeping))
    assert "canceling statement" in site.finish(process, FAILED).stderr


def test_only_the_merge_waits_for_a_lock(extension_site):
    site = extension_site
    site.sql(TABLE + "ALTER TABLE t ADD CHECK (pg_advisory_xact_lock(1) IS NOT NULL) NOT VALID")
    with site.conn.transaction():
        site.sql("SELECT pg_advisory_xact_lock(1)")
        site.load(site.write("t.csv", ROWS), *UPDATE, "--lock-timeout", "2", status=LOCKED)
        process = site.start("t.csv", *UPDATE)
        wait_for(lambda: site.sessions("wait_event_type = 'Lock' AND query LIKE 'WITH%'"),
                 "the merge to wait")
    assert site.finish(process).counts("inserted", "updated") == (1, 1)


@pytest.mark.parametrize("changed, rows", [(9, 1000), (11, 1011)])
def test_a_trifling_upsert_is_not_followed_by_analyze(stock_site, changed, rows):
    stock_site.sql("""CREATE TABLE t (id int PRIMARY KEY, note text)
                        WITH (autovacuum_enabled = off);
                      INSERT INTO t SELECT generate_series(1, 1000); ANALYZE t""")
    stock_site.load(stock_site.write("t.csv", numbered(1001, 1000 + changed)), *UPDATE)
    assert stock_site.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == rows
