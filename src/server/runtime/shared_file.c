/*
 * shared_file.c: opens and closes a temporary file together with a duplicate of its descriptor.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "commands/tablespace.h"

#include "server/runtime/shared_file.h"

void
haul_shared_file_open(haul_shared_file *self)
{
    if (self->is_open)
        return;
    PrepareTempTablespaces();
    self->file = OpenTemporaryFile(/* interXact = */ false);
    self->descriptor = fcntl(FileGetRawDesc(self->file), F_DUPFD_CLOEXEC, 0);
    if (self->descriptor < 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open file \"%s\": %m", FilePathName(self->file)));
    ReserveExternalFD();
    self->is_open = true;
    self->length = 0;
}

void
haul_shared_file_close(haul_shared_file *self)
{
    if (!self->is_open)
        return;
    haul_shared_file_release(self);
    FileClose(self->file);
}

void
haul_shared_file_release(haul_shared_file *self)
{
    if (!self->is_open)
        return;
    close(self->descriptor);
    ReleaseExternalFD();
    self->is_open = false;
}
