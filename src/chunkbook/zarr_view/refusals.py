"""The way out for a variable that no Zarr array can hold."""

from chunkbook.spelling import is_command_line, option


def advice_to_drop(names: list[str]) -> str:
    """Return how the caller leaves out these variables. In Python that is a method of the recipe, not an option."""
    return option("drop", names) if is_command_line() else f"recipe.drop_vars({names!r})"
