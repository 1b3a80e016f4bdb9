"""Loads in which helper threads can do little, and which must still cost no more than stock."""

import statistics

from ..method import Bench, Workload
from ..trial import Trial, both, copying, table_digest

ORDER = 25
MOST_PERCENT = 110  # of stock COPY's processor time


def _columns(type_name: str, count: int) -> str:
    return ", ".join(f"c{number} {type_name}" for number in range(count))


# A name, the table's columns, a line, how many of those, and COPY's options.
CASES = [
    ("10 money columns", _columns("money", 10), "\t".join(["12.50"] * 10), 1_000_000, "text"),
    ("900 money columns", _columns("money", 900), "\t".join(["1"] * 900), 12_000, "text"),
    ("10 oid columns", _columns("oid", 10), "\t".join(["12345"] * 10), 1_000_000, "text"),
    ("every row skipped", "a int, b text", "x\thello world", 8_000_000, "text, ON_ERROR ignore"),
    ("rows of 20 MB, dense with quotes", "a text", '"' + 'x""\n' * (5 << 20) + '"', 4, "csv"),
    ("rows of 40 MB", "a text COMPRESSION lz4", "x" * (40 << 20), 6, "text"),
]


def worst_cases(bench: Bench) -> None:
    path = bench.folder / "input"
    for name, columns, line, count, options in CASES:
        if not bench.wanted(name) or ("ON_ERROR" in options and bench.installation.major < 17):
            continue
        path.write_text(f"{line}\n" * bench.scaled(count))
        bench.admin.sql(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")
        sides = both(copying(f"COPY t FROM '{path}' (FORMAT {options})"), 100 / MOST_PERCENT)
        case = bench.compare(Trial(name, sides, digest=table_digest("t", row="ROW(x::text)"),
                                   digest_each_run=False))
        if case and len(case.series) == 2:
            stock, ours = (series.samples for series in case.series)
            share = statistics.median(100 * a.cpu / b.cpu for a, b in zip(ours, stock))
            bench.figure(f"processor time for {name}, of stock's", share, "%",
                         at_most=MOST_PERCENT)


WORKLOADS = [
    Workload("worst-cases", "types without a converter, skipped rows and very long rows",
             worst_cases),
]
