"""The conditions that the model-based test gives to --where, each in SQL and in Python."""

from collections.abc import Callable
from dataclasses import dataclass

from model_schema import KINDS, Row


@dataclass(frozen=True)
class Slice:
    sql: str | None
    holds: Callable[[Row, list[Row]], object]  # for one row, given all the table's rows
    is_condition: bool = True

    def of(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self.holds(row, rows)]


def below_top_price(row: Row, rows: list[Row]) -> bool:
    return row["unit_price"] is not None and any(
        row["unit_price"] < (other["unit_price"] or 0) for other in rows)


WHOLE_TABLE = Slice(None, lambda row, rows: True)
SLICES = (
    Slice("id > 1", lambda row, rows: row["id"] > 1),
    Slice("id <> 2 -- all but one", lambda row, rows: row["id"] != 2),
    Slice("nullif(id, 2) > 0", lambda row, rows: row["id"] != 2),
    Slice("id = 2 OR id = 4", lambda row, rows: row["id"] in (2, 4)),
    Slice("id NOT IN (SELECT id FROM kinds)", lambda row, rows: row["id"] not in KINDS),
    Slice("note NOT IN ('theirs', 'it''s); $1 %s')", lambda row, rows: row["note"] != "theirs"),
    Slice("unit_price < (SELECT max(unit_price) FROM t)", below_top_price))
NO_CONDITIONS = tuple(Slice(sql, WHOLE_TABLE.holds, is_condition=False) for sql in (
    "id = 2) OR (true", "true; DELETE FROM kinds", "id > 1 ORDER BY id"))
