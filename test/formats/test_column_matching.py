"""Every format's fields find their columns as a CSV header's do, and none is lost in silence."""

import csv
import io
import json

import pytest

USAGE, DATA, REJECTS, REFUSED = 2, 4, 5, 7
FORMATS = ["csv", "jsonl", "parquet", "arrow"]
each_format = pytest.mark.parametrize("name", FORMATS)

# More than is read before a load starts.
LONG = 40000


@pytest.fixture
def conn(server, database):
    with server.connect(database) as connection:
        connection.execute("CREATE TABLE t (id int PRIMARY KEY, unit_price int, note text)")
        yield connection


@pytest.fixture
def load(server, database, conn, folder):
    def run(path, *options, status=0, **keywords):
        result = server.run("pg_haul", "load", "-q", "--json", "-t", "t", path, *options,
                            dbname=database, check=False, **keywords)
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout)
    return run


@pytest.fixture
def save(request, folder):
    """save(format, rows) writes a list of dictionaries with another library than ours."""
    def write(name, rows):
        path = folder / f"f.{name}"
        if name == "csv":
            text = io.StringIO()
            writer = csv.DictWriter(text, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
            path.write_text(text.getvalue())
        elif name == "jsonl":
            path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
        else:
            request.getfixturevalue("peer")("""
                import pyarrow.feather
                write = pq.write_table if name == "parquet" else pa.feather.write_feather
                write(pa.Table.from_pylist(rows), path)""", name=name, rows=rows, path=str(path))
        return path
    return write


def table(conn):
    return conn.execute("TABLE t ORDER BY 1").fetchall()


@each_format
def test_names_match_whatever_their_case_and_punctuation(conn, load, save, name):
    conn.execute('ALTER TABLE t RENAME note TO "größe"')
    summary = load(save(name, [{"GRÖßE": "x", "Unit Price": 7, " I.D ": 1}]))
    assert (table(conn), summary["warnings"]) == ([(1, 7, "x")], [])


@each_format
@pytest.mark.parametrize("columns, expected", [
    ("id,cost=Unit-Price", (1, 7, None)), ("COST=id,id=unit_price", (7, 1, None)),
    ("id,cost=-,note", (1, None, "x")), ("id", (1, None, None))])
def test_columns_picks_and_renames(conn, load, save, name, columns, expected):
    summary = load(save(name, [{"id": 1, "cost": 7, "note": "x"}]), "--columns", columns)
    assert (table(conn), summary["warnings"]) == ([expected], [])


@each_format
def test_columns_may_only_skip(conn, load, save, name):
    summary = load(save(name, [{"ID": 1, "extra": 0, "unit_price": 7, "note": "x"}]),
                   "--columns", "extra=-,note=-")
    assert (table(conn), summary["warnings"]) == ([(1, 7, None)], [])


@each_format
@pytest.mark.parametrize("columns, culprit", [
    ("id,prize=unit_price", "prize"), ("id,note", "note"), ("id,unit_price=cost", "cost"),
    ("nothing=-", "nothing"), ("id,id", "twice"), ("note,id,unit_price", "note")])
def test_a_name_in_columns_that_is_not_there_is_a_usage_error(conn, load, save, name, columns,
                                                              culprit):
    path = save(name, [{"id": 1, "unit_price": 7, "other": 0}])
    assert culprit in load(path, "--columns", columns, status=USAGE)["error"]
    assert table(conn) == []


@each_format
def test_a_column_that_the_file_lacks_is_a_warning(conn, load, save, name):
    conn.execute("ALTER TABLE t ADD n serial, ADD status text DEFAULT 'new'")
    path = save(name, [{"id": 1, "unit_price": 7}])
    load(path, "--fail-on-warning", status=REFUSED)
    assert table(conn) == []
    [warning] = load(path)["warnings"]
    assert '"note", "status"' in warning and '"n"' not in warning


@each_format
def test_a_field_without_a_column_is_an_error_or_a_warning(conn, load, save, name):
    path = save(name, [{"id": 1, "unit_price": 7, "note": "x", "extra": 0}])
    if name in ("csv", "jsonl"):
        error = load(path, status=DATA)["error"]
        assert '"extra"' in error and "--columns" in error and "COPY" not in error
    if name != "csv":
        ignoring = ["--format-option", "unknown_keys=ignore"] if name == "jsonl" else []
        [warning] = load(path, *ignoring)["warnings"]
        assert '"extra"' in warning and table(conn) == [(1, 7, "x")]


@each_format
def test_two_fields_for_one_column_must_be_chosen_between(conn, load, save, name):
    path = save(name, [{"id": 1, "Unit Price": 7, "UNITPRICE": 8, "note": "x"}])
    assert '"unit_price"' in load(path, status=DATA)["error"]
    load(path, "--columns", "Unit Price=-")
    assert table(conn) == [(1, 8, "x")]


@pytest.mark.parametrize("name", FORMATS[1:])
@pytest.mark.parametrize("order", [1, -1])
def test_the_exact_name_wins_where_fields_may_be_dropped(conn, load, save, name, order):
    row = dict([("id", 1), ("unit_price", 7), ("Note", "like"), ("note", "exact")][::order])
    ignoring = ["--format-option", "unknown_keys=ignore"] if name == "jsonl" else []
    [warning] = load(save(name, [row]), *ignoring)["warnings"]
    assert '"Note"' in warning and table(conn) == [(1, 7, "exact")]


@each_format
def test_a_generated_column_is_left_out(conn, load, save, name):
    conn.execute("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED")
    path = save(name, [{"id": 1, "Twice": 5, "unit_price": 7, "note": "x"}])
    assert "generated" in load(path, "--columns", "id,twice", status=USAGE)["error"]
    assert (load(path)["warnings"], table(conn)) == ([], [(1, 7, "x", 2)])


@each_format
def test_a_merge_needs_its_key_in_the_file(conn, load, save, name):
    conn.execute("ALTER TABLE t ALTER id ADD GENERATED BY DEFAULT AS IDENTITY")
    path = save(name, [{"unit_price": 7, "note": "x"}])
    assert 'lacks column "id"' in load(path, "--on-conflict", "update", status=DATA)["error"]
    assert table(conn) == []


@each_format
def test_a_field_with_a_system_columns_name_can_be_renamed(conn, load, save, name):
    load(save(name, [{"id": 1, "xmin": 7}]), "--columns", "id,xmin=unit_price")
    assert table(conn) == [(1, 7, None)]


def test_a_column_that_another_servers_table_lacks_is_a_warning(conn, load, server, database):
    conn.execute("CREATE TABLE source AS SELECT 1 AS id, 7 AS unit_price")
    [warning] = load("--from", server.dsn(database), "--from-table", "source")["warnings"]
    assert '"note"' in warning and table(conn) == [(1, 7, None)]


def test_a_type_that_cannot_be_loaded_does_not_matter_in_a_field_that_is_not(conn, load, peer,
                                                                             folder):
    peer("""
        import pyarrow.feather
        union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
        pa.feather.write_feather(pa.table({"id": [1], "odd": union}), path)""",
         path=str(folder / "f.arrow"))
    load(folder / "f.arrow", "--columns", "id")
    assert table(conn) == [(1, None, None)]


@pytest.mark.parametrize("piped", [False, True])
def test_keys_that_first_appear_late_are_matched_too(conn, load, save, piped):
    rows = [{"id": i} for i in range(LONG)] + [{"ID": LONG, "Unit Price": 7, "remark": "x"}]
    path = save("jsonl", rows)
    source = {"path": "-", "input": path.read_text()} if piped else {"path": path}

    def run(*options, **keywords):
        return load(source["path"], "--truncate", *options, input=source.get("input"), **keywords)

    assert f"line {LONG + 1}" in run(status=DATA)["error"]
    dropped, unfilled = run("--format-option", "unknown_keys=ignore")["warnings"]
    assert '"remark"' in dropped and '"note"' in unfilled and table(conn)[-1] == (LONG, 7, None)
    assert run("--columns", "id,remark=note")["warnings"] == []
    assert table(conn)[-1] == (LONG, None, "x")


def test_lines_may_spell_a_key_each_in_its_own_way(conn, load, save):
    spellings = ["unit_price", "Unit Price", "UNITPRICE"]
    load(save("jsonl", [{"id": i, spellings[i % 3]: i, "note": "x"} for i in range(30)]))
    assert table(conn) == [(i, i, "x") for i in range(30)]


def test_more_keys_than_are_remembered_are_still_told_apart(conn, load, save):
    rows = [{f"k{i}": 0, "id": i} for i in range(5000)] + [{"ID": 5000, "NOTE": "x"}]
    summary = load(save("jsonl", rows), "--format-option", "unknown_keys=ignore")
    assert '"k0"' in summary["warnings"][0] and table(conn)[-1] == (5000, None, "x")


def test_a_whole_line_has_no_keys_to_match(conn, load, save):
    conn.execute("DROP TABLE t; CREATE TABLE t (n serial, doc jsonb)")
    summary = load(save("jsonl", [{"a": 1}]), "--columns", "doc", "--format-option", "whole_line")
    assert (table(conn), summary["warnings"]) == ([(1, {"a": 1})], [])


def test_json_numbers_with_a_fraction_of_zeros_are_integers(conn, load):
    load("-", input='{"id": 1.0, "unit_price": -120.000, "note": 1.0}')
    assert table(conn) == [(1, -120, "1.0")]
    for value, options in [("2.50", []), ('"2.000"', []), ("2.0e10", []), ("2.0", ["--strict"])]:
        load("-", *options, input='{"id": %s}' % value, status=DATA)


def test_escaped_nuls_are_stripped_only_on_request(conn, load):
    conn.execute("ALTER TABLE t ADD doc jsonb")
    line = json.dumps({"id": 1, "note": "x\0y\\u0000\\\0", "doc": {"a": ["\0b"]}})
    assert "--strip-nul" in load("-", input=line, status=DATA)["error"]
    load("-", "--strip-nul", input=line)
    assert table(conn) == [(1, None, "xy\\u0000\\", {"a": ["b"]})]
