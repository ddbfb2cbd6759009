"""The option `units`: bringing variables to other units in one part after another.

Data keeps its stored numbers, and gets the scale and offset that unpack them in the new units. Coordinates get new
values, since people select by those and so they must be exact.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.packing import physical, unpacked_dtype
from chunkbook.cf.roles import find_roles
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, from_array, is_number
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.layout import IN_STORED_UNITS, PACKING_ATTRS, Layout, Packing
from chunkbook.model.part import Part
from chunkbook.scan.mends.conversions import NO_CONVERSION, Conversion, find_conversion
from chunkbook.scan.mends.refusals import CannotMend
from chunkbook.spelling import option


class _ConvertedHeaders(NamedTuple):
    headers: dict[str, Header]
    coordinates: dict[str, Conversion]
    """The coordinates whose values are to be converted. Those may differ from file to file."""
    rescaled: dict[str, Conversion]
    """The variables whose packing has changed."""


class UnitConverter:
    """Converts parts to the units in `specs`, as in 'tas=K'.

    Attributes:
        used: Those of `specs` that have matched a variable in some file.
    """

    def __init__(self, specs: Sequence[str]) -> None:
        self._specs = specs
        self._converted_by_headers: dict[object, _ConvertedHeaders] = {}
        self.used: set[str] = set()

    def apply(self, part: Part) -> Part:
        """Return the converted part, whose coordinates must be loaded. Raises CannotMend for units of another kind."""
        if not self._specs:
            return part
        key = (*part.headers.items(), *part.values)
        if key not in self._converted_by_headers:
            self._converted_by_headers[key] = self._convert_headers(part)
        headers, coordinates, rescaled = self._converted_by_headers[key]
        storage = dict(part.storage)
        values = dict(part.values)
        for path, conversion in coordinates.items():
            unpacked = physical(values[path], part.headers[path].attrs, mask=True)
            values[path] = conversion.apply(unpacked).astype(headers[path].layout.dtype)
            storage[path] = None  # the file's own bytes are in the old units
        for path, conversion in rescaled.items():
            variable = storage[path]
            if isinstance(variable, Variable):
                storage[path] = _rescale_recipe_variable(variable, headers[path], conversion)
        return replace(part, headers=headers, storage=storage, values=values)

    def _convert_headers(self, part: Part) -> _ConvertedHeaders:
        roles = find_roles(part.headers, part.groups)
        converted = _ConvertedHeaders(dict(part.headers), coordinates={}, rescaled={})
        for path, header in part.headers.items():
            owner = roles.bounds.get(path, path)  # bounds are in the units of their coordinate
            new_units = self._units_for(owner, part.headers[owner])
            if new_units is None:
                continue
            conversion = find_conversion(owner, {**part.headers[owner].attrs, **header.attrs}, new_units)
            if conversion != NO_CONVERSION:
                _require_numbers(path, header)
                if owner in roles.coordinates and path in part.values:
                    header = _coordinate_header(header)
                    converted.coordinates[path] = conversion
                else:
                    header = _rescaled_header(header, part.storage[path], conversion)
                    converted.rescaled[path] = conversion
            if owner == path or "units" in header.attrs:
                header = replace(header, attrs={**header.attrs, "units": new_units})
            converted.headers[path] = header
        return converted

    def _units_for(self, path: str, header: Header) -> str | None:
        """Return the units that are asked for a variable, under its name in the file or its new one."""
        found = None
        for spec in self._specs:
            name, _, new_units = spec.partition("=")
            if paths.matches(path, name) or paths.matches(header.renamed_from or path, name):
                self.used.add(spec)
                found = new_units
        return found


def _require_numbers(path: str, header: Header) -> None:
    if header.layout.dtype.kind not in "iuf" or not all(layout.packing.is_usable for layout in header.layouts):
        cause = f"{paths.shown(path)} cannot be converted, as its values or its scale are not real numbers"
        raise CannotMend(cause, f"If its scale_factor or add_offset is text, set a number with {option('attrs')}.")


def _coordinate_header(header: Header) -> Header:
    stored = header.layout.dtype
    dtype = np.dtype(np.float32 if stored.kind == "f" and stored.itemsize == 4 else np.float64)
    attrs = {name: value for name, value in header.attrs.items() if name not in PACKING_ATTRS + IN_STORED_UNITS}
    return replace(header, layout=Layout(dtype), attrs=attrs, extent=None)


def _rescaled_header(header: Header, storage: object, conversion: Conversion) -> Header:
    dtype = header.layout.dtype
    if isinstance(storage, Variable) and storage.encoding.unpack:  # a recipe's own layouts are rescaled instead
        return replace(header, attrs=_with_converted_ranges(header.attrs, conversion, stored=None))
    attrs = _with_converted_ranges(header.attrs, conversion, stored=dtype)
    if header.packings:
        packings = tuple(_rescaled_packing(packing, dtype, conversion) for packing in header.packings)
        return replace(header, attrs=attrs, packings=packings)
    packing = _rescaled_packing(header.layout.packing, dtype, conversion)
    return replace(header, attrs=attrs | packing.attrs, layout=replace(header.layout, packing=packing))


def _rescale_recipe_variable(variable: Variable, header: Header, conversion: Conversion) -> Variable:
    """Return a variable of a recipe or store among the inputs, to go with its rescaled header."""
    layouts = []
    for layout in variable.layouts:
        packing = header.layout.packing
        if variable.encoding.unpack:
            packing = _rescaled_packing(layout.packing, layout.dtype, conversion)
        layouts.append(replace(layout, packing=packing))
    return replace(variable, attrs=header.attrs, layouts=tuple(layouts))


def _rescaled_packing(packing: Packing, stored: np.dtype[Any], conversion: Conversion) -> Packing:
    """Return the packing that unpacks the same stored numbers in the new units, and to the same precision."""
    is_plain_integers = stored.kind != "f" and not packing.is_scaled
    float_type = np.float64 if is_plain_integers else unpacked_dtype(stored, packing).type
    scale = float(packing.attrs.get("scale_factor", 1)) * conversion.factor
    offset = float(packing.attrs.get("add_offset", 0)) * conversion.factor + conversion.shift
    return Packing({**packing.attrs, "scale_factor": float_type(scale), "add_offset": float_type(offset)})


def _with_converted_ranges(attrs: Attrs, conversion: Conversion, stored: np.dtype[Any] | None) -> dict[str, Any]:
    """Return attributes whose ranges are in the new units, except for valid ranges of the `stored` numbers.

    By CF, the valid range of packed data counts in stored numbers. Floats beside stored integers cannot be those.
    """
    converted = dict(attrs)
    for name in IN_STORED_UNITS:
        value: Any = attrs.get(name)
        if not is_number(value):
            continue
        counts_stored_numbers = stored is not None and (value.dtype.kind != "f" or stored.kind == "f")
        if name == "actual_range" or not counts_stored_numbers:
            converted[name] = from_array(conversion.apply(np.asarray(value)))
    return converted
