"""More distinct keys than maintenance_work_mem holds."""

import random

import pytest

from harness import compare, copy_in, last_steps, run_copy
from key_loads import BULK, COPY, ROWS, VIOLATION, last_methods, methods, reason, text

pytestmark = pytest.mark.any_major

KEYS = 60_000
STEP = 17_001  # too far apart for a bitmap
MEGABYTE = 1 << 20


@pytest.fixture
def many(conn):
    """Each key twice, in no order, for a parent that has them all."""
    conn.execute(f"""CREATE UNLOGGED TABLE parent (id int PRIMARY KEY);
        INSERT INTO parent SELECT generate_series(0, {KEYS - 1}) * {STEP};
        CREATE UNLOGGED TABLE t (key int REFERENCES parent); SET maintenance_work_mem = '1MB'""")
    return [n * 7919 % KEYS * STEP for n in range(2 * KEYS)]


def test_keys_that_are_merged_from_many_runs(conn, many):
    with conn.transaction():
        copy_in(conn, COPY, text(many))
        assert last_methods(conn) == {BULK: len(many)}
        assert conn.execute("SELECT FROM parent WHERE xmax = 0").rowcount == 0
    bad = many[:50_000] + [5, -1] + many[50_000:] + [-1, 5]
    assert "(5)" in run_copy(conn, COPY, text(bad)).error["message_detail"]


@pytest.mark.parametrize("kind, first, step", [("int2", -10_000, 1), ("int8", -2**63, 1 << 20)])
def test_keys_that_lie_close_together_are_written_once(conn, kind, first, step):
    """The file may take 1 MB, which holds each key once but not each row."""
    conn.execute(f"""CREATE UNLOGGED TABLE parent (id {kind} PRIMARY KEY);
        INSERT INTO parent SELECT {first} + n * {step}::int8 FROM generate_series(0, 19999) AS n;
        CREATE UNLOGGED TABLE t (key {kind} REFERENCES parent);
        SET maintenance_work_mem = '1MB'; SET temp_file_limit = '4MB'""")
    keys = [first + n * 7919 % 20_000 * step for n in range(80_000)]
    with conn.transaction():
        copy_in(conn, COPY, text(keys))
        assert last_methods(conn) == {BULK: len(keys)}
        assert conn.execute("SELECT FROM parent WHERE xmax = 0").rowcount == 0
    bad = first + (20_000 if step == 1 else 5 * step + 1)
    assert f"({bad})" in run_copy(conn, COPY, text(keys + [bad])).error["message_detail"]


@pytest.mark.parametrize("shift", [0, 1])
def test_memory_stays_within_the_setting(conn, many, shift):
    """With the shift no key has a parent, and the server's queue must not take them all."""
    conn.execute("""CREATE SEQUENCE peak MINVALUE 0 START 0; CREATE INDEX ON t (key);
        CREATE FUNCTION measure() RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
            PERFORM setval('peak', greatest(last_value, (SELECT sum(total_bytes)::int8
                FROM pg_backend_memory_contexts WHERE name ~ 'pg_haul (foreign|entries)|AfterTr')))
            FROM peak; RETURN true; END $$""")
    outcome = run_copy(conn, f"{COPY} WHERE key % 2003 > 0 OR measure()",
                       text(key + shift for key in many))
    assert (outcome.error is None) == (shift == 0) and BULK in last_methods(conn)
    assert MEGABYTE / 4 < conn.execute("SELECT last_value FROM peak").fetchone()[0] < 1.3 * MEGABYTE


@pytest.mark.parametrize("bad", [[], [-1]])
def test_temp_file_limit_sends_the_keys_to_the_server(conn, many, bad):
    conn.execute("SET temp_file_limit = 0")
    outcome = run_copy(conn, COPY, text(many[:5] + bad + many[5:12_000]))
    assert (outcome.error or {}).get("sqlstate") == (VIOLATION if bad else None)
    assert "temp_file_limit" in reason(last_steps(conn))
    assert bad or last_methods(conn) == {ROWS: 12_000}


@pytest.mark.seeds(2)
def test_generated_keys_that_compete_for_memory(conn, seed):
    rng = random.Random(f"keys {seed}")
    count = rng.choice([50, 3000, 9000])
    kinds = {"int": str, "numeric": str, "uuid": lambda n: f"{n * 2654435761 % 2**32:032x}",
             "text": lambda n: "a common beginning " * (n % 3 * 4) + str(n)}
    types = rng.choices(list(kinds), k=3)
    for number, kind in enumerate(types):
        parent_type = "numeric" if kind == "int" and rng.random() < 0.5 else kind
        conn.execute(f"CREATE TABLE p{number} (id {parent_type} PRIMARY KEY)")
        copy_in(conn, f"COPY p{number} FROM STDIN", text(map(kinds[kind], range(count))))
    columns = ", ".join(f"c{n} {kind} REFERENCES p{n}" for n, kind in enumerate(types))
    conn.execute(f"CREATE TABLE t ({columns})")
    keys = [rng.choice([sorted, list])(rng.choices(range(count), k=9000)) for _ in types]
    for _ in range(seed % 2 * 3):
        rng.choice(keys)[rng.randrange(9000)] = count + rng.randrange(2)
    rows = zip(*(map(kinds[kind], column) for kind, column in zip(types, keys)))
    outcome = compare(conn, COPY, text(rows), config={"maintenance_work_mem": "1MB"})
    assert (outcome.error is None) == (seed % 2 == 0) and BULK in methods(outcome.steps)
