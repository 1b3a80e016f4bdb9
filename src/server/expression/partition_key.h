/*
 * partition_key.h: builds the expressions that find a row's partition from its keys.
 */
#ifndef HAUL_SERVER_EXPRESSION_PARTITION_KEY_H
#define HAUL_SERVER_EXPRESSION_PARTITION_KEY_H

#include "partitioning/partbounds.h"
#include "utils/partcache.h"

#include "core/expression/row_checks.h"
#include "server/expression/builder.h"

/*
 * Builds the remainder of a row's hash, for a hash partition key whose columns are the nodes in
 * `keys`.  Compare compute_partition_hash_value().
 */
const haul_expression *haul_build_hash_remainder(haul_expression_builder *builder, PartitionKey key,
                                                 List *keys, int modulus);

/*
 * Sets a level's choice, indexes and null_index from a copy of the bounds.  Returns false, with a
 * reason in the builder, if the core cannot route by this key.  Compare get_partition_for_tuple().
 */
bool haul_build_partition_choice(haul_expression_builder *builder, PartitionKey key, List *keys,
                                 PartitionBoundInfo bounds, haul_partition_level *level);

#endif
