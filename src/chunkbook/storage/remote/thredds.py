"""The files and folders in the catalog of a THREDDS server, which has no index pages.

A folder's files are at /thredds/fileServer/PATH/, and its catalog is /thredds/catalog/PATH/catalog.xml.
"""

import re
from collections.abc import Iterator
from urllib.parse import quote, urljoin
from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from chunkbook.storage import locations
from chunkbook.storage.remote.failures import AdvisedFailure, PageInstead

_SERVICE_IN_URL = re.compile(r"/fileServer/|(?<=/thredds)/catalog/")
_XLINK_HREF = "{http://www.w3.org/1999/xlink}href"
_CATALOG_NAME = "catalog.xml"


def catalog_url(folder: str) -> str | None:
    """Return where the catalog of a folder would be, or None if the URL does not look like a THREDDS server's."""
    if not _SERVICE_IN_URL.search(folder):
        return None
    in_catalogs = _SERVICE_IN_URL.sub("/catalog/", folder, count=1)
    if in_catalogs.endswith(".xml/"):  # a catalog with a name of its own stands for a folder of that name
        return in_catalogs.removesuffix("/")
    return in_catalogs + _CATALOG_NAME


def entries(xml: bytes, url: str) -> list[str]:
    """Return the URLs of the files in the catalog at `url`, and of the folders for its catalogs, which end in '/'."""
    try:
        root = ElementTree.fromstring(xml)
    except (ParseError, LookupError, ValueError):
        root = None
    if root is None or root.tag.rpartition("}")[2] != "catalog":
        raise PageInstead("a page that is not a THREDDS catalog (a server's error or login page?)")

    try:
        folders = list(_folders(root, url))
        files = list(_files(root, inherited="", file_services=_file_services(root, url)))
    except ValueError:
        raise PageInstead("a THREDDS catalog with a malformed URL in it") from None
    if not folders and not files and root.find(".//{*}dataset[@urlPath]") is not None:
        reason = "its THREDDS catalog offers no files for download, only services such as OPeNDAP"
        raise AdvisedFailure(reason, remedy="Ask the server's keepers to turn on the HTTPServer service.")
    return list(dict.fromkeys(folders + files))


def _folders(root: Element, url: str) -> Iterator[str]:
    """Yield the catalogs at or below this one's folder. Following any others could lead through the whole web."""
    here = urljoin(url, ".")
    for reference in root.iterfind(".//{*}catalogRef"):
        target = urljoin(url, reference.get(_XLINK_HREF, ""))
        if target == url or not target.startswith(here) or not target.endswith(".xml"):
            continue
        folder = target.removesuffix(_CATALOG_NAME) if target.endswith(f"/{_CATALOG_NAME}") else f"{target}/"
        if folder != here:
            yield folder


def _file_services(root: Element, url: str) -> dict[str, str]:
    """Return where whole files are served, by the name of each service that does so, alone or among others.

    The first of them also serves the datasets that name no service, and has the name ''.
    """
    bases: dict[str, str] = {}
    for service in root.iterfind(".//{*}service"):
        for member in service.iter():
            base = urljoin(url, member.get("base", ""))
            if member.get("serviceType", "").lower() == "httpserver" and locations.is_web(base):
                bases.setdefault(service.get("name", ""), base)
                bases.setdefault("", base)
    return bases


def _files(parent: Element, inherited: str, file_services: dict[str, str]) -> Iterator[str]:
    """Yield the URLs of the datasets below an element. `inherited` is the service that the element hands down."""
    for dataset in parent.iterfind("{*}dataset"):
        handed_down = dataset.findtext("{*}metadata[@inherited='true']/{*}serviceName", inherited)
        service = dataset.get("serviceName", dataset.findtext("{*}serviceName", handed_down))
        for way in (dataset, *dataset.iterfind("{*}access")):
            base = file_services.get(way.get("serviceName", service).strip())
            path = way.get("urlPath")
            if base and path:
                yield base + quote(path.lstrip("/") if base.endswith("/") else path)
                break
        yield from _files(dataset, handed_down, file_services)
