"""pg_haul dump, against psql's \\copy on a stock server. Only the command syncs its file."""

from ..data import LINEITEM
from ..method import Bench, Workload
from ..trial import PG_HAUL, Session, Side, Trial, file_digest, stock
from .unloads import fill

ORDER = 35


def dump(bench: Bench) -> None:
    path = bench.folder / "out.csv"

    def command(session: Session) -> None:
        session.run("pg_haul", "dump", "-t", "t", "-o", path)

    fill(bench, LINEITEM)
    case = bench.compare(Trial(
        "pg_haul dump, lineitem",
        [stock(lambda session: session.psql(f"\\COPY t TO '{path}' (FORMAT csv, HEADER)")),
         Side(PG_HAUL, command)],
        digest=file_digest(path), reset=lambda _: path.unlink(missing_ok=True)))
    if case and case.series[-1].side == PG_HAUL:
        bench.figure("the command's private memory", case.series[-1].client_memory / (1 << 20),
                     "MB", limit=256)


WORKLOADS = [Workload("command-dump", "lineitem to a CSV file with pg_haul dump", dump, [LINEITEM])]
