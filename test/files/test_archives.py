"""Archives are folders, and xz and bzip2 are compressions, as docs/folders.md says."""

import io
import json
import lzma
import os
import random
import resource
import struct
import subprocess
import tarfile
import threading
import zipfile
import zlib

import pytest

from packing import COMPRESSORS, csv, ids, make_table, pack, plant, tar_of, zip_of

KINDS = ["zip", "tar", "tar.gz", "tar.xz", "tar.bz2", "tar.zst", "tar.lz4"]
THREE = {"c.csv": csv(5), "a.csv": csv(1, 2), "b.csv.gz": COMPRESSORS["gz"](csv(3, 4))}
DATA = 4


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def refuse(desk, content, name, *saying, **options):
    desk.refuse(content, name=name, saying=saying, **options)


# ---- An archive is a folder ----

@pytest.mark.parametrize("kind", KINDS)
def test_the_members_are_loaded_in_order_of_name(desk, kind):
    desk.load(pack(kind, THREE), "--create", "--fail-on-warning", name=f"in.{kind}")
    assert desk.rows() == [(str(i), f"w{i}") for i in range(1, 6)]
    assert desk.site.files() == [f"in.{kind}"]


def test_content_outranks_the_name(desk):
    make_table(desk)
    desk.load(pack("tar.gz", {"a.csv": csv(1)}), name="download")
    desk.load(zip_of({"a.csv": csv(2)}), name="is_a_zip.tar")
    desk.load(csv(3), name="plain.zip")
    assert ids(desk) == [1, 2, 3]


def test_an_archive_of_one_file_names_the_table(desk):
    members = {"out/": b"", "out/other.csv": csv(1), "out/.DS_Store": b"\0",
               "__MACOSX/out/._other.csv": b"\0\5\26\7", "out/._other.csv": b"\0\5\26\7"}
    said = desk.run("load", desk.save(zip_of(members), "Orders.csv.zip"), "--create",
                    "--fail-on-warning").said
    assert ids(desk, "orders") == [1]
    assert all(name in said for name in ("__MACOSX", "._other.csv", ".DS_Store"))
    assert "--tables" in desk.run("load", desk.save(zip_of(THREE), "t.zip"), status=2).said


def test_a_path_or_a_glob_leads_into_archives(desk):
    make_table(desk)
    inner = zip_of({"x/a.csv": csv(1), "x/b.csv": csv(2), "x/b.txt": csv(3), "y.csv": csv(4)})
    desk.save(pack("tar.gz", {"./d/in.zip": inner, "/top.csv": csv(5)}), "out.tgz")
    desk.run("load", "out.tgz/d/in.zip/x/*.csv", "out.tgz/top.csv", "-t", "t")
    assert ids(desk) == [1, 2, 5]
    assert "No such file" in desk.run("load", "out.tgz/d/a.csv", "-t", "t", status=1).said
    assert "folder within" in desk.run("load", "out.tgz", "-t", "t", "--truncate").said
    assert ids(desk) == [5]
    desk.run("load", "out.tgz", "-t", "t", "--truncate", "--recursive", "--fail-on-warning")
    assert ids(desk) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_tables_come_from_an_archive(desk, kind):
    desk.save(pack(kind, {"export/a.csv.xz": COMPRESSORS["xz"](csv(1)), "export/b/1.csv": csv(2),
                          "export/b/2.csv": csv(3), "export/c.csv.zip": zip_of({"x.csv": csv(4)})}),
              f"in.{kind}")
    desk.run("load", f"in.{kind}", "--tables", "--create")
    assert [ids(desk, table) for table in "abc"] == [[1], [2, 3], [4]]


def test_sniff_reads_members_and_names_the_compression(desk):
    found = desk.sniff(zip_of({"a.csv.bz2": COMPRESSORS["bz2"](csv(1))}), name="orders.zip")
    assert (found["compression"], found["header"]) == ("bzip2", True)
    assert found["create_table"].startswith('CREATE TABLE "orders"')


def test_rejects_name_the_member_and_cannot_replace_the_archive(desk):
    make_table(desk)
    content = zip_of({"a.csv": csv(1), "b.csv": csv(2, "x", 3)})
    desk.load(content, "--rejects", "bad.csv", name="in.zip", status=5)
    assert (ids(desk), desk.site.read("bad.csv")) == ([1, 2, 3], csv("x").decode())
    assert "in.zip/b.csv" in desk.site.read("bad.csv.reasons")
    for name in ("in.zip", "in.zip/b.csv"):
        assert "both" in desk.run("load", name, "-t", "t", "--rejects", "in.zip", status=2).said


def test_a_large_member_of_a_zip_needs_no_temporary_file_and_has_its_checksum_compared(desk):
    """It also compresses about as far as deflate can."""
    desk.env["TMPDIR"] = "/nonexistent"
    content = zip_of({"a.csv": b"id,word\n" + (b"1," + b"a" * 5000 + b"\n") * 1000})
    checksum = content[14:18]
    desk.load(content, "--create", name="in.zip")
    desk.load(content.replace(checksum, flipped(checksum, 0)), name="in.zip", status=DATA)
    assert desk.rows("SELECT count(*), min(length(word)) FROM t") == [("1000", "5000")]


@pytest.mark.usefixtures("arrow_helper")
@pytest.mark.parametrize("kind, rows", [("zip", 10), ("zip", 1100), ("tar", 10), ("tar.gz", 10)])
def test_parquet_is_read_within_an_archive(desk, kind, rows):
    """A zip's only member is read in place if it has more than 4 MB."""
    desk.conn.execute("CREATE TABLE source AS SELECT id, (SELECT string_agg(uuid_send("
                      "gen_random_uuid()), '') FROM generate_series(id, id + 255)) AS noise"
                      f" FROM generate_series(1, {rows}) id")
    desk.run("dump", "-t", "source", "-o", "a.parquet")
    content = (desk.folder / "a.parquet").read_bytes()
    assert content.startswith(b"PAR1") and (len(content) > 4 << 20) == (rows > 10)
    desk.load(pack(kind, {"a.parquet": content}), "--create", "--once", name=f"in.{kind}")
    assert len(ids(desk)) == rows and desk.rows("TABLE source EXCEPT TABLE t") == []


def test_a_large_zip_within_a_zip_is_read_out_of_order(desk):
    make_table(desk)
    inner = zip_of({"a.csv": csv(1), ".padding": bytes(5 << 20), "b.csv": csv(2)},
                   zipfile.ZIP_STORED)
    desk.load(zip_of({"inner.zip": inner}), name="in.zip")
    assert ids(desk) == [1, 2]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_zip_that_was_written_to_a_pipe_loads(desk, method):
    class Pipe(io.BytesIO):
        def tell(self):
            raise OSError

    with zipfile.ZipFile(packed := Pipe(), "w", method) as archive:
        archive.comment = b"a comment"
        with archive.open("a.csv", "w", force_zip64=True) as member:
            member.write(csv(1, 2))
    desk.load(packed.getvalue(), "--create", name="in.zip")
    assert ids(desk) == [1, 2]


def test_zip64_loads(desk, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    content = zip_of(THREE)
    assert b"PK\6\7" in content
    desk.load(content, "--create", name="in.zip")
    assert ids(desk) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_many_members_do_not_have_the_archive_read_again_for_each(desk, kind):
    """The kernel counts the bytes that a shell and its finished children have read."""
    pick = random.Random(0)
    members = {f"{i:03}.csv": f"id,word\n{i},x{pick.randbytes(8000).hex()}\n".encode()
               for i in reversed(range(200))}
    size = desk.save(pack(kind, members), f"in.{kind}").stat().st_size
    printed = subprocess.check_output(
        ["sh", "-ec", f'"$0" load in.{kind} -t t --create --once -q; cat /proc/$$/io',
         desk.command], cwd=desk.folder, env=desk.env, text=True)
    assert ids(desk) == list(range(200))
    assert int(printed.split()[1]) < 15 * size


def test_many_archives_need_few_descriptors(desk):
    make_table(desk)
    plant(desk, {f"{i}.{kind}": pack(kind, {"a.csv": csv(i)})
                 for i, kind in enumerate(["zip", "tar", "tar.gz"] * 20)})
    desk.run("load", "in", "-t", "t", "--once",
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24)))
    assert ids(desk) == list(range(60))


# ---- Odd members ----

def test_a_hard_link_is_loaded_and_a_symbolic_link_is_a_warning(desk):
    make_table(desk)
    desk.save(csv(9), "outside.csv")
    content = tar_of([("a.csv", csv(1)), ("a.csv", (tarfile.LNKTYPE, "a.csv")),
                      ("b.csv", (tarfile.LNKTYPE, "./a.csv")),
                      ("c.csv", (tarfile.SYMTYPE, "outside.csv"))])
    assert "in.tar/c.csv" in desk.warnings(content, name="in.tar")
    assert "not a plain file" in desk.run("load", "in.tar/c.csv", "-t", "t", status=DATA).said
    assert ids(desk) == [1, 1]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_names_that_mean_two_things_or_lead_outside_are_refused(desk, kind):
    make_table(desk)
    for names, saying in [(["a.csv", "b.csv", "./a.csv"], 'two members named "a.csv"'),
                          (["a", "a.csv", "a/b.csv"], 'two members named "a"'),
                          (["x/../../a.csv"], '".."'), (["a" * 1025], "1024 bytes")]:
        refuse(desk, pack(kind, [(name, csv(1)) for name in names]), f"in.{kind}", saying)


def test_an_encrypted_member_is_refused(desk):
    make_table(desk)
    content = bytearray(zip_of({"a.csv": csv(*range(20))}))
    content[6] |= 1
    content[content.index(b"PK\1\2") + 8] |= 1
    refuse(desk, bytes(content), "in.zip", '"a.csv" is encrypted')


@pytest.mark.parametrize("name, content", [
    ("in.zip", zip_of({"Müller.csv": csv(1)})),
    ("in.zip", zip_of({"M_ller.csv": csv(1)}).replace(b"M_ller", "Müller".encode("cp437"))),
    ("in.tar", tar_of({"Müller.csv": csv(1)})),
    ("in.tar", tar_of({"Müller.csv": csv(1)}, format=tarfile.GNU_FORMAT, encoding="latin1")),
], ids=["zip", "zip-cp437", "pax", "tar-latin1"])
def test_names_become_utf8_in_any_locale(desk, name, content):
    desk.env["LC_ALL"] = "C"
    desk.load(content, "--create", "--once", name=name)
    assert desk.rows("SELECT file_name FROM pg_haul_loads") == [(f"{name}/Müller.csv",)]


def test_an_empty_archive_is_a_warning(desk):
    make_table(desk)
    assert "no file to load" in desk.warnings(zip_of({}), name="in.zip")
    assert "no file to load" in desk.warnings(pack("tar.gz", {}), name="in.tgz")


# ---- Damage ----

@pytest.mark.parametrize("kind", KINDS)
def test_a_cut_archive_fails(desk, kind):
    make_table(desk)
    content = pack(kind, THREE)
    for length in [0, 3, 40] + ([512, 520, 1024, 1100, 3072] if kind == "tar"
                                else [len(content) // 2, len(content) - 1]):
        refuse(desk, content[:length], f"in.{kind}", "cut short" if length < 40 else f"in.{kind}")


PLAIN_ZIP = zip_of({"a.csv": csv(1), "b.csv": csv(2)}, zipfile.ZIP_STORED)
PLAIN_TAR = tar_of({"a.csv": csv(1), "b.csv": csv(2)})
DAMAGED = {
    "checksum.zip": flipped(PLAIN_ZIP, PLAIN_ZIP.index(b"w2") + 1),
    "appended.zip": PLAIN_ZIP + zip_of({"c.csv": csv(3)}),
    "cut_after_an_inner.zip": zip_of({"a.zip": PLAIN_ZIP}, zipfile.ZIP_STORED)[:-73],
    "overlapping.zip": PLAIN_ZIP[:-31] + bytes(4) + PLAIN_ZIP[-27:],
    "first_header.tar": flipped(PLAIN_TAR, 0),
    "second_header.tar": flipped(PLAIN_TAR, 1024),
    "zeroed_header.tar": PLAIN_TAR[:1024] + bytes(512) + PLAIN_TAR[1536:],
    "appended.tar": PLAIN_TAR + PLAIN_TAR,
    "checksum.tar.gz": flipped(COMPRESSORS["gz"](PLAIN_TAR + bytes(1 << 20)), -6),
    "cut_before_compression.tar.gz": COMPRESSORS["gz"](PLAIN_TAR[:1024]),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_archive_fails(desk, name):
    make_table(desk)
    refuse(desk, DAMAGED[name], name, "corrupt" if name == "checksum.tar.gz" else "damaged")


# ---- xz and bzip2 ----

@pytest.mark.parametrize("suffix", ["xz", "bz2"])
def test_streams_of_xz_and_bzip2_load_without_any_other_program(desk, suffix):
    desk.env["PATH"] = "/nonexistent"
    compress = COMPRESSORS[suffix]
    content = compress(csv(*range(30000))) + compress(b"") + compress(b"30000,last\n")
    desk.run("load", desk.save(content, f"t.csv.{suffix}"), "--create")
    assert ids(desk) == list(range(30001))
    desk.run("load", "-", "-t", "t", "--truncate", input=content)
    assert ids(desk) == list(range(30001))


@pytest.mark.parametrize("suffix", ["xz", "bz2"])
def test_a_damaged_stream_of_xz_or_bzip2_fails(desk, suffix):
    make_table(desk)
    first, second = COMPRESSORS[suffix](csv(*range(500))), COMPRESSORS[suffix](b"7,w\n")
    for content in (first[:5], first[:-1], flipped(first, len(first) // 2), flipped(first, -3),
                    first + flipped(second, 0), first + second[:6]):
        refuse(desk, content, f"t.csv.{suffix}", "damaged or cut short")


# ---- Pipes ----

@pytest.mark.parametrize("kind", ["zip", "tar.gz", "tar.xz"])
def test_an_archive_on_standard_input_gets_advice(desk, kind):
    make_table(desk)
    said = desk.run("load", "-", "-t", "t", input=pack(kind, THREE), status=DATA).said
    assert "archive" in said and "Save it under a name" in said and ids(desk) == []


def test_a_pipe_that_is_named_as_an_archive_loads(desk):
    os.mkfifo(pipe := desk.folder / "in.zip")
    threading.Thread(target=pipe.write_bytes, args=[zip_of(THREE)], daemon=True).start()
    summary = json.loads(desk.run("load", "in.zip", "-t", "t", "--create", "--json").stdout)
    assert (ids(desk), summary["files"]) == ([1, 2, 3, 4, 5], 3)


# ---- Limits ----

def refuse_under_caps(desk, content, name, saying):
    """The caps are on memory, on the size of any temporary file, and on processor time."""
    def cap():
        for limit, most in [(resource.RLIMIT_DATA, 200 << 20), (resource.RLIMIT_FSIZE, 1 << 20),
                            (resource.RLIMIT_CPU, 20)]:
            resource.setrlimit(limit, (most, most))

    assert saying in desk.run("sniff", desk.save(content, name), status=DATA, preexec_fn=cap).said


def declaring(size):
    """A zip whose headers give that size to a member of a megabyte."""
    content = zip_of({"a.csv": csv(1) + b"1,w\n" * (1 << 18)})
    return content.replace(content[22:26], struct.pack("<I", size))


def test_an_archive_that_would_expand_too_far_is_refused_by_its_headers(desk):
    refuse_under_caps(desk, declaring(2 << 30), "in.zip", "expands past the limit")
    refuse_under_caps(desk, declaring(100), "in.zip", "damaged")

    member = tarfile.TarInfo("a.csv")
    member.size = 2 << 30
    zeros = COMPRESSORS["bz2"](bytes(1 << 20))
    content = COMPRESSORS["bz2"](member.tobuf()) + zeros * 2049
    refuse_under_caps(desk, content, "in.tar.bz2", "expands past the limit")


def xz_asking_for(power, content):
    """An xz stream whose header asks for a dictionary of 2 ** power bytes."""
    packed = lzma.compress(content, preset=0)
    header = packed[12:16] + bytes([2 * (power - 12)]) + packed[17:20]
    return packed[:12] + header + struct.pack("<I", zlib.crc32(header)) + packed[24:]


def test_a_dictionary_has_a_limit(desk):
    desk.load(xz_asking_for(28, csv(1)), "--create", name="t.csv.xz")
    assert ids(desk) == [1]
    for name, content in [("t.csv.xz", xz_asking_for(31, csv(1))),
                          ("t.csv.xz", COMPRESSORS["xz"](csv(1)) + xz_asking_for(29, b"2,w\n")),
                          ("t.tar.xz", xz_asking_for(29, tar_of(THREE)))]:
        refuse_under_caps(desk, content, name, "dictionary of more than 256 MB")
    content = zip_of({"a.csv": csv(*range(1000))}, zipfile.ZIP_LZMA)
    refuse_under_caps(desk, content.replace(content[22:26], struct.pack("<I", 300 << 20)), "t.zip",
                      "compressed with LZMA")


def test_links_and_inner_archives_count_towards_the_limit(desk):
    links = {f"{i}.csv": (tarfile.LNKTYPE, "a.csv") for i in range(300)}
    refuse_under_caps(desk, pack("tar.gz", {"a.csv": bytes(4 << 20), **links}), "in.tgz", "expands")
    refuse_under_caps(desk, zip_of({f"{i}.zip": declaring(400 << 20) for i in range(3)}), "in.zip",
                      "in.zip: the archive expands")


def test_archives_nest_three_deep(desk):
    content = zip_of({"b.tar.gz": pack("tar.gz", {"c.zip": zip_of({"d.csv": csv(1)})})})
    assert desk.sniff(content, name="a.zip")["file"].endswith("a.zip/b.tar.gz/c.zip/d.csv")
    refuse_under_caps(desk, zip_of({"a.zip": content}), "in.zip", "nested more than 3 deep")


def test_a_zip_with_a_vast_directory_is_refused_before_that_is_read(desk):
    content = zip_of({"a.csv": b""})
    start = content.index(b"PK\1\2")
    directory = content[start:-22] * 700000
    end = content[-22:-10] + struct.pack("<I", len(directory)) + content[-6:]
    refuse_under_caps(desk, content[:start] + directory + end, "in.zip", "more than 32 MB")


def test_an_archive_of_too_many_members_is_refused(desk):
    headers = COMPRESSORS["gz"](tarfile.TarInfo("a.csv").tobuf() * 1000)
    refuse_under_caps(desk, headers * 201, "in.tar.gz", "more than 200000 members")
