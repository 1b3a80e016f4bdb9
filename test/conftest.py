"""Fixtures that every test folder shares. scripts/test sets PG_CONFIG and starts pytest."""

import itertools
import os
import shutil
import zlib
from contextlib import ExitStack

import pytest

import harness
import harness.s3
from arrow_peer import arrow_helper, peer, usable  # noqa: F401 (these are fixtures)
from as_saved import Desk
from sites import Site

pytest.register_assert_rewrite("load_steps", "upsert_oracle")

EXTENSIONS = ("pg_haul", "pageinspect", "amcheck", "pg_visibility")
_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")
    parser.addoption("--seed", type=int, default=0, help="first seed of the generated tests")
    parser.addoption("--rounds", type=int, default=1, help="multiplies the generated tests")
    parser.addoption("--half", type=int, choices=(1, 2), help="run only this half of the tests")


def pytest_configure(config):
    os.umask(0o022)  # The server may run as another user, and reads what the tests write.
    for name in [name for name in os.environ if name.startswith("PG") and name[2:3] != "_"]:
        del os.environ[name]
    harness.s3.isolate(os.environ)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        return ((config.getoption("long") or not item.get_closest_marker("long"))
                and config.getoption("half") in (None, 1 + zlib.crc32(item.nodeid.encode()) % 2))

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_generate_tests(metafunc):
    """A test marked seeds(N) runs for N values of its argument `seed`, times --rounds."""
    if marker := metafunc.definition.get_closest_marker("seeds"):
        first, rounds = metafunc.config.getoption("seed"), metafunc.config.getoption("rounds")
        metafunc.parametrize("seed", range(first, first + marker.args[0] * rounds))


@pytest.fixture(scope="session")
def installation():
    return harness.stage()


@pytest.fixture(scope="session")
def major(installation):
    return installation.major


@pytest.fixture(scope="session")
def command(installation):
    """The path of the pg_haul command."""
    return installation.program("pg_haul")


@pytest.fixture(scope="session")
def server(installation):
    """The shared server, with pg_haul preloaded. Do not restart or reconfigure it."""
    with harness.Cluster(installation, {"max_locks_per_transaction": 256}) as cluster:
        with cluster.connect("template1") as conn:
            for extension in EXTENSIONS:
                conn.execute(f"CREATE EXTENSION {extension}")
        with cluster.connect() as conn:
            conn.execute("CREATE DATABASE shared")
        yield cluster


@pytest.fixture
def new_cluster(installation):
    """new_cluster(config, preload=...) starts a server for this test alone; see harness.Cluster."""
    with ExitStack() as stack:
        yield lambda *a, **k: stack.enter_context(harness.Cluster(installation, *a, **k))


@pytest.fixture
def connect(server):
    """connect(user=...) opens a connection to the database "shared", in this test's own schema."""
    schema = f"test_{next(_numbers)}"
    log_start = server.log_path.stat().st_size
    opened = []

    def open_connection(**options):
        opened.append(server.connect("shared", options=f"-c search_path={schema},public",
                                     **options))
        return opened[-1]

    open_connection.schema = schema
    yield open_connection
    crashed = any(conn.broken for conn in opened)
    for conn in opened:
        conn.close()
    if crashed:
        print(server.log_path.read_bytes()[log_start:][-4000:].decode(errors="replace"))
        server.wait_until_ready()


@pytest.fixture
def conn(connect):
    """A superuser's autocommit connection, whose tables go to a new, empty schema."""
    connection = connect()
    connection.execute(f"CREATE SCHEMA {connect.schema}; "
                       f"GRANT ALL ON SCHEMA {connect.schema} TO PUBLIC")
    return connection


@pytest.fixture
def database(server):
    """The name of a new database on the shared server, with the extensions created."""
    name = f"test_{next(_numbers)}"
    with server.connect() as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield name
    with server.connect() as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def folder():
    """An empty folder that both the test and the server can read and write."""
    path = harness.scratch_folder()
    yield path
    shutil.rmtree(path)


@pytest.fixture
def last_copy(conn):
    """last_copy() is haul.last_copy() on `conn`."""
    return lambda: harness.last_copy(conn)


# ---- Servers with and without the extension, for the command to work on ----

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


# ---- Desks, on which files are saved as people save them ----

@pytest.fixture
def desk(new_site, server):
    return Desk(new_site(server, True))


@pytest.fixture
def either(site):
    """A desk on a server with the extension, and on one without."""
    return Desk(site)
