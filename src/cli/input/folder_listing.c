/*
 * folder_listing.c: lists a folder, and knows the markers.
 *
 * Hadoop passes over every name that starts with an underscore.  People name data so too, as in
 * _2024.csv, so only the names that known programs write are markers here.
 */
#include "cli/input/folder_listing.h"

#include "cli/common/arena.h"
#include "cli/common/table_file_name.h"
#include "cli/input/location.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

/* Markers past this many are only counted: a job leaves a checksum beside each of its files. */
#define MOST_MARKERS_NAMED 10

/* How deep a marker's folder is searched for a file. */
#define MARKER_DEPTH 8

#define JOB_MARKER "marks the state of a job"
#define FILES_METADATA "describes the other files"
#define MAC_METADATA "holds the attributes of files from a Mac"
#define UNFINISHED "The job that writes this folder has not finished, so rows may be missing."
#define VERSIONED "The files of such a table may hold rows that it has since deleted or changed."

typedef struct marker
{
    const char *pattern; /* for fnmatch() */
    const char *what;    /* follows "which" */
    const char *hazard;  /* what it means for the load if it holds a file; or NULL */
    bool is_file;        /* so a folder of that name is data */
} marker;

static const marker markers[] = {
    {"_SUCCESS", JOB_MARKER, .is_file = true},
    {"_@(started|committed)_?(vacuum)+([0-9])", JOB_MARKER},
    {"_temporary", "is where a job keeps its unfinished files", UNFINISHED},
    {"_?(common_)metadata", FILES_METADATA, .is_file = true},
    {"_spark_metadata", FILES_METADATA},
    {"_delta_log", "is the log of a Delta Lake table", VERSIONED},
    {".hoodie", "is the log of a Hudi table", VERSIONED},
    {"@(*.*|_SUCCESS).crc", "is a checksum", .is_file = true},
    {HAUL_INCOMPLETE_DUMP, "marks a dump that is still running, or was cut short", UNFINISHED},
    {"*_$folder$", "stands for a folder"},
    {"__MACOSX", MAC_METADATA},
    {"._*", MAC_METADATA},
    {"~$*.xl@(s|t)?([xmb])", "shows that a workbook is open in Excel"},
};

const char *
haul_path_in(haul_arena *arena, const char *folder, const char *name)
{
    bool needs_slash = *folder != '\0' && folder[strlen(folder) - 1] != '/';

    return haul_arena_format(arena, "%s%s%s", folder, needs_slash ? "/" : "", name);
}

const char *
haul_whole_path(haul_arena *arena, const char *path)
{
    char *home = *path != '/' && !haul_is_remote_name(path) ? getcwd(NULL, 0) : NULL;
    char *whole = haul_arena_format(arena, "%s/%s", home != NULL ? home : "", path);
    char *to = whole;

    free(home);
    if (haul_is_remote_name(path))
        return whole;
    for (const char *from = whole; *from != '\0';)
        if (strncmp(from, "//", 2) == 0 || strncmp(from, "/./", 3) == 0)
            from = strchr(from + 1, '/');
        else
            *to++ = *from++;
    *to = '\0';
    return whole;
}

static haul_strings
list_names(haul_arena *arena, const char *folder)
{
    haul_strings listed = {0}, names = {0};

    if (!haul_location_list(folder, &listed))
        haul_throw_errno("could not list \"%s\"", folder);
    for (size_t i = 0; i < listed.count; i++)
    {
        haul_arena_push(arena, &names, "%s", listed.items[i]);
        free((char *) listed.items[i]);
    }
    free(listed.items);
    return names;
}

haul_strings
haul_list_folder(haul_arena *arena, const char *folder, bool takes_whole_files)
{
    const char *path = *folder != '\0' ? folder : ".";
    haul_strings names = list_names(arena, path);
    bool is_unfinished = false, has_whole_files = names.count > 1;

    for (size_t i = 0; i < names.count; i++)
    {
        is_unfinished |= strcmp(names.items[i], HAUL_INCOMPLETE_DUMP) == 0;
        has_whole_files &= fnmatch("@(part-*|*=*)", names.items[i], FNM_EXTMATCH) != 0;
    }
    if (is_unfinished && !(takes_whole_files && has_whole_files))
        haul_throw(HAUL_EXIT_REFUSED,
                   "\"%s\" holds a dump that is still running, or was cut short\n"
                   "hint: Let it finish, or dump again.",
                   path);
    return names;
}

static const marker *
find_marker(const char *path)
{
    const char *name = basename(path);
    haul_location_status status;

    /* The value of a KEY=VALUE folder may end as a marker does. */
    if (name[0] != '.' && strchr(name, '=') != NULL)
        return NULL;
    for (size_t i = 0; i < haul_lengthof(markers); i++)
        if (fnmatch(markers[i].pattern, name, FNM_EXTMATCH) == 0)
        {
            bool is_data = markers[i].is_file && name[0] != '.' &&
                           haul_location_examine(path, &status) &&
                           status.kind == HAUL_LOCATION_FOLDER;

            return is_data ? NULL : &markers[i];
        }
    return NULL;
}

bool
haul_is_passed_over(const char *path)
{
    return basename(path)[0] == '.' || find_marker(path) != NULL;
}

/* Whether a path may be, or hold, anything but empty folders. */
static bool
may_hold_data(haul_arena *arena, const char *path, int depth)
{
    haul_location_status status;
    haul_strings names;

    if (depth == 0 || !haul_location_examine(path, &status) || status.kind != HAUL_LOCATION_FOLDER)
        return true;
    names = list_names(arena, path);
    for (size_t i = 0; i < names.count; i++)
        if (may_hold_data(arena, haul_path_in(arena, path, names.items[i]), depth - 1))
            return true;
    return false;
}

void
haul_pass_over(haul_arena *arena, const char *path, size_t *marker_count)
{
    const marker *found = find_marker(path);

    /* Uploads under way are meant to have hidden names, so these are no cause for a warning. */
    if (found == NULL)
        haul_notice("passing over \"%s\", which is hidden", path);
    else if (found->hazard != NULL && may_hold_data(arena, path, MARKER_DEPTH))
        haul_warning("passing over \"%s\", which %s\ndetail: %s", path, found->what, found->hazard);
    else if (++*marker_count <= MOST_MARKERS_NAMED)
        haul_notice("passing over \"%s\", which %s", path, found->what);
}

void
haul_report_other_markers(size_t marker_count)
{
    if (marker_count > MOST_MARKERS_NAMED)
        haul_notice("passing over %zu more such markers", marker_count - MOST_MARKERS_NAMED);
}
