"""Tables that Citus or TimescaleDB manages are never taken, whatever the settings.

These databases have only the extensions' catalogs, which is all that pg_haul reads. The tests in
test/neighbours run beside the extensions themselves.
"""

import psycopg
import pytest

from harness import copy_in, copy_out, last_copy, last_steps, run_copy

MANAGED = "Citus or TimescaleDB manages the table"
CITUS = """
SET allow_system_table_mods = on;
CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partmethod "char");
INSERT INTO pg_dist_partition VALUES ('shell', 'h');
"""
TIMESCALEDB = """
CREATE SCHEMA _timescaledb_catalog; CREATE SCHEMA _timescaledb_internal;
CREATE TABLE _timescaledb_catalog.hypertable (id int, schema_name name, table_name name);
INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'public', 'shell');
CREATE TABLE chunk () INHERITS (shell); CREATE TABLE _timescaledb_internal.compressed (a int);
"""


@pytest.fixture
def link(server, database):
    with server.connect(database) as opened:
        opened.execute("CREATE TABLE shell (a int); CREATE TABLE plain (a int);"
                       "CREATE SCHEMA other; CREATE TABLE other.shell (a int);"
                       "SET pg_haul.bypass_hooks = on")
        yield opened


def reasons(conn, table):
    """Why a COPY into the table, and one out of it, was handed back."""
    copy_in(conn, f"COPY {table} FROM STDIN", "1\n")
    into = last_copy(conn).reason
    assert copy_out(conn, f"COPY {table} TO STDOUT") == b"1\n"
    return {into, last_copy(conn).reason}


@pytest.mark.parametrize("catalog, managed", [
    (CITUS, ["shell"]), (TIMESCALEDB, ["shell", "chunk", "_timescaledb_internal.compressed"])],
    ids=["citus", "timescaledb"])
def test_only_the_extensions_own_tables_are_passed_on(link, catalog, managed):
    link.execute(catalog)
    assert [reasons(link, table) for table in managed] == [{MANAGED}] * len(managed)
    assert reasons(link, "plain") == reasons(link, "other.shell") == {None}
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=MANAGED):
        copy_in(link, "COPY shell FROM STDIN (FORMAT 'jsonl')", '{"a": 1}\n')


@pytest.mark.parametrize("catalog", [CITUS, TIMESCALEDB], ids=["citus", "timescaledb"])
def test_a_large_insert_into_such_a_table_stays_the_servers(link, catalog):
    link.execute(catalog)
    for table, reason in (("shell", MANAGED), ("plain", None)):
        link.execute(f"INSERT INTO {table} SELECT generate_series(1, 5000)")
        assert [step.reason for step in last_steps(link)] == [reason]


@pytest.mark.parametrize("option", ["FORMAT result", "append_to_shard 7"])
def test_citus_own_options_are_passed_on(link, option):
    link.execute(CITUS)
    run_copy(link, f"COPY plain FROM STDIN ({option})", "1\n")
    assert last_copy(link).reason == MANAGED


def test_a_catalog_of_another_shape_claims_every_table(link):
    link.execute(TIMESCALEDB + "ALTER TABLE _timescaledb_catalog.hypertable DROP table_name")
    assert reasons(link, "plain") == {MANAGED}


def test_a_users_table_of_the_catalogs_name_claims_none(link, database):
    link.execute(f"""CREATE ROLE {database}_user; {TIMESCALEDB}
                     ALTER TABLE _timescaledb_catalog.hypertable OWNER TO {database}_user""")
    assert reasons(link, "shell") == {None}


def test_the_warning_names_the_library_whose_hook_comes_first(new_cluster):
    conn = new_cluster({"shared_preload_libraries": "pg_stat_statements, pg_haul"}).connect()
    conn.execute("CREATE TABLE t (a int)")
    warning, = run_copy(conn, "COPY t FROM STDIN", "1\n").notices
    assert '"pg_stat_statements"' in warning["message_primary"]
    assert conn.execute("SHOW pg_haul.behind_hook").fetchone() == ("on",)
