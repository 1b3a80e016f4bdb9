"""Extensions that a server may lack: pgvector and PostGIS.

scripts/test adds both to the newest major. A test that needs one is skipped on a server without
it, unless PG_HAUL_TEST_EXTENSIONS is set, as it is where CI expects them.
"""

import os
from typing import Any

import psycopg
import pytest


def create_extension(conn: psycopg.Connection[Any], name: str) -> None:
    """Makes sure that the connection's database has the extension, in the schema public."""
    if not conn.execute("SELECT FROM pg_available_extensions WHERE name = %s", (name,)).rowcount:
        lack = f"this server lacks the extension {name}"
        assert not os.environ.get("PG_HAUL_TEST_EXTENSIONS"), lack
        pytest.skip(lack)
    conn.execute(f"CREATE EXTENSION IF NOT EXISTS {name} SCHEMA public")
