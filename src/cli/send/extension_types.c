/*
 * extension_types.c: tries the converter of an extension's type on a sample, before any row is
 * sent.
 *
 * The catalogs have already named a tested version of the extension, but its library could be any
 * other.  So the server reads the sample twice, as text and in the binary form that the converter
 * makes of that text, and must send that same binary form back for both.
 */
#include "cli/send/extension_types.h"

#include "core/value/types.h"
#include "core/value/value.h"

static const struct
{
    haul_type type;
    char text[64 + HAUL_PADDING];
} samples[] = {
    {HAUL_TYPE_CITEXT, " Mixed Case "},
    {HAUL_TYPE_VECTOR, "[0.1,-0.006929283495992422,3,1e-07]"},
    {HAUL_TYPE_HALFVEC, "[0.1,-0.006929283495992422,3,1e-07]"},
    {HAUL_TYPE_GEOMETRY, "SRID=3857;POINT(-0.1 51.5)"},
    {HAUL_TYPE_GEOGRAPHY, "POINT(-0.1 51.5)"},
};

/* Whether the server makes that binary form of both the text and the binary form. */
static bool
server_agrees(PGconn *connection, Oid type, const char *text, const haul_cell *binary)
{
    const Oid types[] = {type, type};
    const char *const values[] = {text, binary->data};
    const int lengths[] = {0, (int) binary->length};
    const int formats[] = {0, 1};
    PGresult *result;
    bool agrees;

    haul_savepoint_begin(connection);
    result = PQexecParams(connection, "SELECT $1, $2", 2, types, values, lengths, formats,
                          /* resultFormat = */ 1);
    agrees = haul_is_success(result);
    for (int field = 0; agrees && field < 2; field++)
        agrees = PQgetlength(result, 0, field) == lengths[1] &&
                 memcmp(PQgetvalue(result, 0, field), binary->data, binary->length) == 0;
    PQclear(result);
    haul_savepoint_end(connection, /* keep = */ false);
    return agrees;
}

/* Whether the converter and the server agree on a sample of the type that has that OID. */
static bool
sample_agrees(PGconn *connection, size_t sample, Oid type)
{
    const haul_value_settings settings = {.kernel = haul_kernel_find("auto")};
    const haul_codec codec = {samples[sample].type, -1, &settings};
    const char *text = samples[sample].text;
    haul_cell cell = {.data = text, .length = (uint32_t) strlen(text)};
    haul_arena arena;
    bool agrees;

    haul_arena_init(&arena);
    agrees = haul_value_parse(&codec, HAUL_FORM_TEXT, &cell, 1, &arena) == 0 &&
             haul_value_print(&codec, HAUL_FORM_BINARY, &cell, 1, &arena) == 0 &&
             server_agrees(connection, type, text, &cell);
    haul_arena_free(&arena);
    return agrees;
}

void
haul_verify_extension_types(haul_send_settings *settings, PGconn *connection)
{
    const haul_table *table = &settings->destination->table;

    for (size_t sample = 0; sample < haul_lengthof(samples); sample++)
    {
        size_t column = 0;

        while (column < table->count &&
               table->attributes[column].codec_type != samples[sample].type)
            column++;
        if (column < table->count &&
            sample_agrees(connection, sample, table->attributes[column].base_type))
            settings->verified_types |= UINT64_C(1) << samples[sample].type;
    }
}

haul_type
haul_converted_type(const haul_send_settings *settings, size_t column)
{
    haul_type type = settings->destination->table.attributes[column].codec_type;

    return haul_type_entry_of(type)->extension == NULL ||
                   (settings->verified_types >> type & 1) != 0
               ? type
               : HAUL_TYPE_OTHER;
}
