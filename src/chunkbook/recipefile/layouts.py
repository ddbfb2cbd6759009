"""Layouts, as a recipe stores them."""

from chunkbook.codecs.chain import DECODERS
from chunkbook.model.layout import Codec, Layout, Packing
from chunkbook.model.limits import MAX_ITEM_BYTES
from chunkbook.recipefile.refusals import UnknownCodec, require
from chunkbook.recipefile.schema import CodecSpec, LayoutSpec
from chunkbook.recipefile.values import attrs_from_spec, attrs_to_spec, type_from_spec, type_to_spec


def layout_to_spec(layout: Layout) -> LayoutSpec:
    """Return a layout as the schema has it."""
    return LayoutSpec(
        type=type_to_spec(layout.dtype),
        chunks=layout.chunks,
        order=layout.order or None,
        codecs=[CodecSpec(name=codec.name, params=codec.params, tables=codec.tables) for codec in layout.codecs],
        fill=layout.fill,
        packing=attrs_to_spec(layout.packing.attrs),
        time_units=layout.time_units or None,
        array=layout.array,
        axes=layout.axes,
    )


def layout_from_spec(spec: LayoutSpec) -> Layout:
    """The inverse of `layout_to_spec`. Raises UnknownCodec if chunks of this layout could not be decoded."""
    dtype = type_from_spec(spec.type)
    require(0 < dtype.itemsize <= MAX_ITEM_BYTES, "a type has an impossible size")
    return Layout(
        dtype=dtype,
        chunks=spec.chunks,
        codecs=tuple(map(_codec_from_spec, spec.codecs)),
        fill=spec.fill,
        packing=Packing(attrs_from_spec(spec.packing)),
        order=spec.order,
        time_units=spec.time_units,
        array=spec.array,
        axes=spec.axes,
    )


def _codec_from_spec(spec: CodecSpec) -> Codec:
    if spec.name not in DECODERS:
        raise UnknownCodec(f"it needs the codec {spec.name!r}, which this chunkbook lacks")
    require(all(-(2**63) <= param < 2**64 for param in spec.params), "a codec's parameter has more than 64 bits")
    return Codec(name=spec.name, params=spec.params, tables=spec.tables)
