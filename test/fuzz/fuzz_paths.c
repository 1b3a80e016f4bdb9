/*
 * fuzz_paths.c: globs and KEY=VALUE folders.  The input is a pattern, a newline and a path.  The
 * matcher, which takes all ways at once, must agree with one that tries them in turn.
 */
#include "fuzz.h"

#include "cli/common/arena.h"
#include "cli/input/file_place.h"
#include "cli/input/glob.h"

#include <fnmatch.h>

/* The model takes exponential time. */
#define MOST_BYTES 48

typedef struct trial
{
    haul_arena arena;
    const char *pattern, *path;
} trial;

static bool
model_matches(haul_strings parts, haul_strings names)
{
    haul_strings later_parts, later_names;

    if (parts.count == 0 || names.count == 0)
        return parts.count == names.count;
    later_parts = (haul_strings){parts.items + 1, parts.count - 1};
    later_names = (haul_strings){names.items + 1, names.count - 1};
    if (strcmp(parts.items[0], "**") != 0)
        return fnmatch(parts.items[0], names.items[0], 0) == 0 &&
               model_matches(later_parts, later_names);
    return parts.count == 1 || model_matches(later_parts, names) ||
           model_matches(parts, later_names);
}

static void
check(void *argument)
{
    trial *self = argument;
    haul_glob glob = haul_glob_parse(&self->arena, self->pattern);
    haul_strings names = haul_glob_parse(&self->arena, self->path).parts;
    haul_glob_step step = {.within = HAUL_GLOB_START};
    haul_file_place place;

    for (size_t i = 0; i < names.count; i++)
        step = haul_glob_match(&glob, step.within, names.items[i]);
    FUZZ_CHECK(names.count == 0 || step.is_match == model_matches(glob.parts, names));

    place = haul_file_place_of(&self->arena, self->path, 0);
    FUZZ_CHECK(place.pair_count <= names.count);
    for (size_t i = 0; i < place.pair_count; i++)
        FUZZ_CHECK(place.pairs[i].key[0] != '\0');
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    trial self = {0};
    char *text = haul_arena_text(&self.arena, (const char *) data, haul_min(size, MOST_BYTES));
    char *newline = strchr(text, '\n');
    haul_failure failure = {0};

    if (newline != NULL)
    {
        *newline = '\0';
        self.pattern = text;
        self.path = newline + 1;
        FUZZ_CHECK(haul_try(check, &self, &failure) || failure.status == HAUL_EXIT_DATA);
    }
    haul_arena_free(&self.arena);
    return 0;
}
