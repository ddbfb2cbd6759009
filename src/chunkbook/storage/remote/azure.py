"""The client of an Azure container that is public, or is opened by a shared access signature (SAS)."""

from urllib.parse import quote, unquote, urlencode
from xml.etree.ElementTree import Element

from chunkbook.storage.remote.connections import Response
from chunkbook.storage.remote.failures import Failure, storage_option
from chunkbook.storage.remote.http_buckets import BucketRequest, HttpBucket, size_in
from chunkbook.storage.remote.interface import KeyPage

_API_VERSION = "2023-11-03"


class AzureContainer(HttpBucket):
    """Reads and lists blobs."""

    def list_page(self, prefix: str, is_recursive: bool, page: str) -> KeyPage:
        query = {"restype": "container", "comp": "list"}
        if prefix:
            query["prefix"] = prefix
        if not is_recursive:
            query["delimiter"] = "/"
        if page:
            query["marker"] = page
        root = self._listing(query, "EnumerationResults")

        sizes = {}
        for blob in root.iterfind("Blobs/Blob"):
            if blob.findtext("Properties/ResourceType") != "directory":  # as Data Lake accounts have
                sizes[_name(blob)] = size_in(blob.findtext("Properties/Content-Length"))
        folders = [_name(folder) for folder in root.iterfind("Blobs/BlobPrefix")]
        return KeyPage(sizes, folders, root.findtext("NextMarker", ""))

    def login_remedy(self, failure: Failure) -> str:
        if self.settings.is_anonymous:
            return f"No credentials were sent. If the container is private, give {storage_option('sas_token')}."
        return super().login_remedy(failure)

    def _request(self, request: BucketRequest) -> Response:
        config = self.settings.config
        endpoint = config.get("endpoint", f"https://{config['account_name']}.blob.core.windows.net")
        url = f"{endpoint.rstrip('/')}/{self.name}"
        if request.key:
            url += "/" + quote(request.key, errors="surrogateescape")

        parameters = []
        if request.query:
            parameters.append(urlencode(request.query, quote_via=quote, errors="surrogateescape"))
        if not self.settings.is_anonymous:
            parameters.append(config["sas_key"].lstrip("?").replace("+", "%2B"))  # some tools show it unescaped
        if parameters:
            url += "?" + "&".join(parameters)
        return self._send(request.method, url, {**request.headers, "x-ms-version": _API_VERSION})


def _name(entry: Element) -> str:
    """Azure escapes a name only if XML cannot hold it."""
    name = entry.findtext("Name", "")
    is_escaped = entry.find("Name[@Encoded='true']") is not None
    return unquote(name) if is_escaped else name
