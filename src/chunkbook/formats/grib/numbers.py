"""The two ways in which GRIB 2 writes numbers that ecCodes does not always undo."""

from chunkbook.codecs.eccodes import GribKeys

_SIGN_BIT = 1 << 31


def signed(unsigned: int) -> int:
    """Return the number in four octets whose highest bit is a sign, which ecCodes sometimes takes for a digit."""
    return _SIGN_BIT - unsigned if unsigned >= _SIGN_BIT else unsigned


def scaled_number(keys: GribKeys, name: str) -> float | None:
    """Return the number in the keys scaledValueOf<name> and scaleFactorOf<name>, or None if there is not just one."""
    value_key = f"scaledValueOf{name}"
    factor_key = f"scaleFactorOf{name}"
    if not keys.has_value(value_key) or keys.size(value_key) != 1:
        return None
    factor = keys.integer(factor_key) if keys.has_value(factor_key) else 0
    return _unscaled(keys.integer(value_key), factor)


def scaled_numbers(keys: GribKeys, name: str) -> list[float]:
    """Return all numbers of such a pair of keys, where a template repeats it."""
    if f"scaledValueOf{name}" not in keys:
        return []
    pairs = zip(keys.array(f"scaledValueOf{name}"), keys.array(f"scaleFactorOf{name}"), strict=True)
    return [_unscaled(int(value), int(factor)) for value, factor in pairs]


def _unscaled(value: int, factor: int) -> float:
    return float(f"{signed(value)}e{-factor}")  # parsed as text, so that 3 and 1 give exactly the float 0.3
