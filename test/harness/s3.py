"""A throwaway S3 server on loopback, which checks signatures, and a small client for it.

    with S3Server() as server:
        bucket = server.new_bucket()
        bucket.put("dir/a.csv", b"1\\n")
        subprocess.run(["pg_haul", "sniff", bucket.url("dir/a.csv")], env=server.env())

The server is SeaweedFS. The client signs by itself, so it shares no code with what it checks.
"""

import hashlib
import hmac
import http.client
import itertools
import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, MutableMapping
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from .cluster import _quit_with_parent, scratch_folder

KEY_ID = "AKIATESTSONLY"
SECRET = "only/for+tests:s3cr3t"
REGION = "eu-west-1"
PORTS = ("master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port",
         "filer.port.grpc", "s3.port", "s3.port.grpc")
START_SECONDS = 90


def isolate(environment: MutableMapping[str, str]) -> None:
    """Takes away the user's credentials, authorities and proxies, and the default endpoint."""
    for name in list(environment):
        if name.startswith(("AWS_", "SSL_CERT_", "CURL_")) or name.lower().endswith("_proxy"):
            del environment[name]
    environment.update(AWS_ENDPOINT_URL="none", AWS_CONFIG_FILE=os.devnull,
                       AWS_SHARED_CREDENTIALS_FILE=os.devnull)


def has_server() -> bool:
    return shutil.which("weed") is not None


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
                 for _ in range(count)]
    return ports


def _query_text(query: Mapping[str, str]) -> str:
    return "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))


def _scope(now: str) -> str:
    return f"{now[:8]}/{REGION}/s3/aws4_request"


def _signature(now: str, method: str, path: str, query: Mapping[str, str],
               headers: Mapping[str, str]) -> str:
    """AWS Signature Version 4, for a payload that is not signed. The headers are in order."""
    request = "\n".join([method, path, _query_text(query),
                         *(f"{name}:{value}" for name, value in headers.items()), "",
                         ";".join(headers), "UNSIGNED-PAYLOAD"])
    digest = hashlib.sha256(request.encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in (*_scope(now).split("/"), f"AWS4-HMAC-SHA256\n{now}\n{_scope(now)}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def _now() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


class S3Server:
    """Started by `with`, and removed with all its buckets at the end of that."""

    def __enter__(self) -> "S3Server":
        self.folder = scratch_folder()
        self._numbers = itertools.count()

        # Another process may take one of the ports before the server does.
        for _ in range(3):
            if self._start():
                return self
        log = (self.folder / "log").read_text()
        self.__exit__()
        raise RuntimeError(f"SeaweedFS did not start:\n{log[-3000:]}")

    def __exit__(self, *_exception: object) -> None:
        self._stop()
        shutil.rmtree(self.folder)

    def _stop(self) -> None:
        """No option moves the sockets that the server makes in /tmp."""
        self.process.kill()
        self.process.wait()
        for part in ("master", "volume", "filer", "s3"):
            port = self._ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _start(self) -> bool:
        ports = self._ports = dict(zip(PORTS, _free_ports(len(PORTS))))
        self.port = ports["s3.port"]
        self.host = f"127.0.0.1:{self.port}"
        data = self.folder / str(self.port)
        data.mkdir()
        (data / "s3.json").write_text(json.dumps({"identities": [{
            "name": "tests", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"]}]}))
        with open(self.folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                ["weed", "-logtostderr", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
                 "-master.telemetry=false", "-s3.port.iceberg=0", "-s3.config=s3.json", "-dir=.",
                 "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=5000",
                 "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=1000",
                 "-master.raftHashicorp", "-master.electionTimeout=500ms",
                 "-master.heartbeatInterval=100ms",
                 *(f"-{name}={port}" for name, port in ports.items())],
                env={"PATH": os.environ["PATH"], "HOME": str(data),
                     "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"},
                cwd=data, stdout=log, stderr=log, preexec_fn=_quit_with_parent)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if "S3 API Server" in (self.folder / "log").read_text():
                    self.new_bucket().put("ready", b"ready")
                    return True
            except (OSError, RuntimeError):
                pass
            time.sleep(0.05)
        self._stop()
        return False

    def env(self) -> dict[str, str]:
        """The variables that lead a client here."""
        return {"AWS_ENDPOINT_URL": f"http://{self.host}", "AWS_ACCESS_KEY_ID": KEY_ID,
                "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_REGION": REGION}

    def request(self, method: str, path: str, query: Mapping[str, str] | None = None,
                body: bytes = b"", content_type: str | None = None) -> bytes:
        """Returns the body of the answer, or raises RuntimeError if that is no success."""
        now, path, query = _now(), quote(path), query or {}
        headers = {"host": self.host, "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={KEY_ID}/{_scope(now)}, SignedHeaders={';'.join(headers)}"
            f", Signature={_signature(now, method, path, query, headers)}")
        if content_type:
            headers["content-type"] = content_type
        with closing(http.client.HTTPConnection(self.host, timeout=120)) as connection:
            connection.request(method, f"{path}?{_query_text(query)}", body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {response.status} {answer!r}")
        return answer

    def new_bucket(self) -> "Bucket":
        bucket = Bucket(self, f"bucket-{next(self._numbers)}")
        self.request("PUT", f"/{bucket.name}")
        return bucket


class Bucket:
    def __init__(self, server: S3Server, name: str) -> None:
        self.server, self.name = server, name

    def url(self, key: str = "") -> str:
        return f"s3://{self.name}/{key}"

    def put(self, key: str, content: str | bytes, content_type: str | None = None) -> str:
        """Stores an object, and returns its s3:// name."""
        self.server.request("PUT", f"/{self.name}/{key}", content_type=content_type,
                            body=content.encode() if isinstance(content, str) else content)
        return self.url(key)

    def get(self, key: str) -> bytes:
        return self.server.request("GET", f"/{self.name}/{key}")

    def _listed_keys(self, query: Mapping[str, str]) -> list[str]:
        listing = ElementTree.fromstring(self.server.request("GET", f"/{self.name}", query))
        assert listing.findtext("{*}IsTruncated") != "true"
        return sorted(key.text or "" for key in listing.iterfind("*/{*}Key"))

    def keys(self) -> list[str]:
        """All the keys, of which there must be at most 1,000."""
        return self._listed_keys({"list-type": "2"})

    def uploads(self) -> list[str]:
        """The keys of the multipart uploads that are neither complete nor aborted."""
        return self._listed_keys({"uploads": ""})

    def presigned(self, key: str, seconds: int = 600) -> str:
        """An http:// URL that allows a GET of the object, and nothing else."""
        now, path = _now(), quote(f"/{self.name}/{key}")
        query = {"X-Amz-Algorithm": "AWS4-HMAC-SHA256", "X-Amz-Date": now,
                 "X-Amz-Credential": f"{KEY_ID}/{_scope(now)}", "X-Amz-Expires": str(seconds),
                 "X-Amz-SignedHeaders": "host"}
        query["X-Amz-Signature"] = _signature(now, "GET", path, query, {"host": self.server.host})
        return f"http://{self.server.host}{path}?{_query_text(query)}"
