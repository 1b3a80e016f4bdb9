"""A load that waits for a migration or a writer acts on what is there once it has the lock."""

import pytest

from sites import REFUSED, numbered, wait_for
from test_load_merge import trigger

PAIRS = "CREATE TABLE t (id int PRIMARY KEY, note text);"


def load_behind(site, statements, *arguments, status=0, meanwhile=""):
    """Loads while a transaction is open, which commits once the load waits for it."""
    with site.conn.transaction():
        site.sql(statements)
        process = site.start(*arguments)
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
        site.sql(meanwhile)
    return site.finish(process, status)


@pytest.mark.parametrize("how", ["", "--truncate", "--replace", "--on-conflict update", "--once",
                                 "-j 2"])
@pytest.mark.parametrize("migration", [
    "ALTER TABLE t ALTER amount TYPE float8",
    "ALTER TABLE t RENAME TO former; CREATE TABLE t (amount float8, id int PRIMARY KEY)",
    "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, amount float8)"],
    ids=["a type", "the name", "the table"])
def test_rows_suit_the_table_that_a_migration_leaves(site, migration, how):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, amount bigint)")
    load_behind(site, migration, site.write("t.csv", "id,amount\n1,100\n"), *how.split())
    assert site.rows("SELECT id, amount FROM t") == [(1, 100.0)]


def test_a_role_with_privileges_on_some_columns_also_waits(site):
    site.admin.execute("""CREATE TABLE t (id int, amount bigint, secret text);
                          GRANT INSERT (id, amount) ON t TO loader""")
    with site.admin.transaction():
        site.admin.execute("ALTER TABLE t ALTER amount TYPE float8")
        process = site.start(site.write("t.csv", "id,amount\n1,100\n"))
        wait_for(lambda: site.rows("SELECT FROM pg_locks WHERE NOT granted"), "the load to wait")
    site.finish(process)
    assert site.admin.execute("SELECT amount FROM t").fetchall() == [(100.0,)]


@pytest.mark.parametrize("referred", ["t", "part"])
def test_a_foreign_key_that_is_added_meanwhile_does_not_cascade(site, referred):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
                CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 'old');
                CREATE TABLE child (id int); INSERT INTO child VALUES (1)""")
    load_behind(site, f"ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES {referred} "
                      "ON DELETE CASCADE", site.write("t.csv", "1,new\n"), "--replace")
    assert (site.rows(), site.rows("TABLE child")) == ([(1, "new")], [(1,)])


def test_a_source_is_described_as_a_migration_leaves_it(site):
    site.sql("CREATE TABLE source (id int, amount bigint)")
    load_behind(site, """ALTER TABLE source RENAME TO former;
                         CREATE TABLE source AS SELECT 100::float8 AS amount, 1 AS id""",
                "--from", site.dsn(), "--from-table", "source", "-t", "t", "--create")
    assert site.rows("SELECT id, amount, pg_typeof(amount)::text FROM t") == [
        (1, 100.0, "double precision")]


@pytest.mark.parametrize("how", ["", "--on-conflict update"])
@pytest.mark.parametrize("migration, status", [
    ("ALTER TABLE t ALTER amount TYPE float8", REFUSED),
    ("ALTER TABLE t RENAME TO former; CREATE TABLE t (LIKE former INCLUDING ALL);"
     "INSERT INTO t TABLE former", REFUSED),
    ("ALTER TABLE t ADD note text", 0)], ids=["a type", "the name", "a new column"])
def test_a_migration_between_commits_is_noticed(stock_site, migration, status, how):
    site = stock_site
    site.sql("CREATE TABLE t (id int PRIMARY KEY, amount bigint)")
    arguments = [site.write("t.csv", "id,amount\n1,100\n2,200\n"), "--commit-every", "1",
                 *how.split()]

    # The migration queues behind the first transaction, which waits for an uncommitted row.
    with site.connect() as migrator:
        with site.conn.transaction(force_rollback=True):
            site.sql("INSERT INTO t VALUES (1, 0)")
            process = site.start(*arguments)
            wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
            migrator.pgconn.send_query(migration.encode())
            wait_for(lambda: site.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2,
                     "the migration to wait")
        site.finish(process, status)
        while migrator.pgconn.get_result():
            pass
    site.load(*arguments, "--resume")
    assert site.rows("SELECT id, amount FROM t ORDER BY 1") == [(1, 100), (2, 200)]


# ---- Other writers ----

SEEN = trigger("UPDATE", "RETURN NEW")


@pytest.mark.parametrize("more", ["", SEEN], ids=["plain", "with a trigger"])
@pytest.mark.parametrize("first, then", [
    ("DELETE FROM t; INSERT INTO t VALUES (1, 'app'), (2, 'app')", ""),
    ("DELETE FROM t WHERE id = 1", ""),
    ("UPDATE t SET note = 'app' WHERE id = 1", ""),
    ("SELECT FROM t WHERE id = 2 FOR UPDATE", "DELETE FROM t"),
    ("SELECT FROM t WHERE id = 2 FOR UPDATE", "UPDATE t SET note = 'app'")])
def test_an_upsert_comes_after_the_writer_that_it_waits_for(site, first, then, more):
    site.sql(PAIRS + "INSERT INTO t VALUES (1, 'file'), (2, 'old');" + more)
    outcome = load_behind(site, first, site.write("t.csv", "1,file\n2,file\n"),
                          "--on-conflict", "update", meanwhile=then)
    assert site.rows() == [(1, "file"), (2, "file")] and outcome.summary["loaded"] == 2


def test_a_row_is_not_skipped_for_one_that_is_being_deleted(site):
    site.sql(PAIRS + "INSERT INTO t VALUES (1, 'old')")
    load_behind(site, "DELETE FROM t", site.write("t.csv", "1,file\n"), "--on-conflict", "skip")
    assert site.rows() == [(1, "file")]


# ---- Sequences, and the record of loads ----


@pytest.mark.parametrize("loaded, following", [(5, 101), (150, 151), (10**9, 10**9 + 1),
                                               (2**31 - 2, 2**31 - 1)])
def test_a_sequence_that_others_draw_from_is_never_moved_back(site, loaded, following):
    site.sql("CREATE TABLE t (id serial)")
    load_behind(site, "ALTER SEQUENCE t_id_seq CACHE 1", site.write("t.csv", f"id\n{loaded}\n"),
                "--reset-sequences",
                meanwhile="SELECT nextval('t_id_seq') FROM generate_series(1, 100)")
    assert site.value("SELECT nextval('t_id_seq')") == following


@pytest.mark.parametrize("column", ["int GENERATED BY DEFAULT AS IDENTITY", "serial"])
def test_a_partition_moves_the_sequence_of_its_parent(site, column):
    site.sql(f"""CREATE TABLE t (id {column}, note text) PARTITION BY RANGE (id);
                 CREATE TABLE part (note text, id int NOT NULL);
                 ALTER TABLE t ATTACH PARTITION part DEFAULT""")
    site.load(site.write("part.csv", "id,note\n50,a\n"), "--reset-sequences")
    assert site.value("INSERT INTO t (note) VALUES ('b') RETURNING id") == 51


@pytest.mark.parametrize("stops", [False, True], ids=["finished", "stopped"])
def test_resuming_never_mixes_two_deliveries_under_truncate(site, stops):
    site.sql(f"CREATE TABLE t (id int CHECK (id <> {13 if stops else 0}), note text)")
    for day in ("mon", "tue"):
        site.write(f"{day}/a_{day}.csv", f"1,{day}\n")
        site.write(f"{day}/z.csv", numbered(10, 13))
    arguments = ["-t", "t", "--truncate", "--commit-every", "2", "--resume"]
    site.start("mon", *arguments).wait()
    before = site.rows()
    assert "z.csv" in site.load("tue", *arguments, status=REFUSED).stderr
    assert site.rows() == before and before[0] == (1, "mon")
