/*
 * tables.c: writes each table of a selection to its file, over connections that share a snapshot.
 *
 * db/snapshot.c has the hazards.  A table whose locks a further connection cannot get at once is
 * put off, and the first connection reads it at the end.
 *
 * Each table is read under a savepoint that is then rolled back, so that the locks on its indexes
 * and TOAST table do not pile up in the server's lock table.
 */
#include "cli/commands/dump/tables.h"

#include "cli/commands/dump/format_choice.h"
#include "cli/common/jobs.h"
#include "cli/common/progress.h"
#include "cli/common/table_file_name.h"

#include <stdlib.h>

typedef struct folder_run folder_run;

/* The job of one table. */
typedef struct table_job
{
    const folder_run *run;
    const haul_selected_table *table;
    PGconn *connection; /* the one that reads the table */
    haul_dump_target target;
    haul_table_figures figures;
    bool is_done;
} table_job;

struct folder_run
{
    const haul_folder_dump *options;
    haul_arena arena;
    _Atomic bool *is_partition_used; /* for each column of --partition-by: by some table */
    table_job *jobs;
    size_t job_count;
    PGconn *connections[HAUL_MAX_CONNECTIONS];
    size_t connection_count;
    uint64_t bytes; /* of all the files, once they are written */
};

/*
 * The name of a table's file, or of the subfolder of its parts.  A load would take the end of a
 * subfolder such as geo.zip for a suffix, so that table's first letter is escaped.
 */
static const char *
entry_name(folder_run *run, const char *schema, const char *table)
{
    const haul_dump_layout *layout = &run->options->layout;
    char *stem = haul_table_file_stem(schema, table);
    const char *dot = strchr(stem, '.');
    const char *name;

    if (!haul_dump_has_parts(layout))
        name = haul_arena_format(&run->arena, "%s%s", stem, layout->suffix);
    else if (dot != NULL && haul_dump_names_file(stem))
        name = haul_arena_format(&run->arena, "%.*s.%%%02X%s", (int) (dot - stem), stem,
                                 (unsigned char) dot[1], dot + 2);
    else
        name = haul_arena_format(&run->arena, "%s", stem);
    free(stem);
    return name;
}

/* Makes a job for each table, and starts the report. */
static void
plan_jobs(folder_run *run, const haul_selection *selection)
{
    uint64_t expected_bytes = 0;

    run->jobs = haul_resource_keep(haul_alloc(selection->count, sizeof(*run->jobs)));
    for (; run->job_count < selection->count; run->job_count++)
    {
        const haul_selected_table *table = &selection->tables[run->job_count];
        const char *name = entry_name(run, selection->spans_schemas ? table->relation.schema : NULL,
                                      table->relation.name);
        table_job *job = &run->jobs[run->job_count];

        *job = (table_job){.run = run,
                           .table = table,
                           .target = {.layout = &run->options->layout,
                                      .folder = run->options->folder,
                                      .name = name,
                                      .figures = &job->figures},
                           .figures = {table->relation.label, table->bytes}};
        expected_bytes += table->bytes;
    }
    haul_report_start("dumped", run->job_count, expected_bytes);
}

/* Adds connections that share the snapshot, up to `jobs` or one for each table. */
static void
share_snapshot(folder_run *run)
{
    size_t wanted = haul_min((size_t) run->options->jobs, run->job_count);
    char *begin = wanted > 1 ? haul_export_snapshot(run->connections[0]) : NULL;

    while (run->connection_count < wanted)
    {
        PGconn *connection = haul_connect_beside(run->connections[0], begin);

        if (connection == NULL)
        {
            haul_notice("using %zu connection%s: a further connection led to another server",
                        run->connection_count, haul_plural(run->connection_count));
            break;
        }
        run->connections[run->connection_count++] = connection;
    }
    free(begin);
}

/* Partitions a table by those columns of --partition-by that it has. */
static void
partition_table(const folder_run *run, haul_export *export)
{
    const haul_strings *names = &run->options->layout.partition_by;

    for (size_t i = 0; i < names->count; i++)
        if (haul_partition_by(&export->partitioning, &export->table, names->items[i]))
            run->is_partition_used[i] = true;
        else
            haul_notice("%s is not partitioned by \"%s\": it has no such column, or no other",
                        export->relation.label, names->items[i]);
}

/* Writes and syncs the files of a table_job, whose table is locked.  This runs under haul_try(). */
static void
write_table(void *argument)
{
    table_job *job = argument;
    haul_dump_encoder encoder = job->run->options->encoder;
    haul_export export = {.finds_precision = job->run->options->finds_precision,
                          .row_security = job->run->options->request.row_security,
                          .connections = {job->connection},
                          .connection_count = 1,
                          .relation = job->table->relation,
                          .condition = job->table->listed.condition};

    haul_export_describe(&export);
    partition_table(job->run, &export);
    encoder.table_label = export.relation.label;
    haul_transfer(&export, &encoder, &job->target);
    haul_table_free(&export.table);
    if (haul_snapshot_find_change(job->connection, &job->table->listed) != HAUL_SNAPSHOT_UNCHANGED)
        haul_throw(HAUL_EXIT_FAILED, "its schema was renamed, or it gained a partition, during the "
                                     "dump\nhint: Run the dump again.");
}

/* The run() of haul_jobs: dumps a table, or puts it off.  A failure's message names the table. */
static void
dump_table(void *context, int worker, size_t number)
{
    folder_run *run = context;
    table_job *job = &run->jobs[number];
    haul_failure failure = {0};

    if (job->is_done)
        return;
    job->connection = run->connections[worker];
    haul_savepoint_begin(job->connection);
    if (worker == 0 || haul_snapshot_lock_at_once(job->connection, &job->table->listed))
    {
        haul_report_table_begin(&job->figures);
        if (!haul_try(write_table, job, &failure))
            haul_throw(failure.status, "could not dump %s: %s", job->figures.name, failure.message);
        haul_report_table_end(&job->figures, job->target.rows);
        job->is_done = true;
    }
    haul_savepoint_end(job->connection, /* keep = */ false);
}

static void
add_table_keys(haul_json *json, const void *argument)
{
    const table_job *job = argument;

    haul_json_string(json, "file", job->target.name);
    if (haul_dump_has_parts(job->target.layout))
        haul_json_integer(json, "files", job->target.files);
    haul_json_integer(json, "bytes", job->target.bytes);
}

static void
add_summary_keys(haul_json *json, const void *argument)
{
    const folder_run *run = argument;

    haul_json_string(json, "folder", run->options->path);
    haul_json_string(json, "format", run->options->format_name);
    haul_json_string(json, "compression", haul_compression_name(run->options->layout.compression));
    haul_json_integer(json, "bytes", run->bytes);
    haul_json_integer(json, "connections", run->connection_count);
}

static void
print_report(folder_run *run, double started)
{
    for (const table_job *job = run->jobs; job < run->jobs + run->job_count; job++)
    {
        run->bytes += job->target.bytes;
        haul_report_table_print(&job->figures, /* remark = */ NULL, add_table_keys, job);
    }
    haul_report_finish(
        started,
        haul_arena_format(&run->arena, "%" PRIu64 " bytes in %s", run->bytes, run->options->path),
        add_summary_keys, run);
}

void
haul_dump_tables(void *argument)
{
    haul_folder_dump *options = argument;
    const haul_strings *partition_by = &options->layout.partition_by;
    double started = haul_now();
    folder_run run = {.options = options};
    haul_jobs jobs = {.context = &run, .run = dump_table};
    haul_selection selection;

    run.is_partition_used = haul_arena_array(&run.arena, partition_by->count, sizeof(_Atomic bool));
    haul_dump_folder_open(options->folder, options->path);
    run.connections[run.connection_count++] = haul_connect(&options->login);
    selection = haul_select_tables(run.connections[0], &options->request);
    if (selection.count == 0)
        haul_throw(HAUL_EXIT_FAILED, "there are no tables to dump");
    plan_jobs(&run, &selection);
    share_snapshot(&run);

    jobs.job_count = run.job_count;
    jobs.worker_count = (int) run.connection_count;
    haul_jobs_run(&jobs);

    /* The first connection takes the tables that the others have put off. */
    jobs.worker_count = 1;
    haul_jobs_run(&jobs);
    for (size_t i = 0; i < partition_by->count; i++)
        if (!run.is_partition_used[i])
            haul_throw(HAUL_EXIT_USAGE, "no table can be partitioned by \"%s\"",
                       partition_by->items[i]);

    /* A COMMIT that succeeds shows that the first connection has held its locks all along. */
    for (size_t i = 0; i < run.connection_count; i++)
    {
        haul_run(run.connections[i], "COMMIT");
        haul_disconnect(run.connections[i]);
    }
    haul_interrupt_hold();
    haul_dump_folder_publish(options->folder);
    print_report(&run, started);
    haul_selection_free(&selection);
    haul_arena_free(&run.arena);
}
