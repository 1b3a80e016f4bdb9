"""Sessions that a test steps through a schedule, and that may wait for each other."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

import psycopg

from .copying import Connection, Input, copy_in


class Session:
    """A connection whose statements run in the background, and give their SQLSTATE or None."""

    def __init__(self, conn: Connection, watcher: Connection, pool: ThreadPoolExecutor) -> None:
        self.conn, self.watcher, self.pool = conn, watcher, pool
        self.pid = conn.info.backend_pid
        self.rows: int | None = None  # The tag of the last statement, unless that failed.
        self.running: Future[str | None] = Future()

    def _run(self, statement: str, data: Input) -> str | None:
        try:
            self.rows = copy_in(self.conn, statement, data)
        except psycopg.Error as error:
            self.rows = None
            return error.sqlstate or str(error)
        return None

    def start(self, statement: str, data: Input = None) -> bool:
        """Returns whether the statement waits for a lock."""
        self.running = self.pool.submit(self._run, statement, data)
        while not self.running.done():
            if self.watcher.execute("SELECT pg_blocking_pids(%s)", (self.pid,)).fetchall()[0][0]:
                return True
            time.sleep(0.002)
        return False

    def result(self) -> str | None:
        return self.running.result(timeout=120)

    def __call__(self, statement: str, data: Input = None) -> str | None:
        self.running = self.pool.submit(self._run, statement, data)
        return self.result()


@contextmanager
def two_sessions(connect: Callable[[], Connection], watcher: Connection) -> Iterator[list[Session]]:
    with ThreadPoolExecutor(2) as pool:
        opened = [Session(connect(), watcher, pool) for _ in range(2)]
        try:
            yield opened
        finally:
            for session in opened:
                session.conn.cancel()
