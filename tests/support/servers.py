"""A loopback web server that can misbehave: `python servers.py FOLDER LATENCY` runs one on its own."""

import json
import re
import sys
import threading
import time
from collections import Counter
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

LOGIN_PAGE = b'<!DOCTYPE html><html><body><form><input type="password"></form>' + b" " * 200_000 + b"</body></html>"


class Handler(SimpleHTTPRequestHandler):
    """Python's file server, with byte ranges, a log and faults."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        server, path = self.server, Path(self.translate_path(self.path))
        if self.path == "/.counts":
            return self.answer(200, json.dumps([len(server.requests), sum(n for *_, n in server.served)]).encode())
        with server.lock:
            server.requests.append((self.command, path.name, self.headers, time.monotonic()))
            server.tries[path.name] += 1
            server.running += 1
            server.most_running = max(server.most_running, server.running)
            fault = server.fault(self, path.name, server.tries[path.name])
        time.sleep(server.latency)
        with server.lock:
            server.running -= 1
        if fault in ("drop", "stall"):
            server.closing.wait(60 if fault == "stall" else 0)
            self.close_connection = True
        elif fault == "login":
            self.answer(200, LOGIN_PAGE, {"Content-Type": "text/html"})
        elif isinstance(fault, int | tuple):
            status, headers = fault if isinstance(fault, tuple) else (fault, {})
            self.answer(status, b"no", headers)
        elif path.is_file():
            self.send_file(path, fault)
        elif path.is_dir() and self.path.endswith("/"):
            self.send_listing(path)
        else:
            super().do_GET()

    def send_file(self, path, fault):
        status, headers = path.stat(), {"Content-Type": self.server.content_type or self.guess_type(path)}
        if self.server.sends_validators:
            etag = time.monotonic_ns() if fault == "new etag" else status.st_mtime_ns
            headers |= {"Last-Modified": formatdate(status.st_mtime, usegmt=True), "ETag": f'"{etag}"'}
        span = self.server.honours_range and re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers["Range"] or "")
        first, last = 0, status.st_size - 1
        if span:
            first, last = (int(span[1]), int(span[2] or last)) if span[1] else (max(last + 1 - int(span[2]), 0), last)
            if first >= status.st_size:
                return self.answer(416, b"")
            first += fault == "wrong range"
        with path.open("rb") as file:
            file.seek(first)
            data = file.read(last - first + 1)
        if span:
            headers["Content-Range"] = f"bytes {first}-{first + len(data) - 1}/{status.st_size}"
        if self.command == "GET":
            self.server.served.append((path.name, first, len(data)))
        self.answer(206 if span else 200, data, headers, fault)

    def send_listing(self, path):
        """In chunks of unstated total length, as Apache and nginx do."""
        names = ["../", "/", "?C=N;O=D", *[quote(item.name) + "/" * item.is_dir() for item in path.iterdir()]]
        page = "".join(f'<a href="{name}">{name}</a>\n' for name in names).encode()
        self.answer(200, page, fault="no length")

    def answer(self, status, body, headers=None, fault=None):
        if fault == "short and says so":
            body = body[: len(body) // 2]
        self.send_response(status)
        length = {"Content-Length": len(body)}
        if fault == "no length":
            body, length = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body), {"Transfer-Encoding": "chunked"}
        for name, value in {**length, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if fault in ("short", "stall midway"):
            body, self.close_connection = body[: len(body) // 2], True
        if self.command == "GET":
            self.wfile.write(body)
        if fault == "stall midway":
            self.server.closing.wait(60)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """`fault(request, file name, its nth request)` may give a status, (status, headers), or a fault's name."""

    request_queue_size = 256
    honours_range = sends_validators = True
    content_type = tls = None
    latency = running = most_running = 0

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(Handler, directory=str(folder)))
        self.url, self.lock, self.closing = f"http://127.0.0.1:{self.server_port}", threading.Lock(), threading.Event()
        self.fault = lambda request, name, nth: None
        self.forget()

    def finish_request(self, request, address):
        super().finish_request(self.tls.wrap_socket(request, server_side=True) if self.tls else request, address)

    def forget(self):
        self.requests, self.served, self.tries = [], [], Counter()

    def handle_error(self, *args):
        pass  # a client that has seen enough hangs up


if __name__ == "__main__":
    server = Server(sys.argv[1])
    server.latency = float(sys.argv[2])
    print(server.url, flush=True)
    server.serve_forever()
