import pytest


@pytest.fixture
def advice_as_flags():
    """These tests see what a Python caller sees, unless they run the command."""
