"""A sync keeps the rows that only seem to be missing, and those that other rows need."""

import pytest

from sites import DATA, REFUSED
from test_load_sync import SYNC, ids


@pytest.mark.parametrize("columns, row, delivery", [
    ("id numeric(4, 1) PRIMARY KEY", "1.3", "1.26"),
    ("id char(3) PRIMARY KEY", "'x'", "x "),
    ("id timestamp(0) PRIMARY KEY", "'2020-01-01 00:00:01'", "2020-01-01 00:00:00.7"),
    ("id int UNIQUE NULLS NOT DISTINCT", "NULL", "")])
def test_a_key_is_compared_as_the_table_stores_it(stock_site, columns, row, delivery):
    stock_site.sql(f"CREATE TABLE t ({columns}, v int); INSERT INTO t VALUES ({row}, 1)")
    outcome = stock_site.load(stock_site.write("t.csv", f"id,v\n{delivery},1\n"), *SYNC,
                              "--key", "id")
    assert outcome.counts("inserted", "unchanged", "deleted") == (0, 1, 0)


def test_a_deletion_does_not_cascade_out_of_the_slice(stock_site):
    stock_site.sql("""CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t ON DELETE CASCADE);
                      INSERT INTO t VALUES (1, NULL), (2, NULL), (3, 2)""")
    stock_site.load(stock_site.write("t.csv", "id,up\n1,\n"), *SYNC, "--where", "id < 3",
                    status=REFUSED)
    assert ids(stock_site) == [1, 2, 3]


@pytest.mark.parametrize("more", [["--dry-run"], ["--rejects", "bad.csv"]])
def test_a_deferred_reference_to_a_missing_row_fails_the_load(stock_site, more):
    stock_site.sql("""CREATE TABLE t (id int PRIMARY KEY, v int);
                      CREATE TABLE child (id int REFERENCES t DEFERRABLE INITIALLY DEFERRED);
                      INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO child VALUES (2)""")
    outcome = stock_site.load(stock_site.write("t.csv", "id,v\n1,9\n"), *SYNC, *more, status=DATA)
    assert "still referenced" in outcome.stderr
    assert stock_site.rows() == [(1, 1), (2, 2)]
