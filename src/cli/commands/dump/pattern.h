/*
 * pattern.h: psql's patterns for the names of schemas and tables.
 */
#ifndef HAUL_DUMP_PATTERN_H
#define HAUL_DUMP_PATTERN_H

#include "cli/common/arena.h"

/* A pattern as the server's regular expressions, each of which matches a whole name. */
typedef struct haul_name_pattern
{
    const char *schema; /* for what precedes a dot, or NULL if there is no dot */
    const char *name;
    bool has_wildcards; /* so that more than one name may match */
} haul_name_pattern;

/* Reads a pattern.  Only its first dot outside quotes separates; any other stands for itself. */
haul_name_pattern haul_parse_name_pattern(haul_arena *arena, const char *text);

#endif
