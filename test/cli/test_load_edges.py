"""Loads at the edges of a merge, of a role's privileges, and of the terminal."""

import os
import pty
import signal
import termios

import pytest

from sites import DATA, REFUSED, REJECTS
from test_load_privileges import TABLE, grant, rows


def test_a_file_that_is_opened_after_a_commit_must_have_the_key(stock_site):
    stock_site.sql("CREATE TABLE t (id int PRIMARY KEY, note text)")
    stock_site.write("a.jsonl", '{"id": 1}\n{"id": 2}\n')
    stock_site.write("b.jsonl", '{"note": "no key"}\n')
    outcome = stock_site.load("a.jsonl", "b.jsonl", "-t", "t", "--on-conflict", "update",
                              "--commit-every", "1", status=DATA)
    assert 'b.jsonl lacks column "id"' in outcome.stderr


def test_ctrl_c_ends_the_password_prompt_at_once_and_leaves_the_echo_on(stock_site):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.alarm(20)
        os.execvpe("pg_haul", ["pg_haul", "dump", "-t", "t", "-W"], stock_site.env)
    shown = b""
    while b"Password: " not in shown:
        shown += os.read(terminal, 4096)
    assert not termios.tcgetattr(terminal)[3] & termios.ECHO
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    os.close(terminal)


@pytest.mark.parametrize("name", ["t", "v"])
def test_a_grant_on_one_column_shows_that_an_old_row_is_kept(stock_site, name):
    grant(stock_site, "INSERT, DELETE, SELECT (note)", TABLE + """
        CREATE VIEW v AS TABLE t; GRANT INSERT, DELETE, SELECT (note) ON v TO PUBLIC;
        CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN INSERT INTO t SELECT NEW.*; RETURN NEW; END';
        CREATE TRIGGER add INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION add();
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW WHEN (OLD.id = 2)
          EXECUTE FUNCTION keep()""")
    stock_site.write("t.csv", "3,new\n")
    stock_site.load("t.csv", "-t", name, "--replace", status=REFUSED)
    stock_site.admin.execute("DROP TRIGGER keep ON t")
    stock_site.load("t.csv", "-t", name, "--replace")
    assert rows(stock_site) == [(3, "new")]


@pytest.mark.parametrize("readable, query", [
    ("", "SELECT (whole).* FROM (SELECT all_of_t() AS whole) AS called"),
    ("", "SELECT (newest()).* WHERE (newest()).id IS NOT NULL"),
    ("(id, note)", "SELECT (SELECT max(id) FROM t) AS id, (SELECT max(note) FROM t) AS note"),
], ids=["set", "scalar", "subqueries"])
def test_a_view_may_not_keep_an_old_row_behind_its_select_list(stock_site, readable, query):
    grant(stock_site, "ALL", TABLE + f"""
        CREATE FUNCTION all_of_t() RETURNS SETOF t LANGUAGE sql AS 'TABLE t';
        CREATE FUNCTION newest() RETURNS t LANGUAGE sql AS 'TABLE t ORDER BY id DESC LIMIT 1';
        CREATE VIEW v AS {query}; GRANT INSERT, DELETE, SELECT {readable} ON v TO PUBLIC;
        CREATE FUNCTION w() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          IF TG_OP = 'INSERT' THEN INSERT INTO t SELECT NEW.*; RETURN NEW; END IF;
          DELETE FROM t WHERE id = OLD.id AND id <> 2; RETURN OLD; END$$;
        CREATE TRIGGER w INSTEAD OF INSERT OR DELETE ON v FOR EACH ROW EXECUTE FUNCTION w()""")
    stock_site.load(stock_site.write("v.csv", "3,new\n"), "--replace", status=REFUSED)
    assert rows(stock_site) == [(1, "old"), (2, "old")]


def test_text_that_is_not_utf8_fails_only_if_it_reaches_the_server(stock_site):
    stock_site.sql("CREATE TABLE t (id int, note text)")
    stock_site.write("t.csv", "id,note\n1,ü\nx,bad\n".encode("latin1"))
    stock_site.load("t.csv", "--encoding", "latin1", "--null", os.fsdecode(b"\xa7"),
                    "--rejects", "bad.csv", status=REJECTS)
    assert stock_site.rows() == [(1, "ü")]
    outcome = stock_site.load("t.csv", "-t", os.fsdecode(b"t\xa7"), status=DATA)
    assert 'invalid byte sequence for encoding "UTF8": 0xa7' in outcome.stderr
