"""Turning a FITS file into an index. An image is a variable, and a table is a group with a variable for each column."""

from collections import Counter
from dataclasses import replace
from typing import Any

from chunkbook.errors import UnsupportedError
from chunkbook.formats.fits.hdus import Hdu, read_hdus
from chunkbook.formats.fits.images import locate_image, locate_tiled_image
from chunkbook.formats.fits.storage import FitsArray
from chunkbook.formats.fits.tables import locate_column, read_columns
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Packing
from chunkbook.storage.bytesource import ByteSource

_IMAGE_AXES = ("x", "y", "z")
"""The names of NAXIS1, NAXIS2 and NAXIS3."""
_ROW = "row"
_IMAGE_EXTENSIONS = ("IMAGE", "IUEIMAGE")
_TABLE_EXTENSIONS = ("TABLE", "BINTABLE", "A3DTABLE")


def recognise(source: ByteSource) -> bool:
    """Return whether the file starts as a FITS file does."""
    return source.head.startswith(b"SIMPLE  =")


def parse(source: ByteSource) -> FileIndex:
    """Return the index of a FITS file. What cannot be read is listed in its `unsupported`."""
    hdus = read_hdus(source)
    builder = _FitsIndexBuilder(source, _global_attrs(hdus))
    for hdu, name in zip(hdus, _hdu_names(hdus), strict=True):
        builder.add_hdu(hdu, f"/{name}")
    index = builder.finish()

    # A file that is cut between two HDUs is valid, and only this card can show the loss. It is no reason to
    # refuse the file, since tools that extract some extensions leave the card as it was.
    promised = hdus[0].cards.get("NEXTEND")
    found = len(hdus) - 1
    if isinstance(promised, int) and promised > found:
        note = f"its header promises {promised} extensions and it has {found}, so it may be cut short"
        return replace(index, unsupported={**index.unsupported, "/@extensions": note})
    return index


def _global_attrs(hdus: list[Hdu]) -> dict[str, Any]:
    """Return the primary header, with the first date of observation that any header gives."""
    attrs = hdus[0].attrs()
    # Compressing an image moves its date out of the primary header, where users expect to find it.
    dated = [hdu for hdu in hdus if "DATE-OBS" in hdu.cards]
    if dated:
        attrs["DATE-OBS"] = dated[0].text("DATE-OBS")
    return attrs


def _hdu_names(hdus: list[Hdu]) -> list[str]:
    """Return a different name for each HDU: its EXTNAME, with its EXTVER or its number added where that is needed."""
    extension_names = [hdu.text("EXTNAME").replace("/", "_") or f"hdu{hdu.number}" for hdu in hdus]
    counts = Counter(extension_names)
    taken = set(_IMAGE_AXES)
    names = []
    for hdu, name in zip(hdus, extension_names, strict=True):
        version = hdu.text("EXTVER").replace("/", "_")
        if counts[name] > 1 and version not in ("", "1"):
            name = f"{name}_{version}"
        names.append(_claim_name(name, f"_hdu{hdu.number}", taken))
    return names


def _claim_name(name: str, suffix: str, taken: set[str]) -> str:
    """Add the suffix until the name is not in `taken`. Then put it there, and return it."""
    while name in taken:
        name += suffix
    taken.add(name)
    return name


class _FitsIndexBuilder:
    """Collects the groups and variables of one file."""

    def __init__(self, source: ByteSource, global_attrs: dict[str, Any]) -> None:
        self._source = source
        self._groups = {"/": global_attrs}
        self._headers: dict[str, Header] = {}
        self._storage: dict[str, Storage] = {}
        self._unsupported: dict[str, str] = {}
        self._image_dims_by_shape: dict[tuple[int, ...], tuple[str, ...]] = {}

    def add_hdu(self, hdu: Hdu, path: str) -> None:
        """Add an image or a table at `path`, or the reason why it is left out."""
        try:
            self._add_data(hdu, path)
        except UnsupportedError as error:
            self._unsupported[path] = str(error)

    def finish(self) -> FileIndex:
        return FileIndex(self._groups, self._headers, self._storage, unsupported=self._unsupported)

    def _add_data(self, hdu: Hdu, path: str) -> None:
        is_primary = hdu.number == 0
        extension = "IMAGE" if is_primary else hdu.text("XTENSION")
        is_tiled_image = extension == "BINTABLE" and hdu.is_true("ZIMAGE")
        if hdu.has_random_groups:
            raise UnsupportedError("random groups are not read")
        if hdu.is_true("ZTABLE"):
            raise UnsupportedError("a compressed table; unpack the file with funpack")

        if not hdu.shape("ZNAXIS" if is_tiled_image else "NAXIS"):
            if not is_primary:
                self._groups[path] = hdu.attrs()
        elif is_tiled_image:
            self._add_image(hdu, path, locate_tiled_image(hdu, self._source))
        elif extension in _IMAGE_EXTENSIONS:
            self._add_image(hdu, path, locate_image(hdu))
        elif extension in _TABLE_EXTENSIONS:
            self._add_table(hdu, path)
        else:
            raise UnsupportedError(f"FITS extensions of type {extension!r} are not read")

    def _add_image(self, hdu: Hdu, path: str, image: FitsArray) -> None:
        # Images of one shape share their dimensions. The first shape has the short names.
        if image.shape not in self._image_dims_by_shape:
            prefix = f"{path}_" if self._image_dims_by_shape else "/"
            rank = len(image.shape)
            names = [*_IMAGE_AXES[:rank], *[f"axis{number}" for number in range(4, rank + 1)]]
            self._image_dims_by_shape[image.shape] = tuple(prefix + name for name in reversed(names))
        self._add_variable(path, self._image_dims_by_shape[image.shape], image, hdu.attrs(), hdu.text("BUNIT"))

    def _add_table(self, hdu: Hdu, group: str) -> None:
        self._groups[group] = hdu.attrs()
        taken = {_ROW}
        for column in read_columns(hdu):
            name = hdu.text(f"TTYPE{column.number}").replace("/", "_") or f"col{column.number}"
            path = f"{group}/{_claim_name(name, f'_col{column.number}', taken)}"
            try:
                array = locate_column(hdu, column)
            except UnsupportedError as error:
                self._unsupported[path] = str(error)
                continue
            cell_dims = [f"{path}_axis{number}" for number in reversed(range(1, len(array.shape)))]
            self._add_variable(path, (f"{group}/{_ROW}", *cell_dims), array, {}, hdu.text(f"TUNIT{column.number}"))

    def _add_variable(
        self, path: str, dims: tuple[str, ...], array: FitsArray, cards: dict[str, Any], units: str
    ) -> None:
        attrs = dict(cards)
        if units:
            attrs["units"] = units
        attrs |= array.attrs
        self._headers[path] = Header(dims, array.shape, replace(array.layout, packing=Packing(attrs)), attrs)
        self._storage[path] = array.storage
