/*
 * folder.h: the folder of a dump, which is marked as incomplete until all its files are there.
 *
 * The folder is on this machine, or a prefix of keys in S3.  Any thread may add to it.
 */
#ifndef HAUL_DUMP_FOLDER_H
#define HAUL_DUMP_FOLDER_H

#include "cli/common/arena.h"
#include "cli/common/atomic_file.h"

#include <stdio.h>

typedef struct haul_dump_folder
{
    const char *path; /* without a slash at its end */
    const char
        *mark;     /* the subfolder that holds the files until they are published, or an object */
    FILE *uploads; /* in S3, a temporary file of the names that were added; otherwise NULL */
    haul_arena arena;
} haul_dump_folder;

/*
 * Creates the folder, or takes an empty one.  Throws if the folder holds anything.  Until it is
 * published, a failure or an interrupt that ends the process removes all that was created on this
 * machine.
 */
void haul_dump_folder_open(haul_dump_folder *folder, const char *path);

/*
 * These create a file, which the caller must publish or discard, or a subfolder.  The name is
 * relative to the folder, and must be new.
 */
haul_atomic_file *haul_dump_folder_add_file(haul_dump_folder *folder, const char *name);
void haul_dump_folder_add_subfolder(haul_dump_folder *folder, const char *name);

/* Moves the files into the folder itself, and removes the mark. */
void haul_dump_folder_publish(haul_dump_folder *folder);

/* After a failure, removes the objects of a folder in S3, and last its mark; or warns. */
void haul_dump_folder_abandon(haul_dump_folder *folder);

#endif
