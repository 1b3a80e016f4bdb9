"""An upsert that has no meaning is refused, and stores nothing."""

import pytest

from harness import last_steps, run_copy
from upsert_oracle import conflict_counts, counts, value

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)"
KEYLESS = "CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, 1)"
DATA = "1\t1\n2\t2\n"


def refusal(conn, statement, begin=""):
    error = run_copy(conn, statement, DATA, begin).error
    assert error and error["sqlstate"][:2] != "XX", error
    assert value(conn, "SELECT count(*) FROM t") == 1
    return error


@pytest.mark.parametrize("options, named", [
    ("ON_CONFLICT 'replace'", "replace"),
    ("ON_CONFLICT", "on_conflict"),
    ("ON_CONFLICT (id)", "on_conflict"),
    ("ON_CONFLICT 'skip', ON_CONFLICT 'update'", "redundant"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY (id), CONFLICT_KEY (id)", "redundant"),
    ("CONFLICT_KEY (id)", "on_conflict"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY", "conflict_key"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY *", "conflict_key"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY (nothing)", "nothing"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY (ctid)", "ctid"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY (v)", "unique"),
    ("ON_CONFLICT 'skip', CONFLICT_KEY (id, v)", "unique"),
    ("ON_CONFLICT 'skip', QUOTE '\"'", "quote")])
def test_a_bad_option_is_named(conn, options, named):
    conn.execute(TABLE)
    assert named in refusal(conn, f"COPY t FROM STDIN ({options})")["message_primary"].lower()


def test_copy_to_has_no_conflicts(conn):
    conn.execute(TABLE)
    assert "on_conflict" in refusal(
        conn, "COPY t TO STDOUT (ON_CONFLICT 'skip')")["message_primary"].lower()


@pytest.mark.parametrize("index, key", [
    ("ALTER TABLE t ADD UNIQUE (id)", ""),
    ("ALTER TABLE t ADD PRIMARY KEY (id) DEFERRABLE", ""),
    ("ALTER TABLE t ADD UNIQUE (id) DEFERRABLE", ", CONFLICT_KEY (id)"),
    ("ALTER TABLE t ADD EXCLUDE (id WITH =)", ", CONFLICT_KEY (id)"),
    ("CREATE INDEX ON t (id)", ", CONFLICT_KEY (id)"),
    ("CREATE UNIQUE INDEX ON t (id) WHERE v > 0", ", CONFLICT_KEY (id)"),
    ("CREATE UNIQUE INDEX ON t ((id + 0))", ", CONFLICT_KEY (id)"),
    ("CREATE UNIQUE INDEX ON t (v) INCLUDE (id)", ", CONFLICT_KEY (v, id)"),
    ("CREATE UNIQUE INDEX i ON t (id); "
     "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'i'::regclass",
     ", CONFLICT_KEY (id)")])
def test_the_key_needs_a_whole_unique_index_that_is_checked_at_once(conn, index, key):
    conn.execute(f"{KEYLESS}; {index}")
    refusal(conn, f"COPY t FROM STDIN (ON_CONFLICT 'update'{key})")


@pytest.mark.parametrize("target", ["VIEW other AS TABLE t", "MATERIALIZED VIEW other AS TABLE t",
                                    "SEQUENCE other"])
def test_the_target_is_a_table(conn, target):
    conn.execute(f"{TABLE}; CREATE {target}")
    error = refusal(conn, "COPY other FROM STDIN (ON_CONFLICT 'update')")
    assert error["sqlstate"] in ("42809", "0A000")


@pytest.mark.parametrize("begin", ["SET TRANSACTION READ ONLY", "SET LOCAL ROLE {role}"])
def test_row_security_and_a_read_only_transaction_refuse_it_as_they_do_copy(conn, connect, begin):
    role = connect.schema
    conn.execute(f"""{TABLE}; CREATE ROLE {role}; GRANT ALL ON t TO {role};
                     ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (true)""")
    assert (refusal(conn, "COPY t FROM STDIN (ON_CONFLICT 'skip')", begin.format(role=role))
            == refusal(conn, "COPY t FROM STDIN", begin.format(role=role)))


def test_a_rule_refuses_it_as_it_does_the_insert(conn):
    conn.execute(f"{TABLE}; CREATE RULE r AS ON INSERT TO t DO ALSO NOTIFY loaded")
    assert (refusal(conn, "COPY t FROM STDIN (ON_CONFLICT 'skip')")
            == run_copy(conn, "INSERT INTO t VALUES (2, 2) ON CONFLICT DO NOTHING").error)


def test_freeze_is_refused_even_for_a_new_table(conn):
    conn.execute(TABLE)
    error = refusal(conn, "COPY t FROM STDIN (ON_CONFLICT 'update', FREEZE)", begin="TRUNCATE t")
    assert error["sqlstate"] == "0A000"


def test_a_session_can_upsert_after_a_failure_in_the_same_transaction(conn):
    conn.execute(f"{TABLE}; ALTER TABLE t ADD CHECK (v < 9); BEGIN; SAVEPOINT before")
    statement = "COPY t FROM STDIN (ON_CONFLICT 'update')"
    for bad in ("3\tx\n", "3\t9\n"):
        assert run_copy(conn, statement, DATA + bad).error
        conn.execute("ROLLBACK TO before")
    assert run_copy(conn, statement, DATA).rows == 1
    assert conflict_counts(last_steps(conn)) == counts(inserted=1, unchanged=1)
    assert run_copy(conn, "COMMIT").notices == []
