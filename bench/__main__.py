"""Measures pg_haul against stock COPY on a throwaway server, and prints a table of the results.

Exits with 1 if a workload fails or gives other rows than stock COPY. A figure that is over its
limit is marked, but is no failure: the machine may be the cause.
"""

import argparse
import importlib
import pkgutil
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from harness import ROOT, stage

from . import page, report, results, summary, workloads
from .data import Dataset
from .method import Bench, Options, Unavailable, Workload
from .results import Result
from .summary import Summary


def parser() -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(prog="scripts/bench [--pg N]", description=__doc__)
    add = result.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="names or patterns; by default, all")
    add("--list", action="store_true", help="describe the workloads")
    add("--scale", type=float, default=1, help="a factor on every input's size (default 1)")
    add("--rounds", type=int, default=5, help="timed runs of each side (default 5)")
    add("--case", default="", metavar="PATTERN", help="run only these lines of the workloads")
    add("--side", action="append", default=[], metavar="PATTERN",
        help="run only these sides, such as pg_haul; without the first, nothing is verified")
    add("--profile", type=Path, metavar="FILE",
        help="record the server's timed runs with perf; implies --side pg_haul")
    add("-c", dest="config", action="append", default=[], metavar="NAME=VALUE",
        help="a server setting")
    add("--generate", action="store_true", help="make the inputs, and measure nothing")
    add("--merge", type=Path, nargs="+", metavar="JSON",
        help="report on earlier runs, and measure nothing")
    add("--json", type=Path, metavar="FILE", help="save every sample, after each workload")
    add("--svg", type=Path, metavar="FOLDER", help="draw speed-up.svg and concurrency.svg there")
    add("--publish", type=Path, nargs="*", metavar="JSON",
        help="enter these earlier runs in bench/*.csv, rewrite the manual's tables and charts from "
             "those files, and measure nothing")
    return result


def all_workloads() -> list[Workload]:
    modules = [importlib.import_module(f"{workloads.__name__}.{module.name}")
               for module in pkgutil.iter_modules(workloads.__path__)]
    modules.sort(key=lambda module: getattr(module, "ORDER", 100))
    return [workload for module in modules for workload in getattr(module, "WORKLOADS", [])]


def measure(bench: Bench, chosen: list[Workload], json_path: Path | None) -> list[Result]:
    found = []
    for workload in chosen:
        print(f"{workload.name}: {workload.about}", flush=True)
        start = time.monotonic()
        bench.begin(workload.name)
        try:
            workload.run(bench)
        except Unavailable as reason:
            print(f"  skipped: {reason}", flush=True)
            continue
        except Exception as error:  # One workload's failure must not cost the others' results.
            bench.result.error = " ".join(f"{type(error).__name__}: {error}".split())
            print(f"  FAILED: {bench.result.error}\n{bench.cluster.log()[-1000:]}", flush=True)
        print(f"  took {time.monotonic() - start:.0f} s", flush=True)
        found.append(bench.result)
        if json_path:
            results.save(found, json_path)
    return found


def generate(bench: Bench, chosen: list[Workload]) -> None:
    for workload in chosen:
        for need in workload.needs:
            bench.begin(workload.name)
            print(bench.file(need) if isinstance(need, Dataset) else need(bench), flush=True)


def publish(found: list[Result], workload_names: list[str]) -> int:
    if refused := [result.workload for result in found
                   if result.error or any(case.lacks_baseline for case in result.cases)]:
        print(f"Nothing was published. These failed, or lack a baseline: {', '.join(refused)}",
              file=sys.stderr)
        return 1
    published = summary.load(ROOT / "bench").merged(summary.summarize(found), workload_names)
    summary.save(published, ROOT / "bench")
    page.rewrite(published, ROOT)
    for label in page.missing(published):
        print(f"Not measured yet, and left out: {label}")
    return 0


def main() -> int:
    arguments = parser().parse_args()
    known = all_workloads()
    for pattern in arguments.names:
        if not any(fnmatch(workload.name, pattern) for workload in known):
            parser().error(f"no workload is called {pattern}; see --list")
    if arguments.scale <= 0 or arguments.rounds < 1 or any("=" not in c for c in arguments.config):
        parser().error("--scale and --rounds must be positive, and -c takes NAME=VALUE")
    chosen = [workload for workload in known
              if any(fnmatch(workload.name, pattern) for pattern in arguments.names or ["*"])]
    if arguments.list:
        print(*(f"{workload.name:22} {workload.about}" for workload in chosen), sep="\n")
        return 0
    if arguments.publish is not None:
        return publish(results.load(arguments.publish), [workload.name for workload in known])

    names = [workload.name for workload in chosen]
    if arguments.merge:
        found = [one for one in results.load(arguments.merge) if one.workload in names]
    else:
        sides = arguments.side or (["pg_haul"] if arguments.profile else [])
        config = dict(item.split("=", 1) for item in arguments.config)
        bench = Bench(stage(), Options(arguments.scale, arguments.rounds, sides, arguments.case,
                                       config, arguments.profile))
        try:
            if arguments.generate:
                generate(bench, chosen)
                return 0
            found = measure(bench, chosen, arguments.json)
        finally:
            bench.close()
    rows = Summary([], []).merged(summary.summarize(found), names)
    print(f"\n{report.everything(rows, found)}", end="")
    if arguments.json:
        results.save(found, arguments.json)
    if arguments.svg:
        page.draw(rows, arguments.svg)
    return 1 if any(result.error for result in found) else 0


if __name__ == "__main__":
    sys.exit(main())
