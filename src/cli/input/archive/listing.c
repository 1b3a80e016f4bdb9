/*
 * listing.c: collects an archive's members under the limits that docs/folders.md states.
 *
 * The limits are applied to the sizes that the headers declare, so an archive is refused before its
 * data is read.  The readers then hold each member to its declared size.
 */
#include "cli/input/archive/listing.h"

#include "cli/common/arena.h"
#include "cli/input/input_error.h"
#include "support/utf8.h"

#include <archive_entry.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

#define MOST_MEMBERS 200000
#define MOST_DEPTH 3
#define MOST_BYTES ((uint64_t) 1 << 40)

/*
 * An archive may expand to FREE_BYTES, or to MOST_RATIO times its size if that is more.  Deflate
 * passes that ratio only for a few bytes that repeat throughout.
 */
#define FREE_BYTES ((uint64_t) 1 << 30)
#define MOST_RATIO 1000

#define UNPACK_HINT "If you trust it, unpack it and load the files."

#define refuse(archive, hint, ...)                                                                 \
    haul_input_throw((archive)->name, HAUL_ERROR_DATA, 0, hint, __VA_ARGS__)

/* ---- Names ---- */

/* As strcmp(), but "/" comes before any other byte, so that a folder's members lie together. */
static int
compare_names(const char *a, const char *b)
{
    for (; *a != '\0' && *a == *b; a++)
        b++;
    if (*a == '\0' || *b == '\0' || (*a != '/' && *b != '/'))
        return (unsigned char) *a - (unsigned char) *b;
    return *a == '/' ? -1 : 1;
}

static int
compare_members(const void *a, const void *b)
{
    return compare_names(((const haul_member *) a)->name, ((const haul_member *) b)->name);
}

bool
haul_member_is_within(const haul_member *member, const char *name)
{
    size_t length = strlen(name);

    return strncmp(member->name, name, length) == 0 &&
           (length == 0 || member->name[length] == '\0' || member->name[length] == '/');
}

size_t
haul_file_archive_first_within(const haul_file_archive *archive, const char *name)
{
    size_t low = 0;

    for (size_t high = archive->count; low < high;)
    {
        size_t middle = low + (high - low) / 2;

        if (compare_names(archive->members[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < archive->count && haul_member_is_within(&archive->members[low], name)
               ? low
               : archive->count;
}

haul_member *
haul_file_archive_find(const haul_file_archive *archive, const char *name)
{
    size_t at = haul_file_archive_first_within(archive, name);

    return at < archive->count && strcmp(archive->members[at].name, name) == 0
               ? &archive->members[at]
               : NULL;
}

bool
haul_tidy_member_name(char *name)
{
    char *to = name;

    for (const char *part = name; *(part += strspn(part, "/")) != '\0';)
    {
        size_t length = strcspn(part, "/");

        if (length == 2 && memcmp(part, "..", 2) == 0)
            return false;
        if (length > 1 || *part != '.')
        {
            if (to > name)
                *to++ = '/';
            to = (char *) memmove(to, part, length) + length;
        }
        part += length;
    }
    *to = '\0';
    return true;
}

static bool
is_utf8(const char *text)
{
    size_t step;

    while ((step = haul_utf8_character_length(text, SIZE_MAX)) > 0)
        text += step;
    return *text == '\0';
}

/* A copy of a name in UTF-8, or NULL if the name is neither in that nor in the other encoding. */
static char *
in_utf8(haul_arena *arena, const char *name, const char *encoding)
{
    size_t length = strlen(name), room = 3 * length;
    char *copy, *to;
    iconv_t converter;

    if (is_utf8(name))
        return haul_arena_text(arena, name, length);
    copy = to = haul_arena_array(arena, room + 1, 1);
    if ((intptr_t) (converter = iconv_open("UTF-8", encoding)) == -1)
        return NULL;
    (void) iconv(converter, (char **) &name, &length, &to, &room);
    (void) iconv_close(converter);
    return length == 0 ? copy : NULL;
}

static const char *
member_name(haul_file_archive *archive, const char *stored, const char *encoding)
{
    char *name;

    if (stored != NULL && strlen(stored) > HAUL_MEMBER_NAME_BYTES)
        refuse(archive, UNPACK_HINT, "a member's name has more than %d bytes",
               HAUL_MEMBER_NAME_BYTES);
    if (stored == NULL || (name = in_utf8(&archive->arena, stored, encoding)) == NULL)
        refuse(archive, UNPACK_HINT, "a member's name is missing, or not valid in its encoding");
    if (!haul_tidy_member_name(name))
        refuse(archive, UNPACK_HINT, "the member \"%s\" has \"..\" in its name", stored);
    return name;
}

/* ---- The list ---- */

void
haul_listing_begin(haul_file_archive *archive, uint64_t size, haul_file_archive *outer)
{
    archive->outermost = outer != NULL ? outer->outermost : archive;
    archive->depth = outer != NULL ? outer->depth + 1 : 1;
    archive->room =
        size > MOST_BYTES / MOST_RATIO ? MOST_BYTES : haul_max(FREE_BYTES, size * MOST_RATIO);
    if (archive->depth > MOST_DEPTH)
        refuse(archive, UNPACK_HINT, "archives are nested more than %d deep", MOST_DEPTH);
}

void
haul_listing_refuse_size(const haul_file_archive *archive)
{
    refuse(archive->outermost, UNPACK_HINT,
           "the archive expands past the limit, which is %d times its size, but at least %" PRIu64
           " GB and at most %" PRIu64 " GB",
           MOST_RATIO, FREE_BYTES >> 30, MOST_BYTES >> 30);
}

static void
count_bytes(haul_file_archive *archive, uint64_t size)
{
    if (size > archive->outermost->room)
        haul_listing_refuse_size(archive);
    archive->outermost->room -= size;
    archive->expanded += size;
}

haul_member *
haul_listing_add(haul_file_archive *archive, const haul_library *library, const char *encoding)
{
    struct archive_entry *entry = library->entry;
    haul_member member = {member_name(archive, library->name, encoding), HAUL_LOCATION_STREAM,
                          (uint64_t) archive_entry_size(entry),
                          archive_entry_is_encrypted(entry) != 0,
                          .ordinal = archive->header_count++};

    if (archive->header_count > MOST_MEMBERS)
        refuse(archive, UNPACK_HINT, "the archive has more than %d members", MOST_MEMBERS);
    count_bytes(archive, member.size);
    if (library->link != NULL && member.size == 0)
        member.same_as = member_name(archive, library->link, encoding);
    else if (archive_entry_filetype(entry) == AE_IFREG)
        member.kind = HAUL_LOCATION_FILE;
    else if (archive_entry_filetype(entry) == AE_IFDIR && member.size == 0)
        member.kind = HAUL_LOCATION_FOLDER;
    if (*member.name == '\0' && member.kind != HAUL_LOCATION_FOLDER)
        refuse(archive, UNPACK_HINT, "a member has no name");

    if (archive->count == archive->capacity)
    {
        archive->capacity = haul_max(2 * archive->capacity, 16);
        archive->members = haul_resize(archive->members, archive->capacity, sizeof(member));
    }
    archive->members[archive->count] = member;
    return &archive->members[archive->count++];
}

/* Whether an entry adds nothing: "./", or the link to itself that tar makes of a repeated file. */
static bool
is_idle(const haul_member *member)
{
    return *member->name == '\0' ||
           (member->same_as != NULL && strcmp(member->same_as, member->name) == 0);
}

void
haul_listing_finish(haul_file_archive *archive)
{
    haul_member *members = archive->members;
    size_t kept = 0;

    if (archive->count == 0)
        return;
    qsort(members, archive->count, sizeof(*members), compare_members);
    for (size_t i = 0; i < archive->count; i++)
    {
        const haul_member *last = kept > 0 ? &members[kept - 1] : NULL;
        bool repeats = last != NULL && strcmp(last->name, members[i].name) == 0;

        if (is_idle(&members[i]) ||
            (repeats && last->kind == HAUL_LOCATION_FOLDER && members[i].kind == last->kind))
            continue;
        if (repeats || (last != NULL && last->kind != HAUL_LOCATION_FOLDER &&
                        haul_member_is_within(&members[i], last->name)))
            refuse(archive, "Unpack it, and load the one that you want.",
                   "the archive has two members named \"%s\"", last->name);
        members[kept++] = members[i];
    }
    archive->count = kept;

    for (haul_member *link = members; link < members + kept; link++)
    {
        const haul_member *target =
            link->same_as != NULL ? haul_file_archive_find(archive, link->same_as) : NULL;
        const char *name = link->name;

        if (target == NULL || target->kind != HAUL_LOCATION_FILE)
            continue;
        count_bytes(archive, target->size);
        *link = *target;
        link->name = name;
    }
}

bool
haul_member_to_spool(haul_file_archive *archive, haul_member *member, haul_library *library)
{
    uint64_t offset = haul_byte_spool_size(archive->spool);
    char block[1 << 16];

    for (uint64_t left = member->size;;)
    {
        ssize_t count = haul_library_read_member(library, block, sizeof(block), left);

        if (count < 0 ||
            !haul_byte_spool_append(archive->spool, block, (size_t) count, &library->error))
            return false;
        if ((left -= (uint64_t) count) == 0)
            break;
    }
    haul_assert(haul_byte_spool_size(archive->spool) == offset + member->size);
    member->place = HAUL_MEMBER_SPOOLED;
    member->offset = offset;
    return true;
}
