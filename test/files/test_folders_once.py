"""How --once and --resume know the files of nested folders and of archives."""

import hashlib
import json

import pytest

from packing import csv, ids, make_table, pack, plant

pytestmark = pytest.mark.any_major


def once(desk, *arguments, status=0):
    return json.loads(desk.run("load", *arguments, "-t", "t", "--once", "--json",
                               status=status).stdout)


def recorded(desk):
    return sorted(name for name, in desk.rows("SELECT file_name FROM pg_haul_loads"))


def record_as_version_1(desk, name, content, line, complete=True):
    """Makes the table of docs/nightly.md, with a file that is known without its folder."""
    desk.conn.execute(
        "CREATE TABLE pg_haul_loads (table_name text, file_name text, version integer NOT NULL,"
        " sha256 text NOT NULL, line bigint NOT NULL, complete boolean NOT NULL, rejects text,"
        " recorded_at timestamptz NOT NULL, PRIMARY KEY (table_name, file_name))")
    desk.conn.execute("INSERT INTO pg_haul_loads VALUES ('t', %s, 1, %s, %s, %s, NULL, now())",
                      [name, hashlib.sha256(content).hexdigest(), line, complete])


def test_partitions_with_equal_bytes_both_load_however_they_are_reached(desk):
    desk.conn.execute("CREATE TABLE t (id int, word text, day int)")
    plant(desk, {"day=1/a.csv": csv(1)})
    once(desk, "in", "--recursive")
    plant(desk, {"day=2/a.csv": csv(1), "day=3/a.csv": csv(1)})
    once(desk, "in/day=2", "--recursive")
    once(desk, "in/**/*.csv")
    (desk.folder / "in").rename(desk.folder / "moved")
    assert once(desk, "moved", "--recursive")["files_loaded_before"] == 3
    assert once(desk, "moved/day=2/a.csv")["files_loaded_before"] == 1
    assert ids(desk) == [1, 1, 1]
    assert recorded(desk) == ["day=1/a.csv", "day=2/a.csv", "day=3/a.csv"]


def test_a_record_without_a_folder_counts_for_the_file_with_its_hash(desk):
    make_table(desk)
    record_as_version_1(desk, "a.csv", csv(2), 2)
    plant(desk, {"x/a.csv": csv(1), "y/a.csv": csv(2)})
    assert once(desk, "in/y")["files_loaded_before"] == 1
    assert once(desk, "in", "--recursive")["files_loaded_before"] == 1
    assert (ids(desk), recorded(desk)) == ([1], ["x/a.csv", "y/a.csv"])
    plant(desk, {"w/a.csv": csv(2)})
    once(desk, "in", "--recursive", "--fail-on-warning")
    assert ids(desk) == [1, 2]


def test_a_record_counts_for_one_file_only(desk):
    make_table(desk)
    record_as_version_1(desk, "a.csv", csv(1), 2)
    plant(desk, {"x/a.csv": csv(1), "y/a.csv": csv(1)})
    warning, = once(desk, "in", "--recursive")["warnings"]
    assert "in/x/a.csv" in warning and "in/y/a.csv" in warning and ids(desk) == [1]


def test_a_record_stays_with_the_file_of_its_very_name(desk):
    make_table(desk)
    record_as_version_1(desk, "z.csv", csv(1), 2)
    plant(desk, {"x/z.csv": csv(1), "z.csv": csv(1)})
    once(desk, "in", "--recursive", "--fail-on-warning")
    assert (ids(desk), recorded(desk)) == ([1], ["x/z.csv", "z.csv"])


def test_a_record_stays_with_its_file_when_that_is_not_asked_for(desk):
    make_table(desk)
    record_as_version_1(desk, "z.csv", csv(1), 2)
    plant(desk, {"x/z.csv": csv(1), "z.csv": csv(1)})
    once(desk, "in/*/z.csv", "--fail-on-warning")
    assert (ids(desk), recorded(desk)) == ([1], ["x/z.csv", "z.csv"])


def test_a_changed_file_is_noticed_however_it_is_reached(desk):
    make_table(desk)
    record_as_version_1(desk, "b.csv", csv(3), 2)
    plant(desk, {"x/a.csv": csv(1)})
    once(desk, "in", "--recursive")
    plant(desk, {"x/a.csv": csv(1, 2)})
    assert "has changed" in once(desk, "in/x", status=7)["error"]
    plant(desk, {"y/b.csv": csv(3, 4)})
    warning, = once(desk, "in/*/b.csv")["warnings"]
    assert "in/y/b.csv is taken to be new" in warning


def test_a_file_is_known_however_its_path_is_spelled(desk):
    make_table(desk)
    plant(desk, {"x/a.csv": csv(1)})
    once(desk, "..//" + desk.folder.name + "/in", "--recursive")
    for argument in ["in/x//a.csv", "in/x/.", "./in/x/./a.csv"]:
        assert once(desk, argument)["files_loaded_before"] == 1
    (desk.folder / "b.csv").write_bytes(csv(2))
    once(desk, f"../[{desk.folder.name[0]}]{desk.folder.name[1:]}/b.csv")
    assert once(desk, "b.csv")["files_loaded_before"] == 1
    assert ids(desk) == [1, 2]


def test_a_partly_loaded_file_is_resumed_under_its_longer_name(desk):
    make_table(desk)
    record_as_version_1(desk, "a.csv", csv(1, 2, 3), 3, complete=False)
    plant(desk, {"x/a.csv": csv(1, 2, 3)})
    desk.run("load", "in/**/*.csv", "-t", "t", "--resume")
    assert (ids(desk), recorded(desk)) == ([3], ["x/a.csv"])


def test_members_are_known_with_their_archive(desk):
    plant(desk, {"jan.zip": pack("zip", {"a.csv": csv(1)})})
    once(desk, "in/jan.zip", "--create")
    plant(desk, {"feb.tar.gz": pack("tar.gz", {"a.csv": csv(1)})})
    assert once(desk, "in")["files_loaded_before"] == 1
    assert once(desk, "in/feb.tar.gz/a.csv")["files_loaded_before"] == 1
    assert (ids(desk), recorded(desk)) == ([1, 1], ["feb.tar.gz/a.csv", "jan.zip/a.csv"])
    plant(desk, {"jan.zip": pack("zip", {"a.csv": csv(2)})})
    assert "has changed" in once(desk, "in", status=7)["error"]


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.xz"])
def test_a_load_resumes_within_an_archive(desk, kind):
    desk.conn.execute("CREATE TABLE t (id int CONSTRAINT stop CHECK (id <> 7), word text)")
    content = pack(kind, {"a.csv": csv(1, 2, 3), "b.csv": csv(4, 5, 6, 7, 8)})
    desk.load(content, "--commit-every", "2", "--resume", name=f"in.{kind}", status=4)
    assert ids(desk) == [1, 2, 3, 4, 5, 6]
    desk.conn.execute("ALTER TABLE t DROP CONSTRAINT stop")
    desk.load(content, "--commit-every", "2", "--resume", name=f"in.{kind}")
    assert ids(desk) == list(range(1, 9))


def test_an_empty_folder_on_the_first_night_is_no_fault(desk):
    (desk.folder / "in").mkdir()
    assert once(desk, "in", "--create-if-missing")["loaded"] == 0
    once(desk, "in", "--create-if-missing", "--min-files", "1", status=7)
    assert desk.rows("SELECT to_regclass('t')") == [(None,)]
    plant(desk, {"a.csv": csv(1)})
    once(desk, "in", "--create-if-missing")
    assert ids(desk) == [1]
