/*
 * sequences.c: compares sequences with their columns.  A sequence is only ever moved forward.
 */
#include "cli/db/sequences.h"

#include <stdlib.h>

/* The most steps by which a sequence is advanced by calling nextval(). */
#define MOST_DRAWS "100000"

#define IN_LINE HAUL_AMONG_SQL("TABLE line")
#define PG_CLASS "'pg_catalog.pg_class'::pg_catalog.regclass"

/* The fields of list_sequences(). */
enum
{
    COLUMN,
    SEQUENCE,
    INCREMENT,
    IS_OWNER,
    LAST_VALUE_SQL, /* a query for the last value that it gave out, or one before its first */
    MAY_COMPARE     /* the column is a number, and the role may read both it and the sequence */
};

/*
 * Lists the sequences behind the identity columns and the nextval() defaults of the table.  A
 * partition shares the sequences of the tables above it.  IS TRUE, ARRAY and OFFSET keep the
 * planner from reading the dependencies or the sequences of the whole database.
 */
static PGresult *
list_sequences(const haul_destination *destination, PGconn *connection)
{
    return haul_query(
        connection,
        "SELECT attname, seqrelid::pg_catalog.regclass, seqincrement,"
        "   pg_catalog.pg_has_role(relowner, 'USAGE'),"
        "   pg_catalog.format(CASE WHEN pg_catalog.has_sequence_privilege(seqrelid, 'SELECT')"
        "     THEN 'SELECT last_value::numeric - (NOT is_called)::int * %1$s FROM %2$s'"
        "     ELSE 'SELECT coalesce(pg_catalog.pg_sequence_last_value(%2$L), %3$s - %1$s)' END,"
        "     pg_catalog.sign(seqincrement::numeric), seqrelid::pg_catalog.regclass,"
        "     pg_catalog.format('%L::numeric', seqstart)),"
        "   pg_catalog.has_sequence_privilege(seqrelid, 'SELECT, USAGE') AND"
        "     pg_catalog.has_column_privilege(attrelid, attname, 'SELECT') AND"
        "     atttypid = ANY ('{int2,int4,int8,numeric}'::pg_catalog.regtype[])"
        " FROM (WITH line (oid) AS (SELECT $1::pg_catalog.oid"
        "         UNION SELECT pg_catalog.pg_partition_ancestors($1::pg_catalog.oid))"
        "   SELECT DISTINCT attname, seqrelid FROM ("
        "       SELECT refobjid, refobjsubid, objid FROM pg_catalog.pg_depend"
        "        WHERE refobjid" IN_LINE "AND deptype = 'i'"
        "          AND refclassid = " PG_CLASS " AND (classid = " PG_CLASS ") IS TRUE"
        "       UNION SELECT adrelid, adnum, pg_catalog.unnest(ARRAY("
        "           SELECT refobjid FROM pg_catalog.pg_depend"
        "            WHERE objid = d.oid AND classid = d.tableoid))"
        "         FROM pg_catalog.pg_attrdef d WHERE adrelid" IN_LINE
        "          AND pg_catalog.pg_get_expr(adbin, adrelid) LIKE 'nextval(%)'"
        "     ) AS uses (attrelid, attnum, seqrelid)"
        "     JOIN pg_catalog.pg_attribute a USING (attrelid, attnum) WHERE a.attrelid" IN_LINE
        "   ) AS used (attname, used_oid) CROSS JOIN LATERAL (SELECT s.*, relowner"
        "     FROM pg_catalog.pg_sequence s JOIN pg_catalog.pg_class c ON c.oid = seqrelid"
        "    WHERE seqrelid = used_oid OFFSET 0) AS sequence"
        " JOIN pg_catalog.pg_attribute USING (attname) WHERE attrelid = $1 ORDER BY attnum",
        1, destination->relation.oid);
}

/* The table's column that a row of list_sequences() is about, or HAUL_NO_COLUMN. */
static int
column_at(const haul_destination *destination, const PGresult *sequences, int row)
{
    return haul_column_named(&destination->table, PQgetvalue(sequences, row, COLUMN));
}

/*
 * Returns the column's furthest value in the sequence's direction on any connection, from malloc,
 * or NULL if no value is beyond the sequence.
 */
static char *
value_beyond(const haul_destination *destination, PGconn *const *connections, size_t count,
             const PGresult *sequences, int row)
{
    bool falls = *PQgetvalue(sequences, row, INCREMENT) == '-';
    char *sql = haul_string(
        "SELECT pg_catalog.floor(v::numeric) FROM (SELECT pg_catalog.%s(%s) FROM %s) x (v),"
        " (%s) s (used) WHERE v %s(used, $1::numeric)",
        falls ? "min" : "max",
        destination->table.attributes[column_at(destination, sequences, row)].sql_name,
        destination->relation.sql_name, PQgetvalue(sequences, row, LAST_VALUE_SQL),
        falls ? "< least" : "> greatest");
    char *furthest = NULL;

    for (size_t i = 0; i < count; i++)
    {
        char *further = haul_query_value(connections[i], sql, 1, furthest);

        if (further != NULL)
        {
            free(furthest);
            furthest = further;
        }
    }
    free(sql);
    return furthest;
}

/*
 * Advances a sequence to a value, unless other sessions have already drawn past that value.
 *
 * Nothing short of ALTER SEQUENCE holds nextval() back between a comparison and a setval(), and
 * that would wait for every open transaction that has drawn a number.  So a short distance is
 * covered by calling nextval(), which cannot move the sequence back.  setval() is for a distance
 * that other sessions could not cover during one statement, and for the very end of the sequence,
 * where nextval() would fail or wrap.
 */
static void
advance(PGconn *connection, const PGresult *sequences, int row, const char *value)
{
    const char *sequence = PQgetvalue(sequences, row, SEQUENCE);
    char *sql, *moved;

    /* No rollback undoes the move, so --fail-on-warning must take effect before it. */
    haul_check_warnings();

    /* This takes the lock that nextval() needs, so that the next statement does not wait. */
    PQclear(haul_query(connection, "SELECT pg_catalog.pg_sequence_last_value($1)", 1, sequence));
    sql = haul_string("SELECT CASE WHEN steps > " MOST_DRAWS
                      "   OR $2::numeric + seqincrement - pg_catalog.sign(seqincrement::numeric)"
                      "      NOT BETWEEN seqmin AND seqmax"
                      " THEN pg_catalog.setval(seqrelid, $2::numeric::bigint)"
                      " ELSE (SELECT drawn FROM (SELECT pg_catalog.nextval(seqrelid)"
                      "     FROM (SELECT pg_catalog.generate_series(1, 2 * " MOST_DRAWS
                      " + seqcache)) n) d (drawn)"
                      "   WHERE (drawn - $2::numeric) / seqincrement >= 0 LIMIT 1) END"
                      " FROM pg_catalog.pg_sequence, (%s) s (used),"
                      "   LATERAL (SELECT ($2::numeric - used) / seqincrement) w (steps)"
                      " WHERE seqrelid = $1::pg_catalog.regclass AND steps > 0",
                      PQgetvalue(sequences, row, LAST_VALUE_SQL));
    moved = haul_query_value(connection, sql, 2, sequence, value);
    if (moved != NULL)
        haul_notice("moved sequence %s on to %s", sequence, moved);
    free(sql);
    free(moved);
}

void
haul_sequences_check(const haul_destination *destination, PGconn *const *connections, size_t count,
                     bool reset)
{
    PGresult *sequences = list_sequences(destination, connections[0]);
    bool is_one_of_many = destination->postponed_keys != NULL;

    for (int row = 0; row < PQntuples(sequences); row++)
    {
        int column = column_at(destination, sequences, row);
        const char *sequence = PQgetvalue(sequences, row, SEQUENCE);
        char *furthest = NULL;

        if (column == HAUL_NO_COLUMN || !destination->loaded[column])
            continue;
        if (haul_truth_at(sequences, row, MAY_COMPARE))
            furthest = value_beyond(destination, connections, count, sequences, row);
        else if (reset)
            haul_warning("sequence %s is not moved: it or its column cannot be read as a number",
                         sequence);
        if (furthest != NULL && reset)
            advance(connections[0], sequences, row, furthest);
        else if (furthest != NULL)
            haul_warning(
                "column \"%s\"%s%s now reaches %s, past its sequence %s, so later inserts may "
                "collide\nhint: Load with --reset-sequences to move it.",
                PQgetvalue(sequences, row, COLUMN), is_one_of_many ? " of " : "",
                is_one_of_many ? destination->relation.label : "", furthest, sequence);
        free(furthest);
    }
    PQclear(sequences);
}

/* ALTER SEQUENCE gives the sequence new storage, which a rollback throws away. */
void
haul_sequences_make_transactional(const haul_destination *destination, PGconn *connection,
                                  const bool *unused)
{
    PGresult *sequences = list_sequences(destination, connection);

    for (int row = 0; row < PQntuples(sequences); row++)
    {
        int column = column_at(destination, sequences, row);

        if (column != HAUL_NO_COLUMN && !unused[column] && haul_truth_at(sequences, row, IS_OWNER))
            haul_run(connection, "ALTER SEQUENCE %s INCREMENT BY %s",
                     PQgetvalue(sequences, row, SEQUENCE), PQgetvalue(sequences, row, INCREMENT));
    }
    PQclear(sequences);
}
