/*
 * value.h: converts a column of cells between a format's form and the stored one; and an overview
 * of value/.
 *
 * Converters stand in for the server's input, output, receive and send functions, for the common
 * types and their common values.  value.c leads from a column's haul_codec to its converter,
 * through the table in types.c.  Each family of types has a file (integer.c, date.c, ...), whose
 * opening comment names the server functions that it mirrors.  convert.h has the loop that they all
 * share, and simd/ the arithmetic for four cells at a time.
 *
 * One rule makes this safe.  A converter gives exactly what the server's function would, or leaves
 * the cell as it found it for the caller to hand to that function.  It never reports an error, so
 * every message is the server's own; running out of memory, too, just leaves the cell alone.
 * Converters run on any thread, so whatever they need of the session is copied beforehand into
 * haul_value_settings.
 *
 * In a HAUL_CELL_STORED cell, a type passed by value has its Datum in word (the bytes beyond the
 * type's width mean nothing).  Any other type has data and length: the bytes that follow the
 * varlena header, if there is one.  They are uncompressed, padded, and need not be aligned.
 */
#ifndef HAUL_VALUE_H
#define HAUL_VALUE_H

#include "core/base.h"
#include "core/scan/kernel.h"

#include <stdatomic.h>

/* The order of the fields of a date, which is the second half of DateStyle. */
typedef enum haul_date_style_order
{
    HAUL_DATE_STYLE_UNKNOWN,
    HAUL_DATE_STYLE_YMD,
    HAUL_DATE_STYLE_DMY,
    HAUL_DATE_STYLE_MDY
} haul_date_style_order;

/*
 * What conversion depends on besides the type.  Fixed for a statement; shared by all threads.  It
 * is safe to leave `zone` or any later member zero: the cells that depend on it are then left to
 * the server.
 */
typedef struct haul_value_settings
{
    const haul_kernel *kernel;
    int server_major;       /* for the input that only newer servers take; see integer.c */
    haul_encoding encoding; /* the database's */

    /* HAUL_FORM_TEXT cells are known to be valid in that encoding; otherwise converters check. */
    bool text_is_valid;

    /* Text outside ASCII needs the server to convert it, so such cells are left alone. */
    bool ascii_only;

    const struct haul_zone *zone; /* TimeZone; see zone.h */
    bool iso_dates;               /* DateStyle prints as ISO does */
    bool usual_zone_names;        /* Z and UTC name UTC; no other word of a date names a zone */
    bool postgres_intervals;      /* IntervalStyle is postgres */
    bool hex_bytea;               /* bytea_output is hex */
    bool array_nulls;             /* array_nulls is on */
    haul_date_style_order date_order;

    /* PostgreSQL's shortest printers, if extra_float_digits is above 0.  They return a length. */
    int (*print_float4)(float value, char *text);
    int (*print_float8)(double value, char *text);

    /* The first of those again, whatever extra_float_digits is, as pgvector uses it. */
    int (*print_vector_element)(float value, char *text);
} haul_value_settings;

/*
 * How to convert one column.  It is safe to leave any member after `settings` zero: the cells that
 * depend on it are then left to the server.
 */
typedef struct haul_codec
{
    haul_type type;
    int32_t typmod; /* atttypmod, or -1 */
    const haul_value_settings *settings;
    const struct haul_codec *element; /* for arrays; it carries the array's typmod */
    uint32_t element_oid;             /* for arrays, which store it */
    haul_form form;                   /* for converters; callers pass it as an argument instead */
    const struct haul_labels *labels; /* for enums; see labels.h */
    haul_type bound_type;             /* for HAUL_TYPE_RANGE */
    uint32_t range_oid;               /* for HAUL_TYPE_RANGE, whose values store it */

    /*
     * For an extension's type, or an array of one: nothing is converted until the host sets this,
     * having compared the converter with the type's own function.  NULL needs no such proof.
     */
    const atomic_bool *verified;
} haul_codec;

/*
 * Turns HAUL_CELL_VALUE cells of the given form into HAUL_CELL_STORED ones.  Returns how many of
 * the cells are not stored afterwards, NULLs and defaults included.
 */
size_t haul_value_parse(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                        haul_arena *arena);

/*
 * Turns HAUL_CELL_STORED cells into HAUL_CELL_VALUE ones of the given form.  Returns how many are
 * still stored afterwards.
 */
size_t haul_value_print(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                        haul_arena *arena);

#endif
