"""load --rejects takes a value of a Parquet or Arrow file that does not fit its column."""

import csv

import pytest

from sites import DATA, REJECTS

pytestmark = [pytest.mark.any_major, pytest.mark.usefixtures("arrow_helper")]

# The type in the file, the column's type, a value that fits, one that does not, and its text.
MISFITS = [
    ("int4", "int2", "7", "70000", "70000"),
    ("numeric(9,3)", "numeric(9,2)", "1.23", "1.234", "1.234"),
    ("numeric(30,3)", "int8", "1", "1.5", "1.500"),
    ("numeric(9,2)", "numeric(4,2)", "1.23", "123.45", "123.45"),
    ("float8", "real", "0.5", "0.1", "0.1"),
    ("float8", "numeric(9,2)", "0.25", "0.125", "0.125"),
    ("date", "timestamp", "2024-01-02", "300000-01-01", None),
    ("int4[]", "int2[]", "{1}", "{1,NULL,70000}", '{"1",NULL,"70000"}'),
    ("text", "int4", "1", "x", "x")]

OTHERS = """true AS b, date '2024-02-29' AS d, timestamptz '2024-01-02 03:04:05.6+00' AS ts,
            '\\x00ff'::bytea AS bytes, ARRAY['a,"', NULL] AS list, 1.50::numeric(9,2) AS n,
            NULL::int AS nothing, '' AS empty, E'two\\nlines' AS s"""


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["parquet", "arrow"])
def test_rejects_takes_misfits_that_load_once_they_are_mended(desk, name):
    desk.conn.execute(f"""CREATE TABLE source AS SELECT i, {OTHERS}, {', '.join(
        f"(CASE i WHEN {2 * c + 1} THEN '{bad}' ELSE '{good}' END)::{kind} AS c{c}"
        for c, (kind, _, good, bad, _) in enumerate(MISFITS))} FROM generate_series(1, 20) i""")
    goods = ", ".join(f"'{good}'::{kind} AS c{c}" for c, (_, kind, good, *_) in enumerate(MISFITS))
    desk.conn.execute(f"""CREATE TABLE wanted AS SELECT i, {OTHERS}, {goods}
                            FROM generate_series(1, 20) i; CREATE TABLE t (LIKE wanted)""")
    desk.run("dump", "-t", "source", "-o", f"t.{name}")
    desk.run("load", f"t.{name}", "-t", "t", status=DATA)
    desk.run("load", f"t.{name}", "-t", "t", "--rejects", "bad.csv", status=REJECTS)

    text = desk.site.read("bad.csv")
    rows = {int(row["i"]): row for row in read_csv(desk.folder / "bad.csv")}
    assert sorted(rows) == [2 * c + 1 for c in range(len(MISFITS))]
    for c, (_, _, good, _, shown) in enumerate(MISFITS):
        saved = rows[2 * c + 1][f"c{c}"]
        assert saved == shown or shown is None and "300000-01-01" in saved
        saved = '"' + saved.replace('"', '""') + '"' if "," in saved else saved
        text = text.replace(f",{saved}\n", f",{good}\n").replace(f",{saved},", f",{good},")
    desk.site.write("bad.csv", text)
    desk.run("load", "bad.csv", "-t", "t")
    assert desk.rows("TABLE t ORDER BY i") == desk.rows("TABLE wanted ORDER BY i")


@pytest.mark.parametrize("options", [[], ["--on-conflict", "update"], ["--commit-every", "1000"]])
def test_many_misfits_among_rows_that_the_server_refuses(either, options):
    either.conn.execute("CREATE TABLE t (i int PRIMARY KEY CHECK (i % 1000 > 0), v int2)")
    either.run("dump", "-o", "t.parquet", "--query", """
        SELECT i, CASE WHEN i % 97 = 1 OR i > 4950 THEN 70000 + i ELSE i END AS v
          FROM generate_series(1, 5000) i""")
    either.run("load", "t.parquet", "-t", "t", "--rejects", "bad.csv", *options, status=REJECTS)
    misfits = {i for i in range(1, 5001) if i % 97 == 1 or i > 4950}
    bad = misfits | set(range(1000, 5001, 1000))
    saved = read_csv(either.folder / "bad.csv")
    assert sorted((int(row["i"]), int(row["v"])) for row in saved) == \
        [(i, i + 70000 * (i in misfits)) for i in sorted(bad)]
    assert either.site.rows() == [(i, i) for i in range(1, 5001) if i not in bad]
