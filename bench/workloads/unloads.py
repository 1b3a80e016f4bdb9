"""COPY TO, and the matrix of formats and widths, which leaves storage out in both directions."""

from functools import partial
from itertools import product
from statistics import geometric_mean

from harness.plugins import outside_text

from ..data import EVENTS, LINEITEM, Dataset, ones
from ..method import Bench, Workload
from ..trial import (PG_HAUL, Action, Session, Side, Trial, both, copying, file_digest,
                     table_digest)

ORDER = 30
MATRIX = {(columns, name): ones(columns, name)
          for columns, name in product((1, 10), ("text", "binary"))}


def fill(bench: Bench, dataset: Dataset) -> None:
    """Makes the unlogged table t, with nothing left for the first reader to tidy."""
    bench.create(dataset, "UNLOGGED")
    bench.admin.copy(bench.copy_from(dataset))
    bench.admin.sql("VACUUM t")


def to_null(options: str) -> Action:
    return copying(f"COPY t TO '/dev/null' ({options})")


def output_digest(bench: Bench, options: str) -> Action:
    """What went to /dev/null cannot be read back, so this writes it again."""
    def digest(session: Session) -> str:
        session.sql(f"COPY t TO PROGRAM 'cksum > {bench.folder}/sum' ({options})")
        return (bench.folder / "sum").read_text()

    return digest


def input_digest(bench: Bench, dataset: Dataset) -> Action:
    """What went into the black hole cannot be read back, so this loads it again."""
    def digest(session: Session) -> object:
        bench.create(dataset, "UNLOGGED", "kept")
        session.sql(bench.copy_from(dataset, "kept"))
        found = table_digest("kept")(session)
        session.sql("DROP TABLE kept")
        return found

    return digest


def matrix(bench: Bench) -> None:
    cases = []
    for (columns, format_name), dataset in MATRIX.items():
        name = f"matrix, {columns} int, {format_name}"
        if bench.wanted(f"{name}, to"):
            fill(bench, dataset)
            cases.append(bench.compare(Trial(
                f"{name}, to", both(to_null(dataset.options)), reset=lambda _: None,
                digest=output_digest(bench, dataset.options), digest_each_run=False)))
        bench.admin.sql("DROP TABLE IF EXISTS t; "
                        f"CREATE TABLE t ({dataset.columns}) USING haul_blackhole")
        cases.append(bench.compare(Trial(
            f"{name}, from", both(copying(bench.copy_from(dataset))), reset=lambda _: None,
            digest=input_digest(bench, dataset), digest_each_run=False,
            inputs=[bench.file(dataset)])))
    speed_ups = [ratio for case in cases if case and len(case.series) == 2
                 and (ratio := case.speed_up(PG_HAUL))]
    if len(speed_ups) == 2 * len(MATRIX):
        bench.figure("geometric mean", geometric_mean(speed_ups), "times")


def unload(bench: Bench, dataset: Dataset, psql: bool = False) -> None:
    fill(bench, dataset)
    path = bench.folder / "out.csv"
    statement = f"COPY t TO '{path}' (FORMAT csv)"
    run = (lambda session: session.psql(f"\\{statement}")) if psql else copying(statement)
    bench.compare(Trial(
        f"{dataset.shape} to CSV" + ", psql" * psql, both(run), digest=file_digest(path),
        reset=lambda _: path.unlink(missing_ok=True)))


def text_plugin(bench: Bench) -> None:
    """Both sides are pg_haul. Its text format is built in for one, and a plug-in for the other."""
    dataset = MATRIX[10, "text"]
    path = bench.folder / "out"

    def sides(statement: str) -> list[Side]:
        return [Side("built in", copying(f"{statement} (FORMAT text)"), against=""),
                Side("plug-in", copying(f"{statement} (FORMAT 'outside_text')"),
                     against="built in")]

    with outside_text(bench.installation):
        bench.create(dataset, "UNLOGGED")
        bench.compare(Trial("10 int, text, from", sides(f"COPY t FROM '{bench.file(dataset)}'")))
        fill(bench, dataset)
        bench.compare(Trial("10 int, text, to", sides(f"COPY t TO '{path}'"),
                            reset=lambda _: path.unlink(missing_ok=True), digest=file_digest(path)))


WORKLOADS = [
    Workload("matrix", "1 and 10 integers, text and binary, to /dev/null and into a black hole",
             matrix, list(MATRIX.values())),
    Workload("text-plugin", "the text format as an outside plug-in, against the built-in one",
             text_plugin, [MATRIX[10, "text"]]),
    Workload("unload-lineitem", "lineitem to a CSV file",
             partial(unload, dataset=LINEITEM), [LINEITEM]),
    Workload("unload-events", "events to a CSV file",
             partial(unload, dataset=EVENTS), [EVENTS]),
    Workload("unload-psql", "lineitem through psql's \\copy",
             partial(unload, dataset=LINEITEM, psql=True), [LINEITEM]),
]
