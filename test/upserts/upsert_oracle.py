"""Compares COPY ... ON_CONFLICT with the stock statements that it stands for.

Those are a COPY into a staging table, and one INSERT ... ON CONFLICT of the last line of each key.
The server supplies even the line numbers: a trigger of the staging table reads them from its own
context, and the INSERT notes each one in a sequence, which an error does not roll back.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from harness import Outcome, assert_indexes_answer, last_steps, run_copy, settings
from harness.comparison import MASKED_VALUE, assert_equal
from load_checks import assert_sound
from load_statements import SEQUENCES
from load_tables import MASKED

LOCK = "LOCK TABLE t IN SHARE ROW EXCLUSIVE MODE"
BULK, SINGLY, PAGES = "in bulk", "row by row", "whole pages"
COPY_LINE = re.compile(r"\n?COPY t, line \d+$")

COLUMNS = """
SELECT attname, format_type(atttypid, atttypmod)
                    || coalesce(' COLLATE ' || nullif(attcollation, 0)::regcollation::text, ''),
       CASE WHEN attidentity <> ''
            THEN format('nextval(%L)', pg_get_serial_sequence('t', attname))
            ELSE pg_get_expr(adbin, adrelid) END,
       attgenerated <> '', attlen = -1
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attrelid = 't'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

# The columns of each unique index, and for each an expression that compares as the index does.
KEYS = """
SELECT indisprimary, indnullsnotdistinct, array_agg(attname::text), string_agg(concat(
           quote_ident(attname), CASE WHEN typtype <> 'p' THEN '::' || format_type(y.oid, -1) END,
           ' COLLATE ' || nullif(indcollation[place], 0)::regcollation::text), ', ')
FROM pg_index, generate_series(0, indnkeyatts - 1) AS place, pg_attribute, pg_opclass c, pg_type y
WHERE indrelid = 't'::regclass AND indisunique AND indpred IS NULL AND indexprs IS NULL
  AND (attrelid, attnum, c.oid, y.oid) = (indrelid, indkey[place], indclass[place], opcintype)
GROUP BY indexrelid, 1, 2
"""

# The table is named t too, so that its errors read the same. It compresses nothing, because the
# INSERT would store a compressed value as it is.
STAGING = r"""
DROP SCHEMA IF EXISTS {schema} CASCADE;
CREATE SCHEMA {schema};
CREATE SEQUENCE {schema}.line MINVALUE 0 START 0;
CREATE UNLOGGED TABLE {schema}.t ({columns}, staged_line int);
CREATE FUNCTION {schema}.number() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE context text;
    BEGIN GET DIAGNOSTICS context = PG_CONTEXT;
    NEW.staged_line := substring(split_part(context, 'COPY t, ', 2)::varchar(20) FROM '\d+');
    RETURN NEW; END $$;
CREATE TRIGGER number BEFORE INSERT ON {schema}.t FOR EACH ROW EXECUTE FUNCTION {schema}.number();
ALTER TABLE {schema}.t ENABLE ALWAYS TRIGGER number {uncompressed};
GRANT ALL ON SCHEMA {schema} TO PUBLIC;
GRANT ALL ON {schema}.t, {schema}.line TO PUBLIC
"""

# The second branch returns nothing, and runs after the last row: later errors have no line.
WINNERS = """
SELECT {columns} FROM (SELECT * FROM {schema}.winners ORDER BY staged_line OFFSET 0) AS winners
WHERE setval('{schema}.line', staged_line) > 0
UNION ALL SELECT {columns} FROM {schema}.t WHERE (SELECT setval('{schema}.line', 0)) > 0
"""


class Column(NamedTuple):
    name: str
    type: str
    default: str | None
    is_generated: bool
    is_varlena: bool

    def definition(self):
        form = "GENERATED ALWAYS AS ({}) STORED" if self.is_generated else "DEFAULT ({})"
        return f"{quoted([self.name])} {self.type} {form.format(self.default) * bool(self.default)}"


@dataclass
class Upsert:
    """One COPY into the table t, and the state in which it finds the table."""

    action: str
    data: object  # What run_copy() takes.
    names: list | None = None
    key: list | None = None
    options: str = ""
    where: str = ""
    origin: str = "STDIN"
    prepare: tuple = ()  # Statements that run after t is emptied, each in its own transaction.
    begin: str = ""  # Runs in the COPY's transaction.
    role: str = "NONE"
    observe: str = ""
    late_defaults: bool = False  # Whether the manual leaves the defaults to the INSERT.
    needs_plugin: bool = False
    dropped: str = "SELECT 0"  # How many rows triggers have dropped.
    counts: dict | None = None  # For triggers that add or remove rows of t, which hides the counts.

    def copy(self, table, *options):
        listed = ", ".join(filter(None, [self.options, *options]))
        return (f"COPY {table} " + (f"({quoted(self.names)}) " if self.names else "")
                + f"FROM {self.origin}" + f" ({listed})" * bool(listed)
                + f" WHERE {self.where}" * bool(self.where))

    def statement(self):
        return self.copy("t", f"ON_CONFLICT '{self.action}'",
                         self.key and f"CONFLICT_KEY ({quoted(self.key)})")


@dataclass
class Result(Outcome):
    """What an upsert did. `table` has each row's text and sizes, and whether it was written."""

    table: list = field(default_factory=list)
    sequences: list = field(default_factory=list)
    counts: dict = field(default_factory=dict)
    growth: int = 0
    is_forced: bool = False
    is_locked: bool = False

    def methods(self, step):
        return {found.method for found in self.steps if found.step == step}


def quoted(names, prefix=""):
    return ", ".join(f'{prefix}"{name}"' for name in names)


def value(conn, query):
    return conn.execute(query).fetchone()[0]


def columns_of(conn):
    return [Column(*row) for row in conn.execute(COLUMNS)]


def conflict_counts(steps):
    return {step.method: step.rows for step in steps if step.step == "conflict"}


def counts(inserted=0, updated=0, unchanged=0, skipped=0):
    return {"inserted": inserted, "updated": updated, "unchanged": unchanged, "skipped": skipped}


def on_conflict(action, key, names):
    """The clause of the INSERT."""
    changing = [name for name in names if name not in key]
    if action == "skip" or not changing:
        return f"ON CONFLICT ({quoted(key)}) DO NOTHING"
    new = quoted(changing, "excluded.")
    return (f"ON CONFLICT ({quoted(key)}) DO UPDATE SET ({quoted(changing)}) = ROW({new}) "
            f"WHERE record_image_ne(ROW({quoted(changing, 't.')}), ROW({new}))")


def _stage(conn, upsert, schema):
    """Creates the staging table, and returns the COPY that fills it and the INSERT."""
    columns = columns_of(conn)
    names = upsert.names or [column.name for column in columns if not column.is_generated]
    nulls_match, key, compared = next(
        found for is_primary, *found in conn.execute(KEYS)
        if (set(found[1]) == set(upsert.key) if upsert.key else is_primary))
    sent = [column.name for column in columns
            if column.name in names or not (column.is_generated or upsert.late_defaults)]
    staged = [column for column in columns if column.name in sent + key]
    conn.execute(STAGING.format(
        schema=schema, columns=", ".join(column.definition() for column in staged),
        uncompressed="".join(f', ALTER "{column.name}" SET STORAGE EXTERNAL'
                             for column in staged if column.is_varlena)))
    conn.execute(f"""
        CREATE VIEW {schema}.winners AS SELECT *
        FROM (SELECT *, max(staged_line) OVER (PARTITION BY {compared}) AS staged_last
              FROM {schema}.t) AS lines
        WHERE staged_line = staged_last OR NOT {nulls_match} AND num_nulls({quoted(key)}) > 0;
        GRANT SELECT ON {schema}.winners TO PUBLIC""")
    copy = Upsert(**{**vars(upsert), "names": names}).copy(f"{schema}.t")
    return copy, (f"INSERT INTO t ({quoted(sent)}) OVERRIDING SYSTEM VALUE "
                  + WINNERS.format(columns=quoted(sent), schema=schema)
                  + on_conflict(upsert.action, key, names))


def _reset(conn, upsert):
    with settings(conn, {"pg_haul.enabled": "off"}):
        for statement in ("TRUNCATE t RESTART IDENTITY CASCADE", *upsert.prepare):
            conn.execute(statement)


def _contents(conn, old_places):
    shown = [column for column in columns_of(conn) if column.name not in MASKED]
    sizes = ", ".join(f'pg_column_size("{column.name}")' for column in shown if column.is_varlena)
    rows = conn.execute(f"""
        SELECT concat(tableoid, ctid), concat_ws(' ', tableoid::regclass, left(whole, 150),
                                                 md5(whole COLLATE "C"), ROW({sizes}))
        FROM t, concat(ROW({quoted(column.name for column in shown)})) AS whole""")
    return sorted(text + " written" * (old_places is not None and place not in old_places)
                  for place, text in rows)


def _run(conn, upsert, statements, lock=False):
    """Runs statements and their inputs in one transaction, up to the first error."""
    result = Result()
    conn.execute(f"BEGIN; {LOCK * lock}; {upsert.begin}")
    old_places = {place for place, in conn.execute("SELECT concat(tableoid, ctid) FROM t")}
    conn.execute(f"SET LOCAL ROLE {upsert.role}")
    for statement, data in [*statements, ("COMMIT", None)]:
        if statement == "COMMIT":
            conn.execute("RESET ROLE")
            result.steps = last_steps(conn)
        outcome = run_copy(conn, statement, data)
        result.notices += [{**notice, "context": COPY_LINE.sub("", notice.get("context", ""))}
                           for notice in outcome.notices]
        if outcome.error:
            conn.rollback()
            result.rows = None
            result.error = {name: MASKED_VALUE.sub("?", text)
                            for name, text in outcome.error.items() if name != "statement_position"}
            break
        if statement != "COMMIT":
            result.rows = outcome.rows
    result.table = _contents(conn, None if result.error else old_places)
    result.growth = len(result.table) - len(old_places)
    if not result.error:
        result.sequences = conn.execute(SEQUENCES).fetchall()
        result.observed = conn.execute(upsert.observe).fetchall() if upsert.observe else []
    return result


def by_insert(conn, upsert):
    """What the stock statements do."""
    schema = value(conn, "SELECT current_schema || '_staging'")
    _reset(conn, upsert)
    copy, insert = _stage(conn, upsert, schema)
    with settings(conn, {"pg_haul.enabled": upsert.needs_plugin, "pg_haul.inserts": "off"}):
        result = _run(conn, upsert, [(copy, upsert.data), (insert, None)])
    if not result.error:
        lines, winners = (value(conn, f"SELECT count(*) FROM {schema}.{name}")
                          for name in ("t", "winners"))
        result.counts = counts(result.growth, result.rows - result.growth, 0, lines - winners)
        result.counts["skipped" if upsert.action == "skip" else "unchanged"] += (
            winners - result.rows - value(conn, upsert.dropped))
        result.counts = upsert.counts or result.counts
    elif line := value(conn, f"SELECT last_value FROM {schema}.line"):
        result.error["context"] = f"{result.error.get('context', '')}\nCOPY t, line {line}".lstrip()
    conn.execute(f"DROP SCHEMA {schema} CASCADE")
    return result


def by_copy(conn, upsert, config, lock):
    _reset(conn, upsert)
    with settings(conn, config):
        result = _run(conn, upsert, [(upsert.statement(), upsert.data)], lock)
    result.counts = {} if result.error else conflict_counts(result.steps)
    result.is_forced, result.is_locked = bool(config), lock
    return result


def compare_upsert(conn, upsert, config=None, lock_at_defaults=False, probes=()):
    """Asserts that the COPY does what the stock statements do, and returns its three results.

    It runs at default settings, and then with pg_haul.min_bytes = 0 and `config`, without and with
    a lock that excludes other writers. `probes` are as for assert_sound().
    """
    stock = by_insert(conn, upsert)
    forced = {"pg_haul.min_bytes": 0, **(config or {})}
    results = []
    for chosen, lock in (({}, lock_at_defaults), (forced, False), (forced, True)):
        results.append(by_copy(conn, upsert, chosen, lock))
        for part in ("error", "notices", "rows", "table", "counts", "observed", "sequences"):
            assert_equal(f"{part} with {chosen or 'default settings'}{' and the lock' * lock}",
                         getattr(results[-1], part), getattr(stock, part))
        assert_sound(conn, probes=probes)
        if lock and chosen:
            assert_indexes_answer(conn)
    return results
