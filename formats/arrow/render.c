/*
 * render.c: spells any of Arrow's values as text or as JSON, with every digit that it has.
 *
 * This serves structs and maps, and columns whose type has no closer match.  Times are in ISO 8601,
 * and in UTC if they have a zone.  Recursion is bounded by WIRE_MAX_DEPTH.
 */
#include "route.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "number.h"

#define DAY_SECONDS 86400

static void
put(arrow_work *work, const char *text)
{
    wire_append(&work->text, text, strlen(text));
}

/* For integers only, which no locale changes. */
static __attribute__((format(printf, 2, 3))) void
print(arrow_work *work, const char *format, ...)
{
    char text[64];
    va_list arguments;

    va_start(arguments, format);
    (void) vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    put(work, text);
}

static void
put_hex(arrow_work *work, const char *bytes, size_t length)
{
    char *room = wire_extend(&work->text, 2 * length);

    for (size_t i = 0; room != NULL && i < length; i++)
    {
        *room++ = "0123456789abcdef"[(unsigned char) bytes[i] >> 4];
        *room++ = "0123456789abcdef"[bytes[i] & 0xf];
    }
}

static void
render_bool(const wire_field *field, size_t row, arrow_work *work)
{
    put(work, wire_bit(field->data, row) ? "true" : "false");
}

static void
render_number(const wire_field *field, size_t row, arrow_work *work)
{
    arrow_number number;

    arrow_number_of(field, row, &number);
    arrow_number_to_text(&number, &work->text);
}

/* With the fewest digits that read back as the same value. */
static void
render_float(const wire_field *field, size_t row, arrow_work *work)
{
    double value = arrow_float(field, row);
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
render_string(const wire_field *field, size_t row, arrow_work *work)
{
    haul_cell bytes = arrow_bytes(field, row);

    wire_append(&work->text, bytes.data, bytes.length);
}

static void
render_binary(const wire_field *field, size_t row, arrow_work *work)
{
    haul_cell bytes = arrow_bytes(field, row);

    put(work, "\\x");
    put_hex(work, bytes.data, bytes.length);
}

static void
render_uuid(const wire_field *field, size_t row, arrow_work *work)
{
    static const size_t parts[] = {4, 2, 2, 2, 6};
    const char *bytes = field->data + 16 * row;

    for (size_t i = 0; i < wire_lengthof(parts); bytes += parts[i++])
    {
        put(work, i > 0 ? "-" : "");
        put_hex(work, bytes, parts[i]);
    }
}

/* Returns whether the year is BC.  Years are counted from March, so that leap days come last. */
static bool
put_date(arrow_work *work, int64_t days)
{
    static const struct
    {
        int days;
        int years;
        int most;
    } cycles[] = {{36524, 100, 3}, {1461, 4, 24}, {365, 1, 3}};
    static const int month_days[] = {31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31, 29};
    int64_t since_2000 = days - EPOCH_DAYS - 31 - 29;
    int64_t eras = arrow_floor_divide(since_2000, 146097);
    int64_t year = 2000 + 400 * eras;
    int day = (int) (since_2000 - eras * 146097);
    int month = 0;

    for (size_t i = 0; i < wire_lengthof(cycles); i++)
    {
        int whole = day / cycles[i].days < cycles[i].most ? day / cycles[i].days : cycles[i].most;

        year += whole * cycles[i].years;
        day -= whole * cycles[i].days;
    }
    while (month < 11 && day >= month_days[month])
        day -= month_days[month++];
    year += month >= 10;
    print(work, "%04lld-%02d-%02d", (long long) (year > 0 ? year : 1 - year), (month + 2) % 12 + 1,
          day + 1);
    return year <= 0;
}

static void
put_fraction(arrow_work *work, uint64_t fraction, int digits)
{
    if (fraction == 0)
        return;
    for (; fraction % 10 == 0; fraction /= 10)
        digits--;
    print(work, ".%0*llu", digits, (unsigned long long) fraction);
}

static void
put_time(arrow_work *work, uint64_t ticks, int scale)
{
    uint64_t seconds = ticks / (uint64_t) arrow_powers_of_ten[scale];

    print(work, "%02llu:%02d:%02d", (unsigned long long) seconds / 3600, (int) (seconds / 60 % 60),
          (int) (seconds % 60));
    put_fraction(work, ticks % (uint64_t) arrow_powers_of_ten[scale], scale);
}

static void
render_time(const wire_field *field, size_t row, arrow_work *work)
{
    put_time(work, wire_unsigned(field->data, field->type.width, row), field->type.scale);
}

/* A date or a timestamp. */
static void
render_moment(const wire_field *field, size_t row, arrow_work *work)
{
    const wire_type *type = &field->type;
    int64_t value = wire_integer(field->data, type->width, row);
    int64_t per_day = type->kind != WIRE_DATE ? DAY_SECONDS * arrow_powers_of_ten[type->scale]
                      : type->width == 8      ? DAY_SECONDS * 1000
                                              : 1;
    bool before_christ;

    if (arrow_infinity(type, value) != 0)
    {
        put(work, value > 0 ? "infinity" : "-infinity");
        return;
    }
    before_christ = put_date(work, arrow_floor_divide(value, per_day));
    if (type->kind != WIRE_DATE)
    {
        put(work, "T");
        put_time(work, (uint64_t) ((value % per_day + per_day) % per_day), type->scale);
    }
    put(work, type->kind == WIRE_TIMESTAMPTZ ? "+00:00" : "");
    put(work, before_christ ? " BC" : "");
}

static void
render_interval(const wire_field *field, size_t row, arrow_work *work)
{
    arrow_interval value = arrow_interval_of(field, row);
    uint64_t ticks = value.ticks < 0 ? -(uint64_t) value.ticks : (uint64_t) value.ticks;
    uint64_t per_second = (uint64_t) arrow_powers_of_ten[value.scale];

    print(work, "P%dM%dDT%s%llu", value.months, value.days, value.ticks < 0 ? "-" : "",
          (unsigned long long) (ticks / per_second));
    put_fraction(work, ticks % per_second, value.scale);
    put(work, "S");
}

static size_t
escaped_length(unsigned char byte)
{
    return byte < ' ' ? 6 : byte == '"' || byte == '\\' ? 2 : 1;
}

/* Makes a JSON string of what has been appended since `start`, working backwards in place. */
static void
quote_since(arrow_work *work, size_t start)
{
    size_t end = work->text.length;
    size_t growth = 2;
    char *to;

    for (size_t i = start; i < end; i++)
        growth += escaped_length((unsigned char) work->text.data[i]) - 1;
    if ((to = wire_extend(&work->text, growth)) == NULL)
        return;
    to += growth;
    *--to = '"';
    while (end > start)
    {
        unsigned char byte = (unsigned char) work->text.data[--end];
        size_t length = escaped_length(byte);

        to -= length;
        memcpy(to, "\\u00", length < 4 ? length : 4);
        to[length - 1] = (char) (length < 6 ? byte : "0123456789abcdef"[byte & 0xf]);
        if (length == 6)
            to[4] = (char) ('0' + (byte >> 4));
    }
    to[-1] = '"';
}

static void
render_list(const wire_field *field, size_t row, arrow_work *work)
{
    bool is_map = field->type.kind == WIRE_MAP;
    const wire_field *values = is_map ? wire_sibling(field + 2) : field + 1;
    size_t first = wire_offset(field, row);

    put(work, is_map ? "{" : "[");
    for (size_t i = first; i < wire_offset(field, row + 1) && !work->text.failed; i++)
    {
        put(work, i > first ? "," : "");
        if (is_map)
        {
            size_t start = work->text.length;

            arrow_render_text(field + 2, i, work);
            quote_since(work, start);
            put(work, ":");
        }
        arrow_render_json(values, i, work);
    }
    put(work, is_map ? "}" : "]");
}

static void
render_struct(const wire_field *field, size_t row, arrow_work *work)
{
    put(work, "{");
    for (const wire_field *child = field + 1; child < wire_sibling(field);
         child = wire_sibling(child))
    {
        size_t start;

        put(work, child > field + 1 ? "," : "");
        start = work->text.length;
        put(work, child->name);
        quote_since(work, start);
        put(work, ":");
        arrow_render_json(child, row, work);
    }
    put(work, "}");
}

static void
render_null(const wire_field *field, size_t row, arrow_work *work)
{
    put(work, "null");
}

static const struct
{
    void (*render)(const wire_field *field, size_t row, arrow_work *work);
    bool is_json; /* its text is JSON already */
} renderers[WIRE_KINDS] = {
    [WIRE_UNSUPPORTED] = {render_null, true},
    [WIRE_NULL] = {render_null, true},
    [WIRE_BOOL] = {render_bool, true},
    [WIRE_INT] = {render_number, true},
    [WIRE_UINT] = {render_number, true},
    [WIRE_FLOAT] = {render_float, true},
    [WIRE_DECIMAL] = {render_number, true},
    [WIRE_STRING] = {render_string},
    [WIRE_JSON] = {render_string, true},
    [WIRE_BINARY] = {render_binary},
    [WIRE_FIXED_BINARY] = {render_binary},
    [WIRE_UUID] = {render_uuid},
    [WIRE_DATE] = {render_moment},
    [WIRE_TIME] = {render_time},
    [WIRE_TIMESTAMP] = {render_moment},
    [WIRE_TIMESTAMPTZ] = {render_moment},
    [WIRE_DURATION] = {render_interval},
    [WIRE_INTERVAL] = {render_interval},
    [WIRE_LIST] = {render_list, true},
    [WIRE_MAP] = {render_list, true},
    [WIRE_STRUCT] = {render_struct, true},
};

void
arrow_render_text(const wire_field *field, size_t row, arrow_work *work)
{
    renderers[field->type.kind].render(field, row, work);
}

void
arrow_render_json(const wire_field *field, size_t row, arrow_work *work)
{
    size_t start = work->text.length;

    if (wire_is_null(field, row))
    {
        render_null(field, row, work);
        return;
    }
    arrow_render_text(field, row, work);
    if (!renderers[field->type.kind].is_json ||
        (field->type.kind == WIRE_FLOAT && !isfinite(arrow_float(field, row))))
        quote_since(work, start);
}
