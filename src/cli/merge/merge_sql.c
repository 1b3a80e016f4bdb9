/*
 * merge_sql.c: words the statements of a merge.
 *
 * INSERT ... ON CONFLICT locks every row that it meets, changed or not, draws from sequences for
 * rows that exist, and refuses a file that lacks a NOT NULL column.  So a join finds the rows that
 * need work instead, wherever that gives the same table.  It does not where a trigger comes between
 * the staged row and the index, or a policy between the index and the join.
 */
#include "cli/merge/merge_sql.h"

#include "cli/merge/stage_table.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * The clauses of ON CONFLICT see neither the staged row nor each other, and a partitioned table has
 * no xmax to return.  They pass notes in these settings, as the server takes one row at a time.
 */
#define ABSENT_NOTE "'pg_haul_merge.absent'"         /* the row's HAUL_STAGE_ABSENT */
#define FATE_NOTE "'pg_haul_merge.fate'"             /* 'new', 'borrowed' or 'updated' */
#define LEFT_ALONE_NOTE "'pg_haul_merge.left_alone'" /* a count */
#define MET_NOTE "'pg_haul_merge.met'"               /* the key of the row that a winner has met */
#define PARTED_NOTE "'pg_haul_merge.parted'"         /* whether a spare has met another */

/* A statement under way. */
typedef struct wording
{
    haul_buffer sql;
    const haul_merge *merge;
    const haul_table *table;
    const char *source; /* the alias of the row whose values update t */
    const char *absent; /* an expression for that row's HAUL_STAGE_ABSENT */
    haul_borrowing borrowing;
} wording;

typedef void (*column_writer)(wording *w, size_t column);
typedef bool (*column_filter)(const wording *w, size_t column);

/* ---- Columns ---- */

static bool
is_updated(const wording *w, size_t column)
{
    return w->merge->updates && w->merge->given[column] && !w->merge->key->columns[column];
}

/* Calling nextval() for an identity column takes privileges that only the owner is sure to have. */
static bool
is_borrowed(const wording *w, size_t column)
{
    const haul_attribute *attribute = &w->table->attributes[column];

    if (w->borrowing == HAUL_BORROW_NOTHING ||
        (attribute->hides_type && attribute->default_sql != NULL) ||
        (w->merge->given[column] && !w->merge->lacking[column]))
        return false;
    if (attribute->is_numbered)
        return !attribute->is_identity || w->merge->destination->is_ours;
    return w->borrowing == HAUL_BORROW_ALL ||
           (w->table->not_null[column] && attribute->default_sql == NULL);
}

/* Whether a view's trigger is to get a NULL that no domain has checked, as it does from COPY. */
static bool
is_unchecked_null(const wording *w, size_t column)
{
    const haul_attribute *attribute = &w->table->attributes[column];

    return w->merge->destination->relation.kind == 'v' && w->merge->destination->may_insert &&
           !w->merge->given[column] && attribute->is_domain && attribute->default_sql == NULL;
}

static bool
is_inserted(const wording *w, size_t column)
{
    return w->merge->given[column] || is_borrowed(w, column) || is_unchecked_null(w, column);
}

static bool
has_columns(const wording *w, column_filter wanted)
{
    for (size_t column = 0; column < w->table->count; column++)
        if (wanted(w, column))
            return true;
    return false;
}

static void
put_columns(wording *w, column_filter wanted, column_writer write, const char *between)
{
    const char *before = "";

    for (size_t column = 0; column < w->table->count; column++)
        if (wanted(w, column))
        {
            haul_putf(&w->sql, "%s", before);
            write(w, column);
            before = between;
        }
}

static void
put_name(wording *w, size_t column)
{
    haul_putf(&w->sql, "%s", w->table->attributes[column].sql_name);
}

/* A column of an alias.  The stage may have a domain's base type, so all values are taken as such.
 */
static void
put_value(wording *w, const char *alias, size_t column)
{
    const haul_attribute *attribute = &w->table->attributes[column];

    haul_putf(&w->sql, "%s.%s", alias, attribute->sql_name);
    if (attribute->casts_to_base)
        haul_putf(&w->sql, "::%s", attribute->base_name);
}

static void
put_lacks(haul_buffer *sql, const char *absent, size_t column)
{
    haul_putf(sql, "pg_catalog.substr(%s, %zu, 1) = '1'", absent, column + 1);
}

char *
haul_merge_lacks_sql(size_t column)
{
    haul_buffer sql = {0};

    put_lacks(&sql, "s." HAUL_STAGE_ABSENT, column);
    return sql.data;
}

/* The condition that the outer join found no row t. */
static void
put_is_new(wording *w)
{
    const haul_key *key = w->merge->key;

    if (key == NULL)
        haul_putf(&w->sql, "true");
    else if (key->nulls_match && w->merge->destination->may_select)
        haul_putf(&w->sql, "t.tableoid IS NULL");
    else if (key->nulls_match)
        haul_putf(&w->sql, "NOT EXISTS (SELECT FROM %s t WHERE %s)",
                  w->merge->destination->own_rows, w->merge->match);
    else
        haul_putf(&w->sql, "pg_catalog.num_nulls(t.%s) = 1", key->parts[0].sql_name);
}

/* Without the cast, CASE could take the default's type, and round the staged values through it. */
static void
put_default(wording *w, size_t column)
{
    const haul_attribute *attribute = &w->table->attributes[column];

    if (is_borrowed(w, column))
    {
        haul_putf(&w->sql, "CASE WHEN NOT ");
        put_is_new(w);
        haul_putf(&w->sql, " THEN ");
        put_value(w, "t", column);
        haul_putf(&w->sql, " ELSE ");
    }
    if (attribute->default_sql != NULL)
        haul_putf(&w->sql, "CAST(%s AS %s)", attribute->default_sql, attribute->base_name);
    else
        haul_putf(&w->sql, "NULL");
    haul_putf(&w->sql, "%s", is_borrowed(w, column) ? " END" : "");
}

static void
put_inserted(wording *w, size_t column)
{
    if (is_unchecked_null(w, column))
        haul_putf(&w->sql, "(NULL::%s).%s", w->merge->destination->relation.sql_name,
                  w->table->attributes[column].sql_name);
    else if (!w->merge->given[column])
        put_default(w, column);
    else if (!w->merge->lacking[column])
        put_value(w, "s", column);
    else
    {
        haul_putf(&w->sql, "CASE WHEN ");
        put_lacks(&w->sql, "s." HAUL_STAGE_ABSENT, column);
        haul_putf(&w->sql, " THEN ");
        put_default(w, column);
        haul_putf(&w->sql, " ELSE ");
        put_value(w, "s", column);
        haul_putf(&w->sql, " END");
    }
}

static void
put_updated(wording *w, size_t column)
{
    if (w->merge->lacking[column])
    {
        haul_putf(&w->sql, "CASE WHEN ");
        put_lacks(&w->sql, w->absent, column);
        haul_putf(&w->sql, " THEN ");
        put_value(w, "t", column);
        haul_putf(&w->sql, " ELSE ");
    }
    put_value(w, w->source, column);
    haul_putf(&w->sql, "%s", w->merge->lacking[column] ? " END" : "");
}

static void
put_assignment(wording *w, size_t column)
{
    haul_putf(&w->sql, "%s = ", w->table->attributes[column].sql_name);
    put_updated(w, column);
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
put_difference(wording *w, size_t column)
{
    const char *suffix = exactly(&w->table->columns[column]);

    haul_putf(&w->sql, "%s", suffix != NULL ? "" : "pg_catalog.record_image_ne(ROW(");
    put_updated(w, column);
    haul_putf(&w->sql, "%s", suffix != NULL ? " IS DISTINCT FROM " : "), ROW(");
    put_value(w, "t", column);
    haul_putf(&w->sql, "%s", suffix != NULL ? suffix : "))");
}

/* ---- Statements ---- */

/* An INSERT, up to its SELECT list.  Rows of JSON Lines may have no column at all. */
static void
put_insert(wording *w)
{
    haul_putf(&w->sql, "INSERT INTO %s AS t", w->merge->destination->relation.sql_name);
    if (has_columns(w, is_inserted))
    {
        haul_putf(&w->sql, " (");
        put_columns(w, is_inserted, put_name, ", ");
        haul_putf(&w->sql, ") OVERRIDING SYSTEM VALUE");
    }
    haul_putf(&w->sql, " SELECT ");
}

bool
haul_merge_rows_are_whole(const haul_merge *merge)
{
    size_t count = merge->destination->table.count;

    return memchr(merge->given, false, count) == NULL &&
           memchr(merge->lacking, true, count) == NULL;
}

bool
haul_merge_needs_upsert(const haul_merge *merge)
{
    return merge->key != NULL && merge->key->is_arbiter && !merge->replaces &&
           (merge->destination->changes_inserts || merge->destination->has_row_security);
}

/*
 * The UPDATE passes over a row that is no longer the version that the join saw, as it does over one
 * that is gone.  The session that changed it may also have changed rows that seemed to need
 * nothing.
 */
char *
haul_merge_join_sql(const haul_merge *merge, const char *which, uint64_t rows)
{
    const haul_destination *destination = merge->destination;
    wording w = {.merge = merge,
                 .table = &destination->table,
                 .source = "s",
                 .absent = "s." HAUL_STAGE_ABSENT};
    bool updates = has_columns(&w, is_updated);
    bool watches =
        updates && !merge->replaces && destination->may_select && !destination->is_foreign;

    haul_putf(&w.sql, "WITH delta AS MATERIALIZED (SELECT s.*, ");
    put_is_new(&w);
    haul_putf(&w.sql, " AS pg_haul_new%s FROM " HAUL_STAGE_TABLE " s",
              watches ? ", t.xmin AS pg_haul_version" : "");
    if (merge->key != NULL)
        haul_putf(&w.sql, " LEFT JOIN %s t ON %s", destination->own_rows, merge->match);
    haul_putf(&w.sql, " WHERE %s AND (", which);
    put_is_new(&w);
    haul_putf(&w.sql, "%s", updates ? " OR " : "");
    put_columns(&w, is_updated, put_difference, " OR ");

    haul_putf(&w.sql, ")), updated AS (");
    if (updates)
    {
        haul_putf(&w.sql, "UPDATE %s t SET ", destination->own_rows);
        put_columns(&w, is_updated, put_assignment, ", ");
        haul_putf(&w.sql, " FROM delta s WHERE NOT s.pg_haul_new AND %s%s RETURNING 1",
                  merge->match, watches ? " AND (t.xmin = s.pg_haul_version) IS TRUE" : "");
    }
    else
        haul_putf(&w.sql, "SELECT WHERE false");

    /* Updates come first, as they may free unique values for the inserts. */
    haul_putf(&w.sql, "), inserted AS (");
    put_insert(&w);
    put_columns(&w, is_inserted, put_inserted, ", ");
    haul_putf(
        &w.sql,
        " FROM delta s WHERE s.pg_haul_new AND (SELECT count(*) FROM updated) >= 0"
        " ORDER BY s." HAUL_STAGE_PLACE " RETURNING 1)"
        " SELECT (SELECT count(*) FROM inserted), done, %" PRIu64 " - needed, old - done, 0"
        " FROM (SELECT count(*) FROM updated) u (done),"
        "   (SELECT count(*), count(*) FILTER (WHERE NOT pg_haul_new) FROM delta) d (needed, old)",
        rows);
    return w.sql.data;
}

/* The rows to propose, in order.  Each leaves its notes just before the server takes it. */
static void
put_proposals(wording *w, const char *which)
{
    const haul_merge *merge = w->merge;
    bool borrows = has_columns(w, is_borrowed);
    bool lacks = memchr(merge->lacking, true, w->table->count) != NULL;

    put_columns(w, is_inserted, put_name, ", ");
    haul_putf(&w->sql, " FROM (SELECT ");
    put_columns(w, is_inserted, put_inserted, ", ");
    haul_putf(&w->sql, ", %s, CASE WHEN ", lacks ? "coalesce(s." HAUL_STAGE_ABSENT ", '')" : "''");
    if (borrows)
        put_is_new(w);
    haul_putf(&w->sql, "%s THEN 'new' ELSE 'borrowed' END FROM " HAUL_STAGE_TABLE " s",
              borrows ? "" : "true");
    if (borrows)
        haul_putf(&w->sql, " LEFT JOIN %s t ON %s", merge->destination->own_rows, merge->match);
    haul_putf(&w->sql, " WHERE %s ORDER BY s." HAUL_STAGE_PLACE " OFFSET 0) AS proposed (", which);
    put_columns(w, is_inserted, put_name, ", ");
    haul_putf(&w->sql, ", " HAUL_STAGE_ABSENT ", pg_haul_fate)"
                       " WHERE pg_catalog.set_config(" ABSENT_NOTE ", " HAUL_STAGE_ABSENT ", true)"
                       "   <> pg_catalog.set_config(" FATE_NOTE ", pg_haul_fate, true)");
}

char *
haul_merge_upsert_sql(const haul_merge *merge, const char *which, haul_borrowing borrowing)
{
    wording w = {.merge = merge,
                 .table = &merge->destination->table,
                 .source = "excluded",
                 .absent = "pg_catalog.current_setting(" ABSENT_NOTE ")",
                 .borrowing = borrowing};
    char *key = haul_key_names(merge->key, "");
    bool updates = has_columns(&w, is_updated);

    haul_putf(&w.sql,
              "SELECT pg_catalog.set_config(" LEFT_ALONE_NOTE ", '0', true); WITH merged AS (");
    put_insert(&w);
    put_proposals(&w, which);
    haul_putf(&w.sql, " ON CONFLICT (%s) DO %s", key, updates ? "UPDATE SET " : "NOTHING");
    if (updates)
    {
        put_columns(&w, is_updated, put_assignment, ", ");
        haul_putf(&w.sql, " WHERE CASE WHEN ");
        put_columns(&w, is_updated, put_difference, " OR ");
        haul_putf(&w.sql, " THEN pg_catalog.set_config(" FATE_NOTE ", 'updated', true) <> ''"
                          " ELSE pg_catalog.set_config(" LEFT_ALONE_NOTE
                          ", (pg_catalog.current_setting(" LEFT_ALONE_NOTE
                          ")::bigint + 1)::pg_catalog.text, true) = '' END");
    }
    haul_putf(&w.sql, " RETURNING pg_catalog.current_setting(" FATE_NOTE ") AS fate)"
                      " SELECT count(*) FILTER (WHERE fate = 'new'),"
                      "   count(*) FILTER (WHERE fate = 'updated'), ");
    if (updates)
        haul_putf(&w.sql, "pg_catalog.current_setting(" LEFT_ALONE_NOTE ")");
    else
        haul_putf(&w.sql,
                  "(SELECT count(*) FROM " HAUL_STAGE_TABLE
                  " s WHERE %s AND EXISTS (SELECT FROM %s t WHERE %s))",
                  which, merge->destination->own_rows, merge->match);
    haul_putf(&w.sql, ", 0, count(*) FILTER (WHERE fate = 'borrowed') FROM merged");
    free(key);
    return w.sql.data;
}

char *
haul_merge_spares_sql(const haul_merge *merge, int64_t first, int64_t last,
                      haul_borrowing borrowing)
{
    wording w = {.merge = merge,
                 .table = &merge->destination->table,
                 .source = "t",
                 .absent = "''",
                 .borrowing = borrowing};
    char *key = haul_key_names(merge->key, "");
    char *met = haul_key_names(merge->key, "t.");
    bool updates = has_columns(&w, is_updated);

    haul_putf(&w.sql, "SELECT pg_catalog.set_config(" PARTED_NOTE ", 'f', true); WITH added AS (");
    put_insert(&w);
    put_columns(&w, is_inserted, put_name, ", ");
    haul_putf(&w.sql, " FROM (SELECT ");
    put_columns(&w, is_inserted, put_inserted, ", ");
    haul_putf(&w.sql,
              ", p.wins FROM " HAUL_SPARE_TABLE " x JOIN " HAUL_STAGE_TABLE " l"
              "   ON l." HAUL_STAGE_PLACE " = ~x.loser CROSS JOIN LATERAL (VALUES (x.winner, true),"
              "   (~x.winner, true), (~x.loser, false)) p (place, wins)"
              " JOIN " HAUL_STAGE_TABLE " s ON s." HAUL_STAGE_PLACE " = p.place");
    if (has_columns(&w, is_borrowed))
        haul_putf(&w.sql, " LEFT JOIN %s t ON %s", merge->destination->own_rows, merge->match);
    haul_putf(&w.sql,
              " WHERE x.winner BETWEEN %" PRId64 " AND %" PRId64
              " ORDER BY x.loser, p.wins DESC OFFSET 0) AS proposed (",
              first, last);
    put_columns(&w, is_inserted, put_name, ", ");
    haul_putf(&w.sql,
              ", pg_haul_wins) WHERE NOT pg_haul_wins"
              " OR pg_catalog.set_config(" MET_NOTE ", '', true) = '' ON CONFLICT (%s) DO %s",
              key, updates ? "UPDATE SET " : "NOTHING");
    if (updates)
    {
        put_columns(&w, is_updated, put_assignment, ", ");
        haul_putf(&w.sql,
                  " WHERE '' = CASE WHEN pg_catalog.current_setting(" MET_NOTE ")"
                  "     IN ('', ROW(%1$s)::pg_catalog.text COLLATE \"C\")"
                  "   THEN pg_catalog.set_config(" MET_NOTE ", ROW(%1$s)::pg_catalog.text, true)"
                  "   ELSE pg_catalog.set_config(" PARTED_NOTE ", 't', true) END",
                  met);
    }
    haul_putf(&w.sql, " RETURNING 1) SELECT count(*) > 0"
                      " OR pg_catalog.current_setting(" PARTED_NOTE ")::bool FROM added");
    free(met);
    free(key);
    return w.sql.data;
}
