"""Loads into a distributed table, on a Citus cluster of a coordinator and two workers.

All three servers share the machine. Each node's processor time is that of all its processes.
"""

import statistics
import time
from pathlib import Path

from harness import Cluster
from harness.citus import citus_cluster, has_extension

from ..data import LINEITEM
from ..method import SERVER_SETTINGS, Bench, Unavailable, Workload

ORDER = 78


def processor_seconds(node: Cluster) -> float:
    """The time of the processes that the server has seen end, and of those that are running."""
    assert node.process is not None
    pid = node.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    ticks = 0
    for process in (pid, *children):
        try:
            fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        ticks += sum(map(int, fields[11:15]))
    return ticks / 100


def load(bench: Bench) -> None:
    if not has_extension(bench.installation, "citus"):
        raise Unavailable("Citus is not installed")
    path, rows = bench.file(LINEITEM), bench.scaled(LINEITEM.rows)
    copy = ("psql", "-Xc", f"\\copy t FROM '{path}' (FORMAT csv)")
    command = ("pg_haul", "load", str(path), "-t", "t", "--no-header", "--no-analyze", "-q")
    sides = {"\\copy, stock": ("off", copy), "\\copy": ("on", copy),
             "load -j2": ("on", (*command, "-j2")),
             "load -j3 --spread": ("on", (*command, "-j3", "--spread"))}
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in sides}
    with citus_cluster(bench.installation, {**SERVER_SETTINGS, "shared_buffers": "1GB"},
                       durable=True) as nodes, nodes[0].connect() as conn:
        conn.execute(f"CREATE TABLE t ({LINEITEM.columns}); "
                     "SELECT create_distributed_table('t', 'orderkey')")
        for name in [*sides] * (1 + bench.options.rounds):
            enabled, arguments = sides[name]
            conn.execute("TRUNCATE t")
            for node in nodes:
                node.run("psql", "-Xc", f"ALTER SYSTEM SET pg_haul.enabled = {enabled}",
                         "-c", "SELECT pg_reload_conf()", "-c", "CHECKPOINT")
            before, start = [*map(processor_seconds, nodes)], time.monotonic()
            nodes[0].run(*arguments)
            seconds = time.monotonic() - start
            used = [processor_seconds(node) - earlier for node, earlier in zip(nodes, before)]
            runs[name].append((seconds, used[0], sum(used[1:])))
            if conn.execute("SELECT count(*) FROM t").fetchone() != (rows,):
                raise RuntimeError(f"{name} did not load {rows} rows")

    medians: dict[str, list[float]] = {
        name: [statistics.median(values) for values in zip(*found[1:])]
        for name, found in runs.items()}
    for name, (seconds, coordinator, workers) in medians.items():
        bench.figure(f"{name}: speed-up", medians["\\copy, stock"][0] / seconds, "times")
        bench.figure(f"{name}: the coordinator, for each row", coordinator / rows * 1e9, "ns")
        bench.figure(f"{name}: the workers, for each row", workers / rows * 1e9, "ns")


WORKLOADS = [Workload("citus", "lineitem into a Citus cluster, if Citus is installed", load,
                      [LINEITEM])]
