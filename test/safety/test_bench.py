"""The benchmarks' own method: it reports what it ran, and refuses a run that proves nothing."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness import ROOT

sys.path.append(str(ROOT))
from bench.method import Bench, Options  # noqa: E402
from bench.trial import Side, Trial, copying, stock  # noqa: E402

pytestmark = pytest.mark.any_major
SMALL = ["--scale=0.002", "--rounds=1", "-cshared_buffers=16MB", "-cfsync=off"]


def run_bench(*arguments):
    return subprocess.run([ROOT / "scripts/bench", *arguments], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def test_saved_results_give_the_same_tables_and_both_charts(tmp_path):
    printed = run_bench(*SMALL, "lotsaints", "own-tables", "--case=*[s12]", "--json",
                        tmp_path / "run.json")
    merged = run_bench("--merge", tmp_path / "run.json", "--svg", tmp_path)
    assert "| lotsaints " in merged and "| own-tables, 2 " in merged
    assert printed.endswith(merged)
    for name, label in (("speed-up", "stock COPY"), ("concurrency", "own-tables")):
        assert label in ElementTree.parse(tmp_path / f"{name}.svg").getroot().itertext()


def test_other_rows_or_a_handed_back_copy_fail_the_trial(installation):
    one, two = (copying(f"COPY t FROM PROGRAM 'echo {value}'") for value in (1, 2))
    bench = Bench(installation, Options(config={"shared_buffers": "16MB", "fsync": "off"}))
    try:
        bench.admin.sql("CREATE TABLE t (a int)")
        with pytest.raises(RuntimeError, match="but stock gave"):
            bench.compare(Trial("other rows", [stock(one), Side("ours", two)]))
        with pytest.raises(RuntimeError, match="did not stay on the fast path"):
            bench.compare(Trial("off", [stock(one), Side("ours", one, 1, {"pg_haul.allow": 0})]))
    finally:
        bench.close()
