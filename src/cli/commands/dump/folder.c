/*
 * folder.c: keeps a dump's files in a subfolder, and moves them up when all are complete.
 *
 * Renaming the whole folder into place would be one step, but a folder that exists may be a mount
 * point or a working directory, and has its own owner and rights.  So the subfolder is also the
 * mark of an incomplete dump: it is made before any file, and removed after the last has moved.
 * Only one dump can make it, and nothing that was in the folder before is ever replaced or removed.
 *
 * S3 cannot rename, so its files appear one by one, beside a mark that is an empty object.
 */
#include "cli/commands/dump/folder.h"

#include "cli/common/atomic_file.h"
#include "cli/common/interrupt.h"
#include "cli/common/table_file_name.h"
#include "cli/input/input_error.h"
#include "cli/input/location.h"
#include "cli/net/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEW_FOLDER_MODE 0777

/* How many descriptors nftw() may use. */
#define WALK_DESCRIPTORS 16

static _Noreturn void
throw_not_empty(const char *path)
{
    haul_throw(HAUL_EXIT_FAILED,
               "the folder \"%s\" is not empty\n"
               "hint: Name a new folder, so that the dump is not mixed with other files.",
               path);
}

/* Throws if the folder holds anything but the mark. */
static void
check_empty(const char *path)
{
    DIR *listing = opendir(path);
    const struct dirent *entry;
    int cause;

    if (listing == NULL)
        haul_throw_errno("could not open the folder \"%s\"", path);
    do
    {
        errno = 0;
        entry = readdir(listing);
    } while (entry != NULL &&
             (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
              strcmp(entry->d_name, HAUL_INCOMPLETE_DUMP) == 0));
    cause = errno;
    closedir(listing);
    errno = cause;
    if (cause != 0)
        haul_throw_errno("could not read the folder \"%s\"", path);
    if (entry != NULL)
        throw_not_empty(path);
}

/* Puts the mark under a prefix that no key has.  Opening the mark refuses any other URL. */
static void
open_in_s3(haul_dump_folder *folder)
{
    haul_strings names = {0};
    haul_atomic_file *mark = haul_output_open(folder->mark);

    haul_resource_remember(mark, haul_atomic_file_discard);
    if (haul_location_list(haul_arena_format(&folder->arena, "%s/", folder->path), &names))
    {
        if (names.count > 0)
            throw_not_empty(folder->path);
    }
    else if (errno != ENOENT)
        haul_throw_errno("could not read the folder \"%s\"", folder->path);
    folder->uploads = haul_need(fdopen(haul_scratch_file(), "w+"));
    haul_atomic_file_publish(mark);
    haul_resource_forget(mark);
}

static void
open_locally(haul_dump_folder *folder)
{
    if (mkdir(folder->path, NEW_FOLDER_MODE) == 0)
        haul_need(haul_interrupt_watch_file(folder->path));
    else if (errno != EEXIST)
        haul_throw_errno("could not create the folder \"%s\"", folder->path);

    check_empty(folder->path);
    if (mkdir(folder->mark, NEW_FOLDER_MODE) != 0)
    {
        if (errno != EEXIST)
            haul_throw_errno("could not write to the folder \"%s\"", folder->path);
        haul_throw(HAUL_EXIT_FAILED,
                   "the folder \"%s\" holds an incomplete dump\n"
                   "hint: Unless that dump is still running, remove \"%s\".",
                   folder->path, folder->mark);
    }
    haul_need(haul_interrupt_watch_tree(folder->mark));

    /* Another dump may have ended just before this one's mkdir(). */
    check_empty(folder->path);
}

void
haul_dump_folder_open(haul_dump_folder *folder, const char *path)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    *folder = (haul_dump_folder){0};
    folder->path = haul_arena_text(&folder->arena, path, length);
    folder->mark = haul_arena_format(&folder->arena, "%s/" HAUL_INCOMPLETE_DUMP, folder->path);
    if (haul_is_remote_name(path))
        open_in_s3(folder);
    else
        open_locally(folder);
}

/*
 * Returns the path at which an entry is to be created, from malloc.  S3 has no limit on each of a
 * key's names, but its files are meant to be copied to file systems too.
 */
static char *
path_for(const haul_dump_folder *folder, const char *name)
{
    const char *last = basename(name);

    if (strlen(last) > NAME_MAX)
        haul_throw(HAUL_EXIT_FAILED, "the file name \"%.*s\" is too long\nhint: %s",
                   (int) haul_clip(last, strlen(last), 2 * NAME_MAX), last,
                   strchr(last, '=') != NULL ? "Partition by a column with shorter values."
                                             : "Dump that table to a file of its own.");
    return haul_string("%s/%s", folder->uploads != NULL ? folder->path : folder->mark, name);
}

haul_atomic_file *
haul_dump_folder_add_file(haul_dump_folder *folder, const char *name)
{
    char *path = path_for(folder, name);
    haul_atomic_file *file;

    if (folder->uploads == NULL)
        file = haul_atomic_file_create(path);
    else if (fwrite(path, strlen(path) + 1, 1, folder->uploads) == 1 &&
             fflush(folder->uploads) == 0)
        file = haul_output_open(path);
    else
        haul_throw_errno("could not write a temporary file");
    free(path);
    return file;
}

/* A file system that ignores letter case may take two names for one, and that is an error. */
void
haul_dump_folder_add_subfolder(haul_dump_folder *folder, const char *name)
{
    char *path = path_for(folder, name);

    if (folder->uploads == NULL && mkdir(path, NEW_FOLDER_MODE) != 0)
        haul_throw_errno("could not create the folder \"%s\"", path);
    free(path);
}

/* Renames a file, unless that would replace another.  Not every file system has the flag. */
static bool
move_file(const char *from, const char *to)
{
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    if (access(to, F_OK) != 0)
        return rename(from, to) == 0;
    errno = EEXIST;
    return false;
}

/* nftw()'s callback, which syncs each subfolder of the mark.  Their files are synced already. */
static int
sync_subfolder(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    char inside[PATH_MAX + 1];

    if (kind == FTW_D && place->level > 0 && snprintf(inside, sizeof(inside), "%s/", path) > 0)
        haul_sync_name(inside);
    return 0;
}

/* Moves each entry of the mark up.  One that a listing missed would keep the mark from removal. */
static void
move_entries(const haul_dump_folder *folder)
{
    DIR *listing = opendir(folder->mark);
    const struct dirent *entry;

    if (listing == NULL)
        haul_throw_errno("could not open the folder \"%s\"", folder->mark);
    while ((entry = readdir(listing)) != NULL)
    {
        char *staged = haul_string("%s/%s", folder->mark, entry->d_name);
        char *final = haul_string("%s/%s", folder->path, entry->d_name);

        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
            !move_file(staged, final))
            haul_throw_errno("could not create \"%s\"", final);
        free(staged);
        free(final);
    }
    closedir(listing);
}

void
haul_dump_folder_publish(haul_dump_folder *folder)
{
    if (folder->uploads != NULL)
    {
        /* A removal that goes unanswered may have happened, so the files must stay. */
        (void) fclose(folder->uploads);
        folder->uploads = NULL;
        if (!haul_output_remove(folder->mark))
            haul_throw_errno("could not remove \"%s\"", folder->mark);
        return;
    }
    if (nftw(folder->mark, sync_subfolder, WALK_DESCRIPTORS, FTW_PHYS) != 0)
        haul_throw_errno("could not read the folder \"%s\"", folder->mark);

    /* From now on the mark must outlast any failure, and a crash. */
    haul_interrupt_forget(folder->mark);
    haul_interrupt_forget(folder->path);
    haul_sync_name(folder->mark);
    move_entries(folder);
    haul_sync_name(folder->mark);
    if (rmdir(folder->mark) != 0)
        haul_throw_errno("could not remove \"%s\"", folder->mark);
    haul_sync_name(folder->mark);
    haul_sync_name(folder->path);
}

void
haul_dump_folder_abandon(haul_dump_folder *folder)
{
    char *name = NULL;
    size_t size = 0;
    bool is_removed;

    if (folder->uploads == NULL)
        return;
    is_removed = fseek(folder->uploads, 0, SEEK_SET) == 0;
    while (is_removed && getdelim(&name, &size, '\0', folder->uploads) > 0)
        is_removed = haul_output_remove(name);
    if (!is_removed || ferror(folder->uploads) || !haul_output_remove(folder->mark))
        haul_warning("the incomplete dump in \"%s\" could not be removed: %s", folder->path,
                     haul_cause());
    free(name);
}
