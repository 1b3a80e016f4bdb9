/*
 * summary.c: the summary as a sentence or as JSON.  Scripts depend on the JSON's keys.
 */
#include "cli/commands/load/summary.h"

#include "cli/common/json.h"

#include <inttypes.h>

static void
print_json(const haul_load *load, size_t files_loaded, size_t files_known, double seconds)
{
    const haul_counts *tally = &load->tally;
    bool merged = haul_load_matches_rows(load);
    const struct
    {
        const char *key;
        uint64_t count;
        bool wanted;
    } counts[] = {{"read", tally->read, true},
                  {"loaded", tally->loaded, true},
                  {"rejected", tally->rejected, true},
                  {"skipped", tally->skipped, true},
                  {"inserted", tally->inserted, merged},
                  {"updated", tally->updated, merged},
                  {"unchanged", tally->unchanged, merged},
                  {"deleted", tally->deleted, !tally->deleted_is_unknown},
                  {"files", files_loaded, true},
                  {"files_loaded_before", files_known, true},
                  {"connections", (uint64_t) load->request.jobs, true}};
    haul_json json = haul_json_begin(stdout);

    haul_json_string(&json, "table", load->destination.relation.label);
    for (size_t i = 0; i < haul_lengthof(counts); i++)
        if (counts[i].wanted)
            haul_json_integer(&json, counts[i].key, (int64_t) counts[i].count);
    haul_json_open(&json, "sent", '{');
    haul_json_integer(&json, "verbatim", (int64_t) tally->sent[HAUL_WIRE_VERBATIM]);
    haul_json_integer(&json, "binary", (int64_t) tally->sent[HAUL_WIRE_BINARY]);
    haul_json_integer(&json, "text", (int64_t) tally->sent[HAUL_WIRE_TEXT]);
    haul_json_close(&json, '}');
    haul_json_bool(&json, "extension", load->has_extension);
    haul_json_bool(&json, "dry_run", load->request.dry_run);
    haul_json_real(&json, "seconds", seconds);
    haul_json_end(&json);
}

void
haul_print_summary(const haul_load *load, size_t files_loaded, size_t files_known, double seconds)
{
    const haul_request *request = &load->request;
    const haul_counts *tally = &load->tally;

    if (haul_json_wanted)
        print_json(load, files_loaded, files_known, seconds);
    if (haul_json_wanted || haul_quiet)
        return;

    printf("%s %" PRIu64 " row%s into %s in %.2f s: %" PRIu64 " read, %" PRIu64
           " rejected, %" PRIu64 " skipped\n",
           request->dry_run ? "would load" : "loaded", (uint64_t) tally->loaded,
           haul_plural(tally->loaded), load->destination.relation.label, seconds,
           (uint64_t) tally->read, (uint64_t) tally->rejected, (uint64_t) tally->skipped);
    if (haul_load_matches_rows(load))
        printf("%" PRIu64 " inserted, %" PRIu64 " updated, %" PRIu64 " unchanged\n",
               tally->inserted, tally->updated, tally->unchanged);
    if ((request->truncate || request->replace) && !tally->deleted_is_unknown)
        printf("%" PRIu64 " old row%s deleted\n", tally->deleted, haul_plural(tally->deleted));
    if (files_known > 0)
        printf("%zu file%s read, %zu loaded before\n", files_loaded, haul_plural(files_loaded),
               files_known);
}
