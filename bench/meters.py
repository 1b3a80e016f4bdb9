"""Reads processor time, context switches, memory and disk speed from Linux."""

import os
import resource
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

BLOCK = 1 << 20
SAMPLE_SECONDS = 0.002


def children(pid: int) -> list[int]:
    found = []
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += [int(child) for child in (task / "children").read_text().split()]
    return found


def _reaped_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def _process_seconds(pid: int) -> float:
    """By the process's own clock, which is exact and includes the threads that have ended."""
    return time.clock_gettime((~pid << 3) | 2)


def cpu_seconds(postmaster: int) -> float:
    """All that the server and our finished client programs have used so far."""
    clients = resource.getrusage(resource.RUSAGE_CHILDREN)
    while True:
        reaped = _reaped_seconds(postmaster)
        with suppress(OSError):  # A backend ended while we looked, and moved into `reaped`.
            live = sum(_process_seconds(pid) + _reaped_seconds(pid) for pid in children(postmaster))
            if reaped == _reaped_seconds(postmaster):
                return live + reaped + clients.ru_utime + clients.ru_stime


def context_switches() -> int:
    words = Path("/proc/stat").read_text().split()
    return int(words[words.index("ctxt") + 1])


def _private_bytes(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]) * 1024
    return 0


def _client_bytes(pid: int) -> int:
    with suppress(OSError):
        # Until it executes its program, a new child shows this process's memory as its own.
        if os.readlink(f"/proc/{pid}/exe") != os.readlink("/proc/self/exe"):
            return _private_bytes(pid) + sum(_client_bytes(child) for child in children(pid))
    return 0


class PeakMemory:
    """Samples the private memory of the backends, bar those to ignore, and of client programs.

    Sampling takes a processor, so it is never done during a run that counts.
    """

    def __init__(self, postmaster: int, ignore: set[int]) -> None:
        self.server = 0
        self.client = 0
        self._postmaster = postmaster
        self._ignore = ignore | {postmaster}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample)

    def __enter__(self) -> "PeakMemory":
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._done.set()
        self._thread.join()

    def _sample(self) -> None:
        backends: set[int] = set()
        while not self._done.wait(SAMPLE_SECONDS * (1 + len(backends) // 4)):
            backends = set(children(self._postmaster)) - self._ignore
            backends |= {helper for backend in backends for helper in children(backend)}
            clients = set(children(os.getpid())) - self._ignore
            self.server = max(self.server, sum(map(_private_bytes, backends)))
            self.client = max(self.client, sum(map(_client_bytes, clients)))


@contextmanager
def profiling(pids: set[int], path: Path) -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Has perf follow these processes and their new children, inside each `with` of the result."""
    (commands_out, commands), (answers, answers_in) = os.pipe(), os.pipe()
    perf = subprocess.Popen(
        ["perf", "record", "-q", "-o", path, "-p", ",".join(map(str, pids)), "--delay=-1",
         "--no-buildid-cache", f"--control=fd:{commands_out},{answers_in}"],
        pass_fds=(commands_out, answers_in))
    os.close(commands_out)
    os.close(answers_in)

    def tell(command: bytes) -> None:
        os.write(commands, command + b"\n")
        os.read(answers, 64)

    @contextmanager
    def recording() -> Iterator[None]:
        tell(b"enable")
        yield
        tell(b"disable")

    try:
        yield recording
    finally:
        tell(b"stop")
        perf.wait()
        os.close(commands)
        os.close(answers)


@dataclass(frozen=True)
class DiskCosts:
    """Seconds for each byte: read from the cache, written to it, and written and synced."""

    read: float
    write: float
    durable_write: float


def disk_costs(folder: Path, blocks: int) -> DiskCosts:
    """The best of three passes over one file; only the first has to allocate it."""
    block = bytearray(os.urandom(BLOCK))
    passes = []
    with (folder / "probe").open("w+b", buffering=0) as file:
        for _ in range(3):
            file.seek(0)
            start = time.perf_counter()
            for _ in range(blocks):
                file.write(block)
            written = time.perf_counter()
            os.fdatasync(file.fileno())
            synced = time.perf_counter()
            file.seek(0)
            while file.readinto(block):
                pass
            passes.append((time.perf_counter() - synced, written - start, synced - start))
    (folder / "probe").unlink()
    return DiskCosts(*(min(times) / (blocks * BLOCK) for times in zip(*passes)))
