/*
 * backslash.c: finds out what a delimited file's backslashes mean.
 *
 * In CSV they mean nothing.  In COPY's text format each starts an escape, and quotes mean nothing.
 * MySQL writes a mix of the two: quoted fields, with \" and \N and a backslash before a line end.
 */
#include "cli/detect/steps.h"

#include "cli/input/file_rows.h"

#include <ctype.h>

/* Counts of the backslashes in a text, by what follows them. */
typedef struct backslashes
{
    size_t nulls;    /* fields that are just \N, and lines that are just \. */
    size_t doubled;  /* \\ */
    size_t letters;  /* \t and the like, or the delimiter */
    size_t drives;   /* those of them that follow a drive letter, as in C:\temp */
    size_t newlines; /* before a line end, as only MySQL writes them */
    size_t quotes;   /* before a quote, likewise */
    size_t foreign;  /* before anything else */
} backslashes;

/* Whether the first field that is not empty starts with an octal escape. */
static bool
starts_with_octal(const haul_buffer *text, char delimiter)
{
    size_t at = 0;

    while (at < text->length && (text->data[at] == delimiter || text->data[at] == '\n'))
        at++;
    return at < text->length && haul_is_octal_escape(text->data + at, text->data + text->length);
}

/* Sorts the backslashes of a text by what follows them. */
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
        else if (haul_is_copy_letter(here[1], delimiter))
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

/*
 * Whether a file of tabs with a header, whose backslashes could all be COPY's, is in the text
 * format. `quoted` says that it has quoted fields, and no quote out of place.
 */
static haul_choice
is_text_with_header(haul_detector *detector, const backslashes *seen, bool quoted)
{
    haul_file_profile *profile = detector->profile;

    if (detector->named_format == HAUL_NAMED_TSV)
        return HAUL_NO;
    if (seen->nulls > 0 && !quoted)
        return HAUL_YES;
    profile->may_be_text = true;
    if (detector->named_format != HAUL_NAMED_TEXT || quoted || seen->drives > 0 ||
        seen->doubled + seen->letters == 0)
        return HAUL_NO;
    if (seen->doubled == 0 || seen->letters == 0)
        haul_guess(profile, "Pass --format text if they are, or --format tsv to keep them.",
                   "backslashes are taken for COPY's escapes");
    return HAUL_YES;
}

haul_choice
haul_is_copy_text(haul_detector *detector, bool has_header)
{
    haul_file_profile *profile = detector->profile;
    const haul_sample *sample = &detector->sample;
    const haul_file_options *options = profile->options;
    const haul_buffer *start = &detector->start;
    backslashes seen = count_backslashes(start, profile->dialect.delimiter);
    const haul_csv_normalizer *quotes = &sample->normalizer;
    bool quoted = quotes->quoted_fields > 0 && quotes->literal_quotes + quotes->stray_quotes == 0;
    bool tabs = profile->dialect.delimiter == '\t';

    if (options->format != NULL || options->strict)
        return detector->named_format == HAUL_NAMED_TEXT ? HAUL_YES : HAUL_NO;
    if (detector->named_format == HAUL_NAMED_CSV || options->quote != '\0' || options->no_quote ||
        profile->charset.mark_length > 0)
        return HAUL_NO;

    /* "pg_haul dump" starts a file with an octal escape when nothing else would show its format. */
    profile->text_has_octal = detector->named_format != HAUL_NAMED_TSV &&
                              starts_with_octal(start, profile->dialect.delimiter);
    if (profile->text_has_octal)
        return HAUL_YES;

    /* Lines that were wrongly joined would have too many fields, so that mistake is not silent. */
    profile->text_has_line_ends = seen.nulls > 0 && tabs && !quoted;
    if (seen.foreign + seen.quotes > 0 || (seen.newlines > 0 && !profile->text_has_line_ends))
        return HAUL_NO;
    if (!tabs && sample->grid.width > 1)
        return detector->named_format == HAUL_NAMED_TEXT && seen.nulls > 0 && !quoted &&
                       options->null_count == 0
                   ? HAUL_YES
                   : HAUL_NO;
    if (has_header)
        return is_text_with_header(detector, &seen, quoted);
    if (seen.nulls > 0 || detector->named_format == HAUL_NAMED_TEXT)
        return HAUL_YES;
    if (detector->named_format == HAUL_NAMED_TSV || sample->grid.width == 1)
        return seen.doubled + seen.letters > 0 && !quoted ? HAUL_DETECT : HAUL_NO;
    return quoted ? HAUL_DETECT : HAUL_YES;
}

/* Whether a backslash precedes each line end within the sample's cells. */
static bool
escapes_every_newline(const haul_cell_grid *grid)
{
    for (const haul_grid_row *row = grid->rows; row < grid->rows + grid->count; row++)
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
    for (const haul_grid_row *row = sample->grid.rows; row < sample->grid.rows + sample->grid.count;
         row++)
        for (size_t field = row == sample->grid.rows; field < row->width; field++)
            if (row->quoted[field] &&
                !haul_needs_quotes(&sample->normalizer.dialect, row->cells[field]))
                return true;
    return false;
}

void
haul_find_mysql_escapes(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    haul_sample *sample = &detector->sample;
    const haul_file_options *options = profile->options;
    backslashes seen = count_backslashes(&detector->start, profile->dialect.delimiter);
    /* The dialect has this escape if a \" has shown it, or if --escape gives it. */
    bool proven = profile->dialect.escape == '\\';

    if (options->strict || options->no_quote || profile->dialect.quote != '"')
        return;
    if (!proven)
    {
        bool escapes =
            seen.doubled + seen.newlines > 0 && seen.foreign + seen.letters + seen.quotes == 0;

        /* Without a \", the sign of MySQL is a bare \N in a file whose text is all quoted. */
        if (options->escape != '\0' || (seen.nulls == 0 && !escapes) ||
            !has_needless_quotes(sample) || haul_grid_quoted_text(&sample->grid, options) == 0)
            return;
        if (seen.nulls == 0 || options->null_count > 0)
        {
            if (escapes)
                haul_guess(profile, "Pass --escape '\\' if they are, or else --escape '\"'.",
                           "backslashes are kept, but could be MySQL's escapes");
            return;
        }
        haul_guess(profile, "Pass --null '\\N' if it is NULL, or --null '' if it is text.",
                   "\\N is taken for NULL, as MySQL writes it");
        if (escapes && memmem(detector->start.data, detector->start.length, "\"\"\"", 3) == NULL)
        {
            profile->dialect.escape = '\\';
            haul_take_sample(detector, sample, &profile->dialect);
        }
    }
    profile->backslash_null = options->null_count == 0;
    profile->escapes_newlines = profile->dialect.escape == '\\' && seen.nulls + seen.newlines > 0 &&
                                escapes_every_newline(&sample->grid);
}
