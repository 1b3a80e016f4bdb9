"""Finds the examples in the manual's pages, for the tests that run them."""

import re

from .installation import ROOT

FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

# Prose names kinds of statements too, such as `CREATE INDEX`; an example mentions something more.
STATEMENT = re.compile(r"(?:ALTER|CREATE|DROP|SELECT|SET) .*[a-z]")


def blocks(page: str, language: str) -> list[str]:
    """The fenced blocks of that language, in order. `page` is relative to the checkout."""
    return [text for kind, text in FENCED.findall((ROOT / page).read_text()) if kind == language]


def spans(page: str) -> list[str]:
    """The text in code type outside those blocks."""
    return re.findall(r"`([^`]+)`", FENCED.sub("", (ROOT / page).read_text()))


def statements(page: str) -> list[str]:
    return [text for text in spans(page) if STATEMENT.match(text)]
