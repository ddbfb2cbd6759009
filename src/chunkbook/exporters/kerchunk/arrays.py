"""The arrays of a kerchunk export, their metadata, and what their readers should know."""

from collections.abc import Iterable, Sequence
from typing import Any

from chunkbook.exporters.context import ExportContext, ExportLog, NeedsOffsets
from chunkbook.exporters.opening_lines import gdal_path, in_gdal_and_r, kerchunk_in_xarray, note_local_paths
from chunkbook.model import paths
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.zarr_view import ReaderSupport, VirtualArray, metadata_documents, virtual_arrays

_GDAL_LONGEST_TEXT = 999
_BYTES_PER_CHARACTER = 4


def plan(context: ExportContext, wanted: Iterable[str] | None = None) -> list[VirtualArray]:
    """Return the arrays for the wanted variables, by default all. Raises NeedsReencoding if they do not fit."""
    variables = context.dataset.variables
    wanted = list(variables if wanted is None else wanted)
    if wanted and context.dataset.assumptions:
        raise NeedsOffsets
    empty = [path for path in wanted if 0 in variables[path].shape]
    if empty:
        context.log.warnings.append(f"left out, as GDAL opens no store with an empty array: {_listed(empty)}")
    addresses = context.addresses
    mixed_protocols = f"most sources are reached by {addresses.main_protocol}, and kerchunk cannot mix protocols"
    reencode = context.request.reencode
    arrays = virtual_arrays(
        context.dataset,
        [path for path in wanted if path not in empty],
        ReaderSupport(imagecodecs=True, beyond_gdal=not reencode),
        reencode=reencode,
        unreachable={mixed_protocols: addresses.has_other_protocol},
        fixed_width_text=True,
    )
    _tell_of_readers_limits(context.log, arrays)
    return arrays


def _tell_of_readers_limits(log: ExportLog, arrays: Sequence[VirtualArray]) -> None:
    lacking = {array.path: array.grid.chain.unknown_to_gdal for array in arrays if array.grid.chain.unknown_to_gdal}
    if lacking:
        codecs = ", ".join(dict.fromkeys(name for names in lacking.values() for name in names))
        log.warnings.append(
            f"GDAL and R cannot read {_listed(lacking)}, as GDAL lacks {codecs}; {option('reencode', True)} mends that"
        )
    long_text = [array.path for array in arrays if _text_length(array) > _GDAL_LONGEST_TEXT]
    if long_text:
        log.notes.append(
            f"GDAL cannot open {_listed(long_text)}, whose text is longer than {_GDAL_LONGEST_TEXT} characters"
        )
    if any(array.grid.chain.needs_imagecodecs for array in arrays):
        log.notes.append("xarray needs the package imagecodecs-numcodecs for these codecs")
    transposed = [array.path for array in arrays if array.grid.is_transposed]
    if transposed:
        log.notes.append(f"the dimensions are in the files' own order for {_listed(transposed)}")


def _text_length(array: VirtualArray) -> int:
    dtype = array.spec.dtype
    return dtype.itemsize // _BYTES_PER_CHARACTER if dtype.kind == "U" else 0


def _listed(variables: Iterable[str]) -> str:
    return ", ".join(map(paths.shown, variables))


def metadata(context: ExportContext, arrays: Sequence[VirtualArray]) -> dict[str, dict[str, Any]]:
    """Return the export's Zarr 2 documents by their keys."""
    documents = metadata_documents(context.dataset.groups, [array.spec for array in arrays], zarr_format=2)
    for array in arrays:  # kerchunk's readers know no separator but the default
        del documents[f"{array.path[1:]}/.zarray"]["dimension_separator"]
    return documents


def opening_lines(context: ExportContext, arrays: Sequence[VirtualArray]) -> dict[str, str]:
    """Return the lines that open the export, for each reader that has its codecs. Note what those need."""
    note_local_paths(context)
    lines = {"xarray": kerchunk_in_xarray(context)}
    if not any(array.grid.chain.unknown_to_gdal for array in arrays):
        lines |= in_gdal_and_r(context, f'ZARR:"{gdal_path(locations.shown(context.request.output))}"')
        if context.request.target == "parquet":
            context.log.notes.append(
                "GDAL and R need GDAL's Parquet plugin (libgdal-arrow-parquet), or stars reads all as NA"
            )
    return lines
