"""A load takes no privilege beyond those of the statements that it stands for."""

import pytest

from sites import REFUSED, ROLE
from test_load_merge import citext, trigger  # noqa: F401

TABLE = """CREATE TABLE t (id int PRIMARY KEY, note text);
           INSERT INTO t VALUES (1, 'old'), (2, 'old');"""


def grant(site, privileges, schema):
    """Creates the schema as another role, and gives the loading role those privileges on t."""
    site.admin.execute(f"{schema}; GRANT {privileges} ON t TO {ROLE}")


def rows(site, query="SELECT id, note FROM t ORDER BY 1"):
    return site.admin.execute(query).fetchall()


@pytest.mark.parametrize("how, privilege", [("--truncate", "TRUNCATE"), ("--replace", "DELETE")])
def test_a_parent_of_empty_children_is_replaced_without_being_read(stock_site, how, privilege):
    grant(stock_site, f"INSERT, {privilege}", TABLE + "CREATE TABLE heir () INHERITS (t)")
    stock_site.load(stock_site.write("t.csv", "3,new\n"), how)
    assert rows(stock_site) == [(3, "new")]
    stock_site.admin.execute("INSERT INTO heir VALUES (4, 'heir')")
    stock_site.load("t.csv", how, status=REFUSED)


@pytest.mark.parametrize("how, privileges, guesses", [
    ("--replace", "DELETE", False), ("--truncate", "TRUNCATE, DELETE", False),
    ("--truncate", "TRUNCATE, SELECT (id)", False), ("--truncate", "TRUNCATE", True)])
def test_a_child_that_delete_has_emptied_is_no_obstacle(stock_site, how, privileges, guesses):
    def delete(which):
        stock_site.admin.execute(f"DELETE FROM heir WHERE {which}")
        stock_site.admin.execute("SELECT pg_stat_force_next_flush()")

    grant(stock_site, f"INSERT, {privileges}", TABLE + """
        CREATE TABLE heir () INHERITS (t) WITH (autovacuum_enabled = off);
        INSERT INTO heir VALUES (4, 'heir'), (5, 'heir')""")
    delete("id = 4")
    stock_site.load(stock_site.write("t.csv", "3,new\n"), how, status=REFUSED)
    delete("id = 5")
    assert ("statistics" in stock_site.load("t.csv", how).stderr) == guesses
    assert rows(stock_site) == [(3, "new")]


@pytest.mark.parametrize("how, privilege", [("--truncate", "TRUNCATE"), ("--replace", "DELETE")])
def test_a_foreign_table_is_replaced_without_being_read(stock_site, how, privilege):
    name = stock_site.schema
    grant(stock_site, f"INSERT, {privilege}", f"""{TABLE}
        CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;
        CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '{stock_site.cluster.folder}', dbname 'postgres');
        CREATE USER MAPPING FOR {ROLE} SERVER {name} OPTIONS (password_required 'false');
        CREATE FOREIGN TABLE f (id int, note text) SERVER {name} OPTIONS (table_name 't');
        GRANT ALL ON f TO {ROLE}""")
    stock_site.load(stock_site.write("f.csv", "3,new\n"), how)
    assert rows(stock_site) == [(3, "new")]


@pytest.mark.parametrize("kept, status", [(2, 0), (1, REFUSED)])
def test_a_table_that_others_refer_to_is_replaced_with_some_columns_read(stock_site, kept, status):
    grant(stock_site, "INSERT, UPDATE, DELETE, SELECT (id, note)", f"""{TABLE}
        CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (2);
        GRANT SELECT ON child TO {ROLE}""")
    stock_site.load(stock_site.write("t.csv", f"{kept},new\n3,new\n"), "--replace", status=status)
    assert rows(stock_site) == ([(1, "old"), (2, "old")] if status else [(2, "new"), (3, "new")])
    assert rows(stock_site, "TABLE child") == [(2,)]


@pytest.mark.parametrize("privileges, column", [
    ("INSERT (id, note), SELECT (id, note), UPDATE (note)",
     "other int NOT NULL DEFAULT 0; ALTER TABLE t ALTER other DROP DEFAULT"),
    ("INSERT, SELECT, UPDATE", "other serial")])
@pytest.mark.parametrize("action, note", [("update", "new"), ("skip", "old")])
def test_a_merge_past_a_trigger_needs_no_value_for_a_column_that_it_leaves_alone(
        stock_site, privileges, column, action, note):
    grant(stock_site, privileges,
          f"{TABLE} {trigger('INSERT OR UPDATE', 'RETURN NEW')} ALTER TABLE t ADD {column}")
    stock_site.load(stock_site.write("t.csv", "id,note\n2,new\n"), "--on-conflict", action)
    assert rows(stock_site) == [(1, "old"), (2, note)]


@pytest.mark.parametrize("key", ["loose.citext", "folded"])
@pytest.mark.usefixtures("citext")
def test_a_merge_needs_no_use_of_the_schema_of_a_columns_type(site, key):
    grant(site, "ALL", f"""CREATE DOMAIN folded AS loose.citext;
        CREATE TABLE t (id {key} UNIQUE, note {key}); INSERT INTO t VALUES ('a', 'old');
        REVOKE ALL ON SCHEMA loose FROM PUBLIC, {ROLE}""")
    site.write("t.csv", "id,note\nA,new\nb,first\n,none\nB,last\n,none\n")
    site.load("t.csv", "--on-conflict", "update", "--key", "id")
    assert rows(site) == [("a", "new"), ("B", "last"), (None, "none"), (None, "none")]


@pytest.mark.parametrize("privileges", ["INSERT", "INSERT (id, note)"])
def test_a_load_ignores_an_insert_rule_as_copy_does_even_an_endless_one(site, privileges):
    grant(site, privileges,
          TABLE + "CREATE RULE again AS ON INSERT TO t DO ALSO INSERT INTO t SELECT NEW.*")
    site.load(site.write("t.csv", "3,new\n"))
    assert rows(site) == [(1, "old"), (2, "old"), (3, "new")]


SOME_COLUMNS = "INSERT, UPDATE, DELETE, SELECT (id, note)"


@pytest.mark.parametrize("nulls, deleted", [("", 2), ("NULLS NOT DISTINCT", 1)])
def test_a_key_that_can_be_null_replaces_with_some_columns_read(stock_site, nulls, deleted):
    grant(stock_site, SOME_COLUMNS, f"""
        CREATE TABLE t (id int UNIQUE {nulls}, note text, secret text);
        INSERT INTO t VALUES (1, 'old', 'a'), (2, 'old', 'b'), (NULL, 'old', 'c');
        CREATE TABLE child (id int REFERENCES t (id)); INSERT INTO child VALUES (2)""")
    outcome = stock_site.load(stock_site.write("t.csv", "id,note\n2,new\n,old\n3,new\n"),
                              "--replace", "--key", "id")
    assert rows(stock_site) == [(2, "new"), (3, "new"), (None, "old")]
    assert outcome.counts("loaded", "deleted") == (3, deleted)


@pytest.mark.parametrize("note, status", [("new", 0), ("old", REFUSED)])
def test_old_rows_without_a_key_are_told_from_new_ones_by_their_values(stock_site, note, status):
    old = [(1, "old", None), (2, "old", 1), (None, "old", None)]
    grant(stock_site, SOME_COLUMNS + ", SELECT (boss)", """
        CREATE TABLE t (id int UNIQUE, note text, boss int REFERENCES t (id), secret text);
        INSERT INTO t VALUES (1, 'old', NULL), (2, 'old', 1), (NULL, 'old', NULL);
        CREATE TABLE child (id int REFERENCES t (id))""")
    stock_site.load(stock_site.write("t.csv", f"id,note,boss\n2,new,\n,{note},\n"),
                    "--replace", "--key", "id", status=status)
    assert rows(stock_site, "SELECT id, note, boss FROM t ORDER BY 1") == (
        old if status else [(2, "new", None), (None, "new", None)])


@pytest.mark.parametrize("options, more", [
    (["--on-conflict", "update"], ""),
    (["--on-conflict", "update"],
     "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (true);"),
    (["--rejects", "bad.csv"], "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES t;")
], ids=["update", "update under a policy", "rejects"])
@pytest.mark.parametrize("default", [None, "usual"])
@pytest.mark.usefixtures("citext")
def test_files_with_differing_columns_need_no_use_of_a_types_schema(stock_site, options, more,
                                                                    default):
    clause = f"DEFAULT '{default}'" if default else ""
    grant(stock_site, "ALL", f"""CREATE TABLE t (id int PRIMARY KEY, note loose.citext {clause});
        {more} REVOKE ALL ON SCHEMA loose FROM PUBLIC, {ROLE}""")
    stock_site.load(stock_site.write("a.csv", "id\n1\n"),
                    stock_site.write("b.csv", "id,note\n2,b\n"), "-t", "t", *options)
    assert rows(stock_site) == [(1, default), (2, "b")]


@pytest.mark.parametrize("options, behind, beyond", [("START 5", 4, 5),
                                                     ("INCREMENT -1 START -5", -4, -5)])
def test_a_sequence_is_compared_by_a_role_that_may_only_use_it(stock_site, options, behind, beyond):
    grant(stock_site, "INSERT, SELECT", f"""CREATE SEQUENCE s {options};
        GRANT USAGE ON s TO {ROLE}; CREATE TABLE t (id int DEFAULT nextval('s'), note text)""")
    for value, warns in (behind, False), (beyond, True):
        outcome = stock_site.load(stock_site.write("t.csv", f"id,note\n{value},new\n"))
        assert ("past its sequence" in outcome.stderr) == warns
