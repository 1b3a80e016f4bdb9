"""COPY table TO: what is on the pages, who may see it, and what the scan leaves behind."""

import subprocess
import threading

import pytest

import harness
from unloading import FORMATS, SMALL_JOBS, same_as_stock, unload

INCOMPRESSIBLE = "(SELECT string_agg(md5(g || '.' || i), '') FROM generate_series(1, 150) i)"


def in_every_format(conn, source="t", config=SMALL_JOBS):
    return [same_as_stock(conn, f"COPY {source} TO STDOUT (FORMAT {name})", config)
            for name in FORMATS]


def test_a_large_table_uses_helpers_and_no_output_function(conn):
    conn.execute("CREATE TABLE t AS SELECT g, 'row ' || g AS s, g / 7.0 AS n "
                 "FROM generate_series(1, 20000) g")
    for result in in_every_format(conn):
        assert (result.report.threads, result.report.deferred_values) == (2, 0)


def test_a_small_table_starts_no_helper(conn):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 1000)")
    for result in in_every_format(conn, config={"pg_haul.threads": 2}):
        assert result.report.threads == 0


def test_each_row_is_one_message(conn):
    conn.execute("CREATE TABLE t AS SELECT g, E'a\\nb' AS s FROM generate_series(1, 3000) g")
    result = same_as_stock(conn, "COPY t TO STDOUT (FORMAT csv, HEADER)", SMALL_JOBS)
    assert result.events == [b"g,s\n"] + [b'%d,"a\nb"\n' % g for g in range(1, 3001)]


@pytest.mark.parametrize("definition", [
    "CREATE TABLE t (a int)",
    "CREATE TABLE t AS SELECT FROM generate_series(1, 2000)",
    "CREATE TEMP TABLE t AS SELECT generate_series(1, 5000)",
    "CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a * 2) STORED, c text);"
    "INSERT INTO t (a, c) VALUES (1, 'x')",
    "CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE child () INHERITS (t);"
    "INSERT INTO child VALUES (2)",
    "CREATE TABLE t (a int, b text) USING haul_blackhole; INSERT INTO t VALUES (1, 'x')",
    "CREATE TABLE t AS SELECT * FROM (VALUES ('\\.'), (''), (NULL), ('\\N'), ('\\.x')) v",
    f"CREATE TABLE t ({', '.join(f'c{i} int2' for i in range(1600))});"
    "INSERT INTO t (c0, c800, c1599) SELECT g, g, g FROM generate_series(1, 100) g",
], ids=["empty", "no columns", "temporary", "generated", "inherited", "black hole", "markers",
        "widest"])
def test_unusual_tables(conn, definition):
    conn.execute(definition)
    in_every_format(conn)
    same_as_stock(conn, "COPY t TO STDOUT (FORMAT csv, HEADER)")


def test_the_heap_under_another_name(conn):
    conn.execute("""CREATE ACCESS METHOD heap_again TYPE TABLE HANDLER heap_tableam_handler;
                    CREATE TABLE t USING heap_again AS SELECT generate_series(1, 1000)""")
    assert in_every_format(conn)[0].rows == 1000


def test_a_catalog(conn):
    same_as_stock(conn, "COPY pg_catalog.pg_operator TO STDOUT", SMALL_JOBS)


def test_toasted_values_are_fetched_for_helpers_or_deferred_and_counted(conn):
    conn.execute(f"""
        SET default_toast_compression = pglz;
        CREATE TABLE t (g int, compressed text, external text, b bytea, j jsonb);
        ALTER TABLE t ALTER external SET STORAGE EXTERNAL;
        INSERT INTO t SELECT g, 's', 's', 's', '1' FROM generate_series(1, 3000) g;
        INSERT INTO t SELECT g, repeat(E'a,"\\n', 3000), {INCOMPRESSIBLE},
                             repeat('b', 400000)::bytea, to_jsonb({INCOMPRESSIBLE})
                      FROM generate_series(1, 5) g;
        INSERT INTO t SELECT g, 's', 's', 's', '1' FROM generate_series(1, 3000) g""")
    for source, deferred in (("t", 0), ("(TABLE t)", 5 * 4)):
        text, _, _ = in_every_format(conn, source)
        assert text.report.deferred_values == deferred
    assert same_as_stock(conn, "COPY t (g) TO STDOUT").report.deferred_values == 0


def test_a_job_with_many_batches_for_the_server_is_resumed(conn):
    conn.execute(f"CREATE TABLE t (p point, {', '.join(f'c{i} int' for i in range(200))});"
                 "INSERT INTO t (p) SELECT point(g, 0) FROM generate_series(1, 3000) g")
    assert same_as_stock(conn, "COPY t TO STDOUT").report.deferred_values == 3000


def test_a_job_that_prints_far_more_than_it_stores_is_resumed(conn, folder):
    conn.execute("CREATE TABLE t AS SELECT g, 1 / g::numeric(20, 0) AS n, NULL AS a "
                 "FROM generate_series(1, 3000) g")
    path = folder / "out"
    result = same_as_stock(conn, f"COPY t TO '{path}' (NULL '{'n' * 9000}')", path=path)
    assert len(result.file) > 3000 * 9000


def test_old_rows_take_the_default_that_their_column_was_added_with(conn):
    conn.execute("""
        CREATE TABLE t AS SELECT generate_series(1, 2000) AS g;
        ALTER TABLE t ADD a int8 DEFAULT -7, ADD b text DEFAULT E'x\\ty', ADD c text,
                      ADD d text DEFAULT repeat('long ', 300), ADD e uuid DEFAULT md5('')::uuid,
                      ADD f point DEFAULT '(1,2)';
        ALTER TABLE t ALTER a SET DEFAULT 8;
        INSERT INTO t (g) VALUES (0);
        INSERT INTO t VALUES (0, NULL, NULL, 'c', NULL, NULL, NULL)""")
    text, _, _ = in_every_format(conn)
    assert text.events[0].startswith(b"1\t-7\tx\\ty\t\\N\tlong long")


def test_dropped_columns_are_stepped_over(conn):
    conn.execute(f"""
        CREATE TABLE t AS SELECT true AS a, g::int8 AS b, {INCOMPRESSIBLE} AS c, g::int2 AS d,
                                 repeat('x', g) AS e, g AS f FROM generate_series(1, 300) g;
        ALTER TABLE t DROP b, DROP c, DROP e;
        INSERT INTO t VALUES (false, 1, 2)""")
    for result in in_every_format(conn):
        assert result.report.deferred_values == 0


def test_a_copy_sees_its_snapshot_while_others_update_and_vacuum(conn, connect):
    conn.execute("CREATE TABLE t WITH (fillfactor = 70) AS "
                 "SELECT g, 0 AS version, md5(g::text) AS s FROM generate_series(1, 5000) g")
    writer = connect()
    done = threading.Event()

    def update():
        while not done.is_set():
            writer.execute("UPDATE t SET version = version + 1 WHERE g % 5 = 0")
            writer.execute("BEGIN; DELETE FROM t WHERE g % 7 = 0; ROLLBACK")
            writer.execute("VACUUM (TRUNCATE off) t")

    thread = threading.Thread(target=update)
    thread.start()
    versions = set()
    try:
        while len(versions) < 5 and thread.is_alive():
            conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            result = same_as_stock(conn, "COPY t TO STDOUT", SMALL_JOBS)
            conn.execute("COMMIT")
            assert result.rows == 5000
            versions.add(max(int(row.split(b"\t")[1]) for row in result.events))
    finally:
        done.set()
        thread.join()
    assert len(versions) == 5


def test_a_transaction_sees_its_own_changes(conn):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 3000) AS g")
    with conn.transaction():
        conn.execute("""DELETE FROM t WHERE g <= 1000; UPDATE t SET g = -g WHERE g % 3 = 0;
                        SAVEPOINT s; DELETE FROM t; ROLLBACK TO s""")
        assert in_every_format(conn)[0].rows == 2000


def test_a_serializable_copy_takes_part_in_conflicts(conn, connect):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 10) AS g")
    other = connect()
    for each in (conn, other):
        each.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        assert unload(each, "COPY t TO STDOUT").rows == 10
        assert harness.last_copy(each).path == "fast"
        each.execute("INSERT INTO t VALUES (0)")
    conn.execute("COMMIT")
    with pytest.raises(Exception, match="could not serialize"):
        other.execute("COMMIT")


def test_the_scan_is_counted_as_stock_counts_it(conn):
    conn.execute("CREATE TABLE t AS SELECT generate_series(1, 3000) AS g;"
                 "DELETE FROM t WHERE g % 10 = 0")
    counters = "SELECT seq_scan, seq_tup_read FROM pg_stat_xact_user_tables " \
               "WHERE relid = 't'::regclass"
    with conn.transaction():
        scans, tuples = conn.execute(counters).fetchone()
        same_as_stock(conn, "COPY t TO STDOUT", SMALL_JOBS)
        assert conn.execute(counters).fetchone() == (scans + 2, tuples + 2 * 2700)


def test_row_security_turns_the_copy_into_a_query(conn, connect):
    role = f"reader_{connect.schema}"
    conn.execute(f"""
        CREATE ROLE {role} LOGIN;
        CREATE TABLE t (g int, secret text, twice int GENERATED ALWAYS AS (g * 2) STORED);
        CREATE TABLE child () INHERITS (t);
        INSERT INTO t SELECT g, 's' FROM generate_series(1, 10) g;
        INSERT INTO child VALUES (2, 'child');
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY even ON t USING (g % 2 = 0);
        GRANT SELECT ON t TO {role};
        GRANT USAGE ON SCHEMA haul TO {role}""")
    reader = connect(user=role)
    for source in ("t", "t (secret, g)"):
        assert in_every_format(reader, source)[0].rows == 5
    same_as_stock(reader, "COPY t TO STDOUT", {"row_security": "off"}, fails=True)
    conn.execute(f"REVOKE SELECT ON t FROM {role}; GRANT SELECT (g) ON t TO {role}")
    assert same_as_stock(reader, "COPY t (g) TO STDOUT").rows == 5
    for statement in ("COPY t TO STDOUT", "COPY t (secret) TO STDOUT (NULL 'x', FORMAT binary)",
                      "COPY t (g) TO '/dev/null'", "COPY t (g) TO PROGRAM 'true'"):
        refused = same_as_stock(reader, statement, fails=True, served=None)
        assert refused.error["sqlstate"] == "42501"


def test_a_hot_standby_unloads_as_stock_does(new_cluster, installation):
    primary = new_cluster()
    conn = primary.connect()
    conn.execute(f"""CREATE EXTENSION pg_haul;
                     CREATE TABLE t AS SELECT g, CASE WHEN g % 500 = 0 THEN {INCOMPRESSIBLE} END
                     FROM generate_series(1, 5000) g""")
    conn.execute("VACUUM t")
    conn.execute("DELETE FROM t WHERE g % 9 = 0")
    conn.execute("BEGIN; INSERT INTO t VALUES (-1); DELETE FROM t WHERE g < 100")
    standby = harness.Cluster(installation, initdb=False)
    primary.run("pg_basebackup", "-D", standby.datadir, "-R", "-c", "fast", "--no-sync",
                "--no-manifest", as_server=True)
    with standby, standby.connect() as reader:
        assert reader.execute("SELECT pg_is_in_recovery()").fetchone()[0]
        for result in in_every_format(reader):
            assert (result.rows, result.report.threads) == (5000 - 5000 // 9, 2)


def test_pg_dump_writes_the_same_dump(server, database):
    with server.connect(database) as conn:
        conn.execute("""CREATE TABLE t AS SELECT g, now() AS at, g / 3.0::float8 AS f,
                               E'a\\tb\\\\' || g AS s FROM generate_series(1, 5000) g""")
    dumps = []
    for enabled in ("off", "on"):
        options = f"-c pg_haul.enabled={enabled} -c pg_haul.report=notice"
        dumps.append(subprocess.run(
            [server.installation.program("pg_dump"), "--data-only", "--table=t", "--verbose"],
            env={**server.env(database), "PGOPTIONS": options}, capture_output=True, check=True))
    stock, ours = [dump.stdout.partition(b"COPY public.t")[2].partition(b"\n\\.\n")[0]
                   for dump in dumps]
    assert ours == stock and ours.count(b"\n") == 5000
    assert b"pg_haul: path=fast" in dumps[1].stderr
