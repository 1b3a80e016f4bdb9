/*
 * old_rows.c: deletes obsolete rows, the old ones that the input no longer has.
 *
 * A foreign key may refuse a deletion, or a change of the values that it refers to, but must not
 * cascade: a load may change neither other tables nor the rows that it brought.  A deletion is
 * checked beforehand.  An update can only be checked afterwards, and is rolled back if it has
 * cascaded.
 *
 * In the SQL, t is a row of the destination and c a row that refers to t.  plan->match compares the
 * keys of the aliases s and t, so a temporary table takes one of those two aliases wherever it is
 * joined by the key.  "The key" is the one that the merge matches rows on.
 *
 * A new row need not have the key that it was staged with, which may be NULL or changed by a
 * trigger.  So only rows that are known to be old are ever deleted.
 */
#include "cli/merge/old_rows.h"

#include "cli/common/progress.h"
#include "cli/merge/empty.h"

/*
 * The rows that the table had before the merge, and those of them that are about to be deleted.
 * Both tables have the key's columns, and then the two values of row_id_sql().
 */
#define OLD_TABLE "pg_temp.pg_haul_old"
#define OBSOLETE_TABLE "pg_temp.pg_haul_obsolete"

/* The keys of all the rows that have been deleted, in a sync or if the input lacks columns. */
#define DELETED_TABLE "pg_temp.pg_haul_deleted"

/*
 * The values that foreign keys referred to before the merge.  There is a row for each foreign key
 * and each referenced row that the merge may update.  Its columns are those of the merge's key;
 * pg_haul_number, the foreign key's index in `references`; and pg_haul_values, the referenced
 * values as text.
 */
#define SAVED_VALUES_TABLE "pg_temp.pg_haul_referred"

struct haul_old_rows
{
    const haul_merge_plan *plan;
    PGconn *connection;
    const char *table;                /* the destination, for FROM */
    const haul_reference *references; /* the foreign keys; a NULL label ends the array */
    const char *key;                  /* the key's columns of t */
    const char *key_and_id;           /* those and t's row_id_sql(): the columns of OLD_TABLE */
    const char *t_is_obsolete, *c_is_obsolete; /* conditions: that row is to be deleted */
    bool has_old_table, has_saved_values, has_deleted_table;
    uint64_t deleted; /* how many rows so far */
};

/*
 * Throws the error for a foreign key that would cascade.  `action` says what the input does, and
 * `remedy` is the verb for what the user can do beforehand.
 */
static _Noreturn void
refuse_cascade(const haul_old_rows *self, const haul_reference *reference, const char *action,
               const char *remedy)
{
    haul_throw(HAUL_EXIT_REFUSED,
               reference->is_hidden
                   ? "the input %s, and row security hides whether %s refers to them"
                     "\nhint: If that is wanted, %s those rows of %s first."
                   : "the input %s that %s refers to, which would change that table"
                     "\nhint: If that is wanted, %s those rows of %s first.",
               action, reference->label, remedy, self->plan->destination->relation.label);
}

/* ---- Updating ---- */

/*
 * Whether an update can cascade through a foreign key.  One that refers only to columns of the
 * merge's key cannot, unless a trigger changes those.
 */
static bool
may_cascade_update(const haul_old_rows *self, const haul_reference *reference)
{
    return reference->on_update &&
           (!reference->to_flagged || self->plan->destination->changes_updates);
}

/*
 * Saves the values that a foreign key refers to, for the rows that the merge may update.  A trigger
 * or a generated column can change a value that the stage does not show, so the values are compared
 * before and after.
 */
static void
save_referred_values(haul_old_rows *self, const haul_reference *reference)
{
    haul_run(self->connection,
             "%s SELECT %s, %td AS pg_haul_number, ROW(%s)::pg_catalog.text AS pg_haul_values"
             "  FROM %s t WHERE EXISTS (SELECT FROM pg_temp.pg_haul_stage s WHERE %s)"
             "   AND (%s OR EXISTS (SELECT FROM %s c WHERE %s))",
             self->has_saved_values ? "INSERT INTO " SAVED_VALUES_TABLE
                                    : "CREATE TEMP TABLE " SAVED_VALUES_TABLE " ON COMMIT DROP AS",
             self->key, reference - self->references, reference->values, reference->parent,
             self->plan->match, reference->is_hidden ? "true" : "false", reference->child,
             reference->condition);
    self->has_saved_values = true;
}

/*
 * An update has cascaded if the table no longer has a row with the saved key and the saved values.
 * The values are compared as text, byte for byte.
 */
const haul_reference *
haul_old_rows_find_cascade(const haul_old_rows *self)
{
    for (const haul_reference *each = self->references; each->label != NULL; each++)
        if (may_cascade_update(self, each) &&
            haul_run(self->connection,
                     "SELECT FROM " SAVED_VALUES_TABLE " s WHERE s.pg_haul_number = %td"
                     " AND NOT EXISTS (SELECT FROM %s t WHERE %s"
                     "   AND s.pg_haul_values = ROW(%s)::pg_catalog.text COLLATE \"C\") LIMIT 1",
                     each - self->references, self->table, self->plan->match, each->values) > 0)
            return each;
    return NULL;
}

static void
check_no_cascade(const haul_old_rows *self)
{
    const haul_reference *cascaded = haul_old_rows_find_cascade(self);

    if (cascaded != NULL)
        refuse_cascade(self, cascaded, "changes values", "update");
}

/* ---- Deleting ---- */

void
haul_old_rows_record(haul_old_rows *self)
{
    if (!self->has_old_table)
        haul_run(self->connection,
                 "CREATE TEMP TABLE " OLD_TABLE " (LIKE " OBSOLETE_TABLE ") ON COMMIT DROP;"
                 " INSERT INTO " OLD_TABLE " SELECT %s FROM %s t;"
                 " ANALYZE " OLD_TABLE,
                 self->key_and_id, self->table);
    self->has_old_table = true;
}

/*
 * Fills OBSOLETE_TABLE, and returns its number of rows.  An update changes a row's ID, so an old
 * row is recognized by its key.  A row whose key does not even match itself, because of a NULL, is
 * never updated and keeps its ID.
 */
static uint64_t
find_obsolete(const haul_old_rows *self, const char *ignored)
{
    const haul_merge_plan *plan = self->plan;
    const char *only_old = "";

    if (self->has_old_table)
        only_old = haul_piece(plan,
                              " AND EXISTS (SELECT FROM " OLD_TABLE " s WHERE %s)"
                              " UNION ALL SELECT * FROM " OLD_TABLE " t WHERE (%s) IS NOT TRUE",
                              plan->match, haul_key_match(plan->scratch, plan->key, "t", "t"));
    return haul_run(
        self->connection,
        "TRUNCATE " OBSOLETE_TABLE "; INSERT INTO " OBSOLETE_TABLE " SELECT %s FROM %s t"
        " WHERE NOT EXISTS (SELECT FROM pg_temp.pg_haul_stage s WHERE %s AND NOT (%s))%s",
        self->key_and_id, self->table, plan->match, ignored, only_old);
}

/* Whether, by that foreign key, a row that is to stay may refer to an obsolete one. */
static bool
would_cascade(const haul_old_rows *self, const haul_reference *reference)
{
    if (!reference->on_delete)
        return false;
    if (reference->is_hidden)
        return haul_run(self->connection, "SELECT FROM %s t WHERE %s LIMIT 1", reference->parent,
                        self->t_is_obsolete) > 0;
    return haul_run(self->connection,
                    "SELECT FROM %s c JOIN %s t ON %s WHERE %s AND NOT %s LIMIT 1",
                    reference->child, reference->parent, reference->condition, self->t_is_obsolete,
                    reference->is_own ? self->c_is_obsolete : "false") > 0;
}

/*
 * Deletes the obsolete rows, `count` in number.  If a constraint refuses, this throws under `must`,
 * and otherwise returns false.
 */
static bool
delete_obsolete(const haul_old_rows *self, uint64_t count, bool must)
{
    const haul_destination *destination = self->plan->destination;
    PGresult *result = haul_savepoint_exec(self->connection, "DELETE FROM %s t WHERE %s",
                                           self->table, self->t_is_obsolete);
    bool succeeded = haul_is_success(haul_check_row_result(self->connection, result));
    uint64_t deleted = haul_take_count(must ? haul_check_result(self->connection, result) : result);

    if (deleted > count && !destination->may_select)
        haul_throw(HAUL_EXIT_REFUSED,
                   "this role cannot tell some old rows of %s from new ones, as their key is NULL\n"
                   "hint: Grant it SELECT on the whole table.",
                   destination->relation.label);
    if (succeeded && deleted != count)
        haul_throw_rows_kept(destination);
    haul_savepoint_end(self->connection, succeeded);
    return succeeded;
}

/*
 * Takes the rows just deleted out of the temporary tables, since a new row may take the key or the
 * ID of one.  Their keys go to DELETED_TABLE.
 */
static void
forget_obsolete(haul_old_rows *self)
{
    const char *match = self->plan->match;

    if (self->plan->options.delete_missing || !haul_merge_rows_are_whole(self->plan))
    {
        haul_run(self->connection, "%s SELECT %s FROM " OBSOLETE_TABLE " t",
                 self->has_deleted_table ? "INSERT INTO " DELETED_TABLE
                                         : "CREATE TEMP TABLE " DELETED_TABLE " ON COMMIT DROP AS",
                 self->key);
        self->has_deleted_table = true;
    }
    if (self->has_old_table)
        haul_run(self->connection,
                 "DELETE FROM " OLD_TABLE " t USING " OBSOLETE_TABLE " s WHERE %s;"
                 " DELETE FROM " OLD_TABLE " t USING " OBSOLETE_TABLE " s"
                 " WHERE t.pg_haul_part = s.pg_haul_part AND t.pg_haul_id = s.pg_haul_id",
                 match);
    if (self->has_saved_values)
        haul_run(self->connection,
                 "DELETE FROM " SAVED_VALUES_TABLE " t USING " OBSOLETE_TABLE " s WHERE %s", match);
}

bool
haul_old_rows_delete(haul_old_rows *self, const char *ignored, bool must)
{
    const haul_reference *blocker = self->references;
    uint64_t count;
    bool succeeded = true;

    haul_progress_phase("deleting");
    count = find_obsolete(self, ignored);
    if (count > 0)
    {
        check_no_cascade(self);
        haul_run(self->connection, "ANALYZE " OBSOLETE_TABLE);
        while (blocker->label != NULL && !would_cascade(self, blocker))
            blocker++;
        if (blocker->label != NULL && must)
            refuse_cascade(self, blocker, "lacks rows", "delete");
        succeeded = blocker->label == NULL && delete_obsolete(self, count, must);
        if (succeeded)
        {
            forget_obsolete(self);
            self->deleted += count;
        }
    }
    haul_progress_phase("merging");
    return succeeded;
}

/* ---- The start and the end ---- */

/*
 * Returns SQL for two values that identify the row of an alias until the row is updated: its
 * partition and its TID.  A role with privileges on single columns can read neither.  For such a
 * role the two values are zero and the text of the key, along with the input's other columns if the
 * key can be NULL.
 */
static const char *
row_id_sql(const haul_merge_plan *plan, const char *alias)
{
    const haul_table *table = &plan->destination->table;
    haul_strings values = {0};
    bool is_nullable = haul_key_is_nullable(plan->key, table);

    if (plan->destination->may_select)
        return haul_piece(plan, "%1$s.tableoid, %1$s.ctid", alias);
    for (size_t i = 0; i < table->count; i++)
        if (plan->key->columns[i] || (is_nullable && plan->present[i]))
            haul_arena_push(plan->scratch, &values, "%s.%s", alias, table->attributes[i].sql_name);
    return haul_piece(plan, "0, ROW(0, %s)::pg_catalog.text COLLATE \"C\"",
                      haul_strings_join(plan->scratch, &values, ", "));
}

/* A format for the condition that the row with some row_id_sql() is in OBSOLETE_TABLE. */
#define IS_OBSOLETE_SQL                                                                            \
    "EXISTS (SELECT FROM " OBSOLETE_TABLE " d WHERE (d.pg_haul_part, d.pg_haul_id) = (%s))"

haul_old_rows *
haul_old_rows_begin(const haul_merge_plan *plan)
{
    haul_arena *arena = plan->arena;
    haul_old_rows *self = haul_arena_array(arena, 1, sizeof(*self));
    bool cascades = false;

    self->plan = plan;
    self->connection = plan->connection;
    self->table = plan->destination->own_rows;
    self->references =
        haul_references_read(arena, plan->destination, plan->connection, plan->key->columns);
    self->key = haul_key_names(arena, plan->key, "t.");
    self->key_and_id = haul_arena_format(arena, "%s, %s", self->key, row_id_sql(plan, "t"));
    self->t_is_obsolete = haul_arena_format(arena, IS_OBSOLETE_SQL, row_id_sql(plan, "t"));
    self->c_is_obsolete = haul_arena_format(arena, IS_OBSOLETE_SQL, row_id_sql(plan, "c"));
    haul_run(self->connection,
             "CREATE TEMP TABLE " OBSOLETE_TABLE " (%s, pg_haul_part, pg_haul_id)"
             " ON COMMIT DROP AS SELECT %s FROM %s t WITH NO DATA",
             haul_key_names(arena, plan->key, ""), self->key_and_id, self->table);

    /* EXCLUSIVE mode keeps new references out between a check and its change.  Readers go on. */
    for (const haul_reference *each = self->references; each->label != NULL; each++)
        cascades |= each->on_delete || may_cascade_update(self, each);
    if (cascades)
        haul_run(self->connection, "LOCK TABLE %s IN EXCLUSIVE MODE", self->table);

    for (const haul_reference *each = self->references; each->label != NULL; each++)
        if (may_cascade_update(self, each))
            save_referred_values(self, each);
    if (self->has_saved_values)
        haul_run(self->connection, "ANALYZE " SAVED_VALUES_TABLE);
    return self;
}

/* The slice sees the table under its own name, and no other table. */
uint64_t
haul_old_rows_record_missing(haul_old_rows *self)
{
    const haul_merge_plan *plan = self->plan;
    const char *names = haul_key_names(plan->scratch, plan->key, "");
    uint64_t count = haul_run(
        self->connection,
        "CREATE TEMP TABLE " OLD_TABLE " ON COMMIT DROP AS SELECT * FROM"
        " (SELECT %s, %s FROM %s WHERE " HAUL_SLICE_SQL ") t (%s, pg_haul_part, pg_haul_id)"
        " WHERE NOT EXISTS (SELECT FROM pg_temp.pg_haul_stage s WHERE %s)",
        names, row_id_sql(plan, plan->destination->relation.sql_name), self->table,
        plan->options.slice != NULL ? plan->options.slice : "true", names, plan->match);

    haul_run(self->connection, "ANALYZE " OLD_TABLE);
    self->has_old_table = true;
    return count;
}

_Noreturn void
haul_throw_keys_changed(const haul_destination *table)
{
    haul_throw(
        HAUL_EXIT_REFUSED,
        "a trigger on %s changes the keys of rows, so --delete-missing cannot tell which are "
        "missing\nhint: Deliver the keys as the table stores them.",
        table->relation.label);
}

uint64_t
haul_old_rows_finish(const haul_old_rows *self)
{
    check_no_cascade(self);
    if (self->has_deleted_table &&
        haul_run(self->connection, "SELECT FROM " DELETED_TABLE " s JOIN %s t ON %s LIMIT 1",
                 self->table, self->plan->match) > 0)
    {
        if (self->plan->options.delete_missing)
            haul_throw_keys_changed(self->plan->destination);
        haul_throw(
            HAUL_EXIT_REFUSED,
            "rows of %s cannot be updated in place, and would lose the columns that the input "
            "lacks\ndetail: %s\nhint: Deliver every column.",
            self->plan->destination->relation.label,
            self->plan->destination->changes_inserts
                ? "A trigger changes their key, or they exchange unique values."
                : "They exchange unique values, and the constraint is not DEFERRABLE.");
    }
    return self->deleted;
}
