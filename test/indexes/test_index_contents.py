"""Every kind of index ends up with the entries that stock COPY would have made."""

import random
import uuid

import pytest

import harness

ONE_PASS, BATCHES = "in one sorted pass", "in sorted batches"
BUILT, ROW_BY_ROW = "after the load", "row by row"

# With 1 MB of maintenance_work_mem, a batch ends after 13,000 entries at the latest.
ROWS = 14_000
EXTREMES = [-2**63, -2**63 + 1, -1, 0, 2**63 - 2, 2**63 - 1]

# A column type, what to index, and a source of values.
KEYS = {
    "ascending": ("int", "k", lambda r, i: i),
    "descending": ("int", "k", lambda r, i: -i),
    "few values": ("int", "k", lambda r, i: r.randrange(3)),
    "nulls": ("int", "k", lambda r, i: r.choice([None, r.randrange(-500, 500)])),
    "nulls first": ("date", "k DESC NULLS FIRST",
                    lambda r, i: r.choice([None, "infinity", f"{r.randrange(1900, 2100)}-01-01"])),
    "whole range": ("bigint", "k", lambda r, i: r.choice([*EXTREMES, r.getrandbits(63)])),
    "extremes and nulls": ("bigint", "k DESC", lambda r, i: r.choice([*EXTREMES, None])),
    "two columns": ("smallint", "k, id DESC", lambda r, i: r.randrange(50)),
    "float": ("float8", "k", lambda r, i: r.choice(["NaN", "-0", "0", r.random()])),
    "numeric": ("numeric", "k", lambda r, i: r.choice(["1.0", "1.00", r.randrange(10**6)])),
    "uuid": ("uuid", "k", lambda r, i: uuid.UUID(int=r.getrandbits(128))),
    "common prefix": ("text", 'k COLLATE "C"', lambda r, i: f"the same start {r.randrange(999)}"),
    "long text": ("text", "k", lambda r, i: r.randbytes(r.choice([1] * 60 + [1300])).hex()),
    "compressed": ("text", "k", lambda r, i: "ab" * r.choice([1] * 200 + [4000]) + str(i % 7)),
    "name": ("name", "k", lambda r, i: f"n{r.randrange(5000)}"),
}


def make_rows(source, count=ROWS, seed=0):
    generator = random.Random(seed)
    return [(i, source(generator, i)) for i in range(count)]


@pytest.mark.parametrize("key", KEYS)
def test_btree_is_complete_whether_it_starts_empty_or_not(conn, load, key):
    column_type, definition, source = KEYS[key]
    conn.execute(f"CREATE TABLE t (id int, k {column_type}); CREATE INDEX i ON t ({definition})")
    outcome = load(make_rows(source), compared=False)
    assert (outcome.rows, outcome.methods) == (ROWS, {"i": ONE_PASS})
    outcome = load(make_rows(source, 5000, seed=1), compared=False)
    assert (outcome.rows, outcome.methods) == (5000, {"i": BATCHES})


@pytest.mark.parametrize("definition", [
    "INDEX i ON t ((k % 100), lower(id::text))", "INDEX i ON t (k) WHERE k % 2 = 0",
    "INDEX i ON t (k) INCLUDE (id)", "INDEX i ON t (k) WITH (deduplicate_items = off)",
    "UNIQUE INDEX i ON t (nullif(k * 100000::bigint + id, k * 100000::bigint + id / 2 * 2))"])
def test_expressions_predicates_and_options(conn, load, definition):
    conn.execute(f"CREATE TABLE t (id int, k int); CREATE {definition}")
    outcome = load(make_rows(lambda r, i: r.randrange(1000)), compared=False)
    assert (outcome.rows, outcome.methods) == (ROWS, {"i": ONE_PASS})


def test_rows_that_fill_holes_get_into_the_middle_of_posting_lists(conn, load):
    conn.execute("CREATE TABLE t (id int, k int); CREATE INDEX i ON t (k)")
    rows = make_rows(lambda r, i: i % 5)
    load(rows, compared=False)
    conn.execute("DELETE FROM t WHERE id % 1000 > 100")
    conn.execute("VACUUM t")
    assert load(rows, compared=False).methods == {"i": BATCHES}


def test_keys_of_deleted_rows_can_be_loaded_again(conn, load):
    conn.execute("CREATE TABLE t (id int PRIMARY KEY, k int)")
    fill = f"INSERT INTO t SELECT generate_series(0, {ROWS}); DELETE FROM t;"
    outcome = load(make_rows(lambda r, i: i), prepare=fill, begin=fill)
    assert (outcome.rows, outcome.methods) == (ROWS, {"t_pkey": BATCHES})


def test_more_runs_than_one_merge_can_take(conn, amcheck):
    conn.execute("CREATE TABLE t (k int PRIMARY KEY)")
    keys = list(range(400_000))
    random.Random(0).shuffle(keys)
    with harness.settings(conn, {"maintenance_work_mem": "1MB"}):
        harness.copy_in(conn, "COPY t FROM STDIN", "".join(f"{key}\n" for key in keys))
    assert harness.last_copy(conn).path == "fast"
    amcheck(conn)


OTHER_KINDS = {
    "hash": ("hash (k)", "k = 7"),
    "gin": ("gin ((ARRAY[k, k + 1]))", "ARRAY[k, k + 1] @> '{7}'"),
    "gist": ("gist (point(k, id))", "point(k, id) <@ box '(0,0),(9,99999)'"),
    "spgist": ("spgist (int4range(k, k + 2))", "int4range(k, k + 2) @> 7"),
    "brin": ("brin (id)", "id BETWEEN 100 AND 200"),
}


@pytest.mark.parametrize("begin, count, method", [
    ("TRUNCATE t", 2500, BUILT), ("TRUNCATE t", 500, BUILT), ("", 2500, ROW_BY_ROW)])
@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_other_kinds_find_what_stock_finds(conn, load, kind, begin, count, method):
    definition, condition = OTHER_KINDS[kind]
    conn.execute(f"CREATE TABLE t (id int, k int); CREATE INDEX i ON t USING {definition};"
                 "SET enable_seqscan = off")
    query = f"SELECT id FROM t WHERE {condition} ORDER BY 1"
    outcome = load(make_rows(lambda r, i: r.randrange(50), count), begin=begin, observe=query)
    assert outcome.methods == {"i": method}
    assert outcome.observed
    assert "Index Scan" in str(conn.execute(f"EXPLAIN {query}").fetchall())


@pytest.mark.parametrize("persistence, options", [("UNLOGGED", ""), ("TEMP", ""), ("", "(FREEZE)")])
def test_unlogged_temporary_and_frozen_tables(conn, load, persistence, options):
    conn.execute(f"CREATE {persistence} TABLE t (id int PRIMARY KEY, k int);"
                 "CREATE INDEX b ON t (k); CREATE INDEX h ON t USING hash (id);"
                 "SET enable_seqscan = off")
    outcome = load(make_rows(lambda r, i: r.randrange(999)), options, begin="TRUNCATE t",
                   observe="SELECT * FROM t WHERE id = 5")
    assert outcome.methods == {"t_pkey": ONE_PASS, "b": ONE_PASS, "h": BUILT}


def test_partitions_share_the_memory(conn, load):
    conn.execute("CREATE TABLE t (id int, k int) PARTITION BY HASH (id);"
                 "CREATE UNIQUE INDEX ON t (id); CREATE INDEX ON t (k)")
    for i in range(80):  # 1 MB has fewer blocks than there are indexes.
        conn.execute(f"CREATE TABLE p{i} PARTITION OF t"
                     f" FOR VALUES WITH (MODULUS 80, REMAINDER {i})")
    outcome = load(make_rows(lambda r, i: r.randrange(999)))
    assert len(outcome.methods) == 160 and set(outcome.methods.values()) == {ONE_PASS}


def test_an_unfinished_index_is_treated_as_stock_treats_it(conn, load):
    conn.execute("CREATE TABLE t (id int, k int); CREATE UNIQUE INDEX unready ON t (k);"
                 "CREATE INDEX invalid ON t (id)")
    begin = ("TRUNCATE t; UPDATE pg_index SET indisvalid = false, indisready = NOT indisunique"
             " WHERE indrelid = 't'::regclass")
    outcome = load(make_rows(lambda r, i: 1, 3000), begin=begin, observe="""
        SELECT indisvalid, pg_relation_size(indexrelid) FROM pg_index
        WHERE indrelid = 't'::regclass ORDER BY indexrelid""")
    assert (outcome.rows, outcome.methods) == (3000, {"unready": ROW_BY_ROW, "invalid": ROW_BY_ROW})


def test_an_expression_that_may_read_the_table_finds_every_index_up_to_date(conn, load):
    conn.execute("""
        CREATE TABLE t (id int PRIMARY KEY, k int);
        CREATE FUNCTION present(int) RETURNS bool LANGUAGE plpgsql
            SET enable_seqscan = off SET search_path FROM CURRENT
            AS 'BEGIN RETURN EXISTS (SELECT FROM t WHERE id = $1); END';
        CREATE FUNCTION checked(int) RETURNS int IMMUTABLE LANGUAGE plpgsql
            SET search_path FROM CURRENT AS 'BEGIN ASSERT present($1); RETURN $1; END';
        CREATE INDEX i ON t (checked(id))""")
    outcome = load(make_rows(lambda r, i: i, 500))
    assert (outcome.rows, outcome.methods) == (500, {})


@pytest.mark.parametrize("bad_row", [[], [(7, 7)]], ids=["valid", "duplicate"])
def test_a_stream_that_starts_slowly_still_has_its_indexes_made_at_the_end(conn, load, bad_row):
    """Its first rows go through the server's insert routine, before it has proved large."""
    conn.execute("CREATE TABLE t (id int PRIMARY KEY, k int); CREATE INDEX h ON t USING hash (k)")
    outcome = load([*make_rows(lambda r, i: i, 6000), *bad_row], begin="TRUNCATE t",
                   config={"pg_haul.min_bytes": 4096, "pg_haul.chunk_bytes": 1024,
                           "enable_seqscan": "off"},
                   observe="SELECT id FROM t WHERE k IN (7, 5000) ORDER BY 1")
    assert outcome.methods == {"t_pkey": "in one sorted pass", "h": "after the load"}
    assert len(outcome.observed) == (0 if bad_row else 2)


def test_after_triggers_find_every_index_complete(conn, load):
    conn.execute("""
        CREATE TABLE t (id int PRIMARY KEY, k int REFERENCES t); CREATE INDEX h ON t USING hash (k);
        CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
        BEGIN
            RAISE NOTICE '% %', (SELECT count(*) FROM t WHERE k = 2999),
                (SELECT tuples_processed FROM pg_stat_progress_copy WHERE pid = pg_backend_pid());
            RETURN NULL;
        END $$;
        CREATE TRIGGER report AFTER INSERT ON t EXECUTE FUNCTION report()""")
    outcome = load(make_rows(lambda r, i: 2999, 3000), begin="TRUNCATE t")
    assert outcome.methods == {"t_pkey": ONE_PASS, "h": BUILT}
    assert [notice["message_primary"] for notice in outcome.notices] == ["3000 3000"]


def test_a_parallel_build_in_a_serializable_transaction(conn, major):
    conn.execute("""CREATE TABLE t (id int, k int[]); CREATE INDEX ON t USING gin (k);
                    CREATE INDEX ON t USING brin (id); SET min_parallel_table_scan_size = 0;
                    SET pg_haul.min_bytes = 0; SET client_min_messages = debug1""")
    outcome = harness.run_copy(conn, "COPY t FROM STDIN", "1\t{1,2}\n" * 3000 + "2\t{3}\n",
                               begin="SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; TRUNCATE t")
    builds = [text for notice in outcome.notices
              if (text := notice["message_primary"]).startswith("building index")]
    assert len(builds) == 2
    assert sum("parallel" in text for text in builds) == min(max(major - 16, 0), 2)
    conn.execute("SET enable_seqscan = off")
    assert conn.execute("SELECT id FROM t WHERE k @> '{3}'").fetchall() == [(2,)]


def test_a_trigger_in_one_partition_finds_the_others_indexes_complete(conn, load):
    conn.execute("""
        CREATE TABLE t (id int PRIMARY KEY, k int) PARTITION BY RANGE (id);
        CREATE TABLE quiet PARTITION OF t FOR VALUES FROM (0) TO (MAXVALUE);
        CREATE TABLE nosy PARTITION OF t DEFAULT; CREATE INDEX h ON quiet USING hash (k);
        CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
        BEGIN
            RAISE NOTICE '% %', (SELECT count(*) FROM quiet WHERE k = 1),
                (SELECT count(*) FROM quiet WHERE id > 0);
            RETURN NEW;
        END $$;
        CREATE TRIGGER report BEFORE INSERT ON nosy FOR EACH ROW EXECUTE FUNCTION report()""")
    outcome = load([(-i if i % 2500 == 0 else i, i % 2) for i in range(1, 6000)],
                   begin="TRUNCATE t")
    assert (outcome.methods["h"], outcome.methods["quiet_pkey"]) == (BUILT, ONE_PASS)
    assert [notice["message_primary"] for notice in outcome.notices] == ["1250 2499", "2500 4998"]


@pytest.mark.seeds(2)
def test_a_table_that_is_loaded_thinned_and_vacuumed_by_turns(conn, amcheck, seed):
    generator = random.Random(seed)
    column_type, definition, source = KEYS[generator.choice(sorted(KEYS))]
    conn.execute(f"CREATE TABLE t (id int UNIQUE, k {column_type});"
                 f"CREATE INDEX ON t ({definition});"
                 "SET pg_haul.min_bytes = 0; SET maintenance_work_mem = '1MB'")
    for _ in range(5):
        taken = {row[0] for row in conn.execute("SELECT id FROM t")}
        ids = set(generator.sample(range(20_000), generator.choice([50, 2000, 15_000]))) - taken
        rows = [(i, source(generator, i)) for i in generator.sample(sorted(ids), len(ids))]
        harness.copy_in(conn, "COPY t FROM STDIN (NULL 'None')",
                        "".join(f"{i}\t{key}\n" for i, key in rows))
        assert harness.last_copy(conn).path == "fast"
        amcheck(conn)
        conn.execute(f"DELETE FROM t WHERE id / {generator.choice([1, 30, 3000])} % 3 > 0")
        conn.execute(generator.choice(["VACUUM t", "UPDATE t SET k = NULL WHERE id % 9 = 0"]))


def test_an_index_with_an_open_cursor_keeps_its_file(conn, load):
    conn.execute("CREATE TABLE t (id int, k int); CREATE INDEX h ON t USING hash (k);"
                 "SET enable_seqscan = off")
    outcome = load(make_rows(lambda r, i: i, 3000), observe="SELECT * FROM t WHERE k = 1",
                   begin="TRUNCATE t; DECLARE c CURSOR FOR SELECT * FROM t WHERE k = 1; FETCH c")
    assert (outcome.rows, outcome.methods) == (3000, {"h": ROW_BY_ROW})


def test_no_temporary_files_are_used_where_they_are_limited(conn, load):
    conn.execute("CREATE TABLE t (id int, k int); CREATE INDEX b ON t (k);"
                 "CREATE INDEX h ON t USING hash (k)")
    outcome = load(make_rows(lambda r, i: r.randrange(10**6)), begin="TRUNCATE t",
                   config={"temp_file_limit": 0})
    assert (outcome.rows, outcome.methods) == (ROWS, {"b": BATCHES, "h": ROW_BY_ROW})


@pytest.mark.parametrize("old_rows", [0, 1000, 10_000, 30_000])
def test_a_btree_is_hardly_larger_than_stock_makes_it(conn, old_rows):
    conn.execute("CREATE TABLE t (k int); CREATE INDEX i ON t (k)")
    generator = random.Random(old_rows)
    old, new = ("".join(f"{generator.getrandbits(31)}\n" for _ in range(count))
                for count in (old_rows, 50_000))
    sizes = {}
    for enabled in ("off", "on"):
        conn.execute("TRUNCATE t; SET pg_haul.enabled = off")
        harness.copy_in(conn, "COPY t FROM STDIN", old)
        conn.execute(f"SET pg_haul.enabled = {enabled}; SET pg_haul.min_bytes = 0")
        harness.copy_in(conn, "COPY t FROM STDIN", new)
        sizes[enabled] = conn.execute("SELECT pg_relation_size('i')").fetchone()[0]
    assert harness.last_copy(conn).path == "fast"
    assert sizes["on"] < 1.15 * sizes["off"]
