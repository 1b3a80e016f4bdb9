"""Upserts, inserts, updates and deletes that race lose nothing, and decode as they happened.

Every change is known from two sides: what each committed transaction was told, and what logical
decoding reports, with the old row, which must be the one that the earlier changes left.
"""

import random
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest
from psycopg.errors import DeadlockDetected, SerializationFailure

from harness import Cluster, assert_indexes_answer, copy_in, last_steps
from loads import FAST, check_storage, prepared
from upsert_oracle import LOCK, conflict_counts, value

WORKERS, COMMITS, KEYS = 3, 40, 300
USUAL = 0  # Most lines have this value, so that many are unchanged; any other is used only once.
CHANGE = re.compile(r"table \w+\.t: (\w+): ")
ROW = re.compile(r"id\[integer\]:(\d+) v\[integer\]:(\d+) hits\[integer\]:(\d+)")


@dataclass
class Commit:
    """What a transaction was told that it changed, and the values that it must have stored."""

    changes: Counter
    stored: dict
    hits: int = 0  # By how much it changed the sum of a column that no upsert names.
    xid: int = 0


@pytest.fixture(scope="module")
def cluster(installation):
    with Cluster(installation, {"wal_level": "logical", "deadlock_timeout": "20ms",
                                "logical_decoding_work_mem": "64kB"}) as started:
        prepared(started).close()
        yield started


def upsert(conn, rng, keys, stamp, tally):
    action = rng.choice(["update", "update", "skip"])
    lines = [(key, stamp if rng.random() < 0.1 else USUAL)
             for key in [*rng.choices(keys, k=rng.choice([0, 9])), *keys]]
    if rng.random() < 0.2:
        conn.execute(LOCK)
    tag = copy_in(conn, f"COPY t (id, v) FROM STDIN (ON_CONFLICT '{action}')",
                  "".join(f"{key}\t{v}\n" for key, v in lines))
    counts = conflict_counts(last_steps(conn))
    assert (tag, len(lines)) == (counts["inserted"] + counts["updated"], sum(counts.values()))
    tally.update(counts)
    return Commit(Counter(INSERT=counts["inserted"], UPDATE=counts["updated"]),
                  {key: v for key, v in dict(lines).items() if v == stamp and action == "update"})


def write(conn, rng, keys):
    kind, statement = rng.choice([
        ("INSERT", f"INSERT INTO t SELECT unnest(%s::int[]), {USUAL}, 1 ON CONFLICT DO NOTHING "
                   "RETURNING 1"),
        ("UPDATE", "UPDATE t SET hits = hits + 1 WHERE id = ANY (%s::int[]) RETURNING 1"),
        ("DELETE", "DELETE FROM t WHERE id = ANY (%s::int[]) RETURNING -hits")])
    hits = [hit for hit, in conn.execute(statement, (keys[::rng.choice([1, 3])],))]
    return Commit(Counter({kind: len(hits)}), {}, sum(hits))


def work(cluster, level, seed, worker):
    rng, commits, tally = random.Random(f"races {seed} {worker}"), [], Counter()
    with cluster.connect(options=FAST) as conn:
        while len(commits) < COMMITS:
            if rng.random() < 0.1:
                conn.execute("VACUUM (SKIP_LOCKED, TRUNCATE off) t")
            first = rng.randrange(KEYS)
            keys = sorted(key % KEYS for key in range(first, first + rng.choice([5, 60, 200])))
            with suppress(SerializationFailure, DeadlockDetected):
                with conn.transaction(force_rollback=rng.random() < 0.1) as transaction:
                    conn.execute(f"SET TRANSACTION ISOLATION LEVEL {level}; SELECT")
                    commit = (upsert(conn, rng, keys, 1 + worker + WORKERS * len(commits), tally)
                              if rng.random() < 0.6 else write(conn, rng, keys))
                    commit.xid = value(conn, "SELECT pg_current_xact_id()::xid::text::bigint")
                if not transaction.force_rollback:
                    commits.append(commit)
    return commits, tally


def replay(conn):
    """Returns the table that the decoded changes make, and each transaction's changes."""
    table, changes, stored = {}, defaultdict(Counter), defaultdict(dict)
    for xid, text in conn.execute(
            "SELECT xid::text::bigint, data FROM pg_logical_slot_get_changes('slot', NULL, NULL)"):
        if change := CHANGE.match(text):
            rows = [tuple(map(int, row)) for row in ROW.findall(text)]
            key = rows[0][0]
            assert table.pop(key, None) == (None if change[1] == "INSERT" else rows[0]), text
            if change[1] != "DELETE":
                assert len(set(rows)) == len(rows), f"an unchanged row was written: {text}"
                table[key], stored[xid][key] = rows[-1], rows[-1][1]
            changes[xid][change[1]] += 1
    return sorted(table.values()), changes, stored


@pytest.mark.seeds(1)
@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"])
def test_racing_writers_lose_no_update(cluster, level, seed):
    with cluster.connect() as conn:
        conn.execute("""DROP TABLE IF EXISTS t;
                        CREATE TABLE t (id int, v int, hits int DEFAULT 0,
                                        wide char(300) DEFAULT '', PRIMARY KEY (id) INCLUDE (wide));
                        CREATE INDEX ON t (v); ALTER TABLE t REPLICA IDENTITY FULL""")
        conn.execute("SELECT pg_create_logical_replication_slot('slot', 'test_decoding', true)")
        with ThreadPoolExecutor(WORKERS) as pool:
            done = list(pool.map(lambda n: work(cluster, level, seed, n), range(WORKERS)))
        commits = [commit for some, _ in done for commit in some]
        table, changes, stored = replay(conn)
        conn.execute("SELECT pg_drop_replication_slot('slot')")

        assert table == conn.execute("SELECT id, v, hits FROM t ORDER BY id").fetchall()
        assert changes == {commit.xid: +commit.changes for commit in commits if +commit.changes}
        assert all(commit.stored.items() <= stored[commit.xid].items() for commit in commits)
        assert sum(hits for _, _, hits in table) == sum(commit.hits for commit in commits)
        assert {"inserted", "updated", "unchanged", "skipped"} <= set(
            sum((tally for _, tally in done), Counter()))
        check_storage(conn)
        assert_indexes_answer(conn)
