"""Which formats can refer to all of a dataset, and the refusal of one that cannot."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from chunkbook.errors import ExportError, Problem
from chunkbook.exporters import cf_aggregation, icechunk, kerchunk, vrt
from chunkbook.exporters.addresses import SourceAddresses
from chunkbook.exporters.context import ExportContext, ExportLog, ExportRequest
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.spelling import command, option
from chunkbook.storage import locations
from chunkbook.terminal import counted
from chunkbook.zarr_view import Mismatch, NeedsReencoding
from chunkbook.zarr_view.attributes import is_zarr_name
from chunkbook.zarr_view.refusals import advice_to_drop

# These are values of `info()`, which programs compare, so they are spelled alike for every caller.
_FIT = "fit"
_MAY_FIT = "may fit"
_NEED_REENCODE = "need --reencode"
_NEED_DROP = "need --drop"

_PLANS: dict[str, Callable[[ExportContext], object]] = {
    "parquet": kerchunk.plan,
    "json": kerchunk.plan,
    "icechunk": icechunk.plan,
    "vrt": vrt.plan,
}
_FORMAT_NAMES = {"parquet": "kerchunk", "json": "kerchunk", "icechunk": "Icechunk", "vrt": "a VRT", "nca": "an .nca"}
_BY_BYTE_RANGES = ("parquet", "json", "icechunk")


def verdicts(dataset: Dataset) -> dict[str, str]:
    """Return for each format whether it can refer to every variable, as far as that shows without the chunk table.

    A verdict is "fit", "need --reencode" or "need --drop". Only the headers of netCDF sources show whether an .nca
    fits, so for them its verdict is "may fit".
    """
    if why_no_export_fits(dataset):
        return dict.fromkeys([*_PLANS, "nca"], _NEED_DROP)
    context = ExportContext(dataset, ExportRequest(output="", target=""), SourceAddresses(dataset.sources, {}))
    fits = {plan: _fits(plan, context) for plan in set(_PLANS.values())}
    found = {target: _FIT if fits[plan] else _NEED_REENCODE for target, plan in _PLANS.items()}
    return found | {"nca": _MAY_FIT if cf_aggregation.has_only_netcdf_sources(dataset) else _NEED_REENCODE}


def _fits(plan: Callable[[ExportContext], object], context: ExportContext) -> bool:
    try:
        plan(replace(context, log=ExportLog()))
    except NeedsReencoding:
        return False
    return True


def why_no_export_fits(dataset: Dataset) -> str:
    """Return the message for a dataset that no format can hold, even with new chunks, or ''."""
    for path in [*dataset.groups, *dataset.variables]:
        if not is_zarr_name(path):
            return f"{paths.shown(path)!r} cannot be a name in an export\nRename it or drop it."
    compounds = [
        paths.shown(path) for path, variable in dataset.variables.items() if variable.encoding.dtype.kind == "V"
    ]
    if not compounds:
        return ""
    return (
        f"no export can hold the compound or opaque type of {', '.join(map(repr, compounds))}\n"
        f"Leave it out with {advice_to_drop(compounds)}, or write Zarr with {command('convert')}."
    )


def reencoding_refusal(context: ExportContext, mismatches: Sequence[Mismatch]) -> ExportError:
    """Return the error that names the files that an export cannot refer to, and the formats that can."""
    sources = context.dataset.sources
    format_name = _FORMAT_NAMES[context.request.target]
    # Variables that fail in the same files for the same reasons are listed together.
    names_by_files: dict[tuple[tuple[int, str], ...], list[str]] = {}
    for mismatch in mismatches:
        names_by_files.setdefault(tuple(sorted(mismatch.files.items())), []).append(repr(paths.shown(mismatch.path)))
    lines = []
    for files, names in names_by_files.items():
        cause = f"{format_name} cannot refer to {', '.join(names)} in {len(files):,} of {counted(len(sources), 'file')}"
        lines.append(str(Problem(cause, {locations.shown(sources[number].location): why for number, why in files})))
    endings = ", ".join(f".{target}" for target in _other_targets_that_fit(context))
    others = f"These targets fit as it is: {endings}." if endings else "No other target fits as it is."
    lines.append(f"Add {option('reencode', True)} to store only those parts anew. {others}")
    return ExportError("\n".join(lines))


def _other_targets_that_fit(context: ExportContext) -> list[str]:
    target = context.request.target
    ruled_out = {target}
    if target in _BY_BYTE_RANGES and _fits(_PLANS[target], context):
        # The fault showed only in the chunk table, so the verdicts miss it for all formats that refer to bytes.
        ruled_out.update(_BY_BYTE_RANGES)
    return [other for other, verdict in verdicts(context.dataset).items() if verdict == _FIT and other not in ruled_out]
