"""How the command reaches servers: passwords, several connections, poolers and foreign tables."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import psycopg
import pytest

import harness
from harness.cluster import server_user
from sites import (CONNECTION, DATA, FAILED, PARTIAL, REJECTS, ROLE, USAGE, numbered, on_terminal,
                   wait_for)

PAIRS = "CREATE TABLE t (id int PRIMARY KEY, note text)"
SECRET = "s3cr3t-word"


def test_passwords_come_from_wherever_psql_takes_them_and_are_never_shown(new_cluster, new_site):
    cluster = new_cluster(preload=False)
    site = new_site(cluster, False)
    site.sql(f"CREATE TABLE t (id int, note text); ALTER ROLE {ROLE} PASSWORD '{SECRET}'")
    (cluster.datadir / "pg_hba.conf").write_text("local all all scram-sha-256\n")
    site.admin.execute("SELECT pg_reload_conf()")
    site.write("t.csv", numbered(1, 1))
    wait_for(lambda: cluster.run("psql", "-wc", "", check=False).returncode, "the new rules")

    site.load("t.csv", "-w", status=CONNECTION)
    site.load("t.csv", "-d", f"postgresql://{ROLE}:{SECRET}@/postgres")
    status, shown = on_terminal(site, ["t.csv", "-j", "2"], SECRET)
    assert (status, shown.count("Password"), SECRET in shown) == (0, 1, False)
    for name, content, variable, arguments in [
            ("pass", f"*:*:*:{ROLE}:{SECRET}\n", "PGPASSFILE", []),
            ("services", f"[shop]\npassword={SECRET}\n", "PGSERVICEFILE", ["-d", "service=shop"])]:
        (site.folder / site.write(name, content)).chmod(0o600)
        site.env[variable] = name
        site.load("t.csv", "-h", site.env["PGHOST"], "-p", "5432", "-U", ROLE, *arguments)
        del site.env[variable]
    assert site.value("SELECT count(*) FROM t") == 4

    for dsn, status in [(f"password={SECRET} nonsense", USAGE),
                        (f"postgresql://u:{SECRET}%zz@/postgres", USAGE),
                        (f"password={SECRET}x dbname=postgres", CONNECTION)]:
        outcome = site.load("t.csv", "-d", dsn, status=status)
        assert SECRET not in outcome.stderr + outcome.summary["error"]


def test_a_terminal_gets_a_progress_bar_and_a_sentence(stock_site):
    stock_site.sql(PAIRS)
    status, shown = on_terminal(stock_site, [stock_site.write("t.csv", numbered(1, 30000))])
    assert status == 0 and re.search(r"\[=* *\] +\d+% +\d+ rows +\d+ MB/s +\d+:\d\d left", shown)
    assert "loaded 30000 rows into t" in shown


def test_several_connections_share_the_rows(site):
    site.sql(PAIRS)
    outcome = site.load(site.write("t.csv", numbered(1, 80000)), "-j", "3")
    wanted = 1 if site.extension else 3
    assert outcome.summary["connections"] == wanted
    assert site.rows("SELECT count(*), count(DISTINCT xmin::text) FROM t") == [(80000, wanted)]


def test_the_watcher_wakes_the_wal_writer_and_still_notices_a_late_clash(stock_site):
    site = stock_site
    site.sql(PAIRS)
    rows = "".join(f"{number},{'x' * 500}\n" for number in range(20000))
    next_id = "SELECT pg_current_xact_id()::text::bigint"
    before = site.value(next_id)
    site.load(site.write("t.csv", rows), "-j", "2", "--no-analyze")
    assert site.value(next_id) - before > 3  # The two connections and this query take one each.

    site.sql("TRUNCATE t")
    site.write("t.csv", rows + rows)
    assert "duplicate key" in site.load("t.csv", "-j", "2", status=DATA).stderr
    assert site.rows() == []


def test_a_bad_row_on_one_connection_undoes_them_all(stock_site):
    site = stock_site
    site.sql(PAIRS)
    outcome = site.load(site.write("t.csv", numbered(1, 50000) + "x,y\n"), "-j", "3", status=DATA)
    assert "line 50001" in outcome.stderr and site.rows() == []


@pytest.mark.parametrize("when", ["", "DEFERRABLE INITIALLY DEFERRED"])
def test_connections_that_wait_for_each_other_over_a_key_are_noticed(stock_site, when):
    site = stock_site
    site.sql(f"CREATE TABLE t (id int UNIQUE {when}, note text)")
    site.write("t.csv", numbered(1, 25000) + "1,again\n")
    assert "duplicate key" in site.load("t.csv", "-j", "2", status=DATA).stderr
    assert site.rows() == []


@pytest.mark.parametrize("key, each", [("", "STATEMENT"), ("PRIMARY KEY", "ROW")])
def test_a_wait_for_a_triggers_row_lock_is_not_called_a_duplicate_key(stock_site, key, each):
    site = stock_site
    site.sql(f"""CREATE TABLE t (id int {key}, note text); CREATE TABLE total AS SELECT 0 AS n;
                 CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
                   UPDATE total SET n = 1 WHERE n = 0; RETURN NEW; END';
                 CREATE TRIGGER add BEFORE INSERT ON t FOR EACH {each} EXECUTE FUNCTION add()""")
    said = site.load(site.write("t.csv", numbered(1, 3000, "x" * 200)), "-j", "2",
                     status=FAILED).stderr
    assert "key" not in said and '"total"' in said and "without --jobs" in said
    assert site.rows() == []


def test_further_connections_do_not_queue_behind_a_migration(stock_site):
    site = stock_site
    site.sql(PAIRS)
    with site.connect() as first, site.connect() as second:
        first.execute("BEGIN; LOCK t")
        load = site.start(site.write("t.csv", numbered(1, 40000)), "-j", "3")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to queue")
        second.pgconn.send_query(b"ALTER TABLE t ADD later int")
        wait_for(lambda: site.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2,
                 "the migration to queue")
        first.execute("COMMIT")
        assert site.finish(load).counts("loaded", "connections") == (40000, 1)
        while second.pgconn.get_result():
            pass


@pytest.fixture
def twins(stock_site, new_cluster):
    """The site, and a connection to a second server with the same role, schema and table."""
    with new_cluster(preload=False).connect(options=stock_site.options) as other:
        other.execute(f"CREATE ROLE {ROLE} LOGIN; CREATE SCHEMA {stock_site.schema} "
                      f"AUTHORIZATION {ROLE}; SET ROLE {ROLE}; {PAIRS}")
        stock_site.sql(PAIRS)
        stock_site.write("t.csv", numbered(1, 3000, "x" * 1000))
        yield stock_site, other


def counts_on(site, other):
    return sorted(conn.execute("SELECT count(*) FROM t").fetchone()[0]
                  for conn in (site.conn, other))


def test_all_connections_reach_one_host_of_a_list(twins):
    site, other = twins
    site.env["PGLOADBALANCEHOSTS"] = "random"  # Older versions of libpq take the first host.
    outcome = site.load("t.csv", "-j", "12", "-h", f"{site.cluster.folder},{other.info.host}")
    assert (outcome.summary["connections"], counts_on(site, other)) == (12, [0, 3000])


def test_connections_that_a_pooler_leads_to_another_server_are_not_used(twins):
    site, other = twins
    with pooler(site, f"{site.cluster.folder},{other.info.host}"):
        assert "another server" in site.load("t.csv", "-j", "4").stderr
    assert counts_on(site, other) == [0, 3000]


def test_a_load_stops_when_a_pooler_leads_its_next_transaction_to_another_server(twins):
    site, other = twins
    with pooler(site, f"{site.cluster.folder},{other.info.host}"):
        with psycopg.connect(host=site.folder, user=ROLE, dbname="postgres") as one, \
                psycopg.connect(host=site.folder, user=ROLE, dbname="postgres") as two:
            for conn in (one, two):  # The pool gets a connection to each server.
                conn.execute("SELECT")
        said = site.load("t.csv", "--commit-every", "1000", status=CONNECTION).stderr
    assert "another server" in said and counts_on(site, other) == [0, 1000]


def test_a_commit_that_fails_on_one_connection_names_what_landed(stock_site):
    site = stock_site
    # A cursor WITH HOLD runs at the commit itself, after every constraint has been checked.
    site.sql("""CREATE TABLE t (id int, note text);
                CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                  EXECUTE 'DECLARE c CURSOR WITH HOLD FOR SELECT 1 / (random() * 0)::int';
                  RETURN NEW; END$$;
                CREATE TRIGGER trap BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 1)
                  EXECUTE FUNCTION trap()""")
    outcome = site.load(site.write("t.csv", numbered(1, 60000)), "-j", "2", status=PARTIAL)
    landed = [number for first, last in re.findall(r"committed: t.csv, lines (\d+) to (\d+)",
                                                   outcome.stderr)
              for number in range(int(first), int(last) + 1)]
    assert 0 < len(landed) < 60000 and "rolled back: t.csv, lines 1 to" in outcome.stderr
    assert [number for number, in site.rows("SELECT id FROM t ORDER BY 1")] == landed


@contextmanager
def pooler(site, hosts):
    """Has the site's command go through pgbouncer in transaction mode."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "pgbouncer is not installed"
    site.write("pool/users", f'"{ROLE}" ""\n')
    site.write("pool/config", f"""[databases]
postgres = host={hosts} connect_query='SET search_path = {site.schema}'
[pgbouncer]
unix_socket_dir = {site.folder}
listen_port = 5432
auth_type = trust
auth_file = pool/users
pool_mode = transaction
server_round_robin = 1
""")
    process = subprocess.Popen([program, "-q", "pool/config"], cwd=site.folder, **server_user())

    def answers():
        try:
            psycopg.connect(host=site.folder, user=ROLE, dbname="postgres").close()
        except psycopg.OperationalError:
            return False
        return True

    try:
        wait_for(answers, "pgbouncer")
        site.env["PGHOST"] = str(site.folder)
        del site.env["PGOPTIONS"]
        yield
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def pooled(site):
    with pooler(site, site.cluster.folder):
        yield site


def test_every_kind_of_load_works_through_pgbouncer(pooled):
    site = pooled
    site.sql(PAIRS)
    site.load(site.write("a.csv", numbered(1, 40000)), "-t", "t", "-j", "3")
    site.write("b.csv", numbered(39001, 41000, "new") + "x,bad\n")
    outcome = site.load("b.csv", "-t", "t", "--on-conflict", "update", "--commit-every", "300",
                        "--rejects", "bad.csv", "--lock-timeout", "1min", status=REJECTS)
    assert outcome.counts("inserted", "updated", "rejected") == (1000, 1000, 1)
    site.load("--from", "dbname=postgres", "--from-table", "t", "-t", "copy", "--create")
    assert site.rows("TABLE copy ORDER BY 1") == site.rows()
    subprocess.run(["pg_haul", "dump", "-q", "-t", "t", "-j", "2", "-o", "all.csv"], env=site.env,
                   cwd=site.folder, check=True)
    site.load("all.csv", "-t", "t", "--replace", "--once")
    site.write("c.csv", numbered(50001, 75000) + "50001,again\n")
    assert "duplicate key" in site.load("c.csv", "-t", "t", "-j", "2", status=DATA).stderr
    assert site.value("SELECT count(*) FROM t") == 41000


@pytest.fixture(scope="module")
def shards(installation):
    with harness.Cluster(installation, preload=False) as low, harness.Cluster(installation) as high:
        yield low, high


def test_partitions_may_live_on_other_servers(site, shards):
    site.admin.execute("CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public")
    site.sql("CREATE TABLE t (id int, note text) PARTITION BY RANGE (id)")
    for number, shard in enumerate(shards):
        name = f"{site.schema}_{number}"
        with shard.connect() as conn:
            conn.execute(f"CREATE TABLE {name} "
                         "(id int PRIMARY KEY, note text CHECK (note <> 'no'))")
        site.admin.execute(f"""
            CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
              OPTIONS (host '{shard.folder}', dbname 'postgres', batch_size '50');
            CREATE USER MAPPING FOR {ROLE} SERVER {name}
              OPTIONS (user 'postgres', password_required 'false');
            GRANT USAGE ON FOREIGN SERVER {name} TO {ROLE}""")
        site.sql(f"CREATE FOREIGN TABLE {name} PARTITION OF t FOR VALUES FROM ({500 * number}) "
                 f"TO ({500 * number + 500}) SERVER {name} OPTIONS (schema_name 'public')")

    site.write("t.csv", numbered(0, 699) + "700,no\n" + numbered(701, 999) + "3,again\n2000,far\n")
    assert "line 701" in site.load("t.csv", "-j", "2", status=DATA).stderr
    assert site.rows() == []
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.read("bad.csv") == "700,no\n3,again\n2000,far\n"
    assert site.rows("SELECT count(*) FROM t GROUP BY tableoid ORDER BY 1") == [(499,), (500,)]

    site.write("t.csv", "1,changed\n700,new\n701,row 701\n")
    outcome = site.load("t.csv", "--on-conflict", "update", "--key", "id")
    assert outcome.counts("inserted", "updated", "unchanged") == (1, 1, 1)
    for how in ("--truncate", "--replace"):
        site.load("t.csv", how)
        assert site.rows() == [(1, "changed"), (700, "new"), (701, "row 701")]
