"""pg_haul dump --find-precision: numeric columns without a precision, in Parquet."""

import subprocess
from decimal import Decimal

import pytest

from sites import FAILED, wait_for

pytestmark = [pytest.mark.any_major, pytest.mark.usefixtures("arrow_helper")]

NUMBERS = """
    CREATE TABLE t (small numeric, wide numeric, huge numeric, beyond numeric, nan numeric,
                    bounded numeric(5, 1), bounded_nan numeric(5, 1), nulls numeric,
                    list numeric[]);
    INSERT INTO t VALUES (-123.5, 1e30, 1e70, 1e76, 'NaN', 1, 'NaN', NULL, '{1.25,NULL}'),
                         (0.125, 1e-7, 1e-5, 1, 1, 2, 1, NULL, '{-300}')"""


@pytest.mark.parametrize("source", ["-t t -o t.parquet", "--query=TABLE\tt -o t.parquet",
                                    "-t t -o ./ --format parquet"])
def test_found_precisions_can_be_summed_and_lose_nothing(desk, peer, source):
    desk.conn.execute(NUMBERS + "; CREATE TABLE back (LIKE t)")
    said = desk.run("dump", *source.split(" "), "--find-precision").said
    assert [name for name in ("small", "beyond", "nan", "bounded_nan")
            if f'warning: column "{name}"' in said] == ["beyond", "nan", "bounded_nan"]
    assert peer("""result = ([str(field.type) for field in pq.read_schema(path)],
                             duck.read_parquet(path).sum("small, wide").fetchall())""",
                path=str(desk.folder / "t.parquet")) == (
        ["decimal128(18, 3)", "decimal128(38, 7)", "decimal256(76, 5)", "string", "string",
         "decimal128(5, 1)", "string", "decimal128(18, 0)", "list<element: decimal128(18, 2)>"],
        [(Decimal("-123.375"), Decimal("1" + "0" * 30 + ".0000001"))])
    desk.run("load", "t.parquet", "-t", "back")
    assert desk.rows("TABLE t EXCEPT TABLE back") == [] and len(desk.rows("TABLE back")) == 2


def test_without_the_option_a_notice_names_the_columns_that_are_strings(desk):
    query = "SELECT 1.5 AS a, 1.5::numeric(5, 1) AS b, 2.5 AS c, 0::numeric(70, -9) AS d"
    said = desk.run("dump", "--query", query, "-o", "t.parquet").said
    assert "as strings: a, c, d\n" in said and "--find-precision" in said and "warning" not in said
    assert "strings" not in desk.run("dump", "--query", query, "-o", "t.csv").said


def start_dump(desk, query):
    """Starts a dump, and returns once it waits for a lock."""
    process = subprocess.Popen([desk.command, "dump", "--query", query, "-o", "t.parquet",
                                "--find-precision"], env=desk.env, cwd=desk.folder, text=True,
                               stderr=subprocess.PIPE)
    wait_for(lambda: desk.site.sessions("wait_event_type = 'Lock'"), "the dump to wait")
    return process


def test_the_precision_and_the_rows_come_from_one_snapshot(desk, peer):
    desk.conn.execute("CREATE TABLE t AS SELECT 1.5 AS n; SELECT pg_advisory_lock(4713)")
    with start_dump(desk, "SELECT n, pg_advisory_lock(4713)::text AS gate FROM t") as process:
        desk.conn.execute("INSERT INTO t VALUES (0.12345)")
        desk.conn.execute("SELECT pg_advisory_unlock(4713)")
        assert process.wait() == 0
    assert peer("result = pq.read_table(path)['n'].to_pylist()",
                path=str(desk.folder / "t.parquet")) == [Decimal("1.5")]


def test_a_table_that_is_refilled_as_the_dump_begins_does_not_pass_for_empty(desk):
    desk.conn.execute("CREATE TABLE t AS SELECT 1.5 AS n")
    desk.conn.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2.5)")
    with start_dump(desk, "TABLE t") as process:
        desk.conn.execute("COMMIT")
        assert "Run the dump again" in process.stderr.read() and process.wait() == FAILED
    assert desk.site.files() == []
