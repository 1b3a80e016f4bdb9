/*
 * marker.c: the table of markers.
 *
 * Hadoop passes over every name that starts with an underscore.  People name data so too, as in
 * _2024.csv, so only the names that known programs write are here.
 */
#include "cli/input/marker.h"

#include <fnmatch.h>

#define JOB_MARKER "marks the state of a job"
#define FILES_METADATA "describes the other files"
#define MAC_METADATA "holds the attributes of files from a Mac"
#define UNFINISHED "The job that writes this folder has not finished, so rows may be missing."
#define VERSIONED "The files of such a table may hold rows that it has since deleted or changed."

static const haul_folder_marker markers[] = {
    {"_SUCCESS", JOB_MARKER},
    {"_@(started|committed)_?(vacuum)+([0-9])", JOB_MARKER},
    {"_temporary", "is where a job keeps its unfinished files", UNFINISHED},
    {"_?(common_|spark_)metadata", FILES_METADATA},
    {"_delta_log", "is the log of a Delta Lake table", VERSIONED},
    {".hoodie", "is the log of a Hudi table", VERSIONED},
    {"!(*=*).crc", "is a checksum"},
    {"*_$folder$", "stands for a folder"},
    {"__MACOSX", MAC_METADATA},
    {"._*", MAC_METADATA},
};

const haul_folder_marker *
haul_find_marker(const char *name)
{
    for (size_t i = 0; i < haul_lengthof(markers); i++)
        if (fnmatch(markers[i].pattern, name, FNM_EXTMATCH) == 0)
            return &markers[i];
    return NULL;
}
