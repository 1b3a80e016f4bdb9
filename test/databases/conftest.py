"""Fixtures of the tests of clone and restore."""

import os
import shutil

import pytest

import harness
from clones import Database
from restores import AWKWARD, SHOP, Sample

CONFIG_EXTENSION = {
    "clone_config.control": "default_version = '1'\n",
    "clone_config--1.sql": """
        CREATE TABLE config_parent (id int PRIMARY KEY, note text);
        CREATE TABLE config_child (id serial, parent int REFERENCES config_parent);
        CREATE TABLE not_config AS SELECT 1 AS a;
        INSERT INTO config_parent VALUES (1, 'built in');
        SELECT pg_extension_config_dump('config_child', '');
        SELECT pg_extension_config_dump('config_child_id_seq', '');
        SELECT pg_extension_config_dump('config_parent', 'WHERE id >= 100');"""}


@pytest.fixture
def new_database():
    made = []

    def make(cluster, statements="", options=""):
        made.append(Database(cluster, options))
        if statements:
            made[-1].sql(statements)
        return made[-1]

    yield make
    for database in made:
        if database.cluster.process:
            with database.cluster.connect() as conn:
                conn.execute(f"DROP DATABASE {database.name} WITH (FORCE)")


@pytest.fixture(scope="session")
def config_extension(installation):
    """The files stay in the staged installation, which other test processes use meanwhile."""
    for name, text in CONFIG_EXTENSION.items():
        draft = installation.sharedir / f"{name}.{os.getpid()}"
        draft.write_text(text)
        draft.rename(installation.sharedir / "extension" / name)


@pytest.fixture(scope="module")
def archives():
    path = harness.scratch_folder()
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def own_server(installation):
    """A server for one file, since the tests of restore add databases, a role and a tablespace."""
    with harness.Cluster(installation) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shop(own_server, archives):
    return Sample(own_server, archives, SHOP)


@pytest.fixture(scope="module")
def awkward(own_server, archives):
    return Sample(own_server, archives, SHOP + AWKWARD)
