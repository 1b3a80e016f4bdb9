/*
 * output.c: chooses between a local file and an upload.
 */
#include "cli/net/output.h"

#include <unistd.h>

haul_atomic_file *
haul_output_open(const char *name)
{
    if (haul_is_remote_name(name))
        haul_throw(HAUL_EXIT_USAGE, "\"%s\" cannot be written to", haul_public_name(name));
    return haul_atomic_file_open(name);
}

bool
haul_output_remove(const char *name)
{
    return unlink(name) == 0;
}
