/*
 * parents_first.c: sorts the stage's rows topologically, by Tarjan's strongly connected components.
 *
 * In this order one pass finds the bad rows, as each row is tried with its parents in place.  The
 * order only saves work: the server still judges every row.  It takes about 50 bytes for each row.
 */
#include "cli/load/parents_first.h"

#include "cli/load/stage.h"

#include <inttypes.h>
#include <stdlib.h>

#define PLACE HAUL_STAGE_PLACE
#define ROWS_PER_UPDATE ((size_t) 1 << 20)

/* The visit number of a row that has its turn.  It is never the lowest that a row can reach. */
#define FINISHED SIZE_MAX

typedef struct row
{
    int64_t place;
    size_t edges_end; /* its parents are the edges from the previous row's end to here */
    size_t visit;     /* when the search came to it, from 1; or 0; or FINISHED */
    size_t turn;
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
} graph;

#define COUNT(buffer, type) ((buffer).length / sizeof(type))
#define LAST(buffer, type) ((type *) ((buffer).data + (buffer).length) - 1)
#define PUSH(buffer, type, ...)                                                                    \
    haul_put(&(buffer), (const char *) &(type){__VA_ARGS__}, sizeof(type))

/*
 * For each foreign key from the table to itself: the referenced columns, and the condition that
 * joins a parent p to its child c.  Compare ri_GenerateQual().
 */
static const char keys_sql[] =
    "SELECT pg_catalog.string_agg(pg_catalog.quote_ident(p.attname), ', '),"
    "   pg_catalog.string_agg(pg_catalog.format('p.%I%s%s OPERATOR(%s.%s) c.%I%s',"
    "     p.attname, casts[1], CASE WHEN p.attcollation <> 0"
    "       THEN ' COLLATE ' || p.attcollation::pg_catalog.regcollation END,"
    "     oprnamespace::pg_catalog.regnamespace, oprname, c.attname, casts[2]), ' AND ')"
    " FROM pg_catalog.pg_constraint k,"
    "   ROWS FROM (pg_catalog.unnest(confkey), pg_catalog.unnest(conkey),"
    "              pg_catalog.unnest(conpfeqop)) AS pair (parent, child, equals),"
    "   pg_catalog.pg_attribute p, pg_catalog.pg_attribute c, pg_catalog.pg_operator o,"
    "   LATERAL (SELECT ARRAY(SELECT CASE WHEN typtype <> 'p'"
    "         THEN '::' || pg_catalog.format_type(t.oid, -1) END"
    "       FROM (VALUES (1, oprleft), (2, oprright)) AS side (number, type)"
    "       JOIN pg_catalog.pg_type t ON t.oid = type ORDER BY number)) AS sides (casts)"
    " WHERE contype = 'f' AND conrelid = $1::pg_catalog.oid AND (confrelid = conrelid"
    "     OR confrelid IN (SELECT pg_catalog.pg_partition_ancestors(conrelid)))"
    "   AND (p.attrelid, p.attnum) = (confrelid, parent)"
    "   AND (c.attrelid, c.attnum) = (conrelid, child) AND o.oid = equals"
    " GROUP BY k.oid HAVING pg_catalog.array_agg(p.attname) || pg_catalog.array_agg(c.attname) <@"
    "   ARRAY(SELECT attname FROM pg_catalog.pg_attribute"
    "          WHERE attrelid = '" HAUL_STAGE_TABLE "'::pg_catalog.regclass)";

/* The query for each row's place, once with NULL and once with the place of each parent. */
static char *
edges_sql(PGconn *connection, const haul_destination *destination)
{
    PGresult *keys = haul_query(connection, keys_sql, 1, destination->relation.oid);
    haul_buffer sql = {0};

    haul_putf(&sql, "SELECT " PLACE ", NULL::pg_catalog.int8 FROM " HAUL_STAGE_TABLE);

    /* Of rows with one key only the first is joined, or the edges could be the rows squared. */
    for (int key = 0; key < PQntuples(keys); key++)
        haul_putf(&sql,
                  " UNION ALL SELECT c." PLACE ", p." PLACE " FROM " HAUL_STAGE_TABLE " c JOIN"
                  " (SELECT DISTINCT ON (%1$s) %1$s, " PLACE " FROM " HAUL_STAGE_TABLE
                  "   ORDER BY %1$s, " PLACE ") p ON %2$s",
                  PQgetvalue(keys, key, 0), PQgetvalue(keys, key, 1));
    haul_putf(&sql, " ORDER BY 1");
    PQclear(keys);
    return sql.data;
}

static void
read_graph(graph *self, PGconn *connection, const haul_destination *destination)
{
    char *query = edges_sql(connection, destination);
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
        member->turn = self->turns;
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

static void
write_turns(PGconn *connection, const row *rows, size_t count)
{
    haul_buffer places = {0};
    haul_buffer turns = {0};

    for (size_t i = 0; i < count; i++)
    {
        haul_putf(&places, "%c%" PRId64, i == 0 ? '{' : ',', rows[i].place);
        haul_putf(&turns, "%c%zu", i == 0 ? '{' : ',', rows[i].turn);
    }
    haul_putf(&places, "}");
    haul_putf(&turns, "}");
    PQclear(haul_query(connection,
                       "UPDATE " HAUL_STAGE_TABLE " s SET " HAUL_STAGE_TURN " = given.turn"
                       " FROM ROWS FROM (pg_catalog.unnest($1::pg_catalog.int8[]),"
                       "   pg_catalog.unnest($2::pg_catalog.int8[])) AS given (place, turn)"
                       " WHERE s." PLACE " = given.place",
                       2, places.data, turns.data));
    haul_buffer_free(&places);
    haul_buffer_free(&turns);
}

void
haul_order_parents_first(PGconn *connection, const haul_destination *destination)
{
    graph self = {0};
    const row *rows;
    size_t count;

    read_graph(&self, connection, destination);
    rows = (const row *) self.rows.data;
    count = COUNT(self.rows, row);
    for (size_t i = 0; i < count; i++)
        if (rows[i].visit == 0)
            search(&self, i);
    for (size_t done = 0; done < count; done += ROWS_PER_UPDATE)
        write_turns(connection, rows + done, haul_min(count - done, ROWS_PER_UPDATE));
    haul_buffer_free(&self.rows);
    haul_buffer_free(&self.edges);
    haul_buffer_free(&self.path);
    haul_buffer_free(&self.open);
}
