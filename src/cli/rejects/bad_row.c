/*
 * bad_row.c: the message that names a bad row.
 */
#include "cli/rejects/bad_row.h"

#include "cli/input/requote.h"

#include <inttypes.h>

char *
haul_bad_row_describe(const haul_bad_row *row)
{
    haul_buffer text = {0};

    haul_putf(&text, "%s", row->origin->name);
    if (row->line > 0)
        haul_putf(&text, ", %s %" PRIu64, row->origin->unit, row->line);
    if (row->error.column != NULL)
        haul_putf(&text, ", column \"%s\"", row->error.column);
    haul_putf(&text, ": %s", row->error.message);
    return text.data;
}

void
haul_throw_bad_row(const haul_bad_row *row)
{
    haul_throw(HAUL_EXIT_DATA, "%s",
               haul_date_log_requote(row->origin->date_log, haul_bad_row_describe(row), NULL, 0));
}
