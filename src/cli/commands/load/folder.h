/*
 * folder.h: the entries of a folder that --tables loads, and the table that each stands for.
 */
#ifndef HAUL_LOAD_FOLDER_H
#define HAUL_LOAD_FOLDER_H

#include "cli/commands/load/options.h"

/* A file, a subfolder, an archive, or a sheet of a workbook. */
typedef struct haul_folder_entry
{
    const char *path;
    const char *stem;   /* its name without suffixes; see table_file_name.h */
    haul_strings files; /* the file itself, or those of the subfolder */
    const haul_file_place *places;
    const char *sheet; /* or NULL */
    uint64_t bytes;    /* of the files, as they are stored */

    /* haul_table_folder_name_rejects() sets these. */
    const char *rejects;        /* the path of its file of rejects */
    const char *rejects_folder; /* the subfolder of its own that holds that file, or NULL */

    /* haul_match_tables() sets these. */
    const char *table; /* qualified and quoted */
    bool exists;
} haul_folder_entry;

typedef struct haul_table_folder
{
    haul_folder_entry *entries;
    size_t count, file_count;
    haul_arena arena; /* for what the entries point to */
} haul_table_folder;

/*
 * Lists options->folder, and says why it passes over any entry.  Throws if the folder has nothing
 * to load, or is an unfinished dump.  The result is a remembered resource (see failure.h).
 */
haul_table_folder *haul_table_folder_read(const haul_load_options *options);

/* Names each entry's rejects within that folder.  Throws if they could replace an input. */
void haul_table_folder_name_rejects(haul_table_folder *folder, const char *rejects_folder);

/*
 * Finds each entry's table, or names the one to create, and sorts the entries by those names.
 * Throws if an entry suits several tables or none, or if two entries have one table.  Takes no
 * lock.
 */
void haul_match_tables(haul_table_folder *folder, PGconn *connection,
                       const haul_load_options *options);

#endif
