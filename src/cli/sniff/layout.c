/*
 * layout.c: puts a delimited file's dialect and header together, and tells COPY's text format from
 * tab-separated CSV.  The two differ only in what a backslash and a quote mean.
 */
#include "cli/sniff/names.h"

#include "cli/text.h"
#include "core/format/builtin.h"

typedef struct backslashes
{
    size_t nulls;   /* fields that are just \N */
    size_t escapes; /* the others that COPY writes */
    size_t foreign;
} backslashes;

static backslashes
count_backslashes(const haul_buffer *text, char delimiter)
{
    backslashes seen = {0};

    for (size_t at = 0; at + 1 < text->length; at++)
    {
        const char *here = text->data + at;

        if (*here != '\\')
            continue;
        if (here[1] == 'N' && (at == 0 || here[-1] == delimiter || here[-1] == '\n') &&
            (at + 2 == text->length || here[2] == delimiter || here[2] == '\n' || here[2] == '\r'))
            seen.nulls++;
        else if (here[1] == delimiter || (here[1] != '\0' && strchr(HAUL_COPY_ESCAPES, here[1])))
            seen.escapes++;
        else
            seen.foreign++;
        at++;
    }
    return seen;
}

/* HAUL_DETECT if the file could be either, with different values. */
static haul_choice
is_copy_text(const haul_findings *found, const haul_sample *sample, bool has_header)
{
    const haul_file_options *options = found->options;
    backslashes seen = count_backslashes(&found->start, found->dialect.delimiter);
    const haul_mender *quotes = &sample->mender;
    bool quoted = quotes->quoted_fields > 0 && quotes->literal_quotes + quotes->stray_quotes == 0;

    if (options->format != NULL || options->strict)
        return found->flavour == HAUL_FLAVOUR_TEXT ? HAUL_YES : HAUL_NO;
    if (found->flavour == HAUL_FLAVOUR_CSV || options->quote != '\0' || options->no_quote ||
        found->charset.mark_length > 0 || seen.foreign > 0 ||
        (found->dialect.delimiter != '\t' && sample->width > 1))
        return HAUL_NO;
    if (has_header)
        return found->flavour != HAUL_FLAVOUR_TSV && seen.nulls > 0 && !quoted ? HAUL_YES : HAUL_NO;
    if (seen.nulls > 0 || found->flavour == HAUL_FLAVOUR_TEXT)
        return HAUL_YES;
    if (found->flavour == HAUL_FLAVOUR_TSV || sample->width == 1)
        return seen.escapes > 0 && !quoted ? HAUL_DETECT : HAUL_NO;
    return quoted ? HAUL_DETECT : HAUL_YES;
}

static bool
switch_to_text(haul_findings *found, haul_sample *sample, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    char delimiter = (char) (options->delimiter != '\0' ? options->delimiter : '\t');

    if (options->quote != '\0' || options->escape != '\0')
        return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                           "--quote and --escape do not apply to format text");
    found->input.format = &haul_text_format;
    found->text_guessed = options->format == NULL && !options->strict;
    found->quotes_everything = false;
    found->dialect = (haul_dialect){.delimiter = delimiter, .strict = options->strict};
    haul_sample_take(sample, &found->start, found->start_is_whole, &found->dialect);
    return true;
}

/* Whether every row of the usual width, from `row` on, ends with a delimiter. */
static bool
rows_end_empty(const haul_sample *sample, size_t row)
{
    for (; row < sample->count; row++)
        if (sample->rows[row].width == sample->width &&
            haul_trimmed(sample->rows[row].cells[sample->width - 1]).length > 0)
            return false;
    return true;
}

static bool
is_spaced(const haul_sample_row *header)
{
    for (size_t field = 1; field < header->width; field++)
        if (header->cells[field].length > 0 && header->cells[field].data[0] != ' ')
            return false;
    return header->filled > 1;
}

static bool
adopt_header(haul_findings *found, const haul_sample *sample, size_t index, haul_problem *problem)
{
    const haul_sample_row *row = &sample->rows[index];
    size_t valid = found->host->valid_utf8(row->data, row->length);
    bool strict = found->options->strict;

    found->title_lines = row->lines_before;
    found->header_lines = row->lines;
    if (valid < row->length)
    {
        haul_error error;

        haul_explain_byte(found, row->data + valid, row->length - valid, &error);
        return haul_refuse_for(problem, &error, found->skipped_unseen + row->lines_before + 1);
    }
    haul_put(&found->header, row->data, row->length);

    /* The rows may end in a delimiter that the header lacks. */
    found->field_count = row->width;
    if (row->width + 1 == sample->width && !strict && sample->agreeing + 1 >= sample->counted &&
        sample->agreeing > 1 && rows_end_empty(sample, index))
        found->field_count++;
    found->header_names = haul_pool_array(&found->pool, found->field_count, sizeof(char *));
    for (size_t field = 0; field < found->field_count; field++)
        found->header_names[field] =
            field < row->width
                ? haul_pool_text(&found->pool, row->cells[field].data, row->cells[field].length)
                : "";
    found->dialect.spaced = !strict && found->dialect.csv && is_spaced(row);
    return true;
}

/* Without a header, the table says how wide a row is, if any row bears that out. */
static size_t
expected_width(const haul_findings *found, const haul_target *target, const haul_sample *sample)
{
    size_t wanted = target != NULL ? target->count : 0;

    if (found->options->columns != NULL)
    {
        haul_pool pool = {0};

        (void) haul_parse_picks(&pool, found->options->columns, &wanted);
        haul_pool_free(&pool);
    }
    if (sample->counted == 0 || (sample->count == 1 && !found->start_is_whole))
        return wanted > 0 ? wanted : sample->width;
    for (size_t i = 0; i < sample->count; i++)
        if (sample->rows[i].width == wanted && sample->rows[i].filled > 0)
            return wanted;
    return sample->width;
}

static void
note_traits(haul_findings *found, const haul_sample *sample)
{
    const haul_mender *ends = &sample->mender;
    size_t last = found->field_count - 1;

    found->newline = 2 * ends->crlf_ends > ends->cr_ends && ends->crlf_ends > 0 ? "\r\n"
                     : 2 * ends->cr_ends > sample->count                        ? "\r"
                                                                                : "\n";
    found->last_field_void =
        last > 0 && !found->options->strict && found->field_count == sample->width &&
        (found->header_names == NULL || found->header_names[last][0] == '\0') &&
        rows_end_empty(sample, 0);
    found->by_hand |= found->charset.mark_length > 0 || ends->crlf_ends + ends->cr_ends > 0 ||
                      found->title_lines > 0 || found->dialect.spaced;
    for (size_t i = 0; i < sample->count; i++)
        found->by_hand |= sample->rows[i].filled == 0 && sample->rows[i].width < found->field_count;
}

static bool
lay_out(haul_findings *found, const haul_target *target, haul_sample *sample, haul_problem *problem)
{
    size_t header = HAUL_NO_ROW;
    haul_choice text;

    if (!haul_find_dialect(found, target, sample, problem))
        return false;

    /* Words above words prove little here: the text format seldom has a header. */
    sample->mender.dialect.csv =
        found->flavour != HAUL_FLAVOUR_TEXT || sample->mender.crlf_ends > 0;
    (void) haul_find_header(found, target, sample, &header, problem);
    sample->mender.dialect.csv = true;
    text = is_copy_text(found, sample, header != HAUL_NO_ROW);
    if (text == HAUL_DETECT)
    {
        haul_refuse(problem, HAUL_ERROR_DATA, 0,
                    "the file could be in COPY's text format, where backslashes are special, or "
                    "CSV, where quotes are");
        return haul_advise(problem, "Pass --format text, --format tsv or --format csv.");
    }
    if ((text == HAUL_YES && !switch_to_text(found, sample, problem)) ||
        !haul_find_header(found, target, sample, &header, problem))
        return false;

    if (header == HAUL_NO_ROW)
        found->field_count = expected_width(found, target, sample);
    else if (!adopt_header(found, sample, header, problem))
        return false;
    if (found->field_count == 0)
        return haul_refuse(problem, HAUL_ERROR_DATA, 0, "there is no row to take columns from");
    if (found->field_count > HAUL_MAX_FIELDS)
    {
        haul_refuse(problem, HAUL_ERROR_DATA, 0, "the file has over %d fields", HAUL_MAX_FIELDS);
        return haul_advise(problem, "A table cannot have more columns. Check --delimiter.");
    }
    note_traits(found, sample);
    return true;
}

bool
haul_find_layout(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    haul_sample sample = {0};
    bool done = haul_read_start(found, problem) && lay_out(found, target, &sample, problem);

    haul_sample_free(&sample);
    return done;
}
