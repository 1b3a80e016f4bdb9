/*
 * sender.c: streams parcels into one long statement, whose error names its line.  Where that is not
 * enough, they go through the sieve instead.
 */
#include "cli/send/sender.h"

#include "cli/send/account.h"
#include "cli/db/server_error.h"
#include "cli/send/bisect.h"
#include "cli/common/progress.h"

void
haul_lane_init(haul_lane *lane, haul_load *load, PGconn *connection)
{
    *lane = (haul_lane){.load = load};
    haul_copier_init(&lane->copier, connection);
    haul_sieve_init(lane);
}

void
haul_lane_begin(haul_lane *lane)
{
    const haul_load *load = lane->load;
    PGconn *connection = lane->copier.connection;

    haul_deferral_free(&lane->deferral);
    if ((load->destination.has_late_checks || load->destination.relation.kind == 'v') &&
        (load->sifts || load->stage != NULL))
        lane->deferral = haul_plan_deferral(connection, &load->destination, load->stage == NULL);
    if (lane->deferral.after_begin != NULL)
        haul_run(connection, "%s", lane->deferral.after_begin);
    if (load->request.rejects != NULL && load->stage == NULL)
        haul_deferral_add_trial(&lane->deferral, connection, &load->destination);
    lane->copier.check = lane->deferral.after_copy;
}

static size_t
first_bad_row(const haul_parcel *parcel)
{
    size_t row = parcel->flaws.length > 0 ? parcel->from : parcel->to;

    while (row < parcel->to && parcel->rows[row].state < HAUL_ROW_BAD)
        row++;
    return row;
}

void
haul_lane_send(haul_lane *lane, haul_feed *feed, haul_parcel *parcel)
{
    size_t to = parcel->to;
    size_t stop = lane->load->request.rejects != NULL ? to : first_bad_row(parcel);
    PGresult *error;

    lane->feed = feed;
    lane->origin = feed->origin;
    parcel->to = stop;
    if (lane->load->sifts)
        haul_sieve_send(lane, parcel);
    else if (parcel->from < stop)
    {
        if ((error = haul_copier_send(&lane->copier, feed, parcel, parcel->from, stop)) != NULL)
            haul_die_refused(lane, error);
        haul_account_left_out(lane, parcel, parcel->from, stop);
    }
    if (stop < to)
    {
        haul_lane_abandon(lane);
        haul_account_left_out(lane, parcel, stop, stop + 1);
    }
}

void
haul_lane_abandon(haul_lane *lane)
{
    PGresult *error;

    haul_sieve_drain(lane);
    error = haul_copier_end(&lane->copier);

    /* A missing key may be in the rows that were never sent. */
    if (error != NULL && !haul_state_is(error, "23503"))
        haul_die_refused(lane, error);
    PQclear(error);
}

void
haul_lane_drain(haul_lane *lane)
{
    PGresult *error;

    haul_sieve_drain(lane);
    if ((error = haul_copier_end(&lane->copier)) != NULL)
        haul_die_refused(lane, error);
    haul_account_copied(lane);
    haul_packer_free(&lane->packer);
}

void
haul_lane_finish(haul_lane *lane)
{
    PGconn *connection = lane->copier.connection;
    PGresult *result;

    haul_lane_drain(lane);

    /* Triggers may have left checks on other tables, which a dry run would never reach. */
    haul_progress_phase("checking constraints");
    result = PQexec(connection, "SET CONSTRAINTS ALL IMMEDIATE");
    if (PQresultStatus(result) == PGRES_COMMAND_OK)
        PQclear(result);
    else if (lane->load->request.rejects != NULL && haul_is_about_a_row(result))
        haul_die(HAUL_EXIT_DATA,
                 "%s\nhint: This check is deferred until all the rows are in, so --rejects cannot "
                 "tell which to set aside.",
                 haul_server_message(connection, result));
    else
        haul_die_refused(lane, result);
}
