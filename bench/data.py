"""The benchmarks' inputs, the tables that they fit, and the cache that holds them."""

import hashlib
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.installation import cache_folder, locked

GENERATOR = Path(__file__).with_name("generator")


@dataclass(frozen=True)
class Dataset:
    """A shape that the generator knows, with its number of rows at full scale."""

    shape: str
    rows: int
    columns: str
    options: str  # for COPY


LOTSAINTS = Dataset("lotsaints", 2_000_000, "a int, b int, c int", "FORMAT text")
LINEITEM = Dataset(
    "lineitem", 3_000_000,
    "orderkey bigint, partkey int, suppkey int, linenumber int, quantity numeric(15,2), "
    "extendedprice numeric(15,2), discount numeric(15,2), tax numeric(15,2), returnflag char(1), "
    "linestatus char(1), shipdate date, commitdate date, receiptdate date, shipinstruct char(25), "
    "shipmode char(10), comment varchar(44)", "FORMAT csv")
LINEITEM_LATER = Dataset("lineitem-later", LINEITEM.rows, LINEITEM.columns, "FORMAT csv")
LINEITEM_BAD = Dataset("lineitem-bad", LINEITEM.rows, LINEITEM.columns, "FORMAT csv")
EVENTS = Dataset(
    "events", 3_000_000,
    "id bigint, device uuid, at timestamptz, latitude float8, reading float8, ok bool, kind text, "
    "note text", "FORMAT csv")
EVENTS_JSONL = Dataset("events-jsonl", EVENTS.rows, EVENTS.columns, "FORMAT 'jsonl'")
DOCUMENTS = Dataset("documents", 1_000_000, "id bigint, document jsonb, tags text[], body text",
                    "FORMAT csv")

LINEITEM_NAMES = ", ".join(column.split()[0] for column in LINEITEM.columns.split(", "))


def ones(columns: int, format_name: str) -> Dataset:
    return Dataset(f"ones-{columns}-{format_name}", 10_000_000,
                   ", ".join(f"c{number} int" for number in range(columns)),
                   f"FORMAT {format_name}")


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file of this name, which `make` writes if it is missing or the generator has changed."""
    sources = b"".join(path.read_bytes() for path in sorted(GENERATOR.iterdir()))
    version = hashlib.sha256(sources).hexdigest()[:10]
    path = cache_folder() / "bench" / version / name
    with locked(path.with_name(f"{name}.lock")):
        if not path.exists():
            partial = path.with_name(f"{name}.partial")
            partial.unlink(missing_ok=True)
            make(partial)
            with partial.open("rb") as file:
                os.fsync(file.fileno())  # Or it would be written out during a measurement.
            partial.rename(path)
    return path


def generated(shape: str, rows: int) -> Path:
    def build(path: Path) -> None:
        subprocess.run([os.environ.get("CC", "cc"), "-O2", *GENERATOR.glob("*.c"), "-lm", "-o",
                        path], check=True)

    def generate(path: Path) -> None:
        with path.open("wb") as file:
            subprocess.run([cached("generate", build), shape, str(rows)], stdout=file, check=True)

    return cached(f"{shape}-{rows}", generate)


def split(source: Path, folder: Path, parts: int) -> list[Path]:
    """Cuts a file whose rows are single lines into parts of nearly equal size."""
    paths = [folder / f"part-{number}" for number in range(parts)]
    size = source.stat().st_size
    with source.open("rb") as file:
        for number, path in enumerate(paths, 1):
            with path.open("wb") as part:
                part.write(file.read(max(size * number // parts - file.tell(), 0)))
                part.write(file.readline())
                part.flush()
                os.fsync(part.fileno())
    return paths
