/*
 * new_rows.h: gives the table writer an upsert's rows that are known to be new.
 */
#ifndef HAUL_SERVER_UPSERT_NEW_ROWS_H
#define HAUL_SERVER_UPSERT_NEW_ROWS_H

#include "server/upsert/row.h"
#include "server/writer/writer.h"

typedef struct haul_new_rows haul_new_rows;

/* `bytes` is the length of all the rows to come.  `position` is the writer's. */
haul_new_rows *haul_new_rows_begin(haul_table_writer *writer, const ModifyTableState *modify,
                                   haul_row_position *position, uint64 bytes);

/*
 * Takes a row, which is also in the slot.  Returns NULL, or why the writer refuses it.  The
 * executor must then take that row and all the rest, after haul_new_rows_flush().
 */
const char *haul_new_rows_add(haul_new_rows *self, TupleTableSlot *slot, uint64 line);

/* Gives the writer the rows that still wait. */
void haul_new_rows_flush(haul_new_rows *self);

#endif
