/*
 * layout.h: where a dump's rows go, and how they are shared among files.
 */
#ifndef HAUL_DUMP_LAYOUT_H
#define HAUL_DUMP_LAYOUT_H

#include "cli/commands/dump/folder.h"
#include "cli/commands/dump/recode.h"
#include "cli/common/table_report.h"
#include "core/io/compress.h"

/* What all the files of a dump have in common, besides their format. */
typedef struct haul_dump_layout
{
    haul_compression compression;
    haul_dump_charset charset;
    const char *suffix;        /* of a file in a folder: the format's, and then the compression's */
    uint64_t split_bytes;      /* of --split-size, or 0 */
    haul_strings partition_by; /* the columns' names, as given */
} haul_dump_layout;

/* Whether a table's rows go to numbered files, its *parts*, and not to one file. */
static inline bool
haul_dump_has_parts(const haul_dump_layout *layout)
{
    return layout->split_bytes > 0 || layout->partition_by.count > 0;
}

/* Where the rows of one table or query go, and how much has gone there. */
typedef struct haul_dump_target
{
    const haul_dump_layout *layout;

    /* One of these two is set.  The caller opens and publishes either. */
    haul_atomic_file *output;
    haul_dump_folder *folder;

    /* In the folder, the table's file, or the subfolder of its parts; NULL if they have none. */
    const char *name;

    haul_table_figures *figures; /* in a dump of many tables; or NULL */
    uint64_t rows, bytes, files;
} haul_dump_target;

#endif
