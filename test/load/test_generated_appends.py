"""Load after load, tables and their indexes grow no larger than they do with stock COPY."""

import random
import uuid

import pytest

from harness import compare_appends
from load_checks import assert_sound
from load_inputs import source, tuning
from load_steps import assert_appended

COLUMNS = "device int, at bigint, countdown int, token uuid, state text, body text"

# Keys that grow at many places, at one end or the other, anywhere, and by repeating themselves.
INDEXES = ["UNIQUE INDEX ON t (device, at)", "INDEX ON t (device, at DESC)",
           "INDEX ON t (state, device, at)", "UNIQUE INDEX ON t (at)", "INDEX ON t (countdown)",
           "UNIQUE INDEX ON t (token)", "INDEX ON t (state)", "INDEX ON t (device)",
           "UNIQUE INDEX ON t (nullif(at * (device % 2), 0))", "INDEX ON t (left(body, 40))"]

# How long a row's body is. The longest are toasted, unless the storage forbids it.
WIDTHS = {"even": lambda rng: 20,
          "short or long": lambda rng: rng.choice([20, 1900]),
          "mostly short": lambda rng: rng.choice([20, 20, 20, 20, 1900]),
          "up to the toast threshold": lambda rng: rng.randrange(1950),
          "up to most of a page": lambda rng: rng.randrange(6000)}
STORAGE = ["ALTER TABLE t SET (fillfactor = 50)", "ALTER TABLE t ALTER body SET STORAGE MAIN",
           "ALTER TABLE t ALTER body SET STORAGE PLAIN",
           "ALTER TABLE t SET (toast_tuple_target = 8160)", "", "", ""]


def readings(rng, devices, width, first, count):
    """Rows in the order of time, from devices that report in turn or at random."""
    in_turn = rng.random() < 0.5
    return "".join(
        f"{at % devices if in_turn else rng.randrange(devices)}\t{at}\t{-at}\t"
        f"{uuid.UUID(int=rng.getrandbits(128))}\t{rng.choice(['new', 'paid', 'paid', 'sent'])}\t"
        f"{rng.randbytes(width(rng) // 2).hex()}\n" for at in range(first, first + count)).encode()


def append(conn, rng, folder, statements, width, counts):
    """Loads that many rows time after time, into an empty table or one that stock COPY began."""
    devices = rng.choice([3, 10, 10, 200])
    filled = rng.random() < 0.5
    config = {**tuning(rng), "pg_haul.chunk_bytes": 1 << 16,
              "maintenance_work_mem": rng.choice(["1MB", "64MB", "64MB"])}
    print(*statements, f"{devices} devices, loads of {counts}, filled: {filled}", config, sep=";\n")
    conn.execute(";".join([f"CREATE TABLE t ({COLUMNS})", *statements]))

    inputs = [readings(rng, devices, width, 1 + sum(counts[:number]), count)
              for number, count in enumerate(counts)]
    prepare = ""
    if filled:
        (folder / "start").write_bytes(inputs.pop(0))
        prepare = f"SET LOCAL pg_haul.enabled = off; COPY t FROM '{folder}/start'"
    sources = [source(rng, folder, data, f"input{number}") for number, data in enumerate(inputs)]
    outcomes = compare_appends(conn, [(f"COPY t FROM {origin}", data) for origin, data in sources],
                               config=config, prepare=prepare)
    assert [outcome.rows for outcome in outcomes] == counts[filled:]
    assert_sound(conn)
    for number, outcome in enumerate(outcomes):
        assert_appended(outcome, len(inputs[number]), sources[number][0].startswith("'"),
                        was_empty=not filled and number == 0,
                        takes_pages=not any("PLAIN" in statement for statement in statements))


@pytest.mark.seeds(6)
def test_appends_to_keys_of_any_order(conn, folder, seed):
    rng = random.Random(f"keys {seed}")
    statements = [f"CREATE {index}" for index in rng.sample(INDEXES, 4)]
    append(conn, rng, folder, statements, WIDTHS["even"],
           rng.choice([[8000] * 4, [3000] * 8, [15000, 1500, 1500, 1500, 6000]]))


@pytest.mark.seeds(8)
def test_appends_of_rows_of_uneven_width(conn, folder, seed):
    rng = random.Random(f"widths {seed}")
    widths = rng.choice([name for name in WIDTHS if name != "even"])
    print(widths)
    append(conn, rng, folder, [rng.choice(STORAGE)], WIDTHS[widths],
           rng.choice([[1500, 1500], [300] * 6]))
