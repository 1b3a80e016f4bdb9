/*
 * header.c: finds the header among a file's first rows.
 *
 * Taking a row of data for a header or a title loses it.  So a header has to name the table's
 * columns or stand as words above numbers, and lines count as a title only if a header follows.
 */
#include "cli/sniff/names.h"

#define TITLE_ROWS 60

typedef enum verdict
{
    VERDICT_DATA,
    VERDICT_UNCLEAR,
    VERDICT_WORDS, /* words above words, in a file that is to have a new table */
    VERDICT_HEADER,
    VERDICT_NAMES /* nothing but the table's names */
} verdict;

typedef struct inquiry
{
    const haul_file_options *options;
    const haul_target *target;
    const haul_sample *sample;
    haul_name_index known; /* the table's names, and the fields that --columns mentions */
} inquiry;

/* A number, a date or the like: something that would be an odd name. */
static bool
is_typed(const inquiry *ask, haul_cell cell)
{
    unsigned signs = 0;

    return haul_kind_of(haul_trimmed(cell), ask->options, &signs) != HAUL_KIND_TEXT ||
           (signs & (HAUL_SIGN(FINITE) | HAUL_SIGN(SHORT_YEAR))) != 0;
}

static bool
is_absent(const inquiry *ask, haul_cell cell)
{
    cell = haul_trimmed(cell);
    for (size_t i = 0; i < ask->options->null_count; i++)
        if (strcmp(cell.data, ask->options->nulls[i]) == 0)
            return true;
    return cell.length == 0 || haul_means_missing(cell);
}

static bool
is_typed_below(const inquiry *ask, size_t row, size_t field)
{
    const haul_sample *sample = ask->sample;
    size_t typed = 0;
    size_t values = 0;

    for (const haul_sample_row *next = sample->rows + row + 1; next < sample->rows + sample->count;
         next++)
        if (field < next->width && next->width == sample->width &&
            !is_absent(ask, next->cells[field]))
        {
            values++;
            typed += is_typed(ask, next->cells[field]);
        }
    return 2 * typed > values;
}

/* Whether a word here would not be a value of the field. */
static bool
stands_out(const inquiry *ask, size_t row, size_t field)
{
    const haul_target *target = ask->target;
    haul_cell cell = haul_trimmed(ask->sample->rows[row].cells[field]);

    if (haul_is_digit(cell.data[0]))
        return false;
    if (target != NULL && ask->options->columns == NULL &&
        ask->sample->rows[row].width == target->count)
    {
        haul_type type = target->columns[field].type;

        return type >= HAUL_TYPE_INT2 && type <= HAUL_TYPE_UUID &&
               strpbrk(cell.data, "0123456789") == NULL && !is_absent(ask, cell);
    }
    return is_typed_below(ask, row, field);
}

/* A name is not repeated among its own values. */
static bool
recurs(const inquiry *ask, size_t row, size_t field)
{
    const haul_sample *sample = ask->sample;

    for (size_t next = row + 1; next < sample->count; next++)
        if (field < sample->rows[next].width &&
            strcmp(sample->rows[row].cells[field].data, sample->rows[next].cells[field].data) == 0)
            return true;
    return false;
}

/* Words and then 2021, 2022, 2023 may well be a header. */
static bool
ends_in_years(const haul_sample_row *row)
{
    const haul_cell *last = row->cells + row->width - 1;

    return row->width > 2 && !haul_is_digit(row->cells[0].data[0]) && last[0].length == 4 &&
           last[-1].length == 4 && memcmp(last[0].data, last[-1].data, 2) == 0 &&
           (memcmp(last->data, "19", 2) == 0 || memcmp(last->data, "20", 2) == 0) &&
           strcmp(last[-1].data, last[0].data) < 0;
}

static verdict
judge(const inquiry *ask, size_t index)
{
    const haul_sample_row *row = &ask->sample->rows[index];
    size_t names = 0, typed = 0, outstanding = 0, recurring = 0;

    for (size_t field = 0; field < row->width; field++)
    {
        if (haul_look_up(&ask->known, row->cells[field].data, true) != HAUL_NO_COLUMN)
            names++;
        else if (is_absent(ask, row->cells[field]))
            continue;
        else if (is_typed(ask, row->cells[field]))
            typed++;
        else if (stands_out(ask, index, field))
            outstanding++;
        else
            recurring += recurs(ask, index, field);
    }
    if (names == row->filled && 2 * names > row->width)
        return VERDICT_NAMES;
    if (2 * names > row->width || (typed == 0 && outstanding + names > 0))
        return VERDICT_HEADER;
    if (ask->target != NULL)
        return VERDICT_DATA;
    if (typed > 0)
        return outstanding > 0 || ends_in_years(row) ? VERDICT_UNCLEAR : VERDICT_DATA;
    return recurring == 0 ? VERDICT_WORDS : VERDICT_DATA;
}

static bool
is_sparse(const haul_sample *sample, const haul_sample_row *row)
{
    return row->filled <= haul_max(1, sample->width / 2) || row->data[0] == '#';
}

static bool
could_be_title(const inquiry *ask, size_t index)
{
    const haul_sample *sample = ask->sample;
    const haul_sample_row *row = &sample->rows[index];

    /* With one column every line is short, so it takes a blank line and the column's name. */
    if (sample->width == 1)
        return !ask->options->skip_given && index + 2 < sample->count && row[1].filled == 0 &&
               judge(ask, index + 2) == VERDICT_NAMES;
    if (ask->options->skip_given || (row->filled > 1 && is_typed(ask, row->cells[0])))
        return false;
    return is_sparse(sample, row) || row->width != sample->width ||
           memchr(row->cells[0].data, ':', row->cells[0].length) != NULL ||
           (index + 1 < sample->count && row[1].filled == 0);
}

/* Sets *chosen to the last header that has only a title above it, or else to the first row. */
static verdict
search(const inquiry *ask, size_t *chosen)
{
    const haul_sample *sample = ask->sample;
    size_t above = *chosen = sample->first;
    verdict best = judge(ask, above);

    for (size_t i = above + 1; i < haul_min(sample->count, TITLE_ROWS); i++)
    {
        const haul_sample_row *row = &sample->rows[i];
        verdict next;

        if (row->filled == 0)
            continue;
        if (best == VERDICT_NAMES || !could_be_title(ask, above))
            break;
        next = judge(ask, i);
        if (row->width + 1 >= sample->width && (next == VERDICT_NAMES || !is_sparse(sample, row)) &&
            (next >= VERDICT_HEADER ||
             (next != VERDICT_DATA && is_sparse(sample, &sample->rows[above]) &&
              (sample->rows[above].width < sample->width || row[-1].filled == 0))))
        {
            best = next;
            *chosen = i;
        }
        above = i;
    }
    return best;
}

static haul_name_index
known_names(haul_pool *pool, const haul_file_options *options, const haul_target *target)
{
    size_t count = 0;
    const haul_pick *picks =
        options->columns != NULL ? haul_parse_picks(pool, options->columns, &count) : NULL;
    haul_name_index table = haul_index_target(pool, target);
    const char **names = haul_pool_array(pool, table.count + count, sizeof(char *));
    size_t total = table.count;

    memcpy(names, table.names, table.count * sizeof(char *));
    for (size_t i = 0; i < count; i++)
        if ((picks[i].column != NULL || picks[i].renames) &&
            haul_look_up(&table, picks[i].field, true) == HAUL_NO_COLUMN)
            names[total++] = picks[i].field;
    return haul_index_names(pool, names, total);
}

bool
haul_find_header(const haul_findings *found, const haul_target *target, const haul_sample *sample,
                 size_t *row, haul_problem *problem)
{
    const haul_file_options *options = found->options;
    haul_pool pool = {0};
    inquiry ask = {options, target, sample};
    verdict result;

    *row = options->header == HAUL_YES && sample->count > 0 ? 0 : HAUL_NO_ROW;
    if (options->header == HAUL_NO || options->strict || sample->counted == 0)
        return true;

    ask.known = known_names(&pool, options, target);
    result = search(&ask, row);
    haul_pool_free(&pool);
    if (options->header == HAUL_YES)
        return true;
    if (result == VERDICT_UNCLEAR)
    {
        haul_refuse(problem, HAUL_ERROR_DATA,
                    found->skipped_unseen + sample->rows[*row].lines_before + 1,
                    "this row could be a header or data");
        return haul_advise(problem, "Pass --header or --no-header.");
    }

    /* Names given for the fields, and COPY's text format, both suggest a file without its own. */
    if (result == VERDICT_DATA ||
        (result == VERDICT_WORDS && (options->columns != NULL || !sample->mender.dialect.csv)))
        *row = HAUL_NO_ROW;
    return true;
}
