"""The lines that open an export in xarray, GDAL and R."""

import json
import shlex
from math import prod
from typing import Any

from chunkbook.cf.roles import find_roles
from chunkbook.exporters.addresses import literal
from chunkbook.exporters.arrays import ZarrArray
from chunkbook.exporters.job import Job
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
        options |= {"fo": name} | ({"remote_options": {"asynchronous": True}} if scheme == "http" else {})
        url = f"reference:/{paths.parent(_main_variable(job) or '/')}"
        lines = {"xarray": f"xarray.open_zarr({url!r}, storage_options={options}, consolidated=False, zarr_format=2)"}
    else:
        given = "" if options == {"remote_protocol": "file"} else f", storage_options={options}"
        lines = {"xarray": f"xarray.open_dataset({name!r}, engine='kerchunk'{given})"}
    if not any(array.grid.chain.unknown_to_gdal for array in arrays):
        lines |= for_gdal(job, f'ZARR:"{for_gdal_path(name)}"')
    return lines


def _for_fsspec(url: str) -> dict[str, Any]:
    """How a bucket is reached. Keys are left to the reader's own environment."""
    if not url.startswith("s3://"):
        return {}
    from chunkbook.storage.remote.credentials import s3_settings

    endpoint, _, anonymous, requester_pays = s3_settings(url)
    options = {"anon": anonymous, "endpoint_url": endpoint, "requester_pays": requester_pays}
    return {key: value for key, value in options.items() if value}


def for_gdal(job: Job, name: str) -> dict[str, str]:
    """R gets a variable's name: left to itself, terra takes the first array, even a scalar."""
    settings, main = _gdal_settings(job), _main_variable(job)
    in_shell = "".join(f"{key}={shlex.quote(value)} " for key, value in settings.items())
    lines = {"GDAL": f"{in_shell}gdal mdim info {shlex.quote(name)}"}
    if main and len(job.dataset.variables[main].dims) > 1:
        in_r = ", ".join(f"{key} = {_r_text(value)}" for key, value in settings.items())
        start, arguments = f"Sys.setenv({in_r}); " * bool(settings), f"{_r_text(name)}, {_r_text(main)}"
        lines["R stars"] = f"{start}stars::read_mdim({arguments})"
        lines["R terra"] = f"{start}terra::rast({arguments}, md = TRUE)"
    return lines


def _r_text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _main_variable(job: Job) -> str | None:
    variables = job.dataset.variables
    roles = find_roles(variables, job.dataset.groups)

    def rank(path: str) -> tuple[bool, bool, int]:
        variable = variables[path]
        is_raster = len(variable.dims) > 1 and variable.encoding.dtype.kind in "iuf" and variable.nbytes > 0
        return is_raster, roles.is_data(path), prod(variable.shape)

    return max(variables, key=rank, default=None)


def _gdal_settings(job: Job) -> dict[str, str]:
    """How a bucket is reached. Keys are left to the reader's own environment."""
    url = next((url for url in (*job.addresses.published, job.request.output) if url.startswith("s3://")), "")
    options, settings = _for_fsspec(url), dict[str, str]()
    if "endpoint_url" in options:
        settings |= {"AWS_S3_ENDPOINT": options["endpoint_url"], "AWS_VIRTUAL_HOSTING": "FALSE"}
    if "anon" in options:
        settings["AWS_NO_SIGN_REQUEST"] = "YES"
    if "requester_pays" in options:
        settings["AWS_REQUEST_PAYER"] = "requester"
    return settings
