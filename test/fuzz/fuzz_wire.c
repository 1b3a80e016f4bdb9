/*
 * fuzz_wire.c: what the Parquet and Arrow plug-ins do with pg_haul_arrow's messages.  The input is
 * the length of a schema, the schema, and a batch.  Whatever passes the checks goes through every
 * conversion.
 */
#include "fuzz.h"

#include <stdlib.h>

#include "../../formats/arrow/convert.h"

/* A few bytes can declare billions of nulls, which is valid but takes long to print. */
#define MOST_VALUES 256

#define NUMERIC_9_2 ((9 << 16 | 2) + 4)

static void
convert_field(const arrow_field *field, const haul_column *column, bool skips_rows,
              arrow_workspace *work)
{
    haul_cell cells[MOST_VALUES];
    arrow_conversion conversion;
    size_t done;

    if (!arrow_find_conversion(&conversion, field, column, skips_rows))
        return;
    done = conversion.convert(&conversion, field, 0, field->length, cells, work);
    FUZZ_CHECK(done == field->length || work->problem != NULL);
    for (size_t i = 0; conversion.form != HAUL_FORM_WORD && i < done; i++)
        if (cells[i].state == HAUL_CELL_VALUE)
            free(fuzz_padded(cells[i].data, cells[i].length, 0));
    haul_arena_reset(work->arena);
}

static void
convert_fields(const arrow_field *fields, size_t count)
{
    haul_arena arena;
    arrow_workspace work = {.arena = &arena};

    for (size_t i = 0; i < count; i++)
        if (fields[i].length > MOST_VALUES)
            return;
    haul_arena_init(&arena);
    work.c_locale = newlocale(LC_ALL_MASK, "C", (locale_t) 0);
    for (const arrow_field *field = fields; field < fields + count; field = arrow_sibling(field))
    {
        for (uint32_t width = 2; width <= 4; width += 2)
            convert_field(field, &(haul_column){.typmod = -1, .vector_width = width}, false, &work);

        /* A format sees no type past HAUL_TYPE_ARRAY; see haul_public_type(). */
        for (haul_type type = HAUL_TYPE_OTHER; type < HAUL_TYPE_ARRAY; type++)
            for (int way = 0; way < (type == HAUL_TYPE_NUMERIC ? 4 : 2); way++)
            {
                int32_t typmod = way & 2 ? NUMERIC_9_2 : -1;

                convert_field(field, &(haul_column){.type = type, .typmod = typmod}, way & 1,
                              &work);
                convert_field(field, &(haul_column){.type = HAUL_TYPE_ARRAY, type, typmod}, way & 1,
                              &work);
            }
    }
    freelocale(work.c_locale);
    free(work.text.data);
    free(work.elements.data);
    haul_arena_free(&arena);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length = fuzz_take(&data, &size);
    size_t count;
    arrow_field *fields;
    char *batch;

    if (length > size || (fields = arrow_read_schema((const char *) data, length, &count)) == NULL)
        return 0;
    batch = fuzz_padded((const char *) data + length, size - length, 0);
    if (arrow_read_batch(batch, size - length, fields, count, true) > 0)
        convert_fields(fields, count);
    free(batch);
    free(fields);
    return 0;
}
