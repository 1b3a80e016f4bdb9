/*
 * marker.h: the entries that programs leave beside the data in a folder.
 */
#ifndef HAUL_INPUT_MARKER_H
#define HAUL_INPUT_MARKER_H

#include "core/base.h"

typedef struct haul_folder_marker
{
    const char *pattern; /* for fnmatch() */
    const char *what;    /* follows "which" */
    const char *hazard;  /* what it means for the load if it is a folder with a file; or NULL */
} haul_folder_marker;

/* The kind of marker that an entry's own name shows, or NULL. */
const haul_folder_marker *haul_find_marker(const char *name);

#endif
