"""What a run prints: a line for each result as it comes, and tables of them all at the end."""

from collections.abc import Iterator

from .results import Case, Result
from .summary import COSTS, Row, Summary, timing_rows

TABLE_LIMIT = 1.05  # times the baseline's size, as docs/extension.md promises
OVER = "over the limit"


def table(rows: list[Row], aligned: bool = False) -> str:
    """Markdown, with the keys as headings. Aligned, it also reads well on a wide terminal."""
    if not rows:
        return ""
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) if aligned else 0 for column in zip(*cells)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |\n" for row in cells]
    rule = "|" + "|".join("-" * max(width + 2, 3) for width in widths) + "|\n"
    return "".join([lines[0], rule, *lines[1:]])


def spread(row: Row) -> str:
    return row["lowest"] and f"{row['lowest']} to {row['highest']}"


def amount(row: Row, column: str) -> str:
    """A figure's value or limit, with its unit."""
    return row[column] and f"{row[column]} {row['unit']}".replace(" %", "%")


def measured(row: Row) -> str:
    """The conditions of a row, but for the machine."""
    return (f"{row['release']}, {row['rounds']} round{'s' * (row['rounds'] != '1')}"
            + f", scale {row['scale']}" * (row["scale"] != "1"))


def machines(summary: Summary) -> str:
    return "".join(sorted({f"- Release {row['release']}: {row['machine']}\n"
                           for row in summary.timings + summary.figures}))


def _timing_cells(row: Row) -> Row:
    against = "" if row["baseline"] in ("", "stock") else f" over {row['baseline']}"
    costs = {cost.replace("_", " "): " / ".join(filter(None, (row[cost], row[f"baseline_{cost}"])))
             for cost in COSTS}
    return {"case": row["case"], "side": row["side"] + against, "speed-up": row["speed_up"],
            "range": spread(row), "with checkpoint": row["with_checkpoint"], **costs,
            "io seconds": row["io_seconds"]}


def _figure_cells(row: Row) -> Row:
    is_over = bool(row["limit"]) and float(row["value"]) > float(row["limit"])
    return {"figure": row["figure"], "value": amount(row, "value") + f", {OVER}" * is_over,
            "limit": amount(row, "limit")}


def _large_tables(case: Case) -> Iterator[str]:
    for series in case.series:
        if case.compare_sizes and (baseline := case.baseline(series)):
            if series.median("table_bytes") > TABLE_LIMIT * baseline.median("table_bytes"):
                yield f"{case.name} ({series.side}): the table is {OVER} of {TABLE_LIMIT:.0%}"


def case_lines(result: Result, case: Case) -> Iterator[str]:
    for row in timing_rows(result, case):
        (_, name), (_, side), *cells = _timing_cells(row).items()
        yield f"  {name} ({side}): " + "; ".join(f"{key} {cell}" for key, cell in cells if cell)
    yield from (f"  {line}" for line in _large_tables(case))


def figure_line(row: Row) -> str:
    what, value, limit = _figure_cells(row).values()
    return f"  {what}: {value}" + (limit and f" (limit {limit})")


def everything(summary: Summary, results: list[Result]) -> str:
    timings = [_timing_cells(row) | {"measured": measured(row)} for row in summary.timings]
    figures = [{"workload": row["workload"], **_figure_cells(row), "measured": measured(row)}
               for row in summary.figures]
    notes = [line for result in results for case in result.cases for line in _large_tables(case)]
    notes += [f"{result.workload} FAILED: {result.error}" for result in results if result.error]
    return "\n".join(filter(None, [
        table(timings, aligned=True),
        "Medians. Where a cell has two numbers, the second is the baseline's.\n",
        table(figures, aligned=True),
        machines(summary) + "".join(f"- {note}\n" for note in notes)]))
