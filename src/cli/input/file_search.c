/*
 * file_search.c: walks folders and archives through the location interface.
 *
 *     haul_search_files()   a file is added, and anything else is walked
 *       walk_folder()       lists a folder
 *         visit_entry()     passes over an entry, adds it, or walks it in turn
 *
 * What a glob matches is treated as if it had been named, so a folder that it matches is loaded.
 * The hazard is data that is left out unnoticed.  Whatever is wanted but not taken therefore gets a
 * notice if it is known to hold no rows, and otherwise a warning or an error.
 */
#include "cli/input/file_search.h"

#include "cli/common/arena.h"
#include "cli/common/flags.h"
#include "cli/input/archive/archive_location.h"
#include "cli/input/file_name.h"
#include "cli/input/folder_listing.h"
#include "cli/input/glob.h"
#include "core/io/suffix.h"

#include <search.h>
#include <sys/stat.h>

/* Which of a folder's entries are wanted. */
typedef struct wanted
{
    haul_glob_state state; /* those that the glob matches from here on */
    bool all;
} wanted;

/* A folder on the way through a walk. */
typedef struct visit
{
    uint64_t device, inode; /* first, as they are the key of the tree */
    const char *path;
    wanted wants;
    wanted taken;       /* by earlier visits to the folder, under other paths */
    bool unwraps;       /* a lone subfolder stands for it, as most archives are made of one */
    struct visit *next; /* in the queue of links */
} visit;

/* The search for one argument. */
typedef struct walk
{
    haul_file_search *search;
    haul_glob glob;
    size_t offset; /* where the relative part of each path starts */
    size_t marker_count;
    void *visits; /* a tree for tsearch(), of the first visit to each local folder */
    visit *first_link, *last_link;
} walk;

static void walk_folder(walk *self, visit *folder);

/* ---- Names ---- */

static bool
is_local(const char *path)
{
    return !haul_is_remote_name(path) && !haul_is_in_archive(path);
}

/* Whether one of the arguments names that file or folder. */
static bool
is_argument(const haul_file_search *search, const char *path)
{
    for (size_t i = 0; search->arguments != NULL && i < search->arguments->count; i++)
        if (haul_is_same_file(path, search->arguments->items[i]))
            return true;
    return false;
}

/* Where the relative paths start, for the files below the first `offset` bytes of an argument. */
static size_t
relative_offset(const char *argument, size_t offset, bool takes_pairs)
{
    const char *archive = haul_outermost_archive(argument);

    if (archive != NULL)
        offset = haul_min(offset, (size_t) (basename(archive) - archive));
    while (takes_pairs && offset > 0)
    {
        const char *slash = memrchr(argument, '/', offset - 1);
        size_t start = slash != NULL ? (size_t) (slash + 1 - argument) : 0;

        if (!haul_is_hive_folder(argument, start, offset - 1))
            break;
        offset = start;
    }
    return offset;
}

/* ---- Taking files ---- */

static void
check_not_rejects(const haul_file_search *search, const char *path)
{
    if (search->rejects != NULL && haul_is_same_file(path, search->rejects))
        haul_throw_usage("\"%s\" cannot be both an input and the %s for --rejects", path,
                         search->goal == HAUL_SEARCH_FILES ? "file" : "folder");
}

/* Whether a walk may come upon files that the user did not have in mind one by one. */
static bool
is_sweeping(const walk *self)
{
    return self->search->recursive || self->glob.parts.count > 0;
}

static void
add_path(const walk *self, const char *path)
{
    haul_file_search *search = self->search;
    size_t count = search->paths.count;

    /* The places double whenever the paths do; see haul_arena_push(). */
    if ((count & (count - 1)) == 0)
    {
        haul_file_place *longer =
            haul_arena_array(search->arena, haul_max(2 * count, 1), sizeof(*longer));

        search->places =
            count > 0 ? memcpy(longer, search->places, count * sizeof(*longer)) : longer;
    }
    check_not_rejects(search, path);
    search->places[count] = haul_file_place_of(search->arena, path, self->offset);
    haul_arena_push(search->arena, &search->paths, "%s", path);
}

/* ---- Passing over ---- */

/* Whether a file holds the reasons for a file of rejects that lies beside it. */
static bool
is_file_of_reasons(haul_arena *arena, const char *path)
{
    size_t length = strlen(path);
    haul_location_status status;

    return haul_has_suffix(path, length, HAUL_REASONS_SUFFIX) &&
           haul_location_examine(haul_arena_text(arena, path, length - strlen(HAUL_REASONS_SUFFIX)),
                                 &status);
}

/* Whether an entry's name shows that it holds no rows to load.  If so, this says why. */
static bool
passes_over(walk *self, const char *path)
{
    haul_arena *arena = self->search->arena;

    if (haul_is_passed_over(path))
        haul_pass_over(arena, path, &self->marker_count);
    else if (self->search->goal != HAUL_SEARCH_FILES && is_file_of_reasons(arena, path))
        haul_notice("passing over \"%s\", which holds the reasons for rejected rows", path);
    else
        return false;
    return true;
}

/* Reports a wanted entry that is neither loaded nor walked. */
static void
leave_out(const haul_file_search *search, const char *path, haul_location_kind kind)
{
    bool is_folder = kind == HAUL_LOCATION_FOLDER;

    if (search->goal != HAUL_SEARCH_FILES && is_folder)
        haul_throw(
            HAUL_EXIT_FAILED,
            "\"%s\" is a folder within a table's folder\n"
            "hint: Pass --recursive, or put all the files of a table directly in its folder.",
            path);
    if (search->goal != HAUL_SEARCH_FILES)
        haul_throw(HAUL_EXIT_FAILED, "\"%s\" is neither a plain file nor a folder", path);
    if (!is_argument(search, path))
        haul_warning("passing over \"%s\", which is %s\nhint: %s", path,
                     is_folder ? "a folder within a folder" : "not a plain file",
                     is_folder        ? "Name it to load it too, or pass --recursive."
                     : is_local(path) ? "Name it to load it too."
                                      : "The symbolic links of an archive are not followed.");
}

/* ---- Links ---- */

static int
compare_visits(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(visit, path));
}

static void
keep_visit(void *in_arena)
{
}

/*
 * Whether all that is wanted of a folder has been taken under another path, as in a loop of links.
 * If so, this says that.  If not, it sets what has been taken.
 */
static bool
is_repeat(walk *self, visit *folder)
{
    visit *first;

    if (!is_local(folder->path))
        return false;
    first = *(visit **) haul_need(tsearch(folder, &self->visits, compare_visits));
    if (first == folder)
        return false;
    folder->taken =
        (wanted){first->wants.state | first->taken.state, first->wants.all || first->taken.all};
    first->taken =
        (wanted){folder->taken.state | folder->wants.state, folder->taken.all || folder->wants.all};
    if (first->taken.state != folder->taken.state || first->taken.all != folder->taken.all)
        return false;
    haul_warning("passing over \"%s\", which is the same folder as \"%s\"", folder->path,
                 *first->path != '\0' ? first->path : ".");
    return true;
}

static visit *
create_visit(walk *self, const char *path, const haul_location_status *status, wanted wants)
{
    visit *folder = haul_arena_array(self->search->arena, 1, sizeof(*folder));

    *folder = (visit){status->device, status->inode, path, wants};
    return folder;
}

/*
 * Walks a subfolder, or queues it if it is a link.  Links come last so that a folder is known by
 * its own name, which the load history records and which may be a KEY=VALUE.
 */
static void
enter_folder(walk *self, visit *folder)
{
    struct stat status;

    if (!is_local(folder->path) || lstat(folder->path, &status) != 0 || !S_ISLNK(status.st_mode))
        walk_folder(self, folder);
    else if (self->last_link != NULL)
        self->last_link = self->last_link->next = folder;
    else
        self->first_link = self->last_link = folder;
}

/* ---- Walking ---- */

/* Whether an entry of a folder is an archive.  Only its suffix is cause to look into it. */
static bool
is_archive_entry(const char *path, const haul_location_status *status)
{
    return status->kind == HAUL_LOCATION_FILE && haul_has_archive_suffix(path, strlen(path)) &&
           haul_is_archive(path);
}

static void
walk_archive(walk *self, const char *path, wanted wants)
{
    check_not_rejects(self->search, path);
    walk_folder(self, &(visit){.path = haul_path_in(self->search->arena, path, ""),
                               .wants = wants,
                               .unwraps = wants.state == 0});
}

/* Which entries are wanted of a subfolder. */
static wanted
wanted_below(const haul_file_search *search, const visit *folder, const char *name,
             haul_glob_step step)
{
    /* A table's folder may be as a dump with --partition-by writes it. */
    bool descends = search->recursive || folder->unwraps ||
                    (search->goal == HAUL_SEARCH_TABLE_FILES && strchr(name + 1, '=') != NULL);

    return (wanted){step.within, step.is_match || (folder->wants.all && descends)};
}

static void
visit_entry(walk *self, const visit *folder, const char *name)
{
    haul_file_search *search = self->search;
    haul_glob_step step = haul_glob_match(&self->glob, folder->wants.state, name);
    wanted below = wanted_below(search, folder, name, step);
    bool is_wanted = (folder->wants.all || step.is_match) && !folder->taken.all &&
                     !haul_glob_match(&self->glob, folder->taken.state, name).is_match;
    bool is_asked_for = step.is_spelled_out && (name[0] == '.' || !step.is_match);
    haul_location_status status;
    const char *path;

    if (!is_wanted && !below.all && below.state == 0)
        return;
    path = haul_path_in(search->arena, folder->path, name);
    if (!is_asked_for && passes_over(self, path))
        return;
    if (!haul_location_examine(path, &status))
    {
        if (is_wanted || errno != ENOENT)
            haul_throw_errno("could not open \"%s\"", path);
    }
    else if (search->goal == HAUL_SEARCH_TABLES && is_wanted && !folder->unwraps)
        add_path(self, path);
    else if (status.kind == HAUL_LOCATION_FOLDER && (below.all || below.state != 0))
    {
        visit *subfolder = create_visit(self, path, &status, below);

        subfolder->unwraps = folder->unwraps;
        enter_folder(self, subfolder);
    }
    else if ((is_wanted || (step.is_named && !step.is_match)) && is_archive_entry(path, &status))
        walk_archive(self, path, (wanted){step.within, is_wanted});
    else if (is_wanted && status.kind == HAUL_LOCATION_FILE)
        add_path(self, path);
    else if (is_wanted)
        leave_out(search, path, status.kind);
}

/* Whether a folder has nothing to load but one subfolder. */
static bool
is_mere_wrapping(haul_arena *arena, const char *folder, const haul_strings *names)
{
    const char *only = NULL;
    haul_location_status status;

    for (size_t i = 0; i < names->count; i++)
        if (!haul_is_passed_over(haul_path_in(arena, folder, names->items[i])))
        {
            if (only != NULL)
                return false;
            only = names->items[i];
        }
    return only != NULL && haul_location_examine(haul_path_in(arena, folder, only), &status) &&
           status.kind == HAUL_LOCATION_FOLDER;
}

static void
walk_folder(walk *self, visit *folder)
{
    haul_strings names;

    if (is_repeat(self, folder))
        return;
    if (self->search->goal != HAUL_SEARCH_FILES)
        check_not_rejects(self->search, folder->path);
    names = haul_list_folder(self->search->arena, folder->path,
                             self->search->goal == HAUL_SEARCH_FILES && !is_sweeping(self));
    folder->unwraps =
        folder->unwraps && is_mere_wrapping(self->search->arena, folder->path, &names);
    for (size_t i = 0; i < names.count; i++)
        visit_entry(self, folder, names.items[i]);
}

/* Walks the folder in which a search starts, and then the links that have been met. */
static void
walk_tree(walk *self, const char *path, const haul_location_status *status, wanted wants)
{
    walk_folder(self, create_visit(self, path, status, wants));
    for (visit *link = self->first_link; link != NULL; link = link->next)
        walk_folder(self, link);
}

/* ---- Arguments ---- */

/* Whether a named file is an archive.  Its content decides, unless its suffix names a format. */
static bool
is_archive_argument(const char *path, const haul_location_status *status)
{
    bool has_suffix = haul_has_archive_suffix(path, strlen(path));

    return (has_suffix || (status->kind == HAUL_LOCATION_FILE &&
                           haul_format_of_name(path) == NULL && !haul_has_workbook_suffix(path))) &&
           haul_is_archive(path);
}

static void
walk_named_folder(walk *self, const char *path, const haul_location_status *status)
{
    haul_file_search *search = self->search;

    self->offset = relative_offset(path, strlen(haul_path_in(search->arena, path, "")),
                                   search->recursive && search->goal == HAUL_SEARCH_FILES);
    walk_tree(self, path, status, (wanted){.all = true});
}

/* Walks the matches of an argument that names nothing, or throws if it is no glob.  Uses errno. */
static void
walk_glob(walk *self, const char *argument)
{
    haul_file_search *search = self->search;
    const char *cause = haul_arena_format(search->arena, "%s", haul_cause());
    size_t offset = haul_glob_offset(search->arena, argument), before = search->paths.count;
    const char *folder = offset != SIZE_MAX ? haul_arena_text(search->arena, argument, offset) : "";
    haul_location_status status;

    /*
     * psql takes a connection string in this place.  The message does not quote the argument, which
     * may hold a password.
     */
    if (!haul_is_remote_name(argument) &&
        (strstr(argument, "://") != NULL || strstr(argument, "password=") != NULL))
        haul_throw_usage("an argument is an address, not a file; name the database with -d, or a "
                         "file with http://, https:// or s3://");
    if (offset == SIZE_MAX || (haul_is_http_name(argument) && !haul_is_in_archive(folder)))
        haul_throw(HAUL_EXIT_FAILED, "could not open \"%s\": %s", argument, cause);
    if (!haul_location_examine(offset > 0 ? folder : ".", &status))
        haul_throw_errno("could not open \"%s\"", folder);

    self->glob = haul_glob_parse(search->arena, argument + offset);
    self->offset = relative_offset(argument, offset, search->goal == HAUL_SEARCH_FILES);
    walk_tree(self, folder, &status, (wanted){HAUL_GLOB_START});
    if (search->paths.count == before && !search->may_match_nothing)
        haul_throw(HAUL_EXIT_FAILED, "no file matches \"%s\"", argument);
    if (search->paths.count == before)
        haul_notice("no file matches \"%s\"", argument);
}

/* Adds a file, or the files of an archive. */
static void
take_named_file(walk *self, const char *path, const haul_location_status *status)
{
    haul_file_search *search = self->search;
    size_t before = search->paths.count;

    self->offset = relative_offset(path, (size_t) (basename(path) - path),
                                   search->recursive && search->goal == HAUL_SEARCH_FILES);
    if (strcmp(path, "-") != 0 && is_archive_argument(path, status))
    {
        walk_archive(self, path, (wanted){.all = true});
        if (search->paths.count == before && search->goal == HAUL_SEARCH_FILES)
            haul_warning("\"%s\" has no file to load", path);
    }
    else if (search->goal == HAUL_SEARCH_TABLES && !haul_has_workbook_suffix(path))
        haul_throw_usage("--tables takes a folder, and \"%s\" is not one", path);
    else if (search->goal == HAUL_SEARCH_TABLE_FILES && status->kind != HAUL_LOCATION_FILE)
        leave_out(search, path, status->kind);
    else
        add_path(self, path);
}

bool
haul_search_files(haul_file_search *search, const char *argument)
{
    walk self = {search};
    haul_location_status status = {0};
    const char *archive = haul_outermost_archive(argument);
    bool found = strcmp(argument, "-") == 0 || haul_location_examine(argument, &status);

    if (!found)
        walk_glob(&self, argument);
    else if (status.kind == HAUL_LOCATION_FOLDER)
        walk_named_folder(&self, argument, &status);
    else
        take_named_file(&self, argument, &status);
    if (archive != NULL)
        check_not_rejects(search, archive);
    haul_report_other_markers(self.marker_count);
    tdestroy(self.visits, keep_visit);
    search->has_swept |= is_sweeping(&self);
    return found && status.kind != HAUL_LOCATION_FOLDER;
}
