"""Indexes take what stock COPY's take, refuse what those refuse, and survive a rebuild."""

import random
from collections import Counter

import pytest

from harness import compare, copy_in, last_steps, settings


def size(conn, relation="i"):
    return conn.execute(f"SELECT pg_relation_size('{relation}') / 8192").fetchone()[0]


def methods(conn):
    return {step.method for step in last_steps(conn) if step.step == "index"}


def sizes_after(conn, loads, begin="SELECT"):
    """The index's pages after stock COPY has run the loads, and after pg_haul has."""
    found = []
    for enabled in ("off", "on"):
        conn.execute("TRUNCATE t")
        with settings(conn, {"pg_haul.enabled": enabled, "pg_haul.min_bytes": 0}):
            for data in loads:
                with conn.transaction():
                    conn.execute(begin)
                    copy_in(conn, "COPY t FROM STDIN", data)
        found.append(size(conn))
    return found


@pytest.mark.parametrize("memory", ["1MB", "64MB"])
@pytest.mark.parametrize("unique", ["", "UNIQUE"])
@pytest.mark.parametrize("devices", [10, 200, 10_000])
def test_readings_of_devices_are_appended_as_densely_as_by_stock(conn, devices, unique, memory):
    conn.execute("CREATE TABLE t (device int, at bigint);"
                 f"CREATE {unique} INDEX i ON t (device, at);"
                 f"SET maintenance_work_mem = '{memory}'")
    loads = ["".join(f"{n % devices}\t{n}\n" for n in range(at, at + 40_000))
             for at in range(0, 160_000, 40_000)]
    stock, ours = sizes_after(conn, loads)
    assert methods(conn) == {"in sorted batches"}
    assert ours <= stock * 1.02


@pytest.mark.parametrize("fillfactor", [10, 90])
def test_random_keys_take_what_they_take_in_stock_after_every_load(conn, fillfactor):
    conn.execute(f"CREATE TABLE t (k int8); CREATE INDEX i ON t (k) WITH (fillfactor={fillfactor})")
    rng = random.Random(0)
    loads = ["".join(f"{rng.getrandbits(60)}\n" for _ in range(count))
             for count in (40_000, 6000, 6000)]
    for count in (1, 2, 3):
        stock, ours = sizes_after(conn, loads[:count])
        assert methods(conn) == {"in one sorted pass" if count == 1 else "in sorted batches"}
        assert stock * 0.98 <= ours <= stock * 1.02


@pytest.mark.parametrize("value", ["{}", r"\N"], ids=["wide rows", "mostly null"])
def test_a_hash_index_built_after_the_load_has_no_more_buckets_than_it_needs(conn, value):
    conn.execute("CREATE TABLE t (k int, body text); CREATE INDEX i ON t USING hash (k)")
    data = "".join(f"{value.format(n) if n % 9 else n}\t{'x' * 500}\n" for n in range(9000))
    stock, ours = sizes_after(conn, [data], begin="TRUNCATE t")
    assert methods(conn) == {"after the load"}
    assert ours <= stock
    assert conn.execute("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass"
                        ).fetchone() == (-1,)


def test_a_key_that_only_the_toaster_would_shorten_is_too_long_as_it_is_for_stock(conn):
    conn.execute("CREATE TABLE t (a text, b text, c text); CREATE INDEX ON t (a, b, c)")
    row = f"{'a' * 500}\t{'b' * 500}\t{random.Random(1).randbytes(900).hex()}\n"
    outcome = compare(conn, "COPY t FROM STDIN", "1\t1\t1\n" * 100 + row, begin="TRUNCATE t")
    assert outcome.error["message_primary"].startswith("index row size 2824 exceeds")


def test_an_expression_gets_its_columns_as_they_were_before_the_toaster(conn):
    conn.execute("CREATE TABLE t (a text, b text, c text, d text, e text, f text)")
    conn.execute(f"""CREATE INDEX ON t ({", ".join(f"coalesce({c}, '')" for c in "abcdef")})""")
    outcome = compare(conn, "COPY t FROM STDIN", "\t".join(["a" * 490] * 6) + "\n")
    assert outcome.error["message_primary"].startswith("index row size 2984 exceeds")


@pytest.mark.parametrize("kind, condition", [
    ("brin (v) WITH (pages_per_range = 2)", "v BETWEEN 21000 AND 22999"),
    ("gin ((ARRAY[v / 2000]))", "ARRAY[v / 2000] @> '{11}'"),
    ("gist (point(v, 0))", "point(v, 0) <@ box '(21000,0),(22999,0)'")])
def test_an_index_rebuilt_between_two_single_entries_finds_the_later_rows(conn, kind, condition):
    """The first rows are entered before the input proves large, and the last after a trigger."""
    conn.execute(f"""
        CREATE TABLE t (k int, v int) PARTITION BY LIST (k); CREATE INDEX ON t USING {kind};
        CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0); CREATE TABLE t1 PARTITION OF t DEFAULT;
        CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER r BEFORE INSERT ON t1 FOR EACH ROW EXECUTE FUNCTION nothing();
        SET enable_seqscan = off""")
    data = "".join(f"{int(n == 20_000)}\t{n}\n" for n in range(25_000))
    outcome = compare(conn, "COPY t FROM STDIN", data, begin="TRUNCATE t",
                      config={"pg_haul.min_bytes": 20_000, "pg_haul.chunk_bytes": 4096},
                      observe=f"SELECT count(*) FROM t WHERE {condition}")
    rows = Counter()
    for step in last_steps(conn):
        rows[step.step, step.method] += step.rows
    assert 10_000 < rows["index", "after the load"] <= 20_000
    assert rows["index", "after the load"] + rows["index", "row by row"] == 25_000
    assert outcome.observed == [(2000,)]
