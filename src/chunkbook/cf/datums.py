"""The shape of the Earth in a CF grid mapping: its datum, ellipsoid and prime meridian, by number or by name."""

import os
import re
import sqlite3
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from chunkbook.cf.crs import ProjJson, ReferenceSystem
from chunkbook.model.attrs import Attrs

UNNAMED = "undefined"
LON_LAT_AXES = {
    "subtype": "ellipsoidal",
    "axis": [
        {"name": "Longitude", "abbreviation": "lon", "direction": "east", "unit": "degree"},
        {"name": "Latitude", "abbreviation": "lat", "direction": "north", "unit": "degree"},
    ],
}

_NOT_NAMES = ("", "undefined", "unknown")
_DATUM_KEYS = ("datum", "datum_ensemble")

# For each table of PROJ's database, the columns that lead to it from a geographic CRS and its datum.
_REFERRING_COLUMNS = {
    "geodetic_crs": "crs.auth_name, crs.code",
    "geodetic_datum": "datum.auth_name, datum.code",
    "ellipsoid": "datum.ellipsoid_auth_name, datum.ellipsoid_code",
    "prime_meridian": "datum.prime_meridian_auth_name, datum.prime_meridian_code",
}
_FIND_CRS = """
    WITH named AS (
        SELECT auth_name, code, 0 AS is_alias FROM {table} WHERE simplified(name) = :name
        UNION SELECT auth_name, code, 1 FROM alias_name WHERE table_name = '{table}' AND simplified(alt_name) = :name
    )
    SELECT crs.auth_name, crs.code
    FROM geodetic_crs crs
    JOIN geodetic_datum datum ON (datum.auth_name, datum.code) = (crs.datum_auth_name, crs.datum_code)
    JOIN named ON (named.auth_name, named.code) = ({columns})
    WHERE crs.type = 'geographic 2D'
    ORDER BY crs.auth_name != 'EPSG', is_alias, simplified(crs.name) != :name, crs.deprecated, crs.code
"""


def geographic_crs(attrs: Attrs) -> ProjJson:
    """Return the system of longitudes and latitudes that a grid mapping rests on. It is WGS 84 if none is given.

    A name that is not known, with no numbers to go by instead, raises ValueError.
    """
    name = _name(attrs, "geographic_crs_name")
    datum = _datum(attrs)
    if datum is None and name:
        return _required("geodetic_crs", name)
    if datum is None:
        datum = _datum_of(_wgs_84())
    return {"type": "GeographicCRS", "name": name or UNNAMED, **datum, "coordinate_system": LON_LAT_AXES}


def _name(attrs: Attrs, attribute: str) -> str:
    name = str(attrs.get(attribute, ""))
    return "" if name in _NOT_NAMES else name


def _wgs_84() -> ProjJson:
    return ReferenceSystem.from_text("EPSG:4326").to_json()


def _datum_of(crs: ProjJson) -> ProjJson:
    """Return the one entry of a geographic CRS that holds its datum."""
    return {key: crs[key] for key in _DATUM_KEYS if key in crs}


def _part_of_datum(crs: ProjJson, part: str) -> ProjJson:
    (datum,) = _datum_of(crs).values()
    return datum.get(part, {})


def _datum(attrs: Attrs) -> ProjJson | None:
    name = _name(attrs, "horizontal_datum_name")
    known = _crs_that_has("geodetic_datum", name) if name else None
    if known:
        return _datum_of(known)
    ellipsoid = _ellipsoid(attrs)
    if ellipsoid is None and _name(attrs, "geographic_crs_name"):
        return None
    if ellipsoid is None and name:
        raise ValueError(f"the datum {name!r} is not known")
    prime_meridian = _prime_meridian(attrs)
    if ellipsoid is None and not prime_meridian:
        return None
    datum = {
        "type": "GeodeticReferenceFrame",
        "name": name or UNNAMED,
        "ellipsoid": ellipsoid or _part_of_datum(_wgs_84(), "ellipsoid"),
    }
    if prime_meridian:
        datum["prime_meridian"] = prime_meridian
    return {"datum": datum}


def _ellipsoid(attrs: Attrs) -> ProjJson | None:
    name = _name(attrs, "reference_ellipsoid_name")
    ellipsoid: ProjJson = {"name": name or UNNAMED}
    for shape in ("semi_minor_axis", "inverse_flattening"):
        if "semi_major_axis" in attrs and shape in attrs:
            return ellipsoid | {"semi_major_axis": float(attrs["semi_major_axis"]), shape: float(attrs[shape])}
    if "earth_radius" in attrs:
        return ellipsoid | {"radius": float(attrs["earth_radius"])}
    if name:
        return _part_of_datum(_required("ellipsoid", name), "ellipsoid")
    return None


def _prime_meridian(attrs: Attrs) -> ProjJson:
    """It is empty for Greenwich, unless that is given by number."""
    name = _name(attrs, "prime_meridian_name")
    if "longitude_of_prime_meridian" in attrs:
        return {"name": name or UNNAMED, "longitude": float(attrs["longitude_of_prime_meridian"])}
    if name and _simplified(name) != "greenwich":
        return _part_of_datum(_required("prime_meridian", name), "prime_meridian")
    return {}


def _required(table: str, name: str) -> ProjJson:
    crs = _crs_that_has(table, name)
    if crs is None:
        raise ValueError(f"the name {name!r} is not known")
    return crs


def _crs_that_has(table: str, name: str) -> ProjJson | None:
    """Return a geographic CRS that has this name, or whose datum, ellipsoid or prime meridian has."""
    code = _find_code(table, _simplified(name))
    return ReferenceSystem.from_text(code).to_json() if code else None


@lru_cache(64)
def _find_code(table: str, simplified_name: str) -> str:
    """rasterio looks things up only by code, so names are looked up in the database that comes with it."""
    from rasterio.env import PROJDataFinder

    folder = PROJDataFinder().search() or os.environ.get("PROJ_DATA", "")
    database = Path(folder, "proj.db")
    if not folder or not database.is_file():
        return ""
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection:
        connection.create_function("simplified", 1, _simplified, deterministic=True)
        query = _FIND_CRS.format(table=table, columns=_REFERRING_COLUMNS[table])
        found = connection.execute(query, {"name": simplified_name}).fetchone()
    return f"{found[0]}:{found[1]}" if found else ""


def _simplified(name: str) -> str:
    """Reduce 'OSGB 1936', 'OSGB_1936' and Esri's 'D_OSGB_1936' to the same text."""
    return re.sub(r"^d_| ensemble$|[^a-z0-9]", "", name.lower())
