/*
 * selection.c: lists the tables of a dump to a folder, for db/snapshot.c to lock.
 */
#include "cli/commands/dump/selection.h"

#include "cli/commands/dump/export.h"
#include "cli/commands/dump/pattern.h"

#include <stdlib.h>

/* The SQLSTATE invalid_regular_expression. */
#define BAD_EXPRESSION "2201B"

/* The catalog queries are estimated to cost enough for compiling, which takes far longer. */
#define BEGIN_SELECTION_SQL HAUL_DUMP_BEGIN_SQL "SET LOCAL jit = off;"

/*
 * A condition: a wildcard may match the row of pg_namespace.  TimescaleDB's schemas hold the
 * chunks, whose rows are dumped with their hypertables.
 */
#define USER_SCHEMA_SQL "(nspname !~ '^(pg|_timescaledb)_' AND nspname <> 'information_schema')"

/* The start of a query for the relations that have rows of their own, up to a further condition. */
#define RELATIONS_SQL                                                                              \
    "SELECT c.oid FROM pg_catalog.pg_class c"                                                      \
    "  JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"                                     \
    " WHERE relkind IN ('r', 'p', 'm', 'f') AND "

/* The fields of LISTING_SQL. */
enum
{
    RELATION_OID,
    SQL_NAME,
    LABEL,
    OWN_ROWS,
    SCHEMA_NAME,
    TABLE_NAME,
    KIND,
    OMISSION,
    CONDITION,
    BYTES,
    TAKES_LOCK_COMMAND,
    HAS_ROW_SECURITY,
    LACKS_CHILDREN,
    HAS_FOREIGN_PARTITIONS,
    MANAGER_CATALOGS /* and the field after it */
};

/* The reasons to leave a relation out, by their letters in LISTING_SQL. */
static const struct
{
    char letter;
    haul_message_level level;
    const char *reason;
} omissions[] = {
    {'c', HAUL_MESSAGE_WARNING, "it has no columns to dump"},
    {'u', HAUL_MESSAGE_WARNING, "a standby does not have the rows of an unlogged table"},
    {'m', HAUL_MESSAGE_NOTICE, "a materialized view is dumped only if -t names it"},
    {'f', HAUL_MESSAGE_NOTICE, "a foreign table is dumped only if -t names it"},
    {'x', HAUL_MESSAGE_NOTICE, "an extension's table is dumped only if -t names it"}};

/*
 * Describes the relations that were named ($1) or matched ($2), with those to be dumped first.  As
 * in pg_dump, a match takes an extension's table only as far as the extension has marked its rows
 * as the user's.
 *
 * A partition is `covered`, and not listed, if it is read through an ancestor; one that is being
 * detached is not.  The array hides that list's estimated size, which would forbid hashing it.
 */
#define LISTING_SQL                                                                                \
    "WITH RECURSIVE asked AS ("                                                                    \
    "  SELECT oid, pg_catalog.bool_or(named) AS named FROM ("                                      \
    "    SELECT pg_catalog.unnest($1::pg_catalog.oid[]), true UNION ALL"                           \
    "    SELECT pg_catalog.unnest($2::pg_catalog.oid[]), false) AS a (oid, named) GROUP BY oid),"  \
    " found AS (SELECT c.oid, nspname, relname, relkind, condition, CASE"                          \
    "    WHEN NOT EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid"              \
    "      AND attnum > 0 AND NOT attisdropped AND attgenerated = '') THEN 'c'"                    \
    "    WHEN named THEN NULL"                                                                     \
    "    WHEN relkind IN ('m', 'f') THEN relkind"                                                  \
    "    WHEN extname IS NOT NULL AND condition IS NULL THEN 'x'"                                  \
    "    WHEN (relkind, relpersistence) = ('r', 'u') AND pg_catalog.pg_is_in_recovery()"           \
    "      THEN 'u' END AS omission"                                                               \
    "  FROM asked JOIN pg_catalog.pg_class c USING (oid)"                                          \
    "  JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace"                                     \
    "  LEFT JOIN LATERAL (SELECT extname,"                                                         \
    "      extcondition[pg_catalog.array_position(extconfig, c.oid)] AS condition"                 \
    "    FROM pg_catalog.pg_depend JOIN pg_catalog.pg_extension x ON x.oid = refobjid"             \
    "   WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e') AND NOT named LIMIT 1) x"       \
    "    ON true),"                                                                                \
    " covered (oid) AS ("                                                                          \
    "  SELECT inhrelid FROM pg_catalog.pg_inherits JOIN found ON inhparent = oid"                  \
    "   WHERE omission IS NULL AND relkind = 'p' AND NOT inhdetachpending UNION"                   \
    "  SELECT inhrelid FROM pg_catalog.pg_inherits JOIN covered ON inhparent = oid"                \
    "   WHERE NOT inhdetachpending)"                                                               \
    " SELECT oid, sql_name, oid::pg_catalog.regclass,"                                             \
    "   CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || sql_name, nspname, relname, relkind,"    \
    "   omission, condition, coalesce(CASE WHEN omission IS NULL THEN"                             \
    "     coalesce(tree.bytes, pg_catalog.pg_table_size(oid)) END, 0) AS bytes,"                   \
    "   relkind IN ('r', 'p') AND pg_catalog.has_table_privilege(oid, 'SELECT'),"                  \
    "   pg_catalog.row_security_active(oid),"                                                      \
    "   relkind <> 'p' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = f.oid"     \
    "     AND inhrelid NOT IN (SELECT oid FROM found WHERE omission IS NULL)), tree.has_foreign,"  \
    "   " HAUL_MANAGER_CATALOGS_SQL                                                                \
    "  FROM found f, pg_catalog.format('%I.%I', nspname, relname) AS sql_name,"                    \
    "  LATERAL (SELECT pg_catalog.sum(pg_catalog.pg_table_size(relid)) AS bytes,"                  \
    "      pg_catalog.bool_or((SELECT relkind = 'f' FROM pg_catalog.pg_class WHERE oid = relid))"  \
    "        AS has_foreign"                                                                       \
    "    FROM pg_catalog.pg_partition_tree(f.oid)"                                                 \
    "   WHERE f.relkind = 'p' AND omission IS NULL) AS tree"                                       \
    " WHERE oid NOT IN (SELECT pg_catalog.unnest(ARRAY(TABLE covered)))"                           \
    " ORDER BY omission NULLS FIRST, bytes DESC, nspname, relname"

/* ---- Listing ---- */

/* Adds the OIDs of a result to an array, and clears the result.  Returns whether it had any. */
static bool
add_oids(haul_buffer *array, PGresult *result)
{
    for (int row = 0; row < PQntuples(result); row++)
        haul_put_array_item(array, PQgetvalue(result, row, 0));
    return haul_take_count(result) > 0;
}

/*
 * Returns a line for a message, in the arena, if the server cannot compile a pattern's expressions;
 * and otherwise "".  Such a pattern may still be the plain name of something.
 */
static const char *
flaw_of(PGconn *connection, const haul_name_pattern *pattern, haul_arena *arena)
{
    const char *const expressions[] = {pattern->schema, pattern->name};
    const char *flaw = "";
    PGresult *result;

    haul_savepoint_begin(connection);
    result =
        PQexecParams(connection, "SELECT '' ~ $1, '' ~ $2", 2, NULL, expressions, NULL, NULL, 0);
    if (haul_state_is(result, BAD_EXPRESSION))
        flaw = haul_arena_format(arena, "\ndetail: %s",
                                 PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    else
        (void) haul_check_result(connection, result);
    PQclear(result);
    haul_savepoint_end(connection, /* keep = */ false);
    return flaw;
}

/* Adds what a -t stands for to the relations that are named, or to those that are matched. */
static void
find_tables(PGconn *connection, const char *text, haul_arena *arena, haul_buffer *named,
            haul_buffer *matched)
{
    haul_name_pattern pattern = haul_parse_name_pattern(arena, text);
    const char *flaw = pattern.has_wildcards ? flaw_of(connection, &pattern, arena) : "";
    haul_relation relation;

    if (pattern.has_wildcards && *flaw == '\0' &&
        add_oids(matched, haul_query(connection,
                                     RELATIONS_SQL USER_SCHEMA_SQL
                                     " AND relname ~ $2 AND coalesce(nspname ~ $1,"
                                     " pg_catalog.pg_table_is_visible(c.oid))",
                                     2, pattern.schema, pattern.name)))
        return;
    if (!haul_find_relation(connection, text, &relation))
        haul_throw(HAUL_EXIT_FAILED,
                   pattern.has_wildcards ? "no table matches \"%s\"%s"
                                         : "table \"%s\" does not exist%s",
                   text, flaw);
    haul_put_array_item(named, relation.oid);
    haul_relation_free(&relation);
}

/* Adds the schemas that a --schema stands for: as a pattern, or else just as it is. */
static void
find_schemas(PGconn *connection, const char *text, haul_arena *arena, haul_buffer *schemas)
{
    haul_name_pattern pattern = haul_parse_name_pattern(arena, text);
    const char *flaw = flaw_of(connection, &pattern, arena);
    bool matches = pattern.schema == NULL && *flaw == '\0' &&
                   add_oids(schemas, haul_query(connection,
                                                "SELECT oid FROM pg_catalog.pg_namespace"
                                                " WHERE nspname ~ $1 AND " USER_SCHEMA_SQL,
                                                1, pattern.name));

    if (!matches &&
        !add_oids(schemas, haul_query(connection,
                                      "SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = $1",
                                      1, text)))
        haul_throw(HAUL_EXIT_FAILED, "no schema matches \"%s\"%s", text, flaw);
}

/* Makes a selection from the result of LISTING_SQL, which the selection takes over. */
static haul_selection
selection_of(PGconn *connection, PGresult *listing)
{
    haul_selection self = {.tables = haul_alloc((size_t) PQntuples(listing), sizeof(*self.tables)),
                           .listing = listing};

    for (int row = 0; row < PQntuples(listing) && PQgetisnull(listing, row, OMISSION); row++)
    {
        haul_selected_table *table = &self.tables[self.count++];

        *table = (haul_selected_table){
            .relation = {.oid = PQgetvalue(listing, row, RELATION_OID),
                         .sql_name = PQgetvalue(listing, row, SQL_NAME),
                         .label = PQgetvalue(listing, row, LABEL),
                         .own_rows = PQgetvalue(listing, row, OWN_ROWS),
                         .schema = PQgetvalue(listing, row, SCHEMA_NAME),
                         .name = PQgetvalue(listing, row, TABLE_NAME),
                         .kind = *PQgetvalue(listing, row, KIND)},
            .listed = {.oid = PQgetvalue(listing, row, RELATION_OID),
                       .sql_name = PQgetvalue(listing, row, SQL_NAME),
                       .condition = PQgetvalue(listing, row, CONDITION),
                       .takes_lock_command = haul_truth_at(listing, row, TAKES_LOCK_COMMAND)},
            .bytes = (uint64_t) haul_number_at(listing, row, BYTES)};
        haul_relation_find_manager(&table->relation, connection, listing, row, MANAGER_CATALOGS);
        table->listed.own_rows = table->relation.own_rows;
        table->listed.is_tree = table->relation.kind == 'p';
        self.spans_schemas |=
            strcmp(self.tables[row].relation.schema, self.tables[0].relation.schema) != 0;
    }
    return self;
}

static haul_selection
list_tables(PGconn *connection, const haul_dump_request *request)
{
    haul_buffer named = {0}, matched = {0}, schemas = {0};
    haul_arena arena = {0};
    haul_selection self;

    for (size_t i = 0; i < request->tables.count; i++)
        find_tables(connection, request->tables.items[i], &arena, &named, &matched);
    for (size_t i = 0; i < request->schemas.count; i++)
        find_schemas(connection, request->schemas.items[i], &arena, &schemas);
    (void) add_oids(&matched, haul_query(connection, RELATIONS_SQL "n.oid = ANY ($1)", 1,
                                         haul_array_text(&schemas)));
    self = selection_of(connection, haul_query(connection, LISTING_SQL, 2, haul_array_text(&named),
                                               haul_array_text(&matched)));
    self.spans_schemas |= strchr(haul_array_text(&schemas), ',') != NULL;
    haul_arena_free(&arena);
    haul_buffer_free(&named);
    haul_buffer_free(&matched);
    haul_buffer_free(&schemas);
    return self;
}

/* ---- What the dump will lack ---- */

static void
report_omissions(const haul_selection *self, const haul_dump_request *request)
{
    const PGresult *listing = self->listing;

    for (int row = 0; row < PQntuples(listing); row++)
    {
        const char *label = PQgetvalue(listing, row, LABEL);

        for (size_t i = 0; i < haul_lengthof(omissions); i++)
            if (omissions[i].letter == *PQgetvalue(listing, row, OMISSION))
                haul_message(omissions[i].level, "%s is left out: %s", label, omissions[i].reason);
        if (!PQgetisnull(listing, row, OMISSION))
            continue;
        if (haul_truth_at(listing, row, HAS_ROW_SECURITY) && !request->row_security)
            haul_throw(HAUL_EXIT_FAILED, "%s has row-level security\n" HAUL_ROW_SECURITY_HINT,
                       label);
        if (haul_truth_at(listing, row, HAS_ROW_SECURITY))
            haul_warning("%s is dumped with only the rows that its policies show", label);
        if (self->tables[row].relation.manager == HAUL_MANAGER_CITUS)
            haul_warning("Citus manages %s, whose rows are not from the snapshot", label);
        if (haul_truth_at(listing, row, LACKS_CHILDREN) &&
            self->tables[row].relation.manager == HAUL_MANAGER_NONE)
            haul_warning("%s has children by inheritance whose rows are not in the dump", label);
        if (haul_truth_at(listing, row, HAS_FOREIGN_PARTITIONS))
            haul_warning("%s has foreign partitions, whose rows are not from the snapshot", label);
    }
}

/* ---- The snapshot ---- */

/* The context of the haul_snapshot_request, whose callbacks follow. */
typedef struct selecting
{
    PGconn *connection;
    const haul_dump_request *request;
    haul_selection selection;
} selecting;

static void
begin_selection(void *context)
{
    haul_run(((selecting *) context)->connection, BEGIN_SELECTION_SQL);
}

static size_t
select_anew(void *context)
{
    selecting *self = context;

    haul_selection_free(&self->selection);
    self->selection = list_tables(self->connection, self->request);
    return self->selection.count;
}

static haul_snapshot_table
selected_table_at(void *context, size_t number)
{
    return ((selecting *) context)->selection.tables[number].listed;
}

haul_selection
haul_select_tables(PGconn *connection, const haul_dump_request *request)
{
    selecting self = {.connection = connection, .request = request};
    char *problem =
        haul_snapshot_lock_tables(&(haul_snapshot_request){.connection = connection,
                                                           .context = &self,
                                                           .begin = begin_selection,
                                                           .list = select_anew,
                                                           .table_at = selected_table_at});

    if (problem != NULL)
        haul_throw(
            HAUL_EXIT_FAILED,
            "could not lock the tables: other sessions keep dropping or rewriting them\ndetail: %s",
            (char *) haul_resource_keep(problem));
    report_omissions(&self.selection, request);
    return self.selection;
}

void
haul_selection_free(haul_selection *selection)
{
    free(selection->tables);
    PQclear(selection->listing);
    *selection = (haul_selection){0};
}
