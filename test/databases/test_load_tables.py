"""load --tables: a folder of tables in one transaction.  docs/tables.md is the specification."""

import gzip
import json
import os
import random
import signal
import subprocess

import pytest

from sites import (DATA, FAILED, INTERRUPTED, LOCKED, REFUSED, REJECTS, USAGE, Outcome, numbered,
                   on_terminal, wait_for)

# The names sort with children first.
SHOP = """
    CREATE TABLE singer (id serial PRIMARY KEY, name text);
    CREATE TABLE record (id int PRIMARY KEY, singer int NOT NULL REFERENCES singer);
    CREATE TABLE piece (id int PRIMARY KEY, record int REFERENCES record)"""
SHOP_FILES = {"singer.csv": "id,name\n1,a\n2,b\n", "record.csv": "id,singer\n10,1\n20,2\n",
              "piece.csv": "id,record\n100,10\n200,20\n300,\n"}
CYCLE = """
    CREATE TABLE shop (id int PRIMARY KEY, boss int NOT NULL);
    CREATE TABLE staff (id int PRIMARY KEY, shop int NOT NULL CONSTRAINT works REFERENCES shop {});
    ALTER TABLE shop ADD CONSTRAINT led FOREIGN KEY (boss) REFERENCES staff {};
    COMMENT ON CONSTRAINT works ON staff IS 'kept'"""
CYCLE_FILES = {"shop.csv": "id,boss\n1,10\n2,20\n", "staff.csv": "id,shop\n10,1\n20,2\n"}


def fill(site, files):
    for name, content in files.items():
        (site.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        site.write(f"in/{name}", content)


def load(site, *arguments, status=0):
    """Loads the folder in/.  The summary gains "each": the tables' lines, by name and in order."""
    process = site.start("in", "--tables", *arguments)
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == status, stderr.decode()
    *lines, summary = map(json.loads, stdout.splitlines() or ["{}"])
    if status in (0, REJECTS):
        assert summary["tables"] == len(lines)
        for key in ("rows", "read", "loaded", "rejected", "skipped", "files"):
            assert summary[key] == sum(line[key] for line in lines)
        assert summary["read"] == summary["rows"] + summary["rejected"] + summary["skipped"]
    else:
        assert not lines
    return Outcome({**summary, "each": {line["table"]: line for line in lines}}, stderr.decode())


def rows_by_table(outcome):
    return [(name, line["rows"]) for name, line in outcome.summary["each"].items()]


def definitions(site):
    """The catalogs' rows for the schema's relations, constraints and triggers, with their OIDs."""
    return [site.admin.execute(query, [site.schema]).fetchall() for query in (
        "SELECT oid, relname FROM pg_class WHERE relnamespace = %s::regnamespace ORDER BY 1",
        "SELECT k::text, obj_description(oid) FROM pg_constraint k"
        " WHERE connamespace = %s::regnamespace ORDER BY oid",
        "SELECT t::text FROM pg_trigger t JOIN pg_class c ON c.oid = tgrelid"
        " WHERE relnamespace = %s::regnamespace ORDER BY t.oid")]


def contents(site):
    names = site.admin.execute("SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
                               " AND relnamespace = %s::regnamespace", [site.schema]).fetchall()
    return {name: site.admin.execute(f"SELECT (r.*)::text FROM ONLY {name} r ORDER BY 1").fetchall()
            for name, in names}


def refused(site, *arguments, status):
    """Runs a load that must fail and change nothing, and returns its messages."""
    before = definitions(site), contents(site)
    outcome = load(site, *arguments, status=status)
    assert (definitions(site), contents(site)) == before
    return outcome.stderr


def frozen(site):
    """The tables all of whose pages ANALYZE has found in the visibility map."""
    return {name for name, in site.rows(
        "SELECT relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace"
        " AND relkind = 'r' AND relallvisible = relpages AND relpages > 0")}


@pytest.fixture
def shop(stock_site):
    stock_site.sql(SHOP)
    fill(stock_site, SHOP_FILES)
    return stock_site


# ---- Order and names ----

def test_parents_come_first_in_one_transaction_and_all_are_analyzed(site):
    site.sql(SHOP)
    fill(site, SHOP_FILES)
    outcome = load(site)
    assert rows_by_table(outcome) == [("singer", 2), ("record", 2), ("piece", 3)]
    assert outcome.summary["extension"] == site.extension
    assert site.rows("TABLE piece ORDER BY 1") == [(100, 10), (200, 20), (300, None)]
    assert site.value("SELECT count(DISTINCT tablename) FROM pg_stats"
                      " WHERE schemaname = current_schema()") == 3


def test_names_match_as_people_save_them(stock_site):
    names = {"Album.csv": '"Album"', "album.csv": "album", "Genre.CSV.gz": "genre",
             "track.tsv": '"Track"', "InvoiceLine.csv": "invoice_line", "a%2Eb%2F.csv": '"a.b/"',
             "Media Type.csv": '"MediaType"', "sales.2024.csv": "sales_2024", "_x.csv": "_x",
             f"{stock_site.schema}.named.csv": "named", "parts/1.csv": "parts", "bare": "bare",
             "item.tbl": "item"}
    for number, (file, table) in enumerate(names.items()):
        stock_site.sql(f"CREATE TABLE {table} (id int)")
        text = f"id\n{number}\n".encode()
        fill(stock_site, {file: gzip.compress(text) if file.endswith(".gz") else text})
    fill(stock_site, {".hidden.csv": "id\n1\n"})
    stderr = load(stock_site).stderr
    assert contents(stock_site) == {
        table: [(f"({number})",)] for number, table in enumerate(names.values())}
    assert 'passing over "in/.hidden.csv"' in stderr
    assert stderr.count("taking ") == 3 and 'taking "in/InvoiceLine.csv"' in stderr


@pytest.mark.parametrize("file, status, message", [
    ("notes.txt", FAILED, 'there is no table for "in/notes.txt"'),
    ("piece.csv.bak", FAILED, 'there is no table for "in/piece.csv.bak"'),
    ("pg_class.csv", FAILED, "there is no table for"),
    ("twin.bak", FAILED, 'there is no table for "in/twin.bak"'),
    ("day_11_1.csv", FAILED, 'there is no table for "in/day_11_1.csv"'),
    ("twin/old/a.csv", FAILED, "a folder within"),
    ("Singer.tsv", FAILED, "both "),
    ("singer/1.csv", FAILED, "both "),
    ("TWIN.csv", FAILED, '"in/TWIN.csv" could be for table'),
    ("pg_haul-dump.is.incomplete/x.csv", REFUSED, "was cut short")])
def test_a_doubtful_entry_stops_the_load_before_any_row(shop, file, status, message):
    shop.sql('CREATE TABLE twin (id int); CREATE TABLE "Twin" (id int);'
             "CREATE TABLE day_1_11 (id int)")
    fill(shop, {file: "id\n1\n"})
    stderr = refused(shop, status=status)
    assert message in stderr and "in/singer.csv:" not in stderr


def test_names_are_cut_as_the_server_cuts_them(stock_site):
    fill(stock_site, {"x" * 63 + "a.csv": "id\n1\n"})
    for _ in range(2):
        load(stock_site, "--create-if-missing", "--truncate")
        assert contents(stock_site) == {"x" * 63: [("(1)",)]}
    stock_site.sql("DROP TABLE " + "x" * 63)
    fill(stock_site, {"x" * 63 + "b.csv": "id\n1\n"})
    assert "both " in refused(stock_site, "--create-if-missing", status=FAILED)


def test_rejects_of_files_with_different_layouts_are_for_one_table_again(stock_site):
    stock_site.sql("CREATE TABLE t (id int CONSTRAINT c CHECK (id > 0), note text);"
                   "CREATE TABLE good (LIKE t)")
    fill(stock_site, {"t/1.csv": "id,note\n1,a\n-1,b\n", "t/2.csv": "note,id\nc,2\nd,-2\n",
                      "good/1.csv": "id,note\n1,a\n", "good/2.csv": "id,note\n2,b\n"})
    load(stock_site, "--rejects", "bad", status=REJECTS)
    stock_site.sql("ALTER TABLE t DROP CONSTRAINT c")
    os.rename(stock_site.folder / "in", stock_site.folder / "old")
    os.rename(stock_site.folder / "bad", stock_site.folder / "in")
    assert rows_by_table(load(stock_site)) == [("t", 2)]
    assert stock_site.rows() == [(-2, "d"), (-1, "b"), (1, "a"), (2, "c")]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_rejects_never_replace_an_input(shop, link):
    (shop.folder / "bad").mkdir()
    os.rename(shop.folder / "in/piece.csv", shop.folder / "bad/singer.csv")
    link(shop.folder / "bad/singer.csv", shop.folder / "in/piece.csv")
    assert "both an input" in load(shop, "--rejects", "bad", status=USAGE).stderr


def test_a_dot_after_the_name_of_a_schema_is_no_mere_separator(stock_site):
    stock_site.sql(f"CREATE TABLE {stock_site.schema}_t AS SELECT 7 AS id")
    fill(stock_site, {f"{stock_site.schema}.t.csv": "id\n1\n"})
    load(stock_site, "--truncate", "--create-if-missing")
    assert contents(stock_site) == {f"{stock_site.schema}_t": [("(7)",)], "t": [("(1)",)]}


def test_a_pipe_and_an_empty_folder_are_refused(stock_site):
    (stock_site.folder / "in").mkdir()
    assert "no file to load" in refused(stock_site, status=REFUSED)
    os.mkfifo(stock_site.folder / "in/t.csv")
    assert "neither a plain file nor a folder" in refused(stock_site, status=FAILED)


def test_schema_chooses_the_tables_and_keeps_files_within_it(shop, new_site, stock_server):
    other = new_site(stock_server, False)
    other.sql(SHOP)
    load(shop, "--schema", other.schema.upper())
    assert (shop.value("SELECT count(*) FROM piece"), other.value("SELECT count(*) FROM piece")) \
        == (0, 3)
    assert "does not exist" in refused(shop, "--schema", "no.such", status=FAILED)
    os.rename(shop.folder / "in/piece.csv", shop.folder / f"in/{shop.schema}.piece.csv")
    assert "outside the --schema" in refused(shop, "--schema", other.schema, status=FAILED)


@pytest.mark.parametrize("arguments", [
    "-t t", "--from x", "--key id --on-conflict skip", "--on-conflict skip --create-if-missing",
    "--columns a", "--create --type a=int", "--replace", "--on-conflict update --delete-missing",
    "--once", "--resume", "--commit-every 5", "in", "--rejects in", "--rejects in/piece.csv"])
def test_options_that_suit_only_one_table_are_refused(shop, arguments):
    stderr = load(shop, *arguments.split(), status=USAGE).stderr
    assert "--tables" in stderr or "both an input" in stderr


# ---- Cycles ----

@pytest.mark.parametrize("works, led, alters", [
    ("", "", True), ("DEFERRABLE", "", False), ("", "DEFERRABLE", False),
    ("DEFERRABLE INITIALLY DEFERRED", "DEFERRABLE INITIALLY DEFERRED", False),
    ("", "DEFERRABLE INITIALLY DEFERRED", False), ("", "NOT VALID", True)])
def test_a_cycle_loads_and_its_keys_stay_as_they_were(site, works, led, alters):
    site.sql(CYCLE.format(works, led))
    fill(site, CYCLE_FILES)
    before = definitions(site)
    for arguments in ([], ["--truncate", "--rejects", "bad"],
                      ["--truncate", "--on-conflict", "update"]):
        assert ("readers of" in load(site, *arguments).stderr) == alters
        assert definitions(site) == before
        assert site.value("SELECT count(*) FROM shop JOIN staff ON boss = staff.id") == 2


@pytest.mark.parametrize("file", CYCLE_FILES)
def test_both_keys_of_a_cycle_are_checked(stock_site, file):
    stock_site.sql(CYCLE.format("", ""))
    fill(stock_site, {**CYCLE_FILES, file: CYCLE_FILES[file] + "3,99\n"})
    assert "(99)" in refused(stock_site, status=DATA)
    assert "(99)" in refused(stock_site, "--dry-run", status=DATA)


def test_a_key_is_deferred_although_others_share_its_name(stock_site):
    for kind in ("DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"):
        stock_site.sql("DROP TABLE IF EXISTS shop, staff, z;"
                       + CYCLE.format(kind, kind).replace("works", "led")
                       + "; CREATE TABLE z (id int CONSTRAINT led CHECK (id > 0))")
        fill(stock_site, CYCLE_FILES)
        before = definitions(stock_site)
        assert load(stock_site).summary["rows"] == 4
        assert definitions(stock_site) == before


def test_a_role_that_cannot_defer_a_key_is_told_and_loads_what_needs_no_deferring(stock_site):
    stock_site.admin.execute(CYCLE.format("", "") + "; GRANT ALL ON shop, staff TO loader")
    fill(stock_site, CYCLE_FILES)
    assert "only the owner" in refused(stock_site, status=DATA)
    stock_site.admin.execute("ALTER TABLE shop ALTER boss DROP NOT NULL")
    fill(stock_site, {"shop.csv": "id,boss\n1,\n2,\n"})
    assert load(stock_site).summary["rows"] == 4


@pytest.mark.parametrize("by_partition", [False, True])
def test_partitioned_tables_in_a_cycle_load_whole_or_by_partition(site, by_partition):
    site.sql("CREATE TABLE a (id int PRIMARY KEY, other int) PARTITION BY LIST (id);"
             "CREATE TABLE b (LIKE a INCLUDING ALL) PARTITION BY LIST (id);"
             + "".join(f"CREATE TABLE {t}{n} PARTITION OF {t} FOR VALUES IN ({n});"
                       for t in "ab" for n in (1, 2))
             + "ALTER TABLE a ADD FOREIGN KEY (other) REFERENCES b,"
             "  ADD FOREIGN KEY (other) REFERENCES a;"
             "ALTER TABLE b ADD FOREIGN KEY (other) REFERENCES a")
    fill(site, {f"{t}{n}.csv": f"id,other\n{n},{3 - n}\n" for t in "ab" for n in (1, 2)}
         if by_partition else {f"{t}.csv": "id,other\n1,2\n2,1\n" for t in "ab"})
    before = definitions(site)
    assert load(site).summary["rows"] == 4
    assert definitions(site) == before


def test_a_row_may_refer_to_one_in_a_later_file_of_its_table(site):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, up int REFERENCES t)")
    fill(site, {"t/1.csv": "id,up\n1,2\n", "t/2.csv": "id,up\n2,1\n"})
    assert load(site).counts("rows", "files") == (2, 2)


def test_a_deferred_trigger_sees_the_rows_of_later_tables(shop):
    shop.sql("""CREATE FUNCTION sings() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                    PERFORM FROM record WHERE singer = NEW.id;
                    IF NOT FOUND THEN RAISE 'silent' USING ERRCODE = '23514'; END IF;
                    RETURN NULL; END$$;
                CREATE CONSTRAINT TRIGGER sings AFTER INSERT ON singer INITIALLY DEFERRED
                    FOR EACH ROW EXECUTE FUNCTION sings()""")
    assert load(shop).summary["rows"] == 7
    assert load(shop, "--truncate", "--rejects", "bad").summary["rows"] == 7
    fill(shop, {"singer.csv": "id,name\n1,a\n2,b\n3,c\n"})
    assert "silent" in refused(shop, "--truncate", status=DATA)


def test_a_random_graph_defers_only_keys_that_are_in_cycles(stock_site):
    chance = random.Random(20)
    keys = {(chance.randrange(24), chance.randrange(24)) for _ in range(40)}
    for n in range(24):
        stock_site.sql(f"CREATE TABLE t{n} (id int PRIMARY KEY)")
        fill(stock_site, {f"t{n}.csv": "id\n1\n"})
    for child, parent in keys:
        stock_site.sql(f"ALTER TABLE t{child} ADD CONSTRAINT k{child}_{parent}"
                       f" FOREIGN KEY (id) REFERENCES t{parent}")
    reach = set(keys)
    for via in range(24):
        reach |= {(a, d) for a, b in reach if b == via for c, d in reach if c == via}
    outcome = load(stock_site)
    deferred = {key for key in keys if f"foreign key k{key[0]}_{key[1]}," in outcome.stderr}
    assert outcome.summary["rows"] == 24
    assert deferred and all((parent, child) in reach for child, parent in deferred)


# ---- With other options ----

def test_create_names_tables_as_a_single_load_would_and_freezes_them(site):
    fill(site, {name: "id,name\n1,a\n" for name in (
        "Order Lines.csv", "Twin.csv", "twin.csv", "A%2EB.csv", "parts/1.csv", "parts/2.csv")})
    assert load(site, "--create").summary["rows"] == 6
    assert frozen(site) == {"order_lines", "Twin", "twin", "A.B", "parts"}
    assert "already exists" in refused(site, "--create", status=REFUSED)
    fill(site, {"new.csv": "id\n1\n", "twin.csv": "id,name\nx,a\n"})
    refused(site, "--create-if-missing", status=DATA)
    fill(site, {"twin.csv": "id,name\n2,a\n"})
    assert load(site, "--create-if-missing").summary["tables"] == 6


def test_truncate_empties_all_together_and_freezes_where_a_single_load_would(site):
    site.sql(SHOP + "; CREATE TABLE zone (id int)")
    fill(site, {**SHOP_FILES, "zone.csv": "id\n1\n"})
    load(site)
    loaded = contents(site)
    assert load(site, "--truncate").counts("rows", "deleted") == (8, 8)
    assert frozen(site) == {"singer", "zone"} and contents(site) == loaded
    os.remove(site.folder / "in/piece.csv")
    assert 'Table "piece" references "record"' in refused(site, "--truncate", status=FAILED)


def test_truncate_leaves_no_table_empty_that_had_rows_unless_allowed(shop):
    load(shop)
    fill(shop, {"piece.csv": ""})
    assert "--allow-empty" in refused(shop, "--truncate", status=REFUSED)
    load(shop, "--truncate", "--allow-empty")
    assert load(shop, "--truncate").summary["each"]["piece"]["rows"] == 0


def test_truncate_takes_children_by_inheritance_only_with_their_own_files(stock_site):
    stock_site.sql("CREATE TABLE up (id int); CREATE TABLE down () INHERITS (up);"
                   "INSERT INTO down VALUES (9)")
    fill(stock_site, {"up.csv": "id\n1\n"})
    assert "children by inheritance" in refused(stock_site, "--truncate", status=REFUSED)
    fill(stock_site, {"down.csv": "id\n2\n"})
    load(stock_site, "--truncate")
    assert contents(stock_site) == {"up": [("(1)",)], "down": [("(2)",)]}


def test_on_conflict_merges_each_table_on_its_primary_key(site):
    site.sql(SHOP)
    fill(site, SHOP_FILES)
    load(site)
    fill(site, {"singer.csv": "id,name\n1,a\n2,new\n3,c\n", "record.csv": "id,singer\n10,3\n"})
    assert load(site, "--on-conflict", "skip", "--dry-run").counts("inserted", "skipped") == (1, 6)
    assert load(site, "--on-conflict", "update").counts("inserted", "updated", "unchanged") \
        == (1, 2, 4)
    assert site.rows("TABLE record ORDER BY 1") == [(10, 3), (20, 2)]
    site.sql("ALTER TABLE piece DROP CONSTRAINT piece_pkey")
    assert "piece has no primary key" in refused(site, "--on-conflict", "skip", status=USAGE)


def test_on_conflict_waits_for_a_writer_and_then_compares_its_row(site):
    site.sql(SHOP)
    fill(site, SHOP_FILES)
    load(site)
    with site.connect() as other, other.transaction():
        other.execute("UPDATE piece SET record = NULL WHERE id = 100")
        process = site.start("in", "--tables", "--on-conflict", "update")
        wait_for(lambda: site.sessions("wait_event_type = 'Lock'"), "the load to wait")
    assert process.wait(30) == 0
    assert site.value("SELECT record FROM piece WHERE id = 100") == 10


def test_large_merges_leave_no_temporary_table_in_the_way_of_the_next(stock_site):
    for name in "ab":
        stock_site.sql(f"CREATE TABLE {name} (id int PRIMARY KEY, note text);"
                       f"INSERT INTO {name} VALUES (1, 'old')")
        fill(stock_site, {f"{name}.csv": numbered(1, 12_000)})
    assert load(stock_site, "--on-conflict", "update").counts("inserted", "updated") == (23_998, 2)


def test_verbose_shows_that_the_extension_stored_each_table(extension_site):
    extension_site.sql("CREATE TABLE a (id int, note text); CREATE TABLE b (LIKE a)")
    fill(extension_site, {f"{name}.csv": numbered(1, 20_000) for name in "ab"})
    stderr = load(extension_site, "--verbose").stderr
    assert all(f"store {name}: whole pages, 20000 rows" in stderr for name in "ab")


def test_each_table_has_its_own_rejects_which_load_again_once_mended(site):
    site.sql(SHOP + "; ALTER TABLE piece ALTER CONSTRAINT piece_record_fkey INITIALLY DEFERRED")
    fill(site, {**SHOP_FILES, "record.csv": "id,singer\n10,1\n20,7\n"})
    assert "--max-rejects" in refused(site, "--rejects", "bad", "--max-rejects", "1", status=DATA)
    assert os.listdir(site.folder / "bad") == []
    assert load(site, "--rejects", "bad", status=REJECTS).counts("rows", "rejected") == (5, 2)
    assert sorted(os.listdir(site.folder / "bad")) == [
        "piece.csv", "piece.csv.reasons", "record.csv", "record.csv.reasons"]
    assert site.read("bad/piece.csv") == "id,record\n200,20\n"
    site.sql("INSERT INTO singer VALUES (7)")
    os.rename(site.folder / "in", site.folder / "old")
    os.rename(site.folder / "bad", site.folder / "in")
    assert rows_by_table(load(site)) == [("record", 1), ("piece", 1)]


def test_sequences_move_only_when_asked_and_only_once_every_table_is_in(shop):
    fill(shop, {"piece.csv": "id,record\n1,99\n"})
    refused(shop, "--reset-sequences", status=DATA)
    assert not shop.value("SELECT is_called FROM singer_id_seq")
    fill(shop, SHOP_FILES)
    assert '"id" of singer now reaches 2' in refused(shop, "--fail-on-warning", status=REFUSED)
    load(shop, "--reset-sequences")
    assert shop.value("SELECT nextval('singer_id_seq')") == 3


def test_safeguards_count_the_whole_folder(shop):
    assert "only 7 good rows" in refused(shop, "--min-rows", "8", status=REFUSED)
    assert "3 new files" in refused(shop, "--min-files", "4", status=REFUSED)
    with shop.connect() as other, other.transaction():
        other.execute("LOCK piece IN SHARE MODE")
        assert "in/singer.csv" not in refused(shop, "--lock-timeout", "1ms", status=LOCKED)
    outcome = load(shop, "--min-rows", "7", "--min-files", "3", "--no-analyze", "-j2")
    assert outcome.stderr.count("using one connection") == 1
    assert shop.value("SELECT reltuples FROM pg_class WHERE oid = 'piece'::regclass") == -1


@pytest.mark.parametrize("arguments", [[], ["--rejects", "bad"]])
def test_rebuild_indexes_takes_a_cycle_and_freezes_once_the_keys_are_gone(stock_site, arguments):
    keys = ("SELECT conname, pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint"
            " WHERE connamespace = current_schema()::regnamespace ORDER BY 1")
    stock_site.sql(CYCLE.format("", ""))
    before = stock_site.rows(keys)
    fill(stock_site, {**CYCLE_FILES, "staff.csv": "id,shop\n10,1\n20,3\n"})
    refused(stock_site, "--rebuild-indexes", *arguments, status=DATA)
    fill(stock_site, CYCLE_FILES)
    load(stock_site, "--rebuild-indexes", "--truncate", *arguments)
    assert stock_site.rows(keys) == before
    assert frozen(stock_site) == (set() if arguments else {"shop", "staff"})


def test_the_summary_in_words_has_a_line_for_each_table(shop):
    status, shown = on_terminal(shop, ["in", "--tables"])
    assert status == 0 and "/3 tables" in shown
    assert "2 rows  singer" in shown and "loaded 7 rows of 3 tables" in shown


# ---- Kills ----

@pytest.mark.parametrize("rebuilds", [[], ["--rebuild-indexes"]])
@pytest.mark.parametrize("victim", ["command", "interrupt", "session"])
def test_a_load_that_is_killed_in_its_last_table_leaves_no_trace(stock_site, victim, rebuilds):
    site = stock_site
    site.sql(CYCLE.format("", "") + """;
        CREATE TABLE zone (id int CHECK (pg_advisory_xact_lock_shared(20)::text = ''));
        WITH s AS (INSERT INTO shop VALUES (7, 8)) INSERT INTO staff VALUES (8, 7)""")
    fill(site, {**CYCLE_FILES, "new.csv": "id\n1\n", "zone.csv": "id\n1\n"})
    before = definitions(site), contents(site)
    site.sql("SELECT pg_advisory_lock(20)")
    process = site.start("in", "--tables", "--truncate", "--create-if-missing", *rebuilds)
    wait_for(lambda: site.sessions("wait_event = 'advisory'"), "the last table")
    if victim == "session":
        site.admin.execute("SELECT pg_terminate_backend(%s)", site.sessions())
    else:
        process.send_signal(signal.SIGKILL if victim == "command" else signal.SIGINT)
    assert process.wait(30) == {"command": -9, "interrupt": INTERRUPTED, "session": 3}[victim]
    site.sql("SELECT pg_advisory_unlock(20)")
    wait_for(lambda: not site.sessions(), "the session to end")
    assert (definitions(site), contents(site)) == before


@pytest.mark.long
def test_kills_at_random_moments_leave_all_or_nothing(site):
    site.sql(CYCLE.format("", "") + "; CREATE TABLE zone (id int PRIMARY KEY, name text)")
    fill(site, {**CYCLE_FILES, "zone.csv": "id,name\n" + numbered(1, 100_000)})
    before = definitions(site)
    seconds = load(site).summary["seconds"]
    chance = random.Random(20)
    for _ in range(40):
        site.sql("TRUNCATE shop, staff, zone")
        process = site.start("in", "--tables", "--truncate")
        try:
            process.wait(chance.uniform(0, seconds * 1.2))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        wait_for(lambda: not site.sessions(), "the session to end")
        assert definitions(site) == before
        assert site.rows("SELECT (SELECT count(*) FROM shop), (SELECT count(*) FROM staff),"
                         " count(*) FROM zone")[0] in ((0, 0, 0), (2, 2, 100_000))
