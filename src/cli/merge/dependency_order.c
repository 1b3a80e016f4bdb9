/*
 * dependency_order.c: sorts staged rows topologically, by Tarjan's strongly connected components.
 *
 * A row's parents are the rows that must be merged before it: those that it refers to, and those
 * whose update removes from the table a unique value that it needs.  In this order one pass finds
 * the bad rows.  The order only saves work: the server still judges every row.  Sorting takes about
 * 80 bytes for each row.
 */
#include "cli/merge/dependency_order.h"

#include "cli/db/references.h"

#include <stdlib.h>

/*
 * The visit number of a row that is in the result.  The number is the largest, so that an edge to
 * such a row never lowers another row's `lowest`.
 */
#define FINISHED SIZE_MAX

/* A row, and its part of the search.  A chain may be millions long, so there is no recursion. */
typedef struct row
{
    int64_t position;
    size_t edge, edges_end; /* the edges that are yet to be followed */
    size_t visit;  /* when the search reached the row, from 1; 0 before that; or FINISHED */
    size_t lowest; /* the earliest visit that the row's parents lead back to: Tarjan's lowlink */
    struct row *child; /* the row that the search came from, or NULL */
    struct row *below; /* the next row on the stack */
} row;

typedef struct graph
{
    haul_buffer rows;       /* of type row, in order of position */
    haul_buffer edges;      /* of type int64_t: the positions of each row's parents */
    row *stack;             /* the rows that are visited and not yet in the result */
    size_t visits;          /* how many there have been */
    haul_ordered_row *next; /* where the next row of the result goes */
} graph;

/*
 * Appends to read_graph()'s query the edges from the selected rows c to the selected rows t that
 * they refer to.  A parent that is in the table already makes no edge.
 */
static void
put_reference_edges(haul_buffer *sql, const haul_merge_plan *plan)
{
    for (const haul_reference *key = haul_references_read(plan->scratch, plan->destination,
                                                          plan->connection, plan->present);
         key->label != NULL; key++)
    {
        if (!key->is_own || !key->to_flagged || !key->of_flagged)
            continue;

        /* Of rows with one key only the first is joined, or the edges could be the rows squared. */
        haul_putf(sql,
                  " UNION ALL SELECT c.pg_haul_position, t.pg_haul_position FROM selected c JOIN"
                  " (SELECT DISTINCT ON (%s) %s, pg_haul_position"
                  " FROM selected t ORDER BY %s, pg_haul_position) t ON %s",
                  key->values, key->values, key->values, key->condition);
        if (plan->destination->may_select)
            haul_putf(sql, " WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
                      plan->destination->own_rows, key->condition);
    }
}

/*
 * Appends a query for the edges from rows c to the staged rows s that free a unique value for them:
 * c takes a value that the table's row t has, and s is to update t.
 */
static void
put_unique_edges(haul_buffer *sql, const haul_merge_plan *plan)
{
    for (const haul_key *key = plan->keys.items; key < plan->keys.items + plan->keys.count; key++)
    {
        /* An update never changes the key that rows are matched on. */
        bool is_relevant = key != plan->key;

        for (size_t i = 0; i < key->count; i++)
            is_relevant &= plan->present[key->parts[i].column];
        if (is_relevant)
            haul_putf(sql,
                      " UNION ALL SELECT c.pg_haul_position, s.pg_haul_position"
                      " FROM selected c JOIN %s t ON %s JOIN selected s ON %s",
                      plan->destination->own_rows, haul_key_match(plan->scratch, key, "c", "t"),
                      plan->match);
    }
}

/*
 * Reads the selected rows and their edges.  The server sends each row's position once with NULL,
 * which COPY writes as \N, and once with the position of each parent.  `selected` names the
 * selected rows for the queries of the edges.
 */
static void
read_graph(graph *self, const haul_merge_plan *plan, const char *which)
{
    haul_buffer sql = {0};
    row *last = NULL;
    char *line;

    haul_putf(&sql,
              "COPY (WITH selected AS (SELECT * FROM pg_temp.pg_haul_stage s WHERE %s)"
              " SELECT pg_haul_position, NULL::pg_catalog.int8 FROM selected",
              which);
    put_reference_edges(&sql, plan);
    if (plan->updates)
        put_unique_edges(&sql, plan);
    haul_putf(&sql, " ORDER BY 1) TO STDOUT");
    haul_start_copy(plan->connection, sql.data);
    haul_buffer_free(&sql);
    while (PQgetCopyData(plan->connection, &line, /* async = */ false) > 0)
    {
        char *tab;
        size_t edges = self->edges.length / sizeof(int64_t);
        row read = {.position = strtoll(line, &tab, 10), .edge = edges, .edges_end = edges};

        if (last == NULL || last->position != read.position)
            haul_put(&self->rows, (const char *) &read, sizeof(row));
        last = (row *) (self->rows.data + self->rows.length) - 1;
        if (tab[1] != '\\')
        {
            int64_t parent = strtoll(tab + 1, NULL, 10);

            haul_put(&self->edges, (const char *) &parent, sizeof(parent));
            last->edges_end++;
        }
        PQfreemem(line);
    }
    haul_copy_count(plan->connection);
}

static int
compare_position(const void *position, const void *candidate)
{
    int64_t wanted = *(const int64_t *) position;
    int64_t found = ((const row *) candidate)->position;

    return (wanted > found) - (wanted < found);
}

/* Visits a row from one of its children, or from none, and puts it on the stack. */
static row *
enter(graph *self, row *visited, row *child)
{
    visited->visit = visited->lowest = ++self->visits;
    visited->child = child;
    visited->below = self->stack;
    return self->stack = visited;
}

/*
 * Ends a row's visit, and returns the row that the search came from.  If no cycle leads back to an
 * earlier visit, the row and those above it on the stack are a strongly connected component, and go
 * into the result as one group.
 */
static row *
leave(graph *self, row *left)
{
    if (left->lowest < left->visit)
        left->child->lowest = haul_min(left->child->lowest, left->lowest);
    else
        for (; left->visit != FINISHED; self->stack = self->stack->below)
        {
            self->stack->visit = FINISHED;
            *self->next++ = (haul_ordered_row){self->stack->position, left->lowest};
        }
    return left->child;
}

/* Follows a row's next edge, and returns the row that the search goes on from. */
static row *
follow_edge(graph *self, row *from)
{
    row *parent = bsearch((const int64_t *) self->edges.data + from->edge++, self->rows.data,
                          self->rows.length / sizeof(row), sizeof(row), compare_position);

    if (parent->visit == 0)
        return enter(self, parent, from);
    from->lowest = haul_min(from->lowest, parent->visit);
    return from;
}

static void
free_graph(void *resource)
{
    graph *self = resource;

    haul_buffer_free(&self->rows);
    haul_buffer_free(&self->edges);
}

haul_ordered_row *
haul_order_by_dependency(const haul_merge_plan *plan, const char *which)
{
    graph self = {0};
    haul_ordered_row *order;

    haul_resource_remember(&self, free_graph);
    read_graph(&self, plan, which);
    order = self.next = haul_alloc(self.rows.length / sizeof(row), sizeof(haul_ordered_row));
    for (size_t i = 0; i < self.rows.length / sizeof(row); i++)
    {
        row *at = (row *) self.rows.data + i;

        for (at = at->visit == 0 ? enter(&self, at, NULL) : NULL; at != NULL;)
            at = at->edge < at->edges_end ? follow_edge(&self, at) : leave(&self, at);
    }
    haul_resource_release(&self);
    return order;
}
