"""Locations: absolute local paths and URLs, and their relative form inside a recipe."""

import os
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, quote, unquote, urljoin, urlsplit

from chunkbook.errors import UsageError

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_SECRET_KEY = re.compile(r"signature|credential|token|password|secret|^sig$|^(api|app|access)?[-_]?key$", re.I)
_GDAL_PREFIX = re.compile(r"/vsi(curl|s3|gs|az|adls)(?:_streaming)?/")
_GDAL_ARCHIVE = re.compile(r"/vsi(?:zip|tar)/(.*?\.(?:zip|tar))(?:/(.*))?", re.I)
_SCHEMES = {"s3a": "s3", "gcs": "gs", "azure": "az", "abfs": "az", "abfss": "az", "adls": "az"}


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_object(location: str) -> bool:
    return location.startswith(("s3://", "gs://", "az://"))


def place(url: str) -> str:
    """The host, with its scheme and port, or the bucket."""
    scheme, host = urlsplit(url)[:2]
    if is_web(url):
        host = host.rpartition("@")[2].lower().removesuffix(":443" if scheme == "https" else ":80")
    return f"{scheme}://{host}"


def object_key(url: str) -> str:
    return unquote("".join(url.split("/", 3)[3:]))


def object_url(bucket: str, key: str) -> str:
    """Only what a URL would misread is escaped, so that most keys look as the cloud's own tools show them."""
    return f"{bucket}/{key.replace('%', '%25').replace('?', '%3F').replace('#', '%23')}"


def join(base: str, reference: str) -> str:
    """urljoin, for object stores too."""
    if not is_object(base) or is_url(reference):
        return urljoin(base, reference)
    scheme, colon, rest = base.partition(":")
    return scheme + urljoin(f"http{colon}{rest}", reference).removeprefix("http")


def from_user(given: str | os.PathLike[str]) -> str:
    """A URL or a path, which may still be relative."""
    text = os.fspath(given)
    if packed := _GDAL_ARCHIVE.fullmatch(text):
        return f"{from_user(packed[1])}!/{packed[2]}" if packed[2] else from_user(packed[1])
    if gdal := _GDAL_PREFIX.match(text):
        text = ("" if gdal[1] == "curl" else f"{gdal[1]}://") + text[gdal.end() :]
    if text.startswith("file://"):
        from urllib.request import url2pathname

        return url2pathname(text.removeprefix("file://").removeprefix("localhost"))
    if not is_url(text):
        return os.path.expanduser(text)
    scheme, _, rest = re.sub(r"#mode=[\w,]+$", "", text).partition("://")  # netCDF's way to ask for ranges
    text = f"{_SCHEMES.get(scheme.lower(), scheme.lower())}://{rest}"
    try:
        parts = urlsplit(text)
        _ = parts.port
    except ValueError as error:
        raise UsageError(f"a URL is malformed: {error}\nCheck its host and port.") from None
    return join(text, parts.path + "?" * bool(parts.query) + parts.query) if "/." in parts.path else text


def refuse_credentials(url: str) -> None:
    """A source's URL is written to the recipe, so it must hold no secret."""
    parts = urlsplit(url)
    if "@" in parts.netloc or any(_SECRET_KEY.search(key) for key, _ in parse_qsl(parts.query)):
        bare = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        raise UsageError(
            f"{bare}: the URL holds credentials, which would be written to the recipe\n"
            "Give a login with --storage-option or .netrc, or index a local copy."
        )


def of_recipe(given: str | os.PathLike[str]) -> str:
    """Where to read a recipe. A login before the host would be handed on to the sources beside it."""
    location = canonical(from_user(given))
    if is_url(location):
        refuse_credentials(location.partition("?")[0])
    return location


def canonical(location: str) -> str:
    return location if is_url(location) else os.path.realpath(location)


def file_name(location: str) -> str:
    if is_url(location):
        return unquote(urlsplit(location).path.rpartition("/")[2])
    return os.path.basename(location)


def shown(location: str) -> str:
    """The shortest plain way to name a file in a message."""
    if "?" in location and is_url(location):
        bare, _, query = location.partition("?")
        return bare if any(_SECRET_KEY.search(key) for key, _ in parse_qsl(query)) else location
    here = os.getcwd() + os.sep
    return location.removeprefix(here)


def relative_to(recipe: str, locations: Iterable[str]) -> list[str]:
    """How a recipe at `recipe` stores these: URLs as they are, paths from its folder with '/'."""
    if is_url(recipe):
        return list(locations)
    base, prefixes, stored = os.path.dirname(recipe), dict[str, str](), []
    for location in locations:
        folder, _, name = location.rpartition(os.sep)
        if folder not in prefixes and not is_url(location):
            same_drive = os.path.splitdrive(folder)[0] == os.path.splitdrive(base)[0]
            prefix = os.path.relpath(folder + os.sep, base) if same_drive else folder
            prefixes[folder] = "" if prefix == "." else prefix.replace(os.sep, "/") + "/"
        stored.append(prefixes[folder] + name if folder in prefixes else location)
    return stored


def resolve(recipe: str, stored: str) -> str:
    """The inverse of relative_to. Beside a remote recipe, a relative path is a URL too."""
    if is_url(stored) or os.path.isabs(stored):
        return stored
    if is_url(recipe):
        return join(recipe, quote(stored, "/!"))
    return os.path.normpath(os.path.join(os.path.dirname(recipe), stored))
