/*
 * folder.c: keeps a dump's files in a subfolder, and moves them up when all are complete.
 *
 * Renaming the whole folder into place would be one step, but a folder that exists may be a mount
 * point or a working directory, and has its own owner and rights.  So the subfolder is also the
 * mark of an incomplete dump: it is made before any file, and removed after the last has moved.
 * Only one dump can make it, and nothing that was in the folder before is ever replaced or removed.
 */
#include "cli/commands/dump/folder.h"

#include "cli/common/atomic_file.h"
#include "cli/common/interrupt.h"
#include "cli/common/table_file_name.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEW_FOLDER_MODE 0777

/* Throws if the folder holds anything but the staging folder. */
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
        haul_throw(HAUL_EXIT_FAILED,
                   "the folder \"%s\" is not empty\n"
                   "hint: Name a new folder, so that the dump is not mixed with other files.",
                   path);
}

void
haul_dump_folder_open(haul_dump_folder *folder, const char *path)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    *folder = (haul_dump_folder){0};
    folder->path = haul_arena_text(&folder->arena, path, length);
    folder->staging = haul_arena_format(&folder->arena, "%s/" HAUL_INCOMPLETE_DUMP, folder->path);
    if (mkdir(folder->path, NEW_FOLDER_MODE) == 0)
        haul_need(haul_interrupt_watch_file(folder->path));
    else if (errno != EEXIST)
        haul_throw_errno("could not create the folder \"%s\"", folder->path);

    check_empty(folder->path);
    if (mkdir(folder->staging, NEW_FOLDER_MODE) != 0)
    {
        if (errno != EEXIST)
            haul_throw_errno("could not write to the folder \"%s\"", folder->path);
        haul_throw(HAUL_EXIT_FAILED,
                   "the folder \"%s\" holds an incomplete dump\n"
                   "hint: Unless that dump is still running, remove \"%s\".",
                   folder->path, folder->staging);
    }
    haul_need(haul_interrupt_watch_file(folder->staging));

    /* Another dump may have ended just before this one's mkdir(). */
    check_empty(folder->path);
}

const char *
haul_dump_folder_add(haul_dump_folder *folder, const char *name)
{
    const char *path;

    if (strlen(name) > NAME_MAX)
        haul_throw(HAUL_EXIT_FAILED,
                   "the file name \"%s\" is too long\nhint: Dump that table to a file of its own.",
                   name);
    haul_arena_push(&folder->arena, &folder->staged, "%s/%s", folder->staging, name);
    path = folder->staged.items[folder->staged.count - 1];
    haul_need(haul_interrupt_watch_file(path));
    return path;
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

void
haul_dump_folder_publish(haul_dump_folder *folder)
{
    /* From now on the mark must outlast any failure, and a crash. */
    haul_interrupt_forget(folder->staging);
    haul_interrupt_forget(folder->path);
    haul_sync_name(folder->staging);

    /* The newest watched file is the quickest to forget. */
    for (size_t i = folder->staged.count; i-- > 0;)
    {
        const char *staged = folder->staged.items[i];
        const char *final =
            haul_arena_format(&folder->arena, "%s/%s", folder->path, basename(staged));

        if (!move_file(staged, final))
            haul_throw_errno("could not create \"%s\"", final);
        haul_interrupt_forget(staged);
    }
    haul_sync_name(folder->staging);
    if (rmdir(folder->staging) != 0)
        haul_throw_errno("could not remove \"%s\"", folder->staging);
    haul_sync_name(folder->staging);
    haul_sync_name(folder->path);
}
