/*
 * precheck.c: finding a bad value by a failed COPY costs a rollback and sending rows again.  It is
 * far cheaper to have the server try just the suspects, all in one exchange.
 *
 * Assigning text to a PL/pgSQL variable runs the type's input function and applies its modifier,
 * as COPY does, and works on every server version.  A DO block returns nothing, so the verdicts
 * come back through a setting that lasts for the transaction.
 */
#include "cli/send/precheck.h"

#include <stdlib.h>

#define VERDICTS "'pg_haul_load.verdicts'"

/* Longer values are left for COPY to judge. */
#define LONGEST_VALUE 65536

/* Parcels share an exchange until their doubts take this much memory. */
#define EXCHANGE_BYTES ((size_t) 256 << 10)

static const haul_doubt *
doubts_of(const haul_parcel *parcel, size_t *count)
{
    *count = parcel->doubts.length / sizeof(haul_doubt);
    return (const haul_doubt *) parcel->doubts.data;
}

size_t
haul_doubts_span(const haul_parcel *parcels, size_t count)
{
    size_t span = 0;

    for (size_t bytes = 0; span < count && bytes < EXCHANGE_BYTES; span++)
        bytes += parcels[span].doubts.length + parcels[span].words.length;
    return span;
}

/* Adds one parcel's doubts about a strand to a list, each as "PARCEL DOUBT" and its value. */
static void
put_doubts(haul_buffer *list, const haul_parcel *parcels, size_t number, size_t strand)
{
    size_t count;
    const haul_doubt *doubts = doubts_of(&parcels[number], &count);

    for (size_t i = 0; i < count; i++)
    {
        const char *value = parcels[number].words.data + doubts[i].value;

        if (doubts[i].strand != strand || strlen(value) > LONGEST_VALUE)
            continue;
        haul_putf(list, "%s['%zu %zu',", list->length > 0 ? "," : "", number, i);
        haul_put_literal(list, value);
        haul_put(list, "]", 1);
    }
}

/* A loop over one strand's doubts. */
static void
put_loop(haul_buffer *block, const haul_feed *feed, const haul_parcel *parcels, size_t count,
         size_t strand)
{
    haul_buffer list = {0};

    for (size_t number = 0; number < count; number++)
        put_doubts(&list, parcels, number, strand);
    if (list.length > 0)
        haul_putf(block,
                  " DECLARE v %s; BEGIN FOREACH d SLICE 1 IN ARRAY ARRAY[%s]"
                  " LOOP BEGIN v := d[2]; EXCEPTION WHEN data_exception THEN"
                  " r := r || (d[1] || ' ' || SQLSTATE || SQLERRM); END; END LOOP; END;",
                  feed->strands[strand].type_name, list.data);
    haul_buffer_free(&list);
}

static void
take_verdict(const haul_feed *feed, haul_parcel *parcels, const char *verdict)
{
    size_t count;
    char *state;
    haul_parcel *parcel = &parcels[strtoull(verdict, &state, 10)];
    haul_doubt doubt = doubts_of(parcel, &count)[strtoull(state, &state, 10)];
    const char *value = parcel->words.data + doubt.value;
    const char *message = state + strlen(" 22000");
    haul_fault why = {.column = feed->strands[doubt.strand].name, .state = state + 1};

    if (parcel->rows[doubt.row].state != HAUL_ROW_GOOD)
        return;
    why.message = strstr(message, value) != NULL
                      ? haul_string("%s", message)
                      : haul_string("%s\ndetail: The value is \"%s\".", message, value);
    haul_parcel_mark_bad(parcel, doubt.row, &why);
    free((char *) why.message);
}

bool
haul_doubts_ask(PGconn *connection, const haul_feed *feed, haul_parcel *parcels, size_t count)
{
    haul_buffer block = {0};
    haul_buffer sql = {0};
    PGresult *result;
    bool answered;

    haul_putf(&block, "DECLARE d pg_catalog.text[]; r pg_catalog.text[] := '{}'; BEGIN");
    for (size_t strand = 0; strand < feed->loaded_count; strand++)
        put_loop(&block, feed, parcels, count, strand);
    haul_putf(&block,
              " PERFORM pg_catalog.set_config(" VERDICTS ", r::pg_catalog.text, true); END");
    haul_putf(&sql, "DO ");
    haul_put_literal(&sql, block.data);
    haul_putf(&sql, "; SELECT pg_catalog.unnest("
                    "pg_catalog.current_setting(" VERDICTS ")::pg_catalog.text[])");

    result = PQexec(connection, sql.data);
    answered = PQresultStatus(result) == PGRES_TUPLES_OK;
    for (int i = 0; answered && i < PQntuples(result); i++)
        take_verdict(feed, parcels, PQgetvalue(result, i, 0));
    PQclear(result);
    haul_buffer_free(&block);
    haul_buffer_free(&sql);
    return answered;
}

bool
haul_doubts_remain(const haul_parcel *parcel)
{
    size_t count;
    const haul_doubt *doubts = doubts_of(parcel, &count);

    for (size_t i = 0; i < count; i++)
        if (parcel->rows[doubts[i].row].state == HAUL_ROW_GOOD)
            return true;
    return false;
}
