/*
 * file_rows.h: turns a chunk of a file into checked and normalized batches.  Any thread.
 *
 * file_rows.c parses a batch, and check_rows.c takes the batch through the other files that are
 * listed here.  None of them keeps state.  A check that returns bool gives false for a bad row,
 * which it describes in *error.  It records a row that is merely suspect as a guess.
 */
#ifndef HAUL_INPUT_FILE_ROWS_H
#define HAUL_INPUT_FILE_ROWS_H

#include "cli/input/file_reader.h"

/* ---- file_rows.c ---- */

/* The routine->rows() of a haul_file_reader. */
haul_rows_end haul_file_rows(haul_row_reader *base, haul_row_walk *walk, haul_batch *batch,
                             haul_rows_report *report);

/* ---- check_rows.c ---- */

/*
 * Checks and normalizes a parsed batch, and shortens it at the first blank or bad row.  `from` is
 * the walk's chunk as it was before parsing.  `parsed` is false if the format refused the row that
 * follows the batch, and report->error then has the format's error.
 */
haul_rows_end haul_check_rows(haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch,
                              const haul_chunk *from, bool parsed, haul_rows_report *report);

/* ---- blank.c ---- */

/*
 * The length of the line at offset `at` of the chunk, if that is a blank row to skip; otherwise 0.
 * May record a guess, if the line could be a row of NULLs.
 */
size_t haul_blank_length(haul_file_reader *reader, const haul_chunk *chunk, size_t at);

/* Whether the line before offset `at` of the chunk is a blank row to skip. */
bool haul_follows_blank(haul_file_reader *reader, const haul_chunk *chunk, size_t at);

/*
 * For a format that passes over blank lines itself: adds each to the end of the row before, and
 * counts them in the report.  False without memory.
 */
bool haul_count_blank_lines(const haul_chunk *chunk, haul_batch *batch, haul_rows_report *report);

/* ---- footer.c ---- */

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

/* ---- suspect.c ---- */

/* Checks that a row does not repeat the header, as it would where files were joined. */
bool haul_check_not_header(haul_file_reader *reader, const char *row, size_t length,
                           haul_error *error);

/* Checks that a row of several lines is not several rows which stray quotes have joined. */
bool haul_check_not_joined(haul_file_reader *reader, const char *row, size_t length,
                           haul_error *error);

/* Records the guesses about quotes and backslashes in the batch, which began at start. */
void haul_watch_cells(haul_file_reader *reader, const haul_chunk *chunk, const haul_batch *batch,
                      size_t start);

/* Whether a backslash at `at`, before `end`, starts an escape that the file may have as text. */
bool haul_is_copy_escape(const haul_file_profile *profile, const char *at, const char *end);

/* Whether COPY writes this byte after a backslash, for a control character or the delimiter. */
bool haul_is_copy_letter(char byte, char delimiter);

/* Whether a backslash and three octal digits start at `at`, before `end`. */
bool haul_is_octal_escape(const char *at, const char *end);

/* ---- normalize_values.c ---- */

/*
 * Normalizes the first `rows` cells of a field, in a batch that began at the chunk's offset, and
 * sets report->changed if it rewrites any.  Returns `rows`, or else the row of the first bad cell,
 * which report->error then describes.
 */
size_t haul_normalize_field(const haul_file_reader *reader, size_t field, const haul_chunk *chunk,
                            haul_batch *batch, size_t rows, haul_rows_report *report);

#endif
