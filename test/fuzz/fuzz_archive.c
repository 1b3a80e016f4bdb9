/*
 * fuzz_archive.c: lists an archive and reads its members.  Every name must be tidy and be found,
 * and a member that can be read must have the size that it was listed with.
 */
#include "fuzz.h"

#include "cli/input/archive/archive.h"

/* Larger members only take time. */
#define MOST_BYTES (1 << 20)

static void
read_member(haul_file_archive *archive, haul_member *member, haul_location *file)
{
    haul_location *open = haul_member_open(archive, member, file, /* owns_file = */ false);
    char block[1000];
    uint64_t offset = 0;
    ssize_t count;

    while ((count = open->routine->read_at(open, block, sizeof(block), offset)) > 0)
        offset += (uint64_t) count;
    FUZZ_CHECK(count < 0 || offset == member->size);
    haul_location_close(open);
}

static void
read_archive(void *file)
{
    haul_file_archive *archive = haul_file_archive_open(file, "input", /* spool = */ NULL);

    if (archive == NULL)
        return;
    haul_resource_remember(archive, haul_file_archive_close);
    for (haul_member *member = archive->members; member < archive->members + archive->count;
         member++)
    {
        char *name = haul_resource_keep(haul_string("%s", member->name));

        FUZZ_CHECK(haul_tidy_member_name(name) && strcmp(name, member->name) == 0);
        FUZZ_CHECK(haul_file_archive_find(archive, name) == member);
        haul_resource_release(name);
        if (member->kind == HAUL_LOCATION_FILE && member->size <= MOST_BYTES)
            read_member(archive, member, file);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    haul_byte_spool *spool = haul_byte_spool_create();
    haul_location *file = haul_byte_spool_open(spool, 0, size);
    haul_failure failure = {0};
    haul_error error;

    FUZZ_CHECK(haul_byte_spool_append(spool, (const char *) data, size, &error));
    FUZZ_CHECK(haul_try(read_archive, file, &failure) || failure.message[0] != '\0');
    haul_location_close(file);
    haul_byte_spool_free(spool);
    return 0;
}
