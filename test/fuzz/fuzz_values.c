/*
 * fuzz_values.c: every converter, with no server to ask.
 *
 * Three bytes choose the type, the typmod, and the form and settings; the rest is cells with |
 * between them.  A result must not depend on the cell's neighbours, its padding or the kernel, a
 * refused cell must be untouched, a number or a date must be what the C library makes of it, and a
 * value must come back from each of its printed forms.  Cells are also printed as if they were
 * stored values, since a damaged table must not crash a helper thread.
 */
#include "fuzz.h"

#include "core/value/convert.h"
#include "core/value/labels.h"
#include "core/value/zone.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define DAYS_FROM_1970_TO_2000 10957
#define NUMERIC(precision, scale) (((precision) << 16 | ((scale) &0x7FF)) + HAUL_VARLENA_HEADER)

enum
{
    IN_BINARY = 1,
    IN_WORDS = 2,
    IN_ARRAY = 4,
    OLDEST_SERVER = 8,
    CHANGING_ZONE = 16,
    TRUSTED_TEXT = 32,
    ENCODING_SHIFT = 6 /* a haul_encoding, or one more for text that needs converting */
};

static haul_value_settings settings;

/* Gives no more than is asked for, so that AddressSanitizer sees every overrun. */
static char *
grow_exactly(haul_arena *arena, size_t size)
{
    char *block = fuzz_keep(malloc(size + HAUL_PADDING));

    memset(block, (int) size, size + HAUL_PADDING);
    arena->next = block;
    arena->end = block + size;
    return block;
}

static haul_arena arena;

static int
print_float8(double value, char *text)
{
    return sprintf(text, "%.17g", value);
}

static int
print_float4(float value, char *text)
{
    return sprintf(text, "%.9g", value);
}

static int32_t
typmod_for(haul_type type, uint8_t choice)
{
    static const int32_t numerics[] = {-1,
                                       NUMERIC(15, 2),
                                       NUMERIC(3, 3),
                                       NUMERIC(4, -2),
                                       NUMERIC(2, 5),
                                       NUMERIC(5, 0),
                                       NUMERIC(12, 7),
                                       NUMERIC(80, 70)};

    if (choice == '0')
        return -1;
    if (type == HAUL_TYPE_NUMERIC)
        return numerics[choice % haul_lengthof(numerics)];
    if (type == HAUL_TYPE_VARCHAR || type == HAUL_TYPE_BPCHAR)
        return HAUL_VARLENA_HEADER + 1 + choice % 70;
    if (type == HAUL_TYPE_GEOMETRY || type == HAUL_TYPE_GEOGRAPHY)
        return (choice & 8 ? 4326 << 8 : 0) | choice % 8;
    return (type == HAUL_TYPE_INTERVAL ? 0x7FFF0000 : 0) + choice % 7;
}

static bool
same(const haul_codec *codec, const haul_cell *a, const haul_cell *b)
{
    size_t width = haul_type_entry_of(codec->type)->width;

    if (a->state != HAUL_CELL_STORED || b->state != HAUL_CELL_STORED)
        return a->state == b->state;
    if (haul_type_is(codec->type, HAUL_CATEGORY_BY_VALUE))
        return memcmp(&a->word, &b->word, width) == 0;
    return a->length == b->length && memcmp(a->data, b->data, a->length) == 0;
}

static bool
untouched(const haul_cell *now, const haul_cell *before)
{
    return now->word == before->word && now->length == before->length &&
           now->state == before->state;
}

static haul_cell
copy_of(haul_cell cell, char filler)
{
    cell.data = fuzz_keep(fuzz_padded(cell.data, cell.length, filler));
    return cell;
}

/* Each element of a vector that was converted must be what strtof() makes of its text. */
static void
check_vector(const char *text, const haul_cell *stored)
{
    for (size_t at = 4; at < stored->length; at += sizeof(float))
    {
        char *end;
        float expected = strtof(text + 1, &end);

        FUZZ_CHECK(end > text + 1 && haul_read32(&expected) == haul_read32(stored->data + at));
        text = end + strspn(end, " ");
    }
    FUZZ_CHECK(strcmp(text, "]") == 0);
}

/* Wherever the C library takes the whole of a text that was converted, it must agree. */
static void
check_with_libc(const haul_codec *codec, const haul_cell *given, const haul_cell *stored)
{
    const char *text = copy_of(*given, '\0').data;
    haul_cell expected = {.state = HAUL_CELL_STORED};
    char *end = NULL;
    struct tm day = {0};
    float single = 0;

    if (codec->type == HAUL_TYPE_VECTOR)
        check_vector(text, stored);
    else if (haul_type_is(codec->type, HAUL_CATEGORY_INTEGER) || codec->type == HAUL_TYPE_OID)
        expected.word = strtoll(text, &end, 10);
    else if (codec->type == HAUL_TYPE_FLOAT8)
        expected.real = strtod(text, &end);
    else if (codec->type == HAUL_TYPE_FLOAT4)
    {
        single = strtof(text, &end);
        memcpy(&expected.word, &single, sizeof(single));
    }
    else if (codec->type == HAUL_TYPE_DATE && strspn(text, "0123456789") == 4 &&
             (end = strptime(text, "%Y-%m-%d", &day)) != NULL)
        expected.word = timegm(&day) / HAUL_SECONDS_PER_DAY - DAYS_FROM_1970_TO_2000;
    if (end == text + given->length && strcasestr(text, "nan") == NULL)
        FUZZ_CHECK(same(codec, stored, &expected));
}

static void
check_parse(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count)
{
    haul_cell given[FUZZ_MOST_CELLS];
    size_t left;

    memcpy(given, cells, count * sizeof(haul_cell));
    settings.kernel = haul_kernel_find("auto");
    left = haul_value_parse(codec, form, cells, count, &arena);
    settings.kernel = haul_kernel_find("scalar");
    for (size_t i = 0; i < count; i++)
    {
        bool has_text = form != HAUL_FORM_WORD && given[i].state == HAUL_CELL_VALUE;
        haul_cell alone = has_text ? copy_of(given[i], "1.\"}:e\0-"[(i + count) % 8]) : given[i];

        haul_value_parse(codec, form, &alone, 1, &arena);
        FUZZ_CHECK(same(codec, &cells[i], &alone));
        FUZZ_CHECK(cells[i].state == HAUL_CELL_STORED || untouched(&cells[i], &given[i]));
        if (form == HAUL_FORM_TEXT && cells[i].state == HAUL_CELL_STORED)
            check_with_libc(codec, &given[i], &cells[i]);
        left -= cells[i].state != HAUL_CELL_STORED;
    }
    FUZZ_CHECK(left == 0);
}

/* Only the binary form keeps the bits of a NaN. */
static bool
has_nan(const haul_codec *codec, haul_form form, const haul_cell *printed)
{
    haul_type base = codec->type == HAUL_TYPE_ARRAY ? codec->element->type : codec->type;

    base = base == HAUL_TYPE_RANGE ? codec->bound_type : base;
    if ((base != HAUL_TYPE_FLOAT4 && base != HAUL_TYPE_FLOAT8) || form == HAUL_FORM_BINARY)
        return false;
    if (form == HAUL_FORM_WORD)
        return isnan(printed->real);
    return memmem(printed->data, printed->length, "nan", 3) != NULL;
}

static void
check_round_trip(const haul_codec *codec, haul_form form, const haul_cell *stored, size_t count)
{
    haul_cell cells[FUZZ_MOST_CELLS];
    size_t left;

    memcpy(cells, stored, count * sizeof(haul_cell));
    left = haul_value_print(codec, form, cells, count, &arena);
    for (size_t i = 0; i < count; i++)
    {
        left -= cells[i].state == HAUL_CELL_STORED;
        if (stored[i].state != HAUL_CELL_STORED || cells[i].state == HAUL_CELL_STORED)
            FUZZ_CHECK(untouched(&cells[i], &stored[i]));
        else if (!has_nan(codec, form, &cells[i]) &&
                 haul_value_parse(codec, form, &cells[i], 1, &arena) == 0)
            FUZZ_CHECK(same(codec, &cells[i], &stored[i]));
    }
    FUZZ_CHECK(left == 0);
}

static void
print_as_stored(const haul_codec *codec, haul_cell cell)
{
    size_t width = haul_type_entry_of(codec->type)->width;

    if (cell.state != HAUL_CELL_VALUE || (width > 0 && cell.length != width))
        return;
    if (haul_type_is(codec->type, HAUL_CATEGORY_BY_VALUE))
        cell.word = (int64_t) haul_read64(cell.data);
    cell.state = HAUL_CELL_STORED;
    for (int form = 0; form < HAUL_FORM_COUNT; form++)
    {
        haul_cell printed = cell;

        if (haul_value_print(codec, form, &printed, 1, &arena) == 0 && form != HAUL_FORM_WORD)
            copy_of(printed, '\0');
    }
}

static void
check_column(const haul_codec *codec, haul_form form, const uint8_t *data, size_t size)
{
    haul_cell cells[FUZZ_MOST_CELLS];
    size_t count = fuzz_cells(data, size, cells);

    for (size_t i = 0; i < count; i++)
    {
        print_as_stored(codec, cells[i]);
        if (form == HAUL_FORM_WORD && cells[i].state == HAUL_CELL_VALUE)
            cells[i].word = (int64_t) haul_read64(cells[i].data);
    }
    check_parse(codec, form, cells, count);
    for (int printed = 0; printed < HAUL_FORM_COUNT; printed++)
        check_round_trip(codec, printed, cells, count);
}

/* Its clocks go forward or back at the start of every other bucket. */
static const haul_zone *
changing_zone(void)
{
    static haul_zone_period periods[HAUL_ZONE_BUCKETS / 2 + 2];
    static uint16_t buckets[HAUL_ZONE_BUCKETS];
    static const haul_zone zone = {0, periods, buckets, true, true};

    if (periods[0].offset != 0)
        return &zone;
    for (int64_t i = 0; i < (int64_t) haul_lengthof(periods); i++)
        periods[i] = (haul_zone_period){HAUL_ZONE_START + ((i + 1) * 2 << HAUL_ZONE_BUCKET_BITS),
                                        i % 2 ? 7200 : 3600};
    periods[haul_lengthof(periods) - 1].end = INT64_MAX;
    for (size_t i = 0; i < haul_lengthof(buckets); i++)
        buckets[i] = (uint16_t) (i / 2);
    return &zone;
}

static haul_value_settings
settings_for(uint8_t choice, const uint8_t *data, size_t size)
{
    static const haul_zone fixed_zone = {.offset = -12345};
    const haul_kernel *kernel = haul_kernel_find("auto");
    int encoding = choice >> ENCODING_SHIFT;
    bool valid = kernel->host.valid_utf8(fuzz_keep(fuzz_padded(data, size, 0)), size) == size;

    return (haul_value_settings){
        .kernel = kernel,
        .server_major = choice & OLDEST_SERVER ? 15 : 18,
        .encoding = encoding > HAUL_ENCODING_OTHER ? HAUL_ENCODING_UTF8 : (haul_encoding) encoding,
        .text_is_valid = valid && (choice & TRUSTED_TEXT) != 0,
        .ascii_only = encoding > HAUL_ENCODING_OTHER,
        .zone = choice & CHANGING_ZONE ? changing_zone() : &fixed_zone,
        .iso_dates = true,
        .usual_zone_names = true,
        .postgres_intervals = true,
        .hex_bytea = true,
        .array_nulls = true,
        .date_order = (haul_date_style_order) (size % 4),
        .print_vector_element = print_float4,
        .print_float4 = print_float4,
        .print_float8 = print_float8,
    };
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const haul_label names[] = {
        {"sad", 2}, {"ok", 4}, {"", 20}, {"a label of some length", 7}};
    haul_type type = (haul_type) (fuzz_take(&data, &size) % 64);
    int32_t typmod = typmod_for(type, fuzz_take(&data, &size));
    uint8_t choice = fuzz_take(&data, &size) ^ '0';
    void *labels = fuzz_keep(malloc(haul_labels_size(names, haul_lengthof(names))));
    haul_codec scalar = {type,
                         typmod,
                         &settings,
                         .labels = haul_labels_build(labels, names, haul_lengthof(names)),
                         .bound_type = HAUL_TYPE_FLOAT4,
                         .range_oid = 1};
    haul_codec array = {HAUL_TYPE_ARRAY, typmod, &settings, &scalar, 23};
    haul_form form = choice & IN_BINARY ? HAUL_FORM_BINARY : HAUL_FORM_TEXT;

    settings = settings_for(choice, data, size);
    arena = (haul_arena){.grow = grow_exactly};
    check_column(choice & IN_ARRAY ? &array : &scalar, choice & IN_WORDS ? HAUL_FORM_WORD : form,
                 data, size);
    fuzz_free_kept();
    return 0;
}
