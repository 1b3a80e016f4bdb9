/*
 * archive_location.c: the location routine for the names within archives.
 *
 * A listed archive holds no descriptor, and all share one spool, so a load may have thousands.  An
 * archive's file is opened again for each member that needs it, and must not have changed.
 */
#include "cli/input/archive/archive_location.h"

#include "cli/input/archive/archive.h"
#include "cli/input/file_name.h"
#include "cli/input/input_error.h"
#include "cli/input/storage.h"

#include <search.h>
#include <stdlib.h>

/* More than the bytes of any member's name in UTF-8. */
#define NAME_LENGTHS (4 * HAUL_MEMBER_NAME_BYTES)

/* What is known of a name that may be an archive's. */
typedef struct known_name
{
    const char *name;
    size_t length;
    haul_file_archive *archive;  /* or NULL if it is none */
    haul_location_status status; /* of the archive's file, when that was listed */
    bool is_local;
    uint64_t device; /* of its members, which no other file has */

    const struct known_name *outer; /* the archive that has this one as `member`, or NULL */
    haul_member *member;

    bool is_copied; /* it was a stream, and is now in the spool at copy_offset */
    uint64_t copy_offset;
} known_name;

static void *known_names; /* a tree for tsearch() */
static uint64_t last_device = UINT64_MAX;

static haul_byte_spool *
shared_spool(void)
{
    static haul_byte_spool *spool;

    return spool != NULL ? spool : (spool = haul_byte_spool_create());
}

/* ---- Opening ---- */

static haul_location *open_file(const known_name *known);

static haul_location *
open_member(const known_name *known, haul_member *member)
{
    haul_location *file = member->place != HAUL_MEMBER_SPOOLED ? open_file(known) : NULL;
    haul_location *location =
        haul_member_open(known->archive, member, file, /* owns_file = */ true);

    haul_resource_forget(file);
    return location;
}

/* Opens the file of what may be an archive, as a remembered resource; or throws. */
static haul_location *
open_file(const known_name *known)
{
    haul_location *file =
        known->outer != NULL ? open_member(known->outer, known->member)
        : known->is_copied
            ? haul_byte_spool_open(shared_spool(), known->copy_offset, known->status.size)
            : haul_storage_open(known->name);

    if (file == NULL)
        haul_throw_errno("could not open \"%s\"", known->name);
    haul_resource_remember(file, haul_location_close);
    if (known->archive != NULL && !haul_location_is_unchanged(&known->status, &file->status))
        haul_throw(HAUL_EXIT_REFUSED, "%s changed while it was being loaded", known->name);
    return file;
}

/* Copies a stream to the spool, since a zip's directory comes last.  Closes the stream. */
static void
copy_stream(known_name *known, haul_location *stream)
{
    haul_byte_spool *spool = shared_spool();
    char block[1 << 16];
    haul_error error = {0};
    ssize_t count;

    known->copy_offset = haul_byte_spool_size(spool);
    while ((count = stream->routine->read(stream, block, sizeof(block))) != 0)
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            haul_throw_errno("could not read \"%s\"", known->name);
        else if (count > 0 && !haul_byte_spool_append(spool, block, (size_t) count, &error))
            haul_input_throw_error(known->name, 0, &error);
    haul_location_close(stream);
    known->status.size = haul_byte_spool_size(spool) - known->copy_offset;
    known->is_copied = true;
}

/* Whether a zip is a document, such as a workbook, in Microsoft's or in the open format. */
static bool
is_document(const haul_file_archive *archive)
{
    return archive->is_zip && (haul_file_archive_find(archive, "[Content_Types].xml") != NULL ||
                               haul_file_archive_find(archive, "mimetype") != NULL ||
                               haul_file_archive_find(archive, "xl/workbook.xml") != NULL);
}

/* Lists a file or a stream, if it is an archive. */
static void
list_archive(known_name *known)
{
    haul_location *file = open_file(known);
    haul_file_archive *archive;

    if (file->status.kind == HAUL_LOCATION_STREAM)
    {
        copy_stream(known, file);
        file = open_file(known);
    }
    known->status = file->status;
    known->is_local = file->descriptor >= 0;
    known->device = --last_device;
    archive = haul_file_archive_open(file, known->name, shared_spool());
    haul_location_close(file);
    if (archive != NULL && is_document(archive))
        haul_file_archive_close(archive);
    else
        known->archive = archive;
}

/* ---- Names ---- */

static int
compare_known(const void *one, const void *other)
{
    const known_name *a = one, *b = other;

    return a->length != b->length ? (a->length < b->length ? -1 : 1)
                                  : memcmp(a->name, b->name, a->length);
}

static const known_name *
find_known(const char *name, size_t length)
{
    const known_name **found = tfind(&(known_name){name, length}, &known_names, compare_known);

    return found != NULL ? *found : NULL;
}

/* What follows the archive's own name in a name that leads into it, tidied; from malloc. */
static char *
name_within(const known_name *known, const char *name)
{
    char *rest = haul_string("%s", name + known->length);

    if (haul_tidy_member_name(rest))
        return rest;
    free(rest);
    return haul_string(".."); /* no member has this name */
}

static haul_member *
find_member(const known_name *known, const char *name)
{
    char *rest = name_within(known, name);
    haul_member *member = haul_file_archive_find(known->archive, rest);

    free(rest);
    return member;
}

/* Finds out whether the first `length` bytes of a name stand for an archive, and remembers that. */
static const known_name *
add_known(const char *name, size_t length, const known_name *outer)
{
    known_name *known = haul_alloc(1, sizeof(*known));
    haul_location_status status;

    *known = (known_name){haul_string("%.*s", (int) length, name), length, .outer = outer};
    if (outer != NULL)
        known->member = find_member(outer, known->name);
    if (outer != NULL
            ? known->member != NULL && known->member->kind == HAUL_LOCATION_FILE
            : haul_storage_examine(known->name, &status) && status.kind != HAUL_LOCATION_FOLDER)
        list_archive(known);
    (void) haul_need(tsearch(known, &known_names, compare_known));
    return known;
}

/* The innermost archive that a name leads into, or NULL. */
static const known_name *
innermost_archive(const char *name)
{
    const known_name *innermost = NULL;

    /* The name of a host or a bucket may end in .zip too. */
    const char *slash = strchr(haul_is_remote_name(name) ? strstr(name, "://") + 3 : name, '/');

    if (slash != NULL && haul_is_remote_name(name))
        slash = strchr(slash + 1, '/');
    for (; slash != NULL; slash = strchr(slash + 1, '/'))
    {
        size_t length = (size_t) (slash - name);
        const known_name *known = find_known(name, length);

        if (known == NULL && haul_has_archive_suffix(name, length))
            known = add_known(name, length, innermost);
        if (known != NULL && known->archive != NULL)
            innermost = known;
    }
    return innermost;
}

bool
haul_is_in_archive(const char *name)
{
    return innermost_archive(name) != NULL;
}

const char *
haul_outermost_archive(const char *name)
{
    const known_name *known = innermost_archive(name);

    while (known != NULL && known->outer != NULL)
        known = known->outer;
    return known != NULL ? known->name : NULL;
}

bool
haul_is_archive(const char *name)
{
    const known_name *known = find_known(name, strlen(name));

    if (known == NULL)
        known = add_known(name, strlen(name), innermost_archive(name));
    if (known->archive == NULL && known->is_copied)
        haul_input_throw(name, HAUL_ERROR_DATA, 0, "", "this is not a zip or tar archive");
    return known->archive != NULL;
}

bool
haul_names_archive(const char *name, size_t length)
{
    const known_name *known = find_known(name, length);

    return known != NULL && known->archive != NULL;
}

/* ---- The routine ---- */

/* The status of the member at that position, or of its folder whose name has that length. */
static haul_location_status
status_at(const known_name *known, size_t position, size_t length)
{
    const haul_member *member = length > 0 ? &known->archive->members[position] : NULL;
    haul_location_status status = {HAUL_LOCATION_FOLDER, 0, known->device,
                                   position * NAME_LENGTHS + length, known->status.modified};

    if (member != NULL && member->name[length] == '\0')
    {
        status.kind = member->kind;
        status.size = member->size;
    }
    return status;
}

static bool
archive_examine(const char *name, haul_location_status *status)
{
    const known_name *known = innermost_archive(name);
    const haul_file_archive *archive = known->archive;
    char *rest = name_within(known, name);
    size_t position = haul_file_archive_first_within(archive, rest);
    size_t length = strlen(rest);
    haul_location_status now;

    free(rest);
    errno = ENOENT;
    if (position == archive->count && length > 0)
        return false;
    *status = status_at(known, position, length);

    /* A member that is read in place changes with its archive.  A server's versions are pinned. */
    if (status->kind == HAUL_LOCATION_FILE && known->is_local &&
        archive->members[position].place != HAUL_MEMBER_SPOOLED &&
        haul_storage_examine(known->name, &now))
        status->modified = now.modified;
    return true;
}

static int
compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *) a, *(const char *const *) b);
}

static bool
archive_list(const char *folder, haul_strings *names)
{
    const known_name *known = innermost_archive(folder);
    const haul_file_archive *archive = known->archive;
    char *rest = name_within(known, folder);
    size_t skipped = strlen(rest), first = names->count;

    for (size_t i = haul_file_archive_first_within(archive, rest);
         i < archive->count && haul_member_is_within(&archive->members[i], rest); i++)
    {
        const char *below = archive->members[i].name + skipped;
        const char *last = names->count > first ? names->items[names->count - 1] : "";
        size_t length;

        below += *below == '/';
        length = strcspn(below, "/");
        if (length > 0 && (strlen(last) != length || memcmp(last, below, length) != 0))
            haul_strings_add(names, haul_string("%.*s", (int) length, below));
    }
    if (names->count > first)
        qsort(names->items + first, names->count - first, sizeof(char *), compare_strings);
    free(rest);
    return true;
}

static haul_location *
archive_open(const char *name)
{
    const known_name *known = innermost_archive(name);
    haul_member *member = find_member(known, name);
    haul_location *location;

    errno = ENOENT;
    if (member == NULL)
        return NULL;
    location = open_member(known, member);
    location->status =
        status_at(known, (size_t) (member - known->archive->members), strlen(member->name));
    return location;
}

const haul_location_routine haul_archive_routine = {archive_examine, archive_list, archive_open};
