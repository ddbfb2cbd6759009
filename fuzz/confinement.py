"""A damaged reference may name anything. So the fuzzer has no network, and reads no data outside its folder."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import chunkbook
from chunkbook.errors import ChunkbookError, SourceError, SourceNotFound
from chunkbook.storage import local, trees
from chunkbook.storage.remote import clients

_MARKS_OF_A_URL = (b"://", b"/vsi")
_LISTING_EVENTS = ("os.scandir", "os.listdir")
_NETWORK_EVENTS = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")


class Escape(BaseException):
    """The code under test found a way round the confinement. It is no Exception, so that nothing catches it."""


def confine(root):
    """Confine this process to the folder `root` for good, and check that the confinement holds."""
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.NamedTemporaryFile() as outside_file:
        _close_network()
        _hide_files_outside(root)
        _check_no_request_reaches(server)
        _check_is_hidden(outside_file.name)


def names_a_new_url(data, seed):
    """Return whether damage has added a URL. Such an input is not run, since GDAL has its own way to the network."""
    return any(data.count(mark) > seed.count(mark) for mark in _MARKS_OF_A_URL)


def _close_network():
    # Every request, to a web server or to a bucket, needs a client from here.
    clients._shared.client = _refuse_client
    os.environ.update(PROJ_NETWORK="OFF", CPL_VSIL_CURL_ALLOWED_FILENAME="none")
    sys.addaudithook(_refuse_sockets)


def _refuse_client(place, *settings):
    raise SourceError(place, "there is no network while fuzzing")


def _refuse_sockets(event, arguments):
    if event in _NETWORK_EVENTS:
        raise Escape(event)


def _hide_files_outside(root):
    def is_inside(path):
        return os.path.abspath(path).startswith(f"{root}{os.sep}")

    def open_inside(path, *arguments, **options):
        if not is_inside(path):
            raise FileNotFoundError(path)
        return open(path, *arguments, **options)

    def refuse_listing_outside(event, arguments):
        # Python lists the folders of its libraries to import them, and chunkbook lists its own to hash its code.
        if event in _LISTING_EVENTS and isinstance(arguments[0], str):
            folder = os.path.abspath(arguments[0]) + os.sep
            if not folder.startswith(listable):
                raise FileNotFoundError(folder)

    package = Path(chunkbook.__file__).parent
    listable = tuple(f"{folder}{os.sep}" for folder in (root, package, *sys.path) if folder)
    local.open = open_inside
    sys.addaudithook(refuse_listing_outside)
    os.environ["XDG_CACHE_HOME"] = str(root / "cache")
    os.chdir(root)


def _check_no_request_reaches(server):
    """Ask for files from a loopback server of our own, as a web server and as a bucket's endpoint."""
    host, port = server.getsockname()
    address = f"http://{host}:{port}"
    bucket_options = {"endpoint": address, "anonymous": True}
    for url in (f"{address}/a.nc", f"{address}/*.nc", f"{address}/a.zarr"):
        _check_is_refused(url, None)
    for url in ("s3://bucket/a.nc", "s3://bucket/*.nc", "s3://bucket/a.zarr"):
        _check_is_refused(url, bucket_options)
    server.setblocking(False)
    try:
        server.accept()
    except BlockingIOError:
        return
    raise Escape("a request reached the server")


def _check_is_refused(url, storage_options):
    try:
        chunkbook.build(url, storage_options=storage_options, quiet=True)
    except ChunkbookError as error:
        if "there is no network while fuzzing" in str(error):
            return
    raise Escape(f"{url} was not refused")


def _check_is_hidden(path):
    if list(trees.keys_below(os.path.dirname(path), depth=0)):
        raise Escape(f"the folder of {path} can be listed")
    try:
        trees.read_file(path)
    except SourceNotFound:
        return
    raise Escape(f"{path} can be read")
