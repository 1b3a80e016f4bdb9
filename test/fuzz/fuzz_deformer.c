/*
 * fuzz_deformer.c: the deformer must find the model's values, and stay in bounds on damaged tuples.
 *
 * The input is a count of attributes, a count of rows, and a byte for each attribute.  Each row has
 * a byte for how many attributes it lacks, and one for each value.  What is left is damage: two
 * bytes for a place, and one to put there.
 */
#include "core/tuple/deform.h"

#include "tuple_model.h"

#define HAS_MISSING_VALUE 0x80
#define COMPRESSED_VALUE 254
#define EXTERNAL_VALUE 253

typedef struct sample
{
    size_t count;
    size_t rows;
    model_attribute model[MODEL_ATTRIBUTES];
    haul_deform_attribute attributes[MODEL_ATTRIBUTES];
    size_t stored[MODEL_ROWS]; /* how many attributes each tuple has */
    model_value values[MODEL_ROWS][MODEL_ATTRIBUTES];
    model_tuple tuples[MODEL_ROWS];
    uint32_t starts[MODEL_ROWS];
    haul_buffer bytes; /* its capacity is the length and the slack */
} sample;

static model_value
stored_value(const model_attribute *attribute, uint8_t choice, uint32_t *counter)
{
    model_value value;

    if (attribute->width > 0 || (choice != COMPRESSED_VALUE && choice != EXTERNAL_VALUE))
        return model_value_of(attribute, choice, counter);
    value = model_value_of(attribute, 16, counter);
    value.form = choice == COMPRESSED_VALUE ? MODEL_COMPRESSED : MODEL_EXTERNAL;
    return value;
}

static void
read_attributes(sample *s, const uint8_t **data, size_t *size)
{
    static const char missing[HAUL_PADDING * 2];

    for (size_t i = 0; i < s->count; i++)
    {
        uint8_t choice = fuzz_take(data, size);
        model_attribute kind = s->model[i] = model_attribute_of(choice);

        s->attributes[i] =
            (haul_deform_attribute){kind.width > 0 ? (int) kind.width : HAUL_VARIABLE_LENGTH,
                                    kind.alignment,
                                    kind.by_value,
                                    (int) i,
                                    {.state = HAUL_CELL_NULL}};
        if (choice & HAS_MISSING_VALUE)
            s->attributes[i].missing =
                (haul_cell){.data = missing, .length = kind.width, .state = HAUL_CELL_STORED};
    }
}

static void
read_tuples(sample *s, const uint8_t **data, size_t *size)
{
    uint32_t counter = 0;
    size_t length = 0;

    for (size_t row = 0; row < s->rows; row++)
    {
        s->stored[row] = s->count - fuzz_take(data, size) % (s->count + 1);
        for (size_t i = 0; i < s->stored[row]; i++)
            s->values[row][i] = stored_value(&s->model[i], fuzz_take(data, size), &counter);
        model_form_tuple(&s->tuples[row], s->model, s->values[row], s->stored[row]);
        s->starts[row] = (uint32_t) haul_align(length, 8);
        length = s->starts[row] + s->tuples[row].length;
    }

    s->bytes.length = length;
    s->bytes.capacity = length + haul_deform_slack(s->attributes, s->count);
    s->bytes.data = memset(fuzz_keep(malloc(s->bytes.capacity)), 0xff, s->bytes.capacity);
    for (size_t row = 0; row < s->rows; row++)
        memcpy(s->bytes.data + s->starts[row], s->tuples[row].bytes, s->tuples[row].length);
}

static void
check_value(const sample *s, size_t row, size_t i, const haul_cell *cell)
{
    const model_value *value = &s->values[row][i];

    if (i >= s->stored[row])
        FUZZ_CHECK(cell->state == s->attributes[i].missing.state &&
                   cell->data == s->attributes[i].missing.data);
    else if (value->form == MODEL_NULL)
        FUZZ_CHECK(cell->state == HAUL_CELL_NULL);
    else if (value->form != MODEL_INLINE)
        FUZZ_CHECK(cell->state == HAUL_CELL_TOASTED &&
                   cell->data == s->bytes.data + s->starts[row] + s->tuples[row].offsets[i]);
    else
        FUZZ_CHECK(cell->state == HAUL_CELL_STORED && cell->length == value->length &&
                   memcmp(s->model[i].by_value ? (const char *) &cell->word : cell->data,
                          value->bytes, value->length) == 0);
}

/* A cell that will be read must lie in the buffer, with its padding. */
static void
check_bounds(const sample *s, size_t i, const haul_cell *cell)
{
    size_t length = cell->state == HAUL_CELL_TOASTED ? HAUL_TOAST_POINTER_SIZE : cell->length;

    FUZZ_CHECK(cell->state != HAUL_CELL_VALUE && cell->state != HAUL_CELL_DEFAULT &&
               cell->state <= HAUL_CELL_CORRUPT);
    if (cell->state == HAUL_CELL_NULL || cell->state == HAUL_CELL_CORRUPT || s->model[i].by_value ||
        cell->data == s->attributes[i].missing.data)
        return;
    FUZZ_CHECK(cell->data >= s->bytes.data &&
               (size_t) (cell->data - s->bytes.data) + length + HAUL_PADDING <= s->bytes.capacity);
}

static void
deform(const sample *s, haul_deformer *deformer, bool is_sound)
{
    haul_cell *cells = fuzz_keep(malloc(s->rows * sizeof(haul_cell)));

    haul_deform_begin(deformer, &s->bytes, s->starts, s->rows);
    for (size_t i = 0; i < s->count; i++)
    {
        bool reported = haul_deform_next(deformer, &s->attributes[i], cells);
        bool unreadable = false;

        for (size_t row = 0; row < s->rows; row++)
        {
            check_bounds(s, i, &cells[row]);
            if (is_sound)
                check_value(s, row, i, &cells[row]);
            unreadable |= cells[row].state > HAUL_CELL_STORED;
        }
        FUZZ_CHECK(reported == unreadable);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static sample s;
    haul_deformer *deformer;

    s.count = 1 + fuzz_take(&data, &size) % MODEL_ATTRIBUTES;
    s.rows = 1 + fuzz_take(&data, &size) % MODEL_ROWS;
    read_attributes(&s, &data, &size);
    read_tuples(&s, &data, &size);

    deformer = haul_deformer_create(s.rows);
    FUZZ_CHECK(deformer != NULL);
    deform(&s, deformer, true);
    for (; size >= 3; data += 3, size -= 3)
        s.bytes.data[haul_read16(data) % s.bytes.length] = (char) data[2];
    deform(&s, deformer, false);

    free(deformer);
    fuzz_free_kept();
    return 0;
}
