/*
 * rows.h: the steps that haul_input_rows() takes for one batch.  Any thread.
 */
#ifndef HAUL_SNIFF_ROWS_H
#define HAUL_SNIFF_ROWS_H

#include "cli/detect/findings.h"

/* Makes a row of the batch the one that the walk passes over next, and drops those after it. */
haul_inline void
haul_end_batch_at(haul_row_walk *walk, haul_batch *batch, size_t row)
{
    batch->rows = row;
    walk->chunk.offset = batch->row_end[row];
    walk->chunk.line = batch->row_line[row];
}

/* Describes a bad row, and returns false. */
bool haul_bad_row(haul_error *error, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- blank.c ---- */

/* Whether a byte may be part of a blank row. */
haul_inline bool
haul_is_filler(const haul_dialect *dialect, char byte)
{
    return byte == dialect->delimiter || byte == ' ' || byte == '\t' || byte == '\n' ||
           byte == '\x1A' || (byte == dialect->quote && !dialect->no_quote);
}

/* The length of the line at an offset of the chunk, if that is a blank row to skip; otherwise 0. */
size_t haul_blank_length(haul_findings *found, const haul_chunk *chunk, size_t at);
bool haul_follows_blank(haul_findings *found, const haul_chunk *chunk, size_t at);

/* For a format that passes over blank lines itself: moves them to the end of the row before. */
bool haul_count_blank_lines(const haul_chunk *chunk, haul_batch *batch, haul_rows_report *report);

/* ---- compact.c ---- */

/* A copy of some rows of a chunk, without blank rows and with short ones padded. */
typedef struct haul_compacted
{
    haul_chunk chunk;
    size_t count;
    uint32_t *own_end;  /* for each row, in the original chunk */
    uint32_t *full_end; /* and after the blank rows that follow */
    uint32_t *blanks;
    uint32_t *fields;
} haul_compacted;

/* Copies the chunk's next rows into the batch's arena.  False if they are best read in place. */
bool haul_compact(haul_findings *found, const haul_chunk *chunk, haul_batch *batch,
                  haul_compacted *copy);

/* Parses the copy, with the contract of haul_next_rows(). */
bool haul_compacted_parse(const haul_compacted *copy, haul_row_walk *walk, haul_batch *batch,
                          size_t field_count, haul_error *error);

/* Moves the batch's positions, and the chunk, to where the copied rows came from. */
void haul_compacted_finish(const haul_compacted *copy, haul_rows_end end, haul_batch *batch,
                           haul_chunk *chunk);

/* ---- footer.c ---- */

/* Whether a row is like a footnote, or a row of totals. */
bool haul_could_be_footer(const haul_findings *found, const haul_batch *batch, size_t row);

/* Whether the file has nothing but notes and blank lines after an offset of the chunk. */
bool haul_only_notes_follow(const haul_findings *found, const haul_chunk *chunk, size_t at);

/* False if the batch, which began at start, ends the file with a footer. */
bool haul_check_ending(haul_findings *found, haul_row_walk *walk, haul_batch *batch, size_t start,
                       haul_error *error);

/* ---- suspect.c ---- */

/* These return false for a bad row.  A row that is merely suspect is recorded as a guess. */
bool haul_check_not_header(haul_findings *found, const char *row, size_t length, haul_error *error);
bool haul_check_not_joined(haul_findings *found, const char *row, size_t length, haul_error *error);

/* Records the guesses about quotes and backslashes in the batch, which began at start. */
void haul_watch_cells(haul_findings *found, const haul_chunk *chunk, const haul_batch *batch,
                      size_t start);

/* ---- respell.c ---- */

/*
 * Respells the first `rows` cells of a field, in a batch that began at the chunk's offset.  Returns
 * the row of the first bad one, or rows.
 */
size_t haul_respell(const haul_findings *found, size_t field, const haul_chunk *chunk,
                    haul_batch *batch, size_t rows, haul_rows_report *report);

#endif
