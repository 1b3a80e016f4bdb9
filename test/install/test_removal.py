"""Neither the tables that pg_haul loaded nor the WAL that it wrote need it afterwards."""

import re

import psycopg
import pytest

from harness import Cluster, make
from safety.loads import COLUMNS, FAST, JUDGES, Load, check_storage, contents, partitioned

TABLES = ("plain", "indexed", "parted", "frozen")


def fill(conn, load):
    for extension in JUDGES:
        conn.execute(f"CREATE EXTENSION {extension}")
    conn.execute(f"""CREATE TABLE plain ({COLUMNS});
                     CREATE TABLE indexed ({COLUMNS}, PRIMARY KEY (n, load));
                     CREATE TABLE trial ({COLUMNS}) USING haul_blackhole;
                     {partitioned("parted")}""")
    for table in ("plain", "indexed", "parted"):
        load.into(conn, table, 1)
    with conn.transaction():
        conn.execute(f"CREATE TABLE frozen ({COLUMNS})")
        load.into(conn, "frozen", 1, "(FREEZE)")


def drop_extension(conn):
    with pytest.raises(psycopg.errors.DependentObjectsStillExist, match="table trial"):
        conn.execute("DROP EXTENSION pg_haul")
    conn.execute("DROP TABLE trial; DROP EXTENSION pg_haul")


def check(conn, load):
    assert {table: contents(conn, table) for table in TABLES} == dict.fromkeys(
        TABLES, load.contents([1]))


def our_files(installation):
    """The server itself may lie in a folder that is named after pg_haul."""
    return [path for path in installation.root.rglob("*pg_haul*")
            if path not in installation.bindir.parents]


def test_tables_are_whole_after_a_crash_and_recovery_without_pg_haul(own_installation):
    """One database drops the extension first. The other forgets to until the files are gone."""
    with Cluster(own_installation, {"bgwriter_lru_maxpages": 0}) as cluster:
        with cluster.connect(options=FAST) as conn:
            conn.execute("CREATE DATABASE forgetful")
            load = Load(conn, 3000)
            before, = conn.execute("SELECT pg_current_wal_insert_lsn()::text").fetchone()
            fill(conn, load)
            drop_extension(conn)
        with cluster.connect("forgetful", options=FAST) as conn:
            fill(conn, load)
        cluster.crash()

        assert our_files(own_installation)
        make("uninstall", f"DESTDIR={own_installation.root}")
        assert our_files(own_installation) == []
        cluster.start({"shared_preload_libraries": ""})

        with cluster.connect() as conn:
            redo = re.search(r"redo starts at (\S+)", cluster.log())[1]
            assert conn.execute("SELECT %s::pg_lsn <= %s::pg_lsn", (redo, before)).fetchone()[0]
            check(conn, load)
            check_storage(conn)
            assert conn.execute("SELECT to_regnamespace('haul')").fetchone() == (None,)
        assert cluster.run("pg_dump", "--table=plain").stdout.count("\n1\t") == load.rows
        with cluster.connect("forgetful") as conn:
            check(conn, load)
