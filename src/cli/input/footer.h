/*
 * footer.h: recognises notes and totals below a file's last row.  Any thread.
 */
#ifndef HAUL_INPUT_FOOTER_H
#define HAUL_INPUT_FOOTER_H

#include "cli/input/file_reader.h"

/* Whether a row is like a footnote, or a row of totals. */
bool haul_could_be_footer(const haul_file_profile *profile, const haul_batch *batch, size_t row);

/* Whether the file has nothing but notes and blank lines after an offset of the chunk. */
bool haul_only_notes_follow(const haul_file_profile *profile, const haul_chunk *chunk, size_t at);

/*
 * Checks the file's last rows, if the batch has them; it began at offset `start`.  Returns false,
 * and ends the batch before a footer, if there clearly is one.
 */
bool haul_check_ending(haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch,
                       size_t start, haul_error *error);

#endif
