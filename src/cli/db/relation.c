/*
 * relation.c: reads a table's name as SQL would, looks it up, and locks the table.
 */
#include "cli/db/relation.h"

#include <ctype.h>
#include <stdlib.h>

/*
 * Appends the first part of a dotted SQL name to `quoted`, in quotes and with an unquoted part in
 * lower case.  Returns what follows the part, or NULL if the name does not start with one.
 */
static const char *
read_name_part(const char *name, haul_buffer *quoted)
{
    const char *at = name;

    if (*at == '"')
    {
        for (at++; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1)
            if (*at == '\0')
                return NULL;
        haul_put(quoted, name, (size_t) (at + 1 - name));
        return at > name + 1 ? at + 1 : NULL;
    }
    haul_put(quoted, "\"", 1);
    for (; isalnum((unsigned char) *at) || *at == '_' || *at == '$' || (*at & 0x80) != 0; at++)
        haul_putf(quoted, "%c", tolower((unsigned char) *at));
    haul_put(quoted, "\"", 1);
    return at > name ? at : NULL;
}

char *
haul_new_relation_name(const char *name)
{
    haul_buffer quoted = {0};
    const char *rest = read_name_part(name, &quoted);

    if (rest != NULL && *rest == '.')
    {
        haul_put(&quoted, ".", 1);
        rest = read_name_part(rest + 1, &quoted);
    }
    if (rest == NULL || *rest != '\0')
    {
        quoted.length = 0;
        haul_put_double_quoted(&quoted, name);
    }
    return quoted.data;
}

void
haul_relation_find_manager(haul_relation *relation, PGconn *connection, const PGresult *result,
                           int row, int first)
{
    relation->manager = haul_find_manager(connection, relation->oid, result, row, first);

    /* Chunks are children by inheritance, which ONLY would leave out. */
    if (relation->manager == HAUL_MANAGER_TIMESCALEDB)
        relation->own_rows = relation->sql_name;
}

bool
haul_find_relation(PGconn *connection, const char *name, haul_relation *relation)
{
    char *as_sql = haul_new_relation_name(name);
    char *as_written = haul_sql_name(connection, name);
    PGresult *result = haul_query(
        connection,
        "SELECT c.oid, sql_name, c.oid::pg_catalog.regclass,"
        "       CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || sql_name,"
        "       relnamespace::pg_catalog.regnamespace, relname, relkind,"
        "       " HAUL_MANAGER_CATALOGS_SQL
        "  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace,"
        "       pg_catalog.format('%I.%I', nspname, relname) AS sql_name"
        " WHERE c.oid = coalesce(pg_catalog.to_regclass($1), pg_catalog.to_regclass($2))",
        2, as_sql, as_written);
    bool found = PQntuples(result) > 0;

    if (found)
    {
        *relation = (haul_relation){PQgetvalue(result, 0, 0),  PQgetvalue(result, 0, 1),
                                    PQgetvalue(result, 0, 2),  PQgetvalue(result, 0, 3),
                                    PQgetvalue(result, 0, 4),  PQgetvalue(result, 0, 5),
                                    *PQgetvalue(result, 0, 6), result};
        haul_relation_find_manager(relation, connection, result, 0, 7);
    }
    else
        PQclear(result);
    free(as_sql);
    free(as_written);
    return found;
}

void
haul_relation_free(haul_relation *relation)
{
    PQclear(relation->found);
}

bool
haul_is_same_relation(const haul_relation *a, const haul_relation *b)
{
    return strcmp(a->oid, b->oid) == 0 && strcmp(a->sql_name, b->sql_name) == 0;
}

bool
haul_still_names(PGconn *connection, const char *name, const haul_relation *relation)
{
    haul_relation now = {0};
    bool same = haul_find_relation(connection, name, &now) && haul_is_same_relation(&now, relation);

    haul_relation_free(&now);
    return same;
}

/*
 * Takes the lock that a statement would take, by having the server parse one.  LOCK TABLE does not
 * accept foreign tables, materialized views, or a role with privileges on some columns only.
 * EXPLAIN keeps the server from applying the INSERT's rules, which COPY ignores.
 */
static void
lock_by_parsing(PGconn *connection, const haul_relation *relation, haul_lock lock)
{
    char *sql = haul_string(lock == HAUL_LOCK_READ ? "SELECT FROM %s"
                                                   : "EXPLAIN INSERT INTO %s DEFAULT VALUES",
                            relation->sql_name);

    PQclear(haul_check_result(connection, PQprepare(connection, "", sql, 0, NULL)));
    free(sql);
}

bool
haul_lock_relation(PGconn *connection, const char *name, const haul_relation *relation,
                   haul_lock lock)
{
    /*
     * The mode for LOCK TABLE, and the kinds of relation that get it; others are locked by parsing.
     */
    static const struct
    {
        const char *mode;
        const char *kinds;
    } locks[] = {[HAUL_LOCK_READ] = {NULL, ""},
                 [HAUL_LOCK_INSERT] = {NULL, ""},
                 [HAUL_LOCK_MERGE] = {"ROW EXCLUSIVE", "p"},
                 [HAUL_LOCK_REPLACE] = {"SHARE ROW EXCLUSIVE", "rpv"},
                 [HAUL_LOCK_TRUNCATE] = {"ACCESS EXCLUSIVE", "rp"}};

    if (strchr(locks[lock].kinds, relation->kind) != NULL &&
        haul_run(connection,
                 "SELECT WHERE pg_catalog.has_table_privilege(%s::pg_catalog.oid,"
                 " 'UPDATE, DELETE, TRUNCATE') IS NOT FALSE",
                 relation->oid) > 0)
        haul_run(connection, "LOCK TABLE %s IN %s MODE",
                 relation->kind == 'r' ? relation->own_rows : relation->sql_name, locks[lock].mode);
    else
        lock_by_parsing(connection, relation, lock);
    return haul_still_names(connection, name, relation);
}
