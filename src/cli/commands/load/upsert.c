/*
 * upsert.c: sends an upsert's rows straight to the table by COPY, under a savepoint.
 *
 * The merge defines what --on-conflict does, and this file only takes the easy cases from it.  Some
 * of what makes a case hard shows late: a bad row, a JSON row that lacks a key, a file with other
 * columns.  So the rows are sent in a *pass* that can be undone, and after any such surprise the
 * files are read again for the merge, which then reports the fault or sets the row aside.
 *
 *     suits_load()        the options, the inputs and the table allow it
 *     choose_way()        a pass of the first rows into the stage shows how many are new
 *     send_all()          a pass of all the rows; and another, as text, if their wire has changed
 *
 * One hazard is a trace of a pass that was undone.  Each pass has its own counts, rejects and
 * senders, and the load history learns of the files only after the last row is stored.
 *
 * The other is a writer that the load waits for.  It may go on to change rows that COPY has already
 * found unchanged, which only the merge compares again.  So ON_CONFLICT never waits for a lock.
 */
#include "cli/commands/load/upsert.h"

#include "cli/common/progress.h"
#include "cli/input/location.h"
#include "cli/send/dispatch.h"
#include "cli/send/steps.h"

#include <inttypes.h>
#include <stdlib.h>

/* For a smaller input, finding the faster way would take longer than either. */
#define FEW_BYTES ((uint64_t) 1 << 20)

typedef struct pass
{
    const haul_upsert_load *load;
    haul_send_settings settings;
    haul_send_counts counts;
    haul_upsert_statement statement;
    haul_connection_pool *pool;
    haul_dispatcher *dispatcher;

    /* What a pass has found. */
    double new_share;
    haul_merge_counts merged;
    uint64_t *last_lines; /* of each input */
} pass;

/* ---- Which loads suit ---- */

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

/* Whether another session is writing to the table, or locking its rows. */
static bool
has_other_writers(const haul_upsert_load *load)
{
    return haul_destination_is_locked_by_others(load->destination, load->connection,
                                                "{RowShareLock, RowExclusiveLock}");
}

/* Triggers would see a pass's lock_timeout, and leave traces of one that is undone. */
static bool
suits_load(const haul_upsert_load *load)
{
    return load->plan->merge != NULL && haul_merge_is_plain_upsert(load->plan->merge) &&
           load->inputs->options->commit_every == 0 && load->total_bytes > 0 &&
           !load->destination->has_triggers && can_be_read_again(load->inputs);
}

/*
 * The statement's counts come from haul.last_steps(), which is as new as ON_CONFLICT itself.  A
 * timeout that suits one COPY for each file may be too short for one COPY of them all.
 */
static bool
suits_on_conflict(const haul_upsert_load *load)
{
    return load->plan->send.has_extension && haul_has_last_steps(load->connection) &&
           !has_other_writers(load) &&
           (load->inputs->count == 1 ||
            haul_run(load->connection,
                     "SELECT WHERE pg_catalog.current_setting('statement_timeout') = '0'") > 0);
}

/* Whether computing a default leaves no trace.  The server writes a call with parentheses. */
static bool
is_harmless(const char *default_sql)
{
    return strchr(default_sql, '(') == NULL ||
           haul_choice_position("now()|clock_timestamp()|gen_random_uuid()|uuidv4()|uuidv7()",
                                default_sql) > 0;
}

/*
 * Whether COPY can do without the columns that an input lacks.  Unlike the merge, it makes their
 * defaults and checks NOT NULL for the rows that are in the table too.
 */
static bool
suits_columns(const haul_upsert_load *load, const bool *columns)
{
    const haul_table *table = &load->destination->table;

    for (size_t i = 0; i < table->count; i++)
    {
        const haul_column_info *attribute = &table->attributes[i];

        if (!columns[i] && (load->plan->columns.key[i] || attribute->is_numbered ||
                            (attribute->default_sql != NULL ? !is_harmless(attribute->default_sql)
                                                            : table->not_null[i])))
            return false;
    }
    return true;
}

/* ---- Passes ---- */

/* Opens the sender.  Its rejects have no file, so any bad row ends the pass. */
static void
open_sender(pass *self)
{
    self->settings.counts = &self->counts;
    self->settings.rejects = haul_rejects_create(&(haul_rejects_options){0});
    self->settings.bisects = false;
    self->settings.steps = NULL;
    self->pool = haul_connection_pool_create(self->load->connection, 1, NULL, &self->settings);
    self->dispatcher = haul_dispatcher_create(self->pool, &self->settings, self->load->total_bytes);
}

/*
 * Opens an input, and has the dispatcher begin on its rows after that line.  Flags the input's
 * columns in a zeroed array, and throws unless they suit.
 */
static haul_row_reader *
begin_input(pass *self, size_t index, uint64_t line, bool *columns)
{
    const haul_upsert_load *load = self->load;
    haul_row_reader *reader = haul_load_input_open(load->inputs, index, line, load->destination,
                                                   &load->plan->columns, columns);

    if (!suits_columns(load, columns))
        haul_throw(HAUL_EXIT_REFUSED, "%s lacks columns that COPY would need", reader->name);
    haul_dispatch_begin(
        self->dispatcher, reader,
        haul_rejects_add_input(self->settings.rejects, reader, load->destination->table.columns),
        line);
    return reader;
}

/* A pass that stages the first rows of the first new input, and looks them up in the table. */
static void
sample_rows(void *argument)
{
    pass *self = argument;
    haul_merge *merge = self->load->plan->merge;
    bool columns[HAUL_MAX_FIELDS] = {0};
    uint64_t allowed = HAUL_MERGE_SAMPLE_ROWS;
    haul_row_reader *reader;
    size_t index = 0;
    uint64_t line;

    open_sender(self);
    while (haul_history_is_complete(self->load->history, index, &line))
        index++;
    reader = begin_input(self, index, line, columns);
    haul_merge_add_input(merge, reader->name, columns, haul_row_reader_may_default(reader), 0);
    (void) haul_dispatch_rows(self->dispatcher, &allowed, &line);
    haul_dispatch_end(self->dispatcher, 0);
    self->new_share = haul_merge_new_share(merge, self->counts.loaded);
}

static uint64_t
rows_sent(const pass *self)
{
    uint64_t sent = 0;

    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
        sent += self->counts.sent[wire];
    return sent;
}

/* Reads what the statement did with its rows.  The sender has counted the unchanged as skipped. */
static void
count_outcomes(pass *self)
{
    haul_merge_counts *merged = &self->merged;
    PGresult *result = haul_queryf(
        self->load->connection,
        "SELECT rows FROM pg_catalog.unnest('{inserted, updated, unchanged, skipped}'"
        "   ::pg_catalog.text[]) WITH ORDINALITY AS wanted (method, place)"
        " JOIN haul.last_steps() USING (method) WHERE step = 'conflict' ORDER BY place");
    uint64_t *const outcomes[] = {&merged->inserted, &merged->updated, &merged->unchanged,
                                  &merged->passed_over};
    uint64_t known = 0;
    bool is_whole = PQntuples(result) == haul_lengthof(outcomes);

    for (int i = 0; is_whole && i < PQntuples(result); i++)
        known += *outcomes[i] = (uint64_t) haul_number_at(result, i, 0);
    PQclear(result);
    if (!is_whole || known != rows_sent(self) ||
        merged->inserted + merged->updated != self->counts.loaded)
        haul_throw(HAUL_EXIT_REFUSED, "the server's counts do not match the rows that were sent");
    self->counts.loaded += merged->unchanged;
    self->counts.skipped -= merged->unchanged;
}

/* A pass that sends every input to the table, and checks the deferred constraints. */
static void
send_all(void *argument)
{
    pass *self = argument;
    const haul_upsert_load *load = self->load;

    self->settings.upsert = &self->statement;
    self->settings.target = &load->plan->direct;
    self->settings.is_indirect = self->settings.saves_rejects = false;
    open_sender(self);
    for (size_t index = 0; index < load->inputs->count; index++)
    {
        bool columns[HAUL_MAX_FIELDS] = {0};
        uint64_t *line = &self->last_lines[index];
        uint64_t allowed = UINT64_MAX;
        uint64_t read_before = self->counts.read;
        haul_row_reader *reader;

        if (haul_history_is_complete(load->history, index, line))
            continue;
        reader = begin_input(self, index, *line, columns);
        (void) haul_dispatch_rows(self->dispatcher, &allowed, line);
        haul_dispatch_end(self->dispatcher, haul_load_input_size(load->inputs, index));
        haul_load_input_close(load->inputs, index, reader, &self->counts, read_before);
    }
    haul_progress_phase("merging");
    haul_connection_pool_each(self->pool, haul_sender_finish);
    if (self->statement.options == NULL)
    {
        /* The sender lets any pass store fewer rows than it was sent. */
        if (self->counts.loaded != rows_sent(self))
            haul_throw(HAUL_EXIT_REFUSED, "the server did not take all the rows that were sent");
        self->merged.inserted = self->counts.loaded;
    }
    else if (self->statement.has_begun)
        count_outcomes(self);
}

/*
 * Runs a pass under a savepoint, which is rolled back unless the pass succeeds and `keep` is set.
 * Returns whether it succeeded.  libpq cancels a COPY that is still open when the rollback is sent.
 */
static bool
run_pass(pass *self, void (*work)(void *argument), bool keep)
{
    PGconn *connection = self->load->connection;
    char *timeout = haul_resource_keep(haul_query_value(connection, "SHOW lock_timeout", 0));
    bool may_wait = self->statement.options == NULL;
    haul_failure failure = {0};
    bool succeeded;

    self->settings = self->load->plan->send;
    haul_savepoint_begin(connection);
    if (!may_wait)
        haul_run(connection, "SET LOCAL lock_timeout = 1");
    succeeded = haul_try(work, self, &failure);
    if (failure.status == HAUL_EXIT_CONNECTION || failure.is_from_outside ||
        (may_wait && failure.status == HAUL_EXIT_LOCKED))
        haul_throw(failure.status, "%s", failure.message);
    haul_savepoint_end(connection, succeeded && keep);
    PQclear(haul_query(connection, "SELECT pg_catalog.set_config('lock_timeout', $1, true)", 1,
                       timeout));
    return succeeded;
}

/* The ways to load the rows. */
typedef enum way
{
    BY_MERGE,
    BY_ON_CONFLICT,
    BY_PLAIN_COPY
} way;

static bool
is_over_twice_the_table(const haul_upsert_load *load)
{
    return load->total_bytes / 2 >
           (uint64_t) haul_take_number(haul_query(
               load->connection,
               "SELECT pg_catalog.sum(pg_catalog.pg_table_size(oid)) FROM (" HAUL_TREE_SQL ") tree",
               1, load->destination->relation.oid));
}

/*
 * Chooses by how many rows seem to be new.  Beside other writers, ON_CONFLICT inserts those one by
 * one, whereas the merge stores them in bulk.  If all are new, a plain COPY gives the same table
 * faster still, and the key's index refuses it if they are not.
 */
static way
choose_way(const haul_upsert_load *load)
{
    if (load->total_bytes >= FEW_BYTES)
    {
        pass sample = {.load = load};
        bool succeeded = run_pass(&sample, sample_rows, /* keep = */ false);

        haul_merge_begin_transaction(load->plan->merge);
        if (succeeded && sample.new_share >= 1)
            return BY_PLAIN_COPY;
        if (!succeeded || sample.new_share > 0.5 || is_over_twice_the_table(load))
            return BY_MERGE;
    }
    return suits_on_conflict(load) ? BY_ON_CONFLICT : BY_MERGE;
}

bool
haul_upsert_try(const haul_upsert_load *load, haul_merge_counts *merged)
{
    way chosen = suits_load(load) ? choose_way(load) : BY_MERGE;
    const char *options = NULL;
    uint64_t *last_lines;
    uint64_t line;
    pass all;

    if (chosen == BY_MERGE)
        return false;
    if (chosen == BY_ON_CONFLICT)
        options = haul_resource_keep(haul_merge_copy_options(load->plan->merge));
    last_lines = haul_resource_keep(haul_alloc(load->inputs->count, sizeof(*last_lines)));
    for (bool as_text = false;; as_text = true)
    {
        all = (pass){.load = load, .statement = {options, as_text}, .last_lines = last_lines};
        if (run_pass(&all, send_all, /* keep = */ true))
            break;
        if (as_text || !all.statement.needs_text)
            return false;
    }

    for (size_t index = 0; load->history != NULL && index < load->inputs->count; index++)
        if (!haul_history_is_complete(load->history, index, &line))
            haul_history_note(load->history, index, last_lines[index], /* complete = */ true);
    if (load->plan->send.steps != NULL && all.statement.has_begun)
        haul_step_totals_collect(load->plan->send.steps, load->connection);
    *load->plan->send.counts = all.counts;
    all.merged.deleted = merged->deleted;
    *merged = all.merged;
    return true;
}
