"""The code that passes data between threads is clean under ThreadSanitizer."""

import platform
import subprocess

import pytest

from harness import ROOT

SOURCES = ["test/unit/test_threads.c", "src/core/base.c", "src/core/pipeline/pipeline.c",
           "src/core/pipeline/helpers.c", "src/core/read/chunker.c",
           "src/core/io/compress.c", "src/core/io/decompress.c",
           "src/core/io/filter_thread.c", "src/core/io/compress_stream.c"]


@pytest.mark.any_major
def test_pipeline_chunker_and_decompressor_have_no_race(tmp_path):
    program = tmp_path / "threads"
    subprocess.run(["cc", "-fsanitize=thread", "-O1", "-g", "-D_GNU_SOURCE", "-Iinclude", "-Isrc",
                    *SOURCES, "-lcmocka", "-lzstd", "-llz4", "-lz", "-o", program],
                   cwd=ROOT, check=True)
    # Older sanitizers cannot cope with the address randomisation of newer kernels.
    assert subprocess.run(["setarch", platform.machine(), "-R", program]).returncode == 0
