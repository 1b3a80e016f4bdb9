"""The extension and the command on hypertables, if the server has TimescaleDB installed."""

import json
import subprocess
from datetime import date, timedelta

import pytest

from harness import Cluster, copy_in, last_copy
from harness.citus import has_extension
from sites import REFUSED

DAYS = [date(2024, 1, 1) + timedelta(days) for days in range(100)]


@pytest.fixture(scope="module", params=["pg_haul, timescaledb", "timescaledb, pg_haul"])
def cluster(installation, request):
    if not has_extension(installation, "timescaledb"):
        pytest.skip("TimescaleDB is not installed")
    with Cluster(installation, {"shared_preload_libraries": request.param,
                                "timescaledb.max_background_workers": 0}) as cluster:
        with cluster.connect() as conn:
            conn.execute("CREATE EXTENSION timescaledb")
            conn.execute("CREATE EXTENSION pg_haul")
        yield cluster


@pytest.fixture
def site(cluster, new_site):
    site = new_site(cluster, True)
    site.sql("""CREATE TABLE t (day date PRIMARY KEY, n int);
                SELECT public.create_hypertable('t', 'day')""")
    return site


def write(site, rows):
    return site.write("t.csv", "day,n\n" + "".join(f"{day},{n}\n" for day, n in rows))


def need_community_features(site):
    if site.value("SHOW timescaledb.license") == "apache":
        pytest.skip("this build has neither compression nor continuous aggregates")


def compress(site):
    need_community_features(site)
    site.sql("""ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_orderby = 'day');
                SELECT public.compress_chunk(chunk) FROM public.show_chunks('t') AS chunk""")


def test_only_ordinary_tables_take_the_fast_path(site):
    """TimescaleDB's hook is the outermost, so pg_haul never sees a COPY into a hypertable."""
    site.sql("CREATE TABLE plain (LIKE t)")
    for table, path in (("t", None), ("plain", "fast")):
        copy_in(site.admin, f"COPY {table} FROM STDIN", "2024-01-01\t1\n")
        assert (last_copy(site.admin).path, site.rows(f"TABLE {table}")) == (path, [(DAYS[0], 1)])
    assert site.rows("TABLE ONLY t") == []


def test_a_continuous_aggregate_follows_each_kind_of_load(site):
    need_community_features(site)
    site.sql("""CREATE MATERIALIZED VIEW weeks WITH (timescaledb.continuous) AS SELECT
                public.time_bucket('1 week', day), sum(n) FROM t GROUP BY 1 WITH NO DATA""")
    for rows, options, total in [
            ([(day, 1) for day in DAYS], ["-j2"], 100),
            ([(day, 2) for day in DAYS[:10]], ["--on-conflict=update"], 110),
            ([(day, 3) for day in DAYS[:20]], ["--on-conflict=update", "--delete-missing"], 60),
            ([(day, 4) for day in DAYS[50:]], ["--replace"], 200),
            ([(DAYS[0], 5)], ["--truncate"], 5)]:
        assert site.load(write(site, rows), *options).summary["warnings"] == []
        site.sql("CALL public.refresh_continuous_aggregate('weeks', NULL, NULL)")
        assert site.value("SELECT sum(n) FROM t") == total
        assert site.value("SELECT sum(sum) FROM weeks") == total


def test_an_upsert_into_compressed_chunks_counts_its_rows(site):
    site.load(write(site, [(day, 1) for day in DAYS[1:]]))
    compress(site)
    summary = site.load(write(site, [(DAYS[0], 7), (DAYS[1], 7), (DAYS[2], 1)]),
                        "--on-conflict=update").summary
    assert [summary[key] for key in ("inserted", "updated", "unchanged")] == [1, 1, 1]
    assert site.rows() == [(day, 7 if day < DAYS[2] else 1) for day in DAYS]


@pytest.mark.parametrize("is_compressed", [False, True])
@pytest.mark.parametrize("arguments, file", [
    (["-t", "t", "-o", "out.csv"], "out.csv"), (["-t", "t", "-j3", "-o", "out.csv"], "out.csv"),
    (["-t", "t", "-j30", "-o", "out.csv"], "out.csv"), (["-t", "t*", "-o", "out/"], "out/t.csv")])
def test_a_dump_has_the_rows_of_every_chunk(site, is_compressed, arguments, file):
    site.load(write(site, [(day, 1) for day in DAYS]))
    if is_compressed:
        compress(site)
    done = subprocess.run(["pg_haul", "dump", "--json", *arguments], env=site.env, cwd=site.folder,
                          check=True, stdout=subprocess.PIPE)
    assert json.loads(done.stdout.splitlines()[-1])["warnings"] == []
    assert sorted(site.read(file).splitlines()) == sorted(site.read("t.csv").splitlines())


def test_a_dump_of_all_schemas_has_each_row_once(site):
    site.load(write(site, [(day, 1) for day in DAYS]))
    subprocess.run(["pg_haul", "dump", "--schema", "*", "-o", "out/"], env=site.env,
                   cwd=site.folder, check=True)
    files = [str(path.relative_to(site.folder)) for path in site.folder.glob("out/**/*.csv")]
    assert [name for name in files if "timescaledb" in name] == []
    assert any(name.endswith("t.csv") for name in files)


def test_a_hypertable_is_not_taken_for_empty_by_a_rebuild(site):
    site.load(write(site, [(DAYS[0], 1)]))
    outcome = site.load(write(site, [(DAYS[1], 1)]), "--rebuild-indexes", status=REFUSED)
    assert "are in shards or chunks" in outcome.stderr
    assert site.rows() == [(DAYS[0], 1)]
