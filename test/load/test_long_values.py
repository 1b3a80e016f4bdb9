"""Values that are very long, or that expand a great deal, load and unload as with stock COPY."""

import json
import random
import struct

import pytest

from harness import compare, copy_in, copy_out, last_copy, last_steps, settings
from load_checks import assert_sound

WORDS = [bytes(random.Random(n).choices(b"etaoinshrdlucmfw", k=1 + n % 9)).decode()
         for n in range(2000)]


def prose(rng, length):
    words = (WORDS[int(len(WORDS) ** rng.random()) - 1] for _ in range(length // 2 + 1))
    return " ".join(words).encode()[:length]


def records(rng, length):
    return json.dumps([{"id": rng.randrange(10 ** 6), "name": rng.choice(WORDS), "open": n % 3 > 0}
                       for n in range(length // 30 + 1)]).encode()[:length]


def nearly_compressible(rng, length):
    """Random bytes and a run, which together come close to the quarter that pglz must save."""
    return rng.randbytes(int(length * rng.uniform(0.64, 0.68))).rjust(length, b"x")


# Each makes a value of a given length.
CONTENTS = {
    "prose": prose,
    "json": records,
    "repetitive": lambda rng, length: (rng.choice(WORDS) * length).encode()[:length],
    "hex": lambda rng, length: rng.randbytes(length).hex().encode()[:length],
    "floats": lambda rng, length: b"".join(
        struct.pack("f", round(rng.gauss(0, 1), 1)) for _ in range(length // 4)),
    "random": lambda rng, length: rng.randbytes(length),
    "borderline": nearly_compressible}


def lines(rows):
    """Rows of a number and bytea values, in COPY's text format."""
    return "".join("\t".join([str(n), *(r"\N" if value is None else r"\\x" + value.hex()
                                        for value in row)]) + "\n" for n, row in enumerate(rows))


def toast_steps(steps):
    """The long rows by what their step says: its method, or else its reason."""
    return {step.reason or step.method: step.rows for step in steps if step.step == "toast"}


def compression_methods(conn):
    return conn.execute(
        "SELECT enumvals FROM pg_settings WHERE name = 'default_toast_compression'").fetchone()[0]


@pytest.mark.parametrize("method", ["pglz", "lz4"])
def test_every_kind_of_content_is_stored_as_the_server_stores_it(conn, method):
    if method not in compression_methods(conn):
        pytest.skip("the server is built without lz4")
    conn.execute(f"CREATE TABLE t (n int, body bytea COMPRESSION {method})")
    rng = random.Random(0)
    rows = [[make(rng, length)] for make in CONTENTS.values()
            for length in (2100, 2700, 3992, 3993, 4400, 6000, 17_000, 40_000) * 2]
    outcome = compare(conn, "COPY t FROM STDIN", lines(rows),
                      config={"pg_haul.threads": 2, "pg_haul.chunk_bytes": 16384})
    assert toast_steps(outcome.steps) == {"in bulk": len(rows)} and outcome.report.threads == 2
    assert_sound(conn)


def random_storage(rng, table, columns, methods):
    changes = [f"SET (toast_tuple_target = {rng.choice([128, 600, 2032, 2032, 4000, 8160])})"]
    for column in columns:
        storage = rng.choice(["EXTENDED", "EXTENDED", "EXTENDED", "EXTERNAL", "MAIN"])
        changes += [f"ALTER {column} SET STORAGE {storage}",
                    f"ALTER {column} SET COMPRESSION {rng.choice([*methods, 'default'])}"]
    return f"ALTER TABLE {table} {', '.join(changes)}"


@pytest.mark.seeds(10)
def test_generated_long_rows_get_the_toasters_decisions(conn, seed):
    rng = random.Random(seed)
    methods = compression_methods(conn)
    columns = [f"c{i}" for i in range(rng.choice([1, 2, 3, 9]))]
    is_partitioned = seed % 3 == 1
    schema = [f"""CREATE TABLE t (id bigserial, n int PRIMARY KEY CHECK (n IS NOT NULL),
                                  {', '.join(f'{column} bytea' for column in columns)})
                  {'PARTITION BY HASH (n)' * is_partitioned}""",
              "CREATE INDEX ON t (md5(c0))"]
    leaves = ["t0", "t1"] if is_partitioned else ["t"]
    schema += [f"CREATE TABLE t{i} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {i})"
               for i in range(2) if is_partitioned]
    schema += [random_storage(rng, leaf, columns, methods) for leaf in leaves]
    print(*schema, sep=";\n")
    conn.execute(";".join(schema))

    def value():
        length = int(rng.choice([30, 130, 700, 2100, 2100, 9000, 25_000]) * rng.uniform(0.5, 1.2))
        return None if rng.random() < 0.1 else rng.choice([*CONTENTS.values()])(rng, length)

    freezes = seed % 6 == 2
    outcome = compare(
        conn, f"COPY t (n, {', '.join(columns)}) FROM STDIN {'(FREEZE)' * freezes}",
        lines([value() for _ in columns] for _ in range(200 // len(columns))),
        begin="TRUNCATE t" * freezes,
        prepare="INSERT INTO t (n, c0) SELECT -g, '' FROM generate_series(1, 9) g" * (seed % 2),
        config={"default_toast_compression": rng.choice(methods),
                "pg_haul.threads": rng.choice([0, 2]), "pg_haul.chunk_bytes": 32768})
    assert outcome.error is None and toast_steps(outcome.steps)
    assert seed % 2 or set(toast_steps(outcome.steps)) == {"in bulk"}
    assert_sound(conn)


def test_the_free_space_of_a_table_and_of_its_toast_table_is_used_again(conn):
    conn.execute("CREATE TABLE t (n int, title bytea, body bytea) WITH (vacuum_truncate = off, "
                 "toast.vacuum_truncate = off, autovacuum_enabled = off)")
    rng = random.Random(0)
    rows = [[b"title " * rng.choice([1, 30]), prose(rng, 7000)] for _ in range(300)]
    results = []
    for enabled in ("off", "on"):
        with settings(conn, {"pg_haul.enabled": enabled}):
            with conn.transaction(force_rollback=True):
                copy_in(conn, "COPY t FROM STDIN", lines(rows[:150]))
            conn.execute("VACUUM t")
            copy_in(conn, "COPY t FROM STDIN", lines(rows))
        paths = toast_steps(last_steps(conn))
        results.append(conn.execute("""SELECT pg_table_size('t'), array_agg(ARRAY[
            pg_column_size(title), pg_column_size(body), hashtext(body::text)] ORDER BY n)
            FROM t""").fetchone())
        assert_sound(conn)
        conn.execute("TRUNCATE t")
    (stock_size, stock_values), (size, values) = results
    assert values == stock_values and size <= stock_size * 1.03
    assert paths.pop("in bulk") > 100 and ["free space" in reason for reason in paths] == [True]


def test_a_gap_that_no_row_fits_does_not_keep_rows_from_the_page_builder(conn):
    conn.execute("CREATE TABLE t (n int, short bytea, body bytea)")
    rng = random.Random(0)
    data = lines([rng.randbytes(1400), rng.randbytes(3000)] for _ in range(100))
    for _ in range(2):
        copy_in(conn, "COPY t FROM STDIN", data)
        assert toast_steps(last_steps(conn))["in bulk"] >= 95


@pytest.mark.parametrize("length, fails", [(2500, False), (30_000, True)])
def test_an_index_on_a_long_value_gets_stocks_entries_and_errors(conn, length, fails):
    conn.execute("CREATE TABLE t (n int, body bytea UNIQUE)")
    rng = random.Random(0)
    rows = [[prose(rng, length if n == 70 else 2500) + b"%d" % n] for n in range(100)]
    outcome = compare(conn, "COPY t FROM STDIN", lines(rows))
    assert (outcome.error is not None) == fails and "in bulk" in toast_steps(outcome.steps)


def test_a_trigger_can_read_the_values_and_reindex_their_table(conn):
    conn.execute("""
        CREATE TABLE t (n int, body bytea); CREATE TABLE seen (digest text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO seen VALUES (md5(NEW.body)); REINDEX TABLE t; RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW WHEN (md5(NEW.body) < '1')
            EXECUTE FUNCTION note()""")
    rng = random.Random(0)
    outcome = compare(conn, "COPY t FROM STDIN", lines([rng.randbytes(3000)] for _ in range(60)),
                      prepare="TRUNCATE seen", observe="TABLE seen")
    assert outcome.observed and toast_steps(outcome.steps) == {"in bulk": 60}


def left_to_server(conn):
    return sum(step.rows for step in last_steps(conn) if step.method == "server's function")


@pytest.mark.parametrize("options, field, end", [
    ("FORMAT csv", '"' + 'x""\n' * 100_000 + '"', "\n"),
    ("FORMAT csv, ESCAPE '!'", '"' + 'x!"!!\r\n' * 70_000 + '"', "\r\n"),
    ("FORMAT text", r"\\\tx\101" * 70_000, "\n")], ids=["csv", "escapes", "text"])
@pytest.mark.parametrize("fault", ["", "later row", "same row"])
def test_a_line_with_more_quotes_or_escapes_than_are_listed(conn, options, field, end, fault):
    conn.execute("CREATE TABLE t (a text, b text, c text, d int)")
    null, delimiter = ("", ",") if "csv" in options else (r"\N", "\t")
    rows = [["x", "y", "z", "1"], ["plain", field, null, "2"] + ["extra"] * (fault == "same row"),
            ["x", null, "z", "bad" if fault == "later row" else "3"]]
    outcome = compare(conn, f"COPY t FROM STDIN ({options})",
                      "".join(delimiter.join(row) + end for row in rows))
    assert (outcome.rows, outcome.report.deferred_rows) == (None if fault else 3, 0)


def test_padding_beyond_a_helpers_allowance_is_left_to_the_server(conn):
    conn.execute("CREATE TABLE t (a char(2000)[] COMPRESSION pglz)")
    outcome = compare(conn, "COPY t FROM STDIN", ("{" + ",".join("x" * 50) + "}\n") * 100)
    assert outcome.rows == 100 and 0 < left_to_server(conn) < 100


@pytest.mark.parametrize("source", ["t", "(TABLE t)"])
def test_digits_beyond_a_helpers_allowance_are_printed_by_the_server(conn, folder, source):
    conn.execute("CREATE TABLE t AS SELECT n * 1e100000 AS a FROM generate_series(1, 400) AS n")
    with settings(conn, {"pg_haul.enabled": "off"}):
        expected = copy_out(conn, f"COPY {source} TO STDOUT")
    conn.execute(f"COPY {source} TO '{folder}/out'")
    assert last_copy(conn).path == "fast" and 0 < left_to_server(conn) < 400
    assert (folder / "out").read_bytes() == expected
