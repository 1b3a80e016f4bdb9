/*
 * to_text.c: converts values by way of text, for when the host skips the rows that it cannot load.
 *
 * Only a type's input function can refuse a value without ending the load.  So the value goes
 * through its usual conversion, and the result is printed as text that means the same under any
 * settings.  A value that the conversion refuses becomes a sentence, which no number, time or array
 * can be.  The put_*() functions append to work->text.
 */
#include "convert.h"

#include <stdio.h>

/* Prints one value in memory as if a field of that type held it. */
static void
put_as(arrow_type type, const void *value, arrow_workspace *work)
{
    arrow_print_text(&(arrow_field){.type = type, .data = value}, 0, work);
}

static void
put_clock(int64_t microseconds, arrow_workspace *work)
{
    put_as((arrow_type){KIND_TIME, 8, .scale = MICROSECOND_DIGITS}, &microseconds, work);
}

/*
 * Prints a word of that type.  A timestamp goes as a date and a time, since the latest ones do not
 * fit in Arrow's microseconds.
 */
static void
put_date_or_timestamp(haul_type type, int64_t word, arrow_workspace *work)
{
    bool finite = word != INT64_MAX && word != INT64_MIN;
    int64_t days = type == HAUL_TYPE_DATE ? word : arrow_floor_divide(word, HAUL_MICROS_PER_DAY);
    int32_t date = finite ? (int32_t) (days + EPOCH_DAYS) : word > 0 ? INT32_MAX : -INT32_MAX;

    put_as((arrow_type){KIND_DATE, 4}, &date, work);
    if (type == HAUL_TYPE_DATE || !finite)
        return;
    arrow_append(&work->text, " ", 1);
    put_clock(word - days * HAUL_MICROS_PER_DAY, work);
    arrow_append(&work->text, "+00", 3);
}

/*
 * Prints interval's binary form.  With a sign on each part, no IntervalStyle spreads the first sign
 * over the others.
 */
static void
put_interval(const char *binary, arrow_workspace *work)
{
    char text[64];
    int length = snprintf(text, sizeof(text), "%+d mons %+d days %+lld us",
                          (int) haul_read_big_endian(binary + 12, 4),
                          (int) haul_read_big_endian(binary + 8, 4),
                          (long long) haul_read_big_endian(binary, 8));

    arrow_append(&work->text, text, (size_t) length);
}

/* Prints what the usual conversion has made for a column of that type. */
static void
put_cell(haul_type type, const haul_cell *cell, arrow_workspace *work)
{
    switch (type)
    {
        case HAUL_TYPE_BOOL:
            put_as((arrow_type){KIND_BOOL}, &cell->word, work);
            break;
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
            put_as((arrow_type){KIND_FLOAT, 8}, &cell->real, work);
            break;
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
            put_date_or_timestamp(type, cell->word, work);
            break;
        case HAUL_TYPE_TIME:
            put_clock(cell->word, work);
            break;
        case HAUL_TYPE_INTERVAL:
            put_interval(cell->data, work);
            break;
        case HAUL_TYPE_UUID:
            put_as((arrow_type){KIND_UUID, 16}, cell->data, work);
            break;
        case HAUL_TYPE_BYTEA:
            put_as((arrow_type){KIND_FIXED_BINARY, cell->length}, cell->data, work);
            break;
        default:
            put_as((arrow_type){KIND_INT, 8}, &cell->word, work);
    }
}

bool
arrow_refusal_to_text(const arrow_field *field, size_t row, haul_cell *cell, arrow_workspace *work)
{
    if (work->problem == NULL)
        return false;
    arrow_print_text(field, row, work);
    arrow_append(&work->text, " ", 1);
    arrow_append(&work->text, work->problem, strlen(work->problem));
    return arrow_keep_text(work, cell);
}

/* Converts one value to text.  Returns false only if memory runs out or the text is too long. */
static bool
convert_value(const arrow_conversion *self, const arrow_field *field, size_t row, haul_cell *cell,
              arrow_workspace *work)
{
    if (self->convert_exactly(self, field, row, 1, cell, work) == 0)
        return arrow_refusal_to_text(field, row, cell, work);
    if (cell->state == HAUL_CELL_NULL)
        return true;
    if (self->type == HAUL_TYPE_NUMERIC)
        arrow_print_text(field, row, work);
    else
        put_cell(self->type, cell, work);
    return arrow_keep_text(work, cell);
}

size_t
arrow_convert_to_text(const arrow_conversion *self, const arrow_field *field, size_t from,
                      size_t count, haul_cell *cells, arrow_workspace *work)
{
    size_t done = 0;

    while (done < count && convert_value(self, field, from + done, &cells[done], work))
        done++;
    return done;
}
