/*
 * lane.c: sends parcels, and finds the rows that the server refuses.
 *
 * Normally rows stream into one long statement, whose error names its line.  Sifting sends short
 * statements under a savepoint instead.  After a failure it tries fewer rows, led by the line in
 * the error if there is one (a foreign key or a remote server gives none).  A row is only called
 * bad once it has failed by itself, with all the good rows before it in place.
 */
#include "cli/load/lane.h"

#include "cli/load/doubts.h"
#include "cli/load/refusal.h"

#include <inttypes.h>

#define WIDEST_WINDOW ((size_t) 1 << 30)

void
haul_lane_init(haul_lane *lane, haul_load *load, PGconn *connection)
{
    *lane = (haul_lane){.load = load, .window = WIDEST_WINDOW};
    haul_copier_init(&lane->copier, connection);
}

static _Noreturn void
die_refused(const haul_lane *lane, const PGresult *error)
{
    PGconn *connection = lane->copier.connection;
    haul_fault fault = {.origin = lane->origin, .line = haul_copier_blame(&lane->copier, error)};

    if (lane->clashed || (lane->load->request.jobs > 1 && haul_state_is(error, "40P01")))
    {
        fault.message = "duplicate key: this row had to wait for one that another of the load's "
                        "connections has written\nhint: Without --jobs, the server names the key.";
        haul_die_at(HAUL_EXIT_DATA, &fault);
    }
    if (!haul_is_about_a_row(error) || lane->origin == NULL)
        haul_die_server(connection, error, NULL);
    haul_refusal_explain(connection, error, &fault);
    haul_die_at(HAUL_EXIT_DATA, &fault);
}

/* Counts what the statements that have ended did. */
static void
take_counts(haul_lane *lane)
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

static void
reject(haul_lane *lane, const haul_feed *feed, const haul_parcel *parcel, size_t index,
       haul_fault *fault)
{
    const haul_row *row = &parcel->rows[index];
    haul_buffer *bytes = &lane->packer.restored;

    fault->origin = feed->origin;
    fault->line = haul_parcel_line(parcel, index);
    bytes->length = 0;
    if (lane->load->request.rejects != NULL)
        haul_feed_restore(feed, parcel->saved + row[-1].end, row->end - row[-1].end, bytes);
    haul_reject(lane->load->rejects, fault, bytes->data, bytes->length);
}

/* Accounts for the rows in the range that are not good. */
static void
set_aside(haul_lane *lane, const haul_feed *feed, const haul_parcel *parcel, size_t from, size_t to)
{
    for (size_t row = from; row < to; row++)
    {
        uint32_t state = parcel->rows[row].state;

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

            reject(lane, feed, parcel, row, &fault);
        }
    }
}

/* ---- Sifting ---- */

/* From here on, a rollback to the savepoint undoes only what is yet to be sent. */
static const char *
renew_savepoint(haul_lane *lane)
{
    bool had_one = lane->has_savepoint;

    lane->has_savepoint = true;
    return had_one ? "RELEASE pg_haul; SAVEPOINT pg_haul; " : "SAVEPOINT pg_haul; ";
}

static void
settle_doubts(haul_lane *lane, haul_feed *feed, haul_parcel *parcel)
{
    PGconn *connection = lane->copier.connection;

    haul_run(connection, "%s", renew_savepoint(lane));
    if (!haul_doubts_ask(connection, feed, parcel))
        haul_run(connection, "ROLLBACK TO pg_haul");
    if (parcel->has_holes && haul_doubts_remain(parcel))
        haul_parcel_repack(parcel, feed, &lane->packer);
    parcel->doubts.length = 0;
}

/* Returns NULL, or the error of an attempt that has been undone. */
static PGresult *
attempt(haul_lane *lane, const haul_feed *feed, const haul_parcel *parcel, size_t from, size_t to)
{
    haul_copier *copier = &lane->copier;
    PGresult *error;

    copier->prelude = renew_savepoint(lane);
    error = haul_copier_send(copier, feed, parcel, from, to);
    if (error == NULL)
        error = haul_copier_end(copier);
    if (error == NULL)
    {
        take_counts(lane);
        return NULL;
    }
    if (!haul_is_about_a_row(error))
        die_refused(lane, error);
    copier->copied = (haul_copied){0};
    haul_run(copier->connection, "ROLLBACK TO pg_haul");
    return error;
}

static void
sift(haul_lane *lane, haul_feed *feed, haul_parcel *parcel, size_t from, size_t to)
{
    size_t suspect = SIZE_MAX;

    while (from < to)
    {
        size_t end = haul_min(to, from + lane->window);
        PGresult *error = NULL;
        haul_fault fault;

        if (parcel->rows[from].state != HAUL_ROW_GOOD || suspect == from)
            end = from + 1;
        else if (suspect > from && suspect < end)
            end = suspect;
        if (parcel->rows[from].state == HAUL_ROW_GOOD)
            error = attempt(lane, feed, parcel, from, end);

        if (error == NULL)
        {
            set_aside(lane, feed, parcel, from, end);
            if (end - from == lane->window)
                lane->window = haul_min(2 * lane->window, WIDEST_WINDOW);
            from = end;
        }
        else if (end - from == 1)
        {
            haul_refusal_explain(lane->copier.connection, error, &fault);
            reject(lane, feed, parcel, from++, &fault);
            haul_refusal_free(&fault);
        }
        else
        {
            uint64_t line = haul_copier_blame(&lane->copier, error);

            suspect = line > 0 ? haul_parcel_row_at(parcel, line) : SIZE_MAX;
            lane->window = suspect >= from && suspect < end ? suspect - from + 1 : (end - from) / 2;
        }
        PQclear(error);
    }
}

/* ---- The lane ---- */

static size_t
first_bad_row(const haul_parcel *parcel, size_t from, size_t to)
{
    if (parcel->flaws.length == 0)
        return to;
    while (from < to && parcel->rows[from].state < HAUL_ROW_BAD)
        from++;
    return from;
}

void
haul_lane_send(haul_lane *lane, haul_feed *feed, haul_parcel *parcel, size_t from, size_t to)
{
    size_t stop = lane->load->request.rejects != NULL ? to : first_bad_row(parcel, from, to);
    PGresult *error;

    lane->origin = feed->origin;
    if (parcel->doubts.length > 0)
        settle_doubts(lane, feed, parcel);
    if (lane->load->sifts)
        sift(lane, feed, parcel, from, stop);
    else if (from < stop)
    {
        if ((error = haul_copier_send(&lane->copier, feed, parcel, from, stop)) != NULL)
            die_refused(lane, error);
        set_aside(lane, feed, parcel, from, stop);
    }
    if (stop < to)
    {
        haul_lane_abandon(lane);
        set_aside(lane, feed, parcel, stop, stop + 1);
    }
}

void
haul_lane_abandon(haul_lane *lane)
{
    PGresult *error = haul_copier_end(&lane->copier);

    /* A missing key may be in the rows that were never sent. */
    if (error != NULL && !haul_state_is(error, "23503"))
        die_refused(lane, error);
    PQclear(error);
}

void
haul_lane_drain(haul_lane *lane)
{
    PGresult *error = haul_copier_end(&lane->copier);

    if (error != NULL)
        die_refused(lane, error);
    take_counts(lane);
    if (lane->has_savepoint)
        haul_run(lane->copier.connection, "RELEASE pg_haul");
    lane->has_savepoint = false;
    haul_packer_free(&lane->packer);
}

void
haul_lane_finish(haul_lane *lane)
{
    PGresult *result;

    haul_lane_drain(lane);
    if (!lane->load->destination.has_late_checks)
        return;
    result = PQexec(lane->copier.connection, "SET CONSTRAINTS ALL IMMEDIATE");
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        die_refused(lane, result);
    PQclear(result);
}
