/*
 * swap.c: moves old rows out of each other's way in a unique index.
 *
 * An index that is not deferrable checks each row as it is updated, so no order of updates lets two
 * rows exchange a value.  The rows therefore first get unused values in one column of the index,
 * which the merge then overwrites.  The server judges these values too: if a constraint refuses
 * them, other values or another column are tried.
 */
#include "cli/merge/swap.h"

#include "cli/db/server_error.h"
#include "cli/db/savepoint.h"
#include "cli/merge/stage.h"
#include "cli/detect/sniff.h"

#include <stdlib.h>

enum
{
    COLUMN,
    CATEGORY /* pg_type.typcategory */
};

/* The columns that the index $1.$2 uses, in its key, its expressions or its predicate. */
static const char columns_sql[] =
    "SELECT attname, typcategory FROM pg_catalog.pg_index"
    "  JOIN pg_catalog.pg_attribute ON attrelid = indrelid"
    "  JOIN pg_catalog.pg_type t ON t.oid = atttypid"
    " WHERE indexrelid = pg_catalog.to_regclass(pg_catalog.format('%I.%I', $1::pg_catalog.text,"
    "                                                             $2::pg_catalog.text))"
    "   AND (attnum = ANY (indkey[0:indnkeyatts - 1]) OR attnum IN (SELECT refobjsubid"
    "     FROM pg_catalog.pg_depend WHERE objid = indexrelid AND refobjid = indrelid"
    "       AND classid = 'pg_catalog.pg_class'::pg_catalog.regclass))"
    " ORDER BY attnum DESC";

/*
 * Values that no row has, for the types of a category, or for one type.  The bounds are the
 * column's in the table and in the staged rows, and pg_haul_n numbers those rows from 1.
 */
static const struct
{
    char category;
    haul_type type;
    bool has_bounds;
    const char *sql;
} unused_values[] = {
    {0, HAUL_TYPE_OTHER, false, "NULL"},
    {'N', HAUL_TYPE_OTHER, true, "b.highest + s.pg_haul_n"},
    {'N', HAUL_TYPE_OTHER, true, "b.lowest - s.pg_haul_n"},
    {'S', HAUL_TYPE_OTHER, false, "pg_catalog.md5(pg_catalog.gen_random_uuid()::pg_catalog.text)"},
    {'U', HAUL_TYPE_UUID, false, "pg_catalog.gen_random_uuid()"},
    {'D', HAUL_TYPE_DATE, true, "b.highest + s.pg_haul_n"},
    {'D', HAUL_TYPE_TIMESTAMP, true, "b.highest + s.pg_haul_n * interval '1 day'"},
    {'D', HAUL_TYPE_TIMESTAMPTZ, true, "b.highest + s.pg_haul_n * interval '1 day'"},
};

typedef struct swap
{
    haul_merge *merge;
    const haul_pruner *pruner;
    const char *which;
} swap;

bool
haul_is_collision(const PGresult *error)
{
    return haul_state_is(error, "23505") || haul_state_is(error, "23P01");
}

/* Gives the column of the rows' old versions those values, unless they would keep them. */
static bool
set_aside(const swap *self, size_t column, size_t value)
{
    const haul_merge *merge = self->merge;
    const haul_attribute *attribute = &merge->destination->table.attributes[column];
    const char *name = attribute->sql_name;
    const char *table = merge->destination->own_rows;
    char *lacks = merge->lacking[column] ? haul_merge_lacks_sql(column) : NULL;
    haul_buffer sql = {0};
    PGresult *result;
    bool done;

    haul_putf(&sql,
              "WITH s AS (SELECT *, (pg_catalog.row_number() OVER ())::int AS pg_haul_n"
              "   FROM " HAUL_STAGE_TABLE " s WHERE %s AND (%s) IS NOT TRUE)",
              self->which, lacks != NULL ? lacks : "false");
    if (unused_values[value].has_bounds)
        haul_putf(&sql,
                  ", b (highest, lowest) AS (SELECT max(v), min(v) FROM (SELECT %s FROM s"
                  "   UNION ALL SELECT max(%s) FROM %s UNION ALL SELECT min(%s) FROM %s) x (v))",
                  name, name, table, name, table);
    haul_putf(&sql, " UPDATE %s t SET %s = CAST(%s AS %s) FROM s%s WHERE %s", table, name,
              unused_values[value].sql, attribute->base_name,
              unused_values[value].has_bounds ? ", b" : "", merge->match);

    haul_savepoint_begin(merge->connection);
    result = PQexec(merge->connection, sql.data);

    /* A type of the category may lack the operator, which is one more reason to go on. */
    if (!haul_is_success(result) && !haul_is_about_a_row(result) && !haul_state_is(result, "42"))
        haul_die_server(merge->connection, result, NULL);
    done = haul_is_success(result) && haul_pruner_find_change(self->pruner) < 0;
    PQclear(result);
    haul_savepoint_end(merge->connection, done);
    haul_buffer_free(&sql);
    free(lacks);
    return done;
}

static bool
suits(const haul_table *table, size_t column, char category, size_t value)
{
    if (unused_values[value].category == 0)
        return !table->not_null[column];
    return unused_values[value].category == category &&
           (unused_values[value].type == HAUL_TYPE_OTHER ||
            unused_values[value].type == table->columns[column].type);
}

/* Sets aside one more column of the index that an error names.  `tried` flags those tried before.
 */
static bool
clear_index(const swap *self, const PGresult *error, bool *tried)
{
    const haul_merge *merge = self->merge;
    const haul_table *table = &merge->destination->table;
    const char *schema = PQresultErrorField(error, PG_DIAG_SCHEMA_NAME);
    const char *index = PQresultErrorField(error, PG_DIAG_CONSTRAINT_NAME);
    PGresult *columns;
    bool done = false;

    if (!haul_is_collision(error) || schema == NULL || index == NULL)
        return false;
    columns = haul_query(merge->connection, columns_sql, 2, schema, index);
    for (int row = 0; !done && row < PQntuples(columns); row++)
    {
        const char *name = PQgetvalue(columns, row, COLUMN);
        int column = haul_column_named(table, name, strlen(name));

        if (column == HAUL_NO_COLUMN || tried[column] || !merge->given[column] ||
            merge->key->columns[column])
            continue;
        tried[column] = true;
        for (size_t value = 0; !done && value < haul_lengthof(unused_values); value++)
            done = suits(table, (size_t) column, *PQgetvalue(columns, row, CATEGORY), value) &&
                   set_aside(self, (size_t) column, value);
    }
    PQclear(columns);
    return done;
}

haul_attempt
haul_swap_values(haul_merge *merge, const haul_pruner *pruner, const char *which, uint64_t rows,
                 PGresult *error)
{
    swap self = {merge, pruner, which};
    bool *tried = haul_alloc(merge->destination->table.count, sizeof(bool));
    haul_attempt attempt = {.error = error};
    bool kept;

    haul_savepoint_begin(merge->connection);
    while (attempt.error != NULL && clear_index(&self, attempt.error, tried))
    {
        if (attempt.error != error)
            PQclear(attempt.error);
        attempt = haul_attempt_merge(merge, which, rows);
    }

    /* A row whose update a trigger dropped would keep the value that was only meant to make way. */
    kept = attempt.error == NULL && attempt.dropped == 0;
    haul_savepoint_end(merge->connection, kept);
    if (attempt.error != error)
        PQclear(kept ? error : attempt.error);
    free(tried);
    return kept ? attempt : (haul_attempt){.error = error};
}
