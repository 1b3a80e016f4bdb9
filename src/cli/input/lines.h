/*
 * lines.h: a source of a text file's rows, normalized, and without title, header and footer.
 */
#ifndef HAUL_INPUT_LINES_H
#define HAUL_INPUT_LINES_H

#include "cli/input/normalize_csv.h"
#include "core/io/source.h"

/* What to do to a file's lines. */
typedef struct haul_line_plan
{
    const haul_dialect *dialect; /* for normalizing; NULL if the format is not delimited */
    bool strip_nul;
    uint64_t skip;   /* lines to drop unseen */
    uint64_t drop;   /* lines to drop after those, once normalized */
    uint64_t footer; /* lines to drop at the end, not counting blank ones */
    size_t longest_row;
    uint64_t *footer_lines; /* set at the end: how many that was, blank ones included */
} haul_line_plan;

/*
 * A source that applies the plan to `text`; NULL when memory runs out.  The memory that it reads
 * into must be followed by HAUL_PADDING.
 */
haul_source *haul_lines(haul_source *text, const haul_line_plan *plan);

#endif
