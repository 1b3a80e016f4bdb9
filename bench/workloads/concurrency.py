"""Many clients share a fixed number of lineitem rows, into logged tables."""

from dataclasses import replace
from functools import partial

from psycopg.pq import ExecStatus

from ..data import LINEITEM, split
from ..method import Bench, Workload
from ..results import Case
from ..trial import PG_HAUL, Session, Trial, both, executing, table_digest

ORDER = 60
SHARED_ROWS = replace(LINEITEM, rows=LINEITEM.rows // 2)
COMPARED_WITH_PEAK = (16, 256)  # clients


def _run_at_once(statements: list[str], session: Session) -> None:
    links = [conn.pgconn for conn in session.clients]
    for link, statement in zip(links, statements):
        link.send_query(statement.encode())
    for link in links:
        while result := link.get_result():
            if result.status != ExecStatus.COMMAND_OK:
                raise RuntimeError(result.error_message.decode())
            session.rows += result.command_tuples or 0


def _point(bench: Bench, name: str, clients: int, own_tables: bool) -> Case | None:
    if not bench.wanted(name):
        return None
    tables = [f"t{number}" for number in range(clients if own_tables else 1)]
    for table in tables:
        bench.create(SHARED_ROWS, table=table)
    parts = split(bench.file(SHARED_ROWS), bench.folder, clients)
    statements = [f"COPY {tables[number % len(tables)]} FROM '{part}' (FORMAT csv)"
                  for number, part in enumerate(parts)]
    return bench.compare(Trial(
        name, both(partial(_run_at_once, statements)), inputs=parts, clients=clients,
        reset=executing(f"TRUNCATE {', '.join(tables)}"), digest=table_digest(*tables)))


def curve(bench: Bench, most_clients: int, own_tables: bool) -> None:
    counts = [1 << power for power in range(most_clients.bit_length())]
    cases = [_point(bench, f"{bench.result.workload}, {clients}", clients, own_tables)
             for clients in counts]
    seconds = {case.clients: series.seconds() for case in cases if case
               for series in case.series if series.side == PG_HAUL}
    for clients in COMPARED_WITH_PEAK:
        if clients in seconds and len(seconds) > 1:
            bench.figure(f"throughput at {clients} clients, of pg_haul's peak",
                         100 * min(seconds.values()) / seconds[clients], "%")


WORKLOADS = [
    Workload("own-tables", "1 to 16 clients share 1,500,000 rows, each into its own table",
             partial(curve, most_clients=16, own_tables=True), [SHARED_ROWS]),
    Workload("one-table", "1 to 256 clients share 1,500,000 rows into one table",
             partial(curve, most_clients=256, own_tables=False), [SHARED_ROWS]),
]
