/*
 * file_name.h: what the name of a file suggests.
 */
#ifndef HAUL_INPUT_FILE_NAME_H
#define HAUL_INPUT_FILE_NAME_H

#include "core/base.h"

/* The longest name of a table or column: the server's NAMEDATALEN, less the NUL. */
#define HAUL_NAME_BYTES 63

/* The format that a file's suffix stands for, as --format would name it; or NULL. */
const char *haul_format_of_name(const char *path);

/* Makes an unquoted table name from a file's name.  False if none is left, as for "-". */
bool haul_table_name_for(const char *path, char name[HAUL_NAME_BYTES + 1]);

#endif
