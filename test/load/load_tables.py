"""A seeded generator of tables with the features that real ones have, and of loads for them.

A load holds at most one kind of fault, because which error is named when a constraint violation
competes with another fault is allowed to differ from stock.
"""

from dataclasses import dataclass, field

from load_inputs import Dialect, long_text, some_text

HELPERS = """
CREATE TABLE audit (seq serial, what text);
CREATE TABLE colours (name text PRIMARY KEY);
INSERT INTO colours VALUES ('red'), ('green');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN code AS varchar(3) NOT NULL DEFAULT 'abc';
CREATE FUNCTION rows_so_far() RETURNS bigint VOLATILE LANGUAGE plpgsql
    AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
CREATE FUNCTION note_statement() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (what) VALUES (concat_ws(' ', TG_WHEN, rows_so_far())); RETURN NULL; END $$;
CREATE FUNCTION note_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (what) VALUES (concat_ws(' ', TG_NAME, TG_TABLE_NAME, md5(NEW::text)));
    RETURN NULL; END $$;
CREATE FUNCTION note_transition() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (what) SELECT md5(string_agg(r::text, '' ORDER BY id)) FROM added AS r;
    RETURN NULL; END $$;
CREATE FUNCTION edit_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.id % 11 = 0 THEN RETURN NULL; END IF;
    IF NEW.id % 37 = 0 THEN NEW.note := rows_so_far(); END IF;
    RETURN NEW; END $$;
"""

BASE = {"id": "int NOT NULL", "k": "int", "price": "numeric(10,2)", "note": "text", "day": "date"}

# Columns that the input leaves out.
FILLED = ["text DEFAULT 'none'", "date DEFAULT current_date", "bigserial", "code",
          "int DEFAULT length(current_setting('search_path'))", "positive",
          "text DEFAULT repeat('long', 900)", "numeric GENERATED ALWAYS AS (price * 2) STORED",
          "text GENERATED ALWAYS AS (upper(note)) STORED"]

# Each index, and a condition that it can answer.
INDEXES = {"(day)": "day > '2020-03-01'", "(price DESC NULLS LAST, id)": "price < 50",
           "(left(note, 9))": "left(note, 9) > 'g'", "(k) INCLUDE (day)": "k < 50",
           "(id) WHERE k % 2 = 0": "k % 2 = 0 AND id > 5", "USING hash (k)": "k = 7",
           "USING brin (id)": "id < 99", "USING gin ((ARRAY[k]))": "ARRAY[k] && '{1,2,3}'",
           "USING gist (point(id, k))": "point(id, k) <@ box '(0,0),(500,50)'"}

TRIGGERS = ["BEFORE INSERT ON t EXECUTE FUNCTION note_statement()",
            "AFTER INSERT ON t EXECUTE FUNCTION note_statement()",
            "AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note_row()",
            "AFTER INSERT ON t FOR EACH ROW WHEN (NEW.k < 9) EXECUTE FUNCTION note_row()",
            "AFTER INSERT ON t REFERENCING NEW TABLE added EXECUTE FUNCTION note_transition()",
            "BEFORE INSERT ON {leaf} FOR EACH ROW EXECUTE FUNCTION edit_row()"]

# How k, from 0 to 99, is spread over partitions.
BOUNDS = {"RANGE (k)": [f"FROM ({n}) TO ({n + 25})" for n in range(0, 100, 25)],
          "RANGE ((k + 1))": ["FROM (1) TO (9)", "FROM (9) TO (101)"],
          "LIST (k)": [f"IN ({', '.join(map(str, range(n, 100, 3)))})" for n in range(3)],
          "HASH (k)": [f"WITH (MODULUS 3, REMAINDER {n})" for n in range(3)]}


@dataclass
class Table:
    """The table t, and what a load has to know about it."""

    statements: list = field(default_factory=list)
    leaves: list = field(default_factory=list)
    scheme: str = ""
    probes: list = field(default_factory=list)
    unique: bool = False
    # For each further column in the input, the values it accepts.
    choices: dict = field(default_factory=dict)
    # Columns and values that break a constraint.
    violations: list = field(default_factory=lambda: [("id", None)])


def add_partitions(rng, table, parent, scheme, columns):
    for number, bound in enumerate(BOUNDS[scheme]):
        name = f"{parent}_{number}"
        order = list(columns.items())
        if rng.random() < 0.4:
            rng.shuffle(order)
        gone = rng.random() < 0.3
        listed = ", ".join(["gone int"] * gone + [" ".join(column) for column in order])
        nested = parent == "t" and rng.random() < 0.2
        table.statements += [f"CREATE TABLE {name} ({listed}) {'PARTITION BY HASH (k)' * nested}",
                             *[f"ALTER TABLE {name} DROP gone"] * gone,
                             f"ALTER TABLE {parent} ATTACH PARTITION {name} FOR VALUES {bound}"]
        if nested:
            add_partitions(rng, table, name, "HASH (k)", columns)
        else:
            table.leaves.append(name)


def add_storage(rng, table):
    columns = dict(BASE)
    identity = rng.choice(["", "", "ALWAYS", "BY DEFAULT"])
    own = [" ".join(column) for column in columns.items()]
    if identity:
        own.insert(0, f"n bigint GENERATED {identity} AS IDENTITY")
        columns = {"n": "bigint NOT NULL", **columns}
    if rng.random() < 0.4:
        table.scheme = rng.choice(list(BOUNDS))
        table.statements.append(f"CREATE TABLE t ({', '.join(own)}) PARTITION BY {table.scheme}")
        add_partitions(rng, table, "t", table.scheme, columns)
        table.violations += [("k", "500")] * (table.scheme != "HASH (k)")
    else:
        table.statements.append(f"CREATE {rng.choice(['', 'UNLOGGED'])} TABLE t ({', '.join(own)})")
        table.leaves.append("t")


def add_columns(rng, table, major):
    filled = FILLED + ["int GENERATED ALWAYS AS (id + 1) VIRTUAL NOT NULL"] * (major >= 18)
    for number, definition in enumerate(rng.sample(filled, rng.choice([0, 0, 1, 3]))):
        table.statements.append(f"ALTER TABLE t ADD filled{number} {definition}")
    if rng.random() < 0.08:
        table.statements.append("ALTER TABLE t ADD seen int; "
                                "ALTER TABLE t ALTER seen SET DEFAULT rows_so_far()")
    if rng.random() < 0.3:
        table.statements.append("ALTER TABLE t ADD amount positive DEFAULT 7")
        table.choices["amount"] = ["1", "99", None]
        table.violations.append(("amount", "0"))
    if rng.random() < 0.3:
        deferred = rng.choice(["", "DEFERRABLE INITIALLY DEFERRED"])
        table.statements.append(f"ALTER TABLE t ADD colour text REFERENCES colours {deferred}")
        table.choices["colour"] = ["red", "green", None]
        table.violations.append(("colour", "mauve"))


def add_constraints(rng, table):
    if rng.random() < 0.4:
        table.statements.append("ALTER TABLE t ADD CHECK (price >= 0 OR note = 'refund')")
        table.violations.append(("price", "-1"))
    if rng.random() < 0.6 and "+" not in table.scheme:
        kinds = ["PRIMARY KEY (id, k)", "PRIMARY KEY (k, id)", "UNIQUE (id, k) DEFERRABLE"]
        kinds += ["UNIQUE (id)", "EXCLUDE (id WITH =)"] * (not table.scheme)
        table.statements.append(f"ALTER TABLE t ADD {rng.choice(kinds)}")
        table.unique = True
    for index in rng.sample(list(INDEXES), rng.choice([0, 1, 1, 3])):
        table.statements.append(f"CREATE INDEX ON t {index}")
        table.probes.append(INDEXES[index])
    for number, trigger in enumerate(rng.sample(TRIGGERS, rng.choice([0, 0, 1, 2]))):
        leaf = rng.choice(["t", *table.leaves])
        table.statements.append(f"CREATE TRIGGER trigger{number} {trigger.format(leaf=leaf)}")


def random_table(rng, major):
    table = Table()
    add_storage(rng, table)
    add_columns(rng, table, major)
    add_constraints(rng, table)
    return table


def random_rows(rng, table, ids):
    rows = [{"id": str(id), "k": str(rng.randrange(100)), "price": f"{rng.uniform(0, 99):.2f}",
             "note": long_text(rng) if rng.random() < 0.01 else some_text(rng),
             "day": rng.choice([f"2020-{rng.randint(1, 12):02}-15"] * 9 + [None]),
             **{name: rng.choice(values) for name, values in table.choices.items()}} for id in ids]
    return rng.choice([rows, rng.sample(rows, len(rows)), sorted(rows, key=lambda row: row["k"])])


def spoil(rng, table, rows, dialect, major):
    """Puts one kind of fault into the rows, or none."""
    kind = rng.choice(["none"] * 4 + ["syntax", "violation", "violation"]
                      + ["duplicate"] * 2 * table.unique + ["skipped"] * 2 * (major >= 17))
    victim = rng.choice(rows)
    if kind == "syntax":
        victim["day"] = "someday"
    elif kind == "violation":
        victim.update([rng.choice(table.violations)])
    elif kind == "duplicate":
        rows.insert(rng.randint(0, len(rows)), dict(victim))
    elif kind == "skipped":
        for row in rng.sample(rows, 1 + len(rows) // 50):
            row[rng.choice(["id", "price", "day"])] = "bad"
        verbosity = rng.choice(["default", "verbose"] + ["silent"] * (major >= 18))
        dialect.more += ["ON_ERROR ignore", f"LOG_VERBOSITY {verbosity}"]
        if major >= 18 and rng.random() < 0.4:
            dialect.more.append(f"REJECT_LIMIT {rng.choice([1, 1 + len(rows) // 50])}")
    return kind


def random_load(rng, table, major):
    """Returns the statement with {} for its source, the input, and more arguments of compare()."""
    rows = random_rows(rng, table, range(1, 1 + rng.choice([1, 40, 400, 1300])))
    names = list(rows[0])
    dialect = Dialect.usual(csv=rng.random() < 0.5)
    if major >= 16 and "amount" in names and rng.random() < 0.6:
        dialect.more.append("DEFAULT 'usual'")
        for row in rows[::3]:
            row["amount"] = "usual"
    fault = spoil(rng, table, rows, dialect, major)
    where = rng.choice([""] * 6 + ["WHERE k % 3 > 0", "WHERE note > 'c' AND price < 90",
                                   "WHERE id % 50 > 0 OR rows_so_far() % 2 = 0"])
    arguments = {"prepare": "TRUNCATE audit RESTART IDENTITY",
                 "observe": "SELECT what FROM audit ORDER BY seq"}
    start = rng.choice(["empty", "truncated", "frozen", "filled"])
    if start == "filled":
        arguments["prepare"] += ("; INSERT INTO t (id, k, price) "
                                 "SELECT -n, n % 100, n FROM generate_series(1, 300) AS n")
    elif start != "empty":
        arguments["begin"] = "TRUNCATE t"
        dialect.more += ["FREEZE"] * (start == "frozen" and not table.scheme)
    statement = f"COPY t ({', '.join(names)}) FROM {{}} ({dialect.options()}) "
    print(f"{len(rows)} rows, fault: {fault}")
    data = dialect.encode(rng, names, [list(row.values()) for row in rows])
    return statement + where, data, arguments
