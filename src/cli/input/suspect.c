/*
 * suspect.c: finds rows that parse, but whose writer may have meant something else.  Any thread.
 *
 * The dialect is chosen from the start of a file, and these checks cover the rest.  Each costs
 * next to nothing on rows without a quote or a backslash.
 */
#include "cli/input/rows.h"

#include "cli/detect/backslash.h"
#include "cli/detect/header.h"

#include <ctype.h>

#define UTF8_MARK "\xEF\xBB\xBF"

bool
haul_check_not_header(haul_findings *found, const char *row, size_t length, haul_error *error)
{
    const haul_buffer *header = &found->header;
    size_t wanted = header->length - (header->data[header->length - 1] == '\n');

    length -= row[length - 1] == '\n';
    if (length == wanted + strlen(UTF8_MARK) && memcmp(row, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        row += strlen(UTF8_MARK);
    else if (length != wanted)
        return true;
    if (memcmp(row, header->data, wanted) != 0)
        return true;
    for (size_t field = 0; field < found->field_count && found->field_count > 1; field++)
        if (found->rules[field].role == HAUL_ROLE_INTEGER &&
            isalpha((unsigned char) found->header_names[field][0]))
            return haul_bad_row(error, "If files were joined, pass each as a file of its own.",
                                "the row repeats the header");
    haul_guess_row(found, HAUL_GUESS_HEADER_AGAIN);
    return true;
}

/* What the lines of one row would be if quotes meant nothing. */
typedef struct split_lines
{
    size_t count;
    uint64_t typed; /* a bit for each field that is a number or a date on every line */
    bool prose;     /* a space follows some delimiter, as it does a comma in a sentence */
} split_lines;

/* False if some line would not have the file's number of fields. */
static bool
split_evenly(const haul_findings *found, const char *row, size_t length, split_lines *lines)
{
    char delimiter = found->dialect.delimiter;
    size_t field = 0;

    *lines = (split_lines){.typed = UINT64_MAX >> (64 - haul_min(found->field_count, 64))};
    for (size_t at = 0; at < length || field > 0; at++)
    {
        haul_cell cell = {.data = row + at};

        cell.length = (uint32_t) found->host->find(cell.data, length - at, delimiter, '\n', 0);
        at += cell.length;
        if (field < 64 && (lines->typed >> field & 1) && !haul_is_typed(found->options, cell))
            lines->typed &= ~(UINT64_C(1) << field);
        lines->prose |= field++ > 0 && cell.length > 0 && cell.data[0] == ' ';
        if (at < length && row[at] == delimiter)
            continue;
        if (field != found->field_count)
            return false;
        field = 0;
        lines->count++;
    }
    return true;
}

bool
haul_check_not_joined(haul_findings *found, const char *row, size_t length, haul_error *error)
{
    bool tabs = found->dialect.delimiter == '\t';
    split_lines lines;

    if (!found->dialect.csv || found->options->quote != '\0' || found->quotes_everything ||
        found->field_count == 1 || !split_evenly(found, row, length, &lines))
        return true;
    if (tabs && lines.typed != 0 && found->quotes_unproven)
        return haul_bad_row(error, HAUL_QUOTE_HINT,
                            "quotes join %zu lines into one row, though each could be a row",
                            lines.count);
    if (tabs || lines.typed != 0 || (!lines.prose && found->quotes_unproven))
        haul_guess_row(found, HAUL_GUESS_JOINED_LINES);
    return true;
}

static bool
is_open(const haul_findings *found, haul_row_guess guess)
{
    return (found->row_guesses >> guess & 1) == 0;
}

static bool
has_copy_escape(const haul_findings *found, const haul_cell *cell)
{
    const char *at = memchr(cell->data, '\\', cell->length);

    return at != NULL && haul_is_copy_escape(found, at, cell->data + cell->length);
}

static bool
has_escaped_nul(const char *at, const char *end)
{
    for (; (at = memchr(at, '\\', (size_t) (end - at))) != NULL && at + 1 < end; at += 2)
        if (at[1] == '0')
            return true;
    return false;
}

void
haul_watch_cells(haul_findings *found, const haul_chunk *chunk, const haul_batch *batch,
                 size_t start)
{
    const haul_file_options *options = found->options;
    const haul_dialect *dialect = &found->dialect;
    size_t length = batch->rows > 0 ? batch->row_end[batch->rows - 1] - start : 0;
    bool quotes, nulls, escapes;

    if (!dialect->csv || options->strict)
        return;
    if (dialect->escape == '\\' && options->escape == '\0' &&
        has_escaped_nul(chunk->data + start, chunk->data + start + length))
        haul_guess_row(found, HAUL_GUESS_ESCAPED_NUL);

    /* Many writers of tab-separated values never quote, so their quotes belong to the values. */
    quotes = dialect->delimiter == '\t' && !found->quotes_freely && options->quote == '\0' &&
             !dialect->no_quote && is_open(found, HAUL_GUESS_NEEDLESS_QUOTES) &&
             memchr(chunk->data + start, dialect->quote, length) != NULL;
    nulls = options->null_count == 0 && options->format == NULL && !found->backslash_null &&
            is_open(found, HAUL_GUESS_BACKSLASH_N);
    escapes = found->may_be_text && is_open(found, HAUL_GUESS_BACKSLASHES);
    if (!quotes && !((nulls || escapes) && memchr(chunk->data + start, '\\', length) != NULL))
        return;

    for (size_t field = 0; field < found->field_count; field++)
        for (size_t row = 0; row < batch->rows && found->rules[field].role == HAUL_ROLE_TEXT; row++)
        {
            const haul_cell *cell = &batch->cells[field][row];

            if (cell->state != HAUL_CELL_VALUE)
                continue;
            if (quotes && haul_was_quoted(dialect, chunk, cell) &&
                !haul_needs_quotes(dialect, *cell))
                haul_guess_row(found, HAUL_GUESS_NEEDLESS_QUOTES);
            if (nulls && cell->length == 2 && memcmp(cell->data, "\\N", 2) == 0 &&
                !haul_was_quoted(dialect, chunk, cell))
                haul_guess_row(found, HAUL_GUESS_BACKSLASH_N);
            else if (escapes && has_copy_escape(found, cell))
                haul_guess_row(found, HAUL_GUESS_BACKSLASHES);
        }
}
