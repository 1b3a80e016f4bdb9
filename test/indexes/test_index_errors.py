"""A row that an index refuses gets stock COPY's error, line and index, and does no harm."""

import random

import psycopg
import pytest

import harness

ROWS = 16_000  # More than one batch of two indexes in 1 MB, and more than one of a single index.
STARTS = {"empty": {}, "new": {"begin": "TRUNCATE t"},
          "appended": {"prepare": "INSERT INTO t VALUES (-1, -1), (-2, -2)"}}


def distinct_rows(generator, count=ROWS):
    """Column a ascends, and b is shuffled."""
    return [[a, b] for a, b in enumerate(generator.sample(range(count), count))]


@pytest.mark.seeds(4)
@pytest.mark.parametrize("start", STARTS)
def test_the_earliest_duplicate_is_the_one_reported(conn, load, start, seed):
    conn.execute("CREATE TABLE t (a int UNIQUE, b int UNIQUE)")
    generator = random.Random(f"{start} {seed}")
    rows = distinct_rows(generator)
    for _ in range(generator.choice([1, 2, 20])):
        first, second = sorted(generator.sample(range(ROWS), 2))
        column = generator.randrange(2)
        rows[second][column] = rows[first][column]
    outcome = load(rows, **STARTS[start])
    assert outcome.error["sqlstate"] == "23505"
    assert "row by row" not in outcome.methods.values() and len(outcome.methods) == 2


def test_a_duplicate_on_disk_beats_a_later_one_in_memory(conn, load):
    conn.execute("CREATE TABLE t (a int UNIQUE, b int UNIQUE)")
    rows = distinct_rows(random.Random(0))
    rows[20][1] = rows[10][1]
    rows[31][0] = rows[30][0]
    assert load(rows).error["context"] == "COPY t, line 21"


@pytest.mark.parametrize("start", STARTS)
def test_of_two_indexes_that_refuse_a_line_the_first_is_named(conn, load, start):
    conn.execute("CREATE TABLE t (a int, b int); CREATE UNIQUE INDEX one ON t (b);"
                 "CREATE UNIQUE INDEX two ON t (a)")
    rows = distinct_rows(random.Random(0))
    rows[-5] = rows[7]
    assert load(rows, **STARTS[start]).error["constraint_name"] == "one"


def test_a_key_of_an_old_row(conn, load):
    conn.execute("CREATE TABLE t (a int, b int UNIQUE)")
    outcome = load(distinct_rows(random.Random(0)),
                   prepare="INSERT INTO t SELECT 0, generate_series(0, 16000, 400)")
    assert outcome.error["sqlstate"] == "23505"


@pytest.mark.parametrize("old", [True, False], ids=["of old rows", "of earlier lines"])
def test_the_earliest_of_thousands_of_duplicates_has_the_greatest_key(conn, load, old):
    conn.execute("CREATE TABLE t (a int UNIQUE)")
    keys = [*range(8000), *(range(-1, -7001, -1) if old else range(7999, 0, -1))]
    outcome = load([[key] for key in keys], begin="LOCK t", config={"maintenance_work_mem": "64MB"},
                   prepare="INSERT INTO t SELECT generate_series(-7000, -1)")
    assert outcome.error["context"] == "COPY t, line 8001"


def test_the_earliest_duplicate_among_partitions(conn, load):
    conn.execute("CREATE TABLE t (a int, b int, UNIQUE (a, b)) PARTITION BY LIST (a);"
                 "CREATE TABLE rare PARTITION OF t FOR VALUES IN (1);"
                 "CREATE TABLE common PARTITION OF t DEFAULT")
    rows = [(0, i) for i in range(3 * ROWS)]
    rows[10] = rows[20] = (1, 1)
    rows[5000] = rows[4000]
    assert load(rows).error["context"] == "COPY t, line 21"


@pytest.mark.parametrize("nulls, failed", [("DISTINCT", False), ("NOT DISTINCT", True)])
def test_nulls(conn, load, nulls, failed):
    conn.execute(f"CREATE TABLE t (a int, b int, UNIQUE NULLS {nulls} (b))")
    outcome = load([(a, None if b % 3 == 0 else b) for a, b in distinct_rows(random.Random(0))])
    assert (outcome.error is not None) == failed


def test_keys_that_are_equal_but_not_identical(conn, load):
    conn.execute("CREATE TABLE t (a int, b numeric UNIQUE)")
    outcome = load([*distinct_rows(random.Random(0), 2000), (0, "7.00"), (0, "7.0")])
    assert outcome.error["message_detail"] == "Key (b)=(7.00) already exists."


@pytest.mark.parametrize("constraint, state", [
    ("UNIQUE (b) DEFERRABLE", "23505"), ("UNIQUE (b) INITIALLY DEFERRED", "23505"),
    ("EXCLUDE (b WITH =)", "23P01"), ("EXCLUDE USING gist (int4range(b, b + 1) WITH &&)", "23P01")])
def test_deferrable_and_exclusion_constraints(conn, load, constraint, state):
    conn.execute(f"CREATE TABLE t (a int, b int, CONSTRAINT c {constraint});"
                 "CREATE INDEX plain ON t (a)")
    rows = distinct_rows(random.Random(0), 1500)
    outcome = load(rows, begin="TRUNCATE t")
    assert outcome.rows == 1500
    assert outcome.methods == {"c": "row by row", "plain": "in one sorted pass"}
    assert load([*rows, rows[3]], begin="TRUNCATE t").error["sqlstate"] == state


def test_a_duplicate_beats_a_later_overlap(conn, load):
    conn.execute("CREATE TABLE t (a int UNIQUE, b int, EXCLUDE (b WITH =))")
    rows = distinct_rows(random.Random(0), 1500)
    rows[10][0] = rows[9][0]
    rows[20][1] = rows[19][1]
    assert load(rows).error["sqlstate"] == "23505"


@pytest.mark.parametrize("method, expression", [
    ("btree", "(1 / (a - 2500))"), ("hash", "(1 / (a - 2500))"), ("gin", "(ARRAY[b])")])
def test_an_error_in_any_kind_of_index_names_its_line(conn, load, method, expression):
    conn.execute(f"CREATE TABLE t (a int, b text); CREATE INDEX ON t USING {method} ({expression})")
    rows = [(i, "x") for i in range(3000)]
    rows[2500] = (2500, random.Random(0).randbytes(3000).hex())
    assert load(rows, begin="TRUNCATE t").error["context"].startswith("COPY t, line 2501")


@pytest.fixture
def guarded_index(conn, connect):
    """Makes a role that may load t, but not call the function in its index. Returns its name."""
    role = f"{connect.schema}_loader"
    conn.execute(f"""
        CREATE ROLE {role}; CREATE TABLE t (a int); GRANT ALL ON t TO {role};
        CREATE FUNCTION guarded(int) RETURNS int IMMUTABLE STRICT LANGUAGE internal AS 'int4abs';
        CREATE INDEX i ON t USING hash (guarded(a)); REVOKE ALL ON FUNCTION guarded FROM PUBLIC""")
    return role


def test_the_loader_needs_the_right_to_an_indexs_function(load, guarded_index):
    outcome = load([[n] for n in range(3000)], begin=f"TRUNCATE t; SET LOCAL ROLE {guarded_index}")
    assert outcome.error["sqlstate"] == "42501"


def test_a_load_outlives_a_failed_build_and_keeps_its_progress(conn, load, guarded_index):
    """A build runs as the table's owner."""
    conn.execute(f"""
        ALTER TABLE t OWNER TO {guarded_index};
        CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE NOTICE '%', (SELECT (relid::regclass, command, type, tuples_processed)
                               FROM pg_stat_progress_copy WHERE pid = pg_backend_pid());
            RETURN NULL; END $$;
        CREATE TRIGGER report AFTER INSERT ON t EXECUTE FUNCTION report()""")
    outcome = load([[n] for n in range(3000)], begin="TRUNCATE t",
                   config={"enable_seqscan": "off"}, observe="SELECT a FROM t WHERE guarded(a) = 7")
    assert (outcome.methods, outcome.observed) == ({"i": "after the load"}, [(7,)])
    assert outcome.notices[0]["message_primary"] == '(t,"COPY FROM",PIPE,3000)'


def test_a_key_too_long_for_a_btree(conn):
    """Not compared with stock COPY, because the detail holds the row's address."""
    conn.execute("CREATE TABLE t (b text); CREATE INDEX ON t (b); SET pg_haul.min_bytes = 0")
    long_key = random.Random(0).randbytes(2000).hex()
    error = harness.run_copy(conn, "COPY t FROM STDIN", "x\n" * 2000 + f"{long_key}\nx\n").error
    assert harness.last_copy(conn).path == "fast"
    assert "exceeds btree version 4 maximum" in error["message_primary"]
    assert error["context"].startswith("COPY t, line 2001")


@pytest.mark.parametrize("ending", ["duplicate", "bad value", "failed build", "success"])
def test_a_transaction_goes_on_after_a_load_is_rolled_back(conn, amcheck, ending):
    conn.execute("CREATE TABLE t (a int PRIMARY KEY, b int); CREATE INDEX ON t (b);"
                 "CREATE INDEX ON t USING hash ((10 / (b + 1)));"
                 "SET maintenance_work_mem = '1MB'; SET pg_haul.min_bytes = 0;"
                 "SET enable_seqscan = off")
    good = "".join(f"{a}\t{b}\n" for a, b in distinct_rows(random.Random(0)))
    last = {"duplicate": "0\t0\n", "bad value": "x\t0\n", "failed build": "-1\t-1\n", "success": ""}

    conn.execute("BEGIN; TRUNCATE t; SAVEPOINT s")
    outcome = harness.run_copy(conn, "COPY t FROM STDIN", good + last[ending])
    assert (outcome.error is None) == (ending == "success")
    conn.execute("ROLLBACK TO s")
    assert conn.execute("SELECT count(*) FROM t WHERE 10 / (b + 1) = 0").fetchone() == (0,)
    harness.copy_in(conn, "COPY t FROM STDIN", good)
    conn.execute("COMMIT")

    assert harness.last_copy(conn).path == "fast"
    assert conn.execute("SELECT count(*) FROM t WHERE 10 / (b + 1) = 0").fetchone() == (ROWS - 10,)
    amcheck(conn)
    with pytest.raises(psycopg.errors.UniqueViolation):
        conn.execute("INSERT INTO t VALUES (5, 5)")
