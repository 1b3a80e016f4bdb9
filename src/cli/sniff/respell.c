/*
 * respell.c: rewrites a column of cells as PostgreSQL spells them: NULLs, numbers and dates.
 *
 * A cell that is no number or date at all is left for the server to refuse in its own words.  One
 * that the server would accept with a meaning that the file may not have is refused here.  Nearly
 * all cells are right as they stand, and are passed over a vector at a time.
 */
#include "cli/sniff/findings.h"
#include "core/value/vector.h"

#include <stdio.h>
#include <strings.h>

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

typedef struct column_work
{
    const haul_findings *found;
    const haul_rule *rule;
    haul_batch *batch;
    haul_arena *arena;
    haul_rows_report *report;
} column_work;

static bool
refuse(const column_work *work, haul_cell cell, const char *fault, const char *hint)
{
    haul_fail(&work->report->error, HAUL_ERROR_DATA, "\"%s\" %s",
              haul_excerpt_of(cell.data, cell.length).text, fault);
    (void) snprintf(work->report->error.hint, sizeof(work->report->error.hint), "%s", hint);
    return false;
}

static bool
server_may_read(haul_cell value)
{
    static const char *const starts[] = {"+",     "-",        "inf",       "nan",  "epoch", "now",
                                         "today", "tomorrow", "yesterday", "mon ", "tue ",  "wed ",
                                         "thu ",  "fri ",     "sat ",      "sun "};

    for (size_t i = 0; i < haul_lengthof(starts); i++)
        if (value.length >= strlen(starts[i]) &&
            strncasecmp(value.data, starts[i], strlen(starts[i])) == 0)
            return true;
    return haul_is_digit(value.data[0]);
}

/* Leaves a cell that is not of its type for the server to refuse, unless an option would help. */
static bool
pass_on(const column_work *work, const haul_cell *cell, const char *fault)
{
    haul_cell value = haul_trimmed(*cell);
    const haul_findings *found = work->found;

    if (found->options->strict || !found->delimited)
        return true;
    if (haul_means_missing(value))
        return refuse(work, value, fault, "If it stands for a missing value, name it with --null.");

    if (work->rule == found->rules && !server_may_read(value) &&
        haul_could_be_footer(found, work->batch, (size_t) (cell - work->batch->cells[0])))
        return refuse(work, value, fault, HAUL_FOOTER_HINT);
    return true;
}

static bool
replace(const column_work *work, haul_cell *cell, char *text, size_t length)
{
    if (length != cell->length || memcmp(text, cell->data, length) != 0)
    {
        work->arena->next = text + length;
        cell->data = text;
        cell->length = (uint32_t) length;
        work->report->changed = true;
    }
    return true;
}

/* Whether all but a leading minus is from lowest to '9'.  '-' and '.' come just before digits. */
haul_inline bool
is_plain_number(const haul_cell *cell, unsigned char lowest)
{
    uint32_t minus = cell->data[0] == '-';

    for (size_t at = 0;; at += sizeof(haul_bytes), minus = 0)
    {
        haul_bytes above = haul_load_bytes(cell->data + at) - lowest;
        uint32_t inside = haul_top_bits(above <= (uint8_t) ('9' - lowest)) | minus;
        size_t plain = (size_t) __builtin_ctz(~inside);

        if (at + plain >= cell->length)
            return true;
        if (plain < sizeof(haul_bytes))
            return false;
    }
}

/* The mark to read a number with, or 0 after a refusal. */
static char
mark_for(const column_work *work, haul_cell value, const haul_number *point,
         const haul_number *comma)
{
    const haul_rule *rule = work->rule;
    bool differ = point->valid && comma->valid && point->fraction != comma->fraction;

    if (differ && !rule->settled && (rule->mark == '\0' || comma->fraction))
        return (char) refuse(work, value, HAUL_EITHER_MARK, HAUL_DECIMAL_HINT);
    if (rule->mark == '\0')
        return point->valid ? '.' : ',';
    if (!(rule->mark == '.' ? point : comma)->valid)
        return (char) refuse(work, value,
                             rule->mark == '.' ? "is not a number with a decimal point"
                                               : "is not a number with a decimal comma",
                             HAUL_DECIMAL_HINT);
    return rule->mark;
}

static bool
respell_number(const column_work *work, haul_cell *cell)
{
    haul_cell value = haul_trimmed(*cell);
    haul_number point = haul_number_read(value, '.', NULL);
    haul_number comma = haul_number_read(value, ',', NULL);
    haul_number number;
    char mark;
    char *text;

    if (!point.valid && !comma.valid)
        return pass_on(work, cell, "is not a number");
    mark = mark_for(work, value, &point, &comma);
    if (mark == '\0')
        return false;
    text = haul_arena_reserve(work->arena, value.length);
    if (text == NULL)
        return haul_fail_memory(&work->report->error);
    number = haul_number_read(value, mark, text);
    if (work->rule->role == HAUL_ROLE_INTEGER && number.fraction)
    {
        /* Programs that know only floats write 12 as 12.0, but 12.000 may mean thousands. */
        if (point.valid && comma.valid && work->found->options->decimal == '\0')
            return refuse(work, value, HAUL_EITHER_MARK, HAUL_DECIMAL_HINT);
        while (number.digits > 0 && !number.exponent && text[number.length - 1] == '0')
            number.length--;
        if (text[--number.length] != '.')
            return true;
    }
    return replace(work, cell, text, number.length);
}

/* Writes the date in ISO form, or refuses it. */
static bool
read_date(const column_work *work, haul_cell value, const haul_date *date, char *iso)
{
    static const char *const faults[] = {
        [HAUL_ORDER_DMY] = "is not a date in the order day, month, year",
        [HAUL_ORDER_MDY] = "is not a date in the order month, day, year",
        [HAUL_ORDER_YMD] = "is not a date in the order year, month, day"};
    const char *hint = HAUL_ORDER_HINT;
    haul_date_order order = work->rule->order;
    char other[HAUL_ISO_DATE_BYTES];
    bool dmy, mdy;

    if (date->short_year && work->found->options->date_order == HAUL_ORDER_UNKNOWN)
        return refuse(work, value, "does not show which number is the year", hint);
    if (order != HAUL_ORDER_UNKNOWN && date->fixed == HAUL_ORDER_UNKNOWN)
        return (haul_date_read(date, order, iso) &&
                (order != HAUL_ORDER_YMD || date->short_year)) ||
               refuse(work, value, faults[order], hint);

    dmy = haul_date_read(date, HAUL_ORDER_DMY, iso);
    mdy = haul_date_read(date, HAUL_ORDER_MDY, dmy ? other : iso);
    if (dmy && mdy && memcmp(iso, other, sizeof(other)) != 0)
        return refuse(work, value, "could have the day or the month first", hint);
    return dmy || mdy || refuse(work, value, "is not a day of the calendar", "");
}

static bool
respell_date(const column_work *work, haul_cell *cell)
{
    haul_cell value = haul_trimmed(*cell);
    haul_date date;
    size_t after;
    char *text;

    if (!haul_date_find(value, &date))
        return pass_on(work, cell, "is not a date");

    /* The calendar here has no years before Christ; the server knows which of those are leap. */
    if (date.fixed == HAUL_ORDER_YMD && !haul_date_read(&date, date.fixed, (char[10]){0}))
        return true;
    after = value.length - date.end;
    text = haul_arena_reserve(work->arena, date.start + HAUL_ISO_DATE_BYTES + after);
    if (text == NULL)
        return haul_fail_memory(&work->report->error);
    if (!read_date(work, value, &date, text + date.start))
        return false;
    memcpy(text, value.data, date.start);
    memcpy(text + date.start + HAUL_ISO_DATE_BYTES, value.data + date.end, after);
    return replace(work, cell, text, date.start + HAUL_ISO_DATE_BYTES + after);
}

/* NNNN-NN-, where the server needs no DateStyle. */
haul_inline bool
is_plain_date(const haul_cell *cell)
{
    const uint64_t dashes = UINT64_C(0xFF0000FF00000000);

    return cell->length >= HAUL_ISO_DATE_BYTES &&
           (haul_load64(cell->data) & dashes) == (EVERY_BYTE('-') & dashes);
}

/* The reader copies a cell only to take out quotes that do more than enclose it. */
static bool
is_in_chunk(const haul_chunk *chunk, const haul_cell *cell)
{
    return (uintptr_t) cell->data - (uintptr_t) chunk->data <= chunk->length;
}

static bool
was_quoted(const haul_findings *found, const haul_chunk *chunk, const haul_cell *cell)
{
    return found->dialect.csv &&
           (!is_in_chunk(chunk, cell) ||
            (cell->data > chunk->data && cell->data[-1] == found->dialect.quote));
}

/* The reader knows the first --null; a quoted spelling is a value, if the column can hold it. */
static void
find_nulls(const column_work *work, const haul_chunk *chunk, haul_cell *cells, size_t rows,
           bool spaced)
{
    const haul_file_options *options = work->found->options;
    bool is_text = work->rule->role == HAUL_ROLE_TEXT;

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        bool null = false;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        if (spaced && cell->length > 0 && cell->data[0] == ' ' &&
            !(is_in_chunk(chunk, cell) && was_quoted(work->found, chunk, cell)))
        {
            cell->data++;
            cell->length--;
            null = cell->length == 0 && options->null_count == 0;
            work->report->changed = true;
        }
        for (size_t i = 0; i < options->null_count && !null; i++)
            null = strlen(options->nulls[i]) == cell->length &&
                   memcmp(options->nulls[i], cell->data, cell->length) == 0;
        if (null && !(is_text && was_quoted(work->found, chunk, cell)))
        {
            cell->state = HAUL_CELL_NULL;
            work->report->changed = true;
        }
    }
}

/* The slow way, for a cell that is not plainly right.  False for a bad one. */
static bool
respell_cell(const column_work *work, haul_cell *cell)
{
    const haul_findings *found = work->found;
    const haul_file_options *options = found->options;
    haul_role role = work->rule->role;

    if (found->delimited && !options->strict && haul_trimmed(*cell).length == 0)
    {
        cell->state = HAUL_CELL_NULL;
        work->report->changed = true;
        return true;
    }
    if (role == HAUL_ROLE_VOID)
        return refuse(work, *cell, "follows the last column", "Name its column with --columns.");
    if (role == HAUL_ROLE_DATE && (!options->strict || options->date_order != HAUL_ORDER_UNKNOWN))
        return respell_date(work, cell);
    if ((role == HAUL_ROLE_INTEGER || role == HAUL_ROLE_DECIMAL) &&
        (!options->strict || options->decimal != '\0'))
        return respell_number(work, cell);
    return true;
}

haul_inline size_t
respell_cells(const column_work *work, haul_cell *cells, size_t rows, haul_role role)
{
    unsigned char lowest = role == HAUL_ROLE_DECIMAL && work->rule->mark == '.' ? '-' : '0';

    for (size_t row = 0; row < rows; row++)
    {
        haul_cell *cell = &cells[row];

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        if (role == HAUL_ROLE_DATE && is_plain_date(cell))
            continue;
        if (role == HAUL_ROLE_TYPED && cell->length > 0 && cell->data[0] != ' ')
            continue;
        if ((role == HAUL_ROLE_INTEGER || role == HAUL_ROLE_DECIMAL) && cell->length > 0 &&
            is_plain_number(cell, lowest) && cell->data[cell->length - 1] != '-')
            continue;
        if (!respell_cell(work, cell))
            return row;
    }
    return rows;
}

size_t
haul_respell(const haul_findings *found, size_t field, const haul_chunk *chunk, haul_batch *batch,
             size_t rows, haul_rows_report *report)
{
    const column_work work = {found, &found->rules[field], batch, batch->arena, report};
    haul_cell *cells = batch->cells[field];
    bool spaced = found->dialect.spaced && field > 0;

    if (found->input.setup.columns[field].form != HAUL_FORM_TEXT)
        return rows;
    if (spaced || found->options->null_count > 0)
        find_nulls(&work, chunk, cells, rows, spaced);
    switch (work.rule->role)
    {
        case HAUL_ROLE_TYPED:
            return respell_cells(&work, cells, rows, HAUL_ROLE_TYPED);
        case HAUL_ROLE_INTEGER:
            return respell_cells(&work, cells, rows, HAUL_ROLE_INTEGER);
        case HAUL_ROLE_DECIMAL:
            return respell_cells(&work, cells, rows, HAUL_ROLE_DECIMAL);
        case HAUL_ROLE_DATE:
            return respell_cells(&work, cells, rows, HAUL_ROLE_DATE);
        case HAUL_ROLE_VOID:
            return respell_cells(&work, cells, rows, HAUL_ROLE_VOID);
        default:
            return rows;
    }
}
