"""The lines that open an export in xarray, GDAL and R."""

import json
import shlex
from typing import Any

from chunkbook.interop.exports.addresses import literal
from chunkbook.interop.exports.arrays import ZarrArray
from chunkbook.interop.exports.job import Job
from chunkbook.model import paths
from chunkbook.storage import locations

_GDAL_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


def for_gdal_path(address: str) -> str:
    if not locations.is_url(address):
        return address
    scheme, _, rest = literal(address).partition("://")
    return _GDAL_PREFIXES[scheme] + rest if scheme in _GDAL_PREFIXES else f"/vsicurl/{address}"


def for_kerchunk(job: Job, arrays: list[ZarrArray]) -> dict[str, str]:
    name, scheme = locations.shown(job.request.output), job.addresses.main_scheme
    options: dict[str, Any] = {"remote_protocol": scheme}
    if example := next((address for address in job.addresses.published if locations.is_object(address)), None):
        options["remote_options"] = {"asynchronous": True, **_for_fsspec(example)}
    if locations.is_object(job.request.output):
        options["target_options"] = _for_fsspec(job.request.output)
    if len(job.dataset.groups) > 1:  # under zarr 3.1 the kerchunk engine shows every group but the root as empty
        largest = max(job.dataset.variables, key=lambda path: job.dataset.variables[path].nbytes, default="/")
        options |= {"fo": name} | ({"remote_options": {"asynchronous": True}} if scheme == "http" else {})
        url = f"reference:/{paths.parent(largest)}"
        lines = {"xarray": f"xarray.open_zarr({url!r}, storage_options={options}, consolidated=False, zarr_format=2)"}
    else:
        given = "" if options == {"remote_protocol": "file"} else f", storage_options={options}"
        lines = {"xarray": f"xarray.open_dataset({name!r}, engine='kerchunk'{given})"}
    if not any(array.grid.chain.unknown_to_gdal for array in arrays):
        lines |= for_gdal(f'ZARR:"{for_gdal_path(name)}"')
    return lines


def _for_fsspec(url: str) -> dict[str, Any]:
    """How a bucket is reached. Keys are left to the reader's own environment."""
    if not url.startswith("s3://"):
        return {}
    from chunkbook.storage.credentials import s3_settings

    endpoint, _, anonymous, requester_pays = s3_settings(url)
    options = {"anon": anonymous, "endpoint_url": endpoint, "requester_pays": requester_pays}
    return {key: value for key, value in options.items() if value}


def for_gdal(name: str) -> dict[str, str]:
    in_r = json.dumps(name, ensure_ascii=False)
    return {
        "GDAL": f"gdal mdim info {shlex.quote(name)}",
        "R stars": f"stars::read_mdim({in_r})",
        "R terra": f"terra::rast({in_r}, md = TRUE)",
    }
