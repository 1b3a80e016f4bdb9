/*
 * glob.h: matches a pattern against the entries of folders, one level at a time.
 */
#ifndef HAUL_INPUT_GLOB_H
#define HAUL_INPUT_GLOB_H

#include "cli/common/text.h"

/* The parts of a pattern between its slashes.  Zeroed, it has none. */
typedef struct haul_glob
{
    haul_strings parts;
} haul_glob;

/*
 * How far the path of a folder has matched: bit N is set if the folder's entries are to be compared
 * with part N.  As "**" stands for any number of folders, several bits may be set.
 */
typedef uint64_t haul_glob_state;

/* The state of the folder in which the pattern starts. */
#define HAUL_GLOB_START ((haul_glob_state) 1)

/* What a pattern makes of one entry. */
typedef struct haul_glob_step
{
    bool is_match;          /* the whole pattern matches the entry */
    bool is_named;          /* a part other than "**" matches it */
    bool is_spelled_out;    /* and that part starts as the name does, not with a wildcard */
    haul_glob_state within; /* for the entry's own entries; 0 if none of them can match */
} haul_glob_step;

/*
 * The length of the folders, with their slashes, before a name's first wildcard; or SIZE_MAX.  What
 * looks like a wildcard is none in the name of a folder that exists, as in "sales [old]".
 */
size_t haul_glob_offset(haul_arena *arena, const char *name);

/* Splits a pattern, into the arena.  Throws if it has too many parts. */
haul_glob haul_glob_parse(haul_arena *arena, const char *pattern);

haul_glob_step haul_glob_match(const haul_glob *glob, haul_glob_state state, const char *name);

#endif
