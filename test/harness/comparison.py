"""Compares what pg_haul's COPY FROM leaves with what stock COPY leaves, the specification."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from .copying import (Connection, Input, Message, Outcome, last_copy, last_steps, run_copy,
                      settings, stored_tuples)
from .indexes import assert_indexes_answer
from .modules import server_module
from .space import excess_pages, excess_wal, pages, put_off_checkpoints, wal_position

Config = Mapping[str, object]

# Settings that change how pg_haul works but never what it stores.
TUNING = ("pg_haul.min_bytes", "pg_haul.threads", "pg_haul.chunk_bytes", "pg_haul.kernel")

# Release 1.0 has no haul.last_steps(). With this variable set, these tests can be run against it.
HAS_STEPS = not os.environ.get("PG_HAUL_TEST_NO_STEPS")

# What an index raises: a duplicate, an exclusion violation, a key that is too long.
INDEX_ERRORS = ("23505", "23P01", "54000")

# How the values of masked columns look in an error that quotes the row: a uuid, or a time of day.
MASKED_VALUE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d\d:\d\d:[\d.]+")

CALLS_QUERY = """
SELECT oid::regprocedure::text, pg_stat_get_function_calls(oid) FROM pg_proc
WHERE oid >= 16384 AND provolatile = 'v' AND pg_stat_get_function_calls(oid) > 0
  AND prolang <> (SELECT oid FROM pg_language WHERE lanname = 'c')
"""


@dataclass
class _Trial:
    """Loads into one table that are run several times, from the same start."""

    conn: Connection
    loads: Sequence[tuple[str, Input]]
    table: str
    prepare: str
    begin: str = ""
    observe: str = ""
    masked: Sequence[str] = ()

    def run(self, config: Config) -> list[Outcome]:
        """Returns an outcome for each load. Only the last has the table's contents."""
        conn = self.conn
        ours = config["pg_haul.enabled"] == "on"
        conn.execute(f"TRUNCATE {self.table} RESTART IDENTITY CASCADE; {self.prepare}")
        outcomes = []
        for statement, data in self.loads:
            calls = self._calls()
            with settings(conn, {"track_functions": "all", "fixed_draws.seed": 1, **config}):
                wal = wal_position(conn)
                outcome = run_copy(conn, statement, data, self.begin)
                outcome.wal = wal_position(conn) - wal
            outcome.calls = self._calls() - calls
            if self.masked and outcome.error:
                outcome.error = {name: MASKED_VALUE.sub("?", text)
                                 for name, text in outcome.error.items()}
            outcome.report = last_copy(conn)
            outcome.steps = last_steps(conn) if ours and HAS_STEPS else []
            outcomes.append(outcome)
            if ours and len(outcomes) == len(self.loads):
                assert_indexes_answer(conn, self.table)
            outcome.pages = pages(conn, self.table)
        outcomes[-1].tuples = stored_tuples(conn, self.table, self.masked)
        outcomes[-1].observed = conn.execute(self.observe).fetchall() if self.observe else []
        return outcomes

    def _calls(self) -> Counter[str]:
        """How often each volatile function of the user's, triggers included, has been called."""
        self.conn.execute("SELECT pg_stat_force_next_flush()")
        return Counter(dict(self.conn.execute(CALLS_QUERY).fetchall()))


def _expected_error(ours: Outcome, stock: Message | None) -> Message | None:
    """Stock's error, less the line's text where the manual says that pg_haul does not have it."""
    methods = {(step.step, step.method) for step in ours.steps}
    if (stock and stock["sqlstate"] in INDEX_ERRORS and stock != ours.error
            and ("store", "whole pages") in methods
            and methods & {("default", "row by row"), ("default", "in bulk")}):
        return {**stock, "context": re.sub(r'(, line \d+): ".*"$', r"\1", stock.get("context", ""),
                                           flags=re.DOTALL)}
    return stock


def assert_equal(part: str, ours: object, stock: object) -> None:
    if ours == stock:
        return
    if isinstance(ours, list) and isinstance(stock, list):
        place = next(n for n, (a, b) in enumerate(zip_longest(ours, stock)) if a != b)
        part += f", {len(ours)} against stock's {len(stock)}, from item {place} on"
        ours, stock = ours[place:place + 8], stock[place:place + 8]
    raise AssertionError(f"{part}:\n  stock:   {stock!r:.2000}\n  pg_haul: {ours!r:.2000}")


def _assert_same(ours: Outcome, stock: Outcome) -> None:
    assert_equal("error", ours.error, _expected_error(ours, stock.error))
    for part in ("notices", "rows", "observed"):
        assert_equal(part, getattr(ours, part), getattr(stock, part))
    if stock.error is None:
        assert_equal("calls", ours.calls, stock.calls)
    for name in sorted({*ours.tuples, *stock.tuples}):
        got, wanted = Counter(ours.tuples.get(name, [])), Counter(stock.tuples.get(name, []))
        if got != wanted:
            raise AssertionError(
                f"tuples of {name} (length, infomask2, infomask, offset, nulls, data):\n"
                f"  {(wanted - got).total()} only in stock:   {list(wanted - got)[:3]!r:.2000}\n"
                f"  {(got - wanted).total()} only in pg_haul: {list(got - wanted)[:3]!r:.2000}")


def _excess(ours: Outcome, stock: Outcome) -> list[str]:
    """A failed load has no bounds, because where it stops may differ."""
    if stock.error is not None:
        return []
    return [*excess_pages(ours.pages, stock.pages), *excess_wal(ours.wal, stock.wal, ours.pages)]


def _compare(trial: _Trial, config: Config,
             path: str | None) -> tuple[list[Outcome], list[Outcome]]:
    """Returns pg_haul's outcomes at default settings, and with the fast path forced."""
    put_off_checkpoints(trial.conn)
    trial.conn.execute(f"LOAD '{server_module(Path(__file__).with_name('fixed_draws.c'))}'")
    untuned = {name: value for name, value in config.items() if name not in TUNING}
    stock = trial.run({**untuned, "pg_haul.enabled": "off"})
    results, excess = [], []
    forced: Config = {"pg_haul.min_bytes": 0, **config}
    for manner, chosen in (("at default settings", untuned), ("forced", forced)):
        try:
            results.append(trial.run({**chosen, "pg_haul.enabled": "on"}))
            for number, (ours, theirs) in enumerate(zip(results[-1], stock)):
                _assert_same(ours, theirs)
                assert path is None or ours.report and ours.report.path == path, (
                    f"expected the {path} path, but {ours.report}; error: {ours.error}")
                excess += [f"{manner}, load {number + 1}: {what}" for what in _excess(ours, theirs)]
        except AssertionError as error:
            raise AssertionError(f"{manner}: {error}") from None
    assert not excess, "\n".join(["more space than stock COPY takes", *excess[-12:]])
    return results[0], results[1]


def compare(conn: Connection, statement: str, data: Input = None, *, table: str = "t",
            config: Config | None = None, path: str | None = "fast", prepare: str = "",
            begin: str = "", observe: str = "", masked: Sequence[str] = ()) -> Outcome:
    """Runs a COPY FROM without pg_haul and then with it, and asserts that they did the same.

    Before each run `table` is emptied and `prepare` runs. `begin` runs in the COPY's transaction.
    Compared are the error, the notices, the row count, the calls of volatile functions, the stored
    tuples (in any order, and without the values of the columns `masked`) and the rows of the query
    `observe`. Every index must answer as a sequential scan does, and sizes and WAL must be within
    the bounds of space.py.

    pg_haul runs twice and must report `path`: at its default settings, and then forced, with
    min_bytes = 0 and `config`. The rest of `config` holds for every run. Returns the forced run's
    outcome, and leaves its rows in the table.
    """
    if data is not None and not isinstance(data, (bytes, str)):
        data = list(data)
    trial = _Trial(conn, [(statement, data)], table, prepare, begin, observe, masked)
    (at_defaults,), (forced,) = _compare(trial, config or {}, path)
    forced.at_defaults = at_defaults
    return forced


def compare_appends(conn: Connection, loads: Sequence[tuple[str, Input]], *, table: str = "t",
                    config: Config | None = None, prepare: str = "") -> list[Outcome]:
    """Like `compare`, for statements and their inputs that are loaded one after the other."""
    at_defaults, forced = _compare(_Trial(conn, loads, table, prepare), config or {}, "fast")
    for outcome, other in zip(forced, at_defaults):
        outcome.at_defaults = other
    return forced
