"""Every kind of copy of a cluster ends with the loaded rows, and none of them has pg_haul."""

import dataclasses
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from harness import Cluster, copy_in, last_copy, settings
from loads import (BAD_ROW, COLUMNS, DRAWN, FAST, NAMES, ONE_PASS, SORTED, Load, OpenCopy, btrees,
                   check_btrees, check_storage, contents, drawn_in_bulk, index_methods, key_methods,
                   partitioned, prepared, referring, wait_for)

KEY = ", PRIMARY KEY (load, n)"
TABLES = ("plain", "indexed", "frozen", "rebuilt", "parted", "numbered", "child")
SCHEMA = f"""CREATE TABLE plain ({COLUMNS}); CREATE TABLE indexed ({COLUMNS} {KEY});
             CREATE TABLE frozen ({COLUMNS}); CREATE TABLE rebuilt ({COLUMNS} {KEY});
             {partitioned('parted', KEY)}; CREATE TABLE numbered ({COLUMNS} {DRAWN});
             {btrees('indexed')}; {btrees('rebuilt')}; {btrees('parted')};
             {referring('child', 3000)}"""
LOCKS = "SELECT array_agg(xmax::text ORDER BY n) FROM parent"
DRAWN_VALUES = "SELECT md5(string_agg(concat(load, n, id, token), '' ORDER BY id)) FROM numbered"


def load_every_way(conn, load, number):
    """Commits load `number` to every table, among loads that come to nothing."""
    for table in ("plain", "indexed", "parted"):
        with conn.transaction():
            with pytest.raises(psycopg.DataError), conn.transaction():
                copy_in(conn, f"COPY {table} FROM STDIN", load.data(-1) + BAD_ROW)
            was_empty = value(conn, "SELECT pg_relation_size('parted_0') = 0") and table == "parted"
            load.into(conn, table, number)
            assert index_methods(conn) == (
                set() if table == "plain" else {ONE_PASS if was_empty else SORTED})
    load.into(conn, "child", number)
    assert key_methods(conn) == {"in bulk"}
    load.into(conn, "numbered", number)
    assert drawn_in_bulk(conn) == {"id", "token"}
    with conn.transaction(force_rollback=True):
        load.into(conn, "plain", -2)
    for table, options in (("frozen", "(FREEZE)"), ("rebuilt", "")):
        with conn.transaction():
            conn.execute(f"TRUNCATE {table}")
            load.into(conn, table, number, options)
            assert index_methods(conn) == (set() if table == "frozen" else {ONE_PASS})


def expected(load, last):
    return {table: load.contents([last] if table in ("frozen", "rebuilt") else range(1, last + 1))
            for table in TABLES}


def found(conn):
    return {table: contents(conn, table) for table in TABLES}


def value(conn, query):
    return conn.execute(query).fetchone()[0]


@pytest.fixture(scope="module")
def world(installation):
    """A primary that takes load 1, a base backup, load 2, a restore point and load 3."""
    bindir = subprocess.check_output([installation.pg_config, "--bindir"], text=True).strip()
    with ExitStack() as stack:
        def stock_cluster(config=None):
            cluster = Cluster(installation, config, preload=False, initdb=False)
            cluster.installation = dataclasses.replace(installation, bindir=Path(bindir))
            stack.callback(cluster.destroy)
            return cluster

        def from_backup(signal_file, config):
            cluster = stock_cluster(config)
            subprocess.run(["cp", "-a", primary.folder / "base", cluster.datadir], check=True)
            (cluster.datadir / signal_file).touch()
            cluster.start()
            return cluster

        primary = Cluster(installation, {
            "wal_level": "logical", "archive_mode": "on", "wal_keep_size": "1GB",
            "archive_command": "cp %p ../%f", "logical_decoding_work_mem": "64kB",
            "wal_consistency_checking": "heap, heap2, btree, sequence",
            **({"summarize_wal": "on"} if installation.major >= 17 else {})})
        stack.enter_context(primary)
        conn = stack.enter_context(prepared(primary))
        load = Load(conn, 3000)
        conn.execute(f"{SCHEMA}; CREATE PUBLICATION leaves FOR ALL TABLES")
        conn.execute("CREATE PUBLICATION roots FOR ALL TABLES WITH (publish_via_partition_root)")
        for slot in ("leaves", "roots"):
            conn.execute(f"SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')")
        load_every_way(conn, load, 1)
        primary.run("pg_basebackup", "-D", "base", "-c", "fast", "-N", as_server=True)
        standby = from_backup("standby.signal", {"primary_conninfo": primary.dsn()})
        load_every_way(conn, load, 2)
        conn.execute("SELECT pg_create_restore_point('second')")
        load_every_way(conn, load, 3)
        assert found(conn) == expected(load, 3)
        yield SimpleNamespace(primary=primary, conn=conn, load=load, standby=standby,
                              stock_cluster=stock_cluster, from_backup=from_backup)


def await_replay(world, conn):
    end = value(world.conn, "SELECT pg_current_wal_lsn()")
    wait_for(lambda: value(conn, f"SELECT pg_last_wal_replay_lsn() >= '{end}'"), "replay")


def test_a_streaming_standby_has_the_same_rows(world):
    with world.standby.connect() as conn:
        await_replay(world, conn)
        assert found(conn) == expected(world.load, 3)
        assert value(conn, DRAWN_VALUES) == value(world.conn, DRAWN_VALUES)
        assert value(conn, LOCKS) == value(world.conn, LOCKS) and "0" not in value(conn, LOCKS)
        assert value(conn, "SELECT bool_and(all_frozen) FROM pg_visibility_map('frozen')") == value(
            world.conn, "SELECT bool_and(all_frozen) FROM pg_visibility_map('frozen')")
        check_btrees(conn)
        conn.execute("SELECT pg_promote()")
        check_storage(conn)
        check_btrees(conn, "bt_index_parent_check")


def test_a_failover_in_the_middle_of_a_load_gives_no_number_twice(world):
    """The highest number that is committed lies beyond ranges of a load that never commits."""
    standby = world.from_backup("standby.signal", {"primary_conninfo": world.primary.dsn()})
    last = "SELECT last_value FROM numbered_id_seq"
    before = value(world.conn, last)
    with standby.connect() as conn, world.primary.connect(options=FAST) as loader:
        copy = OpenCopy(loader, f"COPY numbered {NAMES} FROM STDIN")
        copy.send(world.load.data(4))
        wait_for(lambda: value(world.conn, last) > before + world.load.rows / 2, "the load")
        given = value(world.conn, "SELECT nextval('numbered_id_seq'), "
                                  "pg_logical_emit_message(true, 'so that the commit waits', '')")
        await_replay(world, conn)
        conn.execute("SELECT pg_promote()")
        assert value(conn, "SELECT nextval('numbered_id_seq')") > given
        copy.send(BAD_ROW)
        assert copy.finish() == "22P02" and drawn_in_bulk(loader) == {"id", "token"}


def test_a_point_in_time_restore_stops_between_loads(world):
    last = value(world.conn, "SELECT pg_walfile_name(pg_switch_wal())")
    archived = f"SELECT last_archived_wal >= '{last}' FROM pg_stat_archiver"
    wait_for(lambda: value(world.conn, archived), "the archiver")
    restored = world.from_backup("recovery.signal", {
        "restore_command": f"cp {world.primary.folder}/%f %p", "recovery_target_name": "second",
        "recovery_target_action": "promote"})
    with restored.connect() as conn:
        wait_for(lambda: not value(conn, "SELECT pg_is_in_recovery()"), "the end of recovery")
        assert found(conn) == expected(world.load, 2)
        check_storage(conn)


def test_an_incremental_backup_misses_no_page(world, major):
    if major < 17:
        pytest.skip("incremental backups came with PostgreSQL 17")
    world.primary.run("pg_basebackup", "-D", "increment", "-c", "fast", "-N",
                      "--incremental=base/backup_manifest", as_server=True)
    combined = world.stock_cluster()
    world.primary.run("pg_combinebackup", "-N", "-o", combined.datadir, "base", "increment",
                      as_server=True)
    combined.start()
    with combined.connect() as conn:
        assert found(conn) == expected(world.load, 3)
        check_storage(conn)


@pytest.mark.parametrize("publication, streaming", [("leaves", "off"), ("roots", "on")])
def test_a_logical_subscriber_gets_every_row(world, new_cluster, publication, streaming):
    with new_cluster(preload=False).connect() as conn:
        conn.execute(SCHEMA)
        conn.execute(f"""CREATE SUBSCRIPTION {publication} CONNECTION '{world.primary.dsn()}'
                         PUBLICATION {publication}
                         WITH (create_slot = false, copy_data = false, streaming = {streaming})""")
        wait_for(lambda: value(conn, "SELECT count(*) > 0 FROM rebuilt WHERE load = 3"),
                 "the subscriber's last transaction")
        assert value(conn, DRAWN_VALUES) == value(world.conn, DRAWN_VALUES)
        assert found(conn) == expected(world.load, 3)


@pytest.mark.parametrize("table", ["plain", "indexed", "parted", "numbered", "child"])
@pytest.mark.parametrize("chunk_bytes", [512, 1 << 20])
def test_decoding_shows_stock_changes_for_toasted_and_plain_rows(world, table, chunk_bytes):
    world.conn.execute("DROP SCHEMA IF EXISTS decoded CASCADE; CREATE SCHEMA decoded")
    changes = {}
    with settings(world.conn, {"search_path": "decoded", "pg_haul.chunk_bytes": chunk_bytes}):
        world.conn.execute(f"{SCHEMA}; ALTER TABLE numbered DROP token")
        world.conn.execute("SELECT pg_create_logical_replication_slot('s', 'test_decoding', true)")
        for enabled in ("off", "on"):
            with settings(world.conn, {"pg_haul.enabled": enabled}):
                copy_in(world.conn, f"COPY {table} {NAMES} FROM STDIN", world.load.data(1))
            path = last_copy(world.conn).path
            world.conn.execute(f"TRUNCATE {table} RESTART IDENTITY")
            changes[path] = sorted(row for row, in world.conn.execute(
                "SELECT data FROM pg_logical_slot_get_changes('s', NULL, NULL) "
                "WHERE data LIKE 'table decoded.%INSERT%'"))
        world.conn.execute("SELECT pg_drop_replication_slot('s')")
    world.conn.execute("DROP SCHEMA decoded CASCADE")
    assert len(changes["fast"]) == world.load.rows
    assert changes["fast"] == changes["stock"]
