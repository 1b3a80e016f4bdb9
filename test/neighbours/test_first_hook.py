"""pg_haul beside an extension that has to be loaded first, and takes COPY in its own hook."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, copy_in, last_copy, make


@pytest.fixture
def build_as(folder):
    def build(name):
        library = folder / f"{name}.so"
        subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-D_GNU_SOURCE",
                        *make("print-SERVER_CPPFLAGS").split(), "-o", library,
                        Path(__file__).with_name("first_hook.c")], cwd=ROOT, check=True)
        return library

    return build


@pytest.mark.parametrize("order", ["pg_haul, {}", "{}, pg_haul", "pg_haul, pg_stat_statements, {}"])
def test_citus_keeps_its_tables_and_the_others_are_fast(build_as, new_cluster, order):
    cluster = new_cluster({"shared_preload_libraries": order.format(build_as("citus"))})
    conn = cluster.connect()
    conn.execute("""CREATE EXTENSION pg_haul;
                    CREATE TABLE shell (a int); CREATE TABLE shard (a int);
                    SET allow_system_table_mods = on; CREATE TABLE pg_catalog.pg_dist_partition
                    AS SELECT 'shell'::regclass AS logicalrelid""")
    copy_in(conn, "COPY shard FROM STDIN", "1\n")
    assert last_copy(conn).path == "fast"
    copy_in(conn, "COPY shell FROM STDIN", "2\n")
    assert last_copy(conn).reason == "Citus or TimescaleDB manages the table"
    assert conn.execute("TABLE shard").fetchall() == [(1,), (2,)]
    assert conn.execute("TABLE shell").fetchall() == []


def test_any_other_such_extension_sees_every_copy(build_as, new_cluster):
    conn = new_cluster({"shared_preload_libraries": f"{build_as('other')}, pg_haul"}).connect()
    conn.execute("CREATE EXTENSION pg_haul; CREATE TABLE shell (a int); CREATE TABLE shard (a int)")
    copy_in(conn, "COPY shell FROM STDIN", "2\n")
    assert last_copy(conn).reason == "loaded behind another extension's hook"
    assert conn.execute("TABLE shard").fetchall() == [(2,)]
