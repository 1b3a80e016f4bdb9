"""pg_haul restore must make the database that pg_restore makes, however it is interrupted."""

import itertools
import random
import signal
import time

import pytest

import harness
from restores import Database, finish, is_unfinished
from sites import CONNECTION, INTERRUPTED, LOCKED, REFUSED, wait_for


def paused(target, archive, command_tag):
    """Starts a restore that stops at its first such statement, until the connection is closed."""
    target.sql(f"""
        CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(1); END';
        CREATE EVENT TRIGGER pause ON ddl_command_start WHEN TAG IN ('{command_tag}')
            EXECUTE FUNCTION pause()""")
    holder = target.connect()
    holder.execute("SELECT pg_advisory_lock(1)")
    process = target.start(archive)
    wait_for(lambda: target.is_waiting("advisory"), "the restore to pause")
    return process, holder


UNPAUSE = "DROP EVENT TRIGGER pause; DROP FUNCTION pause"


def test_an_interrupted_run_goes_on_only_with_resume_and_its_own_archive(own_server, awkward, shop):
    target = Database(own_server)
    process, holder = paused(target, awkward.archive, "CREATE TRIGGER")
    with holder:
        assert "another restore" in target.restore(awkward.archive, "--resume", status=LOCKED)[1]
        process.send_signal(signal.SIGINT)
        tables, messages = finish(process, INTERRUPTED)
        assert "public.orders" in tables and "--resume" in messages
    target.sql(UNPAUSE)
    assert "--resume" in target.restore(awkward.archive, status=REFUSED)[1]
    assert "another source" in target.restore(shop.archive, "--resume", status=REFUSED)[1]
    assert target.restore(awkward.archive, "--resume")[0] == {}
    assert target.contents() == awkward.contents


@pytest.mark.parametrize("command_tag, reloaded", [("CREATE TRIGGER", {"public.scratch"}),
                                                   ("REFRESH MATERIALIZED VIEW", None)])
def test_a_crash_brings_back_the_rows_of_unlogged_tables(installation, awkward, command_tag,
                                                         reloaded):
    with harness.Cluster(installation, {"synchronous_commit": "on"}) as cluster:
        target = Database(cluster)
        process, holder = paused(target, awkward.archive, command_tag)
        with holder:
            cluster.crash()
        assert "tables are complete" in finish(process, CONNECTION)[1]
        cluster.start()
        target.sql(UNPAUSE)
        assert target.sql("TABLE scratch") == []
        tables, messages = target.restore(awkward.archive, "--resume")
        assert set(tables) == reloaded if reloaded else "starting over" in messages, messages
        assert target.contents() == awkward.contents


def test_a_step_is_tried_again_after_a_deadlock(own_server, folder):
    """The check makes the load wait for a session that then waits for the load."""
    source = Database(own_server, """
        CREATE FUNCTION gate(int) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_advisory_xact_lock_shared(1);
            PERFORM set_config('deadlock_timeout', '1ms', true), pg_advisory_xact_lock_shared(2);
            RETURN true;
        END $$;
        CREATE TABLE t (a int CHECK (gate(a)));
        INSERT INTO t VALUES (1)""")
    target = Database(own_server)
    with target.connect() as first, target.connect() as second:
        first.execute("SELECT pg_advisory_lock(1)")
        second.execute("SET deadlock_timeout = '1h'; SELECT pg_advisory_lock(2)")
        process = target.start(source.dump(folder))
        wait_for(lambda: target.is_waiting("advisory"), "the load to wait")
        second.pgconn.send_query(b"SELECT count(*) FROM t; SELECT pg_advisory_unlock(2)")
        wait_for(lambda: target.is_waiting("relation"), "the other session to wait")
        first.execute("SELECT pg_advisory_unlock(1)")
        finish(process)
        while second.pgconn.get_result():
            pass
    assert target.sql("TABLE t") == [(1,)]


def kill_at_random(installation, sample, seed, targets):
    """Kills the command or the server, a little later each time, until a run gets to its end."""
    chance = random.Random(seed)
    with harness.Cluster(installation) as cluster:
        for _ in range(targets):
            target = Database(cluster)
            options = ["--resume", *chance.choice([[], ["--clean", "--if-exists"]])]
            for attempt in itertools.count(1):
                process = target.start(sample.archive, *options,
                                       PGOPTIONS=f"-c pg_haul.enabled={chance.randrange(2)}")
                time.sleep(chance.uniform(0, 0.1 * attempt))
                if chance.random() < 0.3:
                    cluster.crash()
                    messages = process.communicate()[1]
                    cluster.start()
                    # A crash after the last commit empties an unlogged table as ever.
                    if not is_unfinished(target) and target.sql("SELECT FROM pg_event_trigger"):
                        target.sql("SET session_replication_role = replica;"
                                   "INSERT INTO scratch VALUES (1, 1) ON CONFLICT DO NOTHING")
                else:
                    process.kill()
                    messages = process.communicate()[1]
                assert process.returncode in (0, CONNECTION, LOCKED, -signal.SIGKILL), messages
                wait_for(lambda: not has_sessions(target), "the command's sessions to end")
                if target.sql("SELECT FROM pg_event_trigger"):
                    break
            assert target.contents() == sample.contents


def has_sessions(target):
    return target.sql("SELECT FROM pg_stat_activity WHERE application_name = 'pg_haul'")


def test_killing_and_running_again_ends_in_the_same_database(installation, awkward):
    kill_at_random(installation, awkward, seed=0, targets=1)


@pytest.mark.long
@pytest.mark.seeds(5)
def test_many_kills_end_in_the_same_database(installation, awkward, seed):
    kill_at_random(installation, awkward, seed, targets=5)
