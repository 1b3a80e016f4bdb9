"""COPY ... ON_CONFLICT keeps each rule of its manual, where a generated case would seldom tell."""

import pytest

from harness import run_copy
from upsert_oracle import BULK, SINGLY, Upsert, compare_upsert, counts

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text, w int DEFAULT 0)"
PARTITIONED = f"""{TABLE} PARTITION BY RANGE (id);
                  CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (3);
                  CREATE TABLE high (w int, v text, id int NOT NULL);
                  ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (3) TO (100)"""
FILL = "INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b'), (3, 'c')"
MIXED = "1,a 2,B 4,d 3,c"
ACTIONS = ["update", "skip"]


def upsert(lines, action="update", **more):
    """`lines` has a space between the lines of a CSV input for the columns id and v."""
    data = "".join(f"{line}\n" for line in lines.split())
    return Upsert(action, data, **{"names": ["id", "v"], "options": "FORMAT csv",
                                   "prepare": [FILL], **more})


def check(conn, lines, action="update", **more):
    return compare_upsert(conn, upsert(lines, action, **more))[-1]


def failure(result):
    return result.error["sqlstate"], result.error.get("context", "").split("\n")[-1]


def rows(conn):
    return " ".join(text for text, in conn.execute("SELECT concat(id, ',', v) FROM t ORDER BY id"))


def trigger(conn, when, body, returned="NEW"):
    conn.execute(f"""CREATE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
                         AS $$ BEGIN {body}; RETURN {returned}; END $$;
                     CREATE TRIGGER act {when} EXECUTE FUNCTION act()""")


@pytest.mark.parametrize("action, lines, after, expected", [
    ("update", MIXED, "1,a 2,B 3,c 4,d", counts(inserted=1, updated=1, unchanged=2)),
    ("skip", MIXED, "1,a 2,b 3,c 4,d", counts(inserted=1, skipped=3)),
    ("update", "1,x 1,a", "1,a 2,b 3,c", counts(unchanged=1, skipped=1)),
    ("update", "1,a 1,x", "1,x 2,b 3,c", counts(updated=1, skipped=1)),
    ("update", "1,x 1,a 1,y 2,b 2,x 2,b", "1,y 2,b 3,c", counts(updated=1, unchanged=1, skipped=4)),
    ("skip", "4,x 5,e 4,d", "1,a 2,b 3,c 4,d 5,e", counts(inserted=2, skipped=1)),
    ("update", "", "1,a 2,b 3,c", counts())])
def test_the_last_line_of_a_key_wins(conn, action, lines, after, expected):
    conn.execute(TABLE)
    result = check(conn, lines, action)
    assert (rows(conn), result.counts) == (after, expected)
    assert result.rows == expected["inserted"] + expected["updated"]


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("constraint", [
    "ALTER TABLE t ADD CONSTRAINT c CHECK (v <> 'b') NOT VALID",
    "ALTER TABLE t ADD CONSTRAINT c CHECK (w <> 0 OR id <> 2) NOT VALID",
    "UPDATE t SET w = 1; ALTER TABLE t ADD CONSTRAINT c CHECK (w <> 0 OR id <> 2)",
    "ALTER TABLE t ADD CONSTRAINT c CHECK (1 / (id - 2) < 9) NOT VALID"])
@pytest.mark.parametrize("table", [TABLE, PARTITIONED], ids=["plain", "partitioned"])
def test_an_unchanged_line_must_pass_the_checks(conn, table, action, constraint):
    conn.execute(table)
    prepare = ["ALTER TABLE t DROP CONSTRAINT IF EXISTS c", FILL, constraint]
    assert failure(check(conn, "1,a 2,b", action, prepare=prepare))[1] == "COPY t, line 2"


@pytest.mark.parametrize("change, lines, expected", [
    ("ALTER TABLE t ALTER w SET NOT NULL, ALTER w DROP DEFAULT", "1,a", ("23502", 1)),
    ("ALTER TABLE t ALTER v SET NOT NULL", "1,a 2, 4,", ("23502", 2)),
    ("", "1,a ,b ,c", ("23502", 2)),
    ("ALTER TABLE t ADD CHECK (v <> 'x')", "2,x 1,x 2,b 9,x", ("23514", 2)),
    ("ALTER TABLE t ADD CHECK (v <> 'x')", "1,x 9,x", ("23514", 1)),
    ("ALTER TABLE t ADD CHECK (v <> 'x')", '1,a 4,"two\0lines" 5,x', ("23514", 4)),
    ("ALTER TABLE t ADD UNIQUE (v)", "1,a 4,b", ("23505", 2)),
    ("ALTER TABLE t ADD UNIQUE (v)", "4,d 5,e 6,d", ("23505", 3)),
    ("ALTER TABLE t ADD UNIQUE (v)", "4,b 2,x", ("23505", 1)),
    ("ALTER TABLE t ADD UNIQUE (v)", "4,x 2,x", ("23505", 2)),
    ("ALTER TABLE t ADD UNIQUE (v)", "2,x 4,x", ("23505", 2)),
    ("ALTER TABLE t ADD EXCLUDE (v WITH =)", "4,x 1,a 2,x", ("23P01", 3)),
    ("ALTER TABLE t ADD g int GENERATED ALWAYS AS (1 / (length(v) - 2)) STORED", "1,a 4,dd",
     ("22012", 2))])
def test_an_error_is_that_of_the_first_winner_that_fails(conn, change, lines, expected):
    conn.execute(f"{TABLE}; {change}")
    case = upsert(lines, prepare=["INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0)"])
    case.data = case.data.replace("\0", "\n")
    assert failure(compare_upsert(conn, case)[-1]) == (expected[0], f"COPY t, line {expected[1]}")


@pytest.mark.parametrize("change, lines", [
    ("ADD CHECK (v <> 'x')", "1,x 4,x 1,a 4,d"),
    ("ADD UNIQUE (v)", "2,x 4,b"),
    ("ADD UNIQUE (v)", "4,a 4,d"),
    ("ADD UNIQUE (v) DEFERRABLE", "4,a 1,b 2,x"),
    ("ADD UNIQUE (v), ADD p text DEFAULT 'a' REFERENCES t (v)", "4,d 2,x")])
def test_a_constraint_sees_only_the_winners_and_sees_them_in_line_order(conn, change, lines):
    conn.execute(f"{TABLE}; ALTER TABLE t {change}")
    assert check(conn, lines).error is None


def test_a_malformed_line_is_reported_before_a_violation_and_even_if_replaced(conn):
    conn.execute("CREATE TABLE t (id int PRIMARY KEY CHECK (id < 9), v varchar(1))")
    assert failure(check(conn, "9,a 1,long 1,a")) == ("22001", 'COPY t, line 2, column v: "long"')


def test_a_line_without_a_partition_fails(conn):
    conn.execute(PARTITIONED)
    assert failure(check(conn, "1,a 100,x 3,c")) == ("23514", "COPY t, line 2")


def test_a_line_must_belong_in_the_partition_that_is_named(conn):
    conn.execute(f"""{TABLE}; CREATE TABLE whole (LIKE t) PARTITION BY RANGE (w);
                     ALTER TABLE whole ATTACH PARTITION t FOR VALUES FROM (1) TO (2)""")
    result = check(conn, "1,a", prepare=["INSERT INTO t VALUES (1, 'a', 1)"])
    assert failure(result) == ("23514", "COPY t, line 1")


def test_a_row_of_an_inheritance_child_is_no_conflict(conn):
    conn.execute(f"{TABLE}; CREATE TABLE child () INHERITS (t)")
    result = check(conn, "1,a", prepare=["INSERT INTO child VALUES (1, 'a')"])
    assert result.counts == counts(inserted=1)


@pytest.mark.parametrize("rule, code", [("NO ACTION", "23503"), ("CASCADE", None),
                                        ("NO ACTION INITIALLY DEFERRED", "23503")])
def test_an_update_acts_on_the_rows_that_refer_to_it(conn, rule, code):
    conn.execute(f"""{TABLE}; ALTER TABLE t ADD UNIQUE (v);
                     CREATE TABLE child (v text REFERENCES t (v) ON UPDATE {rule})""")
    result = check(conn, MIXED, prepare=[FILL, "INSERT INTO child VALUES ('a'), ('b')"],
                   observe="TABLE child ORDER BY v")
    assert failure(result) == (code, "") if code else result.observed == [("B",), ("a",)]


def test_an_unchanged_row_is_not_checked_against_a_foreign_key(conn):
    conn.execute(f"{TABLE}; CREATE TABLE parent (v text PRIMARY KEY)")
    prepare = ["ALTER TABLE t DROP CONSTRAINT IF EXISTS c", FILL,
               "ALTER TABLE t ADD CONSTRAINT c FOREIGN KEY (v) REFERENCES parent NOT VALID"]
    assert check(conn, "1,a", prepare=prepare).error is None
    assert failure(check(conn, "1,a 4,d", prepare=prepare)) == ("23503", "")


@pytest.mark.parametrize("when, body, expected", [
    ("BEFORE INSERT ON t", "DELETE FROM t WHERE id = 1", counts(2, 1, 1)),
    ("BEFORE UPDATE ON t", "DELETE FROM t WHERE id = 1", counts(2, 1, 1)),
    ("BEFORE INSERT ON t", "UPDATE t SET v = 'x'", None),
    ("BEFORE UPDATE ON t", "INSERT INTO t VALUES (4, 'x')", None),
    ("BEFORE UPDATE ON t FOR EACH ROW", "INSERT INTO t VALUES (4, 'x')", None),
    ("AFTER UPDATE ON t FOR EACH ROW", "DELETE FROM t WHERE id = 3", counts(1, 1, 2))])
def test_a_trigger_that_writes_to_the_table_is_heeded(conn, when, body, expected):
    conn.execute(TABLE)
    trigger(conn, when, f"IF current_setting('test.loading', true) = 'on' THEN {body}; END IF")
    result = check(conn, MIXED, begin="SET LOCAL test.loading = on", counts=expected)
    assert (result.error is None) == bool(expected)


@pytest.mark.parametrize("action, fired", [("update", 4), ("skip", 2)])
@pytest.mark.parametrize("lines", ["", "1,a", MIXED])
@pytest.mark.parametrize("table", [TABLE, PARTITIONED], ids=["plain", "partitioned"])
def test_statement_triggers_fire_once_whatever_is_left_to_write(conn, table, lines, action, fired):
    conn.execute(table)
    trigger(conn, "BEFORE INSERT OR UPDATE ON t", "RAISE NOTICE '% %', TG_WHEN, TG_OP")
    conn.execute("CREATE TRIGGER later AFTER INSERT OR UPDATE ON t EXECUTE FUNCTION act()")
    assert len(check(conn, lines, action).notices) == fired


def test_a_line_is_compared_as_a_trigger_leaves_it(conn):
    conn.execute(TABLE)
    trigger(conn, "BEFORE INSERT ON t FOR EACH ROW", "NEW.v := lower(NEW.v); RAISE NOTICE '%', NEW")
    result = check(conn, "1,x " + MIXED, late_defaults=True)
    assert result.counts == counts(inserted=1, unchanged=3, skipped=1)
    assert [(step.method, bool(step.reason)) for step in result.steps
            if step.step == "probe"] == [(SINGLY, True)]


@pytest.mark.parametrize("when", ["BEFORE INSERT", "BEFORE UPDATE", "AFTER UPDATE"])
def test_only_a_before_trigger_fails_at_a_line(conn, when):
    conn.execute(TABLE)
    trigger(conn, f"{when} ON t FOR EACH ROW", "IF NEW.v = 'B' THEN RAISE 'no'; END IF")
    assert ("COPY t, line 2" == failure(check(conn, MIXED))[1]) == when.startswith("BEFORE")


def test_a_trigger_may_change_the_key_only_of_a_line_that_replaced_none(conn):
    conn.execute(TABLE)
    trigger(conn, "BEFORE INSERT ON t FOR EACH ROW", "NEW.id := NEW.id % 10")
    assert check(conn, "11,x 14,d").counts == counts(inserted=1, updated=1)
    assert failure(check(conn, "5,x 15,y")) == ("21000", "COPY t, line 2")
    before = rows(conn)
    case = upsert("11,x 11,y")
    assert run_copy(conn, case.statement(), case.data).error and rows(conn) == before


@pytest.mark.parametrize("has_trigger, drawn", [(False, 7), (True, 6)])
def test_a_replaced_line_draws_a_number_unless_a_trigger_could_tell(conn, has_trigger, drawn):
    conn.execute(f"{TABLE}; ALTER TABLE t ADD n int GENERATED ALWAYS AS IDENTITY")
    if has_trigger:
        trigger(conn, "BEFORE INSERT ON t FOR EACH ROW", "NULL")
    result = check(conn, "4,x 1,a 2,B 4,d", late_defaults=has_trigger)
    assert result.sequences == [(f"t_n_seq {drawn}",)]


@pytest.mark.parametrize("kind", ["serial", "int GENERATED ALWAYS AS IDENTITY"])
def test_a_key_may_be_drawn_from_a_sequence_or_given(conn, kind):
    conn.execute(f"CREATE TABLE t (id {kind} PRIMARY KEY, v text)")
    prepare = [FILL.replace("VALUES", "OVERRIDING SYSTEM VALUE VALUES")]
    assert check(conn, "a B c d", names=["v"], prepare=prepare).counts == counts(1, 1, 2)
    assert check(conn, MIXED, names=None, prepare=prepare).counts == counts(1, 1, 2)


def test_a_key_may_be_a_constant_default_beside_a_trigger(conn):
    conn.execute("CREATE TABLE t (id int, v text, w int DEFAULT 0, PRIMARY KEY (w, id))")
    trigger(conn, "BEFORE INSERT ON t FOR EACH ROW", "NULL")
    assert check(conn, "4,x " + MIXED, late_defaults=True).counts == counts(1, 1, 2, 1)


@pytest.mark.parametrize("lines", ["1,a", "4,d"])
def test_an_omitted_column_must_pass_its_domain(conn, lines):
    conn.execute(f"{TABLE}; CREATE DOMAIN needed AS int NOT NULL; ALTER TABLE t ADD d needed")
    conn.execute("INSERT INTO t VALUES (1, 'a', 0, 0)")
    case = upsert(lines)
    error = run_copy(conn, case.statement(), case.data).error
    stock = run_copy(conn, "INSERT INTO t (id, v) VALUES (1, 'a') ON CONFLICT DO NOTHING").error
    assert stock.items() <= error.items()


def test_an_identity_outside_the_key_cannot_be_set(conn):
    conn.execute("CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, v text PRIMARY KEY)")
    assert failure(check(conn, "1,a", prepare=[]))[0] == "428C9"
    assert check(conn, "1,a", "skip", prepare=[]).counts == counts(inserted=1)


def test_names_need_no_care(conn):
    conn.execute('CREATE TABLE t ("Id" int UNIQUE, excluded text, "t" text, "a b, c" text)')
    result = check(conn, "1,a,b,c 2,a,b,C", names=None, key=["Id"],
                   prepare=["INSERT INTO t VALUES (1, 'a', 'b', 'c'), (2, 'a', 'b', 'c')"])
    assert result.counts == counts(updated=1, unchanged=1)


@pytest.mark.parametrize("index", [
    "(v) WHERE id > 1", "(v, id)", "(lower(v))", "(v DESC)", "(v) NULLS NOT DISTINCT"])
def test_the_key_is_found_among_other_unique_indexes(conn, index):
    conn.execute(f"{TABLE}; CREATE UNIQUE INDEX ON t {index}; CREATE UNIQUE INDEX ON t (v)")
    assert check(conn, "1,a 7,b 4,d", key=["v"]).counts == counts(1, 1, 1)


def test_where_and_on_error_drop_a_line_before_it_can_win(conn, major):
    conn.execute("CREATE TABLE t (id int PRIMARY KEY, v varchar(1))")
    assert check(conn, "1,x 1,y", where="v <> 'y'").counts == counts(updated=1)
    if major >= 17:
        result = check(conn, "1,x 1,long", options="FORMAT csv, ON_ERROR ignore")
        assert result.counts == counts(updated=1) and len(result.notices) == 1


@pytest.mark.parametrize("action, rights, is_enough", [
    ("update", "INSERT, UPDATE, SELECT", True),
    ("update", "INSERT (id, v), UPDATE (v), SELECT (id, v)", True),
    ("update", "INSERT (id), UPDATE, SELECT", False),
    ("update", "INSERT, UPDATE (id, w), SELECT", False),
    ("update", "INSERT, UPDATE, SELECT (id, w)", False),
    ("update", "INSERT, UPDATE, SELECT (v, w)", False),
    ("skip", "INSERT (id, v), SELECT (id)", True),
    ("skip", "INSERT", False),
    ("skip", "SELECT, UPDATE", False)])
def test_rights_are_those_of_the_insert(conn, connect, action, rights, is_enough):
    role = connect.schema
    conn.execute(f"{PARTITIONED}; CREATE ROLE {role}; GRANT {rights} ON t TO {role}")
    for lines in ("1,a", MIXED):
        result = check(conn, lines, action, role=role, late_defaults=True)
        assert result.methods("probe") == {BULK} if is_enough else failure(result)[0] == "42501"


@pytest.mark.parametrize("lines", ["1,a 4,x", "1,a 2,x", "1,a 4,b"])
def test_an_error_shows_only_the_columns_that_the_user_may_see(conn, connect, lines):
    role = connect.schema
    conn.execute(f"""{TABLE}; ALTER TABLE t ADD CHECK (v <> 'x'), ADD UNIQUE (v, w),
                                            ALTER w SET DEFAULT 777;
                     CREATE ROLE {role};
                     GRANT INSERT (id, v), UPDATE (v), SELECT (id, v) ON t TO {role}""")
    error = check(conn, lines, role=role, late_defaults=True).error
    assert "777" not in error.get("message_detail", "")


@pytest.mark.parametrize("table", [TABLE, PARTITIONED], ids=["plain", "partitioned"])
@pytest.mark.parametrize("when, reason", [
    ("AFTER UPDATE OF v ON t FOR EACH ROW", None),
    ("BEFORE UPDATE ON t FOR EACH ROW", "BEFORE UPDATE trigger"),
    ("AFTER UPDATE ON t REFERENCING NEW TABLE AS changed", "transition table")])
def test_a_changed_row_is_updated_directly_unless_a_trigger_needs_more(conn, table, when, reason):
    conn.execute(table)
    trigger(conn, when, "RAISE NOTICE '% to %', OLD, NEW")
    store, = [step for step in check(conn, "1,a 2,B 3,C").steps if step.step == "store"]
    assert (store.method, store.rows) == (SINGLY if reason else "direct update", 2)
    assert reason in store.reason if reason else store.reason is None
