"""Random loads do what a plain model of the manual says: to the table, its neighbours, the files of
rejects and the summary. model_cases.py makes the loads, and model.py is the model."""

import csv
import hashlib
import itertools
import json
from collections import Counter
from dataclasses import replace

import pytest

import model_files
from model import Refusal, names_to_warn_of, predict, predict_before_writer, upserts_by_copy
from model_cases import random_case
from model_schema import FIRST_NUMBER, KINDS, gate_sql, schema_sql
from sites import REFUSED, REJECTS, ROLE, wait_for


@pytest.fixture(scope="module")
def has_arrow(installation):
    return (installation.pkglibdir / "pg_haul" / "pg_haul_arrow").exists()


def create(site, schema):
    """citext is kept off the search path, where a bare = compares it as text."""
    site.admin.execute(f"CREATE SCHEMA IF NOT EXISTS loose; GRANT USAGE ON SCHEMA loose TO {ROLE};"
                       "CREATE EXTENSION IF NOT EXISTS citext SCHEMA loose")
    print(";\n".join(schema_sql(schema)))
    site.sql(";".join(schema_sql(schema)))


def record_as_loaded(site, files):
    """Has the command make the record of loads, and adds the files to that."""
    site.sql("CREATE TABLE earlier (id int)")
    site.load(site.write("earlier.csv", "id\n1\n"), "--once", "--no-analyze")
    for table, name in files:
        digest = hashlib.sha256((site.folder / name).read_bytes()).hexdigest()
        site.conn.execute("INSERT INTO pg_haul_loads (table_name, file_name, version, sha256, line,"
                          " complete, recorded_at) VALUES (%s, %s, 1, %s, 1, true, now())",
                          [table, name, digest])


def waits(site, process):
    """Waits until the load waits for a lock or has ended, and says whether it is the first."""
    # COPY ... ON_CONFLICT gives up its wait after a millisecond, so that one does not count.
    waiting = "wait_event_type = 'Lock' AND strpos(query, 'ON_CONFLICT') = 0"
    wait_for(lambda: process.poll() is not None or site.sessions(waiting),
             "the load to wait or end")
    return process.poll() is None


def run_with_late_rival(site, case, arguments):
    site.sql(";".join([*gate_sql(case.rival.late), "SELECT pg_advisory_lock(1)"]))
    process = site.start(*arguments)
    wait_for(lambda: site.sessions("wait_event = 'PgSleep'"), "the load to reach the gate")
    site.sql(";".join(["BEGIN", *case.rival.sql, *["COMMIT"] * case.rival.brief,
                       "SELECT pg_advisory_unlock(1)"]))
    commits = case.rival.brief or waits(site, process)
    if not case.rival.brief:
        site.sql("COMMIT" if commits else "ROLLBACK")
    return process, case.rival.after if commits else case.schema


def run(site, case):
    """Returns the load's process, and the schema as the other session has left it."""
    arguments = [word for file in case.files for word in model_files.write(site, file)]
    arguments += case.options() + ["--verbose"] * site.extension
    print(*case.files, arguments, case.rival and case.rival.sql, sep="\n")
    if case.recorded:
        record_as_loaded(site, [(case.schema.target, model_files.name_of(file))
                                for file in case.files[:case.recorded]])
    if case.rival is None:
        return site.start(*arguments), case.schema
    if case.rival.late:
        return run_with_late_rival(site, case, arguments)

    statements = ";".join(case.rival.sql)
    site.sql(f"BEGIN; {'LOCK t' if case.rival.between_commits else statements}")
    process = site.start(*arguments)
    if not waits(site, process):
        site.sql("ROLLBACK")
        return process, case.schema
    with site.connect() as queued:
        if case.rival.between_commits:
            queued.pgconn.send_query(statements.encode())
            wait_for(lambda: site.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 2,
                     "the migration to queue behind the load")
        site.sql("COMMIT")
        while queued.pgconn.get_result():
            pass
    return process, case.rival.after


def bag(schema, rows):
    """The rows in no order. Ids from the sequence are all alike, as a load may leave gaps."""
    return Counter(tuple(min(row[name], FIRST_NUMBER) if name == "id"
                         else schema.canonical(name, row[name]) for name in schema.columns)
                   for row in rows)


def stored(site, schema, table):
    rows = site.admin.execute(f"SELECT to_jsonb(t) FROM {table} t").fetchall()
    for row, in rows * schema.has_extras:
        assert (row["size"], row["seen"]) == (row["note"] and len(row["note"]), False)
    return bag(schema, [row for row, in rows])


def own_rows(schema):
    return "ONLY t" if schema.shape == "parent" else "t"


def check_tables(site, case, schema, rows, child, why=""):
    if schema.child:
        def canonical(values):
            return Counter(schema.canonical(schema.child.column, value) for value in values)

        found = canonical(ref for ref, in site.rows("TABLE child"))
        assert found == canonical(child), f"the child{why}"
    if schema.shape == "parent":
        assert stored(site, schema, "heir") == bag(schema, schema.heir_rows), "the heir"
    if site.value("SELECT to_regclass('t_before')"):
        assert stored(site, schema, "t_before") == bag(schema, case.schema.rows), "the old table"
    assert [kind for kind, in site.rows("TABLE kinds ORDER BY 1")] == list(KINDS)
    if not schema.exists:
        keys = site.rows("SELECT pg_get_constraintdef(oid) FROM pg_constraint "
                         "WHERE conrelid = 't'::regclass AND contype = 'p'")
        assert keys == [("PRIMARY KEY (id)",)] * schema.has_primary_key, "the new table's key"
    found = stored(site, schema, own_rows(schema))
    wanted = bag(schema, rows)
    assert found == wanted, f"the table{why}\nextra: {found - wanted}\nmissing: {wanted - found}"


def check_unchanged(site, case, schema, why):
    if schema.exists:
        check_tables(site, case, schema, schema.rows, schema.child and schema.child.values, why)
    else:
        assert site.value("SELECT to_regclass('t')") is None, f"the table{why}"


def check_rejects(site, case, rejected):
    path = site.folder / "rejected.reasons"
    reasons = list(csv.DictReader(path.read_text().splitlines(True))) if path.exists() else []
    print(*reasons, sep="\n")
    names = [model_files.name_of(file) for file in case.files]
    found = []
    for reason in reasons:
        number = names.index(reason["file"]) if len(names) > 1 else 0
        header, line = case.files[number].format == "csv", int(reason["line"])
        found.append((number, line - 1 - header))
        if lines := model_files.lines_of(case.files[number]):
            saved = site.read(reason["saved_in"]).splitlines()
            assert saved[int(reason["saved_row"]) - 1 + header] == lines[line - 1]
    assert sorted(found) == sorted(rejected), "the rejects"


def check_summary(case, summary, result):
    counts, warnings = result.counts, summary.get("warnings", [])
    keys = ["read", "loaded", "rejected", "skipped", *["files", "files_loaded_before"] * case.once]
    keys += ["inserted", "updated", "unchanged"] * (case.merges or "inserted" in summary)
    assert {key: summary[key] for key in keys} == {key: counts[key] for key in keys}, "the summary"
    for words, is_due in (dict.fromkeys(names_to_warn_of(case), True) | result.warnings).items():
        assert any(words in text for text in warnings) == is_due, f"a warning with '{words}'"
    assert summary.get("deleted", 0) == counts["deleted"], "the count of deleted rows"


def check_way(site, case, schema, result, stderr):
    """An upsert goes by COPY ... ON_CONFLICT just when the manual says so."""
    rival, by_copy = case.rival, b"conflict" in stderr.partition(b"the steps of")[2]
    if rival and rival.late and not rival.brief:
        return  # COPY gives way to the merge if it would have to wait for the rival.
    if rival and rival.late and by_copy:
        assert (b"calls a volatile function" in stderr) == (rival.late == "VOLATILE"), "the probe"
    meets_writer = rival and rival.writes and not rival.late
    assert by_copy == (site.extension and not meets_writer
                       and upserts_by_copy(case, schema, result)), "the way"


def check_load(site, case):
    create(site, case.schema)
    process, schema = run(site, case)
    stdout, stderr = process.communicate(timeout=60)
    print(stderr.decode(), stdout.decode())

    try:
        result = predict(case, schema)
    except Refusal as refusal:
        result = refusal
    if isinstance(result, Refusal):
        check_unchanged(site, case, schema, f", which must stay as it was: {result}")
        assert process.returncode in result.statuses, f"the status, given that {result}"
        return
    if process.returncode in result.may_refuse:
        check_unchanged(site, case, schema, " after a refusal")
        return
    if case.rival and case.rival.between_commits and process.returncode == REFUSED:
        first = predict(case, schema, min(case.commit_every, len(case.files[0].rows)))
        assert b"unit_price" in stderr
        check_tables(site, case, schema, first.rows, first.child)
        return

    assert process.returncode in (0, REJECTS), json.loads(stdout)["error"]
    if case.rival and case.rival.brief and (other := predict_before_writer(case, schema)):
        found = stored(site, schema, own_rows(schema))
        result = other if found == bag(schema, other.rows) else result
    if case.dry_run:
        check_unchanged(site, case, schema, " after a dry run")
    else:
        check_tables(site, case, schema, result.rows, result.child)
    check_rejects(site, case, result.rejected)
    assert process.returncode == (REJECTS if result.rejected else 0)
    check_summary(case, json.loads(stdout), result)
    check_way(site, case, schema, result, stderr)


def results_of(case):
    """What the model gives if the other session is rolled back, and if it commits; or None."""
    schemas = [case.schema, case.rival.after if case.rival else case.schema]
    try:
        return [(schema, predict(case, schema)) for schema in schemas]
    except Refusal:
        return None


def first_case(seed, has_arrow, modes, is_wanted):
    """The first of a seed's cases that must succeed, with results that is_wanted() accepts."""
    cases = (random_case(number, has_arrow, modes) for number in itertools.count(1000 * seed))
    return next(case for case in cases if (results := results_of(case))
                and all(is_wanted(case, schema, result) for schema, result in results))


@pytest.mark.seeds(90)
def test_a_load_does_what_the_manual_says(site, has_arrow, seed):
    check_load(site, random_case(2 * seed + site.extension, has_arrow))


@pytest.mark.seeds(10)
def test_a_sync_deletes_what_the_manual_says(site, has_arrow, seed):
    check_load(site, first_case(2 * seed + site.extension, has_arrow, ("sync",),
                                lambda case, schema, result: result.counts["deleted"]))


@pytest.mark.seeds(21)
def test_an_upsert_by_copy_does_what_the_manual_says(extension_site, has_arrow, seed):
    """Two loads in three meet a writer that begins too late for them to choose the merge."""
    has_writer = seed % 3 > 0

    def is_wanted(case, schema, result):
        return (upserts_by_copy(case, schema, result) and not case.dry_run
                and has_writer == bool(case.rival and case.rival.writes)
                and (result.counts["read"] or not has_writer))  # Only a row reaches the gate.

    case = first_case(seed, has_arrow, ("update", "update", "skip"), is_wanted)
    if has_writer:
        case.rival = replace(case.rival, late="STABLE" if seed % 4 else "VOLATILE",
                             brief=seed % 3 == 1)
    check_load(extension_site, case)


@pytest.mark.any_major
def test_most_of_the_random_loads_must_succeed():
    assert sum(bool(results_of(random_case(seed, has_arrow=True))) for seed in range(1000)) > 700
