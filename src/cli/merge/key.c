/*
 * key.c: reads unique indexes, and writes comparisons on their columns.
 *
 * A bare = is whatever the search path finds, under the column's collation.  That may be text's
 * operator for a citext column, so every comparison names the index's own operator and collation.
 */
#include "cli/merge/key.h"

#include <stdlib.h>

/* The fields of keys_sql. */
enum
{
    INDEX,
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
 * One row for each key column of each unique index of the table $1, the best index first.  An index
 * is no arbiter if the table has rules on UPDATE or INSERT (ev_type '2' or '3'), or if a deferrable
 * index has the same columns; compare infer_arbiter_indexes().
 */
/* clang-format off */
static const char keys_sql[] =
    "SELECT indexrelid, attname, indisprimary,"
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
create_key(const haul_table *table, size_t most_parts)
{
    return (haul_key){.columns = haul_alloc(table->count, sizeof(bool)),
                      .parts = haul_alloc(most_parts, sizeof(haul_key_part))};
}

static void
free_key(haul_key *key)
{
    free(key->columns);
    free(key->parts);
}

/* Adds a column to a key.  The part comes with its column and with what the index says. */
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

/* Adds the index that has the rows [from, to) of keys_sql, unless a column cannot be loaded. */
static void
add_index(haul_key_list *keys, const haul_table *table, int from, int to)
{
    const PGresult *indexes = keys->indexes;
    haul_key key = create_key(table, (size_t) (to - from));

    key.is_primary = haul_truth_at(indexes, from, IS_PRIMARY);
    key.is_arbiter = haul_truth_at(indexes, from, IS_ARBITER);
    key.nulls_match = haul_truth_at(indexes, from, NULLS_MATCH);
    for (int row = from; row < to; row++)
    {
        const char *name = PQgetvalue(indexes, row, COLUMN);
        int column = haul_column_named(table, name);

        if (column == HAUL_NO_COLUMN || strcmp(table->columns[column].name, name) != 0)
        {
            free_key(&key);
            return;
        }
        add_part(&key, table,
                 (haul_key_part){.column = (size_t) column,
                                 .type = PQgetvalue(indexes, row, INPUT_TYPE),
                                 .collate = PQgetvalue(indexes, row, COLLATION),
                                 .operator_class = PQgetvalue(indexes, row, OPERATOR_CLASS),
                                 .less = PQgetvalue(indexes, row, LESS),
                                 .equal = PQgetvalue(indexes, row, EQUAL)});
    }
    keys->items[keys->count++] = key;
}

/* Makes a key on the columns of a list such as "a, b", which compares as a plain query would. */
static haul_key
parse_list(const haul_table *table, const char *list)
{
    haul_key key = create_key(table, table->count);
    char *copy = haul_string("%s", list);

    for (char *rest = copy, *name; (name = strsep(&rest, ",")) != NULL;)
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
    free(copy);
    return key;
}

/*
 * Picks the key to match rows on, as haul_key_list_read() describes.  The list has room for one
 * more.
 */
static const haul_key *
choose_key(haul_key_list *keys, const haul_destination *destination, const char *list)
{
    const haul_table *table = &destination->table;
    haul_key listed = list != NULL ? parse_list(table, list) : (haul_key){0};

    for (const haul_key *key = keys->items; key < keys->items + keys->count; key++)
        if (list == NULL ? key->is_primary
                         : memcmp(key->columns, listed.columns, table->count) == 0)
        {
            free_key(&listed);
            return key;
        }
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

const haul_key *
haul_key_list_read(haul_key_list *keys, const haul_destination *destination, PGconn *connection,
                   const char *list)
{
    PGresult *indexes = haul_query(connection, keys_sql, 1, destination->relation.oid);

    keys->indexes = indexes;
    keys->items = haul_alloc((size_t) PQntuples(indexes) + 1, sizeof(haul_key));
    for (int from = 0, to = 0; from < PQntuples(indexes); from = to)
    {
        while (to < PQntuples(indexes) &&
               haul_number_at(indexes, to, INDEX) == haul_number_at(indexes, from, INDEX))
            to++;
        add_index(keys, &destination->table, from, to);
    }
    return choose_key(keys, destination, list);
}

void
haul_key_list_free(haul_key_list *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        free_key(&keys->items[i]);
    free(keys->items);
    PQclear(keys->indexes);
    *keys = (haul_key_list){0};
}

void
haul_key_create(const haul_destination *destination, PGconn *connection, const char *list)
{
    haul_key key = parse_list(&destination->table, list);
    char *names = haul_key_names(&key, "");

    haul_run(connection, "ALTER TABLE %s ADD PRIMARY KEY (%s)", destination->relation.sql_name,
             names);
    free(names);
    free_key(&key);
}

char *
haul_key_value(const haul_key_part *part, const char *alias)
{
    return haul_string("%s.%s%s%s%s", alias, part->sql_name, *part->type != '\0' ? "::" : "",
                       part->type, part->collate);
}

/* Without an operator's name the values go into arrays, which compare by the default class. */
void
haul_key_put_equal(haul_buffer *sql, const haul_key_part *part, const char *a, const char *b)
{
    if (*part->equal != '\0')
        haul_putf(sql, "(%s %s %s", a, part->equal, b);
    else
        haul_putf(sql, "(ARRAY[%1$s] = ARRAY[%2$s] AND pg_catalog.num_nulls(%1$s, %2$s) = 0", a, b);

    /* An index can serve this test, and unlike IS NULL it does not look inside a row value. */
    if (part->nulls_match)
        haul_putf(sql, " OR %s IS NOT DISTINCT FROM NULL AND %s IS NOT DISTINCT FROM NULL", a, b);
    haul_putf(sql, ")");
}

char *
haul_key_match(const haul_key *key, const char *left, const char *right)
{
    haul_buffer sql = {0};

    for (const haul_key_part *part = key->parts; part < key->parts + key->count; part++)
    {
        char *a = haul_key_value(part, left);
        char *b = haul_key_value(part, right);

        haul_putf(&sql, "%s", part > key->parts ? " AND " : "");

        /* Arrays compare NULLs as equal and, unlike an OR, can be joined by hashing. */
        if (part->nulls_match)
            haul_putf(&sql, "ARRAY[%s] = ARRAY[%s] AND ", a, b);
        haul_key_put_equal(&sql, part, a, b);
        free(a);
        free(b);
    }
    return sql.data;
}

char *
haul_key_names(const haul_key *key, const char *prefix)
{
    haul_buffer names = {0};

    for (size_t i = 0; i < key->count; i++)
    {
        bool repeated = false;

        /* An index may list a column twice. */
        for (size_t before = 0; before < i; before++)
            repeated |= key->parts[before].column == key->parts[i].column;
        if (!repeated)
            haul_putf(&names, "%s%s%s", i > 0 ? ", " : "", prefix, key->parts[i].sql_name);
    }
    return names.data;
}
