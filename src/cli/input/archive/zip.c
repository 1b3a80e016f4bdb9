/*
 * zip.c: lists a zip archive by its central directory, and finds a member's data.
 *
 * libarchive reaches a member only by reading the directory and all the headers before the member's
 * own.  That is done for each reading of a member whose size outweighs the cost.  Smaller ones are
 * spooled.
 */
#include "cli/input/archive/zip.h"

#include "cli/common/arena.h"
#include "cli/input/input_error.h"

#include <archive.h>
#include <stdio.h>
#include <stdlib.h>

/* A member is read in place if it has this many bytes for each header of the archive. */
#define BYTES_FOR_A_HEADER ((uint64_t) 4 << 20)

/* Small members are spooled one at a time until about this many headers have been read for that. */
#define MOST_HEADERS_FOR_SINGLES 256

/* libarchive keeps the whole directory in memory, at up to four times this size. */
#define MOST_DIRECTORY_MB 32

/* The record that ends a zip.  Zip64 puts a larger one before it, and then a locator of that. */
#define END_SIGNATURE "PK\5\6"
#define END_BYTES 22
#define END_COUNT_AT 10
#define END_DIRECTORY_SIZE_AT 12
#define END_DIRECTORY_OFFSET_AT 16
#define LOCATOR_SIGNATURE "PK\6\7"
#define LOCATOR_BYTES 20
#define END64_BYTES 56
#define END64_COUNT_AT 32
#define END64_DIRECTORY_SIZE_AT 40
#define END64_DIRECTORY_OFFSET_AT 48
#define SIGNATURE_BYTES 4

/* What the end of a zip says of its directory. */
typedef struct directory
{
    uint64_t count, size, offset;
} directory;

bool
haul_is_zip(haul_location *file, const char *name)
{
    char start[64];
    size_t length = haul_min(sizeof(start), file->status.size);

    if (!haul_location_read_exactly(file, start, length, 0))
        haul_throw_errno("could not read \"%s\"", name);

    /* Text, such as a file of rejects, may start with a signature too, but has no NUL. */
    return length > SIGNATURE_BYTES && memchr(start, '\0', length) != NULL &&
           (memcmp(start, "PK\3\4", SIGNATURE_BYTES) == 0 ||
            memcmp(start, END_SIGNATURE, SIGNATURE_BYTES) == 0);
}

static void
free_library(void *library)
{
    haul_library_close(library);
    free(library);
}

/* Makes a remembered library that is not open. */
static haul_library *
create_library(haul_location *file)
{
    haul_library *library = haul_alloc(1, sizeof(*library));

    haul_resource_remember(library, free_library);
    library->file = file;
    return library;
}

/* Throws the library's error, if it has one, and frees the library. */
static void
finish_library(haul_library *library, const char *name)
{
    if (library->error.kind != HAUL_ERROR_NONE)
        haul_input_throw_error(name, 0, &library->error);
    free_library(library);
}

static bool
open_library(haul_library *library)
{
    library->what = "zip archive";
    return haul_library_open(library, archive_read_support_format_zip_seekable, NULL);
}

/*
 * Reads the record at the end, and fails unless that is the archive's own.  libarchive would also
 * take that of a zip which is a member of a cut one, or which has been appended to another.
 */
static bool
read_end(haul_library *library, directory *found)
{
    uint64_t size = library->file->status.size;
    uint64_t start = library->position = size - haul_min(size, sizeof(library->block));

    for (ssize_t at = haul_library_fill(library) - END_BYTES; at >= 0; at--)
    {
        const char *end = library->block + at;

        if (memcmp(end, END_SIGNATURE, SIGNATURE_BYTES) != 0)
            continue;
        *found = (directory){haul_read32(end + END_COUNT_AT) & UINT16_MAX,
                             haul_read32(end + END_DIRECTORY_SIZE_AT),
                             haul_read32(end + END_DIRECTORY_OFFSET_AT)};
        if (at >= END64_BYTES + LOCATOR_BYTES &&
            memcmp(end - LOCATOR_BYTES, LOCATOR_SIGNATURE, SIGNATURE_BYTES) == 0)
        {
            end -= END64_BYTES + LOCATOR_BYTES;
            *found = (directory){haul_read64(end + END64_COUNT_AT),
                                 haul_read64(end + END64_DIRECTORY_SIZE_AT),
                                 haul_read64(end + END64_DIRECTORY_OFFSET_AT)};
        }
        return found->offset + found->size == start + (uint64_t) (end - library->block) ||
               haul_library_fail(library, "its directory is not where it should be");
    }
    return haul_library_fail(library, "it has no directory at its end");
}

/*
 * Fails if the current member could fill too large a dictionary.  libarchive neither limits nor
 * tells the size that LZMA and xz ask for, but they use no more of it than the member has bytes.
 */
static void
check_dictionary(haul_library *library, const haul_member *member)
{
    const char *method = archive_format_name(library->reader); /* as "ZIP 6.3 (lzma)" */

    if (member->size <= (uint64_t) HAUL_MOST_DICTIONARY_MB << 20 ||
        (strstr(method, "(lzma)") == NULL && strstr(method, "(xz)") == NULL))
        return;
    haul_fail(&library->error, HAUL_ERROR_DATA,
              "the member \"%s\" is compressed with LZMA or xz, and has more than %d MB",
              member->name, HAUL_MOST_DICTIONARY_MB);
    (void) snprintf(library->error.hint, sizeof(library->error.hint), "Unpack it first.");
}

void
haul_zip_list(haul_file_archive *archive, haul_location *file)
{
    haul_library *library = create_library(file);
    directory found = {0};

    library->what = "zip archive";
    if (read_end(library, &found) && found.size > (uint64_t) MOST_DIRECTORY_MB << 20)
        haul_fail(&library->error, HAUL_ERROR_DATA, "the zip's directory has more than %d MB",
                  MOST_DIRECTORY_MB);
    if (library->error.kind == HAUL_ERROR_NONE && found.size > 0 && open_library(library))
        while (haul_library_next(library))
        {
            haul_member *member = haul_listing_add(archive, library, "CP437");

            member->place = HAUL_MEMBER_PACKED;
            check_dictionary(library, member);
        }

    /* Of entries that have the same data, libarchive gives only one.  A count may overflow. */
    if (found.count != UINT16_MAX && (uint16_t) found.count != (uint16_t) archive->header_count)
        haul_library_fail(library, "its directory does not match its members");
    finish_library(library, archive->name);
}

/* Reads that many more headers. */
static bool
advance(haul_library *library, size_t headers)
{
    for (; headers > 0; headers--)
        if (!haul_library_next(library))
            return haul_library_fail(library, "a member has gone");
    return true;
}

bool
haul_zip_seek(haul_library *library, const haul_member *member)
{
    haul_library_close(library);
    return open_library(library) && advance(library, member->ordinal + 1);
}

static bool
wants_spooling(const haul_file_archive *archive, const haul_member *member)
{
    return member->kind == HAUL_LOCATION_FILE && member->place == HAUL_MEMBER_PACKED &&
           !member->is_encrypted && member->size < archive->header_count * BYTES_FOR_A_HEADER;
}

void
haul_zip_prepare(haul_file_archive *archive, haul_member *member, haul_location *file)
{
    haul_member **wanted; /* by ordinal */
    haul_library *library;
    size_t headers_read = 0;
    bool takes_all;

    if (!wants_spooling(archive, member))
        return;
    takes_all = archive->spooling_passes++ * archive->header_count > MOST_HEADERS_FOR_SINGLES;
    wanted = haul_resource_keep(haul_alloc(archive->header_count, sizeof(haul_member *)));
    wanted[member->ordinal] = member;
    for (size_t i = 0; takes_all && i < archive->count; i++)
        if (wants_spooling(archive, &archive->members[i]))
            wanted[archive->members[i].ordinal] = &archive->members[i];

    library = create_library(file);
    (void) open_library(library);
    for (size_t i = 0; i < archive->header_count && library->error.kind == HAUL_ERROR_NONE; i++)
        if (wanted[i] != NULL)
        {
            if (!advance(library, i + 1 - headers_read) ||
                !haul_member_to_spool(archive, wanted[i], library))
                haul_input_throw_error(
                    haul_arena_format(&archive->arena, "%s/%s", archive->name, wanted[i]->name), 0,
                    &library->error);
            headers_read = i + 1;
        }
    finish_library(library, archive->name);
    haul_resource_forget(wanted);
    free(wanted);
}
