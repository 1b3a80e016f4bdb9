import pytest


@pytest.fixture(scope="session")
def arrow_helper(installation):
    """The path of the program that Parquet and Arrow need; skips the test without it."""
    path = installation.pkglibdir / "pg_haul" / "pg_haul_arrow"
    if not path.exists():
        pytest.skip("Apache Arrow is not installed; run scripts/arrow")
    return path


@pytest.fixture
def usable(request):
    """usable(format) skips the test if that format cannot work here."""
    return lambda name: name in ("parquet", "arrow") and request.getfixturevalue("arrow_helper")
