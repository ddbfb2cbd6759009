"""Stores of references, and Zarr stores, as inputs."""

from chunkbook.errors import FormatError
from chunkbook.model.dataset import Dataset


def is_store(location: str) -> bool:
    """Whether a folder or URL is one input. It is asked of every URL, so those are judged by name."""
    return False


def claims(location: str) -> bool:
    """Whether an input is to be loaded, not scanned. It is asked of every input, so it must be cheap."""
    return False


def load(location: str) -> Dataset:
    raise FormatError("holds references, which are not supported")
