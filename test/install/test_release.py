"""What a release says about itself is the same in every file that says it."""

import json
import re
import shutil
import subprocess
import tarfile

import pytest

from harness import ROOT, make

pytestmark = pytest.mark.any_major

META = json.loads((ROOT / "META.json").read_text())


def stated(file, pattern):
    found = re.search(pattern, (ROOT / file).read_text(), re.MULTILINE)
    assert found, f"{file} has nothing like {pattern}"
    return found[1]


def test_the_version_is_the_same_everywhere(command):
    version = META["version"]
    assert re.fullmatch(r"\d+\.\d+\.\d+", version)
    assert META["provides"]["pg_haul"]["version"] == version
    assert stated("debian/changelog", r"\Apg-haul \((.*?)\)") == version
    assert subprocess.check_output([command, "--version"], text=True) == f"pg_haul {version}\n"

    # A release that only fixes faults changes neither the SQL nor the manual page.
    series = version.rpartition(".")[0]
    assert stated("pg_haul.control", r"^default_version = '(.*)'") == series
    assert stated("docs/pg_haul.1", r'^\.TH .*"pg_haul (.*?)"') == series


def test_the_supported_majors_are_the_same_everywhere():
    majors = stated("scripts/lib/setup.sh", r"^MAJORS=\((.*)\)").split()
    assert (ROOT / "debian/pgversions").read_text().split() == majors
    assert META["prereqs"]["runtime"]["requires"]["PostgreSQL"] == (
        f">= {majors[0]}.0.0, < {int(majors[-1]) + 1}.0.0")
    assert stated("src/server/compat/version.h", r'^#error ".*PostgreSQL (.*)"') == (
        f"{majors[0]} to {majors[-1]}")


def test_the_files_that_pgxn_is_told_of_exist():
    provided = META["provides"]["pg_haul"]
    assert (ROOT / provided["file"]).is_file() and (ROOT / provided["docfile"]).is_file()


@pytest.mark.skipif(not (ROOT / ".git").exists() or not shutil.which("git"),
                    reason="make dist needs git and a checkout")
def test_the_archive_has_the_sources_and_nothing_of_who_made_it_or_when(tmp_path):
    make("dist", f"BUILD={tmp_path}")
    archive, = tmp_path.glob("*.gz")
    release = f"pg_haul-{META['version']}"
    assert archive.name == f"{release}.tar.gz"
    assert archive.read_bytes()[3:8] == bytes(5), "gzip's header has a name or a time"

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).splitlines()

    with tarfile.open(archive) as tar:
        files = [member for member in tar if not member.isdir()]
    assert {file.name for file in files} == {
        f"{release}/{name}" for name in git("ls-tree", "-r", "--name-only", "HEAD")
        if not name.startswith(".github/")}
    committed = int(git("log", "-1", "--format=%ct")[-1])
    assert {(file.mtime, file.uid, file.gid) for file in files} == {(committed, 0, 0)}
    assert {file.mode for file in files} == {0o644, 0o755}
