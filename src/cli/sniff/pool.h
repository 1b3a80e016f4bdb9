/*
 * pool.h: small allocations that are freed together, and the wording of problems.
 *
 * Main thread only.  Nothing here returns NULL: without memory for a name, the command ends.
 */
#ifndef HAUL_SNIFF_POOL_H
#define HAUL_SNIFF_POOL_H

#include "cli/sniff/sniff.h"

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

/* These return false.  A refusal clears the hint, so haul_advise() comes second. */
bool haul_refuse(haul_problem *problem, haul_error_kind kind, uint64_t line, const char *format,
                 ...) __attribute__((format(printf, 4, 5)));
bool haul_advise(haul_problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool haul_refuse_for(haul_problem *problem, const haul_error *error, uint64_t line);

/* The longest prefix of at most limit bytes that does not end inside a UTF-8 character. */
size_t haul_clip(const char *data, size_t length, size_t limit);

/* The start of a value, safe to print.  Any thread. */
typedef struct haul_excerpt
{
    char text[64];
} haul_excerpt;

haul_excerpt haul_excerpt_of(const char *data, size_t length);

#endif
