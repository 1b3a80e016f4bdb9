"""Checks that each index of a table, of whatever kind, finds the rows that a sequential scan finds.

The conditions come from the catalog and the values from the table, so a test supplies nothing.
"""

from .copying import Connection, heaps

# One of these exists between two values of the indexed type in every operator class that is tested.
OPERATORS = "ARRAY['=', '~=', '@>', '&&']"

# A wrong BRIN summary hides only the rows of its own pages, so more pages are asked about.
PROBED_PAGES = {"brin": 100}
PROBED_PAGES_OTHERWISE = 8

# An index on a user's function is left out: the function may not be as immutable as it claims.
INDEXES_QUERY = f"""
SELECT i.indexrelid, c.relname, a.amname, i.indrelid, i.indrelid::regclass::text,
       format('(%s)', pg_get_indexdef(i.indexrelid, 1, false))
           || CASE WHEN o.opcintype = 'text'::regtype THEN '::text' ELSE '' END
           || coalesce(' COLLATE ' || nullif(i.indcollation[0], 0)::regcollation::text, ''),
       (SELECT oprname FROM pg_amop JOIN pg_operator ON pg_operator.oid = amopopr
        WHERE (amopfamily, amoplefttype, amoprighttype) = (o.opcfamily, o.opcintype, o.opcintype)
          AND oprname = ANY ({OPERATORS}) ORDER BY array_position({OPERATORS}, oprname::text)
        LIMIT 1),
       coalesce(pg_get_expr(i.indpred, i.indrelid), 'true')
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am a ON a.oid = c.relam
     JOIN pg_opclass o ON o.oid = i.indclass[0]
WHERE i.indisvalid AND i.indrelid = ANY ('{{{{{{oids}}}}}}') AND NOT EXISTS
      (SELECT FROM pg_depend WHERE (classid, objid, refclassid) =
                                   ('pg_class'::regclass, i.indexrelid, 'pg_proc'::regclass))
"""
ANSWER = "haul_row, count(*), sum(hashtid(haul_found))"
INDEX_SCANS = ("enable_indexscan", "enable_indexonlyscan", "enable_bitmapscan")


def _probed_rows(conn: Connection, heap: str, condition: str, pages: int) -> str:
    """The last matching row of evenly spaced pages, and of the last page, as an array of TIDs."""
    return str(conn.execute(f"""
        SELECT coalesce(array_agg(last), '{{}}')::text
        FROM (SELECT max(last) AS last
              FROM (SELECT max(ctid) AS last, ntile({pages}) OVER (ORDER BY max(ctid)) AS part
                    FROM ONLY {heap} WHERE {condition} GROUP BY (ctid::text::point)[0]) AS pages
              GROUP BY part) AS parts""").fetchall()[0][0])


def assert_indexes_answer(conn: Connection, table: str = "t") -> int:
    """Looks up keys of the table's own rows through each index. Returns how many indexes it asked.

    The other indexes are marked invalid meanwhile, so that the planner has no choice.
    """
    indexes = conn.execute(
        INDEXES_QUERY.format(oids=",".join(str(oid) for oid, _ in heaps(conn, table)))).fetchall()
    for oid, name, kind, heap_oid, heap, key, operator, predicate in indexes:
        assert operator is not None, f"no operator is known with which to ask {name}"
        rows = _probed_rows(conn, heap, f"{key} IS NOT NULL AND {predicate}",
                            PROBED_PAGES.get(kind, PROBED_PAGES_OTHERWISE))
        probes = f"""WITH haul_probes AS MATERIALIZED
                     (SELECT ctid AS haul_row, {key} AS haul_key FROM ONLY {heap}
                      WHERE ctid = ANY ('{rows}'))"""
        condition = f"{key} {operator} haul_key AND {predicate}"
        by_scan = f"""{probes} SELECT {ANSWER} FROM
                      (SELECT haul_row, {heap}.ctid AS haul_found FROM haul_probes, ONLY {heap}
                       WHERE {condition}) AS found GROUP BY 1 ORDER BY 1"""
        by_index = f"""{probes} SELECT {ANSWER} FROM haul_probes,
                       LATERAL (SELECT ctid AS haul_found FROM ONLY {heap} WHERE {condition}
                                OFFSET 0) AS found GROUP BY 1 ORDER BY 1"""
        with conn.transaction(force_rollback=True):
            conn.execute("SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;"
                         + "".join(f"SET LOCAL {scan} = off;" for scan in INDEX_SCANS))
            expected = conn.execute(by_scan).fetchall()
            conn.execute("".join(f"SET LOCAL {scan} = on;" for scan in INDEX_SCANS)
                         + f"""SET LOCAL enable_seqscan = off;
                               UPDATE pg_index SET indisvalid = false
                               WHERE indrelid = {heap_oid} AND indexrelid <> {oid}""")
            plan = str(conn.execute(f"EXPLAIN (FORMAT json) {by_index}").fetchall())
            assert f"'Index Name': {name!r}" in plan, f"{name} is not used:\n{plan}"
            found = conn.execute(by_index).fetchall()
        assert found == expected, (
            f"the {kind} index {name} answers {key} {operator} wrongly (key's row, count, hash):\n"
            f"  by scan:  {[row for row in expected if row not in found][:5]}\n"
            f"  by index: {[row for row in found if row not in expected][:5]}")
    return len(indexes)
