"""Builds and runs each cmocka program of this folder."""

import subprocess
from pathlib import Path

import pytest

from harness import ROOT, make

pytestmark = pytest.mark.any_major
PROGRAMS = sorted(path.stem for path in Path(__file__).parent.glob("test_*.c"))


@pytest.mark.parametrize("name", PROGRAMS)
def test_native(name):
    program = f"{make('print-SHARED').strip()}/test/unit/{name}"
    make(program)
    assert subprocess.run([ROOT / program], cwd=ROOT).returncode == 0
