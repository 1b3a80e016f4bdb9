"""Tables with generated combinations of features load exactly as they do with stock COPY."""

import random

import pytest

from harness import compare
from load_checks import assert_sound
from load_inputs import source, tuning
from load_tables import HELPERS, random_load, random_table

LOADS_PER_TABLE = 2


@pytest.mark.seeds(70)
def test_features_in_combination(conn, folder, major, seed):
    rng = random.Random(f"tables {seed}")
    table = random_table(rng, major)
    print(*table.statements, sep=";\n")
    conn.execute(HELPERS + ";".join(table.statements))
    for _ in range(LOADS_PER_TABLE):
        statement, data, arguments = random_load(rng, table, major)
        origin, messages = source(rng, folder, data)
        config = {**tuning(rng), "maintenance_work_mem": rng.choice(["1MB", "64MB"])}
        if rng.random() < 0.15:
            config["pg_haul.min_bytes"] = rng.choice([5000, 1 << 24])
        print(statement.format(origin), config, arguments)
        compare(conn, statement.format(origin), messages, config=config, **arguments)
        assert_sound(conn, probes=table.probes)
