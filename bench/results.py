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
    targets: dict[str, float]  # by phase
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
    limit: float = 0  # seconds to read the input and write as much as the second side did
    size_limit: float = 0
    headline: str = ""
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
    """A measurement that is not a speed-up, with its bound if it has one."""

    what: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def met(self) -> bool:
        return ((self.at_least is None or self.value >= self.at_least)
                and (self.at_most is None or self.value <= self.at_most))


@dataclass
class Result:
    workload: str
    conditions: str  # machine, server, scale and rounds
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


def merge(paths: list[Path]) -> list[Result]:
    """The results in these files. A later result replaces an earlier one of the same workload."""
    found = {}
    for path in paths:
        for fields in json.loads(path.read_text()):
            fields["cases"] = [_read_case(case) for case in fields["cases"]]
            fields["figures"] = [Figure(**figure) for figure in fields["figures"]]
            found[fields["workload"]] = Result(**fields)
    return list(found.values())
