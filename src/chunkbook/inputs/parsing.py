"""Inputs as people give them (files, folders, globs, URLs, lists), in a form that is the same from any folder."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from chunkbook.errors import FormatError, SourceError, UsageError
from chunkbook.inputs.gdal_names import GdalName, parse_gdal_name, with_variable
from chunkbook.model.options import LIST, Input
from chunkbook.storage import locations, trees

WILDCARD = re.compile(r"[*?[]")
# Both match a URL up to its first wildcard. On a web server a '?' starts the query, and is no wildcard.
_WEB_URL_TO_WILDCARD = re.compile(r"^[^?]*?//[^/]*/[^?]*?[*[]")
_OBJECT_URL_TO_WILDCARD = re.compile(r"^.*?//[^/]*/.*?[*?[]")


def parse_inputs(given: Iterable[str | os.PathLike[str]], folder: str = ".") -> list[Input]:
    """Return the inputs that the user gave, with relative paths counted from `folder`."""
    working_folder = os.path.realpath(folder)
    inputs = [parse_input(item, working_folder) for item in given]
    resolved = resolve_folder_links([item.location for item in inputs])
    return [item._replace(location=location) for item, location in zip(inputs, resolved, strict=True)]


def parse_input(given: str | os.PathLike[str], working_folder: str) -> Input:
    """Return one input. A glob is split into the folder that it starts in, and the pattern below that."""
    text = os.fspath(given)
    if not text:
        raise UsageError("an input is empty\nGive a file, a folder, a glob, a URL or @list.txt.")
    if text.startswith(LIST) and not os.path.exists(os.path.join(working_folder, text)):
        return Input(_list_location(text.removeprefix(LIST), working_folder), LIST, working_folder)
    name = _gdal_name(text)
    if name.file != text and os.path.exists(os.path.join(working_folder, text)):  # a real name may look like one
        name = GdalName("", text)
    file = locations.from_user(name.file)
    item = _parse_url(file) if locations.is_url(file) else _parse_path(file, working_folder)
    return with_variable(item, name.variable)


def _gdal_name(text: str) -> GdalName:
    """Return the file and the variable that a name such as NETCDF:a.nc:sst gives. Any other is only a file."""
    try:
        return parse_gdal_name(text) or GdalName("", text)
    except FormatError as error:
        advice = "Write vrt://FILE?sd_name=VARIABLE, or give the file itself."
        raise UsageError(f"{text.partition('?')[0]}: {error}\n{advice}") from None


def _list_location(text: str, working_folder: str) -> str:
    location = locations.from_user(text)
    if not locations.is_url(location):
        return locations.canonical(os.path.join(working_folder, location))
    locations.refuse_credentials(location)
    return location


def _parse_url(url: str) -> Input:
    locations.refuse_credentials(url)
    to_wildcard = _OBJECT_URL_TO_WILDCARD if locations.is_object(url) else _WEB_URL_TO_WILDCARD
    start = to_wildcard.match(url)
    if not start:
        return Input(url)
    folder_end = url.rindex("/", 0, start.end()) + 1
    return Input(url[:folder_end], url[folder_end:])


def _parse_path(path: str, working_folder: str) -> Input:
    # A real file or folder may have a wildcard in its name.
    if not WILDCARD.search(path) or os.path.exists(os.path.join(working_folder, path)):
        return Input(os.path.join(working_folder, path))
    folder, pattern = os.path.split(path)
    while WILDCARD.search(folder) and not os.path.isdir(os.path.join(working_folder, folder)):
        folder, name = os.path.split(folder)
        pattern = f"{name}/{pattern}"
    return Input(os.path.realpath(os.path.join(working_folder, folder)), pattern)


def read_list(list_file: Input) -> Iterator[Input]:
    """Yield the input on each line of a list file."""
    for line in _lines(list_file.location):
        if locations.is_url(list_file.location):
            name = _gdal_name(line)
            yield with_variable(parse_input(listed_url(list_file.location, name.file), ""), name.variable)
        else:
            yield _listed_input(list_file, line)


def _lines(location: str) -> Iterator[str]:
    """Yield the lines that are neither blank nor comments, without any quotes around them."""
    text = as_text(trees.read_file(location), location)
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#"):
            continue
        is_quoted = line[0] == line[-1] and line[0] in "\"'"  # as Windows' "Copy as path" writes it
        yield line[1:-1] if is_quoted else line


def as_text(data: bytes, location: str) -> str:
    """Return the text of the list or table at `location`, given its bytes."""
    not_utf8 = SourceError(locations.shown(location), "the list is not UTF-8 text", "Save it as UTF-8.")
    if b"\0" in data:  # UTF-16 may be valid UTF-8, with a NUL after each letter
        raise not_utf8
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8 from None


def _listed_input(list_file: Input, line: str) -> Input:
    """A relative name counts from the working folder, or failing that from the list's own."""
    if line.startswith(LIST):
        line = os.path.join(".", line)  # lists do not nest, so this is a file's name
    from_working_folder = parse_input(line, list_file.start)
    from_list_folder = parse_input(line, os.path.dirname(list_file.location))
    if not _exists(from_working_folder) and _exists(from_list_folder):
        return from_list_folder
    return from_working_folder


def listed_url(list_url: str, line: str) -> str:
    """Return the URL that an entry of a remote list or table stands for."""
    reference = locations.from_user(line) if line.startswith("/vsi") else line
    url = locations.join(list_url, reference)
    if not (locations.is_web(url) or locations.is_object(url)):
        raise SourceError(list_url, f"a remote list may not name the local file {line!r}", "Download the list.")
    return url


def _exists(item: Input) -> bool:
    if item.pattern:
        return any(glob.iglob(os.path.join(glob.escape(item.location), item.pattern), recursive=True))
    return os.path.exists(item.location)


def resolve_folder_links(given: Sequence[str]) -> list[str]:
    """Return the paths with links among their folders resolved. A file keeps its own name, which may hold its date."""
    real_folders: dict[str, str] = {}
    resolved = []
    for location in given:
        folder, _, name = location.rpartition(os.sep)
        if locations.is_url(location) or name in ("", ".", ".."):
            resolved.append(locations.canonical(location))
            continue
        if folder not in real_folders:
            real_folders[folder] = os.path.join(os.path.realpath(folder + os.sep), "")
        resolved.append(real_folders[folder] + name)
    return resolved
