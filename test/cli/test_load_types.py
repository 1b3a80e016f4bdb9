"""The command sends extensions' types, ranges and others in binary, as COPY would store them."""

import pytest

from harness import Cluster, copy_in
from harness.extensions import create_extension
from sites import DATA, REJECTS


@pytest.fixture(scope="module")
def stock_server(installation):
    """A server for this file alone, since other tests keep citext in another schema."""
    with Cluster(installation, preload=False) as cluster:
        yield cluster


def same_as_copy(site, columns, data):
    """Loads CSV with the command and with COPY, and returns how many rows went on each wire."""
    site.sql(f"CREATE TABLE t (n int, {columns}); CREATE TABLE copied (LIKE t)")
    copy_in(site.conn, "COPY copied FROM STDIN (FORMAT csv)", data)
    outcome = site.load(site.write("t.csv", data), "--strict")
    query = "SELECT record_send(x) FROM {} x ORDER BY n"
    assert site.rows(query.format("t")) == site.rows(query.format("copied"))
    return outcome.summary["sent"]


@pytest.mark.parametrize("extension, columns, values", [
    (None, "a oid, b timetz, c cidr, d macaddr, e int4range, f tstzrange, g numrange",
     '7,1:02 PM +05:30,10.1.0.0/16,0800.2b01.0203,"(1,5]","[""Jan 5, 2024"",)","[1.50,2)"'),
    ("citext", "a public.citext", "Mixed Case"),
    ("vector", "a public.vector(3), b public.halfvec", '"[0.1,-2e-7,3]","[0.1, 65504]"'),
    ("postgis", "a public.geometry(Point, 4326), b public.geography",
     "0101000000000000000000F03F0000000000000040,POINT(-0.1 51.5)"),
], ids=["built in", "citext", "vector", "postgis"])
def test_a_stock_server_gets_binary(stock_site, extension, columns, values):
    if extension:
        create_extension(stock_site.admin, extension)
    data = "".join(f"{n},{values}\n" for n in range(50))
    assert same_as_copy(stock_site, columns, data)["binary"] == 50


def test_a_vector_that_does_not_convert_is_the_servers_to_refuse(stock_site):
    create_extension(stock_site.admin, "vector")
    stock_site.sql("CREATE TABLE t (n int, v public.vector(2))")
    name = stock_site.write("t.csv", 'n,v\n1,"[1,2]"\n2,"[1,2,3]"\n3,"[+1,2]"\n')
    refusal = stock_site.load(name, status=DATA).stderr
    assert "expected 2 dimensions, not 3" in refusal and "line 3" in refusal
    stock_site.load(name, "--rejects", "bad.csv", status=REJECTS)
    assert stock_site.rows("SELECT n, v::text FROM t ORDER BY n") == [(1, "[1,2]"), (3, "[1,2]")]


@pytest.mark.parametrize("zone, value, is_converted", [
    ("Europe/Berlin", "2024-07-01 10:00 UTC", True),
    ("Etc/GMT+3", "Jul 1 2024 10:00 PM Z", True),
    ("UTC+3", "2024-07-01 10:00 UTC", False),
    ("Z+3", "2024-07-01T10:00:00Z", False),
    ("UTC0UTC,M4.1.0,M5.1.0", "2024-04-20 10:00 UTC", False),
])
def test_the_session_zone_may_give_a_word_another_meaning(stock_site, zone, value, is_converted):
    stock_site.env["PGTZ"] = zone
    stock_site.sql(f"SET TimeZone = '{zone}'")
    sent = same_as_copy(stock_site, "a timestamptz", f"1,{value}\n")
    assert sent["binary"] == is_converted
