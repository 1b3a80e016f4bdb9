"""How loads grow a table and use the cache, when the cache has no free buffer left."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Cluster, copy_in, last_copy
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


def cached_pages(conn, pattern):
    return conn.execute("""SELECT count(*) FROM pg_buffercache AS b JOIN pg_class AS c
                           ON b.relfilenode = pg_relation_filenode(c.oid) AND relforknumber = 0
                           WHERE relname LIKE %s""", [pattern]).fetchone()[0]


def test_partitions_that_take_single_rows_share_one_ring(link):
    link.execute("""DROP TABLE t; CREATE TABLE t (n int, filler text) PARTITION BY HASH (n);
        CREATE OR REPLACE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION nothing();""" + "".join(
        f"CREATE TABLE t_{n} PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER {n});"
        for n in range(4)))
    cached = []
    for enabled in ("off", "on"):
        link.execute(f"TRUNCATE t; SELECT pg_prewarm('resident'); SET pg_haul.enabled = {enabled}")
        copy_in(link, "COPY t FROM STDIN", "".join(f"{n}\t{'x' * 1900}\n" for n in range(4000)))
        cached.append(cached_pages(link, "t\\_%"))
    assert last_copy(link).path == "fast"
    assert cached[1] <= cached[0] * 1.25


def test_room_that_vacuum_has_freed_is_refilled_through_the_ring(link, load):
    load.into(link, "t", 1)
    link.execute("DELETE FROM t WHERE n < 4999")
    link.execute("VACUUM t")
    for _ in range(6):  # Until no page of t is left in the cache.
        link.execute("SELECT pg_prewarm('resident')")
    load.into(link, "t", 2)
    assert cached_pages(link, "t") < BUFFERS / 4


def test_a_refill_may_be_what_takes_the_last_free_buffer(new_cluster):
    """The ring is then made in the middle of an insert, and has to outlast it."""
    cluster = new_cluster({"shared_buffers": BUFFERS})
    with prepared(cluster) as conn:
        conn.execute("""CREATE TABLE t AS SELECT n, repeat('x', 900) AS filler
                        FROM generate_series(1, 16000) AS n; DELETE FROM t WHERE n % 8 > 0""")
        conn.execute("VACUUM t")
    cluster.restart()
    with cluster.connect() as conn:
        copy_in(conn, "COPY t FROM STDIN", f"0\t{'y' * 900}\n" * 14_000)
        assert last_copy(conn).path == "fast"
        assert conn.execute("SELECT count(*), pg_relation_size('t') / 8192 < 2100 FROM t"
                            ).fetchone() == (16_000, True)
