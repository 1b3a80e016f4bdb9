/*
 * encode.h: turns the cells of a COPY TO into Arrow's buffers.  docs/arrow.md lists the types.
 */
#ifndef ARROW_ENCODE_H
#define ARROW_ENCODE_H

#include "plugin.h"

/* How a column is written. */
typedef struct arrow_target
{
    const haul_column *column;
    bool is_list;
    arrow_type type; /* of the values, or of the list's elements */
    haul_form form;  /* in which encode.c takes the values or elements */
} arrow_target;

/* Chooses Arrow's type for a column, and sets the column's form. */
arrow_target arrow_target_for(haul_column *column);

/*
 * Appends a column's part of a MESSAGE_BATCH to `out`, on any thread.  Fails if Arrow's type cannot
 * hold a value.
 */
bool arrow_encode_column(const haul_host *host, const arrow_target *target, const haul_cell *cells,
                         size_t count, haul_arena *arena, haul_buffer *out, haul_error *error);

#endif
