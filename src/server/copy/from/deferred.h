/*
 * deferred.h: completes a row that the core has formed, with the values that only the server can
 * make: deferred values, and defaults that change from row to row.
 */
#ifndef HAUL_SERVER_COPY_FROM_DEFERRED_H
#define HAUL_SERVER_COPY_FROM_DEFERRED_H

#include "server/copy/from/executor.h"

typedef struct haul_row_completer haul_row_completer;

haul_row_completer *haul_row_completer_create(const haul_copy_plan *plan,
                                              haul_server_parser *parser,
                                              const haul_copy_executor *executor);

/* One row's part of a chunk's deferred values.  `first` equals `end` if it has none. */
typedef struct haul_deferred_list
{
    const haul_deferred_value *first;
    const haul_deferred_value *end;
    char *text; /* the chunk's copies of those values */
} haul_deferred_list;

/*
 * Makes a whole row from a packed tuple, which it may change.  The position must be at the row's
 * line.  Returns false if ON_ERROR skips the row.  The row lasts until the next call.
 */
bool haul_complete_row(haul_row_completer *self, char *packed, const haul_deferred_list *deferred,
                       haul_pending_row *row);

#endif
