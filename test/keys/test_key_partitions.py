"""Foreign keys from and to partitioned tables."""

import random

import pytest

from harness import compare
from key_loads import BULK, COPY, ROWS, VIOLATION, methods, proved, reason, refused, text

NOTHING = "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"

SCHEMES = {
    "RANGE (id)": ["FROM (MINVALUE) TO (0)", "FROM (0) TO (7)", "FROM (7) TO (99)"],
    "RANGE (tag, id)": ["FROM ('a', -5) TO ('a', 9)", "FROM ('b', 0) TO ('c', 0)", None],
    "LIST (tag)": ["IN ('a')", "IN ('b', 'z')"],
    "LIST (id)": ["IN (3, -3)", None],
    "HASH (id, tag)": [f"WITH (MODULUS 40, REMAINDER {n})" for n in range(40)],
}


def partition(name, parent, bound, columns, more=""):
    return f"""CREATE TABLE {name} ({columns}) {more}; ALTER TABLE {parent} ATTACH PARTITION {name}
               {f'FOR VALUES {bound}' if bound else 'DEFAULT'};"""


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_key_is_found_in_its_partition_of_the_parent(conn, scheme):
    """The first partition has partitions itself, and all have their columns in another order."""
    columns = "tag text NOT NULL, id int8 NOT NULL"
    conn.execute(
        f"CREATE TABLE parent (id int8, tag text, PRIMARY KEY (id, tag)) PARTITION BY {scheme};"
        + "".join(partition(f"p{n}", "parent", bound, columns, "PARTITION BY HASH (id)" * (n == 0))
                  for n, bound in enumerate(SCHEMES[scheme]))
        + "".join(partition(f"q{n}", "p0", f"WITH (MODULUS 2, REMAINDER {n})", columns)
                  for n in range(2))
        + """INSERT INTO parent SELECT *
                 FROM generate_series(-50, 50) AS id, unnest('{a,b}'::text[]) AS tag;
             CREATE TABLE t (id int4, tag varchar, FOREIGN KEY (id, tag) REFERENCES parent)""")
    rng = random.Random(scheme)
    rows = [(rng.randint(-50, 50), rng.choice("ab")) for _ in range(400)]
    proved(conn, rows)
    assert "(500, c)" in refused(conn, rows + [(500, "c"), (60, "a")])


def test_a_parent_without_partitions_has_no_key(conn):
    conn.execute("""CREATE TABLE parent (id int PRIMARY KEY) PARTITION BY RANGE (id);
                    CREATE TABLE t (key int REFERENCES parent)""")
    assert "(2)" in refused(conn, [None, 2, 1])


def test_a_key_that_cannot_be_routed_is_looked_up_once_by_the_server(conn):
    conn.execute("""CREATE TABLE parent (id timestamp PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE p PARTITION OF parent DEFAULT; INSERT INTO parent VALUES ('2020-01-01');
        CREATE TABLE t (key date REFERENCES parent)""")
    assert methods(compare(conn, COPY, text(["2020-01-01"] * 9)).steps) == {BULK: 9, ROWS: 1}


@pytest.fixture
def children(conn):
    """Three partitions of t by k, and a page of rows for each. The last has other columns."""
    conn.execute(f"""{NOTHING}; CREATE TABLE parent (id int PRIMARY KEY);
        INSERT INTO parent SELECT generate_series(0, 99);
        CREATE TABLE t (k int, key int REFERENCES parent, other int) PARTITION BY LIST (k);
        CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
        CREATE TABLE t2 (gone text, other int, key int, k int); ALTER TABLE t2 DROP gone;
        ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2)""")
    return [(n % 3, n % 100, n % 7) for n in range(450)]


def test_partitions_share_a_key_and_may_have_their_own(conn, children):
    conn.execute("ALTER TABLE t2 ADD FOREIGN KEY (other) REFERENCES parent")
    assert methods(proved(conn, children + [(0, 0, 500)]).steps) == {BULK: 451 + 150}
    assert "(other)=(500)" in refused(conn, children + [(2, 0, 500)])


def test_the_error_names_the_partition_of_the_first_bad_line(conn, children):
    """The first bad row's partition gets few rows, and is the last to write them."""
    many = [(0, n % 100, 0) for n in range(9000)]
    bad = [(0, 100 + n * 7 % 900, 0) for n in range(900)]
    outcome = compare(conn, COPY, text([(0, 0, 0), (2, 700, 0)] + many + bad + many))
    assert (outcome.error["sqlstate"], outcome.error["table_name"]) == (VIOLATION, "t2")


def test_a_load_into_one_partition(conn, children):
    outcome = compare(conn, "COPY t2 (k, key) FROM STDIN", text([(2, 5), (2, 6)]))
    assert methods(outcome.steps) == {BULK: 2}


def test_a_partitioned_table_that_refers_to_itself(conn):
    conn.execute("CREATE TABLE t (id int PRIMARY KEY, boss int) PARTITION BY HASH (id);" + "".join(
        f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER {n});"
        for n in range(3)) + "ALTER TABLE t ADD FOREIGN KEY (boss) REFERENCES t")
    rows = [(n, 449 - n) for n in range(450)]
    proved(conn, rows)
    assert "(-1)" in refused(conn, rows + [(450, -1)])


@pytest.mark.parametrize("bad_line", [None, 5, 250])
def test_a_late_partitions_trigger_has_the_server_check_the_earlier_rows(conn, children, bad_line):
    conn.execute("CREATE TRIGGER r AFTER INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION nothing()")
    rows = [(n // 150, 500 if n == bad_line else n % 100, 0) for n in range(300)]
    outcome = compare(conn, COPY, text(rows), begin="TRUNCATE t; INSERT INTO t VALUES (0, 1, 1)")
    assert (outcome.error is None) == (bad_line is None)
    assert set(methods(outcome.steps)) == {ROWS} and "AFTER ROW" in reason(outcome.steps)
    assert outcome.error or methods(outcome.steps) == {ROWS: 300}


@pytest.mark.parametrize("last", ["(2, 1)", "(2, 700)", "(0, 700)"])
def test_an_insert_whose_last_rows_the_server_stores(conn, children, last):
    conn.execute(f"""
        CREATE FUNCTION same() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER b BEFORE INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION same();
        CREATE TABLE source AS SELECT 0 AS k, n % 100 AS key FROM generate_series(1, 3000) AS n;
        INSERT INTO source VALUES {last}, (1, 1), {last}""")
    outcome = compare(conn, "INSERT INTO t TABLE source", path=None)
    assert (outcome.error is None) == ("700" not in last)
    assert "later rows" in reason(outcome.steps)
