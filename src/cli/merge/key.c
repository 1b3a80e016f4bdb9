/*
 * key.c: reads unique indexes, and writes comparisons on their columns.
 *
 * A bare = is whatever the search path finds, under the column's collation.  That may be text's
 * operator for a citext column, so every comparison names the index's own operator and collation.
 */
#include "cli/merge/key.h"

/* The fields of keys_sql. */
enum
{
    PART_COUNT, /* the index's number of key columns, and so of rows in the result */
    COLUMN,
    IS_PRIMARY,
    IS_ARBITER,
    NULLS_MATCH,
    INPUT_TYPE, /* of the operators; null if they are polymorphic */
    COLLATION,
    OPERATOR_CLASS,
    LESS,
    EQUAL
};

/*
 * An SQL condition: the operator class is to be named.  A type's default class needs no name, and
 * is left without one if the role may not use its schema.
 */
#define IS_NAMED_SQL "(NOT opcdefault OR pg_catalog.has_schema_privilege(opcnamespace, 'USAGE'))"

/* A query for an operator of the column's class, by B-tree strategy: 1 is less, 3 is equal. */
#define OPERATOR_SQL(strategy)                                                                     \
    "(SELECT pg_catalog.format('OPERATOR(%s.%s)', oprnamespace::pg_catalog.regnamespace, oprname)" \
    "   FROM pg_catalog.pg_amop JOIN pg_catalog.pg_operator o ON o.oid = amopopr"                  \
    "  WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy)"                              \
    "      = (opcfamily, opcintype, opcintype, " strategy ") AND " IS_NAMED_SQL ")"

/*
 * One row for each key column of each unique index of the table $1, with immediate indexes before
 * deferrable ones, and among those the primary key first.  An index is no arbiter if the table has
 * rules on UPDATE or INSERT (ev_type '2' or '3'), or if a deferrable index has the same columns;
 * compare infer_arbiter_indexes().
 */
/* clang-format off */
static const char keys_sql[] =
    "SELECT indnkeyatts, attname, indisprimary,"
    "   NOT EXISTS (SELECT FROM pg_catalog.pg_index o WHERE o.indrelid = $1 AND NOT o.indimmediate"
    "     AND o.indisunique AND o.indkey[0:o.indnkeyatts - 1] @> i.indkey[0:i.indnkeyatts - 1]"
    "     AND o.indkey[0:o.indnkeyatts - 1] <@ i.indkey[0:i.indnkeyatts - 1]) AND NOT EXISTS"
    "     (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = $1 AND ev_type IN ('2', '3')),"
    "   indnullsnotdistinct,"
    "   (SELECT pg_catalog.format_type(oid, -1) FROM pg_catalog.pg_type"
    "     WHERE oid = opcintype AND typtype <> 'p' AND " IS_NAMED_SQL "),"
    "   (SELECT pg_catalog.format(' COLLATE %s.%I', collnamespace::pg_catalog.regnamespace,"
    "      collname) FROM pg_catalog.pg_collation WHERE oid = indcollation[n]"
    "      AND (oid <> attcollation OR pg_catalog.has_schema_privilege(collnamespace, 'USAGE'))),"
    "   CASE WHEN " IS_NAMED_SQL
    "     THEN pg_catalog.format('%s.%I', opcnamespace::pg_catalog.regnamespace, opcname) END,"
    "   " OPERATOR_SQL("1") ", " OPERATOR_SQL("3")
    "  FROM pg_catalog.pg_index i CROSS JOIN pg_catalog.generate_series(0, indnkeyatts - 1) n"
    "  JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = indkey[n]"
    "  JOIN pg_catalog.pg_opclass c ON c.oid = indclass[n]"
    " WHERE indrelid = $1 AND indisunique AND indisvalid AND NOT indisexclusion"
    "   AND indpred IS NULL AND indexprs IS NULL"
    " ORDER BY indimmediate DESC, indisprimary DESC, indexrelid, n";
/* clang-format on */

static haul_key
create_key(haul_arena *arena, const haul_table *table, size_t most_parts)
{
    return (haul_key){.columns = haul_arena_array(arena, table->count, sizeof(bool)),
                      .parts = haul_arena_array(arena, most_parts, sizeof(haul_key_part))};
}

/* Adds a column to a key.  The caller has set all of `part` but sql_name and nulls_match. */
static void
add_part(haul_key *key, const haul_table *table, haul_key_part part)
{
    const haul_column_info *attribute = &table->attributes[part.column];

    /* A polymorphic operator does not see through a domain over an enum. */
    if (*part.type == '\0' && attribute->casts_to_base)
        part.type = attribute->base_name;
    part.sql_name = attribute->sql_name;
    part.nulls_match = key->nulls_match && !table->not_null[part.column];
    key->columns[part.column] = true;
    key->parts[key->count++] = part;
}

/* Adds the index whose rows of keys_sql start at `from`, unless a column cannot be loaded. */
static void
add_index(haul_arena *arena, haul_key_list *keys, const haul_table *table, const PGresult *indexes,
          int from)
{
    size_t count = (size_t) haul_number_at(indexes, from, PART_COUNT);
    haul_key key = create_key(arena, table, count);

    key.is_primary = haul_truth_at(indexes, from, IS_PRIMARY);
    key.is_arbiter = haul_truth_at(indexes, from, IS_ARBITER);
    key.nulls_match = haul_truth_at(indexes, from, NULLS_MATCH);
    for (int row = from; key.count < count; row++)
    {
        const char *name = PQgetvalue(indexes, row, COLUMN);
        int column = haul_column_named(table, name);

        if (column == HAUL_NO_COLUMN || strcmp(table->columns[column].name, name) != 0)
            return;
        add_part(
            &key, table,
            (haul_key_part){.column = (size_t) column,
                            .type = haul_text_at(arena, indexes, row, INPUT_TYPE),
                            .collate = haul_text_at(arena, indexes, row, COLLATION),
                            .operator_class = haul_text_at(arena, indexes, row, OPERATOR_CLASS),
                            .less = haul_text_at(arena, indexes, row, LESS),
                            .equal = haul_text_at(arena, indexes, row, EQUAL)});
    }
    keys->items[keys->count++] = key;
}

/* Makes a key on the columns of a list such as "a, b", which compares as a plain query would. */
static haul_key
parse_list(haul_arena *arena, const haul_table *table, const char *list)
{
    haul_key key = create_key(arena, table, table->count);

    for (char *rest = haul_arena_format(arena, "%s", list), *name;
         (name = strsep(&rest, ",")) != NULL;)
    {
        int column;

        name += strspn(name, " ");
        for (char *end = name + strlen(name); end > name && end[-1] == ' '; end--)
            end[-1] = '\0';
        column = haul_column_named(table, name);
        if (column == HAUL_NO_COLUMN)
            haul_throw(HAUL_EXIT_USAGE, "--key names no column: \"%s\"\nhint: The columns are %s.",
                       name, haul_column_names(table));
        if (!key.columns[column])
            add_part(&key, table,
                     (haul_key_part){(size_t) column, .type = "", .collate = "",
                                     .operator_class = "", .less = "<", .equal = "="});
    }
    return key;
}

const haul_key *
haul_key_list_read(haul_arena *arena, haul_key_list *keys, const haul_destination *destination,
                   PGconn *connection, const char *list)
{
    const haul_table *table = &destination->table;
    PGresult *indexes = haul_query(connection, keys_sql, 1, destination->relation.oid);
    haul_key listed;

    /* The list has room for the key of a foreign table too. */
    keys->items = haul_arena_array(arena, (size_t) PQntuples(indexes) + 1, sizeof(haul_key));
    keys->count = 0;
    for (int row = 0; row < PQntuples(indexes); row += haul_number_at(indexes, row, PART_COUNT))
        add_index(arena, keys, table, indexes, row);
    PQclear(indexes);

    listed = list != NULL ? parse_list(arena, table, list) : (haul_key){0};
    for (const haul_key *key = keys->items; key < keys->items + keys->count; key++)
        if (list == NULL ? key->is_primary
                         : memcmp(key->columns, listed.columns, table->count) == 0)
            return key;
    keys->items[keys->count++] = listed;
    if (destination->relation.kind == 'v')
        haul_throw(
            HAUL_EXIT_USAGE,
            "%s is a view, which has no key to match rows on\nhint: Load the table behind it.",
            destination->relation.label);
    if (list == NULL)
        haul_throw(HAUL_EXIT_USAGE, "%s has no primary key\nhint: Name unique columns with --key.",
                   destination->relation.label);
    if (!destination->is_foreign)
        haul_throw(HAUL_EXIT_USAGE,
                   "%s has no unique index on exactly the columns of --key\n"
                   "hint: A partial index, or one on an expression, does not count.",
                   destination->relation.label);
    return &keys->items[keys->count - 1];
}

void
haul_key_create(const haul_destination *destination, PGconn *connection, const char *list)
{
    haul_arena arena = {0};
    haul_key key = parse_list(&arena, &destination->table, list);

    haul_run(connection, "ALTER TABLE %s ADD PRIMARY KEY (%s)", destination->relation.sql_name,
             haul_key_names(&arena, &key, ""));
    haul_arena_free(&arena);
}

bool
haul_key_is_nullable(const haul_key *key, const haul_table *table)
{
    for (size_t i = 0; i < key->count; i++)
        if (!table->not_null[key->parts[i].column])
            return true;
    return false;
}

const char *
haul_key_value(haul_arena *arena, const haul_key_part *part, const char *alias)
{
    return haul_arena_format(arena, "%s.%s%s%s%s", alias, part->sql_name,
                             *part->type != '\0' ? "::" : "", part->type, part->collate);
}

/* Without an operator's name the values go into arrays, which compare by the default class. */
const char *
haul_key_equal(haul_arena *arena, const haul_key_part *part, const char *a, const char *b)
{
    const char *equal = haul_arena_format(
        arena,
        *part->equal != '\0' ? "%1$s %3$s %2$s"
                             : "ARRAY[%1$s] = ARRAY[%2$s] AND pg_catalog.num_nulls(%1$s, %2$s) = 0",
        a, b, part->equal);

    /* An index can serve this test, and unlike IS NULL it does not look inside a row value. */
    if (part->nulls_match)
        return haul_arena_format(
            arena, "%s OR %s IS NOT DISTINCT FROM NULL AND %s IS NOT DISTINCT FROM NULL", equal, a,
            b);
    return equal;
}

const char *
haul_key_match(haul_arena *arena, const haul_key *key, const char *a, const char *b)
{
    haul_strings conditions = {0};

    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
    {
        const char *left = haul_key_value(arena, part, a);
        const char *right = haul_key_value(arena, part, b);

        /* Arrays compare NULLs as equal and, unlike an OR, can be joined by hashing. */
        if (part->nulls_match)
            haul_arena_push(arena, &conditions, "ARRAY[%s] = ARRAY[%s]", left, right);
        haul_arena_push(arena, &conditions, "(%s)", haul_key_equal(arena, part, left, right));
    }
    return haul_strings_join(arena, &conditions, " AND ");
}

const char *
haul_key_names(haul_arena *arena, const haul_key *key, const char *prefix)
{
    haul_strings names = {0};

    for (size_t i = 0; i < key->count; i++)
    {
        bool repeated = false;

        /* An index may list a column twice. */
        for (size_t before = 0; before < i; before++)
            repeated |= key->parts[before].column == key->parts[i].column;
        if (!repeated)
            haul_arena_push(arena, &names, "%s%s", prefix, key->parts[i].sql_name);
    }
    return haul_strings_join(arena, &names, ", ");
}
