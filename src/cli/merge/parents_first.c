/*
 * parents_first.c: sorts staged rows topologically, by Tarjan's strongly connected components.
 *
 * A row's parents are the rows that must be merged before it: those that it refers to, and those
 * that give up a unique value that it takes.  In this order one pass finds the bad rows.  The order
 * only saves work: the server still judges every row.  It takes about 50 bytes for each row.
 */
#include "cli/merge/parents_first.h"

#include "cli/db/references.h"
#include "cli/merge/stage.h"

#include <stdlib.h>

#define PLACE HAUL_STAGE_PLACE

/* The visit number of a row that has its turn.  It is never the lowest that a row can reach. */
#define FINISHED SIZE_MAX

typedef struct row
{
    int64_t place;
    size_t edges_end; /* its parents are the edges from the previous row's end to here */
    size_t visit;     /* when the search came to it, from 1; or 0; or FINISHED */
} row;

/* A row on the search's path.  A chain may be millions of rows long, so there is no recursion. */
typedef struct frame
{
    size_t row;
    size_t edge;   /* the next to follow */
    size_t lowest; /* the earliest visit that its parents lead back to */
} frame;

typedef struct graph
{
    haul_buffer rows;  /* row, in order of place */
    haul_buffer edges; /* int64_t: the places of parents */
    haul_buffer path;  /* frame */
    haul_buffer open;  /* size_t: the rows that are visited and have no turn */
    size_t visits, turns;
    haul_turn *next; /* where the next row to get a turn goes */
} graph;

#define COUNT(buffer, type) ((buffer).length / sizeof(type))
#define LAST(buffer, type) ((type *) ((buffer).data + (buffer).length) - 1)
#define PUSH(buffer, type, ...)                                                                    \
    haul_put(&(buffer), (const char *) &(type){__VA_ARGS__}, sizeof(type))

/* A row that is in the table already need not be waited for. */
static void
put_reference_edges(haul_buffer *sql, PGconn *connection, const haul_merge *merge)
{
    PGresult *references = haul_references_read(merge->destination, connection, merge->given);

    for (int key = 0; key < PQntuples(references); key++)
    {
        const char *values = PQgetvalue(references, key, HAUL_REFERENCE_VALUES);
        const char *condition = PQgetvalue(references, key, HAUL_REFERENCE_CONDITION);

        if (!haul_truth_at(references, key, HAUL_REFERENCE_IS_OWN) ||
            !haul_truth_at(references, key, HAUL_REFERENCE_TO_FLAGGED) ||
            !haul_truth_at(references, key, HAUL_REFERENCE_OF_FLAGGED))
            continue;

        /* Of rows with one key only the first is joined, or the edges could be the rows squared. */
        haul_putf(sql,
                  " UNION ALL SELECT c." PLACE ", t." PLACE " FROM waiting c JOIN"
                  " (SELECT DISTINCT ON (%s) %s, " PLACE " FROM waiting t ORDER BY %s, " PLACE ") t"
                  " ON %s",
                  values, values, values, condition);
        if (merge->destination->may_select)
            haul_putf(sql, " WHERE NOT EXISTS (SELECT FROM %s t WHERE %s)",
                      merge->destination->own_rows, condition);
    }
    PQclear(references);
}

/* The row c takes a value that the table's row t has, and the row s is to update t. */
static void
put_unique_edges(haul_buffer *sql, const haul_merge *merge)
{
    for (const haul_key *key = merge->keys; key != NULL; key = key->next)
    {
        bool is_given = key != merge->key;
        char *taken;

        for (size_t i = 0; i < key->count; i++)
            is_given &= merge->given[key->parts[i].column];
        if (!is_given)
            continue;
        taken = haul_key_match(key, "c", "t");
        haul_putf(sql,
                  " UNION ALL SELECT c." PLACE ", s." PLACE
                  " FROM waiting c JOIN %s t ON %s JOIN waiting s ON %s",
                  merge->destination->own_rows, taken, merge->match);
        free(taken);
    }
}

/* The query for each row's place, once with NULL and once with the place of each parent. */
static char *
edges_sql(PGconn *connection, const haul_merge *merge, const char *which)
{
    haul_buffer sql = {0};

    haul_putf(&sql,
              "WITH waiting AS (SELECT * FROM " HAUL_STAGE_TABLE " s WHERE %s)"
              " SELECT " PLACE ", NULL::pg_catalog.int8 FROM waiting",
              which);
    put_reference_edges(&sql, connection, merge);
    if (merge->updates)
        put_unique_edges(&sql, merge);
    haul_putf(&sql, " ORDER BY 1");
    return sql.data;
}

static void
read_graph(graph *self, PGconn *connection, const haul_merge *merge, const char *which)
{
    char *query = edges_sql(connection, merge, which);
    char *sql = haul_string("COPY (%s) TO STDOUT", query);
    char *line;

    haul_start_copy(connection, sql);
    while (PQgetCopyData(connection, &line, false) > 0)
    {
        char *tab;
        int64_t place = strtoll(line, &tab, 10);

        if (self->rows.length == 0 || LAST(self->rows, row)->place != place)
            PUSH(self->rows, row, .place = place);
        if (tab[1] != '\\')
            PUSH(self->edges, int64_t, strtoll(tab + 1, NULL, 10));
        LAST(self->rows, row)->edges_end = COUNT(self->edges, int64_t);
        PQfreemem(line);
    }
    haul_copy_count(connection);
    free(sql);
    free(query);
}

static int
compare_place(const void *place, const void *candidate)
{
    int64_t wanted = *(const int64_t *) place;
    int64_t found = ((const row *) candidate)->place;

    return (wanted > found) - (wanted < found);
}

static void
enter(graph *self, size_t index)
{
    row *rows = (row *) self->rows.data;

    rows[index].visit = ++self->visits;
    PUSH(self->path, frame, index, index > 0 ? rows[index - 1].edges_end : 0, self->visits);
    PUSH(self->open, size_t, index);
}

/* Leaves the path's last row.  If no cycle leads above that row, its component gets a turn. */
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
        row *member = &rows[*LAST(self->open, size_t)];

        self->open.length -= sizeof(size_t);
        member->visit = FINISHED;
        *self->next++ = (haul_turn){member->place, self->turns};
    }
    self->turns++;
}

/* Gives turns to a row that has none, and to all its ancestors that have none. */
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
        parent =
            bsearch(&edges[top->edge++], rows, COUNT(self->rows, row), sizeof(row), compare_place);
        if (parent->visit == 0)
            enter(self, (size_t) (parent - rows));
        else
            top->lowest = haul_min(top->lowest, parent->visit);
    }
}

haul_turn *
haul_order_parents_first(PGconn *connection, const haul_merge *merge, const char *which)
{
    graph self = {0};
    haul_turn *order;

    read_graph(&self, connection, merge, which);
    order = self.next = haul_alloc(COUNT(self.rows, row), sizeof(haul_turn));
    for (size_t i = 0; i < COUNT(self.rows, row); i++)
        if (((const row *) self.rows.data)[i].visit == 0)
            search(&self, i);
    haul_buffer_free(&self.rows);
    haul_buffer_free(&self.edges);
    haul_buffer_free(&self.path);
    haul_buffer_free(&self.open);
    return order;
}
