/*
 * suspect.h: checks rows that parse, but whose writer may have meant something else.  Any thread.
 *
 * The checks return false for a bad row.  A row that is merely suspect is recorded as a guess.
 */
#ifndef HAUL_INPUT_SUSPECT_H
#define HAUL_INPUT_SUSPECT_H

#include "cli/input/file_reader.h"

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

#endif
