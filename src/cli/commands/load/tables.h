/*
 * tables.h: "pg_haul load --tables", which loads each entry of a folder into its own table.
 */
#ifndef HAUL_LOAD_TABLES_H
#define HAUL_LOAD_TABLES_H

#include "cli/commands/load/options.h"

/*
 * Loads all the tables in one transaction, and prints their figures and the summary.  Returns
 * whether any row was rejected.  Call this under haul_try().  From the commit on, an interrupt does
 * not end the process (see interrupt.h).
 */
bool haul_load_tables(const haul_load_options *options, haul_login *login);

#endif
