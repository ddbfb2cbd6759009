"""A field's level, and what defines the vertical coordinate that it counts in."""

import zlib
from typing import Any, NamedTuple

from chunkbook.codecs.eccodes import GribKeys
from chunkbook.formats.grib.numbers import scaled_number, signed
from chunkbook.formats.grib.traits import TraitValue
from chunkbook.model.attrs import Array

# GRIB 2's types of surface, from code table 4.5
_ISOBARIC = 100
_GENERAL_VERTICAL = 150
_SOIL_LEVEL = 151
_NO_SURFACE = 255

_HYBRID_TYPES = {1: (109, 110), 2: (105, 113, 118, 119)}
"""By edition, the types of level that are only numbers, and that a list of coefficients gives a height."""
_GRIB1_LEVEL_UNITS = {
    20: "hundredths", 101: "kPa", 104: "hm", 106: "hm", 107: "tenThousandths", 108: "hundredths", 111: "cm",
    112: "cm", 114: "below475K", 115: "hPa", 116: "hPa",
}  # fmt: skip
"""GRIB 1 counts these types of level in other units than GRIB 2, although ecCodes gives both the same name."""


class GribLevel(NamedTuple):
    """Where a field lies in the vertical."""

    level_type: str
    """ecCodes' name for it, such as 'isobaricInhPa', or '' for a product that has no level."""
    value: float
    traits: dict[str, TraitValue | None]
    attrs: dict[str, Any]


def read_level(keys: GribKeys, edition: int) -> GribLevel:
    """Return the level of a field. A layer goes by one of its sides, and has the other as a trait."""
    if "typeOfLevel" not in keys or "level" not in keys:
        return GribLevel("", 0.0, {}, {})
    level_type = keys.text("typeOfLevel")
    traits: dict[str, TraitValue | None]
    if edition == 1:
        codes = [keys.integer("indicatorOfTypeOfLevel")]
        value = keys.real("level")
        is_layer = level_type.endswith("Layer") and "bottomLevel" in keys
        traits = {
            "bottom": keys.real("bottomLevel") if is_layer else None,
            "level_units": _GRIB1_LEVEL_UNITS.get(codes[0]),
        }
    else:
        codes = [keys.integer("typeOfFirstFixedSurface"), keys.integer("typeOfSecondFixedSurface")]
        value = _grib2_level_value(keys, level_type)
        traits = _grib2_layer_traits(keys, *codes)

    attrs: dict[str, Any] = {}
    if codes[0] in _HYBRID_TYPES[edition] and "pv" in keys and keys.size("pv"):
        attrs["GRIB_pv"] = keys.array("pv")
        traits |= _hybrid_traits(attrs["GRIB_pv"])
    elif edition == 2 and codes[0] == _GENERAL_VERTICAL and "uuidOfVGrid" in keys:
        attrs["GRIB_uuidOfVGrid"] = keys.text("uuidOfVGrid")
        definition = f"{keys.integer('numberOfVGridUsed')} {attrs['GRIB_uuidOfVGrid']}"
        traits |= {"level_count": keys.integer("nlev"), "level_definition": f"{zlib.crc32(definition.encode()):08x}"}

    if level_type == "unknown":
        level_type = "_".join(["level", *[str(code) for code in codes if code != _NO_SURFACE]])
    return GribLevel(level_type, float(f"{value:.12g}"), traits, attrs)


def _grib2_level_value(keys: GribKeys, level_type: str) -> float:
    """Return ecCodes' level, but with the fraction of a hectopascal and the sign that it loses."""
    level = keys.real("level")
    stated = scaled_number(keys, "FirstFixedSurface")
    if stated and level_type in ("isobaricInhPa", "isobaricLayer"):
        return stated / 100
    if stated and stated < 0 < level:
        unsigned = keys.integer("scaledValueOfFirstFixedSurface")
        return level * signed(unsigned) / unsigned
    return level


def _grib2_layer_traits(keys: GribKeys, first_type: int, second_type: int) -> dict[str, TraitValue | None]:
    if second_type == _NO_SURFACE:
        return {}
    bottom = scaled_number(keys, "SecondFixedSurface")
    if bottom and first_type == second_type == _ISOBARIC:
        return {"bottom": bottom / 100}
    if bottom and first_type == second_type == _SOIL_LEVEL:
        # ecCodes numbers a soil layer by its bottom. Its top goes without saying if it is the level before.
        top = scaled_number(keys, "FirstFixedSurface")
        return {"bottom": bottom, "top": None if top == bottom - 1 else top}
    return {"bottom": bottom}


def _hybrid_traits(coefficients: Array) -> dict[str, TraitValue | None]:
    """The coefficients are an A and a B for each boundary between levels."""
    checksum = f"{zlib.crc32(coefficients.astype('>f4').tobytes()):08x}"
    if len(coefficients) <= 2:  # HIRLAM gives each field only those of its own level
        return {"level_coefficients": checksum}
    return {"level_count": len(coefficients) // 2 - 1, "level_definition": checksum}
