"""Random tables, saved in random dialects, load as themselves or say that they may not have.

The model is the table that was written. The generator leaves out only files that are, byte for
byte, an ordinary file of another table: see `is_ambiguous`.
"""

import collections
import csv
import datetime
import io
import json
import random
import subprocess
from dataclasses import dataclass

import pytest

pytestmark = pytest.mark.any_major

FILES = 40  # for each seed
WORDS = ["bolt", "nut", "gear", "north", "south", "Leeds", "York", "Hull", "rail", "car", "Ann",
         "early", "blue", "red", "oak", "elm", "tin", "zinc", "wool", "silk"]
NAMES = ["item", "place", "amount", "code", "remark", "day", "weight", "owner"]
AWKWARD = ['5" disk', '"Open quote', 'Single 12"', '"Heroes"', '"', "a, b", "a;b", "x|y", "'tis",
           "'so'", "two\nlines", "C:\\temp", "Note: this", "# one", "Zoë", "Třebíč", " lead"]


def day(pick):
    return str(datetime.date(2020, 1, 1) + datetime.timedelta(pick.randrange(2000)))


def numbers(pick, low, high):
    return ",".join(str(pick.randint(low, high)) for _ in range(pick.choice([1, 2, 2])))


# For each kind of column: its type in an existing table, and a value.
PLAIN = {
    "integer": ("int", lambda pick: str(pick.randrange(-50, 1800))),
    "decimal": ("numeric", lambda pick: f"{pick.randrange(100)}.{pick.randrange(100):02}"),
    "date": ("date", day),
    "word": ("text", lambda pick: pick.choice(WORDS)),
    "phrase": ("text", lambda pick: pick.choice([" ", ", ", ' "x" ']).join(pick.sample(WORDS, 2))),
}
KINDS = PLAIN | {
    "awkward": ("text", lambda pick: pick.choice(AWKWARD + WORDS[:8])),
    "tags": ("text", lambda pick: numbers(pick, 1, 40)),
    "rooms": ("text", lambda pick: numbers(pick, 101, 140)),
    "status": ("text", lambda pick: pick.choice(["200"] * 6 + ["404", "timeout", "SW1A 1AA"])),
    "link": ("text", lambda pick: f"https://example.org/{pick.randrange(1000)}"),
}


@dataclass
class Case:
    kinds: list
    names: list
    rows: list
    target: str  # "create", "table" or "columns"
    header: bool = True
    delimiter: str = ","
    quoting: str = "minimal"
    end: str = "\n"
    encoding: str = "utf-8"
    title: tuple = ()
    header_again: bool = False

    def line(self, values):
        if self.quoting == "none":
            return self.delimiter.join(value or "" for value in values)
        if self.quoting in ("mysql", "apostrophes"):
            return self.delimiter.join(map(self.quoted, values))
        out = io.StringIO()
        csv.writer(out, delimiter=self.delimiter, lineterminator="\n").writerow(values)
        return out.getvalue()[:-1] if self.quoting == "minimal" else self.delimiter.join(
            '"' + value.replace('"', '""') + '"' if value else "" for value in values)

    def quoted(self, value):
        if value is None or value.strip("-.0123456789") == "":
            return value or ("\\N" if self.quoting == "mysql" else "")
        if self.quoting == "apostrophes":
            return "'" + value.replace("'", "''") + "'"
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\\n") + '"'

    def content(self):
        rows = [self.names] * self.header + self.rows
        if self.header_again:
            rows.insert(len(rows) // 2 + 1, self.names)
        lines = [*self.title, *map(self.line, rows)]
        return "".join(line + self.end for line in lines).encode(self.encoding)


def random_rows(pick, kinds, count, sparse):
    """Each row has its first value. In a sparse table, the first rows lack the later columns."""
    thin = pick.randrange(count) if sparse else 0
    half = len(kinds) / 2
    return [[None if i > 0 and sparse and (pick.random() < 0.2 or (n < thin and i >= half))
             else KINDS[kind][1](pick) for i, kind in enumerate(kinds)] for n in range(count)]


def clean_case(pick):
    kinds = pick.sample(["integer", *pick.choices(list(PLAIN), k=4)], 5)
    kinds = [kind for kind in kinds if kind == "integer" or pick.random() < 0.7] + ["word"]
    return Case(kinds, pick.sample(NAMES, len(kinds)),
                random_rows(pick, kinds, pick.choice([3, 10, 300]), False),
                pick.choice(["create", "table", "columns"]), header=pick.random() < 0.7,
                delimiter=pick.choice(",,;\t|"), quoting=pick.choice(["minimal", "minimal", "all"]),
                end=pick.choice(["\n", "\r\n"]), encoding=pick.choice(["utf-8", "utf-8-sig"]))


def messy_case(pick):
    kinds = pick.choices(list(KINDS), k=pick.randint(2, 6))
    case = Case(kinds, pick.sample(NAMES, len(kinds)),
                random_rows(pick, kinds, pick.choice([2, 4, 12, 50, 300]), pick.random() < 0.4),
                pick.choice(["create", "create", "table", "columns"]), header=pick.random() < 0.6,
                delimiter=pick.choice(",,;\t\t|"),
                quoting=pick.choice(["minimal"] * 4 + ["all", "none", "mysql", "apostrophes"]),
                end=pick.choice(["\n", "\n", "\r\n", "\r", "\n\n", "\r\r\n"]),
                encoding=pick.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16", "cp1250"]))
    if case.header:
        pad = case.delimiter * (len(kinds) - 1)
        case.title = pick.choice([(), (), (), ("Stock list",), ("Stock list" + pad, pad),
                                  ("# made by hand", "# twice"), ("By:" + pad + "me", "")])
        case.header_again = pick.random() < 0.1
        if case.target == "create" and pick.random() < 0.15:
            case.names[1:] = [str(2019 + i) for i in range(1, len(kinds))]
    return case


def is_ambiguous(case):
    """Whether the file is also the ordinary way to write another table, or cannot be written."""
    values = [value for row in case.rows for value in row if value]
    if case.quoting == "none" and any(
            case.delimiter in value or "\n" in value or (value[0] == '"' and case.delimiter != "\t")
            for value in values):
        return True

    # 3,12 between semicolons is how half of Europe writes a number.
    return case.target == "create" and case.delimiter == ";" and not {
        "tags", "rooms"}.isdisjoint(case.kinds)


def outcome(desk, case):
    """Returns "right", "warned" or "refused", and the story. A silent difference fails."""
    columns = ", ".join(f'"{name}" {KINDS[kind][0]}' for name, kind in zip(case.names, case.kinds))
    options = {"create": ["--create"], "table": [], "columns": ["--columns", ",".join(case.names)]}
    desk.conn.execute("DROP TABLE IF EXISTS t")
    if case.target != "create":
        desk.conn.execute(f"CREATE TABLE t ({columns})")
    content = case.content()
    result = subprocess.run(
        [desk.command, "load", desk.save(content), "-t", "t", "-q", "--json",
         *options[case.target]], env=desk.env, capture_output=True, timeout=120)
    story = f"{case.target} ({columns}): {content[:600]!r}\n{result.stderr.decode()}"
    if result.returncode != 0:
        assert result.returncode in (2, 4), story
        return "refused", story
    if b"warning:" in result.stderr:
        return "warned", story

    assert desk.rows() == list(map(tuple, case.rows)), story
    assert not case.header or [name for name, _ in desk.columns()] == case.names, story
    blank = case.end in ("\n\n", "\r\r\n")
    assert json.loads(result.stdout)["skipped"] == len(case.title) + blank * (
        len(case.title) + case.header + len(case.rows)), story
    return "right", story


@pytest.mark.seeds(6)
def test_any_file_gives_its_table_or_a_warning_or_a_refusal(desk, seed):
    pick = random.Random(seed)
    cases = [case for case in (messy_case(pick) for _ in range(FILES)) if not is_ambiguous(case)]
    counts = collections.Counter(outcome(desk, case)[0] for case in cases)
    assert counts["right"] >= len(cases) // 5, counts


@pytest.mark.seeds(3)
def test_an_ordinary_file_gives_its_table_without_a_word(desk, seed):
    pick = random.Random(seed)
    for _ in range(FILES):
        verdict, story = outcome(desk, clean_case(pick))
        assert verdict == "right", story
