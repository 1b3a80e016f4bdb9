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

/* The value at that index of a chunk's precheck_now, or NULL past the last. */
static const haul_unconverted_value *
value_at(const haul_encoded_chunk *chunk, size_t index)
{
    const haul_unconverted_value *values = (const void *) chunk->precheck_now.data;

    return index < chunk->precheck_now.length / sizeof(*values) ? &values[index] : NULL;
}

/* Appends the chunks' values for one column, each as ['CHUNK INDEX', 'value'], between commas. */
static void
put_values(PGconn *connection, haul_buffer *list, const haul_encoded_chunk *chunks, size_t count,
           size_t column)
{
    const haul_host *host = &chunks->plan->reading.kernel->host;
    const haul_unconverted_value *value;

    for (size_t number = 0; number < count; number++)
        for (size_t i = 0; (value = value_at(&chunks[number], i)) != NULL; i++)
        {
            size_t length = value->column == column ? strlen(value->text) : SIZE_MAX;

            if (length > LONGEST_VALUE || host->valid_utf8(value->text, length) < length)
                continue;
            haul_putf(list, "%s['%zu %zu',", list->length > 0 ? "," : "", number, i);
            haul_put_sql_literal(connection, list, value->text);
            haul_put(list, "]", 1);
        }
}

/*
 * Has the server try each value.  Returns a result, which the caller must check and clear, with one
 * row for each value that fails; see apply_verdict().
 *
 * In the DO block, d is one pair from put_values(), v is a variable of the column's type, and r
 * collects the verdicts.
 */
static PGresult *
ask_server(PGconn *connection, const haul_encoded_chunk *chunks, size_t count)
{
    haul_buffer list = {0};
    haul_buffer block = {0};
    haul_buffer sql = {0};
    PGresult *result;

    haul_putf(&block, "DECLARE d pg_catalog.text[]; r pg_catalog.text[] := '{}'; BEGIN");
    for (size_t column = 0; column < chunks->plan->input_column_count; column++)
    {
        list.length = 0;
        put_values(connection, &list, chunks, count, column);
        if (list.length > 0)
            haul_putf(&block,
                      " DECLARE v %s; BEGIN FOREACH d SLICE 1 IN ARRAY ARRAY[%s]"
                      " LOOP BEGIN v := d[2]; EXCEPTION WHEN data_exception THEN"
                      " r := r || (d[1] || ' ' || SQLSTATE || SQLERRM); END; END LOOP; END;",
                      chunks->plan->columns[column].described.type_name, list.data);
    }
    haul_putf(&block,
              " PERFORM pg_catalog.set_config(" VERDICTS ", r::pg_catalog.text, true); END");
    haul_putf(&sql, "DO ");
    haul_put_sql_literal(connection, &sql, block.data);
    haul_putf(&sql, "; SELECT pg_catalog.unnest("
                    "pg_catalog.current_setting(" VERDICTS ")::pg_catalog.text[])");
    result = PQexec(connection, sql.data);
    haul_buffer_free(&list);
    haul_buffer_free(&block);
    haul_buffer_free(&sql);
    return result;
}

/* Marks the row that a verdict names.  A verdict is "CHUNK INDEX ", a SQLSTATE and a message. */
static void
apply_verdict(haul_encoded_chunk *chunks, const char *verdict)
{
    char *rest;
    haul_encoded_chunk *chunk = &chunks[strtoull(verdict, &rest, 10)];
    const haul_unconverted_value *value = value_at(chunk, strtoull(rest, &rest, 10));
    const char *message = rest + strlen(" 22000");
    haul_row_error why = {.column = chunk->plan->columns[value->column].described.name,
                          .state = haul_arena_text(&chunk->strings, rest + 1, strlen("22000"))};

    why.message = strstr(message, value->text) != NULL
                      ? haul_arena_format(&chunk->strings, "%s", message)
                      : haul_arena_format(&chunk->strings, "%s\ndetail: The value is \"%s\".",
                                          message, value->text);
    if (chunk->rows[value->row].state == HAUL_SPAN_GOOD)
        haul_encoded_chunk_mark_bad(chunk, value->row, why);
}

/* Whether some row with an unconverted value is still thought good. */
static bool
has_good_unconverted_row(const haul_encoded_chunk *chunk)
{
    for (size_t i = 0; value_at(chunk, i) != NULL; i++)
        if (chunk->rows[value_at(chunk, i)->row].state == HAUL_SPAN_GOOD)
            return true;
    return false;
}

bool
haul_precheck(PGconn *connection, haul_encoded_chunk *chunks, size_t count, haul_encoder *encoder)
{
    size_t taken = 0;
    PGresult *result;
    bool answered;

    for (size_t bytes = 0; taken < count && bytes < ROUND_TRIP_BYTES; taken++)
        bytes += chunks[taken].precheck_now.length + haul_arena_bytes(&chunks[taken].strings);
    result = ask_server(connection, chunks, taken);
    answered = PQresultStatus(result) == PGRES_TUPLES_OK;
    for (int i = 0; answered && i < PQntuples(result); i++)
        apply_verdict(chunks, PQgetvalue(result, i, 0));
    PQclear(result);

    for (haul_encoded_chunk *chunk = chunks; chunk < chunks + taken; chunk++)
    {
        if (chunk->lacks_values && has_good_unconverted_row(chunk))
            haul_encode_chunk_again(encoder, chunk);
        chunk->precheck_now.length = 0;
    }
    return answered;
}
