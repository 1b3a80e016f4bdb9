"""A seeded generator of tables whose keys are of many types, and of the states of their rows."""

import datetime
import hashlib
import uuid
from dataclasses import dataclass

from load_inputs import TYPES, long_text

import pytest

ICU_COLLATIONS = """CREATE COLLATION caseless
                    (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                    CREATE COLLATION german (provider = icu, locale = 'de');"""
KEY_TYPES = """CREATE DOMAIN label AS text COLLATE "C" CHECK (VALUE <> '');
               CREATE TYPE pair AS (a int, b numeric)"""


def types_for(conn, table):
    """The SQL for the table's types and collations. Skips the test if the server lacks ICU."""
    if not any("caseless" in text or "german" in text for text in table.statements):
        return KEY_TYPES
    if not conn.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").rowcount:
        pytest.skip("this server has no ICU")
    return ICU_COLLATIONS + KEY_TYPES


def digest(number):
    return hashlib.md5(b"%d" % number).hexdigest()


def cases(number):
    return [f"key é{number:06}", f"KEY É{number:06}", f"Key e\u0301{number:06}"]


# For a column's type, and what the index adds to it: the spellings of the key of a number, which
# the index takes for equal. Different numbers have different keys.
KEYS = {
    ("int", ""): lambda n: [str(n - 20), f" {n - 20}"],
    ("int2", ""): lambda n: [str(n - 300)],
    ("bigint", ""): lambda n: [str((n - 20) << 33)],
    ("numeric", ""): lambda n: [f"{n}.0", f"{n}.00", str(n)] if n != 3 else ["NaN"],
    ("float8", ""): lambda n: {0: ["0", "-0"], 3: ["NaN", "-NaN"]}.get(n, [str(n / 8)]),
    ("uuid", ""): lambda n: [str(uuid.UUID(digest(n)))],
    ("date", ""): lambda n: [str(datetime.date(1999, 12, 1) + datetime.timedelta(n))],
    ("timestamptz", ""): lambda n: [f"{2000 + n}-01-01 12:00+00", f"{2000 + n}-01-01 13:00+01"],
    ("interval", ""): lambda n: [f"{n} days", f"{n * 24} hours"],
    ("text", ""): lambda n: [f"{n:05}" if n else ""],
    ("varchar", ""): lambda n: ["a prefix that all keys share " * 2 + str(n)],
    ("varchar(4000)", ""): lambda n: [
        {0: "long" * 800, 1: "".join(map(digest, range(70)))}.get(n % 40, "") + str(n)],
    ("bytea", ""): lambda n: [f"\\x{n // 3:04x}" + "00" * (n % 3)],
    ("bpchar", ""): lambda n: [str(n), f"{n}  "],
    ("char(9)", ""): lambda n: [str(n)],
    ("text COLLATE german", ""): lambda n: [cases(n // 3)[n % 3]],
    ("text COLLATE caseless", ""): cases,
    ("text COLLATE caseless", 'COLLATE "C"'): lambda n: [cases(n // 3)[n % 3]],
    ("text", "COLLATE caseless"): cases,
    ("text", "text_pattern_ops"): lambda n: [digest(n)],
    ("citext", ""): lambda n: [f"key {n}", f"KEY {n}"],
    ("citext", "text_ops"): lambda n: [f"{'kK'[n % 2]}ey {n // 2}"],
    ("label", ""): lambda n: [f"label {n}"],
    ("jsonb", ""): lambda n: [f'{{"n": {n}}}', f'{{"n": {n}.0}}'],
    ("numeric[]", ""): lambda n: [f"{{{n},NULL}}", f"{{{n}.0,NULL}}"],
    ("pair", ""): lambda n: [f"(,{n})", f"(,{n}.0)"],
}

# Values that are equal, or have no equality, or nearly are, and whose stored bytes differ.
NEAR = {"numeric": ["1.0", "1.00"], "float8": ["0", "-0"], "interval": ["1 day", "24 hours"],
        "json": ['{"a":1}', '{"a": 1}'], "text COLLATE caseless": ["a", "A"], "bpchar": ["a", "a "],
        "varchar": ["", None], "int4[]": ["{1}", "[0:0]={1}"]}

# Each is done to about a third of the rows, before the load's transaction or in it.
SOME = "abs(hashtext(concat({key}, {salt}) COLLATE \"C\")) % 3 = 0"
HISTORY = ["UPDATE t SET spare = 1 WHERE {some}; UPDATE t SET spare = 2 WHERE {some}",
           "DELETE FROM t WHERE {some}",
           "UPDATE t SET body = 'since' WHERE {some}",
           "WITH gone AS (DELETE FROM t WHERE {some} RETURNING {names}) "
           "INSERT INTO t ({names}) TABLE gone",
           "SELECT FROM t WHERE {some} FOR UPDATE",
           "SAVEPOINT s; UPDATE t SET body = 'never' WHERE {some}; ROLLBACK TO s",
           "SAVEPOINT s; DELETE FROM t WHERE {some}; ROLLBACK TO s"]


@dataclass
class KeyedTable:
    """The table t. `spellings` and `values` make the columns of the key and the others."""

    statements: list
    spellings: dict
    values: dict
    key: list
    is_primary: bool
    nullable: bool

    def rows(self, rng, count):
        """Rows in the order of their numbers. A key of two columns has each digit in one."""
        rows = []
        for number in range(count):
            digits = dict(zip(self.spellings, divmod(number, 7) if len(self.spellings) > 1
                              else [number]))
            if self.nullable and number % 7 == 5 and (len(digits) > 1 or number == 5):
                digits[list(digits)[-1]] = None
            rows.append(self.respelled(rng, {"digits": digits, **{
                name: make(rng) for name, make in self.values.items()}}))
        return rows

    def respelled(self, rng, row):
        return {**row, **{name: None if digit is None else rng.choice(self.spellings[name](digit))
                          for name, digit in row["digits"].items()}}

    def changed(self, rng, row):
        name = rng.choice(list(self.values))
        if name == "body" and row[name]:
            return {**row, name: row[name][:-1] + "!"}
        return {**row, name: rng.choice([None, *[self.values[name](rng)] * 5])}

    def history(self, rng):
        names = ", ".join([*self.spellings, *self.values])
        return [change.format(names=names, some=SOME.format(key=", ".join(self.key), salt=salt))
                for salt, change in enumerate(rng.sample(HISTORY, rng.choice([0, 1, 3])))]


def add_partitions(rng, statements, first):
    """Partitions by the key's first column. One has a dropped column before the others."""
    if rng.random() < 0.5:
        scheme, bounds = "HASH", [f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in range(2)]
    else:
        listed = ", ".join(f"'{first(number)[0]}'" for number in (2, 3, 4, 8))
        scheme, bounds = "LIST", [f"FOR VALUES IN ({listed})", "DEFAULT"]
    statements[0] += f" PARTITION BY {scheme} (k0)"
    statements += [f"CREATE TABLE t_0 PARTITION OF t {bounds[0]}",
                   "CREATE TABLE t_1 (first int, LIKE t INCLUDING GENERATED)",
                   "ALTER TABLE t_1 DROP first", f"ALTER TABLE t ATTACH PARTITION t_1 {bounds[1]}"]


def keyed_table(rng, first):
    """A table whose key starts with a column of the kind `first`, which is a key of KEYS."""
    kinds = {f"k{place}": kind for place, kind in
             enumerate([first, *rng.sample(list(KEYS), rng.choice([0, 0, 1]))])}
    if len(kinds) > 1 and kinds["k1"][0] == "varchar(4000)":
        del kinds["k1"]  # Two long values would not fit an index entry.
    near = rng.choice(list(NEAR))
    types = {f"v{place}": name for place, name in enumerate(rng.sample(list(TYPES), 2))}
    values = {"near": lambda rng: rng.choice(NEAR[near]),
              "body": lambda rng: long_text(rng) if rng.random() < 0.03 else "short",
              **{name: TYPES[kind] for name, kind in types.items()}}
    columns = [f"near {near}", "body text", "gone int", "spare int",
               *map(" ".join, types.items()), *(f"{name} {kinds[name][0]}" for name in kinds)]
    indexed = {name: kind[1] for name, kind in kinds.items()}
    if rng.random() < 0.2:
        columns.append("tenant int DEFAULT 7")
        indexed = {"tenant": "", **indexed}
    elif first[0] in ("int", "bigint", "numeric", "float8") and rng.random() < 0.5:
        columns.append(f"negated {first[0]} GENERATED ALWAYS AS (-k0) STORED")
        indexed = {"negated" if name == "k0" else name: how for name, how in indexed.items()}
    rng.shuffle(columns)

    statements = [f"CREATE TABLE t ({', '.join(columns)})", "ALTER TABLE t DROP gone"]
    if "k0" in indexed and not first[1] and first[0] != "pair" and rng.random() < 0.25:
        add_partitions(rng, statements, KEYS[first])
    elif rng.random() < 0.5:
        statements[0] += " WITH (fillfactor = 50)"
    include = " INCLUDE (near)" * (rng.random() < 0.25)
    is_primary = not any(indexed.values()) and rng.random() < 0.4
    if is_primary:
        statements.append(f"ALTER TABLE t ADD PRIMARY KEY ({', '.join(indexed)}){include}")
    else:
        listed = ", ".join(f"{name} {how} {rng.choice(['', '', 'DESC', 'NULLS FIRST'])}"
                           for name, how in indexed.items())
        statements.append(f"CREATE UNIQUE INDEX ON t ({listed}){include} "
                          + rng.choice(["", "NULLS NOT DISTINCT"]))
    return KeyedTable(statements, {name: KEYS[kind] for name, kind in kinds.items()}, values,
                      list(indexed), is_primary, nullable=not is_primary and rng.random() < 0.7)
