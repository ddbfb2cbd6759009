"""The options of a build, checked, from the forms that people write them in."""

from collections.abc import Iterable, Mapping

from chunkbook.combine.filenames import NamePattern
from chunkbook.errors import UsageError
from chunkbook.inputs import ranges
from chunkbook.model import paths
from chunkbook.model.options import Options

Names = str | Iterable[str] | None
Pairs = Mapping[str, str] | Names


def make_options(
    dim: Names = None,
    coord: Pairs = None,
    variables: Names = None,
    drop: Names = None,
    rename: Pairs = None,
    group: str | None = None,
    exclude: Names = None,
    overlap: str = "error",
    on_error: str = "fail",
    overview: int = 0,
    range: Pairs = None,
) -> Options:
    """Options may be written as on the command line ('a,b', 'old=new') or as lists and dicts."""
    for flag, value, choices in (
        ("--overlap", overlap, ("error", "first", "last")),
        ("--on-error", on_error, ("fail", "skip")),
    ):
        if value not in choices:
            raise UsageError(f"{flag} cannot be {value!r}\nChoose from: {', '.join(choices)}.")
    if overview < 0:
        raise UsageError(f"--overview cannot be {overview}\nGive 1 for the largest overview, 2 for the next.")
    coords = _pairs("--coord", coord if isinstance(coord, Mapping) else _each(coord), "time=sst_%Y%m%d.nc")
    for how in [spec.partition("=")[2] for spec in coords]:
        if not how.startswith(("attr:", "var:")):
            NamePattern(how)
    renames = _pairs("--rename", rename if isinstance(rename, Mapping) else _split(rename), "old=new")
    if any("/" in spec.partition("=")[2] for spec in renames):
        raise UsageError("--rename: a new name cannot hold a slash\nVariables stay in their groups.")
    group = paths.absolute(group or "/")
    return Options(
        _split(dim),
        coords,
        _split(variables),
        _split(drop),
        renames,
        group,
        _each(exclude),
        overlap,
        on_error,
        overview,
        make_ranges(range),
    )


def make_ranges(given: Pairs) -> tuple[str, ...]:
    specs = _pairs("--range", given if isinstance(given, Mapping) else _each(given), "time=2020-01-01/2020-12-31/1D")
    if len({ranges.parse_range(spec).name for spec in specs}) < len(specs):
        raise UsageError("--range is given twice for one name")
    return specs


def _each(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))


def _split(names: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for text in _each(names) for name in text.split(",") if name.strip()))


def _pairs(flag: str, given: Mapping[str, str] | tuple[str, ...], example: str) -> tuple[str, ...]:
    specs = tuple(f"{name}={value}" for name, value in given.items()) if isinstance(given, Mapping) else given
    for spec in specs:
        if not all(spec.partition("=")):
            raise UsageError(f"{flag}: {spec!r} is not NAME=VALUE\nFor example: {flag} '{example}'.")
    return specs
