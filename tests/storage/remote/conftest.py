import pytest


@pytest.fixture(autouse=True)
def advice_as_flags():
    """These tests see what a caller in Python sees."""
