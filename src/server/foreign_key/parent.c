/*
 * parent.c: the tree of a parent's partitions, as far as the keys lead into it.
 *
 * A unique index of a partitioned table has all the partitioning columns, so a key has every value
 * that routing needs.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type_d.h"
#include "parser/parse_coerce.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "server/foreign_key/parent.h"

typedef struct parent_node
{
    haul_fk_leaf leaf; /* `table` is set for a partitioned table too */

    /* For a partitioned table. */
    PartitionDesc partitions; /* NULL if the keys cannot be routed */
    int key_columns[PARTITION_MAX_KEYS];
    struct parent_node **children; /* NULL where none is open yet */
} parent_node;

struct haul_fk_parent
{
    const haul_fk_constraint *constraint;
    Snapshot snapshot;
    PartitionDirectory directory; /* keeps the bounds in place; NULL without partitions */
    parent_node *root;
    List *nodes;
    List *leaves;
};

static bool
is_integer(Oid type)
{
    return type == INT2OID || type == INT4OID || type == INT8OID;
}

/* Whether a function for the second type can take a Datum of the first. */
static bool
can_stand_for(Oid type, Oid wanted)
{
    return IsBinaryCoercible(type, wanted) || (is_integer(getBaseType(type)) && is_integer(wanted));
}

/* Finds the key's column for each partitioning column.  False if there is none of a fit type. */
static bool
map_partition_key(const haul_fk_constraint *constraint, parent_node *node,
                  const AttrNumber *attributes)
{
    PartitionKey key = RelationGetPartitionKey(node->leaf.table);

    for (int i = 0; i < key->partnatts; i++)
    {
        int column = 0;

        while (column < constraint->column_count && attributes[column] != key->partattrs[i])
            column++;
        if (column == constraint->column_count ||
            !can_stand_for(constraint->columns[column].type, key->partopcintype[i]))
            return false;
        node->key_columns[i] = column;
    }
    return true;
}

/*
 * Reads a locked table's partitions.  One that DETACH CONCURRENTLY has marked must be left out, and
 * find_inheritance_children_extended() judges that mark by the active snapshot.
 */
static void
read_partitions(haul_fk_parent *parent, parent_node *node)
{
    if (parent->directory == NULL)
        parent->directory =
            CreatePartitionDirectory(CurrentMemoryContext, /* omit_detached = */ true);
    PushActiveSnapshot(GetLatestSnapshot());
    node->partitions = PartitionDirectoryLookup(parent->directory, node->leaf.table);
    PopActiveSnapshot();
    node->children = palloc0(node->partitions->nparts * sizeof(parent_node *));
}

/* Makes the node of an open table, whose columns may have other numbers than the root's. */
static parent_node *
add_node(haul_fk_parent *parent, Relation table)
{
    const haul_fk_constraint *constraint = parent->constraint;
    parent_node *node = palloc0(sizeof(*node));
    AttrNumber attributes[INDEX_MAX_KEYS];

    for (int i = 0; i < constraint->column_count; i++)
        attributes[i] = get_attnum(
            RelationGetRelid(table),
            get_attname(constraint->parent, constraint->columns[i].parent_attribute, false));
    node->leaf.table = table;
    parent->nodes = lappend(parent->nodes, node);
    if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
    {
        node->leaf.number = list_length(parent->leaves);
        node->leaf.lookup = haul_fk_lookup_create(constraint, table, attributes, parent->snapshot);
        parent->leaves = lappend(parent->leaves, &node->leaf);
    }
    else if (map_partition_key(constraint, node, attributes))
        read_partitions(parent, node);
    return node;
}

/* Compare RI_FKey_check() and ri_PerformCheck(). */
haul_fk_parent *
haul_fk_parent_open(const haul_fk_constraint *constraint)
{
    haul_fk_parent *parent = palloc0(sizeof(*parent));
    Relation table = table_open(constraint->parent, RowShareLock);
    bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;

    CommandCounterIncrement();
    parent->constraint = constraint;
    parent->snapshot =
        RegisterSnapshot(is_partitioned && IsolationUsesXactSnapshot() ? GetLatestSnapshot()
                                                                       : GetTransactionSnapshot());
    parent->root = add_node(parent, table);
    return parent;
}

Snapshot
haul_fk_parent_snapshot(const haul_fk_parent *parent)
{
    return parent->snapshot;
}

/* Returns the number of the key's partition, or -1.  Compare get_partition_for_tuple(). */
static int
find_partition(const parent_node *node, const haul_fk_values *key)
{
    PartitionKey scheme = RelationGetPartitionKey(node->leaf.table);
    PartitionBoundInfo bounds = node->partitions->boundinfo;
    Datum values[PARTITION_MAX_KEYS] = {0};
    bool nulls[PARTITION_MAX_KEYS] = {0};
    bool is_equal = false;
    int place;

    if (node->partitions->nparts == 0)
        return -1;
    for (int i = 0; i < scheme->partnatts; i++)
        values[i] = key->datums[node->key_columns[i]];

    if (scheme->strategy == PARTITION_STRATEGY_HASH)
        place = (int) (compute_partition_hash_value(scheme->partnatts, scheme->partsupfunc,
                                                    scheme->partcollation, values, nulls) %
                       bounds->nindexes);
    else if (scheme->strategy == PARTITION_STRATEGY_RANGE)
        place = 1 + partition_range_datum_bsearch(scheme->partsupfunc, scheme->partcollation,
                                                  bounds, scheme->partnatts, values, &is_equal);
    else
    {
        place = partition_list_bsearch(scheme->partsupfunc, scheme->partcollation, bounds,
                                       values[0], &is_equal);
        if (!is_equal)
            place = -1;
    }
    return place >= 0 && bounds->indexes[place] >= 0 ? bounds->indexes[place]
                                                     : bounds->default_index;
}

haul_fk_leaf *
haul_fk_parent_route(haul_fk_parent *parent, const haul_fk_values *key)
{
    parent_node *node = parent->root;

    while (node->partitions != NULL)
    {
        int child = find_partition(node, key);

        if (child < 0)
            return NULL;
        if (node->children[child] == NULL)
        {
            Relation table = try_table_open(node->partitions->oids[child], RowShareLock);

            if (table == NULL)
                return NULL;
            node->children[child] = add_node(parent, table);
        }
        node = node->children[child];
    }
    return &node->leaf;
}

haul_fk_leaf *
haul_fk_parent_leaf(const haul_fk_parent *parent, int number)
{
    return list_nth(parent->leaves, number);
}

void
haul_fk_parent_close(haul_fk_parent *parent)
{
    ListCell *cell;

    if (parent->directory != NULL)
        DestroyPartitionDirectory(parent->directory);
    foreach(cell, parent->nodes)
    {
        haul_fk_leaf *leaf = &((parent_node *) lfirst(cell))->leaf;

        if (leaf->lookup != NULL)
            haul_fk_lookup_close(leaf->lookup);
        table_close(leaf->table, NoLock);
    }
    UnregisterSnapshot(parent->snapshot);
}
