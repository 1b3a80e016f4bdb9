/*
 * suffixes.h: the endings of file names that stand for formats which pg_haul does not write.
 */
#ifndef HAUL_SUFFIXES_H
#define HAUL_SUFFIXES_H

#include "core/base.h"

/* A family of such endings, with the words for refusing them. */
typedef struct haul_foreign_suffix
{
    const char *suffixes; /* with a space after each */
    const char *what;     /* "an Excel workbook" */
    const char *hint;
    bool is_loose; /* people also give such a name to other text, so --format may overrule it */
} haul_foreign_suffix;

/* The family that the suffix of the path's first `length` bytes belongs to, or NULL if none. */
const haul_foreign_suffix *haul_find_foreign_suffix(const char *path, size_t length);

#endif
