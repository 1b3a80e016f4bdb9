"""Random loads for the model-based test: a schema, a delivery, options, and another session.

The manual leaves the order of a merge open. So no delivery here has a result that depends on it.
"""

from dataclasses import dataclass, field, replace
from random import Random

from model_schema import (ACTIONS, KINDS, Child, Row, Schema, child_sql, insert_sql, missing_schema,
                          random_schema, trigger_sql)
from model_slices import NO_CONDITIONS, SLICES, WHOLE_TABLE, Slice

NAMED_FORMATS = ("csv", "jsonl", "parquet", "arrow")
FORMATS = (*NAMED_FORMATS, "csv", "jsonl", "text", "binary", "remote")
MODES = ("append", "append", "skip", "update", "update", "update", "sync", "sync", "sync",
         "replace", "replace", "replace", "truncate")
MERGES = ("skip", "update", "sync")
RETYPE = "ALTER TABLE t ALTER unit_price TYPE float8"  # a binary file would no longer fit
SPELLINGS = (str, str, str.upper, lambda name: name.title().replace("_", " "))


@dataclass
class File:
    name: str
    format: str
    fields: dict[str, str]  # what each column is called in the file
    rows: list[Row]  # in JSON Lines, a row may lack some of the columns


@dataclass
class Rival:
    """What another session does. The load waits for it, or else it is rolled back."""

    sql: list[str]
    after: Schema
    between_commits: bool = False  # it waits for the load's first commit instead
    late: str = ""  # if it begins while a gate holds up the load, the volatility of that gate
    brief: bool = False  # and commits before the load goes on

    @property
    def writes(self) -> bool:
        return self.sql[0].startswith(("INSERT", "UPDATE", "DELETE"))


@dataclass
class Case:
    schema: Schema
    mode: str
    key: str = "id"
    files: list[File] = field(default_factory=list)
    columns: str | None = None  # for --columns
    misnames: bool = False  # --columns has a name that the file lacks
    rejects: bool = False
    max_rejects: int | None = None
    min_rows: int = 0
    commit_every: int = 0
    jobs: int = 1
    dry_run: bool = False
    slice: Slice = WHOLE_TABLE
    max_deletes: int | None = None
    allow_empty: bool = False
    create_if_missing: bool = False
    names_key: bool = False  # --key is given even for the primary key
    once: bool = False
    recorded: int = 0  # how many of the first files were loaded on an earlier night
    min_files: int = 0
    rival: Rival | None = None

    @property
    def merges(self) -> bool:
        return self.mode in MERGES

    @property
    def updates(self) -> bool:
        return self.mode in ("update", "sync")

    @property
    def deletes(self) -> bool:
        """The delivery stands for all the rows, so those that it lacks go."""
        return self.mode in ("sync", "replace", "truncate")

    @property
    def new_files(self) -> list[File]:
        return self.files[self.recorded:]

    def options(self) -> list[str]:
        given = {"--table": self.schema.target, "--columns": self.columns,
                 "--on-conflict": self.merges and ("update" if self.updates else "skip"),
                 "--key": (self.names_key or self.key != "id") and self.key,
                 "--rejects": self.rejects and "rejected", "--max-rejects": self.max_rejects,
                 "--min-rows": self.min_rows, "--commit-every": self.commit_every,
                 "--jobs": self.jobs > 1 and self.jobs, "--where": self.slice.sql,
                 "--max-deletes": self.max_deletes is not None and f"{self.max_deletes}",
                 "--min-files": self.min_files}
        flags = {"--replace": self.mode == "replace", "--truncate": self.mode == "truncate",
                 "--delete-missing": self.mode == "sync", "--allow-empty": self.allow_empty,
                 "--create-if-missing": self.create_if_missing, "--once": self.once,
                 "--dry-run": self.dry_run}
        return [*(f"{name}={value}" for name, value in given.items() if value),
                *(name for name, is_given in flags.items() if is_given)]


class Generator:
    def __init__(self, seed: int, formats: tuple[str, ...], modes: tuple[str, ...]) -> None:
        self.random = Random(seed)
        mode = self.random.choice(modes)
        self.format = self.random.choice(formats)
        if self.format not in ("text", "binary") and self.chance(0.08):
            self.schema = missing_schema(merges=mode in MERGES)
        else:
            self.schema = random_schema(self.random, merges=mode in MERGES)
        if mode == "truncate" and self.chance(0.85):
            self.schema = replace(self.schema, child=None)
        self.case = Case(self.schema, mode, rejects=self.chance(0.6))
        self.formats = formats
        self.numbers = iter(range(100, 1000))
        self.has_duplicates = self.swaps_codes = False

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def choose_columns(self) -> list[str]:
        case, schema = self.case, self.schema
        if not schema.exists:
            return schema.columns
        matches = case.merges or (case.mode == "replace" and schema.child is not None)
        if matches and schema.unique_code == "UNIQUE" and self.chance(0.5):
            case.key = "code"
        optional = {"id": 0.5 if case.key == "code" or not matches else 0.08,
                    "code": 0.03 if case.key == "code" else 0.2, "unit_price": 0.2}
        if schema.id_type == "always" and case.key == "code":
            optional["id"] = 0.9
        elif schema.id_type == "plain":
            del optional["id"]
        return [name for name in schema.columns if not self.chance(optional.get(name, 0))]

    def new_row(self) -> Row:
        number = next(self.numbers)
        prices = [number, number, *[None] * self.schema.exists]  # NULLs alone would make text
        return {"id": number, "code": self.random.choice([f"n{number}"] * 3 + [f"N{number}", None]),
                "unit_price": self.random.choice(prices), "note": f"new {number}",
                "boss": None, "kind": self.random.choice([*KINDS, None])}

    def revised(self, old: Row) -> Row:
        """A row of the delivery that has the key of an old one."""
        row = dict(old)

        # Servers differ on whether a policy refuses an upsert that would change nothing.
        if self.chance(0.25) and not (row["note"] == "locked" and self.case.merges):
            return row
        row.update(note=f"revised {next(self.numbers)}", unit_price=self.random.choice([1, None]))
        # ON UPDATE RESTRICT forbids even an equal spelling of the first row's code.
        if row["code"] and self.chance(0.5) and (row["id"] > 1 or self.case.key == "code"):
            lowered = "lower" in self.schema.triggers
            row["code"] = row["code"].upper() if lowered else self.schema.respelled(row["code"])
        elif self.case.key == "id" and self.chance(0.3):
            row["code"] = f"r{next(self.numbers)}"
        return row

    def spoiled(self, row: Row) -> Row:
        """The row with something that the server refuses, or that a trigger drops."""
        if not self.schema.exists:
            return row
        flaws: list[Row] = [{"unit_price": -1}]
        flaws += [{"unit_price": "many"}] * (self.format != "binary")
        flaws += [{"kind": 9}] * (self.schema.kind_timing is not None)
        flaws += [{"boss": 99}] * (self.schema.boss_action is not None)
        flaws += [{"note": "veto"}] * ("veto" in self.schema.triggers)
        return {**row, **self.random.choice(flaws)}

    def choose_rows(self, columns: list[str]) -> list[Row]:
        case, schema, random = self.case, self.schema, self.random
        known = [self.revised(row) for position, row in enumerate(schema.rows)
                 if case.mode != "append" and self.chance(0.7 if position else 0.8)
                 and row[case.key] is not None]
        fresh = [self.new_row() for _ in range(random.randint(1, 5))]
        if len(known) > 1 and case.key == "id" and self.chance(0.4):
            self.swaps_codes = True
            known[-1]["code"], known[-2]["code"] = (schema.rows[row["id"] - 1]["code"]
                                                    for row in (known[-2], known[-1]))
            if None in (known[-1]["code"], known[-2]["code"]):
                known[-1]["code"] = known[-2]["code"] = None
        if schema.boss_action is not None:
            for row in known:
                row["boss"] = row["boss"] if case.merges and self.chance(0.8) else None
            bosses = [*fresh, *known, *schema.rows[1:2] * (case.mode == "sync")]
            for row in fresh[1:] * ("id" in columns):
                row["boss"] = random.choice(bosses)["id"]
        if "drop" in schema.triggers and self.format != "remote":
            fresh.append({**self.new_row(), "note": "drop"})
            if case.merges and known and not self.swaps_codes and self.chance(0.5):
                known[-1]["note"] = "drop"

        share = 0.25 if case.rejects else 0.02
        twin = fresh[0]
        fresh[1:] = [self.spoiled(row) if self.chance(share) and row["note"] != "drop" else row
                     for row in fresh[1:]]
        if case.mode != "skip":
            known[:-2] = [self.spoiled(row) if self.chance(share / 2) else row
                          for row in known[:-2]]
        rows = random.sample(known + fresh, len(known + fresh))
        return rows + self.clashes(twin, known)

    def clashes(self, twin: Row, known: list[Row]) -> list[Row]:
        """Rows for the end of the delivery, which share a unique value with another row."""
        case, share = self.case, 0.3 if self.case.rejects else 0.02
        rows = []
        if self.chance(0.3 if case.merges else share):
            again = {**self.new_row(), case.key: twin[case.key]}
            rows.append(self.spoiled(again) if case.merges and self.chance(share) else again)
        elif case.key == "id" and self.chance(share):
            rows.append({**self.new_row(), "code": twin["code"]})
        self.has_duplicates = bool(rows)
        untouched = [old for old in self.schema.rows if all(old["id"] != r["id"] for r in known)]
        share = 0.3 if case.mode == "sync" else share
        if untouched and case.key == "id" and case.mode != "replace" and self.chance(share):
            rows.append({**self.new_row(), "code": untouched[0]["code"]})
        return rows

    def file(self, name: str, form: str, columns: list[str], rows: list[Row]) -> File:
        spell = self.random.choice(SPELLINGS if form in NAMED_FORMATS and self.schema.exists
                                   else [str])
        order = self.random.sample(columns, len(columns))
        rows = [{column: row[column] for column in order} for row in rows]
        may_vary = form == "jsonl" and (self.case.rejects or self.schema.boss_action is None)
        for row in rows[1:] * may_vary:
            if self.chance(0.3):
                row.pop("unit_price", None)
            if self.schema.id_type != "plain" and row["note"].startswith("new") \
                    and self.schema.boss_action is None and self.chance(0.15):
                row.pop("id", None)
        return File(name, form, {column: spell(column) for column in order}, rows)

    def deliver(self, columns: list[str], rows: list[Row]) -> None:
        case = self.case
        named = [form for form in self.formats if form in NAMED_FORMATS]
        may_divide = len(rows) > 3 and (case.rejects or self.schema.boss_action is None)
        if self.format in named and may_divide and self.chance(0.25):
            # JSON Lines may have any column, and "update" merges files with other columns in turn.
            second = [form for form in named if not case.updates
                      or (form == "jsonl") == (self.format == "jsonl")]
            second = second if self.schema.exists else [self.format]  # types vary by format
            differs = case.mode == "sync" and self.format != "jsonl" and self.chance(0.15)
            others = [name for name in columns if name != "unit_price" or not differs]
            case.files = [self.file("a", self.format, columns, rows[:2]),
                          self.file("b", self.random.choice(second), others, rows[2:])]
            return
        case.files = [self.file("a", self.format, columns, rows)]
        fields = case.files[0].fields
        may_rename = self.format in named and self.schema.exists and rows
        if self.format in ("text", "binary"):
            case.columns = ",".join(fields)
        elif may_rename and self.chance(0.15):
            fields["note"] = "remark"
            case.misnames = self.chance(0.3)
            case.columns = ",".join(f'"{field}{"s" * (case.misnames and name == "note")}"={name}'
                                    for name, field in fields.items())
        elif may_rename and self.chance(0.05):
            fields["stray"] = "stray"
            for row in case.files[0].rows[-1 if self.format == "jsonl" else 0:]:
                row["stray"] = "value"

    def choose_options(self) -> None:
        case = self.case
        case.dry_run = self.chance(0.06)
        case.jobs = 2 if self.chance(0.15) else 1
        case.max_rejects = 2 if case.rejects and self.chance(0.1) else None
        if case.mode not in ("skip", "update") and not (case.merges and self.has_duplicates) \
                and not case.allow_empty and self.chance(0.1):
            case.min_rows = 3
        elif case.rejects and case.max_rejects is None and case.mode in ("append", "skip") \
                and self.format != "remote" and self.schema.boss_action is None \
                and not self.has_duplicates and self.chance(0.5):
            case.commit_every = 2

    def choose_nightly_options(self) -> None:
        case, random = self.case, self.random
        if case.mode == "sync":
            case.slice = random.choice(NO_CONDITIONS if self.chance(0.04)
                                       else SLICES if self.chance(0.6) else [WHOLE_TABLE])
            case.max_deletes = random.choice([0, 1, 1, 2]) if self.chance(0.25) else None
        case.create_if_missing = not self.schema.exists or self.chance(0.1)
        case.names_key = case.create_if_missing and case.merges and self.chance(0.9)
        if self.format != "remote" and not case.commit_every:
            case.once = self.chance(0.4 if len(case.files) > 1 else 0.08)
            if case.once and self.schema.exists and not case.min_rows:
                case.recorded = random.randint(0, len(case.files))
            if self.chance(0.5 if case.once else 0.03):
                case.min_files = random.randint(1, len(case.files))

    def migrations(self) -> list[Rival]:
        schema = self.schema
        rivals = [Rival(["ALTER TABLE t ALTER unit_price SET DEFAULT 9"],
                        replace(schema, price_default=9)),
                  *[Rival([RETYPE], schema)] * (2 if self.format != "binary" else 0)]
        if "lower" not in schema.triggers:
            rivals.append(Rival(trigger_sql("lower"),
                                replace(schema, triggers=schema.triggers | {"lower"})))
        if schema.child is None and schema.has_primary_key \
                and self.case.mode in ("replace", "sync"):
            child = Child("id", self.random.choice(ACTIONS[2:]), "NO ACTION", (1,))
            rivals += [Rival(child_sql(schema, child), replace(schema, child=child))] * 4
        if (schema.shape, schema.child, schema.boss_action, schema.kind_timing) == (
                "plain", None, None, None) and self.format != "binary":
            rivals.append(Rival(
                ["ALTER TABLE t RENAME TO t_before",
                 "CREATE TABLE t (LIKE t_before INCLUDING ALL)", RETYPE],
                replace(schema, rows=[], triggers=frozenset(), row_security=False)))
        return rivals

    def writers(self, rows: list[Row]) -> list[Rival]:
        """Sessions that write one row. The first old row is left alone, as others refer to it."""
        schema = self.schema
        others, old = schema.rows[:-1], schema.rows[-1]
        if schema.boss_action or old["note"] != "old" or self.swaps_codes:
            return []
        theirs = {**old, "note": "theirs"}
        delete = f"DELETE FROM t WHERE id = {old['id']}"
        rivals = [Rival([delete], replace(schema, rows=others)),
                  Rival([f"UPDATE t SET note = 'theirs' WHERE id = {old['id']}"],
                        replace(schema, rows=[*others, theirs])),
                  *[Rival([delete, *insert_sql(schema, "t", [theirs])],
                          replace(schema, rows=[*others, theirs]))] * 2]
        if not self.has_duplicates and schema.unique_code != "UNIQUE INITIALLY DEFERRED":
            added = [{**row, "unit_price": 0, "kind": 1, "note": "theirs"} for row in rows
                     if (row["code"], row["unit_price"]) == (f"n{row['id']}", row["id"])
                     and row["kind"] != 9 and row["note"].startswith("new")][:1]
            rivals += [Rival(insert_sql(schema, "t", added),
                             replace(schema, rows=schema.rows + added))] * len(added)
        return rivals

    def generate(self) -> Case:
        columns = self.choose_columns()
        rows = self.choose_rows(columns)
        if self.case.deletes and self.format == "csv" and self.schema.exists and self.chance(0.1):
            rows = []
        self.case.allow_empty = self.case.deletes and self.chance(0.1 if rows else 0.6)
        self.deliver(columns, rows)
        self.choose_options()
        self.choose_nightly_options()
        if self.schema.shape == "view" or not self.schema.exists:
            return self.case
        if self.case.commit_every and not self.case.dry_run and self.format != "binary" \
                and self.chance(0.5):
            self.case.rival = Rival([RETYPE], self.schema, between_commits=True)
        elif self.chance(0.35):
            writers = self.writers(rows) if self.chance(0.6) else []
            self.case.rival = self.random.choice(writers or self.migrations())
        return self.case


def random_case(seed: int, has_arrow: bool, modes: tuple[str, ...] = MODES) -> Case:
    formats = tuple(form for form in FORMATS if has_arrow or form not in ("parquet", "arrow"))
    return Generator(seed, formats, modes).generate()
