/*
 * dependency_order.c: sorts staged rows topologically, by Tarjan's strongly connected components.
 *
 * A row's parents are the rows that must be merged before it: those that it refers to, and those
 * that give up a unique value that it takes.  In this order one pass finds the bad rows.  The order
 * only saves work: the server still judges every row.  Sorting takes about 50 bytes for each row.
 */
#include "cli/merge/dependency_order.h"

#include "cli/db/references.h"

#include <stdlib.h>

/* The visit number of a row that is in the result.  No row's lowest can come from such a row. */
#define FINISHED SIZE_MAX

typedef struct row
{
    int64_t position;
    size_t edges_end; /* its parents are the edges from the previous row's end to here */
    size_t visit;     /* when the search reached the row, from 1; 0 before that; or FINISHED */
} row;

/* A row on the search's path.  A chain may be millions of rows long, so there is no recursion. */
typedef struct frame
{
    size_t row;    /* an index into graph.rows */
    size_t edge;   /* the next to follow */
    size_t lowest; /* the earliest visit that the row's parents lead back to: Tarjan's lowlink */
} frame;

/* The rows, their edges and the search.  The comment on each buffer names its element type. */
typedef struct graph
{
    haul_buffer rows;       /* row, in order of position */
    haul_buffer edges;      /* int64_t: the positions of parents */
    haul_buffer path;       /* frame */
    haul_buffer stack;      /* size_t: the rows that are visited and not yet in the result */
    size_t visits, groups;  /* how many there have been */
    haul_ordered_row *next; /* where the next row of the result goes */
} graph;

#define COUNT(buffer, type) ((buffer).length / sizeof(type))
#define LAST(buffer, type) ((type *) ((buffer).data + (buffer).length) - 1)
#define PUSH(buffer, type, ...)                                                                    \
    haul_put(&(buffer), (const char *) &(type){__VA_ARGS__}, sizeof(type))

/*
 * Appends a query for the edges from rows c to the staged rows t that they refer to.  A parent that
 * is in the table already makes no edge.
 */
static void
put_reference_edges(haul_buffer *sql, const haul_merge_plan *plan)
{
    PGresult *references = haul_references_read(plan->destination, plan->connection, plan->present);

    for (int number = 0; number < PQntuples(references); number++)
    {
        haul_reference key = haul_reference_at(references, number);

        if (!key.is_own || !key.to_flagged || !key.of_flagged)
            continue;

        /* Of rows with one key only the first is joined, or the edges could be the rows squared. */
        haul_putf(sql,
                  " UNION ALL SELECT c.pg_haul_position, t.pg_haul_position FROM selected c JOIN"
                  " (SELECT DISTINCT ON (%s) %s, pg_haul_position"
                  " FROM selected t ORDER BY %s, pg_haul_position) t ON %s",
                  key.values, key.values, key.values, key.condition);
        if (plan->destination->may_select)
            haul_putf(sql, " WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
                      plan->destination->own_rows, key.condition);
    }
    PQclear(references);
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
        /* Rows never give up the key that they are matched on. */
        bool is_relevant = key != plan->key;
        char *taken;

        for (size_t i = 0; i < key->count; i++)
            is_relevant &= plan->present[key->parts[i].column];
        if (!is_relevant)
            continue;
        taken = haul_key_match(key, "c", "t");
        haul_putf(sql,
                  " UNION ALL SELECT c.pg_haul_position, s.pg_haul_position"
                  " FROM selected c JOIN %s t ON %s JOIN selected s ON %s",
                  plan->destination->own_rows, taken, plan->match);
        free(taken);
    }
}

/*
 * Reads the selected rows and their edges.  The server sends each row's position once with NULL,
 * which is \N, and once with the position of each parent.
 */
static void
read_graph(graph *self, const haul_merge_plan *plan, const char *which)
{
    haul_buffer sql = {0};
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
    while (PQgetCopyData(plan->connection, &line, false) > 0)
    {
        char *tab;
        int64_t position = strtoll(line, &tab, 10);

        if (self->rows.length == 0 || LAST(self->rows, row)->position != position)
            PUSH(self->rows, row, .position = position);
        if (tab[1] != '\\')
            PUSH(self->edges, int64_t, strtoll(tab + 1, NULL, 10));
        LAST(self->rows, row)->edges_end = COUNT(self->edges, int64_t);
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

/* Visits a row: puts it on the path and on the stack. */
static void
enter(graph *self, size_t index)
{
    row *rows = (row *) self->rows.data;

    rows[index].visit = ++self->visits;
    PUSH(self->path, frame, index, index > 0 ? rows[index - 1].edges_end : 0, self->visits);
    PUSH(self->stack, size_t, index);
}

/*
 * Takes the last row off the path.  If no cycle leads above that row, the row and those after it on
 * the stack are a strongly connected component, and go into the result as one group.
 */
static void
leave(graph *self)
{
    row *rows = (row *) self->rows.data;
    frame left = *LAST(self->path, frame);

    self->path.length -= sizeof(frame);
    if (left.lowest < rows[left.row].visit)
    {
        frame *child = LAST(self->path, frame);

        child->lowest = haul_min(child->lowest, left.lowest);
        return;
    }
    while (rows[left.row].visit != FINISHED)
    {
        row *member = &rows[*LAST(self->stack, size_t)];

        self->stack.length -= sizeof(size_t);
        member->visit = FINISHED;
        *self->next++ = (haul_ordered_row){member->position, self->groups};
    }
    self->groups++;
}

/* Adds to the result a row that is not visited yet, after all its ancestors that are not either. */
static void
search(graph *self, size_t start)
{
    const row *rows = (const row *) self->rows.data;
    const int64_t *edges = (const int64_t *) self->edges.data;

    for (enter(self, start); self->path.length > 0;)
    {
        frame *top = LAST(self->path, frame);
        const row *parent;

        if (top->edge == rows[top->row].edges_end)
        {
            leave(self);
            continue;
        }
        parent = bsearch(&edges[top->edge++], rows, COUNT(self->rows, row), sizeof(row),
                         compare_position);
        if (parent->visit == 0)
            enter(self, (size_t) (parent - rows));
        else
            top->lowest = haul_min(top->lowest, parent->visit);
    }
}

static void
free_graph(void *resource)
{
    graph *self = resource;

    haul_buffer_free(&self->rows);
    haul_buffer_free(&self->edges);
    haul_buffer_free(&self->path);
    haul_buffer_free(&self->stack);
}

haul_ordered_row *
haul_order_by_dependency(const haul_merge_plan *plan, const char *which)
{
    graph self = {0};
    haul_ordered_row *order;

    haul_resource_remember(&self, free_graph);
    read_graph(&self, plan, which);
    order = self.next = haul_alloc(COUNT(self.rows, row), sizeof(haul_ordered_row));
    for (size_t i = 0; i < COUNT(self.rows, row); i++)
        if (((const row *) self.rows.data)[i].visit == 0)
            search(&self, i);
    haul_resource_forget(&self);
    free_graph(&self);
    return order;
}
