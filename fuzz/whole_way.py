"""The whole way for an input: what a user would do with it, through the public functions."""

from contextlib import suppress

from parsing import Outcome, add_dataset, differences

import chunkbook
from chunkbook.errors import ChunkbookError

_VARIABLES_READ = 6
_CELLS_READ = 4
_MAX_AXES_READ = 4
_UNDECODED = {
    "mask_and_scale": False,
    "decode_times": False,
    "decode_timedelta": False,
    "concat_characters": False,
    "decode_coords": False,
    "create_default_indexes": False,
}


def use(path, scratch):
    """Build, save to `scratch`, load, describe and read. Any exception that leaves this is a finding."""
    with suppress(ChunkbookError):
        if path.suffix == ".recipe":
            recipe = chunkbook.load(path)
            _describe_and_read(recipe)
            recipe.verify(quiet=True, workers=1)
            chunkbook.build(path, quiet=True)
            chunkbook.update(path, quiet=True)
        else:
            built = chunkbook.build(path, quiet=True)
            built.save(scratch, overwrite=True)
            _describe_and_read(_loaded_again(built, scratch))


def _loaded_again(built, path):
    try:
        loaded = chunkbook.load(path)
    except ChunkbookError as error:
        raise AssertionError("a recipe that was just saved does not open") from error
    before = Outcome()
    after = Outcome()
    add_dataset(built._dataset, before)
    add_dataset(loaded._dataset, after)
    changed = differences(after, before) + differences(before, after)
    assert not changed, f"saving and loading changed {changed}"
    return loaded


def _describe_and_read(recipe):
    assert all(line.isprintable() for line in str(recipe).split("\n")), "info prints control characters"
    groups = {}
    for path in list(recipe._dataset.variables)[-_VARIABLES_READ:]:
        group, _, name = path.rpartition("/")
        if group not in groups:
            try:
                groups[group] = recipe.to_xarray(group=group, **_UNDECODED)
            except ValueError as error:
                if "already exists as a scalar variable" in str(error):  # valid netCDF, which xarray cannot hold
                    return
                raise
        _read_corners(groups[group].variables[name])


def _read_corners(variable):
    for corner in (slice(_CELLS_READ), slice(-1, None)):
        key = [corner if axis < _MAX_AXES_READ else slice(1) for axis in range(variable.ndim)]
        with suppress(ChunkbookError):
            variable[tuple(key)].load()
