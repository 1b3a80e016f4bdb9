"""A row that a line would not change is neither locked nor logged."""

import random

import pytest

from harness import copy_in, last_steps, settings
from harness.extensions import create_extension
from load_inputs import Dialect
from upsert_keys import KEYS, keyed_table, types_for
from upsert_lines import encode, ordered, small_memory
from upsert_oracle import LOCK, Upsert, conflict_counts, counts, value

VERSIONS = "SELECT tableoid, ctid, xmin, xmax FROM t ORDER BY 1, 2"
ROWS = 300


@pytest.mark.seeds(len(KEYS))
def test_the_same_delivery_again_writes_nothing(conn, seed):
    rng = random.Random(f"unchanged rows {seed}")
    table = keyed_table(rng, list(KEYS)[seed % len(KEYS)])
    table.nullable = "NULLS NOT DISTINCT" in table.statements[-1]
    create_extension(conn, "citext")
    print(*table.statements, sep=";\n")
    conn.execute(";".join([types_for(conn, table), *table.statements]))
    names, rows = [*table.spellings, *table.values], table.rows(rng, ROWS)
    upsert = Upsert(rng.choice(["update", "update", "skip"]), None, names, table.key)
    with settings(conn, {"pg_haul.enabled": "off"}):
        copy_in(conn, upsert.copy("t"), encode(rng, Dialect.usual(csv=False), names, rows))
    conn.execute("UPDATE t SET spare = 1 WHERE length(body) = 5")
    if rng.random() < 0.5:
        conn.execute("VACUUM t")

    replaced = [table.changed(rng, row) for row in rng.sample(rows, rng.choice([0, 20]))]
    lines = replaced + ordered(rng, rows)
    if "k0" in table.key:
        lines = [table.respelled(rng, row) for row in lines]
    data = encode(rng, Dialect.usual(csv=False), names, lines)
    expected = counts(skipped=len(replaced))
    expected["unchanged" if upsert.action == "update" else "skipped"] += ROWS
    versions = conn.execute(VERSIONS).fetchall()
    for config in ({}, {"pg_haul.min_bytes": 0, **small_memory(rng)}):
        with settings(conn, config), conn.transaction():
            assert copy_in(conn, upsert.statement(), data) == 0
            # A row can be neither written nor locked without a transaction ID.
            assert value(conn, "SELECT pg_current_xact_id_if_assigned()") is None
        assert conflict_counts(last_steps(conn)) == expected
        assert conn.execute(VERSIONS).fetchall() == versions


@pytest.mark.parametrize("lock", ["SELECT", LOCK])
def test_only_the_changed_rows_are_logged(conn, lock):
    conn.execute("""CREATE EXTENSION IF NOT EXISTS pg_walinspect SCHEMA public;
                    CREATE TABLE t (id int PRIMARY KEY, v int) WITH (fillfactor = 50);
                    INSERT INTO t SELECT n, 0 FROM generate_series(0, 19999) AS n""")
    conn.execute("VACUUM t")
    data = "".join(f"{n}\t{int(n % 1000 == 0)}\n" for n in range(20000))
    versions = set(conn.execute(VERSIONS))
    with conn.transaction():
        conn.execute(lock)
        start = value(conn, "SELECT pg_current_wal_insert_lsn()")
        assert copy_in(conn, "COPY t FROM STDIN (ON_CONFLICT 'update')", data) == 20
    assert len(versions & set(conn.execute(VERSIONS))) == 20000 - 20

    node = value(conn, "SELECT pg_relation_filenode('t')")
    records = conn.execute(f"""
        SELECT record_type, count(*)
        FROM pg_get_wal_records_info('{start}', pg_current_wal_flush_lsn())
        WHERE block_ref LIKE '%/{node} fork main%' AND record_type <> 'FPI_FOR_HINT'
          AND record_type NOT LIKE 'PRUNE%' GROUP BY 1""")
    assert dict(records.fetchall()) == {"HOT_UPDATE": 20}
