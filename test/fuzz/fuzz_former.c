/*
 * fuzz_former.c: the tuple former and the page builder must give the model's bytes.
 *
 * The input is a count of attributes, a count of rows, a byte of options, a byte for each attribute
 * and then one for each value.  Buffers have the promised size and no more, and start out dirty.
 */
#include "core/tuple/tuple.h"

#include "tuple_model.h"

#define PAGE_BYTES 8192
#define CONSTANT_ATTRIBUTE 0x80
#define LENGTHS_ARE_KNOWN 0x01

typedef struct sample
{
    size_t count;
    size_t rows;
    model_attribute model[MODEL_ATTRIBUTES];
    haul_tuple_attribute attributes[MODEL_ATTRIBUTES];
    model_value values[MODEL_ROWS][MODEL_ATTRIBUTES];
    model_tuple tuples[MODEL_ROWS];
} sample;

static const haul_stamp stamp = {0x01020304, 0x05060708, 0x090a0b0c};

static char *
dirty_buffer(size_t size)
{
    return memset(fuzz_keep(malloc(size + HAUL_PADDING)), 0x5a, size + HAUL_PADDING);
}

/* A word's bytes beyond its width are the padding's, as a negative number's are ones. */
static haul_cell
cell_of(const model_attribute *attribute, const model_value *value)
{
    if (value->form == MODEL_NULL)
        return (haul_cell){.state = HAUL_CELL_NULL};
    if (attribute->by_value)
        return (haul_cell){.word = (int64_t) haul_read64(value->bytes), .state = HAUL_CELL_STORED};
    return (haul_cell){.data = value->bytes, .length = value->length, .state = HAUL_CELL_STORED};
}

static haul_storage
storage_of(const model_attribute *attribute)
{
    if (attribute->width > 0)
        return attribute->by_value ? HAUL_BY_VALUE : HAUL_BY_REFERENCE;
    return attribute->plain ? HAUL_VARLENA_PLAIN : HAUL_VARLENA;
}

static void
read_sample(sample *s, const uint8_t *data, size_t size)
{
    uint32_t counter = 0;

    for (size_t i = 0; i < s->count; i++)
    {
        uint8_t choice = fuzz_take(&data, &size);

        s->model[i] = model_attribute_of(choice);
        s->attributes[i] = (haul_tuple_attribute){storage_of(&s->model[i]), s->model[i].width,
                                                  s->model[i].alignment,
                                                  choice & CONSTANT_ATTRIBUTE ? -1 : (int) i};
    }
    for (size_t row = 0; row < s->rows; row++)
    {
        for (size_t i = 0; i < s->count; i++)
            s->values[row][i] =
                row > 0 && s->attributes[i].column < 0
                    ? s->values[0][i]
                    : model_value_of(&s->model[i], fuzz_take(&data, &size), &counter);
        model_form_tuple(&s->tuples[row], s->model, s->values[row], s->count);
    }
    for (size_t i = 0; i < s->count; i++)
        s->attributes[i].constant = cell_of(&s->model[i], &s->values[0][i]);
}

static haul_tuple_run
form(const sample *s, const haul_layout *layout, bool lengths_are_known)
{
    haul_batch *batch = haul_batch_create(s->count, s->rows);
    haul_tuple_former *former = fuzz_keep(haul_tuple_former_create(layout, batch));
    uint32_t *starts = fuzz_keep(calloc(s->rows + 1, sizeof(uint32_t)));
    uint8_t has_null[MODEL_ROWS] = {0};
    bool any_null = false;
    size_t room = s->rows * haul_layout_overhead(layout);
    size_t longest_tuple = 0;
    char *bytes;

    for (size_t i = 0; i < s->count; i++)
    {
        size_t longest = 0;

        if (s->attributes[i].column < 0)
            continue;
        for (size_t row = 0; row < s->rows; row++)
        {
            const model_value *value = &s->values[row][i];

            batch->cells[i][row] = cell_of(&s->model[i], value);
            if (value->form == MODEL_NULL)
                has_null[row] = any_null = true;
            room += s->model[i].width == 0 ? value->length : 0;
            longest = haul_max(longest, value->length);
        }
        if (lengths_are_known && s->model[i].width == 0)
            haul_tuple_former_expect(former, i, longest);
    }
    for (size_t row = 0; row < s->rows; row++)
        longest_tuple = haul_max(longest_tuple, s->tuples[row].length);

    bytes = dirty_buffer(room);
    FUZZ_CHECK(haul_form_tuples(former, s->rows, any_null ? has_null : NULL, bytes, starts) ==
               longest_tuple);
    FUZZ_CHECK(starts[s->rows] <= room);
    haul_batch_free(batch);
    return (haul_tuple_run){bytes, starts, s->rows};
}

/* The header holds xmin, xmax, the command, and the place as two halves of a block and an item. */
static void
stamp_model(model_tuple *tuple, size_t item)
{
    size_t length = tuple->length;

    tuple->length = 0;
    model_put(tuple, stamp.transaction, 4);
    model_put(tuple, 0, 4);
    model_put(tuple, stamp.command, 4);
    model_put(tuple, stamp.block / 65536, 2);
    model_put(tuple, stamp.block % 65536, 2);
    model_put(tuple, item, 2);
    tuple->length = length;
}

static void
check_tuple(const sample *s, const haul_layout *layout, haul_tuple_run run, size_t row)
{
    const model_tuple *expected = &s->tuples[row];
    const char *packed = run.bytes + run.starts[row];
    char *unpacked = dirty_buffer(expected->length);
    char *repacked = dirty_buffer(expected->length);

    FUZZ_CHECK(haul_packed_tuple_length(packed) == expected->length);
    haul_unpack(unpacked, packed, &stamp, (uint16_t) (row + 1));
    FUZZ_CHECK(memcmp(unpacked, expected->bytes, expected->length) == 0);
    FUZZ_CHECK(haul_pack(repacked, unpacked, expected->length) ==
               run.starts[row + 1] - run.starts[row]);
    FUZZ_CHECK(memcmp(repacked, packed, haul_packed_length(packed)) == 0);

    for (size_t i = 0; i < s->count; i++)
        if (s->model[i].width > 0 && s->values[row][i].form != MODEL_NULL)
            FUZZ_CHECK(haul_layout_offset(layout, packed, i) ==
                       expected->offsets[i] - HAUL_TUPLE_HEADER + HAUL_PACKED_HEADER);
}

/* Adds tuples to a page one by one while they fit, and expects the same of the page builder. */
static void
check_page(const sample *s, haul_tuple_run run)
{
    char *expected = fuzz_keep(calloc(1, PAGE_BYTES));
    char *page = fuzz_keep(calloc(1, PAGE_BYTES));
    size_t lower = 24;
    size_t upper = PAGE_BYTES;
    size_t count = 0;

    for (; count < s->rows; count++, lower += 4)
    {
        const model_tuple *tuple = &s->tuples[count];
        size_t taken = (tuple->length + 7) / 8 * 8;

        if (lower + 4 + taken > upper)
            break;
        upper -= taken;
        memcpy(expected + upper, tuple->bytes, tuple->length);
        haul_write32(expected + lower, (uint32_t) (upper + 32768 + tuple->length * 131072));
    }
    FUZZ_CHECK(haul_tuple_run_fit(run, PAGE_BYTES - 24) == count);

    run.bytes =
        memcpy(dirty_buffer(run.starts[count] + HAUL_EVEN_COPY), run.bytes, run.starts[count]);
    FUZZ_CHECK(haul_page_fill(page, PAGE_BYTES, haul_tuple_run_part(run, 0, count), &stamp) ==
               upper);
    FUZZ_CHECK(memcmp(page, expected, PAGE_BYTES) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static sample s;
    haul_layout layout = {s.attributes, 0, MODEL_INFOMASK};
    uint8_t options;
    haul_tuple_run run;

    layout.count = s.count = 1 + fuzz_take(&data, &size) % MODEL_ATTRIBUTES;
    s.rows = 1 + fuzz_take(&data, &size) % MODEL_ROWS;
    options = fuzz_take(&data, &size);
    read_sample(&s, data, size);
    FUZZ_CHECK(haul_layout_longest_value(&layout) >= MODEL_LONGEST_VALUE);

    run = form(&s, &layout, options & LENGTHS_ARE_KNOWN);
    for (size_t row = 0; row < s.rows; row++)
    {
        stamp_model(&s.tuples[row], row + 1);
        check_tuple(&s, &layout, run, row);
    }
    check_page(&s, run);
    fuzz_free_kept();
    return 0;
}
