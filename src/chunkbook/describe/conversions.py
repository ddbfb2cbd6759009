"""The reports of `convert` and `advise`, as lines for a person."""

from collections.abc import Callable, Sequence
from typing import Any

from chunkbook.describe.text import Facts, joined, section, size, table
from chunkbook.terminal import counted


class Report(dict[str, Any]):
    """Facts as a dict, which prints as the command would."""

    def __init__(self, facts: Facts, render: Callable[[Facts], str]) -> None:
        super().__init__(facts)
        self._render = render

    def __str__(self) -> str:
        return self._render(self)

    __repr__ = __str__


def conversion(facts: Facts) -> str:
    variables = {name: v for name, v in facts["variables"].items() if v["is_data"] or v["passes"] > 1}
    values = f"{size(facts['data_bytes'])} of values"
    rows = [
        ("Store", f"Zarr {facts['zarr_format']}, {facts['codec']}"),
        ("Size", values if facts["dry_run"] else f"{size(facts['stored_bytes'] or 0)}, for {values}"),
        ("Passes", str(facts["passes"])),
        ("Temporary", size(facts["temporary_bytes"]) if facts["temporary_bytes"] else "none"),
        ("Memory", f"at most {size(facts['memory_bytes'])} of the {size(facts['memory_limit'])} allowed"),
    ]
    if unpacked := [name for name, variable in facts["variables"].items() if variable["unpacked"]]:
        why = "Zarr cannot hold a float32 scale, and the values would round otherwise"
        rows.append(("Note", f"{', '.join(unpacked)} stored as floats: {why}. --pack keep stores the integers."))
    listed = [
        (
            name,
            variable["type"],
            f"chunks {_shape(variable['chunks'])}"
            + (f" in shards {_shape(variable['shards'])}" if variable["shards"] else ""),
            "2 passes" if variable["passes"] > 1 else "1 pass",
            f"largest packing error {variable['largest_error']:.3g}" if variable["largest_error"] is not None else "",
        )
        for name, variable in variables.items()
    ]
    headline = f"{'Would write' if facts['dry_run'] else 'Wrote'} {facts['store']}"
    return joined([headline, *table(rows, indent=""), *section("Variables", listed)])


def advice(facts: Facts) -> str:
    dims = ", ".join(f"{dim} {n:,}" for dim, n in zip(facts["dimensions"], facts["shape"], strict=True))
    shapes = [("--chunks", "shape", "size", "a pixel's series", "a map", f"a window {_shape(facts['window'])}")]
    for row in facts["chunks"]:
        series, one_map, window = (
            f"{counted(row[query]['reads'], 'read')}, {size(row[query]['bytes'])}"
            for query in ("series", "map", "window")
        )
        name = "(sources)" if row["name"] == "sources" else row["name"]
        shape = "contiguous" if row["contiguous"] else _shape(row["shape"])
        shapes.append((name, shape, size(row["chunk_bytes"]), series, one_map, window))
    codecs = [("--codec", "ratio", "write", "read")]
    codecs += [
        (row["codec"], f"{row['ratio']:.2f}", f"{size(row['write_speed'])}/s", f"{size(row['read_speed'])}/s")
        for row in facts["codecs"]
    ]
    return joined([
        f"{facts['variable']} ({dims}), stored as {facts['type']}",
        *section("What reading costs, before compression", shapes),
        *section(f"Codecs on one core, measured on {size(facts['sample_bytes'])} of the data", codecs),
    ])  # fmt: skip


def _shape(lengths: Sequence[int]) -> str:
    return f"({', '.join(map(str, lengths))})"
