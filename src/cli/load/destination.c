/*
 * destination.c: reads what the catalogs say about the table, its partitions and its keys.
 */
#include "cli/load/destination.h"

#include "cli/sniff/sniff.h"

#include <stdlib.h>
#include <strings.h>

/* Row-level triggers of type BEFORE or INSTEAD OF, on INSERT. */
#define DROPPING_TRIGGER "tgtype & 5 = 5 AND tgtype & 66 <> 0"

static const char traits_sql[] =
    "WITH tree AS (SELECT $1::pg_catalog.oid AS oid"
    "   UNION SELECT relid FROM pg_catalog.pg_partition_tree($1::pg_catalog.oid)),"
    " keys AS (SELECT conrelid IN (TABLE tree) AS leaves, confrelid IN (TABLE tree) OR confrelid IN"
    "     (SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid)) AS enters"
    "   FROM pg_catalog.pg_constraint WHERE contype = 'f')"
    " SELECT EXISTS (SELECT FROM pg_catalog.pg_index"
    "                 WHERE indrelid IN (TABLE tree) AND (indisunique OR indisexclusion)),"
    "   EXISTS (SELECT FROM keys WHERE leaves AND NOT enters),"
    "   EXISTS (SELECT FROM keys WHERE leaves AND enters),"
    "   EXISTS (SELECT FROM keys WHERE enters AND NOT leaves),"
    "   EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid IN (TABLE tree) AND relkind = 'f'),"
    "   EXISTS (SELECT FROM pg_catalog.pg_trigger"
    "            WHERE tgrelid IN (TABLE tree) AND " DROPPING_TRIGGER "),"
    "   EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid IN (TABLE tree) AND tgdeferrable),"
    "   pg_catalog.pg_has_role(relowner, 'USAGE'), relnamespace::pg_catalog.regnamespace, relname"
    " FROM pg_catalog.pg_class WHERE oid = $1::pg_catalog.oid";

void
haul_destination_describe(haul_destination *destination, PGconn *connection,
                          const haul_relation *relation)
{
    bool *const traits[] = {&destination->has_unique,       &destination->refers_to_others,
                            &destination->refers_to_itself, &destination->is_referred_to,
                            &destination->is_foreign,       &destination->may_drop_rows,
                            &destination->has_late_checks,  &destination->is_ours};
    PGresult *result;

    destination->relation = *relation;
    destination->own_rows =
        haul_string("%s%s", relation->kind == 'p' ? "" : "ONLY ", relation->sql_name);
    destination->table = haul_describe_table(connection, relation);
    if (destination->table.count == 0)
        haul_die(HAUL_EXIT_FAILED, "%s has no column that can be loaded", relation->label);
    destination->loaded = haul_alloc(destination->table.count, sizeof(bool));

    result = haul_query(connection, traits_sql, 1, relation->oid);
    for (size_t i = 0; i < haul_lengthof(traits); i++)
        *traits[i] = *PQgetvalue(result, 0, (int) i) == 't';
    destination->schema = haul_string("%s", PQgetvalue(result, 0, (int) haul_lengthof(traits)));
    destination->name = haul_string("%s", PQgetvalue(result, 0, (int) haul_lengthof(traits) + 1));
    destination->may_drop_rows |= destination->is_foreign;
    PQclear(result);
}

int
haul_column_named(const haul_table *table, const char *name, size_t length)
{
    int found = HAUL_NO_COLUMN;
    int alike = 0;

    for (size_t i = 0; i < table->count; i++)
    {
        const char *candidate = table->columns[i].name;

        if (strlen(candidate) != length || strncasecmp(candidate, name, length) != 0)
            continue;
        if (strncmp(candidate, name, length) == 0)
            return (int) i;
        found = (int) i;
        alike++;
    }
    return alike == 1 ? found : HAUL_NO_COLUMN;
}

char *
haul_column_names(const haul_table *table)
{
    haul_buffer names = {0};

    for (size_t i = 0; i < table->count; i++)
        haul_putf(&names, "%s%s", i > 0 ? ", " : "", table->columns[i].name);
    return names.data;
}

/* Returns the quoted names, in the order of the list, and sets their flags. */
static char *
read_column_list(const haul_table *table, const char *list, bool *flags)
{
    haul_buffer names = {0};

    do
    {
        const char *name = list + strspn(list, " ");
        size_t length = strcspn(name, ",");
        int column;

        list = name + length;
        while (length > 0 && name[length - 1] == ' ')
            length--;
        column = haul_column_named(table, name, length);
        if (column == HAUL_NO_COLUMN)
            haul_die(HAUL_EXIT_USAGE, "--key names no column: \"%.*s\"\nhint: The columns are %s.",
                     (int) length, name, haul_column_names(table));
        flags[column] = true;
        haul_putf(&names, "%s%s", names.length > 0 ? ", " : "", table->attributes[column].sql_name);
    } while (*list++ != '\0');
    return names.data;
}

void
haul_destination_add_key(const haul_destination *destination, PGconn *connection, const char *list)
{
    bool *flags = haul_alloc(destination->table.count, sizeof(bool));
    char *names = read_column_list(&destination->table, list, flags);

    haul_run(connection, "ALTER TABLE %s ADD PRIMARY KEY (%s)", destination->relation.sql_name,
             names);
    free(names);
    free(flags);
}

/* One row for each key column of each plain unique index.  NULLS NOT DISTINCT came in 15. */
static const char keys_sql[] =
    "SELECT indexrelid, attname, indisprimary, pg_catalog.to_jsonb(i) ->> 'indnullsnotdistinct'"
    "  FROM pg_catalog.pg_index i JOIN pg_catalog.pg_attribute"
    "    ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])"
    " WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL"
    " ORDER BY indexrelid";

/* Flags the columns of the index that starts at *row, and moves past it.  False if one is
 * generated. */
static bool
read_index(const haul_table *table, const PGresult *keys, int *row, bool *flags)
{
    const char *index = PQgetvalue(keys, *row, 0);
    bool usable = true;

    memset(flags, 0, table->count);
    for (; *row < PQntuples(keys) && strcmp(PQgetvalue(keys, *row, 0), index) == 0; ++*row)
    {
        const char *name = PQgetvalue(keys, *row, 1);
        int column = haul_column_named(table, name, strlen(name));

        if (column == HAUL_NO_COLUMN)
            usable = false;
        else
            flags[column] = true;
    }
    return usable;
}

bool *
haul_destination_key(const haul_destination *destination, PGconn *connection, const char *list,
                     bool *nulls_match)
{
    const haul_table *table = &destination->table;
    PGresult *keys = haul_query(connection, keys_sql, 1, destination->relation.oid);
    bool *wanted = haul_alloc(table->count, sizeof(bool));
    bool *flags = haul_alloc(table->count, sizeof(bool));
    bool found = false;

    if (list != NULL)
        free(read_column_list(table, list, wanted));
    for (int row = 0; !found && row < PQntuples(keys);)
    {
        bool is_primary = *PQgetvalue(keys, row, 2) == 't';

        *nulls_match = *PQgetvalue(keys, row, 3) == 't';
        found = read_index(table, keys, &row, flags) &&
                (list == NULL ? is_primary : memcmp(flags, wanted, table->count) == 0);
    }
    PQclear(keys);
    if (found)
        memcpy(wanted, flags, table->count);
    else if (list == NULL)
        haul_die(HAUL_EXIT_USAGE, "%s has no primary key\nhint: Name unique columns with --key.",
                 destination->relation.label);
    /* Another server's indexes cannot be seen from here. */
    else if (!destination->is_foreign)
        haul_die(HAUL_EXIT_USAGE, "%s has no unique index on exactly the columns of --key",
                 destination->relation.label);
    *nulls_match &= found;
    free(flags);
    return wanted;
}

void
haul_destination_analyze(const haul_destination *destination, PGconn *connection,
                         const char *begin_sql)
{
    char *sql;
    PGresult *result;

    /* Analyzing a foreign table would fetch its rows back. */
    if (!destination->is_ours || destination->is_foreign || destination->relation.kind == 'v')
        return;
    sql = haul_string("%s; ANALYZE %s; COMMIT", begin_sql, destination->relation.sql_name);
    result = PQexec(connection, sql);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        haul_warning("the rows are committed, but ANALYZE failed: %s",
                     haul_server_message(connection, result));
    PQclear(result);
    free(sql);
}
