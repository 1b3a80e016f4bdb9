/*
 * options.h: what the command line of "pg_haul load" asks for.  Nothing changes it after parsing.
 */
#ifndef HAUL_LOAD_OPTIONS_H
#define HAUL_LOAD_OPTIONS_H

#include "cli/input/file_options.h"
#include "cli/input/file_search.h"
#include "cli/merge/merge.h"

/* The fields are named after their flags, which options.c describes.  A string may be NULL. */
typedef struct haul_load_options
{
    haul_strings files;            /* with folders, archives and globs replaced by what they hold */
    const haul_file_place *places; /* one for each of the files */
    haul_arena paths;              /* for those two */
    haul_file_options file_options;

    bool tables;
    const char *folder; /* the argument of --tables, under which `files` and `table` are not set */
    const char *schema;

    const char *table; /* as given, or named after the input */
    bool create, create_if_missing, truncate, replace;
    bool allow_empty, dry_run, reset_sequences, no_analyze, verbose, rebuild_indexes;
    int64_t jobs;
    bool spread;
    int64_t min_rows, min_files;
    const char *lock_timeout;

    const char *rejects;
    int64_t max_rejects; /* negative for any number */

    int on_conflict; /* a haul_conflict */
    const char *key;

    bool delete_missing;
    const char *where;
    int64_t max_deletes; /* negative for any number */

    bool once, resume;
    int64_t commit_every; /* or 0 */

    const char *from, *from_table, *from_query;
} haul_load_options;

/* Fills in the options and a zeroed login.  Throws unless the arguments make sense together. */
void haul_load_options_parse(haul_load_options *options, haul_login *login, int argc, char **argv);

/* Whether the load records its files in the load history; see history.h. */
static inline bool
haul_load_is_recorded(const haul_load_options *options)
{
    return options->once || options->resume || options->commit_every > 0;
}

/* The option by which the load takes old rows away, or NULL if it has none. */
static inline const char *
haul_load_removing_option(const haul_load_options *options)
{
    if (options->delete_missing)
        return "--delete-missing";
    return options->truncate ? "--truncate" : options->replace ? "--replace" : NULL;
}

/* Whether the load passes over what the load history says is loaded. */
static inline bool
haul_load_skips_recorded(const haul_load_options *options)
{
    return options->once || options->resume;
}

#endif
