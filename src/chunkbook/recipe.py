"""The Recipe class."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

from chunkbook import recipefile
from chunkbook.describe import conversions, text
from chunkbook.describe.facts import facts
from chunkbook.describe.notebook import notebook_view
from chunkbook.edit import cutting, describing, labels
from chunkbook.edit.relocating import relocated
from chunkbook.errors import UsageError
from chunkbook.model.attrs import attribute_value
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Edit, Origin
from chunkbook.recipefile.values import dump_attrs, load_attrs
from chunkbook.storage import access, locations
from chunkbook.storage.access import StorageOptions
from chunkbook.storage.write.atomic import check_writable
from chunkbook.verifying import verify

if TYPE_CHECKING:
    import xarray as xr

    from chunkbook.convert.shapes import Sizes

Path = str | os.PathLike[str]
C = TypeVar("C", bound=type)


def _with_own_access(cls: C) -> C:
    """Any public method may read, so each runs with the recipe's storage options in force."""

    def wrapped(method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(self: Any, /, *arguments: Any, **options: Any) -> Any:
            with access.using(self._access):
                return method(self, *arguments, **options)

        return call

    for name, method in inspect.getmembers(cls, inspect.isfunction):
        if not name.startswith("_"):
            setattr(cls, name, wrapped(method))
    return cls


@_with_own_access
class Recipe:
    """Many files as one dataset. Get one from `chunkbook.build` or `chunkbook.load`.

    Methods that edit return a new recipe, and read no data. A recipe keeps the storage options
    that it was built or loaded with, in memory only. Those given to a method add to them.
    """

    def __init__(self, dataset: Dataset, origin: Origin | None = None, size: int | None = None) -> None:
        self._dataset, self._origin, self._size = dataset, origin, size
        self._access = access.current()

    @property
    def sources(self) -> list[str]:
        """The path or URL of each file."""
        with access.using(self._access):
            return [source.location for source in self._dataset.sources]

    def save(self, path: Path, *, overwrite: bool = False, storage_options: StorageOptions = None) -> None:
        """Write the recipe, whole or not at all. Local sources are stored relative to it."""
        with access.adding(storage_options):
            target = output_path(path, overwrite)
            if self._origin and any(item.location == target for item in self._origin.inputs.get()):
                raise UsageError(
                    f"{locations.shown(target)}: is one of the inputs\n"
                    "Write to another name, or add files to it with `chunkbook update`."
                )
            self._size = recipefile.save(self._dataset, self._origin, target, overwrite)

    def to_xarray(self, *, storage_options: StorageOptions = None, **options: Any) -> "xr.Dataset":
        """A lazy dataset. Takes the options of `xarray.open_dataset`, such as `group` and `chunks`."""
        import xarray as xr

        from chunkbook.arrays import Opened
        from chunkbook.backend import RecipeBackend

        with access.adding(storage_options):
            opened: Any = Opened(self._dataset, None)
        return xr.open_dataset(opened, engine=RecipeBackend, **options)

    def to_datatree(self, *, storage_options: StorageOptions = None, **options: Any) -> "xr.DataTree":
        """All groups, lazily. Takes the options of `xarray.open_datatree`."""
        import xarray as xr

        from chunkbook.arrays import Opened
        from chunkbook.backend import RecipeBackend

        with access.adding(storage_options):
            opened: Any = Opened(self._dataset, None)
        return xr.open_datatree(opened, engine=RecipeBackend, **options)

    def info(self) -> dict[str, Any]:
        """What `chunkbook info --json` prints. `print(recipe)` shows it as `chunkbook info` does."""
        from chunkbook.exporters import verdicts

        return facts(self._dataset, self._size) | {
            "exports": None if self._dataset.assumptions else verdicts(self._dataset)
        }

    def summary(self) -> str:
        """What `chunkbook build` closes with."""
        return text.summary(facts(self._dataset, self._size))

    def __str__(self) -> str:
        return text.info(self.info())

    def __repr__(self) -> str:
        return f"<chunkbook.Recipe>\n{self.summary()}"

    def _repr_html_(self) -> str:
        return notebook_view(self.info())

    def convert(
        self,
        output: Path,
        *,
        chunks: "Sizes" = "balanced",
        shards: "Sizes | None" = None,
        codec: str = "zstd",
        pack: str | Iterable[str] | Mapping[str, str] | None = None,
        memory: str | int | None = None,
        zarr_format: int = 3,
        workers: int | None = None,
        temp_dir: Path | None = None,
        storage_options: StorageOptions = None,
        dask: Any = None,
        overwrite: bool = False,
        dry_run: bool = False,
        quiet: bool = False,
    ) -> dict[str, Any]:
        """Write the data as a Zarr store, with the options of `chunkbook convert`. Returns its report."""
        from chunkbook.convert import Settings, convert, open_output

        folder = None if temp_dir is None else os.fspath(temp_dir)
        settings = Settings(
            chunks, shards, codec, _packs(pack), memory, zarr_format, workers, folder, overwrite, dry_run, quiet, dask
        )
        with access.adding(storage_options):
            store = open_output(output, settings)
            report = convert(self._completed(quiet)._dataset, store, settings)
        return conversions.Report(report, conversions.conversion)

    def export(
        self,
        output: Path,
        *,
        format: str | None = None,
        reencode: bool = False,
        rewrite: Mapping[str, str] | None = None,
        store: Path | None = None,
        overwrite: bool = False,
        quiet: bool = False,
        storage_options: StorageOptions = None,
    ) -> dict[str, Any]:
        """Write kerchunk, Icechunk, a GDAL VRT or a STAC item, with the options of `chunkbook export`."""
        from chunkbook import exporters

        described = None if store is None else os.fspath(store)
        with access.adding(storage_options):
            request = exporters.make_request(output, format, reencode, rewrite or {}, described, overwrite, quiet)
            return conversions.Report(exporters.export(self._completed(quiet)._dataset, request), exporters.summary)

    def _completed(self, quiet: bool) -> "Recipe":
        """A lazy recipe with every file indexed. Its own file stays as it is."""
        if not self._dataset.assumptions:
            return self
        from chunkbook.building.build import completed

        with access.using(self._access.plus(access.current())):
            return Recipe(completed(self._dataset, not self._origin or bool(self._origin.edits), quiet))

    def advise(
        self,
        variable: str | None = None,
        *,
        chunks: "Iterable[Sizes] | Sizes" = (),
        pack: str | Iterable[str] | Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """What chunk shapes would cost to read, and how codecs do, for a variable (by default the largest)."""
        from chunkbook.convert.advice import advise

        given: Any = chunks if isinstance(chunks, str | Mapping) else list(chunks)
        several = isinstance(given, list) and not any(isinstance(item, int) for item in given)
        return conversions.Report(
            advise(self._completed(quiet=False)._dataset, variable, given if several else [given], _packs(pack)),
            conversions.advice,
        )

    def plot(
        self,
        variable: str,
        output: Path,
        *,
        sel: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        storage_options: StorageOptions = None,
    ) -> None:
        """Write a map of a variable, or a line if `sel` leaves one dimension."""
        from chunkbook.plotting import plot

        with access.adding(storage_options):
            plot(self._dataset, Recipe(self._dataset).to_xarray, variable, sel or {}, os.fspath(output), overwrite)

    def verify(
        self,
        *,
        deep: bool = False,
        workers: int | None = None,
        quiet: bool = False,
        storage_options: StorageOptions = None,
    ) -> dict[str, str]:
        """What is wrong with each missing or changed source; empty if all is well. `deep` decodes every chunk."""
        with access.adding(storage_options):
            return verify((self._completed(quiet) if deep else self)._dataset, deep, workers, quiet)

    def relocate(self, old: Path, new: Path) -> "Recipe":
        """Replace the start of the sources' paths or URLs."""
        dataset, origin = relocated(self._dataset, self._origin, os.fspath(old), os.fspath(new))
        with access.using(self._access.naming([locations.from_user(new)])):
            return Recipe(dataset, origin)

    def isel(self, indexers: Mapping[str, Any] | None = None, **by_name: Any) -> "Recipe":
        """Select by position: a number, any slice, or a list."""
        indexers = {**(indexers or {}), **by_name}
        dataset = cutting.isel(self._dataset, indexers)
        return self._edited(dataset, "isel", {"indexers": _dumped(indexers)})

    def sel(
        self,
        indexers: Mapping[str, Any] | None = None,
        method: str | None = None,
        tolerance: Any = None,
        **by_name: Any,
    ) -> "Recipe":
        """Select by label, as in xarray."""
        indexers = {**(indexers or {}), **by_name}
        dataset = cutting.isel(self._dataset, labels.positions(self._dataset, indexers, method, tolerance))
        arguments = {"indexers": _dumped(indexers), "method": method, "tolerance": labels.dump_indexer(tolerance)}
        return self._edited(dataset, "sel", arguments)

    def drop_vars(self, names: str | Iterable[str]) -> "Recipe":
        names = [names] if isinstance(names, str) else list(names)
        return self._edited(describing.drop_vars(self._dataset, names), "drop_vars", {"names": names})

    def rename(self, names: Mapping[str, str] | None = None, **by_name: str) -> "Recipe":
        """Rename variables and dimensions, and the references to them in attributes."""
        names = {**(names or {}), **by_name}
        return self._edited(describing.rename(self._dataset, names), "rename", {"names": names})

    def assign_attrs(self, attrs: Mapping[str, Any] | None = None, /, **by_name: Any) -> "Recipe":
        """Set global attributes."""
        typed = {name: attribute_value(name, value) for name, value in {**(attrs or {}), **by_name}.items()}
        return self._edited(describing.assign_attrs(self._dataset, typed), "assign_attrs", dump_attrs(typed))

    def _edited(self, dataset: Dataset, method: str, arguments: dict[str, Any]) -> "Recipe":
        if self._origin is None:
            return Recipe(dataset)
        # The files' indexes point into the chunk table, and are no use once that is cut.
        indexes = self._origin.indexes if dataset.chunks is self._dataset.chunks else None
        edits = (*self._origin.edits, Edit(method, arguments))
        return Recipe(dataset, self._origin._replace(edits=edits, indexes=indexes))


def repeat_edit(recipe: Recipe, edit: Edit) -> Recipe:
    method, arguments = edit
    indexers = (
        {name: labels.load_indexer(spec) for name, spec in arguments["indexers"].items()}
        if method.endswith("sel")
        else {}
    )
    match method:
        case "isel":
            return recipe.isel(indexers)
        case "sel":
            return recipe.sel(indexers, arguments["method"], labels.load_indexer(arguments["tolerance"]))
        case "drop_vars":
            return recipe.drop_vars(arguments["names"])
        case "rename":
            return recipe.rename(arguments["names"])
        case "assign_attrs":
            return recipe.assign_attrs(load_attrs(arguments))
    raise UsageError(f"the recipe was edited with {method!r}, which this chunkbook lacks\nUpgrade chunkbook.")


def output_path(path: Path, overwrite: bool) -> str:
    given = locations.from_user(path)
    target = locations.canonical(given)
    # The ending is what xarray goes by, and it keeps --overwrite away from data files.
    if not (recipefile.is_recipe(given) and recipefile.is_recipe(target)):
        raise UsageError(f"{given}: the name of a recipe must end in {recipefile.ENDING}\nFor example: sst.recipe.")
    check_writable(target, overwrite)
    return target


def _packs(pack: str | Iterable[str] | Mapping[str, str] | None) -> list[str]:
    if isinstance(pack, Mapping):
        return [f"{name}={how}" for name, how in pack.items()]
    return [pack] if isinstance(pack, str) else list(pack or ())


def _dumped(indexers: Mapping[str, Any]) -> dict[str, Any]:
    return {name: labels.dump_indexer(indexer) for name, indexer in indexers.items()}
