/*
 * rewindable.c: the bytes of a file as it was saved, as a source that can start over.
 *
 * Detection reads a file's start several times, and a survey may read all of it.  A pipe's bytes
 * are recorded for that; the temporary file has no name, so nothing is left however the command
 * ends.
 */
#include "cli/input/rewindable.h"

#include "cli/common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEPT_IN_MEMORY ((size_t) 8 << 20)
#define POLL_MILLISECONDS 100

static bool
fail_system(haul_error *error, const char *message)
{
    int cause = errno;

    haul_fail(error, HAUL_ERROR_IO, "%s", message);
    error->system_errno = cause;
    return false;
}

static bool
record(haul_saved *saved, const char *data, size_t length, haul_error *error)
{
    if (saved->kept.length < KEPT_IN_MEMORY)
        return haul_buffer_append(&saved->kept, data, length) || haul_fail_memory(error);
    if (saved->spill < 0)
        saved->spill = haul_scratch_file();
    haul_write_all(saved->spill, data, length, "a temporary copy of the input");
    saved->spilled += length;
    return true;
}

/* As read(), from wherever the next byte is.  EAGAIN means that a pipe was silent for a moment. */
static ssize_t
read_next(haul_saved *saved, char *data, size_t size)
{
    uint64_t position = saved->position;
    struct pollfd watched = {.fd = saved->file, .events = POLLIN};

    if (saved->regular)
        return pread(saved->file, data, size, (off_t) (saved->start + position));
    if (position < saved->kept.length)
    {
        size = haul_min(size, saved->kept.length - position);
        memcpy(data, saved->kept.data + position, size);
        return (ssize_t) size;
    }
    if (position < saved->kept.length + saved->spilled)
        return pread(saved->spill, data, size, (off_t) (position - saved->kept.length));
    if (saved->drained)
        return 0;
    if (poll(&watched, 1, POLL_MILLISECONDS) > 0)
        return read(saved->file, data, size);
    errno = EAGAIN;
    return -1;
}

static haul_read_result
saved_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    haul_saved *saved = (haul_saved *) source;
    bool fresh = !saved->regular && saved->position >= saved->kept.length + saved->spilled;
    ssize_t count;

    while ((count = read_next(saved, data, size)) < 0)
    {
        if (errno != EINTR && errno != EAGAIN)
        {
            fail_system(error, "could not read the file");
            return HAUL_READ_FAILED;
        }
        if (!wait && !saved->regular)
            return HAUL_READ_STALLED;
    }
    if (count == 0)
    {
        saved->drained = true;
        return HAUL_READ_END;
    }
    if (fresh && saved->recording && !record(saved, data, (size_t) count, error))
        return HAUL_READ_FAILED;
    saved->position += (uint64_t) count;
    *got = (size_t) count;
    return HAUL_READ_DATA;
}

static bool
open_path(haul_saved *saved, haul_error *error)
{
    saved->file = open(saved->path, O_RDONLY | O_CLOEXEC);
    return saved->file >= 0 || fail_system(error, "could not open the file");
}

bool
haul_saved_open(haul_saved *saved, const char *path, haul_error *error)
{
    struct stat status;

    *saved = (haul_saved){.source = {.read = saved_read},
                          .path = strcmp(path, "-") == 0 ? NULL : path,
                          .file = STDIN_FILENO,
                          .recording = true,
                          .spill = -1};
    if (saved->path != NULL && !open_path(saved, error))
        return false;
    if (fstat(saved->file, &status) != 0)
        return fail_system(error, "could not examine the file");
    saved->regular = saved->source.any_thread = S_ISREG(status.st_mode);
    if (saved->regular)
    {
        saved->start = (uint64_t) lseek(saved->file, 0, SEEK_CUR);
        saved->size = (uint64_t) status.st_size - haul_min(saved->start, (size_t) status.st_size);
    }
    return true;
}

bool
haul_saved_rewind(haul_saved *saved, bool again, haul_error *error)
{
    saved->position = 0;
    saved->recording = again;
    if (saved->file < 0)
        return open_path(saved, error);

    /* A format that reads the descriptor itself will have moved it. */
    if (saved->regular && lseek(saved->file, (off_t) saved->start, SEEK_SET) < 0)
        return fail_system(error, "could not seek in the file");
    return true;
}

void
haul_saved_rest(haul_saved *saved)
{
    if (saved->regular && saved->path != NULL && saved->file >= 0)
    {
        (void) close(saved->file);
        saved->file = -1;
    }
}

void
haul_saved_close(haul_saved *saved)
{
    if (saved->path != NULL && saved->file >= 0)
        (void) close(saved->file);
    if (saved->spill >= 0)
        (void) close(saved->spill);
    haul_buffer_free(&saved->kept);
}
