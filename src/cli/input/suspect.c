/*
 * suspect.c: finds rows that parse, but whose writer may have meant something else.  Any thread.
 *
 * The dialect is chosen from the start of a file, and these checks cover the rest.  Each costs
 * next to nothing on rows without a quote or a backslash.
 */
#include "cli/input/file_rows.h"

#include "cli/input/evidence.h"
#include "cli/input/input_error.h"

#include <ctype.h>

#define UTF8_MARK "\xEF\xBB\xBF"

bool
haul_check_not_header(haul_file_reader *reader, const char *row, size_t length, haul_error *error)
{
    const haul_file_profile *profile = reader->profile;
    const haul_cell *header = &profile->header;
    size_t wanted = header->length - (header->data[header->length - 1] == '\n');

    length -= row[length - 1] == '\n';
    if (length == wanted + strlen(UTF8_MARK) && memcmp(row, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        row += strlen(UTF8_MARK);
    else if (length != wanted)
        return true;
    if (memcmp(row, header->data, wanted) != 0)
        return true;

    /* A name in a column of integers shows that the row is not data. */
    for (size_t field = 0; field < profile->field_count && profile->field_count > 1; field++)
        if (profile->rules[field].role == HAUL_ROLE_INTEGER &&
            isalpha((unsigned char) profile->header_names[field][0]))
            return haul_fail_row(error, "If files were joined, pass each as a file of its own.",
                                 "the row repeats the header");
    haul_guess_row(reader, HAUL_GUESS_HEADER_AGAIN);
    return true;
}

bool
haul_check_not_joined(haul_file_reader *reader, const char *row, size_t length, haul_error *error)
{
    const haul_file_profile *profile = reader->profile;
    char delimiter = profile->dialect.delimiter;
    size_t lines = 0;
    bool prose = false; /* a space follows some delimiter, as it does a comma in a sentence */

    /* A bit for each of the first 64 fields that is a number or a date on every line. */
    uint64_t typed = UINT64_MAX >> (64 - haul_min(profile->field_count, 64));

    if (!profile->dialect.csv || profile->options->quote != '\0' || profile->quotes_everything ||
        profile->field_count == 1)
        return true;

    /* Split the row as if quotes meant nothing.  Each line must then have a row's fields. */
    for (size_t at = 0, field = 0; at < length || field > 0; at++)
    {
        haul_cell cell = {.data = row + at};

        cell.length = (uint32_t) profile->host->find(cell.data, length - at, delimiter, '\n', 0);
        at += cell.length;
        if (field < 64 && (typed >> field & 1) && !haul_is_typed(profile->options, cell))
            typed &= ~(UINT64_C(1) << field);
        prose |= field++ > 0 && cell.length > 0 && cell.data[0] == ' ';
        if (at < length && row[at] == delimiter)
            continue;
        if (field != profile->field_count)
            return true;
        field = 0;
        lines++;
    }

    if (delimiter == '\t' && typed != 0 && profile->quotes_unproven)
        return haul_fail_row(error, HAUL_QUOTE_HINT,
                             "quotes join %zu lines into one row, though each could be a row",
                             lines);
    if (delimiter == '\t' || typed != 0 || (!prose && profile->quotes_unproven))
        haul_guess_row(reader, HAUL_GUESS_JOINED_LINES);
    return true;
}

bool
haul_is_octal_escape(const char *at, const char *end)
{
    return end - at > 3 && at[0] == '\\' && at[1] >= '0' && at[1] <= '3' && at[2] >= '0' &&
           at[2] <= '7' && at[3] >= '0' && at[3] <= '7';
}

bool
haul_is_copy_letter(char byte, char delimiter)
{
    return byte == delimiter || (byte != '\0' && strchr("bfnrtv", byte) != NULL);
}

/* Whether the \N at `at` ends a field, and --null has not replaced that spelling. */
static bool
is_null_marker(const haul_file_profile *profile, const char *at, const char *end)
{
    bool is_null = profile->options->null_count == 0;

    for (size_t i = 0; i < profile->options->null_count; i++)
        is_null |= strcmp(profile->options->nulls[i], "\\N") == 0;
    return is_null && (at + 2 == end || at[2] == profile->dialect.delimiter || at[2] == '\n');
}

bool
haul_is_copy_escape(const haul_file_profile *profile, const char *at, const char *end)
{
    return at + 1 < end && (haul_is_copy_letter(at[1], profile->dialect.delimiter) ||
                            at[1] == '\\' || (at[1] == 'N' && is_null_marker(profile, at, end)) ||
                            at[1] == '.' || (at[1] == '\n' && profile->text_has_line_ends) ||
                            (profile->text_has_octal && haul_is_octal_escape(at, end)));
}

/* Whether a guess has yet to be made, so that it is worth looking for. */
static bool
is_unguessed(const haul_file_reader *reader, haul_row_guess guess)
{
    return (reader->row_guesses >> guess & 1) == 0;
}

/* Whether the first backslash in a cell would be an escape in COPY's text format. */
static bool
has_copy_escape(const haul_file_profile *profile, const haul_cell *cell)
{
    const char *at = memchr(cell->data, '\\', cell->length);

    return at != NULL && haul_is_copy_escape(profile, at, cell->data + cell->length);
}

/* Whether the text has \0, which is how MySQL writes a NUL byte. */
static bool
has_escaped_nul(const char *at, const char *end)
{
    for (; (at = memchr(at, '\\', (size_t) (end - at))) != NULL && at + 1 < end; at += 2)
        if (at[1] == '0')
            return true;
    return false;
}

void
haul_watch_cells(haul_file_reader *reader, const haul_chunk *chunk, const haul_batch *batch,
                 size_t start)
{
    const haul_file_profile *profile = reader->profile;
    const haul_file_options *options = profile->options;
    const haul_dialect *dialect = &profile->dialect;
    size_t length = batch->rows > 0 ? batch->row_end[batch->rows - 1] - start : 0;
    bool quotes, nulls, escapes;

    if (!dialect->csv || options->strict)
        return;
    if (dialect->escape == '\\' && options->escape == '\0' &&
        has_escaped_nul(chunk->data + start, chunk->data + start + length))
        haul_guess_row(reader, HAUL_GUESS_ESCAPED_NUL);

    /* Many writers of tab-separated values never quote, so their quotes belong to the values. */
    quotes = dialect->delimiter == '\t' && !profile->quotes_freely && options->quote == '\0' &&
             !dialect->no_quote && is_unguessed(reader, HAUL_GUESS_NEEDLESS_QUOTES) &&
             memchr(chunk->data + start, dialect->quote, length) != NULL;
    nulls = options->null_count == 0 && options->format == NULL && !profile->backslash_null &&
            is_unguessed(reader, HAUL_GUESS_BACKSLASH_N);
    escapes = profile->may_be_text && is_unguessed(reader, HAUL_GUESS_BACKSLASHES);
    if (!quotes && !((nulls || escapes) && memchr(chunk->data + start, '\\', length) != NULL))
        return;

    for (size_t field = 0; field < profile->field_count; field++)
        for (size_t row = 0; row < batch->rows && profile->rules[field].role == HAUL_ROLE_TEXT;
             row++)
        {
            const haul_cell *cell = &batch->cells[field][row];

            if (cell->state != HAUL_CELL_VALUE)
                continue;
            if (quotes && haul_was_quoted(dialect, chunk, cell) &&
                !haul_needs_quotes(dialect, *cell))
                haul_guess_row(reader, HAUL_GUESS_NEEDLESS_QUOTES);
            if (nulls && cell->length == 2 && memcmp(cell->data, "\\N", 2) == 0 &&
                !haul_was_quoted(dialect, chunk, cell))
                haul_guess_row(reader, HAUL_GUESS_BACKSLASH_N);
            else if (escapes && has_copy_escape(profile, cell))
                haul_guess_row(reader, HAUL_GUESS_BACKSLASHES);
        }
}
