/*
 * names.c: compares names as people would, and makes any name fit for a column.
 */
#include "cli/detect/names.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <wctype.h>

#define LONGEST_LIST 800

/* Returns the start of the name without the white space around it, and shortens *full. */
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

static const char *
trim(haul_pool *pool, const char *name, size_t length)
{
    name = skip_spaces(name, &length);
    return haul_pool_text(pool, name, length);
}

static bool
is_taken(const char *name, const char *const *names, size_t count)
{
    static const char *const system[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"};

    for (size_t i = 0; i < haul_lengthof(system); i++)
        if (strcmp(name, system[i]) == 0)
            return true;
    for (size_t i = 0; i < count; i++)
        if (names[i] != NULL && strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static const char *
with_suffix(haul_pool *pool, const char *name, const char *suffix)
{
    size_t kept = haul_clip(name, strlen(name), HAUL_NAME_BYTES - strlen(suffix));

    return haul_pool_format(pool, "%.*s%s", (int) kept, name, suffix);
}

const char **
haul_valid_names(haul_pool *pool, const char *const *written, size_t count)
{
    const char **wanted = haul_pool_array(pool, count, sizeof(char *));
    const char **names = haul_pool_array(pool, count, sizeof(char *));

    /* Names that are fine as they stand come first, so that no made-up name displaces one. */
    for (size_t i = 0; i < count; i++)
    {
        wanted[i] = written != NULL ? trim(pool, written[i], strlen(written[i])) : "";
        if (wanted[i][0] != '\0' && strlen(wanted[i]) <= HAUL_NAME_BYTES &&
            !is_taken(wanted[i], names, i))
            names[i] = wanted[i];
    }
    for (size_t i = 0; i < count; i++)
    {
        const char *stem = *wanted[i] ? wanted[i] : haul_pool_format(pool, "column%zu", i + 1);
        const char *name = with_suffix(pool, stem, "");

        if (names[i] != NULL)
            continue;
        for (size_t number = 2; is_taken(name, names, count); number++)
            name = with_suffix(pool, stem, haul_pool_format(pool, "_%zu", number));
        names[i] = name;
    }
    return names;
}

static locale_t unicode;

static void
open_locale(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Lowers a two-byte character, which covers the Latin, Greek and Cyrillic letters. */
static void
lower_pair(char *pair)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    wint_t letter = (wint_t) ((pair[0] & 0x1F) << 6 | (pair[1] & 0x3F));

    pthread_once(&once, open_locale);
    if (unicode != NULL)
        letter = towlower_l(letter, unicode);
    if (letter >= 0x80 && letter < 0x800)
    {
        pair[0] = (char) (0xC0 | letter >> 6);
        pair[1] = (char) (0x80 | (letter & 0x3F));
    }
}

/* Writes the form in which names that people take for the same are equal. */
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
haul_index_names(haul_pool *pool, const char *const *names, size_t count)
{
    haul_name_index index = {pool, count, haul_pool_array(pool, count, sizeof(char *)),
                             haul_pool_array(pool, count, sizeof(char *))};

    for (size_t i = 0; i < count; i++)
    {
        char folded[HAUL_NAME_BYTES + 1];

        fold(names[i], folded);
        index.names[i] = names[i];
        index.folded[i] = haul_pool_text(pool, folded, strlen(folded));
    }
    return index;
}

haul_name_index
haul_index_target(haul_pool *pool, const haul_target *target)
{
    size_t count = target != NULL ? target->count : 0;
    const char **names = haul_pool_array(pool, count, sizeof(char *));

    for (size_t i = 0; i < count; i++)
        names[i] = target->columns[i].name;
    return haul_index_names(pool, names, count);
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

const char *
haul_list_names(const haul_name_index *index)
{
    const char *list = "";

    for (size_t i = 0; i < index->count; i++)
    {
        if (strlen(list) > LONGEST_LIST)
            return haul_pool_format(index->pool, "%s and %zu more", list, index->count - i);
        list = haul_pool_format(index->pool, "%s%s%s", list, i > 0 ? ", " : "", index->names[i]);
    }
    return list;
}

/* Takes a name up to a comma or an equals sign.  Double quotes hide those, as in SQL. */
static const char *
take_name(haul_pool *pool, const char **list, bool *quoted)
{
    char *name = haul_pool_array(pool, strlen(*list) + 1, 1);
    const char *at = *list + strspn(*list, " ");
    size_t length = 0;

    *quoted = *at == '"';
    if (*quoted)
    {
        for (at++; *at != '\0' && (*at != '"' || *++at == '"'); at++)
            name[length++] = *at;
        at += strspn(at, " ");
    }
    for (; *at != '\0' && *at != ',' && *at != '='; at++)
        name[length++] = *at;
    *list = at;
    return *quoted ? name : trim(pool, name, length);
}

haul_pick *
haul_parse_picks(haul_pool *pool, const char *list, size_t *count)
{
    haul_pick *picks = haul_pool_array(pool, strlen(list) + 1, sizeof(*picks));

    *count = 0;
    do
    {
        haul_pick *pick = &picks[(*count)++];
        bool quoted;

        pick->field = pick->column = take_name(pool, &list, &quoted);
        pick->renames = *list == '=';
        if (pick->renames)
        {
            list++;
            pick->column = take_name(pool, &list, &quoted);
        }
        if (pick->column[0] == '\0' || (!quoted && strcmp(pick->column, "-") == 0))
            pick->column = NULL;
    } while (*list++ != '\0');
    return picks;
}

bool
haul_table_name_for(const char *path, char name[64])
{
    const char *base = strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
    size_t stem = strlen(base);
    size_t length = 0;
    const char *dot;

    (void) haul_compression_of_path(base, &stem);
    dot = memrchr(base, '.', stem);
    stem =
        haul_clip(base, dot != NULL && dot > base ? (size_t) (dot - base) : stem, HAUL_NAME_BYTES);

    /* Lower case and underscores, so that the name seldom needs quotes. */
    for (size_t i = 0; i < stem; i++)
    {
        unsigned char byte = (unsigned char) base[i];

        if (byte >= 0x80 || isalnum(byte) || byte == '_')
            name[length++] = (char) (byte < 0x80 ? tolower(byte) : byte);
        else if (length > 0 && name[length - 1] != '_')
            name[length++] = '_';
    }
    length -= length > 1 && name[length - 1] == '_' && base[stem - 1] != '_';
    name[length] = '\0';
    return length > 0;
}
