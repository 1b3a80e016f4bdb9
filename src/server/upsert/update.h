/*
 * update.h: updates a row that the filter has found, without the INSERT's second look-up and lock.
 */
#ifndef HAUL_SERVER_UPSERT_UPDATE_H
#define HAUL_SERVER_UPSERT_UPDATE_H

#include "server/upsert/table.h"

/*
 * Does what the INSERT would do for the input's row in `slot`, if that is to update the row at
 * `tid`.  Returns false, having changed nothing, if the INSERT has to take the row.
 */
bool haul_update_directly(ModifyTableState *modify, const haul_upsert_table *table,
                          TupleTableSlot *slot, ItemPointerData tid);

#endif
