/*
 * arena.h: small allocations from one of the core's arenas, which haul_arena_free() frees together.
 *
 * These functions take a zeroed arena for an empty one, and throw when memory runs out.
 */
#ifndef HAUL_COMMON_ARENA_H
#define HAUL_COMMON_ARENA_H

#include "cli/common/text.h"

/* An array of zeros.  HAUL_PADDING bytes after it may be read. */
void *haul_arena_array(haul_arena *arena, size_t count, size_t size);

/* A copy of some bytes, and a string made as by printf().  Both end with a NUL. */
char *haul_arena_text(haul_arena *arena, const char *data, size_t length);
char *haul_arena_format(haul_arena *arena, const char *format, ...) haul_printf(2);

/*
 * Appends a string, made as by printf(), to a list.  The list must have begun empty and grown only
 * through this function, which infers its capacity from its length.
 */
void haul_arena_push(haul_arena *arena, haul_strings *list, const char *format, ...) haul_printf(3);

#endif
