"""Decoding: from the stored bytes of a chunk to its values.

`chain` undoes a chunk's codecs in turn. Each other module has the decoders that one family of formats needs. Their
list is fixed, so that a recipe can never name code to run.
"""
