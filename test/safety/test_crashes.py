"""The short form of scripts/stress."""

import pytest

import stress

ROUNDS = 2


@pytest.mark.seeds(1)
@pytest.mark.parametrize("wal_level", stress.WAL_LEVELS)
def test_recovery_keeps_committed_loads_whole_and_shows_no_others(installation, wal_level, seed):
    first = (seed * len(stress.WAL_LEVELS) + stress.WAL_LEVELS.index(wal_level)) * ROUNDS
    tally = stress.run(installation, wal_level, range(first, first + ROUNDS), rows=4000)
    assert tally["committed loads checked"] >= ROUNDS
