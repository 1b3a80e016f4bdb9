/* account.c: the counts of one connection's rows, and the message for a failed statement. */
#include "cli/send/account.h"

#include "cli/send/encode.h"

#include <inttypes.h>

void
haul_account_copied(haul_account *account)
{
    const haul_send_settings *settings = account->settings;
    haul_copy_totals *totals = &account->stream.totals;
    bool may_drop = settings->upsert != NULL ||
                    (settings->destination->may_drop_rows && !settings->must_store_all);
    uint64_t sent = 0;

    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
    {
        sent += totals->sent[wire];
        settings->counts->sent[wire] += totals->sent[wire];
    }
    if (totals->stored > sent || (totals->stored < sent && !may_drop))
        haul_throw(HAUL_EXIT_REFUSED, "the server took %" PRIu64 " rows, but %" PRIu64 " were sent",
                   totals->stored, sent);
    account->stored += totals->stored;
    settings->counts->loaded += totals->stored;
    settings->counts->skipped += sent - totals->stored;
    *totals = (haul_copy_totals){0};
}

void
haul_account_reject(haul_account *account, const haul_encoded_chunk *chunk, size_t row,
                    haul_row_error why)
{
    haul_bad_row bad = {chunk->plan->origin, haul_encoded_chunk_line(chunk, row), why};
    haul_buffer *bytes = &account->row_bytes;

    if (account->settings->saves_rejects)
        haul_restore_row(chunk, row, bytes);
    haul_reject(account->settings->rejects, &bad, bytes->data, bytes->length);
}

void
haul_account_unsent(haul_account *account, const haul_encoded_chunk *chunk, size_t from, size_t to)
{
    haul_send_counts *counts = account->settings->counts;
    const haul_row_error *errors = (const haul_row_error *) chunk->row_errors.data;
    uint64_t blanks = 0;

    for (size_t row = from; row < to; row++)
    {
        uint32_t state = chunk->rows[row].state;

        blanks += chunk->rows[row].blanks;
        if (haul_likely(state == HAUL_SPAN_GOOD))
            continue;
        if (state == HAUL_SPAN_BLANK)
            counts->skipped++;
        else
            haul_account_reject(account, chunk, row, errors[state - HAUL_SPAN_BAD]);
    }

    /* These lines have no spans of their own, so the dispatcher has not counted them. */
    counts->read += blanks;
    counts->skipped += blanks;
}

/* ---- Failures ---- */

/* Whether an error came from within a trigger or a default, by the lines of its context. */
static bool
is_from_user_code(const char *context)
{
    const char *second = strchr(context, '\n');

    /*
     * The context of a wait for a unique key has one line for the index, and a second for COPY
     * unless the key is deferred.  Any other context of several lines comes from user code.
     */
    return second != NULL && (strncmp(second + 1, "COPY ", 5) != 0 ||
                              strncmp(context, "SQL", 3) == 0 || strncmp(context, "PL/", 3) == 0);
}

/* Throws for a statement that was ended while it waited for another of the load's connections. */
static _Noreturn void
throw_deadlock(const haul_account *account, const PGresult *error, haul_bad_row *row)
{
    const haul_destination *table = account->settings->destination;
    const char *context = PQresultErrorField(error, PG_DIAG_CONTEXT);

    if (table->has_unique && (table->relation.manager == HAUL_MANAGER_CITUS ||
                              (context != NULL && !is_from_user_code(context))))
    {
        row->error.message =
            "duplicate key: this row had to wait for one that another of the load's "
            "connections has written\nhint: Without --jobs, the server names the key.";
        haul_throw_bad_row(row);
    }
    haul_throw(HAUL_EXIT_FAILED,
               HAUL_DEADLOCK_MESSAGE "%s%s\nhint: A trigger that updates one row from every "
                                     "connection does this. Load without --jobs.",
               context != NULL ? "\ndetail: " : "", context != NULL ? context : "");
}

/* The SQLSTATEs here are deadlock_detected and feature_not_supported. */
void
haul_account_throw(const haul_account *account, const PGresult *error)
{
    const haul_send_settings *settings = account->settings;
    PGconn *connection = account->stream.connection;
    haul_bad_row row = {account->origin, haul_copy_stream_error_line(&account->stream, error)};

    /* Citus parses each row on its line, but a shard judges the row later and counts its own. */
    if (settings->destination->relation.manager == HAUL_MANAGER_CITUS && !settings->is_indirect &&
        !haul_state_is(error, "22"))
        row.line = 0;
    if (account->is_deadlocked || (account->sender_count > 1 && haul_state_is(error, "40P01")))
        throw_deadlock(account, error, &row);
    if (haul_state_is(error, "0A000") && haul_was_raised_in(error, "DoCopy"))
        haul_throw(HAUL_EXIT_FAILED,
                   "%s\nhint: Load as a role that row security does not apply to, or pass "
                   "--on-conflict, which uses INSERT.",
                   PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY));
    if (!haul_is_about_a_row(error) || account->origin == NULL)
        haul_throw_server_error(connection, error, NULL);
    row.error = haul_explain_row_error(connection, error);

    /*
     * A row may have gone in an earlier statement than the row of the same table that it refers to.
     * Each input is a statement, and before PostgreSQL 16 so is each run of like defaults.
     */
    if (haul_state_is(error, HAUL_FOREIGN_KEY_VIOLATION) &&
        settings->destination->refers_to_itself && !settings->is_indirect &&
        (settings->has_many_inputs || account->stream.splits_by_defaults))
        row.error.message =
            haul_string("%s\nhint: If that row comes later in the load, pass --rejects, "
                        "which holds the rows back until all have arrived.",
                        row.error.message);
    haul_throw_bad_row(&row);
}
