/*
 * command.c: "pg_haul load" from start to end.  See load.h for how its parts fit together.
 */
#include "cli/commands/commands.h"
#include "cli/send/connection_pool.h"
#include "cli/commands/load/history.h"
#include "cli/send/dispatch.h"
#include "cli/input/remote_reader.h"
#include "cli/merge/replace.h"
#include "cli/db/sequences.h"
#include "cli/merge/stage.h"
#include "cli/send/steps.h"
#include "cli/commands/load/summary.h"
#include "cli/commands/load/transaction.h"
#include "cli/common/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Where the rows come from, if not simply from the request's files. */
typedef struct supply
{
    haul_remote *remote;
    haul_design *design; /* of the table that was created for the files */
} supply;

/* ---- The table ---- */

static void
create_table(haul_load *load, supply *from)
{
    const haul_request *request = &load->request;
    char *name = haul_new_relation_name(request->table);
    haul_problem problem;
    const char *note;
    char *sql;

    if (from->remote != NULL)
        sql = haul_remote_create_sql(from->remote, name);
    else
    {
        if (request->files.count == 0)
            haul_die(HAUL_EXIT_DATA, "there is no file to take the table's columns from");
        from->design =
            haul_design_table(request->files.items, request->files.count, &request->file_options,
                              request->rejects != NULL, &problem);
        if (from->design == NULL)
            haul_problem_die(&problem);
        for (size_t i = 0; (note = haul_design_note(from->design, i)) != NULL; i++)
            haul_notice("%s", note);
        sql = haul_string("%s", haul_design_sql(from->design, name));
    }
    PQclear(haul_query(load->connection, sql, 0));
    haul_notice("%s", sql);
    free(sql);
    free(name);
}

/* Finds, locks or creates the table.  Leaves request.create true only if it was created. */
static void
open_table(haul_load *load, supply *from)
{
    haul_request *request = &load->request;
    bool repeatable = request->once || request->resume;
    haul_relation relation;
    bool exists;

    if (request->create && repeatable)
        haul_ledger_await_creation(load->connection, request->table);
    exists = haul_transaction_lock(load, &relation);
    if (!exists && request->create)
        create_table(load, from);
    if (!exists && !(request->create && haul_transaction_lock(load, &relation)))
        haul_die(HAUL_EXIT_FAILED,
                 "table %s does not exist\n"
                 "hint: Pass --create to create it, or name another with --table.",
                 request->table);
    haul_destination_describe(&load->destination, load->connection, &relation);

    /* The same command must work again after its first run has created the table. */
    if (exists && request->create &&
        !(repeatable && haul_ledger_knows(load->connection, &load->destination)))
        haul_die(HAUL_EXIT_REFUSED,
                 "table %s already exists\n"
                 "hint: Leave out --create to add to it, or use --truncate or --replace.",
                 relation.label);
    request->create = !exists;
    if (request->create)
        haul_ledger_forget(load);
    if (request->create && request->key != NULL)
        haul_key_create(&load->destination, load->connection, request->key);
}

static void
limit_jobs(haul_load *load)
{
    const haul_request *request = &load->request;
    const haul_destination *table = &load->destination;
    const struct
    {
        bool holds;
        const char *reason;
    } reasons[] = {
        {request->create, "others would not see the table that --create makes"},
        {request->truncate, "others would wait for the lock that --truncate takes"},
        {request->replace, "--replace needs one transaction"},
        {request->dry_run, "--dry-run needs one transaction"},
        {request->on_conflict != HAUL_CONFLICT_FAIL, "--on-conflict compares all the rows"},
        {haul_request_is_recorded(request), "the record of the files commits with their rows"},
        {table->refers_to_itself, "the table refers to itself"},
        {table->relation.kind == 'v', "a view's rows pass through a temporary table"},
        {table->is_foreign, "connections could wait for each other unseen on the foreign server"},
        {request->rejects != NULL && table->has_unique, "--rejects must see duplicate keys"},
        {load->has_extension, "the server has the pg_haul extension, which brings its own threads"},
    };

    for (size_t i = 0; request->jobs > 1 && i < haul_lengthof(reasons); i++)
        if (reasons[i].holds)
        {
            haul_notice("using one connection, because %s", reasons[i].reason);
            load->request.jobs = 1;
        }
}

static void
choose_method(haul_load *load)
{
    const haul_request *request = &load->request;
    const haul_destination *table = &load->destination;

    load->has_extension = haul_has_extension(load->connection);
    load->has_usual_zone_names =
        haul_run(load->connection,
                 "SELECT WHERE pg_catalog.current_setting('timezone_abbreviations') = 'Default'") >
        0;
    limit_jobs(load);
    load->stage = haul_stage_create(load);

    /* A merge must learn which values a row lacks, so formats may not turn those into NULLs. */
    for (size_t i = 0; load->stage != NULL && i < table->table.count; i++)
        table->table.columns[i].has_default = true;

    /* The errors of foreign keys and foreign servers name no line. */
    load->sifts = request->rejects != NULL || (load->stage == NULL && !table->refers_to_itself &&
                                               (table->refers_to_others || table->is_foreign));

    /* FREEZE needs the table to be new in the very same subtransaction. */
    load->freezes = (request->create || request->truncate) && table->relation.kind == 'r' &&
                    !load->sifts && load->stage == NULL && request->commit_every == 0;
}

static void
clear_table(haul_load *load, const supply *from)
{
    if (!load->request.truncate && !load->request.replace)
        return;
    if (load->request.truncate && from->remote != NULL)
        haul_remote_check_apart(from->remote, load);
    haul_ledger_forget(load);
    haul_replace_begin(load);
}

/* ---- The inputs ---- */

static uint64_t
load_input(haul_load *load, haul_input *input, size_t file, uint64_t loaded)
{
    haul_destination *table = &load->destination;
    haul_feed *feed = haul_feed_create(load, input, load->request.from != NULL);
    bool *given = haul_alloc(table->table.count, sizeof(bool));
    uint64_t lines;

    for (size_t i = 0; i < feed->loaded_count; i++)
    {
        table->loaded[feed->strands[i].column] = true;
        given[feed->strands[i].column] = !feed->may_default;
    }
    if (load->request.dry_run)
        haul_sequences_shield(table, load->connection, given);
    if (load->stage != NULL)
        haul_stage_admit(load->stage, feed);
    lines = haul_pump(feed, file, loaded);
    haul_feed_warn(feed);
    haul_feed_free(feed);
    free(given);
    return lines;
}

static haul_input *
open_file(const haul_load *load, const supply *from, size_t file)
{
    static haul_target target;
    const char *path = load->request.files.items[file];
    haul_problem problem;
    haul_input *input;

    target = haul_feed_target(load);
    input = from->design != NULL
                ? haul_design_open(from->design, file, &target, &problem)
                : haul_input_open(path, &load->request.file_options, &target, &problem);
    if (input == NULL)
        haul_problem_die(&problem);
    haul_notice("%s: %s", input->name, input->summary);
    for (size_t i = 0; i < input->note_count; i++)
        haul_notice("%s: %s", input->name, input->notes[i]);
    haul_input_warn(input);
    return input;
}

static uint64_t
size_of(const char *path)
{
    struct stat status;

    return (strcmp(path, "-") == 0 ? fstat(0, &status) : stat(path, &status)) == 0
               ? (uint64_t) status.st_size
               : 0;
}

static bool
is_done(const haul_load *load, size_t file, uint64_t *line)
{
    *line = 0;
    return load->ledger != NULL && haul_ledger_is_done(load->ledger, file, line);
}

static void
load_files(haul_load *load, const supply *from)
{
    const haul_strings *files = &load->request.files;
    uint64_t line;

    for (size_t file = 0; file < files->count; file++)
    {
        haul_input *input;
        uint64_t left_out;

        if (is_done(load, file, &line))
            continue;
        input = open_file(load, from, file);
        if (line > 0)
            haul_notice("%s: resuming after line %" PRIu64, input->name, line);
        line = load_input(load, input, file, line);
        left_out = haul_input_lines_skipped(input);
        load->tally.read += left_out;
        load->tally.skipped += left_out;
        load->input_bytes_done += size_of(files->items[file]);
        haul_input_warn(input);
        haul_input_close(input);
        if (load->ledger != NULL)
            haul_ledger_record(load->ledger, file, line, true);
    }
}

/* Returns how many files were loaded before, and adds up the sizes of the others. */
static size_t
survey_files(haul_load *load)
{
    size_t known = 0;
    uint64_t line;

    for (size_t file = 0; file < load->request.files.count; file++)
        if (is_done(load, file, &line))
            known++;
        else
            load->input_bytes += size_of(load->request.files.items[file]);
    return known;
}

static void
run(haul_load *load, const supply *from)
{
    choose_method(load);
    haul_progress_start(load->destination.relation.label);
    clear_table(load, from);
    load->crew = haul_crew_create(load);

    if (from->remote != NULL)
    {
        haul_input *input = haul_remote_open(from->remote, load);

        haul_notice("%s: %s", input->name, input->summary);
        load_input(load, input, 0, 0);
        haul_remote_finish(from->remote, load->tally.read);
    }
    load_files(load, from);
    haul_transaction_finish(load);

    if (!load->request.dry_run && !load->request.no_analyze &&
        load->tally.loaded > load->tally.unchanged)
    {
        haul_progress_phase("analyzing");
        haul_destination_analyze(&load->destination, load->connection, load->begin_sql);
    }
    haul_progress_stop();
}

static haul_load load;
static haul_exit status;

static void
load_table(void *unused)
{
    static supply from;
    haul_request *request = &load.request;
    double started = haul_now();
    size_t known;

    load.rejects = haul_rejects_create(&load);
    load.connection = haul_connect(&request->login);
    haul_transaction_begin(&load);
    if (request->from != NULL)
        from.remote = haul_remote_connect(request);
    if (haul_request_is_recorded(request))
        load.ledger = haul_ledger_create(&load);
    open_table(&load, &from);

    if (load.ledger != NULL)
    {
        haul_ledger_open(load.ledger);
        request->truncate &= !haul_ledger_resumes(load.ledger);
    }
    known = survey_files(&load);
    if (load.ledger == NULL || known < request->files.count)
        run(&load, &from);
    else
        haul_run(load.connection, "ROLLBACK");

    haul_disconnect(load.connection);
    status = haul_rejects_report(load.rejects);
    haul_steps_print();
    haul_print_summary(&load, request->files.count - known, known, haul_now() - started);
}

haul_exit
haul_load_command(int argc, char **argv)
{
    haul_failure failure = {0};

    haul_request_parse(&load.request, argc, argv);
    if (!haul_try(load_table, NULL, &failure))
        haul_exit_with_failure(&failure);
    return status;
}
