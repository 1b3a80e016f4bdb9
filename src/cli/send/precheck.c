/*
 * precheck.c: finding a bad value by a failed COPY costs a rollback and sending rows again.  It is
 * far cheaper to have the server try just the values that did not convert, in one round trip.
 *
 * Assigning text to a PL/pgSQL variable runs the type's input function and applies its modifier, as
 * COPY does, and works on every server version.  A DO block returns nothing, so the verdicts come
 * back through a setting that lasts for the transaction.
 */
#include "cli/send/precheck.h"

#include <stdlib.h>

#define VERDICTS "'pg_haul_load.verdicts'"

/* Longer values are left for COPY to judge, as are any that are not UTF-8 and cannot be quoted. */
#define LONGEST_VALUE 65536

/* Chunks share a round trip until their values take this much memory. */
#define ROUND_TRIP_BYTES ((size_t) 256 << 10)

/* A chunk's precheck_now as an array, and its length. */
static const haul_unconverted_value *
values_of(const haul_encoded_chunk *chunk, size_t *count)
{
    *count = chunk->precheck_now.length / sizeof(haul_unconverted_value);
    return (const haul_unconverted_value *) chunk->precheck_now.data;
}

/*
 * Appends the chunks' values for one column, each as ['CHUNK INDEX', 'value'], with commas between.
 */
static void
put_values(PGconn *connection, const haul_send_plan *plan, haul_buffer *list,
           const haul_encoded_chunk *chunks, size_t chunk_count, size_t column)
{
    for (size_t number = 0; number < chunk_count; number++)
    {
        size_t count;
        const haul_unconverted_value *values = values_of(&chunks[number], &count);

        for (size_t i = 0; i < count; i++)
        {
            const char *text = chunks[number].strings.data + values[i].text;
            size_t length = values[i].column == column ? strlen(text) : SIZE_MAX;

            if (length > LONGEST_VALUE || plan->wire_setup.host->valid_utf8(text, length) < length)
                continue;
            haul_putf(list, "%s['%zu %zu',", list->length > 0 ? "," : "", number, i);
            haul_put_sql_literal(connection, list, text);
            haul_put(list, "]", 1);
        }
    }
}

/* The statements that try each value, and return a verdict for each that fails; from malloc. */
static char *
precheck_sql(PGconn *connection, const haul_send_plan *plan, const haul_encoded_chunk *chunks,
             size_t count)
{
    haul_buffer list = {0};
    haul_buffer block = {0};
    haul_buffer sql = {0};

    haul_putf(&block, "DECLARE d pg_catalog.text[]; r pg_catalog.text[] := '{}'; BEGIN");
    for (size_t column = 0; column < plan->input_column_count; column++)
    {
        list.length = 0;
        put_values(connection, plan, &list, chunks, count, column);
        if (list.length > 0)
            haul_putf(&block,
                      " DECLARE v %s; BEGIN FOREACH d SLICE 1 IN ARRAY ARRAY[%s]"
                      " LOOP BEGIN v := d[2]; EXCEPTION WHEN data_exception THEN"
                      " r := r || (d[1] || ' ' || SQLSTATE || SQLERRM); END; END LOOP; END;",
                      plan->columns[column].type_name, list.data);
    }
    haul_putf(&block,
              " PERFORM pg_catalog.set_config(" VERDICTS ", r::pg_catalog.text, true); END");
    haul_putf(&sql, "DO ");
    haul_put_sql_literal(connection, &sql, block.data);
    haul_putf(&sql, "; SELECT pg_catalog.unnest("
                    "pg_catalog.current_setting(" VERDICTS ")::pg_catalog.text[])");
    haul_buffer_free(&list);
    haul_buffer_free(&block);
    return sql.data;
}

/* Marks the row that a verdict names.  A verdict is "CHUNK INDEX ", a SQLSTATE and a message. */
static void
apply_verdict(const haul_send_plan *plan, haul_encoded_chunk *chunks, const char *verdict)
{
    size_t count;
    char *rest;
    haul_encoded_chunk *chunk = &chunks[strtoull(verdict, &rest, 10)];
    haul_unconverted_value value = values_of(chunk, &count)[strtoull(rest, &rest, 10)];
    const char *text = chunk->strings.data + value.text;
    const char *message = rest + strlen(" 22000");
    haul_row_error why = {.column = plan->columns[value.column].name, .state = rest + 1};

    if (chunk->rows[value.row].state != HAUL_SPAN_GOOD)
        return;
    why.message = strstr(message, text) != NULL
                      ? haul_string("%s", message)
                      : haul_string("%s\ndetail: The value is \"%s\".", message, text);
    haul_encoded_chunk_mark_bad(chunk, value.row, &why);
    free((char *) why.message);
}

/* Whether some row with an unconverted value is still thought good. */
static bool
has_good_unconverted_row(const haul_encoded_chunk *chunk)
{
    size_t count;
    const haul_unconverted_value *values = values_of(chunk, &count);

    for (size_t i = 0; i < count; i++)
        if (chunk->rows[values[i].row].state == HAUL_SPAN_GOOD)
            return true;
    return false;
}

bool
haul_precheck(PGconn *connection, const haul_send_plan *plan, haul_encoded_chunk *chunks,
              size_t count, haul_encode_scratch *scratch)
{
    size_t taken = 0;
    char *sql;
    PGresult *result;
    bool answered;

    for (size_t bytes = 0; taken < count && bytes < ROUND_TRIP_BYTES; taken++)
        bytes += chunks[taken].precheck_now.length + chunks[taken].strings.length;
    sql = precheck_sql(connection, plan, chunks, taken);
    result = PQexec(connection, sql);
    answered = PQresultStatus(result) == PGRES_TUPLES_OK;
    for (int i = 0; answered && i < PQntuples(result); i++)
        apply_verdict(plan, chunks, PQgetvalue(result, i, 0));
    PQclear(result);
    free(sql);

    for (haul_encoded_chunk *chunk = chunks; chunk < chunks + taken; chunk++)
    {
        if (chunk->lacks_values && has_good_unconverted_row(chunk))
            haul_encode_chunk_again(chunk, plan, scratch);
        chunk->precheck_now.length = 0;
    }
    return answered;
}
