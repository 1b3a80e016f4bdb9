"""Every format and compression gives back what it was given, wherever COPY can put it."""

import pytest

from format_samples import (BEYOND_ARROW, COMPRESSIONS, VALUES, create_every_type, load, refusal,
                            rows_of)
from harness import copy_in, copy_out, last_copy, settings

FORMATS = ("text", "csv", "binary", "jsonl", "parquet", "arrow")
SOURCE = """CREATE TABLE source AS
            SELECT i AS id, CASE WHEN i % 7 > 0 THEN E'é\\n"' || i END AS note
            FROM generate_series(1, 3000) AS i"""
FORWARD = """CREATE FUNCTION forward() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN INSERT INTO landed VALUES (NEW.*); RETURN NEW; END';
             CREATE TABLE landed (id int, note text)"""

# How to make `target`, and where its rows can be seen.
TARGETS = {
    "indexed": ("CREATE TABLE target (id int PRIMARY KEY, note text)", "target"),
    "temporary": ("CREATE TEMP TABLE target (id int, note text)", "target"),
    "partitioned": ("""
        CREATE TABLE target (id int, note text) PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF target FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd (note text, id int);
        ALTER TABLE target ATTACH PARTITION odd FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
                    "target"),
    "foreign": ("""
        CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;
        CREATE SERVER {schema} FOREIGN DATA WRAPPER postgres_fdw
            OPTIONS (host '{host}', port '{port}', dbname 'shared', batch_size '500');
        CREATE USER MAPPING FOR CURRENT_USER SERVER {schema} OPTIONS (user 'postgres');
        CREATE TABLE landed (id int, note text);
        CREATE FOREIGN TABLE target (id int, note text) SERVER {schema}
            OPTIONS (table_name 'landed')""", "landed"),
    "view": (FORWARD + """;
        CREATE VIEW target AS TABLE landed;
        CREATE TRIGGER t INSTEAD OF INSERT ON target FOR EACH ROW EXECUTE FUNCTION forward()""",
             "landed"),
    "before_trigger": (FORWARD + """;
        CREATE TABLE target (id int, note text);
        CREATE TRIGGER t BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION forward()""",
                       "landed"),
    "after_trigger": (FORWARD + """;
        CREATE TABLE target (id int, note text);
        CREATE TRIGGER t AFTER INSERT ON target FOR EACH ROW EXECUTE FUNCTION forward()""",
                      "landed"),
    "volatile_default": ("CREATE TABLE target (id int, note text, r float8 DEFAULT random())",
                         "(SELECT id, note FROM target WHERE r IS NOT NULL)"),
}


@pytest.mark.parametrize("min_bytes", [0, 1 << 30])
@pytest.mark.parametrize("name", FORMATS)
def test_every_type_round_trips(conn, usable, name, min_bytes):
    create_every_type(conn, VALUES if usable(name) else VALUES | BEYOND_ARROW)
    options = f"(FORMAT '{name}', COMPRESSION 'none')"
    with settings(conn, {"pg_haul.min_bytes": min_bytes, "TimeZone": "Asia/Kolkata"}):
        data = copy_out(conn, f"COPY source TO STDOUT {options}")
        load(conn, f"COPY target FROM STDIN {options}", data)
    assert rows_of(conn, "target") == rows_of(conn, "source")


@pytest.mark.parametrize("name", FORMATS)
def test_every_compression_round_trips_through_every_endpoint(conn, usable, folder, name):
    usable(name)
    conn.execute(f"{SOURCE}; CREATE TABLE target (LIKE source)")
    expected = rows_of(conn, "source")
    conn.execute("SET pg_haul.chunk_bytes = 8192; SET pg_haul.threads = 2")
    for method in ("none", *COMPRESSIONS):
        options = f"(FORMAT '{name}', COMPRESSION '{method}')"
        conn.execute(f"COPY source TO '{folder}/file' {options}")
        conn.execute(f"COPY source TO PROGRAM 'cat > {folder}/piped' {options}")
        sent = copy_out(conn, f"COPY source TO STDOUT {options}")
        assert last_copy(conn).path == "fast"
        for origin, data in [(f"'{folder}/piped'", None), (f"PROGRAM 'cat {folder}/file'", None),
                             ("STDIN", [sent[i:i + 999] for i in range(0, len(sent), 999)])]:
            conn.execute("TRUNCATE target")
            assert load(conn, f"COPY target FROM {origin} {options}", data) == 3000
            assert rows_of(conn, "target") == expected, (method, origin)


@pytest.mark.parametrize("target", TARGETS)
def test_every_format_loads_every_kind_of_target(conn, connect, server, installation, target):
    create, visible = TARGETS[target]
    conn.execute(SOURCE.replace("3000", "300"))
    conn.execute(create.format(schema=connect.schema, host=server.folder, port=server.port))
    expected = []
    has_arrow = (installation.pkglibdir / "pg_haul/pg_haul_arrow").exists()
    for index, name in enumerate(FORMATS if has_arrow else FORMATS[:-2]):
        query = f"(SELECT id + {index * 1000} AS id, note FROM source)"
        options = f"(FORMAT '{name}', COMPRESSION '{COMPRESSIONS[index % 3]}')"
        data = copy_out(conn, f"COPY {query} TO STDOUT {options}")
        assert load(conn, f"COPY target (id, note) FROM STDIN {options}", data) == 300
        expected = sorted(expected + rows_of(conn, query))
        assert rows_of(conn, visible) == expected, name


@pytest.mark.parametrize("name", FORMATS)
def test_no_rows_round_trip(conn, usable, name):
    usable(name)
    conn.execute("CREATE TABLE t (a int, b text)")
    for method in ("none", *COMPRESSIONS):
        options = f"(FORMAT '{name}', COMPRESSION '{method}')"
        data = copy_out(conn, f"COPY t TO STDOUT {options}")
        assert load(conn, f"COPY t FROM STDIN {options}", data) == 0


@pytest.mark.parametrize("name", FORMATS)
def test_where_and_returning_apply(conn, usable, name):
    usable(name)
    conn.execute(f"{SOURCE}; CREATE TABLE target (LIKE source)")
    expected = rows_of(conn, "(SELECT * FROM source WHERE id % 10 = 0)")
    options = f"(FORMAT '{name}', COMPRESSION 'lz4')"
    data = copy_out(conn, f"COPY (DELETE FROM source RETURNING *) TO STDOUT {options}")
    assert load(conn, f"COPY target FROM STDIN {options} WHERE id % 10 = 0", data) == 300
    assert rows_of(conn, "target") == expected


def test_row_security_and_privileges_bind_a_plug_in(conn, connect):
    role = f"{connect.schema}_reader"
    conn.execute(f"""{SOURCE}; CREATE ROLE {role}; GRANT SELECT (id) ON source TO {role};
                     ALTER TABLE source ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY few ON source USING (id = 2); SET ROLE {role}""")
    assert copy_out(conn, "COPY source (id) TO STDOUT (FORMAT jsonl)") == b'{"id":2}\n'
    for statement in ("COPY source TO STDOUT (FORMAT jsonl)",
                      "COPY source (id) TO '/dev/null' (FORMAT jsonl)"):
        assert refusal(copy_out, conn, statement).sqlstate == "42501"
    denied = refusal(copy_in, conn, "COPY source FROM STDIN (FORMAT jsonl)", b"{}")
    assert denied.sqlstate == "42501"


@pytest.mark.parametrize("name", FORMATS[3:])
def test_a_utf8_format_is_utf8_in_a_database_of_another_encoding(server, usable, name):
    usable(name)
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE latin_{name} ENCODING 'LATIN1' TEMPLATE template0")
        admin.execute('CREATE TEMP TABLE t ("größe" text, l text[], j jsonb)')
        with server.connect(f"latin_{name}") as latin:
            latin.execute("""CREATE TABLE t ("größe" text, l text[], j jsonb);
                             INSERT INTO t VALUES ('é', '{ü}', '["ß"]')""")
            data = copy_out(latin, f"COPY t TO STDOUT (FORMAT {name})")
            copy_in(admin, f"COPY t FROM STDIN (FORMAT {name})", data)
            copy_in(latin, f"COPY t FROM STDIN (FORMAT {name})", data)
            assert admin.execute("TABLE t").fetchall() == [("é", ["ü"], ["ß"])]
            assert rows_of(latin, "t") == rows_of(admin, "t") * 2

            data = copy_out(admin, f"""COPY (SELECT '😀' AS "größe") TO STDOUT (FORMAT {name})""")
            error = refusal(copy_in, latin, f"COPY t FROM STDIN (FORMAT {name})", data)
            assert error.sqlstate == "22P05"

            latin.execute('CREATE TABLE u ("é" int2)')
            data = copy_out(admin, f"""COPY (SELECT 40000 AS "é", 1 AS "é😀") TO STDOUT
                                       (FORMAT {name})""")
            error = refusal(copy_in, latin, f"COPY u FROM STDIN (FORMAT {name})", data)
            assert ('key "é????"' if name == "jsonl" else 'column "é"') in error.message_primary
