/*
 * title.c: finds the header among a file's first rows, below any title.
 *
 * Lines count as a title only if a header follows.  The more they look like rows, the better the
 * evidence for that header has to be, and dropping a line that could be a row is always a guess.
 */
#include "cli/detect/header.h"

#define TITLE_ROWS 60

/* What a line above a header looks like, from least to most like a row. */
typedef enum line_look
{
    LOOK_REMARK,  /* a comment, or one cell without the row's delimiters */
    LOOK_CAPTION, /* a label and its value, one cell with delimiters, or another width */
    LOOK_SPARSE,  /* the row's width, and at most half filled */
    LOOK_FULL,    /* like a row, but for the blank line below it */
    LOOK_DATA,
    LOOK_COUNT
} line_look;

static bool
is_sparse(const haul_sample *sample, const haul_sample_row *row)
{
    return row->filled <= haul_max(1, sample->width / 2) || row->data[0] == '#';
}

/* "Exported:" or "Exported: today", but not a time of day or a URL. */
static bool
is_label(haul_cell cell)
{
    return cell.length > 0 && (cell.data[cell.length - 1] == ':' || strstr(cell.data, ": "));
}

/* Whether blank lines stand above a row, beyond the one that some files have above every row. */
static bool
is_set_off(const haul_sample *sample, size_t index)
{
    const haul_sample_row *row = &sample->rows[index];
    bool double_spaced =
        index + 1 < sample->count && row[1].filled == 0 && 2 * sample->counted <= sample->count + 1;

    return index > (size_t) double_spaced && row[-1].filled == 0 &&
           (!double_spaced || row[-2].filled == 0);
}

static line_look
look_of(const haul_inquiry *ask, size_t index)
{
    const haul_sample *sample = ask->sample;
    const haul_sample_row *row = &sample->rows[index];
    bool above_blank = index + 2 < sample->count && row[1].filled == 0;

    if (ask->options->skip_given)
        return LOOK_DATA;

    /* With one column every line is short, so it takes a blank line and the column's name. */
    if (sample->width == 1)
        return above_blank && haul_judge_row(ask, index + 2).verdict == HAUL_VERDICT_NAMES
                   ? LOOK_REMARK
                   : LOOK_DATA;
    if (row->filled > 1 && haul_is_typed(ask->options, row->cells[0]))
        return LOOK_DATA;
    if (row->width != sample->width)
        return row->filled == 1 || row->data[0] == '#' ? LOOK_REMARK : LOOK_CAPTION;
    if (row->filled == 1 || is_label(row->cells[0]))
        return LOOK_CAPTION;
    if (is_sparse(sample, row))
        return LOOK_SPARSE;
    return above_blank || strchr(row->cells[0].data, ':') != NULL ? LOOK_FULL : LOOK_DATA;
}

/* Whether a row is a good enough header for the lines above it, which are counted by their look. */
static bool
bears_title(const haul_sample *sample, size_t index, size_t above, const haul_judgement *header,
            const size_t looks[LOOK_COUNT])
{
    const haul_sample_row *row = &sample->rows[index];
    const haul_sample_row *last = &sample->rows[above];
    bool set_off = is_set_off(sample, index);

    if (row->width + 1 < sample->width || header->verdict == HAUL_VERDICT_DATA ||
        (header->verdict != HAUL_VERDICT_NAMES && is_sparse(sample, row)))
        return false;
    if (header->verdict < HAUL_VERDICT_HEADER)
        return is_sparse(sample, last) && (last->width < sample->width || set_off);
    if (header->named || header->outstanding > 1)
        return true;
    return set_off || (looks[LOOK_FULL] == 0 && looks[LOOK_SPARSE] < 2);
}

static bool
is_title_guessed(const haul_judgement *header, const size_t looks[LOOK_COUNT], bool set_off)
{
    if (header->named)
        return !set_off && looks[LOOK_SPARSE] + looks[LOOK_FULL] > 0;
    return header->guessed || looks[LOOK_FULL] > 0 ||
           (!set_off && looks[LOOK_CAPTION] + looks[LOOK_SPARSE] > 0);
}

/* Chooses the last header that has only a title above it, or else the first row. */
static haul_judgement
search(const haul_inquiry *ask, haul_heading *heading)
{
    const haul_sample *sample = ask->sample;
    size_t above = heading->row = sample->first;
    haul_judgement best = haul_judge_row(ask, above);
    size_t looks[LOOK_COUNT] = {0};

    for (size_t i = above + 1; i < haul_min(sample->count, TITLE_ROWS); i++)
    {
        haul_judgement next;

        if (sample->rows[i].filled == 0)
            continue;
        looks[look_of(ask, above)]++;
        if (best.verdict == HAUL_VERDICT_NAMES || looks[LOOK_DATA] > 0)
            break;
        next = haul_judge_row(ask, i);
        if (bears_title(sample, i, above, &next, looks))
        {
            best = next;
            heading->row = i;
            heading->title_guessed = is_title_guessed(&next, looks, is_set_off(sample, i));
        }
        above = i;
    }
    return best;
}

/* Notes what the row below a new table's header casts doubt on. */
static void
look_below_header(const haul_inquiry *ask, haul_heading *heading)
{
    const haul_sample *sample = ask->sample;
    size_t index = heading->row + 1;
    haul_judgement next;

    while (index < sample->count && sample->rows[index].filled == 0)
        index++;
    if (index == sample->count)
        return;
    next = haul_judge_row(ask, index);

    /* A row of units has words above all the numbers too. */
    heading->continues = next.verdict == HAUL_VERDICT_HEADER && !next.guessed;

    /* The header may be a title, above a real one that was not recognised. */
    heading->header_guessed |=
        is_label(sample->rows[heading->row].cells[0]) ||
        (is_set_off(sample, index) && (next.verdict != HAUL_VERDICT_DATA || next.guessed));
}

bool
haul_find_heading(const haul_findings *found, const haul_target *target, const haul_sample *sample,
                  haul_heading *heading, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    haul_pool pool = {0};
    haul_inquiry ask;
    haul_judgement best;

    *heading = (haul_heading){.is_header = options->header == HAUL_YES && sample->count > 0};
    if (options->header == HAUL_NO || options->strict || sample->counted == 0)
        return true;

    ask = haul_inquire(&pool, options, target, sample);
    best = search(&ask, heading);
    if (options->header == HAUL_DETECT)
    {
        /* Names given for the fields, and COPY's text format, suggest a file without its own. */
        heading->is_header = best.verdict == HAUL_VERDICT_WORDS
                                 ? options->columns == NULL && sample->mender.dialect.csv
                                 : best.verdict != HAUL_VERDICT_DATA;
        heading->header_guessed = best.guessed;
        if (heading->is_header && target == NULL && !best.named)
            look_below_header(&ask, heading);
    }
    haul_pool_free(&pool);
    if (best.verdict != HAUL_VERDICT_UNCLEAR || options->header == HAUL_YES)
        return true;
    haul_refuse(problem, HAUL_ERROR_DATA,
                found->skipped_unseen + sample->rows[heading->row].lines_before + 1,
                "this row could be a header or data");
    return haul_advise(problem, HAUL_HEADER_HINT);
}
