"""Generated bare tables, options and inputs load exactly as they do with stock COPY."""

import random
from itertools import islice

import pytest

from harness import compare
from load_inputs import TYPES, Dialect, damage, source, tuning

INPUTS_PER_TABLE = 5


def create_table(conn, rng):
    """Returns the type of each column that is left, and the names of those that are NOT NULL."""
    choices = rng.choice([list(TYPES), list(TYPES), ["text", "int4"], ["int2", "int8", "bool"]])
    types = {f"c{n}": rng.choice(choices) for n in range(rng.choice([1, 2, 3, 5, 8, 9, 17, 70]))}
    required = {name for name in types if rng.random() < 0.15}
    columns = ", ".join(f"{name} {type}{' NOT NULL' * (name in required)}"
                        for name, type in types.items())
    statements = [f"CREATE {rng.choice(['', '', 'UNLOGGED', 'TEMP'])} TABLE t ({columns}) "
                  f"WITH (fillfactor = {rng.choice([100, 100, 70, 10])})"]
    for name, type in list(types.items())[1:]:
        if rng.random() < 0.08:
            statements.append(f"ALTER TABLE t DROP {name}")
            del types[name]
        elif type in ("varchar(30)", "numeric", "bytea") and rng.random() < 0.3:
            statements.append(f"ALTER TABLE t ALTER {name} SET STORAGE PLAIN")
    print(*statements, sep=";\n")
    conn.execute(";".join(statements))
    return types, required


def load_something(conn, rng, folder, major, types, required, broken):
    """Returns whether every row was loaded."""
    names, column_list = list(types), ""
    if rng.random() < 0.3:
        names = [name for name in names if name in required or rng.random() < 0.7] or names
        rng.shuffle(names)
        column_list = f"({', '.join(names)})"
    nulls = rng.choice([0, 0.1, 0.9])
    count = min(rng.choice([0, 1, 2, 30, 30, 300, 1500]), 5000 // len(names))
    rows = [[None if name not in required and rng.random() < nulls else TYPES[types[name]](rng)
             for name in names] for _ in range(count)]
    dialect = Dialect.random(rng, names, major)
    data = dialect.encode(rng, names, rows)
    origin, messages = source(rng, folder, damage(rng, data) if broken else data)
    statement, config = f"COPY t {column_list} FROM {origin} ({dialect.options()})", tuning(rng)
    print(statement, config, f"{count} rows, newline {dialect.newline!r}")
    outcome = compare(conn, statement, messages, config=config)
    return outcome.error is None and outcome.rows == count


@pytest.mark.seeds(40)
def test_valid_input_is_stored_as_stock_stores_it(conn, folder, major, seed):
    rng = random.Random(f"valid {seed}")
    types, required = create_table(conn, rng)
    # Options can make a row invalid, as FORCE_NOT_NULL does with a NULL number. Those do not count.
    attempts = (load_something(conn, rng, folder, major, types, required, broken=False)
                for _ in range(5 * INPUTS_PER_TABLE))
    assert len(list(islice(filter(None, attempts), INPUTS_PER_TABLE))) == INPUTS_PER_TABLE


@pytest.mark.seeds(60)
def test_damaged_input_ends_as_it_does_in_stock(conn, folder, major, seed):
    rng = random.Random(f"damaged {seed}")
    types, required = create_table(conn, rng)
    for _ in range(INPUTS_PER_TABLE):
        load_something(conn, rng, folder, major, types, required, broken=True)


@pytest.mark.seeds(20)
def test_dense_syntax_is_split_as_stock_splits_it(conn, seed):
    """Short runs of nothing but special characters, placed across a 64-byte border."""
    rng = random.Random(f"syntax {seed}")
    width = rng.choice([1, 1, 2])
    conn.execute(f"CREATE TABLE t ({', '.join(f'c{n} text' for n in range(width))})")
    for _ in range(25):
        dialect = Dialect.random(rng, ["c0"], 15)
        dialect.header = rng.choice(["false", "false", "true"])
        tokens = [dialect.quote, dialect.quote, dialect.escape, dialect.newline, dialect.newline,
                  dialect.null, "\\", "\\", ".", "a", "é", "\n", "\r", "x", "1",
                  *[dialect.delimiter] * (width - 1)]
        line = "p" * rng.randrange(50, 64) + dialect.delimiter * (width - 1)
        data = "".join([(line + dialect.newline) * rng.randrange(3), line * rng.randrange(2),
                        *rng.choices(tokens, k=rng.randrange(8)),
                        (dialect.newline + line) * rng.randrange(3)])
        statement, config = f"COPY t FROM STDIN ({dialect.options()})", tuning(rng)
        print(statement, config, repr(data))
        compare(conn, statement, data, config=config)


@pytest.mark.parametrize("csv", [False, True])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_ordinary_rows_do_not_go_through_the_servers_parser(conn, csv, newline):
    """The comparisons above would also pass if every row were handed back."""
    conn.execute("CREATE TABLE t (a int, b text, c numeric(12,2), d date)")
    dialect = Dialect.usual(csv)
    note = '"x,""y""\nz"' if csv else "x\\ty\\\\z"
    data = "".join(dialect.delimiter.join([str(n), note, f"{n}.25", dialect.null]) + newline
                   for n in range(5000))
    report = compare(conn, f"COPY t FROM STDIN ({dialect.options()})", data).report
    assert (report.rows, report.deferred_rows, report.deferred_values) == (5000, 0, 0)
