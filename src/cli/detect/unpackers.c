/*
 * unpackers.c: the table of the unpackers, and the choice among them.
 */
#include "cli/detect/steps.h"

#include "cli/input/archive/xz.h"
#include "cli/input/workbook/workbook.h"

/* The first that claims a file gets it. */
static const haul_unpacker *const unpackers[] = {
    &haul_workbook_unpacker,
    &haul_xz_unpacker,
    &haul_bzip2_unpacker,
    NULL,
};

const haul_unpacker *
haul_find_unpacker(haul_detector *detector)
{
    for (const haul_unpacker *const *next = unpackers; *next != NULL; next++)
        if ((*next)->claims(detector->file, detector->start.data, detector->start.length))
            return *next;
    return NULL;
}
