"""Measures pg_haul against stock COPY on a throwaway server, and prints a table of the results.

Exits with 1 if a workload fails or gives other rows than stock COPY. A missed target is marked in
the table, but is no failure: it may be the machine's.
"""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from harness import stage

from . import charts, report, results, workloads
from .data import Dataset
from .method import Bench, Options, Unavailable, Workload
from .results import Result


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
    add("--markdown", type=Path, metavar="FILE", help="save the tables")
    add("--svg", type=Path, metavar="FOLDER", help="draw speed-up.svg and concurrency.svg there")
    return result


def all_workloads() -> list[Workload]:
    modules = [importlib.import_module(f"{workloads.__name__}.{module.name}")
               for module in pkgutil.iter_modules(workloads.__path__)]
    modules.sort(key=lambda module: getattr(module, "ORDER", 100))
    return [workload for module in modules for workload in getattr(module, "WORKLOADS", [])]


def conditions(bench: Bench) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    options = bench.options
    return ", ".join([
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}",
        f"PostgreSQL {bench.admin.value('SHOW server_version')}", f"scale {options.scale:g}",
        f"{options.rounds} rounds", *(f"{key} = {value}" for key, value in options.config.items())])


def measure(bench: Bench, chosen: list[Workload], json_path: Path | None) -> list[Result]:
    found = []
    described = conditions(bench)
    for workload in chosen:
        print(f"{workload.name}: {workload.about}", flush=True)
        start = time.monotonic()
        bench.begin(Result(workload.name, described))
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
            bench.begin(Result(workload.name, ""))
            print(bench.file(need) if isinstance(need, Dataset) else need(bench), flush=True)


def publish(found: list[Result], arguments: argparse.Namespace) -> None:
    tables = report.markdown(found)
    print(f"\n{tables}", end="")
    if arguments.json:
        results.save(found, arguments.json)
    if arguments.markdown:
        arguments.markdown.write_text(tables)
    for name, draw in (("speed-up.svg", charts.bars), ("concurrency.svg", charts.curves)):
        if arguments.svg and (picture := draw(found)):
            arguments.svg.mkdir(parents=True, exist_ok=True)
            (arguments.svg / name).write_text(picture)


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

    if arguments.merge:
        places = {workload.name: place for place, workload in enumerate(chosen)}
        found = sorted((one for one in results.merge(arguments.merge) if one.workload in places),
                       key=lambda one: places[one.workload])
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
    publish(found, arguments)
    return 1 if any(result.error for result in found) else 0


if __name__ == "__main__":
    sys.exit(main())
