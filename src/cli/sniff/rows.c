/*
 * rows.c: walks a chunk as the command sees it: blank rows told from NULL ones, cells respelled,
 * and bad rows explained in terms of the options that would help.  Any thread.
 *
 * Each check may end the batch early, at a row that the walk then passes over.
 */
#include "cli/sniff/findings.h"

#include <stdio.h>
#include <strings.h>

static void
advise(haul_error *error, const char *hint)
{
    (void) snprintf(error->hint, sizeof(error->hint), "%s", hint);
}

static bool
is_filler(const haul_dialect *dialect, char byte)
{
    return byte == dialect->delimiter || byte == ' ' || byte == '\t' || byte == '\n' ||
           byte == '\x1A' || (byte == dialect->quote && !dialect->no_quote);
}

/*
 * The length of the line at data if it is a blank row to skip; otherwise 0.  COPY writes a row of
 * NULLs as bare delimiters, or as an empty line if there is one column, and that must come back
 * whole.  So such a row stays, unless the table cannot hold it or COPY did not write the file.
 */
static size_t
blank_length(const haul_findings *found, const char *data, size_t length)
{
    const haul_dialect *dialect = &found->dialect;
    size_t delimiters = 0;
    size_t at = 0;

    for (; at < length && data[at] != '\n'; at++)
    {
        if (!is_filler(dialect, data[at]))
            return 0;
        if (data[at] == dialect->quote && (++at == length || data[at] != dialect->quote))
            return 0;
        delimiters += data[at] == dialect->delimiter;
    }
    if (found->options->skip_blank == HAUL_YES || delimiters + 1 != found->field_count ||
        (dialect->csv && found->by_hand) ||
        (dialect->csv && found->has_required && delimiters == at && !found->options->null_count))
        return at + (at < length);
    return 0;
}

static bool
skips_blank_rows(const haul_findings *found)
{
    const haul_file_options *options = found->options;

    return found->delimited &&
           (options->skip_blank == HAUL_DETECT ? !options->strict
                                               : options->skip_blank == HAUL_YES);
}

static void
end_batch_at(haul_row_walk *walk, haul_batch *batch, size_t row)
{
    batch->rows = row;
    walk->chunk.offset = batch->row_end[row];
    walk->chunk.line = batch->row_line[row];
}

void
haul_explain_byte(const haul_findings *found, const char *at, size_t length, haul_error *error)
{
    const size_t marker = strlen(HAUL_STRAY_QUOTE);

    if (*at == '\0')
    {
        haul_fail(error, HAUL_ERROR_DATA, "the row has a NUL byte, which no value can hold");
        advise(error, "Pass --strip-nul to remove such bytes.");
    }
    else if (length >= marker && memcmp(at, HAUL_STRAY_QUOTE, marker) == 0)
    {
        haul_fail(error, HAUL_ERROR_DATA,
                  "a field has an unclosed quote, or text after its quotes");
        advise(error, "A quote inside a quoted field must be doubled. If the file does it another "
                      "way, pass --escape or --quote none.");
    }
    else
    {
        if (found->charset.converted)
            haul_fail(error, HAUL_ERROR_DATA, "a byte is not valid in %s", found->charset.name);
        else
            haul_fail(error, HAUL_ERROR_DATA, "byte 0x%02x is not valid in UTF-8", *at & 0xFF);
        advise(error, "Name the file's encoding with --encoding, such as WIN1252.");
    }
}

/* Whether a row has something in its first field and nothing else, as a footnote has. */
static bool
is_lone_remark(const haul_findings *found, const haul_batch *batch, size_t row)
{
    const haul_cell *first = &batch->cells[0][row];

    for (size_t field = 1; field < found->field_count; field++)
        if (batch->cells[field][row].state == HAUL_CELL_VALUE &&
            batch->cells[field][row].length > 0)
            return false;
    return found->delimited && first->state == HAUL_CELL_VALUE &&
           (found->field_count > 1 || memchr(first->data, ' ', first->length) != NULL);
}

/* The length of the word for a total that a row starts with, or 0. */
static size_t
total_length(const haul_findings *found, const haul_batch *batch, size_t row)
{
    static const char *const totals[] = {"totals", "total", "grand total", "subtotal",
                                         "summe",  "sum",   "gesamt"};
    const haul_cell *first = &batch->cells[0][row];

    for (size_t i = 0; i < haul_lengthof(totals) && first->state == HAUL_CELL_VALUE; i++)
        if (first->length >= strlen(totals[i]) && found->delimited &&
            strncasecmp(first->data, totals[i], strlen(totals[i])) == 0)
            return strlen(totals[i]);
    return 0;
}

bool
haul_could_be_footer(const haul_findings *found, const haul_batch *batch, size_t row)
{
    return total_length(found, batch, row) > 0 || is_lone_remark(found, batch, row);
}

/* Puts the reader's complaint about a row in the command's terms. */
static haul_rows_end
explain(const haul_findings *found, const haul_chunk *chunk, size_t start, haul_error *error)
{
    const char *row = chunk->data + start;
    size_t length = chunk->offset - start;
    size_t valid = found->delimited ? found->host->valid_utf8(row, length) : length;

    if (error->kind == HAUL_ERROR_END_MARKER)
    {
        if (chunk->offset == chunk->length)
            return found->delimited ? HAUL_ROWS_THEN_BLANK : HAUL_ROWS_GOOD;
        haul_fail(error, HAUL_ERROR_DATA, "rows follow the end-of-data marker");
    }
    else if (valid < length)
        haul_explain_byte(found, row + valid, length - valid, error);
    else if (found->delimited && error->kind == HAUL_ERROR_DATA && found->field_count == 1)
        advise(error, "If the line is one value, pass a --delimiter that the file does not have.");
    else if (found->delimited && error->kind == HAUL_ERROR_DATA &&
             (chunk->offset == chunk->length || !memchr(row, found->dialect.delimiter, length)))
        advise(error, chunk->first && start == 0 && chunk->offset < chunk->length
                          ? "If this is a title, leave it out with --skip; or check --delimiter."
                          : HAUL_FOOTER_HINT);
    return HAUL_ROWS_THEN_BAD;
}

/* The offset of the first backslash that COPY would not have written, or `to`. */
static size_t
find_foreign_escape(const haul_findings *found, const char *data, size_t from, size_t to)
{
    for (const char *at = data + from; (at = memchr(at, '\\', (size_t) (data + to - at))); at += 2)
        if (at + 1 == data + to ||
            (at[1] != found->dialect.delimiter && strchr(HAUL_COPY_ESCAPES "N.", at[1]) == NULL))
            return (size_t) (at - data);
    return to;
}

/* Whether the batch ends with the file's last row, and nobody has said what that row is. */
static bool
has_open_ending(const haul_findings *found, const haul_chunk *chunk, const haul_batch *batch)
{
    if (!chunk->last || batch->rows == 0 || found->field_count == 1 || found->options->strict ||
        (found->options->footer_given && found->options->skip_footer == 0))
        return false;
    for (size_t at = batch->row_end[batch->rows - 1]; at < chunk->length; at++)
        if (!is_filler(&found->dialect, chunk->data[at]))
            return false;
    return true;
}

/* A remark in a text column looks like data, except that a blank row sets it off at the end. */
static bool
is_footnote(const haul_findings *found, const haul_chunk *chunk, const haul_batch *batch,
            size_t start)
{
    size_t before = start > 0 ? start - 1 : 0;

    if (start == 0 || !skips_blank_rows(found))
        return false;
    for (size_t row = 0; row < batch->rows; row++)
        if (!is_lone_remark(found, batch, row))
            return false;
    while (before > 0 && chunk->data[before - 1] != '\n')
        before--;
    return blank_length(found, chunk->data + before, start - before) > 0;
}

/* False if the file ends in a footer.  What COPY could have written is only doubted. */
static bool
check_ending(haul_findings *found, haul_row_walk *walk, haul_batch *batch, size_t start,
             haul_error *error)
{
    size_t last = batch->rows - 1;
    const haul_cell *first = &batch->cells[0][last];
    size_t word = total_length(found, batch, last);
    bool totals = word > 0 && (word == first->length || first->data[word] == ':');

    if (is_footnote(found, &walk->chunk, batch, start))
    {
        end_batch_at(walk, batch, 0);
        haul_fail(error, HAUL_ERROR_DATA, "the row looks like a footnote");
        advise(error, HAUL_FOOTER_HINT);
        return false;
    }
    if (totals && found->by_hand)
    {
        end_batch_at(walk, batch, last);
        haul_fail(error, HAUL_ERROR_DATA, "the last row looks like a row of totals");
        advise(error, HAUL_LAST_ROW_HINT);
        return false;
    }
    found->doubts_last_row = found->rules[0].role == HAUL_ROLE_TEXT &&
                             (totals || (is_lone_remark(found, batch, last) &&
                                         memchr(first->data, ' ', first->length) != NULL));
    return true;
}

static bool
is_doubtful_null_row(const haul_findings *found, const char *data, size_t length)
{
    size_t delimiters = 0;

    while (delimiters < length && data[delimiters] == found->dialect.delimiter)
        delimiters++;
    return found->dialect.csv && delimiters > 0 &&
           (delimiters == length || data[delimiters] == '\n');
}

/* Checks what the reader cannot, among the rows that it found good. */
static haul_rows_end
check_lines(haul_findings *found, haul_row_walk *walk, haul_batch *batch, size_t start,
            haul_rows_report *report)
{
    const char *data = walk->chunk.data;
    size_t end = batch->rows > 0 ? batch->row_end[batch->rows - 1] : start;
    size_t foreign = found->text_guessed ? find_foreign_escape(found, data, start, end) : end;
    bool skipping = skips_blank_rows(found);

    for (size_t row = 0; row < batch->rows; start = batch->row_end[row++])
    {
        size_t length = batch->row_end[row] - start;

        if (skipping && is_filler(&found->dialect, data[start]))
        {
            if (blank_length(found, data + start, length) == length)
            {
                end_batch_at(walk, batch, row);
                return HAUL_ROWS_THEN_BLANK;
            }
            if (is_doubtful_null_row(found, data + start, length))
                found->doubts_null_row = true;
        }
        if (foreign < batch->row_end[row])
        {
            end_batch_at(walk, batch, row);
            haul_fail(&report->error, HAUL_ERROR_DATA,
                      "the file was taken for COPY's text format, which would drop this backslash");
            advise(&report->error, "Pass --format tsv to keep backslashes, or --format text.");
            return HAUL_ROWS_THEN_BAD;
        }
        if (length > found->input.longest_row)
        {
            end_batch_at(walk, batch, row);
            haul_fail(&report->error, HAUL_ERROR_DATA, "the row is longer than %zu bytes",
                      found->input.longest_row);
            advise(&report->error, "Raise the limit with --max-row-size.");
            return HAUL_ROWS_THEN_BAD;
        }

        /* Before version 18, COPY takes this line for the end of a CSV file. */
        report->changed |= length <= 3 && data[start] == '\\' && found->dialect.csv;
    }
    return HAUL_ROWS_GOOD;
}

static bool
respell_rows(const haul_findings *found, haul_row_walk *walk, haul_batch *batch,
             haul_rows_report *report)
{
    size_t rows = batch->rows;

    for (size_t field = 0; field < found->field_count; field++)
    {
        size_t good = haul_respell(found, field, &walk->chunk, batch, rows, report);

        if (good < rows)
            report->field = (int) field;
        rows = good;
    }
    if (rows == batch->rows)
        return true;
    end_batch_at(walk, batch, rows);
    return false;
}

haul_row_walk
haul_input_walk(const haul_input *input, const haul_chunk *chunk)
{
    bool textual = (input->format->flags & HAUL_FORMAT_TEXTUAL) != 0;

    return (haul_row_walk){.reader = input->reader,
                           .state = input->state,
                           .valid = textual ? input->setup.host->valid_utf8 : NULL,
                           .chunk = *chunk};
}

haul_rows_end
haul_input_rows(const haul_input *input, haul_row_walk *walk, haul_batch *batch,
                haul_rows_report *report)
{
    haul_findings *found = input->findings;
    haul_chunk *chunk = &walk->chunk;
    size_t start = chunk->offset;
    size_t blank = 0;
    haul_rows_end end = HAUL_ROWS_GOOD;

    report->changed = false;
    report->blanks_after = NULL;
    report->field = HAUL_NO_COLUMN;
    report->error.hint[0] = '\0';
    if (skips_blank_rows(found))
        blank = blank_length(found, chunk->data + start, chunk->length - start);
    if (blank > 0)
    {
        batch->row_end[0] = (uint32_t) (start + blank);
        batch->row_line[0] = chunk->line + 1;
        end_batch_at(walk, batch, 0);
        return HAUL_ROWS_THEN_BLANK;
    }

    if (!haul_next_rows(walk, batch, &report->error))
        end = explain(found, chunk, batch->rows > 0 ? batch->row_end[batch->rows - 1] : start,
                      &report->error);
    if (found->delimited)
    {
        haul_rows_end earlier = check_lines(found, walk, batch, start, report);

        end = earlier != HAUL_ROWS_GOOD ? earlier : end;
        if (has_open_ending(found, chunk, batch) &&
            !check_ending(found, walk, batch, start, &report->error))
            end = HAUL_ROWS_THEN_BAD;
    }
    return respell_rows(found, walk, batch, report) ? end : HAUL_ROWS_THEN_BAD;
}
