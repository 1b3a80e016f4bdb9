"""Runs each cmocka program of this folder, natively and on arm64, and checks what core calls."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, make
from harness.installation import cache_folder

pytestmark = pytest.mark.any_major
PROGRAMS = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))

# What prints, ends the process, keeps hidden state, or depends on the locale, which the server
# changes under a helper thread's feet.
FORBIDDEN_CALLS = re.compile(r"""
    v?[fd]?printf | f?puts | f?putc | putchar | fwrite | perror | stdout | stderr | syslog
  | _?_?exit | _Exit | quick_exit | abort | raise | __assert_fail | _?_?(sig)?longjmp
  | (__isoc\d+_)?(strto(d|f|ld|u?ll?|[iu]max) | v?[sf]?scanf) | ato(f|i|ll?) | __ctype_\w+
  | is(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit) | to(lower|upper)
  | strn?casecmp | strcoll | setlocale | strtok | s?rand | localtime | gmtime | mktime | strftime
""", re.VERBOSE)


def built(name, *variables):
    program = f"{make('print-SHARED', *variables).strip()}/test/unit/{name}"
    make(program, *variables)
    return ROOT / program


@pytest.mark.parametrize("name", PROGRAMS)
def test_native(name):
    assert subprocess.run([built(name)], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("name", PROGRAMS)
def test_arm64(name):
    libraries = cache_folder() / "arm64/usr/lib/aarch64-linux-gnu"
    if not (libraries.exists() and shutil.which("qemu-aarch64")):
        pytest.skip("no arm64 libraries or emulator")
    program = built(name, "BUILD=build/arm64", f"COPT=-g0 -L{libraries}",
                    "CC=aarch64-linux-gnu-gcc", "CXX=aarch64-linux-gnu-g++")
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu",
                "-E", f"LD_LIBRARY_PATH={libraries}"]
    assert subprocess.run([*emulator, program], cwd=ROOT).returncode == 0


def core_library():
    library = make("print-CORE").strip()
    make(library)
    return ROOT / library


def test_core_links_without_the_server_libpq_or_the_cxx_library(tmp_path):
    subprocess.run(
        [*make("print-CC").split(), "-shared", "-o", tmp_path / "core.so", "-Wl,--no-undefined",
         "-Wl,--whole-archive", core_library(), "-Wl,--no-whole-archive",
         *make("print-HAUL_LDFLAGS").split(), *make("print-CORE_LIBS").split()], check=True)


def test_core_neither_prints_nor_exits_nor_depends_on_the_locale():
    listing = subprocess.check_output(["nm", "-P", "--undefined-only", core_library()], text=True)
    calls = {re.sub(r"^__(\w+)_chk$", r"\1", line.split()[0]) for line in listing.splitlines()}
    assert "memcpy" in calls
    assert sorted(filter(FORBIDDEN_CALLS.fullmatch, calls)) == []
