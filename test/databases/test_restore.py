"""pg_haul restore must make the database that pg_restore makes, however it is interrupted."""

import itertools
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

import harness
from sites import CONNECTION, DATA, FAILED, INTERRUPTED, LOCKED, REFUSED, USAGE, wait_for

_numbers = itertools.count()

SHOP = """
CREATE TABLE region (id int PRIMARY KEY, name text UNIQUE);
CREATE TABLE customer (id serial PRIMARY KEY, region int REFERENCES region, note text);
CREATE TABLE orders (id bigint PRIMARY KEY, customer int REFERENCES customer
                     DEFERRABLE INITIALLY DEFERRED, region int REFERENCES region, pad text);
CREATE INDEX ON orders (customer);
INSERT INTO region SELECT i, 'r' || i FROM generate_series(1, 5) i;
INSERT INTO customer (region, note)
    SELECT i % 5 + 1, E'a;\\n''b"\\\\.' FROM generate_series(1, 99) i;
INSERT INTO orders SELECT i, i % 99 + 1, i % 5 + 1, md5(i::text) FROM generate_series(1, 4000) i;
SELECT lo_from_bytea(7001, convert_to(repeat('large', 60000), 'UTF8')), lo_create(7002);
COMMENT ON LARGE OBJECT 7001 IS 'large';
"""

# Each of these would fail, or end differently, if it were loaded through its keys or out of order.
AWKWARD = """
CREATE TABLE hen (id int PRIMARY KEY, egg int);
CREATE TABLE egg (id int PRIMARY KEY, hen int REFERENCES hen, elder int REFERENCES egg);
INSERT INTO hen VALUES (1, 2);
INSERT INTO egg VALUES (2, 1, 3), (3, 1, NULL);
ALTER TABLE hen ADD FOREIGN KEY (egg) REFERENCES egg;

CREATE TABLE orphan (region int, n int);
INSERT INTO orphan VALUES (77, -1);
ALTER TABLE orphan ADD FOREIGN KEY (region) REFERENCES region NOT VALID,
                   ADD CHECK (n > 0) NOT VALID;

CREATE TABLE lookup (n int);
INSERT INTO lookup VALUES (1), (2);
CREATE FUNCTION looked_up(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
DECLARE found int;
BEGIN SELECT n INTO STRICT found FROM public.lookup WHERE n = $1; RETURN found; END
$$;
CREATE TABLE a_indexed (n int, pad text);
INSERT INTO a_indexed SELECT 1, md5(i::text) FROM generate_series(1, 50) i;
CREATE INDEX ON a_indexed (looked_up(n));
CREATE INDEX ON a_indexed (pad) WHERE looked_up(n) > 0;
CREATE TABLE z_checked (n int CHECK (looked_up(n) > 0), pad text);
INSERT INTO z_checked SELECT 2, md5(i::text) FROM generate_series(1, 50) i;

CREATE TABLE z_generated (n int, pad text, found int GENERATED ALWAYS AS (looked_up(n)) STORED);
INSERT INTO z_generated TABLE z_checked;
CREATE DOMAIN known AS int CHECK (looked_up(VALUE) > 0);
CREATE TABLE z_nested (n known[], pad text);
INSERT INTO z_nested SELECT ARRAY[n], pad FROM z_checked;

CREATE TABLE booking (during int4range, seat int UNIQUE DEFERRABLE, tags int[],
                      twice int GENERATED ALWAYS AS (seat * 2) STORED,
                      EXCLUDE USING gist (during WITH &&));
INSERT INTO booking VALUES ('[1,3)', 1, '{1}'), ('[3,5)', 2, '{2}');
CREATE INDEX ON booking USING gin (tags);
CREATE STATISTICS booking_stats ON seat, twice FROM booking;

CREATE TABLE measure (id int PRIMARY KEY, region int REFERENCES region) PARTITION BY RANGE (id);
CREATE TABLE measure_low PARTITION OF measure FOR VALUES FROM (0) TO (50);
CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY, region int REFERENCES region);
CREATE TABLE measure_high PARTITION OF measure DEFAULT;
CREATE TABLE remark (measure int REFERENCES measure);
INSERT INTO measure SELECT i, 1 FROM generate_series(1, 99) i;
INSERT INTO remark VALUES (1), (99);
INSERT INTO scratch VALUES (1, 1);
CREATE TABLE elder (id int PRIMARY KEY);
CREATE TABLE heir (more text) INHERITS (elder);
INSERT INTO elder VALUES (1);
INSERT INTO heir VALUES (1, 'again');
CREATE TABLE no_columns ();
INSERT INTO no_columns DEFAULT VALUES;

CREATE SCHEMA "odd; ""schema";
CREATE TABLE "odd; ""schema"."two
lines; é" ("a WHERE (b" int PRIMARY KEY REFERENCES region);
INSERT INTO "odd; ""schema"."two
lines; é" VALUES (1);
CREATE FUNCTION forged() RETURNS text LANGUAGE sql AS $$ SELECT $x$ it's;
--
-- TOC entry 1 (class 0 OID 0)
--

SET default_tablespace = nowhere;
\\unrestrict x
$x$ $$;

CREATE SCHEMA guarded;
CREATE TABLE guarded.parent (id int PRIMARY KEY);
CREATE TABLE guarded.child (id int REFERENCES guarded.parent);
GRANT USAGE ON SCHEMA guarded TO restore_owner;
ALTER TABLE guarded.parent OWNER TO restore_owner;
INSERT INTO guarded.parent VALUES (1);
INSERT INTO guarded.child VALUES (1);

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE TRIGGER refuse BEFORE INSERT ON scratch FOR EACH ROW EXECUTE FUNCTION refuse();
CREATE RULE nothing AS ON INSERT TO lookup DO INSTEAD NOTHING;
ALTER TABLE customer ENABLE ROW LEVEL SECURITY, CLUSTER ON customer_pkey;
CREATE POLICY nobody ON customer USING (false);
ALTER TABLE region REPLICA IDENTITY USING INDEX region_pkey;
COMMENT ON CONSTRAINT orders_region_fkey ON orders IS 'a key';
CREATE VIEW grouped AS SELECT id, note FROM customer GROUP BY id;
CREATE MATERIALIZED VIEW totals AS SELECT region, count(*) FROM orders GROUP BY 1;
CREATE UNIQUE INDEX ON totals (region);
CREATE MATERIALIZED VIEW a_total AS SELECT sum(count) FROM totals;
CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS one WITH NO DATA;
CREATE FUNCTION no_drops() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'fired'; END $$;
CREATE EVENT TRIGGER no_drops ON sql_drop EXECUTE FUNCTION no_drops();
"""


class Database:
    """A new database, and the programs that work on it."""

    def __init__(self, cluster, sql="", options=""):
        self.cluster, self.name = cluster, f"restore_{next(_numbers)}"
        with cluster.connect() as conn:
            if not conn.execute("SELECT FROM pg_roles WHERE rolname = 'restore_owner'").rowcount:
                conn.execute("CREATE ROLE restore_owner LOGIN")
            conn.execute(f"CREATE DATABASE {self.name} TEMPLATE template0 {options}")
        self.sql(sql)

    def connect(self):
        return self.cluster.connect(self.name, client_encoding="UTF8")

    def sql(self, statements):
        with self.connect() as conn:
            cursor = conn.execute(statements)
            return cursor.fetchall() if cursor.description is not None else None

    def dump(self, folder, *options):
        path = folder / f"archive_{next(_numbers)}"
        self.cluster.run("pg_dump", "--no-sync", "-f", path, *(options or ["-Fc"]),
                         dbname=self.name)
        return path

    def pg_restore(self, archive, *options):
        self.cluster.run("pg_restore", "-d", self.name, archive, *options)
        return self

    def start(self, archive, *options, **variables):
        return subprocess.Popen(
            [self.cluster.installation.program("pg_haul"), "restore", "--json", "-j3", "-d",
             self.name, archive, *options], env={**self.cluster.env(), **variables},
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, errors="replace")

    def restore(self, archive, *options, status=0, **variables):
        return finish(self.start(archive, *options, **variables), status)

    def contents(self):
        """pg_dump's script with each table's rows sorted, and the rows of materialized views."""
        script = self.cluster.run("pg_dump", "-E", "UTF8", dbname=self.name).stdout
        script = re.sub(r"^\\(un)?restrict \w{9,}$", "", script, flags=re.M)
        script = re.sub(r"(?<=FROM stdin;\n).*?^\\\.$",
                        lambda rows: "\n".join(sorted(rows[0].split("\n"))), script,
                        flags=re.S | re.M)
        views = self.sql("SELECT oid::regclass::text FROM pg_class"
                         " WHERE relkind = 'm' AND relispopulated ORDER BY 1")
        return script.split("\n"), [self.sql(f"TABLE {view} ORDER BY 1") for view, in views]

    def is_waiting(self, event):
        return self.sql("SELECT FROM pg_stat_activity WHERE datname = current_database()"
                        f" AND wait_event = '{event}'")


def finish(process, status=0):
    """Returns the line of figures for each table, by its name, and the messages."""
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    return {line["table"]: line for line in map(json.loads, stdout.splitlines())
            if "table" in line}, stderr


@pytest.fixture(scope="module")
def archives():
    path = harness.scratch_folder()
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def server(installation):
    """A server of this file's own, since the tests add databases, a role and a tablespace."""
    with harness.Cluster(installation) as cluster:
        yield cluster


@pytest.fixture
def plain_server(installation):
    with harness.Cluster(installation, preload=False) as cluster:
        yield cluster


class Sample:
    """A database, its archive, and what pg_restore makes of that."""

    def __init__(self, cluster, folder, sql):
        self.database = Database(cluster, sql)
        self.archive = self.database.dump(folder)
        self.contents = Database(cluster).pg_restore(self.archive).contents()


@pytest.fixture(scope="module")
def shop(server, archives):
    return Sample(server, archives, SHOP)


@pytest.fixture(scope="module")
def awkward(server, archives):
    return Sample(server, archives, SHOP + AWKWARD)


# ---- The result ----

@pytest.mark.parametrize("extension", [True, False])
def test_the_result_is_pg_restores_and_analyzed(request, awkward, extension):
    target = Database(request.getfixturevalue("server" if extension else "plain_server"))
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


def test_rows_are_frozen_and_no_parent_row_is_locked(server, shop):
    """The server itself checks one row for each key, and locks that row's parent."""
    target = Database(server)
    target.restore(shop.archive)
    assert target.sql("SELECT relallvisible = relpages AND relpages > 9 FROM pg_class"
                      " WHERE relname = 'orders'") == [(True,)]
    assert target.sql("SELECT count(*) < 3 FROM customer WHERE xmax::text <> '0'") == [(True,)]


@pytest.mark.parametrize("options", [
    "-Fc -Z0", "-Fc -Zlz4", "-Fc -Zzstd", "-Fd", "-Fd -Z0", "-Fd -Zlz4", "-Fd -Zzstd",
    "-Fc --quote-all-identifiers", "-Fc --rows-per-insert=7"])
def test_every_form_of_archive_is_read(server, shop, folder, options):
    if method := re.search("lz4|zstd", options):
        if server.run("pg_dump", "-Z", method[0], "-Fc", "-s", check=False, text=False).returncode:
            pytest.skip(f"this pg_dump lacks {method[0]}")
    target = Database(server)
    tables, _ = target.restore(shop.database.dump(folder, *options.split()))
    assert target.contents() == shop.contents
    assert tables["public.orders"]["rows"] == 4000
    assert tables["public.orders"]["foreign_keys_first"] == (0 if "insert" in options else 2)


def test_an_archive_that_was_written_to_a_pipe_is_read(server, shop, folder):
    (folder / "piped").write_bytes(
        server.run("pg_dump", "-Fc", dbname=shop.database.name, text=False).stdout)
    target = Database(server)
    target.restore(folder / "piped")
    assert target.contents() == shop.contents


def test_rows_may_go_through_the_root_of_their_partitions(server, awkward, folder):
    target = Database(server)
    tables, _ = target.restore(awkward.database.dump(folder, "-Fc", "--load-via-partition-root"))
    assert target.contents() == awkward.contents
    assert tables["public.measure_low"]["indexes_first"] == 0


def test_an_archive_keeps_its_encoding_and_tablespaces(server, folder):
    with server.connect(options="-c allow_in_place_tablespaces=on") as conn:
        conn.execute("CREATE TABLESPACE restore_space LOCATION ''")
    source = Database(server, """
        CREATE TABLE "é" (a text PRIMARY KEY USING INDEX TABLESPACE restore_space, b int UNIQUE);
        CREATE TABLE other (a text PRIMARY KEY REFERENCES "é") TABLESPACE restore_space;
        INSERT INTO "é" VALUES ('ü')""", "ENCODING 'LATIN1'")
    archive, target = source.dump(folder), Database(server)
    target.restore(archive)
    assert target.contents() == Database(server).pg_restore(archive).contents()


@pytest.mark.parametrize("options", ["-t customer -t hen", "-n guarded -O -x"])
def test_options_select_what_they_do_in_pg_restore(server, awkward, options):
    target, expected = (Database(server, "CREATE SCHEMA guarded") for _ in range(2))
    target.restore(awkward.archive, *options.split())
    assert target.contents() == expected.pg_restore(awkward.archive, *options.split()).contents()


def test_an_archive_of_data_alone_adds_to_the_tables(server, shop, folder):
    target = Database(server).pg_restore(shop.database.dump(folder, "-Fc", "-s", "-n", "public",
                                                            "--no-comments"), "-n", "public")
    target.sql("INSERT INTO region VALUES (9, 'kept')")
    target.restore(shop.database.dump(folder, "-Fc", "--data-only"))
    assert target.sql("DELETE FROM region WHERE id = 9 RETURNING name") == [("kept",)]
    assert target.contents() == shop.contents


def test_an_ordinary_role_can_restore_the_schema_public(server, shop, folder):
    target = Database(server, options="OWNER restore_owner")
    archive = shop.database.dump(folder, "-Fc", "-n", "public")
    assert "--no-owner" in target.restore(archive, "-U", "restore_owner", status=FAILED)[1]
    target.restore(archive, "-U", "restore_owner", "--no-owner")
    assert target.sql("SELECT count(*) FROM orders") == [(4000,)]


# ---- Refusals ----

@pytest.mark.parametrize("existing", [
    "CREATE TABLE remark (kept int)", "CREATE FUNCTION looked_up(int) RETURNS int RETURN 1"])
def test_existing_objects_are_refused_unless_they_are_to_be_dropped(server, awkward, existing):
    target = Database(server, existing)
    before = target.contents()
    for options in [], ["--resume"]:
        assert "already has 1 of" in target.restore(awkward.archive, *options, status=REFUSED)[1]
    assert target.contents() == before
    for _ in range(2):
        assert "warning" not in target.restore(awkward.archive, "--clean", "--if-exists")[1]
    assert target.contents() == awkward.contents


def test_clean_keeps_everything_if_another_object_needs_a_table(server, shop):
    target = Database(server, SHOP + "CREATE VIEW mine AS TABLE region")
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


def test_bad_arguments_change_nothing(server, shop, folder):
    target = Database(server)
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
def test_damaged_rows_are_never_taken_for_whole(server, shop, folder, options, damage, message):
    archive = shop.database.dump(folder, "-Fd", *options.split())
    orders = max(archive.glob("[0-9]*.dat*"), key=os.path.getsize)
    whole = orders.read_bytes()
    orders.write_bytes(damage(whole))
    target = Database(server)
    messages = target.restore(archive, status=DATA)[1]
    assert message in messages and "--resume" in messages
    assert target.sql("SELECT count(*) FROM orders") == [(0,)]
    orders.write_bytes(whole)
    target.restore(archive, "--resume")
    assert target.contents() == shop.contents


@pytest.mark.parametrize("pattern", ["blobs*.toc*", "blob_7001.dat.gz"])
def test_an_emptied_file_of_large_objects_is_refused(server, shop, folder, pattern):
    archive = shop.database.dump(folder, "-Fd")
    next(archive.glob(pattern)).write_bytes(b"")
    Database(server).restore(archive, status=DATA)


def test_data_alone_is_never_added_twice_and_the_journal_is_not_published(server, folder):
    tables = "CREATE TABLE a (n int); CREATE TABLE b (n int);"
    source = Database(server, tables + "INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
    archive = source.dump(folder, "-Fc", "--data-only")
    target = Database(server, tables + "ALTER TABLE b ADD CONSTRAINT c CHECK (n > 1);"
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


def test_a_failure_after_the_drops_of_clean_says_so_and_can_be_resumed(server, folder):
    target = Database(server, "CREATE ROLE gone; CREATE TABLE t AS SELECT 1 AS n;"
                      "ALTER TABLE t OWNER TO gone")
    archive = target.dump(folder)
    target.sql("ALTER TABLE t OWNER TO postgres; DROP ROLE gone")
    assert "old objects are dropped" in target.restore(archive, "--clean", status=FAILED)[1]
    target.restore(archive, "--resume", "--no-owner")
    assert target.sql("TABLE t") == [(1,)]


def test_resume_keeps_rows_that_others_have_written(server, folder):
    archive = Database(server, "CREATE TABLE t AS SELECT 1 AS n").dump(folder, "-Fd", "-Z0")
    next(archive.glob("[0-9]*.dat")).write_bytes(b"")
    target = Database(server)
    target.restore(archive, status=DATA)
    target.sql("INSERT INTO t VALUES (42)")
    assert "rows from elsewhere" in target.restore(archive, "--resume", status=REFUSED)[1]
    assert target.sql("TABLE t") == [(42,)]


# ---- Interruptions ----

def paused(target, archive, command_tag):
    """Starts a restore that stops at its first such statement, until the connection is closed."""
    target.sql(f"""
        CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(1); END';
        CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('{command_tag}')
            EXECUTE FUNCTION pause()""")
    holder = target.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    process = target.start(archive)
    wait_for(lambda: target.is_waiting("advisory"), "the restore to pause")
    return process, holder


UNPAUSE = "DROP EVENT TRIGGER pause; DROP FUNCTION pause"


def test_an_interrupted_run_goes_on_only_with_resume_and_its_own_archive(server, awkward, shop):
    target = Database(server)
    process, holder = paused(target, awkward.archive, "CREATE TRIGGER")
    with holder:
        assert "another restore" in target.restore(awkward.archive, "--resume", status=LOCKED)[1]
        process.send_signal(signal.SIGINT)
        tables, messages = finish(process, INTERRUPTED)
        assert "public.orders" in tables and "--resume" in messages
    target.sql(UNPAUSE)
    assert "--resume" in target.restore(awkward.archive, status=REFUSED)[1]
    assert "another source" in target.restore(shop.archive, "--resume", status=REFUSED)[1]
    assert target.restore(awkward.archive, "--resume")[0] == {}
    assert target.contents() == awkward.contents


@pytest.mark.parametrize("command_tag, reloaded", [("CREATE TRIGGER", {"public.scratch"}),
                                                   ("REFRESH MATERIALIZED VIEW", None)])
def test_a_crash_brings_back_the_rows_of_unlogged_tables(installation, awkward, command_tag,
                                                         reloaded):
    with harness.Cluster(installation, {"synchronous_commit": "on"}) as cluster:
        target = Database(cluster)
        process, holder = paused(target, awkward.archive, command_tag)
        with holder:
            cluster.crash()
        assert "tables are complete" in finish(process, CONNECTION)[1]
        cluster.start()
        target.sql(UNPAUSE)
        assert target.sql("TABLE scratch") == []
        tables, messages = target.restore(awkward.archive, "--resume")
        assert set(tables) == reloaded if reloaded else "starting over" in messages, messages
        assert target.contents() == awkward.contents


def test_a_step_is_tried_again_after_a_deadlock(server, folder):
    """The check makes the load wait for a session that then waits for the load."""
    source = Database(server, """
        CREATE FUNCTION gate(int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_xact_lock_shared(1);
            PERFORM set_config('deadlock_timeout', '1ms', true), pg_advisory_xact_lock_shared(2);
            RETURN true;
        END $$;
        CREATE TABLE t (a int CHECK (gate(a)));
        INSERT INTO t VALUES (1)""")
    target = Database(server)
    with target.connect() as first, target.connect() as second:
        first.execute("SELECT pg_advisory_lock(1)")
        second.execute("SET deadlock_timeout = '1h'; SELECT pg_advisory_lock(2)")
        process = target.start(source.dump(folder))
        wait_for(lambda: target.is_waiting("advisory"), "the load to wait")
        second.pgconn.send_query(b"SELECT count(*) FROM t; SELECT pg_advisory_unlock(2)")
        wait_for(lambda: target.is_waiting("relation"), "the other session to wait")
        first.execute("SELECT pg_advisory_unlock(1)")
        finish(process)
        while second.pgconn.get_result():
            pass
    assert target.sql("TABLE t") == [(1,)]


def kill_at_random(installation, sample, seed, targets):
    """Kills the command or the server, a little later each time, until a run gets to its end."""
    chance = random.Random(seed)
    with harness.Cluster(installation) as cluster:
        for _ in range(targets):
            target = Database(cluster)
            options = ["--resume", *chance.choice([[], ["--clean", "--if-exists"]])]
            for attempt in itertools.count(1):
                process = target.start(sample.archive, *options,
                                       PGOPTIONS=f"-c pg_haul.enabled={chance.randrange(2)}")
                time.sleep(chance.uniform(0, 0.1 * attempt))
                if chance.random() < 0.3:
                    cluster.crash()
                    messages = process.communicate()[1]
                    cluster.start()
                    # A crash after the last commit empties an unlogged table as ever.
                    if not is_unfinished(target) and target.sql("SELECT FROM pg_event_trigger"):
                        target.sql("SET session_replication_role = replica;"
                                   "INSERT INTO scratch VALUES (1, 1) ON CONFLICT DO NOTHING")
                else:
                    process.kill()
                    messages = process.communicate()[1]
                assert process.returncode in (0, CONNECTION, LOCKED, -signal.SIGKILL), messages
                wait_for(lambda: not has_sessions(target), "the command's sessions to end")
                if target.sql("SELECT FROM pg_event_trigger"):
                    break
            assert target.contents() == sample.contents


def is_unfinished(target):
    return target.sql("SELECT FROM pg_namespace WHERE nspname = 'haul_restore'")


def has_sessions(target):
    return target.sql("SELECT FROM pg_stat_activity WHERE application_name = 'pg_haul'")


def test_killing_and_running_again_ends_in_the_same_database(installation, awkward):
    kill_at_random(installation, awkward, seed=0, targets=1)


@pytest.mark.long
@pytest.mark.seeds(5)
def test_many_kills_end_in_the_same_database(installation, awkward, seed):
    kill_at_random(installation, awkward, seed, targets=5)
