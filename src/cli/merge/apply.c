/*
 * apply.c: finds the rows that the server refuses, by trying ever fewer at once.
 *
 * 1. haul_apply_sift() goes once through the input.  A row that fails by itself is rejected, unless
 *    another staged row could mend that: its parent, or one that gives up a unique value.
 * 2. haul_apply_settle() tries those rows together, and then in the order of parents_first.c, where
 *    rows that need each other stay in one statement.
 *
 * Each step costs a bounded number of attempts for each row.
 */
#include "cli/merge/apply.h"

#include "cli/merge/attempt.h"
#include "cli/merge/parents_first.h"
#include "cli/db/server_error.h"
#include "cli/db/savepoint.h"
#include "cli/merge/swap.h"

#include <inttypes.h>
#include <stdlib.h>

#define PLACE HAUL_STAGE_PLACE
#define FIRST_WINDOW 4096

/* ---- Rejecting ---- */

/* Rejects the row at a place, which is inverted for a spare, and deletes it from the stage. */
static void
reject(haul_applier *self, int64_t stored_place, haul_fault *fault)
{
    PGconn *connection = self->load->connection;
    int64_t place = stored_place < 0 ? ~stored_place : stored_place;
    const haul_parcel_start *start = &self->starts[place >> 32];
    char *sql =
        haul_string("DELETE FROM " HAUL_STAGE_TABLE " WHERE " PLACE " = %" PRId64 " RETURNING %s",
                    stored_place, self->load->request.rejects != NULL ? HAUL_STAGE_SAVED : "NULL");
    PGresult *saved = PQexecParams(connection, sql, 0, NULL, NULL, NULL, NULL, 1);

    if (PQresultStatus(saved) != PGRES_TUPLES_OK)
        haul_die_server(connection, saved, NULL);
    fault->origin = start->origin;
    fault->line = start->lines_before + (uint32_t) place + 1;
    haul_reject(self->load->rejects, fault, PQgetvalue(saved, 0, 0),
                (size_t) PQgetlength(saved, 0, 0));
    PQclear(saved);
    free(sql);
}

uint64_t
haul_apply_reject(haul_applier *self, const char *which, haul_fault *fault)
{
    char *sql = haul_string("SELECT " PLACE " FROM " HAUL_STAGE_TABLE " s WHERE %s"
                            " ORDER BY greatest(" PLACE ", ~" PLACE ")",
                            which);
    PGresult *places = haul_query(self->load->connection, sql, 0);
    int count = PQntuples(places);

    haul_stage_table_index(self->table);
    for (int i = 0; i < count; i++)
        reject(self, haul_number_at(places, i, 0), fault);
    PQclear(places);
    free(sql);
    return (uint64_t) count;
}

/* ---- Single attempts ---- */

static void
account(haul_applier *self, const haul_attempt *attempt)
{
    haul_counts *tally = &self->load->tally;
    uint64_t unchanged = self->merge->updates ? attempt->left_alone : 0;

    tally->inserted += attempt->inserted;
    tally->updated += attempt->updated;
    tally->unchanged += unchanged;
    tally->loaded += attempt->inserted + attempt->updated + unchanged;
    tally->passed_over += attempt->left_alone - unchanged;
    tally->dropped += attempt->dropped;
    tally->skipped += attempt->left_alone - unchanged + attempt->dropped;
}

/*
 * Merges several rows at once, or returns false.  A row that a trigger drops must make way for its
 * spare, so while there are spares, that too calls for fewer rows.
 */
static bool
try_together(haul_applier *self, const char *which, uint64_t rows, bool may_swap)
{
    PGconn *connection = self->load->connection;
    bool may_undo = self->spares > 0 && self->merge->destination->changes_inserts;
    haul_attempt attempt;
    bool merged;

    if (may_undo)
        haul_savepoint_begin(connection);
    attempt = haul_attempt_merge(self->merge, which, rows);
    if (attempt.error != NULL && may_swap && self->pruner != NULL)
        attempt = haul_swap_values(self->merge, self->pruner, which, rows, attempt.error);
    merged = attempt.error == NULL && !(may_undo && attempt.dropped > 0);
    if (may_undo)
        haul_savepoint_end(connection, merged);
    if (merged)
        account(self, &attempt);
    PQclear(attempt.error);
    return merged;
}

/* Brings back the spare that ranks next below the row at place.  Returns its place, or -1. */
static int64_t
recall_spare(haul_applier *self, int64_t place)
{
    char *sql;
    char *found;

    if (self->spares == 0)
        return -1;
    sql = haul_string("UPDATE " HAUL_STAGE_TABLE " SET " PLACE " = ~" PLACE " WHERE " PLACE
                      " = ~(SELECT loser FROM " HAUL_SPARE_TABLE " WHERE winner = %" PRId64 ")"
                      " RETURNING " PLACE,
                      place);
    found = haul_query_value(self->load->connection, sql, 0);
    place = found != NULL ? strtoll(found, NULL, 10) : -1;
    self->spares -= found != NULL;
    free(found);
    free(sql);
    return place;
}

/*
 * Whether merging another row first could avoid the error.  Under --on-conflict a unique value must
 * be free in the input's order, as for the server, unless the check is deferrable.
 */
static bool
may_be_mended(const haul_merge *merge, const PGresult *error)
{
    if (haul_state_is(error, "23503"))
        return merge->destination->refers_to_itself;
    return haul_is_collision(error) && merge->updates &&
           (merge->replaces || merge->destination->has_late_checks);
}

/* Deals with one row.  Among rows of one key the last good one wins, so its spares may follow. */
static void
try_alone(haul_applier *self, int64_t place, bool may_wait)
{
    while (place >= 0)
    {
        char *which = haul_string("s." PLACE " = %" PRId64, place);
        haul_attempt attempt = haul_attempt_merge(self->merge, which, 1);
        bool waits = attempt.error != NULL && may_wait && may_be_mended(self->merge, attempt.error);

        if (waits)
            haul_put(&self->waiting, (const char *) &place, sizeof(place));
        else if (attempt.error != NULL)
        {
            haul_fault fault;

            haul_refusal_explain(self->load->connection, attempt.error, &fault);
            reject(self, place, &fault);
            haul_refusal_free(&fault);
        }
        else
            account(self, &attempt);
        place = waits || (attempt.error == NULL && attempt.dropped == 0)
                    ? -1
                    : recall_spare(self, place);
        PQclear(attempt.error);
        free(which);
    }
}

/* ---- In the input's order ---- */

bool
haul_apply_all(haul_applier *self)
{
    return self->rows == 0 || try_together(self, "s." PLACE " >= 0", self->rows, false);
}

/* How many rows have been merged or dropped; a try that moves this on has succeeded. */
static uint64_t
progress(const haul_applier *self)
{
    return self->load->tally.loaded + self->load->tally.skipped;
}

void
haul_apply_sift(haul_applier *self)
{
    uint64_t window = FIRST_WINDOW;

    haul_stage_table_index(self->table);
    for (int64_t from = 0;;)
    {
        char *sql = haul_string("SELECT count(*), min(" PLACE "), max(" PLACE
                                ") FROM (SELECT " PLACE " FROM " HAUL_STAGE_TABLE " WHERE " PLACE
                                " >= %" PRId64 " ORDER BY 1 LIMIT %" PRIu64 ") AS next",
                                from, window);
        PGresult *range = haul_query(self->load->connection, sql, 0);
        uint64_t rows = (uint64_t) haul_number_at(range, 0, 0);
        int64_t first = haul_number_at(range, 0, 1);
        int64_t last = haul_number_at(range, 0, 2);
        uint64_t before = progress(self);

        PQclear(range);
        free(sql);
        if (rows == 0)
            return;
        sql = haul_string("s." PLACE " BETWEEN %" PRId64 " AND %" PRId64, first, last);
        if (rows == 1)
            try_alone(self, first, true);
        if (rows == 1 || try_together(self, sql, rows, false))
            from = last + 1;
        window = progress(self) > before ? 2 * rows : haul_max(rows / 2, 1);
        free(sql);
    }
}

/* ---- In the order that the rows need ---- */

/* The condition that s is at one of `count` places, which lie `stride` bytes apart. */
static char *
places_sql(const void *places, size_t count, size_t stride)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "s." PLACE " = ANY ('{");
    for (size_t i = 0; i < count; i++)
        haul_putf(&sql, "%s%" PRId64, i > 0 ? "," : "",
                  *(const int64_t *) ((const char *) places + i * stride));
    haul_putf(&sql, "}'::bigint[])");
    return sql.data;
}

char *
haul_apply_waiting_sql(const haul_applier *self)
{
    return places_sql(self->waiting.data, self->waiting.length / sizeof(int64_t), sizeof(int64_t));
}

static void
sift_in_turns(haul_applier *self, const haul_turn *order, size_t count, bool may_wait)
{
    size_t window = 1;

    for (size_t from = 0, to; from < count;)
    {
        uint64_t before = progress(self);
        bool is_one_turn;
        bool merged = false;

        /* The window ends before a turn that it would cut, unless that turn is its first. */
        to = haul_min(from + window, count);
        while (to < count && order[to].turn == order[to - 1].turn &&
               order[to].turn != order[from].turn)
            to--;
        while (to < count && order[to].turn == order[from].turn)
            to++;
        is_one_turn = order[to - 1].turn == order[from].turn;

        if (to - from > 1)
        {
            char *which = places_sql(&order[from].place, to - from, sizeof(*order));

            merged = try_together(self, which, to - from, is_one_turn);
            free(which);
        }
        for (size_t i = from; !merged && is_one_turn && i < to; i++)
            try_alone(self, order[i].place, may_wait);
        window = progress(self) > before ? 2 * (to - from) : haul_max((to - from) / 2, 1);
        if (merged || is_one_turn)
            from = to;
    }
}

void
haul_apply_settle(haul_applier *self, bool final)
{
    size_t count = self->waiting.length / sizeof(int64_t);
    char *which = haul_apply_waiting_sql(self);

    self->waiting.length = 0;
    if (count > 0 && !try_together(self, which, count, true))
    {
        haul_turn *order = haul_order_parents_first(self->load->connection, self->merge, which);

        sift_in_turns(self, order, count, !final);
        free(order);
    }
    free(which);
}

void
haul_apply_updates(haul_applier *self)
{
    char *waiting = haul_apply_waiting_sql(self);
    char *sql = haul_string("SELECT " PLACE ", EXISTS (SELECT FROM %s t WHERE %s)"
                            " FROM " HAUL_STAGE_TABLE " s WHERE %s",
                            self->merge->destination->own_rows, self->merge->match, waiting);
    PGresult *rows = haul_query(self->load->connection, sql, 0);
    haul_buffer updates = {0};
    size_t count;
    char *which;

    self->waiting.length = 0;
    for (int row = 0; row < PQntuples(rows); row++)
    {
        int64_t place = haul_number_at(rows, row, 0);

        haul_put(haul_truth_at(rows, row, 1) ? &updates : &self->waiting, (const char *) &place,
                 sizeof(place));
    }
    count = updates.length / sizeof(int64_t);
    which = places_sql(updates.data, count, sizeof(int64_t));
    if (count > 0 && !try_together(self, which, count, true))
        haul_put(&self->waiting, updates.data, updates.length);
    haul_buffer_free(&updates);
    PQclear(rows);
    free(which);
    free(sql);
    free(waiting);
}
