/*
 * source.c: a regular file as a source.
 */
#include "core/io/source.h"

#include <errno.h>
#include <unistd.h>

/* haul_source.read for a file, which never stalls. */
static haul_read_result
file_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    ssize_t count;

    do
        count = read(((haul_file_source *) source)->file, data, size);
    while (count < 0 && errno == EINTR);

    if (count < 0)
    {
        int cause = errno;

        haul_fail(error, HAUL_ERROR_IO, "could not read the input");
        error->system_errno = cause;
        return HAUL_READ_FAILED;
    }
    *got = (size_t) count;
    return count > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

void
haul_file_source_init(haul_file_source *source, int file)
{
    *source = (haul_file_source){.source = {.read = file_read, .any_thread = true}, .file = file};
}
