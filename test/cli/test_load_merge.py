"""--on-conflict gives the table that the server's own INSERT ... ON CONFLICT gives, or refuses."""

import json

import psycopg
import pytest

from sites import DATA, REFUSED, REJECTS

MERGED = ("inserted", "updated", "unchanged", "skipped")


def trigger(event, body, name="change"):
    return f"""CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body}; END$$;
               CREATE TRIGGER {name} BEFORE {event} ON t FOR EACH ROW EXECUTE FUNCTION {name}();"""


def table(site):
    return sorted(text for text, in site.admin.execute("SELECT t::text FROM t"))


def upsert_by_server(site, rows, action, key):
    """The table after one INSERT ... ON CONFLICT for each row, and the rows that were refused."""
    refused = []
    with site.conn.transaction(force_rollback=True):
        for row in rows:
            values = ", ".join(psycopg.sql.quote(v and str(v)) for v in row.values())
            updates = ", ".join(f"{c} = excluded.{c}" for c in row if c not in key.split(","))
            does = f"UPDATE SET {updates}" if action == "update" and updates else "NOTHING"
            try:
                with site.conn.transaction():
                    site.sql(f"INSERT INTO t ({', '.join(row)}) VALUES ({values})"
                             f" ON CONFLICT ({key}) DO {does}")
            except psycopg.Error:
                refused.append(row)
        return sorted(text for text, in site.rows("SELECT t::text FROM t")), refused


def write(site, name, rows):
    if name.endswith(".jsonl"):
        return site.write(name, "".join(json.dumps(row) + "\n" for row in rows))
    lines = [rows[0], *(["" if v is None else str(v) for v in row.values()] for row in rows)]
    return site.write(name, "".join(",".join(line) + "\n" for line in lines))


def pairs(*values):
    return [{"k": k, "v": v} for k, v in values]


WORDS = """CREATE TABLE t (k text PRIMARY KEY, v text CHECK (v <> 'no'));
           INSERT INTO t VALUES ('a', 'old'), ('b', 'old'), ('xa', 'old');"""
CITEXT = "CREATE TABLE t (k loose.citext, v text); INSERT INTO t VALUES ('Ann', 'old');"
CASES = {
    "a trigger folds the key": (
        WORDS + trigger("INSERT", "NEW.k := lower(NEW.k); RETURN NEW"),
        pairs(("A", "new"), ("C", "first"), ("b", "old"), ("c", "second"), ("D", "no"))),
    "a trigger moves the key to another row": (
        WORDS + trigger("INSERT", "NEW.k := 'x' || NEW.k; RETURN NEW"),
        pairs(("a", "new"), ("b", "new"))),
    "a trigger changes a value": (
        WORDS + trigger("INSERT", "NEW.v := upper(NEW.v); RETURN NEW"),
        pairs(("a", "old"), ("c", "new"))),
    "a trigger drops the last row of a key": (
        WORDS + trigger("INSERT", "RETURN CASE WHEN NEW.v <> 'drop' THEN NEW END"),
        pairs(("a", "new"), ("c", "new"), ("a", "drop"), ("b", "drop"), ("c", "drop"))),
    "a trigger folds the key of a parent by inheritance": (
        WORDS + "CREATE TABLE child () INHERITS (t);"
        + trigger("INSERT", "NEW.k := lower(NEW.k); RETURN NEW"), pairs(("A", "new"))),
    "a trigger drops an update": (
        WORDS + trigger("UPDATE", "RETURN CASE WHEN NEW.k <> 'a' THEN NEW END"),
        pairs(("a", "new"), ("b", "new"))),
    "a trigger on a partition": (
        """CREATE TABLE t (k text PRIMARY KEY, v text) PARTITION BY HASH (k);
           CREATE TABLE part (v text, k text NOT NULL);
           ALTER TABLE t ATTACH PARTITION part FOR VALUES WITH (MODULUS 1, REMAINDER 0);
           INSERT INTO t VALUES ('a', 'old');"""
        + trigger("INSERT", "NEW.k := lower(NEW.k); RETURN NEW").replace("ON t ", "ON part "),
        pairs(("A", "new"), ("B", "new"))),
    "a policy guards some rows": (
        WORDS + """ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                   CREATE POLICY see ON t FOR SELECT USING (true);
                   CREATE POLICY add ON t FOR INSERT WITH CHECK (k <> 'd');
                   CREATE POLICY own ON t FOR UPDATE USING (k <> 'b')""",
        pairs(("a", "new"), ("b", "new"), ("c", "new"), ("d", "new"))),
    "citext outside the search path": (
        CITEXT + "CREATE UNIQUE INDEX ON t (k)", pairs(("ANN", "new"), ("bob", "new"))),
    "citext that the index compares as text": (
        CITEXT + "CREATE UNIQUE INDEX ON t (k text_ops)",
        pairs(("ANN", "new"), ("ann", "newer"), ("Ann", "newest"))),
    "an index with a collation of its own": (
        """CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level2',
                                    deterministic = false);
           CREATE TABLE t (k text, v text); CREATE UNIQUE INDEX ON t (k COLLATE folded);
           INSERT INTO t VALUES ('Ann', 'old')""", pairs(("ANN", "new"), ("bob", "new"))),
    "a domain over an enum": (
        """CREATE TYPE e AS ENUM ('a', 'b'); CREATE DOMAIN d AS e;
           CREATE TABLE t (k d UNIQUE, v text); INSERT INTO t VALUES ('a', 'old')""",
        pairs(("a", "new"), ("b", "new"), (None, "new"), (None, "newer"))),
    "a null and an empty array": (
        """CREATE TABLE t (k int[] UNIQUE NULLS NOT DISTINCT, v text);
           INSERT INTO t VALUES (NULL, 'old')""", pairs(("{}", "new"), (None, "newer"))),
    "unique values are freed in order": (
        """CREATE TABLE t (k text PRIMARY KEY, v text UNIQUE);
           INSERT INTO t VALUES ('d', 'D'), ('c', 'C'), ('b', 'B'), ('a', 'A')""",
        pairs(("a", "E"), ("b", "A"), ("c", "D"), ("d", "C"))),
}


@pytest.fixture
def citext(site):
    if not site.rows("SELECT FROM pg_available_extensions WHERE name = 'citext'"):
        pytest.skip("citext is not installed")
    site.admin.execute("""CREATE SCHEMA IF NOT EXISTS loose;
                          GRANT USAGE ON SCHEMA loose TO PUBLIC;
                          CREATE EXTENSION IF NOT EXISTS citext SCHEMA loose""")


@pytest.mark.parametrize("action", ["update", "skip"])
@pytest.mark.parametrize("case", CASES)
def test_a_merge_gives_the_servers_table_and_rejects_its_rows(request, site, case, action):
    schema, rows = CASES[case]
    if "citext" in schema:
        request.getfixturevalue("citext")
    if "icu" in schema and not site.rows("SELECT FROM pg_collation WHERE collname ~ 'x-icu'"):
        pytest.skip("the server has no ICU")
    site.sql(schema)
    before = table(site)
    expected, refused = upsert_by_server(site, rows, action, "k")
    outcome = site.load(write(site, "t.csv", rows), "--header", "--on-conflict", action,
                        "--key", "k", "--rejects", "bad.csv", status=REJECTS if refused else 0)
    assert table(site) == expected
    assert outcome.counts("inserted", "rejected") == (len(expected) - len(before), len(refused))


FOLDS = trigger("INSERT", "NEW.k := lower(NEW.k); RETURN NEW")


def test_rows_that_pass_a_trigger_are_counted_by_what_became_of_them(site):
    site.sql(WORDS + trigger("INSERT", "RETURN CASE WHEN NEW.v <> 'drop' THEN NEW END") +
             trigger("UPDATE", "RETURN CASE WHEN NEW.v <> 'keep' THEN NEW END", "keep"))
    rows = pairs(("xa", "keep"), ("c", "new"), ("a", "new"), ("b", "old"), ("d", "drop"))
    outcome = site.load(write(site, "t.csv", rows), "--on-conflict", "update")
    assert outcome.counts(*MERGED) == (1, 1, 1, 2)


@pytest.mark.parametrize("extra", ["", FOLDS], ids=["plain", "trigger"])
def test_a_json_row_leaves_the_columns_that_it_lacks_to_the_table(site, extra):
    site.sql(f"""CREATE DOMAIN flag AS boolean NOT NULL DEFAULT false;
                 CREATE DOMAIN amount AS numeric CHECK (VALUE IS NOT NULL);
                 CREATE TABLE t (k text PRIMARY KEY, f flag, n amount DEFAULT 7, v text,
                                 id int GENERATED ALWAYS AS IDENTITY);
                 INSERT INTO t VALUES ('a', true, 1, 'old'), ('b', true, 2, 'old'); {extra}""")
    rows = [{"k": "A" if extra else "a", "v": "new"}, {"k": "b", "n": 5, "f": "f"}, {"k": "c"}]
    expected, _ = upsert_by_server(site, rows, "update", "k")
    site.load(write(site, "t.jsonl", rows), "--on-conflict", "update")
    assert [row.rsplit(",", 1)[0] for row in table(site)] == [
        row.rsplit(",", 1)[0] for row in expected]
    assert site.rows("SELECT id FROM t WHERE k < 'c' ORDER BY k") == [(1,), (2,)]


@pytest.mark.parametrize("extra", [FOLDS, """
    ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON t USING (owner = current_user)"""], ids=["trigger", "policy"])
def test_a_file_of_some_columns_updates_rows_that_it_could_not_insert(site, extra):
    site.sql(f"""CREATE TABLE t (k text PRIMARY KEY, v text, id serial, name text NOT NULL,
                                 owner text CHECK (owner IS NOT NULL));
                 INSERT INTO t VALUES ('a', 'old', DEFAULT, 'ann', current_user); {extra}""")
    site.load(site.write("t.csv", "k,v\na,new\n"), "--on-conflict", "update")
    assert table(site) == ["(a,new,1,ann,loader)"]
    assert site.value("SELECT last_value FROM t_id_seq") == 1


def test_a_row_that_a_trigger_moves_takes_no_value_from_the_row_it_resembled(site):
    site.sql("""CREATE TABLE t (k text PRIMARY KEY, v text, name text NOT NULL);
                INSERT INTO t VALUES ('A', 'old', 'ann');""" + FOLDS)
    outcome = site.load(site.write("t.csv", "k,v\nA,new\n"), "--on-conflict", "update", status=DATA)
    assert "name" in outcome.stderr and table(site) == ["(A,old,ann)"]


@pytest.mark.parametrize("action, old", [("update", ""), ("update", "eu1 us1"), ("skip", "")])
@pytest.mark.parametrize("bad", ["", "2,no\n2,eu\n"])
def test_rows_of_one_key_that_a_trigger_tells_apart_are_not_passed_over(site, action, old, bad):
    site.sql(f"""CREATE TABLE t (k text PRIMARY KEY, region text CHECK (region <> 'no'));
                 INSERT INTO t SELECT unnest(string_to_array('{old}', ' '));"""
             + trigger("INSERT", "NEW.k = NEW.region || NEW.k; RETURN NEW"))
    before = table(site)
    arguments = ["t.csv", "--header", "--on-conflict", action]
    site.write("t.csv", f"k,region\n{bad}1,eu\n1,us\n")
    assert "different keys" in site.load(*arguments, status=REFUSED).stderr
    assert table(site) == before
    site.write("t.csv", f"k,region\n{bad}3,eu\n3,eu\n4,us\n4,us\n4,us\n")
    assert site.load(*arguments).counts("loaded", "skipped") == ((3, 4) if bad else (2, 3))


@pytest.mark.parametrize("obstacle", ["ALTER TABLE t ADD UNIQUE (k) DEFERRABLE",
                                      "CREATE RULE r AS ON UPDATE TO t DO ALSO NOTIFY changed"])
def test_rows_pass_a_trigger_where_the_server_has_no_on_conflict(stock_site, obstacle):
    stock_site.sql(f"""CREATE TABLE t (k int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1);
                       {trigger("INSERT", "RETURN NEW")} {obstacle}""")
    stock_site.load(stock_site.write("t.csv", "1,2\n2,2\n"), "--on-conflict", "skip")
    assert stock_site.rows() == [(1, 1), (2, 2)]


def test_columns_may_have_the_names_that_the_merges_own_queries_use(stock_site):
    names = "winner,loser,loses,place,wins,fate,s,t,x,done,count"
    stock_site.sql(f"CREATE TABLE t (k int PRIMARY KEY, {names.replace(',', ' int, ')} int);"
                   + trigger("INSERT", "RETURN NEW"))
    stock_site.write("t.csv", f"k,{names}\n1{',1' * 11}\n1{',2' * 11}\n")
    stock_site.load("t.csv", "--on-conflict", "update")
    assert stock_site.rows() == [(1, *[2] * 11)]


def test_a_dry_run_makes_the_checks_that_a_trigger_leaves_for_the_commit(stock_site):
    stock_site.sql("""CREATE TABLE t (k int PRIMARY KEY); CREATE TABLE known (k int PRIMARY KEY);
                      CREATE TABLE log (k int REFERENCES known INITIALLY DEFERRED);"""
                   + trigger("INSERT", "INSERT INTO log VALUES (NEW.k); RETURN NEW"))
    stock_site.write("t.csv", "k\n1\n")
    outcome = stock_site.load("t.csv", "--on-conflict", "skip", "--dry-run", status=DATA)
    assert "log_k_fkey" in outcome.stderr


def test_a_row_that_leaves_its_key_to_a_default_is_a_bad_row(site):
    site.sql("CREATE TABLE t (k serial PRIMARY KEY, v text)")
    arguments = [write(site, "t.jsonl", [{"k": -1, "v": "a"}, {"v": "b"}]), "--on-conflict", "skip"]
    assert 'line 2, column "k"' in site.load(*arguments, status=DATA).stderr
    for _ in range(2):
        site.load(*arguments, "--rejects", "bad.jsonl", status=REJECTS)
    assert table(site) == ["(-1,a)"] and site.read("bad.jsonl") == '{"v": "b"}\n'


def test_a_deferrable_value_is_exchanged_beside_bad_rows(site):
    site.sql("""CREATE TABLE t (k int PRIMARY KEY, v int CHECK (v > 0) UNIQUE DEFERRABLE);
                INSERT INTO t VALUES (1, 1), (2, 2)""")
    write(site, "t.csv", pairs((1, 2), (3, -1), (4, 1), (2, 1)))
    site.load("t.csv", "--on-conflict", "update", "--rejects", "bad.csv", status=REJECTS)
    assert site.rows() == [(1, 2), (2, 1)] and site.read("bad.csv") == "k,v\n3,-1\n4,1\n"


def test_rows_of_children_by_inheritance_are_not_matched_in_silence(site):
    site.sql(WORDS + "CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES ('c', 'old')")
    arguments = [site.write("t.csv", "k,v\nc,new\n"), "--on-conflict", "update"]
    site.load(*arguments, "--fail-on-warning", status=REFUSED)
    site.sql("TRUNCATE child;" + trigger("INSERT", "INSERT INTO child SELECT NEW.*; RETURN NULL"))
    assert "inheritance" in site.load(*arguments, status=REFUSED).stderr
    assert site.rows("TABLE child") == []


# ---- Work ----


@pytest.mark.parametrize("how, expected", [
    ("--on-conflict update", [(1, "a", "b"), (2, "a", "old"), (3, "default", "b")]),
    ("--on-conflict skip", [(1, "default", "b"), (2, "old", "old"), (3, "default", "b")])])
def test_files_with_differing_columns_each_set_their_own(site, how, expected):
    site.sql("""CREATE DOMAIN word AS text NOT NULL;
                CREATE TABLE t (k int PRIMARY KEY, a word DEFAULT 'default', b text);
                INSERT INTO t VALUES (2, 'old', 'old')""")
    site.write("in/1.csv", "k,a\n1,a\n2,a\n")
    site.write("in/2.csv", "k,b\n1,b\n")
    site.write("in/3.jsonl", '{"k": 3, "b": "b"}\n')
    site.load("in", "-t", "t", *how.split())
    assert site.rows() == expected


def test_many_files_with_differing_columns_take_no_more_locks_than_two(stock_site):
    stock_site.sql("""CREATE TABLE t (k int PRIMARY KEY, a text, b text); CREATE TABLE seen (n int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen
          SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid(); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT ON t EXECUTE FUNCTION note()""")
    for n in range(40):
        stock_site.write(f"in/{n:02}.csv", f"k,{'ab'[n % 2]}\n{n},x\n{n},y\n")
    stock_site.load("in", "-t", "t", "--on-conflict", "update")
    locks = [n for n, in stock_site.rows("TABLE seen")]
    assert len(locks) == 40 and max(locks) <= locks[1]


@pytest.mark.parametrize("width, status", [(1599, 0), (1600, REFUSED)])
def test_a_merge_takes_all_but_one_of_the_most_columns(stock_site, width, status):
    names = [f"c{n}" for n in range(width)]
    stock_site.sql(f"CREATE TABLE t ({' int, '.join(names)} int, PRIMARY KEY (c0));"
                   "INSERT INTO t VALUES (1)")
    stock_site.write("t.csv", ",".join(names) + "\n" + ",".join("1" * width) + "\n")
    outcome = stock_site.load("t.csv", "--on-conflict", "update", status=status)
    assert "limit is 1599" in outcome.stderr if status else outcome.summary["updated"] == 1


@pytest.mark.parametrize("how", ["", "--on-conflict update"])
def test_bad_rows_among_children_that_precede_their_parents_cost_linear_work(site, how):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, n int CHECK (n = 0))")
    count = 150
    chain = [f"{n},{n + 1 if n < count else ''},0\n" for n in range(1, count + 1)]
    cycle = ["-1,-2,0\n", "-2,-1,0\n"]
    bad = ["-3,-4,0\n", "-4,-99,0\n", "-5,-6,0\n", "-6,-5,1\n"]
    site.write("t.csv", "id,parent,n\n" + "".join([cycle[0], *bad, *chain, cycle[1]]))
    before = site.value("SELECT txid_current()")
    site.load("t.csv", "--rejects", "bad.csv", *how.split(), status=REJECTS)
    assert site.value("SELECT txid_current()") - before < 3 * count
    assert sorted(site.read("bad.csv").splitlines(True)[1:]) == bad
    assert site.value("SELECT count(*) FROM t") == count + 2
