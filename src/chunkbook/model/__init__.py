"""The values that the other packages pass around. No I/O happens here.

A parser describes one file as a `FileIndex`. Combining makes a `Dataset` of many, whose variables are made of
`Pieces`. Each piece is a box of cells that comes from one `Source`, and its `Layout` says how to decode them.
"""
