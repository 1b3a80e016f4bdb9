/*
 * archive.c: opens an archive of either format, and presents a member as a location.
 */
#include "cli/input/archive/archive.h"

#include "cli/common/arena.h"
#include "cli/input/archive/tar.h"
#include "cli/input/archive/zip.h"
#include "cli/input/input_error.h"

#include <stdlib.h>

typedef struct open_member
{
    haul_location location; /* first, so that a pointer to it leads here */
    haul_file_archive *archive;
    haul_member *member;
    haul_location *file;
    bool owns_file;

    /* For a packed member: the reader, and how much of the member it has given. */
    haul_library *library;
    uint64_t position;
} open_member;

/* ---- Members ---- */

/*
 * Reads a packed member in order, or from its start again.  Any other order, as a Parquet file or a
 * zip needs, has the member spooled, and this then returns 0.
 */
static ssize_t
read_packed(open_member *self, char *data, size_t size, uint64_t offset)
{
    haul_library *library = self->library;
    ssize_t count = -1;
    bool goes_on = library->reader != NULL && offset == self->position;

    if (library->error.kind == HAUL_ERROR_NONE && (goes_on || haul_zip_seek(library, self->member)))
    {
        if (goes_on || offset == 0)
            count = haul_library_read_member(library, data, size, self->member->size - offset);
        else if (haul_member_to_spool(self->archive, self->member, library))
            count = 0;
    }
    if (count >= 0)
        self->position = offset + (uint64_t) count;
    else if (library->error.kind == HAUL_ERROR_DATA)
        (void) haul_set_damage("%s", library->error.message);
    else
        haul_set_cause("%s", library->error.message);
    return count;
}

static ssize_t
member_read_at(haul_location *location, char *data, size_t size, uint64_t offset)
{
    open_member *self = (open_member *) location;
    const haul_member *member = self->member;
    ssize_t count;

    if (offset >= member->size || size == 0)
        return 0;
    size = haul_min(size, member->size - offset);
    if (member->place == HAUL_MEMBER_STORED)
        return haul_location_read_exactly(self->file, data, size, member->offset + offset)
                   ? (ssize_t) size
                   : -1;
    if (member->place == HAUL_MEMBER_PACKED && (count = read_packed(self, data, size, offset)) != 0)
        return count;
    return haul_byte_spool_read(self->archive->spool, data, size, member->offset + offset);
}

static void
member_close(haul_location *location)
{
    open_member *self = (open_member *) location;

    if (self->library != NULL)
        haul_library_close(self->library);
    if (self->owns_file)
        haul_location_close(self->file);
    free(self->library);
    free(self);
}

static const haul_location_routine member_routine = {.read_at = member_read_at,
                                                     .close = member_close};

haul_location *
haul_member_open(haul_file_archive *archive, haul_member *member, haul_location *file,
                 bool owns_file)
{
    open_member *self;

    if (member->kind != HAUL_LOCATION_FILE)
        haul_input_throw(archive->name, HAUL_ERROR_DATA, 0, "",
                         "the member \"%s\" is not a plain file", member->name);
    if (member->is_encrypted)
        haul_input_throw(archive->name, HAUL_ERROR_DATA, 0, "Unpack it first, with its password.",
                         "the member \"%s\" is encrypted", member->name);
    haul_zip_prepare(archive, member, file);

    self = haul_alloc(1, sizeof(*self));
    *self = (open_member){{&member_routine, {HAUL_LOCATION_FILE, member->size}, .descriptor = -1},
                          archive,
                          member,
                          file,
                          owns_file};
    self->location.has_ranges = true;
    if (member->place == HAUL_MEMBER_PACKED)
    {
        self->library = haul_alloc(1, sizeof(*self->library));
        self->library->file = file;
    }
    return &self->location;
}

/* ---- Archives ---- */

haul_file_archive *
haul_file_archive_open(haul_location *file, const char *name, haul_byte_spool *spool)
{
    bool is_zip = haul_is_zip(file, name);
    haul_file_archive *archive;

    if (!is_zip && !haul_is_tar(file, name))
        return NULL;
    archive = haul_alloc(1, sizeof(*archive));
    haul_resource_remember(archive, haul_file_archive_close);
    archive->name = haul_arena_format(&archive->arena, "%s", name);
    archive->is_zip = is_zip;
    haul_listing_begin(archive, file->status.size,
                       file->routine == &member_routine ? ((open_member *) file)->archive : NULL);
    archive->spool = spool != NULL ? spool : haul_byte_spool_create();
    archive->owns_spool = spool == NULL;
    (is_zip ? haul_zip_list : haul_tar_list)(archive, file);
    haul_listing_finish(archive);
    haul_resource_forget(archive);
    return archive;
}

void
haul_file_archive_close(void *self)
{
    haul_file_archive *archive = self;

    if (archive == NULL)
        return;
    haul_resource_forget(archive);
    if (archive->outermost != NULL)
        archive->outermost->room += archive->expanded;
    if (archive->owns_spool)
        haul_byte_spool_free(archive->spool);
    haul_arena_free(&archive->arena);
    free(archive->members);
    free(archive);
}
