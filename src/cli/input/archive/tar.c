/*
 * tar.c: lists a tar archive.
 *
 * gzip, zstd and lz4 are undone by the core, since libarchive does not compare gzip's checksum.
 * libarchive also takes the end of the input, or any block of zeros, for the end of the archive.
 * check_end() accepts only a block of zeros that nothing but zeros follows.
 */
#include "cli/input/archive/tar.h"

#include "cli/input/archive/xz.h"
#include "cli/input/file_name.h"
#include "cli/input/input_error.h"
#include "core/io/compress.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>

#define HEADER_BYTES 512
#define NAME_BYTES 100
#define CHECKSUM_AT 148
#define CHECKSUM_BYTES 8

/* One reading of a file from its start. */
typedef struct tar_input
{
    haul_source bytes; /* first, so that a pointer to it leads here */
    haul_location *file;
    uint64_t position;
    haul_source *decompressed; /* or NULL if the file is not compressed */
    haul_library library;
} tar_input;

static haul_read_result
bytes_read(haul_source *source, char *data, size_t size, bool wait, size_t *got, haul_error *error)
{
    tar_input *input = (tar_input *) source;

    *got = haul_min(size, input->file->status.size - input->position);
    if (!haul_location_read_exactly(input->file, data, *got, input->position))
    {
        haul_fail_with_cause(error, "could not read the file");
        return HAUL_READ_FAILED;
    }
    input->position += *got;
    return *got > 0 ? HAUL_READ_DATA : HAUL_READ_END;
}

static void
close_input(void *resource)
{
    tar_input *input = resource;

    haul_resource_forget(input);
    haul_library_close(&input->library);
    if (input->decompressed != NULL)
        input->decompressed->close(input->decompressed);
    free(input);
}

/* Makes a remembered input, whose library has the decompressed bytes to read but is not open. */
static tar_input *
open_input(haul_location *file, const char *name, bool own_thread)
{
    tar_input *input = haul_alloc(1, sizeof(*input));
    char start[HEADER_BYTES];
    size_t length = haul_min(sizeof(start), file->status.size);
    haul_compression compression;

    haul_resource_remember(input, close_input);
    input->bytes.read = bytes_read;
    input->file = file;
    if (!haul_location_read_exactly(file, start, length, 0))
        haul_throw_errno("could not read \"%s\"", name);
    if ((compression = haul_compression_of_content(start, length)) != HAUL_COMPRESSION_NONE)
        input->decompressed = haul_need(haul_decompress(&input->bytes, compression, own_thread));
    else if (haul_xz_unpacker.claims(NULL, start, length))
        input->decompressed = haul_xz_unpacker.open(NULL, &input->bytes, own_thread);
    else if (haul_bzip2_unpacker.claims(NULL, start, length))
        input->decompressed = haul_bzip2_unpacker.open(NULL, &input->bytes, own_thread);
    input->library.what = "tar archive";
    input->library.source = input->decompressed;
    input->library.file = input->decompressed == NULL ? file : NULL;
    return input;
}

/* Whether a header has its checksum right.  The oldest kind of tar has no other signature. */
static bool
is_header(const char *header)
{
    char digits[CHECKSUM_BYTES + 1] = "";
    long sum = 0;

    for (size_t i = 0; i < HEADER_BYTES; i++)
        sum += i - CHECKSUM_AT < CHECKSUM_BYTES ? ' ' : (unsigned char) header[i];
    memcpy(digits, header + CHECKSUM_AT, CHECKSUM_BYTES);
    return memchr(header, '\0', HEADER_BYTES) != NULL && strtol(digits, NULL, 8) == sum;
}

bool
haul_is_tar(haul_location *file, const char *name)
{
    tar_input *input = open_input(file, name, /* own_thread = */ false);
    char header[HEADER_BYTES];
    size_t length = 0;
    ssize_t count;

    while (length < HEADER_BYTES && (count = haul_library_fill(&input->library)) > 0)
    {
        size_t step = haul_min((size_t) count, HEADER_BYTES - length);

        memcpy(header + length, input->library.block, step);
        length += step;
    }
    if (input->library.error.kind == HAUL_ERROR_IO ||
        (input->library.error.hint[0] != '\0' && length == 0)) /* past a limit of the decoder */
        haul_input_throw_error(name, 0, &input->library.error);
    close_input(input);
    if (length == HEADER_BYTES && is_header(header))
        return true;
    if (!haul_has_archive_suffix(name, strlen(name)))
        return false;
    if (length == HEADER_BYTES && memcmp(header, (char[HEADER_BYTES]){0}, HEADER_BYTES) == 0)
        return true; /* it has no member */

    /* Text is loaded whatever its name.  The remains of an archive have a NUL, or are very short.
     */
    if (memchr(header, '\0', length) != NULL ||
        (length <= NAME_BYTES && memchr(header, '\n', length) == NULL))
        haul_input_throw(name, HAUL_ERROR_DATA, 0, "",
                         "the archive is damaged or cut short: it starts as no zip or tar does");
    return false;
}

/* Notes where a member's data is, and moves on past it. */
static bool
place_member(haul_file_archive *archive, haul_member *member, haul_library *library)
{
    if (library->file == NULL || archive_entry_sparse_count(library->entry) > 0)
        return haul_member_to_spool(archive, member, library);
    member->place = HAUL_MEMBER_STORED;
    member->offset = (uint64_t) archive_filter_bytes(library->reader, 0);
    if (archive_read_data_skip(library->reader) != ARCHIVE_OK)
        return haul_library_fail(library, NULL);
    return (uint64_t) archive_filter_bytes(library->reader, 0) - member->offset >= member->size ||
           haul_library_fail(library, "a member is nothing but a hole");
}

/* Reads on to the end of the input, where a compression also has its checksum. */
static void
check_end(haul_library *library)
{
    uint64_t end = (uint64_t) archive_read_header_position(library->reader);

    while (haul_library_fill(library) > 0)
        continue;
    if (library->position < end + HEADER_BYTES)
        haul_library_fail(library, "it lacks the mark of its end");
    else if (library->data_end > end)
        haul_library_fail(library, "data follows the mark of its end");
}

void
haul_tar_list(haul_file_archive *archive, haul_location *file)
{
    tar_input *input = open_input(file, archive->name, /* own_thread = */ true);
    haul_library *library = &input->library;

    library->most_bytes = archive->outermost->room + 1;
    if (haul_library_open(library, archive_read_support_format_tar, NULL))
        while (haul_library_next(library))
        {
            haul_member *member = haul_listing_add(archive, library, "ISO-8859-1");

            if (member->kind == HAUL_LOCATION_FILE && !place_member(archive, member, library))
                break;
        }
    if (library->error.kind == HAUL_ERROR_NONE)
        check_end(library);
    if (library->position > library->most_bytes)
        haul_listing_refuse_size(archive);
    if (library->error.kind != HAUL_ERROR_NONE)
        haul_input_throw_error(archive->name, 0, &library->error);
    close_input(input);
}
