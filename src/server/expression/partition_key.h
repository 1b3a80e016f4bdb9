/*
 * partition_key.h: builds the expressions that find a row's partition from its keys.
 */
#ifndef HAUL_SERVER_EXPRESSION_PARTITION_KEY_H
#define HAUL_SERVER_EXPRESSION_PARTITION_KEY_H

#include "partitioning/partbounds.h"
#include "utils/partcache.h"

#include "core/expression/row_checks.h"
#include "server/expression/builder.h"

/* satisfies_hash_partition() takes the parent, the modulus and the remainder before the keys. */
#define HAUL_HASH_BOUND_CONSTANTS 3

/*
 * Builds a call of that function, and locks the parent as it does.  `arguments` are the server's
 * nodes, and `keys` are the compiled keys.
 */
const haul_expression *haul_build_hash_bound(haul_expression_builder *builder, List *arguments,
                                             List *keys);

/*
 * Sets a level's choice, indexes and null_index from a copy of the bounds.  Returns false, with a
 * reason in the builder, if the core cannot route by this key.  Compare get_partition_for_tuple().
 */
bool haul_build_partition_choice(haul_expression_builder *builder, PartitionKey key, List *keys,
                                 PartitionBoundInfo bounds, haul_partition_level *level);

#endif
