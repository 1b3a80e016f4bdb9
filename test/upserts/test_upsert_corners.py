"""COPY ... ON_CONFLICT where the rewriter, the executor's slots or a default could mislead it."""

import pytest

from harness import last_steps, run_copy
from upsert_oracle import Upsert, compare_upsert, conflict_counts, counts

UPSERT = "COPY t (id, v) FROM STDIN (FORMAT csv, ON_CONFLICT '{}')"
ACTIONS = ["update", "skip"]


def make_partitioned(conn, columns, body, trigger_on="t"):
    """The one partition has the layout of its parent, so that no row is converted."""
    conn.execute(f"""CREATE TABLE t ({columns}) PARTITION BY RANGE (id);
                     CREATE TABLE only_one PARTITION OF t DEFAULT;
                     CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
                         AS $$ BEGIN {body}; RETURN NEW; END $$;
                     CREATE TRIGGER act BEFORE INSERT ON {trigger_on}
                         FOR EACH ROW EXECUTE FUNCTION act()""")


def rows(conn, columns):
    return conn.execute(f"SELECT {columns} FROM t ORDER BY id").fetchall()


@pytest.mark.parametrize("condition", ["", "WHERE new.id = 1"])
def test_a_rule_that_does_nothing_instead_is_refused(conn, condition):
    conn.execute(f"""CREATE TABLE t (id int PRIMARY KEY, v text);
                     CREATE RULE r AS ON INSERT TO t {condition} DO INSTEAD NOTHING""")
    error = run_copy(conn, UPSERT.format("skip"), "1,a\n2,b\n").error
    assert error and error["sqlstate"] == "0A000"


@pytest.mark.parametrize("action", ACTIONS)
def test_a_key_repeats_beside_a_trigger_and_a_delayed_default(conn, action):
    make_partitioned(conn, "id int PRIMARY KEY, v text, n serial", "NULL")
    assert run_copy(conn, UPSERT.format(action), "1,a\n1,b\n").error is None
    assert rows(conn, "*") == [(1, "b", 1)]


def test_a_key_is_compared_after_the_triggers_row_is_freed(conn):
    """The C library unmaps a row of this size when it is freed, so a late read would crash."""
    make_partitioned(conn, "id text PRIMARY KEY, v text", "NEW.v := repeat('x', 40000000)")
    conn.execute("""ALTER TABLE t DISABLE TRIGGER act; INSERT INTO t VALUES ('key', 'old');
                    ALTER TABLE t ENABLE TRIGGER act""")
    assert run_copy(conn, UPSERT.format("skip"), "key,a\nkey,b\n").error is None
    assert rows(conn, "*") == [("key", "old")]


def test_a_partitions_own_trigger_sees_the_number_of_its_row(conn):
    make_partitioned(conn, "id int PRIMARY KEY, v int, n serial", "NEW.v := currval('t_n_seq')",
                     trigger_on="only_one")
    assert run_copy(conn, UPSERT.format("skip"), "1,\n2,\n3,\n").error is None
    assert rows(conn, "v, n") == [(1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("options, given, asking, since", [
    ("FORMAT jsonl", '{"id": 7, "v": "a"}\n', '{"v": "b"}\n', 15),
    ("FORMAT csv, DEFAULT 'D'", "7,a\n", "D,b\n", 16),
])
def test_a_row_cannot_ask_for_a_default_that_reads_the_table(conn, major, options, given, asking,
                                                             since):
    if major < since:
        pytest.skip("COPY has no DEFAULT option")
    conn.execute("""CREATE TABLE t (id int PRIMARY KEY, v text);
                    CREATE FUNCTION next_id() RETURNS int LANGUAGE plpgsql
                        AS 'BEGIN RETURN (SELECT coalesce(max(id), 0) + 1 FROM t); END';
                    ALTER TABLE t ALTER id SET DEFAULT next_id()""")
    statement = f"COPY t FROM STDIN ({options}, ON_CONFLICT 'update')"
    error = run_copy(conn, statement, given + asking).error
    assert error and error["sqlstate"] == "0A000"
    assert run_copy(conn, statement, given).rows == 1


@pytest.mark.parametrize("last, outcome", [(50, "unchanged"), (51, "updated")])
def test_many_lines_of_a_key_meet_many_versions_of_its_row(conn, last, outcome):
    """The index on v makes each update add an entry to the key's index too."""
    conn.execute("""CREATE TABLE t (id int PRIMARY KEY, v int); CREATE INDEX ON t (v);
                    INSERT INTO t VALUES (1, 0), (2, 0)""")
    versions = "DO 'BEGIN FOR n IN 1..50 LOOP UPDATE t SET v = n WHERE id = 1; END LOOP; END'"
    data = "".join(f"1,{n}\n2,0\n" for n in [*range(100), last])
    assert run_copy(conn, UPSERT.format("update"), data, begin=versions).error is None
    assert rows(conn, "*") == [(1, last), (2, 0)]
    expected = counts(unchanged=1, skipped=200)
    expected[outcome] += 1
    assert conflict_counts(last_steps(conn)) == expected


KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int, kept int DEFAULT 0{})"
FILL = "INSERT INTO t (id, v, kept) VALUES (1, 1, 8), (2, 2, 0), (3, 3, 0)"


def compare_update(conn, data, fill=FILL, **more):
    """Returns the outcome at default settings, once all agree with the server's INSERT."""
    return compare_upsert(conn, Upsert("update", data, ["id", "v"], options="FORMAT csv",
                                       prepare=(fill,), **more))[0]


@pytest.mark.parametrize("columns, then, data, sqlstate", [
    (", CHECK (v + kept < 10)", "", "2,9\n1,5\n", "23514"),
    (", g int GENERATED ALWAYS AS (v + kept) STORED CHECK (g < 10)", "", "2,9\n1,5\n", "23514"),
    (", EXCLUDE (v WITH =)", "", "1,4\n2,4\n", "23P01"),
    (", EXCLUDE (v WITH =) DEFERRABLE", "", "1,2\n2,1\n", None),
    (", EXCLUDE (v WITH =) INITIALLY DEFERRED", "", "1,4\n2,4\n", "23P01"),
    ("", "CREATE UNIQUE INDEX ON t ((v % 10))", "1,4\n2,14\n", "23505"),
    ("", "CREATE UNIQUE INDEX ON t (v) WHERE v > 3", "1,4\n2,4\n", "23505"),
    ("", "CREATE INDEX ON t USING brin (v)", "1,400\n2,-400\n", None),
    (", FOREIGN KEY (v) REFERENCES t", "", "1,4\n2,3\n4,1\n", None),
    (", FOREIGN KEY (v) REFERENCES t", "", "1,2\n2,4\n", "23503"),
    (", body text DEFAULT repeat('ab', 3000)",
     "ALTER TABLE t ALTER body SET STORAGE EXTERNAL", "1,4\n2,5\n", None),
])
def test_a_direct_update_keeps_constraints_and_indexes(conn, columns, then, data, sqlstate):
    conn.execute(f"{KEYED.format(columns)}; {then}")
    if sqlstate is None:
        assert "direct update" in compare_update(conn, data).methods("store")
        return
    conn.execute(FILL)
    assert run_copy(conn, UPSERT.format("update"), data).error["sqlstate"] == sqlstate
    assert rows(conn, "v") == [(1,), (2,), (3,)]
    assert run_copy(conn, UPSERT.format("update"), data.splitlines()[0]).rows == 1
    assert "direct update" in {step.method for step in last_steps(conn)}


@pytest.mark.parametrize("begin", [
    "SELECT FROM t WHERE id = 1 FOR KEY SHARE",
    "SAVEPOINT s; UPDATE t SET kept = 5 WHERE id = 1",
    "SAVEPOINT s; UPDATE t SET kept = 5 WHERE id = 1; ROLLBACK TO s",
    "SELECT FROM t WHERE id = 1 FOR SHARE; SAVEPOINT s; DELETE FROM t WHERE id = 1; ROLLBACK TO s",
])
def test_an_update_follows_the_transactions_own_work(conn, begin):
    conn.execute(KEYED.format(""))
    assert "direct update" in compare_update(conn, "1,4\n2,5\n", begin=begin).methods("store")


def test_a_direct_update_keeps_a_column_that_the_stored_row_lacks(conn):
    conn.execute(f"""{KEYED.format("")}; {FILL}; ALTER TABLE t ADD late text DEFAULT 'old';
                     ALTER TABLE t ALTER late SET DEFAULT 'new'""")
    assert run_copy(conn, UPSERT.format("update"), "1,4\n4,4\n").rows == 2
    assert "direct update" in {step.method for step in last_steps(conn)}
    assert rows(conn, "v, late") == [(4, "old"), (2, "old"), (3, "old"), (4, "new")]


def test_a_partitions_new_row_gets_all_its_generated_columns(conn):
    conn.execute(KEYED.format(", g int GENERATED ALWAYS AS (id * 2) STORED")
                 + " PARTITION BY RANGE (id); CREATE TABLE only_one PARTITION OF t DEFAULT")
    assert "direct update" in compare_update(conn, "4,4\n1,5\n").methods("store")
    assert rows(conn, "g") == [(2,), (4,), (6,), (8,)]


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_an_update_stays_within_the_bounds_of_the_target(conn, is_partitioned):
    """The proposed row is within the bounds, and only the updated one is not."""
    below = "PARTITION BY RANGE (id); CREATE TABLE only_one PARTITION OF t DEFAULT"
    conn.execute(f"""CREATE TABLE top (id int, v int, kept int DEFAULT 0)
                         PARTITION BY RANGE ((v + kept));
                     CREATE TABLE t PARTITION OF top (PRIMARY KEY (id))
                         FOR VALUES FROM (0) TO (10) {below * is_partitioned}""")
    assert compare_update(conn, "1,5\n").error
    assert "direct update" in compare_update(conn, "2,5\n").methods("store")
