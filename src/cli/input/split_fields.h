/*
 * split_fields.h: makes CSV of rows that no single byte splits, and marks comments.
 *
 * Under --widths, or a --delimiter of several bytes or of runs of spaces, fields are parted by
 * HAUL_FIELD_BREAK, which is the dialect's delimiter from then on.  Under --comment, a comment
 * becomes a line of just HAUL_COMMENT_MARK, which is skipped as blank rows are.  So the number of
 * lines never changes.
 */
#ifndef HAUL_INPUT_SPLIT_FIELDS_H
#define HAUL_INPUT_SPLIT_FIELDS_H

#include "cli/input/file_profile.h"

/* The end-of-file mark of DOS, which haul_is_filler() accepts. */
#define HAUL_COMMENT_MARK '\x1A'

/* Stands for a HAUL_FIELD_BREAK of the file's own.  It is not valid UTF-8, so its row is bad. */
#define HAUL_STRAY_BREAK "\xFF\xFEu\xFF"

/*
 * A source of `text` so rewritten, as the profile's options and its dialect so far say.  The lines
 * that --skip leaves out stay as they are.
 */
haul_source *haul_split_fields(haul_source *text, const haul_file_profile *profile);

/*
 * Undoes the splitting of some rows, except that a run of spaces comes back as one.  False when
 * memory runs out.
 */
bool haul_join_fields(const haul_file_options *options, const char *data, size_t length,
                      haul_buffer *out);

/* Takes the spaces around the values of fixed-width fields. */
void haul_trim_padding(haul_cell *cells, size_t count, bool blank_is_null);

/* Whether the line at `data`, of which `limit` bytes are there, was a comment. */
haul_inline bool
haul_is_comment_mark(const haul_file_options *options, const char *data, size_t limit)
{
    return options->comment != NULL && limit >= 2 && data[0] == HAUL_COMMENT_MARK &&
           data[1] == '\n';
}

#endif
