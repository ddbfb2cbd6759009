"""A field's level, and the scaled numbers in which GRIB 2 states it."""

from chunkbook.codecs.eccodes import GribKeys

_SIGN = 1 << 31
_ISOBARIC = 100


def scaled(keys: GribKeys, name: str) -> float | None:
    if not keys.has_value(f"scaledValueOf{name}") or keys.size(f"scaledValueOf{name}") != 1:
        return None
    factor = keys.integer(f"scaleFactorOf{name}") if keys.has_value(f"scaleFactorOf{name}") else 0
    return float(f"{signed(keys.integer(f'scaledValueOf{name}'))}e{-factor}")


def signed(count: int) -> int:
    """GRIB's highest bit is a sign, also where ecCodes takes it for a digit."""
    return _SIGN - count if count >= _SIGN else count


def read_level(keys: GribKeys, is_first: bool) -> tuple[str, float, float | None]:
    """The type, the value, and the other side of a layer."""
    if "typeOfLevel" not in keys or "level" not in keys:
        return "", 0.0, None
    kind, level = keys.text("typeOfLevel"), keys.real("level")
    if is_first:
        codes = [keys.integer("indicatorOfTypeOfLevel")]
        bottom = keys.real("bottomLevel") if kind.endswith("Layer") and "bottomLevel" in keys else None
    else:
        codes = [keys.integer(f"typeOf{which}FixedSurface") for which in ("First", "Second")]
        bottom = None if codes[1] == 255 else scaled(keys, "SecondFixedSurface")
        first = scaled(keys, "FirstFixedSurface")
        if first and kind in ("isobaricInhPa", "isobaricLayer"):
            level = first / 100  # ecCodes drops the fraction
        elif first and first < 0 < level:
            count = keys.integer("scaledValueOfFirstFixedSurface")
            level *= signed(count) / count
        if bottom and codes == [_ISOBARIC] * 2:
            bottom /= 100
    if kind == "unknown":
        kind = "_".join(["level", *[str(code) for code in codes if code != 255]])
    return kind, float(f"{level:.12g}"), bottom
