"""pg_haul dump: what it writes, that it is one snapshot, and that a failure leaves no file."""

import gzip
import json
import resource
import signal
import subprocess

import pytest

from sites import wait_for

EVERY_TYPE = r"""
    CREATE TYPE pair AS (a int, b text);
    CREATE TABLE t (s text, i int, f float8, r real, n numeric, d date, z timestamptz, v interval,
                    b bool, y bytea, j jsonb, a text[], p pair, c char(4), net inet,
                    twice int GENERATED ALWAYS AS (i * 2) STORED);
    INSERT INTO t VALUES (NULL), (''), ('\N'), ('\.'), (E'a,"b"\t\r\n\\ é;|'), (' ');
    INSERT INTO t VALUES ('x', -1, 0.1::float8 + 0.2, 1.1, 1.230, '2024-01-02',
                          '2024-01-02 03:04:05.678+01', '-1 day +2 hours', true, '\x00ff',
                          '{"k": "\\"}', '{a,NULL,"b c"}', ROW(NULL, NULL), 'ab', '10.0.0.1');
    INSERT INTO t (f, n, d) VALUES ('-Infinity', 'NaN', 'infinity'), (1e-300, -1, '0044-03-15 BC');
    INSERT INTO t VALUES (NULL)"""
ODD_SETTINGS = " -c DateStyle=SQL,DMY -c IntervalStyle=sql_standard -c extra_float_digits=-3"
MANY = "CREATE TABLE t AS SELECT i, md5(i::text) AS s FROM generate_series(1, 60000) AS i"


def contents(desk, table="t"):
    return desk.conn.execute(f"SELECT x::text FROM {table} AS x ORDER BY 1").fetchall()


def assert_round_trip(desk, name, *options):
    desk.conn.execute("CREATE TABLE back (LIKE t INCLUDING GENERATED)")
    summary = json.loads(desk.run("dump", "-t", "t", "-o", name, "--json", *options).stdout)
    desk.run("load", name, "-t", "back")
    assert contents(desk, "back") == contents(desk)
    assert summary["rows"] == len(contents(desk))
    return summary


def need_arrow(installation):
    if not (installation.pkglibdir / "pg_haul" / "pg_haul_arrow").exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow")


def blocked_on(desk, lock):
    """Waits for a server process of the command's to block on an advisory lock, and names it."""
    query = f"SELECT pid FROM pg_locks WHERE objid = {lock} AND NOT granted"
    wait_for(lambda: desk.rows(query), "the dump to block")
    return int(desk.rows(query)[0][0])


def start(desk, *arguments):
    return subprocess.Popen([desk.command, "dump", *arguments], env=desk.env, cwd=desk.folder,
                            stdout=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.txt.lz4", "t.pgcopy.zst", "t.jsonl.gz",
                                  "t.parquet", "t.arrow"])
def test_load_gives_back_the_table(either, installation, name):
    either.conn.execute(EVERY_TYPE)
    if name in ("t.parquet", "t.arrow"):
        need_arrow(installation)
    either.env["PGOPTIONS"] += ODD_SETTINGS
    assert_round_trip(either, name)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt", "t.pgcopy", "t.jsonl.zst"])
@pytest.mark.parametrize("values", ["(NULL), (''), ('a;b'), ('c,d'), ('\\.'), ('\"q\"'), (NULL)",
                                    "(NULL), (NULL)", "('') LIMIT 0"])
def test_one_column_comes_back_whole(desk, name, values):
    desk.conn.execute(f"CREATE TABLE t (v text); INSERT INTO t VALUES {values}")
    assert_round_trip(desk, name)


@pytest.mark.parametrize("options, copy", [
    ([], "FORMAT csv, HEADER"),
    (["--format", "tsv", "--no-header", "--null", "it's"],
     "FORMAT csv, DELIMITER E'\\t', NULL 'it''s'"),
    (["--format", "text", "--header", "--delimiter", "|"], "HEADER, DELIMITER '|'"),
    (["--format", "binary"], "FORMAT binary"),
])
def test_writes_what_copy_does(desk, options, copy):
    desk.conn.execute(EVERY_TYPE + "; SET pg_haul.enabled = off")
    with desk.conn.cursor().copy(f"COPY t TO STDOUT ({copy})") as stock:
        expected = b"".join(stock)
    assert desk.run("dump", "-t", "t", *options).stdout == expected
    packed = desk.run("dump", "-t", "t", "--compress", "gzip", *options).stdout
    assert gzip.decompress(packed) == expected


def test_dumps_a_query_and_nothing_but(desk):
    assert desk.run("dump", "--query", "SELECT 1 AS a, 2 AS a -- both\n;").stdout == b"a,a\n1,2\n"
    desk.conn.execute("CREATE TABLE t AS SELECT 1 AS i")
    desk.run("dump", "--query", "DELETE FROM t RETURNING i", status=1)
    desk.run("dump", "--query", "SELECT 1) TO STDOUT --", status=1)
    assert desk.rows() == [("1",)]


@pytest.mark.parametrize("name", ["t.csv", "t.pgcopy.gz", "t.jsonl"])
def test_connections_share_out_a_partitioned_table(desk, name):
    desk.conn.execute("""
        CREATE TABLE t (i int, s text) PARTITION BY RANGE (i);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (500);
        CREATE TABLE high (s text, i int);
        ALTER TABLE t ATTACH PARTITION high DEFAULT;
        INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 30000) AS i""")
    assert assert_round_trip(desk, name, "-j", 3)["connections"] == 3


def test_parquet_carries_its_types_through_a_pipe(desk, installation):
    need_arrow(installation)
    query = """SELECT 1::int2 a, 0.1::real b, 1.5::numeric(4,2) c, '2024-01-02'::date d,
                      NULL::text e, '1999-12-31 23:59:59.5'::timestamp g"""
    desk.run("load", "-", "-t", "t", "--create",
             input=desk.run("dump", "--query", query, "--format", "parquet").stdout)
    assert desk.rows() == desk.rows(query)
    assert [kind for _, kind in desk.columns()[:4]] == ["smallint", "real", "numeric(4,2)", "date"]


def test_a_foreign_partition_keeps_the_dump_to_one_connection(desk):
    desk.conn.execute("CREATE TABLE t (i int) PARTITION BY LIST (i);"
                      "CREATE TABLE near PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)")
    desk.site.admin.execute(f"""
        CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
        CREATE FOREIGN TABLE far PARTITION OF t FOR VALUES IN (2)
            SERVER files OPTIONS (filename '{desk.save("2", "far")}')""")
    result = desk.run("dump", "-t", "t", "-j", 2, "--no-header")
    desk.site.admin.execute("DROP EXTENSION file_fdw CASCADE")
    assert sorted(result.stdout.split()) == [b"1", b"2"]
    assert "one connection" in result.said


def test_connections_see_one_snapshot(desk):
    """A policy holds up the first connection's COPY, so the others start theirs after a commit."""
    desk.conn.execute(f"""{MANY};
        CREATE FUNCTION gate() RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(41); RETURN true; END';
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON t USING (gate());
        SELECT pg_advisory_lock(41)""")
    dump = start(desk, "-t", "t", "-j", "3", "--enable-row-security", "--no-header")
    blocked_on(desk, 41)
    assert desk.site.admin.execute("UPDATE t SET i = -i").rowcount == 60000
    desk.conn.execute("SELECT pg_advisory_unlock(41)")
    lines = dump.communicate(timeout=60)[0].splitlines()
    assert sorted(int(line.split(b",")[0]) for line in lines) == list(range(1, 60001))


@pytest.mark.parametrize("source", [["-t", "t"], ["-t", "v"], ["--query", "TABLE t"]])
def test_a_table_that_is_reloaded_meanwhile_does_not_look_empty(desk, source):
    desk.conn.execute("CREATE TABLE t AS SELECT 1 AS i; CREATE VIEW v AS TABLE t")
    with desk.conn.transaction():
        desk.conn.execute("TRUNCATE t; INSERT INTO t VALUES (2)")
        dump = start(desk, *source)
        wait_for(lambda: desk.site.sessions("wait_event_type = 'Lock'"), "the dump to wait")
    assert dump.communicate(timeout=60)[0] == b"i\n2\n"


def test_dumps_in_parallel_from_a_standby(desk, new_cluster):
    primary = new_cluster(preload=False)
    with primary.connect() as conn:
        conn.execute(MANY)
    primary.stop()
    (primary.datadir / "standby.signal").touch()
    primary.start()
    with primary.connect() as conn:
        assert conn.execute("SELECT pg_is_in_recovery()").fetchone()[0]
    desk.env = primary.env()
    summary = json.loads(desk.run("dump", "-t", "t", "-j", 2, "-o", "t.csv", "--json").stdout)
    assert (summary["rows"], summary["connections"]) == (60000, 2)
    assert len(set((desk.folder / "t.csv").read_bytes().splitlines())) == 60001


def test_row_security_fails_the_dump_unless_allowed(desk):
    desk.conn.execute("""CREATE TABLE t AS SELECT generate_series(1, 3) AS i;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON t USING (i = 2)""")
    for source in (["-t", "t"], ["--query", "TABLE t"]):
        result = desk.run("dump", *source, "-o", "t.csv", status=1)
        assert "--enable-row-security" in result.said
        assert list(desk.folder.iterdir()) == []
        assert desk.run("dump", *source, "--enable-row-security").stdout == b"i\n2\n"


def test_guards_text_against_being_run_as_a_formula(desk):
    query = """SELECT -1 AS "=n",
                      unnest(ARRAY['=A1,2', '+1', '-1', '@x', E'\\tx', 'a=b', '', NULL]) s"""
    assert desk.run("dump", "--query", query, "--escape-formulas").stdout.decode().split("\n") == [
        "'=n,s", '-1,"\'=A1,2"', "-1,'+1", "-1,'-1", "-1,'@x", "-1,'\tx", "-1,a=b",
        '-1,""', "-1,", ""]


@pytest.mark.parametrize("fate, status", [("interrupt", 130), ("kill", -9), ("disconnect", 3)])
def test_a_dump_cut_short_leaves_the_old_file(desk, fate, status):
    old = desk.save("old")
    desk.conn.execute(f"{MANY}; SELECT pg_advisory_lock(42)")
    dump = start(desk, "-o", old, "--query",
                 "SELECT *, CASE i WHEN 59000 THEN pg_advisory_xact_lock(42) END FROM t")
    backend = blocked_on(desk, 42)
    if fate == "disconnect":
        desk.conn.execute("SELECT pg_terminate_backend(%s)", [backend])
    else:
        dump.send_signal(signal.SIGINT if fate == "interrupt" else signal.SIGKILL)
    dump.communicate(timeout=60)
    desk.conn.execute("SELECT pg_advisory_unlock(42)")
    wait_for(lambda: backend not in desk.site.sessions(), "the server to let go")
    assert dump.returncode == status
    assert (list(desk.folder.iterdir()), old.read_text()) == ([old], "old")


def test_an_error_as_json_stays_out_of_the_rows(desk):
    result = desk.run("dump", "--query", "SELECT 1 / (99000 - i) FROM generate_series(1, 99000) i",
                      "--no-header", "--json", status=4)
    assert all(line.isdigit() for line in result.stdout.splitlines())
    assert json.loads(result.said.splitlines()[-1])["exit_code"] == 4


def test_a_failure_to_write_or_to_read_leaves_no_file(desk):
    desk.conn.execute(MANY)
    assert "No space" in desk.run("dump", "-t", "t", "-o", "/dev/full", status=1).said
    desk.run("dump", "-t", "t", "-o", "t.csv", status=1,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000)))
    desk.run("dump", "--query", "SELECT s, 1 / (59000 - i) FROM t", "-o", "t.csv", status=4)
    assert list(desk.folder.iterdir()) == []


@pytest.mark.parametrize("kind, jobs", [("TABLE", 1), ("TABLE", 2), ("VIEW", 1)])
def test_a_table_that_is_swapped_during_the_wait_is_dumped_as_it_has_become(desk, kind, jobs):
    desk.conn.execute(f"CREATE {kind} t AS SELECT 1 AS a, 2 AS b;"
                      f"CREATE {kind} new AS SELECT 'x' AS b, 'y' AS c, 'z' AS a")
    with desk.conn.transaction():
        desk.conn.execute(f"ALTER {kind} t RENAME TO old; ALTER {kind} new RENAME TO t")
        dump = start(desk, "-t", "t", "-j", str(jobs))
        wait_for(lambda: desk.site.sessions("wait_event_type = 'Lock'"), "the dump to wait")
    assert dump.communicate(timeout=60)[0] == b"b,c,a\nx,y,z\n"


@pytest.mark.parametrize("jobs", [1, 2])
def test_columns_that_may_not_be_read_are_left_out_with_a_warning(desk, jobs):
    desk.site.admin.execute("CREATE TABLE t AS SELECT 1 AS a, 2 AS secret, 3 AS c")
    desk.run("dump", "-t", "t", status=1)
    desk.site.admin.execute("GRANT SELECT (a, c) ON t TO loader")
    result = desk.run("dump", "-q", "-t", "t", "-j", jobs)
    assert result.stdout == b"a,c\n1,3\n" and '"secret"' in result.said


def test_children_by_inheritance_are_left_out_with_a_warning(desk):
    desk.conn.execute("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE child () INHERITS (t);"
                      "INSERT INTO child VALUES (2)")
    result = desk.run("dump", "-q", "-t", "t")
    assert result.stdout == b"a\n1\n" and "inheritance" in result.said
    assert desk.run("dump", "-q", "-t", "child").said == ""
