"""Makes archives and trees of files from {name: content}, with Python's own modules."""

import bz2
import gzip
import io
import lzma
import subprocess
import tarfile
import zipfile


def csv(*numbers):
    return ("id,word\n" + "".join(f"{number},w{number}\n" for number in numbers)).encode()


def ids(desk, table="t"):
    return [number for number, in desk.conn.execute(f"SELECT id FROM {table} ORDER BY 1")]


def make_table(desk):
    desk.conn.execute("CREATE TABLE t (id int, word text)")


def pairs_of(members):
    return members.items() if isinstance(members, dict) else members


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, content in pairs_of(members):
            archive.writestr(name, content)
    return packed.getvalue()


def tar_of(members, **options):
    """A content that is a pair (type, target) makes a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", **options) as archive:
        for name, content in pairs_of(members):
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (member.type, member.linkname), content = content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def through(program):
    return lambda data: subprocess.run([program, "-c"], input=data, capture_output=True,
                                       check=True).stdout


COMPRESSORS = {"gz": lambda data: gzip.compress(data, 1), "bz2": bz2.compress,
               "xz": lambda data: lzma.compress(data, preset=0),
               "zst": through("zstd"), "lz4": through("lz4")}


def pack(suffix, members):
    if suffix == "zip":
        return zip_of(members)
    tar = tar_of(members)
    return tar if suffix == "tar" else COMPRESSORS[suffix.removeprefix("tar.")](tar)


def plant(desk, members, under="in"):
    for name, content in members.items():
        path = desk.folder / under / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
