"""A fixture that compares a load with stock COPY's, and then looks into the indexes."""

import re

import pytest

import harness

SMALL_MEMORY = {"maintenance_work_mem": "1MB"}


def check_btrees(conn, table="t"):
    """Raises unless each valid B-tree is well formed and has an entry for every row."""
    conn.execute(
        """SELECT bt_index_parent_check(i.indexrelid, heapallindexed => true, rootdescend => true)
           FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am a ON a.oid = c.relam
           WHERE a.amname = 'btree' AND c.relkind = 'i' AND i.indisvalid AND i.indrelid IN
                 (SELECT %(t)s::regclass UNION SELECT relid FROM pg_partition_tree(%(t)s::regclass))
        """, {"t": table})


@pytest.fixture
def amcheck():
    return check_btrees


def load_alone(conn, statement, data, config):
    """Adds rows with pg_haul only, for tests whose judge is amcheck."""
    with harness.settings(conn, {"pg_haul.min_bytes": 0, **config}):
        outcome = harness.run_copy(conn, statement, data)
    assert (outcome.error, harness.last_copy(conn).path) == (None, "fast")
    return outcome


@pytest.fixture
def load(conn, server):
    """load(rows, ...) is harness.compare() for table t with little memory, followed by amcheck.

    The outcome's `methods` says how pg_haul filled each index, by name. Unless `compared`, the
    table is not emptied first, and stock COPY does not run.
    """
    def run(rows, options="", config=None, compared=True, **arguments):
        data = "".join("\t".join(r"\N" if value is None else str(value) for value in row) + "\n"
                       for row in rows)
        start = server.log_path.stat().st_size
        outcome = (harness.compare if compared else load_alone)(
            conn, f"COPY t FROM STDIN {options}", data,
            config={**SMALL_MEMORY, "log_min_messages": "debug1", **(config or {})}, **arguments)
        log = server.log_path.read_bytes()[start:].decode(errors="replace")
        outcome.methods = dict(re.findall(r'pg_haul: index "(\w+)" is filled (.*)', log))
        check_btrees(conn)
        return outcome

    return run
