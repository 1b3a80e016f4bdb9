"""pg_haul pgbench-init beside pgbench -i, on the server's machine and across a slow link."""

import re
import subprocess
from pathlib import Path

from harness import ROOT

from ..link import slow_link
from ..method import Bench, Workload
from ..trial import PG_HAUL, Action, Session, Side, Trial, database_digest, executing, stock

ORDER = 70
TABLES = ("pgbench_branches", "pgbench_tellers", "pgbench_accounts", "pgbench_history")
GENERATE = "generate step"
WITHOUT = "without the extension"


def initializer(program: list[str], scale: int, *options: str) -> Action:
    """Both programs end with a line that has the time of each step."""
    def run(session: Session) -> dict[str, float]:
        said = session.run(*program, "-i", "-q", "-s", str(scale), *options).stderr
        return {GENERATE: max(float(re.findall(r"generate ([\d.]+) s", said)[-1]), 0.01)}

    return run


def trial(name: str, sides: list[Side]) -> Trial:
    return Trial(name, sides, reset=executing(f"DROP TABLE IF EXISTS {', '.join(TABLES)}"),
                 digest=database_digest(*TABLES), digest_each_run=False)


def pgbench_of(major: int) -> Path | None:
    """That version's pgbench, if its server is on this machine."""
    script = f'source scripts/lib/setup.sh; find_server {major} && "$PG_CONFIG" --bindir'
    found = subprocess.run(["bash", "-c", script], cwd=ROOT, capture_output=True, text=True)
    return Path(found.stdout.strip()) / "pgbench" if found.returncode == 0 else None


def near(bench: Bench) -> None:
    scale, major = bench.scaled(100), bench.installation.major
    baseline, ours = f"pgbench {major}", ["pg_haul", "pgbench-init"]
    wires = ["text", "binary", *(["hex"] if major >= 16 else [])]
    bench.compare(trial("pgbench-init", [
        stock(initializer(["pgbench"], scale), baseline),
        Side(PG_HAUL, initializer(ours, scale), against=baseline),
        *(stock(initializer(ours, scale, "--wire", wire), f"{WITHOUT}, {wire}", baseline)
          for wire in wires)]))


def far(bench: Bench) -> None:
    scale, major = bench.scaled(20), bench.installation.major
    baseline, ours = f"pgbench {major}", ["pg_haul", "pgbench-init"]
    old_pgbench = pgbench_of(15) if major != 15 else None
    server = f"{bench.cluster.folder}/.s.PGSQL.{bench.cluster.port}"
    with slow_link(server, round_trip=0.1, bits_per_second=100e6) as port:
        address = ("-h", "127.0.0.1", "-p", str(port))
        sides = [
            stock(initializer(["pgbench"], scale, *address), baseline),
            Side(PG_HAUL, initializer(ours, scale, *address), against=baseline),
            stock(initializer(ours, scale, *address), WITHOUT, baseline),
            stock(initializer(ours, scale, *address, "--wire", "binary"), f"{WITHOUT}, binary",
                  baseline)]
        if old_pgbench:
            sides.append(stock(initializer([str(old_pgbench)], scale, *address), "pgbench 15"))
        case = bench.compare(trial("pgbench-init, slow link", sides))
    seconds = {series.side: series.seconds() for series in (case.series if case else [])}
    if WITHOUT in seconds and "pgbench 15" in seconds and old_pgbench:
        bench.figure(f"pgbench-init {WITHOUT}, over pgbench 15",
                     seconds["pgbench 15"] / seconds[WITHOUT], "times")


WORKLOADS = [
    Workload("pgbench-init", "pgbench's tables at scale 100, in every form that they can be sent",
             near),
    Workload("pgbench-init-far", "the same at scale 20, across a link of 100 ms and 100 Mbit/s",
             far),
]
