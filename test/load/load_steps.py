"""A model of the manual: which method each step of a generated load must report.

Comparisons with stock COPY would pass as well if every load took the slowest way. The rules are
those of docs/extension.md and docs/indexes.md. Where these leave a choice, so does the model.
"""

from collections import defaultdict

from harness.comparison import HAS_STEPS

PAGES, BATCHES, ROWS = "whole pages", "multi-insert", "row by row"
ONE_PASS, SORTED, BUILT = "in one sorted pass", "in sorted batches", "after the load"
BINARY_HEADER_BYTES = 19  # These do not count toward the size of a very short stream.
IN_BULK, VECTORIZED = "in bulk", "vectorized"
FASTEST = {VECTORIZED, IN_BULK, "once", PAGES, ONE_PASS, BUILT}
DEFAULT_MIN_BYTES = 64 * 1024
BULK_INDEX_FACTOR = 16  # An input this many times pg_haul.min_bytes has its indexes filled in bulk.
WATCHERS = ("watching when", "watching check", "watching domain")
ROW_TRIGGERS = ("before row", "after row", "after some", "watching when")
STATEMENT_TRIGGERS = ("before statement", "after statement", "transition")


def methods_of(outcome):
    """For each step, the methods by object. Partitions that share a row go by the first's name."""
    found = defaultdict(lambda: defaultdict(set))
    for step in outcome.steps:
        assert (step.reason is None) == (step.method in FASTEST), step
        found[step.step][step.object.split()[0]].add(step.method)
    return found


def all_of(by_object):
    return set().union(*by_object.values())


def goes_row_by_row(table, load, leaf=None):
    """Whether code may read the rows before its own: in this partition, or without one, in all."""
    return (table.has("before row", leaf=leaf or "t") or "rows_so_far" in load.where
            or "watching" in table.defaults.values() or table.scheme and table.has("transition"))


def store_methods(table, load, leaf, min_bytes, size_is_known):
    """The methods of which a partition with rows must show one, and the others that it may show."""
    single = goes_row_by_row(table, load, leaf)
    stock = {ROWS if single or {"volatile", "uuid"} & {*table.defaults.values()} else BATCHES}
    if (single or len(load.data) < min_bytes or table.has(*WATCHERS, leaf=leaf)
            or table.scheme and table.has(*ROW_TRIGGERS, leaf=leaf)):
        return stock, set()
    if table.has("before row", *WATCHERS) or table.scheme and min_bytes and not size_is_known:
        return {PAGES, *stock}, set()
    if load.fault == "skipped":  # The server's parser may read some of the rows.
        return {PAGES, *stock}, set()
    return {PAGES}, set() if size_is_known or not min_bytes else stock


def assert_stored(conn, table, load, outcome, min_bytes, size_is_known):
    found = all_of(methods_of(outcome)["store"])
    filled = {leaf for leaf, in conn.execute(
        "SELECT DISTINCT tableoid::regclass::text FROM t WHERE id > 0")}
    allowed = set()
    for leaf in table.leaves:
        needed, optional = store_methods(table, load, leaf, min_bytes, size_is_known)
        assert leaf not in filled or found & needed, f"{leaf} should be stored by {needed}"
        allowed |= needed | optional
    assert found <= allowed
    assert sum(step.rows for step in outcome.steps if step.step == "store") == outcome.rows


def index_methods(kind, constraints, start):
    """The methods for an index of a table that is stored in whole pages."""
    if kind == "btree" or kind == "unique" and "exclusion" not in constraints:
        if start == "filled":
            return {SORTED}
        # Unique keys are claimed as the load goes if others can write to the table.
        return {ONE_PASS, SORTED} if kind == "unique" and start == "empty" else {ONE_PASS}
    may_build = start in ("truncated", "frozen") and not constraints & {"exclusion", "deferrable"}
    return {BUILT, ROWS} if may_build else {ROWS}


def for_size(in_bulk, size, min_bytes, size_is_known):
    """The index methods for an input of that size, given those for a large one."""
    if size_is_known or not min_bytes:
        return in_bulk if size >= BULK_INDEX_FACTOR * min_bytes else {ROWS}
    return in_bulk | {ROWS}


def assert_indexed(conn, table, load, outcome, min_bytes, size_is_known):
    kinds = dict(conn.execute("""
        SELECT relname, CASE WHEN indisexclusion THEN 'exclusion' WHEN NOT indimmediate
                        THEN 'deferrable' WHEN indisunique THEN 'unique' ELSE amname::text END
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE indrelid = 't'::regclass OR indrelid IN (SELECT relid FROM pg_partition_tree('t'))
        """).fetchall())
    methods = methods_of(outcome)
    stored = all_of(methods["store"])
    for name, found in methods["index"].items():
        allowed = set() if stored == {PAGES} else {ROWS}
        if PAGES in stored:
            allowed |= for_size(index_methods(kinds[name], set(kinds.values()), load.start),
                                len(load.data), min_bytes, size_is_known)
        if PAGES in stored and (table.has("before row", *WATCHERS) or load.fault == "skipped"):
            allowed |= {SORTED, ROWS}  # These can have the indexes completed in mid-load.
        assert found <= allowed, name
    if stored and conn.execute("SELECT FROM pg_index WHERE indrelid = 't'::regclass").rowcount:
        assert methods["index"]


def assert_drawn(table, load, kind, found, min_bytes):
    """The methods of a default that can be made in bulk. The first rows may come before that."""
    is_used = (table.has("before row", "watching when", "watching check")
               or "rows_so_far" in load.where
               or {"watching", "domain"} & {*table.defaults.values()})
    has_stretches = (not table.choices.keys() & {"amount", "mark"} and len(load.rows) > 20
                     and "long" not in table.defaults.values()
                     and len(load.data) >= min_bytes * len(table.leaves))
    if len(load.data) < min_bytes or kind == "sequence" and is_used:
        assert found <= {ROWS}
    elif load.fault != "skipped" and (kind == "uuid" or has_stretches):
        assert IN_BULK in found
    assert found <= {IN_BULK, ROWS}


def assert_checked(table, load, outcome, min_bytes):
    """Routing, generated columns and CHECK constraints, which helpers do all of or none of."""
    methods = methods_of(outcome)
    drawn = ("sequence", "uuid", "simple generated")
    by_server = (len(load.data) < min_bytes or goes_row_by_row(table, load)
                 or load.where not in ("", "1 < 2") or table.has("watching check", leaf="t")
                 or any(kind not in drawn and ROWS in methods["default"][column]
                        for column, kind in table.defaults.items()))
    by_helpers = (not by_server and all_of(methods["store"]) == {PAGES}
                  and outcome.tuples.keys() & {*table.leaves} - table.reordered
                  and not table.has(*WATCHERS) and load.start != "filled")
    found = [methods["route"]["t"]] if table.scheme else []
    found += [methods["check"][name] for name, kind, _ in table.code if kind == "check"]
    found += [methods["default"][column] for column, kind in table.defaults.items()
              if kind == "simple generated"]
    for one in found:
        assert one and one <= ({ROWS} if by_server else {ROWS, VECTORIZED})
        assert VECTORIZED in one or not by_helpers
    if "amount" in table.choices and len(load.data) >= min_bytes:
        assert (VECTORIZED in methods["check"]["amount"]) != bool(goes_row_by_row(table, load))


def assert_made(table, load, outcome, min_bytes):
    """The steps that make a row's values. The server's parser does all of them in one."""
    methods = methods_of(outcome)
    report = outcome.report
    if all_of(methods["parse"]) == {"server's parser"}:
        assert len(load.data) < min_bytes // 256 + BINARY_HEADER_BYTES
        return
    if load.fault != "skipped":
        assert all_of(methods["parse"]) == {"vectorized"} and report.deferred_rows == 0
        assert ("server's function" in all_of(methods["convert"])) == (report.deferred_values > 0)
    assert methods["parse"]["t"] >= {"vectorized"} and methods["convert"]["t"] == {"vectorized"}
    if "mark" in table.choices:
        assert methods["check"]["mark"] == {ROWS}

    # Code that runs between rows may change the time zone, on which the date depends.
    either = {"once", ROWS}
    has_code = table.has("before row") or goes_row_by_row(table, load)
    may_be_constant = {"constant": {"once"}, "long": either, "domain": either,
                       "now": either if has_code else {"once"}}
    for column, kind in table.defaults.items():
        found = methods["default"][column]
        if kind in ("sequence", "uuid"):
            assert_drawn(table, load, kind, found, min_bytes)
        elif kind != "simple generated":
            assert len(found) == 1 and found <= may_be_constant.get(kind, {ROWS}), column


def assert_evaluated(table, load, outcome):
    """The steps that come before and after storing."""
    methods = methods_of(outcome)
    assert bool(methods["route"]) == bool(table.scheme)
    for name, kind, on in table.code:
        if on == "t" and kind in ROW_TRIGGERS + STATEMENT_TRIGGERS:
            assert methods["trigger"][name] == {ROWS if kind in ROW_TRIGGERS else "once"}, name
        elif on == "t" and kind not in ("check", "watching domain"):
            assert methods["check"][name] == {ROWS}, name
    assert methods["check"].get("WHERE", {ROWS} if load.where == "1 < 2" else None) in (
        [{ROWS}] if load.where else [None])


def assert_keys_checked(table, load, outcome, min_bytes):
    """The load is in a transaction block. A trigger of one partition counts once that has a row."""
    found = methods_of(outcome)["foreign key"]
    after_row = ("after row", "after some", "watching when")
    allowed = [{ROWS}] if len(load.data) < min_bytes or table.has(*after_row, leaf="t") else (
        [{IN_BULK}] + [{ROWS}] * table.has(*after_row))
    assert found.keys() == table.foreign_keys.keys()
    for name, is_deferred in table.foreign_keys.items():
        assert found[name] in ([{"deferred"}] if is_deferred else allowed), name


def assert_steps(conn, table, load, outcome, forced_min_bytes, size_is_known):
    """Holds both of pg_haul's runs to the model, if they stored rows."""
    if not HAS_STEPS or not outcome.rows:
        return
    for run, min_bytes in ((outcome, forced_min_bytes), (outcome.at_defaults, DEFAULT_MIN_BYTES)):
        print(f"With min_bytes = {min_bytes}:", *run.steps, sep="\n")
        assert_made(table, load, run, min_bytes)
        assert_evaluated(table, load, run)
        assert_checked(table, load, run, min_bytes)
        assert_keys_checked(table, load, run, min_bytes)
        assert_stored(conn, table, load, run, min_bytes, size_is_known)
        assert_indexed(conn, table, load, run, min_bytes, size_is_known)


def assert_appended(outcome, size, size_is_known, was_empty, takes_pages):
    """The model for a load of more than 64 kB into a table that has nothing but B-trees."""
    in_bulk = {ONE_PASS, SORTED} if was_empty else {SORTED}
    for run, min_bytes in ((outcome, 0), (outcome.at_defaults, DEFAULT_MIN_BYTES)) * HAS_STEPS:
        methods = methods_of(run)
        assert (PAGES in all_of(methods["store"])) == takes_pages, run.steps
        assert all_of(methods["index"]) <= for_size(in_bulk, size, min_bytes,
                                                    size_is_known), run.steps
