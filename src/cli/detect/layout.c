/*
 * layout.c: puts a delimited file's dialect and header together, and notes the file's traits.
 */
#include "cli/detect/header.h"

#include "cli/detect/backslash.h"
#include "cli/detect/recall.h"
#include "cli/common/text.h"
#include "core/format/builtin.h"

#include <inttypes.h>

static bool
switch_to_text(haul_findings *found, haul_sample *sample, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    bool keeps_delimiter = options->delimiter != '\0' || sample->width > 1;
    char delimiter = (char) (keeps_delimiter ? found->dialect.delimiter : '\t');

    if (options->quote != '\0' || options->escape != '\0')
        return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                           "--quote and --escape do not apply to format text");
    found->input.format = &haul_text_format;
    found->text_guessed = options->format == NULL && !options->strict;
    found->quotes_everything = found->backslash_null = found->escapes_newlines = false;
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
        (sample->agreeing > 1 || haul_recalled_width(found) == sample->width) &&
        rows_end_empty(sample, index))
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

static void
warn_of_heading(haul_findings *found, const haul_sample *sample, const haul_heading *heading)
{
    uint64_t line = found->skipped_unseen + sample->rows[heading->row].lines_before + 1;

    if (heading->is_header && heading->title_guessed)
        haul_guess(found, "Pass --skip with the number of lines above the header, or --skip 0.",
                   "the lines above line %" PRIu64 " are left out as a title, but could be rows "
                   "or a part of the header",
                   line);
    if (heading->header_guessed && heading->is_header)
        haul_guess(found, HAUL_HEADER_HINT,
                   "line %" PRIu64 " is taken for the header, but could be data", line);
    else if (heading->header_guessed)
        haul_guess(found, HAUL_HEADER_HINT,
                   "line %" PRIu64 " is taken for data, but could be a header", line);
    if (heading->continues)
        haul_guess(found, "Pass --header if it is data, or else --skip, --no-header and --columns.",
                   "the row below the header is taken for data, but could be a part of the header");
}

static bool
lay_out(haul_findings *found, const haul_target *target, haul_sample *sample, haul_problem *problem)
{
    haul_heading heading;
    haul_choice text;

    if (!haul_find_dialect(found, target, sample, problem))
        return false;

    /* Words above words prove little here: the text format seldom has a header. */
    sample->mender.dialect.csv =
        found->flavour != HAUL_FLAVOUR_TEXT || sample->mender.crlf_ends > 0;
    text = haul_is_copy_text(found, sample,
                             haul_find_heading(found, target, sample, &heading, problem) &&
                                 heading.is_header);
    sample->mender.dialect.csv = true;
    if (text == HAUL_DETECT)
    {
        haul_refuse(problem, HAUL_ERROR_DATA, 0,
                    "the file could be in COPY's text format, where backslashes are special, or "
                    "CSV, where quotes are");
        return haul_advise(problem, "Pass --format text, --format tsv or --format csv.");
    }
    if (text == HAUL_NO)
        haul_find_mysql_escapes(found, sample);
    if ((text == HAUL_YES && !switch_to_text(found, sample, problem)) ||
        !haul_find_heading(found, target, sample, &heading, problem))
        return false;
    warn_of_heading(found, sample, &heading);

    if (!heading.is_header)
        found->field_count = expected_width(found, target, sample);
    else if (!adopt_header(found, sample, heading.row, problem))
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
