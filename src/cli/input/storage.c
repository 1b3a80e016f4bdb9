/*
 * storage.c: chooses the storage for a name, and implements that of the local file system.
 */
#include "cli/input/storage.h"

#include "cli/input/remote_location.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static haul_location_status
status_of(const struct stat *status)
{
    haul_location_kind kind = S_ISREG(status->st_mode)   ? HAUL_LOCATION_FILE
                              : S_ISDIR(status->st_mode) ? HAUL_LOCATION_FOLDER
                                                         : HAUL_LOCATION_STREAM;

    return (haul_location_status){kind, (uint64_t) status->st_size, status->st_dev, status->st_ino,
                                  status->st_mtim};
}

static bool
local_examine(const char *name, haul_location_status *status)
{
    struct stat found;

    if ((strcmp(name, "-") == 0 ? fstat(STDIN_FILENO, &found) : stat(name, &found)) != 0)
        return false;
    *status = status_of(&found);
    return true;
}

static bool
local_list(const char *folder, haul_strings *names)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);

    if (count < 0)
        return false;
    for (int i = 0; i < count; i++)
    {
        if (strcmp(entries[i]->d_name, ".") != 0 && strcmp(entries[i]->d_name, "..") != 0)
            haul_strings_add(names, haul_string("%s", entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

static void
local_close(haul_location *location)
{
    if (!location->is_standard_input && location->descriptor >= 0)
        (void) close(location->descriptor);
    free(location);
}

static haul_location *
local_open(const char *name)
{
    haul_location *location = haul_alloc(1, sizeof(*location));
    struct stat status;

    location->is_standard_input = strcmp(name, "-") == 0;
    location->descriptor =
        location->is_standard_input ? STDIN_FILENO : open(name, O_RDONLY | O_CLOEXEC);
    if (location->descriptor < 0 || fstat(location->descriptor, &status) != 0)
    {
        int cause = errno;

        local_close(location);
        errno = cause;
        return NULL;
    }
    location->status = status_of(&status);
    if (location->status.kind == HAUL_LOCATION_FILE)
    {
        location->start = (uint64_t) lseek(location->descriptor, 0, SEEK_CUR);
        location->status.size -= haul_min(location->start, location->status.size);
    }
    return location;
}

static ssize_t
local_read(haul_location *location, char *data, size_t size)
{
    struct pollfd watched = {.fd = location->descriptor, .events = POLLIN};

    if (poll(&watched, 1, HAUL_FAILURE_POLL_MILLISECONDS) > 0)
        return read(location->descriptor, data, size);
    errno = EAGAIN;
    return -1;
}

static ssize_t
local_read_at(haul_location *location, char *data, size_t size, uint64_t offset)
{
    return pread(location->descriptor, data, size, (off_t) (location->start + offset));
}

static const haul_location_routine *
storage_for(const char *name)
{
    static const haul_location_routine local = {local_examine, local_list,    local_open,
                                                local_read,    local_read_at, local_close};

    return haul_is_remote_name(name) ? &haul_remote_location_routine : &local;
}

bool
haul_storage_examine(const char *name, haul_location_status *status)
{
    return storage_for(name)->examine(name, status);
}

bool
haul_storage_list(const char *folder, haul_strings *names)
{
    return storage_for(folder)->list(folder, names);
}

haul_location *
haul_storage_open(const char *name)
{
    const haul_location_routine *routine = storage_for(name);
    haul_location *location = routine->open(name);

    if (location != NULL)
        location->routine = routine;
    return location;
}

void
haul_location_close(void *location)
{
    if (location == NULL)
        return;
    haul_resource_forget(location);
    ((haul_location *) location)->routine->close(location);
}

bool
haul_location_read_exactly(haul_location *location, char *data, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;)
    {
        ssize_t count =
            location->routine->read_at(location, data + done, size - done, offset + done);

        if (count == 0)
            return haul_set_cause("the file ends too soon");
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t) count : 0;
    }
    return true;
}
