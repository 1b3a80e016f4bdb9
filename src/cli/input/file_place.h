/*
 * file_place.h: where a file lies below the argument that led to it, and what that says of its
 * rows.
 */
#ifndef HAUL_INPUT_FILE_PLACE_H
#define HAUL_INPUT_FILE_PLACE_H

#include "cli/common/text.h"

/* A folder named KEY=VALUE, as Hive, Spark and DuckDB write one, with its escapes undone. */
typedef struct haul_hive_pair
{
    const char *key;
    const char *value; /* NULL for SQL's NULL */
} haul_hive_pair;

typedef struct haul_file_place
{
    /*
     * The end of the file's path: its own name, the folders below the argument, and the archives
     * that hold it.  Under --recursive and for a glob, it also has any KEY=VALUE folders that the
     * argument itself ends with.
     */
    const char *relative;

    const haul_hive_pair *pairs; /* of the folders in `relative`, from the outside in */
    size_t pair_count;           /* no two have the same key */
} haul_file_place;

/* Whether the part of a path between those offsets is named KEY=VALUE, and is no archive. */
bool haul_is_hive_folder(const char *path, size_t start, size_t end);

/* The place of a file, whose relative path starts at that offset.  Throws for a repeated key. */
haul_file_place haul_file_place_of(haul_arena *arena, const char *path, size_t offset);

#endif
