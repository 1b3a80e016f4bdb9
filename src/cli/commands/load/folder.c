/*
 * folder.c: lists a folder of tables, and takes the suffixes off its entries' names.
 */
#include "cli/commands/load/folder.h"

#include "cli/common/plugins.h"
#include "cli/common/table_file_name.h"
#include "cli/input/file_name.h"
#include "cli/input/location.h"
#include "core/format/registry.h"
#include "core/io/compress.h"
#include "core/io/suffix.h"

#include <stdlib.h>

#define REASONS_SUFFIX ".reasons"

/* The length of a name without the suffix of its compression. */
static size_t
uncompressed_length(const char *name)
{
    size_t length = strlen(name);

    (void) haul_compression_of_path(name, &length);
    return length;
}

/* The length of a file's name without the suffixes of its format and its compression. */
static size_t
stem_length(const char *name)
{
    size_t length = uncompressed_length(name);
    const char *dot = memrchr(name, '.', length);

    return dot != NULL ? (size_t) (dot - name) : length;
}

/* Whether a file holds the reasons for a file of rejects that lies beside it. */
static bool
is_file_of_reasons(haul_arena *arena, const char *path)
{
    size_t length = strlen(path);
    haul_location_status status;

    return haul_has_suffix(path, length, REASONS_SUFFIX) &&
           haul_location_examine(haul_arena_text(arena, path, length - strlen(REASONS_SUFFIX)),
                                 &status);
}

/* Adds a file or a subfolder.  A subfolder may be named like a file, as in orders.parquet/. */
static void
add_entry(haul_table_folder *folder, const char *path, bool is_folder)
{
    haul_folder_entry *entry = &folder->entries[folder->count++];
    const char *name = basename(path);
    bool has_suffix = !is_folder || haul_format_of_name(name) != NULL;
    haul_strings files = {0};
    haul_location_status status;

    entry->path = path;
    entry->stem =
        haul_arena_text(&folder->arena, name, has_suffix ? stem_length(name) : strlen(name));
    if (is_folder)
        haul_list_folder_files(&folder->arena, path, &(haul_strings){0}, &files);
    else
        haul_strings_add(&files, path);
    for (size_t i = 0; i < files.count; i++)
    {
        haul_arena_push(&folder->arena, &entry->files, "%s", files.items[i]);
        if (haul_location_examine(files.items[i], &status))
            entry->bytes += status.size;
    }
    free(files.items);
}

/* Adds the entry of that name, or says why it is passed over, or throws. */
static void
consider_entry(haul_table_folder *folder, const haul_load_options *options, const char *name)
{
    const char *slash = options->folder[strlen(options->folder) - 1] == '/' ? "" : "/";
    const char *path = haul_arena_format(&folder->arena, "%s%s%s", options->folder, slash, name);
    haul_location_status status;

    if (strcmp(name, HAUL_INCOMPLETE_DUMP) == 0)
        haul_throw(HAUL_EXIT_REFUSED,
                   "\"%s\" holds a dump that is still running, or was cut short\n"
                   "hint: Let it finish, or dump again.",
                   options->folder);
    if (name[0] == '.')
        haul_notice("passing over \"%s\", which is hidden", path);
    else if (!haul_location_examine(path, &status))
        haul_throw_errno("could not open \"%s\"", path);
    else if (options->rejects != NULL && haul_is_same_file(path, options->rejects))
        haul_throw_usage("\"%s\" cannot be both an input and the folder for --rejects", path);
    else if (status.kind == HAUL_LOCATION_STREAM)
        haul_throw(HAUL_EXIT_FAILED, "\"%s\" is neither a plain file nor a folder", path);
    else if (is_file_of_reasons(&folder->arena, path))
        haul_notice("passing over \"%s\", which holds the reasons for rejected rows", path);
    else
        add_entry(folder, path, status.kind == HAUL_LOCATION_FOLDER);
}

static void
release_folder(void *resource)
{
    haul_arena_free(&((haul_table_folder *) resource)->arena);
    free(resource);
}

haul_table_folder *
haul_table_folder_read(const haul_load_options *options)
{
    haul_table_folder *folder = haul_alloc(1, sizeof(*folder));
    haul_strings names = {0};

    haul_resource_remember(folder, release_folder);
    if (!haul_location_list(options->folder, &names))
        haul_throw_errno("could not list \"%s\"", options->folder);
    folder->entries = haul_arena_array(&folder->arena, names.count, sizeof(*folder->entries));
    for (size_t i = 0; i < names.count; i++)
    {
        consider_entry(folder, options, names.items[i]);
        free((char *) names.items[i]);
    }
    free(names.items);
    if (folder->count == 0)
        haul_throw(HAUL_EXIT_REFUSED, "\"%s\" has no file to load", options->folder);
    return folder;
}

/* Rejected rows keep their text format.  Those of any other format are saved as CSV. */
char *
haul_folder_entry_rejects(haul_arena *arena, const haul_folder_entry *entry,
                          const char *rejects_folder)
{
    const char *name = entry->files.count > 0 ? basename(entry->files.items[0]) : "";
    size_t from = stem_length(name), to = uncompressed_length(name);
    const haul_format *format = haul_format_of_path(haul_plugin_folder(), name, to);
    const char *slash = rejects_folder[strlen(rejects_folder) - 1] == '/' ? "" : "/";

    if (haul_format_of_name(name) == NULL ||
        (format != NULL && format->reader != NULL && format->reader->fetch != NULL))
        return haul_arena_format(arena, "%s%s%s.csv", rejects_folder, slash, entry->stem);
    return haul_arena_format(arena, "%s%s%s%.*s", rejects_folder, slash, entry->stem,
                             (int) (to - from), name + from);
}
