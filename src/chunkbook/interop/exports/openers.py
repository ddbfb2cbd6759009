"""The lines that open an export in xarray, GDAL and R."""

import json
import shlex
from typing import Any

from chunkbook.interop.exports.arrays import ZarrArray
from chunkbook.interop.exports.job import Job
from chunkbook.model import paths
from chunkbook.storage import locations

_GDAL_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


def for_gdal_path(address: str) -> str:
    if not locations.is_url(address):
        return address
    scheme, _, rest = address.partition("://")
    return _GDAL_PREFIXES[scheme] + rest if scheme in _GDAL_PREFIXES else f"/vsicurl/{address}"


def for_kerchunk(job: Job, arrays: list[ZarrArray]) -> dict[str, str]:
    name, scheme = locations.shown(job.request.output), job.addresses.main_scheme
    options: dict[str, Any] = {"remote_protocol": scheme}
    if len(job.dataset.groups) > 1:  # under zarr 3.1 the kerchunk engine shows every group but the root as empty
        largest = max(job.dataset.variables, key=lambda path: job.dataset.variables[path].nbytes, default="/")
        options |= {"fo": name} | ({} if scheme == "file" else {"remote_options": {"asynchronous": True}})
        url = f"reference:/{paths.parent(largest)}"
        lines = {"xarray": f"xarray.open_zarr({url!r}, storage_options={options}, consolidated=False, zarr_format=2)"}
    else:
        given = "" if scheme == "file" else f", storage_options={options}"
        lines = {"xarray": f"xarray.open_dataset({name!r}, engine='kerchunk'{given})"}
    if not any(array.grid.chain.unknown_to_gdal for array in arrays):
        lines |= for_gdal(f'ZARR:"{for_gdal_path(name)}"')
    return lines


def for_gdal(name: str) -> dict[str, str]:
    in_r = json.dumps(name, ensure_ascii=False)
    return {
        "GDAL": f"gdal mdim info {shlex.quote(name)}",
        "R stars": f"stars::read_mdim({in_r})",
        "R terra": f"terra::rast({in_r}, md = TRUE)",
    }
