"""The benchmarks' own method: it reports what it ran, and refuses a run that proves nothing."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from harness import ROOT

sys.path.append(str(ROOT))
from bench import page, report, summary  # noqa: E402
from bench.method import Bench, Options  # noqa: E402
from bench.results import Case, Conditions, Figure, Result, Sample, Series  # noqa: E402
from bench.trial import Side, Trial, copying, database_digest, executing, stock  # noqa: E402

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
            bench.compare(Trial("off", [stock(one), Side("ours", one, {"pg_haul.allow": 0})]))
    finally:
        bench.close()


@pytest.mark.parametrize("fault", [
    "DELETE FROM t", "ALTER TABLE t DROP CONSTRAINT t_pkey", "DELETE FROM pg_statistic"])
def test_a_database_without_its_rows_keys_or_statistics_fails_the_trial(installation, fault):
    make = "CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1); ANALYZE t"
    digest = database_digest("t")
    bench = Bench(installation, Options(config={"shared_buffers": "16MB", "fsync": "off"},
                                        rounds=1))
    try:
        bench.admin.sql(make)
        sides = [stock(executing(make)), stock(executing(f"{make}; {fault}"), "faulty")]
        with pytest.raises(RuntimeError, match="faulty gave .* was expected"):
            bench.compare(Trial("a database", sides, reset=executing("DROP TABLE t"),
                                digest=digest, expected=digest(bench.admin)))
    finally:
        bench.close()


def rewritten(results, folder):
    """The manual's pages and charts as these results give them."""
    (folder / "docs").mkdir()
    for name in page.PAGES:
        shutil.copy(ROOT / name, folder / name)
    page.rewrite(results, folder)
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.*")}


def test_the_manual_shows_the_published_results(tmp_path):
    files = rewritten(summary.load(ROOT / "bench"), tmp_path)
    assert sorted(files) == sorted([*page.PAGES, "docs/speed-up.svg", "docs/concurrency.svg"])
    assert [name for name, text in files.items() if text != (ROOT / name).read_text()] == []


def series(side, against, seconds, table_bytes=100):
    return Series(side, against, [Sample({"": one}, 1, 1, 0, 0, table_bytes, 0) for one in seconds])


def test_a_later_run_replaces_its_own_rows_and_keeps_its_conditions(tmp_path):
    def run(workload, case, release, scale):
        sides = [series("stock", "", [9, 12, 6]), series("pg_haul", "stock", [1, 2, 3])]
        return Result(workload, Conditions(release, 3, scale, "a machine"), [Case(case, sides)])

    earlier = [run("lineitem-logged", "lineitem, logged", "1.9", 1),
               run("restore", "pg_restore -j2", "1.9", 1)]
    later = [run("lineitem-logged", "lineitem, logged", "1.10", 0.2)]
    summary.save(summary.summarize(earlier), tmp_path)
    files = rewritten(summary.load(tmp_path).merged(summary.summarize(later),
                                                    ["lineitem-logged", "restore"]), tmp_path)
    assert [line for line in files["docs/benchmarks.md"].splitlines() if "3 rounds" in line] == [
        "| `pg_restore -j2`, with primary keys | 6 | 2 to 9 | 2 / 9 | 1.9, 3 rounds |",
        "| Plain `COPY FROM` | 6 | 2 to 9 | 4.33 | 2 / 9 | 1.10, 3 rounds, scale 0.2 |"]
    assert "primary keys (release 1.9) | 6.0 |" in files["README.md"]
    assert "| Plain `COPY FROM` | 6.0 |" in files["README.md"]


@pytest.mark.parametrize("percent, marks", [(105, 0), (106, 2)])
def test_a_table_or_a_figure_over_its_limit_is_marked(percent, marks):
    sides = [series("stock", "", [1]), series("pg_haul", "stock", [1], table_bytes=percent)]
    results = [Result("sizes", Conditions("1.0", 1, 1, "a machine"), [Case("a load", sides)],
                      [Figure("a share", percent, "%", limit=105)])]
    assert report.everything(summary.summarize(results), results).count("over the limit") == marks
