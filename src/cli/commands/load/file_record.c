/*
 * file_record.c: names and hashes the files of a recorded load, and finds their older records.
 */
#include "cli/commands/load/file_record.h"

#include "cli/common/arena.h"
#include "cli/input/folder_listing.h"
#include "cli/input/workbook/workbook.h"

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
    hash_file(&file);
    if (sheet != NULL && (sheet = haul_workbook_sheet_key(arena, file.path, sheet)) != NULL)
        file.qualifier = haul_arena_format(arena, "%s [%s]", file.qualifier, sheet);
    file.name = haul_arena_format(arena, "%s%s", options->places[index].relative, file.qualifier);
    file.whole_name =
        haul_arena_format(arena, "%s%s", haul_whole_path(arena, file.path), file.qualifier);
    return file;
}

const char *
haul_file_record_array(haul_arena *arena, const haul_file_record *files, size_t count,
                       bool of_all_ends)
{
    haul_buffer text = {0};
    const char *array;

    for (const haul_file_record *file = files; file < files + count; file++)
    {
        haul_put_array_item(&text, file->name);
        for (const char *end = file->whole_name; of_all_ends && (end = strchr(end, '/')) != NULL;)
            haul_put_array_item(&text, ++end);
    }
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

static bool
suits(const stored_record *record, const haul_file_record *file)
{
    return record != NULL && strcmp(record->sha256, file->sha256) == 0;
}

/*
 * The free record whose name is the longest end of a file's path, and more than its name; or NULL.
 * One with another hash counts too, as that of a changed file, unless the file's own record suits.
 */
static stored_record *
find_under_longer_name(const stored_records *records, const haul_file_record *file)
{
    for (const char *end = file->whole_name;
         (end = strchr(end, '/')) != NULL && strlen(++end) > strlen(file->name);)
    {
        stored_record *record = find_stored(records, end);

        if (record != NULL && record->file == NULL &&
            (suits(record, file) || !suits(find_stored(records, file->name), file)))
            return record;
    }
    return NULL;
}

/* Whether a record is that of another file, which this load leaves out, below the same folder. */
static bool
has_own_file(haul_arena *arena, const stored_record *record, const haul_file_record *file)
{
    size_t suffix = strlen(file->qualifier);
    size_t folder = strlen(file->path) + suffix - strlen(file->name);
    haul_file_record other = {haul_arena_format(arena, "%.*s%.*s", (int) folder, file->path,
                                                (int) (strlen(record->name) - suffix),
                                                record->name)};

    if (!haul_location_examine(other.path, &other.status) ||
        other.status.kind != HAUL_LOCATION_FILE)
        return false;
    hash_file(&other);
    return suits(record, &other);
}

/*
 * The free record with the file's hash whose name is the longest end of the file's name; or NULL.
 * Warns of a record that may be the file's although it does not count.
 */
static stored_record *
find_under_shorter_name(haul_arena *arena, const stored_records *records,
                        const haul_file_record *file)
{
    const char *qualifier = file->name + strlen(file->name) - strlen(file->qualifier);
    const stored_record *doubtful = NULL;

    for (const char *end = file->name; (end = strchr(end, '/')) != NULL && end < qualifier;)
    {
        stored_record *record = find_stored(records, ++end);
        bool has_hash = suits(record, file);

        if (record == NULL)
            continue;
        if (record->file == NULL && has_own_file(arena, record, file))
            record->file = file; /* so that it is not read again for the next file */
        else if (record->file == NULL && has_hash)
            return record;
        else if (record->file == NULL || (record->is_adopted && has_hash))
            doubtful = record;
    }
    if (doubtful != NULL && doubtful->file != NULL)
        haul_warning("the record of \"%s\" suits both %s and %s, which have the same bytes\n"
                     "detail: The first is taken to be loaded, and the second to be new.",
                     doubtful->name, doubtful->file->path, file->path);
    else if (doubtful != NULL)
        haul_warning("%s is taken to be new, although a file \"%s\" was loaded with other bytes\n"
                     "detail: If that was this file before it changed, its rows are loaded again.\n"
                     "hint: If it was not, put its folder before its file_name in the history.",
                     file->path, doubtful->name);
    return NULL;
}

/* Reads the table's records whose names are ends of the files' paths. */
static stored_records
read_stored(haul_arena *arena, PGconn *connection, const char *history, const char *table,
            const haul_file_record *files, size_t count)
{
    PGresult *result =
        haul_query(connection,
                   haul_arena_format(arena,
                                     "SELECT file_name, sha256 FROM %s WHERE table_name = $1"
                                     " AND file_name = ANY ($2)",
                                     history),
                   2, table, haul_file_record_array(arena, files, count, /* of_all_ends = */ true));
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
        if ((record = find_under_longer_name(&records, file)) != NULL)
        {
            haul_notice("%s has a record under the name \"%s\"", file->path, record->name);
            record->file = file;
            file->name = record->name;
        }
    for (haul_file_record *file = files; file < files + count; file++)
        if (find_stored(&records, file->name) == NULL &&
            (record = find_under_shorter_name(arena, &records, file)) != NULL)
        {
            haul_notice("%s has a record under the name \"%s\"", file->path, record->name);
            record->file = file;
            record->is_adopted = true;
            PQclear(haul_query(connection, rename, 3, table, record->name, file->name));
        }
}
