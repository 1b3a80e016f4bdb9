"""pg_haul restore must make the database that pg_restore makes, or refuse."""

import os
import re
import shutil

import pytest

import harness
from restores import SHOP, Database, is_unfinished
from sites import DATA, FAILED, REFUSED, USAGE


@pytest.fixture
def plain_server(installation):
    with harness.Cluster(installation, preload=False) as cluster:
        yield cluster


# ---- The result ----

@pytest.mark.parametrize("extension", [True, False])
def test_the_result_is_pg_restores_and_analyzed(request, awkward, extension):
    target = Database(request.getfixturevalue("own_server" if extension else "plain_server"))
    tables, messages = target.restore(awkward.archive, "-j1" if extension else "-j3")
    assert target.contents() == awkward.contents
    assert "warning" not in messages
    assert tables["public.orders"]["rows"] == 4000
    assert target.sql("SELECT relname FROM pg_class WHERE relkind IN ('r', 'm', 'p')"
                      " AND oid >= 16384 AND reltuples < 0") == [("unfilled",)]
    assert target.sql("SELECT count(*) FROM pg_stats_ext") == [(1,)]
    assert target.sql("SELECT count(*) FROM pg_stats WHERE tablename LIKE '%looked_up%'") == [(1,)]

    first = {name: (line["indexes_first"], line["foreign_keys_first"])
             for name, line in tables.items()}
    if not extension:
        assert set(first.values()) == {(0, 0)}
        return
    assert first["public.orders"] == (2, 2) and first["public.measure_low"] == (1, 0)
    assert first["public.hen"][1] + first["public.egg"][1] == 1
    for doubtful in "public.orphan", "public.a_indexed", "public.booking", "guarded.child":
        assert first[doubtful] == (0, 0)


def test_rows_are_frozen_and_no_parent_row_is_locked(own_server, shop):
    """The server itself checks one row for each key, and locks that row's parent."""
    target = Database(own_server)
    target.restore(shop.archive)
    assert target.sql("SELECT relallvisible = relpages AND relpages > 9 FROM pg_class"
                      " WHERE relname = 'orders'") == [(True,)]
    assert target.sql("SELECT count(*) < 3 FROM customer WHERE xmax::text <> '0'") == [(True,)]


@pytest.mark.parametrize("options", [
    "-Fc -Z0", "-Fc -Zlz4", "-Fc -Zzstd", "-Fd", "-Fd -Z0", "-Fd -Zlz4", "-Fd -Zzstd",
    "-Fc --quote-all-identifiers", "-Fc --rows-per-insert=7"])
def test_every_form_of_archive_is_read(own_server, shop, folder, options):
    if method := re.search("lz4|zstd", options):
        tried = own_server.run("pg_dump", "-Z", method[0], "-Fc", "-s", check=False, text=False)
        if tried.returncode:
            pytest.skip(f"this pg_dump lacks {method[0]}")
    target = Database(own_server)
    tables, _ = target.restore(shop.database.dump(folder, *options.split()))
    assert target.contents() == shop.contents
    assert tables["public.orders"]["rows"] == 4000
    assert tables["public.orders"]["foreign_keys_first"] == (0 if "insert" in options else 2)


def test_an_archive_that_was_written_to_a_pipe_is_read(own_server, shop, folder):
    (folder / "piped").write_bytes(
        own_server.run("pg_dump", "-Fc", dbname=shop.database.name, text=False).stdout)
    target = Database(own_server)
    target.restore(folder / "piped")
    assert target.contents() == shop.contents


def test_an_archive_that_was_appended_to_an_empty_file_is_read(own_server, shop, folder):
    """Where pg_dump means to rewrite its table of contents, it then adds a second one."""
    with open(folder / "appended", "ab") as file:
        own_server.run("pg_dump", "-Fc", dbname=shop.database.name, capture_output=False,
                       stdout=file)
    target = Database(own_server)
    target.restore(folder / "appended")
    assert target.contents() == shop.contents


def test_an_unpacked_tar_archive_is_read(own_server, shop, folder):
    shutil.unpack_archive(shop.database.dump(folder, "-Ft"), folder / "unpacked", "tar")
    target = Database(own_server)
    target.restore(folder / "unpacked")
    assert target.contents() == shop.contents


@pytest.mark.long
def test_many_large_objects_fit_in_the_table_of_locks(new_cluster, folder):
    cluster = new_cluster({"max_connections": "40", "max_locks_per_transaction": "10"})
    source = Database(cluster, "SELECT count(lo_create(0)) FROM generate_series(1, 12000)")
    target = Database(cluster)
    target.restore(source.dump(folder, "-Fc", "-Z0"), "-j12")
    assert target.sql("SELECT count(*) FROM pg_largeobject_metadata") == [(12000,)]


def test_rows_may_go_through_the_root_of_their_partitions(own_server, awkward, folder):
    target = Database(own_server)
    tables, _ = target.restore(awkward.database.dump(folder, "-Fc", "--load-via-partition-root"))
    assert target.contents() == awkward.contents
    assert tables["public.measure_low"]["indexes_first"] == 0


def test_an_archive_keeps_its_encoding_and_tablespaces(own_server, folder):
    with own_server.connect(options="-c allow_in_place_tablespaces=on") as conn:
        conn.execute("CREATE TABLESPACE restore_space LOCATION ''")
    source = Database(own_server, """
        CREATE TABLE "é" (a text PRIMARY KEY USING INDEX TABLESPACE restore_space, b int UNIQUE);
        CREATE TABLE other (a text PRIMARY KEY REFERENCES "é") TABLESPACE restore_space;
        INSERT INTO "é" VALUES ('ü')""", "ENCODING 'LATIN1'")
    archive, target = source.dump(folder), Database(own_server)
    target.restore(archive)
    assert target.contents() == Database(own_server).pg_restore(archive).contents()


@pytest.mark.parametrize("options", ["-t customer -t hen", "-n guarded -O -x"])
def test_options_select_what_they_do_in_pg_restore(own_server, awkward, options):
    target, expected = (Database(own_server, "CREATE SCHEMA guarded") for _ in range(2))
    target.restore(awkward.archive, *options.split())
    assert target.contents() == expected.pg_restore(awkward.archive, *options.split()).contents()


def test_an_archive_of_data_alone_adds_to_the_tables(own_server, shop, folder):
    schema = shop.database.dump(folder, "-Fc", "-s", "-n", "public", "--no-comments")
    target = Database(own_server).pg_restore(schema, "-n", "public")
    target.sql("INSERT INTO region VALUES (9, 'kept')")
    target.restore(shop.database.dump(folder, "-Fc", "--data-only"))
    assert target.sql("DELETE FROM region WHERE id = 9 RETURNING name") == [("kept",)]
    assert target.contents() == shop.contents


def test_an_ordinary_role_can_restore_the_schema_public(own_server, shop, folder):
    target = Database(own_server, options="OWNER restore_owner")
    archive = shop.database.dump(folder, "-Fc", "-n", "public")
    assert "--no-owner" in target.restore(archive, "-U", "restore_owner", status=FAILED)[1]
    target.restore(archive, "-U", "restore_owner", "--no-owner")
    assert target.sql("SELECT count(*) FROM orders") == [(4000,)]


# ---- Refusals ----

@pytest.mark.parametrize("existing", [
    "CREATE TABLE remark (kept int)", "CREATE FUNCTION looked_up(int) RETURNS int RETURN 1"])
def test_existing_objects_are_refused_unless_they_are_to_be_dropped(own_server, awkward, existing):
    target = Database(own_server, existing)
    before = target.contents()
    for options in [], ["--resume"]:
        assert "already has 1 of" in target.restore(awkward.archive, *options, status=REFUSED)[1]
    assert target.contents() == before
    for _ in range(2):
        assert "warning" not in target.restore(awkward.archive, "--clean", "--if-exists")[1]
    assert target.contents() == awkward.contents


def test_clean_keeps_everything_if_another_object_needs_a_table(own_server, shop):
    target = Database(own_server, SHOP + "CREATE VIEW mine AS TABLE region")
    before = target.contents()
    assert "view public.mine depends" in target.restore(shop.archive, "--clean", status=FAILED)[1]
    assert target.contents() == before


def test_clean_leaves_the_slot_of_a_subscription(installation, folder):
    with harness.Cluster(installation, {"wal_level": "logical"}) as cluster:
        target = Database(cluster, "SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        target.sql(f"CREATE SUBSCRIPTION s CONNECTION '{cluster.dsn(target.name)}' PUBLICATION p"
                   " WITH (connect = false)")
        assert "leaves the slot" in target.restore(target.dump(folder), "--clean", "--if-exists")[1]
        assert target.sql("SELECT slot_name FROM pg_replication_slots") == [("s",)]
        assert target.sql("SELECT subslotname FROM pg_subscription") == [("s",)]


def test_bad_arguments_change_nothing(own_server, shop, folder):
    target = Database(own_server)
    before = target.contents()
    whole = shop.archive.read_bytes()
    for length in 3, 30, 900:
        (folder / "cut").write_bytes(whole[:length])
        target.restore(folder / "cut", status=DATA)
    assert "psql" in target.restore(shop.database.dump(folder, "-Fp"), status=DATA)[1]
    assert "--pg-bindir" in target.restore(shop.archive, "--pg-bindir", folder, status=FAILED)[1]
    target.restore(shop.archive, "-t", "public.orders", status=REFUSED)
    target.restore(shop.archive, "--if-exists", status=USAGE)
    target.restore(shop.archive, "-j0", status=USAGE)
    assert target.contents() == before


@pytest.mark.parametrize("options, damage, message", [
    ("-Z0", lambda rows: rows[:rows.index(b"\n", 9000) + 1], "end too early"),
    ("-Z0 --inserts", lambda rows: rows[:rows.index(b"\n", 9000) + 1], "end too early"),
    ("-Z1", lambda rows: rows[:9000], "gzip"),
    ("-Z0", lambda rows: rows.replace(b"\n7\t8\t", b"\n7\t800\t"), "orders_customer_fkey"),
    ("-Z0", lambda rows: rows.replace(b"\n7\t8\t", b"\n6\t8\t"), "orders_pkey")])
def test_damaged_rows_are_never_taken_for_whole(own_server, shop, folder, options, damage, message):
    archive = shop.database.dump(folder, "-Fd", *options.split())
    orders = max(archive.glob("[0-9]*.dat*"), key=os.path.getsize)
    whole = orders.read_bytes()
    orders.write_bytes(damage(whole))
    target = Database(own_server)
    messages = target.restore(archive, status=DATA)[1]
    assert message in messages and "--resume" in messages
    assert target.sql("SELECT count(*) FROM orders") == [(0,)]
    orders.write_bytes(whole)
    target.restore(archive, "--resume")
    assert target.contents() == shop.contents


@pytest.mark.parametrize("pattern", ["blobs*.toc*", "blob_7001.dat.gz"])
def test_an_emptied_file_of_large_objects_is_refused(own_server, shop, folder, pattern):
    archive = shop.database.dump(folder, "-Fd")
    next(archive.glob(pattern)).write_bytes(b"")
    Database(own_server).restore(archive, status=DATA)


def test_data_alone_is_never_added_twice_and_the_journal_is_not_published(own_server, folder):
    tables = "CREATE TABLE a (n int); CREATE TABLE b (n int);"
    source = Database(own_server, tables + "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
    archive = source.dump(folder, "-Fc", "--data-only")
    target = Database(own_server, tables + "ALTER TABLE b ADD CONSTRAINT c CHECK (n > 1);"
                      "CREATE PUBLICATION everything FOR ALL TABLES")
    assert "needs CREATE" in target.restore(archive, "-U", "restore_owner", status=FAILED)[1]
    target.restore(archive, status=DATA)
    assert is_unfinished(target)
    assert target.sql("SELECT tablename FROM pg_publication_tables ORDER BY 1") == [("a",), ("b",)]
    target.sql("ALTER TABLE b DROP CONSTRAINT c")
    assert "second time" in target.restore(archive, "--clean", status=REFUSED)[1]
    target.restore(archive, "--resume")
    assert "no unfinished run" in target.restore(archive, "--resume", status=REFUSED)[1]
    assert target.sql("TABLE a UNION ALL TABLE b") == [(1,), (1,)]


def test_a_failure_after_the_drops_of_clean_says_so_and_can_be_resumed(own_server, folder):
    target = Database(own_server, "CREATE ROLE gone; CREATE TABLE t AS SELECT 1 AS n;"
                      "ALTER TABLE t OWNER TO gone")
    archive = target.dump(folder)
    target.sql("ALTER TABLE t OWNER TO postgres; DROP ROLE gone")
    assert "old objects are dropped" in target.restore(archive, "--clean", status=FAILED)[1]
    target.restore(archive, "--resume", "--no-owner")
    assert target.sql("TABLE t") == [(1,)]


def test_resume_keeps_rows_that_others_have_written(own_server, folder):
    archive = Database(own_server, "CREATE TABLE t AS SELECT 1 AS n").dump(folder, "-Fd", "-Z0")
    next(archive.glob("[0-9]*.dat")).write_bytes(b"")
    target = Database(own_server)
    target.restore(archive, status=DATA)
    target.sql("INSERT INTO t VALUES (42)")
    assert "rows from elsewhere" in target.restore(archive, "--resume", status=REFUSED)[1]
    assert target.sql("TABLE t") == [(42,)]
