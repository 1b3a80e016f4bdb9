"""Other sessions change a table or a sequence while a load draws numbers in bulk."""

import psycopg
import pytest

from harness import last_steps
from loads import OpenCopy, drawn_in_bulk, wait_for

ROWS = 20_000


def rows(first):
    return b"".join(b"%d\n" % n for n in range(first, first + ROWS))


def begin_load(conn, loader):
    """Returns a load of the table `numbered` that has drawn numbers, and waits for more rows."""
    copy = OpenCopy(loader, "COPY numbered (n) FROM STDIN")
    copy.send(rows(1))
    wait_for(lambda: conn.execute("SELECT FROM numbered_id_seq WHERE is_called").rowcount, "a draw")
    return copy


def test_a_trigger_that_a_partition_gains_in_mid_load_ends_the_drawing_in_bulk(conn, loader):
    conn.execute(f"""
        CREATE TABLE numbered (n int, id serial, seen int) PARTITION BY RANGE (n);
        CREATE TABLE early PARTITION OF numbered FOR VALUES FROM (1) TO ({ROWS + 1});
        CREATE TABLE late PARTITION OF numbered DEFAULT;
        CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN NEW.seen := lastval(); RETURN NEW; END $$""")
    link = loader()
    copy = begin_load(conn, link)
    conn.execute("CREATE TRIGGER stamp BEFORE INSERT ON late FOR EACH ROW EXECUTE FUNCTION stamp()")
    copy.send(rows(ROWS + 1))
    assert copy.finish() is None and drawn_in_bulk(link) == {"id"}
    assert any("BEFORE ROW" in (step.reason or "") for step in last_steps(link)
               if step.step == "default")
    assert not conn.execute(f"""SELECT FROM numbered
                                WHERE id <> n OR seen <> id AND n > {ROWS} + 4096""").rowcount


def test_a_sequence_cannot_be_altered_under_a_load(conn, loader):
    conn.execute("CREATE TABLE numbered (n int, id serial)")
    link = loader()
    copy = begin_load(conn, link)
    with pytest.raises(psycopg.errors.LockNotAvailable):
        conn.execute("SET lock_timeout = 1; ALTER SEQUENCE numbered_id_seq INCREMENT 2")
    assert copy.finish() is None and drawn_in_bulk(link) == {"id"}
