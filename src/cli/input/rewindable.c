/*
 * rewindable.c: the bytes of a file or a pipe, as a source that can start over.
 *
 * Detection reads a file's start several times, and may scan all of it. A pipe's bytes are recorded
 * for that. The temporary file has no name, so nothing is left however the command ends.
 */
#include "cli/input/rewindable.h"

#include "cli/common/atomic_file.h"
#include "cli/input/input_error.h"

#include <errno.h>
#include <unistd.h>

#define KEPT_IN_MEMORY ((size_t) 8 << 20)

/* Keeps bytes that have just come from a stream, for the next pass. */
static bool
record(haul_rewindable *bytes, const char *data, size_t length, haul_error *error)
{
    if (bytes->kept.length < KEPT_IN_MEMORY)
        return haul_buffer_append(&bytes->kept, data, length) || haul_fail_memory(error);
    if (bytes->spill < 0)
        bytes->spill = haul_scratch_file();
    haul_write_all(bytes->spill, data, length, "a temporary copy of the input");
    bytes->spilled += length;
    return true;
}

/*
 * As read(), from the file, the recording or the stream, wherever the next byte is. EAGAIN means
 * that a stream was silent for a moment.
 */
static ssize_t
read_next(haul_rewindable *bytes, char *data, size_t size)
{
    uint64_t position = bytes->position;
    haul_location *location = bytes->location;

    if (bytes->is_file)
        return location->routine->read_at(location, data, size, position);
    if (position < bytes->kept.length)
    {
        size = haul_min(size, bytes->kept.length - position);
        memcpy(data, bytes->kept.data + position, size);
        return (ssize_t) size;
    }
    if (position < bytes->kept.length + bytes->spilled)
        return pread(bytes->spill, data, size, (off_t) (position - bytes->kept.length));
    return bytes->drained ? 0 : location->routine->read(location, data, size);
}

/*
 * The haul_source.read. A wait for a stream also ends when another thread of the load has failed.
 */
static haul_read_result
rewindable_read(haul_source *source, char *data, size_t size, bool wait, size_t *got,
                haul_error *error)
{
    haul_rewindable *bytes = (haul_rewindable *) source;
    bool fresh = !bytes->is_file && bytes->position >= bytes->kept.length + bytes->spilled;
    ssize_t count;

    while ((count = read_next(bytes, data, size)) < 0)
    {
        if ((errno != EINTR && errno != EAGAIN) || (wait && haul_failure_is_pending()))
        {
            *error = (haul_error){HAUL_ERROR_IO, errno, "could not read the file"};
            return HAUL_READ_FAILED;
        }
        if (!wait && !bytes->is_file)
            return HAUL_READ_STALLED;
    }
    if (count == 0)
    {
        bytes->drained = true;
        return HAUL_READ_END;
    }
    if (fresh && bytes->recording && !record(bytes, data, (size_t) count, error))
        return HAUL_READ_FAILED;
    bytes->position += (uint64_t) count;
    *got = (size_t) count;
    return HAUL_READ_DATA;
}

void
haul_rewindable_init(haul_rewindable *bytes, const char *path, const char *name)
{
    *bytes =
        (haul_rewindable){.source.read = rewindable_read, .path = path, .name = name, .spill = -1};
}

void
haul_rewindable_rewind(haul_rewindable *bytes, bool last_pass)
{
    bytes->position = 0;
    bytes->recording = !last_pass;
    if (bytes->location == NULL && (bytes->location = haul_location_open(bytes->path)) == NULL)
        haul_input_throw(bytes->name, HAUL_ERROR_IO, 0, "", "could not %s the file: %m",
                         strcmp(bytes->path, "-") == 0 ? "examine" : "open");
    bytes->is_file = bytes->source.any_thread = bytes->location->status.kind == HAUL_LOCATION_FILE;
    bytes->size = bytes->is_file ? bytes->location->status.size : 0;
}

void
haul_rewindable_release(haul_rewindable *bytes)
{
    if (bytes->is_file && strcmp(bytes->path, "-") != 0)
    {
        haul_location_close(bytes->location);
        bytes->location = NULL;
    }
}

void
haul_rewindable_close(haul_rewindable *bytes)
{
    haul_location_close(bytes->location);
    if (bytes->spill >= 0)
        (void) close(bytes->spill);
    haul_buffer_free(&bytes->kept);
}
