"""A throwaway cluster: its own folder, its own socket, and no TCP port unless asked for one.

The server refuses to run as root, so under root it runs as "nobody". It is a child of this
process and is told to quit when the thread that started it ends, however that happens.
"""

import ctypes
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg

from .installation import Installation, cache_folder, locked

SUPERUSER = "postgres"
PR_SET_PDEATHSIG = 1
STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}
TEST_SETTINGS: dict[str, object] = {"fsync": "off", "autovacuum": "off", "jit": "off"}


def server_user() -> dict[str, Any]:
    """Arguments that make `subprocess` run a program as the server's user."""
    if os.getuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def scratch_folder() -> Path:
    """A new folder that the server can read and write. The caller removes it.

    Folders are named after the process that made them, so that what a killed run left behind can
    be recognised and removed here.
    """
    parent = cache_folder() / "run"
    parent.mkdir(exist_ok=True)
    for old in parent.iterdir():
        try:
            os.kill(int(old.name.split("-")[0]), 0)
        except ProcessLookupError:
            shutil.rmtree(old, ignore_errors=True)
        except (PermissionError, ValueError):
            pass
    folder = Path(tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=parent))
    if user := server_user():
        os.chown(folder, user["user"], user["group"])
    return folder


def _plain_environment() -> dict[str, str]:
    """The environment without what could lead a client to one of the user's own servers."""
    return {key: value for key, value in os.environ.items()
            if not key.startswith("PG") or key.startswith("PG_")}


def _quit_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGQUIT)


class Cluster:
    """Started by `with` or `start()`, removed by leaving the `with` or by `destroy()`.

    `config` adds to postgresql.conf. `preload` puts pg_haul in shared_preload_libraries.
    `durable` leaves out TEST_SETTINGS. `initdb=False` leaves `datadir` for the caller to fill,
    with a base backup for instance.
    """

    def __init__(self, installation: Installation, config: Mapping[str, object] | None = None, *,
                 preload: bool = True, checksums: bool = True, durable: bool = False,
                 initdb: bool = True, env: Mapping[str, str] | None = None) -> None:
        self.installation = installation
        self.major = installation.major
        self.folder = scratch_folder()
        self.datadir = self.folder / "data"
        self.log_path = self.folder / "server.log"
        self.port = 5432
        self.process: subprocess.Popen[bytes] | None = None
        self._server_env = dict(env or {})
        if runtime := os.environ.get("PG_HAUL_SERVER_PRELOAD"):  # Set by scripts/test --asan.
            self._server_env["LD_PRELOAD"] = runtime
        self._config: dict[str, object] = {
            "listen_addresses": "", "unix_socket_directories": self.folder, "port": self.port,
            "shared_preload_libraries": "pg_haul" if preload else "", "timezone": "UTC"}
        self._config.update({} if durable else TEST_SETTINGS)
        self._config.update(config or {})
        if initdb:
            subprocess.run(["cp", "-a", self._template(checksums), self.datadir], check=True)

    def __enter__(self) -> "Cluster":
        try:
            self.start()
        except BaseException:
            self.destroy()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        self.destroy()

    def _template(self, checksums: bool) -> Path:
        """initdb is slow, so it runs once for each staged installation."""
        template = self.installation.root / ("initdb-checksums" if checksums else "initdb")
        with locked(self.installation.root / "initdb.lock"):
            if not template.exists():
                off = ["--no-data-checksums"] if self.major >= 18 else []
                self.run("initdb", "-D", self.datadir, "-U", SUPERUSER, "-A", "trust", "-E", "UTF8",
                         "--no-locale", "--no-sync", *(["-k"] if checksums else off),
                         as_server=True)
                self.datadir.rename(template)
        return template

    def start(self, config: Mapping[str, object] | None = None) -> None:
        """Starts the server, with `config` added to its settings, and waits until it answers."""
        self._config.update(config or {})
        self.port = int(str(self._config["port"]))
        quoted = {key: str(value).replace("'", "''") for key, value in self._config.items()}
        (self.datadir / "postgresql.conf").write_text(
            "".join(f"{key} = '{value}'\n" for key, value in quoted.items()))
        # A connection that the server opens with no host, as postgres_fdw can, must come back here.
        loopback = {"PGHOST": str(self.folder), "PGPORT": str(self.port), "PGUSER": SUPERUSER}
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [self.installation.program("postgres"), "-D", self.datadir], cwd=self.folder,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=_quit_with_parent,
                start_new_session=True,
                env={**_plain_environment(), **loopback, **self._server_env}, **server_user())
        self.wait_until_ready()

    def wait_until_ready(self, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            try:
                self.connect().close()
                return
            except psycopg.OperationalError:
                time.sleep(0.02)
        raise RuntimeError(f"the server did not come up; its log ends:\n{self.log()[-4000:]}")

    def stop(self, mode: str = "fast") -> None:
        if self.process is not None:
            self.process.send_signal(STOP_SIGNALS[mode])
            self.process.wait()
            self.process = None

    def restart(self, config: Mapping[str, object] | None = None) -> None:
        self.stop()
        self.start(config)

    def crash(self) -> None:
        """Stops without a checkpoint and loses shared buffers, so that `start()` must recover."""
        self.stop("immediate")

    def destroy(self) -> None:
        self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def dsn(self, dbname: str = "postgres", user: str = SUPERUSER) -> str:
        return f"host={self.folder} port={self.port} dbname={dbname} user={user}"

    def connect(self, dbname: str = "postgres", user: str = SUPERUSER,
                **options: Any) -> psycopg.Connection[Any]:
        """An autocommit connection that prepares no statements."""
        options = {"autocommit": True, "prepare_threshold": None, **options}
        return psycopg.connect(self.dsn(dbname, user), **options)

    def env(self, dbname: str = "postgres") -> dict[str, str]:
        """An environment in which client programs are found and reach this cluster."""
        return {**_plain_environment(), "PGHOST": str(self.folder), "PGPORT": str(self.port),
                "PGUSER": SUPERUSER, "PGDATABASE": dbname,
                "PATH": f"{self.installation.bindir}:{os.environ['PATH']}"}

    def run(self, program: str, *arguments: str | Path, dbname: str = "postgres",
            as_server: bool = False, check: bool = True,
            **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs one of the installation's programs against this cluster and captures its output."""
        if as_server:
            options = {"cwd": self.folder, **server_user(), **options}
        options = {"env": self.env(dbname), "capture_output": True, "text": True, **options}
        result = subprocess.run([self.installation.program(program), *arguments], **options)
        if check and result.returncode != 0:
            raise RuntimeError(f"{program} exited with {result.returncode}:\n{result.stderr}")
        return result
