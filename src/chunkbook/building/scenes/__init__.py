"""Satellite scenes, from STAC or from files that are named after their bands. Both are ways of labelling files."""

from chunkbook.building.scenes.catalogues import Catalogued, with_stac_assets
from chunkbook.building.scenes.grids import combine_scenes
from chunkbook.building.scenes.labels import name_pattern, refuse_lazy_scenes, with_scene_labels
from chunkbook.building.scenes.sidecars import doubts_about_sidecars
from chunkbook.building.scenes.unlisted_sidecars import refuse_lazy_sidecars, with_sampled_sidecars

__all__ = [
    "Catalogued",
    "combine_scenes",
    "doubts_about_sidecars",
    "name_pattern",
    "refuse_lazy_scenes",
    "refuse_lazy_sidecars",
    "with_sampled_sidecars",
    "with_scene_labels",
    "with_stac_assets",
]
