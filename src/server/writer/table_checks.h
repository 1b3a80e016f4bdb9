/*
 * table_checks.h: compiles all that before_insert.c would do to a table's rows, for the core.
 *
 * It is all or nothing, because the server evaluates all of a table's constraints in one call. Only
 * the domain of each column stands by itself.
 *
 * The root's constraints hold in every partition, and are tested for every row.  What a partition
 * adds to them, its own key included, is compiled once it has had a row: until then stock COPY has
 * not locked it.  Everything is copied, so no invalidation can pull it from under a helper.
 */
#ifndef HAUL_SERVER_WRITER_TABLE_CHECKS_H
#define HAUL_SERVER_WRITER_TABLE_CHECKS_H

#include "core/tuple/tuple_chunk.h"
#include "server/expression/compile.h"
#include "server/writer/before_insert.h"

/* The caller may read the first group. */
typedef struct haul_table_checks
{
    haul_unproved unproved;      /* why no row can be proved good, if that is so */
    const char **domain_reasons; /* by the input's column: why its domain is not compiled */
    haul_row_checks early;       /* for the thread that forms the tuples */

    /*
     * If the constraints or the partition key read a pending attribute, they are here instead.  The
     * main thread then tests the finished tuples, whose attribute i is column i of its batch.
     */
    haul_row_checks late;
    bool is_late;
    haul_compiler compiler;
    uint32 partition_count; /* of the numbers given out so far */

    const haul_insert_context *context;
    struct routing_level *root_level;
} haul_table_checks;

/* `against_runs` is the caller's reason why its rows cannot go in runs, or NULL. */
void haul_compile_table_checks(haul_table_checks *self, const haul_insert_context *context,
                               const haul_tuple_chunk_plan *plan, const char *against_runs);

/*
 * Adds the checks of a partition that ExecFindPartition() has returned, or does nothing for the
 * root.  Unless there is a reason, sets *number to what the core gives a row that passes them all.
 */
haul_unproved haul_add_partition_checks(haul_table_checks *self, ResultRelInfo *table,
                                        uint32 *number);

#endif
