"""Draws results as SVG: a bar for each speed-up, and throughput against clients."""

import math
from html import escape

from .summary import Row

OURS, THEIRS, GRID = "#1f6fb2", "#8a8f98", "#dde1e6"
BAR_PITCH, LABEL_WIDTH, BARS_WIDTH = 22, 460, 340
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


def bars(groups: dict[str, list[tuple[str, Row]]]) -> str | None:
    """Under each group's title, a bar for each labelled row, with a whisker for the range."""
    highest = [float(row["highest"]) for rows in groups.values() for _, row in rows]
    if not highest:
        return None
    unit = BARS_WIDTH / max(highest)
    parts, y = [], 40
    for title, rows in groups.items():
        if rows:
            parts += ['<g font-weight="bold">', _text(LABEL_WIDTH - 8, y + 18, title, "end"),
                      "</g>"]
            y += BAR_PITCH + 6
        for label, row in rows:
            low, mid, high = (unit * float(row[key]) for key in ("lowest", "speed_up", "highest"))
            parts += [
                _text(LABEL_WIDTH - 8, y + 12, label.replace("`", ""), "end"),
                f'<rect x="{LABEL_WIDTH}" y="{y}" width="{mid:.1f}" height="16" fill="{OURS}"/>',
                _line([(LABEL_WIDTH + low, y + 8), (LABEL_WIDTH + high, y + 8)], "#222"),
                _text(LABEL_WIDTH + high + 6, y + 12, f"{float(row['speed_up']):.1f}×", "start")]
            y += BAR_PITCH
    parts += [_line([(LABEL_WIDTH + unit, 40), (LABEL_WIDTH + unit, y)], THEIRS, 2),
              _text(LABEL_WIDTH + unit, y + 15, "stock COPY", colour=THEIRS)]
    return _document(LABEL_WIDTH + BARS_WIDTH + 60, y + 28,
                     "Speed-up over the same work with stock COPY (median and range)", parts)


def _rate(row: Row, seconds: str) -> float:
    return float(row["rows"]) / float(row[seconds])


def _plot(name: str, rows: list[Row], left: float, tick: float) -> list[str]:
    bottom = PLOT_MARGIN + PLOT_HEIGHT
    powers = [math.log2(int(row["clients"])) for row in rows]
    xs = [left + PLOT_WIDTH * power / (max(powers) or 1) for power in powers]
    parts = [_text(left + PLOT_WIDTH / 2, PLOT_MARGIN - 12, name),
             _text(left + PLOT_WIDTH / 2, bottom + 38, "clients")]
    parts += [_text(x, bottom + 18, row["clients"]) for x, row in zip(xs, rows)]
    for step in range(6):
        y = bottom - PLOT_HEIGHT * step / 5
        parts += [_line([(left, y), (left + PLOT_WIDTH, y)], GRID),
                  _text(left - 8, y + 4, f"{tick * step / 1e6:g}", "end")]
    for side, seconds, colour in (("baseline", "baseline_seconds", THEIRS),
                                  ("side", "seconds", OURS)):
        points = [(x, bottom - PLOT_HEIGHT * _rate(row, seconds) / (5 * tick))
                  for x, row in zip(xs, rows)]
        parts += [_line(points, colour, 2.5),
                  _text(points[-1][0] + 6, points[-1][1] + 4, rows[0][side], "start", colour)]
    return parts


def curves(timings: list[Row]) -> str | None:
    """One plot for each workload that varies its number of clients, all on one scale."""
    plots: dict[str, list[Row]] = {}
    for row in timings:
        if row["clients"] and row["baseline"]:
            plots.setdefault(row["workload"], []).append(row)
    if not plots:
        return None
    fifth = max(_rate(row, seconds) for rows in plots.values() for row in rows
                for seconds in ("seconds", "baseline_seconds")) / 5
    power = 10 ** math.floor(math.log10(fifth))
    tick = math.ceil(fifth / power) * power
    pitch = PLOT_WIDTH + 2 * PLOT_MARGIN
    parts = [part for number, (name, rows) in enumerate(plots.items())
             for part in _plot(name, rows, PLOT_MARGIN + pitch * number, tick)]
    return _document(pitch * len(plots) + 10, PLOT_HEIGHT + 2 * PLOT_MARGIN - 10,
                     "Million rows a second, all clients together", parts)
