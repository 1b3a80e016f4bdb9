/*
 * to_text.c: converts values by way of text, for when the host skips the rows that it cannot load.
 *
 * Only a type's input function can refuse a value without ending the load.  So the value goes
 * through its usual conversion, and the result is printed as text that means the same under any
 * settings.  A value that the conversion refuses becomes a sentence such as "300000 is out of
 * range", which the input function of any number, time or array refuses.  The put_*() functions
 * append to work->text.
 */
#include "convert.h"

/* The type in Arrow whose values are laid out like a cell's value, for print.c. */
static const arrow_type printed_as[HAUL_TYPE_LIMIT] = {
    [HAUL_TYPE_BOOL] = {KIND_BOOL},
    [HAUL_TYPE_INT2] = {KIND_INT, 8},
    [HAUL_TYPE_INT4] = {KIND_INT, 8},
    [HAUL_TYPE_INT8] = {KIND_INT, 8},
    [HAUL_TYPE_FLOAT4] = {KIND_FLOAT, 8},
    [HAUL_TYPE_FLOAT8] = {KIND_FLOAT, 8},
    [HAUL_TYPE_DATE] = {KIND_DATE, 4},
    [HAUL_TYPE_TIME] = {KIND_TIME, 8, .scale = MICROSECOND_DIGITS},
    [HAUL_TYPE_UUID] = {KIND_UUID, 16},
};

/* Prints one value in memory as if a field held it. */
static void
put_as(haul_type type, const void *value, arrow_workspace *work)
{
    arrow_print_text(&(arrow_field){.type = printed_as[type], .data = value}, 0, work);
}

/*
 * Prints a date or timestamp that is in HAUL_FORM_WORD.  A timestamp is printed as a date and a
 * time, since the latest timestamps do not fit in Arrow's microseconds.
 */
static void
put_date_or_timestamp(haul_type type, int64_t word, arrow_workspace *work)
{
    bool finite = word != INT64_MAX && word != INT64_MIN;
    int64_t days = type == HAUL_TYPE_DATE ? word : arrow_floor_divide(word, HAUL_MICROS_PER_DAY);
    int32_t date = finite ? (int32_t) (days + EPOCH_DAYS) : word > 0 ? INT32_MAX : -INT32_MAX;

    put_as(HAUL_TYPE_DATE, &date, work);
    if (type == HAUL_TYPE_DATE || !finite)
        return;
    arrow_append(&work->text, " ", 1);
    put_as(HAUL_TYPE_TIME, &(int64_t){word - days * HAUL_MICROS_PER_DAY}, work);
    arrow_append(&work->text, "+00", 3);
}

/*
 * Prints interval's binary form.  With a sign on each part, no IntervalStyle spreads the first sign
 * over the others.
 */
static void
put_interval(const char *binary, arrow_workspace *work)
{
    arrow_put_formatted(
        work, "%+d mons %+d days %+lld us", (int) haul_read_big_endian(binary + 12, 4),
        (int) haul_read_big_endian(binary + 8, 4), (long long) haul_read_big_endian(binary, 8));
}

bool
arrow_refusal_to_text(const arrow_field *field, size_t row, haul_cell *cell, arrow_workspace *work)
{
    if (work->problem == NULL)
        return false;
    arrow_print_text(field, row, work);
    if (!work->shows_bad_row)
    {
        arrow_append(&work->text, " ", 1);
        arrow_append(&work->text, work->problem, strlen(work->problem));
    }
    return arrow_keep_text(work, cell);
}

/* This returns false only if memory runs out or the text is too long. */
bool
arrow_value_to_text(const arrow_conversion *self, const arrow_field *field, size_t row,
                    haul_cell *cell, arrow_workspace *work)
{
    haul_type type = self->type;

    if (self->convert_exactly(self, field, row, 1, cell, work) == 0)
        return arrow_refusal_to_text(field, row, cell, work);
    if (type == HAUL_TYPE_NUMERIC)
        arrow_print_text(field, row, work);
    else if (type == HAUL_TYPE_DATE || type == HAUL_TYPE_TIMESTAMP || type == HAUL_TYPE_TIMESTAMPTZ)
        put_date_or_timestamp(type, cell->word, work);
    else if (type == HAUL_TYPE_INTERVAL)
        put_interval(cell->data, work);
    else if (type == HAUL_TYPE_BYTEA)
        arrow_print_text(&(arrow_field){{KIND_FIXED_BINARY, cell->length}, .data = cell->data}, 0,
                         work);
    else
        put_as(type, type == HAUL_TYPE_UUID ? (const void *) cell->data : &cell->word, work);
    return arrow_keep_text(work, cell);
}
