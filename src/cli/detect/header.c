/*
 * header.c: judges whether one of a grid's rows is a header.
 *
 * Taking a row of data for a header loses it, and the reverse adds a false row. A header has to
 * name the table's columns or stand as words above numbers. Any other verdict is marked as a guess,
 * and so is the verdict of data for a row that is unlike those below it.
 *
 * Each cell is compared with the values below it (values_below), the results are counted for the
 * row (row_signals), and the counts give the verdict.
 *
 * A cell is "typed" if it is a number, a date or the like (haul_is_typed()), and else a "word".
 */
#include "cli/detect/header.h"

#include "cli/input/evidence.h"
#include "core/value/types.h"

#include <ctype.h>
#include <stdlib.h>

#define DIGITS "0123456789"

/* Fewer values than this do not show what a field is like. */
#define TELLING_VALUES 5

/* How a text is written, as bits. */
typedef enum text_style
{
    STYLE_CAPITAL = 1 << 0,       /* the first letter is one */
    STYLE_LATER_CAPITAL = 1 << 1, /* and one within a word */
    STYLE_SMALL_LETTER = 1 << 2,
    STYLE_UNDERSCORE = 1 << 3,
    STYLE_SIGN = 1 << 4, /* other punctuation */
    STYLE_SPACE = 1 << 5,
    STYLE_NOT_ASCII = 1 << 6,
    STYLE_QUOTED = 1 << 7
} text_style;

/* What ordinary values have now and then, so that a first row may well be alone in having it. */
#define OCCASIONAL_STYLES (STYLE_SIGN | STYLE_SPACE | STYLE_NOT_ASCII | STYLE_QUOTED)

/* What the values below a cell are like.  Each count is a part of `values`. */
typedef struct values_below
{
    size_t values;
    size_t typed, years, fractions;
    size_t coded;                        /* with a digit or an at sign */
    size_t same;                         /* equal to the cell */
    size_t same_shape;                   /* with digits, letters and signs in the cell's pattern */
    size_t rows;                         /* with or without a value */
    unsigned style_of_all, style_of_any; /* the text_style bits that all have, and that some has */
    uint32_t shortest, longest;
} values_below;

/* How many of a row's cells show each thing. */
typedef struct row_signals
{
    size_t names;        /* names of the table or of --columns */
    size_t near_names;   /* words that are part of a known name, or have one as a part */
    size_t typed;        /* numbers, dates and the like */
    size_t unlike;       /* typed, but not as the values below are */
    size_t lone_years;   /* years above no years */
    size_t above_others; /* those of them that are not above whole numbers */
    size_t unfit;        /* words that their column cannot hold */
    size_t above_typed;  /* other words above numbers, dates or the like */
    size_t firm;         /* those of them that look like names, above nothing else */
    size_t above_codes;  /* words without digits above words with them */
    size_t odd_words;    /* words that are written unlike all those below */
    size_t recurring;    /* words that are also among the values below */
    size_t lookalikes;   /* codes in the pattern of most values below */
} row_signals;

/* Whether a cell is blank, or one of the given or usual spellings of NULL. */
static bool
is_absent(const haul_header_context *context, haul_cell cell)
{
    cell = haul_trimmed(cell);
    for (size_t i = 0; i < context->options->null_count; i++)
        if (strcmp(cell.data, context->options->nulls[i]) == 0)
            return true;
    return cell.length == 0 || haul_means_missing(cell);
}

/* Whether a cell is a number from 1900 to 2099. */
static bool
is_year(haul_cell cell)
{
    cell = haul_trimmed(cell);
    return cell.length == 4 && strspn(cell.data, DIGITS) == 4 &&
           (memcmp(cell.data, "19", 2) == 0 || memcmp(cell.data, "20", 2) == 0);
}

/* Whether a text has a digit or an at sign, as codes and addresses do and names seldom do. */
static bool
is_coded(const char *text)
{
    return strpbrk(text, DIGITS "@") != NULL;
}

/*
 * Passes over a run of digits, a run of letters or one other byte. Returns '0', 'a' or that byte.
 */
static char
take_run(const char **text)
{
    char first = *(*text)++;
    int (*is_alike)(int) = haul_is_digit(first) ? isdigit : isalpha;

    if (!isalnum((unsigned char) first))
        return first;
    while (is_alike((unsigned char) **text))
        (*text)++;
    return haul_is_digit(first) ? '0' : 'a';
}

/* Whether two texts have runs of digits, runs of letters and other bytes in the same pattern. */
static bool
have_same_shape(const char *one, const char *other)
{
    while (*one != '\0' && *other != '\0')
        if (take_run(&one) != take_run(&other))
            return false;
    return *one == *other;
}

/* Whether a word above numbers is more likely a name than a code or a stand-in such as "tbd". */
static bool
is_like_name(const char *text)
{
    static const char *const excuses[] = {"unknown", "missing", "timeout", "pending",
                                          "failed",  "error",   "tbd",     "tba",
                                          "n.a.",    "never",   NULL};

    for (const char *at = text; *at != '\0'; at++)
        if (haul_is_digit(at[0]) && isalpha((unsigned char) at[1]))
            return false;
    return strchr("<>~", text[0]) == NULL &&
           !haul_is_among((haul_cell){.data = text, .length = (uint32_t) strlen(text)}, excuses);
}

/* The text_style bits of one cell. */
static unsigned
style_of(const haul_grid_row *row, size_t field)
{
    haul_cell text = haul_trimmed(row->cells[field]);
    unsigned style = row->quoted[field] ? STYLE_QUOTED : 0;

    for (size_t at = 0; at < text.length; at++)
    {
        unsigned char byte = (unsigned char) text.data[at];

        if (byte > 0x7F)
            style |= STYLE_NOT_ASCII;
        else if (isupper(byte))
            style |= at == 0                                      ? STYLE_CAPITAL
                     : isalpha((unsigned char) text.data[at - 1]) ? STYLE_LATER_CAPITAL
                                                                  : 0;
        else if (!isdigit(byte))
            style |= islower(byte) ? STYLE_SMALL_LETTER
                     : byte == '_' ? STYLE_UNDERSCORE
                     : byte == ' ' ? STYLE_SPACE
                                   : STYLE_SIGN;
    }
    return style;
}

/* Whether a cell differs in style or length from values below it that are all alike in that. */
static bool
is_odd_word(const haul_grid_row *row, size_t field, const values_below *below)
{
    unsigned style = style_of(row, field);
    unsigned alone = style & ~below->style_of_any;
    uint32_t length = row->cells[field].length;

    if (below->values < 2 || below->same > 0)
        return false;
    if ((below->style_of_all & ~style) != 0 || (alone & ~OCCASIONAL_STYLES) != 0)
        return true;
    return below->values >= TELLING_VALUES &&
           (alone != 0 || (below->shortest == below->longest && length != below->longest) ||
            2 * length < below->shortest || length > 2 * below->longest);
}

/* Describes the values of a field in the rows of the usual width below `row`. */
static values_below
look_below(const haul_header_context *context, size_t row, size_t field)
{
    const haul_cell_grid *grid = context->grid;
    const char *text = grid->rows[row].cells[field].data;
    values_below below = {.style_of_all = ~0U, .shortest = UINT32_MAX};

    for (const haul_grid_row *next = grid->rows + row + 1; next < grid->rows + grid->count; next++)
    {
        haul_cell cell;
        bool typed;
        unsigned style;

        if (field >= next->width || next->width != grid->width || next->filled == 0)
            continue;
        cell = next->cells[field];
        below.rows++;
        if (is_absent(context, cell))
            continue;
        typed = haul_is_typed(context->options, cell);
        below.values++;
        below.typed += typed;
        below.years += is_year(cell);
        below.fractions += typed && strpbrk(cell.data, ".,") != NULL;
        below.coded += is_coded(cell.data);
        below.same += strcmp(text, cell.data) == 0;
        below.same_shape += have_same_shape(text, cell.data);
        style = style_of(next, field);
        below.style_of_all &= style;
        below.style_of_any |= style;
        below.shortest = haul_min(below.shortest, cell.length);
        below.longest = haul_max(below.longest, cell.length);
    }
    return below;
}

/* Whether one of a word and a column's name is a part of the other, as name is of last_name. */
static bool
is_near_name(const haul_header_context *context, const char *text)
{
    for (size_t i = 0; i < context->known.count && strlen(text) > 3; i++)
    {
        const char *name = context->known.names[i];

        if (strcasestr(name, text) != NULL ||
            (strlen(name) > 3 && strcasestr(text, name) != NULL && !is_coded(text)))
            return true;
    }
    return false;
}

/* Counts a cell that is a number, a date or the like, and whether it is unlike the values below. */
static void
weigh_typed(haul_cell cell, const values_below *below, row_signals *seen)
{
    bool whole = strpbrk(cell.data, ".,") == NULL;
    bool other_type = below->typed == 0 || (whole && below->fractions == below->values);

    seen->typed++;
    if (is_year(cell) && below->values > 0 && below->years == 0)
    {
        seen->lone_years++;
        seen->above_others += below->typed == 0 || 2 * below->fractions > below->values;
        seen->unlike++;
    }
    else if (below->values >= TELLING_VALUES)
        seen->unlike += other_type || below->same_shape == 0;
}

/*
 * Counts any other cell, by the strongest thing that it shows. `column` is the one that the cell
 * would fill if it were data, or NULL.
 */
static void
weigh_word(const haul_header_context *context, haul_cell cell, const haul_column *column,
           const values_below *below, row_signals *seen)
{
    const char *text = haul_trimmed(cell).data;

    if (column != NULL && haul_type_is(column->type, HAUL_CATEGORY_HAS_DIGITS) &&
        strpbrk(text, DIGITS) == NULL)
        seen->unfit++;
    else if (2 * below->typed > below->values && !haul_is_digit(text[0]))
    {
        seen->above_typed++;
        seen->firm += below->typed == below->values && is_like_name(text);
    }
    else if (below->same > 0)
        seen->recurring++;
    else if (is_coded(text))
        seen->lookalikes += 2 * below->same_shape > below->values;
    else
    {
        seen->above_codes += below->values > 1 && below->coded == below->values;
        seen->near_names += is_near_name(context, text);
    }
}

/* Whether a cell is the letter t or f as a column's name: no booleans stand below it. */
static bool
is_letter_name(haul_cell cell, const values_below *below)
{
    return cell.length == 1 && !haul_is_digit(cell.data[0]) && below->rows > 0 &&
           (below->typed == 0 || below->same_shape == 0);
}

/* Whether the row's fields would fill columns by position, if it were data. */
static bool
is_placed(const haul_header_context *context, const haul_grid_row *row)
{
    return row->width == context->placed_count ||
           (context->placed_count > 0 && row->width == context->placed_count + 1 &&
            row->cells[row->width - 1].length == 0);
}

/* Counts what each cell of a row shows. */
static row_signals
weigh(const haul_header_context *context, size_t index)
{
    const haul_grid_row *row = &context->grid->rows[index];
    size_t placed = is_placed(context, row) ? context->placed_count : 0;
    row_signals seen = {0};

    for (size_t field = 0; field < row->width; field++)
    {
        haul_cell cell = row->cells[field];
        values_below below;

        if (haul_look_up(&context->known, cell.data, /* loosely = */ true) != HAUL_NO_COLUMN)
            seen.names++;
        else if (!is_absent(context, cell))
        {
            below = look_below(context, index, field);
            seen.odd_words += is_odd_word(row, field, &below);
            if (haul_is_typed(context->options, cell) && !is_letter_name(cell, &below))
                weigh_typed(cell, &below, &seen);
            else
                weigh_word(context, cell, field < placed ? context->placed[field] : NULL, &below,
                           &seen);
        }
    }
    return seen;
}

/* Whether a row starts with a word and ends in rising years, as "Region,2022,2023" does. */
static bool
ends_in_years(const haul_grid_row *row)
{
    const haul_cell *last = row->cells + row->width - 1;

    return row->width > 2 && !haul_is_digit(row->cells[0].data[0]) && is_year(last[0]) &&
           is_year(last[-1]) && memcmp(last[0].data, last[-1].data, 2) == 0 &&
           strcmp(last[-1].data, last[0].data) < 0;
}

/* How many of the row's last cells are whole numbers that count up by one. */
static size_t
counting_cells(const haul_grid_row *row)
{
    size_t count = 0;

    for (long next = 0; count < row->width; count++)
    {
        const char *text = row->cells[row->width - 1 - count].data;
        char *end;
        long number = strtol(text, &end, 10);

        if (!haul_is_digit(text[0]) || *end != '\0' || (count > 0 && number != next - 1))
            break;
        next = number;
    }
    return count;
}

/* Whether the row could number the columns, as 0,1,2 does, or ,0 above an unnamed index. */
static bool
numbers_columns(const haul_header_context *context, size_t index, const row_signals *seen)
{
    const haul_grid_row *row = &context->grid->rows[index];
    size_t count = counting_cells(row);
    values_below first = look_below(context, index, 0);

    if (count == 0 || count < seen->typed || first.rows == 0)
        return false;
    if (row->cells[0].length == 0 && count + 1 == row->width)
        return first.values == first.rows;
    return count > 2 && counting_cells(row + 1) < count;
}

/*
 * The verdict that a row's counts give.  `outstanding` counts its words that could not be values.
 */
static haul_verdict
verdict_of(const haul_header_context *context, const haul_grid_row *row, const row_signals *seen,
           size_t outstanding)
{
    if (seen->names == row->filled && 2 * seen->names > row->width)
        return HAUL_VERDICT_NAMES;
    if (2 * seen->names > row->width || (seen->typed == 0 && outstanding + seen->names > 0))
        return HAUL_VERDICT_HEADER;
    if (context->target != NULL)
        return HAUL_VERDICT_DATA;
    if (seen->typed == 0)
        return seen->recurring == 0 ? HAUL_VERDICT_WORDS : HAUL_VERDICT_DATA;
    if (outstanding > 0 || ends_in_years(row) ||
        (seen->lone_years == seen->typed && seen->above_others > 0 && seen->recurring == 0 &&
         !haul_is_digit(row->cells[0].data[0])))
        return HAUL_VERDICT_UNCLEAR;
    return HAUL_VERDICT_DATA;
}

/* Whether a row that is judged to be data has enough of a header about it for a warning. */
static bool
could_be_header(const haul_header_context *context, size_t index, const row_signals *seen)
{
    if (seen->typed > 0)
        return seen->names > 0 || numbers_columns(context, index, seen) ||
               (seen->recurring == 0 && seen->lookalikes == 0 &&
                (seen->unlike == seen->typed || seen->firm > 1));
    return context->target == NULL || seen->above_typed > 0 ||
           (seen->recurring == 0 && (seen->above_codes + seen->near_names > 0 ||
                                     (seen->odd_words > 0 && seen->lookalikes == 0)));
}

haul_judgement
haul_judge_row(const haul_header_context *context, size_t index)
{
    const haul_grid_row *row = &context->grid->rows[index];
    row_signals seen = weigh(context, index);
    bool placed = is_placed(context, row);
    bool mapped = context->options->columns != NULL;
    haul_judgement result = {.named = 2 * seen.names > row->width, .outstanding = seen.unfit};

    /* A word that its column can hold may be data.  Several are a header that --columns renames. */
    if (context->target == NULL || !placed || (mapped && seen.firm > 1))
        result.outstanding += seen.above_typed;
    result.verdict = verdict_of(context, row, &seen, result.outstanding);

    if (result.verdict == HAUL_VERDICT_DATA)
        result.guessed = could_be_header(context, index, &seen);
    else if (result.named || (mapped ? !placed : context->target != NULL))
        result.guessed = false; /* match.c will refuse a false header, for its unknown names */
    else if (result.outstanding > 1)
        result.guessed = seen.recurring > 0 || seen.firm + seen.unfit == 0;
    else
        result.guessed = mapped || seen.firm == 0 || seen.recurring + seen.lookalikes > 0;
    return result;
}

haul_header_context
haul_header_context_of(haul_arena *arena, const haul_file_profile *profile,
                       const haul_column_list *target, const haul_cell_grid *grid)
{
    const haul_mapping *mappings = profile->mappings;
    size_t count = profile->mapping_count;
    haul_name_index table = haul_index_target(arena, target);
    const char **names = haul_arena_array(arena, table.count + count, sizeof(char *));
    size_t total = table.count;
    haul_header_context context = {profile->options, target, grid,
                                   .placed_count = mappings ? count : table.count};

    context.placed = haul_arena_array(arena, table.count + count, sizeof(void *));
    memcpy(names, table.names, table.count * sizeof(char *));
    for (size_t i = 0; mappings == NULL && i < table.count; i++)
        context.placed[i] = &target->columns[i];
    for (size_t i = 0; mappings != NULL && i < count; i++)
    {
        int column = haul_look_up(&table, mappings[i].field, /* loosely = */ true);

        if (mappings[i].renames)
            context.placed_count = 0;
        if (column != HAUL_NO_COLUMN)
            context.placed[i] = &target->columns[column];
        else if (mappings[i].column != NULL || mappings[i].renames)
            names[total++] = mappings[i].field;
    }
    context.known = haul_index_names(arena, names, total);
    return context;
}
