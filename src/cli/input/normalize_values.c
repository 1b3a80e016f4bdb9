/*
 * normalize_values.c: rewrites a column of cells as PostgreSQL spells them: NULLs, numbers and
 * dates.
 *
 * A cell that is no number or date at all is left for the server to refuse in its own words.  One
 * that the server would accept with a meaning that the file may not have is refused here.  Nearly
 * all cells are right as they stand, and are passed over a vector at a time.
 */
#include "cli/input/file_rows.h"

#include "cli/input/evidence.h"
#include "cli/input/input_error.h"
#include "cli/input/number.h"
#include "cli/input/split_fields.h"
#include "cli/input/requote.h"
#include "cli/input/workbook/sheet_cells.h"
#include "core/value/types.h"
#include "support/vector.h"

#include <strings.h>

/* What the functions here need to know about one field of one batch. */
typedef struct column_work
{
    const haul_file_profile *profile;
    const haul_field_rule *rule;
    const haul_row_reader *reader;
    size_t field;
    const haul_chunk *chunk;
    haul_batch *batch;
    haul_rows_report *report;
    uint32_t *kept_words; /* a hash of the words after the last date that was kept for requote.c */
} column_work;

/* Makes the cell's row a bad one, with the message: "value" reason. Returns false. */
static bool
reject_cell(const column_work *work, haul_cell cell, const char *reason, const char *hint)
{
    return haul_fail_row(&work->report->error, hint, "\"%s\" %s",
                         haul_excerpt_of(cell.data, cell.length).text, reason);
}

/* Whether a value starts like something that the server could accept as a number or a date. */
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

/*
 * Deals with a cell that is not of its column's type.  Returns true to leave the cell for the
 * server to refuse.  Returns false for a bad row if the cell looks like a missing value or a
 * footer, since the hint can then name an option.
 */
static bool
pass_on(const column_work *work, const haul_cell *cell, const char *reason)
{
    haul_cell value = haul_trimmed(*cell);
    const haul_file_profile *profile = work->profile;

    if (profile->options->strict || !profile->delimited)
        return true;
    if (haul_means_missing(value))
        return reject_cell(work, value, reason,
                           "If it stands for a missing value, name it with --null.");
    if (work->field == 0 && !server_may_read(value))
    {
        size_t row = (size_t) (cell - work->batch->cells[0]);

        if (haul_could_be_footer(profile, work->batch, row) &&
            haul_only_notes_follow(profile, work->chunk, work->batch->row_end[row]))
            return reject_cell(work, value, reason, HAUL_FOOTER_HINT);
    }
    return true;
}

/* Points the cell at `text`, which is reserved room in the arena, if that differs. Returns true. */
static bool
replace(const column_work *work, haul_cell *cell, char *text, size_t length)
{
    if (length != cell->length || memcmp(text, cell->data, length) != 0)
    {
        work->batch->arena->next = text + length;
        cell->data = text;
        cell->length = (uint32_t) length;
        work->report->changed = true;
    }
    return true;
}

/*
 * Whether each byte but a leading minus lies between `lowest` and '9'.  With '0' that means
 * digits, and with '-' also the point, since "-./" come just before the digits in ASCII.
 * Subtracting `lowest` makes smaller bytes wrap around, so one comparison tests both ends. The load
 * may reach into the padding after the cell.
 */
haul_inline bool
is_plain_number(const haul_cell *cell, unsigned char lowest)
{
    uint32_t minus = cell->data[0] == '-';

    for (size_t at = 0;; at += sizeof(haul_bytes), minus = 0)
    {
        haul_bytes above = haul_read_vector(cell->data + at) - lowest;
        uint32_t inside = haul_top_bits(above <= (uint8_t) ('9' - lowest)) | minus;
        size_t plain = (size_t) __builtin_ctz(~inside);

        if (at + plain >= cell->length)
            return true;
        if (plain < sizeof(haul_bytes))
            return false;
    }
}

/* The decimal mark to read a value with, given its two readings; or 0 after rejecting the cell. */
static char
mark_for(const column_work *work, haul_cell value, const haul_number *point,
         const haul_number *comma)
{
    const haul_field_rule *rule = work->rule;
    bool differ = point->valid && comma->valid && point->fraction != comma->fraction;

    if (differ && !rule->mark_is_sure && (rule->mark == '\0' || comma->fraction))
        return (char) reject_cell(work, value, HAUL_EITHER_MARK, HAUL_DECIMAL_HINT);
    if (rule->mark == '\0')
        return point->valid ? '.' : ',';
    if (!(rule->mark == '.' ? point : comma)->valid)
        return (char) reject_cell(work, value,
                                  rule->mark == '.' ? "is not a number with a decimal point"
                                                    : "is not a number with a decimal comma",
                                  HAUL_DECIMAL_HINT);
    return rule->mark;
}

/*
 * Whether a normalized number is too large for its column. This is checked here because the
 * server's error would quote the normalized text, which is not in the file.
 */
static bool
is_out_of_range(const haul_column *column, const haul_number *number, const char *text)
{
    static const int64_t limits[] = {
        [HAUL_TYPE_INT2] = INT16_MAX, [HAUL_TYPE_INT4] = INT32_MAX, [HAUL_TYPE_INT8] = INT64_MAX};
    bool negative = text[0] == '-';
    const char *digits = text + negative;
    size_t count = number->digits;

    for (; count > 0 && *digits == '0'; count--)
        digits++;
    if (number->exponent)
        return false;
    if (haul_type_is(column->type, HAUL_CATEGORY_INTEGER))
        return !haul_digits_fit(digits, count, negative, (uint64_t) limits[column->type]);
    if (column->type == HAUL_TYPE_NUMERIC && column->typmod >= 0 && count > 0)
    {
        /*
         * The modifier is the length word plus the precision above a signed scale of 11 bits; see
         * the server's numeric_typmod_precision() and numeric_typmod_scale().
         */
        int32_t packed = column->typmod - (int32_t) sizeof(int32_t);

        return (int64_t) count > (packed >> 16) - (((packed & 0x7FF) ^ 0x400) - 0x400);
    }
    return false;
}

/* Rewrites a number without grouping and with a decimal point. False for a bad cell. */
static bool
normalize_number(const column_work *work, haul_cell *cell)
{
    haul_cell value = haul_trimmed(*cell);
    haul_number point = haul_number_read(value, '.', NULL);
    haul_number comma = haul_number_read(value, ',', NULL);
    bool is_sure = point.valid && haul_is_sheet_number(work->profile, work->chunk, cell);
    haul_number number;
    char mark;
    char *text;

    if (!point.valid && !comma.valid)
        return pass_on(work, cell, "is not a number");
    mark = (char) (is_sure ? '.' : mark_for(work, value, &point, &comma));
    if (mark == '\0')
        return false;
    text = haul_arena_reserve(work->batch->arena, value.length);
    if (text == NULL)
        return haul_fail_memory(&work->report->error);
    number = haul_number_read(value, mark, text);
    if (work->rule->role == HAUL_ROLE_INTEGER && number.fraction)
    {
        /* Programs that know only floats write 12 as 12.0, but 12.000 may mean thousands. */
        if (point.valid && comma.valid && !is_sure && work->profile->options->decimal == '\0')
            return reject_cell(work, value, HAUL_EITHER_MARK, HAUL_DECIMAL_HINT);
        while (number.digits > 0 && !number.exponent && text[number.length - 1] == '0')
            number.length--;
        if (text[--number.length] != '.')
            return true;
    }
    if ((number.length != value.length || memcmp(text, value.data, value.length) != 0) &&
        is_out_of_range(&work->reader->setup.columns[work->field], &number, text))
        return reject_cell(work, value, "is out of range for the column's type", "");
    return replace(work, cell, text, number.length);
}

/*
 * Writes the date to `iso` in the field's order, or in the only one that fits; or rejects the cell.
 */
static bool
read_date(const column_work *work, haul_cell value, const haul_date *date, char *iso)
{
    static const char *const reasons[] = {
        [HAUL_ORDER_DMY] = "is not a date in the order day, month, year",
        [HAUL_ORDER_MDY] = "is not a date in the order month, day, year",
        [HAUL_ORDER_YMD] = "is not a date in the order year, month, day"};
    const char *hint = HAUL_ORDER_HINT;
    haul_date_order order = work->rule->order;
    char other[HAUL_ISO_DATE_BYTES];
    bool dmy, mdy;

    if (date->short_year && work->profile->options->date_order == HAUL_ORDER_UNKNOWN)
        return reject_cell(work, value, "does not show which number is the year", hint);
    if (order != HAUL_ORDER_UNKNOWN && date->fixed == HAUL_ORDER_UNKNOWN)
        return (haul_date_read(date, order, iso) &&
                (order != HAUL_ORDER_YMD || date->short_year)) ||
               reject_cell(work, value, reasons[order], hint);

    dmy = haul_date_read(date, HAUL_ORDER_DMY, iso);
    mdy = haul_date_read(date, HAUL_ORDER_MDY, dmy ? other : iso);
    if (dmy && mdy && memcmp(iso, other, sizeof(other)) != 0)
        return reject_cell(work, value, "could have the day or the month first", hint);
    return dmy || mdy || reject_cell(work, value, "is not a day of the calendar", "");
}

/*
 * Whether a date is best left as written, for the server to read or to quote in its error.  That is
 * so if the date has one meaning, and the words around it are not known here.
 */
static bool
is_left_to_server(haul_cell value, const haul_date *date, haul_cell after)
{
    if (date->fixed == HAUL_ORDER_UNKNOWN || date->short_year)
        return false;

    if (date->fixed == HAUL_ORDER_YMD && !haul_date_read(date, date->fixed, (char[10]){0}))
        return true;
    return memchr(value.data + date->start, '.', date->end - date->start) == NULL &&
           (date->start > 0 || haul_infer_after_date(after) == HAUL_INFERRED_TEXT);
}

/*
 * Adds a value to the date log (requote.h) if the server may refuse the words `after` its date.  Of
 * consecutive dates with the same words only the first is kept, since the error will name that one.
 */
static void
keep_if_doubtful(const column_work *work, haul_cell value, haul_cell after)
{
    uint32_t words = 1;

    if (haul_infer_after_date(after) != HAUL_INFERRED_TEXT)
        return;
    for (size_t at = 0; at < after.length; at++)
        if (!haul_is_digit(after.data[at]))
            words = words * 31 + (unsigned char) after.data[at];
    if (words != *work->kept_words && work->reader->date_log != NULL)
        haul_date_log_add(work->reader->date_log, value);
    *work->kept_words = words;
}

/* Rewrites a value so that it starts with its date in ISO form. False for a bad cell. */
static bool
normalize_date(const column_work *work, haul_cell *cell)
{
    haul_date_order given = work->profile->options->date_order;
    haul_cell value = haul_trimmed(*cell);
    haul_cell after;
    haul_date date;
    char *text, *end;

    if (haul_means_missing(value) ||
        !(haul_date_find(value, &date) ||
          (given != HAUL_ORDER_UNKNOWN && haul_date_find_compact(value, given, &date))))
        return pass_on(work, cell, "is not a date");
    after =
        (haul_cell){.data = value.data + date.end, .length = value.length - (uint32_t) date.end};
    if (is_left_to_server(value, &date, after))
        return true;
    text = haul_arena_reserve(work->batch->arena, HAUL_ISO_DATE_BYTES + value.length);
    if (text == NULL)
        return haul_fail_memory(&work->report->error);
    if (!read_date(work, value, &date, text))
        return false;
    if (haul_has_impossible_time(after))
        return reject_cell(work, value, "does not have a valid time of day", "");
    keep_if_doubtful(work, value, after);

    /* The server takes a weekday or a time after a date in this form, but not before one. */
    end = mempcpy(text + HAUL_ISO_DATE_BYTES, after.data, after.length);
    if (date.start > 0)
    {
        *end++ = ' ';
        end = mempcpy(end, value.data, date.start);
    }
    return replace(work, cell, text, (size_t) (end - text));
}

/*
 * Whether a cell starts like NNNN-NN-, which the server reads alike under any DateStyle; but not
 * with a zero, as MySQL's 0000-00-00 does. The mask selects the fifth and the eighth byte.
 */
haul_inline bool
is_plain_date(const haul_cell *cell)
{
    const uint64_t dashes = UINT64_C(0xFF0000FF00000000);

    return cell->length >= HAUL_ISO_DATE_BYTES && cell->data[0] != '0' &&
           (haul_read64(cell->data) & dashes) == (HAUL_EACH_BYTE('-') & dashes);
}

/* Takes out the backslash that MySQL writes before a line end.  False without memory. */
static bool
unescape_newlines(const column_work *work, haul_cell *cell)
{
    char *text;
    size_t length = 0;

    if (cell->state != HAUL_CELL_VALUE || memchr(cell->data, '\n', cell->length) == NULL)
        return true;
    text = haul_arena_reserve(work->batch->arena, cell->length);
    if (text == NULL)
        return haul_fail_memory(&work->report->error);
    for (size_t at = 0; at < cell->length; at++)
        if (cell->data[at] != '\\' || at + 1 == cell->length || cell->data[at + 1] != '\n')
            text[length++] = cell->data[at];
    return replace(work, cell, text, length);
}

/*
 * In a file with a space after each delimiter: how many of a cell's leading spaces are not part of
 * its value. That is one, or all that stand before an opening quote.
 */
static uint32_t
spaces_after_delimiter(const column_work *work, const haul_cell *cell)
{
    const haul_file_profile *profile = work->profile;
    size_t field = work->field;
    size_t row = (size_t) (cell - work->batch->cells[field]);
    const char *data = work->chunk->data;
    size_t at = row > 0 ? work->batch->row_end[row - 1] : work->chunk->offset;
    uint32_t spaces = 0;

    if (haul_is_in_chunk(work->chunk, cell))
        return !haul_was_quoted(&profile->dialect, work->chunk, cell);
    while (field-- > 0)
        at = haul_field_end(&profile->dialect, data, at, work->batch->row_end[row]) + 1;
    while (data[at + spaces] == ' ')
        spaces++;
    return data[at + spaces] == profile->dialect.quote ? haul_min(spaces, cell->length) : 1;
}

/*
 * Turns the cells that spell NULL, beyond the one way that the format's reader knows, into NULLs. A
 * spelling in quotes, or with escapes in the text format, stays a value if the column can hold it.
 * With `spaced`, this first drops the space that follows each delimiter.
 */
static void
find_nulls(const column_work *work, haul_cell *cells, size_t rows, bool spaced)
{
    const haul_dialect *dialect = &work->profile->dialect;
    const haul_chunk *chunk = work->chunk;
    const haul_file_options *options = work->profile->options;
    bool is_text = work->rule->role == HAUL_ROLE_TEXT;

    for (haul_cell *cell = cells; cell < cells + rows; cell++)
    {
        bool null = false;

        if (cell->state != HAUL_CELL_VALUE)
            continue;
        if (spaced && cell->length > 0 && cell->data[0] == ' ')
        {
            uint32_t spaces = spaces_after_delimiter(work, cell);

            cell->data += spaces;
            cell->length -= spaces;
            null = cell->length == 0 && options->null_count == 0;
            work->report->changed = true;
        }
        null |= work->profile->backslash_null && cell->length == 0;
        for (size_t i = 0; i < options->null_count && !null; i++)
            null = strlen(options->nulls[i]) == cell->length &&
                   memcmp(options->nulls[i], cell->data, cell->length) == 0;
        if (null && !(is_text && (dialect->csv ? haul_was_quoted(dialect, chunk, cell)
                                               : !haul_is_in_chunk(chunk, cell))))
        {
            cell->state = HAUL_CELL_NULL;
            work->report->changed = true;
        }
    }
}

/* Normalizes a cell that is not plainly right, as its field's role demands. False for a bad one. */
static bool
normalize_cell(const column_work *work, haul_cell *cell)
{
    const haul_file_profile *profile = work->profile;
    const haul_file_options *options = profile->options;
    haul_field_role role = work->rule->role;

    if (profile->delimited && !options->strict && haul_trimmed(*cell).length == 0)
    {
        cell->state = HAUL_CELL_NULL;
        work->report->changed = true;
        return true;
    }
    if (role == HAUL_ROLE_VOID)
        return reject_cell(work, *cell, "follows the last column",
                           "Name its column with --columns.");
    if (role == HAUL_ROLE_DATE && (!options->strict || options->date_order != HAUL_ORDER_UNKNOWN))
        return normalize_date(work, cell);
    if (haul_is_number_role(role) && (!options->strict || options->decimal != '\0'))
        return normalize_number(work, cell);
    return true;
}

/*
 * Normalizes a field's cells, and returns the row of the first bad one, or else `rows`. This is
 * inlined for each role, so that the loop has only that role's quick test.
 */
haul_inline size_t
normalize_cells(const column_work *work, haul_cell *cells, size_t rows, haul_field_role role)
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
        if (haul_is_number_role(role) && cell->length > 0 && is_plain_number(cell, lowest) &&
            cell->data[cell->length - 1] != '-')
            continue;
        if (!normalize_cell(work, cell))
            return row;
    }
    return rows;
}

size_t
haul_normalize_field(const haul_file_reader *reader, size_t field, const haul_chunk *chunk,
                     haul_batch *batch, size_t rows, haul_rows_report *report)
{
    const haul_file_profile *profile = reader->profile;
    uint32_t kept_words = 0;
    const column_work work = {
        profile, &profile->rules[field], &reader->base, field, chunk, batch, report, &kept_words};
    haul_cell *cells = batch->cells[field];
    bool spaced = profile->dialect.spaced && field > 0;

    if (reader->base.setup.columns[field].form != HAUL_FORM_TEXT)
        return rows;
    if (profile->options->width_count > 0)
        haul_trim_padding(cells, rows, profile->options->null_count == 0);
    if (profile->sheet != NULL)
        rows = haul_unescape_sheet_cells(profile, field, chunk, batch, rows, report);
    if (spaced || profile->options->null_count > 0 || profile->backslash_null)
        find_nulls(&work, cells, rows, spaced);
    for (size_t row = 0; row < rows && profile->escapes_newlines; row++)
        if (!unescape_newlines(&work, &cells[row]))
            return row;
    switch (work.rule->role)
    {
        case HAUL_ROLE_TYPED:
            return normalize_cells(&work, cells, rows, HAUL_ROLE_TYPED);
        case HAUL_ROLE_INTEGER:
            return normalize_cells(&work, cells, rows, HAUL_ROLE_INTEGER);
        case HAUL_ROLE_DECIMAL:
            return normalize_cells(&work, cells, rows, HAUL_ROLE_DECIMAL);
        case HAUL_ROLE_DATE:
            return normalize_cells(&work, cells, rows, HAUL_ROLE_DATE);
        case HAUL_ROLE_VOID:
            return normalize_cells(&work, cells, rows, HAUL_ROLE_VOID);
        default:
            return rows;
    }
}
