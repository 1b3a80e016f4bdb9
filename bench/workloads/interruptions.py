"""How soon a load that is in full flow ends once it is told to."""

import os
import socket
import time
from collections.abc import Callable

from ..data import LINEITEM
from ..method import Bench, Workload
from ..trial import Session

ORDER = 70
HEAD_START = 0.2
Interruption = Callable[[Bench, Session], object]


def _signal(function: str) -> Interruption:
    return lambda bench, session: bench.admin.sql(
        f"SELECT {function}({session.conn.info.backend_pid})")


def _drop_client(_bench: Bench, session: Session) -> None:
    with socket.socket(fileno=os.dup(session.conn.pgconn.socket)) as line:
        line.shutdown(socket.SHUT_RDWR)


# Each with the setting that makes it heard. A timeout needs no act of ours.
WAYS: dict[str, tuple[Interruption, str]] = {
    "cancel": (_signal("pg_cancel_backend"), ""),
    "statement_timeout": (lambda *_: None, f"SET statement_timeout = '{HEAD_START}s'"),
    "terminate": (_signal("pg_terminate_backend"), ""),
    "a dropped client": (_drop_client, "SET client_connection_check_interval = '10ms'"),
}


def _seconds_to_end(bench: Bench, interrupt: Interruption, setting: str) -> float:
    session = Session(bench.cluster, {})
    session.sql(setting)
    pid = session.conn.info.backend_pid
    endless = f"while cat {bench.file(LINEITEM)}; do :; done"
    session.conn.pgconn.send_query(f"COPY t FROM PROGRAM '{endless}' (FORMAT csv)".encode())
    start = time.perf_counter() + HEAD_START
    time.sleep(HEAD_START)
    interrupt(bench, session)
    while bench.admin.value(f"SELECT count(*) FROM pg_locks WHERE pid = {pid}"):
        time.sleep(0.001)
    session.disconnect()
    return time.perf_counter() - start


def interruptions(bench: Bench) -> None:
    for name, (interrupt, setting) in WAYS.items():
        bench.create(LINEITEM)
        bench.admin.sql("CREATE INDEX ON t (partkey)")
        slowest = max(_seconds_to_end(bench, interrupt, setting)
                      for _ in range(bench.options.rounds))
        bench.figure(f"longest time to end after {name}", slowest, "s")


WORKLOADS = [
    Workload("interruptions", "the time for an endless load into an indexed table to end",
             interruptions, [LINEITEM]),
]
