"""The second half of scripts/demo: times a COPY with and without pg_haul, or loads a file."""

import argparse
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from harness import Cluster, copy_in, last_copy, stage
from harness.copying import Connection

ROUNDS = 3
ROWS_SHOWN = 10
CONFIG = {"shared_buffers": "1GB", "max_wal_size": "10GB", "autovacuum": "off"}
COLUMNS = """id bigint, customer int, product int, quantity int, price numeric(12,2),
             discount numeric(4,2), ordered date, shipped timestamptz, paid bool, note text"""
ORDERS = """
SELECT n, (random() * 1e6)::int, (random() * 1e5)::int, (random() * 50)::int,
       (random() * 1e4)::numeric(12,2), (random() / 4)::numeric(4,2), date '2020-01-01' + n % 2000,
       timestamptz '2020-01-02' + random() * interval '2000 days', n % 7 > 0,
       CASE n % 10 WHEN 0 THEN NULL WHEN 1 THEN 'fragile, "this side up"' ELSE 'order ' || n END
FROM generate_series(1, {rows}) AS n
"""


def timed_load(conn: Connection, table: str, statement: str, enabled: bool) -> float:
    conn.execute(f"SET pg_haul.enabled = {enabled}; TRUNCATE {table}")
    conn.execute("CHECKPOINT")
    start = time.perf_counter()
    copy_in(conn, statement)
    seconds = time.perf_counter() - start
    report = last_copy(conn)
    if enabled and report.path != "fast":
        sys.exit(f"pg_haul left the load to the server: {report.reason}")
    return seconds


def fingerprint(conn: Connection, table: str) -> Any:
    return conn.execute(
        f"SELECT count(*), sum(hashtextextended(r::text, 0)) FROM {table} AS r").fetchone()


def race(conn: Connection, label: str, table: str, statement: str) -> None:
    """Prints the median times of `statement`, which loads `table`. One more round warms up."""
    times: dict[bool, list[float]] = {False: [], True: []}
    contents = []
    for round_number in range(1 + ROUNDS):
        for enabled, seconds in times.items():
            seconds.append(timed_load(conn, table, statement, enabled))
            if round_number == ROUNDS:
                contents.append(fingerprint(conn, table))
    if contents[0] != contents[1]:
        sys.exit(f"the rows differ: count and hash are {contents[0]} and {contents[1]}")
    stock, ours = (statistics.median(seconds[1:]) for seconds in times.values())
    print(f"{label:16} stock {stock:6.2f} s   pg_haul {ours:6.2f} s   "
          f"{stock / ours:4.1f} times as fast, same rows", flush=True)


def race_on_orders(conn: Connection, file: Path, rows: int) -> None:
    conn.execute(f"COPY ({ORDERS.format(rows=rows)}) TO '{file}' (FORMAT csv)")
    print(f"Loading {rows:,} rows of CSV ({file.stat().st_size / 1e6:.0f} MB), "
          f"median of {ROUNDS} runs:", flush=True)
    for label, kind in (("ordinary table", ""), ("unlogged table", "UNLOGGED")):
        conn.execute(f"CREATE {kind} TABLE orders ({COLUMNS})")
        race(conn, label, "orders", f"COPY orders FROM '{file}' (FORMAT csv)")
        conn.execute("DROP TABLE orders")


def show_file(cluster: Cluster, file: str, load_options: list[str]) -> None:
    """Loads the user's own file into a new table, and shows that table."""
    load = cluster.run("pg_haul", "load", file, "--create", *load_options, check=False,
                       capture_output=False)
    with cluster.connect() as conn:
        tables = conn.execute("SELECT relid::regclass::text FROM pg_stat_user_tables").fetchall()
    for table, in tables:
        print(flush=True)
        cluster.run("psql", "-X", "-P", "pager=off", "-c", f"\\d {table}",
                    "-c", f"TABLE {table} LIMIT {ROWS_SHOWN}", capture_output=False)
    sys.exit(load.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo [--pg N]")
    parser.add_argument("--rows", type=int, default=1_000_000, help="how many rows to generate")
    parser.add_argument("file", nargs="?", help="a file of your own to load")
    parser.add_argument("load_options", nargs=argparse.REMAINDER, help="for pg_haul load")
    options = parser.parse_args()
    print("Building pg_haul", flush=True)
    installation = stage()
    print(f"Starting a throwaway PostgreSQL {installation.major}", flush=True)
    with Cluster(installation, CONFIG, durable=True) as cluster, cluster.connect() as conn:
        conn.execute("CREATE EXTENSION pg_haul")
        if options.file:
            show_file(cluster, options.file, options.load_options)
        race_on_orders(conn, cluster.folder / "orders.csv", options.rows)


if __name__ == "__main__":
    main()
