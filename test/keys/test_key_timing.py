"""A deferrable key is checked in bulk only if no code can run between the load and its check."""

import random

import psycopg
import pytest
from psycopg import pq

from harness import compare, copy_in, last_steps, run_copy, settings
from key_loads import (BULK, COPY, DEFERRED, ROWS, VIOLATION, last_methods, methods, proved, reason,
                       refused, text)

# One row of the missing key goes, and the other must still be found.
ORPHANS = text([(1, 1), (2, 9), (3, 9)])
DELETE_FIRST = "DELETE FROM t WHERE id = 2"


@pytest.fixture(autouse=True)
def deferred(conn):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
        CREATE TABLE t (id int, key int CONSTRAINT late REFERENCES parent INITIALLY DEFERRED);
        SET pg_haul.min_bytes = 0""")


@pytest.fixture
def from_file(folder):
    (folder / "rows").write_text(ORPHANS)
    return f"COPY t FROM '{folder}/rows'"


def define(conn, name, body):
    conn.execute(f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
                     AS $$ BEGIN {body}; RETURN NEW; END $$""")


def test_a_load_that_is_its_own_transaction(conn):
    proved(conn, [(1, 1), (2, None)])
    assert "(9)" in refused(conn, [(1, 1), (2, 9), (3, 8)])


def test_an_insert_that_is_its_own_transaction(conn):
    statement = "INSERT INTO t SELECT n, 1 + n / {} FROM generate_series(1, 2000) AS n"
    assert methods(compare(conn, statement.format(9999), path=None).steps) == {BULK: 2000}
    assert compare(conn, statement.format(1500), path=None).error["sqlstate"] == VIOLATION
    outcome = compare(conn, statement.format(9999), path=None, begin="SELECT")
    assert set(methods(outcome.steps)) == {DEFERRED}


def test_an_immediate_keys_error_comes_before_a_deferred_ones(conn):
    conn.execute("ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parent")
    for begin in ("", "SELECT"):
        assert "(id)=(7)" in refused(conn, [(1, 9), (7, 1)], begin=begin)


def test_a_transaction_may_add_the_parent_afterwards(conn):
    with conn.transaction():
        copy_in(conn, COPY, ORPHANS)
        assert last_methods(conn) == {DEFERRED: 3} and "IMMEDIATE" in reason(last_steps(conn))
        conn.execute("INSERT INTO parent VALUES (9)")


@pytest.mark.parametrize("script", [
    "BEGIN; {copy}; {delete}; COMMIT", "{copy}; {delete}", "DO $$ BEGIN {copy}; {delete}; END $$",
    "CREATE FUNCTION f() RETURNS void LANGUAGE sql AS $$ {copy}; {delete} $$ | SELECT f()",
    "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ {copy}; {delete}; SELECT 1 $$ | "
    "COPY (SELECT f()) TO '/dev/null'"])
def test_code_after_the_load_cannot_hide_an_orphan(conn, from_file, script):
    *setup, last = script.format(copy=from_file, delete=DELETE_FIRST).split(" | ")
    for statement in setup:
        conn.execute(statement)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        conn.execute(last)


def test_a_pipeline_cannot_hide_an_orphan(conn, from_file):
    link = conn.pgconn
    link.enter_pipeline_mode()
    for statement in (from_file, DELETE_FIRST):
        link.send_query_params(statement.encode(), [])
    link.pipeline_sync()
    codes = []
    while (result := link.get_result()) is None or result.status != pq.ExecStatus.PIPELINE_SYNC:
        codes += [result.error_field(pq.DiagnosticField.SQLSTATE)] if result else []
    link.exit_pipeline_mode()
    assert codes == [None, None, VIOLATION.encode()]
    assert last_methods(conn) == {DEFERRED: 3}


@pytest.mark.parametrize("when", ["AFTER", "BEFORE"])
def test_a_statement_trigger_cannot_hide_an_orphan(conn, when):
    """The trigger queues a deferred one, or is itself what runs before the check."""
    define(conn, "remove", DELETE_FIRST)
    define(conn, "queue", "INSERT INTO queued VALUES (1)")
    conn.execute(f"""CREATE TABLE queued (a int);
        CREATE CONSTRAINT TRIGGER remove AFTER INSERT ON queued INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION remove();
        CREATE TRIGGER s {when} INSERT ON t
            EXECUTE FUNCTION {'remove' if when == 'AFTER' else 'queue'}()""")
    outcome = compare(conn, COPY, ORPHANS)
    assert outcome.error["sqlstate"] == VIOLATION and set(methods(outcome.steps)) == {DEFERRED}


def test_a_deferred_trigger_that_is_queued_during_the_load_cannot_hide_an_orphan(conn):
    define(conn, "remove", DELETE_FIRST)
    conn.execute("""CREATE TABLE queued (a int);
        CREATE CONSTRAINT TRIGGER remove AFTER INSERT ON queued INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION remove();
        CREATE FUNCTION queue(n int) RETURNS bool LANGUAGE plpgsql AS $$
            BEGIN IF n = 2 THEN INSERT INTO queued VALUES (1); END IF; RETURN true; END $$""")
    outcome = compare(conn, f"{COPY} WHERE id = 1 OR queue(id)", ORPHANS)
    assert outcome.error["sqlstate"] == VIOLATION and set(methods(outcome.steps)) == {DEFERRED}


@pytest.mark.parametrize("initially, begin, method", [
    ("IMMEDIATE", "SELECT", BULK),
    ("IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED", DEFERRED),
    ("IMMEDIATE", "SET CONSTRAINTS late DEFERRED", DEFERRED),
    ("IMMEDIATE", "SET CONSTRAINTS late DEFERRED; ALTER TABLE t RENAME CONSTRAINT late TO l",
     DEFERRED),
    ("IMMEDIATE", "SET CONSTRAINTS other DEFERRED", BULK),
    ("IMMEDIATE", "SAVEPOINT s; SET CONSTRAINTS ALL DEFERRED; RELEASE s", DEFERRED),
    ("IMMEDIATE", "SAVEPOINT s; SET CONSTRAINTS ALL DEFERRED; ROLLBACK TO s", BULK),
    ("IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED; COMMIT AND CHAIN", BULK),
    ("DEFERRED", "SET CONSTRAINTS ALL IMMEDIATE", BULK),
    ("DEFERRED", "SET CONSTRAINTS {schema}.late IMMEDIATE", BULK),
    ("DEFERRED", "SET CONSTRAINTS other IMMEDIATE", DEFERRED),
    ("DEFERRED", "SET CONSTRAINTS late IMMEDIATE; SET CONSTRAINTS ALL DEFERRED", DEFERRED),
    ("DEFERRED", "SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS late DEFERRED", DEFERRED),
    ("DEFERRED", "SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK AND CHAIN", DEFERRED),
    ("DEFERRED", "SET CONSTRAINTS late IMMEDIATE; SAVEPOINT s; SET CONSTRAINTS late DEFERRED; "
                 "ROLLBACK TO s", BULK)])
def test_set_constraints_is_followed(conn, connect, initially, begin, method):
    """The load itself fails if the server's check is immediate. The table is partitioned."""
    conn.execute(f"""DROP TABLE t; CREATE TABLE beside (a int CONSTRAINT other UNIQUE DEFERRABLE);
        CREATE TABLE t (id int, key int CONSTRAINT late REFERENCES parent
                        DEFERRABLE INITIALLY {initially}) PARTITION BY LIST (id);
        CREATE TABLE p (id int, key int CONSTRAINT own REFERENCES parent
                        DEFERRABLE INITIALLY {initially});
        ALTER TABLE t ATTACH PARTITION p DEFAULT""")
    for enabled in ("off", "on"):
        conn.execute(f"SET pg_haul.enabled = {enabled}")
        conn.execute(f"BEGIN; {begin.format(schema=connect.schema)}")
        assert (run_copy(conn, COPY, ORPHANS).error is None) == (method == DEFERRED)
        conn.rollback()
    assert set(last_methods(conn)) - {ROWS} == {method}


def test_set_constraints_passes_over_a_key_that_is_not_yet_deferrable(conn):
    conn.execute("ALTER TABLE t ALTER CONSTRAINT late NOT DEFERRABLE")
    conn.execute("""BEGIN; SET CONSTRAINTS late IMMEDIATE;
                    ALTER TABLE t ALTER CONSTRAINT late INITIALLY DEFERRED""")
    copy_in(conn, COPY, ORPHANS)
    conn.execute(DELETE_FIRST)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        conn.execute("COMMIT")
    assert last_methods(conn) == {DEFERRED: 3}


@pytest.mark.seeds(3)
def test_the_mode_is_never_mistaken_among_savepoints(conn, seed):
    """The server's rollback may keep the change of a savepoint that was released."""
    rng = random.Random(f"savepoints {seed}")
    seen = set()
    for _ in range(12):
        script, depth = ["BEGIN"], 0
        conn.execute("BEGIN")
        for _ in range(14):
            script.append(rng.choice(
                ["SAVEPOINT s"] * 3 + ["RELEASE s", "ROLLBACK TO s; RELEASE s"] * min(depth, 2)
                + [f"SET CONSTRAINTS {rng.choice(['ALL', 'late'])} {mode}"
                   for mode in ("IMMEDIATE", "DEFERRED")]))
            depth += script[-1].count("SAVEPOINT") - script[-1].count("RELEASE")
            conn.execute(f"{script[-1]}; SAVEPOINT trial")
            is_deferred = run_copy(conn, COPY, ORPHANS).error is None
            conn.execute("ROLLBACK TO trial; RELEASE trial")
            seen |= (found := set(last_methods(conn)))
            assert (BULK if is_deferred else DEFERRED) not in found, script
        conn.rollback()
    assert seen >= {BULK, DEFERRED}


def test_a_key_that_is_deferred_in_mid_load_gets_every_rows_event(conn):
    define(conn, "defer", "IF NEW.id = 3 THEN SET CONSTRAINTS ALL DEFERRED; END IF")
    conn.execute("CREATE TRIGGER b BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION defer()")
    conn.execute("BEGIN; SET CONSTRAINTS ALL IMMEDIATE")
    copy_in(conn, COPY, ORPHANS)
    conn.execute(DELETE_FIRST)
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        conn.execute("COMMIT")


def test_a_library_that_is_loaded_in_mid_transaction_assumes_nothing(new_cluster):
    with new_cluster(preload=False).connect() as conn:
        conn.execute("""CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
                        CREATE TABLE t (id int, key int REFERENCES parent DEFERRABLE)""")
        conn.execute("""BEGIN; SET CONSTRAINTS ALL DEFERRED; SAVEPOINT s; LOAD 'pg_haul';
                        ROLLBACK TO s; CREATE EXTENSION pg_haul; SET pg_haul.min_bytes = 0""")
        copy_in(conn, COPY, ORPHANS)
        assert "unknown" in reason(last_steps(conn))
        conn.execute("INSERT INTO parent VALUES (9); COMMIT")
        with settings(conn, {"pg_haul.min_bytes": 0}), conn.transaction():
            copy_in(conn, COPY, ORPHANS)
            assert last_methods(conn) == {BULK: 3}
