"""The method: a warm-up, then the sides in turn, a checkpoint before each, results verified."""

import os
import platform
import re
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from harness import Cluster, Installation, scratch_folder

from . import data, meters, report, summary
from .results import WHOLE, Case, Conditions, Figure, Result, Sample, Series
from .trial import Session, Side, Trial

SERVER_SETTINGS = {"shared_buffers": "2GB", "max_wal_size": "20GB", "max_connections": 300,
                   "autovacuum": "off"}
SIZES = """SELECT coalesce(sum(pg_table_size(oid)), 0)::bigint,
                  coalesce(sum(pg_total_relation_size(oid)), 0)::bigint
           FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace"""
PATHS = "SELECT path, reason, statements FROM haul.stats"
WAL_POSITION = "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint"


class Unavailable(Exception):
    """The workload needs something that this server or machine lacks."""


@dataclass(frozen=True)
class Workload:
    """`needs` lists what --generate should make: datasets, or functions that fill the cache."""

    name: str
    about: str
    run: Callable[["Bench"], object]
    needs: Sequence[data.Dataset | Callable[["Bench"], object]] = ()


@dataclass
class Options:
    scale: float = 1
    rounds: int = 5
    sides: Sequence[str] = ()  # patterns; only the sides that match one run
    case: str = ""  # a pattern; only the trials that match it run
    config: Mapping[str, str] = field(default_factory=dict)
    profile: Path | None = None


class Bench:
    """The server and the method. A workload starts with an empty schema "public" and `folder`."""

    def __init__(self, installation: Installation, options: Options) -> None:
        self.installation = installation
        self.options = options
        self.folder = scratch_folder()
        self._disk: meters.DiskCosts | None = None
        self._config: Mapping[str, object] = {}
        self._start({})
        self.result = Result("", self._conditions())

    def _conditions(self) -> Conditions:
        version = self.admin.run("pg_haul", "--version").stdout.split()[-1]
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        machine = ", ".join([
            f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}",
            f"PostgreSQL {self.admin.value('SHOW server_version')}",
            *(f"{name} = {value}" for name, value in self.options.config.items())])
        return Conditions(version.rpartition(".")[0], self.options.rounds, self.options.scale,
                          machine)

    def _start(self, config: Mapping[str, object]) -> None:
        self._config = config
        self.cluster = Cluster(self.installation,
                               {**SERVER_SETTINGS, **config, **self.options.config}, durable=True)
        self.cluster.start()
        self.admin = Session(self.cluster, {"client_min_messages": "warning"})
        self.admin.sql("CREATE EXTENSION pg_haul SCHEMA pg_catalog")

    def use_server(self, config: Mapping[str, object]) -> None:
        """Moves to a new, empty server with these further settings, for the rest of a workload."""
        self.admin.disconnect()
        self.cluster.destroy()
        self._start(config)

    def begin(self, workload: str) -> None:
        if self._config or self.result.error:
            self.use_server({})
        self.result = Result(workload, self.result.conditions)
        self.admin.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        shutil.rmtree(self.folder)
        self.folder = scratch_folder()

    def close(self) -> None:
        self.cluster.destroy()
        shutil.rmtree(self.folder)

    def scaled(self, count: int) -> int:
        return max(round(count * self.options.scale), 1)

    def file(self, dataset: data.Dataset) -> Path:
        return data.generated(dataset.shape, self.scaled(dataset.rows))

    def create(self, dataset: data.Dataset, kind: str = "", table: str = "t") -> None:
        self.admin.sql(f"DROP TABLE IF EXISTS {table}; "
                       f"CREATE {kind} TABLE {table} ({dataset.columns})")

    def need_extension(self, name: str) -> None:
        if not self.admin.value(f"SELECT count(*) FROM pg_available_extensions "
                                f"WHERE name = '{name}'"):
            raise Unavailable(f"the server lacks the extension {name}")
        self.admin.sql(f"CREATE EXTENSION IF NOT EXISTS {name}")

    def copy_from(self, dataset: data.Dataset, table: str = "t") -> str:
        return f"COPY {table} FROM '{self.file(dataset)}' ({dataset.options})"

    def wanted(self, trial_name: str) -> bool:
        return fnmatch(trial_name, self.options.case or "*")

    def figure(self, what: str, value: float, unit: str, limit: float | None = None) -> None:
        figure = Figure(what, value, unit, limit)
        self.result.figures.append(figure)
        print(report.figure_line(summary.figure_row(self.result, figure)), flush=True)

    def compare(self, trial: Trial) -> Case | None:
        """Measures the trial, and records and prints the outcome. None if the options skip it."""
        sides = [side for side in trial.sides
                 if any(fnmatch(side.name, pattern) for pattern in self.options.sides or ["*"])]
        if not sides or not self.wanted(trial.name):
            return None
        with ExitStack() as stack:
            clients = [stack.enter_context(self.cluster.connect()) for _ in range(trial.clients)]
            runs = [_Runs(self, trial, side) for side in sides]
            for side_runs in runs:
                stack.callback(side_runs.session.disconnect)
                side_runs.session.clients = clients
                if side_runs.side.warms_up:
                    side_runs.once(runs[0], warm_up=True)
            if self.options.profile:
                pids = [runs[0].postmaster, *(pid for one in runs for pid in one.backends())]
                profiler = stack.enter_context(meters.profiling(set(pids), self.options.profile))
                for side_runs in runs:
                    side_runs.around = profiler
            for _ in range(trial.rounds or self.options.rounds):
                for side_runs in runs:
                    side_runs.once(runs[0], warm_up=False)
        left_out = {side.name for side in trial.sides} - {side.name for side in sides}
        needed = {trial.sides[0].name, *(side.against for side in sides)}
        case = Case(trial.name, [side_runs.series for side_runs in runs], runs[0].rows,
                    compare_sizes=trial.compare_sizes, lacks_baseline=bool(left_out & needed),
                    clients=trial.clients)
        if trial.inputs and len(sides) > 1:
            case.io_seconds = self._io_seconds(trial, case.series[1])
        self.result.cases.append(case)
        print(*report.case_lines(self.result, case), sep="\n", flush=True)
        return case

    def _io_seconds(self, trial: Trial, series: Series) -> float:
        self._disk = self._disk or meters.disk_costs(self.folder, max(self.scaled(256), 16))
        return (sum(path.stat().st_size for path in trial.inputs) * self._disk.read
                + series.median("grown_bytes") * self._disk.write
                + series.median("wal_bytes") * self._disk.durable_write)


class _Runs:
    """One side of a trial, run again and again on a connection of its own."""

    def __init__(self, bench: Bench, trial: Trial, side: Side) -> None:
        assert bench.cluster.process is not None
        self.bench, self.trial, self.side = bench, trial, side
        self.postmaster = bench.cluster.process.pid
        self.session = Session(bench.cluster, side.settings)
        self.series = Series(side.name, side.against)
        self.rows = 0
        self.digest: object = None
        self.around: Callable[[], AbstractContextManager[object]] = nullcontext

    def backends(self) -> set[int]:
        return {conn.info.backend_pid for conn in self.session.clients or [self.session.conn]}

    def once(self, reference: "_Runs", warm_up: bool) -> None:
        admin = self.bench.admin
        self.trial.reset(admin)
        others = set(meters.children(self.postmaster)) - self.backends()
        for client in self.session.clients:
            client.execute("RESET ALL" + "".join(f"; SET {name} = '{value}'"
                                                 for name, value in self.side.settings.items()))
        admin.sql("CHECKPOINT")
        paths = set(admin.conn.execute(PATHS))
        self.session.rows = 0
        memory = meters.PeakMemory(self.postmaster, others)
        sample = self._measure(memory if warm_up else self.around())
        if warm_up:
            self.series.server_memory, self.series.client_memory = memory.server, memory.client
        else:
            self.series.samples.append(sample)
        taken = {reason or path for path, reason, _ in set(admin.conn.execute(PATHS)) - paths}
        if self.side.fast and taken != {"fast"}:
            raise RuntimeError(f"{self.side.name} did not stay on the fast path: {sorted(taken)}")
        if self.trial.expected is not None:
            if not warm_up and (digest := self.trial.digest(self.session)) != self.trial.expected:
                raise RuntimeError(f"{self.side.name} gave {digest}, "
                                   f"but {self.trial.expected} was expected")
        elif reference.side is self.trial.sides[0]:
            self._verify(reference, warm_up)

    def _measure(self, observer: AbstractContextManager[object]) -> Sample:
        admin = self.bench.admin
        size_before = admin.conn.execute(SIZES).fetchall()[0][1]
        wal = admin.value(WAL_POSITION)
        with observer:
            cpu, switches = meters.cpu_seconds(self.postmaster), meters.context_switches()
            start = time.perf_counter()
            phases = self.side.run(self.session)
            end = time.perf_counter()
            switches = meters.context_switches() - switches
            cpu = meters.cpu_seconds(self.postmaster) - cpu
        checkpoint_start = time.perf_counter()
        admin.sql("CHECKPOINT")
        checkpoint = time.perf_counter() - checkpoint_start
        tables, total = admin.conn.execute(SIZES).fetchall()[0]
        return Sample({WHOLE: end - start, **(phases if isinstance(phases, dict) else {})},
                      checkpoint, cpu, switches, admin.value(WAL_POSITION) - wal, tables,
                      total - size_before)

    def _verify(self, reference: "_Runs", warm_up: bool) -> None:
        """The reference is hashed once. Only `Session.copy` counts rows as they go."""
        self.rows = self.session.rows
        if self.rows and reference.rows and self.rows != reference.rows:
            raise RuntimeError(f"{self.side.name} moved {self.rows} rows, "
                               f"but {reference.side.name} moved {reference.rows}")
        if warm_up or (self is not reference and self.trial.digest_each_run):
            self.digest = self.trial.digest(self.session)
            if self.digest != reference.digest:
                raise RuntimeError(f"{self.side.name} gave {self.digest}, "
                                   f"but {reference.side.name} gave {reference.digest}")
