"""`pg_haul clone` makes what pg_dump and pg_restore make, from one snapshot, whatever happens."""

import itertools
import json
import random
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

import harness
from harness.manual import blocks
from sites import CONNECTION, FAILED, REFUSED, USAGE, wait_for

RICH = (Path(__file__).parent / "clone_schema.sql").read_text()
CONFIG_EXTENSION = {
    "clone_config.control": "default_version = '1'\n",
    "clone_config--1.sql": """
        CREATE TABLE config_parent (id int PRIMARY KEY, note text);
        CREATE TABLE config_child (id serial, parent int REFERENCES config_parent);
        CREATE TABLE not_config AS SELECT 1 AS a;
        INSERT INTO config_parent VALUES (1, 'built in');
        SELECT pg_extension_config_dump('config_child', '');
        SELECT pg_extension_config_dump('config_child_id_seq', '');
        SELECT pg_extension_config_dump('config_parent', 'WHERE id >= 100');"""}

# In the target, gate(N) waits while the test holds the advisory lock N, and fails if the target's
# setting test.fail is N.
GATE = """
    CREATE FUNCTION gate(n int) RETURNS bool LANGUAGE plpgsql AS $$BEGIN
        PERFORM pg_advisory_xact_lock_shared(n);
        IF current_setting('test.fail', true) = n::text THEN RAISE 'gate % is shut', n; END IF;
        RETURN true;
    END$$;"""
ROUTED = """
    CREATE TYPE e AS ENUM ('a'); CREATE TABLE p (k int, v e) PARTITION BY LIST (k);
    CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) PARTITION BY HASH (v);
    CREATE TABLE p10 PARTITION OF p1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE p2 (LIKE p); INSERT INTO p VALUES (1, 'a'); INSERT INTO p2 VALUES (2, 'a');"""
TUPLES_OK = psycopg.pq.ExecStatus.TUPLES_OK
_numbers = itertools.count()


class Database:
    def __init__(self, cluster, options=""):
        self.cluster, self.name = cluster, f"clone_{next(_numbers)}"
        with cluster.connect() as conn:
            conn.execute(f"CREATE DATABASE {self.name} TEMPLATE template0 {options}")
        self.dsn = cluster.dsn(self.name)

    def connect(self):
        return self.cluster.connect(self.name, client_encoding="UTF8")

    def sql(self, statements):
        with self.connect() as conn:
            cursor = conn.execute(statements)
            return cursor.fetchall() if cursor.pgresult.status == TUPLES_OK else None

    def set(self, setting):
        self.sql(f"ALTER DATABASE {self.name} SET {setting}")

    def contents(self):
        """pg_dump's script, with each table's rows sorted, and the materialized views' rows."""
        script = self.cluster.run("pg_dump", "-E", "UTF8", "-d", self.dsn).stdout
        script = re.sub(r"^\\(un)?restrict .*\n", "", script, flags=re.MULTILINE)
        script = re.sub(r"(?<=FROM stdin;\n).*?(?=^\\\.$)",
                        lambda rows: "".join(sorted(rows[0].splitlines(True))), script,
                        flags=re.DOTALL | re.MULTILINE)
        views = self.sql("SELECT oid::regclass::text FROM pg_class"
                         " WHERE relkind = 'm' AND relispopulated ORDER BY 1")
        return script.splitlines() + [self.sql(f"SELECT v::text FROM {view} v ORDER BY 1")
                                      for view, in views]

    def waits(self, kind):
        return self.sql("SELECT FROM pg_stat_activity WHERE datname = current_database()"
                        f" AND wait_event = '{kind}'")


@pytest.fixture
def new_database():
    made = []

    def make(cluster, statements="", options=""):
        made.append(Database(cluster, options))
        if statements:
            made[-1].sql(statements)
        return made[-1]

    yield make
    for database in made:
        if database.cluster.process:
            with database.cluster.connect() as conn:
                conn.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture(scope="module", autouse=True)
def config_extension(installation):
    paths = {installation.sharedir / "extension" / name: text
             for name, text in CONFIG_EXTENSION.items()}
    for path, text in paths.items():
        path.write_text(text)
    yield
    for path in paths:
        path.unlink()


@contextmanager
def cloning(source, target, *arguments):
    """The running command.  `source` is a database or a connection string."""
    with subprocess.Popen(
            [target.cluster.installation.program("pg_haul"), "clone", "--json", "--from",
             getattr(source, "dsn", source), "-d", target.dsn, *arguments],
            env=target.cluster.env(), text=True, errors="replace", stdout=subprocess.PIPE,
            stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, status=0):
    """The lines of --json after a success, and otherwise the messages."""
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr
    return stderr if status else [json.loads(line) for line in stdout.splitlines()]


def clone(source, target, *arguments, status=0):
    with cloning(source, target, *arguments) as process:
        return finish(process, status)


def restore_with_stock_tools(source, target):
    archive = source.cluster.run("pg_dump", "-Fc", "-d", source.dsn, text=False).stdout
    target.cluster.run("pg_restore", "-d", target.dsn, input=archive, text=False)
    return target


@contextmanager
def logged_statements(database):
    """A list that gets the statements which the database's sessions have run in the block."""
    database.set("log_statement = 'all'")
    start, lines = len(database.cluster.log()), []
    yield lines
    lines += database.cluster.log()[start:].splitlines()


def formats(statements):
    return dict(re.findall(r"COPY public\.(\w+) .* TO STDOUT \(FORMAT (\w+)\)",
                           "\n".join(statements)))


# ---- The result ----

@pytest.mark.parametrize("sides", ["server", pytest.param("stock_server", marks=pytest.mark.long)])
def test_a_clone_is_what_pg_restore_makes(request, new_database, sides):
    cluster = request.getfixturevalue(sides)
    source, target = new_database(cluster, RICH), new_database(cluster)
    expected = restore_with_stock_tools(source, new_database(cluster)).contents()
    for setting in ("DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard",
                    "extra_float_digits = -5", "TimeZone = 'Asia/Kolkata'"):
        source.set(setting)
    lines = clone(source, target, "-j", "2", "--verify")
    assert target.contents() == expected
    assert {line["table"]: line["rows"] for line in lines[:-1]}["public.built_in"] == 1801
    assert target.sql("SELECT FROM pg_stats WHERE tablename = 'built_in'")


@pytest.mark.parametrize("other, integers", [
    ("server", "text"), pytest.param("stock_server", "binary", marks=pytest.mark.long)])
def test_binary_is_used_where_it_is_safe_and_pays(request, server, new_database, other, integers):
    source = new_database(server, RICH)
    with logged_statements(source) as statements:
        clone(source, new_database(request.getfixturevalue(other)))
    found = formats(statements)
    assert [found[name] for name in ("built_in", "child", "with_oids", "own_types")] == [
        "binary", integers, "text", "text"]


@pytest.mark.long
def test_a_type_that_differs_in_the_target_goes_as_text(server, new_database):
    source = new_database(server, "CREATE DOMAIN d AS int; CREATE TABLE t AS SELECT 7::d AS a")
    target = new_database(server, "CREATE DOMAIN d AS real")
    clone(source, target, "-t", "t")
    assert target.sql("TABLE t") == [(7.0,)]


def test_rows_hashed_by_an_enum_find_their_new_partitions(server, new_database):
    labels = ", ".join(f"'v{n}'" for n in range(40))
    source, target = new_database(server, f"""
        CREATE TYPE e AS ENUM ({labels}); CREATE TABLE t (a e PRIMARY KEY) PARTITION BY HASH (a);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t SELECT unnest(enum_range(NULL::e))"""), new_database(server)
    clone(source, target, "--verify")
    assert target.sql("TABLE t ORDER BY 1") == source.sql("TABLE t ORDER BY 1")
    assert target.sql("TABLE t0 ORDER BY 1") != source.sql("TABLE t0 ORDER BY 1")


def test_a_large_table_is_read_in_ranges_of_blocks(stock_server, new_database):
    source, target = new_database(stock_server, """
        CREATE TABLE t (a int, b text) WITH (fillfactor = 10);
        INSERT INTO t SELECT g, repeat('x', 500) FROM generate_series(1, 2100) g"""
                                  ), new_database(stock_server)
    with logged_statements(source) as statements:
        clone(source, target, "-j", "2", "--verify")
    assert sum("ctid >=" in line for line in statements) == 2
    assert target.sql("SELECT a FROM t ORDER BY 1") == [(n,) for n in range(1, 2101)]


@pytest.mark.parametrize("encodings", [
    ("LATIN1", "UTF8"), pytest.param(("UTF8", "LATIN1"), marks=pytest.mark.long)])
def test_the_encodings_may_differ(server, new_database, encodings):
    source, target = (new_database(server, options=f"ENCODING '{name}'") for name in encodings)
    source.sql("""CREATE TABLE "é" AS SELECT 'ü'::text AS "ñ"; CREATE TABLE other (a int);
                  CREATE TABLE as_text AS SELECT 'ß'::text AS a, 'int'::regtype AS b""")
    clone(source, target, "--verify", "-t", "é", "-t", "as_text")
    assert target.sql('SELECT "ñ", a, to_regclass(\'other\') FROM "é", as_text') == [
        ("ü", "ß", None)]


@pytest.mark.long
def test_more_tables_than_one_pattern_excludes(server, new_database):
    source, target = new_database(server, "".join(
        f"CREATE TABLE t{n} AS SELECT {n} AS a;" for n in range(60))), new_database(server)
    assert clone(source, target, "-j", "2")[-1]["rows"] == 60
    assert target.contents() == source.contents()


@pytest.fixture
def oldest_server(installation, folder):
    """A stock server of the oldest supported major, if one is on this machine."""
    script = '. scripts/lib/setup.sh; find_server 15 && echo "$PG_CONFIG"'
    found = subprocess.run(["bash", "-c", script], cwd=harness.ROOT, capture_output=True,
                           text=True).stdout.strip()
    if installation.major == 15 or not found:
        pytest.skip("there is no older major")
    folders = subprocess.check_output(
        [found, "--bindir", "--pkglibdir", "--sharedir", "--includedir-server"], text=True)
    older = harness.Installation(found, 15, folder, *map(Path, folders.splitlines()))
    with harness.Cluster(older, preload=False) as cluster:
        yield cluster


@pytest.mark.long
def test_the_source_may_be_an_older_major(oldest_server, server, new_database):
    schema = re.sub(r"^.*(clone_config|INTO config_).*$| REFERENCES config_parent", "", RICH,
                    flags=re.MULTILINE)
    source, target = new_database(oldest_server, schema), new_database(server)
    clone(source, target, "-j", "2", "--verify", "--pg-bindir", oldest_server.installation.bindir)
    assert target.contents() == restore_with_stock_tools(source, new_database(server)).contents()


@pytest.mark.long
def test_the_source_may_be_a_standby_but_not_the_targets(installation, new_cluster, new_database):
    primary = new_cluster()
    original = new_database(primary, RICH.replace("UNLOGGED", ""))
    target = new_database(primary)
    standby = harness.Cluster(installation, {"hot_standby_feedback": "on"}, initdb=False)
    primary.run("pg_basebackup", "-D", standby.datadir, "-R", "-c", "fast", "--no-sync",
                "--no-manifest", as_server=True)
    with standby:
        source = standby.dsn(original.name)
        assert "standby's copy of the target" in clone(source, original, "--clean", status=USAGE)
        clone(source, target, "-j", "2", "--verify")
    assert target.contents() == restore_with_stock_tools(original, new_database(primary)).contents()


# ---- Refusals ----

def test_the_target_may_not_be_the_source(server, new_database):
    source = new_database(server, "CREATE TABLE t AS SELECT 1")
    assert "the target is the source" in clone(source.name, source, "--clean", status=USAGE)
    assert source.sql("TABLE t") == [(1,)]


def test_row_security_fails_the_clone_unless_its_table_is_left_out(server, new_database):
    source, target = new_database(server), new_database(server)
    role = f"{source.name}_reader"
    source.sql(f"""
        CREATE ROLE {role} LOGIN IN ROLE pg_read_all_data; CREATE TABLE hidden AS SELECT 1;
        ALTER TABLE hidden ENABLE ROW LEVEL SECURITY; CREATE TABLE shown AS SELECT 2""")
    reader = server.dsn(source.name, role)
    assert "row security could hide rows of public.hidden" in clone(reader, target, status=FAILED)
    clone(reader, target, "-t", "shown")
    assert target.sql("SELECT *, to_regclass('hidden') FROM shown") == [(2, None)]


def test_the_targets_own_configuration_rows_are_replaced_only_when_told(server, new_database):
    source, target = (new_database(server, "CREATE EXTENSION clone_config;"
                                   f"INSERT INTO config_parent VALUES ({n})") for n in (100, 200))
    for arguments in ((), ("--resume",)):
        assert "config_parent already has" in clone(source, target, *arguments, status=REFUSED)
    clone(source, target, "--clean", "--if-exists")
    assert target.sql("SELECT id FROM config_parent ORDER BY 1") == [(1,), (100,)]


def test_rows_are_not_routed_in_a_tree_with_a_foreign_partition(server, new_database):
    source = new_database(server, ROUTED + """
        CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
        CREATE FOREIGN TABLE p3 PARTITION OF p FOR VALUES IN (3) SERVER s""")
    assert "has a foreign partition" in clone(source, new_database(server), status=REFUSED)


def test_a_target_without_array_nulls_gets_nulls_in_arrays(server, new_database):
    source = new_database(server, """CREATE TYPE c AS (a money);
                                     CREATE TABLE t AS SELECT ARRAY['x', NULL] AS a, NULL::c""")
    target = new_database(server)
    target.set("array_nulls = off")
    clone(source, target)
    assert target.sql("SELECT a[2] FROM t") == [(None,)]


def test_a_selection_that_misses_something_is_reported(server, new_database):
    source, target = new_database(server, ROUTED), new_database(server)
    assert "--table typo selects nothing" in clone(source, target, "-t", "p2", "-t", "typo",
                                                   status=REFUSED)
    assert "--schema typo selects nothing" in clone(source, target, "-n", "public", "-n", "typo",
                                                    status=REFUSED)
    target.sql("CREATE TYPE e AS ENUM ('a')")
    with cloning(source, target, "-t", "p") as process:
        assert "public.p will lack partitions" in process.communicate(timeout=120)[1]
        assert process.returncode == 0


def test_verify_notices_a_value_that_the_target_has_changed(server, new_database):
    source = new_database(server, """
        CREATE DOMAIN d AS numeric;
        CREATE TABLE t AS SELECT 1.25::d AS a FROM generate_series(1, 2)""")
    target = new_database(server, "CREATE DOMAIN d AS numeric(5, 1)")
    assert "public.t in the target differ" in clone(source, target, "-t", "t", "--verify",
                                                    status=REFUSED)


def test_pg_dump_gets_passwords_but_not_as_arguments(new_cluster, new_database, folder):
    cluster = new_cluster(preload=False)
    source = new_database(cluster, """CREATE TABLE t AS SELECT 1;
                                      CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'se cret'""")
    (cluster.datadir / "pg_hba.conf").write_text(
        "local all guarded scram-sha-256\nlocal all all trust\n")
    cluster.restart()
    (folder / "pg_restore").symlink_to(cluster.installation.program("pg_restore"))
    (folder / "pg_dump").write_text(f'#!/bin/sh\necho "$@" >{folder}/arguments\n'
                                    f'exec {cluster.installation.program("pg_dump")} "$@"\n')
    (folder / "pg_dump").chmod(0o755)
    guarded, target = cluster.dsn(source.name, "guarded"), new_database(cluster)
    assert "cret" not in clone(f"{guarded} password=not_secret", target, status=CONNECTION)
    clone(f"{guarded} password='se cret' sslpassword=secret", target, "--pg-bindir", str(folder))
    arguments = (folder / "arguments").read_text()
    assert "guarded" in arguments and "cret" not in arguments
    assert target.sql("TABLE t") == [(1,)]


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


def test_a_partition_attached_to_a_routed_tree_meanwhile_is_refused(server, new_database):
    source, target = new_database(server, GATE + ROUTED + """
        ALTER TABLE p ADD CHECK (gate(1));
        CREATE TABLE first (a int CHECK (gate(1)));
        INSERT INTO first SELECT generate_series(1, 999)"""), new_database(server)
    with target.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        with cloning(source, target) as process:
            wait_for(lambda: target.waits("advisory"), "the first table")
            source.sql("CREATE TABLE p3 (LIKE p INCLUDING ALL);"
                       "ALTER TABLE p ATTACH PARTITION p3 DEFAULT")
            gate.close()
            assert "partitions of public.p have changed" in finish(process, REFUSED)


def test_a_table_refilled_while_the_clone_waits_for_it_has_its_new_rows(server, new_database):
    source, target = new_database(server, "CREATE TABLE t AS SELECT 1"), new_database(server)
    with source.connect() as writer:
        writer.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")
        with cloning(source, target) as process:
            wait_for(lambda: source.waits("relation"), "the clone's lock")
            writer.execute("COMMIT")
            finish(process)
    assert target.sql("TABLE t") == [(2,)]


def test_a_session_that_queues_for_a_lock_does_not_stop_the_clone(server, new_database):
    source, target = new_database(server, GATE + """
        CREATE TABLE first (a int CHECK (gate(1)));
        INSERT INTO first SELECT generate_series(1, 999);
        CREATE TABLE last AS SELECT 1"""), new_database(server)
    with target.connect() as gate, source.connect() as rival:
        gate.execute("SELECT pg_advisory_lock(1)")
        with cloning(source, target) as process:
            wait_for(lambda: target.waits("advisory"), "the first table")
            rival.pgconn.send_query(b"TRUNCATE last")
            wait_for(lambda: source.waits("relation"), "the rival's lock")
            gate.close()
            finish(process)
        while rival.pgconn.get_result():
            pass
    assert (target.sql("TABLE last"), source.sql("TABLE last")) == ([(1,)], [])


def test_schemas_that_swap_names_meanwhile_are_refused(server, new_database):
    source, target = new_database(server, GATE + """
        CREATE TABLE first (a int CHECK (gate(1))); INSERT INTO first VALUES (1);
        CREATE SCHEMA a; CREATE TABLE a.t (n int CHECK (gate(1))); INSERT INTO a.t VALUES (1);
        CREATE SCHEMA b; CREATE TABLE b.t (n int CHECK (gate(1)))"""), new_database(server)
    with target.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        with cloning(source, target) as process:
            wait_for(lambda: target.waits("advisory"), "the first table")
            source.sql("ALTER SCHEMA a RENAME TO c; ALTER SCHEMA b RENAME TO a;"
                       "ALTER SCHEMA c RENAME TO b")
            gate.close()
            assert "was renamed in the source" in finish(process, REFUSED)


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
