"""What the manual says that a load does, worked out on lists of rows.

Nothing here asks the server or the command. Where the manual refers to the server, as for
constraints, triggers and INSERT ... ON CONFLICT, this follows PostgreSQL's documentation.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from model_cases import NAMED_FORMATS, Case
from model_schema import FIRST_NUMBER, KINDS, Row, Schema
from sites import DATA, FAILED, REFUSED, USAGE

Place = tuple[int, int]  # which file, and which of its rows


class Refusal(Exception):
    """The load must change nothing, and end with one of these statuses."""

    def __init__(self, why: str, *statuses: int) -> None:
        super().__init__(why)
        self.statuses = set(statuses)


class BadRow(Exception):
    pass


@dataclass
class Result:
    rows: list[Row]
    child: list[Any]
    rejected: set[Place] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)


class Table:
    """The table and its child, as one load changes them."""

    def __init__(self, schema: Schema, rows: list[Row]) -> None:
        self.schema = schema
        self.rows = list(rows)
        self.child = list(schema.child.values) if schema.child else []
        self.next_id = FIRST_NUMBER

    def same(self, column: str, one: Any, other: Any) -> bool:
        canonical = self.schema.canonical
        return one is not None and canonical(column, one) == canonical(column, other)

    def find(self, rows: list[Row], column: str, value: Any) -> Row | None:
        return next((row for row in rows if self.same(column, value, row[column])), None)

    def with_defaults(self, given: Row) -> Row:
        self.next_id += 1
        return {"id": None if self.schema.id_type == "plain" else self.next_id, "code": None,
                "unit_price": self.schema.price_default, "boss": None, "kind": None, **given}

    def lowered(self, row: Row) -> Row:
        if "lower" in self.schema.triggers and row.get("code"):
            return {**row, "code": row["code"].lower()}
        return row

    def check(self, row: Row, others: list[Row]) -> None:
        """Raises BadRow for all that one row shows. See faulty_at_end() for the rest."""
        schema = self.schema
        if (row["unit_price"] or 0) < 0 or row["kind"] not in (*KINDS, None):
            raise BadRow
        if row["note"] == "veto" and "veto" in schema.triggers:
            raise BadRow
        if schema.has_primary_key and self.find(others, "id", row["id"]):
            raise BadRow
        if schema.unique_code == "UNIQUE" and self.find(others, "code", row["code"]):
            raise BadRow

    def insert(self, given: Row) -> str:
        row = self.with_defaults(given)
        if row["note"] == "drop" and "drop" in self.schema.triggers:
            return "skipped"
        self.check(row, self.rows)
        self.rows.append(row)
        return "inserted"

    def update(self, old: Row, given: Row) -> str:
        row, child = {**old, **given}, self.schema.child
        if row == old:
            return "unchanged"
        if self.schema.row_security and old["note"] == "locked":
            raise BadRow
        self.check(row, [other for other in self.rows if other is not old])
        if child and not self.same(child.column, old[child.column], row[child.column]):
            refers = [self.same(child.column, value, old[child.column]) for value in self.child]
            if any(refers) and child.on_update in ("NO ACTION", "RESTRICT"):
                raise BadRow
            becomes = row[child.column] if child.on_update == "CASCADE" else None
            self.child = [becomes if hit else value for hit, value in zip(refers, self.child)]
        self.rows = [row if other is old else other for other in self.rows]
        return "updated"


class Load:
    def __init__(self, case: Case, schema: Schema, row_limit: int | None) -> None:
        self.case, self.schema = case, schema
        self.in_place = case.mode == "replace" and schema.is_referred_to and schema.shape != "view"
        # A row that is kept may refer to one that is deleted, which the server refuses first.
        self.statuses_for_kept_row = [REFUSED, *[DATA] * (schema.boss_action is not None)]
        self.delivery = dict([((number, position), row) for number, file in enumerate(case.files)
                              for position, row in enumerate(file.rows)][:row_limit])

    def refusals(self) -> list[Refusal]:
        """All that is wrong before any row is read."""
        case, schema = self.case, self.schema
        empties = case.mode in ("replace", "truncate")
        lacks_key = any(case.key not in file.fields for file in case.files)
        sets_id = any("id" in file.fields for file in case.files)
        return [refusal for holds, refusal in [
            (case.misnames, Refusal("--columns names a field that the file lacks", USAGE)),
            (any("stray" in file.fields and file.format == "csv" for file in case.files),
             Refusal("a header names no column", DATA)),
            (lacks_key and (case.merges or self.in_place), Refusal("the file lacks the key", DATA)),
            (schema.row_security and not case.merges and not self.in_place,
             Refusal("row security rules out COPY, and keeps an old row", FAILED, REFUSED)),
            (schema.id_type == "always" and case.key != "id" and sets_id
             and (case.mode == "update" or self.in_place),
             Refusal("no update may set an identity that is generated always", FAILED)),
            (empties and schema.heir_rows, Refusal("a child by inheritance has rows", REFUSED)),
            (case.mode == "truncate" and (schema.is_referred_to or schema.shape == "view"),
             Refusal("the server refuses TRUNCATE", FAILED)),
            (case.mode == "replace" and schema.shape == "view" and schema.child
             and any(schema.child.values),
             Refusal("rows behind the view are referred to", DATA, REFUSED)),
            (case.mode == "replace" and not self.in_place and "keep" in schema.triggers,
             Refusal("a trigger keeps an old row", *self.statuses_for_kept_row))] if holds]

    def unreadable(self, row: Row) -> bool:
        keyless = (self.case.merges or self.in_place) and self.case.key == "id" and "id" not in row
        stray = "stray" in row and self.case.files[0].format == "jsonl"
        return isinstance(row.get("unit_price"), str) or keyless or stray

    def merge(self, table: Table, rows: dict[Place, Row]) -> dict[Place, str]:
        """Of the rows of one key, the last good one wins."""
        key, fates = self.case.key, dict[Place, str]()
        for place, row in rows.items():
            group = [other for other in rows if other == place
                     or table.same(key, row.get(key), rows[other].get(key))]
            won = False
            for member in reversed(group) if group[0] == place else ():
                old = table.find(table.rows, key, row.get(key))
                try:
                    fates[member] = ("skipped" if won or (old and self.case.mode == "skip")
                                     else table.update(old, rows[member]) if old
                                     else table.insert(rows[member]))
                    won = True
                except BadRow:
                    fates[member] = "rejected"
        return fates

    def add(self, table: Table, rows: dict[Place, Row]) -> dict[Place, str]:
        """Adds rows in order. In place, a row takes over what it lacks from the old one."""
        key, fates = self.case.key, dict[Place, str]()
        for place, row in rows.items():
            spelled = self.delivery[place].get(key)
            old = table.find(self.schema.rows, key, spelled) if self.in_place else None
            try:
                fate = table.insert({**(old or {}), **row})
                fates[place] = fate if not old else \
                    "unchanged" if table.rows[-1] == old else "updated"
            except BadRow:
                fates[place] = "rejected"
        return fates

    def faulty_at_end(self, table: Table, written: dict[Place, Row]) -> set[Place]:
        """The last row whose code is not unique or, failing that, those whose boss is missing."""
        orphans = {place for place, row in written.items()
                   if row.get("boss") and not table.find(table.rows, "id", row["boss"])}
        doubles = [place for place, row in written.items() if self.schema.unique_code and sum(
            table.same("code", row.get("code"), other["code"]) for other in table.rows) > 1]
        return set(doubles[-1:]) or orphans

    def apply(self) -> tuple[Table, dict[Place, str]]:
        """Tries the rows again without those that the checks at the end refuse, until none is."""
        bad = {place for place, row in self.delivery.items() if self.unreadable(row)}
        while True:
            empties = self.case.mode in ("replace", "truncate")
            table = Table(self.schema, [] if empties else self.schema.rows)
            rows = {place: table.lowered({name: row[name] for name in row if name != "stray"})
                    for place, row in self.delivery.items() if place not in bad}
            fates = (self.merge if self.case.merges else self.add)(table, rows)
            faulty = self.faulty_at_end(table, {place: row for place, row in rows.items()
                                                if fates[place] not in ("skipped", "rejected")})
            if not faulty:
                return table, fates | dict.fromkeys(bad, "rejected")
            bad |= faulty

    def safeguards(self, table: Table, counts: Counter[str]) -> list[Refusal]:
        case, schema, child = self.case, self.schema, self.schema.child
        most = 0 if not case.rejects else case.max_rejects or len(self.delivery)
        spelled = [{case.key: row.get(case.key)} for row in self.delivery.values()]
        gone = [old for old in schema.rows if not table.find(table.rows, case.key, old[case.key])
                or not table.find(spelled, case.key, old[case.key])]
        comes_back = any(table.find(table.rows, case.key, old[case.key]) for old in gone)
        lacks_a_column = schema.has_extras or any(set(schema.columns) - set(row)
                                                  for row in self.delivery.values())
        referred = [table.find(schema.rows, child.column, value)
                    for value in child.values] if child and self.in_place else []
        return [refusal for holds, refusal in [
            (counts["rejected"] > most, Refusal("too many rows are bad", DATA)),
            (counts["loaded"] < max(case.min_rows, case.mode in ("replace", "truncate")),
             Refusal("too few rows are good", REFUSED)),
            (self.in_place and schema.row_security and schema.rows[-1] not in table.rows,
             Refusal("a policy forbids deleting or updating an old row", REFUSED)),
            (self.in_place and comes_back and lacks_a_column,
             Refusal("a row that is deleted and inserted would lose values", REFUSED)),
            (self.in_place and any(old["note"] == "keep" for old in gone),
             Refusal("a trigger keeps an old row", *self.statuses_for_kept_row)),
            (child and any(old in gone or not table.same(
                child.column, old[child.column],
                (table.find(table.rows, case.key, old[case.key]) or {})[child.column])
                for old in referred if old),
             Refusal("a row that is referred to would go or change", DATA, REFUSED))] if holds]

    def run(self) -> Result:
        table, fates = self.apply()
        counts = Counter(fates.values())
        counts["read"] = len(fates)
        counts["loaded"] = counts["inserted"] + counts["updated"] + counts["unchanged"]
        counts["deleted"] = len(self.schema.rows) + counts["inserted"] - len(table.rows)
        if refusals := self.refusals() + self.safeguards(table, counts):
            raise Refusal("; ".join(map(str, refusals)),
                          *(status for refusal in refusals for status in refusal.statuses))
        return Result(table.rows, table.child,
                      {place for place, fate in fates.items() if fate == "rejected"}, counts)


def predict(case: Case, schema: Schema, row_limit: int | None = None) -> Result:
    """What loading the delivery, or its first rows, into that schema gives. Raises Refusal."""
    return Load(case, schema, row_limit).run()


def names_to_warn_of(case: Case) -> set[str]:
    """The columns that a file with names lacks, and the fields that are dropped from it."""
    named = [file for file in case.files if file.format in NAMED_FORMATS and case.columns is None]
    return ({name for file in named for name in ("code", "unit_price") if name not in file.fields}
            | {"stray" for file in named if "stray" in file.fields and file.format != "jsonl"})
