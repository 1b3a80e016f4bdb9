"""Runs COPY TO with and without pg_haul, and compares everything that a client can see."""

from dataclasses import dataclass, field

import psycopg

import harness

SMALL_JOBS = {"pg_haul.min_bytes": 0, "pg_haul.chunk_bytes": 64, "pg_haul.threads": 2}
FORMATS = ("text", "csv", "binary")


@dataclass
class Unloaded:
    """`events` has bytes for each data message and a dict for each notice, in order of arrival."""

    events: list = field(default_factory=list)
    formats: tuple = ()
    rows: int | None = None
    error: dict | None = None
    file: bytes | None = None
    report: harness.Report | None = None

    @property
    def data(self):
        return b"".join(event for event in self.events if isinstance(event, bytes))


def fields(diagnostic):
    return {name: text for name in harness.copying.MESSAGE_FIELDS
            if (text := getattr(diagnostic, name))}


def receive(cursor, statement, result):
    with cursor.copy(statement) as copy:
        response = cursor.pgresult
        result.formats = (response.binary_tuples, *map(response.fformat, range(response.nfields)))
        for message in copy:
            result.events.append(bytes(message))


def unload(conn, statement, path=None):
    """Runs a COPY TO STDOUT, or one that writes the file `path`."""
    result = Unloaded()

    def on_notice(diagnostic):
        result.events.append(fields(diagnostic))

    if path:
        path.unlink(missing_ok=True)
    conn.add_notice_handler(on_notice)
    try:
        with conn.cursor() as cursor:
            if "TO STDOUT" in statement:
                receive(cursor, statement, result)
            else:
                cursor.execute(statement)
            result.rows = cursor.rowcount
    except psycopg.Error as error:
        if conn.broken or error.sqlstate is None:
            raise
        result.error = fields(error.diag)
    finally:
        conn.remove_notice_handler(on_notice)
    if path and path.exists():
        result.file = path.read_bytes()
    return result


def first_difference(wanted, got):
    at = next((i for i, pair in enumerate(zip(wanted, got)) if pair[0] != pair[1]),
              min(len(wanted), len(got)))
    return (f"at {at}; stock has {len(wanted)} and pg_haul {len(got)}\n"
            f"  stock:   {wanted[at:at + 1]!r:.2000}\n  pg_haul: {got[at:at + 1]!r:.2000}")


def same_as_stock(conn, statement, config=None, path=None, prepare="", fails=False, served=True):
    """Asserts that pg_haul took the statement and did as stock COPY does. Returns its result."""
    results = []
    for enabled in ("off", "on"):
        if prepare:
            conn.execute(prepare)
        with harness.settings(conn, {"synchronize_seqscans": "off", **(config or {}),
                                     "pg_haul.enabled": enabled}):
            results.append(unload(conn, statement, path))
    stock, ours = results
    ours.report = harness.last_copy(conn)
    assert ours.error == stock.error, statement
    assert (ours.error is not None) == fails, ours.error
    if ours.events != stock.events:
        raise AssertionError(f"{statement}: messages {first_difference(stock.events, ours.events)}")
    if ours.file != stock.file:
        lines = [(result.file or b"").split(b"\n") for result in results]
        raise AssertionError(f"{statement}: lines {first_difference(*lines)}")
    assert (ours.rows, ours.formats) == (stock.rows, stock.formats), statement
    if served is not None:
        assert ours.report.path == ("fast" if served else "stock"), ours.report
    if served and not fails:
        assert ours.report.rows == ours.rows
    return ours


def literal(text):
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
