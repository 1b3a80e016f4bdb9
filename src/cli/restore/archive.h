/*
 * archive.h: the table of contents of one of pg_dump's archives.
 *
 * "pg_restore -l" cannot serve for this: it blurs names that hold spaces or newlines, and does not
 * say where a table's rows are or how large.  Compare ReadHead() and ReadToc() in pg_dump.
 */
#ifndef HAUL_RESTORE_ARCHIVE_H
#define HAUL_RESTORE_ARCHIVE_H

#include "cli/common/arena.h"
#include "core/io/compress.h"

#include <stdio.h>

/* The numbers are the archive's. */
typedef enum haul_toc_section
{
    HAUL_SECTION_NONE = 1, /* comments and the like, which may be anywhere */
    HAUL_SECTION_PRE_DATA,
    HAUL_SECTION_DATA,
    HAUL_SECTION_POST_DATA
} haul_toc_section;

/* An object of the archive.  Its strings are in the archive's encoding, and never NULL. */
typedef struct haul_toc_entry
{
    int id;
    const char *kind; /* such as "TABLE" or "FK CONSTRAINT" */
    const char *schema;
    const char *name;
    haul_toc_section section;
    const char *definition;
    const char *drop;
    const char *copy; /* the COPY statement for a table's rows; "" if they are INSERTs */
    const char *owner;
    const char *tablespace;
    const char *access_method;
    bool has_storage; /* one of those two applies, even if it is the default */

    const int *needs; /* the ids of what it depends on, which need not be in the archive */
    size_t need_count;

    bool has_data;
    const char *file; /* where the data is, in a directory archive */
    uint64_t offset;  /* and in a custom archive; 0 if it has none */
    uint64_t bytes;   /* as stored */
} haul_toc_entry;

typedef struct haul_archive
{
    const char *path;
    bool is_directory;
    int minor_version; /* of the format */
    haul_compression compression;
    const char *origin; /* the database that was dumped, and when */

    haul_toc_entry *entries;
    size_t entry_count;
    haul_toc_entry **by_id; /* the entries again, in the order of their ids */
} haul_archive;

/* Reads an archive's table of contents into an arena, or throws. */
haul_archive *haul_archive_open(haul_arena *arena, const char *path);

/* The entry that has the id, or NULL. */
haul_toc_entry *haul_archive_find(const haul_archive *archive, int id);

/* Whether an entry's kind is one of some that '|' separates. */
bool haul_toc_is(const haul_toc_entry *entry, const char *kinds);

/* ---- For archive_data.c ---- */

/* Opens a file to read, or throws.  The file is a remembered resource. */
FILE *haul_archive_open_file(const char *path);

/* The path, from malloc, of a directory archive's file, with any suffix of compression. */
char *haul_archive_file_path(const haul_archive *archive, const char *name);

/* These read from a custom archive or a table of contents, and throw if the file has ended. */
void haul_archive_read(const haul_archive *archive, FILE *file, void *data, size_t length);
int64_t haul_archive_read_integer(const haul_archive *archive, FILE *file);

_Noreturn void haul_archive_throw_damaged(const haul_archive *archive, const char *how);

#endif
