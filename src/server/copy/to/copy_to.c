/*
 * copy_to.c: runs a COPY TO, making the server's checks in the order of DoCopy() and
 * BeginCopyTo().
 *
 * The state of the server's COPY TO is private, so BeginCopyTo() cannot set a statement up for us.
 * It can still word a refusal: when a check here fails, it is called to fail in the same way.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/progress.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "server/compat/copy.h"
#include "server/copy/permissions.h"
#include "server/copy/to/copy_to.h"
#include "server/copy/to/query.h"
#include "server/copy/to/rows.h"
#include "server/runtime/guard.h"

typedef struct copy_to
{
    haul_copy_statement *statement;
    CopyFormatOptions options;

    /* Rows come from a table, or from a query, which may stand for a table with row security. */
    Relation table;
    List *partitions; /* the OIDs of that table's leaf partitions */
    RawStmt *raw_query;
    Oid secured_table;
    QueryDesc *query;
    bool query_is_silent;

    TupleDesc descriptor;
    List *attnums;
    haul_printer printer;
} copy_to;

/* Has BeginCopyTo() raise its error for a statement that has failed a check here. */
static __attribute__((noreturn)) void
refuse(const copy_to *self)
{
    const haul_copy_statement *statement = self->statement;

    (void) haul_begin_copy_to(statement->pstate, self->table, self->raw_query, self->secured_table,
                              statement->copy, statement->server_options);
    elog(ERROR, "the server accepted a COPY TO that pg_haul expected it to refuse");
}

/* Takes the statement, checks privileges, and decides between the table and a query. */
static haul_reason
choose_source(copy_to *self)
{
    haul_copy_statement *statement = self->statement;
    ParseNamespaceItem *item;
    Relation table;

    if (statement->copy->relation == NULL)
    {
        self->raw_query = haul_query_of(statement, NULL);
        return HAUL_SERVED;
    }
    table = haul_open_copy_table(statement, &item);
    if (table == NULL)
        return HAUL_REASON_MANAGED;
    haul_check_column_privileges(statement, table, item);
    if (check_enable_rls(RelationGetRelid(table), InvalidOid, false) != RLS_ENABLED)
    {
        self->table = table;
        return HAUL_SERVED;
    }
    self->raw_query = haul_query_of(statement, table);
    self->secured_table = RelationGetRelid(table);
    table_close(table, NoLock);
    return HAUL_SERVED;
}

static void
start_query(copy_to *self)
{
    Query *query = haul_query_analyze(self->statement, self->raw_query);

    if (query == NULL)
        refuse(self);
    self->printer.settings_may_change = haul_query_may_change_settings(query);
    self->query_is_silent =
        !self->printer.settings_may_change && !haul_query_calls_may_send_notices(query);
    self->query =
        haul_query_start(self->statement, query, self->secured_table, haul_receiver_create());
    self->query_is_silent &= !haul_query_reads_foreign_table(self->query);
}

/* Sets force_quote_flags from the FORCE_QUOTE option, as BeginCopyTo() does. */
static void
flag_quoted_columns(copy_to *self)
{
    CopyFormatOptions *options = &self->options;
    List *quoted = NIL;
    ListCell *cell;

    if (options->force_quote_all)
        quoted = self->attnums;
    else if (options->force_quote != NIL)
        quoted = CopyGetAttnums(self->descriptor, self->table, options->force_quote);

    options->force_quote_flags = palloc0(self->descriptor->natts * sizeof(bool));
    foreach(cell, quoted)
    {
        if (!options->force_quote_all && !list_member_int(self->attnums, lfirst_int(cell)))
            refuse(self);
        options->force_quote_flags[lfirst_int(cell) - 1] = true;
    }
}

/* Locks a partitioned table's partitions at all levels, and lists the leaves. */
static void
find_partitions(copy_to *self)
{
    ListCell *cell;

    foreach(cell, find_all_inheritors(RelationGetRelid(self->table), AccessShareLock, NULL))
    {
        char kind = get_rel_relkind(lfirst_oid(cell));

        if (kind == RELKIND_FOREIGN_TABLE)
            refuse(self);
        if (kind != RELKIND_PARTITIONED_TABLE)
            self->partitions = lappend_oid(self->partitions, lfirst_oid(cell));
    }
}

/* Checks the table, options, columns and file name, and starts the query if there is one. */
static void
check_and_start(copy_to *self)
{
    haul_copy_statement *statement = self->statement;
    const CopyStmt *copy = statement->copy;

    if (self->table != NULL && !haul_can_copy_out_of(self->table))
        refuse(self);
    if (self->table != NULL && haul_copies_partitions_of(self->table))
        find_partitions(self);
    ProcessCopyOptions(statement->pstate, &self->options, false, statement->server_options);
    if (self->table == NULL)
        start_query(self);
    self->descriptor = self->table != NULL ? RelationGetDescr(self->table) : self->query->tupDesc;
    self->attnums = CopyGetAttnums(self->descriptor, self->table, copy->attlist);
    flag_quoted_columns(self);
    if (copy->filename != NULL && !copy->is_program && !is_absolute_path(copy->filename))
        refuse(self);
}

/* Makes the statement's row in pg_stat_progress_copy. */
static void
start_progress(const copy_to *self)
{
    const CopyStmt *copy = self->statement->copy;
    const int parameters[] = {PROGRESS_COPY_COMMAND, PROGRESS_COPY_TYPE};
    int64 values[] = {PROGRESS_COPY_COMMAND_TO, PROGRESS_COPY_TYPE_PIPE};

    if (copy->filename != NULL)
        values[1] = copy->is_program ? PROGRESS_COPY_TYPE_PROGRAM : PROGRESS_COPY_TYPE_FILE;
    pgstat_progress_start_command(PROGRESS_COMMAND_COPY,
                                  self->table != NULL ? RelationGetRelid(self->table) : InvalidOid);
    pgstat_progress_update_multi_param(lengthof(parameters), parameters, values);
}

static void
write_table(copy_to *self, Relation table)
{
    TableScanDesc scan = haul_begin_scan(table, GetActiveSnapshot());

    if (haul_scan_has_pages(scan))
        haul_print_pages(&self->printer, scan);
    else
        haul_print_scan(&self->printer, scan);
    table_endscan(scan);
}

/* Has the printer take its values from this table's columns, which it finds by their names. */
static void
take_columns_from(copy_to *self, Relation table)
{
    TupleDesc descriptor = RelationGetDescr(table);
    AttrMap *map = haul_map_columns(descriptor, self->descriptor);
    ListCell *cell;

    foreach(cell, self->attnums)
        self->printer.server[foreach_current_index(cell)].attribute =
            TupleDescAttr(descriptor, map->attnums[lfirst_int(cell) - 1] - 1);
}

/* Writes one partition after the other, each as a table.  Compare CopyRelationTo(). */
static void
write_partitions(copy_to *self)
{
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul partition", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(memory);
    ListCell *cell;

    foreach(cell, self->partitions)
    {
        Relation partition = table_open(lfirst_oid(cell), NoLock);

        take_columns_from(self, partition);
        write_table(self, partition);
        take_columns_from(self, self->table);
        table_close(partition, NoLock);
        MemoryContextReset(memory);
    }
    MemoryContextSwitchTo(caller);
}

static void
write_all(void *argument)
{
    copy_to *self = argument;

    haul_printer_begin(&self->printer, self->statement, &self->options, self->descriptor,
                       self->attnums);
    if (self->table == NULL)
        haul_print_query(&self->printer, self->query, self->query_is_silent);
    else if (haul_copies_partitions_of(self->table))
        write_partitions(self);
    else
        write_table(self, self->table);
    haul_printer_finish(&self->printer);
}

static void
clean_up(void *argument)
{
    haul_printer_clean_up(&((copy_to *) argument)->printer);
}

haul_reason
haul_copy_to(haul_copy_statement *statement)
{
    haul_reason reason = haul_check_endpoint(statement);
    copy_to self = {.statement = statement};

    if (reason != HAUL_SERVED)
        return reason;
    if (haul_copy_refuses_query(statement->copy->query))
        return HAUL_REASON_REFUSED;
    if ((reason = haul_recoding_obstacle(statement)) != HAUL_SERVED)
        return reason;
    if ((reason = choose_source(&self)) != HAUL_SERVED)
        return reason;

    check_and_start(&self);
    start_progress(&self);
    haul_run_guarded(write_all, clean_up, &self);
    if (self.query != NULL)
        haul_query_end(self.query);
    haul_copy_dest_close(&self.printer.dest);
    pgstat_progress_end_command();
    if (self.table != NULL)
        table_close(self.table, NoLock);
    return HAUL_SERVED;
}
