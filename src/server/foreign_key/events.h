/*
 * events.h: puts the checks of single rows into the server's queue of AFTER trigger events.
 *
 * Triggers are given by their position in the table's ri_TrigDesc, and are queued whether they are
 * enabled or not.  No row enters a transition table here.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_EVENTS_H
#define HAUL_SERVER_FOREIGN_KEY_EVENTS_H

#include "nodes/execnodes.h"

/* One table's rows of the load, as far as is needed to find them all again. */
typedef struct haul_fk_loaded_rows
{
    EState *estate;
    ResultRelInfo *table; /* a heap */
    CommandId command;    /* that stamps the rows */
    Bitmapset *extents;   /* the groups of pages that have such rows; starts empty */
    TupleTableSlot *slot; /* starts as NULL */
} haul_fk_loaded_rows;

/* Notes where rows lie.  Allocates in the current memory context. */
void haul_fk_note_rows(haul_fk_loaded_rows *rows, const ItemPointerData *tids, Size count);

/* Whether the server would still check the row: no code has deleted or updated it since. */
bool haul_fk_row_is_live(const haul_fk_loaded_rows *rows, ItemPointerData tid);

void haul_fk_queue_row(haul_fk_loaded_rows *rows, ItemPointerData tid, int trigger);

/* Queues these triggers for every row that was noted, in the order of the rows' TIDs. */
void haul_fk_queue_all_rows(haul_fk_loaded_rows *rows, const Bitmapset *triggers);

#endif
