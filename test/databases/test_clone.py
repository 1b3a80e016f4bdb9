"""`pg_haul clone` makes what pg_dump and pg_restore make, or refuses."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import harness
from clones import RICH, ROUTED, clone, cloning
from sites import CONNECTION, FAILED, REFUSED, USAGE

pytestmark = pytest.mark.usefixtures("config_extension")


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
