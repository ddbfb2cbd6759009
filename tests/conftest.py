import re
import threading
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import hdf5plugin  # noqa: F401 (before netCDF4, whose own filter plugins do not work in h5py)
import pytest

pytest.register_assert_rewrite("helpers")


class Handler(SimpleHTTPRequestHandler):
    """Python's file server, with byte ranges and a log."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path, span = (
            Path(self.translate_path(self.path)),
            re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""),
        )
        if not (span and path.is_file() and self.server.honours_range):
            return super().do_GET()
        first, status = int(span[1]), path.stat()
        if first >= status.st_size:
            return self.send_error(416)
        with path.open("rb") as file:
            file.seek(first)
            data = file.read(int(span[2]) - first + 1)
        self.server.served.append((path.name, first, len(data)))
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(data) - 1}/{status.st_size}")
        self.send_header("Content-Length", len(data))
        if self.server.sends_validators:
            self.send_header("Last-Modified", formatdate(status.st_mtime, usegmt=True))
            self.send_header("ETag", f'"{status.st_mtime_ns}"')
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128
    honours_range = sends_validators = True

    def handle_error(self, *args):
        pass  # a client that has seen enough hangs up


@pytest.fixture
def serve():
    """serve(folder) starts a loopback server, with its `url` and a list of the ranges `served`."""
    servers = []

    def start(folder):
        server = Server(("127.0.0.1", 0), partial(Handler, directory=str(folder)))
        server.url, server.served = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
