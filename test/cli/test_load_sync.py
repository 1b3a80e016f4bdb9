"""--delete-missing deletes just the rows that a delivery lacks; and the other nightly options."""

import pytest

from sites import DATA, LOCKED, REFUSED, REJECTS, USAGE, wait_for
from test_load_merge import trigger

SYNC = ["-t", "t", "--header", "--on-conflict", "update", "--delete-missing"]
PRODUCTS = """CREATE TABLE t (id int PRIMARY KEY, vendor text, price int CHECK (price > 0),
                              note text UNIQUE);
              INSERT INTO t VALUES (1, 'a', 10, 'one'), (2, 'a', 20, 'two'), (3, 'a', 30, 'three'),
                                   (4, 'b', 40, 'four'), (5, NULL, 50, 'five');"""
DELIVERY = "id,vendor,price\n1,a,10\n2,a,21\n6,a,60\n"
VENDOR = ["--where", "vendor = 'a'"]


def ids(site):
    return [number for number, in site.rows("SELECT id FROM t ORDER BY 1")]


def test_a_sync_deletes_within_its_slice_and_keeps_other_columns(site):
    site.sql(PRODUCTS)
    outcome = site.load(site.write("t.csv", DELIVERY), *SYNC, *VENDOR, "--max-deletes", "1")
    assert outcome.counts("inserted", "updated", "unchanged", "deleted") == (1, 1, 1, 1)
    assert "slice" not in outcome.stderr
    assert site.rows() == [(1, "a", 10, "one"), (2, "a", 21, "two"), (4, "b", 40, "four"),
                           (5, None, 50, "five"), (6, "a", 60, None)]


@pytest.mark.parametrize("where, left", [
    (None, [1, 2, 6]), ("t.vendor LIKE 'a%' -- a comment", [1, 2, 4, 5, 6]),
    ("vendor = 'a' OR vendor IS NULL", [1, 2, 4, 6]),
    ("price < (SELECT max(price) FROM t) OR id = 6", [1, 2, 5, 6])])
def test_the_slice_is_any_condition_on_the_old_rows(stock_site, where, left):
    stock_site.sql(PRODUCTS)
    stock_site.load(stock_site.write("t.csv", DELIVERY), *SYNC, *["--where", where] * bool(where))
    assert ids(stock_site) == left


def test_the_slice_must_be_one_condition(stock_site):
    stock_site.sql(PRODUCTS)
    stock_site.write("t.csv", DELIVERY)
    for where in ("", "id", "vendor = 'a') OR (true", "true; SELECT 1", "true) LIMIT 1; SELECT (1",
                  "true THEN true END OR CASE WHEN true", "true ORDER BY 1", "true /*", "id = $1",
                  "id = 'x'", "s.id = 1", "count(*) > 0"):
        assert "--where takes" in stock_site.load("t.csv", *SYNC, "--where", where,
                                                  status=USAGE).stderr
    assert ids(stock_site) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("rejects", [[], ["--rejects", "bad.csv"]])
def test_a_new_row_takes_the_unique_value_of_a_missing_one(stock_site, rejects):
    stock_site.sql(PRODUCTS)
    stock_site.load(stock_site.write("t.csv", "id,note\n7,one\n"), *SYNC, *rejects)
    assert stock_site.rows() == [(7, None, None, "one")]


def test_a_row_that_a_trigger_drops_does_not_call_off_the_deletions(stock_site):
    stock_site.sql(PRODUCTS + trigger("INSERT", "RETURN CASE WHEN NEW.id <> 7 THEN NEW END"))
    stock_site.write("t.csv", "id,note\n1,one\n1,one\n7,x\n9,three\n")
    stock_site.load("t.csv", *SYNC, "--rejects", "bad.csv")
    assert stock_site.rows("SELECT id, note FROM t ORDER BY 1") == [(1, "one"), (9, "three")]


@pytest.mark.parametrize("line", ["3,a,x", "3,a,-1", "x,a,30", "3,a,30,30"])
def test_a_rejected_line_calls_off_the_deletions(site, line):
    site.sql(PRODUCTS)
    outcome = site.load(site.write("t.csv", f"{DELIVERY}{line}\n"), *SYNC, "--rejects", "bad.csv",
                        status=REJECTS)
    assert outcome.counts("inserted", "updated", "rejected", "deleted") == (1, 1, 1, 0)
    assert "not deleting" in outcome.stderr
    assert ids(site) == [1, 2, 3, 4, 5, 6]


CHILD = "CREATE TABLE child (id int REFERENCES t {}); INSERT INTO child VALUES (3)"


@pytest.mark.parametrize("more, delivery, arguments, status, words", [
    ("", DELIVERY, ["--max-deletes", "2"], REFUSED, "lacks 3 rows"),
    ("", DELIVERY, ["--min-rows", "4"], REFUSED, "--min-rows"),
    ("", "id,price\n", [], REFUSED, "no good rows"),
    ("", "id,vendor\n4,b\n", VENDOR, REFUSED, "would be left"),
    ("", DELIVERY + "4,b,1\n", [*VENDOR, "--fail-on-warning"], REFUSED, "1 row outside the slice"),
    ("", DELIVERY, ["other.csv"], REFUSED, "differ in their columns"),
    (CHILD.format("ON DELETE CASCADE"), DELIVERY, [], REFUSED, "child refers to"),
    (CHILD.format(""), DELIVERY, [], DATA, "foreign key"),
    ("CREATE TABLE child (note text REFERENCES t (note) ON UPDATE CASCADE);"
     "INSERT INTO child VALUES ('one')", "id,note\n1,uno\n", [], REFUSED, "changes values"),
    (trigger("DELETE", "RETURN NULL"), DELIVERY, [], REFUSED, "deleted, so it is left as it was"),
    (trigger("INSERT", "NEW.id = NEW.id % 10; RETURN NEW"), "id,price\n11,1\n", [], REFUSED,
     "changes the keys"),
    (trigger("INSERT", "NEW.id = NEW.id % 10; RETURN CASE WHEN NEW.id <> 2 THEN NEW END"),
     "id,vendor,price,note\n11,a,1,x\n2,a,1,y\n", [], REFUSED, "changes the keys"),
    ("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (9)", DELIVERY, [], REFUSED,
     "by inheritance"),
    ("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
     "CREATE POLICY p ON t USING (id < 9)", DELIVERY, [], REFUSED, "row security")])
def test_a_safeguard_changes_nothing(stock_site, more, delivery, arguments, status, words):
    stock_site.sql(PRODUCTS + more)
    before = stock_site.rows()
    stock_site.write("other.csv", "id,note\n1,uno\n")
    assert words in stock_site.load(stock_site.write("t.csv", delivery), *SYNC, *arguments,
                                    status=status).stderr
    assert stock_site.rows() == before


def test_allow_empty_lets_the_slice_go(stock_site):
    stock_site.sql(PRODUCTS)
    (stock_site.folder / "nothing").mkdir()
    stock_site.load("nothing", *SYNC, *VENDOR, "--allow-empty")
    assert ids(stock_site) == [4, 5]


@pytest.mark.parametrize("empty", ["a.csv", "z.csv", "a.jsonl"])
def test_an_empty_file_has_no_columns_to_differ_in(site, empty):
    site.sql(PRODUCTS)
    site.load(site.write(f"in/{empty}", ""), *SYNC[:2], *SYNC[3:], status=REFUSED)
    site.write("in/m.csv", DELIVERY)
    assert site.load("in", *SYNC[:2], *SYNC[3:], "--once").counts("files", "deleted") == (2, 3)
    assert site.rows() == [(1, "a", 10, "one"), (2, "a", 21, "two"), (6, "a", 60, None)]


def test_a_row_is_deleted_once_the_delivery_has_moved_its_children(stock_site):
    stock_site.sql("""CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t ON DELETE CASCADE);
                      INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2)""")
    stock_site.load(stock_site.write("t.csv", "id,boss\n1,\n3,1\n"), *SYNC)
    assert stock_site.rows() == [(1, None), (3, 1)]


def test_no_row_is_deleted_after_a_trigger_may_have_matched_it(stock_site):
    stock_site.sql("""CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t);
                      INSERT INTO t VALUES (1, NULL), (2, 1), (3, NULL), (13, NULL);"""
                   + trigger("INSERT", "NEW.id = NEW.id % 10; RETURN NEW"))
    stock_site.load(stock_site.write("t.csv", "id,boss\n2,\n13,2\n"), *SYNC, status=REFUSED)
    assert ids(stock_site) == [1, 2, 3, 13]


def test_a_sync_waits_for_other_writers(stock_site):
    stock_site.sql(PRODUCTS)
    with stock_site.conn.transaction():
        stock_site.sql("INSERT INTO t VALUES (9)")
        stock_site.load(stock_site.write("t.csv", DELIVERY), *SYNC, "--lock-timeout", "1",
                        status=LOCKED)


def test_once_syncs_only_with_a_wholly_new_delivery(stock_site):
    stock_site.sql(PRODUCTS)
    stock_site.load(stock_site.write("in/1.csv", DELIVERY), *SYNC, "--once")
    assert stock_site.load("in", *SYNC, "--once").counts("files", "deleted") == (0, 0)
    stock_site.write("in/2.csv", "id,vendor,price\n8,a,1\n")
    stock_site.load("in", *SYNC, "--once", status=REFUSED)
    assert ids(stock_site) == [1, 2, 6]


def test_the_slice_is_checked_while_nothing_is_new(stock_site):
    stock_site.sql(PRODUCTS)
    arguments = [stock_site.write("t.csv", DELIVERY), *SYNC, "--once"]
    stock_site.load(*arguments, *VENDOR)
    assert stock_site.load(*arguments, *VENDOR).counts("files", "deleted") == (0, 0)
    assert "--where takes" in stock_site.load(*arguments, "--where", "vendr = 'a'",
                                              status=USAGE).stderr


def test_min_files_counts_the_new_files(stock_site):
    arguments = ["in", "-t", "t", "--create-if-missing", "--once", "--min-files", "1"]
    (stock_site.folder / "in").mkdir()
    stock_site.load(*arguments, status=REFUSED)
    stock_site.write("in/1.csv", DELIVERY)
    stock_site.load(*arguments)
    assert "0 new files" in stock_site.load(*arguments, status=REFUSED).stderr
    assert ids(stock_site) == [1, 2, 6]


def test_the_first_night_and_the_second_are_one_command(site):
    arguments = ["t.csv", *SYNC, "--create-if-missing", "--key", "id", "--type", "price=numeric"]
    site.write("t.csv", DELIVERY)
    assert site.load(*arguments).counts("inserted", "deleted") == (3, 0)
    site.write("t.csv", "id,vendor,price\n1,a,1.5\n")
    assert site.load(*arguments).counts("updated", "deleted") == (1, 2)
    assert site.rows() == [(1, "a", 1.5)]


def test_of_two_first_nights_one_creates_the_table(stock_site):
    site = stock_site
    arguments = ["-t", "t", "--create-if-missing", "--on-conflict", "update", "--key", "id"]

    # The first run waits for the end of its input, with the name taken.
    first = site.start("-", "--header", *arguments)
    wait_for(lambda: site.rows("SELECT FROM pg_locks WHERE locktype = 'advisory'"), "the lock")
    second = site.start(site.write("t.csv", "id,price\n1,2\n"), *arguments)
    wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the second run to wait")
    site.finish(first, stdin=b"id,price\n1,1\n")
    assert site.finish(second).counts("inserted", "updated") == (0, 1)
