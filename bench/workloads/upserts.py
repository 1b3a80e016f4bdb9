"""Upserts, against a staging table and INSERT ... ON CONFLICT."""

import random
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..data import LINEITEM, LINEITEM_LATER, LINEITEM_NAMES, Dataset, cached
from ..method import Bench, Workload
from ..trial import PG_HAUL, STOCK, Action, Session, Side, Trial, executing, stock
from .command_load import ALONE, TENTH, command

ORDER = 72
MB = 1e6
KEY = "orderkey, linenumber"
BY_COPY = "COPY ... ON_CONFLICT"
MOST_ROUNDS = 3
LARGE_ROWS = 10_000_000
FEW_ROWS = 1000


def _changed(bench: Bench, dataset: Dataset = LINEITEM) -> Path:
    """lineitem with another partkey in every tenth row."""
    def make(path: Path) -> None:
        with bench.file(dataset).open("rb") as source, path.open("wb") as target:
            target.writelines(line.replace(b",", b",1", 1) if number % 10 == 0 else line
                              for number, line in enumerate(source))

    return cached(f"lineitem-changed-{bench.scaled(dataset.rows)}", make)


def _shuffled(bench: Bench) -> Path:
    """The lines of _changed(), in random order."""
    def make(path: Path) -> None:
        with _changed(bench).open("rb") as source, path.open("wb") as target:
            lines = source.readlines()
            random.Random(1).shuffle(lines)
            target.writelines(lines)

    return cached(f"lineitem-shuffled-{bench.scaled(LINEITEM.rows)}", make)


def _by_hand(path: Path, columns: str, key: str) -> Action:
    """The baseline is the careful form, which also leaves unchanged rows alone."""
    names = [name for name in columns.split(", ") if name not in key.split(", ")]
    old, new = (", ".join(f"{table}.{name}" for name in names) for table in ("t", "excluded"))
    return lambda session: session.run(
        "psql", "-X", "-1", "-c", "CREATE TEMP TABLE staging (LIKE t)",
        "-c", f"\\copy staging FROM '{path}' (FORMAT csv)",
        "-c", f"INSERT INTO t TABLE staging ON CONFLICT ({key}) DO UPDATE SET "
              f"({', '.join(names)}) = ({new}) WHERE ({old}) IS DISTINCT FROM ({new})")


def _sides(path: Path, columns: str = LINEITEM_NAMES, key: str = KEY,
           fast: bool = True) -> list[Side]:
    ours = command(path, "--on-conflict", "update")
    copy = f"\\copy t FROM '{path}' (FORMAT csv, ON_CONFLICT 'update')"
    return [stock(_by_hand(path, columns, key)), Side(PG_HAUL, ours, fast=fast),
            Side(BY_COPY, lambda session: session.psql(copy), fast=fast), stock(ours, ALONE, STOCK)]


def _create(bench: Bench, dataset: Dataset = LINEITEM) -> Action:
    """Creates the table, and returns the action that gives it its old rows."""
    def refill(session: Session) -> None:
        session.sql(f"TRUNCATE t; {bench.copy_from(dataset)}")
        session.sql("VACUUM ANALYZE t")

    bench.create(dataset)
    bench.admin.sql(f"ALTER TABLE t ADD PRIMARY KEY ({KEY})")
    return refill


def _changing(name: str, delivery: Callable[[Bench], Path]) -> Callable[[Bench], object]:
    """A workload whose runs each start from a freshly loaded lineitem."""
    return lambda bench: bench.compare(Trial(
        f"upsert of lineitem, {name}", _sides(delivery(bench)), reset=_create(bench),
        digest_each_run=False, rounds=min(bench.options.rounds, MOST_ROUNDS)))


def unchanged(bench: Bench) -> None:
    """The table is loaded once. VACUUM clears the locks that the baseline leaves in its rows."""
    _create(bench)(bench.admin)
    case = bench.compare(Trial("upsert of lineitem, nothing changed", _sides(bench.file(LINEITEM)),
                               reset=executing("VACUUM (DISABLE_PAGE_SKIPPING) t"),
                               digest_each_run=False,
                               rounds=min(bench.options.rounds, MOST_ROUNDS)))
    for series in case.series if case else []:
        bench.figure(f"WAL with nothing changed, {series.side}", series.median("wal_bytes") / MB,
                     "MB", limit=None if series.side == STOCK else 1)


def few(bench: Bench) -> None:
    """Half of the rows are new, and the others change rows from all over the table."""
    rows, path = bench.scaled(LARGE_ROWS), bench.folder / "few.csv"
    old = random.Random(1).sample(range(1, rows + 1), min(FEW_ROWS // 2, rows))
    path.write_text("".join(f"{number},-1,changed\n{rows + 1 + index},0,new\n"
                            for index, number in enumerate(old)))
    bench.admin.sql(f"""CREATE TABLE t (id bigint PRIMARY KEY, amount int, note text);
                        INSERT INTO t SELECT n, 0, 'old' FROM generate_series(1, {rows}) AS n""")
    bench.admin.sql("VACUUM ANALYZE t")

    def restore(session: Session) -> None:
        session.sql(f"""DELETE FROM t WHERE id > {rows};
                        UPDATE t SET amount = 0, note = 'old' WHERE id = ANY (ARRAY{old})""")

    # So small an input need not take the fast path.
    bench.compare(Trial("upsert of 1,000 rows into ten million",
                        _sides(path, "id, amount, note", "id", fast=False), reset=restore,
                        digest_each_run=False))


def memory(bench: Bench) -> None:
    for name, dataset in (("", TENTH), (" at ten times the input", LINEITEM)):
        ours = replace(_sides(_changed(bench, dataset))[1], against="")
        if case := bench.compare(Trial(f"upsert's memory{name}", [ours], rounds=1,
                                       reset=_create(bench, dataset), digest=lambda session: 0)):
            series = case.side(PG_HAUL)
            bench.figure(f"the backend's private memory{name}", series.server_memory / MB, "MB")
            bench.figure(f"the command's memory{name}", series.client_memory / MB, "MB")


WORKLOADS = [
    Workload("command-upsert", "upserts of lineitem with a tenth of the rows changed",
             _changing("a tenth changed", _changed), [LINEITEM, _changed]),
    Workload("upsert-shuffled", "the same from a file in random order",
             _changing("a tenth changed, shuffled", _shuffled), [LINEITEM, _shuffled]),
    Workload("upsert-unchanged", "upserts of lineitem that change nothing, and their WAL",
             unchanged, [LINEITEM]),
    Workload("upsert-new", "upserts that double lineitem",
             _changing("every row new", lambda bench: bench.file(LINEITEM_LATER)),
             [LINEITEM, LINEITEM_LATER]),
    Workload("upsert-few", "upserts of a thousand rows into a table of ten million", few),
    Workload("upsert-memory", "the memory of an upsert, at one and ten times the input", memory,
             [TENTH, LINEITEM, _changed]),
]
