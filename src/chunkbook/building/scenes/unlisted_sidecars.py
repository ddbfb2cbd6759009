"""Finding the .aux.xml files of remote TIFFs that no listing shows, without a request for each file.

A few TIFFs of each server are asked about. If one of them has an .aux.xml, all of that server's are searched.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from chunkbook.building.earlier import Earlier
from chunkbook.building.scenes.sidecars import is_tiff
from chunkbook.errors import SourceError, UsageError
from chunkbook.formats.tiff.sidecars import possible_sidecars
from chunkbook.inputs.names import without_query
from chunkbook.model.assets import ASSET, Foreknowledge
from chunkbook.model.options import Options
from chunkbook.model.part import Part, sidecar_checksum
from chunkbook.parallel.threads import in_threads
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.labelling import GivenLabels
from chunkbook.scan.preparing import Preparer
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.opening import open_handle

_MAX_SAMPLE = 8
_START_BYTES = 1024
_NUMBER = re.compile(r"[0-9]+")


def with_sampled_sidecars(files: Sequence[str], labels: GivenLabels, earlier: Earlier) -> GivenLabels:
    """Return the labels with the sidecars to look for, for the TIFFs of each server that was seen to have some."""
    known = labels.foreknowledge
    by_server: dict[str, list[str]] = {}
    for file in filter(locations.is_url, files):
        is_described = file in known.sidecars or labels.from_table.get(file, {}).get(ASSET)
        if is_tiff(file) and not is_described:
            by_server.setdefault(locations.place(file), []).append(file)
    if not by_server:
        return labels

    had_sidecars = {part.location for part in earlier.parts if sidecar_checksum(part)}
    settled = earlier.settled.files if earlier.settled else frozenset()
    sidecars = dict(known.sidecars)
    for tiffs in by_server.values():
        sample = _sample([file for file in tiffs if file not in settled])
        if not had_sidecars.isdisjoint(tiffs) or any(list(in_threads(_may_have_aux_xml, sample, _MAX_SAMPLE))):
            sidecars |= {file: tuple(possible_sidecars(file)) for file in tiffs}
    return replace(labels, foreknowledge=known._replace(sidecars=sidecars))


def refuse_lazy_sidecars(known: Foreknowledge, options: Options) -> None:
    """A lazy recipe reads no sidecar of a remote TIFF that has its own place, so refuse one that would matter."""
    for file in _sample([file for file, sidecars in known.sidecars.items() if sidecars]):
        with_sidecars = Indexer(Preparer(options, known), {}).index(file)
        without = Indexer(Preparer(options), {}).index(file)
        if (
            isinstance(with_sidecars, Part)
            and isinstance(without, Part)
            and _meaning(with_sidecars) != _meaning(without)
        ):
            raise UsageError(
                f"{locations.shown(file)}: its .aux.xml describes it, which a lazy recipe would not read\n"
                f"Leave out {option('lazy', True)}."
            )


def _meaning(part: Part) -> dict[str, str]:
    """Return the scale, nodata, unit and place of each variable as text, which can be compared as arrays cannot."""
    return {path: repr((header.attrs, header.packings)) for path, header in part.headers.items()}


def _sample(files: Sequence[str]) -> list[str]:
    """Return the first, the middle and the last file, and one of each kind. Names of a kind differ only in numbers."""
    if not files:
        return []
    spread = [files[0], files[len(files) // 2], files[-1]]
    by_kind: dict[str, str] = {}
    for file in [*spread, *files]:
        by_kind.setdefault(_NUMBER.sub("0", without_query(file)), file)
    return list(dict.fromkeys([*spread, *by_kind.values()]))[:_MAX_SAMPLE]


def _may_have_aux_xml(tiff: str) -> bool:
    """Servers say in many ways that they lack a file, such as 403 or a web page, so only a true .aux.xml counts."""
    from chunkbook.storage.remote.failures import Failure

    try:
        with open_handle(possible_sidecars(tiff)[0]) as handle:
            return b"<PAMDataset" in handle.read(0, _START_BYTES)
    except SourceError as error:
        # If the server is failing, each TIFF is asked about, and is refused if that fails too.
        return isinstance(error.__context__, Failure) and error.__context__.may_pass
