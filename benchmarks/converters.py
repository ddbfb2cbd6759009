"""The other tools' conversions to Zarr, as a user's script: `python converters.py NAME STORED FOLDER OUTPUT`."""

import os
import sys
import warnings
from pathlib import Path

import xarray as xr
import zarr

CHUNKS = {"time": 200, "zlev": 1, "lat": 128, "lon": 128}
LEVEL = int(os.environ.get("LEVEL", 1))


def to_zarr(dataset, output, **options):
    codec = zarr.codecs.BloscCodec(cname="zstd", clevel=LEVEL, shuffle="shuffle")
    encoding = {name: {"chunks": tuple(CHUNKS.values()), "compressors": codec} for name in dataset.data_vars}
    dataset.drop_encoding().to_zarr(output, encoding=encoding, **options)


def open_all(files, packed, **options):
    """The quickest way: nothing is compared, and packed values are never decoded."""
    trusting = {"data_vars": "minimal", "coords": "minimal", "compat": "override", "join": "override"}
    return xr.open_mfdataset(
        files, combine="nested", concat_dim="time", mask_and_scale=not packed, **trusting, **options
    )


def by_dask(files, packed, output):
    to_zarr(open_all(files, packed).chunk(CHUNKS), output)


def by_dask_in_one_step(files, packed, output):
    import dask

    with dask.config.set({"array.rechunk.threshold": 10**6, "array.chunk-size": "4GB"}):
        by_dask(files, packed, output)


def by_cubed(files, packed, output):
    import cubed

    spec = cubed.Spec(f"{output}.work", allowed_mem="2GB", executor_name="threads")
    dataset = open_all(files, packed, chunked_array_type="cubed", from_array_kwargs={"spec": spec})
    to_zarr(dataset.chunk(CHUNKS, chunked_array_type="cubed"), output)


PEERS = {
    "xarray with Dask": by_dask,
    "xarray with Dask, one rechunk step": by_dask_in_one_step,
    "xarray with Cubed": by_cubed,
}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, stored, folder, output = sys.argv[1:]
    PEERS[name](sorted(map(str, Path(folder).glob("*.nc"))), stored == "int16", output)
