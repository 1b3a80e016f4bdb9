"""What pg_haul's hooks cost the statements that are none of its business, in instructions.

A percent is less than the noise of a clock, so Valgrind counts a server in single-user mode. Each
run starts from a copy of one cluster, and the count of a run that only warms up is taken off.
"""

import random
import re
import shutil
import subprocess
from collections.abc import Callable

from harness import Cluster

from ..method import Bench, Unavailable, Workload

ORDER = 22
TRANSACTIONS = 2000
WARM_UP_TRANSACTIONS = 20
ACCOUNTS = 100_000
LIMIT = 1  # percent more instructions than without pg_haul
LOADED = "SELECT 'pg_haul has ' || count(*) FROM pg_settings WHERE name = 'pg_haul.inserts'"

HISTORY = ("INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) "
           "VALUES ({teller}, 1, {account}, {delta}, CURRENT_TIMESTAMP)")
BALANCE = "SELECT abalance FROM pgbench_accounts WHERE aid = {account}"
SCRIPTS = {
    "pgbench's select-only transaction": [BALANCE],
    "pgbench's default transaction": [
        "BEGIN",
        "UPDATE pgbench_accounts SET abalance = abalance + {delta} WHERE aid = {account}",
        BALANCE,
        "UPDATE pgbench_tellers SET tbalance = tbalance + {delta} WHERE tid = {teller}",
        "UPDATE pgbench_branches SET bbalance = bbalance + {delta} WHERE bid = 1",
        HISTORY,
        "END"],
    "a one-row INSERT": [HISTORY],
}


def _statements(script: list[str], transactions: int) -> list[str]:
    rng = random.Random(transactions)
    draws = ({"account": rng.randint(1, ACCOUNTS), "teller": rng.randint(1, 10),
              "delta": rng.randint(-5000, 5000)} for _ in range(transactions))
    return [statement.format(**values) for values in draws for statement in script]


def _counter(cluster: Cluster, valgrind: str, library: str) -> Callable[[list[str]], int]:
    """Returns a function that counts the instructions of statements, with that library or none."""
    warm_up = [LOADED, *(statement for script in SCRIPTS.values()
                         for statement in _statements(script, WARM_UP_TRANSACTIONS))]
    copy = cluster.folder / "copy"

    def count(statements: list[str]) -> int:
        subprocess.run(["cp", "-a", cluster.datadir, copy], check=True)
        result = cluster.run(
            valgrind, "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={copy}/counts",
            cluster.installation.program("postgres"), "--single", "-D", copy,
            "-c", f"shared_preload_libraries={library}", "-c", "exit_on_error=on", "postgres",
            as_server=True, input="\n".join([*warm_up, *statements, ""]))
        shutil.rmtree(copy)
        if f"pg_haul has {int(bool(library))}" not in result.stdout:
            raise RuntimeError("the server did not load what it was told to")
        return int(re.findall(r"I\s+refs:\s+([\d,]+)", result.stderr)[-1].replace(",", ""))

    start = count([])
    return lambda statements: count(statements) - start


def other_statements(bench: Bench) -> None:
    valgrind = shutil.which("valgrind")
    if valgrind is None:
        raise Unavailable("valgrind is not installed")
    with Cluster(bench.installation) as cluster:
        cluster.run("pgbench", "--initialize", "--quiet")
        cluster.stop()
        stock, ours = (_counter(cluster, valgrind, library) for library in ("", "pg_haul"))
        for name, script in SCRIPTS.items():
            statements = _statements(script, bench.scaled(TRANSACTIONS))
            bench.figure(f"more instructions in {name}",
                         100 * (ours(statements) / stock(statements) - 1), "%", limit=LIMIT)


WORKLOADS = [
    Workload("other-statements", "instructions of pgbench's transactions and of a one-row INSERT, "
             "with pg_haul loaded and without", other_statements),
]
