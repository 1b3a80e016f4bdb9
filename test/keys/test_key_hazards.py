"""User code, rights and catalog changes around a check in bulk.

PostgreSQL 19 tried to batch these checks and to probe the index directly. Each way in which that
went wrong has a test here, or in test_key_types.py if it concerns a key's type or order.
"""

import psycopg
import pytest

from harness import ROOT, compare, copy_in, last_steps, run_copy, server_module
from key_loads import (BULK, COPY, ROWS, VIOLATION, create_caseless_collation, last_methods,
                       long, methods, proved, reason, refused, text)

ORPHANS = [(1, 1), (2, 9), (3, 9), (4, 1)]
GOOD = [(n, 1 + n % 3) for n in range(200)]


@pytest.fixture(autouse=True)
def tables(conn):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY, note text);
                    INSERT INTO parent VALUES (1), (2), (3);
                    CREATE TABLE t (id int, key int REFERENCES parent);
                    SET pg_haul.min_bytes = 0""")


def trigger(conn, event, body):
    conn.execute(f"""CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
                         AS $$ BEGIN {body}; RETURN NEW; END $$;
                     CREATE TRIGGER "A" {event} EXECUTE FUNCTION act()""")


@pytest.fixture
def nested_copy(folder):
    """nested_copy(rows) is a statement that loads the rows into t from a file."""
    def statement(rows):
        (folder / "rows").write_text(text(rows))
        return f"COPY t FROM '{folder}/rows'"
    return statement


@pytest.mark.parametrize("body", ["INSERT INTO parent VALUES (NEW.key) ON CONFLICT DO NOTHING",
                                  "DELETE FROM t WHERE id = 2", "DELETE FROM t WHERE key = 9"])
def test_an_after_row_trigger_runs_between_the_servers_checks(conn, body):
    trigger(conn, "AFTER INSERT ON t FOR EACH ROW", body)
    outcome = compare(conn, COPY, text(ORPHANS), prepare="DELETE FROM parent WHERE id = 9")
    assert (outcome.error is None) == ("id = 2" not in body)
    assert set(methods(outcome.steps)) == {ROWS} and "AFTER ROW" in reason(outcome.steps)


@pytest.mark.parametrize("change, passes", [
    ("DELETE FROM t WHERE id = 2", False), ("DELETE FROM t WHERE key = 9", True),
    ("UPDATE t SET key = NULL WHERE id = 2", False),
    ("UPDATE t SET key = NULL WHERE key = 9", True),
    ("UPDATE t SET key = 8 WHERE id = 1", False), ("INSERT INTO parent VALUES (9)", True),
    ("INSERT INTO parent VALUES (9); UPDATE parent SET note = 'new'", True),
    ("BEGIN DELETE FROM t; RAISE 'undo'; EXCEPTION WHEN others THEN END; "
     "DELETE FROM t WHERE id = 2", False)])
def test_code_that_changes_rows_during_the_load(conn, change, passes):
    trigger(conn, "BEFORE INSERT ON t FOR EACH ROW", f"IF NEW.id = 4 THEN {change}; END IF")
    outcome = compare(conn, COPY, text(ORPHANS), prepare="DELETE FROM parent WHERE id = 9")
    assert (outcome.error is None) == passes


def test_a_function_that_only_claims_to_be_stable_cannot_hide_an_orphan(conn):
    conn.execute("""
        CREATE FUNCTION remove() RETURNS bool LANGUAGE plpgsql
            AS 'BEGIN DELETE FROM t WHERE id = 2; RETURN true; END';
        CREATE FUNCTION harmless(int) RETURNS bool STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN $1 < 30000 OR remove(); END'""")
    rows = ORPHANS + [(n, 1) for n in range(5, 30001)]
    assert run_copy(conn, f"{COPY} WHERE harmless(id)", text(rows)).error["sqlstate"] == VIOLATION
    assert "deleted or updated" in reason(last_steps(conn))


def test_statement_triggers_see_the_rows_and_their_transition_table(conn):
    conn.execute("CREATE TABLE seen (n bigint)")
    trigger(conn, "AFTER INSERT ON t REFERENCING NEW TABLE added",
            "INSERT INTO seen SELECT count(*) FROM added; DELETE FROM t WHERE id = 2")
    assert proved(conn, GOOD, prepare="TRUNCATE seen", observe="TABLE seen").observed == [(200,)]
    assert "(9)" in refused(conn, ORPHANS)


@pytest.mark.parametrize("when", ["BEFORE INSERT ON t FOR EACH ROW", "AFTER INSERT ON t"])
@pytest.mark.parametrize("outer, inner, is_caught", [
    (1, 9, False), (1, 9, True), (9, 1, True),
    *long([(1, 1, False), (1, 1, True), (9, 1, False), (9, 9, False), (9, 9, True)])])
def test_a_nested_load_keeps_its_checks_apart(conn, nested_copy, when, outer, inner, is_caught):
    """A subtransaction that fails takes only its own rows' checks with it."""
    copy = nested_copy([(100 + n, inner) for n in range(70)])
    if is_caught:
        copy = f"BEGIN {copy}; RAISE 'undo'; EXCEPTION WHEN others THEN END"
    trigger(conn, when,
            f"IF pg_trigger_depth() = 1 AND coalesce(NEW.id, 3) = 3 THEN {copy}; END IF")
    outcome = compare(conn, COPY, text([(1, 2), (2, outer), (3, 3), (4, 3)]))
    assert (outcome.error is None) == (outer == 1 and (inner == 1 or is_caught))
    assert BULK in methods(outcome.steps)


def test_an_insert_whose_triggers_fire_with_another_statements(conn):
    """The queries of a cascade, and so of its rules, leave their events to the outer statement."""
    conn.execute("""CREATE TABLE top (id int PRIMARY KEY); INSERT INTO top VALUES (1);
        CREATE TABLE middle (id int REFERENCES top ON DELETE CASCADE);
        CREATE TABLE log (a int); INSERT INTO middle VALUES (1);
        CREATE RULE fill AS ON DELETE TO middle DO ALSO (INSERT INTO log VALUES (1);
            INSERT INTO t SELECT n, 9 FROM generate_series(1, 3) AS n)""")
    trigger(conn, "AFTER INSERT ON log FOR EACH ROW", "DELETE FROM t WHERE id = 1")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        conn.execute("DELETE FROM top")


def test_a_cast_that_loads_more_rows_is_left_to_the_server(conn, nested_copy):
    conn.execute(f"""DROP TABLE t; CREATE TYPE code AS ENUM ('1', '2', '9');
        CREATE FUNCTION number(code) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
            IF $1::text = '2' THEN {nested_copy([(n, 1) for n in range(70)] + [(0, 9)])}; END IF;
            RETURN $1::text; END $$;
        CREATE CAST (code AS int) WITH FUNCTION number AS IMPLICIT;
        CREATE TABLE t (id int, key code REFERENCES parent)""")
    outcome = compare(conn, COPY, text([(1, 1)] * 70))
    assert outcome.error is None
    assert methods(outcome.steps) == {ROWS: 70} and "compiled" in reason(outcome.steps)
    assert compare(conn, COPY, text([(1, 1), (2, 2)])).error["sqlstate"] == VIOLATION


def test_a_flush_of_the_caches_during_the_check(conn):
    module = server_module(ROOT / "test/keys/flush_caches.c")
    conn.execute(f"""DROP TABLE t, parent; CREATE FUNCTION compare_and_flush(int, int) RETURNS int
                         LANGUAGE c IMMUTABLE STRICT AS '{module}';
        CREATE OPERATOR CLASS flushing FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 2 <=,
            OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 compare_and_flush(int, int);
        CREATE TABLE parent (id int) PARTITION BY RANGE (id flushing);
        CREATE TABLE low PARTITION OF parent FOR VALUES FROM (0) TO (2);
        CREATE TABLE high PARTITION OF parent DEFAULT; INSERT INTO parent VALUES (1), (2), (3);
        CREATE UNIQUE INDEX ON parent (id flushing);
        CREATE TABLE t (id int, key int REFERENCES parent (id))""")
    copy_in(conn, COPY, text(GOOD))
    assert last_methods(conn) == {BULK: len(GOOD)}
    assert run_copy(conn, COPY, text(ORPHANS)).error["sqlstate"] == VIOLATION


def test_an_index_of_another_collation_proves_nothing(conn):
    create_caseless_collation(conn, deterministic=False)
    conn.execute("""DROP TABLE t; UPDATE parent SET note = 'a' || id;
        CREATE UNIQUE INDEX ON parent (note COLLATE loose);
        CREATE TABLE t (key text REFERENCES parent (note))""")
    assert "(A1)" in refused(conn, ["a1", "A1"])
    assert "no heap with a B-tree" in reason(last_steps(conn))


def test_partial_and_other_indexes_are_passed_over(conn):
    conn.execute("""DROP TABLE t; ALTER TABLE parent DROP CONSTRAINT parent_pkey;
        CREATE INDEX ON parent USING hash (id); CREATE UNIQUE INDEX ON parent (id) WHERE id > 2;
        CREATE UNIQUE INDEX ON parent ((id + 6)); CREATE UNIQUE INDEX ON parent (id) INCLUDE (note);
        CREATE TABLE t (id int, key int REFERENCES parent (id))""")
    proved(conn, GOOD)
    assert "(9)" in refused(conn, ORPHANS)


def test_an_operator_that_has_left_its_family_is_left_to_the_server(conn):
    family = "ALTER OPERATOR FAMILY own USING btree"
    conn.execute(f"""DROP TABLE t; ALTER TABLE parent DROP CONSTRAINT parent_pkey;
        CREATE OPERATOR CLASS own FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 2 <=,
            OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint4cmp(int, int);
        {family} ADD OPERATOR 3 = (int, int8), OPERATOR 4 >= (int, int8),
            OPERATOR 3 = (int8, int8), FUNCTION 1 btint48cmp(int, int8);
        CREATE UNIQUE INDEX ON parent (id own);
        CREATE TABLE t (id int, key int8 REFERENCES parent (id))""")
    proved(conn, GOOD)
    conn.execute(f"{family} DROP OPERATOR 3 (int, int8)")
    assert methods(compare(conn, COPY, text(GOOD)).steps) == {BULK: len(GOOD), ROWS: 3}


def test_rows_of_a_table_that_inherits_from_the_parent_do_not_count(conn):
    conn.execute("CREATE TABLE heir () INHERITS (parent); INSERT INTO heir VALUES (9)")
    assert "(9)" in refused(conn, ORPHANS)


def test_old_versions_of_a_parent_row_are_passed_over(conn):
    with conn.transaction():
        for _ in range(20):
            conn.execute("DELETE FROM parent WHERE id = 2; INSERT INTO parent VALUES (2), (9); "
                         "UPDATE parent SET note = 'hot'; DELETE FROM parent WHERE id = 9")
    proved(conn, GOOD)
    assert "(9)" in refused(conn, ORPHANS)


@pytest.mark.parametrize("rights, passes", [
    ("SELECT (id), UPDATE (note)", True), ("SELECT (note), UPDATE", False), ("SELECT", False)])
def test_the_parents_owner_needs_the_rights_of_the_servers_query(conn, connect, rights, passes):
    owner = connect.schema
    conn.execute(f"""CREATE ROLE {owner}; ALTER TABLE parent OWNER TO {owner};
                     REVOKE ALL ON parent FROM {owner}; GRANT {rights} ON parent TO {owner}""")
    outcome = compare(conn, COPY, text([(0, None)] + GOOD))
    assert (outcome.error is None) == passes and BULK in methods(outcome.steps)


def test_the_parents_owner_needs_the_right_to_the_operators_function(conn, connect):
    owner = connect.schema
    conn.execute(f"""CREATE ROLE {owner}; DROP TABLE t, parent;
        CREATE FUNCTION same(int, int) RETURNS bool LANGUAGE internal IMMUTABLE STRICT AS 'int4eq';
        CREATE OPERATOR === (LEFTARG = int, RIGHTARG = int, FUNCTION = same);
        CREATE OPERATOR CLASS own FOR TYPE int USING btree AS OPERATOR 1 <, OPERATOR 2 <=,
            OPERATOR 3 ===, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint4cmp(int, int);
        CREATE TABLE parent (id int); CREATE UNIQUE INDEX ON parent (id own);
        INSERT INTO parent VALUES (1), (2), (3); ALTER TABLE parent OWNER TO {owner};
        CREATE TABLE t (id int, key int REFERENCES parent (id));
        REVOKE EXECUTE ON FUNCTION same FROM PUBLIC; SET enable_indexscan = off;
        SET enable_bitmapscan = off""")
    assert compare(conn, COPY, text(GOOD)).error["sqlstate"] == "42501"


def test_the_loading_role_needs_no_right_to_the_parent_and_learns_no_key(conn, connect):
    role = connect.schema
    conn.execute(f"""CREATE ROLE {role}; GRANT INSERT ON t TO {role};
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""")
    proved(conn, GOOD, begin=f"SET LOCAL ROLE {role}")
    assert "9" not in refused(conn, ORPHANS, begin=f"SET LOCAL ROLE {role}")


@pytest.mark.parametrize("begin", ["SET LOCAL session_replication_role = replica",
                                   "ALTER TABLE t DISABLE TRIGGER ALL"])
def test_a_key_that_is_switched_off_is_not_checked(conn, begin):
    outcome = compare(conn, COPY, text(ORPHANS), begin=begin)
    assert outcome.rows == 4 and methods(outcome.steps) == {}


def test_a_key_that_is_switched_off_in_mid_load(conn):
    trigger(conn, "BEFORE INSERT ON t FOR EACH ROW",
            "IF NEW.id = 2 THEN SET LOCAL session_replication_role = replica; END IF")
    assert compare(conn, COPY, text(ORPHANS)).rows == 4


def test_a_key_that_is_not_valid_is_checked_for_new_rows_only(conn):
    conn.execute("""DROP TABLE t; CREATE TABLE t (id int, key int); INSERT INTO t VALUES (0, 9);
                    ALTER TABLE t ADD FOREIGN KEY (key) REFERENCES parent NOT VALID""")
    copy_in(conn, COPY, text(GOOD))
    assert last_methods(conn) == {BULK: len(GOOD)}
    assert "(9)" in refused(conn, ORPHANS)
