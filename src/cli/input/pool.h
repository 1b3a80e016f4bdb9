/*
 * pool.h: small allocations that are freed together.
 *
 * Main thread only.  Nothing here returns NULL: without memory for a name, the command ends.
 */
#ifndef HAUL_SNIFF_POOL_H
#define HAUL_SNIFF_POOL_H

#include "core/base.h"

/* A zeroed pool is empty. */
typedef struct haul_pool
{
    struct haul_pool_entry *newest;
} haul_pool;

/* Zeroed, and followed by HAUL_PADDING. */
void *haul_pool_array(haul_pool *pool, size_t count, size_t size);
char *haul_pool_text(haul_pool *pool, const char *data, size_t length);
char *haul_pool_format(haul_pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void haul_pool_free(haul_pool *pool);

/* Adds a copy of item to a list that only this function has made longer. */
void haul_pool_push(haul_pool *pool, const char ***list, size_t *count, const char *item);

#endif
