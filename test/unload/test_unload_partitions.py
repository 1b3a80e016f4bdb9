"""COPY of a partitioned table, which came with PostgreSQL 19."""

import pytest

import harness
from unloading import FORMATS, SMALL_JOBS, same_as_stock


@pytest.fixture(autouse=True)
def table(conn, major):
    """Its partitions have other orders of columns, dropped and added ones, and TOAST tables."""
    if major < 19:
        pytest.skip("COPY reads a partitioned table since PostgreSQL 19")
    conn.execute("""
        CREATE TABLE t (gone int, a int, b text, p point) PARTITION BY RANGE (a);
        ALTER TABLE t DROP gone;
        CREATE TABLE middle PARTITION OF t FOR VALUES FROM (1000) TO (2000) PARTITION BY HASH (a);
        CREATE TABLE even PARTITION OF middle FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd (p point, dropped text, b text, a int); ALTER TABLE odd DROP dropped;
        ALTER TABLE middle ATTACH PARTITION odd FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE empty PARTITION OF t FOR VALUES FROM (-9) TO (0);
        CREATE TABLE rest PARTITION OF t DEFAULT;
        ALTER TABLE t ALTER b SET STORAGE EXTERNAL;
        INSERT INTO t SELECT n, repeat(n::text, CASE WHEN n % 400 < 2 THEN 3000 ELSE 1 END),
                             point(n, 0)
        FROM generate_series(1, 3000) AS n;
        ALTER TABLE t ADD added date DEFAULT '2020-01-01'""")


@pytest.mark.parametrize("name", [*FORMATS, "json, FORCE_ARRAY", "csv, HEADER"])
def test_each_partition_is_written_in_the_tables_columns(conn, name):
    assert same_as_stock(conn, f"COPY t TO STDOUT (FORMAT {name})").rows == 3000
    ours = same_as_stock(conn, f"COPY t (added, b, a) TO STDOUT (FORMAT {name})", SMALL_JOBS)
    assert ours.report.deferred_values == 0 and ours.report.threads > 0
    assert same_as_stock(conn, f"COPY middle TO STDOUT (FORMAT {name})").rows == 1000


def test_a_partition_of_another_access_method_and_a_table_without_any(conn):
    conn.execute("""ALTER TABLE empty SET ACCESS METHOD haul_blackhole;
                    CREATE TABLE bare (a int) PARTITION BY LIST (a)""")
    assert same_as_stock(conn, "COPY t TO STDOUT").rows == 3000
    assert same_as_stock(conn, "COPY bare TO STDOUT (HEADER)").data == b"a\n"


def test_a_foreign_partition_is_refused(conn):
    conn.execute("""CREATE FOREIGN DATA WRAPPER partition_wrapper;
                    CREATE SERVER partition_server FOREIGN DATA WRAPPER partition_wrapper;
                    CREATE FOREIGN TABLE far PARTITION OF t FOR VALUES FROM (-99) TO (-9)
                    SERVER partition_server""")
    ours = same_as_stock(conn, "COPY t TO STDOUT (DELIMITER 'ab')", fails=True)
    assert ours.error["sqlstate"] == "42809"
    conn.execute("DROP FOREIGN DATA WRAPPER partition_wrapper CASCADE")


def test_only_the_tables_own_rights_and_policies_count(conn):
    conn.execute("GRANT SELECT (a) ON t TO pg_monitor")
    with harness.settings(conn, {"role": "pg_monitor"}):
        assert same_as_stock(conn, "COPY t (a) TO STDOUT").rows == 3000
        same_as_stock(conn, "COPY t TO STDOUT", fails=True)
    conn.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (a % 3 = 0)")
    with harness.settings(conn, {"role": "pg_monitor"}):
        assert same_as_stock(conn, "COPY t (a) TO STDOUT").rows == 1000


def test_every_partition_stays_locked(conn):
    with conn.transaction():
        conn.execute("COPY t TO PROGRAM 'cat >/dev/null'")
        locked = {name for name, in conn.execute(
            "SELECT relation::regclass::text FROM pg_locks WHERE pid = pg_backend_pid()")}
    assert locked >= {"t", "middle", "even", "odd", "empty", "rest"}
    assert harness.last_copy(conn).path == "fast"
