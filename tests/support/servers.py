"""A loopback web server that can misbehave.

`python servers.py FOLDER LATENCY [login]` runs one on its own, and prints its URL and that of any login host.
"""

import json
import re
import sys
import threading
import time
from base64 import b64encode
from collections import Counter
from email.utils import formatdate
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

LOGIN_PAGE = b'<!DOCTYPE html><html><body><form><input type="password"></form>' + b" " * 200_000 + b"</body></html>"


class Handler(SimpleHTTPRequestHandler):
    """Python's file server, with byte ranges, a log and faults."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        with self.server.lock:
            self.server.connections += 1

    @property
    def query(self):
        return {name: values[0] for name, values in parse_qs(urlsplit(self.path).query).items()}

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        """Only a `fault` gives this a meaning. It finds what was sent in `body`."""
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.do_GET()

    do_PUT = do_POST

    def do_CONNECT(self):
        """Be a proxy for HTTPS, to the one server in `tunnels_to`."""
        target = self.server.tunnels_to
        if target is None or self.path != f"127.0.0.1:{target.server_port}":
            return self.answer(403, b"no")
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        target.finish_request(self.connection, self.client_address)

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
        elif isinstance(fault, int):
            self.answer(fault, b"no")
        elif isinstance(fault, tuple):
            status, headers, *body = fault
            self.answer(status, body[0] if body else b"no", headers)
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
            size = "*" if fault == "no size" else status.st_size
            headers["Content-Range"] = f"bytes {first}-{first + len(data) - 1}/{size}"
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
        if self.command != "HEAD":
            self.wfile.write(body)
        if fault == "stall midway":
            self.server.closing.wait(60)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    """Serves a folder. `fault(request, file name, its nth request)` is asked first.

    It may return a status, (status, headers), (status, headers, body), a fault's name, or None for the file.
    """

    request_queue_size = 256
    honours_range = sends_validators = True
    content_type = tls = tunnels_to = None
    latency = running = most_running = connections = 0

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


TOKEN, USERNAME, PASSWORD = "hush-token", "me", "hush-password"


def protect(server, login_host):
    """Guard a server as NASA's Earthdata does. It wants TOKEN, or a cookie that is got by way of the login host.

    That takes the token, or USERNAME and PASSWORD. Changing `server.session` makes the cookies expire.
    """
    token = f"Bearer {TOKEN}"
    password = "Basic " + b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    server.session, server.takes_token = "first", True

    def guard(request, name, nth):
        if request.path.startswith("/logged-in?"):
            return 302, {"Location": request.query["state"], "Set-Cookie": f"session={server.session}; Path=/"}
        has_cookie = request.headers["Cookie"] == f"session={server.session}"
        if has_cookie or (server.takes_token and request.headers["Authorization"] == token):
            return None
        location = f"{login_host.url}/authorize?state={quote(request.path)}"
        return 302, {"Location": location, "Set-Cookie": "session=none; Path=/"}

    def let_in(request, name, nth):
        if request.headers["Authorization"] not in (token, password):
            return 401
        return 302, {"Location": f"{server.url}/logged-in?state={quote(request.query['state'])}"}

    server.fault, login_host.fault = guard, let_in


if __name__ == "__main__":
    folder, latency, *mode = sys.argv[1:]
    server, login_host = Server(folder), Server(folder)
    server.latency = login_host.latency = float(latency)
    if mode == ["login"]:
        protect(server, login_host)
        threading.Thread(target=login_host.serve_forever, daemon=True).start()
        print(server.url, login_host.url, flush=True)
    else:
        print(server.url, flush=True)
    server.serve_forever()
