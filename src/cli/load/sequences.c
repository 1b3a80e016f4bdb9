/*
 * sequences.c: compares sequences with their columns.  A sequence is only ever moved forward.
 */
#include "cli/load/sequences.h"

#include "cli/sniff/sniff.h"

#include <stdlib.h>

enum
{
    COLUMN,
    SEQUENCE,
    INCREMENT,
    IS_OURS,
    MAY_SELECT,
    MAY_COMPARE
};

static PGresult *
list_sequences(const haul_destination *destination, PGconn *connection)
{
    return haul_query(
        connection,
        "SELECT attname, seqrelid::pg_catalog.regclass, seqincrement,"
        "   pg_catalog.pg_has_role(relowner, 'USAGE'),"
        "   pg_catalog.has_sequence_privilege(seqrelid, 'SELECT'),"
        "   pg_catalog.has_sequence_privilege(seqrelid, 'SELECT, USAGE') AND"
        "     pg_catalog.has_column_privilege(attrelid, attname, 'SELECT') AND"
        "     atttypid = ANY ('{int2,int4,int8,numeric}'::pg_catalog.regtype[])"
        " FROM (SELECT refobjsubid, objid FROM pg_catalog.pg_depend"
        "        WHERE refobjid = $1 AND deptype = 'i'"
        "          AND classid = 'pg_catalog.pg_class'::pg_catalog.regclass"
        "       UNION SELECT adnum, refobjid FROM pg_catalog.pg_attrdef d JOIN pg_catalog.pg_depend"
        "           ON objid = d.oid AND classid = d.tableoid"
        "        WHERE adrelid = $1 AND pg_catalog.pg_get_expr(adbin, adrelid) LIKE 'nextval(%)'"
        "      ) AS used (attnum, seqrelid)"
        " JOIN pg_catalog.pg_sequence USING (seqrelid)"
        " JOIN pg_catalog.pg_class c ON c.oid = seqrelid"
        " JOIN pg_catalog.pg_attribute USING (attnum) WHERE attrelid = $1 ORDER BY attnum",
        1, destination->relation.oid);
}

static int
column_at(const haul_destination *destination, const PGresult *sequences, int row)
{
    const char *name = PQgetvalue(sequences, row, COLUMN);

    return haul_column_named(&destination->table, name, strlen(name));
}

/* The column's furthest value, if that is beyond both the sequence and `known`; or NULL. */
static char *
value_beyond(const haul_destination *destination, PGconn *connection, const PGresult *sequences,
             int row, const char *known)
{
    const char *sequence = PQgetvalue(sequences, row, SEQUENCE);
    bool falls = *PQgetvalue(sequences, row, INCREMENT) == '-';
    int sign = falls ? -1 : 1;
    haul_buffer sql = {0};
    char *value;

    haul_putf(
        &sql,
        "SELECT pg_catalog.floor(v::numeric) FROM (SELECT pg_catalog.%s(%s) FROM %s) x (v), (",
        falls ? "min" : "max",
        destination->table.attributes[column_at(destination, sequences, row)].sql_name,
        destination->relation.sql_name);
    if (haul_truth_at(sequences, row, MAY_SELECT))
        haul_putf(&sql, "SELECT last_value::numeric - (NOT is_called)::int * %d FROM %s", sign,
                  sequence);
    else
        haul_putf(
            &sql,
            "SELECT coalesce(pg_catalog.pg_sequence_last_value(seqrelid), seqstart::numeric - %d)"
            " FROM pg_catalog.pg_sequence WHERE seqrelid = $1::pg_catalog.regclass",
            sign);
    haul_putf(&sql,
              ") s (used) WHERE $1::pg_catalog.regclass IS NOT NULL AND v %s(used, $2::numeric)",
              falls ? "< least" : "> greatest");
    value = haul_query_value(connection, sql.data, 2, sequence, known);
    haul_buffer_free(&sql);
    return value;
}

static void
check_one(const haul_destination *destination, PGconn *const *connections, size_t count,
          const PGresult *sequences, int row, bool reset)
{
    const char *sequence = PQgetvalue(sequences, row, SEQUENCE);
    char *furthest = NULL;

    for (size_t i = 0; i < count; i++)
    {
        char *further = value_beyond(destination, connections[i], sequences, row, furthest);

        if (further != NULL)
        {
            free(furthest);
            furthest = further;
        }
    }
    if (furthest != NULL && reset)
    {
        PQclear(
            haul_query(connections[0], "SELECT pg_catalog.setval($1, $2)", 2, sequence, furthest));
        haul_notice("moved sequence %s on to %s", sequence, furthest);
    }
    else if (furthest != NULL)
        haul_warning("column \"%s\" now reaches %s, past its sequence %s, so later inserts may "
                     "collide\nhint: Load with --reset-sequences to move it.",
                     PQgetvalue(sequences, row, COLUMN), furthest, sequence);
    free(furthest);
}

void
haul_sequences_check(const haul_destination *destination, PGconn *const *connections, size_t count,
                     bool reset)
{
    PGresult *sequences = list_sequences(destination, connections[0]);

    for (int row = 0; row < PQntuples(sequences); row++)
    {
        int column = column_at(destination, sequences, row);

        if (column == HAUL_NO_COLUMN || !destination->loaded[column])
            continue;
        if (haul_truth_at(sequences, row, MAY_COMPARE))
            check_one(destination, connections, count, sequences, row, reset);
        else if (reset)
            haul_warning("sequence %s is not moved: it or its column cannot be read as a number",
                         PQgetvalue(sequences, row, SEQUENCE));
    }
    PQclear(sequences);
}

/* ALTER SEQUENCE gives the sequence new storage, which a rollback throws away. */
void
haul_sequences_shield(const haul_destination *destination, PGconn *connection, const bool *unused)
{
    PGresult *sequences = list_sequences(destination, connection);

    for (int row = 0; row < PQntuples(sequences); row++)
    {
        int column = column_at(destination, sequences, row);

        if (column != HAUL_NO_COLUMN && !unused[column] && haul_truth_at(sequences, row, IS_OURS))
            haul_run(connection, "ALTER SEQUENCE %s INCREMENT BY %s",
                     PQgetvalue(sequences, row, SEQUENCE), PQgetvalue(sequences, row, INCREMENT));
    }
    PQclear(sequences);
}
