/*
 * backslash.c: finds out what a delimited file's backslashes mean.
 *
 * In CSV they mean nothing.  In COPY's text format each starts an escape, and quotes mean nothing.
 * MySQL writes a mix of the two: quoted fields, with \" and \N and a backslash before a line end.
 */
#include "cli/detect/backslash.h"

#include <ctype.h>

typedef struct backslashes
{
    size_t nulls;    /* fields that are just \N, and lines that are just \. */
    size_t doubled;  /* \\ */
    size_t letters;  /* \t and the like, or the delimiter */
    size_t drives;   /* those of them that follow a drive letter, as in C:\temp */
    size_t newlines; /* before a line end, as only MySQL writes them */
    size_t quotes;
    size_t foreign;
} backslashes;

static bool
is_octal_escape(const char *at, const char *end)
{
    return end - at > 3 && at[0] == '\\' && at[1] >= '0' && at[1] <= '3' && at[2] >= '0' &&
           at[2] <= '7' && at[3] >= '0' && at[3] <= '7';
}

/* Whether the first field that is not empty starts with an octal escape. */
static bool
starts_with_octal(const haul_buffer *text, char delimiter)
{
    size_t at = 0;

    while (at < text->length && (text->data[at] == delimiter || text->data[at] == '\n'))
        at++;
    return at < text->length && is_octal_escape(text->data + at, text->data + text->length);
}

static bool
is_copy_letter(char byte, char delimiter)
{
    return byte == delimiter || (byte != '\0' && strchr("bfnrtv", byte) != NULL);
}

static backslashes
count_backslashes(const haul_buffer *text, char delimiter)
{
    backslashes seen = {0};

    for (size_t at = 0; at + 1 < text->length; at++)
    {
        const char *here = text->data + at;
        char before, after;

        if (*here != '\\')
            continue;
        before = (char) (at > 0 && here[-1] != '\r' ? here[-1] : '\n');
        after = (char) (at + 2 < text->length && here[2] != '\r' ? here[2] : '\n');
        if ((here[1] == 'N' && (before == delimiter || before == '\n') &&
             (after == delimiter || after == '\n')) ||
            (here[1] == '.' && before == '\n' && after == '\n'))
            seen.nulls++;
        else if (here[1] == '\\')
            seen.doubled++;
        else if (here[1] == '\n')
            seen.newlines++;
        else if (here[1] == '"')
            seen.quotes++;
        else if (is_copy_letter(here[1], delimiter))
        {
            seen.letters++;
            seen.drives += before == ':' && at > 1 && isupper((unsigned char) here[-2]) &&
                           (at == 2 || !isalnum((unsigned char) here[-3]));
        }
        else
            seen.foreign++;
        at++;
    }
    return seen;
}

/* Whether the \N at `at` ends a field, and --null has not replaced that spelling. */
static bool
is_null_marker(const haul_findings *found, const char *at, const char *end)
{
    bool is_null = found->options->null_count == 0;

    for (size_t i = 0; i < found->options->null_count; i++)
        is_null |= strcmp(found->options->nulls[i], "\\N") == 0;
    return is_null && (at + 2 == end || at[2] == found->dialect.delimiter || at[2] == '\n');
}

bool
haul_is_copy_escape(const haul_findings *found, const char *at, const char *end)
{
    return at + 1 < end && (is_copy_letter(at[1], found->dialect.delimiter) || at[1] == '\\' ||
                            (at[1] == 'N' && is_null_marker(found, at, end)) || at[1] == '.' ||
                            (at[1] == '\n' && found->text_has_line_ends) ||
                            (found->text_has_octal && is_octal_escape(at, end)));
}

/* For a file of tabs with a header, whose backslashes are all COPY's. */
static haul_choice
is_text_with_header(haul_findings *found, const backslashes *seen, bool quoted)
{
    if (found->flavour == HAUL_FLAVOUR_TSV)
        return HAUL_NO;
    if (seen->nulls > 0 && !quoted)
        return HAUL_YES;
    found->may_be_text = true;
    if (found->flavour != HAUL_FLAVOUR_TEXT || quoted || seen->drives > 0 ||
        seen->doubled + seen->letters == 0)
        return HAUL_NO;
    if (seen->doubled == 0 || seen->letters == 0)
        haul_guess(found, "Pass --format text if they are, or --format tsv to keep them.",
                   "backslashes are taken for COPY's escapes");
    return HAUL_YES;
}

haul_choice
haul_is_copy_text(haul_findings *found, const haul_sample *sample, bool has_header)
{
    const haul_file_options *options = found->options;
    const haul_buffer *start = &found->start;
    backslashes seen = count_backslashes(start, found->dialect.delimiter);
    const haul_mender *quotes = &sample->mender;
    bool quoted = quotes->quoted_fields > 0 && quotes->literal_quotes + quotes->stray_quotes == 0;
    bool tabs = found->dialect.delimiter == '\t';

    if (options->format != NULL || options->strict)
        return found->flavour == HAUL_FLAVOUR_TEXT ? HAUL_YES : HAUL_NO;
    if (found->flavour == HAUL_FLAVOUR_CSV || options->quote != '\0' || options->no_quote ||
        found->charset.mark_length > 0)
        return HAUL_NO;

    /* "pg_haul dump" starts so when nothing else would tell. */
    found->text_has_octal =
        found->flavour != HAUL_FLAVOUR_TSV && starts_with_octal(start, found->dialect.delimiter);
    if (found->text_has_octal)
        return HAUL_YES;

    /* Lines that were wrongly joined would have too many fields, so that mistake is not silent. */
    found->text_has_line_ends = seen.nulls > 0 && tabs && !quoted;
    if (seen.foreign + seen.quotes > 0 || (seen.newlines > 0 && !found->text_has_line_ends))
        return HAUL_NO;
    if (!tabs && sample->width > 1)
        return found->flavour == HAUL_FLAVOUR_TEXT && seen.nulls > 0 && !quoted &&
                       options->null_count == 0
                   ? HAUL_YES
                   : HAUL_NO;
    if (has_header)
        return is_text_with_header(found, &seen, quoted);
    if (seen.nulls > 0 || found->flavour == HAUL_FLAVOUR_TEXT)
        return HAUL_YES;
    if (found->flavour == HAUL_FLAVOUR_TSV || sample->width == 1)
        return seen.doubled + seen.letters > 0 && !quoted ? HAUL_DETECT : HAUL_NO;
    return quoted ? HAUL_DETECT : HAUL_YES;
}

/* Whether a backslash precedes each line end within the sample's cells. */
static bool
escapes_every_newline(const haul_sample *sample)
{
    for (const haul_sample_row *row = sample->rows; row < sample->rows + sample->count; row++)
        for (size_t field = 0; field < row->width && row->lines > 1; field++)
            for (const char *at = row->cells[field].data; (at = strchr(at, '\n')) != NULL; at++)
                if (at == row->cells[field].data || at[-1] != '\\')
                    return false;
    return true;
}

/* Whether a field after the file's first has quotes that COPY would not have written. */
static bool
has_needless_quotes(const haul_sample *sample)
{
    for (const haul_sample_row *row = sample->rows; row < sample->rows + sample->count; row++)
        for (size_t field = row == sample->rows; field < row->width; field++)
            if (row->quoted[field] &&
                !haul_needs_quotes(&sample->mender.dialect, row->cells[field]))
                return true;
    return false;
}

void
haul_find_mysql_escapes(haul_findings *found, haul_sample *sample)
{
    const haul_file_options *options = found->options;
    backslashes seen = count_backslashes(&found->start, found->dialect.delimiter);
    bool proven = found->dialect.escape == '\\';

    if (options->strict || options->no_quote || found->dialect.quote != '"')
        return;
    if (!proven)
    {
        bool escapes =
            seen.doubled + seen.newlines > 0 && seen.foreign + seen.letters + seen.quotes == 0;

        /* Without a \" to show the dialect, it takes a bare \N among text that is all quoted. */
        if (options->escape != '\0' || (seen.nulls == 0 && !escapes) ||
            !has_needless_quotes(sample) || !haul_sample_quotes_all_text(sample, options, NULL))
            return;
        if (seen.nulls == 0 || options->null_count > 0)
        {
            if (escapes)
                haul_guess(found, "Pass --escape '\\' if they are, or else --escape '\"'.",
                           "backslashes are kept, but could be MySQL's escapes");
            return;
        }
        haul_guess(found, "Pass --null '\\N' if it is NULL, or --null '' if it is text.",
                   "\\N is taken for NULL, as MySQL writes it");
        if (escapes && memmem(found->start.data, found->start.length, "\"\"\"", 3) == NULL)
        {
            found->dialect.escape = '\\';
            haul_sample_take(sample, &found->start, found->start_is_whole, &found->dialect);
        }
    }
    found->backslash_null = options->null_count == 0;
    found->escapes_newlines = found->dialect.escape == '\\' && seen.nulls + seen.newlines > 0 &&
                              escapes_every_newline(sample);
}
