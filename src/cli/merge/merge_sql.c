/*
 * merge_sql.c: writes the statements of a merge.
 *
 * INSERT ... ON CONFLICT locks every row that it meets, changed or not, draws from sequences for
 * rows that exist, and refuses a file that lacks a NOT NULL column.  So a join finds the rows that
 * need work instead, wherever that gives the same table.  The join cannot where a trigger comes
 * between the staged row and the index, or a policy between the index and the join.
 */
#include "cli/merge/merge_sql.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * The clauses of ON CONFLICT see neither the staged row nor each other, and a partitioned table has
 * no xmax to tell an insert from an update.  So the clauses pass values in these custom settings,
 * which works because the server takes one row at a time through all of them.
 */
#define ABSENT_SETTING "'pg_haul_merge.absent'"       /* the row's HAUL_ABSENT */
#define OUTCOME_SETTING "'pg_haul_merge.outcome'"     /* 'new', 'borrowed' or 'updated' */
#define UNTOUCHED_SETTING "'pg_haul_merge.untouched'" /* how many rows needed no update */
#define MET_KEY_SETTING "'pg_haul_merge.met_key'"     /* the key that a winner conflicted with */
#define DIVERGED_SETTING "'pg_haul_merge.diverged'"   /* a duplicate conflicted with another key */

/* A statement that is being written. */
typedef struct builder
{
    haul_buffer sql;
    const haul_merge_plan *plan;
    const haul_table *table;
    const char *source; /* the alias of the row whose values update t */
    const char *absent; /* an expression for that row's HAUL_ABSENT */
    haul_borrowing borrowing;
} builder;

typedef void (*column_writer)(builder *b, size_t column);
typedef bool (*column_filter)(const builder *b, size_t column);

/* ---- Columns ---- */

/* Whether an UPDATE sets the column. */
static bool
is_updated(const builder *b, size_t column)
{
    return b->plan->updates && b->plan->present[column] && !b->plan->key->columns[column];
}

/*
 * Whether a proposed row that lacks the column takes the value of the row that it matches.  A new
 * row then needs the default written out, which is not possible if the role cannot name the type,
 * nor for an identity column unless the role is the owner: calling nextval() takes a privilege.
 */
static bool
is_borrowed(const builder *b, size_t column)
{
    const haul_attribute *attribute = &b->table->attributes[column];

    if (b->borrowing == HAUL_BORROW_NOTHING ||
        (attribute->hides_type && attribute->default_sql != NULL) ||
        (b->plan->present[column] && !b->plan->sometimes_absent[column]))
        return false;
    if (attribute->is_numbered)
        return !attribute->is_identity || b->plan->destination->is_owner;
    return b->borrowing == HAUL_BORROW_ALL ||
           (b->table->not_null[column] && attribute->default_sql == NULL);
}

/*
 * Whether a view's trigger is to get, for an absent column of a domain, a NULL that the domain has
 * not checked.  COPY gives the trigger such a NULL, whereas INSERT would check a NOT NULL domain.
 */
static bool
is_unchecked_null(const builder *b, size_t column)
{
    const haul_attribute *attribute = &b->table->attributes[column];

    return b->plan->destination->relation.kind == 'v' && b->plan->destination->may_insert &&
           !b->plan->present[column] && attribute->is_domain && attribute->default_sql == NULL;
}

/* Whether an INSERT lists the column. */
static bool
is_inserted(const builder *b, size_t column)
{
    return b->plan->present[column] || is_borrowed(b, column) || is_unchecked_null(b, column);
}

/* Whether any column passes the filter. */
static bool
has_columns(const builder *b, column_filter wanted)
{
    for (size_t column = 0; column < b->table->count; column++)
        if (wanted(b, column))
            return true;
    return false;
}

/* Calls `write` for each column that passes the filter, with a separator between the calls. */
static void
put_columns(builder *b, column_filter wanted, column_writer write, const char *separator)
{
    const char *before = "";

    for (size_t column = 0; column < b->table->count; column++)
        if (wanted(b, column))
        {
            haul_putf(&b->sql, "%s", before);
            write(b, column);
            before = separator;
        }
}

static void
put_name(builder *b, size_t column)
{
    haul_putf(&b->sql, "%s", b->table->attributes[column].sql_name);
}

/* Appends a column of an alias.  A domain is cast to its base type, which the stage may have. */
static void
put_value(builder *b, const char *alias, size_t column)
{
    const haul_attribute *attribute = &b->table->attributes[column];

    haul_putf(&b->sql, "%s.%s", alias, attribute->sql_name);
    if (attribute->casts_to_base)
        haul_putf(&b->sql, "::%s", attribute->base_name);
}

/*
 * Appends the condition that the outer join found no row t for s.  A NULL in t's key shows that,
 * unless NULLs match; tableoid then serves, if the role may read it.
 */
static void
put_is_new(builder *b)
{
    const haul_key *key = b->plan->key;

    if (key == NULL)
        haul_putf(&b->sql, "true");
    else if (key->nulls_match && b->plan->destination->may_select)
        haul_putf(&b->sql, "t.tableoid IS NULL");
    else if (key->nulls_match)
        haul_putf(&b->sql, "NOT EXISTS (SELECT FROM %s t WHERE %s)", b->plan->destination->own_rows,
                  b->plan->match);
    else
        haul_putf(&b->sql, "pg_catalog.num_nulls(t.%s) = 1", key->parts[0].sql_name);
}

/*
 * Appends the value to insert for a column that the row lacks: the default, or a borrowed value.
 * Without the cast, an enclosing CASE could take the default's type, and round the staged values.
 */
static void
put_default(builder *b, size_t column)
{
    const haul_attribute *attribute = &b->table->attributes[column];

    if (is_borrowed(b, column))
    {
        haul_putf(&b->sql, "CASE WHEN NOT ");
        put_is_new(b);
        haul_putf(&b->sql, " THEN ");
        put_value(b, "t", column);
        haul_putf(&b->sql, " ELSE ");
    }
    if (attribute->default_sql != NULL)
        haul_putf(&b->sql, "CAST(%s AS %s)", attribute->default_sql, attribute->base_name);
    else
        haul_putf(&b->sql, "NULL");
    haul_putf(&b->sql, "%s", is_borrowed(b, column) ? " END" : "");
}

/* Appends the value that an INSERT gives the column. */
static void
put_inserted(builder *b, size_t column)
{
    if (is_unchecked_null(b, column))
        haul_putf(&b->sql, "(NULL::%s).%s", b->plan->destination->relation.sql_name,
                  b->table->attributes[column].sql_name);
    else if (!b->plan->present[column])
        put_default(b, column);
    else if (!b->plan->sometimes_absent[column])
        put_value(b, "s", column);
    else
    {
        haul_putf(&b->sql, "CASE WHEN ");
        haul_put_is_absent(&b->sql, "s." HAUL_ABSENT, column);
        haul_putf(&b->sql, " THEN ");
        put_default(b, column);
        haul_putf(&b->sql, " ELSE ");
        put_value(b, "s", column);
        haul_putf(&b->sql, " END");
    }
}

/* Appends the value that an UPDATE gives the column.  A row that lacks it keeps t's value. */
static void
put_updated(builder *b, size_t column)
{
    if (b->plan->sometimes_absent[column])
    {
        haul_putf(&b->sql, "CASE WHEN ");
        haul_put_is_absent(&b->sql, b->absent, column);
        haul_putf(&b->sql, " THEN ");
        put_value(b, "t", column);
        haul_putf(&b->sql, " ELSE ");
    }
    put_value(b, b->source, column);
    haul_putf(&b->sql, "%s", b->plan->sometimes_absent[column] ? " END" : "");
}

static void
put_assignment(builder *b, size_t column)
{
    haul_putf(&b->sql, "%s = ", b->table->attributes[column].sql_name);
    put_updated(b, column);
}

/*
 * Returns what to append to a comparison of the column so that equal values are also identical, or
 * NULL if nothing can do that.  A typmod fixes the scale of a numeric and the padding of a char.
 */
static const char *
identity_suffix(const haul_column *column)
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

/*
 * Appends the condition that an UPDATE would change the column.  The fallback compares the stored
 * bytes, which is slower, but needs no operator and tells 1.0 from 1.00.
 */
static void
put_difference(builder *b, size_t column)
{
    const char *suffix = identity_suffix(&b->table->columns[column]);

    haul_putf(&b->sql, "%s", suffix != NULL ? "" : "pg_catalog.record_image_ne(ROW(");
    put_updated(b, column);
    haul_putf(&b->sql, "%s", suffix != NULL ? " IS DISTINCT FROM " : "), ROW(");
    put_value(b, "t", column);
    haul_putf(&b->sql, "%s", suffix != NULL ? suffix : "))");
}

/* ---- Statements ---- */

/* Appends an INSERT up to its SELECT list.  Rows of JSON Lines may have no column at all. */
static void
put_insert(builder *b)
{
    haul_putf(&b->sql, "INSERT INTO %s AS t", b->plan->destination->relation.sql_name);
    if (has_columns(b, is_inserted))
    {
        haul_putf(&b->sql, " (");
        put_columns(b, is_inserted, put_name, ", ");
        haul_putf(&b->sql, ") OVERRIDING SYSTEM VALUE");
    }
    haul_putf(&b->sql, " SELECT ");
}

bool
haul_merge_rows_are_whole(const haul_merge_plan *plan)
{
    size_t count = plan->destination->table.count;

    return memchr(plan->present, false, count) == NULL &&
           memchr(plan->sometimes_absent, true, count) == NULL;
}

bool
haul_merge_needs_upsert(const haul_merge_plan *plan)
{
    return plan->key != NULL && plan->key->is_arbiter && !plan->replaces &&
           (plan->destination->changes_inserts || plan->destination->has_row_security);
}

/*
 * The statement has three parts: `delta` is the staged rows that are new or differ from the
 * table's, `updated` applies the latter, and `inserted` adds the former.
 *
 * Where others may write, the UPDATE passes over a row whose xmin is no longer the one that the
 * join saw, as it does over a deleted row.  attempt.c then starts again, since the session that
 * changed the row may also have changed rows that seemed to need nothing.
 */
char *
haul_merge_join_sql(const haul_merge_plan *plan, const char *which, uint64_t rows)
{
    const haul_destination *destination = plan->destination;
    builder b = {
        .plan = plan, .table = &destination->table, .source = "s", .absent = "s." HAUL_ABSENT};
    bool updates = has_columns(&b, is_updated);
    bool checks_version =
        updates && !plan->replaces && destination->may_select && !destination->is_foreign;

    haul_putf(&b.sql, "WITH delta AS MATERIALIZED (SELECT s.*, ");
    put_is_new(&b);
    haul_putf(&b.sql, " AS pg_haul_new%s FROM " HAUL_STAGE_TABLE " s",
              checks_version ? ", t.xmin AS pg_haul_version" : "");
    if (plan->key != NULL)
        haul_putf(&b.sql, " LEFT JOIN %s t ON %s", destination->own_rows, plan->match);
    haul_putf(&b.sql, " WHERE %s AND (", which);
    put_is_new(&b);
    haul_putf(&b.sql, "%s", updates ? " OR " : "");
    put_columns(&b, is_updated, put_difference, " OR ");

    haul_putf(&b.sql, ")), updated AS (");
    if (updates)
    {
        haul_putf(&b.sql, "UPDATE %s t SET ", destination->own_rows);
        put_columns(&b, is_updated, put_assignment, ", ");
        haul_putf(&b.sql, " FROM delta s WHERE NOT s.pg_haul_new AND %s%s RETURNING 1", plan->match,
                  checks_version ? " AND (t.xmin = s.pg_haul_version) IS TRUE" : "");
    }
    else
        haul_putf(&b.sql, "SELECT WHERE false");

    /* Updates come first, as they may free unique values for the inserts. */
    haul_putf(&b.sql, "), inserted AS (");
    put_insert(&b);
    put_columns(&b, is_inserted, put_inserted, ", ");
    haul_putf(
        &b.sql,
        " FROM delta s WHERE s.pg_haul_new AND (SELECT count(*) FROM updated) >= 0"
        " ORDER BY s." HAUL_POSITION " RETURNING 1)"
        " SELECT (SELECT count(*) FROM inserted), done, %" PRIu64 " - needed, old - done, 0"
        " FROM (SELECT count(*) FROM updated) u (done),"
        "   (SELECT count(*), count(*) FILTER (WHERE NOT pg_haul_new) FROM delta) d (needed, old)",
        rows);
    return b.sql.data;
}

/*
 * Appends the SELECT list and source of an upsert: the selected rows in input order.  The outer
 * WHERE is always true, and sets the row's settings just before the server takes the row; OFFSET 0
 * keeps the planner from moving that WHERE below the sort.
 */
static void
put_proposals(builder *b, const char *which)
{
    const haul_merge_plan *plan = b->plan;
    bool borrows = has_columns(b, is_borrowed);
    bool lacks = memchr(plan->sometimes_absent, true, b->table->count) != NULL;

    put_columns(b, is_inserted, put_name, ", ");
    haul_putf(&b->sql, " FROM (SELECT ");
    put_columns(b, is_inserted, put_inserted, ", ");
    haul_putf(&b->sql, ", %s, CASE WHEN ", lacks ? "coalesce(s." HAUL_ABSENT ", '')" : "''");
    if (borrows)
        put_is_new(b);
    haul_putf(&b->sql, "%s THEN 'new' ELSE 'borrowed' END FROM " HAUL_STAGE_TABLE " s",
              borrows ? "" : "true");
    if (borrows)
        haul_putf(&b->sql, " LEFT JOIN %s t ON %s", plan->destination->own_rows, plan->match);
    haul_putf(&b->sql, " WHERE %s ORDER BY s." HAUL_POSITION " OFFSET 0) AS proposed (", which);
    put_columns(b, is_inserted, put_name, ", ");
    haul_putf(&b->sql, ", " HAUL_ABSENT ", pg_haul_outcome)"
                       " WHERE pg_catalog.set_config(" ABSENT_SETTING ", " HAUL_ABSENT ", true)"
                       "   <> pg_catalog.set_config(" OUTCOME_SETTING ", pg_haul_outcome, true)");
}

/*
 * Appends the ON CONFLICT clause.  Returns whether that is a DO UPDATE, whose WHERE the caller must
 * then append.
 */
static bool
put_on_conflict(builder *b)
{
    char *key = haul_key_names(b->plan->key, "");
    bool updates = has_columns(b, is_updated);

    haul_putf(&b->sql, " ON CONFLICT (%s) DO %s", key, updates ? "UPDATE SET " : "NOTHING");
    put_columns(b, is_updated, put_assignment, ", ");
    free(key);
    return updates;
}

/*
 * The WHERE of DO UPDATE is true for a row that changes, and marks the row as updated.  For any
 * other row it is false, and counts the row.  RETURNING then reports each stored row's outcome.
 */
char *
haul_merge_upsert_sql(const haul_merge_plan *plan, const char *which, haul_borrowing borrowing)
{
    builder b = {.plan = plan,
                 .table = &plan->destination->table,
                 .source = "excluded",
                 .absent = "pg_catalog.current_setting(" ABSENT_SETTING ")",
                 .borrowing = borrowing};
    bool updates;

    haul_putf(&b.sql,
              "SELECT pg_catalog.set_config(" UNTOUCHED_SETTING ", '0', true); WITH merged AS (");
    put_insert(&b);
    put_proposals(&b, which);
    updates = put_on_conflict(&b);
    if (updates)
    {
        haul_putf(&b.sql, " WHERE CASE WHEN ");
        put_columns(&b, is_updated, put_difference, " OR ");
        haul_putf(&b.sql, " THEN pg_catalog.set_config(" OUTCOME_SETTING ", 'updated', true) <> ''"
                          " ELSE pg_catalog.set_config(" UNTOUCHED_SETTING
                          ", (pg_catalog.current_setting(" UNTOUCHED_SETTING
                          ")::bigint + 1)::pg_catalog.text, true) = '' END");
    }
    haul_putf(&b.sql, " RETURNING pg_catalog.current_setting(" OUTCOME_SETTING ") AS outcome)"
                      " SELECT count(*) FILTER (WHERE outcome = 'new'),"
                      "   count(*) FILTER (WHERE outcome = 'updated'), ");
    if (updates)
        haul_putf(&b.sql, "pg_catalog.current_setting(" UNTOUCHED_SETTING ")");
    else
        haul_putf(&b.sql,
                  "(SELECT count(*) FROM " HAUL_STAGE_TABLE
                  " s WHERE %s AND EXISTS (SELECT FROM %s t WHERE %s))",
                  which, plan->destination->own_rows, plan->match);
    haul_putf(&b.sql, ", 0, count(*) FILTER (WHERE outcome = 'borrowed') FROM merged");
    return b.sql.data;
}

/*
 * A winner may itself be a duplicate, so its position is looked for both plain and inverted.  Each
 * winner clears MET_KEY_SETTING, and then sets it to the key that it conflicts with.  The duplicate
 * that follows must conflict with the same key, and no row may be inserted.  No row is updated.
 */
char *
haul_merge_duplicates_sql(const haul_merge_plan *plan, int64_t first, int64_t last,
                          haul_borrowing borrowing)
{
    builder b = {.plan = plan,
                 .table = &plan->destination->table,
                 .source = "t",
                 .absent = "''",
                 .borrowing = borrowing};
    char *met = haul_key_names(plan->key, "t.");

    haul_putf(&b.sql,
              "SELECT pg_catalog.set_config(" DIVERGED_SETTING ", 'f', true); WITH added AS (");
    put_insert(&b);
    put_columns(&b, is_inserted, put_name, ", ");
    haul_putf(&b.sql, " FROM (SELECT ");
    put_columns(&b, is_inserted, put_inserted, ", ");
    haul_putf(&b.sql,
              ", p.wins FROM " HAUL_DUPLICATE_TABLE " x JOIN " HAUL_STAGE_TABLE " l"
              "   ON l." HAUL_POSITION " = ~x.loser CROSS JOIN LATERAL (VALUES (x.winner, true),"
              "   (~x.winner, true), (~x.loser, false)) p (position, wins)"
              " JOIN " HAUL_STAGE_TABLE " s ON s." HAUL_POSITION " = p.position");
    if (has_columns(&b, is_borrowed))
        haul_putf(&b.sql, " LEFT JOIN %s t ON %s", plan->destination->own_rows, plan->match);
    haul_putf(&b.sql,
              " WHERE x.winner BETWEEN %" PRId64 " AND %" PRId64
              " ORDER BY x.loser, p.wins DESC OFFSET 0) AS proposed (",
              first, last);
    put_columns(&b, is_inserted, put_name, ", ");
    haul_putf(&b.sql, ", pg_haul_wins) WHERE NOT pg_haul_wins"
                      " OR pg_catalog.set_config(" MET_KEY_SETTING ", '', true) = ''");
    if (put_on_conflict(&b))
        haul_putf(&b.sql,
                  " WHERE '' = CASE WHEN pg_catalog.current_setting(" MET_KEY_SETTING ")"
                  "     IN ('', ROW(%1$s)::pg_catalog.text COLLATE \"C\")"
                  "   THEN pg_catalog.set_config(" MET_KEY_SETTING
                  ", ROW(%1$s)::pg_catalog.text, true)"
                  "   ELSE pg_catalog.set_config(" DIVERGED_SETTING ", 't', true) END",
                  met);
    haul_putf(&b.sql, " RETURNING 1) SELECT count(*) > 0"
                      " OR pg_catalog.current_setting(" DIVERGED_SETTING ")::bool FROM added");
    free(met);
    return b.sql.data;
}
