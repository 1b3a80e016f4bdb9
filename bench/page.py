"""Chooses and labels the results that the manual shows, and writes its tables and charts.

In a page, the text between the comments "<!-- bench: NAME -->" and "<!-- end -->" is replaced by
the table of that name.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import charts, report
from .summary import Row, Summary
from .trial import PG_HAUL
from .workloads.databases import REBUILDING
from .workloads.upserts import BY_COPY

PAGES = ["README.md", "docs/benchmarks.md"]
GENERATED = re.compile(r"(<!-- bench: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


@dataclass(frozen=True)
class Line:
    """A row of timings.csv, and its label."""

    label: str
    case: str
    side: str = PG_HAUL
    charted: bool = True
    in_readme: bool = False


JOBS = [
    Line("`pg_dump -Fc`, with its default compression", "pg_dump -Fc", in_readme=True),
    Line("`pg_dump -Fc -Z0`, without compression", "pg_dump -Fc -Z0"),
    Line("`pg_restore -j2`, with primary keys", "pg_restore -j2", in_readme=True),
    Line("`pg_restore -j2`, the data alone", "pg_restore -j2, data phase", charted=False),
    Line("psql's `\\copy` to a file", "lineitem to CSV, psql", in_readme=True),
    Line("psql's `\\copy` into an unlogged table", "lineitem, unlogged, psql"),
    Line("`pg_haul dump`", "pg_haul dump, lineitem"),
    Line("`pg_haul load`", "pg_haul load, lineitem", in_readme=True),
    Line("`pg_haul load --no-analyze`", "pg_haul load, lineitem", "--no-analyze", charted=False),
    Line("`pg_haul load --from` another server", "lineitem between two servers"),
    Line("`pg_haul pgbench-init`", "pgbench-init"),
    Line("`pg_haul pgbench-init`, across a slow link", "pgbench-init, slow link", charted=False),
]
DATABASES = [
    Line("`pg_haul restore`", "pg_haul restore, tpch", in_readme=True),
    Line("`pg_haul restore`, without the extension", "pg_haul restore, tpch", "no extension",
         charted=False),
    Line("`pg_haul clone`", "pg_haul clone, tpch", in_readme=True),
    Line("`pg_haul clone`, without the extension", "pg_haul clone, tpch", "no extension",
         charted=False),
    Line("`pg_haul clone`, against pgcopydb", "pg_haul clone, tpch, against pgcopydb"),
    Line("The same, without the extension", "pg_haul clone, tpch, against pgcopydb",
         "no extension", charted=False),
    Line("`pg_haul dump --schema`", "pg_haul dump --schema, tpch"),
    Line("`pg_haul dump --schema`, without the extension", "pg_haul dump --schema, tpch",
         "no extension", charted=False),
    Line("`pg_haul load --tables`", "pg_haul load --tables, tpch"),
    Line("`pg_haul load --tables --rebuild-indexes`, without the extension",
         "pg_haul load --tables, tpch", REBUILDING, charted=False),
]
TABLES = [
    Line("`COPY FROM` of TPC-H, with its keys, indexes and foreign keys", "tpch", in_readme=True),
    Line("TPC-H without the foreign keys", "tpch-keys"),
    Line("Two indexes, after `TRUNCATE`", "lineitem-indexed, truncated", charted=False),
    Line("Two indexes, appended", "lineitem-indexed, appended"),
    Line("Accounts: a random uuid key and a unique address", "accounts"),
    Line("Accounts under an ICU collation", "accounts, ICU", charted=False),
    Line("A serial key, a random uuid, `now()` and a CHECK", "generated-ids"),
    Line("An identity, a default and a CHECK", "lineitem, identity, default, CHECK"),
    Line("84 partitions", "lineitem, 84 partitions"),
    Line("`ON_ERROR` skips one row in 1,000", "lineitem, ON_ERROR ignore", charted=False),
]
VALUES = [
    Line("`COPY FROM` of embeddings", "embeddings, in", in_readme=True),
    Line("Embeddings, in binary", "embeddings, in, binary", charted=False),
    Line("Embeddings, out", "embeddings, out"),
    Line("Articles", "articles, in"),
    Line("Articles, out", "articles, out", charted=False),
    Line("jsonb documents", "documents"),
    Line("PostGIS points", "points"),
    Line("American dates", "us-dates", charted=False),
    Line("citext, tstzrange, money and timetz", "other-types", charted=False),
]
UPSERTS = [
    Line("`pg_haul load --on-conflict update`, a tenth changed",
         "upsert of lineitem, a tenth changed", in_readme=True),
    Line("The same by `COPY ... ON_CONFLICT`", "upsert of lineitem, a tenth changed", BY_COPY,
         charted=False),
    Line("A tenth changed, in random order", "upsert of lineitem, a tenth changed, shuffled"),
    Line("Nothing changed", "upsert of lineitem, nothing changed"),
    Line("Nothing changed, by `COPY ... ON_CONFLICT`", "upsert of lineitem, nothing changed",
         BY_COPY, charted=False),
    Line("Every row new", "upsert of lineitem, every row new"),
    Line("Every row new, by `COPY ... ON_CONFLICT`", "upsert of lineitem, every row new", BY_COPY,
         charted=False),
    Line("1,000 rows into ten million", "upsert of 1,000 rows into ten million", charted=False),
    Line("1,000 rows into ten million, by `COPY ... ON_CONFLICT`",
         "upsert of 1,000 rows into ten million", BY_COPY, charted=False),
]
INSERTS = [
    Line("`INSERT ... SELECT`", "insert-select", in_readme=True),
    Line("With two indexes", "insert-select, indexes"),
    Line("With two indexes and a foreign key", "insert-select, indexes, foreign key",
         charted=False),
    Line("`CREATE TABLE AS`", "create-table-as"),
    Line("Batches of 10,000 rows by `unnest`", "batches by unnest"),
]
LOADS = [
    Line("Plain `COPY FROM`", "lineitem, logged", in_readme=True),
    Line("With a full cache", "lineitem, logged, full cache", charted=False),
    Line("Plain `COPY FROM`, unlogged", "lineitem, unlogged"),
    Line("Unlogged, without helper threads", "lineitem, unlogged", "pg_haul, no helpers",
         charted=False),
    Line("Unlogged, from Parquet", "lineitem from Parquet (stock: CSV)", charted=False),
    Line("Events, unlogged", "events, unlogged"),
    Line("Events, unlogged, from JSON Lines", "events, unlogged", "pg_haul, JSON Lines",
         charted=False),
    Line("Three integers, unlogged", "lotsaints"),
    Line("Three integers, unlogged, appended", "lotsaints, appended"),
]
UNLOADS = [
    Line("Plain `COPY TO`", "lineitem to CSV", in_readme=True),
    Line("Events", "events to CSV"),
    Line("To Parquet", "lineitem to Parquet (stock: CSV)"),
]
WITHOUT_EXTENSION = [
    Line("`pg_haul load`", "pg_haul load, lineitem", "no extension"),
    Line("`pg_haul load` of embeddings", "pg_haul load, embeddings", "no extension"),
    Line("`pg_haul load -j 2`, against two psql with half the file each", "pg_haul load, lineitem",
         "no extension, -j 2"),
    Line("`pg_haul load -j 2`, against pgloader", "a tenth of lineitem, against pgloader",
         "no extension, -j 2"),
    Line("`pg_haul load --on-conflict update`", "upsert of lineitem, a tenth changed",
         "no extension"),
    Line("The same, in random order", "upsert of lineitem, a tenth changed, shuffled",
         "no extension"),
    Line("The same, with nothing changed", "upsert of lineitem, nothing changed", "no extension"),
    Line("The same, with every row new", "upsert of lineitem, every row new", "no extension"),
    Line("`pg_haul load --from` another server", "lineitem between two servers", "no extension"),
    Line("`pg_haul pgbench-init`", "pgbench-init", "without the extension, text"),
    Line("`pg_haul pgbench-init`, across a slow link", "pgbench-init, slow link",
         "without the extension"),
]
REJECTS = [
    Line("With the extension", "one bad row in 1,000, extension", "--rejects"),
    Line("Without the extension", "one bad row in 1,000, no extension", "--rejects"),
]
OTHER_FILES = [
    Line("A workbook of 500,000 rows, against openpyxl and `COPY`",
         "lineitem from a workbook (stock: openpyxl)"),
    Line("From HTTP on loopback, against a local file", "pg_haul load, lineitem from HTTP", "HTTP"),
    Line("From S3 on loopback, against a local file", "pg_haul load, lineitem from S3", "S3"),
    Line("The same, from a server that has to unzip it", "pg_haul load, lineitem from S3",
         "S3, gzipped by the server"),
    Line("A zip of one file, against unpacking it first", "lineitem, a zip of one file"),
    Line("A tar.gz of 1,000 files, against unpacking it first",
         "lineitem, a tar.gz of 1,000 files"),
    Line("`--set` of a price, against the plain load", "pg_haul load --set, lineitem",
         "--set, a price"),
    Line("`--set` of a date, against the plain load", "pg_haul load --set, lineitem",
         "--set, a date"),
]
LITTLE_GAIN = [
    Line("Statements of 100 rows", "tiny, 100 a statement"),
    Line("Statements of one row", "tiny, 1 a statement"),
    Line("The same, with a serial key, a default and a CHECK", "one-row statements"),
    Line("Statements of 100 rows that refer to a table of ten million",
         "100 rows that refer to a large table"),
    Line("10 columns of `money`", "10 money columns"),
    Line("900 columns of `money`", "900 money columns"),
    Line("10 columns of `xid`", "10 xid columns"),
    Line("`ON_ERROR ignore` skips every row", "every row skipped"),
    Line("Rows of 20 MB, dense with quotes", "rows of 20 MB, dense with quotes"),
    Line("Rows of 40 MB", "rows of 40 MB"),
    Line("One row of 100 MB among short ones", "one long row"),
]
CLIENTS = [
    Line("1 client", "one-table, 1"),
    Line("16 clients, each with its own table", "own-tables, 16"),
    Line("16 clients, one table", "one-table, 16"),
    Line("256 clients, one table", "one-table, 256"),
]
CHART = {"Whole jobs": JOBS, "Whole databases": DATABASES, "Real tables": TABLES,
         "Real values": VALUES, "Upserts": UPSERTS, "Within the database": INSERTS,
         "Loading a plain table": LOADS, "Unloading a plain table": UNLOADS}

# Rows of figures.csv: a label, the workload and the figure.
RESOURCES = [
    ("Backend's memory, loading a tenth of lineitem", "growth", "private memory"),
    ("Backend's memory, loading all of it", "growth", "private memory at ten times the input"),
    ("Backend's memory, loading TPC-H", "tpch-growth", "private memory"),
    ("The same, at ten times the rows", "tpch-growth", "private memory at ten times the rows"),
    ("Time for TPC-H at ten times the rows", "tpch-growth", "time at ten times the rows"),
    ("Backend's memory, with a row of 100 MB", "long-row", "private memory with one long row"),
    ("Memory of `pg_haul load`", "command-memory", "the command's peak memory, all rows"),
    ("The same, with a workbook of 500,000 rows", "workbook",
     "memory of the command, for a workbook"),
    ("Backend's memory, upserting a tenth of lineitem", "upsert-memory",
     "the backend's private memory"),
    ("Backend's memory, upserting all of it", "upsert-memory",
     "the backend's private memory at ten times the input"),
    ("WAL of an upsert that changes nothing", "upsert-unchanged",
     "WAL with nothing changed, pg_haul"),
    ("The same with a staging table and `INSERT ... ON CONFLICT`", "upsert-unchanged",
     "WAL with nothing changed, stock"),
    ("Memory of `pg_haul dump`", "command-dump", "the command's private memory"),
    ("TPC-H as `pg_haul dump --schema` writes it", "database-dump",
     "size of the files of pg_haul dump"),
    ("TPC-H as `pg_dump` writes it", "database-dump", "size of the files of pg_dump"),
    ("Table's size after 16 loads, as a share of stock COPY's", "lotsaints-append",
     "table size after the appends, of stock's"),
    ("Share of a full cache that one load takes", "lineitem-full-cache",
     "share of a full cache that one load takes"),
    ("Longest time for a load to end after a cancel", "interruptions",
     "longest time to end after cancel"),
]

Labelled = list[tuple[str, Row]]


def _timings(summary: Summary, lines: list[Line]) -> Labelled:
    return [(line.label, row) for line in lines for row in summary.timings
            if (row["case"], row["side"]) == (line.case, line.side) and row["speed_up"]]


def _figures(summary: Summary, wanted: list[tuple[str, str, str]]) -> Labelled:
    return [(label, row) for label, workload, figure in wanted for row in summary.figures
            if (row["workload"], row["figure"]) == (workload, figure)]


def _dated(summary: Summary, rows: Labelled) -> Labelled:
    """Where conditions have no column, a row from an earlier release says so in its label."""
    def version(row: Row) -> list[int]:
        return [int(part) for part in row["release"].split(".")]

    newest = max(map(version, summary.timings), default=[0])
    return [(label + f" (release {row['release']})" * (version(row) < newest), row)
            for label, row in rows]


def _tables(summary: Summary) -> dict[str, str]:
    def speed(lines: list[Line], **more: Callable[[Row], str]) -> str:
        return report.table([
            {"What": label, "Speed-up": row["speed_up"], "Range": report.spread(row),
             **{name.replace("_", " "): cell(row) for name, cell in more.items()},
             "Measured": report.measured(row)} for label, row in _timings(summary, lines)])

    def seconds(row: Row) -> str:
        return f"{row['seconds']} / {row['baseline_seconds']}"

    def checkpoint(row: Row) -> str:
        return row["with_checkpoint"]

    def processor_time(row: Row) -> str:
        """The median of the rounds' shares where a workload records that; else that of medians."""
        recorded = _figures(summary, [
            ("", row["workload"], f"processor time for {row['case']}, of stock's")])
        share = 100 * float(row["cpu_seconds"]) / float(row["baseline_cpu_seconds"])
        return f"{float(recorded[0][1]['value']) if recorded else share:.0f}%"

    headlines = _timings(summary, [line for lines in CHART.values() for line in lines
                                   if line.in_readme])
    headlines.sort(key=lambda headline: -float(headline[1]["speed_up"]))
    return {
        "headlines": report.table([{"What": label, "Speed-up": f"{float(row['speed_up']):.1f}"}
                                   for label, row in _dated(summary, headlines)]),
        "jobs": speed(JOBS, Seconds=seconds),
        "databases": speed(DATABASES, With_checkpoint=checkpoint, Seconds=seconds),
        "tables": speed(TABLES, With_checkpoint=checkpoint, Seconds=seconds),
        "values": speed(VALUES, Seconds=seconds),
        "upserts": speed(UPSERTS, Seconds=seconds),
        "inserts": speed(INSERTS, With_checkpoint=checkpoint, Seconds=seconds),
        "loads": speed(LOADS, With_checkpoint=checkpoint, Seconds=seconds),
        "unloads": speed(UNLOADS, Seconds=seconds),
        "without-extension": speed(WITHOUT_EXTENSION, Seconds=seconds),
        "rejects": speed(REJECTS, Seconds=seconds),
        "other-files": speed(OTHER_FILES, Seconds=seconds),
        "little-gain": speed(LITTLE_GAIN, Processor_time=processor_time),
        "clients": speed(CLIENTS, Seconds=seconds),
        "resources": report.table([
            {"What": label, "Value": report.amount(row, "value"),
             "Limit": report.amount(row, "limit"), "Measured": report.measured(row)}
            for label, row in _figures(summary, RESOURCES)]),
        "machines": report.machines(summary),
    }


def missing(summary: Summary) -> Iterator[str]:
    """The labels that have no result, and are left out."""
    for lines in (*CHART.values(), WITHOUT_EXTENSION, REJECTS, OTHER_FILES, LITTLE_GAIN, CLIENTS):
        yield from (line.label for line in lines if not _timings(summary, [line]))
    yield from (wanted[0] for wanted in RESOURCES if not _figures(summary, [wanted]))


def draw(summary: Summary, folder: Path) -> None:
    groups = {title: _dated(summary, _timings(summary, [line for line in lines if line.charted]))
              for title, lines in CHART.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in (("speed-up.svg", charts.bars(groups)),
                          ("concurrency.svg", charts.curves(summary.timings))):
        if picture:
            (folder / name).write_text(picture)


def rewrite(summary: Summary, checkout: Path) -> None:
    tables = _tables(summary)
    for name in PAGES:
        path = checkout / name
        path.write_text(GENERATED.sub(lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}",
                                      path.read_text()))
    draw(summary, checkout / "docs")
