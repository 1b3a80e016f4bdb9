/*
 * folder.h: the folder of a dump, whose files appear only when all of them are complete.
 */
#ifndef HAUL_DUMP_FOLDER_H
#define HAUL_DUMP_FOLDER_H

#include "cli/common/arena.h"

typedef struct haul_dump_folder
{
    const char *path;    /* without a slash at its end */
    const char *staging; /* the subfolder that holds the files until they are published */
    haul_strings staged; /* the paths of those files */
    haul_arena arena;
} haul_dump_folder;

/*
 * Creates the folder, or takes an empty one.  Throws if the folder holds anything.  Until it is
 * published, a failure or an interrupt that ends the process removes all that was created.
 */
void haul_dump_folder_open(haul_dump_folder *folder, const char *path);

/* Returns the path at which the caller must create a file, and sync it. */
const char *haul_dump_folder_add(haul_dump_folder *folder, const char *name);

/* Moves the files into the folder itself. */
void haul_dump_folder_publish(haul_dump_folder *folder);

#endif
