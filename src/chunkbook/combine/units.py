"""Telling spellings of one unit (K and kelvin, m/s and m s-1) from different units."""

import re
from collections import Counter
from collections.abc import Hashable

_SYMBOLS = {
    "K": "kelvin degk degreek degreekelvin degkelvin °k",
    "degC": "celsius degc degreec degreecelsius degcelsius °c ℃ centigrade degreecentigrade",
    "degF": "fahrenheit degf degreef degreefahrenheit °f",
    "degree": "degree deg ° degreenorth degreen degreeeast degreee degn dege degnorth degeast °n °e",
    "m": "meter metre",
    "km": "kilometer kilometre",
    "cm": "centimeter centimetre",
    "mm": "millimeter millimetre",
    "um": "micrometer micrometre micron µm μm",
    "nm": "nanometer nanometre",
    "s": "second sec",
    "min": "minute",
    "h": "hour hr",
    "d": "day",
    "yr": "year",
    "g": "gram",
    "kg": "kilogram",
    "mg": "milligram",
    "Pa": "pascal",
    "hPa": "hectopascal millibar mbar mb",
    "W": "watt",
    "J": "joule",
    "N": "newton",
    "mol": "mole",
    "rad": "radian",
    "sr": "steradian",
    "%": "percent percentage",
    "1": "none unitless dimensionless fraction",
}
_SPELLINGS = {spelling: symbol for symbol, spellings in _SYMBOLS.items() for spelling in spellings.split()}
_DEGREES = re.compile(r"\b(deg)(ree)?s?[ _]?(celsius|centigrade|kelvin|fahrenheit|north|east|[ckfne])\b", re.I)
_FACTOR = re.compile(r"\s*(/|per\s)?\s*(?:(1)(?![\d.eE^])|((?:[^\W\d]|[%°℃])+)(?:\^|\*\*)?([+-]?\d+)?)\s*[*·.]?(?!\d)")
_SUPERSCRIPTS = str.maketrans("⁻¹²³", "-123")


def unit_key(units: str) -> Hashable:
    """Equal for spellings of one unit. Text that is not understood equals only itself."""
    text = _DEGREES.sub(r"\1\2\3", units.strip().translate(_SUPERSCRIPTS))
    if text in ("", "-"):
        return frozenset()
    powers, at, divided = Counter[str](), 0, False
    while at < len(text):
        factor = _FACTOR.match(text, at)
        if not factor or (divided and not factor[1]):  # 'W/m2 K' can be read in two ways
            return " ".join(units.split())
        divided, word = bool(factor[1]), factor[2] or factor[3]
        symbol = _SPELLINGS.get(word.lower()) or _SPELLINGS.get(word.lower().removesuffix("s"), word)
        powers[symbol] += int(factor[4] or 1) * (-1 if divided else 1)
        at = factor.end()
    return frozenset((symbol, power) for symbol, power in powers.items() if power and symbol != "1")
