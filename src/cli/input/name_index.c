/*
 * name_index.c: compares names regardless of letter case, spaces and punctuation.
 */
#include "cli/input/name_index.h"

#include "cli/input/file_name.h"
#include "cli/input/input_error.h"
#include "support/utf8.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <wctype.h>

/* A list of names takes no more of them once it has this many bytes. */
#define LONGEST_LIST 800

/*
 * Returns the start of a name of *full bytes without the white space around it, and shortens *full.
 * The no-break space and the byte-order mark count as white space.
 */
static const char *
skip_spaces(const char *name, size_t *full)
{
    static const char *const spaces[] = {" ", "\t", "\n", "\r", "\xC2\xA0", "\xEF\xBB\xBF"};
    size_t length = *full;

    for (size_t before = 0; before != length;)
    {
        before = length;
        for (size_t i = 0; i < haul_lengthof(spaces); i++)
        {
            size_t size = strlen(spaces[i]);

            if (length >= size && memcmp(name, spaces[i], size) == 0)
                name += size, length -= size;
            if (length >= size && memcmp(name + length - size, spaces[i], size) == 0)
                length -= size;
        }
    }
    *full = length;
    return name;
}

const char *
haul_trim_name(haul_arena *arena, const char *name, size_t length)
{
    name = skip_spaces(name, &length);
    return haul_arena_text(arena, name, length);
}

static locale_t unicode;

static void
open_locale(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/*
 * Makes a two-byte UTF-8 character lower case, which covers the Latin, Greek and Cyrillic letters.
 */
static void
lower_pair(char *pair)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    wint_t letter = (wint_t) ((pair[0] & 0x1F) << 6 | (pair[1] & 0x3F));

    pthread_once(&once, open_locale);
    if (unicode != NULL)
        letter = towlower_l(letter, unicode);
    if (letter >= 0x80 && letter < 0x800)
        (void) haul_utf8_write(pair, letter);
}

const char *
haul_lower_name(haul_arena *arena, const char *name)
{
    char *lowered = haul_arena_text(arena, name, strlen(name));

    for (char *at = lowered; *at != '\0'; at++)
        if ((*at & 0xE0) == 0xC0 && at[1] != '\0')
            lower_pair(at);
        else if (*at >= 'A' && *at <= 'Z')
            *at = (char) tolower(*at);
    return lowered;
}

/*
 * Writes the form in which names that people take for the same are equal: in lower case, and
 * without spaces, underscores, hyphens and points.
 */
static void
fold(const char *name, char folded[HAUL_NAME_BYTES + 1])
{
    size_t length = strlen(name);

    name = skip_spaces(name, &length);
    *(char *) mempcpy(folded, name, haul_clip(name, length, HAUL_NAME_BYTES)) = '\0';
    length = 0;
    for (char *at = folded; *at != '\0'; at++)
    {
        unsigned char byte;

        if ((*at & 0xE0) == 0xC0 && at[1] != '\0')
            lower_pair(at);
        byte = (unsigned char) *at;
        if (strchr(" \t\r\n_-.", byte) == NULL)
            folded[length++] = (char) (byte < 0x80 ? tolower(byte) : byte);
    }
    folded[length] = '\0';
}

haul_name_index
haul_index_names(haul_arena *arena, const char *const *names, size_t count)
{
    haul_name_index index = {count, haul_arena_array(arena, count, sizeof(char *)),
                             haul_arena_array(arena, count, sizeof(char *))};

    for (size_t i = 0; i < count; i++)
    {
        char folded[HAUL_NAME_BYTES + 1];

        fold(names[i], folded);
        index.names[i] = names[i];
        index.folded[i] = haul_arena_text(arena, folded, strlen(folded));
    }
    return index;
}

haul_name_index
haul_index_target(haul_arena *arena, const haul_column_list *target)
{
    size_t count = target != NULL ? target->count : 0;
    const char **names = haul_arena_array(arena, count, sizeof(char *));

    for (size_t i = 0; i < count; i++)
        names[i] = target->columns[i].name;
    return haul_index_names(arena, names, count);
}

int
haul_look_up(const haul_name_index *index, const char *name, bool loosely)
{
    char folded[HAUL_NAME_BYTES + 1];
    int found = HAUL_NO_COLUMN;

    for (size_t i = 0; i < index->count; i++)
        if (strcmp(name, index->names[i]) == 0)
            return (int) i;
    if (!loosely || index->count == 0)
        return HAUL_NO_COLUMN;
    fold(name, folded);
    for (size_t i = 0; i < index->count && folded[0] != '\0'; i++)
        if (strcmp(folded, index->folded[i]) == 0)
        {
            if (found != HAUL_NO_COLUMN)
                return HAUL_NO_COLUMN;
            found = (int) i;
        }
    return found;
}

haul_name_list
haul_list_names(const char *before, const char *const *names, size_t count, const char *after)
{
    haul_name_list list;
    haul_buffer text = {0};
    size_t i = 0;

    haul_put(&text, "", 0);
    for (; i < count && text.length <= LONGEST_LIST; i++)
        haul_putf(&text, "%s%s", i > 0 ? ", " : "", names[i]);
    if (i < count)
        haul_putf(&text, " and %zu more", count - i);
    (void) snprintf(list.text, sizeof(list.text), "%s%s%s", before, text.data, after);
    haul_buffer_free(&text);
    return list;
}
