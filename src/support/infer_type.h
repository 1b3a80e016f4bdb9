/*
 * infer_type.h: the types that "pg_haul load --create" proposes, and the recognisers for them.
 *
 * A caller gives each value the narrowest type that keeps the value without loss, and folds those
 * into the column's type with haul_inferred_join().  Which notations to try is the caller's choice:
 * a CSV file may have "1.234,5" or "3 Mar 2024", while JSON has its own numbers and ISO 8601.
 *
 * The recognisers are stricter than the types' input functions, which accept seven decimals of a
 * second, for example, and then round the value.  In doubt, the answer is text.  No recogniser
 * reads past the end of its cell.
 */
#ifndef HAUL_INFER_TYPE_H
#define HAUL_INFER_TYPE_H

#include "support/bytes.h"

/* haul_inferred_join() relies on the order: of two types that mix, the wider one comes later. */
typedef enum haul_inferred_type
{
    HAUL_INFERRED_NONE, /* there has been no value but NULL */
    HAUL_INFERRED_INTEGER,
    HAUL_INFERRED_BIGINT,
    HAUL_INFERRED_NUMERIC,
    HAUL_INFERRED_DATE,
    HAUL_INFERRED_TIMESTAMP,
    HAUL_INFERRED_TIMESTAMPTZ,
    HAUL_INFERRED_TIME,
    HAUL_INFERRED_BOOLEAN,
    HAUL_INFERRED_UUID,
    HAUL_INFERRED_TEXT
} haul_inferred_type;

/* The narrowest type that holds the values of both types. */
haul_inferred_type haul_inferred_join(haul_inferred_type a, haul_inferred_type b);

/* The type's name in SQL.  A column of nothing but NULLs is text. */
const char *haul_inferred_sql(haul_inferred_type type);

/*
 * Whether the number that `count` decimal digits spell is at most limit.  If `negative` is set,
 * limit + 1 fits too, as in two's complement.
 */
bool haul_digits_fit(const char *digits, size_t count, bool negative, uint64_t limit);

/* Whether the cell is 32 hexadecimal digits of either case, with the four usual hyphens. */
bool haul_is_uuid(haul_cell cell);

/* Whether the cell is a time of day: H:MM, then perhaps seconds, their decimals, and AM or PM. */
bool haul_is_time_of_day(haul_cell cell);

/*
 * The type of a value that is a valid date followed by `rest`: date if rest is empty, timestamp if
 * rest is a time of day, timestamptz if a zone follows the time, and otherwise text.
 */
haul_inferred_type haul_infer_after_date(haul_cell rest);

#endif
