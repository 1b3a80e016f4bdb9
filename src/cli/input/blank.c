/*
 * blank.c: tells blank rows, which are skipped, from rows of NULLs.  Any thread.
 *
 * COPY writes a row of NULLs as bare delimiters, or as an empty line if there is one column, and
 * that must come back whole.  So such a row stays, unless the table cannot hold it or COPY did not
 * write the file.
 */
#include "cli/input/file_rows.h"

#include "cli/input/split_fields.h"

/* Whether a line holds no value.  If so, sets its length without the line end, and its fields. */
static bool
is_empty_row(const haul_dialect *dialect, const char *data, size_t limit, size_t *length,
             size_t *fields)
{
    size_t quotes = 0;

    *fields = 1;
    for (*length = 0; *length < limit && data[*length] != '\n'; (*length)++)
    {
        char byte = data[*length];

        if (!haul_is_filler(dialect, byte))
            return false;
        if (byte == dialect->quote)
        {
            /* "" is an empty field, but """" holds a quote. */
            if (++quotes > 2 || ++*length == limit || data[*length] != byte)
                return false;
            quotes++;
        }
        else if (byte == dialect->delimiter)
        {
            quotes = 0;
            (*fields)++;
        }
    }
    return true;
}

/*
 * The length of the line at `data` with its end, if the line is only white space; otherwise 0. This
 * is the test for a format whose rows name their values.
 */
static size_t
blank_line_length(const char *data, size_t limit)
{
    size_t at = 0;

    while (at < limit && (data[at] == ' ' || data[at] == '\t' || data[at] == '\r'))
        at++;
    return at == limit ? limit : data[at] == '\n' ? at + 1 : 0;
}

size_t
haul_blank_length(haul_file_reader *reader, const haul_chunk *chunk, size_t at)
{
    const haul_file_profile *profile = reader->profile;
    const haul_file_options *options = profile->options;
    const char *data = chunk->data + at;
    size_t limit = chunk->length - at;
    size_t length, fields, whole;
    bool bare;

    if (limit == 0)
        return 0;
    if (!profile->delimited)
        return profile->has_named_rows ? blank_line_length(data, limit) : 0;
    if (haul_is_comment_mark(options, data, limit))
        return 2;
    if (options->skip_blank == HAUL_NO || (options->skip_blank == HAUL_DETECT && options->strict) ||
        !is_empty_row(&profile->dialect, data, limit, &length, &fields))
        return 0;
    whole = length + (length < limit);
    if (options->skip_blank == HAUL_YES || fields != profile->field_count)
        return whole;
    if (!profile->dialect.csv)
        return 0;

    /* The row has the right width.  COPY would write NULLs as bare delimiters, without spaces. */
    bare = length + 1 == fields;
    if (profile->has_required && (profile->not_from_copy || (bare && options->null_count == 0)))
        return whole;
    if (!profile->not_from_copy)
    {
        if (bare && fields > 1)
            haul_guess_row(reader, HAUL_GUESS_NULL_ROW);
        return 0;
    }

    /* Empty lines at the end of a file are too common to be worth a warning. */
    if (length > 0 || (whole < limit && data[whole] != '\n'))
        haul_guess_row(reader, HAUL_GUESS_BLANK_ROW);
    return whole;
}

bool
haul_follows_blank(haul_file_reader *reader, const haul_chunk *chunk, size_t at)
{
    if (at-- == 0)
        return false;
    for (; at > 0 && chunk->data[at - 1] != '\n'; at--)
        if (!haul_is_filler(&reader->profile->dialect, chunk->data[at - 1]))
            return false;
    return haul_blank_length(reader, chunk, at) > 0;
}

bool
haul_count_blank_lines(const haul_chunk *chunk, haul_batch *batch, haul_rows_report *report)
{
    uint32_t *blanks = NULL;

    for (size_t row = 0; row < batch->rows; row++)
    {
        uint32_t *end = &batch->row_end[row];
        size_t length;

        while (*end < chunk->offset &&
               (length = blank_line_length(chunk->data + *end, chunk->offset - *end)) > 0)
        {
            if (blanks == NULL)
            {
                blanks = haul_arena_take(batch->arena, batch->rows * sizeof(*blanks));
                if (blanks == NULL)
                    return haul_fail_memory(&report->error);
                memset(blanks, 0, batch->rows * sizeof(*blanks));
            }
            *end += (uint32_t) length;
            batch->row_line[row]++;
            blanks[row]++;
        }
    }
    report->blanks_after = blanks;
    return true;
}
