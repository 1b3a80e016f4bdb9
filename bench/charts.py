"""Draws results as SVG: a bar for each headline speed-up, and throughput against clients."""

import math
from html import escape
from statistics import median

from .results import Case, Result

OURS, THEIRS, GRID = "#1f6fb2", "#8a8f98", "#dde1e6"
BAR_PITCH, LABEL_WIDTH, BARS_WIDTH = 26, 290, 400
PLOT_WIDTH, PLOT_HEIGHT, PLOT_MARGIN = 300, 220, 60


def _document(width: float, height: float, title: str, parts: list[str]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{escape(title)}</title>", '<rect width="100%" height="100%" fill="white"/>',
        _text(width / 2, 22, title), *parts, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str = "middle", colour: str = "#222") -> str:
    return (f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">'
            f"{escape(text)}</text>")


def _line(points: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def bars(results: list[Result]) -> str | None:
    """The second side of each headline trial, with a whisker for the range."""
    rows = [(case.headline, case.series[1].ratios(case.series[0])) for result in results
            for case in result.cases if case.headline and len(case.series) > 1]
    if not rows:
        return None
    unit = BARS_WIDTH / max(max(ratios) for _, ratios in rows)
    bottom = 40 + BAR_PITCH * len(rows)
    parts = []
    for number, (label, ratios) in enumerate(rows):
        y = 40 + BAR_PITCH * number
        low, high = (LABEL_WIDTH + unit * ratio for ratio in (min(ratios), max(ratios)))
        parts += [_text(LABEL_WIDTH - 8, y + 14, label, "end"),
                  f'<rect x="{LABEL_WIDTH}" y="{y}" width="{unit * median(ratios):.1f}" '
                  f'height="18" fill="{OURS}"/>', _line([(low, y + 9), (high, y + 9)], "#222"),
                  _text(high + 6, y + 14, f"{median(ratios):.1f}×", "start")]
    parts += [_line([(LABEL_WIDTH + unit, 34), (LABEL_WIDTH + unit, bottom)], THEIRS, 2),
              _text(LABEL_WIDTH + unit, bottom + 15, "stock COPY", colour=THEIRS)]
    return _document(LABEL_WIDTH + BARS_WIDTH + 60, bottom + 28,
                     "Speed-up over stock COPY (median and range)", parts)


def _plot(name: str, cases: list[Case], left: float, tick: float) -> list[str]:
    bottom = PLOT_MARGIN + PLOT_HEIGHT
    span = math.log2(max(case.clients for case in cases)) or 1
    xs = [left + PLOT_WIDTH * math.log2(case.clients) / span for case in cases]
    parts = [_text(left + PLOT_WIDTH / 2, PLOT_MARGIN - 12, name),
             _text(left + PLOT_WIDTH / 2, bottom + 38, "clients")]
    parts += [_text(x, bottom + 18, str(case.clients)) for x, case in zip(xs, cases)]
    for step in range(6):
        y = bottom - PLOT_HEIGHT * step / 5
        parts += [_line([(left, y), (left + PLOT_WIDTH, y)], GRID),
                  _text(left - 8, y + 4, f"{tick * step / 1e6:g}", "end")]
    for number, series in enumerate(cases[0].series):
        colour = OURS if series.against else THEIRS
        points = [(x, bottom - PLOT_HEIGHT * case.rows / case.series[number].seconds() / (5 * tick))
                  for x, case in zip(xs, cases)]
        parts += [_line(points, colour, 2.5),
                  _text(points[-1][0] + 6, points[-1][1] + 4, series.side, "start", colour)]
    return parts


def curves(results: list[Result]) -> str | None:
    """One plot for each workload that varies its number of clients, all on one scale."""
    plots = {result.workload: cases for result in results
             if (cases := [case for case in result.cases if case.clients and case.rows])}
    if not plots:
        return None
    fifth = max(case.rows / series.seconds() for cases in plots.values() for case in cases
                for series in case.series) / 5
    power = 10 ** math.floor(math.log10(fifth))
    tick = math.ceil(fifth / power) * power
    pitch = PLOT_WIDTH + 2 * PLOT_MARGIN
    parts = [part for number, (name, cases) in enumerate(plots.items())
             for part in _plot(name, cases, PLOT_MARGIN + pitch * number, tick)]
    return _document(pitch * len(plots) + 10, PLOT_HEIGHT + 2 * PLOT_MARGIN - 10,
                     "Million rows a second, all clients together", parts)
