"""Fixtures for the tests that need Apache Arrow, or compare with pyarrow and DuckDB."""

import pickle
import subprocess
import textwrap
from pathlib import Path

import pytest

from harness import make

# pyarrow and DuckDB belong to another interpreter, which runs the code that it is sent.
PEER = """
import pickle, sys, traceback
from datetime import *
from decimal import Decimal
from uuid import UUID
import duckdb, pyarrow as pa, pyarrow.parquet as pq

duck = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
while sys.stdin.buffer.peek(1):
    code, names = pickle.load(sys.stdin.buffer)
    names = globals() | names
    try:
        exec(code, names)
        answer = pickle.dumps((True, names.get("result")))
    except Exception:
        answer = pickle.dumps((False, traceback.format_exc()))
    sys.stdout.buffer.write(answer)
    sys.stdout.flush()
"""


@pytest.fixture(scope="session")
def arrow_helper(installation):
    """The path of the program that Parquet and Arrow need; skips the test without it."""
    path = installation.pkglibdir / "pg_haul" / "pg_haul_arrow"
    if not path.exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow --tests")
    return path


@pytest.fixture
def usable(request):
    """usable(format) skips the test if that needs Arrow in vain, and says whether it needs it."""
    return lambda name: name in ("parquet", "arrow") and request.getfixturevalue("arrow_helper")


@pytest.fixture(scope="session")
def peer(arrow_helper):
    """peer(code, **names) runs code that has pa, pq and duck, and returns its `result`."""
    python = Path(make("print-ARROW_PREFIX").strip())
    if not all(any(python.glob(f"lib/python3*/*/{name}")) for name in ("pyarrow", "duckdb")):
        pytest.skip("pyarrow and DuckDB are not installed; run scripts/arrow --tests")

    def run(code, **names):
        pickle.dump((textwrap.dedent(code), names), process.stdin)
        process.stdin.flush()
        succeeded, answer = pickle.load(process.stdout)
        assert succeeded, answer
        return answer

    with subprocess.Popen([python / "bin/python", "-I", "-c", PEER], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        yield run
