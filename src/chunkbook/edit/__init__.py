"""Changing a dataset without reading its data."""
