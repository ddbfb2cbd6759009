"""The lines that open an export in xarray, GDAL and R. Keys are left to the reader's own environment."""

import json
import shlex
from math import prod
from typing import Any

from chunkbook.cf.roles import find_roles
from chunkbook.exporters.addresses import unescaped
from chunkbook.exporters.context import ExportContext
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.spelling import option
from chunkbook.storage import locations

_GDAL_PREFIXES = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}


def gdal_path(address: str) -> str:
    """Return a path or URL as GDAL spells it."""
    if not locations.is_url(address):
        return address
    scheme, _, rest = unescaped(address).partition("://")
    return _GDAL_PREFIXES[scheme] + rest if scheme in _GDAL_PREFIXES else f"/vsicurl/{address}"


def note_local_paths(context: ExportContext) -> None:
    """Say so if an export that holds whole paths has local ones. One written to a URL gets a warning instead."""
    if context.addresses.has_local_files and not locations.is_url(context.request.output):
        advice = f"to publish it, give their address with {option('rewrite')}"
        context.log.notes.append(f"it names the files by their paths on this computer; {advice}")


def kerchunk_in_xarray(context: ExportContext) -> str:
    """Return the line that opens a kerchunk export in xarray."""
    output = context.request.output
    name = locations.shown(output)
    protocol = context.addresses.main_protocol
    options: dict[str, Any] = {"remote_protocol": protocol}
    in_bucket = next(filter(locations.is_object, context.addresses.published), None)
    if in_bucket:
        options["remote_options"] = {"asynchronous": True, **_fsspec_options(in_bucket)}
    if locations.is_object(output):
        options["target_options"] = _fsspec_options(output)
    if len(context.dataset.groups) <= 1:
        given = "" if options == {"remote_protocol": "file"} else f", storage_options={options}"
        return f"xarray.open_dataset({name!r}, engine='kerchunk'{given})"
    # Under zarr 3.1 the kerchunk engine shows every group but the root as empty.
    options["fo"] = name
    if protocol == "http":
        options["remote_options"] = {"asynchronous": True}
    url = f"reference:/{paths.parent(_main_variable(context.dataset) or '/')}"
    return f"xarray.open_zarr({url!r}, storage_options={options}, consolidated=False, zarr_format=2)"


def in_gdal_and_r(context: ExportContext, name: str) -> dict[str, str]:
    """Return the lines, by reader, that open the export that GDAL knows by this name."""
    in_shell, in_r = _gdal_setup(context)
    lines = {"GDAL": f"{in_shell}gdal mdim info {shlex.quote(name)}"}
    main = _main_variable(context.dataset)
    if main and len(context.dataset.variables[main].dims) > 1:
        lines["R stars"] = f"{in_r}stars::read_mdim({_r_text(name)}, {_r_text(main)})"
        # terra 1.9 opens a multidimensional dataset too, but gives the first step's values for any single layer.
        context.log.notes.append(
            f"terra misreads this export; for terra and QGIS, export a .vrt with {option('bands', paths.shown(main))}"
        )
    return lines


def raster_in_gdal_and_r(context: ExportContext, name: str) -> dict[str, str]:
    """Do as `in_gdal_and_r` for a classic raster."""
    in_shell, in_r = _gdal_setup(context)
    return {"GDAL": f"{in_shell}gdalinfo {shlex.quote(name)}", "R terra": f"{in_r}terra::rast({_r_text(name)})"}


def _gdal_setup(context: ExportContext) -> tuple[str, str]:
    """Return what must stand before a line, in a shell and in R, for GDAL to reach the files."""
    settings = _gdal_settings(context)
    in_shell = "".join(f"{key}={shlex.quote(value)} " for key, value in settings.items())
    in_r = ", ".join(f"{key} = {_r_text(value)}" for key, value in settings.items())
    return in_shell, f"Sys.setenv({in_r}); " if settings else ""


def _r_text(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _main_variable(dataset: Dataset) -> str | None:
    """Return the path of the largest data variable that is a raster, or of the next best."""
    roles = find_roles(dataset.variables, dataset.groups)

    def merit(path: str) -> tuple[bool, bool, int]:
        variable = dataset.variables[path]
        is_raster = len(variable.dims) > 1 and variable.encoding.dtype.kind in "iuf" and variable.nbytes > 0
        return is_raster, roles.is_data(path), prod(variable.shape)

    return max(dataset.variables, key=merit, default=None)


def _fsspec_options(url: str) -> dict[str, Any]:
    if not url.startswith("s3://"):
        return {}
    from chunkbook.storage.remote.credentials import s3_settings

    settings = s3_settings(url)
    options = {"anon": settings.anonymous, "endpoint_url": settings.endpoint, "requester_pays": settings.requester_pays}
    return {key: value for key, value in options.items() if value}


def _gdal_settings(context: ExportContext) -> dict[str, str]:
    urls = (*context.addresses.published, context.request.output)
    options = _fsspec_options(next((url for url in urls if url.startswith("s3://")), ""))
    settings = {}
    if "endpoint_url" in options:
        settings["AWS_S3_ENDPOINT"] = options["endpoint_url"]
        settings["AWS_VIRTUAL_HOSTING"] = "FALSE"
    if "anon" in options:
        settings["AWS_NO_SIGN_REQUEST"] = "YES"
    if "requester_pays" in options:
        settings["AWS_REQUEST_PAYER"] = "requester"
    return settings
