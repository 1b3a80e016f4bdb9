/*
 * upsert.c: sends an upsert's rows straight to the table by COPY, under a savepoint.
 *
 * The merge defines what --on-conflict does, and this file only takes the easy cases from it.  Some
 * of what makes a case hard shows late: a bad row, a JSON row that lacks a key, a file with other
 * columns.  So the rows are sent in a pass (see pass.h), and after any such surprise the files are
 * read again for the merge.
 *
 *     suits_load()        the options, the inputs and the table allow it
 *     choose_way()        a pass of the first rows into the stage shows how many are new
 *     send_all()          a pass of all the rows; and another, as text, if their wire has changed
 *
 * The hazard is a writer that the load waits for.  It may go on to change rows that COPY has
 * already found unchanged, which only the merge compares again.  So ON_CONFLICT never waits for a
 * lock.
 */
#include "cli/commands/load/upsert.h"

#include "cli/send/steps.h"

typedef struct upsert_pass
{
    haul_load_pass pass; /* first, so that a pointer to it leads here */
    haul_upsert_statement statement;

    /* What the pass has found. */
    double new_share;
    haul_merge_counts merged;
} upsert_pass;

/* ---- Which loads suit ---- */

/* Whether another session is writing to the table, or locking its rows. */
static bool
has_other_writers(const haul_planned_load *load)
{
    return haul_destination_is_locked_by_others(load->destination, load->connection,
                                                "{RowShareLock, RowExclusiveLock}");
}

static bool
suits_load(const haul_planned_load *load)
{
    return load->plan->merge != NULL && haul_merge_is_plain_upsert(load->plan->merge) &&
           haul_may_make_passes(load);
}

/*
 * The statement's counts come from haul.last_steps(), which is as new as ON_CONFLICT itself.  A
 * timeout that suits one COPY for each file may be too short for one COPY of them all.
 */
static bool
suits_on_conflict(const haul_planned_load *load)
{
    return load->plan->send.has_extension && haul_has_last_steps(load->connection) &&
           !has_other_writers(load) &&
           (load->inputs->count == 1 || !haul_has_statement_timeout(load->connection));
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
suits_columns(const haul_planned_load *load, const bool *columns)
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

/* A pass that stages the first rows of the first new input, and looks them up in the table. */
static void
sample_rows(void *argument)
{
    upsert_pass *self = argument;
    haul_load_pass *pass = &self->pass;
    haul_merge *merge = pass->load->plan->merge;
    bool columns[HAUL_MAX_FIELDS] = {0};
    uint64_t allowed = HAUL_MERGE_SAMPLE_ROWS;
    haul_row_reader *reader;
    size_t index = 0;
    uint64_t line;

    haul_pass_open_sender(pass);
    while (haul_history_is_complete(pass->load->history, index, &line))
        index++;
    reader = haul_pass_begin_input(pass, index, line, columns);
    haul_merge_add_input(merge, reader->name, columns, haul_row_reader_may_default(reader), 0);
    (void) haul_dispatch_rows(pass->dispatcher, &allowed, &line);
    haul_dispatch_end(pass->dispatcher, 0);
    self->new_share = haul_merge_new_share(merge, pass->counts.loaded);
}

static uint64_t
rows_sent(const upsert_pass *self)
{
    uint64_t sent = 0;

    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
        sent += self->pass.counts.sent[wire];
    return sent;
}

/* Reads what the statement did with its rows.  The sender has counted the unchanged as skipped. */
static void
count_outcomes(upsert_pass *self)
{
    haul_merge_counts *merged = &self->merged;
    PGresult *result = haul_queryf(
        self->pass.load->connection,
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
        merged->inserted + merged->updated != self->pass.counts.loaded)
        haul_throw(HAUL_EXIT_REFUSED, "the server's counts do not match the rows that were sent");
    self->pass.counts.loaded += merged->unchanged;
    self->pass.counts.skipped -= merged->unchanged;
}

/* A pass that sends every input to the table, and finds out what became of the rows. */
static void
send_all(void *argument)
{
    upsert_pass *self = argument;

    haul_pass_send_all(&self->pass);
    if (self->statement.options == NULL)
    {
        /* The sender lets any pass store fewer rows than it was sent. */
        if (self->pass.counts.loaded != rows_sent(self))
            haul_throw(HAUL_EXIT_REFUSED, "the server did not take all the rows that were sent");
        self->merged.inserted = self->pass.counts.loaded;
    }
    else if (self->statement.has_begun)
        count_outcomes(self);
}

/* The ways to load the rows. */
typedef enum way
{
    BY_MERGE,
    BY_ON_CONFLICT,
    BY_PLAIN_COPY
} way;

static bool
is_over_twice_the_table(const haul_planned_load *load)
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
choose_way(const haul_planned_load *load)
{
    if (load->total_bytes >= HAUL_FEW_BYTES)
    {
        upsert_pass sample = {.pass = {.load = load, .suits_columns = suits_columns}};
        bool succeeded = haul_pass_run(&sample.pass, sample_rows, /* keep = */ false);

        haul_merge_begin_transaction(load->plan->merge);
        if (succeeded && sample.new_share >= 1)
            return BY_PLAIN_COPY;
        if (!succeeded || sample.new_share > 0.5 || is_over_twice_the_table(load))
            return BY_MERGE;
    }
    return suits_on_conflict(load) ? BY_ON_CONFLICT : BY_MERGE;
}

bool
haul_upsert_try(const haul_planned_load *load, haul_merge_counts *merged)
{
    way chosen = suits_load(load) ? choose_way(load) : BY_MERGE;
    const char *options = NULL;
    upsert_pass all;

    if (chosen == BY_MERGE)
        return false;
    if (chosen == BY_ON_CONFLICT)
        options = haul_resource_keep(haul_merge_copy_options(load->plan->merge));
    for (bool as_text = false;; as_text = true)
    {
        all = (upsert_pass){{load, &all.statement, suits_columns}, {options, as_text}};
        if (haul_pass_run(&all.pass, send_all, /* keep = */ true))
            break;
        if (as_text || !all.statement.needs_text)
            return false;
    }

    haul_pass_accept(&all.pass);
    if (load->plan->send.steps != NULL && all.statement.has_begun)
        haul_step_totals_collect(load->plan->send.steps, load->connection);
    all.merged.deleted = merged->deleted;
    *merged = all.merged;
    return true;
}
