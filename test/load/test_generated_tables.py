"""Tables with generated combinations of features load exactly as they do with stock COPY."""

import random

import pytest

from harness import compare
from load_checks import assert_sound
from load_inputs import source, tuning
from load_statements import large_load, random_load
from load_steps import assert_steps
from load_tables import HELPERS, mixed_partitions, random_table

LOADS_PER_TABLE = 2


def create(conn, table):
    print(*table.statements, sep=";\n")
    conn.execute(HELPERS + ";".join(table.statements))


def create_role(conn, name):
    """A role that may read the server's files and use the sequences, but no table yet."""
    conn.execute(f"""CREATE ROLE {name} IN ROLE pg_read_server_files, pg_execute_server_program;
                     GRANT ALL ON ALL SEQUENCES IN SCHEMA {name} TO {name}""")
    return name


def assert_loaded(table, load, outcome):
    """Two runs that fail alike would compare equal, and test nothing."""
    if load.fault == "refused":
        assert outcome.error["sqlstate"] == "42501"
    elif load.fault in ("none", "skipped"):
        assert outcome.error is None
        if not load.where and not table.has("before row"):
            assert outcome.rows == sum("bad" not in (row["id"], row["price"], row["day"])
                                       for row in load.rows)


def check(conn, rng, folder, table, load):
    origin, messages = source(rng, folder, load.data)
    config = {**tuning(rng), "maintenance_work_mem": rng.choice(["1MB", "64MB", "64MB"])}
    if rng.random() < 0.1:
        config["pg_haul.min_bytes"] = 5000
    print(f"{len(load.rows)} rows, {len(load.data)} bytes, fault: {load.fault}")
    print(load.statement(origin), config, load.arguments)
    outcome = compare(conn, load.statement(origin), messages, config=config, **load.arguments)
    assert_loaded(table, load, outcome)
    assert_sound(conn, probes=table.probes)
    assert_steps(conn, table, load, outcome, config.get("pg_haul.min_bytes", 0),
                 size_is_known=origin.startswith("'"))


@pytest.mark.seeds(70)
def test_features_in_combination(conn, connect, folder, major, seed):
    rng = random.Random(f"tables {seed}")
    table = random_table(rng, major)
    create(conn, table)
    role = create_role(conn, connect.schema)
    for _ in range(LOADS_PER_TABLE):
        check(conn, rng, folder, table, random_load(rng, table, major, role))


@pytest.mark.seeds(16)
def test_partitions_with_different_features(conn, folder, major, seed):
    rng = random.Random(f"partitions {seed}")
    table = mixed_partitions(rng, major)
    create(conn, table)
    check(conn, rng, folder, table, large_load(rng, table, major))
