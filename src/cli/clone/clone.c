/*
 * clone.c: the steps of a clone, and the row source through which restore/ gets the rows.
 *
 * A run that resumes has another snapshot than the run before it, unless the user has kept one
 * alive, and a snapshot's name does not prove that.  So a table that is complete already is kept
 * only if its hash is that of the source's table under this run's snapshot.
 */
#include "cli/clone/clone.h"

#include "cli/clone/checks.h"
#include "cli/clone/config_tables.h"
#include "cli/clone/rows.h"
#include "cli/clone/schema_dump.h"
#include "cli/restore/journal.h"

/* The fewest blocks in one part of a table. */
#define PART_BLOCKS 1024

typedef struct clone_state
{
    haul_clone_options *options;
    haul_clone_source *source;
    haul_source_table *tables; /* each one's context is its haul_clone_table */
    size_t table_count;
    bool resumes; /* the target holds an interrupted run, with which this one is to go on */
} clone_state;

/* Refuses a target that is the source, takes the snapshot, and protects the target's own rows. */
static void
begin_source(clone_state *self)
{
    haul_clone_options *options = self->options;
    haul_clone_source *source = self->source;
    PGconn *target = haul_connect(&options->restore.login);

    haul_clone_source_check_apart(source, target);
    haul_clone_source_begin(source, options);
    haul_clone_check_selection(source);

    /* pg_restore compares these names with the archive's, byte for byte. */
    options->restore.schemas = source->selection.schemas;
    options->restore.tables = source->selection.tables;

    haul_check_libpq(target, PQsetClientEncoding(target, source->encoding) == 0);
    haul_clone_check_settings(source, target);
    self->resumes =
        options->restore.resume &&
        haul_query_finds(target, "SELECT WHERE pg_catalog.to_regnamespace($1) IS NOT NULL", 1,
                         HAUL_JOURNAL_SCHEMA);
    if (!options->restore.clean && !self->resumes)
        haul_clone_check_config_tables(source, target);
    haul_disconnect(target);
}

/* Lists the tables that restore/ is to load. */
static void
offer_tables(clone_state *self)
{
    haul_clone_source *source = self->source;

    self->tables = haul_arena_array(&source->arena, source->tables.count, sizeof(*self->tables));
    for (size_t i = 0; i < source->tables.count; i++)
    {
        haul_clone_table *table = &source->tables.items[i];

        if (table->kind == HAUL_CLONE_ORDINARY || table->kind == HAUL_CLONE_ROUTED)
            self->tables[self->table_count++] = (haul_source_table){
                .schema = table->schema,
                .name = table->name,
                .columns = *table->columns != '\0'
                               ? haul_arena_format(&source->arena, "(%s)", table->columns)
                               : "",
                .bytes = table->bytes,
                .most_parts = table->blocks / PART_BLOCKS,
                .context = table};
    }
}

/* ---- The row source ---- */

/*
 * Chooses the format of each table that has rows.  Binary spares a stock server the printing or the
 * parsing.  The extension does those so fast that, between two servers with it, the shorter form is
 * the faster.
 */
static void
choose_formats(clone_state *self, PGconn *target)
{
    PGconn *source = self->source->leader;
    bool both_have_extension = haul_has_extension(source) && haul_has_extension(target);

    for (size_t i = 0; i < self->table_count; i++)
    {
        haul_clone_table *table = self->tables[i].context;

        table->is_binary = table->bytes > 0 &&
                           !(both_have_extension && haul_clone_has_short_text(source, table)) &&
                           haul_clone_agree_on_binary(source, target, table);
        self->tables[i].copy_options = table->is_binary ? "FORMAT binary" : NULL;
    }
}

static void
before_rows(void *context, PGconn *target)
{
    clone_state *self = context;

    haul_clone_copy_config_tables(self->source, target, self->resumes, self->options->verify);
    choose_formats(self, target);
}

static void
put_rows(const void *request, const char *data, size_t length)
{
    haul_restore_put_rows(request, data, length);
}

static uint64_t
send_rows(void *context, const haul_source_request *request)
{
    haul_clone_source *source = ((clone_state *) context)->source;
    const haul_clone_table *table = request->table->context;
    PGconn *connection = haul_clone_source_begin_read(source, request->job, table);
    uint64_t rows = haul_clone_stream_rows(connection, table, request->part, request->part_count,
                                           put_rows, request);

    haul_clone_source_end_read(source, connection, table);
    return rows;
}

static bool
is_current(void *context, const haul_source_request *request)
{
    haul_clone_source *source = ((clone_state *) context)->source;
    const haul_clone_table *table = request->table->context;
    PGconn *connection = haul_clone_source_begin_read(source, request->job, table);
    bool are_equal = haul_clone_rows_are_equal(connection, request->target, table);

    haul_clone_source_end_read(source, connection, table);
    return are_equal;
}

static void
verify_table(void *context, const haul_source_request *request, uint64_t rows)
{
    haul_clone_source *source = ((clone_state *) context)->source;
    const haul_clone_table *table = request->table->context;
    PGconn *connection = haul_clone_source_begin_read(source, request->job, table);

    haul_clone_verify_rows(connection, request->target, table);
    haul_clone_source_end_read(source, connection, table);
}

static void
at_end(void *context, PGconn *target)
{
    haul_clone_source_end(((clone_state *) context)->source);
}

void
haul_clone(haul_clone_options *options)
{
    clone_state self = {.options = options, .source = haul_clone_source_connect(options)};

    /* The hashes decide what is kept, so a run may go on from another server of the database. */
    const char *identity = haul_resource_keep(
        haul_query_value(self.source->leader, "SELECT pg_catalog.current_database()", 0));
    const char *archive;

    begin_source(&self);
    archive = haul_clone_dump_schema(self.source, options->restore.bindir);
    offer_tables(&self);
    haul_restore(&(haul_restore_task){
        .command = "clone",
        .archive = archive,
        .options = &options->restore,
        .source = &(haul_row_source){.tables = self.tables,
                                     .table_count = self.table_count,
                                     .context = &self,
                                     .before_rows = before_rows,
                                     .send_rows = send_rows,
                                     .is_current = is_current,
                                     .after_table = options->verify ? verify_table : NULL,
                                     .at_end = at_end},
        .identity = identity,
        .has_newer_values = true});
}
