"""Runs the examples of docs/formats.md and docs/arrow.md as they are written."""

import json
import subprocess

import pytest

from format_samples import compress, examples, load, refusal, rows_of
from harness import copy_in, copy_out


@pytest.fixture
def conn(server, database):
    with server.connect(database) as connection:
        yield connection


def statements(page, folder):
    """The page's SQL, with the test's folder for /data."""
    return "".join(examples(page, "sql")).replace("/data/", f"{folder}/").splitlines()


def test_the_statements_of_formats_md(conn, folder, request):
    events, as_parquet, formats, whole_line = statements("formats.md", folder)
    conn.execute("CREATE TABLE events (id int, day date); CREATE TABLE raw (id serial, doc jsonb)")
    lines = b'{"id":1,"day":"2025-01-01"}\n{"day":"2025-01-02","id":2}\n'
    (folder / "events.jsonl.zst").write_bytes(compress("zstd", lines))

    load(conn, events)
    assert rows_of(conn, "events") == ["(1,2025-01-01)", "(2,2025-01-02)"]
    load(conn, whole_line, lines)
    assert [doc for _, doc in conn.execute("TABLE raw")] == [*map(json.loads, lines.splitlines())]
    assert [column.name for column in conn.execute(formats).description] == [
        "name", "builtin", "reads", "writes", "read_options", "write_options", "description"]

    peer = request.getfixturevalue("peer")
    assert peer("result = pq.read_table(pa.BufferReader(data))['id'].to_pylist()",
                data=copy_out(conn, as_parquet)) == [2]


def test_the_statements_of_arrow_md(conn, peer, folder):
    from_file, to_client, to_program = statements("arrow.md", folder)
    trips = {"id": [1, 2], "fare": [7.5, None]}
    peer("pq.write_table(pa.table(trips), path)", trips=trips, path=f"{folder}/trips.parquet")
    conn.execute("CREATE TABLE trips (id bigint, fare float8)")

    assert load(conn, from_file) == 2
    assert peer("result = pq.read_table(pa.BufferReader(data)).to_pydict()",
                data=copy_out(conn, to_client)) == trips
    conn.execute(to_program.replace("consumer", f"cat > {folder}/consumed"))
    assert peer("result = pa.ipc.open_stream(path).read_all().to_pydict()",
                path=f"{folder}/consumed") == trips


@pytest.fixture
def units(conn, server, database, installation, folder):
    """Builds and installs the example by the manual's commands, and gives what they printed."""
    conn.execute("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, NULL)")
    (folder / "units.c").write_text(examples("formats.md", "c")[0])
    commands = examples("formats.md", "sh")[0].replace("sudo ", "")
    try:
        yield subprocess.check_output(["sh", "-ec", commands], cwd=folder, env=server.env(database))
    finally:
        (installation.pkglibdir / "pg_haul/units.so").unlink(missing_ok=True)


def test_the_example_format_works_in_the_server_and_the_command(conn, server, database, units):
    assert units == b"1\x1f-\n"
    data = "1\x1fé\n-\x1f\n2\x1f-\n".encode()
    conn.execute("TRUNCATE t")
    assert load(conn, "COPY t FROM STDIN (FORMAT 'units', NULL '-')", data[:-1]) == 3
    assert conn.execute("TABLE t").fetchall() == [(1, "é"), (None, ""), (2, None)]
    assert copy_out(conn, "COPY t TO STDOUT (FORMAT 'units', NULL '-')") == data
    assert copy_out(conn, "COPY t TO STDOUT (FORMAT units, NULL '-', ENCODING latin1)") == \
        data.decode().encode("latin1")
    assert conn.execute("SELECT * FROM haul.formats WHERE name = 'units'").fetchall() == [
        ("units", False, True, True, ["null"], ["null"], "values between ASCII unit separators")]

    error = refusal(copy_in, conn, "COPY t FROM STDIN (FORMAT units)", b"1\x1fa\n2\n")
    assert error.message_primary == "expected 2 values, found 1"
    assert error.context.startswith("COPY t, line 2")
    error = refusal(copy_out, conn, "COPY t TO STDOUT (FORMAT units, NULL *)")
    assert (error.sqlstate, error.message_primary) == (
        "22023", "NULL must be a string without separators")

    conn.execute(f"CREATE TABLE u (LIKE t); ALTER DATABASE {database} SET pg_haul.allow = off")
    dumped = server.run("pg_haul", "dump", "-t", "t", "--format", "units", dbname=database).stdout
    assert dumped == data.decode().replace("-", "NULL")
    server.run("pg_haul", "load", "-t", "u", "--format", "units", "-", dbname=database,
               input=dumped)
    assert rows_of(conn, "u") == rows_of(conn, "t")
