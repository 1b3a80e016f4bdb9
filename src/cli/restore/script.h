/*
 * script.h: the SQL that pg_restore writes for an archive, divided among the archive's entries.
 */
#ifndef HAUL_RESTORE_SCRIPT_H
#define HAUL_RESTORE_SCRIPT_H

#include "cli/restore/archive.h"
#include "cli/restore/restore.h"

/* The statements for one entry, which do not depend on what the session has run before. */
typedef struct haul_script_item
{
    const haul_toc_entry *entry;
    const char *sql;
} haul_script_item;

typedef struct haul_script
{
    haul_strings settings; /* the statements that prepare a session */
    haul_strings drops;    /* the statements of --clean */

    /* The entries that the options select, but for those with data, in pg_restore's order. */
    haul_script_item *items;
    size_t item_count;
} haul_script;

/*
 * Runs pg_restore, which connects to no server, and reads its output into an arena.  This throws if
 * pg_restore fails.
 */
haul_script *haul_script_make(haul_arena *arena, const haul_archive *archive,
                              const haul_restore_options *options);

bool haul_sql_begins(const char *sql, const char *words);

/*
 * Returns the first of some statements, from malloc, with an x in place of each quoted name or
 * string, so that a search for keywords finds only keywords.  Sets *has_more if others follow.
 */
char *haul_sql_outline(const char *sql, bool *has_more);

/* Whether the SQL begins with a name for that table, which may be quoted in any way. */
bool haul_sql_names_table(const char *sql, const char *schema, const char *name);

#endif
