"""pg_haul pgbench-init makes what the server's own pgbench -i makes."""

import json
import re
import signal
import socket
import subprocess
import threading
import time

import pytest

import harness

TABLES = ("pgbench_accounts", "pgbench_branches", "pgbench_history", "pgbench_tellers")
NO_EXTENSION = "-c pg_haul.enabled=off"

SCHEMA = """
SELECT c.relname, c.relkind, c.relpersistence, c.reloptions, t.spcname, c.reltuples,
       pg_get_expr(c.relpartbound, c.oid), pg_get_partkeydef(c.oid), pg_get_indexdef(c.oid),
       ARRAY(SELECT format('%s %s %s %s', attname, format_type(atttypid, atttypmod), attnotnull,
                           atthasdef)
             FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
       ARRAY(SELECT conname || ' ' || pg_get_constraintdef(oid)
             FROM pg_constraint WHERE conrelid = c.oid ORDER BY conname)
FROM pg_class c LEFT JOIN pg_tablespace t ON t.oid = c.reltablespace
WHERE c.relname LIKE 'pgbench%' ORDER BY 1"""


@pytest.fixture(scope="module")
def db(server):
    """One database for all these tests, with a tablespace whose name needs quoting."""
    with server.connect() as admin:
        admin.execute("CREATE DATABASE pgbench")
        admin.execute("SET allow_in_place_tablespaces = on")
        admin.execute("""CREATE TABLESPACE "Far ""away" LOCATION ''""")
        with server.connect("pgbench") as conn:
            yield conn
        admin.execute("DROP DATABASE pgbench WITH (FORCE)")
        admin.execute('DROP TABLESPACE "Far ""away"')


@pytest.fixture
def run(server, db):
    """run(program, arguments...) starts from a database without the tables."""
    def run_program(program, *arguments, settings="", check=True):
        return server.run(program, *arguments, check=check,
                          env={**server.env("pgbench"), "PGOPTIONS": settings})

    db.execute(f"DROP TABLE IF EXISTS {', '.join(TABLES)} CASCADE")
    return run_program


@pytest.fixture
def init(run):
    """init(arguments...) returns the JSON summary."""
    return lambda *arguments, **options: json.loads(
        run("pg_haul", "pgbench-init", "--json", *arguments, **options).stdout)


def contents(db):
    schema = db.execute(SCHEMA).fetchall()
    return schema, [db.execute(f"SELECT count(*), sum(hash_record_extended(t, 0)),"
                               f" sum(pg_column_size(filler)) FROM {name} t").fetchone()
                    for name, kind, *_ in schema if kind == "r"]


def account_count(db):
    return db.execute("SELECT count(*) FROM pgbench_accounts").fetchone()[0]


def step_names(stderr):
    closing = re.fullmatch(r"done in \d+\.\d\d s \((.*)\)\.", stderr.splitlines()[-1])
    return re.findall(r"([a-z][a-z -]+) \d+\.\d\d s", closing[1])


def test_every_way_of_making_the_rows_gives_pgbench_s(db, run, init, major):
    run("pgbench", "-i", "-s", "2", "-I", "dtg", settings=NO_EXTENSION)
    expected = contents(db)
    ways = [("extension", ["-I", "g"], ""), ("text", ["-I", "g"], NO_EXTENSION),
            ("binary", ["-I", "g", "--wire", "binary"], ""), ("insert", ["-I", "G"], NO_EXTENSION),
            *([("hex", ["-I", "g", "--wire", "hex"], "")] if major >= 16 else [])]
    for way, arguments, settings in ways:
        assert init("-s", "2", *arguments, settings=settings)["generated"] == way
        assert contents(db)[1] == expected[1]


@pytest.mark.parametrize("arguments", [
    "",
    "-q -F 70 --foreign-keys --unlogged-tables",
    "--partitions 3 --unlogged-tables --foreign-keys --fillfactor 90",
    "--partitions 2 --partition-method HASH --tablespace SPACE --no-vacuum",
    "--partitions 2 --partition-method hash --index-tablespace SPACE",
    "-I dtpGv --index-tablespace SPACE",
    "-I dtpf --scale 20000 --partitions 7",
    "--init-steps dt --scale 19999"])
def test_options_mean_what_they_mean_to_pgbench(db, run, arguments):
    arguments = [word.replace("SPACE", 'Far "away') for word in ["-i", *arguments.split()]]
    theirs = run("pgbench", *arguments, "pgbench", settings=NO_EXTENSION)
    expected = contents(db)
    ours = run("pg_haul", "pgbench-init", *arguments, "pgbench")
    assert contents(db) == expected
    assert step_names(ours.stderr) == step_names(theirs.stderr)
    assert "cannot make the rows" not in ours.stderr

    db.execute("SELECT bt_index_parent_check(oid, true) FROM pg_class"
               " WHERE relkind = 'i' AND relname LIKE 'pgbench%'")
    if "--scale" not in arguments:
        assert "processed: 20/20" in run("pgbench", "-n", "-t", "20").stdout


@pytest.mark.parametrize("settings", ["", NO_EXTENSION])
def test_rows_are_frozen_and_each_table_is_reported(db, run, settings):
    said = run("pg_haul", "pgbench-init", "-I", "dtg", settings=settings).stderr
    assert re.findall(r"(\d+) of \1 tuples \(100%\) of (\w+) done", said) == [
        ("1", "pgbench_branches"), ("10", "pgbench_tellers"), ("100000", "pgbench_accounts")]
    assert db.execute("""SELECT bool_and(all_frozen) FROM pg_visibility_map('pgbench_accounts')
                         WHERE blkno <= (SELECT (max(ctid)::text::point)[0] FROM pgbench_accounts)
                      """).fetchone() == (True,)


def test_binary_ids_are_as_wide_as_the_table_s(db, init):
    init("-I", "dt", "-s", "20000")
    init("-I", "g", "--wire", "binary")
    assert db.execute("SELECT pg_typeof(aid)::text, sum(aid) FROM pgbench_accounts GROUP BY 1"
                      ).fetchone() == ("bigint", 5000050000)


def test_the_server_makes_rows_for_a_mere_inserter_without_create_extension(new_cluster):
    cluster = new_cluster()
    cluster.run("pg_haul", "pgbench-init", "-I", "dt")
    with cluster.connect() as conn:
        conn.execute(f"CREATE USER filler; GRANT INSERT, TRUNCATE ON {', '.join(TABLES)} TO filler")
        said = cluster.run("pg_haul", "pgbench-init", "-I", "g", "-U", "filler", "--json").stdout
        assert (json.loads(said)["generated"], account_count(conn)) == ("extension", 100_000)


def test_behind_another_hook_the_rows_are_sent(new_cluster):
    cluster = new_cluster({"shared_preload_libraries": "pg_stat_statements,pg_haul"})
    said = cluster.run("pg_haul", "pgbench-init", "-I", "dtg", "--json")
    assert json.loads(said.stdout)["generated"] == "text"
    assert "the extension cannot make the rows" in said.stderr
    with cluster.connect() as conn:
        assert account_count(conn) == 100_000


@pytest.mark.parametrize("arguments, named", [
    ("-s 0", "--scale"), ("-s many", "--scale"), ("-F 9", "--fillfactor"),
    ("-I dx", "--init-steps"), ("--init-steps=", "--init-steps"), ("--jobs 2", "--jobs"),
    ("--partitions -1", "--partitions"), ("--partition-method hash", "--partitions"),
    ("--wire csv", "--wire"),
    ("--partitions 2 --partition-method list", "--partition-method"), ("one two", "database")])
def test_a_bad_option_is_named_and_nothing_is_done(db, run, arguments, named):
    result = run("pg_haul", "pgbench-init", *arguments.split(), check=False)
    assert result.returncode == 2 and named in result.stderr
    assert contents(db) == ([], [])


def test_what_the_server_or_the_tables_cannot_take_is_refused(db, run, init, major):
    init("-I", "dt")
    refusals = {"--scale": ["-s", "30000"], **({"--wire": ["--wire", "hex"]} if major < 16 else {})}
    for named, arguments in refusals.items():
        result = run("pg_haul", "pgbench-init", "-I", "g", *arguments, check=False)
        assert result.returncode == 2 and named in result.stderr


def test_no_step_runs_after_one_that_fails(db, run, init):
    init("-I", "dt")
    result = run("pg_haul", "pgbench-init", "-I", "td", check=False)
    assert result.returncode == 1 and "already exists" in result.stderr
    assert account_count(db) == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("wire", [[], ["--wire", "text"]], ids=["extension", "text"])
def test_an_interrupted_run_leaves_the_old_rows(server, command, db, init, how, wire):
    init("-I", "dt")
    db.execute("INSERT INTO pgbench_accounts VALUES (7)")
    with subprocess.Popen([command, "pgbench-init", "-I", "g", "-s", "500", *wire],
                          env=server.env("pgbench"), stderr=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 60
            while not db.execute("SELECT FROM pg_stat_progress_copy WHERE tuples_processed > 0"
                                 " AND relid = 'pgbench_accounts'::regclass").rowcount:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.005)
        finally:
            process.send_signal(how)
    assert process.returncode == (130 if how == signal.SIGINT else -how)
    with harness.settings(db, {"lock_timeout": "20s"}):
        assert db.execute("SELECT aid FROM pgbench_accounts").fetchall() == [(7,)]


def eavesdrop(server, folder, command, *arguments):
    """Runs the command. Returns how often the server waited for it, and how much it sent."""
    heard = {"client": b"", "server": b""}

    def relay(name, source, sink):
        while piece := source.recv(65536):
            heard[name] += piece
            sink.sendall(piece)

    name = f".s.PGSQL.{server.port}"
    with socket.create_server(str(folder / name), family=socket.AF_UNIX) as listener, \
            socket.socket(socket.AF_UNIX) as upstream, \
            subprocess.Popen([command, "pgbench-init", "-h", folder, *arguments],
                             env=server.env("pgbench"), stderr=subprocess.DEVNULL) as process:
        listener.settimeout(60)
        upstream.connect(str(server.folder / name))
        with listener.accept()[0] as client:
            answers = threading.Thread(target=relay, args=("server", upstream, client))
            answers.start()
            relay("client", client, upstream)
            answers.join()
    (folder / name).unlink()
    assert process.returncode == 0

    waits, at = 0, 0
    while at < len(heard["server"]):
        waits += heard["server"][at] in b"ZG"  # ReadyForQuery and CopyInResponse
        at += 1 + int.from_bytes(heard["server"][at + 1:at + 5], "big")
    return waits, len(heard["client"])


def test_round_trips_are_fixed_and_no_rows_cross_the_network(server, folder, command, db, run):
    small = eavesdrop(server, folder, command)
    large = eavesdrop(server, folder, command, "-s", "2", "--partitions", "9", "--foreign-keys")
    assert small[0] == large[0] <= 7
    assert large[1] < 10_000
    assert account_count(db) == 200_000


@pytest.mark.parametrize("columns, options, data, message", [
    ("a int, b int, c text", "rows 'history'", "", '"rows" must be'),
    ("a int, b int, c text", "rows 'branches', scale 0", "", '"scale" must be'),
    ("a int, b int, c text", "rows 'branches', scale 9999999999999999999999", "", '"scale" must'),
    ("a int, b int, c text", "rows 'tellers'", "", "have 4 columns, not 3"),
    ("a int, b text, c text", "rows 'branches'", "", '"b" must be of an integer type'),
    ("a int2, b int, c int, d text", "rows 'accounts'", "", "out of range"),
    ("a int, b int, c text", "rows 'branches'", "1\t1\t\n", "takes no data")])
def test_the_format_says_what_is_wrong(conn, columns, options, data, message):
    conn.execute(f"CREATE TABLE t ({columns})")
    outcome = harness.run_copy(conn, f"COPY t FROM STDIN (FORMAT 'pgbench', {options})", data)
    assert message in outcome.error["message_primary"]
    assert conn.execute("SELECT FROM t").rowcount == 0


@pytest.mark.parametrize("steps", ["dtvv", "dtvgvvp"])
def test_a_vacuum_may_follow_another(run, steps):
    assert step_names(run("pg_haul", "pgbench-init", "-I", steps).stderr) == step_names(
        run("pgbench", "-i", "-I", steps).stderr)


@pytest.mark.parametrize("variables", [{"PGUSER": "of_the_user"}, {"PGDATABASE": "named"}, {}])
def test_the_default_database_is_pgbenchs(server, variables):
    env = {name: value for name, value in server.env().items()
           if name not in ("PGUSER", "PGDATABASE")} | variables
    with server.connect() as admin:
        admin.execute("DROP ROLE IF EXISTS has_no_database; CREATE ROLE has_no_database LOGIN")
    ours, theirs = (server.run(*program, "-I", "d", "-U", "has_no_database", env=env, check=False)
                    for program in (["pg_haul", "pgbench-init"], ["pgbench", "-i"]))
    missing = r'database "(.*)" does not exist'
    assert re.findall(missing, ours.stderr) == re.findall(missing, theirs.stderr)
    assert "has_no_database" not in ours.stderr


@pytest.mark.parametrize("arguments, settings, early", [
    ("", "", "p"), ("-I dtGvfp", "", None), ("-I dtGpvf --partitions 2", "", "pf"),
    ("--wire text --foreign-keys", "", "pf"), ("-I dtpgvf", "", "p"), ("-I dtgvtp", "", None),
    ("--no-vacuum", "", ""), ("--foreign-keys", NO_EXTENSION, "")])
def test_the_extension_gets_the_keys_before_the_rows(db, run, arguments, settings, early):
    """`early` has the kinds of key that are no younger than the rows; None if a step fails."""
    result = run("pg_haul", "pgbench-init", *arguments.split(), settings=settings, check=False)
    assert (result.returncode, account_count(db)) == (int(early is None), 100_000)
    assert db.execute("""
        SELECT coalesce(string_agg(DISTINCT contype::text, '' ORDER BY contype::text DESC), '')
        FROM pg_constraint WHERE conname LIKE 'pgbench%key'
          AND age(xmin) >= (SELECT age(xmin) FROM pgbench_accounts LIMIT 1)""").fetchone() == (
        early or "",)


def test_keys_that_cannot_be_added_fail_in_their_own_step(db, run):
    result = run("pg_haul", "pgbench-init", "--index-tablespace", "missing", check=False)
    assert result.returncode == 1 and account_count(db) == 100_000
    assert re.search(r'creating primary keys...\n.*tablespace "missing" does not', result.stderr)
