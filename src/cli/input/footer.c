/*
 * footer.c: recognises notes and totals below a file's last row.  Any thread.
 *
 * Only --skip-footer drops a footer.  Otherwise a footer that COPY could not have written is a bad
 * row, and one that it could have written is loaded with a warning.
 */
#include "cli/input/file_rows.h"

#include "cli/input/input_error.h"

#include <strings.h>

/* More bytes than this are not taken for a footer. */
#define LONGEST_FOOTER 4096

/*
 * Whether a row has something in its first field and nothing else, as a footnote has. In a file of
 * one field, that must be several words.
 */
static bool
is_lone_remark(const haul_file_profile *profile, const haul_batch *batch, size_t row)
{
    const haul_cell *first = &batch->cells[0][row];

    for (size_t field = 1; field < profile->field_count; field++)
        if (batch->cells[field][row].state == HAUL_CELL_VALUE &&
            batch->cells[field][row].length > 0)
            return false;
    return profile->delimited && first->state == HAUL_CELL_VALUE &&
           (profile->field_count > 1 || memchr(first->data, ' ', first->length) != NULL);
}

/* The length of the word for a total that a row starts with, or 0. */
static size_t
total_length(const haul_file_profile *profile, const haul_batch *batch, size_t row)
{
    static const char *const totals[] = {"totals", "total", "grand total", "subtotal",
                                         "summe",  "sum",   "gesamt"};
    const haul_cell *first = &batch->cells[0][row];

    for (size_t i = 0; i < haul_lengthof(totals) && first->state == HAUL_CELL_VALUE; i++)
        if (first->length >= strlen(totals[i]) && profile->delimited &&
            strncasecmp(first->data, totals[i], strlen(totals[i])) == 0)
            return strlen(totals[i]);
    return 0;
}

bool
haul_could_be_footer(const haul_file_profile *profile, const haul_batch *batch, size_t row)
{
    return total_length(profile, batch, row) > 0 || is_lone_remark(profile, batch, row);
}

bool
haul_only_notes_follow(const haul_file_profile *profile, const haul_chunk *chunk, size_t at)
{
    size_t fields = 1;
    bool filled = false; /* the line has a value where a note has none */

    if (!chunk->last || chunk->length - at > LONGEST_FOOTER)
        return false;
    for (; at <= chunk->length; at++)
    {
        if (at == chunk->length || chunk->data[at] == '\n')
        {
            if (filled && fields == profile->field_count)
                return false;
            fields = 1;
            filled = false;
        }
        else if (chunk->data[at] == profile->dialect.delimiter)
            fields++;
        else if (fields > 1 || profile->field_count == 1)
            filled |= !haul_is_filler(&profile->dialect, chunk->data[at]);
    }
    return true;
}

/* Whether the batch ends with the file's last row, and no option rules out a footer. */
static bool
has_open_ending(const haul_file_profile *profile, const haul_chunk *chunk, const haul_batch *batch)
{
    if (!chunk->last || batch->rows == 0 || profile->field_count == 1 || profile->options->strict ||
        (profile->options->footer.given && profile->options->footer.lines == 0))
        return false;
    for (size_t at = batch->row_end[batch->rows - 1]; at < chunk->length; at++)
        if (!haul_is_filler(&profile->dialect, chunk->data[at]))
            return false;
    return true;
}

/*
 * Whether the batch, which began at `start`, is only remarks below a blank row. In a text column,
 * nothing but that blank row tells a footnote from data.
 */
static bool
is_footnote(haul_file_reader *reader, const haul_chunk *chunk, const haul_batch *batch,
            size_t start)
{
    for (size_t row = 0; row < batch->rows; row++)
        if (!is_lone_remark(reader->profile, batch, row))
            return false;
    return haul_follows_blank(reader, chunk, start);
}

/*
 * Whether the last row is the only one of the batch whose line lacked a field of --widths.  It may
 * have lost its last spaces, or be a trailer record.
 */
static bool
is_only_short_line(const haul_file_profile *profile, const haul_chunk *chunk,
                   const haul_batch *batch)
{
    for (size_t row = 0; row < batch->rows && profile->options->width_count > 0; row++)
        if (batch->row_end[row] > 1 && chunk->data[batch->row_end[row] - 1] == '\n' &&
            chunk->data[batch->row_end[row] - 2] == HAUL_FIELD_BREAK)
            return row + 1 == batch->rows && !profile->options->pad_short_rows;
    return false;
}

bool
haul_check_ending(haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch, size_t start,
                  haul_error *error)
{
    const haul_file_profile *profile = reader->profile;
    size_t last = batch->rows - 1;
    const haul_cell *first;
    size_t word;
    bool totals;

    if (!has_open_ending(profile, &walk->chunk, batch))
        return true;
    first = &batch->cells[0][last];
    word = total_length(profile, batch, last);
    totals = word > 0 && (word == first->length || first->data[word] == ':');
    if (is_footnote(reader, &walk->chunk, batch, start))
    {
        haul_end_batch_at(walk, batch, 0);
        return haul_fail_row(error, HAUL_FOOTER_HINT, "the row looks like a footnote");
    }
    if (totals && profile->not_from_copy)
    {
        haul_end_batch_at(walk, batch, last);
        return haul_fail_row(error, HAUL_LAST_ROW_HINT, "the last row looks like a row of totals");
    }
    if (profile->rules[0].role == HAUL_ROLE_TEXT &&
        (totals ||
         (is_lone_remark(profile, batch, last) && memchr(first->data, ' ', first->length) != NULL)))
        haul_guess_row(reader, HAUL_GUESS_LAST_ROW);
    if (is_only_short_line(profile, &walk->chunk, batch))
        haul_guess_row(reader, HAUL_GUESS_LAST_ROW);
    return true;
}
