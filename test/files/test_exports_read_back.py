"""Load reads the parts that dump writes, and DuckDB's partitions."""

import pytest

from test_exports import NULL, ODD_VALUES, ROWS, assert_same, dump, files, make_odd_table

pytestmark = pytest.mark.any_major


@pytest.mark.parametrize("options", [
    "--format text", "--format binary", "--format jsonl", "--format json", "--format xlsx",
    "--format parquet", "--format arrow", "--format tsv --compress zstd",
    "--encoding UTF-16 --bom"])
def test_each_part_loads_by_itself(desk, request, options):
    if "parquet" in options or "arrow" in options:
        request.getfixturevalue("arrow_helper")
    desk.conn.execute(ROWS + " WHERE i % 7 > 0; CREATE TABLE back (LIKE t)")
    dump(desk, "--query", "TABLE t", "--split-size", "8kB", *options.split())
    parts = files(desk)
    assert len(parts) > 1 and max(map(len, parts.values())) <= 8192
    for name in parts:
        desk.run("load", f"out/{name}", "-t", "back", "--fail-on-warning")
    assert_same(desk, "back", "t")


@pytest.mark.parametrize("name", ["csv", "parquet"])
def test_we_read_duckdbs_partitions(desk, peer, name):
    """DuckDB does not escape what a load would take for the null value, or for an archive."""
    rows = [(i, value) for i, value in enumerate(ODD_VALUES)
            if value not in (NULL, "NULL", "null", "a.tar.gz", ".ZIP")]
    peer("""duck.execute("CREATE OR REPLACE TABLE t (i int, k varchar)")
duck.executemany("INSERT INTO t VALUES (?, ?)", rows)
duck.execute(sql)""", rows=rows,
         sql=f"COPY t TO '{desk.folder}/out' (FORMAT {name}, PARTITION_BY k)")
    desk.conn.execute("CREATE TABLE t (i int, k text)")
    desk.run("load", "out", "--recursive", "-t", "t")
    assert desk.site.rows() == rows


def test_our_load_reads_our_partitions(desk):
    make_odd_table(desk)
    desk.conn.execute("CREATE TABLE back (LIKE t)")
    dump(desk, "-t", "t", "--partition-by", "k,b")
    desk.run("load", "out", "--recursive", "-t", "back")
    assert_same(desk, "back", "t")


def test_values_that_compare_as_equal_keep_their_own_spelling(desk):
    desk.conn.execute("""
        CREATE TABLE t AS SELECT i, ('{1.0,1.00,1}'::numeric[])[i % 3 + 1] AS n,
                                 ('{0,-0}'::float8[])[i % 2 + 1] AS f,
                                 ('{1 day,24:00}'::interval[])[i % 2 + 1] AS span
                            FROM generate_series(1, 1200) i; CREATE TABLE back (LIKE t)""")
    assert dump(desk, "-t", "t", "--partition-by", "n,f,span", "-j", "2")["files"] == 6
    desk.run("load", "out", "--recursive", "-t", "back")
    assert_same(desk, "back", "t")


# ---- Many tables ----

def test_each_table_has_a_subfolder_that_load_reads_back(desk):
    desk.conn.execute(ROWS + """; CREATE TABLE "a.b" AS SELECT 1 AS j;
                      CREATE TABLE keys AS SELECT 5 AS k;
                      CREATE TABLE empty (k int NOT NULL, j int)""")
    tables = ["t", '"a.b"', "keys", "empty"]
    before = [desk.rows(f"TABLE {table} ORDER BY 1") for table in tables]
    said = desk.run("dump", "-t", "*", "-o", "out/", "--partition-by", "k", "--split-size", "4kB",
                    "-j", "2").said
    assert said.count('is not partitioned by "k"') == 2
    assert {"a%2Eb/part-00000.csv", "keys/part-00000.csv", "t/k=2/part-00001.csv"} < \
        set(files(desk))
    desk.conn.execute(f"TRUNCATE {', '.join(tables)}")
    desk.run("load", "out", "--tables")
    assert [desk.rows(f"TABLE {table} ORDER BY 1") for table in tables] == before


def test_a_table_that_is_named_like_a_suffix_is_read_back_as_itself(desk):
    own = desk.site.schema
    desk.site.admin.execute(f'CREATE SCHEMA {own}_2 AUTHORIZATION {desk.env["PGUSER"]}')
    tables = ["csv", "zip", own, f"{own}_2.t"]
    for i, table in enumerate(tables):
        desk.conn.execute(f"CREATE TABLE {table} AS SELECT {i} AS i")
    dump(desk, "-n", own, "-n", f"{own}_2", "--split-size", "1MB")
    assert {f"{own}.%63sv/part-00000.csv", f"{own}.%7Aip/part-00000.csv"} < set(files(desk))
    desk.run("load", "out", "--tables")
    assert [desk.rows(f"TABLE {table}") for table in tables] == [[(i,), (i,)] for i in "0123"]
    desk.conn.execute(f"DROP SCHEMA {own}_2 CASCADE")
