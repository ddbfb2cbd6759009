"""Telling spellings of one unit (K and kelvin, m/s and m s-1) from different units."""

import re
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

_SPELLINGS_OF = {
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
"""For each symbol, the other ways to write it: in lower case and in the singular."""
_SYMBOL_OF = {spelling: symbol for symbol, spellings in _SPELLINGS_OF.items() for spelling in spellings.split()}
_DIMENSIONLESS = ("-", "(0 - 1)", "0-1")

_SUPERSCRIPTS = str.maketrans("⁻¹²³", "-123")
_RUN_TOGETHER = re.compile(r"\b(W|kg|J|N)(m-[123])")
_DEGREES = re.compile(r"\b(deg)(ree)?s?[ _]?(celsius|centigrade|kelvin|fahrenheit|north|east|[ckfne])\b", re.I)
_BRACKETED_DIVISOR = re.compile(r"/\s*\(([^()/]+)\)$")
_FACTOR = re.compile(
    r"""
    \s* (?P<per>/|per\s)? \s*
    (?:
        10(?:\^|\*\*)(?P<decade>[+-]?\d\d?)                                 # 10^-3
        | (?P<number>\d+\.?\d*(?:[eE][+-]?\d\d?)?)                          # 0.001, 1e-3
        | (?P<word>(?:[^\W\d]|[%°℃])+) (?:\^|\*\*)? (?P<power>[+-]?\d)? (?!\d|\.\d)  # m, m2, s**-1
    )
    \s* [*·.]?
    """,
    re.VERBOSE,
)


class _UnitProduct(NamedTuple):
    """Units as a number times powers of symbols: 'g/kg' is 1 times g to the 1 and kg to the -1."""

    scale: float
    powers: Counter[str]


def unit_key(units: str) -> Hashable:
    """Return a key that is equal for spellings of one unit. Text that is not understood equals only itself."""
    product = _parse(units)
    if product is None:
        return " ".join(units.split())
    powers = frozenset((symbol, power) for symbol, power in product.powers.items() if power != 0)
    return f"{product.scale:.9e}", powers


def ratio_key(units: str) -> Hashable:
    """Return the symbols that cancel out in these units, or None if none do.

    Both kg/kg and mol/mol may be written as 1, so they have the same `unit_key`. But they are not each other.
    """
    product = _parse(units)
    if product is None:
        return None
    cancelled = frozenset(symbol for symbol, power in product.powers.items() if power == 0)
    return cancelled if cancelled else None


def _parse(units: str) -> _UnitProduct | None:
    """Read units factor by factor. Return None if they are not understood, or can be read in two ways."""
    text = _simplified(units)
    scale = 1.0
    powers: Counter[str] = Counter()
    position = 0
    is_divisor = False
    while position < len(text):
        factor = _FACTOR.match(text, position)
        if not factor or (is_divisor and not factor["per"]):  # in 'W/m2 K', the K may be above or below the line
            return None
        position = factor.end()
        is_divisor = bool(factor["per"])
        if factor["word"]:
            power = int(factor["power"] or 1)
            powers[_symbol(factor["word"])] += -power if is_divisor else power
        else:
            number = float(factor["number"] or f"1e{factor['decade']}")
            if number == 0:
                return None
            scale *= 1 / number if is_divisor else number
    del powers["1"]  # from words such as 'dimensionless'
    return _UnitProduct(scale, powers)


def _simplified(units: str) -> str:
    """Return units as a plain row of factors."""
    text = units.strip().translate(_SUPERSCRIPTS)
    text = _RUN_TOGETHER.sub(r"\1 \2", text)  # Wm-2 becomes W m-2
    text = _DEGREES.sub(r"\1\2\3", text)  # degrees_C becomes degreeC
    text = _BRACKETED_DIVISOR.sub(_divide_by_each, text)  # kg/(m2 s) becomes kg/m2/s
    return "" if text in _DIMENSIONLESS else text


def _divide_by_each(bracket: re.Match[str]) -> str:
    return "".join(f"/{factor}" for factor in re.split(r"[\s.·]+", bracket[1].strip()))


def _symbol(word: str) -> str:
    """Return the symbol that a word such as 'Metres' spells. Any other word is a symbol itself, in its own case."""
    spelling = word.lower()
    if spelling in _SYMBOL_OF:
        return _SYMBOL_OF[spelling]
    return _SYMBOL_OF.get(spelling.removesuffix("s"), word)
