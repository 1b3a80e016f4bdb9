/*
 * layout.c: puts a delimited file's dialect and header together, and notes the file's traits.
 */
#include "cli/detect/steps.h"

#include "cli/detect/title.h"
#include "cli/input/workbook/sheet_text.h"
#include "cli/input/workbook/workbook.h"
#include "core/format/builtin.h"

#include <inttypes.h>

/* Changes the profile from CSV to COPY's text format, and takes the sample anew. */
static void
switch_to_text(haul_detector *detector, haul_sample *sample)
{
    haul_file_profile *profile = detector->profile;
    const haul_file_options *options = profile->options;
    bool keeps_delimiter = options->delimiter != '\0' || sample->grid.width > 1;
    char delimiter = (char) (keeps_delimiter ? profile->dialect.delimiter : '\t');

    if (options->quote != '\0' || options->escape != '\0')
        haul_refuse_option(profile, "", "--quote and --escape do not apply to format text");
    profile->format = &haul_text_format;
    profile->text_guessed = options->format == NULL && !options->strict;
    profile->quotes_everything = profile->backslash_null = profile->escapes_newlines = false;
    profile->dialect = (haul_dialect){.delimiter = delimiter, .strict = options->strict};
    haul_take_sample(detector, sample, &profile->dialect);
}

/* Whether every row of the usual width, from `row` on, ends with a delimiter. */
static bool
rows_end_empty(const haul_cell_grid *grid, size_t row)
{
    for (; row < grid->count; row++)
        if (grid->rows[row].width == grid->width &&
            haul_trimmed(grid->rows[row].cells[grid->width - 1]).length > 0)
            return false;
    return true;
}

/* Whether each name after the header's first starts with a space, as in "id, name, city". */
static bool
is_spaced(const haul_grid_row *header)
{
    for (size_t field = 1; field < header->width; field++)
        if (header->cells[field].length > 0 && header->cells[field].data[0] != ' ')
            return false;
    return header->filled > 1;
}

/* Takes the sample's row `index` for the header: sets the lines above the rows, and the fields. */
static void
adopt_header(haul_detector *detector, const haul_cell_grid *grid, size_t index)
{
    haul_file_profile *profile = detector->profile;
    const haul_grid_row *row = &grid->rows[index];
    size_t valid = profile->host->valid_utf8(row->text.data, row->text.length);
    bool strict = profile->options->strict;

    profile->title_lines = row->lines_before;
    profile->header_lines = row->lines;
    if (valid < row->text.length)
    {
        haul_error error;

        haul_explain_byte(detector->file, row->text.data + valid, row->text.length - valid, &error);
        haul_input_throw_error(profile->name, profile->skipped_lines + row->lines_before + 1,
                               &error);
    }
    profile->header = row->text;
    profile->header.data = haul_arena_text(&profile->arena, row->text.data, row->text.length);

    /* The rows may end in a delimiter that the header lacks. */
    profile->field_count = row->width;
    if (row->width + 1 == grid->width && !strict && profile->options->ignores_extra != HAUL_YES &&
        grid->agreeing + 1 >= grid->counted &&
        (grid->agreeing > 1 || haul_recalled_width(detector) == grid->width) &&
        rows_end_empty(grid, index))
        profile->field_count++;
    profile->header_names = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));
    for (size_t field = 0; field < profile->field_count; field++)
        profile->header_names[field] =
            field < row->width
                ? haul_arena_text(&profile->arena, row->cells[field].data, row->cells[field].length)
                : "";
    for (size_t field = 0; field < row->width && profile->sheet != NULL; field++)
    {
        char *name = (char *) profile->header_names[field];

        name[haul_sheet_unescape(name, name, strlen(name))] = '\0';
    }
    profile->dialect.spaced = !strict && profile->options->width_count == 0 &&
                              profile->sheet == NULL && profile->dialect.csv && is_spaced(row);
}

/*
 * The number of fields of a file without a header. That is what --columns or the table needs, if
 * any row bears that out or the options let rows be cut or padded to it, and otherwise the usual
 * width.
 */
static size_t
expected_width(const haul_detector *detector, const haul_column_list *target,
               const haul_cell_grid *grid)
{
    const haul_file_profile *profile = detector->profile;
    size_t wanted = target != NULL ? target->count : 0;
    size_t fitted = 0; /* the same, without the columns that --set or a folder's name fills */

    for (size_t column = 0; column < wanted; column++)
        fitted += haul_column_has_position(target, column);
    if (profile->options->columns != NULL)
        wanted = fitted = profile->mapping_count;
    if (profile->options->width_count > 0)
        return profile->options->width_count;
    if (grid->width != wanted && fitted > 0 &&
        (grid->width > fitted ? profile->options->ignores_extra == HAUL_YES
                              : profile->options->pad_short_rows && grid->width > 1))
        return fitted;
    if (grid->counted == 0 || (grid->count == 1 && !detector->start_is_whole))
        return wanted > 0 ? wanted : grid->width;
    for (size_t i = 0; i < grid->count; i++)
        if (grid->rows[i].width == wanted && grid->rows[i].filled > 0)
            return wanted;
    return grid->width;
}

/* Sets the line end, and whether rows end in a delimiter or show that COPY did not write them. */
static void
note_traits(haul_detector *detector, const haul_sample *sample)
{
    haul_file_profile *profile = detector->profile;
    const haul_csv_normalizer *ends = &sample->normalizer;
    size_t last = profile->field_count - 1;

    profile->newline = 2 * ends->crlf_ends > ends->cr_ends && ends->crlf_ends > 0 ? "\r\n"
                       : 2 * ends->cr_ends > sample->grid.count                   ? "\r"
                                                                                  : "\n";
    detector->last_field_void =
        last > 0 && !profile->options->strict && profile->field_count == sample->grid.width &&
        (profile->header_names == NULL || profile->header_names[last][0] == '\0') &&
        rows_end_empty(&sample->grid, 0);
    profile->not_from_copy |= profile->charset.mark_length > 0 ||
                              ends->crlf_ends + ends->cr_ends > 0 || profile->title_lines > 0 ||
                              profile->dialect.spaced || haul_splits_fields(profile->options);
    for (size_t i = 0; i < sample->grid.count; i++)
        profile->not_from_copy |=
            sample->grid.rows[i].filled == 0 && sample->grid.rows[i].width < profile->field_count;
}

/* Throws if it is unclear whether there is a header, and records the guesses about the heading. */
static void
report_heading(haul_file_profile *profile, const haul_cell_grid *grid, const haul_heading *heading)
{
    uint64_t line = profile->skipped_lines + grid->rows[heading->row].lines_before + 1;

    if (heading->is_unclear)
        haul_refuse_file(profile, line, HAUL_HEADER_HINT, "this row could be a header or data");
    if (heading->is_header && heading->title_guessed)
        haul_guess(profile, "Pass --skip with the number of lines above the header, or --skip 0.",
                   "the lines above line %" PRIu64 " are left out as a title, but could be rows "
                   "or a part of the header",
                   line);
    if (heading->header_guessed && heading->is_header)
        haul_guess(profile, HAUL_HEADER_HINT,
                   "line %" PRIu64 " is taken for the header, but could be data", line);
    else if (heading->header_guessed)
        haul_guess(profile, HAUL_HEADER_HINT,
                   "line %" PRIu64 " is taken for data, but could be a header", line);
    if (heading->continues)
        haul_guess(profile,
                   "Pass --header if it is data, or else --skip, --no-header and --columns.",
                   "the row below the header is taken for data, but could be a part of the header");
}

/* Checks the fields against a --delimiter or --widths that input/split_fields.c has applied. */
static void
check_splitting(const haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    const haul_file_options *options = profile->options;

    if (options->width_count > 0 && profile->field_count > options->width_count)
    {
        if (options->ignores_extra != HAUL_YES)
            haul_refuse_file(profile, profile->skipped_lines + profile->title_lines + 1,
                             "Check --widths, or pass --extra-columns ignore.",
                             "the header has text past the last width");
        profile->field_count = options->width_count;
    }
    if (options->separator != NULL && detector->sample.grid.width == 1 && profile->field_count == 1)
        haul_guess(profile, "Check --delimiter.", "the first rows do not have the delimiter \"%s\"",
                   options->separator);
}

/* Lets a sheet settle its columns by its heading, and takes the sample anew if they change. */
static void
fit_sheet(haul_detector *detector, const haul_column_list *target, const haul_heading *heading)
{
    const haul_grid_row *row = &detector->sample.grid.rows[heading->row];
    uint64_t line =
        heading->is_header ? detector->profile->skipped_lines + row->lines_before + 1 : 0;

    if (!haul_workbook_fit_columns(detector->file, line, !heading->title_guessed))
        return;
    haul_detector_read_start(detector);
    haul_find_dialect(detector, target);
}

void
haul_find_layout(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    haul_sample *sample = &detector->sample;
    haul_heading heading;
    haul_choice text;

    haul_detector_read_start(detector);
    haul_find_dialect(detector, target);

    /* Words above words prove little in the text format, which seldom has a header. */
    heading = haul_find_heading(profile, target, &sample->grid,
                                detector->named_format != HAUL_NAMED_TEXT ||
                                    sample->normalizer.crlf_ends > 0);
    if (profile->sheet != NULL)
        fit_sheet(detector, target, &heading);
    text = haul_is_copy_text(detector, heading.is_header && !heading.is_unclear);
    if (text == HAUL_DETECT)
        haul_refuse_file(
            profile, 0, "Pass --format text, --format tsv or --format csv.",
            "the file could be in COPY's text format, where backslashes are special, or "
            "CSV, where quotes are");
    if (text == HAUL_YES)
        switch_to_text(detector, sample);
    else
        haul_find_mysql_escapes(detector);

    /* The cells may have changed with the dialect. */
    heading = haul_find_heading(profile, target, &sample->grid, profile->dialect.csv);
    report_heading(profile, &sample->grid, &heading);
    if (heading.is_header)
        adopt_header(detector, &sample->grid, heading.row);
    else
        profile->field_count = expected_width(detector, target, &sample->grid);
    if (profile->field_count == 0)
        haul_refuse_file(profile, 0, "", "there is no row to take columns from");
    if (profile->field_count > HAUL_MAX_FIELDS)
        haul_refuse_file(profile, 0, "A table cannot have more columns. Check --delimiter.",
                         "the file has over %d fields", HAUL_MAX_FIELDS);
    check_splitting(detector);
    note_traits(detector, sample);
    haul_doubt_comments(detector);
}
