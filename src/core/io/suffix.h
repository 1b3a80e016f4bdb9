/*
 * suffix.h: compares the end of a file's name, whatever the locale.
 */
#ifndef HAUL_SUFFIX_H
#define HAUL_SUFFIX_H

#include "core/base.h"

/* Whether path[0, length) ends in suffix, which is in lower case, or in its ASCII capitals. */
static inline bool
haul_has_suffix(const char *path, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);

    if (size > length)
        return false;
    for (path += length - size; *suffix != '\0'; path++, suffix++)
        if ((*path >= 'A' && *path <= 'Z' ? *path | 0x20 : *path) != *suffix)
            return false;
    return true;
}

#endif
