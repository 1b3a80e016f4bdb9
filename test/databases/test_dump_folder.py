"""pg_haul dump to a folder: which rows go where, the snapshot, and what a failure leaves."""

import json
import resource
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sites import CONNECTION, FAILED, INTERRUPTED, ROLE, USAGE, on_terminal, wait_for
from test_load_connections import pooler

MARK = "pg_haul-dump.is.incomplete"
GATE = 4711

# A table whose rows can be read only while nobody holds the advisory lock GATE. Its size makes it
# the first to be dumped.
GATED = f"""
    CREATE TABLE gated AS SELECT 1 AS i FROM generate_series(1, 2000);
    ALTER TABLE gated ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY p ON gated USING (pg_advisory_xact_lock_shared({GATE})::text = '');"""

ODD_NAMES = {"Mixed Case": "Mixed Case", "a.b": "a%2Eb", "../up": "%2E%2E%2Fup", "-rf": "%2Drf",
             "100%2E": "100%252E", 'q"\n*': "q%22%0A%2A", "_é": "_é", "t.csv": "t%2Ecsv"}


@pytest.fixture
def start():
    """Starts the command, and ends it with the test."""
    processes = []

    def start_dump(site, *arguments, **options):
        processes.append(subprocess.Popen(
            ["pg_haul", "dump", "--json", "-o", "out/", *arguments], env=site.env, cwd=site.folder,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return processes[-1]

    yield start_dump
    for process in processes:
        process.kill()
        process.wait()


def finish(process, status=0):
    """Returns the objects that the command has printed."""
    stdout, stderr = process.communicate(timeout=60)
    assert process.returncode == status, stderr
    return [json.loads(line) for line in stdout.splitlines()]


def run(site, *arguments, status=0):
    result = subprocess.run(["pg_haul", *arguments], env=site.env, cwd=site.folder, text=True,
                            capture_output=True, timeout=60)
    assert result.returncode == status, result.stderr
    return result


def dumped(site, folder="out"):
    """The lines of each CSV file, without the header."""
    return {path.name.removesuffix(".csv"): sorted(path.read_text().splitlines()[1:])
            for path in (site.folder / folder).iterdir()}


def listing(site):
    return sorted(path.name for path in (site.folder / "out").iterdir())


def wait_until_blocked(site, count=1):
    wait_for(lambda: len(site.sessions("wait_event_type = 'Lock'")) >= count, "the dump to block")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


# ---- Which rows go to which file ----

def test_each_file_is_what_a_dump_of_that_table_writes(site, start):
    sizes = {"small": 10, "large": 40000, "empty": 0, "middle": 5000}
    for name, rows in sizes.items():
        site.sql(f"CREATE TABLE {name} AS SELECT i, md5(i::text) FROM generate_series(1, {rows}) i")
    *tables, summary = finish(start(site, "--schema", site.schema, "-j", "3"))
    assert [(table["table"], table["rows"]) for table in tables] == sorted(
        sizes.items(), key=lambda pair: -pair[1])
    for table in tables:
        alone = run(site, "dump", "-t", table["table"]).stdout
        assert site.read(f"out/{table['file']}") == alone and table["bytes"] == len(alone)
    assert listing(site) == sorted(f"{name}.csv" for name in sizes)
    del summary["seconds"]
    assert summary == {"tables": 4, "rows": 45010, "folder": "out/", "format": "csv",
                       "compression": "none", "bytes": sum(table["bytes"] for table in tables),
                       "connections": 3, "warnings": []}


FAMILIES = """
    CREATE TABLE root (i int) PARTITION BY RANGE (i);
    CREATE TABLE branch PARTITION OF root FOR VALUES FROM (0) TO (2) PARTITION BY LIST (i);
    CREATE TABLE leaf PARTITION OF branch DEFAULT;
    CREATE TABLE rest PARTITION OF root DEFAULT;
    CREATE TABLE parent (i int); CREATE TABLE child () INHERITS (parent);
    INSERT INTO root VALUES (1), (2); INSERT INTO parent VALUES (3); INSERT INTO child VALUES (4);
    CREATE VIEW v AS TABLE parent; CREATE MATERIALIZED VIEW m AS TABLE child;
    CREATE TABLE bare (); CREATE SEQUENCE s; CREATE TEMP TABLE passing (i int)"""


def test_a_schema_gives_each_stored_row_once(stock_site):
    stock_site.sql(FAMILIES)
    said = run(stock_site, "dump", "-n", stock_site.schema, "-o", "out").stderr
    assert dumped(stock_site) == {"root": ["1", "2"], "parent": ["3"], "child": ["4"]}
    assert "m is left out: a materialized view" in said and "warning: bare is left out" in said
    assert said.count("\n") == 2


def test_names_and_patterns_choose_the_tables(stock_site):
    site = stock_site
    site.sql(FAMILIES + '; CREATE TABLE "Up (old)" (i int); CREATE TABLE "r*" (i int)')
    cases = [(["leaf", "root", "rest"], {"root": ["1", "2"]}),
             (["branch", "RE?T", "leaf"], {"branch": ["1"], "rest": ["2"]}),
             (["v", "m"], {"v": ["3", "4"], "m": ["4"]}),
             (["(v|m|child)"], {"child": ["4"]}),
             ([f"{site.schema}.[c]*", "child"], {"child": ["4"]}),
             (['"U"*'], {"Up (old)": []}),
             (["Up (old)", '"r*"'], {"Up (old)": [], "r%2A": []})]
    for number, (tables, expected) in enumerate(cases):
        run(site, "dump", *(f"--table={table}" for table in tables), "-o", f"{number}/")
        assert dumped(site, str(number)) == expected, tables
    assert "children" in run(site, "dump", "-t", "par*", "-o", "out/").stderr
    assert run(site, "dump", "-t", "r*", "-t", "r*").stdout == "i\n"


def test_files_carry_the_schema_when_there_are_several(stock_site):
    site = stock_site
    other = quoted(f"{site.schema}.B")
    site.admin.execute(f"CREATE SCHEMA {other} AUTHORIZATION {ROLE}")
    site.sql("CREATE TABLE t AS SELECT 1 AS i")
    run(site, "dump", "-n", site.schema, "-n", f"{site.schema}.B", "-o", "one/")
    assert dumped(site, "one") == {f"{site.schema}.t": ["1"]}
    site.sql(f"CREATE TABLE {other}.t AS SELECT 2 AS i")
    run(site, "dump", "-t", "t", "-t", f"{other}.*", "-o", "two/")
    assert dumped(site, "two") == {f"{site.schema}.t": ["1"], f"{site.schema}%2EB.t": ["2"]}


def test_a_partition_that_is_being_detached_has_its_own_file(stock_site):
    site = stock_site
    site.sql("CREATE TABLE p (i int) PARTITION BY LIST (i);"
             "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);"
             "CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (1), (2)")
    with ThreadPoolExecutor() as pool, site.connect() as other, site.conn.transaction():
        site.sql("TABLE p")
        detach = pool.submit(other.execute, "ALTER TABLE p DETACH PARTITION p2 CONCURRENTLY")
        wait_for(lambda: site.rows("SELECT FROM pg_inherits WHERE inhdetachpending AND"
                                   " inhrelid = 'p2'::regclass"), "the first phase")
        while not detach.done():
            other.cancel()
    run(site, "dump", "-n", site.schema, "-o", "out/")
    assert dumped(site) == {"p": ["1"], "p2": ["2"]}


def test_an_extension_says_which_of_its_rows_are_the_users(stock_site):
    site = stock_site
    site.sql("CREATE TABLE own AS SELECT 1 AS i; CREATE TABLE shared AS VALUES (1), (2)")
    with site.admin.transaction():
        site.admin.execute("""
            ALTER EXTENSION plpgsql ADD TABLE own; ALTER EXTENSION plpgsql ADD TABLE shared;
            UPDATE pg_extension SET extconfig = ARRAY['shared'::regclass::oid],
                extcondition = '{"WHERE column1 > 1"}' WHERE extname = 'plpgsql'""")
    try:
        assert "own is left out" in run(site, "dump", "-n", site.schema, "-o", "out/").stderr
        run(site, "dump", "-t", "own", "-t", "shared", "-o", "named/")
    finally:
        site.admin.execute("ALTER EXTENSION plpgsql DROP TABLE own;"
                           "ALTER EXTENSION plpgsql DROP TABLE shared")
    assert dumped(site) == {"shared": ["2"]}
    assert dumped(site, "named") == {"own": ["1"], "shared": ["1", "2"]}


def test_no_row_or_column_is_hidden_in_silence(site, start):
    site.sql("""CREATE TABLE t AS VALUES (1), (2); CREATE VIEW v AS TABLE t;
                ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                CREATE POLICY p ON t USING (column1 = 1)""")
    for choice in (["-n", site.schema], ["-t", "v"]):
        assert "--enable-row-security" in finish(start(site, *choice), FAILED)[0]["error"]
    site.admin.execute("CREATE TABLE secret AS SELECT 5 AS a, 6 AS b")
    everything = ["-n", site.schema, "--enable-row-security", "-j", "2"]
    assert "permission denied" in finish(start(site, *everything), FAILED)[0]["error"]
    site.admin.execute(f"GRANT SELECT (a) ON secret TO {ROLE}")
    policies, columns = finish(start(site, *everything))[-1]["warnings"]
    assert "t is dumped with only the rows" in policies and 'may not read: "b"' in columns
    assert dumped(site) == {"t": ["1"], "secret": ["5"]}


@pytest.mark.parametrize("format_, compression, suffix", [
    ("csv", "zstd", ".csv.zst"), ("tsv", "none", ".tsv"), ("text", "gzip", ".copy.gz"),
    ("binary", "lz4", ".pgcopy.lz4"), ("jsonl", "none", ".jsonl"), ("parquet", "none", ".parquet")])
def test_load_gives_back_the_tables(extension_site, installation, format_, compression, suffix):
    site = extension_site
    if format_ == "parquet" and not (installation.pkglibdir / "pg_haul" / "pg_haul_arrow").exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow")
    site.sql(FAMILIES + r""";
        CREATE TABLE empty (i int, s text);
        CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, s text, d date,
                        twice int GENERATED ALWAYS AS (id * 2) STORED);
        INSERT INTO t (s) VALUES (NULL), (''), ('\N'), ('\.'), (E'a,"b"\t\r\n\\ é;|');
        INSERT INTO t (s, d) SELECT md5(i::text), current_date + i FROM generate_series(1, 20000) i;
        CREATE TABLE a_reference (id int REFERENCES t);
        INSERT INTO a_reference VALUES (NULL), (7)""")
    for number, name in enumerate(ODD_NAMES):
        site.sql(f"CREATE TABLE {quoted(name)} AS SELECT {number} AS i")
    plain = ["root", "parent", "child", "empty", "t", "a_reference"]
    names = [quoted(name) for name in (*plain, *ODD_NAMES)]

    def contents():
        return [site.rows(f"SELECT tableoid, x::text FROM {name} x ORDER BY 2") for name in names]

    before = contents()
    run(site, "dump", "-n", site.schema, "-o", "out/", "-j", "2", "--format", format_,
        "--compress", compression)
    assert listing(site) == sorted(stem + suffix for stem in (*plain, *ODD_NAMES.values()))
    site.sql(f"TRUNCATE {', '.join(names)}")
    run(site, "load", "out", "--tables")
    assert contents() == before


def test_it_works_through_a_pooler_and_on_a_terminal(extension_site):
    site = extension_site
    site.sql("CREATE TABLE a AS SELECT 1 AS i; CREATE TABLE b AS SELECT 2 AS i")
    with pooler(site, site.cluster.folder):
        status, shown = on_terminal(site, ["-n", site.schema, "-j2", "-o", "out/"], command="dump")
    assert status == 0 and "dumped 2 rows of 2 tables" in shown
    assert dumped(site) == {"a": ["1"], "b": ["2"]}


def test_a_standby_gives_all_but_its_unlogged_tables(new_cluster, new_site):
    cluster = new_cluster(preload=False)
    site = new_site(cluster, False)
    site.sql("CREATE TABLE a AS SELECT 1; CREATE TABLE b AS SELECT 2;"
             "CREATE UNLOGGED TABLE u AS SELECT 3")
    run(site, "dump", "-n", site.schema, "-o", "primary/")
    assert dumped(site, "primary") == {"a": ["1"], "b": ["2"], "u": ["3"]}
    cluster.stop()
    (cluster.datadir / "standby.signal").touch()
    cluster.start()
    said = run(site, "dump", "-n", site.schema, "-j", "2", "-o", "out/").stderr
    assert dumped(site) == {"a": ["1"], "b": ["2"]} and "warning: u is left out" in said
    assert "could not dump u" in run(site, "dump", "-t", "u", "-o", "named/", status=FAILED).stderr


def test_foreign_rows_are_read_only_by_name_or_as_a_partition(stock_site):
    site = stock_site
    site.admin.execute(f"""
        CREATE EXTENSION file_fdw SCHEMA {site.schema};
        CREATE SERVER programs FOREIGN DATA WRAPPER file_fdw;
        CREATE TABLE p (i int) PARTITION BY LIST (i);
        CREATE FOREIGN TABLE p1 PARTITION OF p DEFAULT SERVER programs OPTIONS (program 'echo 1');
        CREATE FOREIGN TABLE f (i int) SERVER programs OPTIONS (program 'echo 2');
        GRANT SELECT ON p, f TO {ROLE}""")
    try:
        said = run(site, "dump", "-n", site.schema, "-o", "out/").stderr
        run(site, "dump", "-t", "p", "-t", "f", "-j", "2", "-o", "named/")
    finally:
        site.admin.execute("DROP EXTENSION file_fdw CASCADE")
    assert "f is left out" in said and "warning: p has foreign partitions" in said
    assert (dumped(site), dumped(site, "named")) == ({"p": ["1"]}, {"p": ["1"], "f": ["2"]})


# ---- The snapshot and the locks ----

def test_balances_add_up_under_concurrent_writes(site):
    count = 6
    for number in range(count):
        site.sql(f"CREATE TABLE t{number} AS SELECT 0 AS i FROM generate_series(1, 500)")
    stop = threading.Event()

    def transfer():
        with site.connect() as conn:
            conn.execute("SET synchronous_commit = off")
            while not stop.wait(0.001):
                conn.execute(f"INSERT INTO t0 VALUES ({1 - count});" + "".join(
                    f"INSERT INTO t{number} VALUES (1);" for number in range(1, count)))

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(transfer)
        try:
            wait_for(lambda: site.value("SELECT sum(i) FROM t0"), "the first transfer")
            for jobs in "13":
                run(site, "dump", "-n", site.schema, "-j", jobs, "-o", jobs)
                sums = [sum(map(int, lines)) for lines in dumped(site, jobs).values()]
                assert len(sums) == count and sum(sums) == 0 and all(sums)
        finally:
            stop.set()
        writer.result()


def test_later_writes_are_unseen_and_a_queued_lock_is_no_deadlock(stock_site, start):
    """Both connections wait in a gated table, while TRUNCATE queues for each of the others."""
    site, names = stock_site, ["a", "b", "c"]
    site.sql(GATED + GATED.replace("gated", "gated2") + f"SELECT pg_advisory_lock({GATE});"
             + "".join(f"CREATE TABLE {name} AS SELECT 1 AS i;" for name in names))
    process = start(site, "-n", site.schema, "-j", "2", "--enable-row-security")
    wait_until_blocked(site, 2)
    site.sql("".join(f"INSERT INTO {name} VALUES (2);" for name in names))

    def truncate(name):
        with site.connect() as conn:
            conn.execute(f"TRUNCATE {name}")

    with ThreadPoolExecutor(len(names)) as pool:
        try:
            truncates = [pool.submit(truncate, name) for name in names]
            wait_for(lambda: site.value("SELECT count(*) FROM pg_locks WHERE NOT granted AND mode ="
                                        " 'AccessExclusiveLock'") == len(names), "the TRUNCATEs")
            site.sql(f"SELECT pg_advisory_unlock({GATE})")
            finish(process)
        finally:
            process.kill()
            site.sql("SELECT pg_advisory_unlock_all()")
    assert [each.result() for each in truncates] == [None] * len(names)
    assert [dumped(site)[name] for name in names] == [["1"]] * len(names)


def test_a_migration_is_seen_whole(stock_site, start):
    site = stock_site
    site.sql("CREATE TABLE a AS SELECT 1 AS i; CREATE TABLE gone AS SELECT 1 AS i")
    with site.conn.transaction():
        site.sql("TRUNCATE a; ALTER TABLE a ADD j int; INSERT INTO a VALUES (2, 3);"
                 "DROP TABLE gone; CREATE TABLE new AS SELECT 4 AS i")
        process = start(site, "-n", site.schema)
        wait_until_blocked(site)
    finish(process)
    assert dumped(site) == {"a": ["2,3"], "new": ["4"]}


def test_a_rewrite_between_the_snapshot_and_a_late_lock_is_noticed(stock_site, start):
    """A view's table is locked only after the snapshot, to which TRUNCATE makes it look empty."""
    site = stock_site
    site.sql("CREATE TABLE t AS SELECT 1 AS i; CREATE VIEW v AS TABLE t")
    with site.conn.transaction():
        site.sql("TRUNCATE t; INSERT INTO t VALUES (2)")
        process = start(site, "-t", "v")
        wait_until_blocked(site)
    finish(process)
    assert dumped(site) == {"v": ["2"]}


# ---- The folder ----

def test_mistakes_create_nothing(stock_site):
    site = stock_site
    site.sql(f'CREATE TABLE t (i int); CREATE TABLE u (i int); CREATE TABLE "{"%" * 63}" (i int)')
    long = quoted(site.schema + "%" * 40)
    site.admin.execute(f"CREATE SCHEMA {long} AUTHORIZATION {ROLE}")
    for status, message, *arguments in [
            (USAGE, "only once", "-t", "t", "-t", "u"),
            (USAGE, "only once", "-t", "t", "-t", "u", "-o", "out.csv"),
            (USAGE, "needs -o FOLDER/", "-n", site.schema, "-o", "out.zip"),
            (USAGE, "cannot be combined", "-n", site.schema, "-t", "t", "-o", "out/"),
            (FAILED, "no schema matches", "-n", site.schema, "-n", "nowhere", "-o", "out/"),
            (FAILED, "no table matches", "-t", "t", "-t", "x*", "-o", "out/"),
            (FAILED, '"a(b|"\ndetail: invalid regular', "-t", "a(b|", "-o", "out/"),
            (FAILED, '"a(b"\ndetail: invalid regular', "-n", "a(b", "-o", "out/"),
            (FAILED, "does not exist", "-t", "t", "-t", "x", "-o", "out/"),
            (FAILED, "pattern needs -o FOLDER/", "-t", "t*", "-o", "out.csv"),
            (FAILED, "no tables", "-n", long, "-o", "out/"),
            (FAILED, "could not create", "-n", site.schema, "-o", "no/out/")]:
        assert message in run(site, "dump", *arguments, status=status).stderr
    site.sql(f"CREATE TABLE {long}.{quoted('%' * 63)} (i int)")
    assert "too long" in run(site, "dump", "-n", site.schema, "-n", long, "-o", "out/",
                             status=FAILED).stderr
    assert site.files() == []


def test_only_an_empty_folder_is_taken_and_no_file_is_replaced(stock_site, start):
    site = stock_site
    site.sql(GATED + f"SELECT pg_advisory_lock({GATE})")
    arguments = ["-n", site.schema, "--enable-row-security"]
    site.write("out/.mine", "kept")
    assert "not empty" in finish(start(site, *arguments), FAILED)[0]["error"]
    assert listing(site) == [".mine"]

    (site.folder / "out/.mine").unlink()
    process = start(site, *arguments)
    wait_until_blocked(site)
    assert "incomplete dump" in finish(start(site, *arguments), FAILED)[0]["error"]
    site.write("out/gated.csv", "mine")
    site.sql(f"SELECT pg_advisory_unlock({GATE})")
    assert "File exists" in finish(process, FAILED)[0]["error"]
    assert listing(site) == ["gated.csv", MARK] and site.read("out/gated.csv") == "mine"


@pytest.mark.parametrize("how", ["kill", "interrupt", "terminate", "full disk"])
def test_a_dump_that_ends_early_leaves_no_table_file(site, start, how):
    site.sql(GATED + "CREATE TABLE a AS SELECT 1 AS i")
    arguments = ["-n", site.schema, "-j", "2", "--enable-row-security"]
    if how == "full disk":
        (site.folder / "out").mkdir()
        process = start(site, *arguments,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
        assert "could not dump gated" in finish(process, FAILED)[0]["error"]
        assert listing(site) == []
        return

    site.sql(f"SELECT pg_advisory_lock({GATE})")
    process = start(site, *arguments)
    wait_until_blocked(site)
    wait_for((site.folder / "out" / MARK / "a.csv").exists, "the other table")
    if how == "terminate":
        site.admin.execute("SELECT pg_terminate_backend(%s)",
                           site.sessions("wait_event_type = 'Lock'"))
        assert len(finish(process, CONNECTION)) == 1
    else:
        process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
        assert finish(process, -signal.SIGKILL if how == "kill" else INTERRUPTED) == []
    site.sql(f"SELECT pg_advisory_unlock({GATE})")
    wait_for(lambda: not site.sessions(), "the sessions to end")
    assert listing(site) == [MARK] if how == "kill" else site.files() == []


@pytest.mark.parametrize("change, status", [
    ("ALTER SCHEMA {0}_b RENAME TO {0}_c; CREATE SCHEMA {0}_b AUTHORIZATION {1}; SET ROLE {1};"
     " CREATE TABLE {0}_b.p (i int)", FAILED),
    ("ALTER TABLE {0}_b.p ATTACH PARTITION two FOR VALUES IN (2)", FAILED),
    ("CREATE TABLE new AS SELECT 3 AS i; ALTER TABLE {0}_b.p ATTACH PARTITION new DEFAULT", 0),
    ("CREATE TABLE new (i int); COPY new FROM PROGRAM 'echo 3' (FREEZE);"
     " ALTER TABLE {0}_b.p ATTACH PARTITION new DEFAULT", FAILED)])
def test_a_change_that_no_lock_prevents_gives_no_wrong_file(stock_site, start, change, status):
    site, other = stock_site, f"{stock_site.schema}_b"
    site.admin.execute(f"CREATE SCHEMA {other} AUTHORIZATION {ROLE}")
    site.sql(GATED + f"""CREATE TABLE {other}.p (i int) PARTITION BY LIST (i);
        CREATE TABLE one PARTITION OF {other}.p FOR VALUES IN (1); INSERT INTO one VALUES (1);
        CREATE TABLE two AS SELECT 2 AS i; SELECT pg_advisory_lock({GATE})""")
    process = start(site, "-t", "gated", "-t", f"{other}.p", "--enable-row-security")
    wait_until_blocked(site)
    site.admin.execute(change.format(site.schema, ROLE) + "; RESET ROLE")
    site.sql(f"SELECT pg_advisory_unlock({GATE})")
    printed = finish(process, status)
    if status == 0:
        assert dumped(site)[f"{other}.p"] == ["1"]
    else:
        assert "during the dump" in printed[-1]["error"]


def test_a_dump_needs_no_right_to_set_config(server, database, folder):
    with server.connect(database) as conn:
        conn.execute(f"""CREATE ROLE reader_{database} LOGIN; CREATE TABLE t AS SELECT 1 AS i;
            GRANT SELECT ON t TO PUBLIC; REVOKE EXECUTE ON FUNCTION set_config FROM PUBLIC""")
    assert subprocess.check_output(["pg_haul", "dump", "-U", f"reader_{database}", "-t", "t"],
                                   env=server.env(database), text=True) == "i\n1\n"


def test_only_the_first_connection_waits_for_what_a_policy_reads(stock_site, start):
    """Another could wait behind a session that waits for the first, and so for ever."""
    site = stock_site
    site.sql(GATED + f"""CREATE TABLE allowed AS SELECT 1 AS i; CREATE TABLE t AS SELECT 1 AS i;
        CREATE TABLE u AS SELECT 1 AS i; SELECT pg_advisory_lock({GATE})""")
    for name in "tu":
        site.sql(f"""ALTER TABLE {name} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY p ON {name} USING (i IN (TABLE allowed))""")
    site.sql("BEGIN; LOCK allowed")
    process = start(site, "-t", "gated", "-t", "t", "-t", "u", "-j2", "--enable-row-security")
    wait_until_blocked(site)
    site.sql(f"SELECT pg_advisory_unlock({GATE})")
    wait_for(lambda: site.sessions("wait_event = 'relation' AND query LIKE 'COPY%'"), "a COPY")
    waiting, = site.sessions("wait_event = 'relation' AND query LIKE 'COPY%'")
    assert waiting == site.admin.execute("SELECT pid FROM pg_stat_activity WHERE pid = ANY (%s)"
                                         " ORDER BY backend_start", [site.sessions()]).fetchone()[0]
    site.sql("COMMIT")
    finish(process)
    assert dumped(site)["t"] == dumped(site)["u"] == ["1"]
