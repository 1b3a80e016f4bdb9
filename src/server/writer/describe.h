/*
 * describe.h: makes the writer's steps for haul.last_steps().
 */
#ifndef HAUL_SERVER_WRITER_DESCRIBE_H
#define HAUL_SERVER_WRITER_DESCRIBE_H

#include "server/writer/method.h"

/* Makes the steps of the statement's triggers, before any of those fires. */
void haul_describe_statement_triggers(const haul_insert_context *context);

/* Makes the steps of a table's row triggers.  `rows` counts the table's rows. */
void haul_describe_row_steps(const haul_insert_context *context, ResultRelInfo *table,
                             const uint64 *rows);

/* Makes and returns the steps of the foreign keys that the server checks for the table's `rows`. */
List *haul_describe_foreign_keys(const haul_insert_context *context, ResultRelInfo *table,
                                 const uint64 *rows, const char *reason);

/* Returns the step for storing a table's rows by that method. */
haul_step *haul_describe_store(const haul_insert_context *context, const ResultRelInfo *table,
                               haul_insert_method method, const char *reason);

/* The name under which an index is listed: in a large load, that of its partitioned index. */
const char *haul_index_step_name(const haul_insert_context *context, Relation index);

/* Adds to the steps what the triggers did on partitions that the executor opened anew for them. */
void haul_gather_trigger_instruments(const EState *estate);

/* Calls AfterTriggerEndQuery(), and adds the time that the triggers took to their steps. */
void haul_fire_after_triggers(EState *estate);

#endif
