"""Compressed files in the command: a failed dump shows, and a refusal names its real cause."""

import gzip
import resource
import subprocess

import pytest

from sites import DATA, FAILED, numbered

pytestmark = pytest.mark.any_major

ROWS = numbered(1, 1000).encode()
SKIPPABLE = b"\x50\x2a\x4d\x18\x02\0\0\0ab"


def packed(*command):
    return subprocess.run(command, input=ROWS, stdout=subprocess.PIPE, check=True).stdout


@pytest.fixture(autouse=True)
def table(desk):
    desk.conn.execute("CREATE TABLE t (a int, b text)")


@pytest.mark.parametrize("tool", ["gzip", "zstd", "lz4"])
@pytest.mark.parametrize("bad_row", [1, 60000])
def test_a_dump_that_fails_leaves_a_truncated_stream(desk, tool, bad_row):
    query = "SELECT g AS a, repeat('x', 200) || 1 / (%d - g) AS b FROM generate_series(1, 60000) g"
    whole = desk.run("dump", "--compress", tool, "--query", query % 0).stdout
    part = desk.run("dump", "--compress", tool, "--query", query % bad_row, status=DATA).stdout
    verdicts = [subprocess.run([tool, "-t"], input=stream, capture_output=True).returncode
                for stream in (whole, part)]
    assert part and verdicts[0] == 0 and verdicts[1] != 0
    desk.refuse(part, saying=["truncated"])


@pytest.mark.parametrize("make, cause", [
    (lambda: packed("zstd", "--long=28"), "window"),
    (lambda: packed("lz4", "-lc"), "legacy"),
    (lambda: gzip.compress(ROWS) + bytes(512), "zero bytes"),
    (lambda: packed("zstd") + bytes(512), "zero bytes")])
def test_a_sound_stream_that_is_refused_is_not_called_corrupt(desk, make, cause):
    said = desk.load(make(), status=DATA).said
    assert cause in said and "corrupt" not in said and desk.rows() == []


@pytest.mark.parametrize("tool", ["zstd", "lz4"])
def test_skippable_frames_may_come_first(desk, tool):
    desk.load(SKIPPABLE * 2 + packed(tool, "-c"))
    assert len(desk.rows()) == 1000


def test_a_window_that_memory_cannot_hold_is_out_of_memory(desk):
    limit = 120 << 20
    desk.refuse(packed("zstd", "--long=27"), saying=["out of memory"], status=FAILED,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
