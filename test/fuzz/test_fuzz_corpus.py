"""Replays each fuzz target's corpus in the ordinary build. scripts/fuzz looks for new findings."""

import subprocess

import pytest

from harness import ROOT, make
from seeds import TARGETS, unpack


@pytest.mark.any_major
@pytest.mark.parametrize("name", TARGETS)
def test_corpus_passes_the_targets_checks(name, tmp_path):
    program = f"{make('print-OUT').strip()}/fuzz/{name}"
    make("-f", "Makefile", "-f", "test/fuzz/fuzz.mk", program)
    inputs = [str(path) for path in unpack(name, tmp_path)]
    result = subprocess.run([ROOT / program, *inputs], capture_output=True, text=True)
    assert result.returncode == 0, (result.stdout.split()[-1:], result.stderr)
    assert inputs and result.stdout.splitlines() == inputs
