"""COPY FROM into plain tables."""

from ..data import EVENTS, EVENTS_JSONL, LINEITEM, LOTSAINTS, Dataset
from ..method import Bench, Workload
from ..report import TABLE_LIMIT
from ..trial import PG_HAUL, Action, Side, Trial, both, copying, executing, stock, table_digest

ORDER = 10
APPENDS = 15
PAGE_BYTES = 8192


def bulkload(bench: Bench, dataset: Dataset) -> list[Side]:
    """pg_bulkload in its fastest mode, which writes no WAL, if the server has it."""
    if not bench.installation.program("pg_bulkload").exists():
        return []
    bench.admin.sql("CREATE EXTENSION IF NOT EXISTS pg_bulkload")
    delimiter = "," if "csv" in dataset.options else "\t"
    control = bench.folder / "control"
    control.write_text(f'OUTPUT = t\nTYPE = CSV\nDELIMITER = "{delimiter}"\nWRITER = PARALLEL\n')
    return [stock(lambda session: session.run(
        "pg_bulkload", control, "-i", bench.file(dataset), "-l", bench.folder / "log",
        "-P", bench.folder / "bad", "-u", bench.folder / "duplicates"), "pg_bulkload", "stock")]


def lotsaints(bench: Bench) -> None:
    bench.create(LOTSAINTS, "UNLOGGED")
    bench.compare(Trial(
        "lotsaints", both(copying(bench.copy_from(LOTSAINTS))) + bulkload(bench, LOTSAINTS),
        inputs=[bench.file(LOTSAINTS)]))


def lotsaints_append(bench: Bench) -> None:
    """Each side appends to a table of its own, so the rounds are the appends."""
    def append(table: str) -> Action:
        bench.create(LOTSAINTS, "UNLOGGED", table)
        return copying(bench.copy_from(LOTSAINTS, table))

    case = bench.compare(Trial(
        "lotsaints, appended", [stock(append("theirs")), Side(PG_HAUL, append("ours"))],
        reset=lambda _: None, digest=lambda _: None, inputs=[bench.file(LOTSAINTS)],
        rounds=APPENDS, compare_sizes=False))
    if case and len(case.series) == 2:
        if table_digest("ours")(bench.admin) != table_digest("theirs")(bench.admin):
            raise RuntimeError("the appended tables differ")
        bench.figure("table size after the appends, of stock's", bench.admin.value(
            "SELECT 100.0::float8 * pg_table_size('ours') / pg_table_size('theirs')"), "%",
            limit=100 * TABLE_LIMIT)


def lineitem_unlogged(bench: Bench) -> None:
    bench.create(LINEITEM, "UNLOGGED")
    load = copying(bench.copy_from(LINEITEM))
    alone = Side("pg_haul, no helpers", load, {"pg_haul.threads": 0})
    bench.compare(Trial("lineitem, unlogged", both(load) + [alone],
                        inputs=[bench.file(LINEITEM)]))


def lineitem_logged(bench: Bench) -> None:
    bench.create(LINEITEM)
    bench.compare(Trial(
        "lineitem, logged", both(copying(bench.copy_from(LINEITEM))) + bulkload(bench, LINEITEM),
        inputs=[bench.file(LINEITEM)]))


def lineitem_psql(bench: Bench) -> None:
    bench.create(LINEITEM, "UNLOGGED")
    command = f"\\copy t FROM '{bench.file(LINEITEM)}' (FORMAT csv)"
    bench.compare(Trial("lineitem, unlogged, psql", both(lambda s: s.psql(command)),
                        inputs=[bench.file(LINEITEM)]))


def lineitem_full_cache(bench: Bench) -> None:
    """A server that has been up for a while has no free buffers."""
    pages = max(bench.scaled(2 << 30) // PAGE_BYTES, 2048)
    bench.use_server({"shared_buffers": pages})
    bench.admin.sql(f"""
        CREATE EXTENSION pg_prewarm; CREATE EXTENSION pg_buffercache; CREATE SCHEMA other;
        CREATE TABLE other.resident (filler text) WITH (fillfactor = 10);
        INSERT INTO other.resident SELECT repeat('x', 500) FROM generate_series(1, {pages})""")

    fill_cache = executing("BEGIN; TRUNCATE t; COMMIT; SELECT pg_prewarm('other.resident')")
    bench.create(LINEITEM)
    if bench.compare(Trial("lineitem, logged, full cache", both(copying(bench.copy_from(LINEITEM))),
                           reset=fill_cache, inputs=[bench.file(LINEITEM)])):
        fill_cache(bench.admin)
        bench.admin.copy(bench.copy_from(LINEITEM))
        bench.figure("share of a full cache that one load takes", bench.admin.value(
            "SELECT 100 * avg((relfilenode = pg_relation_filenode('t'))::int)::float8 "
            "FROM pg_buffercache"), "%")


def events(bench: Bench) -> None:
    bench.create(EVENTS, "UNLOGGED")
    jsonl = Side("pg_haul, JSON Lines", copying(bench.copy_from(EVENTS_JSONL)))
    bench.compare(Trial("events, unlogged", both(copying(bench.copy_from(EVENTS))) + [jsonl],
                        inputs=[bench.file(EVENTS)]))


WORKLOADS = [
    Workload("lotsaints", "three integers a row, text, unlogged", lotsaints, [LOTSAINTS]),
    Workload("lotsaints-append", "the same, appended 15 times", lotsaints_append, [LOTSAINTS]),
    Workload("lineitem-unlogged", "16 columns of CSV, with and without helper threads",
             lineitem_unlogged, [LINEITEM]),
    Workload("lineitem-logged", "the same into a logged table", lineitem_logged, [LINEITEM]),
    Workload("lineitem-psql", "the same through psql's \\copy, unlogged", lineitem_psql,
             [LINEITEM]),
    Workload("lineitem-full-cache", "logged, with shared buffers full of another table",
             lineitem_full_cache, [LINEITEM]),
    Workload("events", "uuid, timestamptz, floats, quoted text and NULLs, as CSV and JSON Lines",
             events, [EVENTS, EVENTS_JSONL]),
]
