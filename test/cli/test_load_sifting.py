"""Finding the rows that the server refuses: what it costs, and when deferred checks are made."""

import pytest

from sites import DATA, FAILED, REJECTS, numbered

NEXT_ID = "SELECT pg_current_xact_id()::text::bigint"


def transaction_ids(site, *arguments):
    """How many IDs a load with rejects uses up, which is one for each statement that writes."""
    before = site.value(NEXT_ID)
    outcome = site.load(*arguments, "--rejects", "bad.csv", "--no-analyze", status=REJECTS)
    return site.value(NEXT_ID) - before, outcome


@pytest.mark.parametrize("good, of", [(9, 10), (6, 7), (1, 2), (0, 1)])
def test_bad_values_cost_a_few_statements_at_any_share(site, good, of):
    site.sql("CREATE TABLE t (id int, note text)")
    lines = [f"{'x' * (n % of >= good)}{n},note\n" for n in range(30000)]
    used, _ = transaction_ids(site, site.write("t.csv", "id,note\n" + "".join(lines)))
    assert used < 20
    assert site.read("bad.csv") == "id,note\n" + "".join(line for line in lines if "x" in line)
    assert site.rows("SELECT id FROM t ORDER BY 1") == [(n,) for n in range(30000) if n % of < good]


def test_values_that_only_the_server_reads_survive_among_bad_ones(site):
    site.sql("CREATE TABLE t (id int, day date)")
    days = ["J2451187", "epoch", "never"]
    site.write("t.csv", "id,day\n" + "".join(f"{n},{days[n % 3]}\n" for n in range(3000)))
    used, outcome = transaction_ids(site, "t.csv")
    assert used < 20 and outcome.counts("loaded", "rejected") == (2000, 1000)
    assert site.value("SELECT count(*) FROM t WHERE day IN ('J2451187', 'epoch')") == 2000


@pytest.mark.parametrize("of", [1, 2, 7])
def test_each_row_that_breaks_a_constraint_costs_a_few_statements(stock_site, of):
    stock_site.sql(f"CREATE TABLE t (id int CHECK (id % {of} <> 0), note text)")
    used, outcome = transaction_ids(stock_site, stock_site.write("t.csv", numbered(1, 700)))
    assert outcome.summary["rejected"] == 700 // of and used < 4 * 700 // of + 5


@pytest.mark.parametrize("state, status", [("U0001", REJECTS), ("45000", REJECTS),
                                           ("42501", REJECTS), ("53100", FAILED),
                                           ("40001", FAILED)])
def test_a_trigger_may_refuse_a_row_with_a_state_of_its_own(site, state, status):
    site.sql(f"""CREATE TABLE t (id int, note text);
                 CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS
                   'BEGIN RAISE ''vetoed'' USING ERRCODE = ''{state}''; END';
                 CREATE TRIGGER veto BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 2)
                   EXECUTE FUNCTION veto()""")
    site.load(site.write("t.csv", numbered(1, 3)), "--rejects", "bad.csv", status=status)
    assert site.rows("SELECT id FROM t ORDER BY 1") == ([(1,), (3,)] if status == REJECTS else [])


def test_a_row_that_refers_to_a_later_file_gets_a_hint_that_works(stock_site):
    site = stock_site
    site.sql("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t)")
    arguments = site.write("a.csv", "1,2\n"), site.write("b.csv", "2,2\n"), "-t", "t"
    assert "--rejects" in site.load(*arguments, status=DATA).stderr
    site.load(*arguments, "--rejects", "bad.csv")
    assert site.rows() == [(1, 2), (2, 2)]


# ---- Deferred checks ----


@pytest.fixture
def books(site):
    """A table whose rows must add up to nothing for each entry, by the end of the transaction."""
    site.sql("""CREATE TABLE account (id int PRIMARY KEY); INSERT INTO account VALUES (1);
                CREATE TABLE t (entry int, amount int, note text,
                                account int REFERENCES account INITIALLY DEFERRED);
                CREATE INDEX ON t (entry);
                CREATE FUNCTION balance() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
                  IF sum(amount) <> 0 FROM t WHERE entry = NEW.entry THEN
                    RAISE 'entry % is out of balance', NEW.entry;
                  END IF; RETURN NULL; END$$;
                CREATE CONSTRAINT TRIGGER balance AFTER INSERT ON t INITIALLY DEFERRED
                  FOR EACH ROW EXECUTE FUNCTION balance()""")
    return site


def halves(amount, entries=300):
    return "".join(f"{entry},{amount},{'x' * 2000},1\n" for entry in range(entries))


@pytest.mark.parametrize("options", [[], ["--rejects", "bad.csv"], ["-j", "2"]], ids=" ".join)
def test_a_deferred_trigger_sees_all_the_rows(books, options):
    books.load(books.write("a.csv", halves(5)), books.write("b.csv", halves(-5)), "-t", "t",
               *options)
    assert books.value("SELECT count(*) FROM t") == 600


def test_other_bad_rows_are_set_aside_beside_a_deferred_trigger(books):
    books.write("t.csv", halves(5) + "7,0,orphan,2\n" + halves(-5))
    books.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert (books.value("SELECT count(*) FROM t"), books.read("bad.csv")) == (600, "7,0,orphan,2\n")


def test_a_deferred_trigger_that_fails_ends_the_load(books):
    books.write("t.csv", halves(5) + halves(-5, 299))
    assert "entry 299 is out" in books.load("t.csv", "--rejects", "bad.csv", status=DATA).stderr
    assert (books.rows(), books.files()) == ([], ["t.csv"])


def test_a_trigger_may_add_the_row_that_a_deferred_key_needs(site):
    site.sql("""CREATE TABLE known (id int PRIMARY KEY);
                CREATE TABLE t (id int REFERENCES known INITIALLY DEFERRED, note text);
                CREATE FUNCTION learn() RETURNS trigger LANGUAGE plpgsql AS
                  'BEGIN INSERT INTO known VALUES (NEW.id); RETURN NULL; END';
                CREATE TRIGGER learn AFTER INSERT ON t FOR EACH ROW WHEN (NEW.id <> 2)
                  EXECUTE FUNCTION learn()""")
    assert "line 2" in site.load(site.write("t.csv", numbered(1, 3)), status=DATA).stderr
    site.load("t.csv", "--rejects", "bad.csv", status=REJECTS)
    assert site.rows() == [(1, "row 1"), (3, "row 3")]


def test_a_dry_run_checks_what_triggers_have_deferred_on_other_tables(stock_site):
    stock_site.sql("""CREATE TABLE t (id int, note text);
                      CREATE TABLE log (note text UNIQUE INITIALLY DEFERRED);
                      CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS
                        'BEGIN INSERT INTO log VALUES (NEW.note); RETURN NULL; END';
                      CREATE TRIGGER log AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION log()""")
    stock_site.load(stock_site.write("t.csv", "1,a\n2,a\n"), "--dry-run", status=DATA)


@pytest.mark.parametrize("how", [[], ["--on-conflict", "update"], ["--commit-every", "3"]])
@pytest.mark.parametrize("partitioned", [False, True])
def test_rows_that_a_deferred_trigger_judges_alone_are_set_aside(site, how, partitioned):
    parts = "PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF t DEFAULT" * partitioned
    site.sql(f"""CREATE TABLE t (id int PRIMARY KEY, note text) {parts};
        CREATE TABLE banned AS SELECT generate_series(2, 8, 3) AS id;
        CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          IF NEW.id IN (TABLE banned) THEN RAISE 'banned'; END IF; RETURN NULL; END$$;
        CREATE CONSTRAINT TRIGGER "it's 100%" AFTER INSERT ON t INITIALLY DEFERRED
          FOR EACH ROW EXECUTE FUNCTION judge()""")
    site.write("t.csv", "".join(f"{n},x\n" for n in range(1, 10)))
    site.load("t.csv", "--rejects", "bad.csv", *how, status=REJECTS)
    assert site.read("bad.csv") == "2,x\n5,x\n8,x\n"
    assert [n for n, _ in site.rows()] == [1, 3, 4, 6, 7, 9]
