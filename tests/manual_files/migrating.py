"""References to the sample month, as kerchunk writes them."""

from pathlib import Path

from kerchunk.combine import MultiZarrToZarr
from kerchunk.hdf import SingleHdf5ToZarr

days = [SingleHdf5ToZarr(str(file.resolve())).translate() for file in sorted(Path("sst").glob("*.nc"))]
month = MultiZarrToZarr(days, concat_dims=["time"], coo_map={"time": "cf:time"}, identical_dims=["lat", "lon"])
month.translate("references.json")
