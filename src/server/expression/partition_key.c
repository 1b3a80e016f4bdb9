/*
 * partition_key.c: turns a table's partition bounds into a search that the core can do.
 *
 * The core knows only the default operator class of each type.  The hash functions here run on any
 * thread.  They call the hashing routines of the server's src/common, which keep no state.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/partition.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "utils/typcache.h"

#include "core/expression/compare.h"
#include "core/expression/functions.h"
#include "server/expression/partition_key.h"

/* Returns how the key's column i is compared or hashed.  The type is OTHER if the core cannot. */
static haul_comparison
describe_key(PartitionKey key, int i)
{
    bool hashes = key->strategy == PARTITION_STRATEGY_HASH;
    haul_type type = haul_expression_type(key->parttypid[i]);
    haul_type class_type =
        type == HAUL_TYPE_ENUM ? type : haul_expression_type(key->partopcintype[i]);
    const TypeCacheEntry *usual = lookup_type_cache(
        key->partopcintype[i], hashes ? TYPECACHE_HASH_OPFAMILY : TYPECACHE_BTREE_OPFAMILY);
    bool is_usual = key->partopfamily[i] == (hashes ? usual->hash_opf : usual->btree_opf) &&
                    key->partsupfunc[i].fn_oid < FirstGenbkiObjectId;

    /* A class can be another type's if the cast is free.  Only the string types are alike. */
    if (class_type != type &&
        (haul_order_of(type) != HAUL_ORDER_BYTES || haul_order_of(class_type) != HAUL_ORDER_BYTES))
        is_usual = false;
    return (haul_comparison){is_usual ? class_type : HAUL_TYPE_OTHER,
                             key->strategy == PARTITION_STRATEGY_RANGE ? HAUL_LESS : HAUL_EQUAL,
                             key->partcollation[i], key->parttypid[i]};
}

/* ---- Hash ---- */

static bool
combine_hash(haul_cell *value, uint64 hash)
{
    value->word = (int64) hash_combine64((uint64) value->word, hash);
    return true;
}

/* Compare hashint8extended(), with which narrower integers, dates, times and enums agree. */
static bool
add_integer_hash(haul_cell *value, const haul_cell *key, const haul_function_call *call)
{
    uint32 high = (uint32) (key->word >> 32);
    uint32 folded = (uint32) key->word ^ (key->word < 0 ? ~high : high);

    return combine_hash(value, hash_bytes_uint32_extended(folded, HASH_PARTITION_SEED));
}

static uint64
hash_of_bytes(const char *data, size_t length)
{
    return hash_bytes_extended((const unsigned char *) data, (int) length, HASH_PARTITION_SEED);
}

/* Compare hashtextextended() and uuid_hash_extended(). */
static bool
add_bytes_hash(haul_cell *value, const haul_cell *key, const haul_function_call *call)
{
    return combine_hash(value, hash_of_bytes(key->data, key->length));
}

/* Compare hash_numeric_extended(). */
static bool
add_numeric_hash(haul_cell *value, const haul_cell *key, const haul_function_call *call)
{
    haul_numeric_parts number = haul_numeric_parts_of(key);

    if (number.bytes == 0)
        return combine_hash(value, HASH_PARTITION_SEED - (number.sign == 0));
    return combine_hash(value,
                        hash_of_bytes(number.limbs, number.bytes) ^ (uint64) (int64) number.weight);
}

static bool
take_hash_remainder(haul_cell *value, const haul_cell *modulus, const haul_function_call *call)
{
    value->word = (int64) ((uint64) value->word % (uint64) modulus->word);
    return true;
}

/* Builds the remainder of the hash of `keys`.  Compare compute_partition_hash_value(). */
static const haul_expression *
build_hash_remainder(haul_expression_builder *builder, PartitionKey key, List *keys, int modulus)
{
    static haul_function *const functions[] = {[HAUL_ORDER_INTEGER] = add_integer_hash,
                                               [HAUL_ORDER_NUMERIC] = add_numeric_hash,
                                               [HAUL_ORDER_BYTES] = add_bytes_hash};
    const haul_expression *hash =
        haul_build_operand(builder, HAUL_TYPE_INT8, haul_integer_operand(0));

    Assert(modulus > 0 && list_length(keys) == key->partnatts);
    for (int i = 0; i < key->partnatts; i++)
    {
        haul_comparison how = describe_key(key, i);
        haul_function *function = functions[haul_order_of(how.type)];

        if (function == NULL)
            return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
        hash = haul_build_node(
            builder, (haul_expression){HAUL_OP_COMBINE, HAUL_TYPE_INT8, .function = function},
            haul_nodes2(hash, haul_build_comparand(builder, &how, list_nth(keys, i))));
    }
    return haul_build_call(builder, take_hash_remainder, HAUL_TYPE_INT4,
                           haul_nodes2(hash, haul_build_operand(builder, HAUL_TYPE_INT4,
                                                                haul_integer_operand(modulus))));
}

const haul_expression *
haul_build_hash_bound(haul_expression_builder *builder, List *arguments, List *keys)
{
    const haul_comparison equality = {HAUL_TYPE_INT4, HAUL_EQUAL};
    const haul_expression *remainder = NULL;
    int32 given[HAUL_HASH_BOUND_CONSTANTS];
    Relation parent;
    PartitionKey key;
    bool fits;

    for (int i = 0; i < HAUL_HASH_BOUND_CONSTANTS; i++)
    {
        const Const *constant = list_nth(arguments, i);

        if (!IsA(constant, Const) || constant->constisnull)
            return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
        given[i] = DatumGetInt32(constant->constvalue);
    }
    if (given[2] < 0 || given[2] >= given[1] ||
        (parent = try_relation_open((Oid) given[0], AccessShareLock)) == NULL)
        return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);

    key = RelationGetPartitionKey(parent);
    fits = key != NULL && key->strategy == PARTITION_STRATEGY_HASH &&
           key->partnatts == list_length(keys);
    for (int i = 0; fits && i < key->partnatts; i++)
        fits = exprType(list_nth(arguments, HAUL_HASH_BOUND_CONSTANTS + i)) == key->parttypid[i];
    if (fits)
        remainder = build_hash_remainder(builder, key, keys, given[1]);
    relation_close(parent, NoLock);
    return haul_build_comparison(
        builder, &equality, remainder,
        haul_build_operand(builder, HAUL_TYPE_INT4, haul_integer_operand(given[2])));
}

/* ---- List and range ---- */

/* Makes the comparand of a value in a bound.  Returns false if there is none. */
static bool
convert_bound(haul_expression_builder *builder, const haul_comparison *how, Datum value,
              haul_cell *comparand)
{
    const haul_expression *node = haul_build_comparand(
        builder, how, haul_build_datum(builder, how->type, value, /* is_null = */ false));

    if (!haul_is_known_constant(node))
        return false;
    *comparand = node->constant;
    return true;
}

/* Builds the place of the key among the listed values, or the place after the last. */
static const haul_expression *
build_list_search(haul_expression_builder *builder, PartitionKey key, List *keys,
                  PartitionBoundInfo bounds)
{
    haul_comparison how = describe_key(key, 0);
    haul_cell *pairs = palloc(2 * sizeof(haul_cell) * bounds->ndatums);

    for (int i = 0; i < bounds->ndatums; i++)
    {
        if (!convert_bound(builder, &how, bounds->datums[i][0], &pairs[2 * i]))
            return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
        pairs[2 * i + 1] = haul_integer_operand(i);
    }
    return haul_build_lookup(builder, haul_build_comparand(builder, &how, linitial(keys)), pairs,
                             bounds->ndatums, HAUL_TYPE_INT4,
                             haul_integer_operand(bounds->ndatums));
}

/*
 * Builds the number of bounds that are not above the keys, counted from bound `first` on.  A last
 * bound that starts with MAXVALUE is above all keys, and is left out.
 */
static const haul_expression *
build_range_search(haul_expression_builder *builder, PartitionKey key, List *keys,
                   PartitionBoundInfo bounds, int first)
{
    int end = bounds->ndatums;
    haul_cell *table = palloc(sizeof(haul_cell) * key->partnatts * end);
    List *comparands = NIL;

    if (end > first && bounds->kind[end - 1][0] == PARTITION_RANGE_DATUM_MAXVALUE)
        end--;
    for (int column = 0; column < key->partnatts; column++)
    {
        haul_comparison how = describe_key(key, column);

        comparands =
            haul_add_node(comparands, haul_build_comparand(builder, &how, list_nth(keys, column)));
        for (int i = first; i < end; i++)
        {
            haul_cell *cell = &table[(i - first) * key->partnatts + column];
            PartitionRangeDatumKind kind = bounds->kind[i][column];

            Assert(column > 0 || kind == PARTITION_RANGE_DATUM_VALUE);
            if (kind != PARTITION_RANGE_DATUM_VALUE)
                *cell = (haul_cell){.word = kind == PARTITION_RANGE_DATUM_MINVALUE ? -1 : 1,
                                    .state = HAUL_CELL_NULL};
            else if (!convert_bound(builder, &how, bounds->datums[i][column], cell))
                return haul_build_failure(builder, HAUL_UNKNOWN_EXPRESSION);
        }
    }
    return haul_build_node(builder,
                           (haul_expression){HAUL_OP_RANGE, HAUL_TYPE_INT4, .table = table,
                                             .table_rows = (size_t) (end - first)},
                           comparands);
}

bool
haul_build_partition_choice(haul_expression_builder *builder, PartitionKey key, List *keys,
                            PartitionBoundInfo bounds, haul_partition_level *level)
{
    int *indexes = palloc((bounds->nindexes + 1) * sizeof(int));

    for (int i = 0; i <= bounds->nindexes; i++)
        indexes[i] = i < bounds->nindexes && bounds->indexes[i] >= 0 ? bounds->indexes[i]
                                                                     : bounds->default_index;
    level->indexes = indexes;
    level->null_index =
        partition_bound_accepts_nulls(bounds) ? bounds->null_index : bounds->default_index;

    if (key->strategy == PARTITION_STRATEGY_HASH)
        level->choice = build_hash_remainder(builder, key, keys, bounds->nindexes);
    else if (key->strategy == PARTITION_STRATEGY_LIST)
        level->choice = build_list_search(builder, key, keys, bounds);
    else
    {
        /* A first bound that starts with MINVALUE is below all keys, and needs no search. */
        int first = bounds->ndatums > 0 && bounds->kind[0][0] == PARTITION_RANGE_DATUM_MINVALUE;

        level->choice = build_range_search(builder, key, keys, bounds, first);
        level->indexes += first;
    }
    return level->choice != NULL;
}
