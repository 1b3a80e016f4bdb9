/*
 * sender.c: streams chunks into one long statement, whose error names its line.  Where that is not
 * enough, the chunks go through bisect.c instead.
 */
#include "cli/send/sender.h"

#include "cli/common/progress.h"

void
haul_sender_open(haul_sender *sender, PGconn *connection, const haul_send_settings *settings,
                 haul_send_outputs outputs, size_t count)
{
    *sender = (haul_sender){.account = {.settings = settings,
                                        .outputs = outputs,
                                        .stream = &sender->stream,
                                        .is_parallel = count > 1}};
    sender->bisector = haul_bisector_create(&sender->account, count);
    haul_copy_stream_open(&sender->stream, connection, outputs.steps);
}

void
haul_sender_close(haul_sender *sender)
{
    haul_copy_stream_close(&sender->stream);
    haul_bisector_free(sender->bisector);
    haul_deferral_free(&sender->deferral);
    haul_buffer_free(&sender->account.row_bytes);
    haul_buffer_free(&sender->ranges);
}

void
haul_sender_begin(haul_sender *sender)
{
    const haul_send_settings *settings = sender->account.settings;
    const haul_destination *destination = settings->destination;
    PGconn *connection = sender->stream.connection;

    haul_deferral_free(&sender->deferral);
    if ((destination->has_deferrable || destination->relation.kind == 'v') &&
        (settings->bisects || settings->is_indirect))
        sender->deferral = haul_plan_deferral(connection, destination, !settings->is_indirect);
    if (sender->deferral.after_begin != NULL)
        haul_run(connection, "%s", sender->deferral.after_begin);
    if (settings->saves_rejects && !settings->is_indirect)
        haul_deferral_add_triggers(&sender->deferral, connection, destination);
    sender->stream.after_each = sender->deferral.after_copy;
}

/* Adds the lines of the chunk's rows [from, to) to the sender's ranges. */
static void
note_range(haul_sender *sender, const haul_origin *origin, const haul_encoded_chunk *chunk)
{
    haul_line_range next = {origin, haul_encoded_chunk_line(chunk, chunk->from),
                            haul_encoded_chunk_line(chunk, chunk->to) - 1};
    haul_line_range *known = (haul_line_range *) sender->ranges.data;
    size_t count = sender->ranges.length / sizeof(next);

    if (count > 0 && known[count - 1].origin == origin && known[count - 1].last + 1 == next.first)
        known[count - 1].last = next.last;
    else
        haul_put(&sender->ranges, (const char *) &next, sizeof(next));
}

/* The first of the chunk's rows [from, to) that is marked as bad, or else `to`. */
static size_t
first_bad_row(const haul_encoded_chunk *chunk)
{
    size_t row = chunk->row_errors.length > 0 ? chunk->from : chunk->to;

    while (row < chunk->to && chunk->rows[row].state < HAUL_SPAN_BAD)
        row++;
    return row;
}

void
haul_sender_send(haul_sender *sender, const haul_send_plan *plan, haul_encoded_chunk *chunk)
{
    haul_account *account = &sender->account;
    size_t to = chunk->to;
    size_t stop = plan->settings->saves_rejects ? to : first_bad_row(chunk);
    PGresult *error;

    account->origin = plan->origin;
    if (account->is_parallel)
        note_range(sender, plan->origin, chunk);
    chunk->to = stop;
    if (plan->settings->bisects)
        haul_bisector_send(sender->bisector, plan, chunk);
    else if (chunk->from < stop)
    {
        if ((error = haul_copy_stream_send(&sender->stream, plan, chunk, chunk->from, stop)) !=
            NULL)
            haul_account_throw(account, error);
        haul_account_unsent(account, plan, chunk, chunk->from, stop);
    }

    /* The row at `stop` fails the load, unless the server has refused an earlier one. */
    if (stop < to)
    {
        haul_sender_abandon(sender);
        haul_account_unsent(account, plan, chunk, stop, stop + 1);
    }
}

void
haul_sender_abandon(haul_sender *sender)
{
    PGresult *error;

    haul_bisector_drain(sender->bisector);
    error = haul_copy_stream_end(&sender->stream);

    /* A missing key proves nothing: the key may be in the rows that were never sent. */
    if (error != NULL && !haul_state_is(error, HAUL_FOREIGN_KEY_VIOLATION))
        haul_account_throw(&sender->account, error);
    PQclear(error);
}

void
haul_sender_drain(haul_sender *sender)
{
    PGresult *error;

    haul_bisector_drain(sender->bisector);
    if ((error = haul_copy_stream_end(&sender->stream)) != NULL)
        haul_account_throw(&sender->account, error);
    haul_account_copied(&sender->account);
    haul_buffer_free(&sender->account.row_bytes);
}

void
haul_sender_finish(haul_sender *sender)
{
    PGconn *connection = sender->stream.connection;
    PGresult *result;

    haul_sender_drain(sender);

    /* Triggers may have left checks on other tables, which a dry run would never reach. */
    haul_progress_phase("checking constraints");
    result = PQexec(connection, "SET CONSTRAINTS ALL IMMEDIATE");
    if (PQresultStatus(result) == PGRES_COMMAND_OK)
        PQclear(result);
    else if (sender->account.settings->saves_rejects && haul_is_about_a_row(result))
        haul_throw(
            HAUL_EXIT_DATA,
            "%s\nhint: This check is deferred until all the rows are in, so --rejects cannot "
            "tell which to set aside.",
            haul_server_message(connection, result));
    else
        haul_account_throw(&sender->account, result);
}
