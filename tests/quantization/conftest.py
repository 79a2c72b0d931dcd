import pytest


@pytest.fixture(autouse=True)
def untimed(int8_gains):
    """No test depends on what is faster here."""
