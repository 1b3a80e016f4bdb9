/*
 * merge_sql.c: words the statements of a merge.
 *
 * INSERT ... ON CONFLICT would lock every row that it meets, changed or not, draw from sequences
 * for rows that exist, and refuse a file that lacks a NOT NULL column.  A join finds the rows that
 * need work instead.  If another session inserts a key meanwhile, the statement fails on the
 * unique index, and stage.c tries those rows again.
 */
#include "cli/load/merge_sql.h"

#include "cli/load/stage.h"

#include <stdlib.h>

typedef void (*column_writer)(haul_buffer *sql, const haul_merge *merge, size_t column);

static const char *
name_of(const haul_merge *merge, size_t column)
{
    return merge->destination->table.attributes[column].sql_name;
}

static void
put_plain(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    haul_putf(sql, "%s", name_of(merge, column));
}

static void
put_old(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    haul_putf(sql, "t.%s", name_of(merge, column));
}

/* The staged value or, in a row that lacks the column, `otherwise`. */
static void
put_staged(haul_buffer *sql, const haul_merge *merge, size_t column, const char *otherwise)
{
    if (merge->has_absent && otherwise != NULL)
        haul_putf(sql,
                  "CASE pg_catalog.substr(s." HAUL_STAGE_ABSENT
                  ", %zu, 1) WHEN '1' THEN %s ELSE s.%s END",
                  column + 1, otherwise, name_of(merge, column));
    else
        haul_putf(sql, "s.%s", name_of(merge, column));
}

/* Without the cast, CASE could take the default's type, and round the staged values through it. */
static void
put_inserted(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    const haul_table *table = &merge->destination->table;
    const char *expression = table->attributes[column].default_sql;
    char *cast = NULL;

    if (expression != NULL)
        cast = haul_string("CAST(%s AS %s)", expression, table->columns[column].type_name);
    put_staged(sql, merge, column, cast);
    free(cast);
}

static void
put_updated(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    char *old = haul_string("t.%s", name_of(merge, column));

    put_staged(sql, merge, column, old);
    free(old);
}

static void
put_assignment(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    haul_putf(sql, "%s = ", name_of(merge, column));
    put_updated(sql, merge, column);
}

/* What to add to a comparison so that equal means identical; NULL if nothing can. */
static const char *
exactly(const haul_column *column)
{
    switch (column->type)
    {
        case HAUL_TYPE_BOOL:
        case HAUL_TYPE_INT2:
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_INT8:
        case HAUL_TYPE_DATE:
        case HAUL_TYPE_TIME:
        case HAUL_TYPE_TIMESTAMP:
        case HAUL_TYPE_TIMESTAMPTZ:
        case HAUL_TYPE_UUID:
        case HAUL_TYPE_BYTEA:
            return "";
        case HAUL_TYPE_NUMERIC:
            return column->typmod >= 0 ? "" : NULL;
        case HAUL_TYPE_BPCHAR:
            return column->typmod >= 0 ? " COLLATE \"C\"" : NULL;
        case HAUL_TYPE_TEXT:
        case HAUL_TYPE_VARCHAR:
            return " COLLATE \"C\"";
        default:
            return NULL;
    }
}

/* Comparing stored bytes is slower, but needs no operator, and tells 1.0 from 1.00. */
static void
put_difference(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    const char *suffix = exactly(&merge->destination->table.columns[column]);

    haul_putf(sql, "%s", suffix != NULL ? "" : "pg_catalog.record_image_ne(ROW(");
    put_updated(sql, merge, column);
    if (suffix != NULL)
        haul_putf(sql, " IS DISTINCT FROM t.%s%s", name_of(merge, column), suffix);
    else
        haul_putf(sql, "), ROW(t.%s))", name_of(merge, column));
}

/* Arrays compare NULLs as equal and, unlike IS NOT DISTINCT FROM, can be joined by hashing. */
static void
put_equality(haul_buffer *sql, const haul_merge *merge, size_t column)
{
    const char *name = name_of(merge, column);

    if (merge->nulls_match && !merge->destination->table.not_null[column])
        haul_putf(sql, "ARRAY[s.%s] = ARRAY[t.%s]", name, name);
    else
        haul_putf(sql, "s.%s = t.%s", name, name);
}

/* The columns flagged in `these` but not in `except`.  Returns whether there were any. */
static bool
put_columns(haul_buffer *sql, const haul_merge *merge, const bool *these, const bool *except,
            column_writer write, const char *between)
{
    bool any = false;

    for (size_t column = 0; column < merge->destination->table.count; column++)
        if (these[column] && (except == NULL || !except[column]))
        {
            haul_putf(sql, "%s", any ? between : "");
            write(sql, merge, column);
            any = true;
        }
    return any;
}

char *
haul_merge_create_sql(const haul_merge *merge)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE TEMP TABLE " HAUL_STAGE_TABLE " ON COMMIT DROP AS SELECT ");
    put_columns(&sql, merge, merge->staged, NULL, put_plain, ", ");
    haul_putf(&sql,
              ", NULL::bigint AS " HAUL_STAGE_PLACE ", NULL::pg_catalog.text AS " HAUL_STAGE_ABSENT
              ", NULL::pg_catalog.bytea AS " HAUL_STAGE_SAVED " FROM %s WITH NO DATA;"
              " CREATE TEMP TABLE " HAUL_SPARE_TABLE " (LIKE " HAUL_STAGE_TABLE ") ON COMMIT DROP",
              merge->destination->own_rows);
    return sql.data;
}

char *
haul_merge_match_sql(const haul_merge *merge)
{
    haul_buffer sql = {0};

    put_columns(&sql, merge, merge->key, NULL, put_equality, " AND ");
    return sql.data;
}

char *
haul_merge_index_sql(const haul_merge *merge)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE UNIQUE INDEX ON " HAUL_STAGE_TABLE " (");
    put_columns(&sql, merge, merge->key, NULL, put_plain, ", ");
    haul_putf(&sql, ")%s", merge->nulls_match ? " NULLS NOT DISTINCT" : "");
    return sql.data;
}

char *
haul_merge_weed_sql(const haul_merge *merge, bool last_wins)
{
    haul_buffer sql = {0};
    haul_buffer key = {0};
    char *match = haul_merge_match_sql(merge);

    put_columns(&key, merge, merge->key, NULL, put_plain, ", ");
    haul_putf(&sql,
              "WITH repeated AS MATERIALIZED (SELECT %s, %s(" HAUL_STAGE_PLACE
              ") AS " HAUL_STAGE_PLACE "   FROM " HAUL_STAGE_TABLE
              " GROUP BY %s HAVING count(*) > 1),"
              " losers AS (DELETE FROM " HAUL_STAGE_TABLE " s USING repeated t"
              "   WHERE EXISTS (TABLE repeated) AND %s"
              "     AND s." HAUL_STAGE_PLACE " <> t." HAUL_STAGE_PLACE " RETURNING s.*)"
              " INSERT INTO " HAUL_SPARE_TABLE " TABLE losers",
              key.data, last_wins ? "max" : "min", key.data, match);
    haul_buffer_free(&key);
    free(match);
    return sql.data;
}

/* "delta": the rows that need work. */
static void
put_delta(haul_buffer *sql, const haul_merge *merge, const char *match, bool updates)
{
    haul_buffer is_new = {0};

    haul_putf(&is_new, "%s",
              match == NULL        ? "true"
              : merge->nulls_match ? "t.tableoid IS NULL"
                                   : "(");
    if (match != NULL && !merge->nulls_match)
    {
        put_columns(&is_new, merge, merge->key, NULL, put_old, ", ");
        haul_putf(&is_new, ") IS NULL");
    }
    haul_putf(sql,
              "WITH delta AS MATERIALIZED (SELECT s.*, %s AS pg_haul_new FROM " HAUL_STAGE_TABLE
              " s",
              is_new.data);
    if (match != NULL)
        haul_putf(sql, " LEFT JOIN %s t ON %s", merge->destination->own_rows, match);
    haul_putf(sql, " WHERE s." HAUL_STAGE_PLACE " BETWEEN $1 AND $2 AND (%s", is_new.data);
    if (updates)
    {
        haul_putf(sql, " OR ");
        put_columns(sql, merge, merge->staged, merge->key, put_difference, " OR ");
    }
    haul_putf(sql, "))");
    haul_buffer_free(&is_new);
}

char *
haul_merge_apply_sql(const haul_merge *merge)
{
    const haul_destination *destination = merge->destination;
    char *match = merge->key != NULL ? haul_merge_match_sql(merge) : NULL;
    haul_buffer assignments = {0};
    haul_buffer sql = {0};
    bool updates = merge->updates && put_columns(&assignments, merge, merge->staged, merge->key,
                                                 put_assignment, ", ");

    put_delta(&sql, merge, match, updates);
    if (updates)
        haul_putf(&sql,
                  ", updated AS (UPDATE %s t SET %s FROM delta s"
                  " WHERE NOT s.pg_haul_new AND %s RETURNING 1)",
                  destination->own_rows, assignments.data, match);
    haul_putf(&sql, ", inserted AS (INSERT INTO %s (", destination->relation.sql_name);
    put_columns(&sql, merge, merge->staged, NULL, put_plain, ", ");
    haul_putf(&sql, ") OVERRIDING SYSTEM VALUE SELECT ");
    put_columns(&sql, merge, merge->staged, NULL, put_inserted, ", ");

    /* Updates come first, as they may free unique values for the inserts. */
    haul_putf(&sql,
              " FROM delta s WHERE s.pg_haul_new ORDER BY s." HAUL_STAGE_PLACE " RETURNING 1)"
              " SELECT (SELECT count(*) FROM delta), %s, (SELECT count(*) FROM inserted)",
              updates ? "(SELECT count(*) FROM updated)" : "0");
    haul_buffer_free(&assignments);
    free(match);
    return sql.data;
}
