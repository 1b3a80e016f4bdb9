"""Reads from haul.last_steps() how the rows of an INSERT or a CREATE TABLE AS were stored."""

from harness import compare, last_steps

PAGES, STOCK = "whole pages", "stock INSERT"


def stores(steps):
    """The rows that each method stored."""
    found = {}
    for step in steps:
        if step.step == "store":
            found[step.method] = found.get(step.method, 0) + step.rows
    return found


def reason(conn):
    """Why the server stored rows of the last large statement, or None."""
    return next((step.reason for step in last_steps(conn) if step.method == STOCK), None)


def compare_large(conn, statement, **arguments):
    """`harness.compare` for a statement all of whose rows must be listed as in whole pages."""
    outcome = compare(conn, statement, path=None, **arguments)
    assert outcome.error is None
    for run in (outcome, outcome.at_defaults):
        assert stores(run.steps) == {PAGES: outcome.rows}, run.steps
    return outcome
