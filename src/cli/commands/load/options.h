/*
 * options.h: what the command line of "pg_haul load" asks for.
 */
#ifndef HAUL_LOAD_OPTIONS_H
#define HAUL_LOAD_OPTIONS_H

#include "cli/db/connect.h"
#include "cli/detect/sniff.h"

typedef enum haul_conflict
{
    HAUL_CONFLICT_FAIL,
    HAUL_CONFLICT_SKIP,
    HAUL_CONFLICT_UPDATE
} haul_conflict;

typedef struct haul_request
{
    haul_strings files; /* with folders replaced by what they hold */
    haul_file_options file_options;
    haul_login login;

    const char *table;
    bool create, truncate, replace, allow_empty, dry_run, reset_sequences, no_analyze, verbose;
    int64_t jobs;
    int64_t min_rows;
    const char *lock_timeout;

    const char *rejects;
    int64_t max_rejects; /* negative for any number */

    int on_conflict; /* a haul_conflict */
    const char *key;

    bool once, resume;
    int64_t commit_every; /* or 0 */

    const char *from, *from_table, *from_query;
} haul_request;

/* Dies unless the arguments make sense together. */
void haul_request_parse(haul_request *request, int argc, char **argv);

/* Whether the load keeps a record of its files in the database. */
static inline bool
haul_request_is_recorded(const haul_request *request)
{
    return request->once || request->resume || request->commit_every > 0;
}

#endif
