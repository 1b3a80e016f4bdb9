/*
 * pass.c: runs, undoes and accepts passes.
 */
#include "cli/commands/load/pass.h"

#include "cli/common/progress.h"
#include "cli/input/location.h"
#include "cli/send/steps.h"

static bool
can_be_read_again(const haul_load_inputs *inputs)
{
    if (inputs->remote != NULL || inputs->inferred != NULL)
        return false;
    for (size_t i = 0; i < inputs->count; i++)
    {
        const char *path = inputs->options->files.items[i];
        haul_location_status status;

        if (strcmp(path, "-") == 0 || !haul_location_examine(path, &status) ||
            status.kind != HAUL_LOCATION_FILE)
            return false;
    }
    return true;
}

bool
haul_may_make_passes(const haul_planned_load *load)
{
    return load->inputs->options->commit_every == 0 && load->total_bytes > 0 &&
           !load->destination->has_triggers && can_be_read_again(load->inputs);
}

bool
haul_has_statement_timeout(PGconn *connection)
{
    return haul_run(connection,
                    "SELECT WHERE pg_catalog.current_setting('statement_timeout') <> '0'") > 0;
}

/* libpq cancels a COPY that is still open when the rollback is sent. */
bool
haul_pass_run(haul_load_pass *pass, void (*work)(void *pass), bool keep)
{
    PGconn *connection = pass->load->connection;
    char *timeout = haul_resource_keep(haul_query_value(connection, "SHOW lock_timeout", 0));
    bool may_wait = pass->statement == NULL || pass->statement->options == NULL;
    haul_failure failure = {0};
    bool succeeded;

    pass->settings = pass->load->plan->send;
    pass->last_lines = haul_resource_keep(haul_alloc(pass->load->inputs->count, sizeof(uint64_t)));
    haul_savepoint_begin(connection);
    if (!may_wait)
        haul_run(connection, "SET LOCAL lock_timeout = 1");
    succeeded = haul_try(work, pass, &failure);
    if (failure.status == HAUL_EXIT_CONNECTION || failure.is_from_outside ||
        (may_wait && failure.status == HAUL_EXIT_LOCKED))
        haul_throw(failure.status, "%s", failure.message);
    haul_savepoint_end(connection, succeeded && keep);
    if (!succeeded && pass->settings.steps != NULL)
        haul_step_totals_clear(pass->settings.steps);
    PQclear(haul_query(connection, "SELECT pg_catalog.set_config('lock_timeout', $1, true)", 1,
                       timeout));
    return succeeded;
}

/* The rejects have no file, so any bad row ends the pass. */
void
haul_pass_open_sender(haul_load_pass *pass)
{
    pass->settings.upsert = pass->statement;
    pass->settings.counts = &pass->counts;
    pass->settings.rejects = haul_rejects_create(&(haul_rejects_options){0});
    pass->settings.bisects = false;

    /* An upsert collects the steps of the one pass that it keeps. */
    if (pass->load->plan->merge != NULL)
        pass->settings.steps = NULL;
    pass->pool = haul_connection_pool_create(pass->load->connection, 1, NULL, &pass->settings);
    pass->dispatcher = haul_dispatcher_create(pass->pool, &pass->settings, pass->load->total_bytes);
}

haul_row_reader *
haul_pass_begin_input(haul_load_pass *pass, size_t index, uint64_t line, bool *columns)
{
    const haul_planned_load *load = pass->load;
    haul_row_reader *reader = haul_load_input_open(load->inputs, index, line, load->destination,
                                                   &load->plan->columns, columns);

    if (pass->suits_columns != NULL && !pass->suits_columns(load, columns))
        haul_throw(HAUL_EXIT_REFUSED, "%s lacks columns that COPY would need", reader->name);
    haul_dispatch_begin(
        pass->dispatcher, reader,
        haul_rejects_add_input(pass->settings.rejects, reader, load->destination->table.columns),
        line);
    return reader;
}

void
haul_pass_send_all(haul_load_pass *pass)
{
    const haul_planned_load *load = pass->load;

    pass->settings.target = &load->plan->direct;
    pass->settings.is_indirect = pass->settings.saves_rejects = false;
    haul_pass_open_sender(pass);
    for (size_t index = 0; index < load->inputs->count; index++)
    {
        bool columns[HAUL_MAX_FIELDS] = {0};
        uint64_t *line = &pass->last_lines[index];
        uint64_t allowed = UINT64_MAX;
        uint64_t read_before = pass->counts.read;
        haul_row_reader *reader;

        if (haul_history_is_complete(load->history, index, line))
            continue;
        reader = haul_pass_begin_input(pass, index, *line, columns);
        (void) haul_dispatch_rows(pass->dispatcher, &allowed, line);
        haul_dispatch_end(pass->dispatcher, haul_load_input_size(load->inputs, index));
        haul_load_input_close(load->inputs, index, reader, &pass->counts, read_before);
    }
    if (pass->statement != NULL)
        haul_progress_phase("merging");
    haul_connection_pool_each(pass->pool, haul_sender_finish);
}

void
haul_pass_accept(const haul_load_pass *pass)
{
    const haul_planned_load *load = pass->load;
    uint64_t line;

    for (size_t index = 0; load->history != NULL && index < load->inputs->count; index++)
        if (!haul_history_is_complete(load->history, index, &line))
            haul_history_note(load->history, index, pass->last_lines[index], /* complete = */ true);
    *load->plan->send.counts = pass->counts;
}

static void
send_all(void *pass)
{
    haul_pass_send_all(pass);
}

/*
 * Under --rejects, a bad row is no reason to fail, and an undone pass would leave the table twice
 * its size.  The bisector has deferred keys checked at once, which is faster than deferring them.
 * A dry run has to protect the sequences from each input.
 */
static bool
bisects_only_for_a_line(const haul_planned_load *load)
{
    const haul_send_settings *send = &load->plan->send;

    return send->bisects && !send->saves_rejects && !load->destination->is_foreign &&
           !load->destination->has_deferrable && !load->inputs->options->dry_run;
}

bool
haul_try_without_bisecting(const haul_planned_load *load)
{
    haul_load_pass pass = {.load = load};

    if (!load->plan->send.has_extension || load->total_bytes < HAUL_FEW_BYTES ||
        !bisects_only_for_a_line(load) || !haul_may_make_passes(load) ||
        haul_has_statement_timeout(load->connection) ||
        !haul_pass_run(&pass, send_all, /* keep = */ true))
        return false;
    haul_pass_accept(&pass);
    return true;
}
