"""How loads grow a table and use the cache, when the cache has no free buffer left."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Cluster
from loads import COLUMNS, FAST, check_storage, contents, prepared

BUFFERS = 1024


@pytest.fixture(scope="module")
def small_cache(installation):
    with Cluster(installation, {"shared_buffers": BUFFERS, "max_connections": 20}) as cluster:
        with prepared(cluster) as conn:
            conn.execute(f"""CREATE EXTENSION pg_prewarm; CREATE EXTENSION pg_buffercache;
                             CREATE EXTENSION pg_freespacemap; CREATE EXTENSION pageinspect;
                             CREATE TABLE resident (filler text) WITH (fillfactor = 10);
                             INSERT INTO resident
                             SELECT repeat('x', 500) FROM generate_series(1, {BUFFERS})""")
        yield cluster


@pytest.fixture
def link(small_cache):
    with small_cache.connect(options=FAST) as conn:
        conn.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({COLUMNS}) WITH (fillfactor = 10)")
        conn.execute("SELECT pg_prewarm('resident')")
        yield conn


def test_a_load_takes_only_its_ring_from_the_cache(link, load):
    """The server keeps a ring to an eighth of shared_buffers."""
    load.into(link, "t", 1)
    pages, cached = link.execute("""SELECT pg_relation_size('t') / 8192, count(*)
                                    FROM pg_buffercache
                                    WHERE relfilenode = pg_relation_filenode('t')""").fetchone()
    assert pages > BUFFERS / 2
    assert cached < BUFFERS / 7
    assert contents(link, "t") == load.contents([1])


def test_loads_that_extend_one_table_together_hide_no_empty_page(small_cache, link, load):
    def run(number):
        with small_cache.connect(options=FAST) as conn:
            load.into(conn, "t", number)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(1, 9)))
    assert contents(link, "t") == load.contents(range(1, 9))
    assert link.execute("""SELECT array_agg(blkno) FROM pg_freespace('t')
                           WHERE avail = 0 AND (page_header(get_raw_page('t', blkno))).lower <= 24
                        """).fetchone() == (None,)
    check_storage(link)
