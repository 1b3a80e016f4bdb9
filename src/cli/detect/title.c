/*
 * title.c: finds the header among a grid's first rows, below any title.
 *
 * Lines count as a title only if a header follows.  Each line gets a "look", which says how much
 * the line resembles a row of data.  The more the lines resemble rows, the better the evidence for
 * the header has to be.  Dropping a line that could be a row gives a warning, with the exceptions
 * that is_title_guessed() makes.
 */
#include "cli/detect/title.h"

#include "cli/detect/header.h"
#include "cli/input/evidence.h"

/* A header is looked for among this many rows. */
#define TITLE_ROWS 60

/* What a line above a header looks like, from least to most like a row. */
typedef enum line_look
{
    LOOK_REMARK,  /* a comment, or one cell without the row's delimiters */
    LOOK_CAPTION, /* a label and its value, one cell with delimiters, or another width */
    LOOK_SPARSE,  /* the usual width, and at most half filled */
    LOOK_FULL,    /* like a row, but above a blank line or with a colon in its first cell */
    LOOK_DATA,    /* a row of data, which is never part of a title */
    LOOK_COUNT
} line_look;

/* Whether a row is a comment, or has values in at most half of the usual number of fields. */
static bool
is_sparse(const haul_cell_grid *grid, const haul_grid_row *row)
{
    return row->filled <= haul_max(1, grid->width / 2) || row->is_comment;
}

/* Whether a cell is like "Exported:" or "Exported: today", and not a time of day or a URL. */
static bool
is_label(haul_cell cell)
{
    return cell.length > 0 && (cell.data[cell.length - 1] == ':' || strstr(cell.data, ": "));
}

/*
 * Whether a row is "set off", which means that a blank line stands above it.  A double-spaced file
 * has one above every row, so there it takes two.
 */
static bool
is_set_off(const haul_cell_grid *grid, size_t index)
{
    const haul_grid_row *row = &grid->rows[index];
    bool double_spaced =
        index + 1 < grid->count && row[1].filled == 0 && 2 * grid->counted <= grid->count + 1;

    return index > (size_t) double_spaced && row[-1].filled == 0 &&
           (!double_spaced || row[-2].filled == 0);
}

/* What a row looks like as a line of a title. */
static line_look
look_of(const haul_header_context *context, size_t index)
{
    const haul_cell_grid *grid = context->grid;
    const haul_grid_row *row = &grid->rows[index];
    bool above_blank = index + 2 < grid->count && row[1].filled == 0;

    if (context->options->skip.given)
        return LOOK_DATA;

    /* With one column every line is short, so it takes a blank line and the column's name. */
    if (grid->width == 1)
        return above_blank && haul_judge_row(context, index + 2).verdict == HAUL_VERDICT_NAMES
                   ? LOOK_REMARK
                   : LOOK_DATA;
    if (row->filled > 1 && haul_is_typed(context->options, row->cells[0]))
        return LOOK_DATA;
    if (row->width != grid->width)
        return row->filled == 1 || row->is_comment ? LOOK_REMARK : LOOK_CAPTION;
    if (row->filled == 1 || is_label(row->cells[0]))
        return LOOK_CAPTION;
    if (is_sparse(grid, row))
        return LOOK_SPARSE;
    return above_blank || strchr(row->cells[0].data, ':') != NULL ? LOOK_FULL : LOOK_DATA;
}

/*
 * Whether row `index` is a good enough header for the rows above it to be a title. `above` is the
 * last of those that is not blank, and `looks` counts them all by their look.
 */
static bool
bears_title(const haul_cell_grid *grid, size_t index, size_t above, const haul_judgement *header,
            const size_t looks[LOOK_COUNT])
{
    const haul_grid_row *row = &grid->rows[index];
    const haul_grid_row *last = &grid->rows[above];
    bool set_off = is_set_off(grid, index);

    if (row->width + 1 < grid->width || header->verdict == HAUL_VERDICT_DATA ||
        (header->verdict != HAUL_VERDICT_NAMES && is_sparse(grid, row)))
        return false;
    if (header->verdict < HAUL_VERDICT_HEADER)
        return is_sparse(grid, last) && (last->width < grid->width || set_off);
    if (header->named || header->outstanding > 1)
        return true;
    return set_off || (looks[LOOK_FULL] == 0 && looks[LOOK_SPARSE] < 2);
}

/*
 * Whether leaving out the lines above a header needs a warning, because they could be rows.
 * `header` is the header row's judgement, `looks` counts the lines above by their look, and
 * `set_off` says that a blank line parts them from the header.
 *
 * A header that is mostly known column names is strong evidence.  It needs a warning only if it is
 * not set off and some line is sparse or full.  Any other header needs one if it is a guess itself,
 * if some line is full, or if it is not set off and some line is more than a remark.
 */
static bool
is_title_guessed(const haul_judgement *header, const size_t looks[LOOK_COUNT], bool set_off)
{
    if (header->named)
        return !set_off && looks[LOOK_SPARSE] + looks[LOOK_FULL] > 0;
    return header->guessed || looks[LOOK_FULL] > 0 ||
           (!set_off && looks[LOOK_CAPTION] + looks[LOOK_SPARSE] > 0);
}

/*
 * Chooses the last header that has only a title above it, or else the first row. Sets the heading's
 * row and title_guessed, and returns that row's judgement.
 */
static haul_judgement
search(const haul_header_context *context, haul_heading *heading)
{
    const haul_cell_grid *grid = context->grid;
    size_t above = heading->row = grid->first;
    haul_judgement best = haul_judge_row(context, above);
    size_t looks[LOOK_COUNT] = {0};

    for (size_t i = above + 1; i < haul_min(grid->count, TITLE_ROWS); i++)
    {
        haul_judgement next;

        if (grid->rows[i].filled == 0)
            continue;
        looks[look_of(context, above)]++;
        if (best.verdict == HAUL_VERDICT_NAMES || looks[LOOK_DATA] > 0)
            break;
        next = haul_judge_row(context, i);
        if (bears_title(grid, i, above, &next, looks))
        {
            best = next;
            heading->row = i;

            /* In a file of one column, any line could be a row. */
            heading->title_guessed =
                grid->width == 1 || is_title_guessed(&next, looks, is_set_off(grid, i));
        }
        above = i;
    }
    return best;
}

/* For a new table: marks the heading as doubtful if the row below the header is like one too. */
static void
look_below_header(const haul_header_context *context, haul_heading *heading)
{
    const haul_cell_grid *grid = context->grid;
    size_t index = heading->row + 1;
    haul_judgement next;

    while (index < grid->count && grid->rows[index].filled == 0)
        index++;
    if (index == grid->count)
        return;
    next = haul_judge_row(context, index);

    /* A row of units has words above all the numbers too. */
    heading->continues = next.verdict == HAUL_VERDICT_HEADER && !next.guessed;

    /* The header may be a title, above a real one that was not recognised. */
    heading->header_guessed |=
        is_label(grid->rows[heading->row].cells[0]) ||
        (is_set_off(grid, index) && (next.verdict != HAUL_VERDICT_DATA || next.guessed));
}

haul_heading
haul_find_heading(const haul_file_profile *profile, const haul_column_list *target,
                  const haul_cell_grid *grid, bool expects_header)
{
    const haul_file_options *options = profile->options;
    haul_heading heading = {.is_header = options->header == HAUL_YES && grid->count > 0};
    haul_arena arena = {0};
    haul_header_context context;
    haul_judgement best;

    if (options->header == HAUL_NO || options->strict || grid->counted == 0)
        return heading;
    context = haul_header_context_of(&arena, profile, target, grid);
    best = search(&context, &heading);
    if (options->header == HAUL_DETECT)
    {
        /* Names that are given for the fields suggest a file without its own. */
        heading.is_header = best.verdict == HAUL_VERDICT_WORDS
                                ? options->columns == NULL && expects_header
                                : best.verdict != HAUL_VERDICT_DATA;
        heading.is_unclear = best.verdict == HAUL_VERDICT_UNCLEAR;
        heading.header_guessed = best.guessed;
        if (heading.is_header && target == NULL && !best.named)
            look_below_header(&context, &heading);
    }
    haul_arena_free(&arena);
    return heading;
}
