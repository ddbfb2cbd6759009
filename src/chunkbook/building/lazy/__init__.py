"""Lazy recipes: made from a few files of a series, with the others indexed and checked when they are read."""
