/*
 * paths.c: finds the nested values that the command asks for by paths such as properties.mag.
 *
 * A path's steps are keys, or the positions of an array's elements from 0.  A key may have dots of
 * its own, so a name is never split: the walk compares each key with the next bytes of the name.
 * The object has been checked before, so the walk need not expect malformed JSON.
 */
#include "jsonl.h"

#include <stdio.h>

/* A path has at most this many steps, which bounds the recursion. */
#define MOST_STEPS 32

/* The room for an array's position as text. */
#define POSITION_BYTES 24

/* Whether a path goes on with these bytes after its first `done`, and then ends or has a dot. */
static bool
takes_step(const jsonl_path *path, size_t done, const char *step, size_t length)
{
    return path->length - done >= length && memcmp(path->name + done, step, length) == 0 &&
           (done + length == path->length || path->name[done + length] == '.');
}

/*
 * Walks the object or array at `at`, and returns what follows it, or NULL when memory runs out.
 * Each path with `steps` taken leads to this value, by its first `done` bytes.
 */
static const char * /* NOLINTNEXTLINE(misc-no-recursion): MOST_STEPS bounds it */
walk(const char *at, jsonl_path *paths, size_t count, size_t steps, size_t done, haul_arena *arena)
{
    bool is_object = *at == '{';
    json_failure failure;

    at = json_skip_space(at + 1);
    for (size_t position = 0; *at != '}' && *at != ']'; position++)
    {
        char number[POSITION_BYTES];
        haul_cell step = {.data = number};
        bool goes_on = false;

        if (!is_object)
            step.length = (uint32_t) snprintf(number, sizeof(number), "%zu", position);
        else
        {
            const char *end = json_read_string(at, arena, &step, &failure);

            if (end == NULL && failure.problem == NULL)
                return NULL;

            /* A key that cannot be unescaped is longer than any path. */
            step.length = end != NULL ? step.length : UINT32_MAX;
            end = end != NULL ? end : json_skip_string(at, &failure);
            at = json_skip_space(json_skip_space(end) + 1);
        }
        for (jsonl_path *path = paths; path < paths + count; path++)
            if (path->steps != steps || !takes_step(path, done, step.data, step.length))
                continue;
            else if (done + step.length == path->length)
                path->value = at;
            else if ((*at == '{' || *at == '[') && steps < MOST_STEPS)
            {
                path->steps++;
                goes_on = true;
            }
        at = goes_on ? walk(at, paths, count, steps + 1, done + step.length + 1, arena)
                     : json_skip_value(at, &failure);
        if (at == NULL)
            return NULL;
        for (jsonl_path *path = paths; goes_on && path < paths + count; path++)
            path->steps = haul_min(path->steps, steps);
        at = json_skip_space(at);
        at = *at == ',' ? json_skip_space(at + 1) : at;
    }
    return at + 1;
}

bool
jsonl_find_paths(const char *object, jsonl_path *paths, size_t count, haul_arena *arena)
{
    for (size_t i = 0; i < count; i++)
    {
        paths[i].value = NULL;
        paths[i].steps = 0;
    }
    return walk(object, paths, count, 0, 0, arena) != NULL;
}
