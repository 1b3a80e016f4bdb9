"""--replace leaves just the delivery's rows and every other table as it was, or refuses."""

import pytest

from sites import DATA, FAILED, REFUSED, REJECTS, USAGE
from test_load_merge import FOLDS, citext, trigger  # noqa: F401

PAIRS = """CREATE TABLE t (id int PRIMARY KEY, note text);
           INSERT INTO t VALUES (1, 'old'), (2, 'old');"""
REFERRED = "CREATE TABLE child (id int REFERENCES t);"
OLD = [(1, "old"), (2, "old")]


@pytest.mark.parametrize("how, more, deleted", [
    ("--replace", "", 2), ("--replace", REFERRED, 1), ("--truncate", "", 2),
    ("--on-conflict=update", "", 0)])
def test_the_summary_counts_the_deleted_rows(site, how, more, deleted):
    site.sql(PAIRS + more)
    assert site.load(site.write("t.csv", "2,new\n3,new\n"), how).summary["deleted"] == deleted


def test_truncate_does_not_read_a_large_table_to_count_its_rows(stock_site):
    stock_site.sql("""CREATE TABLE t (id int, note text) WITH (fillfactor = 10);
                      INSERT INTO t SELECT generate_series(1, 1100), repeat('x', 900)""")
    assert stock_site.value("SELECT pg_relation_size('t')") > 8 << 20
    stock_site.write("t.csv", "2,a\n")
    assert "deleted" not in stock_site.load("t.csv", "--truncate").summary
    assert stock_site.rows() == [(2, "a")]


@pytest.mark.parametrize("arguments, status, advice", [
    (["--truncate"], FAILED, "Use --replace"),
    (["-t", "v", "--on-conflict", "skip"], USAGE, "the table behind it")])
def test_a_refusal_gives_advice_that_the_command_can_follow(stock_site, arguments, status, advice):
    stock_site.sql(PAIRS + REFERRED + "CREATE VIEW v AS TABLE t")
    stock_site.write("t.csv", "2,new\n")
    assert advice in stock_site.load("t.csv", *arguments, status=status).stderr


# ---- Other tables ----


@pytest.mark.parametrize("parent, child, kept, lost, refers", [
    ("loose.citext", "loose.citext", "bob", "ann", "Ann"),
    ("char(4)", "text", "cd", "ab", "ab  "), ("numeric", "int", "2", "1.0", "1")])
@pytest.mark.usefixtures("citext")
def test_a_reference_is_found_by_its_own_operator(site, parent, child, kept, lost, refers):
    site.sql(f"""CREATE TABLE t (k {parent} PRIMARY KEY);
                 INSERT INTO t VALUES ('{kept}'), ('{lost}');
                 CREATE TABLE child (k {child} REFERENCES t ON DELETE CASCADE);
                 INSERT INTO child VALUES ('{refers}')""")
    site.load(site.write("t.csv", f"k\n{kept}\n"), "--header", "--replace", status=REFUSED)
    assert site.value("SELECT count(*) FROM child") == 1


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "SET DEFAULT"])
@pytest.mark.parametrize("deletes", [
    "", "CREATE RULE r AS ON DELETE TO v DO INSTEAD DELETE FROM t WHERE id = OLD.id;",
    """CREATE FUNCTION d() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN DELETE FROM t WHERE id = OLD.id; RETURN OLD; END';
       CREATE TRIGGER d INSTEAD OF DELETE ON v FOR EACH ROW EXECUTE FUNCTION d();"""
], ids=["by itself", "by a rule", "by a trigger"])
def test_replacing_a_view_never_cascades(stock_site, deletes, action):
    stock_site.sql(f"""{PAIRS} CREATE VIEW v AS TABLE t; {deletes}
        CREATE FUNCTION i() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN INSERT INTO t SELECT NEW.*; RETURN NEW; END';
        CREATE TRIGGER i INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION i();
        CREATE TABLE child (id int REFERENCES t ON DELETE {action});
        INSERT INTO child VALUES (1)""")
    arguments = [stock_site.write("v.csv", "1,new\n"), "--replace"]
    assert "child" in stock_site.load(*arguments, status=REFUSED).stderr
    assert (stock_site.rows(), stock_site.rows("TABLE child")) == (OLD, [(1,)])
    stock_site.sql("DELETE FROM child")
    assert stock_site.load(*arguments).summary["deleted"] == 2
    assert stock_site.rows() == [(1, "new")]


@pytest.mark.parametrize("stores, loaded, rows", [("id <> 4", 1, [(3, "new")]),
                                                  ("true", 0, [(3, "new"), (4, "new")])])
def test_a_view_counts_the_rows_that_its_trigger_returns(site, stores, loaded, rows):
    site.sql(f"""{PAIRS} CREATE VIEW v AS TABLE t;
        CREATE FUNCTION i() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
          INSERT INTO t SELECT * FROM (SELECT NEW.*) AS r WHERE {stores};
          RETURN CASE WHEN FOUND AND {loaded} > 0 THEN NEW END; END';
        CREATE TRIGGER i INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION i()""")
    outcome = site.load(site.write("v.csv", "3,new\n4,new\n"), "--replace")
    assert outcome.counts("loaded", "skipped") == (loaded, 2 - loaded) and site.rows() == rows
    assert ("returned no row" in outcome.stderr) == (loaded == 0)
    site.load("v.csv", "--replace", "--min-rows", "2", status=0 if len(rows) == 2 else REFUSED)


def test_a_view_may_have_columns_that_no_table_can(stock_site):
    stock_site.sql("""CREATE TABLE t (low int, high int); CREATE VIEW v (xmin, xmax) AS TABLE t;
        CREATE FUNCTION i() RETURNS trigger LANGUAGE plpgsql AS
          'BEGIN INSERT INTO t SELECT NEW.*; RETURN NEW; END';
        CREATE TRIGGER i INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION i()""")
    stock_site.load(stock_site.write("v.csv", "xmin,xmax\n1,2\n"))
    assert stock_site.rows() == [(1, 2)]


def test_a_views_trigger_gets_the_null_that_copy_gives_it_for_a_domain(stock_site):
    stock_site.sql("""CREATE DOMAIN sure AS text NOT NULL; CREATE TABLE t (id int, note sure);
        CREATE VIEW v AS TABLE t;
        CREATE FUNCTION i() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          INSERT INTO t VALUES (NEW.id, coalesce(NEW.note, 'none')); RETURN NEW; END$$;
        CREATE TRIGGER i INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION i()""")
    stock_site.load(stock_site.write("v.csv", "id\n1\n"))
    assert stock_site.rows() == [(1, "none")]


def test_replacing_a_partition_never_cascades_into_its_siblings(site):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t ON DELETE CASCADE)
                    PARTITION BY RANGE (id);
                CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
                CREATE TABLE high PARTITION OF t DEFAULT;
                INSERT INTO t VALUES (1, NULL), (2, NULL), (3, 2), (11, 1)""")
    site.load(site.write("low.csv", "id,boss\n2,\n3,2\n"), "--replace", status=REFUSED)
    site.load(site.write("low.csv", "id,boss\n1,\n"), "--replace")
    assert site.rows() == [(1, None), (11, 1)]


def test_a_trigger_that_changes_the_key_never_cascades(site):
    site.sql(PAIRS + trigger("UPDATE", "NEW.id := NEW.id + 10; RETURN NEW") + """
             CREATE TABLE child (id int REFERENCES t ON UPDATE CASCADE);
             INSERT INTO child VALUES (1)""")
    site.load(site.write("t.csv", "1,new\n"), "--replace", status=REFUSED)
    assert (site.rows(), site.rows("TABLE child")) == (OLD, [(1,)])


@pytest.mark.parametrize("how", ["--replace", "--truncate"])
def test_rows_of_children_by_inheritance_are_neither_left_nor_removed(site, how):
    site.sql(PAIRS + "CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (3, 'heir')")
    assert "inheritance" in site.load(site.write("t.csv", "3,new\n"), how, status=REFUSED).stderr
    assert site.rows() == [*OLD, (3, "heir")]
    site.sql("DELETE FROM heir")
    site.load("t.csv", how)
    assert site.rows() == [(3, "new")]


# ---- Old rows that would stay ----

SECURED = "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"


@pytest.mark.parametrize("more", ["", REFERRED], ids=["alone", "referred to"])
@pytest.mark.parametrize("keeper", [
    trigger("DELETE", "RETURN CASE WHEN OLD.id <> 2 THEN OLD END"),
    "CREATE RULE r AS ON DELETE TO t WHERE OLD.id = 2 DO INSTEAD NOTHING;",
    SECURED + "CREATE POLICY p ON t USING (id <> 2);",
    SECURED + "CREATE POLICY p ON t USING (id <> 2); CREATE POLICY s ON t FOR SELECT USING (true);"
], ids=["a trigger", "a rule", "a policy that hides", "a policy that guards"])
def test_an_old_row_that_cannot_be_deleted_stops_the_load(stock_site, keeper, more):
    stock_site.sql(PAIRS + more + keeper)
    stock_site.load(stock_site.write("t.csv", "1,old\n"), "--replace", status=REFUSED)
    assert stock_site.admin.execute("TABLE t ORDER BY 1").fetchall() == OLD


@pytest.mark.parametrize("query, warns", [
    ("TABLE t UNION ALL SELECT 0, 'none'", False),
    ("SELECT id, max(note) AS note FROM t GROUP BY ROLLUP (id)", False),
    ("SELECT id, note FROM ids LEFT JOIN t USING (id)", True)])
@pytest.mark.parametrize("deletes", ["true", "id <> 2"])
def test_a_view_may_always_show_a_row_but_not_keep_an_old_one(stock_site, query, warns, deletes):
    stock_site.sql(f"""{PAIRS} CREATE TABLE ids AS SELECT generate_series(1, 9) AS id;
        CREATE VIEW v AS {query};
        CREATE FUNCTION w() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          IF TG_OP = 'INSERT' THEN INSERT INTO t SELECT NEW.*; RETURN NEW; END IF;
          DELETE FROM t WHERE id = OLD.id AND {deletes}; RETURN OLD; END$$;
        CREATE TRIGGER w INSTEAD OF INSERT OR DELETE ON v FOR EACH ROW EXECUTE FUNCTION w()""")
    keeps = deletes != "true"
    outcome = stock_site.load(stock_site.write("v.csv", "3,new\n"), "--replace",
                              status=REFUSED if keeps else 0)
    assert stock_site.rows() == (OLD if keeps else [(3, "new")])
    assert ("still shows" in outcome.stderr) == (warns and not keeps)


def test_row_security_must_allow_each_update(site):
    site.sql(PAIRS + REFERRED + SECURED + """CREATE POLICY p ON t USING (id <> 2);
                                             CREATE POLICY s ON t FOR SELECT USING (true)""")
    site.load(site.write("t.csv", "1,new\n2,new\n"), "--replace", status=REFUSED)
    site.load(site.write("t.csv", "1,new\n2,old\n"), "--replace")
    assert site.rows() == [(1, "new"), (2, "old")]


# ---- New rows that would go ----


def test_new_rows_without_a_key_stay_and_old_ones_go(site):
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, badge text UNIQUE, boss int REFERENCES t);
                 INSERT INTO t VALUES (1, NULL, NULL), (2, 'b', 1); {REFERRED}""")
    site.write("t.csv", "id,badge,boss\n2,b,3\n3,,\n4,,3\n")
    assert site.load("t.csv", "--replace", "--key", "badge").counts("loaded", "deleted") == (3, 1)
    assert site.rows() == [(2, "b", 3), (3, None, None), (4, None, 3)]


def test_new_rows_whose_key_a_trigger_changes_stay(site):
    site.sql("""CREATE TABLE t (k text PRIMARY KEY, n int CHECK (n > 0));
                CREATE TABLE child (k text REFERENCES t);
                INSERT INTO t VALUES ('ann', 1), ('cy', 1);""" + FOLDS)
    arguments = ["t.csv", "--replace", "--rejects", "bad.csv"]
    site.write("t.csv", "k,n\nAnn,2\nBob,2\ncy,-1\n")
    assert site.load(*arguments, status=REJECTS).counts("loaded", "deleted") == (2, 2)
    assert site.rows() == [("ann", 2), ("bob", 2)]
    site.write("t.csv", "k,n\nDee,3\ncy,-1\ndee,4\n")
    site.load(*arguments, status=REFUSED)


def test_a_row_whose_key_a_trigger_changes_does_not_lose_its_other_columns(site):
    site.sql("""CREATE TABLE t (k text PRIMARY KEY, kept text);
                INSERT INTO t VALUES ('ann', 'kept');
                CREATE TABLE child (k text REFERENCES t);""" + FOLDS)
    site.load(site.write("t.csv", "k\nAnn\n"), "--header", "--replace", status=REFUSED)
    assert site.rows() == [("ann", "kept")]


def test_a_delivery_that_a_trigger_drops_is_empty(site):
    site.sql(PAIRS + REFERRED + trigger("INSERT", "RETURN NULL"))
    site.load(site.write("t.csv", "3,new\n"), "--replace", status=REFUSED)
    assert site.rows() == OLD


def test_files_with_differing_columns_replace_together(site):
    site.sql(PAIRS + REFERRED)
    site.load(site.write("a.csv", "id\n1\n"), site.write("b.csv", "note,id\nnew,3\n"),
              "-t", "t", "--replace")
    assert site.rows() == [(1, "old"), (3, "new")]


# ---- Unique values that change hands ----


@pytest.mark.parametrize("column, index, values", [
    ("int", "UNIQUE (v)", "1 2 3"), ("int NOT NULL", "UNIQUE (v)", "1 2 3"),
    ("smallint NOT NULL", "UNIQUE (v)", "1 2 32767"), ("int", "UNIQUE (v) DEFERRABLE", "1 2 3"),
    ("varchar(8) NOT NULL", "EXCLUDE (lower(v) WITH =)", "a b c"),
    ("date", "UNIQUE NULLS NOT DISTINCT (kept, v)", "2024-01-01 2024-01-02 2024-01-03")])
@pytest.mark.parametrize("bad", ["", "4,{1}\n"], ids=["clean", "with a duplicate"])
def test_rows_that_others_refer_to_exchange_values_in_place(stock_site, column, index, values, bad):
    site = stock_site
    a, b, c = values.split()
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, v {column}, kept int DEFAULT 0, {index});
                 INSERT INTO t VALUES (1, '{a}', 0), (2, '{b}', 0), (3, '{c}', 0);
                 CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE);
                 INSERT INTO child VALUES (1), (2), (3)""")
    site.write("t.csv", f"id,v\n1,{b}\n2,{c}\n3,{a}\n" + bad.format(a, b))
    options = ["--rejects", "bad.csv"] if bad else []
    outcome = site.load("t.csv", "--replace", *options, status=REJECTS if bad else 0)
    assert site.rows("SELECT id, v::text FROM t ORDER BY 1") == [(1, b), (2, c), (3, a)]
    assert outcome.counts("updated", "deleted") == (3, 0)
    assert site.rows("TABLE child") == [(1,), (2,), (3,)]


def test_where_no_value_is_unused_rows_are_inserted_anew_if_that_loses_nothing(site):
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, v bool NOT NULL UNIQUE, note text);
                 INSERT INTO t VALUES (1, true, 'a'), (2, false, 'b'); {REFERRED}""")
    site.load(site.write("t.csv", "id,v\n1,f\n2,t\n"), "--replace", "--rejects", "bad.csv",
              status=REFUSED)
    site.load(site.write("t.csv", "id,v,note\n1,f,c\n2,t,d\n"), "--replace")
    site.sql("INSERT INTO child VALUES (1)")
    site.load(site.write("t.csv", "id,v,note\n1,t,e\n2,f,f\n"), "--replace", status=DATA)
    assert site.rows() == [(1, False, "c"), (2, True, "d")]


def test_an_exchange_never_cascades_through_the_values_that_make_way(site):
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, v int, code text UNIQUE);
                CREATE UNIQUE INDEX ON t (v) WHERE code <> '';
                INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b');
                CREATE TABLE child (code text REFERENCES t (code) ON UPDATE SET NULL);
                INSERT INTO child VALUES ('a')""")
    site.load(site.write("t.csv", "id,v,code\n1,2,a\n2,1,b\n"), "--replace")
    assert (site.rows(), site.rows("TABLE child")) == ([(1, 2, "a"), (2, 1, "b")], [("a",)])
