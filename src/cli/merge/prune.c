/*
 * prune.c: for --replace, deletes the rows that the delivery no longer has.  A foreign key may
 * refuse that, or a change of the values it refers to, but is never left to cascade: a delivery
 * must not change other tables, nor rows that it brought.
 *
 * A new row need not have the key that it was staged with, which may be NULL or changed by a
 * trigger.  So only rows that are known to be old are ever deleted.
 */
#include "cli/merge/prune.h"

#include "cli/db/references.h"
#include "cli/db/savepoint.h"
#include "cli/merge/stage.h"
#include "cli/common/progress.h"

#include <stdlib.h>

/* Each has the key, the partition and the TID of some of the table's rows. */
#define OLD_TABLE "pg_temp.pg_haul_old"
#define DOOMED_TABLE "pg_temp.pg_haul_doomed"

/* The keys of all the rows that have been deleted, if the input lacks some columns. */
#define GONE_TABLE "pg_temp.pg_haul_gone"

/* The keys of the rows that a foreign key refers to, its number, and the values referred to. */
#define HELD_TABLE "pg_temp.pg_haul_held"

struct haul_pruner
{
    const haul_merge *merge;
    PGconn *connection;
    const char *table;
    PGresult *references;
    char *key;                       /* the key's columns of t */
    char *identity;                  /* those, and where t is: the columns of OLD_TABLE */
    char *t_is_doomed, *c_is_doomed; /* conditions on a row of the table, by its alias */
    bool remembers;
    bool holds;
    bool has_gone;
};

static const char *
reference(const haul_pruner *self, int number, int field)
{
    return PQgetvalue(self->references, number, field);
}

static bool
has(const haul_pruner *self, int number, int field)
{
    return haul_truth_at(self->references, number, field);
}

static _Noreturn void
refuse(const haul_pruner *self, int number, const char *deed, const char *remedy)
{
    haul_die(HAUL_EXIT_REFUSED,
             has(self, number, HAUL_REFERENCE_IS_HIDDEN)
                 ? "the input %s, and row security hides whether %s refers to them"
                   "\nhint: If that is wanted, %s those rows of %s first."
                 : "the input %s that %s refers to, which would change that table"
                   "\nhint: If that is wanted, %s those rows of %s first.",
             deed, reference(self, number, HAUL_REFERENCE_LABEL), remedy,
             self->merge->destination->relation.label);
}

/* ---- Updating ---- */

/* Only a trigger can change the key. */
static bool
may_cascade_update(const haul_pruner *self, int number)
{
    return has(self, number, HAUL_REFERENCE_ON_UPDATE) &&
           (!has(self, number, HAUL_REFERENCE_TO_FLAGGED) ||
            self->merge->destination->changes_updates);
}

/*
 * A trigger or a generated column can change a value that the stage does not show, so the values
 * are compared before and after.  A row that the stage does not match is never updated.
 */
static void
hold_values(haul_pruner *self, int number)
{
    haul_run(self->connection,
             "%s SELECT %s, %d AS pg_haul_number, ROW(%s)::pg_catalog.text AS pg_haul_values"
             "  FROM %s t WHERE EXISTS (SELECT FROM " HAUL_STAGE_TABLE " s WHERE %s)"
             "   AND (%s OR EXISTS (SELECT FROM %s c WHERE %s))",
             self->holds ? "INSERT INTO " HELD_TABLE
                         : "CREATE TEMP TABLE " HELD_TABLE " ON COMMIT DROP AS",
             self->key, number, reference(self, number, HAUL_REFERENCE_VALUES),
             reference(self, number, HAUL_REFERENCE_PARENT), self->merge->match,
             has(self, number, HAUL_REFERENCE_IS_HIDDEN) ? "true" : "false",
             reference(self, number, HAUL_REFERENCE_CHILD),
             reference(self, number, HAUL_REFERENCE_CONDITION));
    self->holds = true;
}

int
haul_pruner_find_change(const haul_pruner *self)
{
    for (int number = 0; number < PQntuples(self->references); number++)
        if (may_cascade_update(self, number) &&
            haul_run(self->connection,
                     "SELECT FROM " HELD_TABLE " s WHERE s.pg_haul_number = %d"
                     " AND NOT EXISTS (SELECT FROM %s t WHERE %s"
                     "   AND s.pg_haul_values = ROW(%s)::pg_catalog.text COLLATE \"C\") LIMIT 1",
                     number, self->table, self->merge->match,
                     reference(self, number, HAUL_REFERENCE_VALUES)) > 0)
            return number;
    return -1;
}

static void
check_values(const haul_pruner *self)
{
    int number = haul_pruner_find_change(self);

    if (number >= 0)
        refuse(self, number, "changes values", "update");
}

/* ---- Deleting ---- */

void
haul_pruner_remember(haul_pruner *self)
{
    if (!self->remembers)
        haul_run(self->connection,
                 "CREATE TEMP TABLE " OLD_TABLE " (LIKE " DOOMED_TABLE ") ON COMMIT DROP;"
                 " INSERT INTO " OLD_TABLE " SELECT %s FROM %s t;"
                 " ANALYZE " OLD_TABLE,
                 self->identity, self->table);
    self->remembers = true;
}

/* Fills DOOMED_TABLE.  An update moves a row, so old rows are found by key, if they have one. */
static uint64_t
find_doomed(const haul_pruner *self, const char *unless)
{
    const haul_merge *merge = self->merge;
    char *has_key = haul_key_match(merge->key, "t", "t");
    haul_buffer sql = {0};
    uint64_t count;

    haul_putf(&sql,
              "TRUNCATE " DOOMED_TABLE "; INSERT INTO " DOOMED_TABLE " SELECT %s FROM %s t"
              " WHERE NOT EXISTS (SELECT FROM " HAUL_STAGE_TABLE " s WHERE %s AND NOT (%s))",
              self->identity, self->table, merge->match, unless);
    if (self->remembers)
        haul_putf(&sql,
                  " AND EXISTS (SELECT FROM " OLD_TABLE " s WHERE %s)"
                  " UNION ALL SELECT * FROM " OLD_TABLE " t WHERE (%s) IS NOT TRUE",
                  merge->match, has_key);
    count = haul_run(self->connection, "%s", sql.data);
    haul_buffer_free(&sql);
    free(has_key);
    return count;
}

/* Whether, by that foreign key, a row that is to stay may refer to one that is to go. */
static bool
would_cascade(const haul_pruner *self, int number)
{
    const char *parent = reference(self, number, HAUL_REFERENCE_PARENT);

    if (!has(self, number, HAUL_REFERENCE_ON_DELETE))
        return false;
    if (has(self, number, HAUL_REFERENCE_IS_HIDDEN))
        return haul_run(self->connection, "SELECT FROM %s t WHERE %s LIMIT 1", parent,
                        self->t_is_doomed) > 0;
    return haul_run(self->connection,
                    "SELECT FROM %s c JOIN %s t ON %s WHERE %s AND NOT %s LIMIT 1",
                    reference(self, number, HAUL_REFERENCE_CHILD), parent,
                    reference(self, number, HAUL_REFERENCE_CONDITION), self->t_is_doomed,
                    has(self, number, HAUL_REFERENCE_IS_OWN) ? self->c_is_doomed : "false") > 0;
}

/* Deletes the doomed rows, of which there are that many.  False if a constraint refuses. */
static bool
delete_doomed(const haul_pruner *self, uint64_t count, bool must)
{
    char *sql = haul_string("DELETE FROM %s t WHERE %s", self->table, self->t_is_doomed);
    PGresult *result;
    bool deleted;

    haul_savepoint_begin(self->connection);
    result = haul_savepoint_run(self->connection, sql);
    deleted = haul_is_success(result);
    if (!deleted && must)
        haul_die_server(self->connection, result, NULL);
    if (deleted && strtoull(PQcmdTuples(result), NULL, 10) > count &&
        !self->merge->destination->may_select)
        haul_die(HAUL_EXIT_REFUSED,
                 "this role cannot tell some old rows of %s from new ones, as their key is NULL\n"
                 "hint: Grant it SELECT on the whole table.",
                 self->merge->destination->relation.label);
    if (deleted && strtoull(PQcmdTuples(result), NULL, 10) != count)
        haul_destination_die_kept(self->merge->destination);
    haul_savepoint_end(self->connection, deleted);
    PQclear(result);
    free(sql);
    return deleted;
}

/* A later row may take the key of one that is deleted. */
static void
forget_doomed(haul_pruner *self)
{
    const char *match = self->merge->match;

    if (!haul_merge_rows_are_whole(self->merge))
    {
        haul_run(self->connection, "%s SELECT %s FROM " DOOMED_TABLE " t",
                 self->has_gone ? "INSERT INTO " GONE_TABLE
                                : "CREATE TEMP TABLE " GONE_TABLE " ON COMMIT DROP AS",
                 self->key);
        self->has_gone = true;
    }
    if (self->remembers)
        haul_run(self->connection,
                 "DELETE FROM " OLD_TABLE " t USING " DOOMED_TABLE " s WHERE %s;"
                 " DELETE FROM " OLD_TABLE " t USING " DOOMED_TABLE " s"
                 " WHERE t.pg_haul_part = s.pg_haul_part AND t.pg_haul_tid = s.pg_haul_tid",
                 match);
    if (self->holds)
        haul_run(self->connection, "DELETE FROM " HELD_TABLE " t USING " DOOMED_TABLE " s WHERE %s",
                 match);
}

int64_t
haul_prune(haul_pruner *self, const char *unless, bool must)
{
    uint64_t count;
    bool deleted = true;

    haul_progress_phase("deleting");
    count = find_doomed(self, unless);
    if (count > 0)
    {
        check_values(self);
        haul_run(self->connection, "ANALYZE " DOOMED_TABLE);
        for (int number = 0; deleted && number < PQntuples(self->references); number++)
            if (!(deleted = !would_cascade(self, number)) && must)
                refuse(self, number, "lacks rows", "delete");
        deleted = deleted && delete_doomed(self, count, must);
        if (deleted)
            forget_doomed(self);
    }
    haul_progress_phase("merging");
    return deleted ? (int64_t) count : -1;
}

/* ---- The start and the end ---- */

/*
 * An expression that tells the row of an alias from all others until the row is updated.  Grants on
 * columns do not extend to the TID.  Such a role gets the text of the key instead, along with the
 * input's other columns if the key can be NULL.
 */
static char *
row_id_sql(const haul_merge *merge, const char *alias)
{
    const haul_table *table = &merge->destination->table;
    haul_buffer sql = {0};
    bool is_nullable = false;

    if (merge->destination->may_select)
        return haul_string("%1$s.tableoid, %1$s.ctid", alias);
    for (size_t i = 0; i < merge->key->count; i++)
        is_nullable |= !table->not_null[merge->key->parts[i].column];
    haul_putf(&sql, "0, ROW(0");
    for (size_t i = 0; i < table->count; i++)
        if (merge->key->columns[i] || (is_nullable && merge->given[i]))
            haul_putf(&sql, ", %s.%s", alias, table->attributes[i].sql_name);
    haul_putf(&sql, ")::pg_catalog.text COLLATE \"C\"");
    return sql.data;
}

static char *
is_doomed_sql(const haul_merge *merge, const char *alias)
{
    char *id = row_id_sql(merge, alias);
    char *sql = haul_string(
        "EXISTS (SELECT FROM " DOOMED_TABLE " d WHERE (d.pg_haul_part, d.pg_haul_tid) = (%s))", id);

    free(id);
    return sql;
}

haul_pruner *
haul_pruner_create(const haul_merge *merge)
{
    haul_pruner *self = haul_alloc(1, sizeof(*self));
    char *id = row_id_sql(merge, "t");
    char *names = haul_key_names(merge->key, "");
    bool cascades = false;

    self->merge = merge;
    self->connection = merge->connection;
    self->table = merge->destination->own_rows;
    self->references =
        haul_references_read(merge->destination, merge->connection, merge->key->columns);
    self->key = haul_key_names(merge->key, "t.");
    self->identity = haul_string("%s, %s", self->key, id);
    free(id);
    self->t_is_doomed = is_doomed_sql(merge, "t");
    self->c_is_doomed = is_doomed_sql(merge, "c");
    haul_run(self->connection,
             "CREATE TEMP TABLE " DOOMED_TABLE
             " (%s, pg_haul_part, pg_haul_tid) ON COMMIT DROP AS SELECT %s FROM %s t WITH NO DATA",
             names, self->identity, self->table);

    free(names);

    /* This keeps new references out between a check and the change that it allows.  Readers go on.
     */
    for (int number = 0; number < PQntuples(self->references); number++)
        cascades |= has(self, number, HAUL_REFERENCE_ON_DELETE) || may_cascade_update(self, number);
    if (cascades)
        haul_run(self->connection, "LOCK TABLE %s IN EXCLUSIVE MODE", self->table);

    for (int number = 0; number < PQntuples(self->references); number++)
        if (may_cascade_update(self, number))
            hold_values(self, number);
    if (self->holds)
        haul_run(self->connection, "ANALYZE " HELD_TABLE);
    return self;
}

void
haul_pruner_finish(haul_pruner *self)
{
    check_values(self);
    if (self->has_gone &&
        haul_run(self->connection, "SELECT FROM " GONE_TABLE " s JOIN %s t ON %s LIMIT 1",
                 self->table, self->merge->match) > 0)
        haul_die(HAUL_EXIT_REFUSED,
                 "rows of %s cannot be updated in place, and would lose the columns that the input "
                 "lacks\ndetail: %s\nhint: Deliver every column.",
                 self->merge->destination->relation.label,
                 self->merge->destination->changes_inserts
                     ? "A trigger changes their key, or they exchange unique values."
                     : "They exchange unique values, and the constraint is not DEFERRABLE.");
    PQclear(self->references);
    free(self->t_is_doomed);
    free(self->c_is_doomed);
    free(self->identity);
    free(self->key);
    free(self);
}
