"""Builds the small server modules that tests need."""

import subprocess
from functools import cache
from pathlib import Path

from .cluster import scratch_folder
from .installation import ROOT, make


@cache
def server_module(source: Path) -> Path:
    """Compiles one C file for the server under test, once, and returns the library's path."""
    library = scratch_folder() / source.with_suffix(".so").name
    subprocess.run(["cc", "-shared", "-fPIC", *make("print-LINT_CPPFLAGS").split(), "-o", library,
                    source], cwd=ROOT, check=True)
    return library
