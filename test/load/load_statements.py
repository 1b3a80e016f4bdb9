"""A seeded generator of loads for the tables of load_tables.py: rows, options, rights and faults.

A load holds at most one kind of fault, because which error is named when a constraint violation
competes with another fault is allowed to differ from stock.
"""

from dataclasses import dataclass, field

from load_inputs import Dialect, Verbatim, long_text, some_text
from load_tables import MASKED

# A row takes about 190 bytes. So these are inputs on both sides of pg_haul.min_bytes, and of 1 MB,
# from which on indexes are built after the load.
ROW_COUNTS = [1, 40, 40, 400, 400, 400, 1300, 1300]
MANY_ROWS = 6500

# Each condition, and the columns that it reads.
WHERE = {"k % 3 > 0": ["k"], "note > 'c' AND price < 90": ["note", "price"],
         "rows_so_far(id) % 2 <> 0": ["id"], "1 < 2": []}
KEY_ORDERS = ["random", "sorted", "strays", "burst"]
STARTS = ["empty", "truncated", "frozen", "filled"]
FILL = "INSERT INTO t (id, k, price) SELECT -n, n % 100, n FROM generate_series(1, 300) AS n"

# How far each sequence has moved, which may differ from stock only after a load that failed.
SEQUENCES = """SELECT concat(sequencename, ' ', last_value) FROM pg_sequences
               WHERE schemaname = current_schema ORDER BY 1"""


@dataclass
class Load:
    """One COPY, and what the generator knows about how it must end."""

    rows: list
    dialect: Dialect
    names: list
    start: str = "empty"
    fault: str = "none"
    where: str = ""
    data: bytes = b""
    # More arguments of compare().
    arguments: dict = field(default_factory=lambda: {
        "prepare": "TRUNCATE audit RESTART IDENTITY; ALTER SEQUENCE calls RESTART",
        "begin": "SELECT setseed(0)", "observe": "SELECT what FROM audit ORDER BY seq",
        "masked": MASKED})

    def statement(self, origin):
        return (f"COPY t ({', '.join(self.names)}) FROM {origin} ({self.dialect.options()})"
                + f" WHERE {self.where}" * bool(self.where))


def random_keys(rng, count, manner):
    """Values of k: at random, in order, or mostly 0 with the others far between or in a burst."""
    keys = rng.choices(range(100), k=count)
    if manner == "strays":
        return [key if rng.random() < 0.01 else 0 for key in keys]
    if manner == "burst":
        start = rng.randint(count // 2, count * 9 // 10)
        return [key if abs(place - start) < 30 else 0 for place, key in enumerate(keys)]
    return sorted(keys) if manner == "sorted" else keys


def random_rows(rng, table, count, manner):
    ids = rng.choice([range(1, count + 1)] * 3 + [rng.sample(range(1, count + 1), count)])
    return [{"id": str(id), "k": str(key), "price": f"{rng.uniform(0, 99):.2f}",
             "note": long_text(rng) if rng.random() < 0.01 else some_text(rng),
             "day": f"2020-{rng.randint(1, 12):02}-15" if rng.random() < 0.9 else None,
             **{name: rng.choice(values) if values else str(id)
                for name, values in table.choices.items()}}
            for id, key in zip(ids, random_keys(rng, count, manner))]


def spoil(rng, table, load, major):
    """Puts one kind of fault into the rows, or none."""
    rows = load.rows
    load.fault = rng.choice(["none"] * 5 + ["syntax", "violation", "violation"]
                            + ["duplicate"] * 2 * table.unique + ["skipped"] * 3 * (major >= 17))
    victim = rng.choice(rows)
    if load.fault == "syntax":
        victim["day"] = "someday"
    elif load.fault == "violation":
        victim.update([rng.choice(table.violations)])
    elif load.fault == "duplicate":
        rows.insert(rng.randint(0, len(rows)), dict(victim))
    elif load.fault == "skipped":
        bad = 1 + len(rows) // 50
        for row in rng.sample(rows, bad):
            row[rng.choice(["id", "price", "day"])] = "bad"
        verbosity = rng.choice(["default", "verbose"] + ["silent"] * (major >= 18))
        load.dialect.more += ["ON_ERROR ignore", f"LOG_VERBOSITY {verbosity}"]
        if major >= 18 and rng.random() < 0.4:
            limit = rng.choice([1, bad])
            load.dialect.more.append(f"REJECT_LIMIT {limit}")
            load.fault = "skipped" if limit >= bad else "too many skipped"


def set_start(table, load, start):
    load.start = start
    if load.start == "filled":
        load.arguments["prepare"] += f"; SELECT setseed(0); {FILL}"
    elif load.start != "empty":
        load.arguments["begin"] += "; TRUNCATE t"
        load.dialect.more += ["FREEZE"] * (load.start == "frozen" and not table.scheme)


def run_as(rng, load, role):
    """Has a role run the load, with rights to the table, to the columns it needs, or to fewer."""
    load.arguments["prepare"] += f"; REVOKE ALL ON t FROM {role}"
    for right, needed in (("INSERT", load.names), ("SELECT", WHERE.get(load.where, []))):
        extent = rng.choice(["table", "columns", "columns", "fewer"])
        columns = rng.sample(needed, len(needed) - 1) if needed and extent == "fewer" else needed
        if extent == "table" or columns:
            listed = "" if extent == "table" else f"({', '.join(columns)})"
            load.arguments["prepare"] += f"; GRANT {right} {listed} ON t TO {role}"
        if columns != needed:
            load.fault = "refused"
    load.arguments["begin"] += f"; SET LOCAL ROLE {role}"
    load.arguments["path"] = None if load.fault == "refused" else "fast"


def new_load(rng, table, major, count, key_order):
    rows = random_rows(rng, table, count, key_order)
    names = rng.sample(list(rows[0]), len(rows[0]))
    load = Load(rows, Dialect.usual(csv=rng.random() < 0.5), names)
    if major >= 16 and "amount" in names and rng.random() < 0.6:
        load.dialect.more.append("DEFAULT 'usual'")
        for row in rows[::3]:
            row["amount"] = Verbatim("usual")
    return load


def encoded(rng, load):
    if load.fault in ("none", "skipped"):
        load.arguments["observe"] = f"({load.arguments['observe']}) UNION ALL ({SEQUENCES})"
    load.data = load.dialect.encode(rng, load.names,
                                    [[row[name] for name in load.names] for row in load.rows])
    return load


def random_load(rng, table, major, role):
    """A load of any size, which may have a fault, and which the role may have to run."""
    count = MANY_ROWS if rng.random() < 0.03 else rng.choice(ROW_COUNTS)
    load = new_load(rng, table, major, count, rng.choice([*KEY_ORDERS, "random"]))
    spoil(rng, table, load, major)
    as_role = rng.random() < 0.2
    if rng.random() < (0.7 if as_role else 0.3):
        load.where = rng.choice(list(WHERE))
    set_start(table, load, rng.choice(STARTS))
    if as_role:
        run_as(rng, load, role)
    return encoded(rng, load)


def large_load(rng, table, major):
    """A valid load. Most reload the table, and turn to other partitions in the middle of a run."""
    load = new_load(rng, table, major, MANY_ROWS, rng.choice(KEY_ORDERS + ["burst"] * 5))
    set_start(table, load, rng.choice(STARTS + ["truncated"] * 4))
    return encoded(rng, load)
