"""The core evaluates each function on its allow-list, and any mix of them, as the server does.

An expression is loaded as a generated column, so its value is compared byte for byte. The server
first says for which rows it raises an error, and the others are loaded together.
"""

import itertools
import random
import re
import subprocess

import pytest

from harness import ROOT, copy_in, last_steps, make, run_copy, stored_tuples

# Each type's values: a few ordinary ones, and then those at an edge.
USUAL = 3
VALUES = {
    "smallint": "2|-7|100|0|1|-1|181|182|32767|-32768",
    "integer": "3|-7|20|0|1|-1|32768|46341|16777217|2147483647|-2147483648",
    "bigint": "3|-7|20|0|-1|2147483648|3037000500|9007199791611905|9223372036854775807"
              "|-9223372036854775808",
    "real": "1.5|-2.5|0.1|0|-0|1e-45|1e-30|32767.5|2147483648|3.4028235e38|Infinity|-Infinity|NaN",
    "double precision": "1.5|-2.5|0.1|0|-0|5e-324|1e-46|-32768.5|2147483647.5|3.4028236e38"
                        "|9223372036854775808|1.7976931348623157e308|Infinity|-Infinity|NaN",
    "numeric": "12.50|-3|0.007|0|0.00|12.5|0.5|-2.5|9999.9999|10000|-32768.5|0.000000000000000001"
               "|9223372036854775807.5|99999999999999999999999999999999|1e-70|1e300|-1e400|Infinity"
               "|-Infinity|NaN",
    "boolean": "t|f|t",
    "date": "2024-02-29|1999-12-31|2000-01-01|4714-11-24 BC|294276-12-31|294277-01-01|5874897-12-31"
            "|infinity|-infinity",
    "time without time zone": "12:00|00:00|23:59:59.999999",
    "timestamp without time zone": "2024-02-29|1999-12-31 23:59:59.999999|2000-01-01 00:00:01"
                                   "|0001-01-01|294276-12-31 23:59:59|infinity|-infinity",
    "timestamp with time zone": "2024-02-29 00:00Z|2024-02-29 01:00+01|1970-01-01 00:00Z|infinity",
    "text": "a|ab|b|| |a | a|é|ééé  |abcdefgh|abcdefghi|abcdefghj|a%b",
    "character varying": "a|ab|b||é  |abcd|abc  ",
    "character": "a|ab|b|| |a  | a|é |abcd",
    "bytea": r"a|ab|b||\\x00|\\x6100|\\xff",
    "uuid": "|".join(f"{a}0000000-0000-0000-0000-00000000000{b}" for a, b in ("00", "0f", "80")),
    "mood": "low|middling|high",
}
SETUP = """
CREATE TYPE mood AS ENUM ('high'); ALTER TYPE mood ADD VALUE 'low' BEFORE 'high';
ALTER TYPE mood ADD VALUE 'middling' AFTER 'low';
CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100);
CREATE FUNCTION fails(expression text, r anyelement) RETURNS bool LANGUAGE plpgsql AS $$
    BEGIN EXECUTE format('SELECT %s FROM (SELECT ($1).* OFFSET 0) AS one', expression) USING r;
    RETURN false;
    EXCEPTION WHEN data_exception OR check_violation OR feature_not_supported
    THEN RETURN true; END $$;
SET synchronous_commit = off; SET pg_haul.min_bytes = 0"""


def values_of(kind):
    return VALUES[kind].split("|")


def declaration(kind):
    is_string = kind in ("text", "character varying", "character")
    return {"character": "bpchar"}.get(kind, kind) + ' COLLATE "C"' * is_string


def text_of(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def assert_evaluated_alike(conn, columns, rows, expressions, rng, errors_to_try):
    """Returns for each expression the rows that the server checked, or None for all of them."""
    declared = ", ".join(f"{name} {declaration(kind)}" for name, kind in columns.items())
    conn.execute(f"DROP TABLE IF EXISTS source; CREATE TEMP TABLE source (number int, {declared})")
    copy_in(conn, "COPY source FROM STDIN", text_of((str(n), *row) for n, row in enumerate(rows)))
    doubts = []
    for expression in expressions:
        print(expression)
        result = conn.execute(f"SELECT {expression} FROM source LIMIT 0").description[0].type_code
        kind, bad = conn.execute(f"""SELECT format_type({result}, -1), ARRAY(
            SELECT number FROM source WHERE fails($e${expression}$e$, source))""").fetchone()
        good = [row for n, row in enumerate(rows) if n not in bad]
        conn.execute(f"""DROP TABLE IF EXISTS t; CREATE TEMP TABLE t ({declared},
                         g {kind} GENERATED ALWAYS AS ({expression}) STORED)""")
        outcomes = []
        for enabled in ("off", "on"):
            conn.execute(f"TRUNCATE t; SET pg_haul.enabled = {enabled}")
            errors = [run_copy(conn, "COPY t FROM STDIN", text_of([*good[:1], rows[n]])).error
                      for n in random.Random(rng).sample(bad, min(len(bad), errors_to_try))]
            assert all(errors)
            conn.execute("TRUNCATE t")
            copy_in(conn, "COPY t FROM STDIN", text_of(good))
            outcomes.append((errors, sorted(stored_tuples(conn, "t").get("t", []))))
        assert outcomes[0] == outcomes[1]
        steps = {(step.object, step.method): step.rows for step in last_steps(conn)
                 if step.step == "default"}
        doubts.append(None if ("g", "row by row") in steps else steps.get(("t", "row by row"), 0))
    return doubts


def allowed_functions():
    """The OIDs in the allow-list, as the preprocessor sees them."""
    flags = make("print-LINT_CPPFLAGS").split()
    text = subprocess.check_output([*make("print-CC").split(), "-E", "-P", *flags,
                                    "src/server/expression/allow_list.c"],
                                   cwd=ROOT, text=True)
    return [int(oid) for oid in re.findall(r"\{\s*(\d+)\s*,", text[text.index("allowed[] ="):])]


# The second arguments that are not values to compute with.
SPECIAL_CALLS = {"numeric(numeric,integer)": ["a::numeric(6, 2)", "a::numeric(3, -2)"],
                 "round(numeric,integer)": ["round(a, 1)", "round(a, -3)", "round(a, 80)"],
                 "varchar(character varying,integer,boolean)": ["a::varchar(3)"],
                 "bpchar(character,integer,boolean)": ["a::char(3)"]}


@pytest.fixture(scope="module")
def calls(server):
    """For each list of argument types, the calls of the allowed functions that take those."""
    found, allowed = {}, allowed_functions()
    with server.connect() as conn:
        functions = conn.execute("""SELECT proname, oid::regprocedure::text,
            proargtypes::regtype[]::text[], proisstrict AND provolatile = 'i'
            FROM pg_proc WHERE oid = ANY (%s)""", [allowed]).fetchall()
    assert len(functions) == len(allowed) > 0
    for name, signature, kinds, is_pure in functions:
        assert is_pure, signature
        special = SPECIAL_CALLS.get(signature.replace('"', ""))
        kinds = tuple(kind.replace("anyenum", "mood") for kind in kinds[:1 if special else 2])
        found.setdefault(kinds, []).extend(special or [f'"{name}"({", ".join("ab"[:len(kinds)])})'])
    return found


def check_functions(conn, calls, errors_to_try, choose):
    conn.execute(SETUP)
    for kinds, expressions in calls.items():
        columns = dict(zip("ab", kinds))
        rows = list(itertools.product(*([*values_of(kind), r"\N"] for kind in kinds)))
        doubts = assert_evaluated_alike(conn, columns, rows, choose(expressions), 0, errors_to_try)
        assert all(count is not None and count < 0.8 * len(rows) for count in doubts), doubts


@pytest.mark.long
def test_every_allowed_function_on_edge_values_and_every_error(conn, calls):
    check_functions(conn, calls, 1000, list)


@pytest.mark.seeds(1)
def test_some_allowed_functions_of_each_type_on_edge_values(conn, calls, seed):
    rng = random.Random(f"functions {seed}")
    check_functions(conn, calls, 3, lambda all: rng.sample(all, len(all) // 6 + 1))


@pytest.mark.any_major
@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP", "SQL_ASCII"])
def test_text_in_other_encodings(server, encoding):
    name = f"expressions_{encoding.lower()}"
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'")
    try:
        with server.connect(name, client_encoding="UTF8") as conn:
            conn.execute("CREATE EXTENSION pg_haul; CREATE EXTENSION pageinspect;" + SETUP)
            rows = list(itertools.product(values_of("text"), values_of("character")))
            expressions = ["length(a) + length(b)", "(a || b)::char(12)::text", "trim(a) = b",
                           "a LIKE '%é%'", "a::varchar(2)::text"]
            doubts = assert_evaluated_alike(conn, {"a": "text", "b": "character"}, rows,
                                            expressions, 0, 0)
            assert all(count is not None and count < len(rows) / 2 for count in doubts), doubts
    finally:
        with server.connect() as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


# ---- Random expressions ----

COLUMNS = {"s": "smallint", "i": "integer", "l": "bigint", "r": "real", "f": "double precision",
           "n": "numeric", "m": "numeric", "b": "boolean", "d": "date",
           "z": "timestamp without time zone", "x": "text", "v": "character varying",
           "c": "character", "e": "mood"}

# The forms of each kind of expression. The leaves come first.
LEAVES = {"I": ["s", "i", "l", "2", "0", "-1", "NULL::int"], "F": ["r", "f", "0.5::float8"],
          "N": ["n", "m", "1.10", "0.0"], "B": ["b", "(e > 'low')", "(e IN ('high', 'low'))"],
          "D": ["d", "'2000-01-01'::date", "z::date"], "T": ["x", "v", "c", "(x || 'a')"]}
ARITHMETIC = ["(# + #)", "(# - #)", "(# * #)", "(# / #)", "(- #)", "abs(#)"]
ANY_KIND = ["coalesce(#, #)", "nullif(#, #)", "greatest(#, #, #)", "least(#, #)",
            "CASE WHEN {B} THEN # WHEN {B} THEN # END", "CASE {I} WHEN 2 THEN # ELSE # END"]
FORMS = {
    "I": [*ARITHMETIC, "(# % #)", "length({T})", "({D} - {D})", "({N})::int", "({F})::int8",
          "(#)::int2", "({B})::int", "num_nonnulls({T}, {D})", "((#)::percent + 0)"],
    "F": [*ARITHMETIC, "({I})::real", "({N})::float8", "(#)::real", "(# * {I})"],
    "N": [*ARITHMETIC, "(# * {I})", "round(#, 2)", "round(#)", "(#)::numeric(8, 3)"],
    "D": ["(# + ({I})::int)", "(# - 30)"],
    "T": ["(# || #)", "trim(#)", "(#)::varchar(4)", "(#)::char(3)"],
    "B": ["(# AND #)", "(# OR # OR #)", "(NOT #)", "(# IS NOT TRUE)", "(# IS FALSE)",
          "(# IS UNKNOWN)", "({I} < {N})", "({F} >= {I})", "({N} BETWEEN {N} AND 100)",
          "({D} <= z)", '({T} COLLATE "C" > {T})', "({T} = {T})", "({N} IS DISTINCT FROM {N})",
          "({T} IS NULL)", "({I} IN (2, 3, -7))", "({I} NOT IN (2, NULL))", "({N} IN (12.5, -3))",
          "({T} NOT IN ('a', 'b '))", "({F} = ANY ('{{0, NaN, NULL}}'))", "({T} LIKE 'a%')",
          "({T} NOT LIKE '%a%b%')", "({T} LIKE 'a%a')", "({T} LIKE 'ab')"],
}


def random_expression(rng, kind, depth):
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind] if rng.random() < 0.75 else ANY_KIND).replace("#", f"{{{kind}}}")
    filled = re.sub(r"\{([A-Z])\}", lambda at: f"({random_expression(rng, at[1], depth - 1)})",
                    form)
    return filled.replace("{{", "{").replace("}}", "}")


def random_value(rng, kind):
    if kind == "numeric" and rng.random() < 0.6:
        return f"{rng.randint(-10 ** rng.randint(1, 19), 10 ** 12)}e{rng.randint(-20, 3)}"
    return rng.choice([*values_of(kind), r"\N"] if rng.random() < 0.3 else values_of(kind)[:USUAL])


def can_be_planned(conn, expression):
    """The planner raises the error of a constant part, such as 2 / 0, for every row."""
    fields = ", ".join(f"NULL::{declaration(kind)} AS {name}" for name, kind in COLUMNS.items())
    return not conn.execute(f"""SELECT fails($e$(SELECT {expression} FROM (SELECT {fields} OFFSET 0)
                                AS q LIMIT 0)$e$, p) FROM pg_am AS p LIMIT 1""").fetchone()[0]


@pytest.mark.seeds(3)
def test_random_expressions(conn, seed):
    rng = random.Random(f"expressions {seed}")
    conn.execute(SETUP)
    rows = [[random_value(rng, kind) for kind in COLUMNS.values()] for _ in range(80)]
    drawn = (random_expression(rng, rng.choice("BBBNNIFDT"), rng.randint(1, 3)) for _ in range(20))
    expressions = [one for one in drawn if can_be_planned(conn, one)]
    doubts = assert_evaluated_alike(conn, COLUMNS, rows, expressions, seed, 2)
    assert None not in doubts and sum(doubts) < len(rows) * len(doubts) / 2
