"""The command recognises the plug-ins' files, makes tables for them, and moves their rows."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from format_samples import VALUES, compress, create_every_type, rows_of

COLUMNS = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
             WHERE attrelid = 'made'::regclass AND attnum > 0 ORDER BY attnum"""


@pytest.fixture
def conn(server, database):
    with server.connect(database) as connection:
        yield connection


@pytest.fixture
def run(server, database):
    return lambda *arguments, **options: server.run("pg_haul", *arguments, dbname=database,
                                                    **options)


@pytest.mark.parametrize("name", ["jsonl", "parquet", "arrow"])
def test_every_type_survives_dump_and_load(conn, database, run, usable, folder, name):
    usable(name)
    create_every_type(conn, VALUES)
    conn.execute(f"ALTER DATABASE {database} SET pg_haul.allow = off")
    run("dump", "-t", "source", "-o", folder / f"f.{name}")
    (folder / f"f.{name}").rename(folder / "unnamed")
    run("load", "-t", "target", folder / "unnamed")
    assert rows_of(conn, "target") == rows_of(conn, "source")


def test_create_takes_the_types_of_a_sample_of_json(conn, run):
    samples = {
        "flag": ([True, None], "boolean"),
        "count": ([1, -2**63 + 1], "bigint"),
        "huge": ([1, 2**63], "numeric"),
        "amount": ([1, 2.5], "numeric"),
        "key": (["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", None], "uuid"),
        "day": (["2024-02-29", "0001-01-01"], "date"),
        "local": (["2024-02-29", "2024-02-29 10:00:00.5"], "timestamp without time zone"),
        "moment": (["2024-02-29T10:00:00Z", "2024-02-29T10:00:00+05:30"],
                   "timestamp with time zone"),
        "too_fine": (["2024-02-29T10:00:00.1234567Z", None], "text"),
        "no_day": (["2024-02-29", "2023-02-29"], "text"),
        "no_zone": (["2024-02-29T10:00:00+16", None], "text"),
        "no_minute": (["2024-02-29T10:00:00+0160", None], "text"),
        "mixed": ([1, "1"], "text"),
        "nested": ([1, {"a": []}], "jsonb"),
        "empty": ([None, None], "text"),
    }
    lines = [json.dumps({key: values[i] for key, (values, _) in samples.items()}) for i in (0, 1)]
    run("load", "--create", "-t", "made", "-", input="\n".join(lines))
    assert conn.execute(COLUMNS).fetchall() == [(key, sql) for key, (_, sql) in samples.items()]
    assert len(rows_of(conn, "made")) == 2


@pytest.mark.parametrize("through_pipe", [False, True])
def test_create_takes_the_schema_of_a_parquet_file(conn, run, peer, folder, through_pipe):
    types = {
        "pa.int8()": "smallint", "pa.uint16()": "integer", "pa.uint64()": "numeric(20,0)",
        "pa.float32()": "real", "pa.decimal128(15, 2)": "numeric(15,2)", "pa.uuid()": "uuid",
        "pa.timestamp('ns', 'UTC')": "timestamp with time zone", "pa.binary(3)": "bytea",
        "pa.list_(pa.string())": "text[]", "pa.list_(pa.list_(pa.int8()))": "jsonb",
        "pa.map_(pa.string(), pa.bool_())": "jsonb"}
    peer("pq.write_table(pa.table({f'c{i}': pa.nulls(2, eval(t)) for i, t in types}), path)",
         types=list(enumerate(types)), path=str(folder / "f"))
    with (folder / "f").open("rb") as file:
        piped = {"input": file.read(), "text": False} if through_pipe else {}
    run("load", "--create", "-t", "made", "-" if through_pipe else folder / "f", **piped)
    assert [sql for _, sql in conn.execute(COLUMNS)] == list(types.values())
    assert len(rows_of(conn, "made")) == 2


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_sniff_names_the_format_and_its_columns(conn, run, arrow_helper, folder, name):
    conn.execute(f"COPY (SELECT 1 AS a, 2.5::numeric(3,1) AS b) TO '{folder}/f' (FORMAT {name})")
    found = json.loads(run("sniff", "--json", folder / "f").stdout)
    assert found["format"] == name
    assert [(column["name"], column["type"]) for column in found["columns"]] == [
        ("a", "integer"), ("b", "numeric(3,1)")]


def test_a_bad_row_ends_the_command_while_its_compressed_pipe_is_idle(conn, run):
    conn.execute("CREATE TABLE t (a int, b int)")
    rows = b"".join(b"%d,%d\n" % (i, i) for i in range(200000))
    theirs, ours = os.pipe()
    with ThreadPoolExecutor(1) as pool, open(theirs, "rb") as stdin, open(ours, "wb", 0) as pipe:
        running = pool.submit(run, "load", "-t", "t", "-", stdin=stdin, check=False)
        pipe.write(compress("gzip", rows + b"3,4,5\n")[:-1])
        result = running.result(60)
    assert result.returncode != 0 and "line 200001" in result.stderr
    assert rows_of(conn, "t") == []
