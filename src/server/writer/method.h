/*
 * method.h: chooses the method by which a table or partition gets its rows.
 *
 * Each reason that is returned here is a constant, which haul.last_steps() shows to the user.
 */
#ifndef HAUL_SERVER_WRITER_METHOD_H
#define HAUL_SERVER_WRITER_METHOD_H

#include "server/writer/context.h"

#define HAUL_REASON_SMALL_INPUT "the input is smaller than pg_haul.min_bytes"
#define HAUL_REASON_TRIGGER_ORDER "AFTER ROW triggers on partitions must fire in the server's order"

typedef enum haul_insert_method
{
    HAUL_INSERT_SINGLE, /* table_tuple_insert(), or a foreign table's single insert */
    HAUL_INSERT_MULTI,  /* table_multi_insert(), or a foreign table's batch insert */
    HAUL_INSERT_PAGES,  /* ../heap/store.h */
    HAUL_INSERT_DISCARD /* nothing would ever look at a row */
} haul_insert_method;

/* Why every table of the statement must take its rows singly, or NULL.  Compare CopyFrom(). */
const char *haul_statement_row_by_row_reason(const haul_insert_context *context);

/*
 * Returns pages if they are allowed, and otherwise the method that stock COPY would use.
 * `against_pages` is the caller's own reason, or NULL.  *reason is set to why the method is not the
 * fastest, or to NULL.
 */
haul_insert_method haul_choose_insert_method(const haul_insert_context *context,
                                             const ResultRelInfo *table, const char *against_pages,
                                             const char **reason);

/*
 * Looks for code that runs for this table's rows, and could tell when any table's rows are written.
 * Returns a reason that names such code, or NULL.
 */
const char *haul_find_observer(const haul_insert_context *context, const ResultRelInfo *table);

/* Whether the table has an AFTER INSERT row trigger that is not a constraint's. */
bool haul_has_user_row_trigger(const ResultRelInfo *table);

#endif
