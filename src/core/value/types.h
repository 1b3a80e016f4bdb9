/*
 * types.h: what pg_haul knows about each haul_type: its OID, name, storage and categories.
 *
 * The extension and the command look these facts up here.  Plug-ins are compiled against the
 * numbers of haul_type, so a new type goes at the end of that enum.
 */
#ifndef HAUL_VALUE_TYPES_H
#define HAUL_VALUE_TYPES_H

#include "core/base.h"

/* The categories: traits for which other code tests a type.  A type can have several, or none. */
typedef enum haul_type_category
{
    /* smallint, integer and bigint. */
    HAUL_CATEGORY_INTEGER = 1 << 0,

    /* Dates, times and intervals, whose text can depend on DateStyle or IntervalStyle. */
    HAUL_CATEGORY_DATETIME = 1 << 1,

    /* Types whose values have a calendar day: date, and timestamp with or without time zone. */
    HAUL_CATEGORY_HAS_DATE = 1 << 2,

    /* Numbers, dates, times, intervals and uuid: types whose ordinary values have digits. */
    HAUL_CATEGORY_HAS_DIGITS = 1 << 3,

    /* Types whose text, under the default settings, is "plain" as haul_column defines it. */
    HAUL_CATEGORY_PLAIN = 1 << 4,

    /* Types whose binary form is the same bytes as their text. */
    HAUL_CATEGORY_BINARY_IS_TEXT = 1 << 5
} haul_type_category;

/* One row of the table.  Only built-in types have OIDs and names; for the others these are zero. */
typedef struct haul_type_entry
{
    uint32_t oid;           /* pg_type.oid, which is the same in every version of the server */
    uint32_t array_oid;     /* pg_type.typarray */
    const char *name;       /* as format_type_be() prints the type */
    const char *array_name; /* and an array of the type */
    uint8_t width;          /* typlen, or 0 for a varlena; up to 8, the type is passed by value */
    uint8_t alignment;      /* typalign, in bytes; 0 for a type that cannot be an element here */
    unsigned categories;
    const struct haul_converters *converters; /* see convert.h */
} haul_type_entry;

/* The table's row for a type.  A value outside the enum gets the row of HAUL_TYPE_OTHER. */
const haul_type_entry *haul_type_entry_of(haul_type type);

/*
 * The built-in type that has this OID, or HAUL_TYPE_OTHER.  If is_array is not NULL, the OID of an
 * array of a built-in type also finds that type, and *is_array says which of the two matched.
 */
haul_type haul_type_of_oid(uint32_t oid, bool *is_array);

/* Whether the type is in that category. */
static inline bool
haul_type_is(haul_type type, haul_type_category category)
{
    return (haul_type_entry_of(type)->categories & category) != 0;
}

#endif
