/*
 * archive.c: reads the header and the table of contents.  The file may be damaged, so every count
 * in it is checked against the file's size before memory is taken for it.
 */
#include "cli/restore/archive.h"

#include "cli/common/flags.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The versions 1.N of the format that are read here, and those that have added a field. */
#define OLDEST_VERSION 13
#define VERSION_WITH_ACCESS_METHOD 14
#define VERSION_WITH_ALGORITHM 15
#define VERSION_WITH_RELKIND 16
#define NEWEST_VERSION 16

#define FORMAT_CUSTOM 1
#define OFFSET_IS_UNKNOWN 1
#define OFFSET_IS_SET 2
#define BLOCK_OF_LARGE_OBJECTS 3

typedef struct toc_reader
{
    haul_arena *arena;
    haul_archive *archive;
    FILE *file;
    int64_t file_bytes;
    size_t missing_offsets; /* pg_dump wrote to a pipe, and could not go back to fill them in */
} toc_reader;

void
haul_archive_throw_damaged(const haul_archive *archive, const char *how)
{
    haul_throw(HAUL_EXIT_DATA, "the archive %s is damaged: %s", archive->path, how);
}

static void
close_file(void *file)
{
    (void) fclose(file);
}

FILE *
haul_archive_open_file(const char *path)
{
    FILE *file = fopen(path, "re");

    if (file == NULL)
        haul_throw_errno("could not open %s", path);
    haul_resource_remember(file, close_file);
    return file;
}

char *
haul_archive_file_path(const haul_archive *archive, const char *name)
{
    static const char *const suffixes[] = {"", ".gz", ".lz4", ".zst"};

    if (strchr(name, '/') != NULL)
        haul_archive_throw_damaged(archive, "it names a file in another folder");
    for (size_t i = 0; i < haul_lengthof(suffixes); i++)
    {
        char *path = haul_string("%s/%s%s", archive->path, name, suffixes[i]);

        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return haul_string("%s/%s", archive->path, name);
}

void
haul_archive_read(const haul_archive *archive, FILE *file, void *data, size_t length)
{
    if (fread(data, 1, length, file) == length)
        return;
    if (ferror(file))
        haul_throw_errno("could not read %s", archive->path);
    haul_archive_throw_damaged(archive, "it ends too early");
}

int64_t
haul_archive_read_integer(const haul_archive *archive, FILE *file)
{
    char bytes[1 + sizeof(uint32_t)]; /* a sign, and a magnitude with its low byte first */
    uint32_t magnitude;

    haul_archive_read(archive, file, bytes, sizeof(bytes));
    memcpy(&magnitude, bytes + 1, sizeof(magnitude));
    return bytes[0] != 0 ? -(int64_t) magnitude : magnitude;
}

static int
read_byte(toc_reader *reader)
{
    unsigned char byte;

    haul_archive_read(reader->archive, reader->file, &byte, 1);
    return byte;
}

static int64_t
read_integer(toc_reader *reader)
{
    return haul_archive_read_integer(reader->archive, reader->file);
}

/* Reads a string, which may be NULL. */
static const char *
read_optional(toc_reader *reader)
{
    int64_t length = read_integer(reader);
    char *text;

    if (length < 0)
        return NULL;
    if (length > reader->file_bytes)
        haul_archive_throw_damaged(reader->archive, "it ends too early");
    text = haul_arena_array(reader->arena, (size_t) length + 1, 1);
    haul_archive_read(reader->archive, reader->file, text, (size_t) length);
    return text;
}

static const char *
read_text(toc_reader *reader)
{
    const char *text = read_optional(reader);

    return text != NULL ? text : "";
}

static void
read_header(toc_reader *reader)
{
    static const haul_compression algorithms[] = {HAUL_COMPRESSION_NONE, HAUL_COMPRESSION_GZIP,
                                                  HAUL_COMPRESSION_LZ4, HAUL_COMPRESSION_ZSTD};
    haul_archive *archive = reader->archive;
    struct
    {
        char magic[5];
        unsigned char major, minor, revision, integer_bytes, offset_bytes, format;
    } header;
    size_t algorithm;

    if (fread(&header, sizeof(header), 1, reader->file) != 1 ||
        memcmp(header.magic, "PGDMP", sizeof(header.magic)) != 0 ||
        (!archive->is_directory && header.format != FORMAT_CUSTOM))
        haul_throw(HAUL_EXIT_DATA,
                   "%s is not a custom or a directory archive of pg_dump's\nhint: Run a plain dump "
                   "with psql. Unpack a tar archive, and name its folder.",
                   archive->path);
    if (header.major != 1 || header.minor < OLDEST_VERSION || header.minor > NEWEST_VERSION ||
        header.integer_bytes != sizeof(uint32_t) || header.offset_bytes != sizeof(uint64_t))
        haul_throw(HAUL_EXIT_DATA,
                   "%s has version %d.%d of pg_dump's format, which pg_haul does not read\n"
                   "hint: Use pg_restore.",
                   archive->path, header.major, header.minor);
    archive->minor_version = header.minor;

    /* Older archives have only gzip's level. */
    algorithm = header.minor >= VERSION_WITH_ALGORITHM ? (size_t) read_byte(reader)
                                                       : read_integer(reader) != 0;
    if (algorithm >= haul_lengthof(algorithms))
        haul_archive_throw_damaged(archive, "its compression is unknown");
    archive->compression = algorithms[algorithm];

    /* The time has the seven fields of a struct tm.  The database and two versions follow. */
    archive->origin = "";
    for (int i = 0; i < 7; i++)
        archive->origin = haul_arena_format(reader->arena, "%s%" PRId64 " ", archive->origin,
                                            read_integer(reader));
    archive->origin = haul_arena_format(reader->arena, "%s%s", archive->origin, read_text(reader));
    read_text(reader);
    read_text(reader);
}

static void
read_needs(toc_reader *reader, haul_toc_entry *entry)
{
    haul_strings ids = {0};
    int *needs;

    for (const char *id; (id = read_optional(reader)) != NULL;)
        haul_strings_add(&ids, id);
    needs = haul_arena_array(reader->arena, ids.count, sizeof(int));
    for (size_t i = 0; i < ids.count; i++)
        needs[i] = (int) strtol(ids.items[i], NULL, 10);
    entry->needs = needs;
    entry->need_count = ids.count;
    free(ids.items);
}

/* Reads the end of an entry, which says where its data is. */
static void
read_place(toc_reader *reader, haul_toc_entry *entry)
{
    struct stat status;
    char *path;
    int state;

    if (reader->archive->is_directory)
    {
        entry->file = read_text(reader);
        if (!entry->has_data)
            return;

        /* A tar archive gives its list of large objects a name that no member has. */
        if (haul_toc_is(entry, "BLOBS"))
            entry->file = haul_arena_format(reader->arena, "blobs_%d.toc", entry->id);
        path = haul_archive_file_path(reader->archive, entry->file);
        entry->bytes = stat(path, &status) == 0 ? (uint64_t) status.st_size : 0;
        free(path);
        return;
    }
    state = read_byte(reader);
    haul_archive_read(reader->archive, reader->file, &entry->offset, sizeof(entry->offset));
    if (state != OFFSET_IS_SET)
        entry->offset = 0;
    reader->missing_offsets += entry->has_data && state == OFFSET_IS_UNKNOWN;
}

static void
read_entry(toc_reader *reader, haul_toc_entry *entry)
{
    int version = reader->archive->minor_version;
    const char *tablespace, *access_method;

    entry->id = (int) read_integer(reader);
    entry->has_data = read_integer(reader) != 0;
    read_text(reader); /* the OIDs of its catalog and of itself */
    read_text(reader);
    entry->name = read_text(reader);
    entry->kind = read_text(reader);
    entry->section = (haul_toc_section) read_integer(reader);
    entry->definition = read_text(reader);
    entry->drop = read_text(reader);
    entry->copy = read_text(reader);
    entry->schema = read_text(reader);
    tablespace = read_optional(reader);
    access_method = version >= VERSION_WITH_ACCESS_METHOD ? read_optional(reader) : NULL;
    entry->has_storage = tablespace != NULL || access_method != NULL;
    entry->tablespace = tablespace != NULL ? tablespace : "";
    entry->access_method = access_method != NULL ? access_method : "";
    if (version >= VERSION_WITH_RELKIND)
        read_integer(reader);
    entry->owner = read_text(reader);
    read_text(reader); /* whether it has OIDs */
    read_needs(reader, entry);
    read_place(reader, entry);
}

static int
compare_ids(const void *left, const void *right)
{
    int a = (*(haul_toc_entry *const *) left)->id;
    int b = (*(haul_toc_entry *const *) right)->id;

    return (a > b) - (a < b);
}

static int
compare_offsets(const void *left, const void *right)
{
    uint64_t a = (*(haul_toc_entry *const *) left)->offset;
    uint64_t b = (*(haul_toc_entry *const *) right)->offset;

    return (a > b) - (a < b);
}

haul_toc_entry *
haul_archive_find(const haul_archive *archive, int id)
{
    const haul_toc_entry *key = &(haul_toc_entry){.id = id};
    haul_toc_entry **found =
        bsearch(&key, archive->by_id, archive->entry_count, sizeof(key), compare_ids);

    return found != NULL ? *found : NULL;
}

bool
haul_toc_is(const haul_toc_entry *entry, const char *kinds)
{
    return haul_choice_position(kinds, entry->kind) > 0;
}

/* Passes over one stream of data: chunks that begin with their lengths, and then a zero. */
static void
skip_chunks(toc_reader *reader)
{
    for (int64_t length; (length = read_integer(reader)) != 0;)
        if (length < 0 || fseeko(reader->file, length, SEEK_CUR) != 0)
            haul_archive_throw_damaged(reader->archive, "a block has an impossible length");
}

/*
 * Finds each entry's data by walking over the blocks that follow the table of contents.  The last
 * block need not end the file: under the shell's >>, the table with the offsets lands after it.
 */
static void
find_offsets(toc_reader *reader)
{
    for (off_t at; reader->missing_offsets > 0 && (at = ftello(reader->file)) < reader->file_bytes;)
    {
        int type = read_byte(reader);
        haul_toc_entry *entry = haul_archive_find(reader->archive, (int) read_integer(reader));

        if (entry == NULL)
            haul_archive_throw_damaged(reader->archive, "a block belongs to no object");
        reader->missing_offsets -= entry->offset == 0;
        entry->offset = (uint64_t) at;
        if (type != BLOCK_OF_LARGE_OBJECTS)
            skip_chunks(reader);
        else
            while (read_integer(reader) != 0)
                skip_chunks(reader);
    }
}

/* Sets the sizes of a custom archive's data, each of which ends where the next begins. */
static void
measure_blocks(toc_reader *reader)
{
    size_t count = reader->archive->entry_count;
    haul_toc_entry **sorted = haul_arena_array(reader->arena, count, sizeof(*sorted));
    uint64_t end = (uint64_t) reader->file_bytes;

    memcpy(sorted, reader->archive->by_id, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), compare_offsets);
    for (size_t i = count; i-- > 0 && sorted[i]->offset > 0;)
    {
        if (sorted[i]->offset >= end)
            haul_archive_throw_damaged(reader->archive, "it ends too early");
        sorted[i]->bytes = end - sorted[i]->offset;
        end = sorted[i]->offset;
    }
}

/* Opens the file that holds the table of contents. */
static void
open_contents(toc_reader *reader)
{
    haul_archive *archive = reader->archive;
    struct stat status;

    if (stat(archive->path, &status) != 0)
        haul_throw_errno("could not open %s", archive->path);
    archive->is_directory = S_ISDIR(status.st_mode);
    if (!archive->is_directory && !S_ISREG(status.st_mode))
        haul_throw(HAUL_EXIT_USAGE,
                   "%s is neither a file nor a folder\nhint: An archive is read "
                   "in many places at once, so it cannot come from a pipe.",
                   archive->path);
    reader->file = haul_archive_open_file(
        archive->is_directory ? haul_arena_format(reader->arena, "%s/toc.dat", archive->path)
                              : archive->path);
    if (fstat(fileno(reader->file), &status) != 0)
        haul_throw_errno("could not read %s", archive->path);
    reader->file_bytes = status.st_size;
}

haul_archive *
haul_archive_open(haul_arena *arena, const char *path)
{
    haul_archive *archive = haul_arena_array(arena, 1, sizeof(*archive));
    toc_reader reader = {.arena = arena, .archive = archive};
    int64_t count;

    archive->path = path;
    open_contents(&reader);
    read_header(&reader);

    /* An entry has more than 50 bytes of lengths alone. */
    count = read_integer(&reader);
    if (count < 0 || count > reader.file_bytes / 50)
        haul_archive_throw_damaged(archive, "it ends too early");
    archive->entry_count = (size_t) count;
    archive->entries = haul_arena_array(arena, archive->entry_count, sizeof(haul_toc_entry));
    archive->by_id = haul_arena_array(arena, archive->entry_count, sizeof(haul_toc_entry *));
    for (size_t i = 0; i < archive->entry_count; i++)
        read_entry(&reader, archive->by_id[i] = &archive->entries[i]);
    qsort(archive->by_id, archive->entry_count, sizeof(haul_toc_entry *), compare_ids);

    find_offsets(&reader);
    if (!archive->is_directory)
        measure_blocks(&reader);
    haul_resource_release(reader.file);
    return archive;
}
