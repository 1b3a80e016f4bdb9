/*
 * partition.c: the SQL for a row's key, and the names of the folders that a key stands for.
 *
 * The names follow Hive, as DuckDB and Spark read it.  Each has an equals sign and no slash, so no
 * value can name a file outside the dump.  Bytes beyond ASCII are not escaped, since Spark would
 * read each escape as a character.
 */
#include "cli/commands/dump/partition.h"

#include "cli/input/file_name.h"

#include <ctype.h>
#include <strings.h>

#define HIVE_NULL "__HIVE_DEFAULT_PARTITION__"

/* A column's part of the key.  The arguments are its name, and a cast or "". */
#define KEY_PART_SQL                                                                               \
    "pg_catalog.byteacat(pg_catalog.convert_to(CASE pg_catalog.num_nulls(%1$s) WHEN 0"             \
    " THEN pg_catalog.concat('=', %1$s%2$s) ELSE '' END, 'UTF8'), pg_catalog.decode('00', 'hex'))"

bool
haul_partition_by(haul_partitioning *self, haul_table *table, const char *name)
{
    int column = haul_column_named(table, name);
    const char *part;

    if (column == HAUL_NO_COLUMN || table->count == 1)
        return false;

    /* Other tools know a boolean as "true", which the cast gives, and not as "t". */
    part =
        haul_arena_format(&table->arena, KEY_PART_SQL, table->attributes[column].sql_name,
                          table->columns[column].type == HAUL_TYPE_BOOL ? "::pg_catalog.text" : "");
    self->key_sql =
        self->key_sql == NULL
            ? part
            : haul_arena_format(&table->arena, "pg_catalog.byteacat(%s, %s)", self->key_sql, part);
    haul_arena_push(&table->arena, &self->names, "%s", table->columns[column].name);
    for (size_t i = (size_t) column + 1; i < table->count; i++)
    {
        table->columns[i - 1] = table->columns[i];
        table->attributes[i - 1] = table->attributes[i];
    }
    table->count--;
    return true;
}

/*
 * Appends text with %XX for each unsafe byte, and for its first byte if escapes_first is set.  Dots
 * are unsafe in a name such as a.zip, which a load would take for an archive.
 */
static void
put_escaped(haul_buffer *path, const char *text, bool escapes_first)
{
    const char *safe = haul_has_archive_suffix(text, strlen(text)) ? "-_" : "-_.";

    for (const char *at = text; *at != '\0'; at++)
    {
        unsigned char byte = (unsigned char) *at;

        if ((byte >= 0x80 || isalnum(byte) || strchr(safe, byte) != NULL) &&
            !(escapes_first && at == text))
            haul_put(path, at, 1);
        else
            haul_putf(path, "%%%02X", byte);
    }
}

char *
haul_partition_path(const haul_partitioning *self, const haul_buffer *key)
{
    haul_buffer path = {0};
    size_t at = 0;

    for (size_t i = 0; i < self->names.count; i++)
    {
        const char *name = self->names.items[i];
        const char *part = at < key->length ? key->data + at : "";

        /* Readers pass over a hidden folder, and take either of two words for NULL. */
        put_escaped(&path, name, name[0] == '.');
        haul_putf(&path, "=%s", *part == '\0' ? HIVE_NULL : "");
        if (*part != '\0')
            put_escaped(&path, part + 1,
                        strcasecmp(part + 1, "NULL") == 0 || strcmp(part + 1, HIVE_NULL) == 0);
        haul_put(&path, "/", 1);
        at += strlen(part) + 1;
    }
    return path.data;
}
