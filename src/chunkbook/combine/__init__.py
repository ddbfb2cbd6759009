"""File indexes to one dataset: order, checks, time units."""

from chunkbook.combine.combining import Combined, combine
from chunkbook.combine.filenames import NamePattern, find_dates

__all__ = ["Combined", "NamePattern", "combine", "find_dates"]
