/*
 * types.c: the table of the types that pg_haul converts itself.
 *
 * To add a type: give it a haul_type in format.h, write a file that defines its haul_converters,
 * and add its declaration and its row here.  docs/internals/core.md has the whole recipe.
 */
#include "core/value/types.h"

#include "core/value/convert.h"

extern const haul_converters haul_bool_converters, haul_int2_converters, haul_int4_converters,
    haul_int8_converters, haul_float4_converters, haul_float8_converters, haul_numeric_converters,
    haul_date_converters, haul_time_converters, haul_timestamp_converters, haul_interval_converters,
    haul_uuid_converters, haul_text_converters, haul_bytea_converters, haul_json_converters,
    haul_jsonb_converters, haul_inet_converters, haul_enum_converters;

static const haul_converters no_converters = {0};

/* The usual combinations of categories. */
#define FIGURES (HAUL_CATEGORY_HAS_DIGITS | HAUL_CATEGORY_PLAIN)
#define INTEGER (FIGURES | HAUL_CATEGORY_INTEGER)
#define CLOCK (FIGURES | HAUL_CATEGORY_DATETIME)
#define CALENDAR (CLOCK | HAUL_CATEGORY_HAS_DATE)
#define STRING HAUL_CATEGORY_BINARY_IS_TEXT

#define BUILTIN(type, oid, array_oid, name, width, alignment, categories, family)                  \
    [HAUL_TYPE_##type] = {oid,   array_oid, name,       name "[]",                                 \
                          width, alignment, categories, &haul_##family##_converters}

/* The OIDs, widths and alignments are those of pg_type.dat. */
static const haul_type_entry types[] = {
    [HAUL_TYPE_OTHER] = {.converters = &no_converters},
    BUILTIN(BOOL, 16, 1000, "boolean", 1, 1, HAUL_CATEGORY_PLAIN, bool),
    BUILTIN(INT2, 21, 1005, "smallint", 2, 2, INTEGER, int2),
    BUILTIN(INT4, 23, 1007, "integer", 4, 4, INTEGER, int4),
    BUILTIN(INT8, 20, 1016, "bigint", 8, 8, INTEGER, int8),
    BUILTIN(FLOAT4, 700, 1021, "real", 4, 4, FIGURES, float4),
    BUILTIN(FLOAT8, 701, 1022, "double precision", 8, 8, FIGURES, float8),
    BUILTIN(NUMERIC, 1700, 1231, "numeric", 0, 4, FIGURES, numeric),
    BUILTIN(DATE, 1082, 1182, "date", 4, 4, CALENDAR, date),
    BUILTIN(TIME, 1083, 1183, "time without time zone", 8, 8, CLOCK, time),
    BUILTIN(TIMESTAMP, 1114, 1115, "timestamp without time zone", 8, 8, CALENDAR, timestamp),
    BUILTIN(TIMESTAMPTZ, 1184, 1185, "timestamp with time zone", 8, 8, CALENDAR, timestamp),
    BUILTIN(INTERVAL, 1186, 1187, "interval", 16, 8, CLOCK, interval),
    BUILTIN(UUID, 2950, 2951, "uuid", 16, 1, FIGURES, uuid),
    BUILTIN(TEXT, 25, 1009, "text", 0, 4, STRING, text),
    BUILTIN(VARCHAR, 1043, 1015, "character varying", 0, 4, STRING, text),
    BUILTIN(BPCHAR, 1042, 1014, "character", 0, 4, STRING, text),
    BUILTIN(BYTEA, 17, 1001, "bytea", 0, 4, 0, bytea),
    BUILTIN(JSON, 114, 199, "json", 0, 4, STRING, json),
    BUILTIN(JSONB, 3802, 3807, "jsonb", 0, 4, 0, jsonb),
    BUILTIN(INET, 869, 1041, "inet", 0, 4, HAUL_CATEGORY_PLAIN, inet),
    [HAUL_TYPE_ENUM] = {.width = 4,
                        .alignment = 4,
                        .categories = STRING,
                        .converters = &haul_enum_converters},

    /* The converters of arrays look their elements up in this table, so value.c calls them. */
    [HAUL_TYPE_ARRAY] = {.converters = &no_converters},
};

const haul_type_entry *
haul_type_entry_of(haul_type type)
{
    return &types[(size_t) type < haul_lengthof(types) ? type : HAUL_TYPE_OTHER];
}

haul_type
haul_type_of_oid(uint32_t oid, bool *is_array)
{
    for (size_t type = 0; type < haul_lengthof(types); type++)
    {
        bool array = oid != 0 && types[type].array_oid == oid;

        if (is_array != NULL)
            *is_array = array;
        if ((oid != 0 && types[type].oid == oid) || (array && is_array != NULL))
            return (haul_type) type;
    }
    return HAUL_TYPE_OTHER;
}
