"""The server's own judges of a table: amcheck, pg_visibility, and its indexes against its heap."""

from harness import settings

SCANS = ("enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan")


def assert_sound(conn, table="t", probes=()):
    """`probes` are conditions that must select the same rows with and without indexes."""
    # Without OFFSET, the planner may judge every table in the database and filter afterwards.
    heaps = f"""(SELECT oid FROM pg_class WHERE relkind = 'r' AND oid IN
        (SELECT '{table}'::regclass UNION SELECT relid FROM pg_partition_tree('{table}'))
        OFFSET 0)"""
    for judge in ("verify_heapam(oid, check_toast => true)", "pg_check_visible(oid)",
                  "pg_check_frozen(oid)"):
        assert conn.execute(f"SELECT * FROM {heaps} AS heap, {judge}").fetchall() == []
    assert conn.execute(f"""SELECT * FROM {heaps} AS heap, pg_visibility(oid)
                            WHERE all_visible AND NOT pd_all_visible""").fetchall() == []
    conn.execute(f"""SELECT bt_index_parent_check(indexrelid, heapallindexed => true)
                     FROM pg_index JOIN pg_class ON oid = indexrelid
                     WHERE indrelid IN {heaps}
                       AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree')""")
    for probe in probes:
        query = f"SELECT tableoid, ctid FROM {table} WHERE {probe} ORDER BY 1, 2"
        with settings(conn, dict.fromkeys(SCANS, "off")):
            expected = conn.execute(query).fetchall()
        with settings(conn, {"enable_seqscan": "off"}):
            assert conn.execute(query).fetchall() == expected, probe
