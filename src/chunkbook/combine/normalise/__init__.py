"""The first stage of combining: regroup the files by variable, and make them comparable. See `normalise`."""

from chunkbook.combine.normalise.gathering import gather
from chunkbook.combine.normalise.given_coordinates import with_labels
from chunkbook.combine.normalise.normalising import Normalised, normalise
from chunkbook.combine.normalise.text_dates import with_text_as_dates

__all__ = ["Normalised", "gather", "normalise", "with_labels", "with_text_as_dates"]
