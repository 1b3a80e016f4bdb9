"""--rejects: good rows load, and each bad one is saved as it was written."""

import csv
import io
import random

import pytest

from sites import DATA, REJECTS, numbered

TABLES = """
CREATE TABLE parents (id int PRIMARY KEY); INSERT INTO parents VALUES (1);
CREATE TABLE t (id int PRIMARY KEY, code varchar(3) NOT NULL, amount int CHECK (amount > 0),
                day date, parent int REFERENCES parents DEFERRABLE INITIALLY DEFERRED)"""
HEADER = "id,code,amount,day,parent\n"
GOOD = ["{},a,1,2024-01-02,1\n", '{},"a\nb",2,,\n']
UNUSUAL = "{},a, 1,J2451187,1\n"
BAD = ["{},a,abc,2024-01-02,1\n", "{},long,1,,1\n", "{},a,1,2024-02-30,1\n", "{},a\n",
       "{},a,1,,1,extra\n", "{},,1,,1\n", '{},"\n",-1,,1\n', "{},a,1,,2\n", "0,a,1,,1\n"]


def reasons(site, name="bad.csv"):
    return list(csv.DictReader(io.StringIO(site.read(f"{name}.reasons"))))


@pytest.mark.seeds(3)
def test_every_row_is_either_loaded_or_saved_with_its_line(site, seed):
    chance = random.Random(seed)
    count, share = [(20000, 0.002), (400, 0.5), (3000, 0.02)][seed % 3]
    site.sql(TABLES)
    rows, good, bad, lines, line = [GOOD[0].format(0)], [0], [], [], 3
    for number in range(1, count):
        is_bad = number > 20 and chance.random() < share
        kinds = BAD if is_bad else [UNUSUAL] if seed % 3 == 2 and number % 700 == 0 else GOOD
        rows.append(chance.choice(kinds).format(number))
        if is_bad:
            bad.append(rows[-1])
            lines.append(line)
        else:
            good.append(number)
        line += rows[-1].count("\n")
    site.write("t.csv", HEADER + "".join(rows))
    outcome = site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert outcome.counts("loaded", "rejected") == (len(good), len(bad))
    assert [number for number, in site.rows("SELECT id FROM t ORDER BY 1")] == good
    assert site.value("SELECT count(*) FROM t WHERE amount IS NULL") == 0
    assert site.read("bad.csv") == HEADER + "".join(bad)
    assert [int(reason["line"]) for reason in reasons(site)] == lines


def long_file(site, count, odd_rows):
    """About 100 bytes a row, so that statements span many chunks. Row N is on line N + 1."""
    site.sql(TABLES + "; ALTER TABLE t ADD note text, ADD n serial")
    rows = [odd_rows.get(number, GOOD[0]).format(number).replace("\n", f",{'x' * 80}\n")
            for number in range(1, count + 1)]
    site.write("t.csv", HEADER.replace("\n", ",note\n") + "".join(rows))
    return rows


@pytest.mark.parametrize("options", [(), ("--commit-every", "23456")])
def test_refusals_deep_in_long_statements_cost_no_other_row(site, options):
    states = {number: (BAD[number % 3], ["22P02", "22001", "22008"][number % 3])
              for number in range(500, 60000, 997)}
    states |= {9000: ("{},a,-1,,1\n", "23514"), 30000: ("{},a,1,,2\n", "23503"),
               45000: ("7,a,1,,1\n", "23505"), 60000: ("{},a,1,,2\n", "23503")}
    rows = long_file(site, 60000, {20000: UNUSUAL, **{n: row for n, (row, _) in states.items()}})
    outcome = site.load("t.csv", "--rejects", "bad.csv", *options, status=REJECTS)
    assert outcome.counts("loaded", "rejected") == (60000 - len(states), len(states))
    assert site.rows("SELECT id FROM t WHERE amount = 1 AND day IS NOT NULL ORDER BY n") == [
        (number,) for number in range(1, 60001) if number not in states]
    assert site.read("bad.csv").splitlines(True)[1:] == [rows[n - 1] for n in sorted(states)]
    assert [(int(reason["line"]), reason["sqlstate"]) for reason in reasons(site)] == [
        (number + 1, states[number][1]) for number in sorted(states)]


def test_bad_values_in_every_chunk_share_statements_and_nothing_is_sent_twice(site):
    long_file(site, 60000, {20001: UNUSUAL, **dict.fromkeys(range(500, 60000, 1000), BAD[2])})
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.rows("SELECT count(*), max(n) FROM t") == [(59940, 59940)]
    chunks = (site.folder / "t.csv").stat().st_size >> 18
    assert site.value("SELECT count(DISTINCT xmin::text) FROM t") < chunks / 2


@pytest.mark.parametrize("later", [{}, {20100: BAD[3]}])
def test_without_rejects_a_missing_key_deep_in_a_statement_is_the_first_fault(site, later):
    long_file(site, 30000, {17000: "{},a,1,,2\n", **later})
    outcome = site.load("t.csv", status=DATA)
    assert "line 17001" in outcome.stderr and "foreign key" in outcome.stderr
    assert site.rows() == []


def test_the_reasons_have_a_stable_format_and_the_mended_rows_load(site):
    site.sql("CREATE TABLE t (id int, amount numeric, note text)")
    site.write("t.csv", "\ufeffid;amount;note\r\n1;1,5;ä\r\nx;2,5;ö\r\n".encode("utf-16-le"))
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.read("bad.csv.reasons") == (
        "version,file,line,column,sqlstate,reason,saved_in,saved_row,options,spellings\n"
        '1,"t.csv",3,"id","22P02","invalid input syntax for type integer: ""x""","bad.csv",1,'
        """"--format csv --delimiter ';' --quote '""' --escape '""' --header","comma comma -"\n""")
    saved = (site.folder / "bad.csv").read_bytes().decode("utf-16-le")
    assert saved == "\ufeffid;amount;note\r\nx;2,5;ö\r\n"
    site.load(site.write("bad.csv", saved.replace("x", "2").encode("utf-16-le")), "-t", "t")
    assert site.rows("SELECT t::text FROM t ORDER BY id") == [("(1,1.5,ä)",), ("(2,2.5,ö)",)]


def test_bad_values_do_not_cost_the_binary_wire_or_a_second_try(stock_site):
    site = stock_site
    site.sql("CREATE TABLE t (n serial, id int, note text)")
    site.write("t.csv", "id,note\n" + numbered(1, 5000) + "x,bad\n" + numbered(5001, 9000))
    outcome = site.load("t.csv", "--rejects", "bad.csv", "-j", "2", status=REJECTS)
    assert outcome.summary["sent"]["binary"] == 9000 == site.value("SELECT max(n) FROM t")


def test_rows_from_differently_laid_out_files_are_kept_apart(site):
    site.sql("CREATE TABLE t (id int, note text)")
    files = [site.write("a.csv", "id,note\n1,a\nx,b"), site.write("b.csv", "note;id\nc;y\nd;2\n"),
             site.write("c.csv", "id,note\n3,e\nz,f\n")]
    site.load(*files, "-t", "t", "--rejects", "bad.csv", status=REJECTS)
    assert site.read("bad.csv") == "id,note\nx,b\nz,f\n"
    assert site.read("bad.2.csv") == "note;id\nc;y\n"
    assert [(r["file"], r["saved_in"], r["saved_row"]) for r in reasons(site)] == [
        ("a.csv", "bad.csv", "1"), ("b.csv", "bad.2.csv", "1"), ("c.csv", "bad.csv", "2")]


def test_past_the_limit_nothing_is_loaded_or_written(site):
    site.sql("CREATE TABLE t (id int, note text)")
    site.write("t.csv", numbered(1, 9) + "x,a\ny,b\n")
    outcome = site.load("t.csv", "--rejects", "bad.csv", "--max-rejects", "1", status=DATA)
    assert "line 10" in outcome.stderr
    assert (site.rows(), site.files()) == ([], ["t.csv"])
    site.load("t.csv", "--rejects", "bad.csv", "--max-rejects", "2", status=REJECTS)


def test_a_clean_load_writes_no_rejects(site):
    site.sql("CREATE TABLE t (id int, note text)")
    site.load(site.write("t.csv", numbered(1, 3)), "--rejects", "bad.csv")
    assert site.files() == ["t.csv"]


def test_a_row_is_not_blamed_for_clashing_with_one_that_is_rejected(site):
    site.sql(TABLES)
    site.write("t.csv", HEADER + "1,a,1,,2\n1,b,1,,1\n")
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.rows("SELECT code FROM t") == [("b",)]


def test_rows_that_refer_to_later_ones_survive_and_orphans_do_not(site):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t CHECK (parent <> 0))")
    site.write("t.csv", "id,parent\n1,2\n2,3\n4,99\n5,4\n6,0\n3,7\n7,\n")
    outcome = site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert outcome.counts("loaded", "rejected") == (4, 3)
    assert site.rows() == [(1, 2), (2, 3), (3, 7), (7, None)]
    assert sorted(int(reason["line"]) for reason in reasons(site)) == [4, 5, 6]


def test_types_that_only_the_server_knows_and_triggers_reject_rows_too(site):
    site.sql("""CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN small AS int CHECK (VALUE < 5);
                CREATE TABLE t (id int, m mood, s small, q tsquery, j jsonb);
                CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS
                'BEGIN IF NEW.id = 6 THEN RAISE ''vetoed''; END IF; RETURN NEW; END';
                CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION veto()""")
    site.write("t.csv", "id,m,s,q,j\n1,ok,1,a,1\n2,no,1,a,1\n3,ok,9,a,1\n4,ok,1,a b,1\n"
                        "5,ok,1,a,{\n6,ok,1,a,1\n7,ok,1,a,1\n")
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.rows("SELECT id FROM t ORDER BY 1") == [(1,), (7,)]
    assert [reason["column"] for reason in reasons(site)] == ["m", "s", "q", "j", ""]


def test_a_failure_that_is_no_rows_fault_rejects_nothing(site):
    site.admin.execute("CREATE TABLE t (id int, note text); GRANT SELECT ON t TO PUBLIC")
    outcome = site.load(site.write("t.csv", numbered(1, 3)), "--rejects", "bad.csv", status=1)
    assert "permission denied" in outcome.stderr and site.files() == ["t.csv"]
