"""What a run measured, as it is kept in JSON, and the ratios that follow from it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

WHOLE = ""  # the phase that is the whole timed run


@dataclass
class Sample:
    """One timed run. CPU covers the server and its clients; switches, the whole machine."""

    seconds: dict[str, float]  # by phase
    checkpoint: float
    cpu: float
    switches: int
    wal_bytes: int
    table_bytes: int
    grown_bytes: int  # indexes included


@dataclass
class Series:
    """One side's runs. The peaks of private memory are taken during its warm-up."""

    side: str
    against: str
    samples: list[Sample] = field(default_factory=list)
    server_memory: int = 0
    client_memory: int = 0

    def median(self, measure: str) -> float:
        return float(median(getattr(sample, measure) for sample in self.samples))

    def seconds(self, phase: str = WHOLE) -> float:
        return median(sample.seconds[phase] for sample in self.samples)

    def ratios(self, baseline: "Series", phase: str = WHOLE,
               checkpoint: bool = False) -> list[float]:
        """The speed-up in each round."""
        def cost(sample: Sample) -> float:
            return sample.seconds[phase] + (sample.checkpoint if checkpoint else 0)

        return [cost(theirs) / cost(ours) for theirs, ours in zip(baseline.samples, self.samples)]


@dataclass
class Case:
    """One trial's outcome, with the sides in the order in which they ran."""

    name: str
    series: list[Series]
    rows: int = 0
    io_seconds: float = 0  # to read the input and write as much as the second side did
    compare_sizes: bool = True
    lacks_baseline: bool = False  # --side left out the reference, or the baseline of another side
    clients: int = 0

    def side(self, name: str) -> Series:
        return next(series for series in self.series if series.side == name)

    def baseline(self, series: Series) -> Series | None:
        return next((other for other in self.series if other.side == series.against), None)

    def speed_up(self, name: str) -> float | None:
        """None when the side's baseline did not run."""
        baseline = self.baseline(self.side(name))
        return median(self.side(name).ratios(baseline)) if baseline else None


@dataclass
class Figure:
    """A measurement that is not a speed-up, with the most that pg_haul promises, if any."""

    what: str
    value: float
    unit: str
    limit: float | None = None


@dataclass
class Conditions:
    release: str  # of pg_haul
    rounds: int
    scale: float
    machine: str  # with the server's version, and any settings that were given


@dataclass
class Result:
    workload: str
    conditions: Conditions
    cases: list[Case] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    error: str = ""


def save(results: list[Result], path: Path) -> None:
    path.write_text(json.dumps([asdict(result) for result in results], indent=1) + "\n")


def _read_case(fields: dict[str, Any]) -> Case:
    for series in fields["series"]:
        series["samples"] = [Sample(**sample) for sample in series["samples"]]
    fields["series"] = [Series(**series) for series in fields["series"]]
    return Case(**fields)


def _read_result(fields: dict[str, Any]) -> Result:
    fields["conditions"] = Conditions(**fields["conditions"])
    fields["cases"] = [_read_case(case) for case in fields["cases"]]
    fields["figures"] = [Figure(**figure) for figure in fields["figures"]]
    return Result(**fields)


def load(paths: list[Path]) -> list[Result]:
    return [_read_result(fields) for path in paths for fields in json.loads(path.read_text())]
