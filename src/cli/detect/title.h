/*
 * title.h: finds the header among the first rows of a grid, below any title.
 */
#ifndef HAUL_DETECT_TITLE_H
#define HAUL_DETECT_TITLE_H

#include "cli/detect/cell_grid.h"
#include "cli/input/file_profile.h"

/* What stands above an input's rows of data: a header, if any, and a title above the header. */
typedef struct haul_heading
{
    size_t row;                         /* the header, or else the first row that is not blank */
    bool is_header;                     /* `row` is a header, and any rows above are a title */
    bool is_unclear;                    /* the row could as well be data, and the user must say */
    bool header_guessed, title_guessed; /* the evidence for each is weak */
    bool continues;                     /* the row below the header looks like a header too */
} haul_heading;

/*
 * Finds the heading, going by the profile's options.  target may be NULL.  `expects_header` says
 * that such inputs usually have a header, so that words above words may be taken for one.
 */
haul_heading haul_find_heading(const haul_file_profile *profile, const haul_column_list *target,
                               const haul_cell_grid *grid, bool expects_header);

#endif
