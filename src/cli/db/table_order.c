/*
 * table_order.c: sorts tables by their foreign keys, and postpones the keys that close cycles.
 *
 * The graph has a node for each table and an edge for each key, from child to parent.  Partitions
 * of one table share a node.  A depth-first search finishes with every node after its parents,
 * except along the edges that close cycles.  Those had better be the deferrable ones, which need
 * neither ownership nor a stronger lock; or, for a role that can defer nothing, those that rows may
 * leave null.  So a pair of searches first finds the cycles (Kosaraju's algorithm for strongly
 * connected components), and the last search ignores such keys within them.
 */
#include "cli/db/table_order.h"

#include <stdlib.h>

#define NONE SIZE_MAX

/* The fields of keys_sql. */
enum
{
    KEY_OID,
    CHILD_ROOT,
    PARENT_ROOT,
    CHILD_NAME,
    KEY_NAME,
    KEY_SCHEMA,
    IS_DEFERRED,
    IS_DEFERRABLE,
    MAY_SET, /* SET CONSTRAINTS can defer the key by its name, and would defer no other table's */
    MAY_ALTER,
    IS_OPTIONAL /* the role cannot alter the key, but rows may have a null in it */
};

#define ROOT_SQL(oid) "coalesce(pg_catalog.pg_partition_root(" oid ")::pg_catalog.oid, " oid ")"

/* All foreign keys, but for partitions' copies of them and keys that are NOT ENFORCED. */
/* clang-format off */
static const char keys_sql[] =
    "SELECT oid, " ROOT_SQL("conrelid") ", " ROOT_SQL("confrelid") ","
    "   conrelid::pg_catalog.regclass, pg_catalog.quote_ident(conname),"
    "   connamespace::pg_catalog.regnamespace, condeferred, condeferrable,"
    "   condeferrable AND pg_catalog.has_schema_privilege(connamespace, 'USAGE') AND NOT EXISTS ("
    "     SELECT FROM pg_catalog.pg_constraint other"
    "      WHERE (other.conname, other.connamespace) = (k.conname, k.connamespace)"
    "        AND other.oid <> k.oid AND (other.conparentid = 0 OR NOT other.condeferrable)),"
    "   owns, NOT owns AND EXISTS (SELECT FROM pg_catalog.pg_attribute"
    "     WHERE attrelid = conrelid AND attnum = ANY (conkey) AND NOT attnotnull)"
    " FROM pg_catalog.pg_constraint k, LATERAL (SELECT pg_catalog.pg_has_role(relowner, 'USAGE')"
    "   FROM pg_catalog.pg_class WHERE oid = conrelid OFFSET 0) AS child (owns)"
    " WHERE contype = 'f' AND conparentid = 0"
    "   AND pg_catalog.to_jsonb(k) ->> 'conenforced' IS DISTINCT FROM 'false'"
    " ORDER BY conname, oid";

/* The root of each of the tables %s that exists, and the table's place in that list. */
#define ROOTS_SQL                                                                                  \
    "SELECT " ROOT_SQL("t") ", n - 1"                                                              \
    " FROM pg_catalog.unnest('{%s}'::pg_catalog.oid[]) WITH ORDINALITY AS tables (t, n)"           \
    " WHERE t IS NOT NULL ORDER BY 1, 2"
/* clang-format on */

/* An edge can be followed up to the parent, or down to the child. */
typedef enum direction
{
    UP,
    DOWN
} direction;

typedef struct edge
{
    size_t to[2];   /* by direction: the parent's node, and the child's */
    size_t next[2]; /* the next edge that leaves the same node in that direction, or NONE */
    int row;        /* of keys_sql */
    bool is_ignored;
} edge;

/* There is one for each table, but only the first table of a partition tree has edges. */
typedef struct node
{
    size_t first[2];  /* edge, by direction; or NONE */
    size_t sibling;   /* the next table of the same tree, or NONE */
    bool is_follower; /* an earlier table is of the same tree */

    /* The results and the state of the latest search. */
    size_t origin; /* the node at which the search that reached this one began; or NONE */
    size_t place;  /* in `finished` */
    size_t caller, untried;
} node;

typedef struct tree_root
{
    int64_t oid;
    size_t table;
} tree_root;

typedef struct graph
{
    haul_arena *arena;
    node *nodes;
    size_t node_count;
    tree_root *roots; /* sorted; one for each tree */
    size_t root_count;
    edge *edges;
    size_t edge_count;
    size_t *finished; /* the nodes in the order in which the latest search left them */
    size_t finished_count;
} graph;

/* ---- Making the graph ---- */

static int
compare_roots(const void *a, const void *b)
{
    int64_t x = ((const tree_root *) a)->oid, y = ((const tree_root *) b)->oid;

    return (x > y) - (x < y);
}

/* Makes the nodes, and chains the tables of each partition tree together. */
static void
read_nodes(graph *self, PGconn *connection, const haul_ordered_table *tables)
{
    haul_strings oids = {0};
    PGresult *result;

    for (size_t i = 0; i < self->node_count; i++)
    {
        haul_arena_push(self->arena, &oids, "%s", tables[i].oid != NULL ? tables[i].oid : "NULL");
        self->nodes[i] = (node){.first = {NONE, NONE}, .sibling = NONE};
    }
    result = haul_queryf(connection, ROOTS_SQL, haul_strings_join(self->arena, &oids, ","));
    for (int row = 0; row < PQntuples(result); row++)
    {
        tree_root root = {haul_number_at(result, row, 0), (size_t) haul_number_at(result, row, 1)};

        if (row == 0 || root.oid != self->roots[self->root_count - 1].oid)
            self->roots[self->root_count++] = root;
        else
        {
            self->nodes[haul_number_at(result, row - 1, 1)].sibling = root.table;
            self->nodes[root.table].is_follower = true;
        }
    }
    PQclear(result);
}

/* The node of a partition tree, or NONE if no table of that tree is to be filled. */
static size_t
node_of(const graph *self, int64_t oid)
{
    const tree_root *root =
        bsearch(&(tree_root){oid}, self->roots, self->root_count, sizeof(*root), compare_roots);

    return root != NULL ? root->table : NONE;
}

/* Adds an edge for each key that has both its ends among the tables. */
static void
add_edges(graph *self, const PGresult *keys)
{
    self->edges = haul_arena_array(self->arena, (size_t) PQntuples(keys), sizeof(edge));
    for (int row = PQntuples(keys) - 1; row >= 0; row--)
    {
        size_t parent = node_of(self, haul_number_at(keys, row, PARENT_ROOT));
        size_t child = node_of(self, haul_number_at(keys, row, CHILD_ROOT));

        if (parent == NONE || child == NONE)
            continue;
        self->edges[self->edge_count] = (edge){
            {parent, child}, {self->nodes[child].first[UP], self->nodes[parent].first[DOWN]}, row};
        self->nodes[child].first[UP] = self->nodes[parent].first[DOWN] = self->edge_count++;
    }
}

/* ---- Searching ---- */

/* Visits all that can be reached from a node.  The nodes hold the stack, which may be deep. */
static void
search_from(graph *self, size_t origin, direction way)
{
    size_t at = NONE;
    size_t next = origin;

    do
    {
        node *current;

        if (next != NONE && self->nodes[next].origin == NONE)
        {
            self->nodes[next].origin = origin;
            self->nodes[next].caller = at;
            self->nodes[next].untried = self->nodes[next].first[way];
            at = next;
        }
        current = &self->nodes[at];
        next = NONE;
        if (current->untried != NONE)
        {
            const edge *key = &self->edges[current->untried];

            current->untried = key->next[way];
            next = key->is_ignored ? NONE : key->to[way];
        }
        else
        {
            current->place = self->finished_count;
            self->finished[self->finished_count++] = at;
            at = current->caller;
        }
    } while (at != NONE);
}

/* Searches the whole graph: upwards from the first node on, or down from the last one finished. */
static void
search(graph *self, direction way)
{
    const size_t *earlier = self->finished;

    self->finished = haul_arena_array(self->arena, self->node_count, sizeof(size_t));
    self->finished_count = 0;
    for (size_t i = 0; i < self->node_count; i++)
        self->nodes[i].origin = NONE;
    for (size_t i = 0; i < self->node_count; i++)
    {
        size_t origin = way == UP ? i : earlier[self->node_count - 1 - i];

        if (self->nodes[origin].origin == NONE)
            search_from(self, origin, way);
    }
}

/* Has later searches ignore the keys that lie on a cycle, and for which a field is true. */
static void
ignore_in_cycles(graph *self, const PGresult *keys, int field)
{
    search(self, UP);
    search(self, DOWN);
    for (edge *key = self->edges; key < self->edges + self->edge_count; key++)
        key->is_ignored |= self->nodes[key->to[UP]].origin == self->nodes[key->to[DOWN]].origin &&
                           haul_truth_at(keys, key->row, field);
}

/* Leaves the nodes in `finished` with parents first, as far as the cycles allow. */
static void
sort_nodes(graph *self, const PGresult *keys)
{
    ignore_in_cycles(self, keys, IS_DEFERRABLE);
    ignore_in_cycles(self, keys, IS_OPTIONAL);
    search(self, UP);
}

/* ---- Postponing ---- */

/* Whether a row may arrive in an earlier statement than the row that it refers to. */
static bool
goes_against_order(const graph *self, const edge *key, const haul_ordered_table *tables)
{
    const node *child = &self->nodes[key->to[DOWN]];

    if (key->to[UP] == key->to[DOWN])
        return child->sibling != NONE || tables[key->to[DOWN]].comes_in_parts;
    return self->nodes[key->to[UP]].place > child->place;
}

/* Defers a key, or says why the role cannot.  The rows may well not need it. */
static bool
postpone(haul_table_order *order, haul_arena *arena, PGconn *connection, const PGresult *keys,
         int row)
{
    const char *table = PQgetvalue(keys, row, CHILD_NAME);
    const char *name = PQgetvalue(keys, row, KEY_NAME);

    if (haul_truth_at(keys, row, IS_DEFERRED))
        return true;
    if (haul_truth_at(keys, row, MAY_SET))
    {
        haul_run(connection, "SET CONSTRAINTS %s.%s DEFERRED", PQgetvalue(keys, row, KEY_SCHEMA),
                 name);
        return true;
    }
    if (!haul_truth_at(keys, row, MAY_ALTER))
    {
        haul_notice("foreign key %s closes a cycle, and only the owner of %s can defer it, so it "
                    "will refuse a row that refers to a later one",
                    name, table);
        return false;
    }
    haul_notice("deferring foreign key %s, which closes a cycle; readers of %s wait for the load",
                name, table);
    haul_run(connection, "ALTER TABLE %s ALTER CONSTRAINT %s DEFERRABLE INITIALLY DEFERRED", table,
             name);
    haul_arena_push(arena, &order->restorations, "ALTER TABLE %s ALTER CONSTRAINT %s %s", table,
                    name,
                    haul_truth_at(keys, row, IS_DEFERRABLE) ? "DEFERRABLE INITIALLY IMMEDIATE"
                                                            : "NOT DEFERRABLE");
    return true;
}

/* Returns an array constant of some keys' OIDs, and of their copies for partitions. */
static const char *
with_copies(haul_arena *arena, PGconn *connection, const haul_strings *oids)
{
    PGresult *result;
    const char *array;

    if (oids->count == 0)
        return "{}";
    result = haul_queryf(
        connection,
        "WITH RECURSIVE keys (key) AS (SELECT pg_catalog.unnest('{%s}'::pg_catalog.oid[])"
        "   UNION SELECT oid FROM pg_catalog.pg_constraint JOIN keys ON conparentid = key)"
        " SELECT ARRAY(TABLE keys)",
        haul_strings_join(arena, oids, ","));
    array = haul_text_at(arena, result, 0, 0);
    PQclear(result);
    return array;
}

haul_table_order
haul_order_tables(haul_arena *arena, PGconn *connection, const haul_ordered_table *tables,
                  size_t count)
{
    graph self = {.arena = arena,
                  .nodes = haul_arena_array(arena, count, sizeof(node)),
                  .node_count = count,
                  .roots = haul_arena_array(arena, count, sizeof(tree_root))};
    haul_table_order order = {.sequence = haul_arena_array(arena, count, sizeof(size_t))};
    PGresult *keys = haul_query(connection, keys_sql, 0);
    haul_strings postponed = {0};
    size_t placed = 0;

    read_nodes(&self, connection, tables);
    add_edges(&self, keys);
    sort_nodes(&self, keys);
    for (const size_t *at = self.finished; at < self.finished + count; at++)
        if (!self.nodes[*at].is_follower)
            for (size_t table = *at; table != NONE; table = self.nodes[table].sibling)
                order.sequence[placed++] = table;
    haul_assert(placed == count);

    for (const edge *key = self.edges; key < self.edges + self.edge_count; key++)
        if (goes_against_order(&self, key, tables) &&
            postpone(&order, arena, connection, keys, key->row))
            haul_arena_push(arena, &postponed, "%s", PQgetvalue(keys, key->row, KEY_OID));
    PQclear(keys);
    order.postponed_keys = with_copies(arena, connection, &postponed);
    return order;
}

void
haul_table_order_restore_keys(const haul_table_order *order, PGconn *connection)
{
    for (size_t i = 0; i < order->restorations.count; i++)
        haul_run(connection, "%s", order->restorations.items[i]);
}
