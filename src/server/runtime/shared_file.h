/*
 * shared_file.h: a temporary file that the core can read and write too, on any thread.
 *
 * The core cannot use the server's virtual descriptors, so it gets a duplicate of the real one.
 */
#ifndef HAUL_SERVER_RUNTIME_SHARED_FILE_H
#define HAUL_SERVER_RUNTIME_SHARED_FILE_H

#include "storage/fd.h"

/* It starts zeroed. */
typedef struct haul_shared_file
{
    bool is_open;
    File file;
    int descriptor;
    int64 length; /* the owner's to keep */
} haul_shared_file;

/* Makes an empty file, unless one is open. */
void haul_shared_file_open(haul_shared_file *self);

/* Removes the file, if one is open. */
void haul_shared_file_close(haul_shared_file *self);

/* Closes the duplicate after an error, whose abort removes the file.  Raises nothing. */
void haul_shared_file_release(haul_shared_file *self);

#endif
