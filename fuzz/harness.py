"""What is done with each input, and what it is kept from."""

import os
import sys
import warnings
from contextlib import suppress

import chunkbook
from chunkbook.errors import ChunkbookError, SourceError
from chunkbook.formats.hdf5 import file as hdf5_file
from chunkbook.storage import local, members
from chunkbook.storage.remote import clients, network

_READ_VARIABLES, _READ_CELLS = 6, 4
_RAW = dict.fromkeys(
    [
        "mask_and_scale",
        "decode_times",
        "decode_timedelta",
        "concat_characters",
        "decode_coords",
        "create_default_indexes",
    ],
    False,
)


def exercise(path, scratch):
    """Any exception that leaves this is a finding."""
    members._directories.clear()  # a rewritten archive can have the size and time of the last one
    with suppress(ChunkbookError):
        if path.suffix == ".recipe":
            _use(chunkbook.load(path))
            chunkbook.load(path).verify(quiet=True, workers=1)
            chunkbook.build(path, quiet=True)
            chunkbook.update(path, quiet=True)
        else:
            chunkbook.build(path, quiet=True).save(scratch, overwrite=True)
            _use(_own(scratch))


def _own(path):
    try:
        return chunkbook.load(path)
    except ChunkbookError as error:
        raise AssertionError("a recipe that was just saved does not open") from error


def _use(recipe):
    assert all(line.isprintable() for line in str(recipe).split("\n")), "info prints control characters"
    names = list(recipe._dataset.variables)[-_READ_VARIABLES:]
    groups = {}
    for group, _, name in [name.rpartition("/") for name in names]:
        if group not in groups:
            try:
                groups[group] = recipe.to_xarray(group=group, **_RAW)
            except ValueError as error:
                if "already exists as a scalar variable" in str(error):  # valid netCDF, which xarray cannot hold
                    return
                raise
        variable = groups[group].variables[name]
        for corner in (slice(_READ_CELLS), slice(-1, None)):
            with suppress(ChunkbookError):
                variable[(corner,) * min(variable.ndim, 4) + (slice(1),) * (variable.ndim - 4)].load()


class _AnyChecksum:
    def __ne__(self, other):
        return False


def confine(root):
    """A mutated reference may name anything. Only files below `root` exist, and there is no network."""

    def no_request(*arguments, **options):
        raise SourceError("a URL", "there is no network while fuzzing")

    def open_inside(location, *arguments, **options):
        if not os.path.abspath(location).startswith(f"{root}{os.sep}"):
            raise FileNotFoundError(location)
        return open(location, *arguments, **options)

    gates = {"client_for": clients.client_for, "request_each": network.request_each}
    for module in [module for name, module in sys.modules.items() if name.startswith("chunkbook.")]:
        vars(module).update({name: no_request for name, gate in gates.items() if vars(module).get(name) is gate})
    local.open = open_inside
    os.environ.update(PROJ_NETWORK="OFF", CPL_VSIL_CURL_ALLOWED_FILENAME="none", XDG_CACHE_HOME=str(root))
    # A forger would set HDF5's checksums right.
    hdf5_file.h5checksum_lookup3 = lambda data: _AnyChecksum()
    warnings.simplefilter("ignore")
