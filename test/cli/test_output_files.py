"""Where dump and --rejects write: what a name promises, and what a shell's > would do with it."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from sites import DATA, FAILED, REJECTS, USAGE

pytestmark = pytest.mark.any_major

ONE = ["dump", "--query", "SELECT 1 AS a"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="giving a file away takes root")


def nobody():
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)


@pytest.mark.parametrize("name", ["x.ods", "x.XLS", "x.xml", "x.xml.gz", "x.zip", "x.csv.xz",
                                  "x.csv.bz2", "x.tar.gz", "x.tgz", "x.csv.gz.zst", "x.avro"])
def test_a_name_that_promises_another_format_is_refused(desk, name):
    assert name in desk.run(*ONE, "-o", name, status=USAGE).said
    assert desk.site.files() == []


@pytest.mark.parametrize("name, options, warns", [
    ("x.dat", [], False), ("x.json", ["--format", "jsonl"], False),
    ("x.txt", ["--format", "csv"], False), ("x.csv.gz", ["--compress", "gzip"], False),
    ("x.csv", ["--format", "jsonl"], True), ("x.csv.gz", ["--compress", "none"], True),
    ("x.csv", ["--compress", "zstd"], True)])
def test_an_option_that_contradicts_the_name_is_obeyed_with_a_warning(desk, name, options, warns):
    summary = json.loads(desk.run(*ONE, "-o", name, "--json", *options).stdout)
    assert (desk.site.files(), bool(summary["warnings"])) == ([name], warns)


def test_links_stay_links_and_lead_to_the_new_rows(desk):
    (desk.folder / "sub").mkdir()
    (desk.folder / "sub/near").symlink_to("target")
    (desk.folder / "far").symlink_to("sub/near")
    desk.run(*ONE, "-o", "far")
    assert desk.site.read("sub/target") == "a\n1\n"
    os.link(desk.folder / "sub/target", desk.folder / "hard")
    desk.run(*ONE, "--no-header", "-o", "far")
    assert (desk.folder / "far").is_symlink() and (desk.folder / "sub/near").is_symlink()
    assert desk.site.read("sub/target") == desk.site.read("hard") == "1\n"
    desk.run("dump", "--query", "SELECT 1 / 0", "-o", "far", status=DATA)
    assert desk.site.read("hard") == "1\n"
    (desk.folder / "loop").symlink_to("loop")
    desk.run(*ONE, "-o", "loop", status=FAILED)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_name_for_standard_output_is_standard_output(desk, deleted):
    (desk.folder / "out").symlink_to("/proc/self/fd/1")
    with desk.save("earlier\n", "all").open("a+") as file:
        if deleted:
            os.unlink(file.name)
        said = subprocess.run([desk.command, *ONE, "--json", "-o", "out"], env=desk.env, check=True,
                              cwd=desk.folder, stdout=file, stderr=subprocess.PIPE).stderr
        file.seek(0)
        assert file.read() == "earlier\na\n1\n"
    assert json.loads(said)["rows"] == 1 and (desk.folder / "out").is_symlink()


@as_root
def test_an_older_file_keeps_its_owner_and_mode(desk):
    old = desk.save("old")
    os.chown(old, 65534, 65533)
    old.chmod(0o640)
    desk.run(*ONE, "-o", old)
    now = old.stat()
    assert (now.st_uid, now.st_gid, now.st_mode & 0o777, old.read_text()) == (
        65534, 65533, 0o640, "a\n1\n")


def test_an_older_file_keeps_its_attributes(desk):
    old = desk.save("old")
    try:
        os.setxattr(old, "user.note", b"kept")
    except OSError:
        pytest.skip("the file system has no extended attributes")
    desk.run(*ONE, "-o", old)
    assert (os.getxattr(old, "user.note"), old.read_text()) == (b"kept", "a\n1\n")


@as_root
@pytest.mark.parametrize("folder_mode, mode, status, content", [
    (0o777, 0o666, 0, "a\n1\n"), (0o755, 0o666, 0, "a\n1\n"),
    (0o777, 0o644, FAILED, "an old file")])
def test_the_right_to_the_file_counts_and_not_that_to_its_folder(desk, folder_mode, mode, status,
                                                                 content):
    old = desk.save("an old file", "sub/t.csv")
    old.chmod(mode)
    old.parent.chmod(folder_mode)
    desk.run(*ONE, "-o", old, status=status, preexec_fn=nobody)
    assert (old.stat().st_uid, old.read_text(), list(old.parent.iterdir())) == (0, content, [old])


@pytest.mark.parametrize("options", [[], ["--commit-every", "1"]])
@pytest.mark.parametrize("rows, status, saved", [("1\nx\n2\ny\n", REJECTS, "a\nx\ny\n"),
                                                 ("1\n2\n", 0, "")])
def test_rejects_go_through_a_fifo(desk, options, rows, status, saved):
    desk.conn.execute("CREATE TABLE t (a int)")
    os.mkfifo(desk.folder / "fifo")
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(desk.site.read, "fifo")
        desk.load("a\n" + rows, "--rejects", "fifo", *options, status=status)
        assert reading.result(60) == saved
    assert desk.rows() == [("1",), ("2",)]


def test_rejects_to_a_descriptor_have_their_reasons_on_standard_error(desk):
    desk.conn.execute("CREATE TABLE t (a int)")
    (desk.folder / "out").symlink_to("/proc/self/fd/1")
    result = desk.load("a\n1\nx\n", "-q", "--rejects", "out", status=REJECTS)
    assert result.stdout == b"a\nx\n" and "line 3" in result.said
    assert desk.site.files() == ["out", "t.csv"]


@pytest.mark.parametrize("name", ["bad.csv.gz", "bad.xlsx", "bad.parquet"])
def test_rejects_are_not_given_a_name_that_they_would_belie(desk, name):
    desk.conn.execute("CREATE TABLE t (a int)")
    desk.refuse("a\n1\nx\n", "--rejects", name, saying=[name], status=USAGE)
