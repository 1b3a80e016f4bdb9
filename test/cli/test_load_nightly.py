"""Loads for scheduled jobs: upserts, replacing, running again, and copying between servers."""

import hashlib
import random

import pytest

from sites import CONNECTION, DATA, LOCKED, REFUSED, REJECTS, USAGE, numbered, wait_for

PAIRS = "CREATE TABLE t (id int PRIMARY KEY, note text)"
MERGED = ("inserted", "updated", "unchanged", "skipped")

# ---- --on-conflict ----


def test_an_upsert_touches_only_the_files_columns_and_only_changed_rows(site):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, price numeric, data json, serial serial,
                                kept text NOT NULL DEFAULT 'new');
                INSERT INTO t (id, price, data, kept) VALUES (1, 1.0, '{}', 'a'),
                  (2, NULL, NULL, 'b'), (3, 1.0, '{}', 'c')""")
    before = site.rows("SELECT ctid, xmax FROM t WHERE id < 3 ORDER BY id")
    site.write("t.csv", "id,price,data\n1,1.0,{}\n2,,\n3,1.00,{}\n4,4,[]\n")
    assert site.load("t.csv", "--on-conflict", "update").counts(*MERGED) == (1, 1, 2, 0)
    assert site.rows("SELECT ctid, xmax FROM t WHERE id < 3 ORDER BY id") == before
    assert site.rows("SELECT t::text FROM t WHERE id > 2 ORDER BY id") == [
        ("(3,1.00,{},3,c)",), ("(4,4,[],4,new)",)]


@pytest.mark.seeds(2)
@pytest.mark.parametrize("action", ["skip", "update"])
def test_among_duplicates_the_last_good_row_wins_across_files(site, action, seed):
    chance = random.Random(seed)
    site.sql("CREATE TABLE t (id int PRIMARY KEY, note text CHECK (note <> 'no'))")
    site.load(site.write("t.csv", numbered(0, 99)))
    old = dict(site.rows())
    rows = [(chance.randrange(200), chance.choice(["a", "b", "c", "d", "no"])) for _ in range(300)]
    for name, part in (("a.csv", rows[:150] + [("x", "y")]), ("b.csv", rows[150:])):
        site.write(name, "id,note\n" + "".join(f"{key},{note}\n" for key, note in part))
    outcome = site.load("a.csv", "b.csv", "-t", "t", "--on-conflict", action,
                        "--rejects", "bad.csv", status=REJECTS)
    new = {key: note for key, note in rows if note != "no"}
    assert dict(site.rows()) == ({**old, **new} if action == "update" else {**new, **old})
    assert outcome.counts("inserted", "updated") == (
        len(new.keys() - old.keys()), len(new.keys() & old.keys()) * (action == "update"))
    assert all(line.endswith((",no", "x,y")) for line in site.read("bad.csv").splitlines()[1:])


def test_a_refused_row_stops_an_upsert_with_its_line(site):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, note text UNIQUE)")
    site.write("t.csv", numbered(1, 20000) + "0,row 7\n")
    assert "t.csv, line 20001" in site.load("t.csv", "--on-conflict", "skip", status=DATA).stderr
    assert site.rows() == []


@pytest.mark.parametrize("nulls, count", [("DISTINCT", 3), ("NOT DISTINCT", 1)])
def test_a_key_may_be_any_unique_columns(site, nulls, count):
    site.sql(f"""CREATE TABLE t (id serial PRIMARY KEY, a int, "B" int, note text,
                                 UNIQUE NULLS {nulls} (a, "B"));
                 INSERT INTO t (a, "B", note) VALUES (1, 1, 'old'), (1, NULL, 'old')""")
    site.write("t.csv", "a,b,note\n1,1,new\n1,,first\n1,,new\n")
    assert '"id"' in site.load("t.csv", "--on-conflict", "update", status=DATA).stderr
    site.load("t.csv", "--on-conflict", "update", "--key", "a", status=USAGE)
    site.load("t.csv", "--on-conflict", "update", "--key", "b, a")
    assert site.rows('SELECT count(*), min(note) FROM t GROUP BY "B" ORDER BY "B"') == [
        (1, "new"), (count, "new" if count == 1 else "first")]


def test_a_key_that_a_json_row_lacks_keeps_its_value(site):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, a text DEFAULT 'default', b text);
                INSERT INTO t VALUES (1, 'a', 'b'), (2, 'a', 'b')""")
    site.write("t.jsonl", '{"id": 1, "a": null}\n{"id": 2}\n{"id": 3, "b": "new"}\n')
    assert site.load("t.jsonl", "--on-conflict", "update").counts(*MERGED) == (1, 1, 1, 0)
    assert site.rows() == [(1, None, "b"), (2, "a", "b"), (3, "default", "new")]


def test_the_type_of_a_default_does_not_distort_merged_values(site):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, big bigint DEFAULT pi(),
                                stamp timestamp DEFAULT now())""")
    site.env["PGTZ"] = "EST5EDT,M3.2.0,M11.1.0"
    site.write("t.jsonl", '{"id": 1, "big": 9007199254740993, "stamp": "2024-03-10 02:30:00"}\n'
                          '{"id": 2, "stamp": null}\n')
    site.load("t.jsonl", "--on-conflict", "update")
    assert site.rows("SELECT big, stamp::text FROM t ORDER BY id") == [
        (9007199254740993, "2024-03-10 02:30:00"), (3, None)]


def test_a_key_that_another_session_inserts_meanwhile_is_updated(site):
    site.sql(PAIRS)
    with site.conn.transaction():
        site.sql("INSERT INTO t VALUES (1, 'theirs')")
        process = site.start(site.write("t.csv", "1,ours\n"), "--on-conflict", "update")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
    assert site.finish(process).counts(*MERGED) == (0, 1, 0, 0)
    assert site.rows() == [(1, "ours")]


# ---- --replace ----


def test_replacing_keeps_the_table_itself_and_older_snapshots_their_rows(site):
    site.sql(f"{PAIRS}; INSERT INTO t VALUES (1, 'old'); CREATE VIEW v AS TABLE t;"
             "GRANT SELECT ON t TO PUBLIC")
    identity = "SELECT oid, relacl FROM pg_class WHERE oid IN ('t'::regclass, 't_pkey'::regclass)"
    before = sorted(site.rows(identity))
    site.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    site.load(site.write("t.csv", numbered(1, 2)), "--replace")
    assert site.rows() == [(1, "old")]
    site.sql("COMMIT")
    assert site.rows("TABLE v ORDER BY 1") == [(1, "row 1"), (2, "row 2")]
    assert sorted(site.rows(identity)) == before


@pytest.mark.parametrize("action, status", [("NO ACTION", DATA), ("CASCADE", REFUSED),
                                            ("SET NULL", REFUSED)])
def test_replacing_never_changes_the_tables_that_refer_to_it(site, action, status):
    site.sql(f"""{PAIRS}; INSERT INTO t VALUES (1, 'old'), (2, 'old');
                 CREATE TABLE child (id int REFERENCES t ON DELETE {action});
                 INSERT INTO child VALUES (1)""")
    site.load(site.write("t.csv", "1,new\n3,new\n"), "--replace")
    site.load(site.write("t.csv", "3,newer\n"), "--replace", status=status)
    site.write("t.csv", "1,a\n3,b\n1,c\n")
    assert "line 3" in site.load("t.csv", "--replace", status=DATA).stderr
    assert (site.rows(), site.rows("TABLE child")) == ([(1, "new"), (3, "new")], [(1,)])


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_replacing_never_cascades_into_the_delivered_rows(site, action):
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t ON DELETE {action});
                 CREATE TABLE child (id int REFERENCES t);
                 INSERT INTO t VALUES (1, NULL), (2, 1), (3, 2)""")
    site.load(site.write("t.csv", "id,boss\n2,1\n3,2\n"), "--replace", status=REFUSED)
    assert site.rows() == [(1, None), (2, 1), (3, 2)]
    site.load(site.write("t.csv", "id,boss\n3,\n4,3\n"), "--replace")
    assert site.rows() == [(3, None), (4, 3)]


def test_replacing_never_cascades_into_rows_that_row_security_hides(site):
    site.sql(f"""{PAIRS}; INSERT INTO t VALUES (1, 'old'), (2, 'old');
                 CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE);
                 INSERT INTO child VALUES (1);
                 ALTER TABLE child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    site.load(site.write("t.csv", "1,new\n2,new\n"), "--replace")
    outcome = site.load(site.write("t.csv", "2,newer\n"), "--replace", status=REFUSED)
    assert "row security" in outcome.stderr and site.rows() == [(1, "new"), (2, "new")]
    assert site.admin.execute("TABLE child").fetchall() == [(1,)]


@pytest.mark.parametrize("referred", ["code", "loud"])
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_replacing_never_cascades_a_change_of_another_unique_column(site, action, referred):
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, note text,
                                 loud text UNIQUE GENERATED ALWAYS AS (upper(code)) STORED);
                 CREATE TABLE child (code text REFERENCES t ({referred}) ON UPDATE {action});
                 INSERT INTO t VALUES (1, 'A', 'old'), (2, 'B', 'old');
                 INSERT INTO child VALUES ('A')""")
    site.load(site.write("t.csv", "1,A,new\n2,C,new\n"), "--replace")
    outcome = site.load(site.write("t.csv", "1,Z,newer\n2,C,newer\n"), "--replace", status=REFUSED)
    assert "child refers to" in outcome.stderr
    assert site.rows() == [(1, "A", "new", "A"), (2, "C", "new", "C")]
    assert site.rows("TABLE child") == [("A",)]


@pytest.mark.parametrize("table", ["t", "part"])
def test_nor_through_a_partition_into_rows_that_row_security_hides(site, table):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, "Code" text, UNIQUE (id, "Code"))
                    PARTITION BY RANGE (id);
                CREATE TABLE part PARTITION OF t DEFAULT;
                CREATE TABLE child (id int, code text,
                                    FOREIGN KEY (id, code) REFERENCES t (id, "Code")
                                    ON UPDATE CASCADE);
                INSERT INTO t VALUES (1, 'A'); INSERT INTO child VALUES (1, 'A');
                ALTER TABLE child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    site.load(site.write("t.csv", "1,A\n2,B\n"), "-t", table, "--replace")
    outcome = site.load(site.write("t.csv", "1,Z\n"), "-t", table, "--replace", status=REFUSED)
    assert "row security" in outcome.stderr and site.rows() == [(1, "A"), (2, "B")]
    assert site.admin.execute("TABLE child").fetchall() == [(1, "A")]


@pytest.mark.parametrize("name", ["in", "t.csv"], ids=["no file", "no row"])
def test_an_empty_delivery_that_is_allowed_empties_a_table_that_others_refer_to(site, name):
    site.sql(f"""{PAIRS}; INSERT INTO t VALUES (1, 'old');
                 CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE);
                 INSERT INTO child VALUES (1)""")
    (site.folder / "in").mkdir()
    site.write("t.csv", "")
    site.load(name, "-t", "t", "--replace", "--allow-empty", status=REFUSED)
    site.sql("DELETE FROM child")
    site.load(name, "-t", "t", "--replace", "--allow-empty")
    assert site.rows() == []


@pytest.mark.parametrize("data, more, status", [
    ("", [], REFUSED), (numbered(1, 2), ["--min-rows", "3"], REFUSED),
    (numbered(1, 2) + "x,y\n", ["--min-rows", "3", "--rejects", "bad.csv"], REFUSED),
    (numbered(1, 2) + "x,y\n", ["--max-rejects", "0", "--rejects", "bad.csv"], DATA)],
    ids=["empty", "short", "short of good rows", "too many rejects"])
def test_a_poor_delivery_changes_nothing(site, data, more, status):
    site.sql(f"{PAIRS}; INSERT INTO t VALUES (1, 'old')")
    site.load(site.write("t.csv", data), "--replace", *more, status=status)
    assert site.rows() == [(1, "old")]


@pytest.mark.parametrize("how, blocker", [("--truncate", "TABLE t"),
                                          ("--replace", "DELETE FROM t")])
def test_a_lock_timeout_bounds_the_wait(site, how, blocker):
    site.sql(PAIRS)
    with site.conn.transaction():
        site.sql(blocker)
        site.load(site.write("t.csv", "1,a\n"), how, "--lock-timeout", "20ms", status=LOCKED)


# ---- --once, --commit-every and --resume ----


def test_once_loads_only_new_files_and_refuses_a_changed_one(site):
    arguments = ["in", "-t", "t", "--once", "--create"]
    site.write("in/a.csv", "id,note\n1,a\n")
    site.load(*arguments)
    site.write("in/b.csv", "id,note\n2,b\n")
    assert site.load(*arguments).counts("files", "files_loaded_before", "loaded") == (1, 1, 1)
    assert site.load("in/a.csv", "-t", "t", "--once", "--truncate").counts("loaded") == (0,)
    site.write("in/b.csv", "id,note\n3,b\n")
    site.write("in/0.csv", "id,note\n4,new\n")
    assert "b.csv has changed" in site.load(*arguments, status=REFUSED).stderr
    assert site.rows() == [(1, "a"), (2, "b")]
    site.sql("DROP TABLE t")
    assert site.load(*arguments).counts("files") == (3,)


@pytest.mark.parametrize("how", ["--truncate", "--replace", "--truncate --once", "--replace --once",
                                 "--truncate --commit-every 5 --resume", "--create"])
def test_a_load_that_empties_the_table_forgets_the_files_that_were_in_it(site, how):
    site.sql(f"{PAIRS}; CREATE TABLE other (LIKE t)")
    for table in ("t", "other"):
        site.load(site.write("a.csv", "id,note\n1,a\n"), "-t", table, "--once")
    if how == "--create":
        site.sql("DROP TABLE t")
    site.load(site.write("b.csv", "id,note\n2,b\n"), "-t", "t", *how.split())
    site.load("a.csv", "-t", "t", "--once")
    assert site.rows() == [(1, "a"), (2, "b")]
    assert site.load("a.csv", "-t", "other", "--once").counts("loaded") == (0,)


def test_emptying_a_table_forgets_the_files_of_its_partitions(site):
    site.sql(f"{PAIRS} PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT")
    site.load(site.write("part.csv", "1,a\n"), "--once")
    site.load(site.write("t.csv", "2,b\n"), "--truncate")
    site.load("part.csv", "--once")
    assert site.rows() == [(1, "a"), (2, "b")]


def test_a_record_that_the_role_may_not_change_is_warned_of(site):
    site.sql(PAIRS)
    site.load(site.write("t.csv", "1,a\n"), "--once")
    site.sql("REVOKE DELETE ON pg_haul_loads FROM current_user")
    assert "pg_haul_loads" in site.load(site.write("t.csv", "2,b\n"), "--truncate").stderr
    assert site.rows() == [(2, "b")]


@pytest.mark.parametrize("how", ["--truncate", "--replace"])
def test_once_never_drops_the_rows_of_a_file_that_it_passes_over(site, how):
    site.sql(PAIRS)
    site.write("in/a.csv", "1,a\n")
    site.load("in", "-t", "t", "--once", how)
    site.write("in/b.csv", "2,b\n")
    assert "in/a.csv" in site.load("in", "-t", "t", "--once", how, status=REFUSED).stderr
    assert site.rows() == [(1, "a")]

    site.write("t.csv", "3,c\n4,d\n1,taken\n")
    site.load("t.csv", "--commit-every", "2", status=DATA)
    site.load("t.csv", "--once", how, status=REFUSED)
    assert site.rows() == [(1, "a"), (3, "c"), (4, "d")]


def test_two_runs_at_once_load_a_file_once(site):
    site.sql("CREATE TABLE t (id int, note text)")
    site.write("t.csv", numbered(1, 100))
    with site.conn.transaction():
        site.sql("LOCK t")
        runs = [site.start("t.csv", "--once") for _ in range(2)]
        wait_for(lambda: len(site.sessions("wait_event_type = 'Lock'")) == 2, "both to wait")
    assert sorted(site.finish(run).summary["loaded"] for run in runs) == [0, 100]


def test_two_resumed_runs_at_once_double_no_row(site):
    site.sql("CREATE TABLE t (id int, note text)")
    site.write("t.csv", numbered(1, 1000))
    with site.conn.transaction():
        site.sql("LOCK t")
        runs = [site.start("t.csv", "--resume", "--commit-every", "50") for _ in range(2)]
        wait_for(lambda: len(site.sessions("wait_event_type = 'Lock'")) == 2, "both to wait")
    assert {run.wait() for run in runs} <= {0, REFUSED}
    assert site.rows("SELECT count(*), count(DISTINCT id) FROM t") == [(1000, 1000)]


def test_a_stopped_load_resumes_where_it_committed(site):
    site.sql("CREATE TABLE t (id int CONSTRAINT stop CHECK (id <> 250), note text)")
    data = "id,note\n" + numbered(1, 300)
    arguments = [site.write("t.csv", data), "--commit-every", "100"]
    assert "200 rows of this run" in site.load(*arguments, "--truncate", status=DATA).stderr
    assert site.rows("SELECT table_name, file_name, version, sha256, line, complete "
                     "FROM pg_haul_loads") == [
        ("t", "t.csv", 1, hashlib.sha256(data.encode()).hexdigest(), 201, False)]
    site.sql("ALTER TABLE t DROP CONSTRAINT stop")
    assert "--resume" in site.load(*arguments, status=REFUSED).stderr

    site.write("t.csv", data.replace("row 299", "row 29x"))
    assert "has changed" in site.load(*arguments, "--resume", status=REFUSED).stderr
    site.write("t.csv", data)
    site.sql("UPDATE pg_haul_loads SET version = 2")
    assert "version 2" in site.load(*arguments, "--resume", status=REFUSED).stderr
    site.sql("UPDATE pg_haul_loads SET version = 1")

    assert site.load(*arguments, "--resume", "--truncate").counts("loaded") == (100,)
    assert site.load(*arguments, "--resume", "--truncate").counts("loaded") == (0,)
    assert site.rows() == [(n, f"row {n}") for n in range(1, 301)]


IN_STEPS = ("t.csv", "--commit-every", "10", "--rejects", "bad.csv")


@pytest.fixture
def stopped(site):
    """A load that has committed with the first of its three bad rows saved."""
    site.sql(PAIRS)
    site.write("t.csv", "id,note\nx,1\n" + numbered(1, 20) + "y,2\nz,3\n")
    site.load(*IN_STEPS, "--max-rejects", "1", status=DATA)
    assert site.read("bad.csv") == "id,note\nx,1\n"
    return site


@pytest.mark.parametrize("other", ["id,note\n0,1\n", "id,note\nanother,load's row\n", "id\n"])
def test_a_resumed_load_does_not_write_over_rejects_that_have_changed(stopped, other):
    stopped.write("bad.csv", other)
    assert "bad.csv" in stopped.load(*IN_STEPS, "--resume", status=REFUSED).stderr
    assert stopped.read("bad.csv") == other
    (stopped.folder / "bad.csv").unlink()
    assert "earlier run" in stopped.load(*IN_STEPS, "--resume", status=REJECTS).stderr
    assert stopped.read("bad.csv") == "id,note\ny,2\nz,3\n"


def test_the_rejects_of_a_stopped_load_outlast_any_way_of_going_on(stopped):
    stopped.load(*IN_STEPS, "--resume", "--dry-run", status=REFUSED)
    stopped.load("t.csv", "--commit-every", "1", "--resume", status=DATA)
    stopped.load("t.csv", "--once", "--rejects", "bad.csv", status=REJECTS)
    assert stopped.read("bad.csv") == "id,note\nx,1\ny,2\nz,3\n"


def test_a_file_that_grows_during_the_load_is_refused(site):
    site.sql(PAIRS)
    with site.conn.transaction():
        site.sql("LOCK t IN SHARE MODE")
        process = site.start(site.write("t.csv", "1,a\n"), "--once")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
        site.write("t.csv", "1,a\n2,b\n")
    site.finish(process, REFUSED)
    assert site.rows() == []


# ---- --from ----

SOURCE = """
CREATE TABLE source (id int NOT NULL, price numeric(8,2), ratio float8, day date, span interval,
                     tags text[], data jsonb, twice int GENERATED ALWAYS AS (id * 2) STORED);
INSERT INTO source SELECT n, n / 8.0, 1.0 / n::float8, date '2024-01-01' + n % 300,
    interval '-1 day -2 hours' * n, ARRAY['a\tb', NULL], '{"a": "\\\\"}'
FROM generate_series(1, 5000) n;
INSERT INTO source (id) VALUES (0)"""


@pytest.fixture
def source(new_site, server):
    other = new_site(server, True)
    other.sql(SOURCE)
    other.options += " -c DateStyle=SQL,DMY -c IntervalStyle=sql_standard -c extra_float_digits=-3"
    return other


def as_text(site, table):
    return site.rows(f"SELECT x::text FROM {table} x ORDER BY id")


def test_a_table_is_copied_in_binary_with_its_columns(site, source):
    outcome = site.load("--from", source.dsn(), "--from-table", "source", "--create")
    assert "binary" in outcome.stderr and as_text(site, "source") == as_text(source, "source")
    columns = """SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
                 WHERE attrelid = 'source'::regclass AND attnum > 0 ORDER BY attnum"""
    assert site.rows(columns) == source.rows(columns)


def test_other_types_come_as_text_that_no_setting_distorts(site, source):
    site.sql(SOURCE.replace("id int", "id bigint"))
    outcome = site.load("--from", source.dsn(), "--from-table", "source", "--truncate")
    assert ": text" in outcome.stderr and as_text(site, "source") == as_text(source, "source")


def test_a_query_can_be_upserted_with_bad_rows_set_aside(site, source):
    site.sql("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 2), note text)")
    site.load("--from", source.dsn(), "-t", "t", "--on-conflict", "update", "--rejects", "bad.csv",
              "--from-query", "SELECT E'a\\tb' AS note, id FROM source WHERE id < 3;",
              status=REJECTS)
    site.sql("ALTER TABLE t DROP CONSTRAINT t_id_check")
    site.load("bad.csv", "-t", "t")
    assert site.rows() == [(0, "a\tb"), (1, "a\tb"), (2, "a\tb")]


@pytest.mark.parametrize("failure, status", [
    ("1 / (n - 90000)", DATA),
    ("CASE WHEN n = 90000 THEN pg_terminate_backend(pg_backend_pid())::int END", CONNECTION)])
def test_a_source_that_fails_late_commits_nothing(site, source, failure, status):
    site.sql("CREATE TABLE t (id int)")
    outcome = site.load("--from", source.dsn(), "-t", "t", "--from-query",
                        f"SELECT {failure} AS id FROM generate_series(1, 99999) n", status=status)
    assert "the source failed" in outcome.stderr and site.rows() == []


def test_a_source_that_is_reloaded_meanwhile_does_not_look_empty(site):
    site.sql(f"{PAIRS}; CREATE TABLE source (LIKE t); INSERT INTO source VALUES (1, 'old')")
    with site.conn.transaction():
        site.sql("TRUNCATE source; INSERT INTO source VALUES (1, 'new')")
        process = site.start("--from", site.dsn(), "--from-table", "source", "-t", "t")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the source to wait")
    site.finish(process)
    assert site.rows() == [(1, "new")]


def test_a_table_cannot_be_truncated_under_its_own_source(site):
    site.sql(f"{PAIRS}; INSERT INTO t VALUES (1, 'a')")
    site.load("--from", site.dsn(), "--from-table", "t", "--truncate", status=USAGE)
    assert site.rows() == [(1, "a")]


@pytest.mark.parametrize("read, truncated", [("t", "part"), ("part", "t")])
def test_nor_under_a_source_that_is_its_partition_or_parent(site, read, truncated):
    site.sql(f"""{PAIRS} PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT;
                 INSERT INTO t VALUES (1, 'a')""")
    site.load("--from", site.dsn(), "--from-table", read, "-t", truncated, "--truncate",
              "--lock-timeout", "5s", status=USAGE)
    assert site.rows() == [(1, "a")]


# ---- Sequences ----


@pytest.mark.parametrize("column, value, following", [
    ("serial", 1, 2), ("bigint GENERATED ALWAYS AS IDENTITY", 70, 71),
    ("int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1)", -5, -6)])
def test_ids_past_their_sequence_are_reported_or_move_it(site, column, value, following):
    site.sql(f"CREATE TABLE t (id {column}, note text)")
    site.write("t.csv", f"id,note\n{value},a\n")
    assert "--reset-sequences" in site.load("t.csv").stderr
    site.load("t.csv", "--reset-sequences")
    assert site.value("INSERT INTO t (note) VALUES ('b') RETURNING id") == following
    assert "sequence" not in site.load("t.csv", "--truncate", "--reset-sequences").stderr
