/*
 * print.c: prints any of Arrow's values as text or as JSON, with every digit that it has.
 *
 * This serves structs and maps, and columns whose type has no closer match.  Times are in ISO 8601,
 * and in UTC if they have a zone.  Recursion is bounded by ARROW_MAX_DEPTH.  The put_*() and
 * print_*() functions append to work->text.  A print_*() function takes a value that is not null,
 * except for print_null().
 */
#include "convert.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "number.h"
#include "support/json_string.h"

static void
put(arrow_workspace *work, const char *text)
{
    arrow_append(&work->text, text, strlen(text));
}

void
arrow_put_formatted(arrow_workspace *work, const char *format, ...)
{
    char text[64];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    put(work, text);
}

static void
put_hex(arrow_workspace *work, const char *bytes, size_t length)
{
    char *room = arrow_extend(&work->text, 2 * length);

    for (size_t i = 0; room != NULL && i < length; i++)
    {
        *room++ = "0123456789abcdef"[(unsigned char) bytes[i] >> 4];
        *room++ = "0123456789abcdef"[bytes[i] & 0xf];
    }
}

static void
print_bool(const arrow_field *field, size_t row, arrow_workspace *work)
{
    put(work, arrow_bit(field->data, row) ? "true" : "false");
}

static void
print_number(const arrow_field *field, size_t row, arrow_workspace *work)
{
    arrow_number number;

    arrow_number_of(field, row, &number);
    arrow_number_to_text(&number, &work->text);
}

/*
 * Prints a float with the fewest digits that read back as the same value.  A plug-in cannot call
 * the server's Ryu, so this tries each precision in turn.
 */
static void
print_float(const arrow_field *field, size_t row, arrow_workspace *work)
{
    double value = arrow_float_of(field, row);
    bool wide = field->type.width == 8;
    locale_t previous;
    char text[32];

    if (!isfinite(value))
    {
        put(work, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
        return;
    }
    previous = uselocale(work->c_locale);
    for (int digits = wide ? 15 : 6; digits <= 17; digits++)
    {
        (void) snprintf(text, sizeof(text), "%.*g", digits, value);
        if ((wide ? strtod(text, NULL) : strtof(text, NULL)) == value)
            break;
    }
    uselocale(previous);
    put(work, text);
}

static void
print_string(const arrow_field *field, size_t row, arrow_workspace *work)
{
    haul_cell bytes = arrow_bytes_of(field, row);

    arrow_append(&work->text, bytes.data, bytes.length);
}

static void
print_binary(const arrow_field *field, size_t row, arrow_workspace *work)
{
    haul_cell bytes = arrow_bytes_of(field, row);

    put(work, "\\x");
    put_hex(work, bytes.data, bytes.length);
}

static void
print_uuid(const arrow_field *field, size_t row, arrow_workspace *work)
{
    static const size_t parts[] = {4, 2, 2, 2, 6};
    const char *bytes = field->data + 16 * row;

    for (size_t i = 0; i < haul_lengthof(parts); bytes += parts[i++])
    {
        put(work, i > 0 ? "-" : "");
        put_hex(work, bytes, parts[i]);
    }
}

/* Appends a point and fraction / 10^digits, without zeros at the end; nothing for 0. */
static void
put_fraction(arrow_workspace *work, uint64_t fraction, int digits)
{
    if (fraction == 0)
        return;
    for (; fraction % 10 == 0; fraction /= 10)
        digits--;
    arrow_put_formatted(work, ".%0*llu", digits, (unsigned long long) fraction);
}

/* Appends ticks of 10^-scale seconds as HH:MM:SS and any decimals. */
static void
put_time(arrow_workspace *work, uint64_t ticks, int scale)
{
    uint64_t seconds = ticks / haul_powers_of_ten[scale];

    arrow_put_formatted(work, "%02llu:%02d:%02d", (unsigned long long) seconds / 3600,
                        (int) (seconds / 60 % 60), (int) (seconds % 60));
    put_fraction(work, ticks % haul_powers_of_ten[scale], scale);
}

static void
print_time(const arrow_field *field, size_t row, arrow_workspace *work)
{
    put_time(work, arrow_unsigned(field->data, field->type.width, row), field->type.scale);
}

/* Prints ISO 8601, but with the server's " BC" for years before 1. */
static void
print_date_or_timestamp(const arrow_field *field, size_t row, arrow_workspace *work)
{
    const arrow_type *type = &field->type;
    int64_t value = arrow_signed(field->data, type->width, row);
    int64_t per_day = type->kind != KIND_DATE
                          ? HAUL_SECONDS_PER_DAY * (int64_t) haul_powers_of_ten[type->scale]
                      : type->width == 8 ? HAUL_SECONDS_PER_DAY * 1000
                                         : 1;
    int64_t days = arrow_floor_divide(value, per_day) - EPOCH_DAYS;
    char date[32]; /* a year can have twelve digits */

    if (arrow_infinity(type, value) != 0)
    {
        put(work, value > 0 ? "infinity" : "-infinity");
        return;
    }
    arrow_append(&work->text, date, (size_t) (haul_write_far_date(date, days) - date));
    if (type->kind != KIND_DATE)
    {
        put(work, "T");
        put_time(work, (uint64_t) ((value % per_day + per_day) % per_day), type->scale);
    }
    put(work, type->kind == KIND_TIMESTAMPTZ ? "+00:00" : "");
    put(work, days < HAUL_FIRST_DAY ? " BC" : "");
}

/* Prints a duration or an interval in ISO 8601: P1M2DT3.5S. */
static void
print_interval(const arrow_field *field, size_t row, arrow_workspace *work)
{
    arrow_interval value = arrow_interval_of(field, row);
    uint64_t ticks = value.ticks < 0 ? -(uint64_t) value.ticks : (uint64_t) value.ticks;
    uint64_t per_second = haul_powers_of_ten[value.scale];

    arrow_put_formatted(work, "P%dM%dDT%s%llu", value.months, value.days,
                        value.ticks < 0 ? "-" : "", (unsigned long long) (ticks / per_second));
    put_fraction(work, ticks % per_second, value.scale);
    put(work, "S");
}

/*
 * Turns what has been appended since `start` into a JSON string, in place: the text is moved to the
 * end of the room that the string needs, and quoted from there.
 */
static void
quote_since(arrow_workspace *work, size_t start)
{
    size_t length = work->text.length - start;
    size_t growth = 2;
    char *to;

    for (size_t i = start; i < start + length; i++)
        if (haul_json_needs_escape(work->text.data[i]))
            growth += work->text.data[i] < ' ' ? HAUL_JSON_LONGEST_ESCAPE - 1 : 1;
    if (arrow_extend(&work->text, growth) == NULL)
        return;
    to = work->text.data + start;
    haul_json_quote(to, memmove(to + growth, to, length), length, /* short_forms = */ false);
}

/* Prints a list as a JSON array, or a map as an object whose keys are the map's keys as text. */
static void
print_list(const arrow_field *field, size_t row, arrow_workspace *work)
{
    bool is_map = field->type.kind == KIND_MAP;
    /* A map's child, field + 1, is a struct of the key, field + 2, and then the value. */
    const arrow_field *values = is_map ? arrow_sibling(field + 2) : field + 1;
    size_t first = arrow_offset(field, row);

    put(work, is_map ? "{" : "[");
    for (size_t i = first; i < arrow_offset(field, row + 1) && !work->text.failed; i++)
    {
        put(work, i > first ? "," : "");
        if (is_map)
        {
            size_t start = work->text.length;

            arrow_print_text(field + 2, i, work);
            quote_since(work, start);
            put(work, ":");
        }
        arrow_print_json(values, i, work);
    }
    put(work, is_map ? "}" : "]");
}

static void
print_struct(const arrow_field *field, size_t row, arrow_workspace *work)
{
    put(work, "{");
    for (const arrow_field *child = field + 1; child < arrow_sibling(field);
         child = arrow_sibling(child))
    {
        size_t start;

        put(work, child > field + 1 ? "," : "");
        start = work->text.length;
        put(work, child->name);
        quote_since(work, start);
        put(work, ":");
        arrow_print_json(child, row, work);
    }
    put(work, "}");
}

static void
print_null(const arrow_field *field, size_t row, arrow_workspace *work)
{
    put(work, "null");
}

static const struct
{
    void (*print)(const arrow_field *field, size_t row, arrow_workspace *work);
    bool is_json; /* its text is JSON already */
} printers[KIND_COUNT] = {
    [KIND_UNSUPPORTED] = {print_null, true},
    [KIND_NULL] = {print_null, true},
    [KIND_BOOL] = {print_bool, true},
    [KIND_INT] = {print_number, true},
    [KIND_UINT] = {print_number, true},
    [KIND_FLOAT] = {print_float, true},
    [KIND_DECIMAL] = {print_number, true},
    [KIND_STRING] = {print_string},
    [KIND_JSON] = {print_string, true},
    [KIND_BINARY] = {print_binary},
    [KIND_FIXED_BINARY] = {print_binary},
    [KIND_UUID] = {print_uuid},
    [KIND_DATE] = {print_date_or_timestamp},
    [KIND_TIME] = {print_time},
    [KIND_TIMESTAMP] = {print_date_or_timestamp},
    [KIND_TIMESTAMPTZ] = {print_date_or_timestamp},
    [KIND_DURATION] = {print_interval},
    [KIND_INTERVAL] = {print_interval},
    [KIND_LIST] = {print_list, true},
    [KIND_MAP] = {print_list, true},
    [KIND_STRUCT] = {print_struct, true},
};

void
arrow_print_text(const arrow_field *field, size_t row, arrow_workspace *work)
{
    printers[field->type.kind].print(field, row, work);
}

void
arrow_print_json(const arrow_field *field, size_t row, arrow_workspace *work)
{
    size_t start = work->text.length;

    if (arrow_is_null(field, row))
    {
        print_null(field, row, work);
        return;
    }
    arrow_print_text(field, row, work);
    if (!printers[field->type.kind].is_json ||
        (field->type.kind == KIND_FLOAT && !isfinite(arrow_float_of(field, row))))
        quote_since(work, start);
}

bool
arrow_keep_text(arrow_workspace *work, haul_cell *cell)
{
    size_t length = work->text.length;
    bool whole = !work->text.failed;
    char *copy = whole ? haul_arena_take(work->arena, length) : NULL;

    work->text.length = 0;
    work->text.failed = false;
    if (copy == NULL)
        return arrow_refuse(work, whole ? NULL : "is too long");
    if (length > 0)
        memcpy(copy, work->text.data, length);
    *cell = (haul_cell){.data = copy, .length = (uint32_t) length};
    return true;
}
