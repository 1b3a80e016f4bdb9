/*
 * glob.c: follows all the ways in which a pattern can match at once, so each entry is visited once.
 */
#include "cli/input/glob.h"

#include "cli/common/arena.h"
#include "cli/common/flags.h"
#include "cli/input/location.h"

#include <fnmatch.h>

#define WILDCARDS "*?["
#define MOST_PARTS 63

size_t
haul_glob_offset(haul_arena *arena, const char *name)
{
    for (const char *wild = name; (wild = strpbrk(wild, WILDCARDS)) != NULL;)
    {
        const char *before = memrchr(name, '/', (size_t) (wild - name));
        haul_location_status status;

        wild = strchr(wild, '/');
        if (wild == NULL || !haul_location_examine(
                                haul_arena_text(arena, name, (size_t) (wild + 1 - name)), &status))
            return before != NULL ? (size_t) (before + 1 - name) : 0;
    }
    return SIZE_MAX;
}

haul_glob
haul_glob_parse(haul_arena *arena, const char *pattern)
{
    haul_glob glob = {0};

    for (const char *part = pattern; *(part += strspn(part, "/")) != '\0';)
    {
        int length = (int) strcspn(part, "/");

        haul_arena_push(arena, &glob.parts, "%.*s", length, part);
        part += length;
    }
    if (glob.parts.count > MOST_PARTS)
        haul_throw_usage("a pattern may have at most %d levels", MOST_PARTS);
    return glob;
}

haul_glob_step
haul_glob_match(const haul_glob *glob, haul_glob_state state, const char *name)
{
    haul_glob_step step = {0};

    for (size_t i = 0; i < glob->parts.count; i++)
    {
        const char *part = glob->parts.items[i];
        haul_glob_state bit = HAUL_GLOB_START << i;
        bool is_last = i + 1 == glob->parts.count;

        if ((state & bit) == 0)
            continue;
        if (strcmp(part, "**") == 0)
        {
            step.within |= bit;
            step.is_match |= is_last;
            state |= bit << 1; /* it may also stand for no folder at all */
        }
        else if (fnmatch(part, name, 0) == 0)
        {
            step.within |= is_last ? 0 : bit << 1;
            step.is_match |= is_last;
            step.is_named = true;
            step.is_spelled_out |= part[0] == name[0];
        }
    }
    return step;
}
