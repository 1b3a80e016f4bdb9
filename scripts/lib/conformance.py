"""The second half of scripts/conformance: runs the suite and judges what pg_haul did in it.

wal_consistency_checking only compares pages where WAL is replayed, so a standby follows the run.
"""

import re
import shutil
import sys
import time
from collections import Counter
from pathlib import Path

from harness import ROOT, Cluster, stage

CONFIG = {"pg_haul.min_bytes": "0", "pg_haul.report": "log", "wal_consistency_checking": "all",
          "fsync": "off", "max_prepared_transactions": "2"}
REPORT_LINE = re.compile(r'LOG:  pg_haul: path=(\w+) direction=(\w+)(?:.* reason="(.*)")?')
CRASH_LINE = re.compile(r"(?:TRAP:|PANIC:|Failed process was running:).*")
MANUAL = "docs/extension.md"


def run_suite(primary: Cluster, suite: Path) -> bool:
    results = primary.folder / "regress"
    status = primary.run(
        str(suite / "pg_regress"), f"--bindir={primary.installation.bindir}",
        f"--inputdir={suite}", f"--dlpath={suite}", f"--outputdir={results}",
        f"--schedule={suite}/parallel_schedule",
        as_server=True, check=False, capture_output=False).returncode
    if status != 0 and (results / "regression.diffs").exists():
        kept = ROOT / "build" / f"conformance-{primary.major}"
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copy(results / "regression.diffs", kept)
        shutil.copy(primary.log_path, kept)
        print(*CRASH_LINE.findall(primary.log()), sep="\n")
        print(f"The differences and the server's log are in {kept}")
    return status == 0


def standby_replays_everything(primary: Cluster, standby: Cluster) -> bool:
    primary.wait_until_ready()
    with primary.connect() as conn:
        end = conn.execute("SELECT pg_current_wal_flush_lsn()").fetchall()[0][0]
    while standby.process and standby.process.poll() is None:
        result = standby.run("psql", "-XAtc", f"SELECT pg_last_wal_replay_lsn() >= '{end}'",
                             check=False)
        if result.stdout.strip() == "t":
            print("The standby replayed all WAL, and every page matched.")
            return True
        time.sleep(0.5)
    print(f"The standby stopped:\n{standby.log()[-2000:]}")
    return False


def paths_are_as_documented(log: str) -> bool:
    counts = Counter(REPORT_LINE.findall(log))
    manual = ROOT / MANUAL
    documented = {text for line in manual.read_text().splitlines() if line.startswith("|")
                  for text in re.findall(r"`([^`]+)`", line)}
    totals: Counter[str] = Counter()
    good = True
    for (path, direction, reason), count in sorted(counts.items()):
        totals[path] += count
        known = path == "fast" or reason in documented
        good = good and known
        print(f"{count:6} {path:5} {direction:4} {reason}{'' if known else f'  (not in {MANUAL})'}")
    print(f"{totals['fast']} of {totals.total()} successful COPYs took the fast path.")
    return good and totals["fast"] > 0


def main(suite: str, *settings: str) -> int:
    installation = stage()
    config = {**CONFIG, **dict(item.split("=", 1) for item in settings)}
    with Cluster(installation, config, durable=True) as primary:
        standby = Cluster(installation, config, durable=True, initdb=False)
        try:
            primary.run("pg_basebackup", "-D", standby.datadir, "--write-recovery-conf",
                        "--create-slot", "--slot=standby", "--checkpoint=fast", "--no-sync",
                        as_server=True)
            standby.start()
            verdicts = [run_suite(primary, Path(suite)),
                        standby_replays_everything(primary, standby),
                        paths_are_as_documented(primary.log())]
        finally:
            standby.destroy()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
