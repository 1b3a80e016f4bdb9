/*
 * transaction.c: everything that must happen after a BEGIN and before a COMMIT, in its order.
 */
#include "cli/commands/load/transaction.h"

#include "cli/common/interrupt.h"
#include "cli/send/connection_pool.h"
#include "cli/commands/load/history.h"
#include "cli/db/sequences.h"
#include "cli/merge/stage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void
haul_transaction_begin(haul_load *load)
{
    haul_buffer sql = {0};

    /* Each statement must see what was committed while the load waited for a lock. */
    haul_putf(&sql, "BEGIN ISOLATION LEVEL READ COMMITTED;"
                    " SET LOCAL idle_in_transaction_session_timeout = 0");
    if (load->request.lock_timeout != NULL)
    {
        PGresult *result;

        haul_putf(&sql, "; SET LOCAL lock_timeout = ");
        haul_put_literal(&sql, load->request.lock_timeout);
        result = PQexec(load->connection, sql.data);
        if (haul_state_is(result, "22"))
            haul_die_usage("--lock-timeout takes a time such as 500ms, 10s or 2min, not \"%s\"",
                           load->request.lock_timeout);
        if (PQresultStatus(result) != PGRES_COMMAND_OK)
            haul_die_server(load->connection, result, NULL);
        PQclear(result);
    }
    else
        haul_run(load->connection, "%s", sql.data);
    load->begin_sql = sql.data;
}

/* A --truncate that the record of loads or its own source may yet rule out locks more later. */
static haul_lock
lock_for(const haul_request *request)
{
    if (request->replace)
        return HAUL_LOCK_REPLACE;
    if (request->truncate && !haul_request_is_recorded(request) && request->from == NULL)
        return HAUL_LOCK_TRUNCATE;
    return request->on_conflict != HAUL_CONFLICT_FAIL ? HAUL_LOCK_MERGE : HAUL_LOCK_INSERT;
}

bool
haul_transaction_lock(haul_load *load, haul_relation *relation)
{
    const haul_request *request = &load->request;

    do
    {
        if (!haul_find_relation(load->connection, request->table, relation))
            return false;
        if (strchr("rpfv", relation->kind) == NULL)
            haul_die(HAUL_EXIT_FAILED, "%s is not a table", relation->label);
        if (haul_request_is_recorded(request) || request->truncate || request->replace)
            haul_ledger_lock(load->connection, relation);
    } while (!haul_lock_relation(load->connection, request->table, relation, lock_for(request)));
    return true;
}

/* Begins a further transaction.  The commit has let go of the table, so all is looked at again. */
static void
begin_again(haul_load *load, const char *server)
{
    haul_relation relation;

    haul_run(load->connection, "%s", load->begin_sql);
    if (!haul_reaches_server(load->connection, server))
        haul_die(HAUL_EXIT_CONNECTION, "a pooler has led the next transaction to another server");
    if (!haul_transaction_lock(load, &relation))
        haul_die(HAUL_EXIT_REFUSED, "table %s no longer exists", load->destination.relation.label);
    haul_ledger_reopen(load->ledger);
    haul_destination_refresh(&load->destination, load->connection, &relation);
    haul_relation_free(&relation);
    if (load->stage != NULL)
        haul_stage_begin(load->stage);
    haul_crew_each(load->crew, haul_lane_begin);
}

static void
commit(haul_load *load)
{
    haul_check_warnings();
    haul_rejects_secure(load->rejects);
    if (load->ledger != NULL)
        haul_ledger_seal(load->ledger);
    haul_crew_commit(load->crew);
}

void
haul_transaction_step(haul_load *load, haul_feed *feed, size_t file, uint64_t line)
{
    load->rows_uncommitted = 0;
    if (load->request.dry_run)
        return;
    haul_crew_each(load->crew, haul_lane_drain);
    if (load->stage != NULL)
        haul_stage_merge(load->stage);
    if (load->request.truncate && load->tally.loaded == 0 && !load->request.allow_empty)
        haul_notice("not committing yet, as the table would be left empty");
    else
    {
        char *server = haul_server_identity(load->connection);

        haul_crew_each(load->crew, haul_lane_finish);
        haul_ledger_record(load->ledger, file, line, false);
        commit(load);
        (void) snprintf(haul_current_failure()->epilogue, sizeof(haul_current_failure()->epilogue),
                        "%" PRIu64 " rows of this run are committed; --resume goes on from there",
                        (uint64_t) load->tally.loaded);
        haul_interrupt_allow();

        begin_again(load, server);
        free(server);
    }
    if (load->stage != NULL)
        haul_stage_admit(load->stage, feed);
}

/*
 * How many rows a view's trigger may have stored without returning them.  The rows count as
 * delivered, as they do for COPY, unless a replaced view is seen to have fewer than are needed.
 */
static uint64_t
unreturned_rows(const haul_load *load)
{
    const haul_destination *view = &load->destination;
    uint64_t dropped = view->relation.kind == 'v' ? load->tally.dropped : 0;
    uint64_t shown;

    if (dropped == 0 || !load->request.replace || !view->may_select)
        return dropped;
    shown = haul_run(load->connection, "SELECT FROM %s OFFSET %" PRIu64 " LIMIT %" PRId64,
                     view->own_rows, (uint64_t) load->tally.loaded,
                     haul_max((int64_t) load->request.min_rows, (int64_t) 1));
    return haul_min(shown, dropped);
}

/* Rows that were passed over as duplicates or conflicts still count as delivered. */
static void
check_delivery(const haul_load *load)
{
    const haul_request *request = &load->request;
    uint64_t good_rows = load->tally.loaded + load->tally.passed_over + unreturned_rows(load);

    if (good_rows < (uint64_t) request->min_rows)
        haul_die(HAUL_EXIT_REFUSED,
                 "only %" PRIu64 " good row%s arrived, and --min-rows asks for %" PRId64
                 "; nothing is changed",
                 good_rows, haul_plural(good_rows), request->min_rows);
    if (good_rows == 0 && (request->truncate || request->replace) && !request->allow_empty)
        haul_die(HAUL_EXIT_REFUSED,
                 "no good rows arrived, so %s is left as it was\n"
                 "hint: Pass --allow-empty to empty it.",
                 load->destination.relation.label);
}

void
haul_transaction_finish(haul_load *load)
{
    const haul_request *request = &load->request;

    /* Staged rows count as loaded until the merge, which a poor delivery is spared. */
    check_delivery(load);
    if (load->stage != NULL)
    {
        haul_stage_merge(load->stage);
        check_delivery(load);
    }
    if (load->tally.loaded == 0 && unreturned_rows(load) > 0)
        haul_warning("the trigger on %s returned no row, so all count as skipped, even if it has "
                     "stored them\nhint: Have it RETURN NEW for each row that it stores.",
                     load->destination.relation.label);
    haul_crew_each(load->crew, haul_lane_finish);
    haul_sequences_check(&load->destination, haul_crew_connections(load->crew),
                         (size_t) request->jobs, request->reset_sequences && !request->dry_run);

    if (request->dry_run)
    {
        haul_check_warnings();
        haul_rejects_secure(load->rejects);
        haul_run(load->connection, "ROLLBACK");
    }
    else
        commit(load);
    haul_interrupt_only_cancel();
}
