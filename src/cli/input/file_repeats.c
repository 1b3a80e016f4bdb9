/*
 * file_repeats.c: tells when names or arguments lead to one file, as "lake" and "lake/2024" may.
 */
#include "cli/input/file_search.h"

#include "cli/common/arena.h"
#include "cli/input/folder_listing.h"
#include "cli/input/location.h"
#include "cli/net/url.h"

#include <search.h>

bool
haul_is_same_file(const char *path, const char *other)
{
    haul_location_status a, b;

    if (strcmp(path, "-") == 0 || strcmp(other, "-") == 0)
        return strcmp(path, other) == 0;
    return haul_location_examine(other, &b) && haul_location_examine(path, &a) &&
           a.device == b.device && a.inode == b.inode;
}

static int
compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void
keep_path(void *in_arena)
{
}

void
haul_search_drop_repeats(haul_file_search *search)
{
    void *seen = NULL; /* a tree for tsearch() */
    size_t kept = 0;

    if (!search->has_swept || search->arguments->count < 2)
        return;
    for (size_t i = 0; i < search->paths.count; i++)
    {
        const char *path = search->paths.items[i];
        const char *whole = haul_arena_format(
            search->arena, "%s%s", haul_whole_path(search->arena, path), haul_query_digest(path));

        if (*(const char **) haul_need(tsearch(whole, &seen, compare_paths)) != whole)
            continue;
        search->paths.items[kept] = path;
        search->places[kept++] = search->places[i];
    }
    tdestroy(seen, keep_path);
    if (kept < search->paths.count)
        haul_notice("the arguments overlap, and each file is taken only once");
    search->paths.count = kept;
}
