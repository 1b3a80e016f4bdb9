/*
 * account.c: counts each row as loaded, rejected or skipped.  Rows that a rollback could still take
 * back must not come here.
 */
#include "cli/send/account.h"

#include "cli/db/server_error.h"

#include <inttypes.h>

/* Whether the error came from within a trigger or a default, by the lines of its context. */
static bool
is_nested(const char *context)
{
    const char *second = strchr(context, '\n');

    /* A wait for a key has one line for the index, and one for COPY unless the key is deferred. */
    return second != NULL && (strncmp(second + 1, "COPY ", 5) != 0 ||
                              strncmp(context, "SQL", 3) == 0 || strncmp(context, "PL/", 3) == 0);
}

/* Ends the load for a lane that waited for another. */
static _Noreturn void
die_clashed(const haul_lane *lane, const PGresult *error, haul_fault *fault)
{
    const char *context = PQresultErrorField(error, PG_DIAG_CONTEXT);

    if (lane->load->destination.has_unique && context != NULL && !is_nested(context))
    {
        fault->message = "duplicate key: this row had to wait for one that another of the load's "
                         "connections has written\nhint: Without --jobs, the server names the key.";
        haul_die_at(HAUL_EXIT_DATA, fault);
    }
    haul_die(HAUL_EXIT_FAILED, HAUL_CLASH_MESSAGE "%s%s\nhint: " HAUL_CLASH_HINT,
             context != NULL ? "\ndetail: " : "", context != NULL ? context : "");
}

/* Each file is a statement, and before PostgreSQL 16 so is each run of rows with like defaults. */
static bool
may_part_rows_from_parents(const haul_lane *lane)
{
    const haul_load *load = lane->load;

    return load->destination.refers_to_itself && load->stage == NULL &&
           (load->request.files.count > 1 || lane->copier.parts_by_defaults);
}

_Noreturn void
haul_die_refused(const haul_lane *lane, const PGresult *error)
{
    PGconn *connection = lane->copier.connection;
    haul_fault fault = {.origin = lane->origin, .line = haul_copier_blame(&lane->copier, error)};

    if (lane->clashed || (lane->load->request.jobs > 1 && haul_state_is(error, "40P01")))
        die_clashed(lane, error, &fault);
    if (haul_state_is(error, "0A000") && haul_was_raised_in(error, "DoCopy"))
        haul_die(HAUL_EXIT_FAILED,
                 "%s\nhint: Load as a role that row security does not apply to, or pass "
                 "--on-conflict, which uses INSERT.",
                 PQresultErrorField(error, PG_DIAG_MESSAGE_PRIMARY));
    if (!haul_is_about_a_row(error) || lane->origin == NULL)
        haul_die_server(connection, error, NULL);
    haul_refusal_explain(connection, error, &fault);
    if (haul_state_is(error, "23503") && may_part_rows_from_parents(lane))
        fault.message =
            haul_string("%s\nhint: If that row comes later in the load, pass --rejects, "
                        "which holds the rows back until all have arrived.",
                        fault.message);
    haul_die_at(HAUL_EXIT_DATA, &fault);
}

void
haul_account_copied(haul_lane *lane)
{
    haul_load *load = lane->load;
    haul_copied *copied = &lane->copier.copied;
    uint64_t sent = 0;

    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
    {
        sent += copied->sent[wire];
        load->tally.sent[wire] += copied->sent[wire];
    }
    if (copied->stored != sent &&
        (copied->stored > sent || !load->destination.may_drop_rows || load->request.from != NULL))
        haul_die(HAUL_EXIT_REFUSED, "the server took %" PRIu64 " rows, but %" PRIu64 " were sent",
                 copied->stored, sent);
    lane->stored += copied->stored;
    load->tally.loaded += copied->stored;
    load->tally.skipped += sent - copied->stored;
    *copied = (haul_copied){0};
}

void
haul_account_reject(haul_lane *lane, const haul_parcel *parcel, size_t index, haul_fault *fault)
{
    const haul_row *row = &parcel->rows[index];
    haul_buffer *bytes = &lane->packer.restored;

    fault->origin = lane->origin;
    fault->line = haul_parcel_line(parcel, index);
    bytes->length = 0;
    if (lane->load->request.rejects != NULL)
        haul_feed_restore(lane->feed, parcel->saved + row[-1].end, row->end - row[-1].end, bytes);
    haul_reject(lane->load->rejects, fault, bytes->data, bytes->length);
}

void
haul_account_left_out(haul_lane *lane, const haul_parcel *parcel, size_t from, size_t to)
{
    uint64_t blanks = 0;

    for (size_t row = from; row < to; row++)
    {
        uint32_t state = parcel->rows[row].state;

        blanks += parcel->rows[row].blanks;
        if (haul_likely(state == HAUL_ROW_GOOD))
            continue;
        if (state == HAUL_ROW_BLANK)
            lane->load->tally.skipped++;
        else
        {
            const haul_flaw *flaw = (const haul_flaw *) parcel->flaws.data + (state - HAUL_ROW_BAD);
            haul_fault fault = {.column = flaw->column,
                                .state = flaw->state[0] != '\0' ? flaw->state : NULL,
                                .message = parcel->words.data + flaw->message};

            haul_account_reject(lane, parcel, row, &fault);
        }
    }
    lane->load->tally.read += blanks;
    lane->load->tally.skipped += blanks;
}
