/*
 * blank.h: recognises blank rows.  Any thread.
 */
#ifndef HAUL_INPUT_BLANK_H
#define HAUL_INPUT_BLANK_H

#include "cli/input/file_reader.h"

/* The length of the line at an offset of the chunk, if that is a blank row to skip; otherwise 0. */
size_t haul_blank_length(haul_file_reader *reader, const haul_chunk *chunk, size_t at);

/* Whether the line before an offset of the chunk is such a row. */
bool haul_follows_blank(haul_file_reader *reader, const haul_chunk *chunk, size_t at);

/*
 * For a format that passes over blank lines itself: adds each to the end of the row before, and
 * counts them in the report.  False without memory.
 */
bool haul_count_blank_lines(const haul_chunk *chunk, haul_batch *batch, haul_rows_report *report);

#endif
