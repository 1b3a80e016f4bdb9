/*
 * types.c: the table of the types that pg_haul converts itself.
 *
 * To add a type: give it a number in types.h, write a file that defines its haul_converters,
 * and add its declaration and its row here.  docs/internals/core.md has the whole recipe.
 */
#include "core/value/types.h"

#include "core/value/convert.h"

extern const haul_converters haul_bool_converters, haul_int2_converters, haul_int4_converters,
    haul_int8_converters, haul_float4_converters, haul_float8_converters, haul_numeric_converters,
    haul_date_converters, haul_time_converters, haul_timestamp_converters, haul_interval_converters,
    haul_uuid_converters, haul_text_converters, haul_bytea_converters, haul_json_converters,
    haul_jsonb_converters, haul_inet_converters, haul_enum_converters, haul_oid_converters,
    haul_timetz_converters, haul_macaddr_converters, haul_vector_converters,
    haul_halfvec_converters, haul_postgis_converters;

_Static_assert(sizeof(haul_column) == 40, "released plug-ins step through arrays of haul_column");

static const haul_converters no_converters = {0};

static const haul_extension citext = {"citext", {"1.4", "1.5", "1.6", "1.7", "1.8"}};
static const haul_extension pgvector = {"vector", {"0.7", "0.8"}};
static const haul_extension postgis = {"postgis", {"3.3", "3.4", "3.5", "3.6"}};

/* The usual combinations of categories. */
#define FIGURES (HAUL_CATEGORY_HAS_DIGITS | HAUL_CATEGORY_PLAIN)
#define BY_VALUE HAUL_CATEGORY_BY_VALUE
#define INTEGER (FIGURES | BY_VALUE | HAUL_CATEGORY_INTEGER)
#define CLOCK (FIGURES | HAUL_CATEGORY_DATETIME)
#define CALENDAR (CLOCK | BY_VALUE | HAUL_CATEGORY_HAS_DATE)
#define DISCRETE HAUL_CATEGORY_DISCRETE_RANGE
#define STRING HAUL_CATEGORY_BINARY_IS_TEXT

#define BUILTIN(type, oid, array_oid, name, width, alignment, categories, family)                  \
    [HAUL_TYPE_##type] = {oid,   array_oid, name,       name "[]",                                 \
                          width, alignment, categories, &haul_##family##_converters}

#define RANGE(type, oid_, name_, alignment_, more_categories, bound)                               \
    [HAUL_TYPE_##type] = {.oid = (oid_),                                                           \
                          .array_oid = (oid_) + 1,                                                 \
                          .name = (name_),                                                         \
                          .array_name = name_ "[]",                                                \
                          .alignment = (alignment_),                                               \
                          .categories = HAUL_CATEGORY_RANGE | (more_categories),                   \
                          .converters = &no_converters,                                            \
                          .bound_type = HAUL_TYPE_##bound}

#define EXTENSION(type, from, name_, alignment_, family)                                           \
    [HAUL_TYPE_##type] = {.name = (name_),                                                         \
                          .alignment = (alignment_),                                               \
                          .converters = &haul_##family##_converters,                               \
                          .extension = &(from)}

/* The OIDs, widths and alignments are those of pg_type.dat. */
static const haul_type_entry types[] = {
    [HAUL_TYPE_OTHER] = {.converters = &no_converters},
    BUILTIN(BOOL, 16, 1000, "boolean", 1, 1, HAUL_CATEGORY_PLAIN | BY_VALUE, bool),
    BUILTIN(INT2, 21, 1005, "smallint", 2, 2, INTEGER, int2),
    BUILTIN(INT4, 23, 1007, "integer", 4, 4, INTEGER, int4),
    BUILTIN(INT8, 20, 1016, "bigint", 8, 8, INTEGER, int8),
    BUILTIN(FLOAT4, 700, 1021, "real", 4, 4, FIGURES | BY_VALUE, float4),
    BUILTIN(FLOAT8, 701, 1022, "double precision", 8, 8, FIGURES | BY_VALUE, float8),
    BUILTIN(NUMERIC, 1700, 1231, "numeric", 0, 4, FIGURES, numeric),
    BUILTIN(DATE, 1082, 1182, "date", 4, 4, CALENDAR, date),
    BUILTIN(TIME, 1083, 1183, "time without time zone", 8, 8, CLOCK | BY_VALUE, time),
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
                        .categories = STRING | BY_VALUE,
                        .converters = &haul_enum_converters},

    /* The converters of arrays look their elements up in this table, so value.c calls them. */
    [HAUL_TYPE_ARRAY] = {.converters = &no_converters},

    BUILTIN(OID, 26, 1028, "oid", 4, 4, FIGURES | BY_VALUE, oid),
    BUILTIN(TIMETZ, 1266, 1270, "time with time zone", 12, 8, CLOCK, timetz),
    BUILTIN(CIDR, 650, 651, "cidr", 0, 4, HAUL_CATEGORY_PLAIN, inet),
    BUILTIN(MACADDR, 829, 1040, "macaddr", 6, 4, HAUL_CATEGORY_PLAIN, macaddr),
    RANGE(INT4RANGE, 3904, "int4range", 4, DISCRETE, INT4),
    RANGE(INT8RANGE, 3926, "int8range", 8, DISCRETE, INT8),
    RANGE(NUMRANGE, 3906, "numrange", 4, 0, NUMERIC),
    RANGE(DATERANGE, 3912, "daterange", 4, DISCRETE, DATE),
    RANGE(TSRANGE, 3908, "tsrange", 8, 0, TIMESTAMP),
    RANGE(TSTZRANGE, 3910, "tstzrange", 8, 0, TIMESTAMPTZ),
    [HAUL_TYPE_RANGE] = {.categories = HAUL_CATEGORY_RANGE, .converters = &no_converters},
    EXTENSION(CITEXT, citext, "citext", 4, text),
    EXTENSION(VECTOR, pgvector, "vector", 4, vector),
    EXTENSION(HALFVEC, pgvector, "halfvec", 4, halfvec),

    /* The elements of PostGIS's arrays are separated by colons. */
    EXTENSION(GEOMETRY, postgis, "geometry", 0, postgis),
    EXTENSION(GEOGRAPHY, postgis, "geography", 0, postgis),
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

haul_type
haul_type_of_extension(const char *name)
{
    for (size_t type = 0; type < haul_lengthof(types); type++)
        if (types[type].extension != NULL && strcmp(types[type].name, name) == 0)
            return (haul_type) type;
    return HAUL_TYPE_OTHER;
}

bool
haul_extension_is_tested(haul_type type, const char *extension, const char *version)
{
    const haul_extension *known = haul_type_entry_of(type)->extension;

    if (known == NULL || strcmp(known->name, extension) != 0)
        return false;
    for (const char *const *tested = known->tested; *tested != NULL; tested++)
    {
        size_t length = strlen(*tested);

        if (strncmp(version, *tested, length) == 0 &&
            (version[length] == '\0' || version[length] == '.'))
            return true;
    }
    return false;
}
