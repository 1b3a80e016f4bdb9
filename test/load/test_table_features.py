"""Table features that the generator does not reach, or whose result differs from run to run."""

import pytest

from harness import compare, copy_in, run_copy, settings
from load_checks import assert_sound

COPY = "COPY t FROM STDIN"
FREEZE = "COPY t FROM STDIN (FREEZE)"


def numbered(count):
    return "".join(f"{n}\trow {n}\n" for n in range(count))


@pytest.fixture(autouse=True)
def small_chunks(conn):
    conn.execute("SET pg_haul.min_bytes = 0; SET pg_haul.chunk_bytes = 4096")


def test_defaults_that_differ_from_run_to_run(conn, last_copy):
    conn.execute("""CREATE TABLE t (a int, b text, n bigint GENERATED ALWAYS AS IDENTITY,
                    at timestamptz DEFAULT now(), u uuid DEFAULT gen_random_uuid())""")
    with conn.transaction():
        copy_in(conn, "COPY t (a, b) FROM STDIN", numbered(5000))
        assert last_copy().path == "fast"
        assert conn.execute("""SELECT bool_and(n = a + 1 AND at = now()), count(DISTINCT u),
                               currval('t_n_seq'), lastval() FROM t""").fetchone() == (
            True, 5000, 5000, 5000)


def test_a_sequence_runs_out_on_stocks_line(conn):
    conn.execute("CREATE TABLE t (a int, b text, n int GENERATED ALWAYS AS IDENTITY (MAXVALUE 77))")
    assert compare(conn, "COPY t (a, b) FROM STDIN", numbered(500)).error["sqlstate"] == "2200H"


def test_two_columns_share_a_sequence_row_by_row(conn):
    conn.execute("CREATE TABLE t (a int, b text, m serial, n int DEFAULT nextval('t_m_seq'))")
    assert compare(conn, "COPY t (a, b) FROM STDIN", numbered(2000),
                   observe="SELECT last_value FROM t_m_seq").observed == [(4000,)]


@pytest.mark.parametrize("definition", [
    "c int DEFAULT 1 / (length(current_user) * 0)", "CHECK (1 / (a - 300) < 9)",
    "c int GENERATED ALWAYS AS (1 / (a - 300)) STORED"])
def test_an_expression_that_fails_gets_stocks_error(conn, definition):
    conn.execute(f"CREATE TABLE t (a int, b text, {definition})")
    assert compare(conn, "COPY t (a, b) FROM STDIN", numbered(500)).error["sqlstate"] == "22012"
    assert compare(conn, "COPY t (a, b) FROM STDIN", "").rows == 0


@pytest.mark.parametrize("options", ["", ", LOG_VERBOSITY verbose", ", REJECT_LIMIT 5"])
def test_only_the_rows_that_on_error_skips_go_to_the_servers_parser(conn, major, options):
    if major < (18 if "LIMIT" in options else 17):
        pytest.skip("this major lacks the option")
    conn.execute("CREATE TABLE t (a int, b text)")
    data = numbered(5000).replace("500\trow", "bad\trow")
    outcome = compare(conn, f"COPY t FROM STDIN (ON_ERROR ignore{options})", data)
    assert (outcome.rows, outcome.report.deferred_rows) == (4995, 5)


def test_the_default_marker_sends_nothing_to_the_servers_parser(conn, major):
    if major < 16:
        pytest.skip("this major lacks the option")
    conn.execute("CREATE TABLE t (a serial, b text)")
    outcome = compare(conn, "COPY t FROM STDIN (DEFAULT 'next')", numbered(500) + "next\tx\n" * 9)
    assert outcome.report[2:5] == (509, 0, 0)


def test_a_foreign_key_may_point_at_a_later_row(conn):
    conn.execute("CREATE TABLE t (a int PRIMARY KEY, b int REFERENCES t)")
    data = "".join(f"{n}\t{2999 - n}\n" for n in range(3000))
    assert compare(conn, COPY, data, begin="TRUNCATE t").rows == 3000
    assert_sound(conn)


def test_a_statement_trigger_may_write_to_the_table_first(conn):
    conn.execute("""CREATE TABLE t (a int PRIMARY KEY, b text);
        CREATE FUNCTION seed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO t SELECT -n, 'seed' FROM generate_series(1, 500) AS n; RETURN NULL; END $$;
        CREATE TRIGGER seed BEFORE INSERT ON t WHEN (pg_trigger_depth() = 0)
            EXECUTE FUNCTION seed()""")
    assert len(compare(conn, COPY, numbered(2000), begin="TRUNCATE t").tuples["t"]) == 2500
    assert_sound(conn)


def test_a_trigger_may_run_another_copy(conn, folder):
    (folder / "inner").write_text(numbered(700))
    conn.execute(f"""CREATE TABLE t (a int, b text); CREATE TABLE other (LIKE t);
        CREATE FUNCTION nested() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            COPY other FROM '{folder}/inner'; RETURN NEW; END $$;
        CREATE TRIGGER nested BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.a % 500 = 0)
            EXECUTE FUNCTION nested()""")
    outcome = compare(conn, COPY, numbered(2000), prepare="TRUNCATE other",
                      observe="SELECT count(*) FROM other", config={"pg_haul.threads": 2})
    assert (outcome.report.rows, outcome.observed) == (2000, [(2800,)])


def test_a_view_loads_through_its_trigger(conn):
    conn.execute("""CREATE TABLE t (a int, b text); CREATE VIEW v AS TABLE t;
        CREATE FUNCTION redirect() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO t VALUES (NEW.a * 2, NEW.b); RETURN NEW; END $$;
        CREATE TRIGGER redirect INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION redirect()""")
    assert compare(conn, "COPY v FROM STDIN", numbered(500)).rows == 500


def test_inheritance_children_get_nothing(conn):
    conn.execute("CREATE TABLE t (a int, b text); CREATE TABLE child () INHERITS (t)")
    assert compare(conn, COPY, numbered(500), observe="TABLE child").observed == []


def test_a_partition_as_the_target_keeps_its_bound(conn):
    conn.execute("""CREATE TABLE p (a int, b text) PARTITION BY RANGE (a);
                    CREATE TABLE t PARTITION OF p FOR VALUES FROM (0) TO (900)""")
    assert compare(conn, COPY, numbered(900)).rows == 900
    assert compare(conn, COPY, numbered(901)).error["sqlstate"] == "23514"


def test_null_keys_and_the_default_partition(conn):
    conn.execute("""CREATE TABLE t (a int, b text) PARTITION BY LIST (a);
        CREATE TABLE nulls PARTITION OF t FOR VALUES IN (NULL, 0);
        CREATE UNLOGGED TABLE rest PARTITION OF t (b NOT NULL, CHECK (a < 600)) DEFAULT""")
    assert len(compare(conn, COPY, "\\N\t\\N\n1\tx\n" * 300).tuples["nulls"]) == 300
    assert compare(conn, COPY, numbered(500) + "1\t\\N\n").error["sqlstate"] == "23502"
    assert compare(conn, COPY, numbered(700)).error["sqlstate"] == "23514"


@pytest.mark.parametrize("min_bytes", [0, 5000, 1 << 20])
def test_row_triggers_of_partitions_fire_in_stocks_order(conn, min_bytes):
    conn.execute("""CREATE TABLE t (a int, b text) PARTITION BY LIST ((a % 3));
        CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE NOTICE '%', NEW.a; RETURN NULL; END $$""")
    for n in range(3):
        conn.execute(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n})")
    for n in range(2):
        conn.execute(f"CREATE TRIGGER x AFTER INSERT ON t{n} FOR EACH ROW EXECUTE FUNCTION tell()")
    outcome = compare(conn, COPY, numbered(2400), config={"pg_haul.min_bytes": min_bytes})
    assert len(outcome.notices) == 1600


def test_a_thousand_partitions(server, database):
    with server.connect(database) as conn:
        conn.execute("CREATE TABLE t (a int, b int) PARTITION BY LIST (a);" + "".join(
            f"CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n});" for n in range(1000)))
        conn.execute("SET pg_haul.min_bytes = 0; SET pg_haul.report = notice")
        outcome = run_copy(conn, COPY, "".join(f"{n * 7 % 1000}\t{n}\n" for n in range(100_000)))
        assert "path=fast" in outcome.notices[0]["message_primary"]
        assert conn.execute("""SELECT count(DISTINCT b), bool_and(a = b * 7 % 1000),
                                      bool_and(tableoid::regclass::text = 't' || a)
                               FROM t""").fetchone() == (100_000, True, True)
        assert conn.execute("SELECT max(pg_relation_size(relid)) FROM pg_partition_tree('t')"
                            ).fetchone() == (8192,)


@pytest.mark.parametrize("batch_size", [1, 100])
def test_foreign_partitions(server, database, batch_size):
    with server.connect(database) as conn:
        conn.execute(f"""CREATE EXTENSION postgres_fdw;
            CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw OPTIONS
                (host '{server.folder}', port '{server.port}', dbname '{database}',
                 batch_size '{batch_size}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER shard OPTIONS (user 'postgres');
            CREATE TABLE remote (a int CHECK (a <> 5001), b text);
            CREATE TABLE t (a int, b text) PARTITION BY LIST ((a % 2));
            CREATE TABLE near PARTITION OF t FOR VALUES IN (0);
            CREATE FOREIGN TABLE far (b text, a int) SERVER shard OPTIONS (table_name 'remote');
            ALTER TABLE t ATTACH PARTITION far FOR VALUES IN (1)""")
        observe = "SELECT * FROM remote ORDER BY ctid"
        assert len(compare(conn, COPY, numbered(1000), observe=observe).observed) == 500
        assert compare(conn, COPY, numbered(300) + "5001\tx\n").error["sqlstate"] == "23514"
        direct = compare(conn, "COPY far (a, b) FROM STDIN", "1\tx\n" * 300, observe=observe)
        assert len(direct.observed) == 300


def frozen_pages(conn):
    return conn.execute("""SELECT count(*) FILTER (WHERE all_frozen AND all_visible), count(*)
                           FROM pg_visibility('t')
                           WHERE blkno IN (SELECT (ctid::text::point)[0] FROM t)""").fetchone()


@pytest.mark.parametrize("persistence", ["", "UNLOGGED", "TEMP"])
def test_freeze_marks_every_page_and_nothing_else_does(conn, persistence):
    conn.execute(f"CREATE {persistence} TABLE t (a int PRIMARY KEY, b text)")
    compare(conn, FREEZE, numbered(9000), begin="TRUNCATE t")
    frozen, pages = frozen_pages(conn)
    assert frozen == pages > 40
    assert_sound(conn)
    compare(conn, COPY, numbered(9000), begin="TRUNCATE t")
    assert frozen_pages(conn)[0] == 0


@pytest.mark.parametrize("begin", ["SELECT", "TRUNCATE t; SAVEPOINT s",
                                   "TRUNCATE t; DECLARE c CURSOR FOR SELECT 1"])
def test_freeze_is_refused_where_stock_refuses_it(conn, begin):
    conn.execute("CREATE TABLE t (a int, b text)")
    assert "FREEZE" in compare(conn, FREEZE, numbered(9), begin=begin,
                               path=None).error["message_primary"]


def test_a_load_after_freeze_clears_the_visibility_map(conn, last_copy):
    with conn.transaction():
        conn.execute("CREATE TABLE t (a int, b text)")
        copy_in(conn, FREEZE, numbered(1000))
    with pytest.raises(ZeroDivisionError), conn.transaction():
        copy_in(conn, COPY, numbered(1000))
        raise ZeroDivisionError
    assert last_copy().path == "fast"
    assert conn.execute("SELECT count(*) FROM t").fetchone() == (1000,)
    assert_sound(conn)


# The last byte of 表 and ソ in SJIS, and of 功 in BIG5, is a backslash; that of ポ in SJIS is "|".
ENCODINGS = {"SJIS": ("shift_jis", "表ソポ"), "BIG5": ("big5", "功許"), "GBK": ("gbk", "乗汉"),
             "GB18030": ("gb18030", "😀乗"), "EUC_JP": ("euc_jp", "日本"), "LATIN1": ("latin1", "éÿ"),
             "WIN1252": ("cp1252", "€œ"), "SQL_ASCII": ("utf8", "é€")}


@pytest.mark.parametrize("options", ["FORMAT text", "FORMAT csv, ESCAPE '\\'"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_other_encodings(conn, encoding, options):
    codec, letters = ENCODINGS[encoding]
    conn.execute("CREATE TABLE t (a text, b text)")
    data = "".join(f'{"x" * n}{letters}|"{letters * 2}"\n' for n in range(70)).encode(codec)
    statement = f"COPY t FROM STDIN ({options}, DELIMITER '|', ENCODING '{encoding}')"
    for config in ({"pg_haul.chunk_bytes": 64, "pg_haul.threads": 2}, {"pg_haul.threads": 0}):
        assert compare(conn, statement, data, config=config).rows == 70
        for tail in (b"a|\0\n", b"a|b\\.\n\\.\n\x81", b"a|b|c\na|\x81\n", b"a|\\0\n"):
            compare(conn, statement, data + tail, config=config)
        for tail in (b"a|\x81", b"a|\x81\n") * (encoding != "SQL_ASCII"):
            compare(conn, statement, data + tail, config=config)


def test_the_client_encoding_applies_to_files_too(conn, folder):
    conn.execute("CREATE TABLE t (a text)")
    (folder / "latin").write_bytes("café\n".encode("latin1") * 300)
    with settings(conn, {"client_encoding": "LATIN1"}):
        assert compare(conn, f"COPY t FROM '{folder}/latin'").rows == 300


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP", "SQL_ASCII"])
def test_databases_in_other_encodings(server, encoding):
    name = f"encoded_{encoding.lower()}"
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
    with server.connect(name, client_encoding="UTF8") as conn:
        conn.execute("""CREATE EXTENSION pg_haul; CREATE EXTENSION pageinspect;
                        CREATE TABLE t (a varchar(4), b char(5))""")
        assert compare(conn, COPY, "±§\t±\n" * 300).rows == 300
        assert compare(conn, COPY, "±§\t±\n" * 300 + "😀😀\tx\n").error is not None
        own = f"COPY t FROM STDIN (ENCODING '{encoding}')"
        assert compare(conn, own, b"\xa4\xa2\xa4\xa4\t\xa4\xa2\n" * 300).rows == 300
