"""The fields of a page's header that no query shows are what the server's own code expects."""

import pytest

from harness import copy_in, last_steps, settings
from loads import SORTED, index_methods

FORCED = {"pg_haul.min_bytes": 0}


def numbers(values):
    return "".join(f"{n}\n" for n in values)


@pytest.mark.parametrize("options", ["", "(FREEZE)"])
def test_a_heap_page_has_the_flags_and_the_pruning_hint_of_stock_copy(conn, options):
    """PostgreSQL 19 sets the hint, without which no query would mark the page all-visible."""
    headers = []
    for enabled in ("off", "on"):
        with settings(conn, {**FORCED, "pg_haul.enabled": enabled}), conn.transaction(
                force_rollback=True):
            conn.execute("CREATE TABLE t (a int)")
            copy_in(conn, f"COPY t FROM STDIN {options}", numbers(range(20000)))
            headers.append(conn.execute("""
                SELECT DISTINCT flags, prune_xid = pg_current_xact_id()::xid, prune_xid = '0',
                                all_visible, all_frozen
                FROM pg_visibility_map('t'), page_header(get_raw_page('t', blkno))
                WHERE upper > 0""").fetchall())
    assert ("store", "whole pages") in {(step.step, step.method) for step in last_steps(conn)}
    assert headers[1] == headers[0]


@pytest.mark.parametrize("step", [300, 7, 1], ids=["added", "rewritten", "split"])
@pytest.mark.parametrize("persistence", ["", "UNLOGGED", "TEMP"])
def test_a_leaf_that_changes_gets_a_new_lsn(conn, major, persistence, step):
    """A scan that has dropped its pin marks entries dead only if the LSN is what it was."""
    if persistence and major < 19:
        pytest.skip("scans keep their pins on an index that has no WAL")
    conn.execute(f"""CREATE {persistence} TABLE t AS SELECT generate_series(0, 20000, 2) AS a;
                     CREATE INDEX i ON t (a) WITH (fillfactor = 70)""")
    pages = """SELECT n, (page_header(page)).lsn, md5(substr(page, 13))
               FROM generate_series(1, pg_relation_size('i') / 8192 - 1) AS n,
                    get_raw_page('i', n) AS page"""
    before = {n: (lsn, content) for n, lsn, content in conn.execute(pages)}
    with settings(conn, FORCED):
        copy_in(conn, "COPY t FROM STDIN", numbers(range(1, 20000, 2 * step)))
    assert index_methods(conn) == {SORTED}
    changed = {n: lsn for n, lsn, content in conn.execute(pages)
               if n in before and content != before[n][1]}
    assert len(changed) > 10 and [n for n in changed if changed[n] == before[n][0]] == []
