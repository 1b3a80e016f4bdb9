"""pg_haul.large_messages: who gets many rows in a message, and that the bytes stay the same."""

import subprocess
from itertools import accumulate

import psycopg
import pytest

import harness
from sites import on_terminal

ROWS = 20_000
TABLE = rf"""CREATE TABLE t AS SELECT i, md5(i::text) || E'"\n,' AS s, nullif(i % 3, 0) AS n
             FROM generate_series(1, {ROWS}) AS i"""
NOISY = "(SELECT *, length(s || random()::text) > 0 FROM t)"


def messages(conn, statement):
    with conn.cursor().copy(statement) as copy:
        return [bytes(message) for message in copy]


def dump(site, *arguments):
    return subprocess.run(["pg_haul", "dump", *arguments], env=site.env, cwd=site.folder,
                          capture_output=True, check=True).stdout


@pytest.mark.parametrize("source", ["t", NOISY])
@pytest.mark.parametrize("options", ["FORMAT csv, HEADER", "FORMAT binary", "ENCODING 'SJIS'"])
def test_a_client_that_asks_gets_the_same_bytes_in_whole_rows(conn, source, options):
    statement = f"COPY {source} TO STDOUT ({options})"
    conn.execute(TABLE)
    with harness.settings(conn, {"pg_haul.enabled": "off", "pg_haul.large_messages": "on"}):
        stock = messages(conn, statement)
    with conn.transaction():
        conn.execute("SET LOCAL pg_haul.large_messages = on")
        large = messages(conn, statement)
    assert b"".join(large) == b"".join(stock) and len(large) < ROWS / 50 < ROWS <= len(stock)
    assert ends(large) <= ends(stock)
    assert messages(conn, statement) == stock


def ends(pieces):
    return set(accumulate(map(len, pieces)))


def test_no_default_can_turn_it_on(server, conn):
    for statement in ("ALTER SYSTEM SET", "ALTER ROLE CURRENT_USER SET"):
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="Only SET"):
            conn.execute(f"{statement} pg_haul.large_messages = on")
    with pytest.raises(psycopg.OperationalError, match="Only SET"):
        server.connect(options="-c pg_haul.large_messages=on")


def test_the_command_asks_only_a_server_that_has_the_setting(site):
    query = "SELECT current_setting('pg_haul.large_messages', true)"
    assert dump(site, "--no-header", "--query", query) == (b"on\n" if site.extension else b"\n")


def test_the_file_does_not_depend_on_the_size_of_the_messages(stock_site, extension_site):
    """A field that starts with an apostrophe gets quotes only within the first 512 kB."""
    for site in (stock_site, extension_site):
        site.sql("CREATE TABLE t AS SELECT CASE i WHEN 16000 THEN '''' ELSE md5(i::text) END"
                 " FROM generate_series(1, 30000) AS i")
    assert dump(extension_site, "-t", "t") == dump(stock_site, "-t", "t")


@pytest.mark.parametrize("name", ["t.csv", "t.copy", "t.pgcopy"])
def test_rows_are_counted_for_a_terminal_without_harm(extension_site, name):
    extension_site.sql(TABLE)
    status, shown = on_terminal(extension_site, ["-t", "t", "-o", name], command="dump")
    assert status == 0 and f"dumped {ROWS} rows" in shown
    dump(extension_site, "-t", "t", "-o", f"quiet.{name}")
    watched, quiet = (extension_site.folder / each for each in (name, f"quiet.{name}"))
    assert watched.read_bytes() == quiet.read_bytes()
