/*
 * types.c: the table of the types that pg_haul converts itself.
 *
 * To add a type: give it a haul_type in format.h, write a file that defines its haul_type_info, and
 * add its declaration and its row here.
 */
#include "core/value/types.h"

#include "core/value/convert.h"

extern const haul_type_info haul_bool_info, haul_int2_info, haul_int4_info, haul_int8_info,
    haul_float4_info, haul_float8_info, haul_numeric_info, haul_date_info, haul_time_info,
    haul_timestamp_info, haul_interval_info, haul_uuid_info, haul_text_info, haul_bytea_info,
    haul_json_info, haul_jsonb_info, haul_inet_info, haul_enum_info;

static const haul_type_info no_converters = {0};

/* The usual combinations of categories. */
#define FIGURES (HAUL_CATEGORY_HAS_DIGITS | HAUL_CATEGORY_PLAIN)
#define INTEGER (FIGURES | HAUL_CATEGORY_INTEGER)
#define CLOCK (FIGURES | HAUL_CATEGORY_DATETIME)
#define CALENDAR (CLOCK | HAUL_CATEGORY_HAS_DATE)
#define STRING HAUL_CATEGORY_BINARY_IS_TEXT

#define BUILTIN(type, oid, array_oid, name, categories, converters)                                \
    [HAUL_TYPE_##type] = {oid, array_oid, name, name "[]", categories, &haul_##converters##_info}

/* The OIDs are those of pg_type.dat. */
static const haul_type_entry types[] = {
    [HAUL_TYPE_OTHER] = {.info = &no_converters},
    BUILTIN(BOOL, 16, 1000, "boolean", HAUL_CATEGORY_PLAIN, bool),
    BUILTIN(INT2, 21, 1005, "smallint", INTEGER, int2),
    BUILTIN(INT4, 23, 1007, "integer", INTEGER, int4),
    BUILTIN(INT8, 20, 1016, "bigint", INTEGER, int8),
    BUILTIN(FLOAT4, 700, 1021, "real", FIGURES, float4),
    BUILTIN(FLOAT8, 701, 1022, "double precision", FIGURES, float8),
    BUILTIN(NUMERIC, 1700, 1231, "numeric", FIGURES, numeric),
    BUILTIN(DATE, 1082, 1182, "date", CALENDAR, date),
    BUILTIN(TIME, 1083, 1183, "time without time zone", CLOCK, time),
    BUILTIN(TIMESTAMP, 1114, 1115, "timestamp without time zone", CALENDAR, timestamp),
    BUILTIN(TIMESTAMPTZ, 1184, 1185, "timestamp with time zone", CALENDAR, timestamp),
    BUILTIN(INTERVAL, 1186, 1187, "interval", CLOCK, interval),
    BUILTIN(UUID, 2950, 2951, "uuid", FIGURES, uuid),
    BUILTIN(TEXT, 25, 1009, "text", STRING, text),
    BUILTIN(VARCHAR, 1043, 1015, "character varying", STRING, text),
    BUILTIN(BPCHAR, 1042, 1014, "character", STRING, text),
    BUILTIN(BYTEA, 17, 1001, "bytea", 0, bytea),
    BUILTIN(JSON, 114, 199, "json", STRING, json),
    BUILTIN(JSONB, 3802, 3807, "jsonb", 0, jsonb),
    BUILTIN(INET, 869, 1041, "inet", HAUL_CATEGORY_PLAIN, inet),
    [HAUL_TYPE_ENUM] = {.categories = STRING, .info = &haul_enum_info},

    /* The converters of arrays look their elements up in this table, so value.c calls them. */
    [HAUL_TYPE_ARRAY] = {.info = &no_converters},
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
