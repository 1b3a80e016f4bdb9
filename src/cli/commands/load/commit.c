/*
 * commit.c: merges a load's staged rows, applies its safeguards, and ends its transactions.
 */
#include "cli/commands/load/commit.h"

#include "cli/commands/load/delivery.h"
#include "cli/commands/load/transaction.h"
#include "cli/common/interrupt.h"
#include "cli/common/progress.h"
#include "cli/db/sequences.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- Merging ---- */

/*
 * Merges the staged rows into the table, and corrects the counts.  A row counts as loaded from the
 * time that it is staged, but the merge may yet skip or reject it.
 */
static void
apply_merge(haul_load_run *run)
{
    haul_send_counts *rows = &run->result->rows;
    haul_merge_counts done = haul_merge_apply(run->plan.merge, rows->loaded - run->merged_rows);

    run->merged_rows += done.inserted + done.updated + done.unchanged;
    rows->loaded = run->merged_rows;
    rows->skipped += done.passed_over + done.dropped;
    haul_merge_counts_add(&run->result->merged, &done);
}

void
haul_load_prepare_merge(haul_load_run *run, const haul_row_reader *reader, const bool *columns)
{
    haul_merge *merge = run->plan.merge;

    if (merge == NULL)
        return;
    if (haul_merge_must_apply_before(merge, columns))
        apply_merge(run);
    haul_merge_add_input(merge, reader->name, columns, haul_row_reader_may_default(reader),
                         haul_dispatch_next_position(run->dispatcher));
}

/* ---- Committing ---- */

/*
 * Commits the transaction, with the rejects and the load history, or for --dry-run rolls it back.
 * haul_sender_finish() must have run for every sender.
 */
static void
end_transaction(haul_load_run *run)
{
    haul_check_warnings();
    haul_rejects_sync(run->rejects);
    if (run->history != NULL && !run->options->dry_run)
        haul_history_write(run->history);
    if (run->options->dry_run)
        haul_run(run->connection, "ROLLBACK");
    else
        haul_connection_pool_commit(run->pool);
}

/*
 * Begins a further transaction.  The commit has released the locks, so this checks that the
 * connection still leads to `server` (from haul_server_identity()), that no other run has changed
 * the load history, and that the table's definition still suits the converted rows.
 */
static void
begin_again(haul_load_run *run, const char *server)
{
    haul_relation relation;

    haul_run(run->connection, "%s", run->begin_sql);
    if (!haul_reaches_server(run->connection, server))
        haul_throw(HAUL_EXIT_CONNECTION, "a pooler has led the next transaction to another server");
    if (!haul_lock_destination(&relation, run->connection, run->options))
        haul_throw(HAUL_EXIT_REFUSED, "table %s no longer exists", run->destination.relation.label);
    haul_history_check_unchanged(run->history);
    haul_destination_refresh(&run->destination, run->connection, &relation);
    haul_relation_free(&relation);
    if (run->plan.merge != NULL)
        haul_merge_begin_transaction(run->plan.merge);
    haul_connection_pool_each(run->pool, haul_sender_begin);
}

void
haul_load_commit_step(haul_load_run *run, size_t file, uint64_t line)
{
    const haul_send_counts *rows = &run->result->rows;
    haul_failure *failure = haul_current_failure();
    char *server;

    haul_connection_pool_each(run->pool, haul_sender_drain);
    if (run->plan.merge != NULL)
        apply_merge(run);
    if (run->truncates && rows->loaded == 0 && !run->options->allow_empty)
    {
        haul_notice("not committing yet, as the table would be left empty");
        return;
    }
    server = haul_server_identity(run->connection);
    haul_connection_pool_each(run->pool, haul_sender_finish);
    haul_history_note(run->history, file, line, /* complete = */ false);
    end_transaction(run);
    (void) snprintf(failure->epilogue, sizeof(failure->epilogue),
                    "%" PRIu64 " rows of this run are committed; --resume goes on from there",
                    (uint64_t) rows->loaded);
    haul_interrupt_allow();
    begin_again(run, server);
    free(server);
}

/* Whether the load has changed the table, and under --on-conflict more than a trifle. */
static bool
needs_analyze(const haul_load_run *run)
{
    const haul_load_result *result = run->result;
    uint64_t changed = result->rows.loaded - result->merged.unchanged +
                       (run->options->delete_missing ? result->merged.deleted : 0);

    return changed > 0 && (run->options->on_conflict == HAUL_CONFLICT_FAIL ||
                           !haul_destination_dwarfs(&run->destination, run->connection, changed));
}

void
haul_load_finish(haul_load_run *run)
{
    const haul_load_options *options = run->options;
    haul_load_result *result = run->result;
    PGconn *const *connections = haul_connection_pool_list(run->pool, &result->connections);
    haul_delivery delivery = {options, result, &run->destination, run->connection};
    bool analyzes;

    /* Staged rows count as loaded, so too few rows can be refused before the costly merge. */
    haul_check_enough_rows(&delivery);
    if (run->plan.merge != NULL)
    {
        apply_merge(run);
        haul_check_enough_rows(&delivery);
    }
    haul_warn_of_unreturned_rows(&delivery);
    haul_connection_pool_each(run->pool, haul_sender_finish);
    analyzes = !options->dry_run && !options->no_analyze && needs_analyze(run);
    if (run->part != NULL)
    {
        if (run->plan.merge != NULL)
            haul_merge_end(run->plan.merge);
        run->part->needs_analyze = analyzes;
        return;
    }
    haul_rebuild_finish(run->rebuild);
    haul_sequences_check(&run->destination, connections, result->connections,
                         options->reset_sequences && !options->dry_run);
    end_transaction(run);

    haul_interrupt_only_cancel();
    if (analyzes)
    {
        haul_progress_phase("analyzing");
        haul_analyze_destinations(&(const haul_destination *){&run->destination}, 1,
                                  run->connection, run->begin_sql);
    }
}
