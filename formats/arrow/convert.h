/*
 * convert.h: the conversions from Arrow's values to a column's cells.  docs/arrow.md has the table.
 *
 * A conversion is chosen once for each column and runs over many rows at a time, on any thread.  It
 * gives a value exactly or refuses it, with one exception: parts of a microsecond are dropped.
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
    const char *problem;   /* why a value was refused; NULL if memory ran out */
    bool shows_bad_row;    /* the text of a refused value is for a person to mend */
} arrow_workspace;

typedef struct arrow_conversion arrow_conversion;

/*
 * Fills cells from the field's rows [from, from + count), and returns how many it has filled.
 * Fewer than count means that the next value was refused, and work->problem says why.
 */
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

    uint32_t vector_width; /* the column's */

    /*
     * skips_rows says that the host skips bad rows, as under ON_ERROR ignore.  If to_text.c then
     * wraps the usual converter, convert_exactly is that converter.
     */
    bool skips_rows;
    arrow_converter convert_exactly;
};

/* convert.c: chooses the conversion.  Returns false if the field cannot go into the column. */
bool arrow_find_conversion(arrow_conversion *self, const arrow_field *field,
                           const haul_column *column, bool skips_rows);

/*
 * list.c: makes an array's cell of one list that is not null.  Returns false if the list is
 * refused.
 */
bool arrow_list_to_array(const arrow_conversion *self, const arrow_field *field, size_t row,
                         haul_cell *cell, arrow_workspace *work);

/* vector.c: the same for one of pgvector's types, and a list of floats. */
bool arrow_list_to_vector(const arrow_conversion *self, const arrow_field *field, size_t row,
                          haul_cell *cell, arrow_workspace *work);

/*
 * to_text.c: runs convert_exactly on one value that is not null, and makes a text cell of the
 * result.
 */
bool arrow_value_to_text(const arrow_conversion *self, const arrow_field *field, size_t row,
                         haul_cell *cell, arrow_workspace *work);

/*
 * Makes a text cell of a refused value followed by work->problem.  The column's input function will
 * refuse that text in turn, so that the host can skip the row.  With work->shows_bad_row, the text
 * is the value alone.  Returns false if memory has run out or the text is too long.
 */
bool arrow_refusal_to_text(const arrow_field *field, size_t row, haul_cell *cell,
                           arrow_workspace *work);

/*
 * Notes why a value cannot be converted, and returns false.  `problem` continues "the value", as in
 * "is out of range", or is NULL if memory ran out.
 */
static inline bool
arrow_refuse(arrow_workspace *work, const char *problem)
{
    work->problem = problem;
    return false;
}

/* ---- print.c ---- */

/*
 * Appends a value that is not null to work->text, as text that PostgreSQL reads.  A list, a map or
 * a struct is appended as JSON.
 */
void arrow_print_text(const arrow_field *field, size_t row, arrow_workspace *work);

/*
 * Appends a printf() text of under 64 bytes.  Format no floats with it, because their text follows
 * the locale.
 */
void arrow_put_formatted(arrow_workspace *work, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends a value, which may be null, to work->text as JSON. */
void arrow_print_json(const arrow_field *field, size_t row, arrow_workspace *work);

/*
 * Moves work->text into the arena as the cell's value, and empties work->text.  Refuses the value
 * if the text could not be held or the arena is out of memory.
 */
bool arrow_keep_text(arrow_workspace *work, haul_cell *cell);

#endif
