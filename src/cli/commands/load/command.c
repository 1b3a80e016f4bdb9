/*
 * command.c: "pg_haul load", and its summary as a sentence or as JSON.  Scripts depend on the keys.
 */
#include "cli/commands/commands.h"
#include "cli/commands/load/load.h"
#include "cli/common/json.h"
#include "cli/common/progress.h"

#include <stdlib.h>

static void
print_json(const haul_load_options *options, const haul_load_result *result, double seconds)
{
    const haul_send_counts *rows = &result->rows;
    haul_json json = haul_json_begin(stdout);

    haul_json_string(&json, "table", result->table);
    haul_json_integer(&json, "read", rows->read);
    haul_json_integer(&json, "loaded", rows->loaded);
    haul_json_integer(&json, "rejected", result->rejected);
    haul_json_integer(&json, "skipped", rows->skipped);
    if (result->matched_rows)
    {
        haul_json_integer(&json, "inserted", result->merged.inserted);
        haul_json_integer(&json, "updated", result->merged.updated);
        haul_json_integer(&json, "unchanged", result->merged.unchanged);
    }
    if (!result->deleted_is_unknown)
        haul_json_integer(&json, "deleted", result->merged.deleted);
    haul_json_integer(&json, "files", options->files.count - result->files_loaded_before);
    haul_json_integer(&json, "files_loaded_before", result->files_loaded_before);
    haul_json_integer(&json, "connections", result->connections);
    haul_json_open(&json, "sent", '{');
    haul_json_integer(&json, "verbatim", rows->sent[HAUL_WIRE_VERBATIM]);
    haul_json_integer(&json, "binary", rows->sent[HAUL_WIRE_BINARY]);
    haul_json_integer(&json, "text", rows->sent[HAUL_WIRE_TEXT]);
    haul_json_close(&json, '}');
    haul_json_bool(&json, "extension", result->has_extension);
    haul_json_bool(&json, "dry_run", options->dry_run);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

static void
print_text(const haul_load_options *options, const haul_load_result *result, double seconds)
{
    const haul_send_counts *rows = &result->rows;
    const haul_merge_counts *merged = &result->merged;
    size_t files_read = options->files.count - result->files_loaded_before;

    printf("%s %" PRIu64 " row%s into %s in %.2f s: %" PRIu64 " read, %" PRIu64
           " rejected, %" PRIu64 " skipped\n",
           options->dry_run ? "would load" : "loaded", (uint64_t) rows->loaded,
           haul_plural(rows->loaded), result->table, seconds, (uint64_t) rows->read,
           result->rejected, (uint64_t) rows->skipped);
    if (result->matched_rows)
        printf("%" PRIu64 " inserted, %" PRIu64 " updated, %" PRIu64 " unchanged\n",
               merged->inserted, merged->updated, merged->unchanged);
    if ((result->replaced_rows || options->delete_missing) && !result->deleted_is_unknown)
        printf("%" PRIu64 " old row%s deleted\n", merged->deleted, haul_plural(merged->deleted));
    if (result->files_loaded_before > 0)
        printf("%zu file%s read, %zu loaded before\n", files_read, haul_plural(files_read),
               result->files_loaded_before);
}

haul_exit
haul_load_command(int argc, char **argv)
{
    double started = haul_now();
    haul_load_options options;
    haul_login login = {0};
    haul_load_result result;
    haul_failure failure = {0};

    haul_load_options_parse(&options, &login, argc, argv);
    if (!haul_load_table(&options, &login, &result, &failure))
        haul_exit_with_failure(&failure);
    if (haul_json_wanted || !haul_quiet)
        (haul_json_wanted ? print_json : print_text)(&options, &result, haul_now() - started);
    free(result.table);
    return result.has_rejects ? HAUL_EXIT_REJECTS : HAUL_EXIT_OK;
}
