/*
 * other_dialects.c: notices a file that needs --comment, --widths or a longer --delimiter.
 *
 * These dialects are never detected, since each is also a valid file of a plainer one: a||b has an
 * empty field, and a row may start with #.  So the plainer reading stands, with a notice.  That is
 * a warning only if the reading cannot be what was meant, since a warning can fail a sound load.
 */
#include "cli/detect/steps.h"

#include "cli/input/evidence.h"

#include <ctype.h>

/* A longer run of punctuation is a ruled line, and no delimiter. */
#define LONGEST_SEPARATOR 5

/* Speaks at once, and not with the guesses, since a misreading may soon end the load. */
static void
doubt(const haul_file_profile *profile, bool is_misread, const char *hint, const char *message)
{
    haul_message(is_misread ? HAUL_MESSAGE_WARNING : HAUL_MESSAGE_NOTICE, "%s: %s\nhint: %s",
                 profile->name, message, hint);
}

/* Whether a row is one that the file's dialect should split. */
static bool
is_telling(const haul_grid_row *row)
{
    return row->filled > 0 && !row->is_comment;
}

/* How often a string occurs in a row. */
static size_t
count_occurrences(const haul_grid_row *row, const char *string)
{
    const char *end = row->text.data + row->text.length;
    size_t length = strlen(string), count = 0;

    for (const char *at = row->text.data;
         (at = memmem(at, (size_t) (end - at), string, length)) != NULL; at += length)
        count++;
    return count;
}

/* The first run of bytes in a row that delimiters are made of, if it has several; or NULL. */
static const char *
first_punctuation(haul_arena *arena, const haul_grid_row *row)
{
    static const char marks[] = "|~^:;,\t!@#$%*<>=";
    const char *text = haul_arena_text(arena, row->text.data, row->text.length);
    size_t length;

    text += strcspn(text, marks);
    length = strspn(text, marks);

    /* Commas, semicolons and tabs that follow each other are empty fields. */
    if (length < 2 || length > LONGEST_SEPARATOR || strspn(text, ",;\t") >= length)
        return NULL;
    return haul_arena_text(arena, text, length);
}

/* A string that stands wherever the first row is split, and as often in most rows; or NULL. */
static const char *
find_long_separator(haul_file_profile *profile, const haul_cell_grid *grid,
                    const haul_grid_row *first)
{
    const char *separator = first_punctuation(&profile->arena, first);
    size_t count, delimiters = 0, alike = 0;

    if (separator == NULL)
        return NULL;
    count = count_occurrences(first, separator);
    for (const char *at = separator; *at != '\0'; at++)
        delimiters += *at == profile->dialect.delimiter;
    for (const haul_grid_row *row = first; row < grid->rows + grid->count; row++)
        alike += count_occurrences(row, separator) == count;
    return count * delimiters + 1 == first->width && 2 * alike > grid->counted ? separator : NULL;
}

/* Whether a row's first field has a run of spaces between two words. */
static bool
has_gap(const haul_grid_row *row)
{
    haul_cell text = haul_trimmed(row->cells[0]);

    return is_telling(row) && memmem(text.data, text.length, "  ", 2) != NULL;
}

/* Whether the file has one field, and its first row and most others have gaps. */
static bool
is_aligned(const haul_cell_grid *grid, const haul_grid_row *first)
{
    size_t aligned = 0;

    for (const haul_grid_row *row = first; row < grid->rows + grid->count; row++)
        aligned += has_gap(row);
    return grid->width == 1 && has_gap(first) && 2 * aligned > grid->counted;
}

static bool
has_digit(const haul_grid_row *row)
{
    for (size_t at = 0; at < row->text.length; at++)
        if (isdigit((unsigned char) row->text.data[at]))
            return true;
    return false;
}

/* Whether a row is surely a header: it has no digit, and each of several rows below has some. */
static bool
heads_numbers(const haul_cell_grid *grid, const haul_grid_row *first)
{
    size_t below = 0;

    for (const haul_grid_row *row = first + 1; row < grid->rows + grid->count; row++)
    {
        if (is_telling(row) && !has_digit(row))
            return false;
        below += is_telling(row);
    }
    return below > 1 && !has_digit(first);
}

bool
haul_doubt_delimiter(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    const haul_cell_grid *grid = &detector->sample.grid;
    const haul_grid_row *first = grid->rows;
    const char *separator;
    bool is_misread;

    while (first < grid->rows + grid->count && !(is_telling(first) && first->width == grid->width))
        first++;
    if (first == grid->rows + grid->count || (target != NULL && target->count == grid->width) ||
        profile->mapping_count == grid->width || profile->options->strict)
        return false;

    /* A wrongly split header gives a new table wrong columns.  An existing table refuses it. */
    is_misread = target == NULL && profile->options->columns == NULL && heads_numbers(grid, first);
    if ((separator = find_long_separator(profile, grid, first)) != NULL)
        doubt(profile, is_misread,
              haul_arena_format(&profile->arena,
                                "Pass --delimiter '%s' if they are, or else --delimiter '%c'.",
                                separator, profile->dialect.delimiter),
              haul_arena_format(&profile->arena, "the fields could be separated by \"%s\"",
                                separator));
    else if (is_aligned(grid, first))
        doubt(profile, is_misread,
              "Pass --delimiter spaces, or --widths if values have spaces or may be blank.",
              "each line is taken for one field, but could be several that spaces align");
    else
        return false;
    return is_misread;
}

/*
 * Whether rows that start with # would be loaded, though they stand out: the other rows start with
 * a number or a date, or a space follows the # and such rows are few.
 */
static bool
loads_comments(const haul_file_profile *profile, const haul_cell_grid *grid)
{
    size_t marked = 0, spaced = 0, others = 0, typed = 0;

    for (const haul_grid_row *row = grid->rows; row < grid->rows + grid->count; row++)
    {
        if (row->lines_before < profile->title_lines + profile->header_lines || row->filled == 0)
            continue;
        if (!row->is_comment)
        {
            others++;
            typed += haul_is_typed(profile->options, row->cells[0]);
        }
        else if (row->width == profile->field_count || profile->options->pad_short_rows ||
                 profile->options->ignores_extra == HAUL_YES)
        {
            marked++;
            spaced += row->text.data[1] == ' ';
        }
    }
    return marked > 0 && others > 0 && (typed == others || (spaced > 0 && marked <= others));
}

/* Whether the row that is taken for the header starts with #, and has another width than most. */
static bool
header_is_comment(const haul_file_profile *profile, const haul_cell_grid *grid)
{
    return profile->header.length > 0 && profile->header.data[0] == '#' &&
           profile->field_count != grid->width;
}

void
haul_doubt_comments(haul_detector *detector)
{
    haul_file_profile *profile = detector->profile;
    const haul_file_options *options = profile->options;
    const haul_cell_grid *grid = &detector->sample.grid;

    /* Under these options any line makes a row, so a row's width is no sign that it is data. */
    bool takes_any_line = options->width_count > 0 || options->ignores_extra == HAUL_YES;

    if (!options->strict && options->comment == NULL && !options->no_comment &&
        detector->recalled_rules == NULL &&
        (header_is_comment(profile, grid) || loads_comments(profile, grid)))
        doubt(profile, takes_any_line,
              "Pass --comment '#' if they are, or --comment none if they are data.",
              "lines that start with # are read as rows, but could be comments");
}
