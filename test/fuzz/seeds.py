"""Unpacks a target's corpus: seeds.py NAME FOLDER."""

import sys
from pathlib import Path

HERE = Path(__file__).parent
TARGETS = sorted(path.stem.removeprefix("fuzz_") for path in HERE.glob("fuzz_*.c"))


def unpack(name, folder):
    """Writes a file for each line of NAME.seeds that is not a comment, and returns their paths."""
    paths = []
    for number, line in enumerate((HERE / f"{name}.seeds").read_bytes().split(b"\n"), start=1):
        if line and not line.startswith(b"# "):
            paths.append(Path(folder) / f"line-{number}")
            paths[-1].write_bytes(line.decode("unicode_escape").encode("latin-1"))
    return paths


if __name__ == "__main__":
    unpack(*sys.argv[1:])
