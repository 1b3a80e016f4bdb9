"""The second half of scripts/conformance: runs the suites and judges what pg_haul did in them.

Each suite gets a server of its own. wal_consistency_checking only compares pages where WAL is
replayed, so a standby follows each run. The database that the regression suite leaves then goes
through restore and clone, on the same server.
"""

import argparse
import re
import shutil
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Cluster, Installation, stage
from round_trips import check_round_trips

# The standby has no replication slot, because test_decoding's tests list the slots.
# With min_bytes at 0, even an INSERT of one row is given to the table writer, which says so at the
# level debug2.
CONFIG = {"pg_haul.min_bytes": "0", "pg_haul.report": "log", "wal_consistency_checking": "all",
          "fsync": "off", "max_prepared_transactions": "2", "wal_keep_size": "16GB",
          "log_min_messages": "debug2"}
SETTING_LINE = re.compile(r"^([\w.]+)\s*=\s*'?(.*?)'?\s*$", re.MULTILINE)
REPORT_LINE = re.compile(r'LOG:  pg_haul: path=(\w+) direction=(\w+)(?:.* reason="(.*)")?')
WRITER_LINE = "DEBUG:  pg_haul: the table writer stored a query's rows"
SERVER_LINE = re.compile(r"DEBUG:  pg_haul: the server stores (all|some) of a query's rows: (.*)")
CRASH_LINE = re.compile(r"(?:TRAP:|PANIC:|Failed process was running:).*")
MANUAL = "docs/extension.md"

# Differences that the manual lists, as the lines that pg_regress shows for a test's expected file,
# with single spaces.
FEWER_RECORDS = ["- INSERT INTO {} VALUES(generate_series($1, $2), $3) | 1 | 10 | t | t | t",
                 "+ INSERT INTO {} VALUES(generate_series($1, $2), $3) | 1 | 10 | t | t | f"]
KNOWN_DIFFERENCES = {
    # A streamed block of logical decoding ends one change earlier.
    "test_decoding/expected/stream.out": [
        "- streaming change for transaction",
        " closing a streamed block for transaction",
        " opening a streamed block for transaction",
        " streaming change for transaction",
        "+ streaming change for transaction"],
    # An INSERT writes fewer WAL records than rows. PostgreSQL 15 has the test in the second file.
    "pg_stat_statements/expected/wal.out": [line.format("pgss_wal_tab") for line in FEWER_RECORDS],
    "pg_stat_statements/expected/pg_stat_statements.out": [line.format("pgss_test")
                                                           for line in FEWER_RECORDS]}


@dataclass
class Suite:
    """The server's own regression or isolation suite, or that of a contrib module."""

    name: str
    folder: Path
    arguments: list[str]  # for the driver
    driver: str = "pg_regress"  # relative to the folder of all the suites

    def kept_folder(self, major: int) -> Path:
        """Where the evidence of a failure is kept."""
        return ROOT / "build" / f"conformance-{major}" / self.name

    def settings(self) -> dict[str, str]:
        """What the suite's .conf files ask for, with pg_haul preloaded first."""
        wanted = {name: value for file in sorted(self.folder.glob("*.conf"))
                  for name, value in SETTING_LINE.findall(file.read_text())}
        if libraries := wanted.get("shared_preload_libraries"):
            wanted["shared_preload_libraries"] = f"pg_haul,{libraries}"
        return wanted


def find_suites(regress: Path) -> list[Suite]:
    isolation = regress / "isolation"
    return [Suite("regress", regress, [f"--schedule={regress}/parallel_schedule"]),
            Suite("isolation", isolation, [f"--schedule={isolation}/isolation_schedule"],
                  driver="isolation/pg_isolation_regress"),
            *(Suite(tests.parent.name, tests.parent,
                    ["--dbname=contrib_regression", *tests.read_text().split()])
              for tests in sorted(regress.glob("contrib/*/tests")))]


def differences_are_known(diffs: str) -> bool:
    """Whether each test's part of regression.diffs is, from first change to last, a known one."""
    for part in re.split(r"^diff .*\n", diffs, flags=re.MULTILINE)[1:]:
        expected, _, *lines = re.sub(" +", " ", part).splitlines()
        changed = [number for number, line in enumerate(lines) if line.startswith(("+", "-"))]
        known = [text for name, text in KNOWN_DIFFERENCES.items() if name in expected]
        if not changed or [lines[changed[0]:changed[-1] + 1]] != known:
            return False
    return diffs.startswith("diff ")


def run_suite(primary: Cluster, regress: Path, suite: Suite) -> bool:
    results = primary.folder / "regress"
    status = primary.run(
        str(regress / suite.driver), f"--bindir={primary.installation.bindir}",
        f"--inputdir={suite.folder}", f"--dlpath={regress}", f"--outputdir={results}",
        *suite.arguments, cwd=suite.folder, as_server=True, check=False,
        capture_output=False).returncode
    diffs = results / "regression.diffs"
    if status == 1 and diffs.exists() and differences_are_known(diffs.read_text(errors="replace")):
        print("These tests differ only as the manual says.")
        return not CRASH_LINE.search(primary.log())
    if status != 0 and diffs.exists():
        kept = suite.kept_folder(primary.major)
        kept.mkdir(parents=True, exist_ok=True)
        shutil.copy(diffs, kept)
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


def report_copies(log: str) -> tuple[int, bool]:
    """Returns how many COPYs took the fast path, and whether the manual explains the others."""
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
    return totals["fast"], good


def report_queries(log: str) -> int:
    """Returns how many INSERTs, CREATE TABLE AS and the like gave rows to the table writer."""
    counts = Counter(SERVER_LINE.findall(log))
    for (extent, reason), count in sorted(counts.items()):
        print(f"{count:6} stock {extent:4} {reason}")
    taken = log.count(WRITER_LINE)
    declined = sum(count for (extent, _), count in counts.items() if extent == "all")
    print(f"{taken} of {taken + declined} INSERTs and other statements that store a query's rows "
          "took the fast path.")
    return taken


def check_suite(installation: Installation, regress: Path, suite: Suite,
                settings: dict[str, str]) -> tuple[bool, str]:
    """Returns whether the suite passed and was replayed, and the server's log of the suite."""
    config = {**CONFIG, **suite.settings(), **settings}
    with Cluster(installation, config, durable=True) as primary:
        standby = Cluster(installation, config, durable=True, initdb=False)
        try:
            primary.run("pg_basebackup", "-D", standby.datadir, "--write-recovery-conf",
                        "--checkpoint=fast", "--no-sync", as_server=True)
            standby.start()
            passed = run_suite(primary, regress, suite)
            log = primary.log()
            if passed and suite.name == "regress":
                passed = check_round_trips(primary, "regression",
                                           suite.kept_folder(primary.major) / "round-trips")
            return standby_replays_everything(primary, standby) and passed, log
        finally:
            standby.destroy()


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/conformance")
    parser.add_argument("regress", type=Path)
    parser.add_argument("-c", dest="settings", action="append", default=[])
    parser.add_argument("--suite", action="append")
    options = parser.parse_args()
    suites = find_suites(options.regress)
    choices = {"contrib": suites[2:], **{suite.name: [suite] for suite in suites}}
    if options.suite:
        if not choices.keys() >= set(options.suite):
            parser.error(f"--suite takes one of: {' '.join(choices)}")
        suites = [suite for name in options.suite for suite in choices[name]]

    installation = stage()
    settings = dict(item.split("=", 1) for item in options.settings)
    failed, logs = [], []
    for suite in suites:
        print(f"== {suite.name}")
        passed, log = check_suite(installation, options.regress, suite, settings)
        logs.append(log)
        if not passed:
            failed.append(suite.name)
    copies, documented = report_copies("".join(logs))
    queries = report_queries("".join(logs))
    print(f"{len(suites) - len(failed)} of {len(suites)} suites passed.",
          *(f"{name} failed." for name in failed))
    return 0 if documented and copies + queries > 0 and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
