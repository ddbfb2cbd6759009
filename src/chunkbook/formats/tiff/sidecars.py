"""Files beside a local TIFF that make GDAL read it otherwise: an .aux.xml, or a world file."""

import os
import warnings
from typing import Any
from xml.etree.ElementTree import ParseError

from chunkbook.errors import SourceError

_WITHOUT_SIDECARS = {"GDAL_PAM_ENABLED": "NO", "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"}
_REMEDY = "Write that into the TIFF with gdal_translate, or remove the sidecar if it is wrong."


def refuse_overriding_sidecar(path: str) -> None:
    """Raise SourceError if a sidecar changes the CRS, georeferencing, nodata or scale of the TIFF at `path`.

    A recipe refers to the TIFF alone, and so would differ from what GDAL shows. Most sidecars hold only
    statistics, and pass.
    """
    stem = os.path.splitext(path)[0]
    aux_xml = f"{path}.aux.xml"
    sidecars = [name for name in (aux_xml, f"{stem}.tfw", f"{stem}.wld") if os.path.exists(name)]
    if not sidecars:
        return
    name = os.path.basename(sidecars[0])
    if aux_xml in sidecars and not _is_whole_xml(_read(aux_xml)):
        raise SourceError(path, f"{name}, which may hold its scale, is damaged", "Restore or remove the sidecar.")
    with_sidecars = _as_gdal_reads_it(path, {})
    alone = _as_gdal_reads_it(path, _WITHOUT_SIDECARS)
    changed = [aspect for aspect in alone if alone[aspect] != with_sidecars[aspect]]
    if changed:
        raise SourceError(path, f"{name} changes its {' and '.join(changed)}, and sidecars are not read", _REMEDY)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise SourceError(path, error.strerror or "cannot be read", "Make it readable, or remove it.") from error


def _is_whole_xml(data: bytes) -> bool:
    """GDAL ignores an .aux.xml that is cut short, without a sign. It does accept an empty one, and any encoding."""
    from defusedxml import ElementTree

    try:
        ElementTree.fromstring(data.decode("utf-8-sig", errors="replace").strip() or "<PAMDataset/>")
    except (ParseError, ValueError):
        return False
    return True


def _as_gdal_reads_it(path: str, gdal_options: dict[str, str]) -> dict[str, Any]:
    """Numbers are rounded, as a sidecar that repeats the TIFF's own prints them with fewer digits."""
    import rasterio
    from rasterio.errors import NotGeoreferencedWarning, RasterioError

    try:
        with (
            warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
            rasterio.Env(**gdal_options),
            rasterio.open(path) as tiff,
        ):
            return {
                "CRS": tiff.crs,
                "georeferencing": [f"{term:.10g}" for term in tiff.transform[:6]],
                "nodata": [f"{value:.7g}" for value in tiff.nodatavals if value is not None],
                "scale": (tiff.scales, tiff.offsets),
            }
    except (RasterioError, ValueError) as error:  # the latter for a path or a CRS that is not UTF-8
        raise SourceError(path, "has a sidecar that GDAL cannot read it with", "Remove the sidecar.") from error
