"""Where rows land: in input order, and in no more pages than stock COPY takes."""

import random

import pytest

from harness import compare, copy_in, last_copy, last_steps, run_copy, settings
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


def uneven_rows():
    rng = random.Random(0)
    return "".join(f"{n}\t{rng.randbytes(rng.randrange(3000)).hex()}\n" for n in range(1500))


def test_short_rows_fill_the_gaps_that_long_ones_leave(conn):
    conn.execute("""CREATE TABLE t (a int PRIMARY KEY, b text) WITH (toast_tuple_target = 8160);
                    CREATE TABLE fired (seq serial, a int);
                    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
                        AS 'BEGIN INSERT INTO fired (a) VALUES (NEW.a); RETURN NULL; END';
                    CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()""")
    data = uneven_rows()
    stock, ours = sizes(conn, lambda: copy_in(conn, COPY, data))
    assert "whole pages" in [step.method for step in last_steps(conn)]
    assert ours <= stock
    assert [a for a, in conn.execute("SELECT a FROM fired ORDER BY seq")] == [*range(1500)] * 2
    assert_sound(conn, probes=["a < 700"])


@pytest.mark.parametrize("loads", [1, 2])
def test_short_rows_go_back_to_the_gaps_that_many_long_ones_have_left(conn, loads):
    conn.execute("CREATE TABLE t (a int, b text)")
    parts = ["".join(f"{n}\t{'x' * width}\n" for n in range(count))
             for width, count in ((1700, 3000), (20, 22_000))]
    stock, ours = sizes(conn, lambda: [copy_in(conn, COPY, data)
                                       for data in (parts if loads == 2 else ["".join(parts)])])
    assert last_copy(conn).path == "fast"
    assert ours <= stock * 1.05


def test_logical_decoding_sees_uneven_rows_in_input_order(new_cluster):
    conn = new_cluster({"wal_level": "logical"}).connect()
    conn.execute("CREATE EXTENSION pg_haul; "
                 "CREATE TABLE t (a int, b text) WITH (toast_tuple_target = 8160)")
    conn.execute("SELECT pg_create_logical_replication_slot('s', 'test_decoding', true)")
    data = uneven_rows()
    stock, ours = sizes(conn, lambda: copy_in(conn, COPY, data))
    assert "whole pages" in [step.method for step in last_steps(conn)]
    assert ours <= stock * 1.02
    assert [a for a, in conn.execute(r"""SELECT substring(data, 'a\[integer\]:(\d+)')::int
                                         FROM pg_logical_slot_get_changes('s', NULL, NULL)
                                         WHERE data LIKE '%INSERT%'""")] == [*range(1500)] * 2


def test_partitions_that_take_single_rows_get_no_pages_that_they_do_not_use(conn):
    conn.execute("""CREATE TABLE t (a int, b text) PARTITION BY HASH (a);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
        CREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION nothing()""")
    copy_in(conn, COPY, rows(40_000))
    assert "row by row" in [step.method for step in last_steps(conn) if step.step == "store"]
    used, held = conn.execute("""SELECT count(DISTINCT (tableoid, (ctid::text::point)[0])),
        (pg_relation_size('t0') + pg_relation_size('t1')) / 8192 FROM t""").fetchone()
    assert 300 < used <= held <= used * 1.04


@pytest.mark.parametrize("length, count", [(1400, 2000), (690, 4000)])
def test_rows_go_back_to_gaps_that_hold_only_one_or_two_of_them(conn, length, count):
    conn.execute("CREATE UNLOGGED TABLE t (b text)")
    data = ("x" * 1640 + "\n") * 8000 + ("y" * length + "\n") * count
    stock, ours = sizes(conn, lambda: copy_in(conn, COPY, data))
    assert last_copy(conn).path == "fast"
    assert ours <= stock * 1.05


@pytest.mark.parametrize("long", [1640, 5000], ids=["plain", "toasted"])
def test_short_runs_of_short_rows_go_into_the_gaps_themselves(conn, long):
    """A toasted row must not be toasted again, so a queue that has one is written out first."""
    conn.execute("CREATE TABLE t (a int, b text)")
    rng = random.Random(0)
    values = [value for _ in range(4) for value in (
        *["x" * 1640] * 1500, *["y" * 20] * 6000, rng.randbytes(long // 2).hex(), *["y"] * 500)]
    data = "".join(f"{n}\t{value}\n" for n, value in enumerate(values))
    stock, ours = sizes(conn, lambda: copy_in(conn, COPY, data))
    assert last_copy(conn).path == "fast"
    assert [b for b, in conn.execute("SELECT b FROM t ORDER BY a")] == values
    assert ours <= stock * 1.05


def test_a_small_load_into_partitions_logs_no_more_than_stock(conn):
    conn.execute("CREATE TABLE t (id int, note text) PARTITION BY HASH (id);" + "".join(
        f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 8, REMAINDER {n});"
        for n in range(8)))
    outcome = compare(conn, "COPY t FROM STDIN", "".join(f"{n}\t{n:050}\n" for n in range(990)))
    assert [step.method for step in outcome.at_defaults.steps if step.step == "store"] == [
        "multi-insert"]
