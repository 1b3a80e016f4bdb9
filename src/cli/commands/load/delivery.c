/*
 * delivery.c: counts what has arrived, for --min-rows, --min-files and --allow-empty.
 */
#include "cli/commands/load/delivery.h"

#include <inttypes.h>

/*
 * How many rows a view's INSTEAD OF trigger may have stored although it returned NULL for them.
 * These rows count as good for the safeguards.  Under --replace, the result is limited to the
 * number of rows that the view shows beyond the loaded ones, counted no further than --min-rows
 * needs.
 */
static uint64_t
unreturned_rows(const haul_delivery *self)
{
    const haul_destination *view = self->destination;
    uint64_t dropped = view->relation.kind == 'v' ? self->result->merged.dropped : 0;
    uint64_t shown;

    if (dropped == 0 || !self->options->replace || !view->may_select)
        return dropped;
    shown = haul_run(self->connection, "SELECT FROM %s OFFSET %" PRIu64 " LIMIT %zu",
                     view->own_rows, (uint64_t) self->result->rows.loaded,
                     haul_max((size_t) self->options->min_rows, 1));
    return haul_min(shown, dropped);
}

static void
check_min_rows(const haul_load_options *options, uint64_t good_rows)
{
    if (good_rows < (uint64_t) options->min_rows)
        haul_throw(HAUL_EXIT_REFUSED,
                   "only %" PRIu64 " good row%s arrived, and --min-rows asks for %" PRId64
                   "; nothing is changed",
                   good_rows, haul_plural(good_rows), options->min_rows);
}

/* Rows that the merge passed over in favor of another row with the same key count as good. */
void
haul_check_enough_rows(const haul_delivery *self)
{
    const haul_load_result *result = self->result;
    uint64_t good_rows = result->rows.loaded + result->merged.passed_over + unreturned_rows(self);

    check_min_rows(self->options, good_rows);
    if (good_rows == 0 && (result->replaced_rows || self->options->delete_missing) &&
        !self->options->allow_empty)
        haul_throw(HAUL_EXIT_REFUSED,
                   "no good rows arrived, so %s is left as it was\n"
                   "hint: Pass --allow-empty to empty it.",
                   self->destination->relation.label);
}

void
haul_check_enough_rows_in_all(const haul_load_options *options, const haul_load_result *total)
{
    check_min_rows(options, total->rows.loaded + total->merged.passed_over);
}

void
haul_warn_of_unreturned_rows(const haul_delivery *self)
{
    if (self->result->rows.loaded == 0 && unreturned_rows(self) > 0)
        haul_warning("the trigger on %s returned no row, so all count as skipped, even if it has "
                     "stored them\nhint: Have it RETURN NEW for each row that it stores.",
                     self->destination->relation.label);
}

void
haul_check_enough_files(const haul_load_options *options, size_t count)
{
    if (count < (size_t) options->min_files)
        haul_throw(HAUL_EXIT_REFUSED,
                   "%zu new file%s arrived, and --min-files asks for %" PRId64
                   "; nothing is changed",
                   count, haul_plural(count), options->min_files);
}
