/*
 * check_rows.c: checks a parsed batch of a file's rows, and has its cells normalized.  Any thread.
 *
 * Blank rows are told from rows of NULLs, and bad rows are explained in terms of the options that
 * would help. Each check may end the batch early, at a row that the walk then passes over.
 */
#include "cli/input/file_rows.h"

#include "cli/input/input_error.h"

#include <stdio.h>

/* A much wider row among this many lines suggests that a title was taken for the header. */
#define FIRST_LINES 10

#define SURPLUS_HINT "Pass --extra-columns ignore to leave out the fields past the last."

/* The hint for a row that starts as comments do, or NULL. */
static const char *
comment_hint(const haul_file_profile *profile, const char *row)
{
    static const char *const hints[][2] = {
        {"#", "If this is a comment, pass --comment '#'."},
        {"//", "If this is a comment, pass --comment //."},
        {"--", "If this is a comment or a ruled line, pass --comment=--."},
        {"%", "If this is a comment, pass --comment %."}};

    for (size_t i = 0; i < haul_lengthof(hints) && !profile->options->no_comment; i++)
        if (strncmp(row, hints[i][0], strlen(hints[i][0])) == 0)
            return hints[i][1];
    return NULL;
}

/*
 * The hint for a row that the format refused, from `start` to the chunk's offset; or "". The number
 * of its fields and its place in the file suggest the cause.
 */
static const char *
width_hint(const haul_file_profile *profile, const haul_chunk *chunk, size_t start)
{
    size_t end;
    size_t fields =
        haul_count_fields(&profile->dialect, chunk->data + start, chunk->offset - start, &end);
    bool is_first = chunk->first && start == 0;
    bool is_last = haul_only_notes_follow(profile, chunk, chunk->offset);

    if (profile->options->width_count > 0 && fields > profile->options->width_count)
        return "The line has text past the last width. Check --widths, or pass --extra-columns "
               "ignore to leave that text out.";
    if (profile->options->splits_at_spaces && !is_last)
        return "If values have spaces or may be blank, describe the file with --widths.";
    if (profile->field_count == 1)
        return "If the line is one value, pass a --delimiter that the file does not have.";
    if (is_first && fields == profile->field_count + 1 && profile->header_names != NULL)
        return "If each row starts with a name that the header lacks, as R writes them, pass "
               "--skip 1 --no-header and name all the fields with --columns.";
    if (fields > 2 * profile->field_count && chunk->first && chunk->line < FIRST_LINES)
        return "If the lines above are a title, leave them out with --skip.";
    if (fields >= profile->field_count)
        return is_last && !is_first ? SURPLUS_HINT " " HAUL_FOOTER_HINT : SURPLUS_HINT;
    if (is_first && fields == 1 && profile->header_names == NULL && chunk->offset < chunk->length)
        return "If this is a title, leave it out with --skip; or check --delimiter.";
    if (fields == 1)
        return is_last ? HAUL_FOOTER_HINT
                       : "Set such lines aside with --rejects, or load them with --pad-short-rows.";
    return is_last && !is_first ? HAUL_PAD_HINT " " HAUL_FOOTER_HINT : HAUL_PAD_HINT;
}

/*
 * Deals with an end-of-data marker, which the walk has just passed. No row may follow it, but the
 * empty lines that pg_dump writes there may. The marker counts as a blank row.
 */
static haul_rows_end
end_data(const haul_file_profile *profile, haul_row_walk *walk, haul_batch *batch,
         haul_error *error)
{
    haul_chunk *chunk = &walk->chunk;
    size_t at = chunk->offset;

    while (profile->delimited && at < chunk->length && chunk->data[at] == '\n')
        at++;
    if (at < chunk->length)
    {
        haul_fail(error, HAUL_ERROR_DATA, "rows follow the end-of-data marker");
        return HAUL_ROWS_THEN_BAD;
    }
    if (!profile->delimited)
        return HAUL_ROWS_GOOD;

    /*
     * The empty lines after the marker are later skipped as blank rows.  In a file of one field
     * they would be read as values, so they are made a part of the marker's row.
     */
    if (profile->field_count == 1)
    {
        batch->row_line[batch->rows] += (uint32_t) (at - chunk->offset);
        batch->row_end[batch->rows] = (uint32_t) at;
        haul_end_batch_at(walk, batch, batch->rows);
    }
    return HAUL_ROWS_THEN_BLANK;
}

/* Rewords an error about a line of JSON that is not one line of the file. */
static void
explain_json(const haul_file_profile *profile, const char *row, size_t length, haul_error *error)
{
    const char *problem = strstr(error->message, " of the line: ");

    if (problem != NULL && profile->json_shape == HAUL_JSON_ARRAY)
    {
        const haul_error original = *error;

        haul_fail_row(error, original.hint, "invalid JSON in the element that starts here%s",
                      strchr(original.message, ':'));
    }
    else if (problem != NULL && memmem(row, length, "}\r{", 3) != NULL)
        haul_fail_row(error, "Give all lines of the file the same line end.",
                      "a bare CR separates objects on this line, though earlier lines end in LF");
}

/* Rewords the format's error for the row at `start` in terms of the command's options. */
static haul_rows_end
explain(const haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch, size_t start,
        haul_error *error)
{
    const haul_file_profile *profile = reader->profile;
    const haul_chunk *chunk = &walk->chunk;
    const char *row = chunk->data + start;
    size_t length = chunk->offset - start;
    size_t valid = profile->delimited ? profile->host->valid_utf8(row, length) : length;

    if (error->kind == HAUL_ERROR_END_MARKER)
        return end_data(profile, walk, batch, error);
    if (valid < length)
        haul_explain_byte(reader->file, row + valid, length - valid, error);
    else if (profile->delimited && error->kind == HAUL_ERROR_DATA)
    {
        const char *comment = comment_hint(profile, row);

        (void) snprintf(error->hint, sizeof(error->hint), "%s%s%s", comment != NULL ? comment : "",
                        comment != NULL ? " " : "", width_hint(profile, chunk, start));
    }
    else if (profile->has_named_rows && error->kind == HAUL_ERROR_DATA)
        explain_json(profile, row, length, error);
    return HAUL_ROWS_THEN_BAD;
}

/* The offset of the first backslash in data[from, to) that COPY would not have written; or `to`. */
static size_t
find_foreign_escape(const haul_file_profile *profile, const char *data, size_t from, size_t to)
{
    for (const char *at = data + from; (at = memchr(at, '\\', (size_t) (data + to - at))); at += 2)
        if (!haul_is_copy_escape(profile, at, data + to))
            return (size_t) (at - data);
    return to;
}

/* Checks a row that spans so many lines for its length, and for being a header or joined rows. */
static bool
check_row(haul_file_reader *reader, const char *row, size_t length, uint32_t lines,
          haul_error *error)
{
    const haul_file_profile *profile = reader->profile;

    if (length > profile->longest_row)
        return haul_fail_row(error, "Raise the limit with --max-row-size.",
                             "the row is longer than %zu bytes", profile->longest_row);
    if (profile->options->strict)
        return true;
    if (profile->header.length > 0 && (row[0] == profile->header.data[0] || row[0] == '\xEF') &&
        !haul_check_not_header(reader, row, length, error))
        return false;
    return lines == 1 || haul_check_not_joined(reader, row, length, error);
}

/*
 * Checks the bytes of each row of the batch, which began at `from`, for what the format cannot
 * know. Ends the batch at the first row that is blank or bad.
 */
static haul_rows_end
check_lines(haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch,
            const haul_chunk *from, haul_rows_report *report)
{
    const haul_file_profile *profile = reader->profile;
    const char *data = from->data;
    size_t start = from->offset;
    uint32_t line = from->line;
    size_t end = batch->rows > 0 ? batch->row_end[batch->rows - 1] : start;
    size_t foreign = profile->text_guessed ? find_foreign_escape(profile, data, start, end) : end;

    for (size_t row = 0; row < batch->rows; start = batch->row_end[row++])
    {
        size_t length = batch->row_end[row] - start;

        if (haul_is_filler(&profile->dialect, data[start]) &&
            haul_blank_length(reader, from, start) == length)
        {
            haul_end_batch_at(walk, batch, row);
            return HAUL_ROWS_THEN_BLANK;
        }
        if (foreign < batch->row_end[row])
            haul_fail_row(&report->error,
                          profile->options->null_count > 0 && data[foreign + 1] == 'N'
                              ? "Add --null '\\N' if that is NULL too, or pass --format tsv."
                              : "Pass --format tsv to keep backslashes, or --format text.",
                          "the file was taken for COPY's text format, which would drop this "
                          "backslash");
        if (foreign < batch->row_end[row] ||
            !check_row(reader, data + start, length, batch->row_line[row] - line, &report->error))
        {
            haul_end_batch_at(walk, batch, row);
            return HAUL_ROWS_THEN_BAD;
        }
        line = batch->row_line[row];

        /* Before version 18, COPY takes this line for the end of a CSV file. */
        report->changed |= length <= 3 && data[start] == '\\' && profile->dialect.csv;
    }
    return HAUL_ROWS_GOOD;
}

/*
 * Normalizes each field of the batch. Returns false after ending the batch at the first bad cell.
 */
static bool
normalize_rows(const haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch,
               const haul_chunk *from, haul_rows_report *report)
{
    size_t rows = batch->rows;

    for (size_t field = 0; field < reader->profile->field_count; field++)
    {
        size_t good = haul_normalize_field(reader, field, from, batch, rows, report);

        if (good < rows)
            report->field = (int) field;
        rows = good;
    }
    if (rows == batch->rows)
        return true;
    haul_end_batch_at(walk, batch, rows);
    return false;
}

haul_rows_end
haul_check_rows(haul_file_reader *reader, haul_row_walk *walk, haul_batch *batch,
                const haul_chunk *from, bool parsed, haul_rows_report *report)
{
    const haul_file_profile *profile = reader->profile;
    size_t after = batch->rows > 0 ? batch->row_end[batch->rows - 1] : from->offset;
    haul_rows_end end =
        parsed ? HAUL_ROWS_GOOD : explain(reader, walk, batch, after, &report->error);

    if (profile->delimited)
    {
        haul_rows_end earlier = check_lines(reader, walk, batch, from, report);

        end = earlier != HAUL_ROWS_GOOD ? earlier : end;
        if (!haul_check_ending(reader, walk, batch, from->offset, &report->error))
            end = HAUL_ROWS_THEN_BAD;
        haul_watch_cells(reader, &walk->chunk, batch, from->offset);
    }
    else if (profile->has_named_rows && !haul_count_blank_lines(&walk->chunk, batch, report))
    {
        haul_end_batch_at(walk, batch, 0);
        return HAUL_ROWS_THEN_BAD;
    }
    return normalize_rows(reader, walk, batch, from, report) ? end : HAUL_ROWS_THEN_BAD;
}
