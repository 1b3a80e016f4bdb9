/*
 * bisect.c: sends statements under a savepoint, and keeps their parcels until they have succeeded.
 * Statements grow while the server refuses nothing: the extension needs megabytes to reach its
 * speed.
 *
 * After a failure the parcels go again one by one, and then ever fewer rows, led by the line in
 * the error if there is one (a foreign key or a remote server gives none).  A row is only called
 * bad once it has failed by itself, with all the good rows before it in place.
 */
#include "cli/send/bisect.h"

#include "cli/send/account.h"
#include "cli/send/precheck.h"
#include "cli/db/server_error.h"

#define WIDEST_WINDOW ((size_t) 1 << 30)

/* For the backlogs of all lanes: half for parcels that are sent, and half for those that wait. */
#define BACKLOG_BYTES ((size_t) 32 << 20)

/* A load starts as though this much had gone well. */
#define TRUSTED_BYTES ((size_t) 8 << 20)

void
haul_sieve_init(haul_lane *lane)
{
    lane->backlog.most_bytes = BACKLOG_BYTES / (size_t) lane->load->request.jobs;
    lane->clean_bytes = TRUSTED_BYTES;
    lane->window = WIDEST_WINDOW;
}

/* From here on, a rollback to the savepoint undoes only what is yet to be sent. */
static const char *
renew_savepoint(haul_lane *lane)
{
    bool had_one = lane->has_savepoint;

    lane->has_savepoint = true;
    return had_one ? "RELEASE pg_haul; SAVEPOINT pg_haul; " : "SAVEPOINT pg_haul; ";
}

/* Settles the doubts of the first parcel, and of as many after it as suit one exchange. */
static void
settle_doubts(haul_lane *lane, haul_parcel *parcels, size_t count)
{
    PGconn *connection = lane->copier.connection;

    count = haul_doubts_span(parcels, count);
    haul_run(connection, "%s", renew_savepoint(lane));
    if (!haul_doubts_ask(connection, lane->feed, parcels, count))
        haul_run(connection, "ROLLBACK TO pg_haul");
    for (haul_parcel *parcel = parcels; parcel < parcels + count; parcel++)
    {
        if (parcel->has_holes && haul_doubts_remain(parcel))
            haul_parcel_repack(parcel, lane->feed, &lane->packer);
        parcel->doubts.length = 0;
    }
}

/* Takes back all that was sent since the savepoint. */
static void
undo(haul_lane *lane, const PGresult *error)
{
    if (!haul_is_about_a_row(error))
        haul_die_refused(lane, error);
    lane->copier.copied = (haul_copied){0};
    lane->clean_bytes = 0;
    haul_run(lane->copier.connection, "ROLLBACK TO pg_haul");
}

/* Returns NULL, or the error of an attempt that has been undone. */
static PGresult *
attempt(haul_lane *lane, const haul_parcel *parcel, size_t from, size_t to)
{
    haul_copier *copier = &lane->copier;
    PGresult *error;

    copier->prelude = renew_savepoint(lane);
    error = haul_copier_send(copier, lane->feed, parcel, from, to);
    if (error == NULL)
        error = haul_copier_end(copier);
    if (error == NULL)
        haul_account_copied(lane);
    else
        undo(lane, error);
    return error;
}

/* The parcel's row at that line, or else a number past its rows. */
static size_t
row_blamed(const haul_parcel *parcel, uint64_t line)
{
    return line > parcel->lines_before ? haul_parcel_row_at(parcel, line) : SIZE_MAX;
}

/* Accounts for all the rows of a parcel that has no doubts, in statements of its own. */
static void
sift(haul_lane *lane, haul_parcel *parcel)
{
    size_t suspect = row_blamed(parcel, lane->suspect);

    lane->clean_bytes += haul_parcel_bytes(parcel);
    for (size_t from = parcel->from; from < parcel->to;)
    {
        size_t end = haul_min(parcel->to, from + lane->window);
        PGresult *error = NULL;
        haul_fault fault;

        if (parcel->rows[from].state != HAUL_ROW_GOOD || suspect == from)
            end = from + 1;
        else if (suspect > from && suspect < end)
            end = suspect;
        if (parcel->rows[from].state == HAUL_ROW_GOOD)
            error = attempt(lane, parcel, from, end);

        if (error == NULL)
        {
            haul_account_left_out(lane, parcel, from, end);
            if (end - from == lane->window)
                lane->window = haul_min(2 * lane->window, WIDEST_WINDOW);
            from = end;
        }
        else if (parcel->faint_doubts.length > 0 && haul_state_is(error, "22"))
        {
            haul_put(&parcel->doubts, parcel->faint_doubts.data, parcel->faint_doubts.length);
            parcel->faint_doubts.length = 0;
            settle_doubts(lane, parcel, 1);
        }
        else if (end - from == 1)
        {
            haul_refusal_explain(lane->copier.connection, error, &fault);
            haul_account_reject(lane, parcel, from, &fault);
            haul_refusal_free(&fault);
            haul_account_left_out(lane, parcel, from, from + 1);
            from++;
        }
        else
        {
            suspect = row_blamed(parcel, haul_copier_blame(&lane->copier, error));
            lane->window = suspect >= from && suspect < end ? suspect - from + 1 : (end - from) / 2;
        }
        PQclear(error);
    }
}

/* ---- Many parcels at once ---- */

/* How much to send under one savepoint.  A refusal wastes at most half of what went well before. */
static size_t
reach(const haul_lane *lane)
{
    return haul_min(lane->clean_bytes, lane->backlog.most_bytes) / 2;
}

/* The parcels that were sent wait again, and up to the suspect they will go one by one. */
static void
retreat(haul_lane *lane, PGresult *error)
{
    const haul_parcel *last = &lane->backlog.parcels[lane->sent - 1];
    uint64_t line = haul_copier_blame(&lane->copier, error);

    undo(lane, error);
    PQclear(error);
    lane->suspect = line > 0 ? line : haul_parcel_line(last, last->to - 1);
    lane->sent = 0;
}

/* Ends the statement and, unless it failed, accounts for the parcels that were sent. */
static void
conclude(haul_lane *lane)
{
    haul_backlog *backlog = &lane->backlog;
    PGresult *error = haul_copier_end(&lane->copier);

    if (error != NULL)
    {
        retreat(lane, error);
        return;
    }
    haul_account_copied(lane);
    for (const haul_parcel *parcel = backlog->parcels; parcel < backlog->parcels + lane->sent;
         parcel++)
        haul_account_left_out(lane, parcel, parcel->from, parcel->to);
    lane->clean_bytes += haul_backlog_bytes(backlog, 0, lane->sent);
    haul_backlog_drop(backlog, lane->sent);
    lane->sent = 0;
}

static void
send_next(haul_lane *lane)
{
    const haul_parcel *parcel = &lane->backlog.parcels[lane->sent++];
    PGresult *error = haul_copier_send(&lane->copier, lane->feed, parcel, parcel->from, parcel->to);

    if (error != NULL)
        retreat(lane, error);
}

/* Whether the oldest parcel may begin a statement that others join. */
static bool
can_lead(const haul_lane *lane, const haul_parcel *parcel)
{
    return parcel->rows[parcel->from].state == HAUL_ROW_GOOD &&
           haul_parcel_line(parcel, parcel->from) > lane->suspect &&
           2 * haul_parcel_bytes(parcel) <= reach(lane);
}

/* Takes one step with a backlog that is not empty.  Doubts can be settled between statements only.
 */
static void
advance(haul_lane *lane)
{
    haul_backlog *backlog = &lane->backlog;
    haul_parcel *next = &backlog->parcels[lane->sent];

    if (lane->sent > 0)
    {
        if (lane->sent == backlog->count || next->doubts.length > 0 ||
            haul_backlog_bytes(backlog, 0, lane->sent + 1) > reach(lane))
            conclude(lane);
        else
            send_next(lane);
    }
    else if (next->doubts.length > 0)
        settle_doubts(lane, next, backlog->count);
    else if (can_lead(lane, next))
    {
        lane->copier.prelude = renew_savepoint(lane);
        send_next(lane);
    }
    else
    {
        sift(lane, next);
        haul_backlog_drop(backlog, 1);
    }
}

static void
clear_backlog(haul_lane *lane)
{
    while (lane->backlog.count > 0)
        advance(lane);
    lane->suspect = 0;
}

void
haul_sieve_send(haul_lane *lane, haul_parcel *parcel)
{
    haul_backlog *backlog = &lane->backlog;

    /* The caller still needs this one, and is about to commit or to fail. */
    if (parcel->to < parcel->row_count)
    {
        clear_backlog(lane);
        if (parcel->doubts.length > 0)
            settle_doubts(lane, parcel, 1);
        sift(lane, parcel);
        return;
    }
    lane->lags |= parcel->doubts.length > 0;
    haul_backlog_add(backlog, parcel);
    while (haul_backlog_bytes(backlog, lane->sent, backlog->count) > (lane->lags ? reach(lane) : 0))
        advance(lane);
}

void
haul_sieve_drain(haul_lane *lane)
{
    clear_backlog(lane);
    if (lane->has_savepoint)
        haul_run(lane->copier.connection, "RELEASE pg_haul");
    lane->has_savepoint = false;
}
