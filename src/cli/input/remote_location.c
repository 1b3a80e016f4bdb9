/*
 * remote_location.c: presents the files of net/ as locations.
 *
 * Every one is a file and never a stream.  Its status does not change while the process runs, since
 * a read of any other version fails.
 */
#include "cli/input/remote_location.h"

#include "cli/net/download.h"
#include "cli/net/lookup.h"

#include <stdlib.h>

/* No local file system has this number. */
#define REMOTE_DEVICE UINT64_MAX

typedef struct remote_location
{
    haul_location location;
    haul_download *download;
} remote_location;

static haul_location_status
status_of(const haul_remote_file *file)
{
    return (haul_location_status){file->is_folder ? HAUL_LOCATION_FOLDER : HAUL_LOCATION_FILE,
                                  file->size, REMOTE_DEVICE, file->number};
}

static bool
remote_examine(const char *name, haul_location_status *status)
{
    const haul_remote_file *file = haul_remote_find(name, /* may_be_folder = */ true);

    if (file != NULL)
        *status = status_of(file);
    return file != NULL;
}

static haul_location *
remote_open(const char *name)
{
    haul_remote_file *file = haul_remote_find(name, /* may_be_folder = */ false);
    remote_location *self;

    if (file == NULL)
        return NULL;
    self = haul_alloc(1, sizeof(*self));
    *self = (remote_location){{.status = status_of(file), .descriptor = -1, .has_ranges = true},
                              haul_download_open(file)};
    return &self->location;
}

static ssize_t
remote_read_at(haul_location *location, char *data, size_t size, uint64_t offset)
{
    return haul_download_read_at(((remote_location *) location)->download, data, size, offset);
}

static void
remote_close(haul_location *location)
{
    haul_download_close(((remote_location *) location)->download);
    free(location);
}

const haul_location_routine haul_remote_location_routine = {.examine = remote_examine,
                                                            .list = haul_remote_list,
                                                            .open = remote_open,
                                                            .read_at = remote_read_at,
                                                            .close = remote_close};
