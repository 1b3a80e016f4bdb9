/*
 * types.h: what pg_haul knows about each haul_type: its OID, name, storage and categories.
 *
 * The extension and the command look these facts up here.  Plug-ins are compiled against the
 * members of haul_type, and rely on any other type appearing as HAUL_TYPE_OTHER.  So further types
 * are private: only a codec has them, and a haul_column gets haul_public_type().
 */
#ifndef HAUL_VALUE_TYPES_H
#define HAUL_VALUE_TYPES_H

#include "core/base.h"

#define HAUL_PRIVATE_TYPE(number) ((haul_type) (HAUL_TYPE_ARRAY + (number)))
#define HAUL_TYPE_OID HAUL_PRIVATE_TYPE(1)
#define HAUL_TYPE_TIMETZ HAUL_PRIVATE_TYPE(2)
#define HAUL_TYPE_CIDR HAUL_PRIVATE_TYPE(3)
#define HAUL_TYPE_MACADDR HAUL_PRIVATE_TYPE(4)
#define HAUL_TYPE_INT4RANGE HAUL_PRIVATE_TYPE(5)
#define HAUL_TYPE_INT8RANGE HAUL_PRIVATE_TYPE(6)
#define HAUL_TYPE_NUMRANGE HAUL_PRIVATE_TYPE(7)
#define HAUL_TYPE_DATERANGE HAUL_PRIVATE_TYPE(8)
#define HAUL_TYPE_TSRANGE HAUL_PRIVATE_TYPE(9)
#define HAUL_TYPE_TSTZRANGE HAUL_PRIVATE_TYPE(10)
#define HAUL_TYPE_RANGE HAUL_PRIVATE_TYPE(11) /* one that is not built in */
#define HAUL_TYPE_CITEXT HAUL_PRIVATE_TYPE(12)
#define HAUL_TYPE_VECTOR HAUL_PRIVATE_TYPE(13)
#define HAUL_TYPE_HALFVEC HAUL_PRIVATE_TYPE(14)
#define HAUL_TYPE_GEOMETRY HAUL_PRIVATE_TYPE(15)
#define HAUL_TYPE_GEOGRAPHY HAUL_PRIVATE_TYPE(16)

/* The type as a format sees it. */
static inline haul_type
haul_public_type(haul_type type)
{
    return type <= HAUL_TYPE_ARRAY ? type : HAUL_TYPE_OTHER;
}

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
    HAUL_CATEGORY_BINARY_IS_TEXT = 1 << 5,

    /* Types of a fixed width that are passed by value: pg_type.typbyval. */
    HAUL_CATEGORY_BY_VALUE = 1 << 6,

    /* Ranges, whose converters range.h finds. */
    HAUL_CATEGORY_RANGE = 1 << 7,

    /* Ranges whose canonical function makes the lower bound inclusive, and the upper exclusive. */
    HAUL_CATEGORY_DISCRETE_RANGE = 1 << 8
} haul_type_category;

/* An extension whose types are converted. */
typedef struct haul_extension
{
    const char *name;
    const char *tested[8]; /* versions, as "0.8" for itself and for 0.8.1; ending with NULL */
} haul_extension;

/* One row of the table.  Only built-in types have OIDs, and only those and extensions' have names.
 */
typedef struct haul_type_entry
{
    uint32_t oid;           /* pg_type.oid, which is the same in every version of the server */
    uint32_t array_oid;     /* pg_type.typarray */
    const char *name;       /* as format_type_be() prints the type */
    const char *array_name; /* and an array of the type */
    uint8_t width;          /* typlen, or 0 for a varlena */
    uint8_t alignment;      /* typalign, in bytes; 0 for a type that cannot be an element here */
    unsigned categories;
    const struct haul_converters *converters; /* see convert.h */
    haul_type bound_type;                     /* for a built-in range */
    const haul_extension *extension;          /* for an extension's type */
} haul_type_entry;

/* The table's row for a type.  A value outside the enum gets the row of HAUL_TYPE_OTHER. */
const haul_type_entry *haul_type_entry_of(haul_type type);

/*
 * The built-in type that has this OID, or HAUL_TYPE_OTHER.  If is_array is not NULL, the OID of an
 * array of a built-in type also finds that type, and *is_array says which of the two matched.
 */
haul_type haul_type_of_oid(uint32_t oid, bool *is_array);

/*
 * The extension's type that has this name in pg_type, or HAUL_TYPE_OTHER.  A name proves nothing,
 * so the caller must also ask haul_extension_is_tested(), and compare values with the type's
 * functions.
 */
haul_type haul_type_of_extension(const char *name);

/* Whether that is the type's extension, in a version with which its converter was tested. */
bool haul_extension_is_tested(haul_type type, const char *extension, const char *version);

/* What haul_column.vector_width is for the type. */
static inline uint32_t
haul_vector_width(haul_type type)
{
    return type == HAUL_TYPE_VECTOR ? 4 : type == HAUL_TYPE_HALFVEC ? 2 : 0;
}

/* Whether the type is in that category. */
static inline bool
haul_type_is(haul_type type, haul_type_category category)
{
    return (haul_type_entry_of(type)->categories & category) != 0;
}

#endif
