"""Runs COPY, and reads what it did and what it stored."""

import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

Connection = psycopg.Connection[Any]
Input = bytes | str | Iterable[bytes] | None
Message = dict[str, str]

MESSAGE_FIELDS = ("severity_nonlocalized", "sqlstate", "message_primary", "message_detail",
                  "message_hint", "context", "statement_position", "schema_name", "table_name",
                  "column_name", "datatype_name", "constraint_name")

# Everything in a stored tuple but its transaction, command and position. The "committed" hint
# depends on timing and is dropped, unless it is half of "frozen". So is the lock that only stock
# COPY takes on a row of the same load to which a foreign key refers. A TOAST pointer holds an OID,
# so a tuple that has one is read through it. Its other eight bytes are kept: the value's raw size,
# its stored size and its compression method.
TUPLES_QUERY = """
WITH masked AS (SELECT array_agg(attnum::bigint) AS numbers FROM pg_attribute
                WHERE attrelid = {oid} AND attname = ANY ('{{{masked}}}'))
SELECT string_agg(concat_ws(' ',
    i.lp_len, i.t_infomask2,
    CASE WHEN i.t_infomask & 144 = 144 THEN i.t_infomask & ~144 | 2048 ELSE i.t_infomask END
        & CASE WHEN i.t_infomask & 768 = 768 THEN 65535 ELSE ~256 END,
    i.t_hoff, i.t_bits,
    CASE WHEN i.t_infomask & 4 = 0 AND numbers IS NULL THEN encode(i.t_data, 'hex')
         ELSE (SELECT string_agg(coalesce(encode(CASE WHEN value = stored THEN value
                                                      ELSE substr(stored, 3, 8) || value END,
                                                 'hex'), '-'), ',' ORDER BY number)
               FROM unnest(tuple_data_split({oid}, i.t_data, i.t_infomask, i.t_infomask2, i.t_bits,
                                            true),
                           tuple_data_split({oid}, i.t_data, i.t_infomask, i.t_infomask2, i.t_bits))
                    WITH ORDINALITY AS split (value, stored, number)
               WHERE number <> ALL (coalesce(numbers, '{{}}'))) END), chr(10) ORDER BY b, i.lp)
FROM masked,
     generate_series(0, pg_relation_size({oid}) / current_setting('block_size')::int - 1) AS b,
     heap_page_items(get_raw_page({oid}::regclass::text, b::int)) AS i
WHERE format('(%s,%s)', b, i.lp)::tid IN (SELECT ctid FROM ONLY {name})
"""


class Report(NamedTuple):
    """A row of haul.last_copy()."""

    path: str
    reason: str | None
    rows: int
    deferred_rows: int
    deferred_values: int
    threads: int
    kernel: str | None


class Step(NamedTuple):
    """A row of haul.last_steps()."""

    step: str
    object: str | None
    method: str
    reason: str | None
    rows: int
    milliseconds: float | None


@dataclass
class Outcome:
    """All that one COPY did. `run_copy` fills in the first three, and `compare` the rest."""

    rows: int | None = None
    error: Message | None = None
    notices: list[Message] = field(default_factory=list)
    tuples: dict[str, list[str]] = field(default_factory=dict)
    observed: list[Any] = field(default_factory=list)
    report: Report | None = None
    steps: list[Step] = field(default_factory=list)
    calls: Counter[str] = field(default_factory=Counter)
    pages: dict[tuple[str, str], int] = field(default_factory=dict)
    wal: int = 0
    at_defaults: "Outcome | None" = None


def kernels() -> list[str]:
    """The values of pg_haul.kernel that this processor can run."""
    if platform.machine() == "aarch64":
        return ["scalar", "neon"]
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx2": {"avx2", "bmi2", "pclmulqdq"},
             "avx512": {"avx512bw", "avx512_vbmi2", "bmi2", "pclmulqdq"}}
    return ["scalar", *(name for name, wanted in needs.items() if wanted <= flags)]


def last_copy(conn: Connection) -> Report:
    return Report(*conn.execute(
        f"SELECT {', '.join(Report._fields)} FROM haul.last_copy()").fetchall()[0])


def last_steps(conn: Connection) -> list[Step]:
    return [Step(*row) for row in
            conn.execute(f"SELECT {', '.join(Step._fields)} FROM haul.last_steps()")]


@contextmanager
def settings(conn: Connection, values: Mapping[str, object]) -> Iterator[None]:
    """Changes settings of the connection for the length of a `with` block."""
    change = "SELECT current_setting(%s, true), set_config(%s, %s, false)"
    before = {name: conn.execute(change, (name, name, str(value))).fetchall()[0][0]
              for name, value in values.items()}
    try:
        yield
    finally:
        if not conn.broken:
            for name, old in reversed(before.items()):
                conn.execute("SELECT set_config(%s, %s, false)", (name, old))


def copy_in(conn: Connection, statement: str, data: Input = None) -> int:
    """Runs COPY FROM and returns its row count. Each item of an iterable is one message."""
    with conn.cursor() as cursor:
        if data is None:
            cursor.execute(statement)
        else:
            with cursor.copy(statement) as copy:
                for piece in [data] if isinstance(data, (bytes, str)) else data:
                    copy.write(piece.encode() if isinstance(piece, str) else piece)
        return cursor.rowcount


def copy_out(conn: Connection, statement: str) -> bytes:
    with conn.cursor() as cursor, cursor.copy(statement) as copy:
        return b"".join(bytes(piece) for piece in copy)


def _message(diagnostic: psycopg.errors.Diagnostic) -> Message:
    return {name: text for name in MESSAGE_FIELDS if (text := getattr(diagnostic, name))}


def run_copy(conn: Connection, statement: str, data: Input = None, begin: str = "") -> Outcome:
    """Runs COPY FROM, after `begin` in one transaction if given, and records how it ended."""
    outcome = Outcome()

    def on_notice(diagnostic: psycopg.errors.Diagnostic) -> None:
        outcome.notices.append(_message(diagnostic))

    if begin:
        conn.execute(f"BEGIN; {begin}")
    conn.add_notice_handler(on_notice)
    try:
        outcome.rows = copy_in(conn, statement, data)
        if begin:
            conn.execute("COMMIT")
    except psycopg.Error as error:
        if conn.broken or error.sqlstate is None:
            raise
        outcome.error = _message(error.diag)
        if begin:
            conn.rollback()
    finally:
        conn.remove_notice_handler(on_notice)
    return outcome


def heaps(conn: Connection, table: str) -> list[tuple[int, str]]:
    """The OID and name of a table, or of each of its partitions, that has storage."""
    return conn.execute(
        """SELECT oid, oid::regclass::text FROM pg_class
           WHERE relkind = 'r' AND oid = ANY (%(t)s::regclass || ARRAY(
                 SELECT relid FROM pg_partition_tree(%(t)s::regclass)))""", {"t": table}).fetchall()


def stored_tuples(conn: Connection, table: str, masked: Sequence[str] = ()) -> dict[str, list[str]]:
    """The visible tuples of a table, or of each of its partitions, in physical order.

    The values of the columns `masked` are left out, but not their lengths and null bits.
    """
    columns = ",".join(masked)
    found = {name: conn.execute(TUPLES_QUERY.format(oid=oid, name=name, masked=columns)).fetchall()
             for oid, name in heaps(conn, table)}
    return {name: text.split("\n") for name, ((text,),) in found.items() if text}
