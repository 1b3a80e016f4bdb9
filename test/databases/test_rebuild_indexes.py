"""load --rebuild-indexes: the schema is as pg_dump saw it before, whatever becomes of the load."""

import random
import re
import time

import pytest

from sites import DATA, FAILED, LOCKED, REFUSED, REJECTS, ROLE, USAGE, numbered, wait_for

TABLESPACE = '"Far ""off"'
PLAIN = """
    CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, 100);
    CREATE TABLE t (id int PRIMARY KEY REFERENCES parent, name text);
    CREATE INDEX by_name ON t (name);
"""

# What pg_dump leaves out: the keys derived for partitions, their triggers, and indexes' columns.
UNDUMPED = """
    SELECT format('%s %s %s %s %s', conrelid::regclass, conname, conindid::regclass, convalidated,
                  obj_description(k.oid))
      || ARRAY(SELECT (tgrelid::regclass, tgfoid::regproc, tgenabled)::text FROM pg_trigger
               WHERE tgconstraint = k.oid ORDER BY 1)::text
    FROM pg_constraint k WHERE connamespace = current_schema::regnamespace
    UNION ALL SELECT format('%s %s %s %s', c.oid::regclass, indisvalid, attnum, attname)
    FROM pg_class c JOIN pg_index ON indexrelid = c.oid JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = current_schema::regnamespace ORDER BY 1"""


@pytest.fixture(scope="module")
def tablespace(stock_server):
    with stock_server.connect() as admin:
        admin.execute("SET allow_in_place_tablespaces = on")
        admin.execute(f"CREATE TABLESPACE {TABLESPACE} LOCATION ''")
        admin.execute(f"GRANT CREATE ON TABLESPACE {TABLESPACE} TO PUBLIC")


@pytest.fixture
def here(stock_site):
    stock_site.write("t.csv", "id,name\n" + numbered(1, 50))
    return stock_site


def schema(site):
    dump = site.cluster.run("pg_dump", "--schema-only", "--schema", site.schema).stdout
    return re.sub(r"(?m)^\\(un)?restrict .*", "", dump), site.rows(UNDUMPED)


def objects(site):
    """The OIDs of the indexes and foreign keys, by name."""
    return dict(site.rows("""
        SELECT relname::text, oid FROM pg_class
        WHERE relkind IN ('i', 'I') AND relnamespace = current_schema::regnamespace
        UNION ALL SELECT conname || ' on ' || conrelid::regclass, oid FROM pg_constraint
        WHERE contype = 'f' AND connamespace = current_schema::regnamespace"""))


def attempt(site, arguments, status):
    """Loads with the option, by default t.csv, and returns what the command has said."""
    load = site.start(*(arguments or ["t.csv"]), "--rebuild-indexes")
    said = load.communicate(timeout=120)[1].decode()
    assert load.returncode == status, said
    return said


def rebuilds(site, *arguments, stay=(), status=0):
    """Loads, and checks that the schema is the same although all but `stay` was made anew."""
    before, old = schema(site), objects(site)
    said = attempt(site, arguments, status)
    assert schema(site) == before
    assert {name for name, oid in objects(site).items() if old[name] == oid} == set(stay)
    return said


def fails(site, status, words, *arguments):
    """Loads, and checks the failure, and that every object and row is the old one."""
    def state():
        return objects(site), site.admin.execute("TABLE t ORDER BY 1").fetchall()

    before = state()
    said = attempt(site, arguments, status)
    assert re.search(words, said), said
    assert state() == before


# ---- What is kept ----

def test_every_property_of_a_table_s_indexes_and_keys_is_kept(here, tablespace):
    here.sql(f"""
        CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, 50);
        CREATE TABLE t (id int NOT NULL, was text, up int, span int4range, words tsvector);
        CREATE UNIQUE INDEX earlier ON t (id);
        ALTER TABLE t ADD CONSTRAINT "it's; the ""key" PRIMARY KEY (id) INCLUDE (up)
                WITH (fillfactor = 70) USING INDEX TABLESPACE {TABLESPACE},
            ADD UNIQUE NULLS NOT DISTINCT (was) WITH (deduplicate_items = off, fillfactor = 50)
                DEFERRABLE INITIALLY DEFERRED,
            ADD EXCLUDE USING gist (span WITH &&) WITH (buffering = on) WHERE (id > 3) DEFERRABLE,
            ADD CONSTRAINT outward FOREIGN KEY (id) REFERENCES parent MATCH FULL ON UPDATE CASCADE,
            ADD CONSTRAINT unchecked FOREIGN KEY (id) REFERENCES parent NOT VALID,
            ADD FOREIGN KEY (up) REFERENCES t ON DELETE SET NULL (up) DEFERRABLE;
        CREATE TABLE child (id int CONSTRAINT inward REFERENCES t); INSERT INTO child VALUES (NULL);
        CREATE TABLE heir () INHERITS (t); INSERT INTO heir (id) VALUES (1);
        CREATE INDEX of_heir ON heir (id);
        CREATE INDEX "100%s" ON t (lower(was) COLLATE "C" text_pattern_ops DESC NULLS LAST, (-id))
            TABLESPACE {TABLESPACE} WHERE was <> E'\\\\''é';
        CREATE INDEX ON t USING gist (words tsvector_ops (siglen = 100));
        CREATE INDEX ON t USING brin (id int4_bloom_ops (false_positive_rate = 0.05));
        CREATE INDEX ON t USING hash (was); CREATE INDEX ON t USING gin (words);
        ALTER INDEX "100%s" ALTER COLUMN 2 SET STATISTICS 0;
        ALTER INDEX "100%s" DEPENDS ON EXTENSION plpgsql;
        ALTER TABLE t CLUSTER ON "it's; the ""key", REPLICA IDENTITY USING INDEX earlier;
        ALTER TABLE t RENAME was TO name;
        COMMENT ON INDEX "it's; the ""key" IS 'the index''s';
        COMMENT ON CONSTRAINT "it's; the ""key" ON t IS E'the key''s \\\\ %s';
        COMMENT ON CONSTRAINT inward ON child IS 'inward'""")
    here.admin.execute("ALTER TABLE child DISABLE TRIGGER ALL")
    for name, state in zip(here.rows("SELECT tgname FROM pg_trigger WHERE tgrelid = 't'::regclass"),
                           ["ENABLE REPLICA", "ENABLE ALWAYS", "DISABLE"]):
        here.admin.execute(f'ALTER TABLE t {state} TRIGGER "{name[0]}"')
    fails(here, REFUSED, "may not restore the disabled or replica triggers")
    here.env["PGUSER"] = here.admin.info.user
    said = rebuilds(here, stay=["parent_pkey", "of_heir"])
    assert re.search(r"also locks \S+child, \S+parent, even for readers", said)
    assert here.value("SELECT count(*) FROM ONLY t") == 50


def test_the_keys_of_18_are_kept(here, major):
    if major < 18:
        pytest.skip("needs PostgreSQL 18")
    here.sql("""
        CREATE TABLE parent (id int PRIMARY KEY);
        CREATE TABLE t (id int CONSTRAINT filled NOT NULL REFERENCES parent NOT ENFORCED, name text,
            a int4range, b daterange, UNIQUE (a, b WITHOUT OVERLAPS),
            FOREIGN KEY (a, PERIOD b) REFERENCES t (a, PERIOD b), PRIMARY KEY (id));
        CREATE TABLE child (id int) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF child FOR VALUES IN (1);
        CREATE TABLE rest PARTITION OF child DEFAULT; INSERT INTO child VALUES (999);
        ALTER TABLE child ADD CONSTRAINT half FOREIGN KEY (id) REFERENCES t NOT VALID;
        ALTER TABLE one VALIDATE CONSTRAINT half""")
    rebuilds(here, stay=["parent_pkey"])


def generated_schema(rng):
    """Two tables, each plain or partitioned, whose partitions may bring their own keys."""
    statements = []

    def tree(name, low, high, depth):
        """Creates a table; returns the statements that attach its partitions, and all the names."""
        parted = rng.random() < 0.8 - 0.4 * depth
        columns = rng.sample(["id int NOT NULL", "name text", "other int"], 3)
        statements.append(f"CREATE TABLE {name} ({', '.join(columns)})"
                          + " PARTITION BY RANGE (id)" * parted)
        attach, names = [], [name]
        middle = (low + high) // 2
        for suffix, start, end in rng.sample([("a", low, middle), ("b", middle, high)], 2 * parted):
            inner, more = tree(name + suffix, start, end, depth + 1)
            names += more
            attach += [*inner, f"ALTER TABLE {name} ATTACH PARTITION {name}{suffix}"
                               f" FOR VALUES FROM ({start}) TO ({end})"]
        return attach, names

    def storage(keyword):
        return (rng.choice(["", f" WITH (fillfactor = {rng.randint(10, 99)})"])
                + rng.choice(["", f" {keyword} {TABLESPACE}"]))

    (attach_t, ts), (attach_u, us) = tree("t", 0, 64, 0), tree("u", 0, 64, 0)
    statements += attach_u
    for name in ts + us:
        if name in ("t", "u") or (name in ts and rng.random() < 0.5):
            statements.append(f"ALTER TABLE {name} ADD CONSTRAINT key_{name} PRIMARY KEY (id)"
                              + storage("USING INDEX TABLESPACE"))
        if rng.random() < 0.6:
            statements += [f"CREATE INDEX low_{name} ON {name} (lower(name))"
                           + storage("TABLESPACE"),
                           f"ALTER INDEX low_{name} ALTER 1 SET STATISTICS {rng.randint(1, 99)}",
                           f"COMMENT ON INDEX low_{name} IS '{name}'"]
    for name in ts:
        if name == "t" or rng.random() < 0.5:
            statements += [f"ALTER TABLE {name} ADD CONSTRAINT up_{name} FOREIGN KEY (other)"
                           " REFERENCES u", f"COMMENT ON CONSTRAINT up_{name} ON {name} IS 'up'"]
    statements += attach_t
    statements += rng.sample([
        "ALTER TABLE u ADD FOREIGN KEY (other) REFERENCES t DEFERRABLE",
        "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX key_t",
        "ALTER TABLE t ADD UNIQUE (name, id) DEFERRABLE",
        "CREATE INDEX unfinished ON ONLY t (other)",
        f"ALTER TABLE {ts[-1]} ADD FOREIGN KEY (id) REFERENCES {us[0]} ON UPDATE RESTRICT"], 4)
    return ";\n".join(statements)


@pytest.mark.seeds(6)
def test_generated_schemas_are_kept(here, tablespace, seed):
    sql = generated_schema(random.Random(seed))
    print(sql)
    here.sql(sql)
    for table in "tu":
        here.write(f"all/{table}.csv", "id,name,other\n" + "".join(
            f"{number},name {number},{51 - number}\n" for number in range(1, 51)))
    rebuilds(here, "all", "--tables")
    assert here.value("SELECT count(*) FROM t JOIN u ON u.id = t.other") == 50


def test_a_partition_brings_its_whole_table_if_it_inherits_an_index(here):
    here.sql("""CREATE TABLE whole (id int, name text) PARTITION BY RANGE (id);
        CREATE TABLE t PARTITION OF whole (PRIMARY KEY (id)) FOR VALUES FROM (0) TO (99);
        CREATE TABLE rest PARTITION OF whole DEFAULT; INSERT INTO rest VALUES (100)""")
    rebuilds(here)
    here.sql("CREATE INDEX ON whole (name)")
    fails(here, REFUSED, "rest has rows", "t.csv", "--truncate")
    here.sql("DELETE FROM whole")
    rebuilds(here)


def test_an_index_that_no_statement_would_make_again_stays(here):
    here.sql("""CREATE TABLE t (id int PRIMARY KEY, name varchar);
        CREATE INDEX reworded ON t (id) WHERE name IN ('row 1', 'row 2');
        INSERT INTO t VALUES (1, 'a'), (2, 'a')""")
    with pytest.raises(Exception, match="could not create unique index"):
        here.sql("CREATE UNIQUE INDEX CONCURRENTLY invalid ON t (name)")
    here.sql("DELETE FROM t")
    said = rebuilds(here, stay=["reworded", "invalid"])
    assert re.search(r"not rebuilding \S+reworded", said)


def test_the_session_s_settings_change_no_definition_and_still_apply_to_the_rows(here, tablespace):
    here.sql("""CREATE TABLE t (id int, name text);
        CREATE INDEX ON t (lower(name)) WHERE id > '0.1234567890123456'::float8;
        ALTER TABLE t ADD style text DEFAULT current_setting('DateStyle');
        CREATE FUNCTION lower(text) RETURNS text IMMUTABLE RETURN 'mine';
        ALTER TABLE t ADD path text DEFAULT current_setting('search_path')""")
    here.env["PGOPTIONS"] = (f"-c search_path={here.schema},pg_catalog -c DateStyle=SQL,DMY"
                             ' -c extra_float_digits=-10 -c default_tablespace=Far\\ "off')
    rebuilds(here)
    assert here.rows("SELECT DISTINCT style, path FROM t") == [
        ("SQL, DMY", f"{here.schema},pg_catalog")]


def test_deferred_triggers_fire_before_the_keys_return(here):
    here.sql(PLAIN + """CREATE TABLE log (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO log VALUES (NEW.id); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER note AFTER INSERT ON t INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()""")
    rebuilds(here, stay=["parent_pkey"])
    assert here.value("SELECT count(*) FROM log") == 50


# ---- Refusals ----

@pytest.mark.parametrize("sql, words", [
    ("INSERT INTO t VALUES (99)", "t has rows"),
    (f"ALTER TABLE t OWNER TO CURRENT_USER; GRANT ALL ON t TO {ROLE}", "does not own .*t\n"),
    ("CREATE TABLE theirs (id int REFERENCES t)", "does not own .*theirs, which has the foreign"),
    ("ALTER TABLE parent OWNER TO CURRENT_USER", "lacks the REFERENCES privilege on .*parent"),
    ("CREATE VIEW v AS SELECT id, name FROM t GROUP BY id", "view .*v depends on constraint t_pk"),
    ("CREATE FUNCTION f() RETURNS regclass RETURN 'by_name'::regclass", r"f\(\) depends on index"),
    ("ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
     "row security on .*parent would hide rows"),
    ("INSERT INTO t VALUES (99); ALTER TABLE t DROP CONSTRAINT t_id_fkey,"
     " ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
     " CREATE POLICY p ON t FOR INSERT WITH CHECK (true)", "rows that row security hides"),
    ("REVOKE CREATE ON SCHEMA {schema} FROM " + ROLE,
     "permission denied for schema"),
    (f"CREATE TABLE log (id int); ALTER TABLE log ADD FOREIGN KEY (id) REFERENCES t NOT VALID,"
     f" OWNER TO {ROLE}; CREATE TRIGGER any_one BEFORE INSERT ON t FOR EACH ROW"
     " EXECUTE FUNCTION suppress_redundant_updates_trigger()", "a trigger could write to .*log"),
    ("DO $$BEGIN EXECUTE (SELECT format('COMMENT ON TRIGGER %I ON t IS ''mine''', min(tgname))"
     " FROM pg_trigger WHERE tgrelid = 't'::regclass); END$$",
     r"constraint t_id_fkey on .*t \(triggers\) would not be as before"),
], ids=["rows", "owner", "their key", "references", "view", "function", "forced", "hidden rows",
        "schema", "not valid", "fingerprint"])
def test_what_cannot_be_kept_is_refused(here, sql, words):
    here.sql(PLAIN)
    here.admin.execute(sql.format(schema=here.schema))
    fails(here, REFUSED, words)


def test_an_event_trigger_that_would_fire_is_refused(here):
    here.sql(PLAIN + "CREATE FUNCTION f() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN END'")
    try:
        here.admin.execute("CREATE EVENT TRIGGER watch ON sql_drop EXECUTE FUNCTION f()")
        fails(here, REFUSED, "event trigger watch would fire")
        here.admin.execute("ALTER EVENT TRIGGER watch ENABLE REPLICA")
        rebuilds(here, stay=["parent_pkey"])
    finally:
        here.admin.execute("DROP EVENT TRIGGER IF EXISTS watch")


def test_a_row_that_commits_while_the_load_waits_is_seen(here):
    here.sql(PLAIN)
    with here.connect() as writer:
        with writer.transaction():
            writer.execute("INSERT INTO t VALUES (99)")
            here.load("t.csv", "--rebuild-indexes", "--lock-timeout", "10ms", status=LOCKED)
            here.env["PGOPTIONS"] += " -c default_transaction_isolation=serializable"
            load = here.start("t.csv", "--rebuild-indexes")
            wait_for(lambda: here.sessions("wait_event_type = 'Lock'"), "the load to wait")
    assert "t has rows" in here.finish(load, REFUSED).stderr


def test_a_change_to_the_catalogs_during_the_load_fails_it(here):
    here.sql(PLAIN + """CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN ALTER TABLE parent RENAME TO old; CREATE TABLE parent (id int PRIMARY KEY);
                      INSERT INTO parent TABLE old; RETURN NULL; END';
        CREATE TRIGGER swap AFTER INSERT ON t EXECUTE FUNCTION f()""")
    fails(here, REFUSED, r"constraint t_id_fkey .*confrelid.* has changed during the load")


def test_no_orphan_gets_past_another_table_s_key_that_is_not_valid(here):
    here.sql(PLAIN + """CREATE TABLE log (id int);
        ALTER TABLE log ADD FOREIGN KEY (id) REFERENCES t NOT VALID""")
    fails(here, 0, "", "t.csv", "--dry-run")
    here.sql("""CREATE FUNCTION f() RETURNS int LANGUAGE sql
            AS 'INSERT INTO log VALUES (99) RETURNING 1';
        ALTER TABLE t ADD noted int DEFAULT f()""")
    fails(here, REFUSED, "the load has written to .*log")
    assert here.rows("TABLE log") == []


def test_an_index_function_that_needs_the_search_path_is_explained(here):
    here.sql(PLAIN + """CREATE FUNCTION g() RETURNS int RETURN 1;
        CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN g(); END';
        CREATE INDEX ON t (f(id))""")
    fails(here, FAILED, "hint: --rebuild-indexes runs an index's functions with only pg_catalog")


# ---- Failures, and the other options ----

@pytest.mark.parametrize("sql, line, words", [
    ("", "7,again", r"\(id\)=\(7\) is duplicated"),
    ("", "101,orphan", r"\(id\)=\(101\) is not present"),
    ("ALTER TABLE t DROP CONSTRAINT t_id_fkey, ADD FOREIGN KEY (id) REFERENCES parent NOT VALID",
     "101,orphan", r"\(id\)=\(101\) is not present"),
    ("", "x,bad", "line 52"),
], ids=["duplicate", "orphan", "orphan of a key that is not valid", "bad value"])
def test_a_failed_load_leaves_schema_and_rows_as_they_were(here, sql, line, words):
    here.sql(PLAIN + "INSERT INTO t VALUES (99, 'old');" + sql)
    here.write("t.csv", f"id,name\n{numbered(1, 50)}{line}\n")
    fails(here, DATA, words, "t.csv", "--truncate")


@pytest.mark.parametrize("victim", ["command", "backend"])
def test_a_load_that_is_killed_amid_the_indexes_leaves_all_as_it_was(here, victim):
    here.sql(PLAIN + """INSERT INTO t VALUES (99, 'old');
        CREATE FUNCTION held(int) RETURNS text IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN pg_advisory_xact_lock_shared(20)::text; END';
        CREATE INDEX ON t (held(id)); SELECT pg_advisory_lock(20)""")
    before = schema(here), objects(here), here.rows()
    load = here.start("t.csv", "--truncate", "--rebuild-indexes")
    waiting = "wait_event = 'advisory' AND query LIKE '%CREATE INDEX%'"
    wait_for(lambda: here.sessions(waiting), "the index build")
    if victim == "command":
        load.kill()
    else:
        here.admin.execute("SELECT pg_terminate_backend(%s)", here.sessions(waiting))
    assert load.wait() != 0
    here.sql("SELECT pg_advisory_unlock(20)")
    assert (schema(here), objects(here), here.rows()) == before


@pytest.mark.long
@pytest.mark.seeds(3)
def test_a_load_that_is_killed_at_any_moment_is_all_or_nothing(new_cluster, new_site, seed):
    rng, cluster = random.Random(seed), new_cluster({"shared_preload_libraries": ""})
    site = new_site(cluster, False)
    site.sql(PLAIN + "INSERT INTO parent SELECT generate_series(101, 50000)")
    site.write("t.csv", "id,name\n" + numbered(1, 50_000))
    before, started = schema(site), time.monotonic()
    attempt(site, [], 0)
    seconds = time.monotonic() - started
    for _ in range(10):
        site.sql("TRUNCATE t; INSERT INTO t VALUES (99, 'old')")
        load = site.start("t.csv", "--truncate", "--rebuild-indexes")
        time.sleep(rng.uniform(0, seconds))
        if rng.random() < 0.3:
            cluster.crash()
            cluster.start()
            site.conn = site.connect()
        load.kill()
        load.wait()
        assert schema(site) == before
        assert site.value("SELECT count(*) FROM t") in (1, 50_000)


def test_foreign_keys_are_checked_by_one_scan_unless_the_parent_is_far_larger(here):
    def plan():
        here.env["PGOPTIONS"] = (here.options + " -c session_preload_libraries=auto_explain"
                                 " -c auto_explain.log_min_duration=0"
                                 " -c auto_explain.log_nested_statements=on")
        here.env["PGUSER"] = here.admin.info.user
        attempt(here, ["t.csv", "--truncate"], 0)
        return re.findall(r'Query Text: SELECT fk\..*\n\s*(\w+)', here.cluster.log())[-1]

    here.sql(PLAIN)
    here.write("t.csv", "id,name\n1,a\n")
    here.options += " -c random_page_cost=0 -c cpu_index_tuple_cost=0"
    assert plan() == "Hash"
    here.sql("INSERT INTO parent SELECT generate_series(101, 50000); ANALYZE parent")
    assert plan() == "Nested"


def test_a_truncated_table_is_loaded_frozen(here):
    here.sql(PLAIN + "INSERT INTO t VALUES (99, 'old')")
    rebuilds(here, "t.csv", "--truncate", stay=["parent_pkey"])
    assert here.rows("SELECT reltuples, relallvisible FROM pg_class WHERE oid = 't'::regclass") == [
        (50, 1)]


def test_rejects_and_upserts_keep_the_keys_and_rebuild_the_rest(here):
    here.sql(PLAIN)
    keys = ["parent_pkey", "t_pkey", "t_id_fkey on t"]
    here.write("t.csv", "id,name\n1,first\n101,orphan\n1,last\n")
    said = rebuilds(here, "t.csv", "--rejects", "bad.csv", stay=keys, status=REJECTS)
    assert here.rows() == [(1, "first")]
    assert re.findall("orphan|last", here.read("bad.csv")) == ["orphan", "last"]
    assert "keys stay in place" in said
    here.write("t.csv", "id,name\n1,first\n1,last\n")
    rebuilds(here, "t.csv", "--truncate", "--on-conflict", "update", stay=keys)
    assert here.rows() == [(1, "last")]


def test_the_load_is_one_transaction(here):
    here.sql(PLAIN)
    fails(here, USAGE, "--commit-every", "t.csv", "--commit-every", "10")
    fails(here, USAGE, "--replace", "t.csv", "--replace")
    fails(here, 0, "", "t.csv", "--dry-run")
    assert "using one connection" in rebuilds(here, "t.csv", "-j2", stay=["parent_pkey"])


def test_the_option_is_suggested_only_where_it_would_pay(site):
    def is_suggested(*arguments):
        return "--rebuild-indexes" in site.load(*arguments, "-t", "t", "--no-header").stderr

    site.sql("CREATE TABLE t (id int PRIMARY KEY, name text); CREATE INDEX second ON t (id)")
    site.write("small.csv", "0,a\n")
    site.write("large.csv", numbered(1, 170, "x" * 100_000))
    assert not is_suggested("small.csv")
    assert not is_suggested("large.csv")
    assert is_suggested("large.csv", "--truncate") != site.extension
    site.sql("CREATE VIEW v AS SELECT id, name FROM t GROUP BY id")
    assert not is_suggested("large.csv", "--truncate")
