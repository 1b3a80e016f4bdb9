/*
 * options.c: the flags that "restore" and "clone" share.
 */
#include "cli/restore/restore.h"

#define FIELD(name) offsetof(haul_restore_options, name)
const haul_flag haul_restore_flags[] = {
    {"jobs", 'j', HAUL_FLAG_COUNT, FIELD(jobs), "N", "work over this many connections (default 1)"},
    {"clean", 'c', HAUL_FLAG_SWITCH, FIELD(clean), NULL, "drop the objects before making them"},
    {"if-exists", 0, HAUL_FLAG_SWITCH, FIELD(if_exists), NULL,
     "with --clean, do not warn of objects that are missing"},
    {"no-owner", 'O', HAUL_FLAG_SWITCH, FIELD(no_owner), NULL, "do not set the objects' owners"},
    {"no-acl", 'x', HAUL_FLAG_SWITCH, FIELD(no_acl), NULL, "do not grant or revoke privileges"},
    {"schema", 'n', HAUL_FLAG_LIST, FIELD(schemas), "NAME",
     "only the objects in this schema (repeatable)"},
    {"table", 't', HAUL_FLAG_LIST, FIELD(tables), "NAME",
     "only this table, without its indexes (repeatable)"},
    {"resume", 0, HAUL_FLAG_SWITCH, FIELD(resume), NULL, "go on with a run that was interrupted"},
    {"pg-bindir", 0, HAUL_FLAG_TEXT, FIELD(bindir), "DIR",
     "the folder of PostgreSQL's programs (default: on PATH)"},
    {0}};

void
haul_restore_check_options(const haul_restore_options *options)
{
    if (options->jobs < 1 || options->jobs > HAUL_RESTORE_MOST_JOBS)
        haul_throw_usage("--jobs must be from 1 to %d", HAUL_RESTORE_MOST_JOBS);
    if (options->if_exists && !options->clean)
        haul_throw_usage("--if-exists needs --clean");

    /* PGDATABASE, or the user's name, is too easily some other database. */
    if (options->login.dbname == NULL)
        haul_throw_usage("name the target database with -d");
}
