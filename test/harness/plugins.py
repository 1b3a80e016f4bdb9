"""Builds format plug-ins as an outsider would: from the installed header alone."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .installation import ROOT, Installation

TEXT_SOURCES = ("builtin.h", "delimited.h", "join.h", "delimited.c", "delimited_open.c",
                "text_read.c", "text_write.c")
TEXT_ENTRY = """
#include "builtin.h"

const haul_format *
haul_format_entry(void)
{
    static const char *const options[] = {"delimiter", "null", "header", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION, .name = "outside_text", .flags = HAUL_FORMAT_TEXTUAL,
        .read_options = options, .write_options = options,
        .reader = &haul_text_reader, .writer = &haul_text_writer};

    return &format;
}
"""


@contextmanager
def plugin(installation: Installation, name: str, source: str,
           more: Iterable[Path] = ()) -> Iterator[Path]:
    """Compiles `source` beside copies of `more`, and installs it for the length of a `with`."""
    library = installation.pkglibdir / "pg_haul" / f"{name}.so"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plugin.c").write_text(source)
        for path in more:
            shutil.copy(path, folder)
        subprocess.run(
            [os.environ.get("CC", "cc"), "-O2", "-Wall", "-Werror", "-shared", "-fPIC",
             "-D_GNU_SOURCE", "-fvisibility=hidden", "-Wl,--no-undefined",
             f"-I{installation.includedir_server}/extension", "-o", "plugin.so",
             *sorted(Path(folder).glob("*.c"))], cwd=folder, check=True)
        shutil.copy(Path(folder, "plugin.so"), library.with_suffix(".new"))
    library.with_suffix(".new").rename(library)
    try:
        yield library
    finally:
        library.unlink()


@contextmanager
def outside_text(installation: Installation) -> Iterator[Path]:
    """The built-in text format's own sources, as the plug-in FORMAT 'outside_text'."""
    sources = [ROOT / "src/core/format" / name for name in TEXT_SOURCES]
    with plugin(installation, "outside_text", TEXT_ENTRY, sources) as library:
        yield library
