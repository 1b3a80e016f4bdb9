/*
 * folder.c: lists a folder of tables, takes the suffixes off its entries' names, and names their
 * files of rejects.
 */
#include "cli/commands/load/folder.h"

#include "cli/common/plugins.h"
#include "cli/common/table_file_name.h"
#include "cli/input/archive/archive_location.h"
#include "cli/input/file_name.h"
#include "cli/input/folder_listing.h"
#include "cli/input/location.h"
#include "cli/input/workbook/workbook.h"
#include "core/format/registry.h"
#include "core/io/suffix.h"

#include <stdlib.h>

/* These are usual for files of rows, although they name no format. */
static const char *const other_data_suffixes[] = {".dat",  ".tbl",     ".psv",
                                                  ".json", ".geojson", ".pgcopy"};

/*
 * The length of a path's last name without the suffixes of its format and its wrappings.  Any other
 * suffix stays, so that neither sales.orders nor sales.bak is taken for the table "sales".
 */
static size_t
stem_length(haul_arena *arena, const char *path)
{
    const char *name = basename(path);
    size_t length = haul_uncompressed_length(name, haul_names_archive(path, strlen(path))
                                                       ? haul_unarchived_length(name, strlen(name))
                                                       : strlen(name));
    const char *dot = memrchr(name, '.', length);
    const char *plain = haul_arena_text(arena, name, length);
    bool is_data = haul_format_of_name(plain) != NULL || haul_has_workbook_suffix(plain);

    for (size_t i = 0; i < haul_lengthof(other_data_suffixes); i++)
        is_data |= haul_has_suffix(name, length, other_data_suffixes[i]);
    return is_data && dot != NULL ? (size_t) (dot - name) : length;
}

static haul_file_search
search_for(haul_search_goal goal, haul_arena *arena, const haul_load_options *options,
           const char *path)
{
    haul_file_search search = {goal, options->file_options.recursive, .rejects = options->rejects,
                               .arena = arena};

    (void) haul_search_files(&search, path);
    return search;
}

/* Describes an entry.  A subfolder may be named like a file, as in orders.parquet/. */
static haul_folder_entry
read_entry(haul_arena *arena, const haul_load_options *options, const char *path)
{
    const char *name = basename(path);
    haul_file_search found = search_for(HAUL_SEARCH_TABLE_FILES, arena, options, path);
    haul_folder_entry entry = {path, haul_arena_text(arena, name, stem_length(arena, path)),
                               found.paths, found.places};

    if (entry.files.count == 0)
        haul_notice("\"%s\" has no file, so its table gets no rows", path);
    for (size_t i = 0; i < entry.files.count; i++)
    {
        haul_location_status status;

        if (!haul_location_examine(entry.files.items[i], &status))
            haul_throw_errno("could not open \"%s\"", entry.files.items[i]);
        entry.bytes += status.size;
    }
    return entry;
}

static void
add_entry(haul_table_folder *folder, haul_folder_entry entry)
{
    folder->entries = haul_resize(folder->entries, folder->count + 1, sizeof(entry));
    folder->entries[folder->count++] = entry;
}

/* Adds an entry, or one for each sheet if it is a workbook that has several or is the argument. */
static void
add_entry_or_sheets(haul_table_folder *folder, const haul_load_options *options,
                    haul_folder_entry entry)
{
    bool is_file = entry.files.count == 1 && strcmp(entry.files.items[0], entry.path) == 0;
    haul_strings sheets = is_file && options->file_options.sheet == NULL
                              ? haul_workbook_sheets(&folder->arena, entry.path)
                              : (haul_strings){0};

    folder->file_count += entry.files.count;
    if (sheets.count == 0 || (sheets.count == 1 && strcmp(entry.path, options->folder) != 0))
    {
        entry.sheet = sheets.count == 1 ? sheets.items[0] : NULL;
        add_entry(folder, entry);
        return;
    }
    folder->file_count += sheets.count - 1;
    for (size_t i = 0; i < sheets.count; i++)
    {
        haul_folder_entry part = entry;
        char *stem = haul_table_file_stem(NULL, sheets.items[i]);

        part.sheet = sheets.items[i];
        part.path = haul_arena_format(&folder->arena, "%s [%s]", entry.path, part.sheet);
        part.stem = haul_arena_format(&folder->arena, "%s", stem != NULL ? stem : "");
        free(stem);
        add_entry(folder, part);
    }
}

static void
release_folder(void *resource)
{
    haul_table_folder *folder = resource;

    haul_arena_free(&folder->arena);
    free(folder->entries);
    free(folder);
}

haul_table_folder *
haul_table_folder_read(const haul_load_options *options)
{
    haul_table_folder *folder = haul_alloc(1, sizeof(*folder));
    haul_strings paths;

    haul_resource_remember(folder, release_folder);
    paths = search_for(HAUL_SEARCH_TABLES, &folder->arena, options, options->folder).paths;
    for (size_t i = 0; i < paths.count; i++)
        add_entry_or_sheets(folder, options, read_entry(&folder->arena, options, paths.items[i]));
    if (folder->count == 0)
        haul_throw(HAUL_EXIT_REFUSED, "\"%s\" has no file to load", options->folder);
    return folder;
}

/* ---- Rejects ---- */

/* What tells one file from another, whatever their names. */
typedef struct file_identity
{
    uint64_t device, inode;
} file_identity;

static int
compare_identities(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(file_identity));
}

/* Zeros if there is no such file. */
static file_identity
identity_of(const char *path)
{
    haul_location_status status;

    return haul_location_examine(path, &status) ? (file_identity){status.device, status.inode}
                                                : (file_identity){0};
}

/*
 * Sets where an entry's rejects go.  Rejected rows keep a text format, and are otherwise saved as
 * CSV.  Inputs of different layouts make several files, which a subfolder keeps with their table.
 */
static void
name_rejects(haul_arena *arena, haul_folder_entry *entry, const char *folder)
{
    const char *path = entry->files.count > 0 ? entry->files.items[0] : "", *name = basename(path);
    size_t from = stem_length(arena, path), to = haul_uncompressed_length(name, strlen(name));
    const haul_format *format = haul_format_of_path(haul_plugin_folder(), name, to);
    bool keeps_suffix = haul_format_of_name(name) != NULL &&
                        (format == NULL || format->reader == NULL || format->reader->fetch == NULL);

    if (entry->files.count > 1)
        folder = entry->rejects_folder = haul_path_in(arena, folder, entry->stem);
    entry->rejects =
        haul_arena_format(arena, "%s%s", haul_path_in(arena, folder, entry->stem),
                          keeps_suffix ? haul_arena_text(arena, name + from, to - from) : ".csv");
}

/* The paths of the files that an entry's rejects could replace. */
static haul_strings
paths_at_risk(haul_arena *arena, const haul_folder_entry *entry)
{
    haul_strings paths = {0}, names = {0};

    haul_arena_push(arena, &paths, "%s", entry->rejects);
    haul_arena_push(arena, &paths, "%s" HAUL_REASONS_SUFFIX, entry->rejects);
    if (entry->rejects_folder != NULL)
        (void) haul_location_list(entry->rejects_folder, &names);
    for (size_t i = 0; i < names.count; i++)
    {
        haul_arena_push(arena, &paths, "%s",
                        haul_path_in(arena, entry->rejects_folder, names.items[i]));
        free((char *) names.items[i]);
    }
    free(names.items);
    return paths;
}

void
haul_table_folder_name_rejects(haul_table_folder *folder, const char *rejects_folder)
{
    haul_folder_entry *end = folder->entries + folder->count;
    file_identity *inputs = haul_arena_array(&folder->arena, folder->file_count, sizeof(*inputs));
    size_t count = 0;

    for (const haul_folder_entry *entry = folder->entries; entry < end; entry++)
        for (size_t i = 0; i < entry->files.count; i++)
            inputs[count++] = identity_of(entry->files.items[i]);
    qsort(inputs, count, sizeof(*inputs), compare_identities);
    for (haul_folder_entry *entry = folder->entries; entry < end; entry++)
    {
        haul_strings paths;

        name_rejects(&folder->arena, entry, rejects_folder);
        paths = paths_at_risk(&folder->arena, entry);
        for (size_t i = 0; i < paths.count; i++)
        {
            file_identity older = identity_of(paths.items[i]);

            if (bsearch(&older, inputs, count, sizeof(*inputs), compare_identities) != NULL)
                haul_throw_usage("\"%s\" cannot be both an input and a file for --rejects",
                                 paths.items[i]);
        }
    }
}
