"""A place to load into: one schema on one server, reached as an ordinary role."""

import json
import os
import pty
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Cluster

ROLE = "loader"
FAILED, USAGE, CONNECTION, DATA, REJECTS, PARTIAL, REFUSED, LOCKED = range(1, 9)
INTERRUPTED = 130


@dataclass
class Outcome:
    summary: dict[str, Any]
    stderr: str

    def counts(self, *keys: str) -> tuple[int, ...]:
        return tuple(self.summary[key] for key in keys)


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.005)


class Site:
    def __init__(self, cluster: Cluster, schema: str, folder: Path, extension: bool) -> None:
        self.cluster, self.schema, self.folder, self.extension = cluster, schema, folder, extension
        self.options = f"-c search_path={schema}"
        self.env = {**cluster.env(), "PGUSER": ROLE, "PGOPTIONS": self.options}
        self.admin = cluster.connect(options=self.options)
        if not self.admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [ROLE]).rowcount:
            self.admin.execute(f"CREATE ROLE {ROLE} LOGIN")
        self.admin.execute(f"CREATE SCHEMA {schema} AUTHORIZATION {ROLE}")
        self.conn = self.connect()
        self._started: list[subprocess.Popen[bytes]] = []

    def close(self) -> None:
        for process in self._started:
            process.kill()
            process.wait()
        self.conn.close()
        self.admin.close()

    def connect(self) -> Any:
        return self.cluster.connect(user=ROLE, options=self.options)

    def dsn(self) -> str:
        return f"{self.cluster.dsn(user=ROLE)} options='{self.options}'"

    def sql(self, statements: str) -> None:
        self.conn.execute(statements)

    def rows(self, query: str = "TABLE t ORDER BY 1") -> Any:
        return self.conn.execute(query).fetchall()

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]

    def write(self, name: str, content: str | bytes) -> str:
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, name: str) -> str:
        return (self.folder / name).read_bytes().decode()

    def files(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())

    def start(self, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Starts `pg_haul load --json`, with a pipe for its standard input."""
        process = subprocess.Popen(
            [self.cluster.installation.program("pg_haul"), "load", "--json", *arguments],
            env=self.env, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, **options)
        self._started.append(process)
        return process

    def finish(self, process: "subprocess.Popen[bytes]", status: int = 0,
               stdin: bytes | None = None) -> Outcome:
        """Checks the exit status and, after a load that succeeded, that every row is counted."""
        stdout, stderr = process.communicate(stdin, timeout=120)
        assert process.returncode == status, stderr.decode(errors="replace")
        outcome = Outcome(json.loads(stdout or "{}"), stderr.decode(errors="replace"))
        if status in (0, REJECTS):
            assert outcome.summary["read"] == sum(outcome.counts("loaded", "rejected", "skipped"))
        return outcome

    def load(self, *arguments: str, status: int = 0, stdin: str = "", **options: Any) -> Outcome:
        return self.finish(self.start(*arguments, **options), status, stdin.encode())

    def sessions(self, condition: str = "true") -> list[int]:
        """The server processes that serve the command."""
        return [pid for pid, in self.admin.execute(
            f"SELECT pid FROM pg_stat_activity WHERE application_name = 'pg_haul' AND {condition}")]


def on_terminal(site: Site, arguments: list[str], answer: str | None = None,
                watch: Callable[[str], object] = str, command: str = "load") -> tuple[int, str]:
    """Runs the command on a terminal, answers its prompt, and returns its status and output.

    `watch` is called with the output so far, whenever there is more.
    """
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(site.folder)
        os.execvpe("pg_haul", ["pg_haul", command, *arguments], site.env)
    shown = b""
    try:
        while data := os.read(terminal, 4096):
            shown += data
            watch(shown.decode(errors="replace"))
            if answer and shown.endswith(b"Password: "):
                os.write(terminal, answer.encode() + b"\n")
    except OSError:
        pass
    os.close(terminal)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), shown.decode()


def numbered(first: int, last: int, tag: str = "row") -> str:
    """CSV lines for a table of an integer and a text."""
    return "".join(f"{number},{tag} {number}\n" for number in range(first, last + 1))
