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
    "dbar": "decibar",
    "psu": "psu",
    "knot": "knot",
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
_FACTOR = re.compile(
    r"\s*(?P<per>/|per\s)?\s*"
    r"(?:10(?:\^|\*\*)(?P<decade>[+-]?\d\d?)|(?P<number>\d+\.?\d*(?:[eE][+-]?\d\d?)?)"
    r"|(?P<word>(?:[^\W\d]|[%°℃])+)(?:\^|\*\*)?(?P<power>[+-]?\d)?(?!\d|\.\d))\s*[*·.]?"
)
_SUPERSCRIPTS = str.maketrans("⁻¹²³", "-123")
_RUN_TOGETHER = re.compile(r"\b(W|kg|J|N)(m-[123])")


def unit_key(units: str) -> Hashable:
    """Equal for spellings of one unit. Text that is not understood equals only itself."""
    if (parsed := _parse(units)) is None:
        return " ".join(units.split())
    return f"{parsed[0]:.9e}", frozenset((symbol, power) for symbol, power in parsed[1].items() if power)


def ratio_key(units: str) -> Hashable:
    """What cancels out, or None. Both kg/kg and mol/mol may be written as 1, but they are not each other."""
    parsed = _parse(units)
    return parsed and (frozenset(symbol for symbol, power in parsed[1].items() if not power) or None)


def _parse(units: str) -> tuple[float, Counter[str]] | None:
    text = _DEGREES.sub(r"\1\2\3", _RUN_TOGETHER.sub(r"\1 \2", units.strip().translate(_SUPERSCRIPTS)))
    text = re.sub(r"/\s*\(([^()/]+)\)$", lambda group: "/" + "/".join(re.split(r"[\s.·]+", group[1].strip())), text)
    scale, powers, at, divided = 1.0, Counter[str](), 0, False
    while text not in ("-", "(0 - 1)", "0-1") and at < len(text):
        factor = _FACTOR.match(text, at)
        if not factor or (divided and not factor["per"]):  # 'W/m2 K' can be read in two ways
            return None
        divided, word, at = bool(factor["per"]), factor["word"], factor.end()
        if word:
            symbol = _SPELLINGS.get(word.lower()) or _SPELLINGS.get(word.lower().removesuffix("s"), word)
            if symbol != "1":
                powers[symbol] += int(factor["power"] or 1) * (-1 if divided else 1)
        elif number := float(factor["number"] or f"1e{factor['decade']}"):
            scale *= 1 / number if divided else number
        else:
            return None
    return scale, powers
