/*
 * describe.h: names a load's steps for haul.last_steps().
 */
#ifndef HAUL_DESCRIBE_H
#define HAUL_DESCRIBE_H

#include "server/load/route.h"

/* Fills in load->steps, and describes the statement's triggers.  Before any of those fires. */
void haul_describe_statement(haul_load_state *load);

/* The step for rows that the server's parser reads, made on first use. */
haul_step *haul_server_parser_step(haul_load_state *load);

/* The step for a column's values that the server converts. */
haul_step *haul_describe_conversion(haul_load_state *load, size_t column);

/* The step for the constraints of an attribute's domain. */
haul_step *haul_describe_domain(haul_load_state *load, int attribute);

/* The step for an attribute's default, which is evaluated once or for each row that needs it. */
haul_step *haul_describe_default(haul_load_state *load, int attribute, bool once);

/* The steps that the executor takes for each row of one table or partition.  Any may be NULL. */
typedef struct haul_table_steps
{
    haul_step *generate;
    haul_step *check;
} haul_table_steps;

/* Also describes the table's row triggers and foreign keys.  `rows` counts its stored rows. */
haul_table_steps haul_describe_table(haul_load_state *load, ResultRelInfo *table,
                                     const uint64 *rows);

/* Fires the statement's AFTER triggers, and adds what they took to their steps. */
void haul_fire_after_triggers(haul_load_state *load);

haul_step *haul_describe_store(haul_load_state *load, const ResultRelInfo *table, haul_route route,
                               const char *reason);

/* The name under which an index is listed: in a large load, that of its partitioned index. */
const char *haul_index_name(const haul_load_state *load, Relation index);

#endif
