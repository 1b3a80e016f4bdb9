/*
 * file_name.h: what the name of a file suggests.
 */
#ifndef HAUL_INPUT_FILE_NAME_H
#define HAUL_INPUT_FILE_NAME_H

#include "core/base.h"

/* The longest name of a table or column: the server's NAMEDATALEN, less the NUL. */
#define HAUL_NAME_BYTES 63

/* What the name of a file of reasons adds to that of its file of rejects. */
#define HAUL_REASONS_SUFFIX ".reasons"

/* The length of the first `length` bytes of a name without the suffix of a compression. */
size_t haul_uncompressed_length(const char *path, size_t length);

/* The same without the suffixes of an archive, such as .zip or .tar.gz; `length` if it has none. */
size_t haul_unarchived_length(const char *path, size_t length);

static inline bool
haul_has_archive_suffix(const char *path, size_t length)
{
    return haul_unarchived_length(path, length) < length;
}

/* Whether a name has the suffix of a spreadsheet program's file, which may be built as a zip. */
bool haul_has_workbook_suffix(const char *path);

/* The format that a file's suffix stands for, as --format would name it; or NULL. */
const char *haul_format_of_name(const char *path);

/* Makes an unquoted table name from a file's name.  False if none is left, as for "-". */
bool haul_table_name_for(const char *path, char name[HAUL_NAME_BYTES + 1]);

#endif
