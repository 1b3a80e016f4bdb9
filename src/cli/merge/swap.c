/*
 * swap.c: moves old rows out of each other's way in a unique index.
 *
 * An index that is not deferrable checks each row as it is updated, so no order of updates lets two
 * rows exchange a value.  The rows therefore first get placeholders, values that no row has, in one
 * column of the index, and the merge then overwrites those.  The server judges the placeholders
 * too: if a constraint refuses them, other placeholders or another column are tried.
 */
#include "cli/merge/swap.h"

#include <stdlib.h>

/* The fields of columns_sql. */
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
 * The kinds of placeholder, in the order that they are tried.  In their SQL, pg_haul_n numbers the
 * staged rows from 1, and b has the column's bounds over the table and those rows.
 */
static const struct
{
    char category;   /* of the types that this kind fits; 0 for any column that can be NULL */
    haul_type type;  /* the one type of that category, or HAUL_TYPE_OTHER for all */
    bool has_bounds; /* the SQL uses b */
    const char *sql;
} placeholders[] = {
    {0, HAUL_TYPE_OTHER, false, "NULL"},
    {'N', HAUL_TYPE_OTHER, true, "b.highest + s.pg_haul_n"},
    {'N', HAUL_TYPE_OTHER, true, "b.lowest - s.pg_haul_n"},
    {'S', HAUL_TYPE_OTHER, false, "pg_catalog.md5(pg_catalog.gen_random_uuid()::pg_catalog.text)"},
    {'U', HAUL_TYPE_UUID, false, "pg_catalog.gen_random_uuid()"},
    {'D', HAUL_TYPE_DATE, true, "b.highest + s.pg_haul_n"},
    {'D', HAUL_TYPE_TIMESTAMP, true, "b.highest + s.pg_haul_n * interval '1 day'"},
    {'D', HAUL_TYPE_TIMESTAMPTZ, true, "b.highest + s.pg_haul_n * interval '1 day'"},
};

/*
 * Sets a column to placeholders[kind], in the table's rows that match a selected row which has that
 * column. Returns false, with nothing changed, if the server refuses or a foreign key would
 * cascade.
 */
static bool
assign_placeholders(const haul_merge_plan *plan, const haul_old_rows *old_rows, const char *which,
                    size_t column, size_t kind)
{
    const haul_column_info *attribute = &plan->destination->table.attributes[column];
    const char *table = plan->destination->own_rows;
    const char *bounds = "";
    PGresult *result;
    bool done;

    if (plan->sometimes_absent[column])
        which = haul_piece(plan, "%s AND (" HAUL_IS_ABSENT_SQL ") IS NOT TRUE", which,
                           "s.pg_haul_absent", column + 1);
    if (placeholders[kind].has_bounds)
        bounds = haul_piece(
            plan,
            ", (SELECT max(v), min(v) FROM (SELECT %1$s FROM s UNION ALL SELECT max(%1$s)"
            " FROM %2$s UNION ALL SELECT min(%1$s) FROM %2$s) x (v)) AS b (highest, lowest)",
            attribute->sql_name, table);
    result = haul_savepoint_exec(
        plan->connection,
        "WITH s AS (SELECT *, (pg_catalog.row_number() OVER ())::int AS pg_haul_n"
        "   FROM pg_temp.pg_haul_stage s WHERE %s)"
        " UPDATE %s t SET %s = CAST(%s AS %s) FROM s%s WHERE %s",
        which, table, attribute->sql_name, placeholders[kind].sql, attribute->base_name, bounds,
        plan->match);

    /* SQLSTATE class 42 is expected too, since a type of the category may lack the operator. */
    if (!haul_is_success(result) && !haul_is_about_a_row(result) && !haul_state_is(result, "42"))
        haul_throw_server_error(plan->connection, result, NULL);
    done = haul_is_success(result) && haul_old_rows_find_cascade(old_rows) == NULL;
    PQclear(result);
    haul_savepoint_end(plan->connection, done);
    return done;
}

/* Whether a kind of placeholder can go in a column whose type has that category. */
static bool
fits_column(const haul_table *table, size_t column, char category, size_t kind)
{
    if (placeholders[kind].category == 0)
        return !table->not_null[column];
    return placeholders[kind].category == category &&
           (placeholders[kind].type == HAUL_TYPE_OTHER ||
            placeholders[kind].type == table->columns[column].type);
}

/*
 * Assigns placeholders to one more column of the index that an error names, or returns false.
 * `tried` flags the columns that have been tried, and is kept up to date.
 */
static bool
vacate_index(const haul_merge_plan *plan, const haul_old_rows *old_rows, const char *which,
             const PGresult *error, bool *tried)
{
    const haul_table *table = &plan->destination->table;
    const char *schema = PQresultErrorField(error, PG_DIAG_SCHEMA_NAME);
    const char *index = PQresultErrorField(error, PG_DIAG_CONSTRAINT_NAME);
    PGresult *columns;
    bool done = false;

    if (!haul_state_is(error, HAUL_COLLISION) || schema == NULL || index == NULL)
        return false;
    columns = haul_query(plan->connection, columns_sql, 2, schema, index);
    for (int row = 0; !done && row < PQntuples(columns); row++)
    {
        int column = haul_column_named(table, PQgetvalue(columns, row, COLUMN));

        if (column == HAUL_NO_COLUMN || tried[column] || !plan->present[column] ||
            plan->key->columns[column])
            continue;
        tried[column] = true;
        for (size_t kind = 0; !done && kind < haul_lengthof(placeholders); kind++)
            done = fits_column(table, (size_t) column, *PQgetvalue(columns, row, CATEGORY), kind) &&
                   assign_placeholders(plan, old_rows, which, (size_t) column, kind);
    }
    PQclear(columns);
    return done;
}

bool
haul_swap_values(haul_merge_plan *plan, const haul_old_rows *old_rows, const char *which,
                 uint64_t rows, haul_attempt *attempt)
{
    bool *tried = haul_alloc(plan->destination->table.count, sizeof(bool));
    bool kept;

    haul_savepoint_begin(plan->connection);
    while (attempt->error != NULL && vacate_index(plan, old_rows, which, attempt->error, tried))
    {
        PQclear(attempt->error);
        *attempt = haul_attempt_merge(plan, which, rows);
    }

    /* A row whose update a trigger dropped would be left with its placeholder. */
    kept = attempt->error == NULL && attempt->dropped == 0;
    haul_savepoint_end(plan->connection, kept);
    free(tried);
    return kept;
}
