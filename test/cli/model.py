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

# Words that tell the warnings of a sync apart.
OUTSIDE_SLICE, NOT_DELETED = "outside the slice", "not deleting"


class Refusal(Exception):
    """The load must change nothing, and end with one of these statuses."""

    def __init__(self, why: str, *statuses: int) -> None:
        super().__init__(why)
        self.statuses = set(statuses)


def statuses_of(refusals: list[Refusal]) -> set[int]:
    return {status for refusal in refusals for status in refusal.statuses}


def refuse_if_any(refusals: list[Refusal], *more_statuses: int) -> None:
    if refusals:
        raise Refusal("; ".join(map(str, refusals)), *statuses_of(refusals), *more_statuses)


class BadRow(Exception):
    pass


@dataclass
class Result:
    rows: list[Row]
    child: list[Any]
    rejected: set[Place] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    warnings: dict[str, bool] = field(default_factory=dict)  # whether one must have these words
    may_refuse: set[int] = field(default_factory=set)  # statuses that the manual allows instead


class Table:
    """The table and its child, as one load changes them."""

    def __init__(self, schema: Schema, rows: list[Row]) -> None:
        self.schema = schema
        self.rows = list(rows)
        self.child = list(schema.child.values) if schema.child else []
        self.next_id = FIRST_NUMBER
        self.delivered: list[Row] = []  # those of the rows that the load has added or matched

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

    def drops(self, row: Row) -> bool:
        return row["note"] == "drop" and "drop" in self.schema.triggers

    def insert(self, given: Row) -> str:
        row = self.with_defaults(given)
        if self.drops(row):
            return "skipped"
        self.check(row, self.rows)
        self.rows.append(row)
        self.delivered.append(row)
        return "inserted"

    def update(self, old: Row, given: Row) -> str:
        row, child = {**old, **given}, self.schema.child
        if self.drops(row) or row == old:
            self.delivered.append(old)
            return "skipped" if self.drops(row) else "unchanged"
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
        self.delivered.append(row)
        return "updated"


class Load:
    def __init__(self, case: Case, schema: Schema, row_limit: int | None) -> None:
        self.case, self.schema = case, schema
        self.in_place = case.mode == "replace" and schema.is_referred_to and schema.shape != "view"
        # A row that is kept may refer to one that is deleted, which the server refuses first.
        self.statuses_for_kept_row = [REFUSED, *[DATA] * (schema.boss_action is not None)]
        self.delivery = dict([((number, position), row) for number, file in enumerate(case.files)
                              for position, row in enumerate(file.rows)
                              if number >= case.recorded][:row_limit])

    def misuses(self) -> list[Refusal]:
        """All that the options and the list of files show to be wrong."""
        case = self.case
        return [refusal for holds, refusal in [
            (case.create_if_missing and case.merges and not case.names_key and case.key == "id",
             Refusal("a table that may be new needs --key", USAGE)),
            (len(case.new_files) < case.min_files, Refusal("too few files are new", REFUSED)),
            (case.deletes and case.recorded and case.new_files,
             Refusal("only a part of the delivery is new", REFUSED))] if holds]

    def refusals(self) -> list[Refusal]:
        """All else that is wrong before any row is read."""
        case, schema = self.case, self.schema
        lacks_key = any(case.key not in file.fields for file in case.files)
        sets_id = any("id" in file.fields for file in case.files)
        return [refusal for holds, refusal in [
            (not case.slice.is_condition, Refusal("--where is not one condition", USAGE)),
            (case.mode == "sync" and len({frozenset(file.fields) for file in case.files}) > 1,
             Refusal("the files of a sync differ in their columns", REFUSED)),
            (case.misnames, Refusal("--columns names a field that the file lacks", USAGE)),
            (any("stray" in file.fields and file.format == "csv" for file in case.files),
             Refusal("a header names no column", DATA)),
            (lacks_key and (case.merges or self.in_place), Refusal("the file lacks the key", DATA)),
            (schema.row_security and not case.merges and not self.in_place,
             Refusal("row security rules out COPY, and keeps an old row", FAILED, REFUSED)),
            (schema.id_type == "always" and case.key != "id" and sets_id
             and (case.updates or self.in_place),
             Refusal("no update may set an identity that is generated always", FAILED)),
            (case.deletes and schema.heir_rows,
             Refusal("a child by inheritance has rows", REFUSED)),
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

    def apply(self, kept: list[Row]) -> tuple[Table, dict[Place, str]]:
        """Tries the rows again without those that the checks at the end refuse, until none is."""
        bad = {place for place, row in self.delivery.items() if self.unreadable(row)}
        while True:
            table = Table(self.schema, kept)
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
            (counts["loaded"] < max(case.min_rows, case.deletes and not case.allow_empty),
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

    def result(self, kept: list[Row]) -> tuple[Table, Result]:
        """Loads the delivery into a table that has only these of its old rows."""
        table, fates = self.apply(kept)
        counts = Counter(fates.values())
        counts["read"] = len(fates)
        counts["loaded"] = counts["inserted"] + counts["updated"] + counts["unchanged"]
        counts["deleted"] = len(self.schema.rows) + counts["inserted"] - len(table.rows)
        counts["files"], counts["files_loaded_before"] = (len(self.case.new_files),
                                                          self.case.recorded)
        rejected = {place for place, fate in fates.items() if fate == "rejected"}
        return table, Result(table.rows, table.child, rejected, counts)

    def load(self) -> Result:
        table, result = self.result([] if self.case.deletes else self.schema.rows)
        refuse_if_any(self.misuses() + self.refusals() + self.safeguards(table, result.counts))
        return result

    def run(self) -> Result:
        if self.case.new_files:
            return self.load()

        # A run that has nothing to load need not look at the table.
        _, result = self.result(self.schema.rows)
        result.may_refuse = statuses_of(self.refusals())
        refuse_if_any(self.misuses(), *result.may_refuse)
        return result


class Sync(Load):
    """A merge that first deletes the rows of its slice whose key the delivery lacks."""

    def __init__(self, case: Case, schema: Schema, row_limit: int | None) -> None:
        super().__init__(case, schema, row_limit)
        self.before = Table(schema, schema.rows)
        keys = [{case.key: row.get(case.key)} for row in self.delivery.values()]
        self.missing = [old for old in case.slice.of(schema.rows)
                        if not self.before.find(keys, case.key, old[case.key])]
        self.kept = [old for old in schema.rows if old not in self.missing]
        self.deletes_last = bool(self.references(self.kept, []))
        self.dropped = [row for row in self.delivery.values() if self.before.drops(row)]

    def references(self, rows: list[Row], child_values: list[Any]) -> list[Refusal]:
        """A refusal for each of these rows, and of the child's, that refers to a missing one."""
        schema, child = self.schema, self.schema.child
        references = [("id", row["boss"], schema.boss_action) for row in rows]
        if child:
            references += [(child.column, value, child.on_delete) for value in child_values]
        return [Refusal("a missing row is referred to",
                        DATA if action in ("NO ACTION", "RESTRICT") else REFUSED)
                for column, value, action in references
                if self.before.find(self.missing, column, value)]

    def obstacles(self, table: Table) -> list[Refusal]:
        """All that forbids a sync whose merge gives that table."""
        case, before = self.case, self.before
        notes = {old["note"] for old in self.missing}
        staying = [row for row in table.rows if row not in self.missing]
        return self.references(staying, before.child) + [Refusal(why, REFUSED) for holds, why in [
            (case.max_deletes is not None and len(self.missing) > case.max_deletes,
             "too many rows are missing"),
            (notes & {"keep", "locked"}, "a trigger or a policy keeps a missing row"),
            (table.child != before.child, "an ON UPDATE action changes the child"),
            (self.deletes_last and self.schema.triggers - {"keep"},
             "a trigger may have matched a missing row"),
            (any(self.deletes_last or not self.dropped or before.find(self.missing, "code", code)
                 for code in self.changed_keys()), "a trigger changes a key")] if holds]

    def changed_keys(self) -> list[str]:
        """The keys that a trigger gives to rows in place of their own."""
        before = self.before
        return [before.lowered(row)["code"] for row in self.delivery.values()
                if self.case.key == "code" and row.get("code") and not before.drops(row)
                and not before.same("code", row["code"], before.lowered(row)["code"])]

    def doubts(self) -> set[int]:
        """A changed key may stop the load even if it would cost the table no row."""
        return {REFUSED} if self.changed_keys() else set()

    def load(self) -> Result:
        case, refusals = self.case, self.misuses() + self.refusals()
        table, result = self.result(self.schema.rows if self.deletes_last else self.kept)
        if result.rejected:
            return self.load_without_deleting(refusals)

        result.rows = [row for row in table.rows if row not in self.missing]
        result.counts["deleted"] = len(self.missing)
        in_slice = case.slice.of(result.rows)
        if self.missing and not in_slice and not case.allow_empty:
            refusals.append(Refusal("the slice ends up empty", REFUSED))
        refuse_if_any(refusals + self.obstacles(table) + self.safeguards(table, result.counts),
                      *self.doubts())
        result.may_refuse = self.doubts()
        outside = any(row not in in_slice and row[case.key] is not None for row in table.delivered)
        result.warnings = {OUTSIDE_SLICE: outside, NOT_DELETED: False}
        return result

    def load_without_deleting(self, refusals: list[Refusal]) -> Result:
        table, result = self.result(self.schema.rows)
        if not result.rejected:
            refusals.append(Refusal("a delivered row refers to a missing one", DATA, REFUSED))
        result.may_refuse = statuses_of(self.obstacles(table)) | self.doubts()
        refuse_if_any(refusals + self.safeguards(table, result.counts), *result.may_refuse)
        if self.missing:
            result.warnings = {NOT_DELETED: True}
        return result


def predict(case: Case, schema: Schema, row_limit: int | None = None) -> Result:
    """What loading the delivery, or its first rows, into that schema gives. Raises Refusal."""
    return (Sync if case.mode == "sync" else Load)(case, schema, row_limit).run()


def names_to_warn_of(case: Case) -> set[str]:
    """The columns that a file with names lacks, and the fields that are dropped from it."""
    named = [file for file in case.new_files
             if file.format in NAMED_FORMATS and case.columns is None]
    return ({name for file in named for name in ("code", "unit_price") if name not in file.fields}
            | {"stray" for file in named if "stray" in file.fields and file.format != "jsonl"})


def upserts_by_copy(case: Case, schema: Schema, result: Result) -> bool:
    """Whether a load with that result uses COPY ... ON_CONFLICT, if no other session writes."""
    if case.mode not in ("skip", "update") or not case.new_files:
        return False
    first = case.new_files[0]
    json_rows = [row for file in case.new_files if file.format == "jsonl" for row in file.rows]
    wanted = set(first.fields if case.columns else schema.columns + ["seen"] * schema.has_extras)
    return not (case.commit_every or first.format == "remote" or not schema.exists
                or any(list(file.fields) != list(first.fields) for file in case.new_files)
                or any(wanted - set(row) for row in json_rows)
                or "id" not in first.fields
                or schema.triggers or schema.row_security
                or result.rejected)


def predict_before_writer(case: Case, after: Schema) -> Result | None:
    """What the load gives if another session's writes count as later than the load.

    That is allowed only if the load leaves alone all the rows that the session changes.
    """
    result, before = predict(case, case.schema), case.schema.rows
    removed = [row for row in before if row not in after.rows]
    if not removed or any(row not in result.rows for row in removed):
        return None
    result.rows = ([row for row in result.rows if row not in removed]
                   + [row for row in after.rows if row not in before])
    return result
