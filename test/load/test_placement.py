"""Where rows land: in input order, and in no more pages than stock COPY takes."""

import random

import pytest

from harness import copy_in, last_copy, run_copy, settings
from load_checks import assert_sound

COPY = "COPY t FROM STDIN"
SHAPES = {"narrow": lambda rng: 1, "varied": lambda rng: rng.randrange(200),
          "wide": lambda rng: rng.randrange(1800)}


def rows(count, shape="varied"):
    rng = random.Random(count)
    return "".join(f"{n}\t{'x' * SHAPES[shape](rng)}\n" for n in range(count)).encode()


def pages(conn):
    return conn.execute("SELECT pg_relation_size('t') / 8192").fetchone()[0]


def sizes(conn, load):
    """The table's pages after `load()` with stock COPY, and with pg_haul."""
    found = []
    for enabled in ("off", "on"):
        conn.execute("TRUNCATE t")
        with settings(conn, {"pg_haul.enabled": enabled}):
            load()
        found.append(pages(conn))
    return found


@pytest.mark.parametrize("threads", [0, 3])
@pytest.mark.parametrize("chunk_bytes", [64, 5000, 1 << 18])
def test_rows_land_in_input_order(conn, threads, chunk_bytes):
    """Rows that are handed back to the server, or toasted, keep their place too."""
    conn.execute("CREATE TABLE t (a int, b text)")
    rng = random.Random(0)
    odd = ["\\101", "long" * 900, rng.randbytes(3000).hex(), "y" * 1500]
    data = "".join(f"{n}\t{rng.choice(odd) if n % 97 == 5 else 'x' * rng.randrange(99)}\n"
                   for n in range(8000))
    with settings(conn, {"pg_haul.threads": threads, "pg_haul.chunk_bytes": chunk_bytes}):
        copy_in(conn, COPY, data)
    assert last_copy(conn).path == "fast"
    assert [a for a, in conn.execute("SELECT a FROM t ORDER BY ctid")] == list(range(8000))


@pytest.mark.parametrize("shape, count", [("narrow", 200_000), ("varied", 60_000)])
def test_one_big_load_takes_no_more_room(conn, shape, count):
    conn.execute("CREATE UNLOGGED TABLE t (a int, b text)")
    data = rows(count, shape)
    stock, ours = sizes(conn, lambda: copy_in(conn, COPY, data))
    assert last_copy(conn).path == "fast"
    assert ours <= stock * 1.01


@pytest.mark.parametrize("shape, count, fillfactor", [("wide", 9000, 100), ("varied", 30_000, 50)])
def test_pages_are_as_full_as_input_order_allows(conn, shape, count, fillfactor):
    """Where a page holds few rows of uneven length, stock COPY saves a further percent or two by
    putting later rows on earlier pages, unless the table is new in its transaction."""
    conn.execute(f"CREATE UNLOGGED TABLE t (a int, b text) WITH (fillfactor = {fillfactor})")
    data = rows(count, shape)
    stock, ours = sizes(conn, lambda: run_copy(conn, COPY, data, begin="TRUNCATE t"))
    assert last_copy(conn).path == "fast"
    assert 1000 < ours <= stock


def test_fillfactor_is_left_free_on_every_page(conn):
    conn.execute("CREATE TABLE t (a int, b text) WITH (fillfactor = 60); SET pg_haul.min_bytes = 0")
    copy_in(conn, COPY, rows(5000))
    assert last_copy(conn).path == "fast"
    assert conn.execute(f"""SELECT min(upper - lower) FROM generate_series(0, {pages(conn) - 1}) b,
                            page_header(get_raw_page('t', b)) WHERE upper > 0"""
                        ).fetchone()[0] >= 8192 * 40 // 100


@pytest.mark.parametrize("count, loads", [(1, 1000), (100, 300), (3000, 20)])
@pytest.mark.parametrize("forced", [False, True])
def test_many_small_loads_take_no_more_room(conn, count, loads, forced):
    conn.execute("CREATE UNLOGGED TABLE t (a int, b text);" + "SET pg_haul.min_bytes = 0" * forced)
    data = rows(count)
    stock, ours = sizes(conn, lambda: [copy_in(conn, COPY, data) for _ in range(loads)])
    assert last_copy(conn).path == "fast" or not forced
    assert ours <= stock * 1.01


def test_loads_from_many_connections_take_no_more_room(conn, connect):
    conn.execute("CREATE UNLOGGED TABLE t (a int, b text)")
    data = rows(1000)

    def load():
        enabled = conn.execute("SHOW pg_haul.enabled").fetchone()[0]
        for _ in range(30):
            with connect() as other:
                other.execute(f"SET pg_haul.enabled = {enabled}; SET pg_haul.min_bytes = 0")
                copy_in(other, COPY, data)
                assert (last_copy(other).path == "fast") == (enabled == "on")

    stock, ours = sizes(conn, load)
    assert ours <= stock * 1.01


@pytest.mark.parametrize("deleted", ["a % 2 = 0", "a < 25000"])
def test_vacuumed_space_is_used_again(conn, deleted):
    conn.execute("CREATE TABLE t (a int, b text); CREATE INDEX ON t (a)")

    def load():
        copy_in(conn, COPY, rows(50_000))
        conn.execute(f"DELETE FROM t WHERE {deleted}")
        conn.execute("VACUUM t")
        copy_in(conn, COPY, rows(25_000))

    stock, ours = sizes(conn, load)
    assert last_copy(conn).path == "fast"
    assert ours <= stock * 1.01
    assert_sound(conn, probes=["a < 100"])
