/*
 * stage.c: merges staged rows into the table, for three kinds of load:
 *
 * - --on-conflict;
 * - --replace of a table that others refer to, where deleting a row and adding it again would
 *   break or cascade into them;
 * - --rejects with a table that refers to itself, where a row may need one from much later.
 *
 * One statement does all the work, unless the server refuses a row.  Then ever smaller ranges of
 * places are tried until that row stands alone.
 */
#include "cli/load/stage.h"

#include "cli/load/merge_sql.h"
#include "cli/load/prune.h"
#include "cli/load/refusal.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define PLACE HAUL_STAGE_PLACE
#define FIRST_WINDOW 4096

typedef struct parcel_start
{
    const haul_origin *origin;
    uint64_t lines_before;
} parcel_start;

struct haul_stage
{
    haul_load *load;
    PGconn *connection;
    haul_merge merge;
    haul_buffer starts; /* a parcel_start for each parcel of the load */

    bool exists;
    uint64_t loaded_before; /* tally.loaded when it was created */
    uint64_t spares;
    char *apply_sql;
    bool makes_passes;
};

haul_stage *
haul_stage_create(haul_load *load)
{
    const haul_request *request = &load->request;
    const haul_destination *destination = &load->destination;
    bool keyed = request->on_conflict != HAUL_CONFLICT_FAIL ||
                 (request->replace && destination->is_referred_to);
    haul_stage *stage;

    if (!keyed && (request->rejects == NULL || !destination->refers_to_itself))
        return NULL;
    stage = haul_alloc(1, sizeof(*stage));
    stage->load = load;
    stage->connection = load->connection;
    stage->merge = (haul_merge){.destination = destination,
                                .staged = haul_alloc(destination->table.count, sizeof(bool)),
                                .updates = keyed && request->on_conflict != HAUL_CONFLICT_SKIP};
    if (keyed)
        stage->merge.key = haul_destination_key(destination, load->connection, request->key,
                                                &stage->merge.nulls_match);
    return stage;
}

const bool *
haul_stage_key(const haul_stage *stage)
{
    return stage->merge.key;
}

static bool
replaces(const haul_stage *stage)
{
    return stage->load->request.replace && stage->merge.key != NULL;
}

static uint64_t
run_made(const haul_stage *stage, char *sql)
{
    uint64_t count = haul_run(stage->connection, "%s", sql);

    free(sql);
    return count;
}

static void
create_tables(haul_stage *stage, const bool *columns)
{
    memcpy(stage->merge.staged, columns, stage->load->destination.table.count);
    stage->merge.has_absent = false;
    run_made(stage, haul_merge_create_sql(&stage->merge));
    stage->exists = true;
    stage->loaded_before = stage->load->tally.loaded;
}

void
haul_stage_admit(haul_stage *stage, const haul_feed *feed)
{
    const haul_table *table = &stage->load->destination.table;
    haul_merge *merge = &stage->merge;
    bool *given = haul_alloc(table->count, sizeof(bool));

    for (size_t i = 0; i < feed->loaded_count; i++)
        given[feed->strands[i].column] = true;
    for (size_t column = 0; merge->key != NULL && column < table->count; column++)
        if (merge->key[column] && !given[column])
            haul_die(HAUL_EXIT_DATA,
                     "%s lacks column \"%s\", which is part of the key\n"
                     "hint: Name other unique columns with --key.",
                     feed->origin->name, table->columns[column].name);

    if (stage->exists && memcmp(given, merge->staged, table->count) != 0)
    {
        /* Merging in parts comes to the same, except in these cases. */
        if (replaces(stage) || stage->load->request.on_conflict == HAUL_CONFLICT_SKIP)
            haul_die(HAUL_EXIT_DATA,
                     "%s has other columns than the files before it\n"
                     "hint: Load it by itself.",
                     feed->origin->name);
        haul_stage_merge(stage);
    }
    if (!stage->exists)
        create_tables(stage, given);
    merge->has_absent |= feed->may_default;
    free(given);
}

void
haul_stage_note(haul_stage *stage, const haul_origin *origin, uint64_t lines_before)
{
    parcel_start start = {origin, lines_before};

    haul_put(&stage->starts, (const char *) &start, sizeof(start));
}

/* ---- Merging, and the rows that are refused ---- */

/* Merges that many rows, from place first to last.  Returns NULL, or the error that undid it. */
static PGresult *
attempt(haul_stage *stage, int64_t first, int64_t last, uint64_t rows)
{
    haul_counts *tally = &stage->load->tally;
    char bounds[2][24];
    const char *values[] = {bounds[0], bounds[1]};
    PGresult *result;
    uint64_t needed;
    uint64_t done;
    uint64_t untouched;

    (void) snprintf(bounds[0], sizeof(bounds[0]), "%" PRId64, first);
    (void) snprintf(bounds[1], sizeof(bounds[1]), "%" PRId64, last);
    haul_run(stage->connection, "SAVEPOINT pg_haul_merge");
    result = PQexecParams(stage->connection, stage->apply_sql, 2, NULL, values, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
    {
        if (!haul_is_about_a_row(result))
            haul_die_server(stage->connection, result, NULL);
        haul_run(stage->connection, "ROLLBACK TO pg_haul_merge; RELEASE pg_haul_merge");
        return result;
    }
    haul_run(stage->connection, "RELEASE pg_haul_merge");

    /* A place below zero keeps a merged row out of later passes, but in the stage. */
    if (stage->makes_passes)
        haul_run(stage->connection,
                 "UPDATE " HAUL_STAGE_TABLE " SET " PLACE " = -1 WHERE " PLACE " BETWEEN %s AND %s",
                 bounds[0], bounds[1]);

    needed = (uint64_t) haul_number_at(result, 0, 0);
    tally->updated += (uint64_t) haul_number_at(result, 0, 1);
    tally->inserted += (uint64_t) haul_number_at(result, 0, 2);
    done =
        haul_min((uint64_t) (haul_number_at(result, 0, 1) + haul_number_at(result, 0, 2)), needed);
    untouched = stage->merge.updates ? rows - haul_min(needed, rows) : 0;
    tally->unchanged += untouched;
    tally->loaded += done + untouched;
    tally->skipped += rows - done - untouched;
    PQclear(result);
    return NULL;
}

/* Rejects the row at that place of a table, and deletes it there. */
static void
reject(haul_stage *stage, const char *table, int64_t place, haul_fault *fault)
{
    const parcel_start *start = (const parcel_start *) stage->starts.data + (place >> 32);
    char *sql = haul_string(
        "DELETE FROM %s WHERE " PLACE " = %" PRId64 " RETURNING " HAUL_STAGE_SAVED, table, place);
    PGresult *saved = PQexecParams(stage->connection, sql, 0, NULL, NULL, NULL, NULL, 1);

    if (PQresultStatus(saved) != PGRES_TUPLES_OK)
        haul_die_server(stage->connection, saved, NULL);
    fault->origin = start->origin;
    fault->line = start->lines_before + (uint32_t) place + 1;
    haul_reject(stage->load->rejects, fault, PQgetvalue(saved, 0, 0),
                (size_t) PQgetlength(saved, 0, 0));
    PQclear(saved);
    free(sql);
}

/* Brings back the last of the rows that lost to the one at place.  Returns its place, or -1. */
static int64_t
recall_spare(haul_stage *stage, int64_t place)
{
    char *match;
    char *sql;
    char *found;

    if (stage->spares == 0)
        return -1;
    match = haul_merge_match_sql(&stage->merge);
    sql =
        haul_string("WITH back AS (DELETE FROM " HAUL_SPARE_TABLE " WHERE " PLACE " = ("
                    "   SELECT max(t." PLACE ") FROM " HAUL_SPARE_TABLE " t JOIN " HAUL_STAGE_TABLE
                    "     s ON %s WHERE s." PLACE " = %" PRId64 ") RETURNING *)"
                    " INSERT INTO " HAUL_STAGE_TABLE " TABLE back RETURNING " PLACE,
                    match, place);
    found = haul_query_value(stage->connection, sql, 0);
    place = found != NULL ? strtoll(found, NULL, 10) : -1;
    stage->spares -= found != NULL;
    free(found);
    free(sql);
    free(match);
    return place;
}

/* Rejects a row that failed by itself.  Among rows of one key, the last good one wins. */
static void
refuse(haul_stage *stage, int64_t place, PGresult *error)
{
    while (error != NULL)
    {
        int64_t earlier = recall_spare(stage, place);
        haul_fault fault;

        haul_refusal_explain(stage->connection, error, &fault);
        reject(stage, HAUL_STAGE_TABLE, place, &fault);
        haul_refusal_free(&fault);
        PQclear(error);
        place = earlier;
        error = place >= 0 ? attempt(stage, place, place, 1) : NULL;
    }
}

/*
 * Goes once through the rows that are still waiting.  If patient, a row whose foreign key is not
 * met keeps waiting, as its parent may yet come.  Returns how many do so.
 */
static uint64_t
sift(haul_stage *stage, bool patient)
{
    uint64_t left = 0;
    uint64_t window = FIRST_WINDOW;

    for (int64_t from = 0;;)
    {
        char *sql = haul_string("SELECT count(*), min(" PLACE "), max(" PLACE
                                ") FROM (SELECT " PLACE " FROM " HAUL_STAGE_TABLE " WHERE " PLACE
                                " >= %" PRId64 " ORDER BY 1 LIMIT %" PRIu64 ") AS next",
                                from, window);
        PGresult *range = haul_query(stage->connection, sql, 0);
        uint64_t rows = (uint64_t) haul_number_at(range, 0, 0);
        int64_t first = haul_number_at(range, 0, 1);
        int64_t last = haul_number_at(range, 0, 2);
        PGresult *error;

        PQclear(range);
        free(sql);
        if (rows == 0)
            return left;
        error = attempt(stage, first, last, rows);
        window = error == NULL ? 2 * rows : haul_max(rows / 2, 1);
        if (error == NULL || rows == 1)
            from = last + 1;

        if (error != NULL && rows == 1 && !(patient && haul_state_is(error, "23503")))
            refuse(stage, first, error);
        else if (error != NULL)
        {
            left += rows == 1;
            PQclear(error);
        }
    }
}

static void
apply(haul_stage *stage, uint64_t rows)
{
    PGresult *error = attempt(stage, 0, INT64_MAX, rows);
    uint64_t before = UINT64_MAX;

    if (error == NULL)
        return;
    PQclear(error);
    haul_run(stage->connection, "CREATE INDEX ON " HAUL_STAGE_TABLE " (" PLACE ")");
    stage->makes_passes = stage->load->destination.refers_to_itself;
    while (stage->makes_passes && rows > 0 && rows < before)
    {
        before = rows;
        rows = sift(stage, true);
    }
    sift(stage, false);
    stage->makes_passes = false;
}

/* ---- Replacing ---- */

static void
reject_spares(haul_stage *stage)
{
    PGresult *places =
        haul_query(stage->connection, "SELECT " PLACE " FROM " HAUL_SPARE_TABLE " ORDER BY 1", 0);
    haul_fault fault = {.state = "23505",
                        .message = "duplicate key: an earlier row has the same one"};

    haul_run(stage->connection, "CREATE INDEX ON " HAUL_SPARE_TABLE " (" PLACE ")");
    for (int i = 0; i < PQntuples(places); i++)
        reject(stage, HAUL_SPARE_TABLE, haul_number_at(places, i, 0), &fault);
    stage->spares = 0;
    PQclear(places);
}

static void
replace(haul_stage *stage, uint64_t rows)
{
    bool deletes_last = stage->load->destination.refers_to_itself;
    uint64_t rejected;
    haul_hold *hold;

    if (stage->spares > 0)
        reject_spares(stage);
    rejected = stage->load->tally.rejected;

    /* Deleting first frees unique values, but old rows may refer to each other until updated. */
    if (!deletes_last)
        haul_merge_prune(&stage->merge, stage->connection);
    hold = haul_hold_references(&stage->merge, stage->connection);
    apply(stage, rows);
    haul_hold_check(hold, &stage->merge, stage->connection);
    if (deletes_last || stage->load->tally.rejected > rejected)
        haul_merge_prune(&stage->merge, stage->connection);
}

/* Building an index is the quickest way to tell, and lets the join go without hashing. */
static bool
keys_are_unique(const haul_stage *stage)
{
    char *sql = haul_merge_index_sql(&stage->merge);
    PGresult *result;
    bool unique;

    haul_run(stage->connection, "SAVEPOINT pg_haul_merge");
    result = PQexec(stage->connection, sql);
    unique = PQresultStatus(result) == PGRES_COMMAND_OK;
    if (!unique && !haul_is_about_a_row(result))
        haul_die_server(stage->connection, result, NULL);
    haul_run(stage->connection, "%sRELEASE pg_haul_merge",
             unique ? "" : "ROLLBACK TO pg_haul_merge; ");
    PQclear(result);
    free(sql);
    return unique;
}

void
haul_stage_merge(haul_stage *stage)
{
    haul_counts *tally = &stage->load->tally;
    uint64_t rows = tally->loaded - stage->loaded_before;

    /* A delivery of no files replaces the rows too. */
    if (!stage->exists && replaces(stage))
        create_tables(stage, stage->merge.key);
    if (!stage->exists)
        return;
    tally->loaded = stage->loaded_before;
    haul_progress_phase("merging");

    /* The planner needs little but the stage's size.  This is bulk work, like an index build. */
    haul_run(stage->connection,
             "SET LOCAL default_statistics_target = 5; ANALYZE " HAUL_STAGE_TABLE
             "; SET LOCAL jit = off;"
             " SELECT pg_catalog.set_config('work_mem', "
             "pg_catalog.max(setting::int)::pg_catalog.text, true)"
             "   FROM pg_catalog.pg_settings WHERE name IN ('work_mem', 'maintenance_work_mem')");
    stage->spares = 0;
    if (stage->merge.key != NULL && !keys_are_unique(stage))
        stage->spares = run_made(stage, haul_merge_weed_sql(&stage->merge, !replaces(stage)));

    stage->apply_sql = haul_merge_apply_sql(&stage->merge);
    (replaces(stage) ? replace : apply)(stage, rows - stage->spares);
    free(stage->apply_sql);
    tally->skipped += stage->spares;
    haul_run(stage->connection, "DROP TABLE " HAUL_STAGE_TABLE ", " HAUL_SPARE_TABLE);
    stage->exists = false;
}
