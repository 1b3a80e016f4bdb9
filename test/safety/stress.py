"""Kills a backend or the whole server at random moments of loads, and checks what recovery leaves.

A load is a COPY, an upsert, an INSERT ... SELECT, a CREATE TABLE AS or the refresh of a
materialized view. After each round every committed load must be whole, no row of any other may be
visible, no sequence may give a committed number again, and amcheck, pg_visibility and pg_checksums
must find nothing. Processes are killed, not the machine: what they had written reaches the disk, so
this cannot find a missing fsync.
"""

import argparse
import itertools
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psycopg

from harness import Cluster, Installation, copy_in, last_copy, last_steps, stage
from loads import (BAD_ROW, COLUMNS, DRAWN, FAST, NAMES, ONE_PASS, SORTED, SOURCE, Connection, Load,
                   btrees, check_btrees, check_storage, contents, drawn_in_bulk, has_ended,
                   index_methods, key_methods, partitioned, prepared, referring, wait_for)

WAL_LEVELS = ("minimal", "replica", "logical")
LOADERS = 2
SHARED_TABLES = ("plain", "indexed", "parted", "numbered", "child")
# Each loader has these tables, and every load into one replaces its rows.
OWN_TABLES = ("own_plain", "own_indexed", "own_view", "own_upserted")
STATEMENTS = {"own_plain": ("COPY", "COPY FREEZE", "INSERT", "CREATE TABLE AS"),
              "own_indexed": ("COPY", "COPY FREEZE", "INSERT"), "own_view": ("REFRESH",),
              "own_upserted": ("upsert", "upsert under a lock")}
SHARED_STATEMENTS = ("COPY", "INSERT")
KEY = ", PRIMARY KEY (load, n)"
BAD_QUERY = " UNION ALL SELECT 0, note::int, note, body FROM source WHERE n = 1"
CHECKED_WAL = ("", "", "heap, heap2, btree")
ENDINGS = ("commit",) * 5 + ("rollback", "bad row", "savepoint")


class Loader:
    """Loads until its connection dies. Each load's transaction enters it in the ledger."""

    def __init__(self, stress: "Stress", slot: int, seed: int) -> None:
        self.stress, self.slot = stress, slot
        self.random = random.Random(f"{seed} {slot}")
        self.conn = stress.cluster.connect(options=FAST)
        self.conn.execute(f"""
            SET pg_haul.inserts = on;
            SET pg_haul.threads = {self.random.choice([0, 1, 3])};
            SET pg_haul.chunk_bytes = {self.random.choice([4096, 65536, 1 << 20])};
            SET maintenance_work_mem = '{self.random.choice(["1MB", "64MB"])}';
            SET wal_consistency_checking = '{self.random.choice(CHECKED_WAL)}'""")
        self.doing = "other"
        self.commits = 0

    def run(self) -> None:
        try:
            while True:
                self._load(next(self.stress.numbers))
        except psycopg.Error:
            if not self.conn.broken:
                raise
        self.conn.close()

    def _load(self, number: int) -> None:
        table = self.random.choice(SHARED_TABLES + OWN_TABLES * 2)
        statement = self.random.choice(STATEMENTS.get(table, SHARED_STATEMENTS))
        ending = self.random.choice(ENDINGS)
        if (statement, ending) == ("REFRESH", "bad row"):
            ending = "rollback"
        self.conn.execute("BEGIN; SAVEPOINT before")
        if table in OWN_TABLES:
            table = f"{table}_{self.slot}"
            self.conn.execute(f"DELETE FROM ledger WHERE name = '{table}'")
            if statement.startswith("upsert"):
                self._prepare_upsert(table, number, is_locked="lock" in statement)
            elif statement != "REFRESH":
                self.conn.execute(f"TRUNCATE {table}")
        self.conn.execute("INSERT INTO ledger VALUES (%s, %s)", (table, number))
        with suppress(psycopg.errors.InvalidTextRepresentation):
            self._fill(statement, table, number, fails=ending == "bad row")
            assert ending != "bad row"
        if ending == "commit":
            self.stress.committing.add(number)
        self.conn.execute({"commit": "COMMIT", "rollback": "ROLLBACK"}.get(
            ending, "ROLLBACK TO before; COMMIT"))
        if ending == "commit":
            self.stress.acknowledged[table].add(number)
            self.commits += 1
        if statement.startswith("COPY"):
            assert last_copy(self.conn).path == "fast", last_copy(self.conn)
        elif statement.startswith("upsert"):
            if ending != "bad row":
                methods = {step.method for step in last_steps(self.conn) if step.rows}
                assert {"inserted", "in bulk"} <= methods, methods
                assert ("whole pages" in methods) == ("lock" in statement), methods
        else:
            stores = [step for step in last_steps(self.conn) if step.step == "store"]
            assert [(step.object, step.method) for step in stores] == [(table, "whole pages")]
        if "indexed" in table and ending != "bad row":
            methods = index_methods(self.conn)
            assert methods and methods <= {ONE_PASS, SORTED}, methods
        if table == "child" and ending != "bad row":
            assert "in bulk" in key_methods(self.conn)
        if table == "numbered" and statement == "COPY":
            assert drawn_in_bulk(self.conn) == {"id", "token"}

    def _prepare_upsert(self, table: str, number: int, is_locked: bool) -> None:
        """Leaves some lines to be new and some to be unchanged. The others change their rows."""
        if is_locked:
            self.conn.execute(f"LOCK {table} IN SHARE ROW EXCLUSIVE MODE")
        self.conn.execute(f"""DELETE FROM {table} WHERE n % 3 = {number % 3};
                              UPDATE {table} SET load = {number} WHERE n % 7 = 0""")

    def _fill(self, statement: str, table: str, number: int, fails: bool) -> None:
        query = f"SELECT {number} AS load, * FROM source" + BAD_QUERY * fails
        self.doing = statement
        try:
            if statement == "INSERT":
                self.conn.execute(f"INSERT INTO {table} {NAMES} {query}")
            elif statement == "CREATE TABLE AS":
                self.conn.execute(f"DROP TABLE {table}; CREATE TABLE {table} AS {query}")
            elif statement == "REFRESH":
                self.conn.execute(f"REFRESH MATERIALIZED VIEW {table}")
            elif statement.startswith("upsert"):
                replaced = b"0\t1\tx\tx\n0\t2\tx\tx\n"
                self._copy(table, "(ON_CONFLICT 'update')",
                           replaced + self.stress.load.data(number) + BAD_ROW * fails)
            else:
                self._copy(table, "(FREEZE)" if "FREEZE" in statement else "",
                           self.stress.load.data(number) + BAD_ROW * fails)
        finally:
            if not self.conn.broken:
                self.doing = "other"

    def _copy(self, table: str, options: str, data: bytes) -> None:
        path = self.stress.cluster.folder / f"input-{self.slot}"
        from_file = self.random.random() < 0.5
        if from_file:
            path.write_bytes(data)
        source = f"'{path}'" if from_file else "STDIN"
        copy_in(self.conn, f"COPY {table} {NAMES} FROM {source} {options}",
                None if from_file else data)


class Stress:
    """One server, with a cache so small that loads evict their own pages."""

    def __init__(self, installation: Installation, wal_level: str, rows: int) -> None:
        self.cluster = Cluster(installation, {
            "wal_level": wal_level, "max_wal_senders": 0, "shared_buffers": "4MB",
            "max_connections": 10, "wal_skip_threshold": "1MB"})
        self.cluster.start()
        self.numbers = itertools.count(1)
        self.tally: Counter[str] = Counter()
        own = {f"{name}_{slot}": name for name in OWN_TABLES for slot in range(LOADERS)}
        self.acknowledged: dict[str, set[int]] = {name: set() for name in [*SHARED_TABLES, *own]}
        self.views = {name for name, kind in own.items() if kind == "own_view"}
        self.committing: set[int] = set()
        with prepared(self.cluster) as conn:
            self.load = Load(conn, rows)
            conn.execute(f"CREATE TABLE ledger (name text, load int); {partitioned('parted')}")
            conn.execute(f"CREATE TABLE numbered ({COLUMNS} {DRAWN})")
            conn.execute(referring("child", rows))
            conn.execute(f"CREATE TABLE source AS {SOURCE.format(rows=rows)}")
            for name in self.views:
                conn.execute(f"""CREATE MATERIALIZED VIEW {name} AS
                                 SELECT load, source.* FROM ledger, source WHERE name = '{name}'""")
            for name in self.acknowledged.keys() - {"parted", "numbered", "child", *self.views}:
                conn.execute(f"CREATE TABLE {name} ({COLUMNS} {KEY if 'indexed' in name else ''})")
                if "upserted" in name:
                    conn.execute(f"ALTER TABLE {name} ADD PRIMARY KEY (n)")
                if "indexed" in name or "upserted" in name:
                    conn.execute(btrees(name))

    def round(self, seed: int) -> None:
        chance = random.Random(seed)
        loaders = [Loader(self, slot, seed) for slot in range(LOADERS)]
        victim = chance.choice([None, loaders[0].conn.info.backend_pid])
        with ThreadPoolExecutor(LOADERS + 2) as pool:
            work = [pool.submit(self._checkpoint, self.cluster.connect(), chance.uniform(0, 0.1)),
                    pool.submit(self._change_parents, self.cluster.connect(), seed),
                    *(pool.submit(loader.run) for loader in loaders)]
            commits = chance.randint(1, 4)
            try:
                wait_for(lambda: sum(loader.commits for loader in loaders) >= commits
                         or any(future.done() for future in work), "loads to commit")
                time.sleep(chance.uniform(0, 0.05))
            finally:
                self._kill(None if any(future.done() for future in work) else victim)
        for future in work:
            future.result()
        self.tally.update(f"loaders killed in {loader.doing}" for loader in loaders)
        self.tally["kills of a backend" if victim else "kills of the server"] += 1
        if victim:
            self.cluster.wait_until_ready()
        else:
            self.cluster.start()
        self._verify(empty_afterwards=chance.random() < 0.4)

    @staticmethod
    def _checkpoint(conn: Connection, pause: float) -> None:
        with suppress(psycopg.Error):
            while True:
                time.sleep(pause)
                conn.execute("CHECKPOINT")
        assert conn.broken
        conn.close()

    def _change_parents(self, conn: Connection, seed: int) -> None:
        """Updates parent rows, and holds one at a time, for the loads' row locks to meet."""
        chance = random.Random(seed)
        with suppress(psycopg.Error):
            while True:
                row = f"n = {chance.randint(1, self.load.rows)}"
                conn.execute(f"UPDATE parent SET changes = changes + 1 WHERE {row}")
                conn.execute(f"SELECT FROM parent WHERE {row} FOR UPDATE SKIP LOCKED; "
                             "SELECT pg_sleep(0.02)")
        assert conn.broken
        conn.close()

    def _kill(self, backend: int | None) -> None:
        if backend:
            os.kill(backend, signal.SIGKILL)
            return
        server = self.cluster.process
        assert server is not None
        server.send_signal(signal.SIGSTOP)  # So that its list of children stays true.
        listed = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text()
        children = [int(pid) for pid in listed.split()]
        for pid in [*children, server.pid]:
            os.kill(pid, signal.SIGKILL)
        server.wait()
        wait_for(lambda: all(map(has_ended, children)), "the server's processes to end")

    def _verify(self, empty_afterwards: bool) -> None:
        with self.cluster.connect() as conn:
            for table, acknowledged in self.acknowledged.items():
                entered = {number for number, in conn.execute(
                    "SELECT load FROM ledger WHERE name = %s", (table,))}
                assert entered <= self.committing, f"{table} has a load that was rolled back"
                if table in SHARED_TABLES:
                    assert acknowledged <= entered, f"{table} lost {acknowledged - entered}"
                else:
                    assert max(entered, default=0) >= max(acknowledged, default=0), table
                found = contents(conn, table)
                assert found == self.load.contents(entered), (table, entered, found)
                self.tally["committed loads checked"] += len(entered)
            again = conn.execute("""SELECT min(id) FROM numbered
                                    WHERE id >= (SELECT nextval('numbered_id_seq'))""").fetchall()
            assert again == [(None,)], f"the sequence would give {again} again"
            check_storage(conn)
            check_btrees(conn, "bt_index_parent_check")
            if empty_afterwards:
                tables = self.acknowledged.keys() - self.views
                conn.execute(f"TRUNCATE ledger, {', '.join(tables)}")
                for view in self.views:
                    conn.execute(f"REFRESH MATERIALIZED VIEW {view}")
                self.acknowledged = {name: set() for name in self.acknowledged}
        self.cluster.stop()
        self.cluster.run("pg_checksums", "--check", "-D", self.cluster.datadir, as_server=True)
        self.cluster.start()


def run(installation: Installation, wal_level: str, seeds: range, rows: int) -> Counter[str]:
    stress = Stress(installation, wal_level, rows)
    try:
        for seed in seeds:
            try:
                stress.round(seed)
            except Exception:
                print(f"Seed {seed} failed under wal_level {wal_level}. The server's log ends:\n"
                      f"{stress.cluster.log()[-3000:]}", file=sys.stderr)
                raise
    finally:
        stress.cluster.destroy()
    return stress.tally


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/stress [--pg N]", description=__doc__)
    parser.add_argument("--rounds", type=int, default=210, help="in all (default 210)")
    parser.add_argument("--seed", type=int, default=0,
                        help="of the first round; it fixes every choice, but not the timing")
    parser.add_argument("--rows", type=int, default=20_000, help="in each load (default 20000)")
    parser.add_argument("--wal-level", choices=WAL_LEVELS, action="append",
                        help="by default each in turn")
    options = parser.parse_args()
    levels = options.wal_level or WAL_LEVELS
    installation = stage()
    for place, level in enumerate(levels):
        seeds = range(options.seed + place, options.seed + options.rounds, len(levels))
        tally = run(installation, level, seeds, options.rows)
        print(f"wal_level {level}: {len(seeds)} rounds passed; "
              + ", ".join(f"{count} {what}" for what, count in sorted(tally.items())), flush=True)


if __name__ == "__main__":
    main()
