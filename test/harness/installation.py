"""Builds this checkout and installs it into a private copy of a server installation.

The server finds its libraries and extensions relative to its own executable, so a copy of the
executables beside links to everything else is a complete installation. Only files are linked,
never folders: nothing that is installed into the copy can reach the original.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Installation:
    """A staged server. `pg_config` is the original's, which is the one to build against."""

    pg_config: str
    major: int
    root: Path
    bindir: Path
    pkglibdir: Path
    sharedir: Path
    includedir_server: Path

    def program(self, name: str) -> Path:
        return self.bindir / name


def cache_folder() -> Path:
    """Where everything outside the checkout is kept. The server's user must be able to read it."""
    folder = Path(os.environ.get("PG_HAUL_CACHE", f"/var/tmp/pg_haul-{os.getuid()}"))
    folder.mkdir(mode=0o755, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise RuntimeError(f"{folder} belongs to another user; set PG_HAUL_CACHE to another folder")
    return folder


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def default_pg_config() -> str:
    found = shutil.which(os.environ.get("PG_CONFIG", "pg_config"))
    if found is None:
        raise RuntimeError("pg_config was not found; set PG_CONFIG, or use scripts/test")
    return os.path.abspath(found)


def make(*arguments: str, pg_config: str | None = None) -> str:
    """Runs make in the checkout and returns what it printed. Diagnostics pass through."""
    command = ["make", "-s", "--no-print-directory", f"-j{len(os.sched_getaffinity(0))}",
               f"PG_CONFIG={pg_config or default_pg_config()}", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def _copy_program(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _mirror(folder: Path, root: Path, copy: bool) -> None:
    for parent, folders, files in os.walk(folder):
        target = root / Path(parent).relative_to("/")
        target.mkdir(parents=True, exist_ok=True)
        ours = [name for name in folders + files if name.startswith("pg_haul")]
        folders[:] = [name for name in folders if name not in ours]
        for name in files:
            source = os.path.join(parent, name)
            if name in ours or os.path.lexists(target / name) or not os.path.exists(source):
                continue
            if copy:
                _copy_program(os.path.realpath(source), str(target / name))
            else:
                os.symlink(source, target / name)


def _relocate(folders: list[Path], root: Path) -> None:
    """conda's programs do not look beside themselves. They hold their folders as strings, padded
    so that an installer can write other folders there, which is what this does to our copies."""
    bindir = root / folders[0].relative_to("/")
    if subprocess.check_output([bindir / "pg_config", "--pkglibdir"]).startswith(bytes(root)):
        return
    for name in ("postgres", "initdb", "pg_config"):
        code = (bindir / name).read_bytes()
        for folder in folders:
            code = code.replace(bytes(folder) + bytes(len(bytes(root)) + 1),
                                bytes(root) + bytes(folder) + bytes(1))
        (bindir / name).unlink()  # It may be a hard link to the original.
        (bindir / name).write_bytes(code)
        (bindir / name).chmod(0o755)


def stage(pg_config: str | None = None, *, faults: bool = False, build: str = "",
          copt: str = "", root: Path | None = None) -> Installation:
    """Builds and installs for the server that `pg_config` (default: $PG_CONFIG) names.

    `faults`, `build` and `copt` are make's FAULTS, BUILD and COPT, for a second build with other
    flags. The last two default to the environment's. `root` is a folder for a copy that is the
    caller's alone, to change and to remove.
    """
    pg_config = pg_config or default_pg_config()
    build = build or os.environ.get("BUILD", "build")
    copt = copt or os.environ.get("COPT", "")
    version, *names = subprocess.check_output(
        [pg_config, "--version", "--bindir", "--pkglibdir", "--sharedir", "--includedir-server"],
        text=True).splitlines()
    folders = [Path(name) for name in names]
    major = int(version.split()[1][:2])
    digest = hashlib.sha256(f"{ROOT} {build} {faults} {folders[0]}".encode()).hexdigest()[:10]
    root = root or cache_folder() / "stage" / f"{major}-{digest}"

    server = (folders[0] / "postgres").stat()
    identity = f"{version} {server.st_size} {server.st_mtime_ns} {folders[1].stat().st_mtime_ns}"
    stamp = root / "staged"
    with locked(ROOT / build / "lock"):
        if not stamp.exists() or stamp.read_text() != identity:
            shutil.rmtree(root, ignore_errors=True)
            for folder in folders:
                _mirror(folder, root, copy=folder == folders[0])
            _relocate(folders, root)
            stamp.write_text(identity)
        make("install", f"DESTDIR={root}", f"BUILD={build}", f"COPT={copt}",
             f"FAULTS={'1' if faults else ''}", pg_config=pg_config)
    return Installation(pg_config, major, root, *(root / f.relative_to("/") for f in folders))
