"""`pg_haul clone` gives one snapshot, whatever other sessions do and however it is interrupted."""

import random
import subprocess
import time
from contextlib import contextmanager

import pytest

from clones import ROUTED, clone, cloning, finish
from harness.manual import blocks
from sites import FAILED, REFUSED, wait_for

pytestmark = pytest.mark.usefixtures("config_extension")

# In the target, gate(N) waits while the test holds the advisory lock N, and fails if the target's
# setting test.fail is N.
GATE = """
    CREATE FUNCTION gate(n int) RETURNS bool LANGUAGE plpgsql AS $$BEGIN
        PERFORM pg_advisory_xact_lock_shared(n);
        IF current_setting('test.fail', true) = n::text THEN RAISE 'gate % is shut', n; END IF;
        RETURN true;
    END$$;"""

# Tables with such a check are loaded after all others, and then in the order of their names.
GATED_FIRST = GATE + "CREATE TABLE first (a int CHECK (gate(1))); INSERT INTO first VALUES (1);"


# ---- Other sessions ----

@contextmanager
def exported_snapshot(database):
    with database.connect() as conn:
        conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        yield conn.execute("SELECT pg_export_snapshot()").fetchone()[0]


@pytest.mark.long
def test_a_given_snapshot_decides_schema_and_rows(server, new_database):
    source, target = new_database(server, "CREATE TABLE t AS SELECT 1"), new_database(server)
    expected = source.contents()
    with exported_snapshot(source) as snapshot:
        source.sql("INSERT INTO t VALUES (2); CREATE TABLE later (a int)")
        clone(source, target, "--snapshot", snapshot, "--verify")
    assert target.contents() == expected
    assert "cannot use the snapshot" in clone(source, target, "--snapshot", "0-0-1", status=FAILED)


@pytest.mark.parametrize("change", [
    "TRUNCATE t", pytest.param("ALTER TABLE t ALTER a TYPE bigint", marks=pytest.mark.long),
    "DROP TABLE t; CREATE TABLE t (a int)",
    "ALTER TABLE t DROP a, ADD a int",
    "ALTER TABLE t RENAME TO v; ALTER TABLE u RENAME TO t; ALTER TABLE v RENAME TO u"])
def test_a_table_replaced_since_a_given_snapshot_is_refused(server, new_database, change):
    source = new_database(server, "CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE u (a int)")
    with exported_snapshot(source) as snapshot:
        source.sql(change)
        assert "after the snapshot was taken" in clone(source, new_database(server), "--snapshot",
                                                       snapshot, status=REFUSED)


@pytest.mark.parametrize("change", [
    "ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2)", "ALTER TABLE p DETACH PARTITION p1"])
def test_a_routed_tree_changed_since_a_given_snapshot_is_refused(server, new_database, change):
    source = new_database(server, ROUTED)
    with exported_snapshot(source) as snapshot:
        source.sql(change)
        assert "after the snapshot was taken" in clone(source, new_database(server), "--snapshot",
                                                       snapshot, status=REFUSED)


def clone_around(source, target, interfere, status=0):
    """Clones, and calls interfere() while the first table waits at gate 1."""
    with target.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        with cloning(source, target) as process:
            wait_for(lambda: target.waits("advisory"), "the first table")
            interfere()
            gate.close()
            return finish(process, status)


@pytest.mark.parametrize("schema, change, message", [
    (ROUTED + "ALTER TABLE p ADD CHECK (gate(1))",
     """CREATE TABLE p3 (LIKE p INCLUDING ALL);
        COPY p3 FROM PROGRAM 'echo 3,a' (FORMAT csv, FREEZE);
        ALTER TABLE p ATTACH PARTITION p3 DEFAULT""", "partitions of public.p have changed"),
    ("""CREATE SCHEMA a; CREATE TABLE a.t (n int CHECK (gate(1))); INSERT INTO a.t VALUES (1);
        CREATE SCHEMA b; CREATE TABLE b.t (n int CHECK (gate(1)))""",
     "ALTER SCHEMA a RENAME TO c; ALTER SCHEMA b RENAME TO a; ALTER SCHEMA c RENAME TO b",
     "was renamed in the source"),
    ("CREATE TYPE e AS ENUM ('a', 'b'); CREATE TABLE t (a e CHECK (gate(1)));"
     "INSERT INTO t VALUES ('a')",
     "ALTER TYPE e RENAME VALUE 'b' TO 'c'; ALTER TYPE e RENAME VALUE 'a' TO 'b'",
     "labels of the enum public.e")], ids=["partition", "schemas", "labels"])
def test_a_change_that_no_lock_prevents_is_refused(server, new_database, schema, change, message):
    source, target = new_database(server, GATED_FIRST + schema), new_database(server)
    assert message in clone_around(source, target, lambda: source.sql(change), REFUSED)


def test_a_table_refilled_while_the_clone_waits_for_it_has_its_new_rows(server, new_database):
    source, target = new_database(server, "CREATE TABLE t AS SELECT 1"), new_database(server)
    with source.connect() as writer:
        writer.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")
        with cloning(source, target) as process:
            wait_for(lambda: source.waits("relation"), "the clone's lock")
            writer.execute("COMMIT")
            finish(process)
    assert target.sql("TABLE t") == [(2,)]


@pytest.mark.parametrize("first_lock, status", [
    ("", 0), ("ALTER INDEX p10_k_idx SET TABLESPACE pg_default;", FAILED)])
def test_a_session_that_queues_for_a_lock_never_hangs_the_clone(server, new_database, first_lock,
                                                                status):
    """If that session holds an index that a read needs, the server must get to see the deadlock."""
    source = new_database(server, GATED_FIRST + ROUTED + """
        CREATE INDEX ON p10 (k); ALTER TABLE p ADD CHECK (gate(1));
        CREATE TABLE last (a int CHECK (gate(1))); INSERT INTO last VALUES (1)""")
    source.set("deadlock_timeout = '10ms'")
    target = new_database(server)
    with source.connect() as rival:
        def queue():
            rival.execute("SET deadlock_timeout = '1h'")
            rival.pgconn.send_query(f"{first_lock} TRUNCATE last".encode())
            wait_for(lambda: source.waits("relation"), "the rival's lock")

        outcome = clone_around(source, target, queue, status)
        while rival.pgconn.get_result():
            pass
    assert source.sql("TABLE last") == []
    assert "deadlock detected" in outcome if status else target.sql("TABLE last") == [(1,)]


def test_a_temporary_table_of_a_selected_name_is_passed_over(server, new_database):
    source, target = new_database(server, "CREATE TABLE t AS SELECT 1"), new_database(server)
    with source.connect() as other:
        other.execute("CREATE TEMP TABLE t (a int)")
        clone(source, target, "-t", "t")
    assert target.sql("TABLE t") == [(1,)]


@pytest.mark.long
def test_a_partition_selected_without_its_routed_root_keeps_its_rows(server, new_database):
    shared = """CREATE TYPE e AS ENUM ('v'); CREATE SCHEMA b;
                CREATE TABLE p (a e) PARTITION BY HASH (a);"""
    source, target = new_database(server, shared + """
        CREATE TABLE b.p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO p VALUES ('v')"""), new_database(server, shared)
    clone(source, target, "-n", "b")
    assert target.sql("TABLE b.p0") == [("v",)]


def bank(new_database, cluster):
    """pgbench's tables, with fewer accounts, and a sequence."""
    database = new_database(cluster)
    cluster.run("pgbench", "-i", "-I", "dtp", database.dsn)
    database.sql("""
        INSERT INTO pgbench_branches VALUES (1, 0);
        INSERT INTO pgbench_tellers SELECT generate_series(1, 10), 1, 0;
        INSERT INTO pgbench_accounts SELECT generate_series(1, 100000), 1, 0;
        ALTER TABLE pgbench_history ADD id serial PRIMARY KEY,
                                    ADD FOREIGN KEY (aid) REFERENCES pgbench_accounts;
        CREATE MATERIALIZED VIEW total AS SELECT sum(delta) FROM pgbench_history""")
    return database


@contextmanager
def write_load(database):
    def written():
        return database.sql("SELECT count(*) FROM pgbench_history")

    before = written()
    with subprocess.Popen([database.cluster.installation.program("pgbench"), "-n", "-T", "600",
                           "-R", "300", database.dsn], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: written() > before, "pgbench")
            yield
        finally:
            process.kill()
    wait_for(lambda: not database.sql(
        "SELECT FROM pg_stat_activity WHERE application_name = 'pgbench'"), "the end of pgbench")


def assert_balances_add_up(database):
    sums, = database.sql("""
        SELECT (SELECT sum(abalance) FROM pgbench_accounts),
               (SELECT sum(delta) FROM pgbench_history),
               (SELECT sum(tbalance) FROM pgbench_tellers),
               (SELECT sum(bbalance) FROM pgbench_branches),
               (TABLE total)""")
    assert len(set(sums)) == 1, sums
    assert database.sql("SELECT max(id) <= (SELECT last_value FROM pgbench_history_id_seq),"
                        "       (SELECT count(*) FROM pgbench_accounts)"
                        "  FROM pgbench_history") == [(True, 100000)]


@pytest.mark.long
def test_a_clone_under_a_write_load_has_balances_that_add_up(server, new_database):
    source, target = bank(new_database, server), new_database(server)
    with write_load(source):
        clone(source, target, "-j", "2", "--verify")
    assert_balances_add_up(target)


def test_the_manuals_move_with_no_downtime(new_cluster, new_database, folder):
    cluster = new_cluster({"wal_level": "logical", "wal_writer_delay": "10ms"})
    source, target = bank(new_database, cluster), new_database(cluster)
    source.sql("DROP MATERIALIZED VIEW total")
    _, follow, switch = blocks("docs/clone.md", "sh")

    def run(script):
        subprocess.run(["bash", "-e", "-c", script], cwd=folder, check=True, timeout=120,
                       env={**cluster.env(), "SOURCE": source.dsn, "TARGET": target.dsn})

    with write_load(source):
        run(follow)
    source.sql("SELECT setval('pgbench_history_id_seq', 500000, false)")
    run(switch)
    assert target.contents() == source.contents()
    assert not source.sql("SELECT FROM pg_replication_slots")


# ---- Interruptions ----

@pytest.mark.parametrize("sides, gate", [
    ("server", 1), pytest.param("server", 2, marks=pytest.mark.long),
    pytest.param("stock_server", 1, marks=pytest.mark.long),
    pytest.param("stock_server", 2, marks=pytest.mark.long)])
def test_a_resumed_clone_is_the_source_as_it_is_now(request, new_database, sides, gate):
    """Gate 1 stops the first run among the rows, and gate 2 after the keys and the triggers."""
    cluster = request.getfixturevalue(sides)
    source, target = new_database(cluster, GATE + """
        CREATE EXTENSION clone_config; INSERT INTO config_parent VALUES (100, 'old'), (101, 'gone');
        CREATE TABLE same AS SELECT generate_series(1, 3000) AS a;
        CREATE TABLE changed (id serial PRIMARY KEY, v text, config int REFERENCES config_parent);
        INSERT INTO changed (v, config) SELECT 'old', 101 FROM generate_series(1, 1000);
        CREATE TABLE last (id int REFERENCES changed CHECK (gate(1))); INSERT INTO last VALUES (1);
        CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN NEW.v = upper(NEW.v); RETURN NEW; END$$;
        CREATE TRIGGER shout BEFORE INSERT ON changed FOR EACH ROW EXECUTE FUNCTION shout();
        CREATE MATERIALIZED VIEW early AS SELECT min(v), max(v) FROM changed;
        CREATE MATERIALIZED VIEW late AS SELECT *, gate(2) FROM early;
        SELECT lo_from_bytea(5001, 'old'), lo_from_bytea(5002, 'gone')"""), new_database(cluster)
    target.set(f"test.fail = {gate}")
    assert f"gate {gate} is shut" in clone(source, target, status=FAILED)
    target.set("test.fail = 0")
    writers = target.sql("SELECT DISTINCT xmin::text, pg_relation_filenode('same') FROM same")
    source.sql("""
        UPDATE changed SET v = 'new', config = 100; INSERT INTO changed (v) VALUES ('added');
        UPDATE last SET id = 1001; DELETE FROM changed WHERE id = 1;
        DELETE FROM config_parent WHERE id = 101;
        UPDATE config_parent SET note = 'new' WHERE id = 100;
        REFRESH MATERIALIZED VIEW early; REFRESH MATERIALIZED VIEW late;
        SELECT lo_put(5001, 0, 'new'), lo_unlink(5002), lo_from_bytea(5003, 'added')""")
    clone(source, target, "--resume")
    assert target.contents() == source.contents()
    if gate == 1:
        assert writers == target.sql(
            "SELECT DISTINCT xmin::text, pg_relation_filenode('same') FROM same")


def interrupted_at_the_end(new_database, cluster, statements):
    """A source, and a target whose clone has failed in the refresh of a materialized view."""
    source = new_database(cluster, GATE + statements +
                          "; CREATE MATERIALIZED VIEW late AS SELECT gate(2)")
    target = new_database(cluster)
    target.set("test.fail = 2")
    assert "gate 2 is shut" in clone(source, target, status=FAILED)
    target.set("test.fail = 0")
    return source, target


def test_starting_over_grants_no_default_privileges_to_older_tables(server, new_database):
    source, target = interrupted_at_the_end(new_database, server, """
        CREATE TABLE private (a int); CREATE RULE r AS ON DELETE TO private DO NOTHING;
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_monitor""")
    source.sql("INSERT INTO private VALUES (1)")
    clone(source, target, "--resume")
    assert target.contents() == source.contents()


def test_a_new_owner_or_access_method_is_a_change_of_the_schema(server, new_database):
    source, target = interrupted_at_the_end(new_database, server, """
        CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler; CREATE TABLE t ()""")
    for change in "OWNER TO pg_monitor", "OWNER TO CURRENT_USER, SET ACCESS METHOD other":
        source.sql(f"ALTER TABLE t {change}")
        assert "other definitions" in clone(source, target, "--resume", status=REFUSED)


def kill_and_resume(new_cluster, new_database, seed, victims):
    """Kills each victim at a random moment of a run.  The source is written to between the runs."""
    rng = random.Random(seed)
    source = bank(new_database, new_cluster(preload=rng.random() < 0.5))
    target = new_database(new_cluster(preload=rng.random() < 0.5))
    with write_load(source):
        started = time.monotonic()
        clone(source, new_database(target.cluster), "-j", "2")
        duration = time.monotonic() - started
    for victim in victims:
        with cloning(source, target, "-j", "2", "--resume") as process:
            time.sleep(rng.uniform(0.2, 1) * duration)
            if victim == "command":
                process.kill()
            else:
                cluster = {"source": source, "target": target}[victim].cluster
                cluster.crash()
                cluster.start()
            process.communicate(timeout=120)
        wait_for(lambda: not target.sql(
            "SELECT FROM pg_stat_activity WHERE application_name = 'pg_haul'"), "the run's end")

        # A run that was killed too late has left a whole clone, which the next would refuse.
        if target.sql("SELECT WHERE to_regclass('total') IS NOT NULL "
                      "AND to_regnamespace('haul_restore') IS NULL"):
            assert_balances_add_up(target)
            target = new_database(target.cluster)
        with write_load(source):
            pass
    source.sql("REFRESH MATERIALIZED VIEW total")
    clone(source, target, "-j", "2", "--resume")
    assert target.contents() == source.contents()


def test_running_again_after_kills(new_cluster, new_database):
    kill_and_resume(new_cluster, new_database, 0, ["command", "target"])


@pytest.mark.long
@pytest.mark.seeds(4)
def test_running_again_after_many_kills(new_cluster, new_database, seed):
    kill_and_resume(new_cluster, new_database, seed,
                    random.Random(seed).choices(["command", "source", "target"], k=8))
