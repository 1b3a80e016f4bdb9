/*
 * route.h: the ways from Arrow's values to the cells of a column.  docs/arrow.md has the table.
 *
 * A route is chosen once for each column and runs over many rows at a time, on any thread.  It
 * gives a value exactly or refuses it; only parts of a microsecond are dropped.
 */
#ifndef ARROW_ROUTE_H
#define ARROW_ROUTE_H

#include <locale.h>

#include "value.h"

#pragma GCC visibility push(hidden)

/* What routes work with during one parse(). */
typedef struct arrow_work
{
    haul_arena *arena;
    wire_bytes text;
    locale_t c_locale;
    const char *problem; /* why a value was refused, to follow "the value"; NULL: no memory */
} arrow_work;

typedef struct arrow_route arrow_route;

/* Fills cells from the field's rows [from, from + count), and returns how many before a refusal. */
typedef size_t (*arrow_run)(const arrow_route *route, const wire_field *field, size_t from,
                            size_t count, haul_cell *cells, arrow_work *work);

struct arrow_route
{
    arrow_run run;
    haul_form form;
    haul_type type; /* of the column, or of its elements */
    int scale;      /* the most digits that a numeric keeps after the point */

    /* For an array: how many lists deep its elements lie, and their route. */
    int dimensions;
    arrow_run run_elements;
    haul_form element_form;

    /* If the host skips rows: the usual route of a value or an element, before it is spelled. */
    bool skips;
    arrow_run run_exactly;
};

/* route.c.  Returns false if the field's type cannot go into the column's. */
bool arrow_route_find(arrow_route *route, const wire_field *field, const haul_column *column,
                      bool skips);

/* list.c */
size_t arrow_run_array(const arrow_route *route, const wire_field *field, size_t from, size_t count,
                       haul_cell *cells, arrow_work *work);

/* spell.c */
size_t arrow_run_spelled(const arrow_route *route, const wire_field *field, size_t from,
                         size_t count, haul_cell *cells, arrow_work *work);

/* Makes text that its type will refuse of a value that a route has refused. */
bool arrow_spell_refusal(const wire_field *field, size_t row, haul_cell *cell, arrow_work *work);

static inline bool
arrow_refuse(arrow_work *work, const char *problem)
{
    work->problem = problem;
    return false;
}

/* Moves work->text into the arena as the cell's value. */
bool arrow_keep_text(arrow_work *work, haul_cell *cell);

/* ---- render.c: each appends to work->text. ---- */

/* A value that is not null, as PostgreSQL would read it; a nested one as JSON. */
void arrow_render_text(const wire_field *field, size_t row, arrow_work *work);
void arrow_render_json(const wire_field *field, size_t row, arrow_work *work);

#pragma GCC visibility pop

#endif
