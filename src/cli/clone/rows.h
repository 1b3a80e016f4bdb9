/*
 * rows.h: reading a table's rows with COPY TO, to pass them on or to compare them.
 */
#ifndef HAUL_CLONE_ROWS_H
#define HAUL_CLONE_ROWS_H

#include "cli/clone/table_list.h"

/* Takes some bytes of a COPY's data. */
typedef void haul_clone_sink(const void *owner, const char *data, size_t length);

/*
 * Passes part `part` of `part_count` of a table to a sink, and returns the source's count of rows.
 * The source must be in a transaction, in which this changes a setting.
 */
uint64_t haul_clone_stream_rows(PGconn *source, const haul_clone_table *table, size_t part,
                                size_t part_count, haul_clone_sink *sink, const void *owner);

/*
 * Whether a table has the same rows on both connections, in any order.  The connections must have
 * one client encoding.  Each may be in a transaction or not, and is left as it was.
 */
bool haul_clone_rows_are_equal(PGconn *source, PGconn *target, const haul_clone_table *table);

/* As above, but throws if the rows differ. */
void haul_clone_verify_rows(PGconn *source, PGconn *target, const haul_clone_table *table);

#endif
