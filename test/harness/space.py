"""Measures the pages and the WAL that loads take, and holds pg_haul to bounds on stock COPY's."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .copying import Connection, heaps

Pages = dict[tuple[str, str], int]  # by kind of relation and name


class Bound(NamedTuple):
    """How much more than stock COPY may be taken: a share, and a fixed amount for tiny loads."""

    share: float
    allowance: int

    def allows(self, ours: int, stock: int) -> bool:
        return ours <= stock * (1 + self.share) + self.allowance


PAGE_BOUNDS = {"table": Bound(0.05, 2), "TOAST table of": Bound(0.05, 2),
               "index": Bound(0.10, 3), "TOAST index of": Bound(0.10, 3)}
WAL_BOUND = Bound(0.10, 32 * 1024)

# The allowance of WAL grows by this much for each index: a new file's first pages are logged whole.
WAL_PER_INDEX = 16 * 1024

PAGES_QUERY = """
SELECT kind, name::regclass::text, pg_relation_size(measured) / current_setting('block_size')::int
FROM pg_class, LATERAL (
    VALUES ('table', oid, oid), ('TOAST table of', oid, nullif(reltoastrelid, 0))
    UNION ALL SELECT 'index', indexrelid, indexrelid FROM pg_index WHERE indrelid = oid
    UNION ALL SELECT 'TOAST index of', oid, indexrelid FROM pg_index WHERE indrelid = reltoastrelid
    ) AS parts (kind, name, measured)
WHERE oid = ANY ('{{{oids}}}') AND measured IS NOT NULL
"""

# An index that is built after the load has done what these two leave to VACUUM otherwise.
CATCH_UP_QUERY = """
SELECT CASE amname WHEN 'brin' THEN brin_summarize_new_values(indexrelid)
                   WHEN 'gin' THEN gin_clean_pending_list(indexrelid) END
FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
WHERE indisvalid AND indrelid = ANY ('{{{oids}}}')
"""


def pages(conn: Connection, table: str) -> Pages:
    """The size of each of a table's relations, after summarizing BRIN and cleaning GIN indexes."""
    oids = ",".join(str(oid) for oid, _ in heaps(conn, table))
    conn.execute(CATCH_UP_QUERY.format(oids=oids))
    return {(kind, name): count
            for kind, name, count in conn.execute(PAGES_QUERY.format(oids=oids))}


def wal_position(conn: Connection) -> int:
    return int(conn.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchall()[0][0])


def put_off_checkpoints(conn: Connection) -> None:
    """Checkpoints now if one is due soon, whose page images would count against a single run."""
    if conn.execute("""SELECT FROM pg_control_checkpoint()
                       WHERE pg_current_wal_insert_lsn() - redo_lsn > 256 * 2 ^ 20
                          OR checkpoint_time < now() - interval '2 min'""").rowcount:
        conn.execute("CHECKPOINT")


def excess_pages(ours: Pages, stock: Mapping[tuple[str, str], int]) -> Iterator[str]:
    for (kind, name), count in ours.items():
        if not PAGE_BOUNDS[kind].allows(count, stock[kind, name]):
            yield f"{kind} {name} has {count} pages, and {stock[kind, name]} with stock COPY"


def excess_wal(ours: int, stock: int, relations: Pages) -> Iterator[str]:
    indexes = sum(kind == "index" for kind, _ in relations)
    if not WAL_BOUND.allows(ours - indexes * WAL_PER_INDEX, stock):
        yield f"{ours} bytes of WAL, and {stock} with stock COPY"
