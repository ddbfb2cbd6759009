"""A million references to kerchunk Parquet, beside VirtualiZarr's writer."""

from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from growth import CELLS_PER_CHUNK, SYNTHETIC_SOURCES, synthetic_recipe
from measuring import in_turns, judged

REFERENCES = 10**6


def by_chunkbook(folder, ending):
    import pandas  # noqa: F401 (pyarrow imports it on first use)

    import chunkbook.exporters  # noqa: F401

    recipe = synthetic_recipe(REFERENCES, folder)
    output = f"{mkdtemp(dir=folder)}/a.{ending}"
    return lambda: recipe.export(output, quiet=True)["output"]


def by_virtualizarr(folder):
    import fastparquet  # noqa: F401
    import kerchunk.df  # noqa: F401
    import xarray as xr
    from virtualizarr.manifests import ChunkManifest, ManifestArray
    from virtualizarr.manifests.utils import create_v3_array_metadata

    dataset = synthetic_recipe(REFERENCES, folder)._dataset
    output = f"{mkdtemp(dir=folder)}/a.parquet"
    offsets, lengths, _ = dataset.chunks[np.arange(REFERENCES)].T.astype("u8").reshape(3, SYNTHETIC_SOURCES, -1)
    paths = np.full(offsets.shape, Path(dataset.sources[0].location).as_uri(), np.dtypes.StringDType())
    codecs = [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "numcodecs.zlib", "configuration": {}}]
    shape = dataset.variables["/sst"].shape
    metadata = create_v3_array_metadata(shape, np.dtype("i2"), (1, CELLS_PER_CHUNK), codecs=codecs)
    array = ManifestArray(metadata, ChunkManifest.from_arrays(paths=paths, offsets=offsets, lengths=lengths))
    virtual = xr.Dataset({"sst": (("time", "x"), array)})

    def write():
        virtual.vz.to_kerchunk(output, format="parquet", record_size=10_000)
        return output

    return write


def compare(scratch):
    import pyarrow.parquet as pq
    import xarray as xr

    print(f"\nexport: {REFERENCES:,} references in {SYNTHETIC_SOURCES:,} sources")
    jobs = {f"chunkbook, {ending}": (by_chunkbook, scratch, ending) for ending in ("parquet", "json", "icechunk")}
    runs = in_turns({**jobs, "VirtualiZarr, parquet": (by_virtualizarr, scratch)})
    for name, run in runs.items():
        print(f"  {name:24}{run.seconds:7.2f} s, {run.megabytes:,.0f} MB")
    ours = runs["chunkbook, parquet"]
    theirs = runs["VirtualiZarr, parquet"]
    tables = [pq.read_table(f"{run.result}/sst/refs.57.parq", columns=["offset", "size"]) for run in (ours, theirs)]
    assert tables[0].to_pydict() == tables[1].to_pydict()
    expected = synthetic_recipe(REFERENCES, scratch).to_xarray().sst[5678]
    np.testing.assert_array_equal(xr.open_dataset(ours.result, engine="kerchunk").sst[5678], expected)
    print(f"  {theirs.seconds / ours.seconds:.0f}x VirtualiZarr; references and values agree")
    return judged("to Parquet", ours.seconds, 3, unit=" s", at_most=True)
