"""Fixtures for the tests of concurrency and failure."""

import pytest

from loads import COLUMNS, Load


@pytest.fixture
def loader(connect, conn):
    """loader() opens a connection that loads with helpers and small chunks; there is a table t."""
    conn.execute(f"CREATE TABLE t ({COLUMNS})")

    def open_loader():
        opened = connect()
        opened.execute("SET pg_haul.min_bytes = 0; SET pg_haul.threads = 2; "
                       "SET pg_haul.chunk_bytes = 32768; SET pg_haul.inserts = off")
        return opened

    return open_loader


@pytest.fixture(scope="session")
def load(server):
    with server.connect() as conn:
        return Load(conn, 5000)
