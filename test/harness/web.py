"""Web servers on loopback that misbehave on request: one for files, and a proxy for an S3 server.

Both keep a list of `requests`. A test may set `fault` to a function, which is given each request
before it is answered, and returns a Fault or None.
"""

import hashlib
import http.client
import re
import ssl
import subprocess
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

Answer = tuple[int, dict[str, str], bytes | memoryview]


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]  # The names are in lower case.
    body: bytes = field(repr=False)
    answered: int = 0  # The length of the answer's body.

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])


@dataclass
class Fault:
    answer: Answer | None = None  # Given in place of the real one.
    cut_after: int | None = None  # So many bytes of the body are sent; with -1, no header either.
    stalls: bool = False  # After the cut, the connection stays open and silent.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def serve(self) -> None:
        length = int(self.headers.get("content-length", 0))
        request = Request(self.command, self.path,
                          {name.lower(): value for name, value in self.headers.items()},
                          self.rfile.read(length))
        if len(request.body) < length:
            raise ConnectionError("the client has gone")
        self.server.requests.append(request)
        fault = self.server.fault(request) or Fault()
        status, headers, body = fault.answer or self.server.answer(request)
        request.answered = len(body)
        if fault.cut_after != -1:
            self.reply(status, headers, body, fault.cut_after)
        if fault.stalls:
            self.rfile.read(1)
        self.close_connection |= fault.cut_after is not None

    def reply(self, status: int, headers: dict[str, str], body: bytes | memoryview,
              cut_after: int | None) -> None:
        if "transfer-encoding" in headers:
            body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if body else b"0\r\n\r\n"
        elif headers.get("connection") != "close":
            headers = {"content-length": str(len(body)), **headers}
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut_after])

    do_GET = do_PUT = do_POST = do_DELETE = serve


class _Server(ThreadingHTTPServer):
    """Serves from the start of a `with` to its end."""

    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests: list[Request] = []
        self.fault: Callable[[Request], Fault | None] = lambda request: None
        self.origin = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True,
                                              do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients hang up in the middle of an answer, and that is no error."""

    def answer(self, request: Request) -> Answer:
        raise NotImplementedError


class WebServer(_Server):
    """Serves what is `put`. Like a presigned URL, it knows no HEAD."""

    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__(certificate)
        self.files: dict[str, tuple[bytes, str]] = {}
        self.has_ranges = True
        self.validator: str | None = "etag"  # Or "weak", or "date".
        self.headers: dict[str, str] = {}  # "transfer-encoding" or "connection" hides the length.

    def put(self, name: str, content: str | bytes) -> str:
        """Stores a file, and returns its URL."""
        content = content.encode() if isinstance(content, str) else content
        self.files[f"/{name}"] = content, hashlib.sha256(content).hexdigest()
        return f"{self.origin}/{quote(name)}"

    def answer(self, request: Request) -> Answer:
        if request.path not in self.files:
            return 404, {}, b"There is no such file."
        content, version = self.files[request.path]
        year = 1970 + int(version, 16) % 8000
        validators: dict[str | None, dict[str, str]] = {
            "etag": {"etag": f'"{version}"'}, "weak": {"etag": f'W/"{version}"'}, None: {},
            "date": {"last-modified": f"Thu, 01 Jan {year} 00:00:00 GMT"}}
        headers = {**self.headers, **validators[self.validator]}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
        if request.headers.get("if-match", f'"{version}"') != f'"{version}"':
            return 412, {}, b""
        if not (wanted and self.has_ranges):
            return 200, headers, memoryview(content)
        first, last = int(wanted[1]), min(int(wanted[2]), len(content) - 1)
        if first > last:
            return 416, {"content-range": f"bytes */{len(content)}"}, b""
        return (206, {**headers, "content-range": f"bytes {first}-{last}/{len(content)}"},
                memoryview(content)[first:last + 1])


class Proxy(_Server):
    """Passes each request on to a port of loopback as it is, so that its signature holds."""

    def __init__(self, port: int, certificate: Path | None = None) -> None:
        super().__init__(certificate)
        self.port = port

    def answer(self, request: Request) -> Answer:
        headers = {name: value for name, value in request.headers.items() if name != "expect"}
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(request.method, request.target, request.body or None, headers)
            response = connection.getresponse()
            return response.status, {
                name.lower(): value for name, value in response.getheaders()
                if name.lower() not in ("transfer-encoding", "connection")}, response.read()


def make_certificate(path: Path, subject: str = "IP:127.0.0.1") -> Path:
    """Writes a certificate that is its own authority, and its key beside it."""
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", "/CN=pg_haul tests",
                    "-addext", f"subjectAltName={subject}", "-keyout", path.with_suffix(".key"),
                    "-out", path], check=True, capture_output=True)
    return path
