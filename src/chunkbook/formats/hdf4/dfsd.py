"""Data sets from before HDF 3.3, written through the DFSD interface.

They have no Vgroups. Each is a list of elements, one for each thing that can be said of it. They have no names
either, so they get those that the HDF4 library makes up.
"""

import struct
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.hdf4.elements import DFTAG_SD, ElementDirectory
from chunkbook.formats.hdf4.records import CHAR8, RawAttrs, ScientificDataSet, number_type_dtype

_DFTAG_SDG = 700  # the oldest kind of list of a data set's elements
_DFTAG_SDD = 701  # its rank, shape and number types
_DFTAG_SDS = 703  # its dimension scales
_DFTAG_SDL = 704  # labels
_DFTAG_SDU = 705  # units
_DFTAG_SDF = 706  # formats
_DFTAG_SDM = 707  # its maximum and minimum
_DFTAG_SDC = 708  # its coordinate system
_DFTAG_SDT = 709  # present if it is transposed
_DFTAG_NDG = 720  # the newer kind of list
_DFTAG_CAL = 731  # its calibration
_DFTAG_FV = 732  # its fill value

_TEXT_ATTRS = {_DFTAG_SDL: "long_name", _DFTAG_SDU: "units", _DFTAG_SDF: "format"}
_DESCRIBING_TAGS = (_DFTAG_SDD, _DFTAG_SDS, _DFTAG_SDM, _DFTAG_SDC, _DFTAG_CAL, _DFTAG_FV, *_TEXT_ATTRS)
_CALIBRATION_ATTRS = ("scale_factor", "scale_factor_err", "add_offset", "add_offset_err")
_DOUBLE_CALIBRATION_BYTES = 36


def read_old_data_sets(elements: ElementDirectory) -> list[ScientificDataSet]:
    """Return the data sets of a file that has no Vgroups, each after its dimension scales."""
    for_all_data_sets = (_DFTAG_NDG, _DFTAG_SDG, *_DESCRIBING_TAGS)
    elements.prefetch((tag, ref) for tag in for_all_data_sets for ref in elements.refs(tag))

    data_sets: list[ScientificDataSet] = []
    seen_data_refs: set[int] = set()  # floats are in both kinds of list
    dimension_count = 0
    for list_tag in (_DFTAG_NDG, _DFTAG_SDG):
        for ref in elements.refs(list_tag):
            ref_by_tag = dict(struct.iter_unpack(">HH", elements.read((list_tag, ref))))
            if DFTAG_SD in ref_by_tag and ref_by_tag[DFTAG_SD] not in seen_data_refs:
                seen_data_refs.add(ref_by_tag[DFTAG_SD])
                data_sets += _scales_and_data_set(elements, f"Data-Set-{ref}", ref_by_tag, dimension_count)
                dimension_count += len(data_sets[-1].dims)
    return data_sets


def _scales_and_data_set(
    elements: ElementDirectory, name: str, ref_by_tag: dict[int, int], first_dimension: int
) -> list[ScientificDataSet]:
    """Return one data set after its dimension scales. Its dimensions are numbered from `first_dimension`."""
    if _DFTAG_SDT in ref_by_tag:
        raise FormatError(f"{name!r} is stored in the Fortran order of HDF 3.1, which is not read")
    records = {tag: elements.read((tag, ref_by_tag[tag])) for tag in _DESCRIBING_TAGS if tag in ref_by_tag}

    # The rank is followed by each axis's length, and by the number types of the data and of each axis.
    (rank,) = struct.unpack_from(">H", records[_DFTAG_SDD])
    shape = struct.unpack_from(f">{rank}I", records[_DFTAG_SDD], 2)
    type_keys = records[_DFTAG_SDD][2 + 4 * rank :][: 4 * (1 + rank)]
    data_type, *scale_types = [elements.read(key) for key in struct.iter_unpack(">HH", type_keys)]
    dims = tuple(f"fakeDim{first_dimension + axis}" for axis in range(rank))

    # The scales' element has a flag for each axis, and then the values of the axes whose flag is set.
    scales = []
    scale_start = rank
    for axis, has_scale in enumerate(records.get(_DFTAG_SDS, b"")[:rank]):
        if has_scale:
            scale = ScientificDataSet(
                name=dims[axis],
                dims=(dims[axis],),
                shape=(shape[axis],),
                number_type=scale_types[axis],
                attrs=_text_attrs(records, axis),
                data_element=(_DFTAG_SDS, ref_by_tag[_DFTAG_SDS]),
                data_start=scale_start,
            )
            scales.append(scale)
            scale_start += shape[axis] * number_type_dtype(scale_types[axis]).itemsize

    attrs = _text_attrs(records, axis=None) + _numeric_attrs(records, number_type_dtype(data_type))
    return [*scales, ScientificDataSet(name, dims, shape, data_type, attrs, (DFTAG_SD, ref_by_tag[DFTAG_SD]))]


def _text_attrs(records: dict[int, bytes], axis: int | None) -> RawAttrs:
    """Return the label, units and format of one axis, or with None, of the data."""
    position = 0 if axis is None else axis + 1  # each record has a string for the data, then one for each axis
    texts = {}
    for tag, name in _TEXT_ATTRS.items():
        strings = records.get(tag, b"").split(b"\0")
        if position < len(strings):
            texts[name] = strings[position]
    if axis is None:
        texts["coordsys"] = records.get(_DFTAG_SDC, b"").strip(b"\0")
    return tuple((name, CHAR8, value) for name, value in texts.items() if value)


def _numeric_attrs(records: dict[int, bytes], dtype: np.dtype[Any]) -> RawAttrs:
    """Return the valid range, fill value and calibration of a data set of this type."""
    attrs: RawAttrs = ()
    if _DFTAG_SDM in records:
        attrs += _split_into_attrs(records[_DFTAG_SDM], ("valid_max", "valid_min"), dtype)
    if _DFTAG_FV in records:
        attrs += _split_into_attrs(records[_DFTAG_FV], ("_FillValue",), dtype)
    if calibration := records.get(_DFTAG_CAL):
        # Four floats are followed by an integer of half their width.
        width = 8 if len(calibration) == _DOUBLE_CALIBRATION_BYTES else 4
        attrs += _split_into_attrs(calibration, _CALIBRATION_ATTRS, np.dtype(f">f{width}"))
        attrs += _split_into_attrs(calibration[4 * width :], ("calibrated_nt",), np.dtype(f">i{width // 2}"))
    return attrs


def _split_into_attrs(record: bytes, names: tuple[str, ...], dtype: np.dtype[Any]) -> RawAttrs:
    """Give each name the next number of the record."""
    values = struct.unpack_from(f"{dtype.itemsize}s" * len(names), record)
    return tuple((name, dtype, value) for name, value in zip(names, values, strict=True))
