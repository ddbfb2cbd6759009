"""The xarray backend. xarray imports this whenever it opens any file, so the rest is imported late."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import xarray as xr
from xarray.backends import BackendEntrypoint

if TYPE_CHECKING:
    from chunkbook.arrays import Opened


class RecipeBackend(BackendEntrypoint):
    description = "Open a chunkbook recipe: many netCDF, HDF5, GeoTIFF or GRIB files as one dataset"
    supports_groups = True
    # xarray works these out only for an engine that is given by name, and decode_cf=False needs them.
    open_dataset_parameters = (
        "filename_or_obj", "drop_variables", "mask_and_scale", "decode_times", "concat_characters", "decode_coords",
        "use_cftime", "decode_timedelta", "group", "allow_local", "storage_options",
    )  # fmt: skip

    def guess_can_open(self, filename_or_obj: Any) -> bool:
        if not isinstance(filename_or_obj, str | os.PathLike):
            return False
        name = os.fsdecode(filename_or_obj)
        return (name.partition("?")[0] if "://" in name else name).lower().endswith(".recipe")

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
        allow_local: bool = False,
        storage_options: Mapping[str, Any] | None = None,
    ) -> xr.Dataset:
        return _opened(filename_or_obj, allow_local, storage_options).group(
            group,
            drop_variables=drop_variables,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )

    def open_groups_as_dict(
        self,
        filename_or_obj: Any,
        *,
        group: str | None = None,
        allow_local: bool = False,
        storage_options: Mapping[str, Any] | None = None,
        **decoding: Any,
    ) -> dict[str, xr.Dataset]:
        opened = _opened(filename_or_obj, allow_local, storage_options)
        return {name: opened.group(path, **decoding) for name, path in opened.groups_below(group).items()}

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        return xr.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))


def _opened(target: Any, allow_local: bool, storage_options: Mapping[str, Any] | None) -> "Opened":
    from chunkbook import recipefile
    from chunkbook.arrays import Opened
    from chunkbook.errors import UsageError
    from chunkbook.storage import access, locations

    if isinstance(target, Opened):
        return target
    if not isinstance(target, str | os.PathLike):
        raise UsageError("a recipe is opened by its path or URL, which is how its sources are found")
    location = locations.of_recipe(target)
    with access.using(access.parse_options(storage_options).naming([location])):
        return Opened(recipefile.load(location, allow_local).dataset, location)
