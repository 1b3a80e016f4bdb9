/*
 * file_place.c: reads the KEY=VALUE folders of a path.
 */
#include "cli/input/file_place.h"

#include "cli/common/arena.h"
#include "cli/input/archive/archive_location.h"
#include "cli/input/input_error.h"

#include <curl/curl.h>

bool
haul_is_hive_folder(const char *path, size_t start, size_t end)
{
    const char *sign = memchr(path + start, '=', end - start);

    return sign != NULL && sign > path + start && !haul_names_archive(path, end);
}

/* Undoes the %XX escapes of a part of the path.  A % that starts none stands for itself. */
static const char *
unescaped(haul_arena *arena, const char *path, const char *text)
{
    int length = 0;
    char *plain = haul_need(curl_easy_unescape(NULL, text, 0, &length));
    const char *copy = haul_arena_text(arena, plain, (size_t) length);

    curl_free(plain);
    if (strlen(copy) < (size_t) length)
        haul_input_throw(path, HAUL_ERROR_DATA, 0, "",
                         "a folder's name has %%00, which no value can hold");
    return copy;
}

static haul_hive_pair
read_pair(haul_arena *arena, const char *path, const char *folder, size_t length)
{
    char *key = haul_arena_text(arena, folder, length);
    char *value = strchr(key, '=');

    *value++ = '\0';

    /* The first is Hive's NULL, the second DuckDB's.  With an escape in it, either is text. */
    if (strcmp(value, "__HIVE_DEFAULT_PARTITION__") == 0 || strcmp(value, "NULL") == 0)
        return (haul_hive_pair){unescaped(arena, path, key), NULL};
    return (haul_hive_pair){unescaped(arena, path, key), unescaped(arena, path, value)};
}

haul_file_place
haul_file_place_of(haul_arena *arena, const char *path, size_t offset)
{
    const char *relative = path + offset;
    haul_hive_pair *pairs;
    size_t most = 0, count = 0;

    for (const char *at = relative; *at != '\0'; at++)
        most += *at == '=';
    if (most == 0)
        return (haul_file_place){relative};
    pairs = haul_arena_array(arena, most, sizeof(*pairs));
    for (const char *folder = relative, *end; (end = strchr(folder, '/')) != NULL; folder = end + 1)
    {
        if (!haul_is_hive_folder(path, (size_t) (folder - path), (size_t) (end - path)))
            continue;
        pairs[count] = read_pair(arena, path, folder, (size_t) (end - folder));
        for (size_t i = 0; i < count; i++)
            if (strcmp(pairs[i].key, pairs[count].key) == 0)
                haul_input_throw(path, HAUL_ERROR_DATA, 0, "Rename one of them.",
                                 "two folders of the path give a value for \"%s\"", pairs[i].key);
        count++;
    }
    return (haul_file_place){relative, pairs, count};
}
