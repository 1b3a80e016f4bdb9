/*
 * lines.h: a source of a text file's rows, normalized, and without title, header and footer.
 */
#ifndef HAUL_INPUT_LINES_H
#define HAUL_INPUT_LINES_H

#include "cli/input/file_profile.h"

/*
 * A source of the rows in `text`, as the profile describes them.  At the end of the text it sets
 * *footer_lines to the number of lines that --skip-footer has dropped, blank ones included.  The
 * memory that it reads into must be followed by HAUL_PADDING.
 */
haul_source *haul_lines(haul_source *text, const haul_file_profile *profile,
                        uint64_t *footer_lines);

#endif
