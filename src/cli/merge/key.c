/*
 * key.c: reads unique indexes, and words comparisons on their columns.
 *
 * A bare = is whatever the search path finds, under the column's collation.  That may be text's
 * operator for a citext column, so every comparison names the index's own operator and collation.
 */
#include "cli/merge/key.h"

#include "cli/detect/sniff.h"

#include <stdlib.h>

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

/* Whether the role can name the operator class.  If not, the type's default needs no name. */
#define IS_NAMED_SQL "(NOT opcdefault OR pg_catalog.has_schema_privilege(opcnamespace, 'USAGE'))"

/* An operator of the column's operator class, by its B-tree strategy number. */
#define OPERATOR_SQL(strategy)                                                                     \
    "(SELECT pg_catalog.format('OPERATOR(%s.%s)', oprnamespace::pg_catalog.regnamespace, oprname)" \
    "   FROM pg_catalog.pg_amop JOIN pg_catalog.pg_operator o ON o.oid = amopopr"                  \
    "  WHERE (amopfamily, amoplefttype, amoprighttype, amopstrategy)"                              \
    "      = (opcfamily, opcintype, opcintype, " strategy ") AND " IS_NAMED_SQL ")"

/*
 * One row for each key column of each index.  ON CONFLICT refuses a table with rules, and columns
 * that a deferrable index covers too; compare infer_arbiter_indexes().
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

static haul_key *
create_key(const haul_table *table, size_t most_parts)
{
    haul_key *key = haul_alloc(1, sizeof(*key));

    key->columns = haul_alloc(table->count, sizeof(bool));
    key->parts = haul_alloc(most_parts, sizeof(*key->parts));
    return key;
}

/* Adds a column.  `sql` has the fields from INPUT_TYPE to EQUAL, in their order. */
static void
add_part(haul_key *key, const haul_table *table, size_t column, const char *const *sql)
{
    const haul_attribute *attribute = &table->attributes[column];

    /* A polymorphic operator does not see through a domain over an enum. */
    const char *type = *sql[0] == '\0' && attribute->casts_to_base ? attribute->base_name : sql[0];

    key->columns[column] = true;
    key->parts[key->count++] =
        (haul_key_part){.column = column,
                        .sql_name = attribute->sql_name,
                        .cast = haul_string("%s%s", *type != '\0' ? "::" : "", type),
                        .collate = haul_string("%s", sql[COLLATION - INPUT_TYPE]),
                        .operator_class = haul_string("%s", sql[OPERATOR_CLASS - INPUT_TYPE]),
                        .less = haul_string("%s", sql[LESS - INPUT_TYPE]),
                        .equal = haul_string("%s", sql[EQUAL - INPUT_TYPE]),
                        .nulls_match = key->nulls_match && !table->not_null[column]};
}

/* The index of the rows [from, to), or NULL if one of its columns cannot be loaded. */
static haul_key *
read_index(const haul_table *table, const PGresult *indexes, int from, int to)
{
    haul_key *key = create_key(table, (size_t) (to - from));

    key->is_primary = haul_truth_at(indexes, from, IS_PRIMARY);
    key->is_arbiter = haul_truth_at(indexes, from, IS_ARBITER);
    key->nulls_match = haul_truth_at(indexes, from, NULLS_MATCH);
    for (int row = from; row < to; row++)
    {
        const char *name = PQgetvalue(indexes, row, COLUMN);
        int column = haul_column_named(table, name, strlen(name));
        const char *sql[EQUAL - INPUT_TYPE + 1];

        if (column == HAUL_NO_COLUMN || strcmp(table->columns[column].name, name) != 0)
        {
            haul_keys_free(key);
            return NULL;
        }
        for (int field = INPUT_TYPE; field <= EQUAL; field++)
            sql[field - INPUT_TYPE] = PQgetvalue(indexes, row, field);
        add_part(key, table, (size_t) column, sql);
    }
    return key;
}

haul_key *
haul_keys_read(const haul_destination *destination, PGconn *connection)
{
    PGresult *indexes = haul_query(connection, keys_sql, 1, destination->relation.oid);
    haul_key *keys = NULL;
    haul_key **last = &keys;

    for (int from = 0, to = 0; from < PQntuples(indexes); from = to)
    {
        while (to < PQntuples(indexes) &&
               haul_number_at(indexes, to, INDEX) == haul_number_at(indexes, from, INDEX))
            to++;
        *last = read_index(&destination->table, indexes, from, to);
        if (*last != NULL)
            last = &(*last)->next;
    }
    PQclear(indexes);
    return keys;
}

void
haul_keys_free(haul_key *keys)
{
    for (haul_key *next; keys != NULL; keys = next)
    {
        next = keys->next;
        for (const haul_key_part *part = keys->parts; part < keys->parts + keys->count; part++)
        {
            free((char *) part->cast);
            free((char *) part->collate);
            free((char *) part->operator_class);
            free((char *) part->less);
            free((char *) part->equal);
        }
        free(keys->parts);
        free(keys->columns);
        free(keys);
    }
}

/* A key on the columns of a list, in its order, that compares as a query would by default. */
static haul_key *
read_list(const haul_table *table, const char *list)
{
    static const char *const defaults[] = {"", "", "", "<", "="};
    haul_key *key = create_key(table, table->count);

    do
    {
        const char *name = list + strspn(list, " ");
        size_t length = strcspn(name, ",");
        int column;

        list = name + length;
        while (length > 0 && name[length - 1] == ' ')
            length--;
        column = haul_column_named(table, name, length);
        if (column == HAUL_NO_COLUMN)
            haul_die(HAUL_EXIT_USAGE, "--key names no column: \"%.*s\"\nhint: The columns are %s.",
                     (int) length, name, haul_column_names(table));
        if (!key->columns[column])
            add_part(key, table, (size_t) column, defaults);
    } while (*list++ != '\0');
    return key;
}

const haul_key *
haul_key_choose(haul_key **keys, const haul_destination *destination, const char *list)
{
    const haul_table *table = &destination->table;
    haul_key *wanted = list != NULL ? read_list(table, list) : NULL;

    for (const haul_key *key = *keys; key != NULL; key = key->next)
        if (wanted == NULL ? key->is_primary
                           : memcmp(key->columns, wanted->columns, table->count) == 0)
        {
            haul_keys_free(wanted);
            return key;
        }
    if (destination->relation.kind == 'v')
        haul_die(HAUL_EXIT_USAGE,
                 "%s is a view, which has no key to match rows on\nhint: Load the table behind it.",
                 destination->relation.label);
    if (wanted == NULL)
        haul_die(HAUL_EXIT_USAGE, "%s has no primary key\nhint: Name unique columns with --key.",
                 destination->relation.label);
    if (!destination->is_foreign)
        haul_die(HAUL_EXIT_USAGE,
                 "%s has no unique index on exactly the columns of --key\n"
                 "hint: A partial index, or one on an expression, does not count.",
                 destination->relation.label);
    wanted->next = *keys;
    return *keys = wanted;
}

void
haul_key_create(const haul_destination *destination, PGconn *connection, const char *list)
{
    haul_key *key = read_list(&destination->table, list);
    char *names = haul_key_names(key, "");

    haul_run(connection, "ALTER TABLE %s ADD PRIMARY KEY (%s)", destination->relation.sql_name,
             names);
    free(names);
    haul_keys_free(key);
}

/* Arrays are compared by their elements' default operator class, which then needs no name. */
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
        char *a = haul_string("%s.%s%s%s", left, part->sql_name, part->cast, part->collate);
        char *b = haul_string("%s.%s%s%s", right, part->sql_name, part->cast, part->collate);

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
    const char *comma = "";

    for (size_t i = 0; i < key->count; i++)
    {
        bool repeated = false;

        /* An index may list a column twice. */
        for (size_t before = 0; before < i; before++)
            repeated |= key->parts[before].column == key->parts[i].column;
        if (!repeated)
            haul_putf(&names, "%s%s%s", comma, prefix, key->parts[i].sql_name);
        comma = ", ";
    }
    return names.data;
}
