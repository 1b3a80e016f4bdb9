/*
 * folder_match.c: finds the table that the name of a folder's entry stands for.
 *
 * People save "InvoiceLine" as invoice_line.csv, and invoice_line as "Invoice Line.csv".  So names
 * are looked up by their letters and digits alone, and the closest of the tables found wins.  The
 * hazard is rows in the wrong table, so a tie is an error, as are two entries for one table.
 */
#include "cli/commands/load/folder.h"

#include "cli/common/table_file_name.h"
#include "cli/input/file_name.h"
#include "cli/input/input_error.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* How many of the entries without a table an error names. */
#define MOST_NAMED 20

/* A table under one of its two names: with its schema, or without if it is in the default ones. */
typedef struct candidate
{
    const char *key; /* see key_of() */
    const char *schema, *name;
} candidate;

typedef struct matcher
{
    PGconn *connection;
    const haul_load_options *options;
    haul_arena *arena;
    const char *schema;    /* that of --schema, as the catalogs have it; or NULL */
    candidate *candidates; /* sorted by key */
    size_t count;
} matcher;

/* ---- Names ---- */

/*
 * The letters and digits of a name, in lower case.  Numbers stay apart, since day_1_11 is not
 * day_11_1.  A name that has no letter or digit is kept whole.
 */
static const char *
letters_of(haul_arena *arena, const char *name)
{
    char *letters = haul_arena_array(arena, strlen(name) + 1, 1);
    size_t length = 0;

    for (const char *at = name; *at != '\0'; at++)
        if ((*at & 0x80) != 0)
            letters[length++] = *at;
        else if (isalnum((unsigned char) *at))
            letters[length++] = (char) tolower((unsigned char) *at);
        else if (length > 0 && isdigit((unsigned char) letters[length - 1]) &&
                 isdigit((unsigned char) at[1]))
            letters[length++] = '_';
    return haul_arena_format(arena, "%s", length > 0 ? letters : name);
}

/* What all the spellings of a table's name have in common.  The schema may be NULL. */
static const char *
key_of(haul_arena *arena, const char *schema, const char *name)
{
    return haul_arena_format(arena, "%s.%s", schema != NULL ? letters_of(arena, schema) : "",
                             letters_of(arena, name));
}

/* For two names of one key: 0 if they are equal, 1 if only their letter case differs, or 2. */
static int
distance(const char *a, const char *b)
{
    return strcmp(a, b) == 0 ? 0 : strcasecmp(a, b) == 0 ? 1 : 2;
}

static const char *
qualified(const matcher *self, const char *schema, const char *name)
{
    char *parts[] = {haul_sql_name(self->connection, schema),
                     haul_sql_name(self->connection, name)};
    const char *sql = haul_arena_format(self->arena, "%s.%s", parts[0], parts[1]);

    free(parts[0]);
    free(parts[1]);
    return sql;
}

/* ---- The catalogs ---- */

/* Finds a schema by the first of two quoted names that exists.  Returns its name, or NULL. */
static const char *
find_schema(const matcher *self, const char *first, const char *second)
{
    PGresult *result =
        haul_query(self->connection,
                   "SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = coalesce("
                   "pg_catalog.to_regnamespace($1), pg_catalog.to_regnamespace($2))",
                   2, first, second);
    const char *name = PQntuples(result) > 0 ? haul_text_at(self->arena, result, 0, 0) : NULL;

    PQclear(result);
    return name;
}

/* Finds the schema of a name, read as SQL reads it or as it is written; or NULL. */
static const char *
schema_named(const matcher *self, const char *name, bool prefers_sql)
{
    char *as_written = haul_double_quoted(name);
    char *as_sql = haul_new_relation_name(name);
    const char *as_one_name = strstr(as_sql, "\".\"") == NULL ? as_sql : as_written;
    const char *found = prefers_sql ? find_schema(self, as_one_name, as_written)
                                    : find_schema(self, as_written, as_one_name);

    free(as_written);
    free(as_sql);
    return found;
}

static int
compare_candidates(const void *a, const void *b)
{
    return strcmp(((const candidate *) a)->key, ((const candidate *) b)->key);
}

/* Reads the names of all the users' tables and views, in one query. */
static void
read_candidates(matcher *self)
{
    PGresult *result = haul_query(
        self->connection,
        "SELECT nspname, relname, coalesce(nspname = $1, pg_catalog.pg_table_is_visible(c.oid))"
        "  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"
        " WHERE relkind IN ('r', 'p', 'f', 'v') AND relpersistence <> 't'"
        "   AND nspname NOT IN ('pg_catalog', 'information_schema')",
        1, self->schema);

    self->candidates =
        haul_arena_array(self->arena, 2 * (size_t) PQntuples(result), sizeof(candidate));
    for (int row = 0; row < PQntuples(result); row++)
    {
        const char *schema = haul_text_at(self->arena, result, row, 0);
        const char *name = haul_text_at(self->arena, result, row, 1);

        self->candidates[self->count++] =
            (candidate){key_of(self->arena, schema, name), schema, name};
        if (haul_truth_at(result, row, 2))
            self->candidates[self->count++] =
                (candidate){key_of(self->arena, NULL, name), schema, name};
    }
    PQclear(result);
    qsort(self->candidates, self->count, sizeof(candidate), compare_candidates);
}

/* ---- Matching ---- */

/* The table that is closest to a name, or NULL if none is like it.  The schema may be NULL. */
static const candidate *
closest(const matcher *self, const haul_folder_entry *entry, const char *schema, const char *name)
{
    candidate wanted = {key_of(self->arena, schema, name)};
    const candidate *at =
        bsearch(&wanted, self->candidates, self->count, sizeof(wanted), compare_candidates);
    const candidate *best = NULL, *rival = NULL;
    int schema_exists = -1; /* under exactly that name; looked up when it matters */
    int least = 0;

    if (at == NULL)
        return NULL;
    while (at > self->candidates && compare_candidates(at - 1, &wanted) == 0)
        at--;
    for (; at < self->candidates + self->count && compare_candidates(at, &wanted) == 0; at++)
    {
        int apart = distance(at->name, name) + (schema != NULL ? distance(at->schema, schema) : 0);

        /* A schema of exactly that name is meant, even if it lacks the table. */
        if (schema != NULL && strcmp(at->schema, schema) != 0)
        {
            if (schema_exists < 0)
                schema_exists = haul_query_finds(
                    self->connection, "SELECT FROM pg_catalog.pg_namespace WHERE nspname = $1", 1,
                    schema);
            if (schema_exists)
                continue;
        }
        if (best != NULL && apart == least)
            rival = at;
        else if (best == NULL || apart < least)
        {
            best = at;
            rival = NULL;
            least = apart;
        }
    }
    if (rival != NULL)
        haul_throw(HAUL_EXIT_FAILED,
                   "\"%s\" could be for table %s or for %s\nhint: Name it exactly as its table.",
                   entry->path, qualified(self, best->schema, best->name),
                   qualified(self, rival->schema, rival->name));
    return best;
}

/* The schema in which to create a table, if it exists.  `given` is the entry's own, or NULL. */
static const char *
schema_to_create_in(const matcher *self, const char *given)
{
    PGresult *result;
    const char *name;

    if (given != NULL)
        return schema_named(self, given, /* prefers_sql = */ false);
    if (self->schema != NULL)
        return self->schema;
    result = haul_query(self->connection, "SELECT pg_catalog.current_schema()", 0);
    name = haul_text_at(self->arena, result, 0, 0);
    PQclear(result);
    if (*name == '\0')
        haul_throw(HAUL_EXIT_FAILED, "the search path has no schema to create tables in\n"
                                     "hint: Name one with --schema.");
    return name;
}

/*
 * Sets the entry's table, unless it has none.  A new table is named as by a load of that one file,
 * unless keeps_spelling is set or the stem has escapes, which only a dump writes.
 */
static void
match_entry(const matcher *self, haul_folder_entry *entry, bool keeps_spelling)
{
    char *schema = NULL, *name = NULL;
    bool parsed = haul_parse_table_file_stem(entry->stem, strlen(entry->stem), &schema, &name);
    const candidate *found = NULL;
    const char *home = NULL;
    char plain[HAUL_NAME_BYTES + 1];

    if (parsed)
    {
        /* The server cuts a long name short, so two entries may turn out to have one table. */
        name[haul_clip(name, strlen(name), HAUL_NAME_BYTES)] = '\0';
        found = closest(self, entry, schema, name);
    }

    /* A dot that follows no schema's name may be a mere separator, as in orders.2024.csv. */
    if (found == NULL && strchr(entry->stem, '.') != NULL &&
        (schema == NULL || schema_named(self, schema, /* prefers_sql = */ false) == NULL))
        found = closest(self, entry, NULL, entry->stem);
    entry->exists = found != NULL;
    if (found != NULL)
        entry->table = qualified(self, home = found->schema, found->name);
    else if (parsed && (self->options->create || self->options->create_if_missing) &&
             (home = schema_to_create_in(self, schema)) != NULL)
    {
        bool is_plain = !keeps_spelling && strchr(entry->stem, '%') == NULL &&
                        haul_table_name_for(haul_arena_format(self->arena, "%s.csv", name), plain);

        entry->table = qualified(self, home, is_plain ? plain : name);
    }
    if (found != NULL && (!parsed || strcasecmp(found->name, name) != 0 ||
                          (schema != NULL && strcasecmp(found->schema, schema) != 0)))
        haul_notice("taking \"%s\" for table %s", entry->path, entry->table);
    free(schema);
    free(name);
    if (home != NULL && self->schema != NULL && strcmp(home, self->schema) != 0)
        haul_throw(HAUL_EXIT_FAILED, "\"%s\" is for table %s, which is outside the --schema",
                   entry->path, entry->table);
}

/* Throws if any entry has no table, and names the first few. */
static void
check_all_matched(const matcher *self, const haul_table_folder *folder)
{
    haul_strings paths = {0};
    size_t count = 0;

    for (size_t i = 0; i < folder->count; i++)
        if (folder->entries[i].table == NULL && ++count <= MOST_NAMED)
            haul_arena_push(self->arena, &paths, "\"%s\"", folder->entries[i].path);
    if (count > MOST_NAMED)
        haul_arena_push(self->arena, &paths, "and %zu more", count - MOST_NAMED);
    if (count > 0)
        haul_throw(
            HAUL_EXIT_FAILED,
            "there is no table for %s\nhint: A file is named TABLE.csv or SCHEMA.TABLE.csv, of a "
            "schema that exists. "
            "Move other files out of the folder. For data, see --schema and --create-if-missing.",
            haul_strings_join(self->arena, &paths, ", "));
}

static int
compare_tables(const void *a, const void *b)
{
    return strcmp(((const haul_folder_entry *) a)->table, ((const haul_folder_entry *) b)->table);
}

/* Gives new tables the very names of their entries, where the plainer names would be equal. */
static void
tell_new_tables_apart(const matcher *self, haul_table_folder *folder)
{
    haul_folder_entry *entries = folder->entries;

    for (size_t from = 0, to = 1; from < folder->count; from = to++)
    {
        while (to < folder->count && compare_tables(&entries[from], &entries[to]) == 0)
            to++;
        for (size_t i = from; to - from > 1 && i < to; i++)
            if (!entries[i].exists)
                match_entry(self, &entries[i], /* keeps_spelling = */ true);
    }
}

void
haul_match_tables(haul_table_folder *folder, PGconn *connection, const haul_load_options *options)
{
    matcher self = {connection, options, &folder->arena};
    haul_folder_entry *entries = folder->entries;

    if (options->schema != NULL)
        self.schema = schema_named(&self, options->schema, /* prefers_sql = */ true);
    if (options->schema != NULL && self.schema == NULL)
        haul_throw(HAUL_EXIT_FAILED, "schema \"%s\" does not exist", options->schema);
    read_candidates(&self);
    for (size_t i = 0; i < folder->count; i++)
        match_entry(&self, &entries[i], /* keeps_spelling = */ false);
    check_all_matched(&self, folder);

    qsort(entries, folder->count, sizeof(*entries), compare_tables);
    tell_new_tables_apart(&self, folder);
    qsort(entries, folder->count, sizeof(*entries), compare_tables);
    for (size_t i = 1; i < folder->count; i++)
        if (compare_tables(&entries[i - 1], &entries[i]) == 0)
            haul_throw(HAUL_EXIT_FAILED,
                       "both \"%s\" and \"%s\" are for table %s\n"
                       "hint: To load several files into a table, put them in a subfolder.",
                       entries[i - 1].path, entries[i].path, entries[i].table);
}
