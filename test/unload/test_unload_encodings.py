"""COPY TO between encodings, client-only ones included."""

import pytest

from unloading import FORMATS, SMALL_JOBS, literal, same_as_stock

# In the client-only encodings, some of these end in a backslash or a bar, or hold digits.
WORDS = {"SJIS": "ソ表ポ¥‾ｱ", "SHIFT_JIS_2004": "ソ表ポ", "BIG5": "功許咽", "GBK": "乗億",
         "GB18030": "乗🐘ÿ", "UHC": "갂똠", "EUC_JP": "ソ表", "LATIN1": "éÿ", "SQL_ASCII": "é表"}


@pytest.mark.parametrize("encoding", WORDS)
def test_values_names_and_the_null_marker_are_converted(conn, folder, encoding):
    word = WORDS[encoding]
    values = [*word, word, f'{word}|"\\\n{word}', word * 1000, "ascii\\|", ""]
    conn.execute(f"""CREATE TABLE t AS SELECT s AS "{word}|", ARRAY[s] AS a, NULL::int AS n, g
                     FROM generate_series(1, 6) g,
                          unnest(ARRAY[{', '.join(map(literal, values))}]) s""")
    path = folder / "out"
    for options in ("FORMAT text", "DELIMITER '|'", f"NULL '{word[0]}'", "FORMAT csv",
                    "FORMAT csv, DELIMITER '|', ESCAPE '\\'", "FORMAT csv, DELIMITER '9'",
                    "FORMAT csv, NULL 'none'"):
        options = f"({options}, HEADER, ENCODING '{encoding}')"
        same_as_stock(conn, f"COPY t TO STDOUT {options}", SMALL_JOBS)
        same_as_stock(conn, f"COPY (TABLE t) TO '{path}' {options}", path=path)
    for name in FORMATS:
        same_as_stock(conn, f"COPY t TO '{path}' (FORMAT {name})",
                      {"client_encoding": encoding if encoding != "SQL_ASCII" else "UTF8"}, path)


@pytest.mark.parametrize("encoding, marker, served", [
    ("SJIS", "\\", False), ("SJIS", "¥", False), ("SJIS", "~", False), ("SJIS", "\\N", False),
    ("SJIS", "N", True), ("GB18030", "‾", False), ("UTF8", "¥", True)])
def test_csv_quotes_what_equals_the_null_marker_before_conversion(conn, encoding, marker, served):
    conn.execute(r"""CREATE TABLE t AS
                     SELECT unnest(ARRAY['\', '¥', '~', '‾', '\N', '¥N', 'N', NULL]) AS "¥" """)
    statement = f"COPY t TO STDOUT (FORMAT csv, HEADER, NULL {literal(marker)}"
    same_as_stock(conn, f"{statement}, ENCODING '{encoding}')", served=served)


def test_a_backslash_in_the_null_marker_is_no_obstacle_in_one_byte_encodings(conn):
    conn.execute(r"CREATE TABLE t AS SELECT unnest(ARRAY['\N', '¥N', NULL])")
    same_as_stock(conn, r"COPY t TO STDOUT (FORMAT csv, NULL '\N', ENCODING 'LATIN1')")
    same_as_stock(conn, r"COPY t TO STDOUT (FORMAT csv, NULL '\N')", {"client_encoding": "SJIS"},
                  served=False)


def test_only_text_outside_ascii_needs_the_server(conn):
    conn.execute("CREATE TABLE t AS SELECT * FROM (VALUES (1, 'a'), (2, 'é'), (3, 'b')) v")
    result = same_as_stock(conn, "COPY t TO STDOUT (ENCODING 'LATIN1')")
    assert (result.data, result.report.deferred_values) == (b"1\ta\n2\t\xe9\n3\tb\n", 1)


def test_a_character_without_an_equivalent_fails_after_the_rows_before_it(conn, folder):
    conn.execute("""CREATE TABLE t AS SELECT CASE g WHEN 4001 THEN '表' ELSE 'é' END AS "ソ",
                           CASE g WHEN 4000 THEN '🐘' END AS b FROM generate_series(1, 6000) g""")
    path = folder / "out"
    for source in ("t", "(TABLE t)"):
        result = same_as_stock(conn, f"COPY {source} TO STDOUT (ENCODING 'LATIN1')", SMALL_JOBS,
                               fails=True)
        assert len(result.events) == 3999
        same_as_stock(conn, f"COPY {source} TO '{path}' (ENCODING 'LATIN1')", path=path, fails=True)
    same_as_stock(conn, f"COPY t TO '{path}' (ENCODING 'LATIN1', HEADER)", fails=True)


@pytest.fixture
def connect_to_new(server):
    """connect_to_new(encoding) connects to a new database of that encoding."""
    opened = []

    def create(encoding):
        admin.execute(f"CREATE DATABASE recoded ENCODING '{encoding}' TEMPLATE template0")
        opened.append(server.connect("recoded", client_encoding="LATIN1"))
        opened[0].execute("CREATE EXTENSION pg_haul")
        return opened[0]

    with server.connect() as admin:
        yield create
        opened[0].close()
        admin.execute("DROP DATABASE recoded WITH (FORCE)")


def test_a_single_byte_database_and_a_delimiter_outside_ascii(connect_to_new):
    conn = connect_to_new("LATIN1")
    conn.execute("CREATE TABLE t AS SELECT 'a§é' AS a, 'ÿ' AS b, 1 AS c")
    for options in ("ENCODING 'UTF8'", "DELIMITER '§'", "DELIMITER '§', ENCODING 'UTF8'",
                    "FORMAT csv, QUOTE 'ÿ'", "FORMAT csv, DELIMITER '§', ENCODING 'UTF8'"):
        same_as_stock(conn, f"COPY t TO STDOUT ({options})")


def test_a_database_without_an_encoding_is_checked_against_the_output(connect_to_new):
    conn = connect_to_new("SQL_ASCII")
    conn.execute(r"CREATE TABLE t AS SELECT unnest(ARRAY['a', E'\x95\x5c\x5c', E'\xff\x5c'])")
    same_as_stock(conn, "COPY t TO STDOUT")
    same_as_stock(conn, "COPY t TO STDOUT (ENCODING 'GBK')")
    same_as_stock(conn, "COPY t TO STDOUT (ENCODING 'SJIS')", fails=True)
    same_as_stock(conn, "COPY t TO STDOUT (ENCODING 'UTF8')", fails=True)
    same_as_stock(conn, "COPY t TO STDOUT (ENCODING 'GBK', DELIMITER 'Ü')", served=False)
