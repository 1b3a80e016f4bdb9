/*
 * spell.c: the route of a value when the host skips the rows that it cannot load.
 *
 * Only a type's input function can refuse a value without ending the load.  So the value takes its
 * usual route, and what that gives is spelled as text that means the same under any settings.  A
 * value that the route refuses becomes a sentence, which no number, time or array can be.
 */
#include "route.h"

#include <stdio.h>

static void
put_as(wire_type type, const void *value, arrow_work *work)
{
    arrow_render_text(&(wire_field){.type = type, .data = value}, 0, work);
}

static void
put_clock(int64_t microseconds, arrow_work *work)
{
    put_as((wire_type){WIRE_TIME, 8, .scale = MICROSECOND_DIGITS}, &microseconds, work);
}

/* A timestamp goes in two parts, since the latest ones do not fit in Arrow's microseconds. */
static void
put_moment(haul_type type, int64_t word, arrow_work *work)
{
    bool finite = word != INT64_MAX && word != INT64_MIN;
    int64_t days = type == HAUL_TYPE_DATE ? word : arrow_floor_divide(word, DAY_MICROSECONDS);
    int32_t date = finite ? (int32_t) (days + EPOCH_DAYS) : word > 0 ? INT32_MAX : -INT32_MAX;

    put_as((wire_type){WIRE_DATE, 4}, &date, work);
    if (type == HAUL_TYPE_DATE || !finite)
        return;
    wire_append(&work->text, " ", 1);
    put_clock(word - days * DAY_MICROSECONDS, work);
    wire_append(&work->text, "+00", 3);
}

/* With a sign on each part, no IntervalStyle spreads the first over the others. */
static void
put_interval(const char *binary, arrow_work *work)
{
    char text[64];
    int length = snprintf(
        text, sizeof(text), "%+d mons %+d days %+lld us", (int) arrow_get_network(binary + 12, 4),
        (int) arrow_get_network(binary + 8, 4), (long long) arrow_get_network(binary, 8));

    wire_append(&work->text, text, (size_t) length);
}

static void
put_cell(haul_type type, const haul_cell *cell, arrow_work *work)
{
    switch (type)
    {
        case HAUL_TYPE_BOOL:
            put_as((wire_type){WIRE_BOOL}, &cell->word, work);
            break;
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
            put_as((wire_type){WIRE_FLOAT, 8}, &cell->real, work);
            break;
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
            put_moment(type, cell->word, work);
            break;
        case HAUL_TYPE_TIME:
            put_clock(cell->word, work);
            break;
        case HAUL_TYPE_INTERVAL:
            put_interval(cell->data, work);
            break;
        case HAUL_TYPE_UUID:
            put_as((wire_type){WIRE_UUID, 16}, cell->data, work);
            break;
        case HAUL_TYPE_BYTEA:
            put_as((wire_type){WIRE_FIXED_BINARY, cell->length}, cell->data, work);
            break;
        default:
            put_as((wire_type){WIRE_INT, 8}, &cell->word, work);
    }
}

bool
arrow_spell_refusal(const wire_field *field, size_t row, haul_cell *cell, arrow_work *work)
{
    if (work->problem == NULL)
        return false;
    arrow_render_text(field, row, work);
    wire_append(&work->text, " ", 1);
    wire_append(&work->text, work->problem, strlen(work->problem));
    return arrow_keep_text(work, cell);
}

static bool
spell(const arrow_route *route, const wire_field *field, size_t row, haul_cell *cell,
      arrow_work *work)
{
    if (route->run_exactly(route, field, row, 1, cell, work) == 0)
        return arrow_spell_refusal(field, row, cell, work);
    if (cell->state == HAUL_CELL_NULL)
        return true;
    if (route->type == HAUL_TYPE_NUMERIC)
        arrow_render_text(field, row, work);
    else
        put_cell(route->type, cell, work);
    return arrow_keep_text(work, cell);
}

size_t
arrow_run_spelled(const arrow_route *route, const wire_field *field, size_t from, size_t count,
                  haul_cell *cells, arrow_work *work)
{
    size_t done = 0;

    while (done < count && spell(route, field, from + done, &cells[done], work))
        done++;
    return done;
}
