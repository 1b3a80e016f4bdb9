/*
 * file_record.h: how the load history knows a file, which is by a name and a hash.
 */
#ifndef HAUL_LOAD_FILE_RECORD_H
#define HAUL_LOAD_FILE_RECORD_H

#include "cli/commands/load/options.h"
#include "cli/input/location.h"

typedef struct haul_file_record
{
    const char *path;
    const char *name;            /* an end of the path, and then the qualifier */
    const char *qualifier;       /* for a URL's query and for a workbook's sheet; mostly "" */
    const char *whole_name;      /* from haul_whole_path(), and then the qualifier */
    haul_location_status status; /* from before it was hashed */
    char sha256[65];             /* in hexadecimal */

    uint64_t line; /* the last line that is loaded */
    bool complete;
    bool is_earlier;   /* --once or --resume has found a record of the file */
    bool is_unwritten; /* haul_history_write() has yet to store line and complete */
} haul_file_record;

/*
 * Names and hashes the load's file of that number, or throws.  The name is the file's relative path
 * (see file_place.h), so that moving its folder does not load it again.
 */
haul_file_record haul_file_record_create(haul_arena *arena, const haul_load_options *options,
                                         size_t index);

/*
 * Finds the records that were made when files were reached through another argument: a record whose
 * name is another end of a file's path and, if that is a shorter one, which has the file's hash.
 * The record and the file then both get the longer name.  A record stands for one file only.
 *
 * `history` is the SQL name of the history's table, and `table` the table_name of the records.
 */
void haul_adopt_records(haul_arena *arena, PGconn *connection, const char *history,
                        const char *table, haul_file_record *files, size_t count);

/* An array constant of the files' names, and if so asked of all ends of their paths, in the arena.
 */
const char *haul_file_record_array(haul_arena *arena, const haul_file_record *files, size_t count,
                                   bool of_all_ends);

#endif
