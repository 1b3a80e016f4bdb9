/*
 * destination.c: reads what the catalogs say about the table and its partitions.
 */
#include "cli/db/destination.h"

#include "cli/db/server_error.h"

#include <inttypes.h>

/*
 * An SQL condition: an enabled row trigger fires before or instead of an event.  In tgtype, 1 is
 * ROW, 2 is BEFORE and 64 is INSTEAD; the events are 4 for INSERT, 8 for DELETE and 16 for UPDATE.
 */
#define TRIGGER_SQL(event)                                                                         \
    "EXISTS (SELECT FROM triggers WHERE tgenabled <> 'D'"                                          \
    "   AND tgtype & 1 <> 0 AND tgtype & 66 <> 0 AND tgtype & " event " <> 0)"

#define FLAG(name) offsetof(haul_destination, name)

/*
 * The catalogs' rows for `tree`, the table $1 and its partitions.  `keys` says of each foreign key
 * whether its referring table is in the tree (`leaves`) and whether its referenced table is in or
 * above the tree (`enters`).  Without MATERIALIZED, an EXISTS would scan the whole catalog in the
 * hope of an early match.
 */
/* clang-format off */
static const char traits_with_sql[] =
    "WITH tree AS (" HAUL_TREE_SQL "),"
    " family AS (TABLE tree UNION SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid)),"
    " members AS MATERIALIZED (SELECT relkind FROM pg_catalog.pg_class"
    "   WHERE oid" HAUL_AMONG_SQL("TABLE tree") "),"
    " indexes AS MATERIALIZED (SELECT indisunique, indisexclusion FROM pg_catalog.pg_index"
    "   WHERE indrelid" HAUL_AMONG_SQL("TABLE tree") "),"
    " triggers AS MATERIALIZED (SELECT tgtype, tgenabled, tgdeferrable, tgisinternal"
    "   FROM pg_catalog.pg_trigger WHERE tgrelid" HAUL_AMONG_SQL("TABLE tree") "),"
    " keys AS (SELECT conrelid IN (TABLE tree) AS leaves, confrelid IN (TABLE family) AS enters"
    "   FROM pg_catalog.pg_constraint"
    "   WHERE contype = 'f' AND oid" HAUL_AMONG_SQL(HAUL_DEPENDENTS_SQL("TABLE family")) ")";
/* clang-format on */

/*
 * The SQL condition for each flag of haul_destination.  A condition sees the table's row c of
 * pg_class, and the queries above.  In pg_rewrite, ev_type '3' is INSERT.
 */
static const struct
{
    size_t offset;
    const char *sql;
} traits[] = {
    {FLAG(has_unique), "EXISTS (SELECT FROM indexes WHERE indisunique OR indisexclusion)"},
    {FLAG(refers_to_others), "EXISTS (SELECT FROM keys WHERE leaves AND NOT enters)"},
    {FLAG(refers_to_itself), "EXISTS (SELECT FROM keys WHERE leaves AND enters)"},
    {FLAG(is_referred_to), "EXISTS (SELECT FROM keys WHERE enters AND NOT leaves)"},
    {FLAG(is_foreign), "EXISTS (SELECT FROM members WHERE relkind = 'f')"},
    {FLAG(has_deferrable), "EXISTS (SELECT FROM triggers WHERE tgdeferrable)"},
    {FLAG(has_triggers), "EXISTS (SELECT FROM triggers WHERE NOT tgisinternal)"},
    {FLAG(changes_inserts), TRIGGER_SQL("4")},
    {FLAG(changes_updates), TRIGGER_SQL("16")},
    {FLAG(changes_deletes), "relhasrules OR " TRIGGER_SQL("8")},
    {FLAG(has_children),
     "relkind <> 'p' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)"},
    {FLAG(has_insert_rules),
     "EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type = '3')"},
    {FLAG(has_row_security), "pg_catalog.row_security_active(c.oid)"},
    {FLAG(hides_rows), HAUL_HIDES_ROWS_SQL("c.oid")},
    {FLAG(may_select), "pg_catalog.has_table_privilege(c.oid, 'SELECT')"},
    {FLAG(may_count), "pg_catalog.has_any_column_privilege(c.oid, 'SELECT')"},
    {FLAG(may_insert), "pg_catalog.has_table_privilege(c.oid, 'INSERT')"},
    {FLAG(may_update), "pg_catalog.has_any_column_privilege(c.oid, 'UPDATE')"},
    {FLAG(may_stage), "pg_catalog.has_database_privilege(pg_catalog.current_database(), 'TEMP')"
                      " AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute own"
                      "   JOIN pg_catalog.pg_attribute hidden USING (attname)"
                      "   WHERE own.attrelid = c.oid AND own.attnum > 0"
                      "     AND hidden.attrelid = c.tableoid AND hidden.attnum < 0)"},
    {FLAG(is_owner), "pg_catalog.pg_has_role(relowner, 'USAGE')"},
};

/* Sets all the flags of the destination, with one query. */
static void
read_traits(haul_destination *destination, PGconn *connection)
{
    haul_buffer sql = {0};
    PGresult *result;

    haul_putf(&sql, "%s SELECT ", traits_with_sql);
    for (size_t i = 0; i < haul_lengthof(traits); i++)
        haul_putf(&sql, "%s%s", i > 0 ? ", " : "", traits[i].sql);
    haul_putf(&sql, " FROM pg_catalog.pg_class c WHERE oid = $1::pg_catalog.oid");

    result = haul_query(connection, sql.data, 1, destination->relation.oid);
    for (size_t i = 0; i < haul_lengthof(traits); i++)
        *(bool *) ((char *) destination + traits[i].offset) = haul_truth_at(result, 0, (int) i);
    destination->may_drop_rows = destination->changes_inserts || destination->is_foreign;
    if (destination->relation.manager != HAUL_MANAGER_NONE)
    {
        /* Neither a shard nor a compressed chunk shows its system columns. */
        destination->may_select = false;
        destination->has_children = false;
    }
    PQclear(result);
    haul_buffer_free(&sql);
}

void
haul_destination_describe(haul_destination *destination, PGconn *connection,
                          const haul_relation *relation)
{
    destination->relation = *relation;
    destination->own_rows = relation->own_rows;
    destination->name = relation->name;
    destination->schema = relation->schema;
    destination->table = haul_table_of_relation(connection, relation);
    if (destination->table.count == 0)
        haul_throw(HAUL_EXIT_FAILED, "%s has no column that can be loaded", relation->label);
    destination->loaded =
        haul_arena_array(&destination->table.arena, destination->table.count, sizeof(bool));
    read_traits(destination, connection);
}

void
haul_destination_borrow(haul_destination *destination, PGconn *connection,
                        const haul_relation *relation)
{
    haul_relation borrowed = *relation;

    borrowed.found = NULL;
    haul_destination_describe(destination, connection, &borrowed);
}

void
haul_destination_free(haul_destination *destination)
{
    haul_relation_free(&destination->relation);
    haul_table_free(&destination->table);
}

/* Whether column i has the same name, type and default in two descriptions of a table. */
static bool
is_same_column(const haul_table *then, const haul_table *now, size_t i)
{
    const haul_column_info *a = &then->attributes[i];
    const haul_column_info *b = &now->attributes[i];

    return strcmp(a->sql_name, b->sql_name) == 0 && a->base_type == b->base_type &&
           strcmp(then->columns[i].type_name, now->columns[i].type_name) == 0 &&
           (a->default_sql == NULL || b->default_sql == NULL
                ? a->default_sql == b->default_sql
                : strcmp(a->default_sql, b->default_sql) == 0);
}

/* A column that was added is no obstacle: it comes after the known ones, and gets its default. */
void
haul_destination_refresh(haul_destination *destination, PGconn *connection,
                         const haul_relation *relation)
{
    haul_table *table = &destination->table;
    const char *label = destination->relation.label;
    bool referred_to_itself = destination->refers_to_itself;
    haul_table now;

    if (!haul_is_same_relation(relation, &destination->relation))
        haul_throw(HAUL_EXIT_REFUSED, "another table has taken the name %s since the last commit",
                   label);
    now = haul_table_of_relation(connection, relation);
    for (size_t i = 0; i < table->count; i++)
    {
        if (i >= now.count || !is_same_column(table, &now, i))
            haul_throw(HAUL_EXIT_REFUSED, "column \"%s\" of %s has changed since the last commit",
                       table->columns[i].name, label);
        table->not_null[i] = now.not_null[i];
    }
    haul_table_free(&now);

    read_traits(destination, connection);
    if (destination->refers_to_itself && !referred_to_itself)
        haul_throw(HAUL_EXIT_REFUSED, "%s has gained a foreign key to itself since the last commit",
                   label);
}

bool
haul_destination_has_inherited_rows(const haul_destination *destination, PGconn *connection)
{
    const haul_relation *relation = &destination->relation;

    /* Asking whether a child has pages takes no privilege, and reads no rows. */
    if (!destination->has_children ||
        !haul_query_finds(
            connection,
            HAUL_DESCENDANTS_SQL
            " SELECT FROM descendants JOIN pg_catalog.pg_class USING (oid)"
            " WHERE oid <> $1 AND (relkind = 'f' OR pg_catalog.pg_relation_size(oid) > 0) LIMIT 1",
            1, relation->oid))
        return false;
    if (!destination->may_count || destination->hides_rows)
        return true;

    /*
     * tableoid needs SELECT on the whole table.  Without that, the counts of rows with and without
     * the children are compared.
     */
    if (destination->may_select)
        return haul_run(connection, "SELECT FROM %s WHERE tableoid <> %s::pg_catalog.oid LIMIT 1",
                        relation->sql_name, relation->oid) > 0;
    return haul_run(connection, "SELECT FROM %s OFFSET (SELECT count(*) FROM %s) LIMIT 1",
                    relation->sql_name, destination->own_rows) > 0;
}

/* Whether other sessions at most read the table, as shown by a lock that is given up at once. */
static bool
has_only_readers(const haul_destination *destination, PGconn *connection)
{
    PGresult *result = haul_savepoint_exec(connection, "LOCK TABLE %s IN EXCLUSIVE MODE NOWAIT",
                                           destination->own_rows);
    bool is_locked = haul_is_success(result);

    if (!is_locked && !haul_state_is(result, HAUL_LOCK_NOT_AVAILABLE " 42"))
        haul_throw_server_error(connection, result, NULL);
    PQclear(result);
    haul_savepoint_end(connection, /* keep = */ false);
    return is_locked;
}

bool
haul_destination_is_locked_by_others(const haul_destination *destination, PGconn *connection,
                                     const char *modes)
{
    /* Reading pg_locks for each of many locked tables would take quadratic time. */
    if (destination->postponed_keys != NULL && has_only_readers(destination, connection))
        return false;
    return haul_query_finds(connection,
                            "SELECT FROM pg_catalog.pg_locks"
                            " WHERE relation IN (" HAUL_TREE_SQL ") AND mode = ANY ($2)"
                            "   AND pid IS DISTINCT FROM pg_catalog.pg_backend_pid() LIMIT 1",
                            2, destination->relation.oid, modes);
}

/* A hundredth is a tenth of the share at which autovacuum analyzes a table by default. */
bool
haul_destination_dwarfs(const haul_destination *destination, PGconn *connection, uint64_t rows)
{
    return haul_run(connection,
                    "SELECT FROM pg_catalog.pg_class WHERE oid = %s AND reltuples / 100 > %" PRIu64,
                    destination->relation.oid, rows) > 0;
}

void
haul_analyze_destinations(const haul_destination *const *destinations, size_t count,
                          PGconn *connection, const char *begin_sql)
{
    haul_buffer statements = {0};
    PGresult *result;

    /* Analyzing a foreign table would fetch its rows back. */
    for (const haul_destination *const *at = destinations; at < destinations + count; at++)
        if ((*at)->is_owner && !(*at)->is_foreign && (*at)->relation.kind != 'v')
            haul_putf(&statements, "; ANALYZE %s", (*at)->relation.sql_name);
    if (statements.length == 0)
        return;
    result = haul_exec(connection, "%s%s; COMMIT", begin_sql, statements.data);
    haul_buffer_free(&statements);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_warning("the rows are committed, but ANALYZE failed: %s",
                     haul_server_message(connection, result));
    PQclear(result);
}
