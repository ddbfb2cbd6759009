"""The second stage of combining: find the dimensions to join along, and each file's place on them. See `arrange`."""

from chunkbook.combine.arrange.arranging import Arrangement, arrange
from chunkbook.combine.arrange.axes import Axis
from chunkbook.combine.arrange.mending import arrange_mended, check_mended_names

__all__ = ["Arrangement", "Axis", "arrange", "arrange_mended", "check_mended_names"]
