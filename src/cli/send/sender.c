/*
 * sender.c: streams chunks into one long statement, whose error names its line.  Under --rejects,
 * or where an error may name no line, the chunks go through bisect.c instead.
 */
#include "cli/send/sender.h"

#include "cli/common/interrupt.h"
#include "cli/common/progress.h"

#include <inttypes.h>
#include <stdlib.h>

/* Lines [first, last] of an input. */
typedef struct line_range
{
    const haul_origin *origin;
    uint64_t first, last;
} line_range;

void
haul_sender_open(haul_sender *sender, PGconn *connection, const haul_send_settings *settings,
                 size_t count)
{
    *sender = (haul_sender){.account = {.settings = settings, .sender_count = count}};
    sender->bisector = haul_bisector_create(&sender->account);
    haul_copy_stream_open(&sender->account.stream, connection, settings->steps);
}

void
haul_sender_close(haul_sender *sender)
{
    haul_copy_stream_close(&sender->account.stream);
    haul_bisector_free(sender->bisector);
    haul_buffer_free(&sender->account.row_bytes);
    haul_buffer_free(&sender->ranges);
}

void
haul_sender_begin(haul_sender *sender)
{
    const haul_send_settings *settings = sender->account.settings;
    const haul_destination *destination = settings->destination;
    haul_copy_stream *stream = &sender->account.stream;

    free(stream->after_each);
    stream->after_each = NULL;
    if ((destination->has_deferrable || destination->relation.kind == 'v') &&
        (settings->bisects || settings->is_indirect))
        stream->after_each = haul_deferral_begin(stream->connection, destination,
                                                 !settings->is_indirect, settings->saves_rejects);
}

/* Adds the lines of the chunk's rows [from, to) to the sender's ranges. */
static void
note_range(haul_sender *sender, const haul_encoded_chunk *chunk)
{
    const haul_origin *origin = chunk->plan->origin;
    line_range next = {origin, haul_encoded_chunk_line(chunk, chunk->from),
                       haul_encoded_chunk_line(chunk, chunk->to) - 1};
    line_range *known = (line_range *) sender->ranges.data;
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
haul_sender_send(haul_sender *sender, haul_encoded_chunk *chunk)
{
    haul_account *account = &sender->account;
    size_t to = chunk->to;
    size_t stop = account->settings->saves_rejects ? to : first_bad_row(chunk);
    PGresult *error;

    account->origin = chunk->plan->origin;
    if (account->sender_count > 1)
        note_range(sender, chunk);
    chunk->to = stop;
    if (account->settings->bisects)
        haul_bisector_send(sender->bisector, chunk);
    else if (chunk->from < stop)
    {
        if ((error = haul_copy_stream_send(&account->stream, chunk, chunk->from, stop)) != NULL)
            haul_account_throw(account, error);
        haul_account_unsent(account, chunk, chunk->from, stop);
    }

    /* The row at `stop` fails the load, unless the server has refused an earlier one. */
    if (stop < to)
    {
        haul_sender_abandon(sender);
        haul_account_unsent(account, chunk, stop, stop + 1);
    }
}

void
haul_sender_abandon(haul_sender *sender)
{
    PGresult *error;

    if (sender->account.settings->upsert != NULL)
        return;
    haul_bisector_drain(sender->bisector);
    error = haul_copy_stream_end(&sender->account.stream);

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
    if ((error = haul_copy_stream_end(&sender->account.stream)) != NULL)
        haul_account_throw(&sender->account, error);
    haul_account_copied(&sender->account);
    haul_buffer_free(&sender->account.row_bytes);
}

/* Returns the result unchecked, but throws for a bad row that was to be set aside. */
static PGresult *
run_deferred_checks(PGconn *connection, const char *sql, bool saves_rejects)
{
    PGresult *result = PQexec(connection, sql);

    if (saves_rejects && haul_is_about_a_row(result))
        haul_throw(
            HAUL_EXIT_DATA,
            "%s\nhint: This check is deferred until all the rows are in, so --rejects cannot "
            "tell which to set aside.",
            haul_server_message(connection, result));
    return result;
}

void
haul_sender_finish(haul_sender *sender)
{
    PGconn *connection = sender->account.stream.connection;
    PGresult *result;
    char *checks;

    haul_sender_drain(sender);

    /* Triggers may have left checks on other tables, which a dry run would never reach. */
    haul_progress_phase("checking constraints");
    checks = haul_deferred_checks_sql(connection, sender->account.settings->destination);
    if (checks == NULL)
        return;
    result = run_deferred_checks(connection, checks, sender->account.settings->saves_rejects);
    free(checks);
    if (!haul_is_success(result))
        haul_account_throw(&sender->account, result);
    PQclear(result);
}

void
haul_check_all_deferred(PGconn *connection, bool saves_rejects)
{
    haul_progress_phase("checking constraints");
    PQclear(haul_check_result(
        connection,
        run_deferred_checks(connection, "SET CONSTRAINTS ALL IMMEDIATE", saves_rejects)));
}

/* ---- Committing ---- */

typedef enum commit_outcome
{
    COMMITTED,
    ROLLED_BACK,
    UNKNOWN
} commit_outcome;

/* What the answer to a COMMIT says of the transaction. */
static commit_outcome
outcome_of(PGconn *connection, PGresult *result)
{
    if (PQresultStatus(result) == PGRES_COMMAND_OK && strcmp(PQcmdStatus(result), "COMMIT") == 0)
        return COMMITTED;

    /* An error that ends the session can come after the commit is safe. */
    return PQstatus(connection) == CONNECTION_OK ? ROLLED_BACK : UNKNOWN;
}

/* Warns of what became of each range of lines, and throws with each connection's outcome. */
static _Noreturn void
throw_partial_commit(const haul_sender *senders, size_t count, PGresult *const *results)
{
    static const char *const words[] = {
        [COMMITTED] = "committed", [ROLLED_BACK] = "rolled back", [UNKNOWN] = "outcome unknown"};
    haul_buffer text = {0};

    for (size_t i = 0; i < count; i++)
    {
        PGconn *connection = senders[i].account.stream.connection;
        const line_range *ranges = (const line_range *) senders[i].ranges.data;
        commit_outcome outcome = outcome_of(connection, results[i]);

        for (size_t r = 0; r < senders[i].ranges.length / sizeof(*ranges); r++)
            haul_warning("%s: %s, %ss %" PRIu64 " to %" PRIu64, words[outcome],
                         ranges[r].origin->name, ranges[r].origin->unit, ranges[r].first,
                         ranges[r].last);
        haul_putf(&text, "\ndetail: Connection %zu, with %" PRIu64 " rows: %s", i + 1,
                  senders[i].account.stored, words[outcome]);
        if (outcome != COMMITTED)
            haul_putf(&text, ": %s", haul_server_message(connection, results[i]));
    }
    haul_throw(HAUL_EXIT_PARTIAL, "%s%s",
               count > 1 ? "the commit did not succeed on every connection"
                         : "the connection was lost during the commit",
               text.data);
}

/*
 * Every COMMIT is sent before any answer is read.  Two-phase commit is off on most servers, so some
 * connections can commit while others fail.  All that can be checked beforehand has been, so only a
 * lost connection or a crash should cause that.
 */
void
haul_commit_senders(const haul_sender *senders, size_t count)
{
    PGresult *results[HAUL_MAX_CONNECTIONS] = {0};
    size_t outcomes[UNKNOWN + 1] = {0};

    /* A connection that died while it was idle must show before any other commits. */
    for (size_t i = 0; i < count; i++)
        haul_run(senders[i].account.stream.connection, "SELECT");

    haul_progress_phase("committing");
    haul_interrupt_hold();
    for (size_t i = 0; i < count; i++)
        (void) PQsendQuery(senders[i].account.stream.connection, "COMMIT");
    for (size_t i = 0; i < count; i++)
    {
        PGconn *connection = senders[i].account.stream.connection;
        PGresult *rest;

        results[i] = PQgetResult(connection);
        while ((rest = PQgetResult(connection)) != NULL)
            PQclear(rest);
        outcomes[outcome_of(connection, results[i])]++;
    }
    if (outcomes[ROLLED_BACK] == count)
        haul_throw_server_error(senders[0].account.stream.connection, results[0], NULL);
    if (outcomes[COMMITTED] < count)
        throw_partial_commit(senders, count, results);
    for (size_t i = 0; i < count; i++)
        PQclear(results[i]);
}

void
haul_commit_connection(PGconn *connection, uint64_t rows)
{
    haul_commit_senders(
        &(haul_sender){.account = {.stream.connection = connection, .stored = rows}}, 1);
}
