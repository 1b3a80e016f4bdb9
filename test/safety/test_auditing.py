"""No COPY escapes pg_stat_statements or pgaudit, whichever library comes first."""

import pytest

from harness import copy_in, copy_out, last_copy

STATEMENTS = ("COPY t FROM STDIN", "COPY t TO STDOUT", "COPY (SELECT a FROM t) TO STDOUT")


def run_statements(new_cluster, watcher, pg_haul_first, config):
    libraries = ["pg_haul", *watcher]
    cluster = new_cluster({"pg_haul.min_bytes": 0, **config, "shared_preload_libraries":
                           ",".join(libraries if pg_haul_first else reversed(libraries))})
    conn = cluster.connect()
    conn.execute("CREATE EXTENSION pg_haul; CREATE EXTENSION pg_stat_statements; "
                 "CREATE TABLE t (a int)")
    for statement in STATEMENTS:
        if "STDIN" in statement:
            copy_in(conn, statement, b"1\n2\n3\n")
        else:
            assert copy_out(conn, statement) == b"1\n2\n3\n"
        assert last_copy(conn).path == ("fast" if pg_haul_first else "stock")
    assert sorted(conn.execute(
        "SELECT query, calls, rows FROM pg_stat_statements WHERE query LIKE 'COPY%'")) == sorted(
        (statement, 1, 3) for statement in STATEMENTS)
    conn.close()
    return cluster.log()


@pytest.mark.parametrize("pg_haul_first", [True, False])
def test_pg_stat_statements_counts_every_copy(new_cluster, pg_haul_first):
    run_statements(new_cluster, ["pg_stat_statements"], pg_haul_first, {})


def test_pgaudit_logs_every_copy_as_it_logs_stock(new_cluster, installation):
    if not (installation.pkglibdir / "pgaudit.so").exists():
        pytest.skip("pgaudit is not installed for this server")
    ours, stock = ([line.partition("AUDIT: ")[2] for line in run_statements(
        new_cluster, ["pg_stat_statements", "pgaudit"], pg_haul_first,
        {"pgaudit.log": "read, write", "pgaudit.log_relation": "on"}).splitlines()
        if "AUDIT: " in line and "COPY" in line] for pg_haul_first in (True, False))
    assert all(any(statement in line for line in ours) for statement in STATEMENTS)
    assert ours == stock
