"""A seeded generator of tables with the features that real ones have.

Partitions get features of their own, so that one statement has to treat them differently. The
user's functions write to the table audit, which shows how often they ran, in what order, and now
and then how many rows they could see.
"""

import re
from dataclasses import dataclass, field

# Columns whose defaults differ from run to run.
MASKED = ("token", "made")

HELPERS = f"""
CREATE TABLE audit (seq serial, what text);
CREATE SEQUENCE calls;
CREATE TABLE colours (name text PRIMARY KEY);
INSERT INTO colours VALUES ('red'), ('green');
CREATE TABLE paints (k bigint, colour varchar, UNIQUE (colour, k)) PARTITION BY LIST (colour);
CREATE TABLE red_paints PARTITION OF paints FOR VALUES IN ('red');
CREATE TABLE other_paints PARTITION OF paints DEFAULT;
INSERT INTO paints SELECT k, name FROM generate_series(0, 99) AS k, colours;
CREATE FUNCTION rows_so_far(n bigint DEFAULT 0) RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER
    AS $$ BEGIN
    IF n % (CASE WHEN n < 1400 THEN 37 ELSE 499 END) <> 0 THEN RETURN -1; END IF;
    RETURN (SELECT count(*) FROM t); END $$;
CREATE FUNCTION note(VARIADIC words text[]) RETURNS bool LANGUAGE plpgsql SECURITY DEFINER AS $$
    BEGIN INSERT INTO audit (what) VALUES (array_to_string(words, ' ')); RETURN true; END $$;
CREATE FUNCTION look(place text, n bigint) RETURNS bool LANGUAGE plpgsql AS $$
    BEGIN RETURN note(place, n::text, rows_so_far(n)::text); END $$;
CREATE FUNCTION noted_default() RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER AS $$
    DECLARE n bigint = nextval('calls');
    BEGIN PERFORM note('default', n::text); RETURN rows_so_far(n); END $$;
CREATE FUNCTION digest(r anyelement) RETURNS text LANGUAGE sql STABLE
    AS $$ SELECT md5((to_jsonb(r) - '{{{",".join(MASKED)}}}'::text[])::text) $$;
CREATE FUNCTION note_statement() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM look(TG_WHEN, 0); RETURN NULL; END $$;
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM note(TG_NAME, TG_TABLE_NAME, NEW.id::text, digest(NEW)); RETURN NULL; END $$;
CREATE FUNCTION note_transition() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM note(md5(string_agg(digest(r), '' ORDER BY id))) FROM added AS r; RETURN NULL; END $$;
CREATE FUNCTION edit_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.id % 11 = 0 THEN RETURN NULL; END IF;
    IF NEW.id % 37 = 0 OR NEW.id % 499 = 0 THEN NEW.note := rows_so_far(NEW.id); END IF;
    RETURN NEW; END $$;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(3) NOT NULL DEFAULT 'abc';
CREATE DOMAIN noted AS int CHECK (look('domain', VALUE));
"""

BASE = {"id": "int NOT NULL", "k": "int", "price": "numeric(10,2)", "note": "text", "day": "date"}

# Columns that the input leaves out, and what kind of default each has.
FILLED = {"text DEFAULT 'none'": "constant", "date DEFAULT current_date": "now",
          "bigserial": "sequence", "smallserial": "sequence", "code": "domain", "positive": None,
          "int DEFAULT length(current_setting('search_path'))": "expression",
          "text DEFAULT repeat('long', 900)": "long",
          "numeric GENERATED ALWAYS AS (price * 2) STORED": "simple generated",
          "text GENERATED ALWAYS AS (upper(note)) STORED": "generated"}
VOLATILE = {"token": "uuid DEFAULT gen_random_uuid()", "luck": "float8 DEFAULT random()",
            "made": "timestamptz DEFAULT clock_timestamp()"}

FOREIGN_KEYS = {"coloured": "(colour) REFERENCES colours",
                "painted": "(k, colour) REFERENCES paints (k, colour)"}

# Each index, and a condition that it can answer. harness.compare asks each by equality as well.
INDEXES = {"(day)": "day > '2020-03-01'", "(price DESC NULLS LAST, id)": "price < 50",
           "(left(note, 9))": "left(note, 9) > 'g'", "(k) INCLUDE (day)": "k < 50",
           "(id) WHERE k % 2 = 0": "k % 2 = 0 AND id > 5", "USING hash (k)": "k = 7",
           "USING hash (id)": "id = 7", "USING gin ((ARRAY[k]))": "ARRAY[k] && '{1,2,3}'",
           "USING gist (point(id, k))": "point(id, k) <@ box '(0,0),(500,50)'",
           "USING spgist (point(id, k))": "point(id, k) << point(90, 0)",
           "USING spgist (left(note, 20))": "left(note, 20) >= 'x'",
           "USING brin (id)": "id < 99", "USING brin (id) WITH (pages_per_range = 1)": "id > 900",
           "USING brin (id, day) WITH (pages_per_range = 4)": "id BETWEEN 3000 AND 3400",
           "USING brin (id int4_minmax_multi_ops) WITH (pages_per_range = 16)": "id > 4000"}

# A pattern for each access method. A BRIN's ranges are short, so that a partition has several.
INDEX_KINDS = [r"\(", "USING hash", "USING gin", "USING gist", "USING spgist", "USING brin.*WITH"]

# What can be added to t or to one partition. {rows} is how a function there looks at the load.
TRIGGER = "CREATE TRIGGER {name} "
AFTER_ROW = TRIGGER + "AFTER INSERT ON {on} FOR EACH ROW "
CODE = {"before row": TRIGGER + "BEFORE INSERT ON {on} FOR EACH ROW EXECUTE FUNCTION edit_row()",
        "after row": AFTER_ROW + "EXECUTE FUNCTION note_row()",
        "after some": AFTER_ROW + "WHEN (NEW.k < 9) EXECUTE FUNCTION note_row()",
        "watching when": AFTER_ROW + "WHEN ({rows}('when', NEW.id{cast}) AND NEW.k < 9) "
                                     "EXECUTE FUNCTION note_row()",
        "watching check": "ALTER TABLE {on} ADD CONSTRAINT {name} "
                          "CHECK ({rows}('check', id{cast}))"}
STATEMENT_CODE = {
    "before statement": TRIGGER + "BEFORE INSERT ON t EXECUTE FUNCTION note_statement()",
    "after statement": TRIGGER + "AFTER INSERT ON t EXECUTE FUNCTION note_statement()",
    "transition": TRIGGER + "AFTER INSERT ON t REFERENCING NEW TABLE added "
                            "EXECUTE FUNCTION note_transition()"}


def lists(count):
    return [f"IN ({', '.join(map(str, range(n, 100, count)))})" for n in range(count)]


# How k, from 0 to 99, is spread over partitions. Stock COPY keeps batches for 32 at a time.
HASHED = ("HASH (k)", [f"WITH (MODULUS 3, REMAINDER {n})" for n in range(3)])
SCHEMES = [("RANGE (k)", [f"FROM ({n}) TO ({n + 25})" for n in range(0, 100, 25)]),
           ("RANGE ((k + 1))", ["FROM (1) TO (9)", "FROM (9) TO (101)"]),
           ("LIST (k)", lists(2)), ("LIST (k)", lists(3)), HASHED]
MANY_PARTITIONS = ("LIST (k)", lists(36))


@dataclass
class Table:
    """The table t, and what a load and the model of its steps have to know about it."""

    statements: list = field(default_factory=list)
    leaves: list = field(default_factory=list)
    scheme: str = ""
    reordered: set = field(default_factory=set)  # Partitions whose tuples differ from those of t.
    probes: list = field(default_factory=list)
    unique: bool = False
    # For each further column in the input, the values it accepts. None stands for the row's id.
    choices: dict = field(default_factory=dict)
    # Columns and values that break a constraint.
    violations: list = field(default_factory=lambda: [("id", None)])
    # The kind of default of each column that the input leaves out.
    defaults: dict = field(default_factory=dict)
    # Each trigger or function: its name, its kind, and the table or partition that has it.
    code: list = field(default_factory=list)
    # Whether each foreign key, by its name, is deferred.
    foreign_keys: dict = field(default_factory=dict)

    def add(self, statement):
        self.statements.append(statement)

    def has(self, *kinds, leaf=None):
        """Whether code of these kinds applies to the partition, or without one, to any."""
        return any(kind in kinds and (leaf is None or on in ("t", leaf))
                   for _, kind, on in self.code)


def add_partitions(rng, table, parent, bounds, columns):
    for number, bound in enumerate(bounds):
        name = f"{parent}_{number}"
        order = list(columns.items())
        if rng.random() < 0.4:
            rng.shuffle(order)
        gone = rng.random() < 0.3
        if gone or order != list(columns.items()):
            table.reordered.add(name)
        listed = ", ".join(["gone int"] * gone + [" ".join(column) for column in order])
        nested = parent == "t" and rng.random() < 0.6 / len(bounds)
        storage = "PARTITION BY HASH (k)" if nested else rng.choice(
            ["", "", "", "WITH (fillfactor = 70)"])
        table.statements += [f"CREATE TABLE {name} ({listed}) {storage}",
                             *[f"ALTER TABLE {name} DROP gone"] * gone,
                             f"ALTER TABLE {parent} ATTACH PARTITION {name} FOR VALUES {bound}"]
        if nested:
            add_partitions(rng, table, name, HASHED[1], columns)
        else:
            table.leaves.append(name)


def add_storage(rng, table, partitioned):
    columns = dict(BASE)
    identity = rng.choice(["", "", "ALWAYS", "BY DEFAULT"])
    own = [" ".join(column) for column in columns.items()]
    if identity:
        own.insert(0, f"n bigint GENERATED {identity} AS IDENTITY")
        columns = {"n": "bigint NOT NULL", **columns}
        table.defaults["n"] = "sequence"
    if partitioned:
        table.scheme, bounds = MANY_PARTITIONS if rng.random() < 0.1 else rng.choice(SCHEMES)
        table.add(f"CREATE TABLE t ({', '.join(own)}) PARTITION BY {table.scheme}")
        add_partitions(rng, table, "t", bounds, columns)
        table.violations += [("k", "500")] * (table.scheme != "HASH (k)")
    else:
        table.add(f"CREATE {rng.choice(['', '', 'UNLOGGED'])} TABLE t ({', '.join(own)})")
        table.leaves.append("t")


def add_defaults(rng, table, major, odds):
    filled = [*FILLED, *["int GENERATED ALWAYS AS (id + 1) VIRTUAL NOT NULL"] * (major >= 18)]
    for number, definition in enumerate(rng.sample(filled, rng.choice([0, 0, 1, 3]))):
        table.add(f"ALTER TABLE t ADD filled{number} {definition}")
        if FILLED.get(definition):
            table.defaults[f"filled{number}"] = FILLED[definition]
    if rng.random() < 0.3:
        name = rng.choice(list(VOLATILE))
        table.add(f"ALTER TABLE t ADD {name} {VOLATILE[name]}")
        table.defaults[name] = "uuid" if name == "token" else "volatile"
    if rng.random() < 0.08 * odds:
        table.add("ALTER TABLE t ADD seen int, ALTER seen SET DEFAULT noted_default()")
        table.defaults["seen"] = "watching"


def add_foreign_key(rng, table, name, definition):
    timing = rng.choice(["", "", "DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"])
    table.add(f"ALTER TABLE t ADD CONSTRAINT {name} FOREIGN KEY {definition} {timing}")
    table.foreign_keys[name] = "INITIALLY" in timing


def add_columns(rng, table, odds):
    if rng.random() < 0.3:
        table.add("ALTER TABLE t ADD amount positive DEFAULT 7")
        table.choices["amount"] = ["1", "99", None]
        table.violations.append(("amount", "0"))
    if rng.random() < 0.2 * odds:
        table.add("ALTER TABLE t ADD mark noted")
        table.choices["mark"] = None
        table.code.append(("mark", "watching domain", "t"))
    if rng.random() < 0.3 * odds:
        table.add("ALTER TABLE t ADD colour text")
        for name in rng.sample(list(FOREIGN_KEYS), rng.choice([1, 2])):
            add_foreign_key(rng, table, name, FOREIGN_KEYS[name])
        table.choices["colour"] = ["red", "green", None]
        table.violations.append(("colour", "mauve"))


def add_constraints(rng, table):
    if rng.random() < 0.4:
        table.add("ALTER TABLE t ADD CONSTRAINT paid CHECK (price >= 0 OR note = 'refund')")
        table.violations.append(("price", "-1"))
        table.code.append(("paid", "check", "t"))
    if "n" in table.defaults and len(table.leaves) % 2:
        table.add("ALTER TABLE t ADD CONSTRAINT numbered CHECK (n > 0 AND id IS NOT NULL)")
        table.code.append(("numbered", "check", "t"))
    for leaf in table.leaves[1::3]:
        table.add(f"ALTER TABLE {leaf} ADD CONSTRAINT known CHECK (k BETWEEN 0 AND 999)")
    if rng.random() < 0.6 and "+" not in table.scheme:
        kinds = ["PRIMARY KEY (id, k)", "PRIMARY KEY (k, id)", "UNIQUE (id, k) DEFERRABLE"]
        kinds += ["UNIQUE (id)", "EXCLUDE (id WITH =)"] * (not table.scheme)
        table.add(f"ALTER TABLE t ADD {rng.choice(kinds)}")
        table.unique = True
        if "PRIMARY KEY" in table.statements[-1] and rng.random() < 0.3:
            add_foreign_key(rng, table, "itself", "(id, k) REFERENCES t (id, k)")


def add_index(table, on, index):
    table.add(f"CREATE INDEX ON {on} {index}")
    table.probes.append(INDEXES[index])


def add_code(table, kind, on):
    """A partition's own function counts no rows: the manual lets it see more of them at first."""
    name = f"code{len(table.code)}"
    rows, cast = ("look", "") if on == "t" else ("note", "::text")
    table.add({**CODE, **STATEMENT_CODE}[kind].format(name=name, on=on, rows=rows, cast=cast))
    table.code.append((name, kind, on))


def random_table(rng, major):
    """A table with any of the features."""
    table = Table()
    add_storage(rng, table, partitioned=rng.random() < 0.4)
    add_defaults(rng, table, major, odds=1)
    add_columns(rng, table, odds=1)
    add_constraints(rng, table)
    for index in rng.sample(list(INDEXES), rng.choice([0, 1, 1, 3])):
        add_index(table, rng.choice(["t", "t", rng.choice(table.leaves)]), index)
    for kind in rng.sample([*CODE, *STATEMENT_CODE], rng.choice([0, 0, 1, 2, 2])):
        add_code(table, kind, rng.choice(["t", rng.choice(table.leaves)]) if kind in CODE else "t")
    return table


def mixed_partitions(rng, major):
    """A partitioned table that has every kind of index, and code in only some of its partitions."""
    table = Table()
    add_storage(rng, table, partitioned=True)
    add_defaults(rng, table, major, odds=0.3)
    add_columns(rng, table, odds=0.3)
    add_constraints(rng, table)
    for kind in INDEX_KINDS:
        add_index(table, "t", rng.choice([index for index in INDEXES if re.match(kind, index)]))
    trigger, other = "before row", rng.choice(list(CODE))
    for kind in rng.choice([[trigger], [trigger], [trigger, other], [other]]):
        add_code(table, kind, rng.choice(table.leaves[1:]))
    return table
