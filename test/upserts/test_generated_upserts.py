"""Generated upserts do what a staging table and the server's INSERT ... ON CONFLICT do."""

import random
from functools import partial

import pytest

from harness import copy_in, copy_out, settings
from harness.extensions import create_extension
from load_inputs import Dialect, Verbatim, long_text, some_text, source
from load_statements import KEY_ORDERS, WHERE, Load, random_rows, spoil
from load_tables import HELPERS, mixed_partitions, random_table
from upsert_keys import KEYS, keyed_table, types_for
from upsert_lines import delivery, encode, small_memory
from upsert_oracle import BULK, PAGES, SINGLY, Upsert, columns_of, compare_upsert

ACTIONS = ["update", "update", "update", "skip"]
TEXT = Dialect.usual(csv=False)

# The triggers count the rows that they drop, which haul.last_steps() must leave out.
UPDATE_HELPERS = """
CREATE SEQUENCE dropped;
CREATE OR REPLACE FUNCTION edit_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM note(TG_NAME, TG_OP, NEW.id::text);
    IF NEW.id % (CASE TG_OP WHEN 'INSERT' THEN 11 ELSE 7 END) = 0 THEN
        PERFORM nextval('dropped'); RETURN NULL; END IF;
    IF NEW.id % 37 = 0 THEN NEW.note := rows_so_far(NEW.id); END IF;
    RETURN NEW; END $$;
CREATE FUNCTION note_update() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM note(TG_NAME, TG_TABLE_NAME, digest(OLD), digest(NEW)); RETURN NULL; END $$;
CREATE FUNCTION note_transitions() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM note(TG_NAME, (SELECT md5(string_agg(digest(r), '')) FROM removed AS r),
                          (SELECT md5(string_agg(digest(r), '')) FROM added AS r));
    RETURN NULL; END $$;
"""
DROPPED = "SELECT last_value * is_called::int FROM dropped"

# Domains are checked as the input is read, which in a COPY follows the BEFORE STATEMENT triggers.
AUDIT = "SELECT what FROM audit ORDER BY what LIKE 'domain%', seq"
UPDATE_TRIGGERS = [
    "BEFORE UPDATE ON {on} FOR EACH ROW EXECUTE FUNCTION edit_row()",
    "AFTER UPDATE ON {on} FOR EACH ROW EXECUTE FUNCTION note_update()",
    "AFTER UPDATE OF price ON {on} FOR EACH ROW EXECUTE FUNCTION note_update()",
    "AFTER UPDATE OF id, k ON {on} FOR EACH ROW EXECUTE FUNCTION note_update()",
    "BEFORE UPDATE ON t EXECUTE FUNCTION note_statement()",
    "AFTER UPDATE ON t EXECUTE FUNCTION note_statement()",
    "AFTER UPDATE ON t REFERENCING OLD TABLE removed NEW TABLE added "
    "EXECUTE FUNCTION note_transitions()"]


def create(conn, statements, helpers):
    print(*statements, sep=";\n")
    conn.execute(";".join([helpers, *statements]))


def filling(rng, folder, names, rows):
    """A statement that stores the rows, and fires no trigger."""
    (folder / "old").write_bytes(encode(rng, TEXT, names, rows))
    return f"""SET LOCAL session_replication_role = replica; SELECT setseed(0);
               COPY t ({', '.join(names)}) FROM '{folder}/old'"""


def check(conn, rng, folder, upsert, probes=()):
    upsert.origin, upsert.data = source(rng, folder, upsert.data)
    config = small_memory(rng)
    print(upsert.statement(), config, *upsert.prepare, upsert.begin, sep=";\n")
    return compare_upsert(conn, upsert, config, rng.random() < 0.5, probes)


def transcoded(conn, names, data, format):
    """Text input in another format, as COPY TO writes it."""
    listed = ", ".join(names)
    columns = ", ".join(f"{column.name} {column.type}" for column in columns_of(conn))
    conn.execute(f"CREATE TEMP TABLE lines (line serial, {columns})")
    with settings(conn, {"pg_haul.enabled": "off"}):
        copy_in(conn, f"COPY lines ({listed}) FROM STDIN", data)
    return copy_out(conn, f"COPY (SELECT {listed} FROM lines ORDER BY line) TO STDOUT "
                          f"(FORMAT '{format}')")


def check_keys(conn, rng, folder, kind, count):
    table = keyed_table(rng, kind)
    create_extension(conn, "citext")
    create(conn, table.statements, types_for(conn, table))
    old, lines = delivery(rng, table.rows(rng, count), partial(table.changed, rng),
                          partial(table.respelled, rng))
    names = [*table.spellings, *rng.sample(list(table.values), rng.choice([0, 2, 3, 4, 4, 4, 4]))]
    prepare = [filling(rng, folder, [*table.spellings, *table.values], old),
               *(f"BEGIN; {change}; COMMIT" for change in table.history(rng)),
               *["VACUUM t"] * (rng.random() < 0.3)]
    if rng.random() < 0.3:  # The old rows lack this column, and most lines have its default.
        prepare = ["DROP TABLE t", *table.statements, *prepare,
                   "ALTER TABLE t ADD added text DEFAULT 'usual'"]
        conn.execute(prepare[-1])
        names.append("added")
        for line in lines:
            line["added"] = rng.choice(["usual"] * 8 + ["other", None])
    rng.shuffle(names)

    upsert = Upsert(rng.choice(ACTIONS), None, names, prepare=prepare,
                    begin=";".join(table.history(rng)))
    if not table.is_primary or rng.random() < 0.2:
        upsert.key = rng.sample(table.key, len(table.key))
    format = rng.choice(["text", "text", "csv", "csv", "binary", "jsonl"])
    dialect = Dialect.usual(csv=format == "csv")
    dialect.header = rng.choice(["false", "true"]) if format in ("text", "csv") else "false"
    upsert.data, upsert.options = encode(rng, dialect, names, lines), dialect.options()
    if format in ("binary", "jsonl"):
        upsert.data = transcoded(conn, names, upsert.data, format)
        upsert.options, upsert.needs_plugin = f"FORMAT '{format}'", format == "jsonl"

    for result in check(conn, rng, folder, upsert):
        assert result.error is None and sum(result.counts.values()) == len(lines)
        assert result.methods("probe") == {BULK}, result.steps
        if not result.is_locked:
            assert PAGES not in result.methods("store"), result.steps
        elif result.is_forced and result.counts["inserted"]:
            assert PAGES in result.methods("store"), result.steps


@pytest.mark.seeds(len(KEYS))
def test_keys_of_every_type_and_rows_in_every_state(conn, folder, seed):
    rng = random.Random(f"upsert keys {seed}")
    check_keys(conn, rng, folder, list(KEYS)[seed % len(KEYS)],
               rng.choice([3, 60, 60, 300, 300, 300, 300, 1500]))


@pytest.mark.long
@pytest.mark.seeds(len(KEYS))
def test_keys_of_every_type_in_many_batches(conn, folder, seed):
    rng = random.Random(f"upsert batches {seed}")
    check_keys(conn, rng, folder, list(KEYS)[seed % len(KEYS)], 20000)


def with_key(rng, major, generate):
    """A table of test/load that has, or is given, a key. Returns CONFLICT_KEY's columns too."""
    while True:
        table = generate(rng, major)
        text = " ".join(table.statements)
        if "PRIMARY KEY" in text:
            return table, rng.choice([None, None, ["k", "id"]])
        if "+" not in table.scheme and "UNIQUE (id, k) DEFERRABLE" not in text:
            table.add("CREATE UNIQUE INDEX ON t (k, id)")
            return table, ["id", "k"]


def changed(rng, table, row):
    choices = {"price": [f"{rng.uniform(0, 99):.2f}"], "day": [None, "2021-01-01"],
               "note": [long_text(rng) if rng.random() < 0.05 else some_text(rng)],
               **{name: values for name, values in table.choices.items() if values}}
    name = rng.choice(list(choices))
    return {**row, name: rng.choice(choices[name])}


def delays_defaults(table):
    """Whether the manual has a volatile default made in its row's turn."""
    kinds = set(table.defaults.values())
    return "watching" in kinds or bool(kinds & {"sequence", "uuid", "volatile"}) and (
        table.has("before row") or table.has("watching check", leaf="t"))


def probe_methods(table):
    """The methods that the manual gives the table's partitions."""
    return {SINGLY if delays_defaults(table) or table.has("before row", "watching check", leaf=leaf)
            else BULK for leaf in table.leaves}


def check_features(conn, rng, folder, major, generate, count):
    table, key = with_key(rng, major, generate)
    for number, trigger in enumerate(rng.sample(UPDATE_TRIGGERS, rng.choice([0, 0, 1, 3]))):
        on = rng.choice(["t", rng.choice(table.leaves)])
        table.add(f"CREATE TRIGGER update{number} {trigger.format(on=on)}")
    create(conn, table.statements, HELPERS + UPDATE_HELPERS)
    rows = sorted(random_rows(rng, table, count, rng.choice(KEY_ORDERS)),
                  key=lambda row: int(row["id"]))
    old, lines = delivery(rng, rows, partial(changed, rng, table))
    # How often a domain is asked about an omitted column's NULL is not specified.
    names = [name for name in rows[0] if name in ("id", "k", "mark")]
    others = [name for name in rows[0] if name not in names]
    names += rng.sample(others, rng.choice([len(others)] * 2 + [1, 2]))
    rng.shuffle(names)

    load = Load(lines, Dialect.usual(csv=rng.random() < 0.5), names)
    if major >= 16 and "amount" in names and rng.random() < 0.6:
        load.dialect.more.append("DEFAULT 'usual'")
        for line in lines[::3]:
            line["amount"] = Verbatim("usual")
    spoil(rng, table, load, major)
    if load.fault == "duplicate":  # Not of the upsert's key, so another unique index may object.
        line = rng.choice(lines)
        line["k"] = str((int(line["k"]) + 1) % 100)
    print(f"{len(old)} rows, {len(lines)} lines, fault: {load.fault}")
    where = rng.choice([""] * 8 + [text for text, read in WHERE.items() if set(read) <= set(names)])
    upsert = Upsert(
        rng.choice(ACTIONS), encode(rng, load.dialect, names, lines), names, key,
        load.dialect.options(), where, begin="SELECT setseed(0.5)", dropped=DROPPED,
        prepare=["ALTER SEQUENCE calls RESTART; ALTER SEQUENCE dropped RESTART",
                 filling(rng, folder, list(rows[0]), old), "TRUNCATE audit RESTART IDENTITY"],
        observe=AUDIT,
        late_defaults=delays_defaults(table))

    for result in check(conn, rng, folder, upsert, table.probes):
        assert load.fault not in ("none", "skipped") or result.error is None
        if result.error is None:
            assert result.methods("probe") <= probe_methods(table), result.steps
            assert result.methods("probe") or not sum(result.counts.values()), result.steps
            assert result.is_locked or PAGES not in result.methods("store"), result.steps


@pytest.mark.seeds(16)
def test_tables_with_features_in_combination(conn, folder, major, seed):
    rng = random.Random(f"upserts {seed}")
    check_features(conn, rng, folder, major, random_table, rng.choice([1, 40, 300, 300, 300, 1300]))


@pytest.mark.seeds(1)
def test_partitions_with_different_features(conn, folder, major, seed):
    rng = random.Random(f"upserts into partitions {seed}")
    check_features(conn, rng, folder, major, mixed_partitions, 400)
