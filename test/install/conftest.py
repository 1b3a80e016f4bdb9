"""Fixtures for the tests that add files to an installation, or take them away."""

import pytest

from harness import stage


@pytest.fixture
def own_installation(folder):
    """A staged server that no other test uses."""
    return stage(root=folder / "root")
