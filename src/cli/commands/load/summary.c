/*
 * summary.c: a load's figures as sentences or as JSON.  Scripts depend on the keys.
 */
#include "cli/commands/load/summary.h"

#include "cli/common/progress.h"

#include <inttypes.h>

/* Writes the keys that one table's summary shares with those of --tables. */
static void
write_keys(haul_json *json, const void *argument)
{
    const haul_load_summary *summary = argument;
    const haul_load_result *result = summary->result;
    const haul_send_counts *rows = &result->rows;

    haul_json_integer(json, "read", rows->read);
    haul_json_integer(json, "loaded", rows->loaded);
    haul_json_integer(json, "rejected", result->rejected);
    haul_json_integer(json, "skipped", rows->skipped);
    if (result->matched_rows)
    {
        haul_json_integer(json, "inserted", result->merged.inserted);
        haul_json_integer(json, "updated", result->merged.updated);
        haul_json_integer(json, "unchanged", result->merged.unchanged);
    }
    if (!result->deleted_is_unknown)
        haul_json_integer(json, "deleted", result->merged.deleted);
    haul_json_integer(json, "files", summary->files);
    haul_json_integer(json, "files_loaded_before", result->files_loaded_before);
    haul_json_integer(json, "connections", result->connections);
    haul_json_open(json, "sent", '{');
    haul_json_integer(json, "verbatim", rows->sent[HAUL_WIRE_VERBATIM]);
    haul_json_integer(json, "binary", rows->sent[HAUL_WIRE_BINARY]);
    haul_json_integer(json, "text", rows->sent[HAUL_WIRE_TEXT]);
    haul_json_close(json, '}');
    haul_json_bool(json, "extension", result->has_extension);
    haul_json_bool(json, "dry_run", summary->options->dry_run);
}

/* ---- One table ---- */

static void
print_json(const haul_load_summary *summary, double seconds)
{
    haul_json json = haul_json_begin(stdout);

    haul_json_string(&json, "table", summary->result->table);
    write_keys(&json, summary);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

static void
print_text(const haul_load_summary *summary, double seconds)
{
    const haul_load_options *options = summary->options;
    const haul_load_result *result = summary->result;
    const haul_send_counts *rows = &result->rows;
    const haul_merge_counts *merged = &result->merged;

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
        printf("%zu file%s read, %zu loaded before\n", summary->files, haul_plural(summary->files),
               result->files_loaded_before);
}

void
haul_print_load_summary(double started, const haul_load_summary *summary)
{
    if (haul_json_wanted || !haul_quiet)
        (haul_json_wanted ? print_json : print_text)(summary, haul_now() - started);
}

/* ---- Many tables ---- */

/* Lists the counts other than that of the loaded rows, leaving out zeros.  No data if all are. */
static haul_buffer
remark_on(const haul_load_result *result)
{
    const struct
    {
        uint64_t count;
        const char *what;
    } counts[] = {
        {result->matched_rows ? result->merged.inserted : 0, "inserted"},
        {result->merged.updated, "updated"},
        {result->merged.unchanged, "unchanged"},
        {result->rejected, "rejected"},
        {result->rows.skipped, "skipped"},
        {result->deleted_is_unknown ? 0 : result->merged.deleted, "deleted"},
    };
    haul_buffer text = {0};

    for (size_t i = 0; i < haul_lengthof(counts); i++)
        if (counts[i].count > 0)
            haul_putf(&text, "%s%" PRIu64 " %s", text.length > 0 ? ", " : "", counts[i].count,
                      counts[i].what);
    return text;
}

void
haul_print_table_of_many(const haul_table_figures *figures, const haul_load_summary *summary)
{
    haul_buffer remark = remark_on(summary->result);

    haul_report_table_print(figures, remark.data, write_keys, summary);
    haul_buffer_free(&remark);
}

void
haul_print_total_of_many(double started, const haul_load_summary *summary)
{
    haul_buffer remark = remark_on(summary->result);

    haul_report_finish(started, remark.data, write_keys, summary);
    haul_buffer_free(&remark);
}

void
haul_load_result_add(haul_load_result *total, const haul_load_result *result)
{
    total->rows.read += result->rows.read;
    total->rows.loaded += result->rows.loaded;
    total->rows.skipped += result->rows.skipped;
    for (haul_wire wire = 0; wire < HAUL_WIRE_COUNT; wire++)
        total->rows.sent[wire] += result->rows.sent[wire];
    total->rejected += result->rejected;
    haul_merge_counts_add(&total->merged, &result->merged);
    total->matched_rows |= result->matched_rows;
    total->deleted_is_unknown |= result->deleted_is_unknown;
    total->connections = result->connections;
    total->has_extension = result->has_extension;
}
