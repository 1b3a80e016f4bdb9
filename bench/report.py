"""Turns results into lines as they come, and into tables at the end."""

from collections.abc import Iterator
from statistics import median

from .results import WHOLE, Case, Figure, Result, Series

MB = 1e6
MISSED = "MISSED"
SPEED_HEADINGS = ["Workload", "Side", "Speed-up", "Range", "Target", "With checkpoint", "Seconds",
                  "Limit, s", "CPU, s", "WAL, MB", "Table, MB", "Switches", "Memory, MB"]
FIGURE_HEADINGS = ["Workload", "Figure", "Value", "Target"]
Table = list[list[str]]


def _number(value: float) -> str:
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


def _too_large(case: Case, series: Series, baseline: Series) -> bool:
    return bool(case.size_limit and series.targets and
                series.median("table_bytes") > case.size_limit * baseline.median("table_bytes"))


def _costs(series: Series) -> list[str]:
    return [_number(series.median("cpu")), f"{series.median('wal_bytes') / MB:.0f}",
            f"{series.median('table_bytes') / MB:.1f}", f"{series.median('switches'):.0f}",
            f"{(series.server_memory + series.client_memory) / MB:.0f}"]


def _speed_row(case: Case, series: Series, phase: str) -> list[str]:
    row = dict.fromkeys(SPEED_HEADINGS, "")
    row.update({"Workload": f"{case.name}, {phase}" if phase else case.name, "Side": series.side,
                "Seconds": _number(series.seconds(phase))})
    if phase == WHOLE:
        row.update(zip(SPEED_HEADINGS[-5:], _costs(series)))
        row["Limit, s"] = _number(case.limit) if case.limit else ""
    baseline = case.baseline(series)
    if baseline is None or phase not in baseline.samples[0].seconds:
        return list(row.values())

    ratios = series.ratios(baseline, phase)
    row.update({"Speed-up": _number(median(ratios)),
                "Range": f"{_number(min(ratios))} to {_number(max(ratios))}"})
    row["Seconds"] += f" / {_number(baseline.seconds(phase))}"
    if baseline is not case.series[0] or baseline.side != "stock":
        row["Side"] += f" over {baseline.side}"
    if target := series.targets.get(phase):
        row["Target"] = _number(target) + (f" {MISSED}" if median(ratios) < target else "")
    if phase == WHOLE:
        row["With checkpoint"] = _number(median(series.ratios(baseline, checkpoint=True)))
        for heading, theirs in zip(SPEED_HEADINGS[-5:], _costs(baseline)):
            row[heading] += f" / {theirs}"
        if _too_large(case, series, baseline):
            row["Table, MB"] += f" {MISSED}"
    return list(row.values())


def _speed_rows(case: Case) -> Table:
    """A side that only serves as another's baseline is shown in that one's row."""
    baselines = {series.against for series in case.series}
    return [_speed_row(case, series, phase) for series in case.series
            if case.baseline(series) or series.side not in baselines
            for phase in series.samples[0].seconds]


def _figure_cells(figure: Figure) -> list[str]:
    bounds = [f"{words} {_number(bound)}" for words, bound in
              (("at least", figure.at_least), ("at most", figure.at_most)) if bound is not None]
    return [figure.what, f"{_number(figure.value)} {figure.unit}",
            " ".join(bounds + ([] if figure.met() else [MISSED]))]


def case_lines(case: Case) -> Iterator[str]:
    for name, side, *cells in _speed_rows(case):
        yield f"  {name} ({side}): " + "; ".join(
            f"{heading.lower().replace(', ', ' ')} {cell}"
            for heading, cell in zip(SPEED_HEADINGS[2:], cells) if cell)


def figure_line(figure: Figure) -> str:
    return "  {}: {}  {}".format(*_figure_cells(figure))


def _markdown_table(headings: list[str], rows: Table) -> list[str]:
    if not rows:
        return []
    widths = [max(map(len, column)) for column in zip(headings, *rows)]
    return ["| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |"
            for row in [headings, ["-" * width for width in widths], *rows]] + [""]


def markdown(results: list[Result]) -> str:
    """Every result, in tables that also read well on a wide terminal."""
    lines = _markdown_table(SPEED_HEADINGS, [row for result in results for case in result.cases
                                             for row in _speed_rows(case)])
    lines += ["Medians. Where a cell has two numbers, the second is the baseline's.", ""]
    lines += _markdown_table(FIGURE_HEADINGS, [[result.workload, *_figure_cells(figure)]
                                               for result in results for figure in result.figures])
    conditions = dict.fromkeys(result.conditions for result in results)
    for text in conditions:
        names = ", ".join(result.workload for result in results if result.conditions == text)
        lines.append(f"- {text}" + (f": {names}" if len(conditions) > 1 else ""))
    lines += [f"- {result.workload} FAILED: {result.error}" for result in results if result.error]
    return "\n".join(lines) + "\n"
