"""The extension and the command on a Citus cluster, if the server has Citus installed."""

import subprocess

import pytest

from harness import copy_in, last_copy
from harness.citus import citus_cluster, has_extension
from sites import DATA, REFUSED, REJECTS, wait_for

ROWS = 120_000
ALL = [(key, f"row {key}") for key in range(ROWS)]


@pytest.fixture(scope="module")
def nodes(installation):
    if not has_extension(installation, "citus"):
        pytest.skip("Citus is not installed")
    with citus_cluster(installation, {"citus.shard_count": 4}) as cluster:
        yield cluster


@pytest.fixture
def site(nodes, new_site):
    site = new_site(nodes[0], True)
    site.sql("""CREATE TABLE t (id int PRIMARY KEY, note text CHECK (note <> 'bad'));
                SELECT create_distributed_table('t', 'id')""")
    return site


def write(site, rows):
    return site.write("t.csv", "id,note\n" + "".join(f"{key},{note}\n" for key, note in rows))


def stored(site):
    """The rows, each of which must be in the shard that its key belongs to."""
    assert site.rows("""SELECT DISTINCT result FROM run_command_on_shards('t', $$
        SELECT count(*) FROM %1$s WHERE '%1$s' !~ (get_shard_id_for_distribution_column(
            '$$ || current_schema() || $$.t', id) || '$')$$)""") == [("0",)]
    return site.rows()


def fast_rows(node):
    with node.connect() as conn:
        return conn.execute("SELECT rows FROM haul.stats WHERE path = 'fast'").fetchone()[0]


def test_shards_and_ordinary_tables_take_the_fast_path(site, nodes):
    before = [fast_rows(node) for node in nodes]
    copy_in(site.admin, "COPY t FROM STDIN", "".join(f"{key}\t{note}\n" for key, note in ALL))
    assert last_copy(site.admin).reason == "Citus or TimescaleDB manages the table"
    taken = [fast_rows(node) - earlier for node, earlier in zip(nodes, before)]
    assert taken[0] == 0 and all(taken[1:]) and sum(taken) == ROWS
    assert stored(site) == ALL
    site.admin.execute("CREATE TABLE plain (a int)")
    copy_in(site.admin, "COPY plain FROM STDIN", "1\n")
    assert last_copy(site.admin).path == "fast"


def test_the_command_converts_the_values_and_uses_its_jobs(site):
    summary = site.load(write(site, ALL), "-j2").summary
    assert (summary["connections"], summary["sent"]["binary"]) == (2, ROWS)
    assert stored(site) == ALL


def test_spread_connects_to_each_node_that_reads_values_alike(site, nodes):
    def clients(node):
        with node.connect() as conn:
            return conn.execute("SELECT FROM pg_stat_activity WHERE application_name = 'pg_haul' "
                                "AND state = 'idle in transaction'").rowcount

    load = site.start("-", "-t", "t", "-j3", "--spread")
    wait_for(lambda: [clients(node) for node in nodes] == [1, 1, 1], "a connection to each node")
    site.finish(load, stdin=site.read(write(site, ALL)).encode())
    assert stored(site) == ALL

    with nodes[2].connect() as conn:
        conn.execute("SET citus.enable_ddl_propagation = off; "
                     "ALTER ROLE loader SET timezone = 'Asia/Tokyo'")
        outcome = site.load(write(site, [(-1, "x")]), "-j3", "--spread")
        conn.execute("ALTER ROLE loader RESET timezone")
    warning, = outcome.summary["warnings"]
    assert f"{nodes[2].folder}:{nodes[2].port} is not used" in warning


@pytest.mark.parametrize("options", [[], ["-j2"], ["-j3", "--spread"]], ids=" ".join)
@pytest.mark.parametrize("last", [(0, "again"), (ROWS, "bad")])
def test_a_refused_row_fails_the_load_and_no_wrong_line_is_named(site, options, last):
    error = site.load(write(site, [*ALL[:30_000], last, *ALL[30_000:]]), *options,
                      status=DATA).stderr
    assert "t.csv, line" not in error
    assert stored(site) == []


def test_rejects_finds_the_rows_that_shards_refuse(site):
    site.load(write(site, [*ALL[:900], (5, "again"), (-1, "bad"), *ALL[900:2000]]),
              "--rejects", "bad.csv", status=REJECTS)
    assert site.read("bad.csv") == "id,note\n5,again\n-1,bad\n"
    assert stored(site) == ALL[:2000]


def test_a_worker_that_dies_during_a_load_leaves_no_rows(site, nodes):
    text = site.read(write(site, ALL)).encode()
    load = site.start("-", "-t", "t", "-j2", "--strict", "--header")
    load.stdin.write(text)
    load.stdin.flush()
    with nodes[1].connect() as conn:
        wait_for(lambda: conn.execute("TABLE pg_stat_progress_copy").rowcount, "a shard's COPY")
    nodes[1].crash()
    load.communicate(b"-1,last\n")
    nodes[1].start()
    assert load.returncode != 0
    site.conn = site.connect()
    assert stored(site) == []


def test_upserts_and_replace(site):
    site.load(write(site, ALL[:100]))
    summary = site.load(write(site, [(1, "new"), ALL[2], ALL[100]]), "--on-conflict=update").summary
    assert [summary[key] for key in ("inserted", "updated", "unchanged")] == [1, 1, 1]
    site.load(write(site, [(1, "newer"), ALL[101]]), "--on-conflict=skip")
    assert stored(site) == [ALL[0], (1, "new"), *ALL[2:102]]
    error = site.load("t.csv", "--on-conflict=update", "--delete-missing", status=REFUSED).stderr
    assert "Citus manages t, and cannot do --delete-missing" in error
    site.load("t.csv", "--replace")
    assert stored(site) == [(1, "newer"), ALL[101]]


@pytest.mark.parametrize("arguments, file", [(["-t", "t", "-o", "out.csv"], "out.csv"),
                                             (["-t", "t*", "-o", "out/"], "out/t.csv")])
def test_a_dump_has_the_rows_of_every_shard(site, arguments, file):
    site.load(write(site, ALL[:1000]))
    subprocess.run(["pg_haul", "dump", "-j2", *arguments], env=site.env, cwd=site.folder,
                   check=True)
    assert sorted(site.read(file).splitlines()) == sorted(site.read("t.csv").splitlines())
