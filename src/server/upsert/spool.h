/*
 * spool.h: keeps rows in the order of their arrival, in memory and then in a temporary file.
 */
#ifndef HAUL_SERVER_UPSERT_SPOOL_H
#define HAUL_SERVER_UPSERT_SPOOL_H

#include "server/upsert/row.h"

typedef struct haul_spool haul_spool;

/* The spool allocates in the context that is current now, and is a guarded resource. */
haul_spool *haul_spool_create(void);

void haul_spool_add(haul_spool *spool, const haul_upsert_row *row);

/* Ends the adding, or starts another reading. */
void haul_spool_rewind(haul_spool *spool);

/* Returns the next row, which is valid until the next call; or NULL at the end. */
const haul_upsert_row *haul_spool_next(haul_spool *spool);

void haul_spool_close(haul_spool *spool);

#endif
