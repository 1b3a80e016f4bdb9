/*
 * clone.h: copying a database from another server, with no file of rows in between.
 *
 * This folder is the source's side.  Everything in the target is done by restore/, which gets an
 * archive without rows and a row source.  docs/internals/clone.md explains the steps.
 *
 *     clone.c          the order of the steps, and the row source's callbacks
 *     source.c         the source's connections, its snapshot and its locks
 *     table_list.c     what the source's catalogs say about the tables
 *     checks.c         checks the selection and the target's settings
 *     schema_dump.c    runs pg_dump
 *     rows.c           streams a table's rows, and hashes them
 *     config_tables.c  copies the configuration tables of extensions
 */
#ifndef HAUL_CLONE_CLONE_H
#define HAUL_CLONE_CLONE_H

#include "cli/restore/restore.h"

typedef struct haul_clone_options
{
    haul_restore_options restore; /* the target, the number of jobs, and what is selected */
    const char *from;             /* the source's connection string */
    const char *snapshot;         /* one that another session has exported; or NULL */
    bool verify;
} haul_clone_options;

/* Clones the database and prints the summary, or throws.  Call this under a haul_try(). */
void haul_clone(haul_clone_options *options);

#endif
