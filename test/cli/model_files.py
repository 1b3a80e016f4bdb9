"""Writes the deliveries of the model-based test, in each format."""

import json
import struct
import subprocess
from typing import Any

from model_cases import File
from model_schema import Row, literal
from sites import Site

TYPES = {"id": "int", "unit_price": "bigint", "boss": "int", "kind": "int"}
SUFFIXES = {"text": "txt", "binary": "bin"}


def name_of(file: File) -> str:
    return f"{file.name}.{SUFFIXES.get(file.format, file.format)}"


def lines_of(file: File) -> list[str] | None:
    """The file's header, if it has one, and its rows; or None for a format without lines."""
    def joined(delimiter: str, null: str) -> list[str]:
        return [delimiter.join(null if value is None else f"{value}" for value in row.values())
                for row in file.rows]

    if file.format == "csv":
        return [",".join(file.fields.values()), *joined(",", "")]
    if file.format == "jsonl":
        return [json.dumps({file.fields[name]: value for name, value in row.items()})
                for row in file.rows]
    return joined("\t", "\\N") if file.format == "text" else None


def binary_field(name: str, value: Any) -> bytes:
    if value is None:
        return struct.pack("!i", -1)
    data = struct.pack("!q" if TYPES[name] == "bigint" else "!i", value) if name in TYPES \
        else value.encode()
    return struct.pack("!i", len(data)) + data


def binary_row(row: Row) -> bytes:
    return struct.pack("!h", len(row)) + b"".join(binary_field(*item) for item in row.items())


def query_of(file: File) -> str:
    """A query for the rows. A column of numbers becomes text if one of its values is none."""
    types = {name: "text" if any(isinstance(row[name], str) for row in file.rows)
             else TYPES.get(name, "text") for name in file.fields}
    rows = ", ".join(f"({', '.join(f'{literal(row[name])}::{types[name]}' for name in types)})"
                     for row in file.rows)
    names = ", ".join(f'"{field}"' for field in file.fields.values())
    return f"SELECT * FROM (VALUES {rows}) AS delivery ({names})"


def write(site: Site, file: File) -> list[str]:
    """Writes the file, and returns the arguments that load it."""
    name = name_of(file)
    if file.format == "remote":
        site.sql(f"CREATE TABLE source AS {query_of(file)}")
        return ["--from", site.dsn(), "--from-table", "source"]
    if (lines := lines_of(file)) is not None:
        site.write(name, "".join(f"{line}\n" for line in lines))
    elif file.format == "binary":
        site.write(name, b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"".join(map(binary_row, file.rows))
                   + b"\xff\xff")
    else:
        subprocess.run(["pg_haul", "dump", "-q", "--query", query_of(file), "-o", name],
                       env=site.env, cwd=site.folder, check=True)
    return [name, *["--format=text", "--no-header"] * (file.format == "text")]
