/*
 * other_dialects.c: notices a file that needs --comment, --widths or a longer --delimiter.
 *
 * These dialects are never detected, since each is also a valid file of a plainer one: a||b has an
 * empty field, and a row may start with #.  So the plainer reading stands, with a warning.
 */
#include "cli/detect/steps.h"

#include "cli/input/evidence.h"

#include <ctype.h>

/* A longer run of punctuation is a ruled line, and no delimiter. */
#define LONGEST_SEPARATOR 5

/* Warns at once, and not with the other guesses, since the misreading may soon end the load. */
static void
doubt(const haul_file_profile *profile, const char *hint, const char *message)
{
    haul_warning("%s: %s\nhint: %s", profile->name, message, hint);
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

/* Whether most rows of a file of one field have a run of spaces between two words. */
static bool
is_aligned(const haul_cell_grid *grid)
{
    size_t aligned = 0;

    for (const haul_grid_row *row = grid->rows; row < grid->rows + grid->count; row++)
    {
        haul_cell text = haul_trimmed(row->cells[0]);

        aligned += is_telling(row) && memmem(text.data, text.length, "  ", 2) != NULL;
    }
    return grid->width == 1 && 2 * aligned > grid->counted;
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
        else if ((row->width == profile->field_count || profile->options->pad_short_rows ||
                  profile->options->ignores_extra == HAUL_YES))
        {
            marked++;
            spaced += row->text.data[1] == ' ';
        }
    }
    return marked > 0 && others > 0 && (typed == others || (spaced > 0 && marked <= others));
}

bool
haul_doubt_delimiter(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    const haul_cell_grid *grid = &detector->sample.grid;
    const haul_grid_row *first = grid->rows;
    const char *separator;

    while (first < grid->rows + grid->count && !(is_telling(first) && first->width == grid->width))
        first++;
    if (first == grid->rows + grid->count || (target != NULL && target->count == grid->width))
        return false;
    if ((separator = find_long_separator(profile, grid, first)) != NULL)
        doubt(profile,
              haul_arena_format(&profile->arena,
                                "Pass --delimiter '%s' if they are, or else --delimiter '%c'.",
                                separator, profile->dialect.delimiter),
              haul_arena_format(&profile->arena, "the fields could be separated by \"%s\"",
                                separator));
    else if (is_aligned(grid))
        doubt(profile,
              "Pass --delimiter spaces, or --widths if values have spaces or may be blank.",
              "each line is taken for one field, but could be several that spaces align");
    else
        return false;
    return true;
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

    if (!options->strict && options->comment == NULL && !options->no_comment &&
        detector->recalled_rules == NULL &&
        (header_is_comment(profile, grid) || loads_comments(profile, grid)))
        doubt(profile, "Pass --comment '#' if they are, or --comment none if they are data.",
              "lines that start with # are read as rows, but could be comments");
}
