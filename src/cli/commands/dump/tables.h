/*
 * tables.h: a dump of many tables, with a file for each in a folder.
 */
#ifndef HAUL_DUMP_TABLES_H
#define HAUL_DUMP_TABLES_H

#include "cli/commands/dump/selection.h"
#include "cli/commands/dump/transfer.h"

typedef struct haul_folder_dump
{
    haul_login login;
    haul_dump_request request;
    int64_t jobs; /* the most connections to use */
    const char *path;
    const char *format_name;
    haul_dump_layout layout;
    bool finds_precision;
    haul_dump_folder *folder;  /* zeroed; the caller abandons it after a failure */
    haul_dump_encoder encoder; /* not opened; each table gets a copy */
} haul_folder_dump;

/* Writes the folder and prints the report.  The argument is a haul_folder_dump, for haul_try(). */
void haul_dump_tables(void *argument);

#endif
