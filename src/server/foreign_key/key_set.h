/*
 * key_set.h: a set of distinct keys, each with its earliest row, that is read back in key order.
 *
 * A statement's sets draw on one pool of memory.  A set that outgrows its part is written to the
 * pool's temporary file as a sorted run, and starts again.
 */
#ifndef HAUL_SERVER_FOREIGN_KEY_KEY_SET_H
#define HAUL_SERVER_FOREIGN_KEY_KEY_SET_H

#include "server/foreign_key/runs.h"

/* The owner may raise `limit`, must test `lost_keys`, and must close `file`. */
typedef struct haul_fk_pool
{
    Size limit;
    bool lost_keys; /* temp_file_limit has kept a set from being written, so it is incomplete */
    haul_fk_file file;

    MemoryContext memory;
    Size used;
    Size bitmap_bytes; /* a part of `used` */
    List *sets;
} haul_fk_pool;

typedef struct haul_fk_set haul_fk_set;

/* The pool's own memory context is a child of the current one. */
void haul_fk_pool_init(haul_fk_pool *pool, Size bytes);

haul_fk_set *haul_fk_set_create(haul_fk_pool *pool);

/* Adds `count` entries, which follow one another in memory.  Many at once are faster. */
void haul_fk_set_add(haul_fk_set *set, const haul_fk_entry *entries, int count);

/* Ends the adding, and returns at least the number of distinct keys. */
uint64 haul_fk_set_begin_reading(haul_fk_set *set);

/* Returns the next key's entry, valid until the next call.  At the end, frees the set's memory. */
const haul_fk_entry *haul_fk_set_next(haul_fk_set *set);

#endif
