"""`pg_haul load` from S3 and from HTTP on loopback, against the same file on disk.

The servers share the machine's cores with the load, so their work is part of each figure.
"""

import os
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any
from unittest.mock import patch

from harness import s3

from ..data import LINEITEM
from ..method import Bench, Unavailable, Workload
from ..trial import Side, Trial
from .command_load import command

ORDER = 71
LOCAL = "local file"


class _Files(SimpleHTTPRequestHandler):
    """Python's own file server, which knows no ranges, with the kernel doing the copying."""

    connection: socket.socket

    def copyfile(self, source: Any, outputfile: Any) -> None:
        try:
            self.connection.sendfile(source)
        except ConnectionError:
            pass  # The client wanted only the start.

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _compare(bench: Bench, path: Path, name: str, urls: dict[str, str],
             variables: dict[str, str]) -> None:
    bench.create(LINEITEM)
    with patch.dict(os.environ):
        s3.isolate(os.environ)
        os.environ.update(variables)
        bench.compare(Trial(f"pg_haul load, lineitem from {name}",
                            [Side(LOCAL, command(path), against=""),
                             *(Side(side, command(url), against=LOCAL)
                               for side, url in urls.items())], inputs=[path]))


def from_http(bench: Bench) -> None:
    path = bench.file(LINEITEM)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=str(path.parent))) as web:
        Thread(target=web.serve_forever, daemon=True).start()
        try:
            url = f"http://127.0.0.1:{web.server_port}/{path.name}"
            _compare(bench, path, "HTTP", {"HTTP": url}, {})
        finally:
            web.shutdown()


def from_s3(bench: Bench) -> None:
    """SeaweedFS gzips text as it stores it, and unzips it for each download, but not an image."""
    if not s3.has_server():
        raise Unavailable("SeaweedFS is not installed")
    path = bench.file(LINEITEM)
    with s3.S3Server() as server:
        urls = {}
        for name, content_type in (("S3", "image/png"), ("S3, gzipped by the server", "text/csv")):
            urls[name] = server.new_bucket().put(path.name, path.read_bytes(), content_type)
        _compare(bench, path, "S3", urls, server.env())


WORKLOADS = [
    Workload("command-http", "pg_haul load from HTTP on loopback, against a local file", from_http,
             [LINEITEM]),
    Workload("command-s3", "pg_haul load from S3 on loopback, against a local file", from_s3,
             [LINEITEM]),
]
