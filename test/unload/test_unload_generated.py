"""Generated tables, options and settings: every message and byte must be the stock server's."""

import random

import pytest

import harness
from unloading import literal, same_as_stock

AWKWARD = ["", " ", "\\", "\\.", "\\N", "NULL", "0", "1", "t", ",", '"', "'", "|", ";", "-", ".",
           "\t", "\n", "\r", "\r\n", "\b", "\f", "\v", "\x01", "\x1f", "\x7f", "é", "日本", "🐘",
           "plain", "x" * 15, "y" * 31, "z" * 62, "w" * 125]

# Each is an expression of r, a random number in [0, 1), and w, an awkward string.
VALUES = {
    "bool": "r < 0.5",
    "int2": "(r - 0.5) * 65000",
    "int4": "(r - 0.5) * 4 * 10 ^ floor(random() * 10)",
    "int8": "(r - 0.5) * 10 ^ floor(random() * 20)",
    "float4": "(r - 0.5) * 10 ^ floor(random() * 40 - 20)",
    "float8": "CASE WHEN r < 0.1 THEN 'NaN' ELSE (r - 0.5) * 10 ^ floor(random() * 60 - 30) END",
    "numeric": "((r - 0.5) * 10 ^ floor(random() * 60 - 30))::numeric",
    "numeric(15,2)": "(r - 0.3) * 1e6",
    "date": "CASE WHEN r < 0.1 THEN 'infinity' ELSE date '2000-01-01' + (r * 2e6 - 1e6)::int END",
    "time": "time '00:00' + r * interval '24 hours'",
    "timetz": "timetz '00:00+05:30' + r * interval '24 hours'",
    "timestamp": "timestamp '2000-01-01' + (r - 0.5) * interval '5000 years'",
    "timestamptz": "timestamptz '2000-01-01Z' + (r - 0.5) * interval '300 years'",
    "interval": "(r - 0.5) * interval '40 months 100 days 9 hours'",
    "uuid": "md5(r::text)",
    "text": "w",
    "varchar(40)": "w",
    "char(7)": "w",
    "name": "w",
    '"char"': "chr(1 + (r * 125)::int)",
    "bytea": "convert_to(w, 'UTF8')",
    "json": "json_build_object(w, r)",
    "jsonb": "jsonb_build_object(w, ARRAY[r], 'k', NULL)",
    "inet": "inet '10.0.0.0' + (r * 1e9)::int8",
    "macaddr": "left(md5(r::text), 12)",
    "point": "point(r, -r)",
    "oid": "(r * 4e9)::int8",
    "tid": "format('(%s,1)', (r * 100)::int)",
    "int4[]": "ARRAY[(r * 100)::int, NULL]",
    "text[]": "ARRAY[w, NULL, 'a b']",
    "float8[]": "array_fill(r, ARRAY[(r * 30)::int])",
    "mood": "(enum_range(NULL::mood))[1 + floor(r * 3)]",
    "positive": "1 + r * 1000",
    "label": "w",
    "pair": "ROW((r * 10)::int, w)",
    "int4range": "int4range(0, (r * 10)::int)",
}
LONG_TEXT = ("CASE WHEN r < 0.02 THEN repeat(w || 'ab', 2000) WHEN r < 0.04 THEN w || "
             "(SELECT string_agg(md5(r::text || i), ',') FROM generate_series(1, 200) i) "
             "ELSE w END")
TYPES = """CREATE TYPE mood AS ENUM ('ok', 'so, so', E'\\\\"é');
           CREATE DOMAIN positive AS int CHECK (VALUE > 0);
           CREATE DOMAIN label AS text;
           CREATE TYPE pair AS (n int, s text)"""
SETTINGS = {
    "DateStyle": ["ISO, DMY", "German", "SQL, MDY", "Postgres, DMY"],
    "TimeZone": ["America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "<-03:30>3:30"],
    "IntervalStyle": ["postgres_verbose", "sql_standard", "iso_8601"],
    "extra_float_digits": [-3, 0, 3],
    "bytea_output": ["escape"],
}


def random_value(rng, type_name):
    value = LONG_TEXT if type_name == "text" and rng.random() < 0.5 else VALUES[type_name]
    nulls = rng.choice([0, 0, 0, 0.02, 0.5, 1])
    return f"CASE WHEN random() >= {nulls} THEN ({value})::{type_name} END"


def random_rows(count):
    word = f"(ARRAY[{', '.join(map(literal, AWKWARD))}])[1 + floor(random() * {len(AWKWARD)})]"
    return (f"(SELECT random() AS r, {word} || CASE WHEN random() < 0.5 THEN '' ELSE {word} || "
            f"{word} END AS w FROM generate_series(1, {count})) AS source")


def make_table(conn, rng):
    """A table whose tuples were stored under several of its shapes. Returns its columns."""
    pool = rng.sample(sorted(VALUES), rng.choice([1, 3, 8, len(VALUES)]))
    columns = {f"c{i}": rng.choice(pool) for i in range(rng.choice([1, 1, 2, 7, 8, 9, 20]))}
    conn.execute(f"{TYPES}; SELECT setseed({rng.random()}); "
                 f"CREATE TABLE t ({', '.join(f'{n} {t}' for n, t in columns.items())})")
    for step in range(rng.randint(1, 4)):
        if step > 0:
            type_name = columns[f"added{step}"] = rng.choice(pool)
            value = random_value(rng, type_name)
            default = conn.execute(f"SELECT quote_nullable({value}::text) "
                                   f"FROM {random_rows(1)}").fetchone()[0]
            conn.execute(f"ALTER TABLE t ADD added{step} {type_name} DEFAULT {default}")
        values = ", ".join(random_value(rng, type_name) for type_name in columns.values())
        conn.execute(f"INSERT INTO t SELECT {values} FROM {random_rows(rng.choice([1, 40, 700]))}")
        if len(columns) > 1 and rng.random() < 0.4:
            dropped = rng.choice(sorted(columns))
            conn.execute(f"ALTER TABLE t DROP {dropped}")
            del columns[dropped]
    if rng.random() < 0.5:
        conn.execute(f"DELETE FROM t WHERE random() < {rng.choice([0.1, 0.9])}")
    if rng.random() < 0.5:
        conn.execute("VACUUM t")
    return list(columns)


def random_options(rng, columns):
    name = rng.choice(["text", "csv", "csv", "binary"])
    if name == "binary":
        return "FORMAT binary"
    csv = name == "csv"
    delimiter = rng.choice([",", "\t", "|", " ", "-", ":", "+", "\x01", "\b", "E", "@"]
                           + [".", "1", "t", "\\"] * csv)
    quote = rng.choice([c for c in ['"', '"', "'", "0", "-", "\\"] if c != delimiter])
    null = rng.choice([text for text in ["", "\\N", "NULL", "t", "1", "é", "infinity", "n" * 70]
                       if delimiter not in text and not (csv and quote in text)])
    options = [f"FORMAT {name}", f"DELIMITER {literal(delimiter)}", f"NULL {literal(null)}",
               f"HEADER {rng.random() < 0.3}"]
    if csv:
        options.append(f"QUOTE {literal(quote)}")
        options.append(f"ESCAPE {literal(rng.choice([quote, quote, chr(92), 'x']))}")
        if rng.random() < 0.3:
            options.append(rng.choice(["FORCE_QUOTE *", f"FORCE_QUOTE ({rng.choice(columns)})"]))
    return ", ".join(options)


def random_config(rng):
    return {"pg_haul.kernel": rng.choice(harness.kernels()), "pg_haul.min_bytes": 0,
            "pg_haul.threads": rng.choice([0, 1, 3]),
            "pg_haul.chunk_bytes": rng.choice([64, 9000, 1 << 20]),
            **{name: rng.choice(values) for name, values in SETTINGS.items() if rng.random() < 0.2}}


@pytest.mark.seeds(40)
def test_generated_tables_unload_as_stock_does(conn, folder, seed):
    rng = random.Random(seed)
    all_columns = make_table(conn, rng)
    for _ in range(5):
        columns = all_columns
        source = "t"
        if rng.random() < 0.5:
            columns = rng.sample(all_columns, rng.randint(1, len(all_columns)))
            source = rng.choice(["t ({})", "(SELECT {} FROM t)"]).format(", ".join(columns))
        path = rng.choice([None, folder / "out"])
        target = f"'{path}'" if path else "STDOUT"
        same_as_stock(conn, f"COPY {source} TO {target} ({random_options(rng, columns)})",
                      random_config(rng), path)


@pytest.mark.seeds(12)
def test_generated_tables_load_from_binary_as_stock_does(conn, seed):
    rng = random.Random(seed)
    make_table(conn, rng)
    data = harness.copy_out(conn, "COPY t TO STDOUT (FORMAT binary)")
    count = conn.execute("SELECT count(*) FROM t").fetchone()[0]
    outcome = harness.compare(conn, "COPY t FROM STDIN (FORMAT binary)", data,
                              config=random_config(rng))
    assert outcome.rows == count
