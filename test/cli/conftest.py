"""Desks, on which files are saved as people save them."""

import pytest

from as_saved import Desk


@pytest.fixture
def desk(new_site, server):
    return Desk(new_site(server, True))


@pytest.fixture
def either(site):
    """A desk on a server with the extension, and on one without."""
    return Desk(site)
