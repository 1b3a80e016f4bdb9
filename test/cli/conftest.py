"""Servers with and without the extension, for the command to load into."""

import itertools

import pytest

import harness
from as_saved import Desk
from sites import Site

_numbers = itertools.count()


@pytest.fixture(scope="session")
def stock_server(installation):
    with harness.Cluster(installation, preload=False) as cluster:
        yield cluster


@pytest.fixture
def new_site(folder):
    sites = []

    def make(cluster, extension):
        sites.append(Site(cluster, f"site_{next(_numbers)}", folder, extension))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def stock_site(new_site, stock_server):
    return new_site(stock_server, False)


@pytest.fixture
def extension_site(new_site, server):
    """With the extension's SQL objects too, which --verbose and an upsert by COPY need."""
    site = new_site(server, True)
    with server.connect() as conn:
        conn.execute("CREATE EXTENSION pg_haul SCHEMA pg_catalog")
        yield site
        site.close()  # An open transaction must not hold up the DROP.
        conn.execute("DROP EXTENSION IF EXISTS pg_haul")


@pytest.fixture(params=["stock", "extension"])
def site(request):
    return request.getfixturevalue(f"{request.param}_site")


@pytest.fixture
def desk(new_site, server):
    return Desk(new_site(server, True))


@pytest.fixture
def either(site):
    """A desk on a server with the extension, and on one without."""
    return Desk(site)
