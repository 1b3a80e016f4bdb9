/*
 * file_record.c: names and hashes the files of a recorded load, and finds their older records.
 */
#include "cli/commands/load/file_record.h"

#include "cli/common/arena.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#define READ_BYTES ((size_t) 256 << 10)

/* Reads a whole file, and sets its status and its hash in hexadecimal. */
static void
hash_file(haul_file_record *file)
{
    bool found = haul_location_examine(file->path, &file->status);
    haul_location *location;
    char *block = haul_resource_keep(haul_alloc(READ_BYTES, 1));
    EVP_MD_CTX *context = haul_need(EVP_MD_CTX_new());
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned int length = 0;
    bool sound = EVP_DigestInit_ex(context, EVP_sha256(), NULL) == 1;
    uint64_t offset = 0;
    ssize_t count;

    if (found && file->status.kind != HAUL_LOCATION_FILE)
        haul_throw_usage("--once, --commit-every and --resume need plain files, unlike \"%s\"",
                         file->path);
    if ((location = haul_location_open(file->path)) == NULL)
        haul_throw_errno("could not open \"%s\"", file->path);
    haul_resource_remember(location, haul_location_close);
    file->status = location->status;
    for (; (count = location->routine->read_at(location, block, READ_BYTES, offset)) > 0;
         offset += (uint64_t) count)
        sound = sound && EVP_DigestUpdate(context, block, (size_t) count) == 1;
    if (count < 0)
        haul_throw_errno("could not read \"%s\"", file->path);
    if (!sound || EVP_DigestFinal_ex(context, digest, &length) != 1)
        haul_throw(HAUL_EXIT_FAILED, "could not compute a SHA-256 hash");
    for (size_t i = 0; i < length; i++)
        (void) snprintf(file->sha256 + 2 * i, 3, "%02x", digest[i]);
    EVP_MD_CTX_free(context);
    haul_resource_release(location);
    haul_resource_release(block);
}

haul_file_record
haul_file_record_create(haul_arena *arena, const haul_load_options *options, size_t index)
{
    const char *sheet = options->file_options.sheet;
    haul_file_record file = {options->files.items[index]};

    file.qualifier = haul_query_digest(file.path);
    if (sheet != NULL)
        file.qualifier = haul_arena_format(arena, "%s [%s]", file.qualifier, sheet);
    file.name = haul_arena_format(arena, "%s%s", options->places[index].relative, file.qualifier);
    hash_file(&file);
    return file;
}

const char *
haul_file_record_array(haul_arena *arena, const haul_file_record *files, size_t count,
                       bool of_hashes)
{
    haul_buffer text = {0};
    const char *array;

    for (size_t i = 0; i < count; i++)
        haul_put_array_item(&text, of_hashes ? files[i].sha256 : files[i].name);
    array = haul_arena_format(arena, "%s", haul_array_text(&text));
    haul_buffer_free(&text);
    return array;
}

/* ---- Records under other names ---- */

typedef struct stored_record
{
    const char *name, *sha256;
    const haul_file_record *file; /* that it stands for, or NULL */
    bool is_adopted;
} stored_record;

typedef struct stored_records
{
    stored_record *items; /* by name */
    size_t count;
} stored_records;

static int
compare_stored(const void *a, const void *b)
{
    return strcmp(((const stored_record *) a)->name, ((const stored_record *) b)->name);
}

static stored_record *
find_stored(const stored_records *records, const char *name)
{
    return bsearch(&(stored_record){name}, records->items, records->count, sizeof(stored_record),
                   compare_stored);
}

/* The free record with the file's hash whose name is the longest end of its path; or NULL. */
static stored_record *
find_under_other_name(haul_arena *arena, const stored_records *records,
                      const haul_file_record *file)
{
    const char *whole = haul_arena_format(arena, "/%s%s", file->path, file->qualifier);

    for (const char *slash = whole; slash != NULL; slash = strchr(slash + 1, '/'))
    {
        stored_record *record = find_stored(records, slash + 1);

        if (record == NULL || strcmp(record->sha256, file->sha256) != 0)
            continue;
        if (record->file == NULL)
            return record;
        if (record->is_adopted)
            haul_warning("the record of \"%s\" suits both %s and %s, which have the same bytes\n"
                         "detail: The first is taken to be loaded, and the second to be new.",
                         record->name, record->file->path, file->path);
    }
    return NULL;
}

/* Reads the table's records that have the name or the hash of any of the files. */
static stored_records
read_stored(haul_arena *arena, PGconn *connection, const char *history, const char *table,
            const haul_file_record *files, size_t count)
{
    PGresult *result =
        haul_query(connection,
                   haul_arena_format(arena,
                                     "SELECT file_name, sha256 FROM %s WHERE table_name = $1"
                                     " AND (file_name = ANY ($2) OR sha256 = ANY ($3))",
                                     history),
                   3, table, haul_file_record_array(arena, files, count, /* of_hashes = */ false),
                   haul_file_record_array(arena, files, count, /* of_hashes = */ true));
    stored_records records = {.count = (size_t) PQntuples(result)};

    records.items = haul_arena_array(arena, records.count, sizeof(stored_record));
    for (int row = 0; row < PQntuples(result); row++)
        records.items[row] = (stored_record){haul_text_at(arena, result, row, 0),
                                             haul_text_at(arena, result, row, 1)};
    PQclear(result);
    qsort(records.items, records.count, sizeof(stored_record), compare_stored);
    return records;
}

void
haul_adopt_records(haul_arena *arena, PGconn *connection, const char *history, const char *table,
                   haul_file_record *files, size_t count)
{
    stored_records records = read_stored(arena, connection, history, table, files, count);
    const char *rename = haul_arena_format(
        arena, "UPDATE %s SET file_name = $3 WHERE table_name = $1 AND file_name = $2", history);
    stored_record *record;

    for (haul_file_record *file = files; file < files + count; file++)
        if ((record = find_stored(&records, file->name)) != NULL)
            record->file = file;
    for (haul_file_record *file = files; file < files + count; file++)
    {
        if (find_stored(&records, file->name) != NULL ||
            (record = find_under_other_name(arena, &records, file)) == NULL)
            continue;
        record->file = file;
        record->is_adopted = true;
        haul_notice("%s has a record under the name \"%s\"", file->path, record->name);
        if (strlen(record->name) > strlen(file->name))
            file->name = record->name;
        else
            PQclear(haul_query(connection, rename, 3, table, record->name, file->name));
    }
}
