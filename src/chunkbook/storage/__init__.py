"""Bytes in and out. No other package touches a disk or a network."""
