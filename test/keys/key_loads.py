"""Loads into a table t that has foreign keys, and what haul.last_steps() says about those."""

from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
import pytest

from harness import Outcome, Step, compare, last_steps
from harness.copying import Connection

BULK, ROWS, DEFERRED = "in bulk", "row by row", "deferred"
COPY = "COPY t FROM STDIN"
VIOLATION = "23503"


def text(rows: Iterable[Any]) -> str:
    """COPY's text for rows, each of which is a tuple or a single value."""
    return "".join("\t".join(r"\N" if value is None else str(value)
                             for value in (row if isinstance(row, tuple) else (row,))) + "\n"
                   for row in rows)


def long(cases: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Cases for parametrize() that run only under --long."""
    return [pytest.param(*case, marks=pytest.mark.long) for case in cases]


def key_steps(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.step == "foreign key"]


def methods(steps: Sequence[Step]) -> dict[str, int]:
    """The rows that each method took, over all foreign keys."""
    found: dict[str, int] = {}
    for step in key_steps(steps):
        found[step.method] = found.get(step.method, 0) + step.rows
    return found


def last_methods(conn: Connection) -> dict[str, int]:
    return methods(last_steps(conn))


def reason(steps: Sequence[Step]) -> str:
    return " ".join(step.reason or "" for step in key_steps(steps))


def proved(conn: Connection, rows: Iterable[Any], **arguments: Any) -> Outcome:
    """Compares a load with stock's, and asserts that it succeeded with no key left in doubt."""
    outcome = compare(conn, COPY, text(rows), **arguments)
    assert outcome.error is None, outcome.error
    assert set(methods(outcome.steps)) == {BULK}, key_steps(outcome.steps)
    return outcome


def refused(conn: Connection, rows: Iterable[Any], **arguments: Any) -> str:
    """Compares a load that breaks a key in bulk with stock's, and returns the error's detail."""
    outcome = compare(conn, COPY, text(rows), **arguments)
    assert outcome.error and outcome.error["sqlstate"] == VIOLATION, outcome.error
    assert BULK in methods(outcome.steps), key_steps(outcome.steps)
    return outcome.error["message_detail"]


def create_caseless_collation(conn: Connection, deterministic: bool) -> None:
    """Makes the collation `loose`, or skips the test if the server has no ICU."""
    try:
        conn.execute(f"""CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2',
                                                 deterministic = {deterministic})""")
    except psycopg.errors.FeatureNotSupported:
        pytest.skip("the server has no ICU")


def locked(conn: Connection, table: str = "parent") -> list[int]:
    """The ids of the rows that the open transaction has locked, with no other locker."""
    return [number for number, in conn.execute(
        f"SELECT id FROM {table} WHERE xmax = pg_current_xact_id()::xid ORDER BY id")]
