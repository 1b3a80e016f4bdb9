"""Servers on loopback for the tests of files on other machines."""

import os

import pytest

from harness import s3
from harness.web import Proxy, WebServer

s3.isolate(os.environ)


@pytest.fixture(scope="session")
def s3_server():
    if not s3.has_server():
        pytest.skip("SeaweedFS is not installed")
    with s3.S3Server() as server:
        yield server


@pytest.fixture
def bucket(s3_server, desk):
    """An empty harness.s3.Bucket, which the commands of `desk` reach through bucket.proxy."""
    bucket = s3_server.new_bucket()
    with Proxy(s3_server.port) as bucket.proxy:
        desk.env.update(s3_server.env(), AWS_ENDPOINT_URL=bucket.proxy.origin)
        yield bucket


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
