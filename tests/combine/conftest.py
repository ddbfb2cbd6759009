import pytest


@pytest.fixture
def advice_as_flags():
    """These tests call Python functions, so advice is spelled as keywords."""
