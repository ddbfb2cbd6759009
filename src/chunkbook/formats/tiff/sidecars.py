"""Files beside a local TIFF that make GDAL read it otherwise."""

import os
import warnings
from typing import Any

from chunkbook.errors import SourceError


def refuse_overriding_sidecar(path: str) -> None:
    """A recipe refers to the TIFF alone. Most sidecars hold only statistics, and pass."""
    stem = os.path.splitext(path)[0]
    found = [name for name in (f"{path}.aux.xml", f"{stem}.tfw", f"{stem}.wld") if os.path.exists(name)]
    if not found:
        return
    with_them, alone = _meaning(path), _meaning(path, GDAL_PAM_ENABLED="NO", GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR")
    if changed := [name for name in alone if alone[name] != with_them.get(name)]:
        raise SourceError(
            path,
            f"{os.path.basename(found[0])} changes its {' and '.join(changed)}, and sidecars are not read",
            "Write that into the TIFF with gdal_translate, or remove the sidecar if it is wrong.",
        )


def _meaning(path: str, **settings: str) -> dict[str, Any]:
    import rasterio

    try:
        with warnings.catch_warnings(action="ignore"), rasterio.Env(**settings), rasterio.open(path) as tiff:
            return {
                "CRS": tiff.crs,
                "georeferencing": [f"{term:.10g}" for term in tiff.transform[:6]],
                "nodata": [f"{value:.7g}" for value in tiff.nodatavals if value is not None],
                "scale": (tiff.scales, tiff.offsets),
            }
    except rasterio.errors.RasterioError as error:
        raise SourceError(path, "has a sidecar that GDAL cannot read it with", "Remove the sidecar.") from error
