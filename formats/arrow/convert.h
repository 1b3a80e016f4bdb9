/*
 * convert.h: the conversions from Arrow's values to a column's cells.  docs/arrow.md has the table.
 *
 * A conversion is chosen once for each column and runs over many rows at a time, on any thread.  It
 * gives a value exactly or refuses it; only parts of a microsecond are dropped.
 */
#ifndef ARROW_CONVERT_H
#define ARROW_CONVERT_H

#include <locale.h>

#include "value.h"

/* What conversions work with during one parse(). */
typedef struct arrow_workspace
{
    haul_arena *arena;
    arrow_buffer text;     /* the value that is being put together */
    arrow_buffer elements; /* the cells of the array that is being put together */
    locale_t c_locale;     /* for printing floats */
    const char *problem;   /* why a value was refused, to follow "the value"; NULL: no memory */
} arrow_workspace;

typedef struct arrow_conversion arrow_conversion;

/* Fills cells from the field's rows [from, from + count), and returns how many before a refusal. */
typedef size_t (*arrow_converter)(const arrow_conversion *self, const arrow_field *field,
                                  size_t from, size_t count, haul_cell *cells,
                                  arrow_workspace *work);

/* How one column is converted. */
struct arrow_conversion
{
    arrow_converter convert;
    haul_form form; /* of the cells that it gives */
    haul_type type; /* of the column, or of its elements */
    int scale;      /* the most digits that a numeric keeps after the point */

    /* For an array: how many lists deep its elements lie, and their conversion. */
    int dimensions;
    arrow_converter convert_elements;
    haul_form element_form;

    /* If the host skips rows: the usual converter, whose results to_text.c then prints. */
    bool skips_rows;
    arrow_converter convert_exactly;
};

/* convert.c: chooses the conversion.  Returns false if the field cannot go into the column. */
bool arrow_find_conversion(arrow_conversion *self, const arrow_field *field,
                           const haul_column *column, bool skips_rows);

/* list.c: makes an array's cell of one list that is not null. */
bool arrow_list_to_array(const arrow_conversion *self, const arrow_field *field, size_t row,
                         haul_cell *cell, arrow_workspace *work);

/* to_text.c: runs convert_exactly on one value that is not null, and prints what that gives. */
bool arrow_value_to_text(const arrow_conversion *self, const arrow_field *field, size_t row,
                         haul_cell *cell, arrow_workspace *work);

/* Makes a cell of a refused value and its problem, which the column's type will refuse in turn. */
bool arrow_refusal_to_text(const arrow_field *field, size_t row, haul_cell *cell,
                           arrow_workspace *work);

/* Notes why a value cannot be converted, and returns false. */
static inline bool
arrow_refuse(arrow_workspace *work, const char *problem)
{
    work->problem = problem;
    return false;
}

/* ---- print.c ---- */

/* Appends a value that is not null to work->text, as PostgreSQL reads it; if nested, as JSON. */
void arrow_print_text(const arrow_field *field, size_t row, arrow_workspace *work);

/* Appends a printf() text of under 64 bytes.  Only integers are safe from the locale. */
void arrow_put_formatted(arrow_workspace *work, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends any value as JSON. */
void arrow_print_json(const arrow_field *field, size_t row, arrow_workspace *work);

/* Moves work->text into the arena as the cell's value, or refuses it as too long. */
bool arrow_keep_text(arrow_workspace *work, haul_cell *cell);

#endif
