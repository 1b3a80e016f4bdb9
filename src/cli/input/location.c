/*
 * location.c: chooses the routine for a name.
 */
#include "cli/input/location.h"

#include "cli/input/archive/archive_location.h"
#include "cli/input/storage.h"

#include <stdlib.h>

/* What a storage opens carries that storage's own routine, so nothing else is needed here. */
static const haul_location_routine storage = {haul_storage_examine, haul_storage_list,
                                              haul_storage_open};

/* The first row that claims a name handles it.  The last row takes any name. */
static const struct
{
    bool (*claims)(const char *name);
    const haul_location_routine *routine;
} routines[] = {
    {haul_is_in_archive, &haul_archive_routine},
    {NULL, &storage},
};

static const haul_location_routine *
routine_for(const char *name)
{
    size_t row = 0;

    while (routines[row].claims != NULL && !routines[row].claims(name))
        row++;
    return routines[row].routine;
}

bool
haul_location_examine(const char *name, haul_location_status *status)
{
    return routine_for(name)->examine(name, status);
}

bool
haul_location_list(const char *folder, haul_strings *names)
{
    return routine_for(folder)->list(folder, names);
}

haul_location *
haul_location_open(const char *name)
{
    const haul_location_routine *routine = routine_for(name);
    haul_location *location = routine->open(name);

    if (location != NULL && location->routine == NULL)
        location->routine = routine;
    return location;
}

/* What a FILE of haul_location_open_stdio() reads. */
typedef struct cursor
{
    haul_location *location;
    uint64_t offset;
} cursor;

static ssize_t
cursor_read(void *cookie, char *data, size_t size)
{
    cursor *self = cookie;
    ssize_t count = self->location->routine->read_at(self->location, data, size, self->offset);

    self->offset += count > 0 ? (uint64_t) count : 0;
    return count;
}

static int
cursor_close(void *cookie)
{
    haul_location_close(((cursor *) cookie)->location);
    free(cookie);
    return 0;
}

/* Opening a named pipe would wait.  Examining a missing key would also look for a folder. */
FILE *
haul_location_open_stdio(const char *name)
{
    haul_location_status status;
    haul_location *location;
    cursor *self;

    if (!haul_is_remote_name(name) &&
        !(haul_location_examine(name, &status) && status.kind == HAUL_LOCATION_FILE))
        return NULL;
    if ((location = haul_location_open(name)) == NULL)
        return NULL;
    self = haul_alloc(1, sizeof(*self));
    self->location = location;
    return haul_need(fopencookie(
        self, "r", (cookie_io_functions_t){.read = cursor_read, .close = cursor_close}));
}
