/*
 * suffix.h: compares the end of a file's name, whatever the locale.
 */
#ifndef HAUL_SUFFIX_H
#define HAUL_SUFFIX_H

#include "support/ascii.h"

/* Whether path[0, length) ends in suffix, with ASCII letters in either case. */
static inline bool
haul_has_suffix(const char *path, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);

    return size <= length && haul_equals_any_case(path + length - size, size, suffix);
}

#endif
