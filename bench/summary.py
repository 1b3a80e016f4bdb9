"""Results as flat rows of rounded medians, which is the form in which they are published.

Each row has its own conditions, so rows from different runs can stand in one table.
"""

import csv
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

from .results import WHOLE, Case, Conditions, Figure, Result, Series

Row = dict[str, str]
MB = 1e6
CONDITIONS = ["release", "rounds", "scale", "machine"]
COSTS = ["seconds", "cpu_seconds", "wal_mb", "table_mb", "switches", "memory_mb"]
TIMING_KEY = ["workload", "case", "side"]
TIMING_COLUMNS = [
    *TIMING_KEY, "baseline", "speed_up", "lowest", "highest", "with_checkpoint",
    *(name for cost in COSTS for name in (cost, f"baseline_{cost}")),
    "io_seconds", "rows", "clients", *CONDITIONS]
FIGURE_KEY = ["workload", "figure"]
FIGURE_COLUMNS = [*FIGURE_KEY, "value", "unit", "limit", *CONDITIONS]


@dataclass
class Summary:
    timings: list[Row]
    figures: list[Row]

    def merged(self, later: "Summary", workloads: list[str]) -> "Summary":
        """A later row replaces the one that it repeats. Only these workloads stay, in order."""
        def merge(rows: list[Row], key: list[str]) -> list[Row]:
            newest = {tuple(row[column] for column in key): row for row in rows}
            return [row for name in workloads for row in newest.values() if row["workload"] == name]

        return Summary(merge(self.timings + later.timings, TIMING_KEY),
                       merge(self.figures + later.figures, FIGURE_KEY))


def number(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


def _conditions(conditions: Conditions) -> Row:
    return {**asdict(conditions), "rounds": str(conditions.rounds),
            "scale": f"{conditions.scale:g}"}


def _costs(series: Series, phase: str) -> Row:
    """Only the time is known for each phase."""
    values = [number(series.seconds(phase))]
    if phase == WHOLE:
        values += [number(series.median("cpu")), f"{series.median('wal_bytes') / MB:.0f}",
                   f"{series.median('table_bytes') / MB:.1f}", f"{series.median('switches'):.0f}",
                   f"{(series.server_memory + series.client_memory) / MB:.0f}"]
    return dict(zip(COSTS, values))


def _timing(result: Result, case: Case, series: Series, phase: str) -> Row:
    row = dict.fromkeys(TIMING_COLUMNS, "") | _conditions(result.conditions) | _costs(series, phase)
    row.update(workload=result.workload, case=f"{case.name}, {phase}" if phase else case.name,
               side=series.side, rounds=str(len(series.samples)), rows=str(case.rows or ""),
               clients=str(case.clients or ""))
    if phase == WHOLE and case.io_seconds:
        row["io_seconds"] = number(case.io_seconds)
    baseline = case.baseline(series)
    if baseline and phase in baseline.samples[0].seconds:
        ratios = series.ratios(baseline, phase)
        row.update({f"baseline_{cost}": value for cost, value in _costs(baseline, phase).items()},
                   baseline=baseline.side, speed_up=number(median(ratios)),
                   lowest=number(min(ratios)), highest=number(max(ratios)))
        if phase == WHOLE:
            row["with_checkpoint"] = number(median(series.ratios(baseline, checkpoint=True)))
    return row


def timing_rows(result: Result, case: Case) -> Iterator[Row]:
    """A side that only serves as another's baseline is shown in that one's row."""
    baselines = {series.against for series in case.series}
    for series in case.series:
        if case.baseline(series) or series.side not in baselines:
            yield from (_timing(result, case, series, phase) for phase in series.samples[0].seconds)


def figure_row(result: Result, figure: Figure) -> Row:
    return {"workload": result.workload, "figure": figure.what, "value": number(figure.value),
            "unit": figure.unit, "limit": "" if figure.limit is None else number(figure.limit),
            **_conditions(result.conditions)}


def summarize(results: list[Result]) -> Summary:
    return Summary([row for one in results for case in one.cases for row in timing_rows(one, case)],
                   [figure_row(one, figure) for one in results for figure in one.figures])


def load(folder: Path) -> Summary:
    def read(name: str) -> list[Row]:
        with (folder / name).open(newline="") as file:
            return list(csv.DictReader(file))

    return Summary(read("timings.csv"), read("figures.csv"))


def save(summary: Summary, folder: Path) -> None:
    for name, columns, rows in (("timings.csv", TIMING_COLUMNS, summary.timings),
                                ("figures.csv", FIGURE_COLUMNS, summary.figures)):
        with (folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
