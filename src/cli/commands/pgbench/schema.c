/*
 * schema.c: the statements that drop, create, vacuum and constrain pgbench's tables.
 *
 * The result must be what the server's own version of pgbench makes.
 */
#include "cli/commands/pgbench/pgbench.h"

#include <inttypes.h>
#include <stdlib.h>

/* From this scale on, pgbench makes account ids bigint. */
#define BIGINT_SCALE 20000

void
haul_pgbench_send(haul_pgbench *run, const char *format, ...)
{
    va_list arguments;
    char *sql;

    va_start(arguments, format);
    sql = haul_vstring(format, arguments);
    va_end(arguments);
    if (run->script != NULL)
        haul_putf(run->script, "%s;", sql);
    else
        haul_check_libpq(run->connection,
                         PQsendQueryParams(run->connection, sql, 0, NULL, NULL, NULL, NULL, 0));
    run->statements_sent++;
    free(sql);
}

void
haul_pgbench_drop(haul_pgbench *run)
{
    haul_pgbench_send(run, "DROP TABLE IF EXISTS "
                           "pgbench_accounts, pgbench_branches, pgbench_history, pgbench_tellers");
}

/* The keywords and the quoted name, or "" if the name is NULL. */
static const char *
name_clause(const haul_pgbench *run, const char *keywords, const char *name)
{
    return name != NULL ? haul_string("%s %s", keywords, haul_sql_name(run->connection, name)) : "";
}

/* Creates pgbench_NAME; compare initCreateTables() in pgbench. */
static void
create_table(haul_pgbench *run, const char *name, const char *columns, const char *clause)
{
    /*
     * PostgreSQL 18 has no unlogged partitioned tables, and its pgbench then logs the others too.
     */
    bool unlogged =
        run->unlogged && (run->partitions == 0 || PQserverVersion(run->connection) < 180000);

    haul_pgbench_send(run, "CREATE %sTABLE pgbench_%s (%s) %s %s", unlogged ? "UNLOGGED " : "",
                      name, columns, clause, name_clause(run, "TABLESPACE", run->tablespace));
}

/* Where range partition `number` starts, counting from 0. */
static const char *
range_bound(const haul_pgbench *run, int64_t number)
{
    int64_t size = (run->scale * HAUL_ACCOUNTS_PER_BRANCH + run->partitions - 1) / run->partitions;

    if (number == 0)
        return "MINVALUE";
    return number == run->partitions ? "MAXVALUE" : haul_string("%" PRId64, number * size + 1);
}

/* Creates partition `number`, counting from 0; compare createPartitions(). */
static void
create_partition(haul_pgbench *run, int64_t number, const char *storage)
{
    const char *bound = strcmp(run->partition_method, "hash") == 0
                            ? haul_string("WITH (MODULUS %" PRId64 ", REMAINDER %" PRId64 ")",
                                          run->partitions, number)
                            : haul_string("FROM (%s) TO (%s)", range_bound(run, number),
                                          range_bound(run, number + 1));

    haul_pgbench_send(run,
                      "CREATE %sTABLE pgbench_accounts_%" PRId64
                      " PARTITION OF pgbench_accounts FOR VALUES %s %s",
                      run->unlogged ? "UNLOGGED " : "", number + 1, bound, storage);
}

void
haul_pgbench_create(haul_pgbench *run)
{
    const char *id = run->scale >= BIGINT_SCALE ? "bigint" : "int";
    const char *storage = haul_string("WITH (fillfactor = %" PRId64 ")", run->fillfactor);
    const char *history =
        haul_string("tid int, bid int, aid %s, delta int, mtime timestamp, filler char(22)", id);
    const char *tellers = "tid int NOT NULL, bid int, tbalance int, filler char(84)";
    const char *accounts =
        haul_string("aid %s NOT NULL, bid int, abalance int, filler char(84)", id);
    const char *branches = "bid int NOT NULL, bbalance int, filler char(88)";
    const char *accounts_clause =
        run->partitions > 0 ? haul_string("PARTITION BY %s (aid)", run->partition_method) : storage;

    create_table(run, "history", history, "");
    create_table(run, "tellers", tellers, storage);
    create_table(run, "accounts", accounts, accounts_clause);
    create_table(run, "branches", branches, storage);
    for (int64_t i = 0; i < run->partitions; i++)
        create_partition(run, i, storage);
}

void
haul_pgbench_vacuum(haul_pgbench *run)
{
    haul_pgbench_send(run, "VACUUM ANALYZE pgbench_branches, pgbench_tellers, "
                           "pgbench_accounts, pgbench_history");
}

/* Gives pgbench_TABLE its primary key. */
static void
add_primary_key(haul_pgbench *run, const char *table, const char *column)
{
    haul_pgbench_send(run, "ALTER TABLE pgbench_%s ADD PRIMARY KEY (%s) %s", table, column,
                      name_clause(run, "USING INDEX TABLESPACE", run->index_tablespace));
}

/* maintenance_work_mem is not raised: the rows are in key order, so more gains next to nothing. */
void
haul_pgbench_primary_keys(haul_pgbench *run)
{
    add_primary_key(run, "branches", "bid");
    add_primary_key(run, "tellers", "tid");
    add_primary_key(run, "accounts", "aid");
}

void
haul_pgbench_foreign_keys(haul_pgbench *run)
{
    static const struct
    {
        const char *table;
        const char *column;
        const char *target;
    } keys[] = {
        {"tellers", "bid", "branches"}, {"accounts", "bid", "branches"},
        {"history", "bid", "branches"}, {"history", "tid", "tellers"},
        {"history", "aid", "accounts"},
    };

    for (size_t i = 0; i < haul_lengthof(keys); i++)
        haul_pgbench_send(run,
                          "ALTER TABLE pgbench_%1$s ADD CONSTRAINT pgbench_%1$s_%2$s_fkey"
                          " FOREIGN KEY (%2$s) REFERENCES pgbench_%3$s",
                          keys[i].table, keys[i].column, keys[i].target);
}
