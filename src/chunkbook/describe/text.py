"""Facts as lines for a person."""

from collections.abc import Mapping, Sequence
from typing import Any

from chunkbook.model import paths
from chunkbook.storage import locations
from chunkbook.terminal import counted, printable

Facts = Mapping[str, Any]
Section = tuple[str, Sequence[Sequence[str]]]

_LISTED = 10


def size(nbytes: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.3g} PB"


def summary(facts: Facts, passed_over: Sequence[str] = ()) -> str:
    """What a build closes with."""
    sources, dimensions = facts["sources"], facts["dimensions"]
    data = [name for name, variable in facts["variables"].items() if not variable["is_coordinate"]]
    rows = [("Files", f"{sources['count']:,}" + f" ({size(sources['bytes'])})" * (not facts["lazy"])), *_lazy(facts)]
    joins = {name: _join(dimension) for name, dimension in dimensions.items() if dimension["joined"]}
    rows += [("Joined", f"along {join}") for join in _across_groups(joins)]
    rows.append(("Shape", _some(_across_groups({name: f" {d['size']:,}" for name, d in dimensions.items()}))))
    rows.append(("Variables", _some(data)))
    rows.append(("Describes", f"{size(facts['data_bytes'])} of values"))
    if facts["recipe_bytes"] is not None:
        rows.append(("Recipe", size(facts["recipe_bytes"])))
    for name, dimension in dimensions.items():
        if gaps := dimension.get("gaps"):
            rows.append(("Note", f"{name} lacks {counted(sum(gap['missing'] for gap in gaps), 'step')}"))
    rows += [("Note", note) for note in facts["notes"]]
    if passed_over:
        names = _some([locations.file_name(file) for file in passed_over], 3)
        rows.append(("Note", f"passed over {counted(len(passed_over), 'other file')}: {names}"))
    return joined([*table(rows, indent=""), *left_out(facts)])


def headline(facts: Facts) -> str:
    own_size = "" if facts["recipe_bytes"] is None else f", in a recipe of {size(facts['recipe_bytes'])}"
    return f"{size(facts['data_bytes'])} of values from {counted(facts['sources']['count'], 'file')}{own_size}"


def info(facts: Facts) -> str:
    lines = [headline(facts)]
    for title, rows in sections(facts):
        lines += section(title, rows, _LISTED if title.startswith(("Gaps", "Encodings", "Attributes")) else None)
    return joined(lines)


def sections(facts: Facts) -> list[Section]:
    sources, variables = facts["sources"], facts["variables"]
    found: list[Section] = [("Dimensions", [_dimension(name, d) for name, d in facts["dimensions"].items()])]
    for title, wanted in (("Variables", False), ("Coordinates", True)):
        found.append((title, [_variable(n, v) for n, v in variables.items() if v["is_coordinate"] == wanted]))
    if sources["count"]:
        ends = dict.fromkeys(sources[end].removeprefix(sources["prefix"]) for end in ("first", "last"))
        folder = locations.shown(sources["prefix"]) or "./"
        known_size = "" if facts["lazy"] else f"{size(sources['bytes'])}, "
        where = f"{counted(sources['count'], 'file')}, {known_size}in {folder}"
        found.append(("Sources", [(where,), (" to ".join(ends),)]))
    for name, dimension in facts["dimensions"].items():
        gaps = dimension.get("gaps", ())
        found.append(
            (
                f"Gaps in {name}",
                [(f"{g['missing']:,} missing", f"between {g['after']} and {g['before']}") for g in gaps],
            )
        )
    varying = [
        (f"{'global' if name == '/' else name}:", ", ".join(n)) for name, n in facts["varying_attributes"].items()
    ]
    return [
        *found,
        ("Lazy", _lazy(facts)),
        *_encodings(variables, sources["prefix"]),
        ("Exports", _exports(facts.get("exports") or {})),
        ("Attributes that differ among the files, and are not kept", varying),
        ("Notes", [(note,) for note in facts["notes"]]),
        *_omissions(facts),
    ]


def _lazy(facts: Facts) -> list[tuple[str, str]]:
    if not (lazy := facts["lazy"]):
        return []
    names = _some([locations.file_name(file) for file in lazy["indexed"]])
    values = f", and their {_some(lazy['assumed'])} follow from their names" if lazy["assumed"] else ""
    return [
        ("Indexed", f"{len(lazy['indexed'])} of {counted(facts['sources']['count'], 'file')}: {names}"),
        ("Assumed", f"the others exist, with the same variables, grid and packing{values}"),
        ("Checked", "each when it is read; `chunkbook update` indexes them all"),
    ]


def _exports(verdicts: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        (verdict, ", ".join(f".{target}" for target, own in verdicts.items() if own == verdict))
        for verdict in dict.fromkeys(verdicts.values())
    ]


def _across_groups(remarks: Mapping[str, str]) -> list[str]:
    """Each dimension with its remark. Those of one name in several groups are given once, where the remark agrees."""
    alike: dict[tuple[str, str], list[str]] = {}
    for name, remark in remarks.items():
        alike.setdefault((paths.leaf(name), remark), []).append(name)
    return [(f"*/{leaf}" if names[1:] else names[0]) + remark for (leaf, remark), names in alike.items()]


def _join(dimension: Facts) -> str:
    join = dimension["joined"]
    span = f", {dimension['first']} to {dimension['last']}" if "first" in dimension else ""
    return f"{' (inferred)' * join['inferred']}, {join['how']}{span}"


def _dimension(name: str, dimension: Facts) -> tuple[str, ...]:
    ends = dict.fromkeys(dimension[end] for end in ("first", "last") if end in dimension)
    remarks = [" to ".join(ends), f"every {dimension['step']}" if dimension.get("step") else ""]
    remarks.append(f"joined {dimension['joined']['how']}" if dimension["joined"] else "")
    return name, f"{dimension['size']:,}", ", ".join(filter(None, remarks))


def _variable(name: str, variable: Facts) -> tuple[str, ...]:
    return (
        name,
        f"({', '.join(variable['dimensions'])})",
        variable["type"],
        size(variable["bytes"]),
        variable["units"],
    )


def _encodings(variables: Facts, prefix: str) -> list[Section]:
    """Runs show only what sets them apart. Variables with the same runs are listed together."""
    shared: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    alike: dict[str, list[str]] = {}
    for name, variable in variables.items():
        runs = variable["encodings"]
        common = [trait for run in runs[:1] for trait in run["encoding"] if all(trait in r["encoding"] for r in runs)]
        if len(runs) == 1:
            alike.setdefault(", ".join(common[:3]), []).append(name)
        elif runs:
            rows = tuple(
                (
                    counted(run["files"], "file"),
                    " to ".join(dict.fromkeys(run[end].removeprefix(prefix) for end in ("first", "last"))),
                    ", ".join(trait for trait in run["encoding"] if trait not in common),
                )
                for run in runs
            )
            shared.setdefault(rows, []).append(name)
    uniform: Section = "Encodings", [(_some(names, 4), traits) for traits, names in alike.items()]
    return [uniform, *[(f"Encodings that differ, of {_some(names)}", differing) for differing, names in shared.items()]]


def _omissions(facts: Facts) -> tuple[Section, Section]:
    skipped = [(locations.shown(location), why) for location, why in facts["skipped"].items()]
    unsupported = "Not supported, and left out", list(facts["unsupported"].items())
    return unsupported, (f"Skipped {counted(len(skipped), 'file')}", skipped)


def left_out(facts: Facts) -> list[str]:
    unsupported, skipped = _omissions(facts)
    return section(*unsupported) + section(*skipped, _LISTED)


def section(title: str, rows: Sequence[Sequence[str]], most: int | None = None) -> list[str]:
    more = [f"  and {len(rows) - most:,} more (see info --json)"] if most and len(rows) > most else []
    return ["", title, *table(rows[:most]), *more] if rows else []


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _some(names: Sequence[str], most: int = 12) -> str:
    return (", ".join(names[:most]) or "none") + (f" and {len(names) - most:,} more" if len(names) > most else "")


def joined(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))
