/*
 * merge_sql.c: writes the statements of a merge.
 *
 * INSERT ... ON CONFLICT locks every row that it meets, changed or not, draws from sequences for
 * rows that exist, and refuses a file that lacks a NOT NULL column.  So a join finds the rows that
 * need work instead, wherever that gives the same table.  The join would go wrong if a BEFORE
 * INSERT trigger changed a row's key, or if a policy hid a row that the index has.
 *
 * A row is "proposed" when it is given to INSERT ... ON CONFLICT.  The alias s is a staged row, and
 * t a row of the table.
 */
#include "cli/merge/merge_sql.h"

#include <inttypes.h>

/*
 * The clauses of ON CONFLICT see neither the staged row nor each other, and a partitioned table has
 * no xmax to tell an insert from an update.  So the clauses pass values in these custom settings,
 * which works because the server takes one row at a time through all of them.
 */
#define ABSENT_SETTING "'pg_haul_merge.absent'"       /* the row's pg_haul_absent */
#define OUTCOME_SETTING "'pg_haul_merge.outcome'"     /* 'new', 'borrowed' or 'updated' */
#define UNTOUCHED_SETTING "'pg_haul_merge.untouched'" /* how many rows needed no update */
#define MET_KEY_SETTING "'pg_haul_merge.met_key'"     /* the key that a winner conflicted with */
#define DIVERGED_SETTING "'pg_haul_merge.diverged'"   /* a duplicate conflicted with another key */

/* SQL that reads such a setting, and SQL that sets one and returns the new value. */
#define GET(setting) "pg_catalog.current_setting(" setting ")"
#define SET(setting, value) "pg_catalog.set_config(" setting ", " value ", true)"

/* The pieces of one statement. */
typedef struct builder
{
    const haul_merge_plan *plan;
    const haul_table *table;
    haul_borrowing borrowing;

    /* These are set by begin_statement().  A list that has no column is "". */
    const char *is_new;      /* the condition that the outer join found no row t for s */
    const char *outer_join;  /* that join, or "" without a key */
    const char *insert;      /* an INSERT up to its SELECT */
    const char *names;       /* the columns that the INSERT lists */
    const char *values;      /* what the INSERT gives them */
    const char *assignments; /* the SET list of an UPDATE */
    const char *differences; /* the condition that the UPDATE would change t */
    bool borrows;            /* some of the values need t */
} builder;

#define piece(b, ...) haul_piece((b)->plan, __VA_ARGS__)

/* ---- Columns ---- */

/*
 * Whether a proposed row that lacks the column takes the value of the row that it matches.  A new
 * row then needs the default written out, which is not possible if the role cannot name the type,
 * nor for an identity column unless the role is the owner: calling nextval() takes a privilege.
 */
static bool
is_borrowed(const builder *b, size_t column)
{
    const haul_column_info *attribute = &b->table->attributes[column];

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
    const haul_column_info *attribute = &b->table->attributes[column];

    return b->plan->destination->relation.kind == 'v' && b->plan->destination->may_insert &&
           !b->plan->present[column] && attribute->is_domain && attribute->default_sql == NULL;
}

/*
 * SQL for a column of the row `alias`.  A domain is cast to its base type, since the stage may hold
 * the column as that type.
 */
static const char *
value_of(builder *b, const char *alias, size_t column)
{
    const haul_column_info *attribute = &b->table->attributes[column];

    if (attribute->casts_to_base)
        return piece(b, "%s.%s::%s", alias, attribute->sql_name, attribute->base_name);
    return piece(b, "%s.%s", alias, attribute->sql_name);
}

/*
 * A present column of an alias, or `fallback` in the rows that lack the column.  `absent` is SQL
 * for the row's pg_haul_absent.
 */
static const char *
value_or(builder *b, const char *alias, const char *absent, size_t column, const char *fallback)
{
    if (!b->plan->sometimes_absent[column])
        return value_of(b, alias, column);
    return piece(b, "CASE WHEN " HAUL_IS_ABSENT_SQL " THEN %s ELSE %s END", absent, column + 1,
                 fallback, value_of(b, alias, column));
}

/*
 * The value that an INSERT gives a column: the staged one, a borrowed one, or the default.  Without
 * the default's cast, a CASE could take the default's type, and round the staged values.
 */
static const char *
inserted_value(builder *b, size_t column)
{
    const haul_column_info *attribute = &b->table->attributes[column];
    const char *fallback = "NULL";

    if (is_unchecked_null(b, column))
        return piece(b, "(NULL::%s).%s", b->plan->destination->relation.sql_name,
                     attribute->sql_name);
    if (attribute->default_sql != NULL)
        fallback = piece(b, "CAST(%s AS %s)", attribute->default_sql, attribute->base_name);
    if (is_borrowed(b, column))
        fallback = piece(b, "CASE WHEN NOT %s THEN %s ELSE %s END", b->is_new,
                         value_of(b, "t", column), fallback);
    return b->plan->present[column] ? value_or(b, "s", "s.pg_haul_absent", column, fallback)
                                    : fallback;
}

/*
 * The condition that changing a column from `before` to `after` changes the row.  An operator
 * serves where equal values are also identical; a typmod fixes the scale of a numeric and the
 * padding of a char.  Comparing the stored bytes is slower, but tells 1.0 from 1.00.
 */
static const char *
differs_sql(builder *b, const haul_column *column, const char *before, const char *after)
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
        case HAUL_TYPE_NUMERIC:
            if (column->typmod >= 0 || column->type != HAUL_TYPE_NUMERIC)
                return piece(b, "%s IS DISTINCT FROM %s", after, before);
            break;
        case HAUL_TYPE_TEXT:
        case HAUL_TYPE_VARCHAR:
        case HAUL_TYPE_BPCHAR:
            if (column->typmod >= 0 || column->type != HAUL_TYPE_BPCHAR)
                return piece(b, "%s IS DISTINCT FROM %s COLLATE \"C\"", after, before);
            break;
        default:
            break;
    }
    return piece(b, "pg_catalog.record_image_ne(ROW(%s), ROW(%s))", after, before);
}

/* ---- Statements ---- */

/*
 * The condition that the outer join found no row t for s.  A NULL in t's key shows that, unless the
 * key is NULLS NOT DISTINCT.  For such a key the test is on tableoid if the role may read that, and
 * is otherwise a subquery.
 */
static const char *
is_new_sql(builder *b)
{
    const haul_merge_plan *plan = b->plan;

    if (plan->key == NULL)
        return "true";
    if (!plan->key->nulls_match)
        return piece(b, "pg_catalog.num_nulls(t.%s) = 1", plan->key->parts[0].sql_name);
    if (plan->destination->may_select)
        return "t.tableoid IS NULL";
    return piece(b, "NOT EXISTS (SELECT FROM %s t WHERE %s)", plan->destination->own_rows,
                 plan->match);
}

/*
 * Makes the pieces that the statements share.  An update takes its values from the alias `source`,
 * or keeps t's where that row lacks the column; `absent` is SQL for the row's pg_haul_absent.
 */
static builder
begin_statement(const haul_merge_plan *plan, haul_borrowing borrowing, const char *source,
                const char *absent)
{
    const haul_destination *destination = plan->destination;
    builder b = {.plan = plan, .table = &destination->table, .borrowing = borrowing};
    haul_strings names = {0}, values = {0}, assignments = {0}, differences = {0};
    haul_arena *arena = plan->scratch;

    b.is_new = is_new_sql(&b);
    b.outer_join = plan->key == NULL
                       ? ""
                       : piece(&b, "LEFT JOIN %s t ON %s", destination->own_rows, plan->match);
    for (size_t column = 0; column < b.table->count; column++)
    {
        const char *name = b.table->attributes[column].sql_name;

        b.borrows |= is_borrowed(&b, column);
        if (plan->present[column] || is_borrowed(&b, column) || is_unchecked_null(&b, column))
        {
            haul_arena_push(arena, &names, "%s", name);
            haul_arena_push(arena, &values, "%s", inserted_value(&b, column));
        }
        if (plan->updates && plan->present[column] && !plan->key->columns[column])
        {
            const char *before = value_of(&b, "t", column);
            const char *after = value_or(&b, source, absent, column, before);

            haul_arena_push(arena, &assignments, "%s = %s", name, after);
            haul_arena_push(arena, &differences, "%s",
                            differs_sql(&b, &b.table->columns[column], before, after));
        }
    }
    b.names = haul_strings_join(arena, &names, ", ");
    b.values = haul_strings_join(arena, &values, ", ");
    b.assignments = haul_strings_join(arena, &assignments, ", ");
    b.differences = haul_strings_join(arena, &differences, " OR ");

    /* Rows of JSON Lines may have no column at all, though not where there is a key. */
    b.insert = piece(&b, "INSERT INTO %s AS t", destination->relation.sql_name);
    if (names.count > 0)
        b.insert = piece(&b, "%s (%s) OVERRIDING SYSTEM VALUE", b.insert, b.names);
    return b;
}

/* An ON CONFLICT clause that updates the rows for which `condition` holds, if it updates any. */
static const char *
on_conflict(builder *b, const char *condition)
{
    const char *key = haul_key_names(b->plan->scratch, b->plan->key, "");

    if (*b->assignments == '\0')
        return piece(b, "ON CONFLICT (%s) DO NOTHING", key);
    return piece(b, "ON CONFLICT (%s) DO UPDATE SET %s WHERE %s", key, b->assignments, condition);
}

bool
haul_merge_rows_are_whole(const haul_merge_plan *plan)
{
    size_t count = plan->destination->table.count;

    return memchr(plan->present, false, count) == NULL &&
           memchr(plan->sometimes_absent, true, count) == NULL;
}

/* The join's UPDATE would have TimescaleDB decompress every chunk. */
bool
haul_merge_needs_upsert(const haul_merge_plan *plan)
{
    const haul_destination *table = plan->destination;

    return plan->key != NULL && plan->key->is_arbiter && !plan->replaces &&
           (table->changes_inserts || table->has_row_security ||
            table->relation.manager == HAUL_MANAGER_TIMESCALEDB);
}

/*
 * The statement has three parts: `delta` is the staged rows that are new or differ from the
 * table's, `updated` applies the latter, and `inserted` adds the former.  The insert counts the
 * updated rows so as to run after them, since updates may free unique values.
 *
 * Where others may write, the UPDATE passes over a row whose xmin is no longer the one that the
 * join saw, as it does over a deleted row.  attempt.c then starts again, since the session that
 * changed the row may also have changed rows that seemed to need nothing.
 *
 * In a plain table the UPDATE fetches each row by its TID, which beats a second join however many
 * rows change.  The planner chooses that if it expects few, as it does of a test with a cast.
 */
char *
haul_merge_join_sql(const haul_merge_plan *plan, const char *which, uint64_t rows)
{
    const haul_destination *destination = plan->destination;
    builder b = begin_statement(plan, HAUL_BORROW_NOTHING, "s", "s.pg_haul_absent");
    bool updates = *b.assignments != '\0';
    bool checks_version =
        updates && !plan->replaces && destination->may_select && !destination->is_foreign;
    const char *delta = piece(
        &b,
        "SELECT s.*, %s AS pg_haul_new%s FROM pg_temp.pg_haul_stage s %s WHERE %s AND (%s OR %s)",
        b.is_new, checks_version ? ", t.xmin AS pg_haul_version, t.ctid AS pg_haul_tid" : "",
        b.outer_join, which, b.is_new, updates ? b.differences : "false");
    const char *finds_row = checks_version && destination->relation.kind == 'r'
                                ? "s.pg_haul_new::int = 0 AND t.ctid = s.pg_haul_tid"
                                : piece(&b, "NOT s.pg_haul_new AND %s", plan->match);
    const char *update = "SELECT 1 WHERE false";

    if (updates)
        update = piece(&b, "UPDATE %s t SET %s FROM delta s WHERE %s%s RETURNING 1",
                       destination->own_rows, b.assignments, finds_row,
                       checks_version ? " AND (t.xmin = s.pg_haul_version) IS TRUE" : "");

    /* clang-format off */
    return piece(&b,
        "WITH delta AS MATERIALIZED (%s), updated AS (%s),"
        " inserted AS (%s SELECT %s FROM delta s"
        "   WHERE s.pg_haul_new AND (SELECT count(*) FROM updated) >= 0"
        "   ORDER BY s.pg_haul_position RETURNING 1)"
        " SELECT (SELECT count(*) FROM inserted), done, %" PRIu64 " - needed, old - done, 0"
        " FROM (SELECT count(*) FROM updated) u (done),"
        "   (SELECT count(*), count(*) FILTER (WHERE NOT pg_haul_new) FROM delta) d (needed, old)",
        delta, update, b.insert, b.values, rows);
    /* clang-format on */
}

/* The rows are sorted only if a default may draw numbers in their order. */
char *
haul_merge_insert_sql(const haul_merge_plan *plan, const char *which)
{
    builder b = begin_statement(plan, HAUL_BORROW_NOTHING, "s", "s.pg_haul_absent");

    return piece(&b, "%s SELECT %s FROM pg_temp.pg_haul_stage s WHERE %s%s", b.insert, b.values,
                 which, haul_merge_rows_are_whole(plan) ? "" : " ORDER BY s.pg_haul_position");
}

/*
 * The rows are proposed in input order.  The WHERE above `proposed` is always true, and sets the
 * row's settings just before the server takes the row; OFFSET 0 keeps that WHERE above the sort.
 *
 * The WHERE of DO UPDATE is true for a row that changes, and marks the row as updated.  For any
 * other row it is false, and counts the row.  RETURNING then reports each stored row's outcome.
 * DO NOTHING has no WHERE, so the rows that it leaves are counted by a join.
 */
char *
haul_merge_upsert_sql(const haul_merge_plan *plan, const char *which, haul_borrowing borrowing)
{
    builder b = begin_statement(plan, borrowing, "excluded", GET(ABSENT_SETTING));
    bool lacks = memchr(plan->sometimes_absent, true, b.table->count) != NULL;
    const char *proposed =
        piece(&b,
              "SELECT %s, %s, CASE WHEN %s THEN 'new' ELSE 'borrowed' END"
              " FROM pg_temp.pg_haul_stage s %s WHERE %s ORDER BY s.pg_haul_position OFFSET 0",
              b.values, lacks ? "coalesce(s.pg_haul_absent, '')" : "''",
              b.borrows ? b.is_new : "true", b.borrows ? b.outer_join : "", which);
    const char *changes = NULL;
    const char *untouched = GET(UNTOUCHED_SETTING);

    /* clang-format off */
    if (*b.assignments != '\0')
        changes = piece(&b, "CASE WHEN %s THEN " SET(OUTCOME_SETTING, "'updated'") " <> ''"
                            " ELSE " SET(UNTOUCHED_SETTING, "(%s::bigint + 1)::pg_catalog.text")
                            " = '' END", b.differences, untouched);
    else
        untouched = piece(&b, "(SELECT count(*) FROM pg_temp.pg_haul_stage s"
                              " WHERE %s AND EXISTS (SELECT FROM %s t WHERE %s))",
                          which, plan->destination->own_rows, plan->match);
    return piece(&b,
        "SELECT " SET(UNTOUCHED_SETTING, "'0'") ";"
        " WITH merged AS (%s SELECT %s FROM (%s) AS proposed (%s, pg_haul_absent, pg_haul_outcome)"
        "   WHERE " SET(ABSENT_SETTING, "pg_haul_absent")
        "     <> " SET(OUTCOME_SETTING, "pg_haul_outcome")
        "   %s RETURNING " GET(OUTCOME_SETTING) " AS outcome)"
        " SELECT count(*) FILTER (WHERE outcome = 'new'),"
        "   count(*) FILTER (WHERE outcome = 'updated'), %s, 0,"
        "   count(*) FILTER (WHERE outcome = 'borrowed') FROM merged",
        b.insert, b.names, proposed, b.names, on_conflict(&b, changes), untouched);
    /* clang-format on */
}

/*
 * A winner may itself be a duplicate, so its position is looked for both as it is and inverted.
 * Each winner clears MET_KEY_SETTING, and then sets it to the key that it conflicts with.  The
 * duplicate that follows must conflict with the same key, and no row may be inserted.  No row is
 * updated.
 */
char *
haul_merge_duplicates_sql(const haul_merge_plan *plan, int64_t first, int64_t last,
                          haul_borrowing borrowing)
{
    builder b = begin_statement(plan, borrowing, "t", "''");
    const char *met =
        piece(&b, "ROW(%s)::pg_catalog.text", haul_key_names(plan->scratch, plan->key, "t."));

    /* clang-format off */
    const char *compare = piece(&b,
        "'' = CASE WHEN " GET(MET_KEY_SETTING) " IN ('', %s COLLATE \"C\")"
        " THEN " SET(MET_KEY_SETTING, "%s") " ELSE " SET(DIVERGED_SETTING, "'t'") " END", met, met);
    const char *proposed = piece(&b,
        "SELECT %s, p.wins FROM pg_temp.pg_haul_duplicate x"
        " JOIN pg_temp.pg_haul_stage l ON l.pg_haul_position = ~x.loser CROSS JOIN LATERAL"
        "   (VALUES (x.winner, true), (~x.winner, true), (~x.loser, false)) p (stored, wins)"
        " JOIN pg_temp.pg_haul_stage s ON s.pg_haul_position = p.stored %s"
        " WHERE x.winner BETWEEN %" PRId64 " AND %" PRId64
        " ORDER BY x.loser, p.wins DESC OFFSET 0",
        b.values, b.borrows ? b.outer_join : "", first, last);

    return piece(&b,
        "SELECT " SET(DIVERGED_SETTING, "'f'") ";"
        " WITH added AS (%s SELECT %s FROM (%s) AS proposed (%s, pg_haul_wins)"
        "   WHERE NOT pg_haul_wins OR " SET(MET_KEY_SETTING, "''") " = '' %s RETURNING 1)"
        " SELECT count(*) > 0 OR " GET(DIVERGED_SETTING) "::bool FROM added",
        b.insert, b.names, proposed, b.names, on_conflict(&b, compare));
    /* clang-format on */
}
