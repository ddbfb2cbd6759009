"""The keys of what `Recipe.info()` returns. All values are ones that JSON can hold.

At run time each of these is a plain dict. A variable, dimension or group goes by its path, as in "sst" or
"science/tas", and the root group is "/".
"""

from typing import NotRequired, TypeAlias, TypedDict

AttributeValue: TypeAlias = str | int | float | list["AttributeValue"]
"""An attribute's value. What JSON cannot hold, such as NaN, is given as text."""


class SourcesInfo(TypedDict):
    """The files that a recipe refers to.

    Attributes:
        count: The number of files.
        bytes: Their total size. A file that was never opened, as in a lazy recipe, counts as 0.
        prefix: The folder or URL that they all lie in, with its closing slash, or "" if there is none.
        first: The path or URL of the first file, or None if there are no files.
        last: The path or URL of the last file, or None if there are no files.
    """

    count: int
    bytes: int
    prefix: str
    first: str | None
    last: str | None


class LazyInfo(TypedDict):
    """What a lazy recipe has read, and what it assumes.

    Attributes:
        indexed: The path or URL of each file that was read when the recipe was built.
        assumed: The coordinates whose values were worked out from the names of the other files.
    """

    indexed: list[str]
    assumed: list[str]


class JoinInfo(TypedDict):
    """How the files were joined along a dimension.

    Attributes:
        how: What put the files in order, in words for a person.
        inferred: True if chunkbook chose this dimension itself, and False if the caller named it.
    """

    how: str
    inferred: bool


class GapInfo(TypedDict):
    """A run of steps that a regular time axis lacks.

    Attributes:
        after: The ISO date of the last step before the gap.
        before: The ISO date of the first step after the gap.
        missing: The number of steps that are missing between the two.
    """

    after: str
    before: str
    missing: int


class DimensionInfo(TypedDict):
    """One dimension.

    Attributes:
        size: Its length.
        joined: How the files were joined along it, or None if they were not.
        first: Its first label as text, which for a time is an ISO date. The key is absent if it has no labels.
        last: Its last label, in the same way.
        step: The step of a time axis, such as "1 day", or None if it is irregular. Only times have this key.
        gaps: Where a regular time axis lacks steps. Only times have this key.
    """

    size: int
    joined: JoinInfo | None
    first: NotRequired[str]
    last: NotRequired[str]
    step: NotRequired[str | None]
    gaps: NotRequired[list[GapInfo]]


class EncodingInfo(TypedDict):
    """A run of consecutive files that store a variable in the same way.

    Attributes:
        files: The number of files in the run.
        first: The path or URL of its first file.
        last: The path or URL of its last file.
        encoding: Phrases for a person: the stored type, the chunk shape and the codecs, then any packing, fill
            value and time units.
    """

    files: int
    first: str
    last: str
    encoding: list[str]


class VariableInfo(TypedDict):
    """One variable, as it is before xarray decodes it.

    Attributes:
        dimensions: The names of its dimensions, in order.
        shape: Its length along each of them.
        type: A NumPy type name such as "int16", or else "text", "char" or "compound".
        bytes: The size of all its values in that type, uncompressed.
        units: Its `units` attribute, or "" if it has none.
        is_coordinate: True for a coordinate, its bounds or a grid mapping, and False for data.
        stored_in_recipe: True if its values are in the recipe itself, and False if they are read from the files.
        encodings: How the files store it, in the order of the dataset. It is empty if `stored_in_recipe` is true.
        attributes: Its attributes, by name.
    """

    dimensions: list[str]
    shape: list[int]
    type: str
    bytes: int
    units: str
    is_coordinate: bool
    stored_in_recipe: bool
    encodings: list[EncodingInfo]
    attributes: dict[str, AttributeValue]


class GroupInfo(TypedDict):
    """One group that holds data.

    Attributes:
        files: The number of files that its variables are read from.
        bytes: The size of all its variables' values, uncompressed.
        variables: Its data variables, by the names that they have in `Info.variables`.
        dimensions: Their dimensions, by the names that they have in `Info.dimensions`.
    """

    files: int
    bytes: int
    variables: list[str]
    dimensions: list[str]


class Info(TypedDict):
    """The description of a recipe, which `Recipe.info()` returns and `chunkbook info --json` prints.

    Attributes:
        recipe_bytes: The size of the recipe's file, or None if it has not been saved.
        data_bytes: The size of all variables' values, uncompressed.
        chunks: The number of stored chunks that the recipe refers to. Contiguous data has none.
        sources: The files that the recipe refers to.
        lazy: What a lazy recipe has read and what it assumes, or None if every file is indexed.
        groups: Each group that holds data, by its path. A recipe without groups has only "/".
        dimensions: Each dimension, by name.
        variables: Each variable, by name. Coordinates are among them.
        attributes: The attributes of each group. The global ones are under "/".
        varying_attributes: For each group or variable, the attributes that differ among the files.
        unsupported: Why each variable ("name") or attribute ("name@attribute") was left out.
        skipped: Why each file was left out, by its path or URL.
        mends: What the build changed in the files' metadata, in words for a person.
        notes: Other things that the build decided, in words for a person.
        exports: For each format of `export`, whether it can refer to the data as it is stored: "fit",
            "need --reencode" or "need --drop". An .nca of netCDF files has "may fit", since only their headers tell.
            It is None for a lazy recipe.
    """

    recipe_bytes: int | None
    data_bytes: int
    chunks: int
    sources: SourcesInfo
    lazy: LazyInfo | None
    groups: dict[str, GroupInfo]
    dimensions: dict[str, DimensionInfo]
    variables: dict[str, VariableInfo]
    attributes: dict[str, dict[str, AttributeValue]]
    varying_attributes: dict[str, list[str]]
    unsupported: dict[str, str]
    skipped: dict[str, str]
    mends: list[str]
    notes: list[str]
    exports: dict[str, str] | None
