/*
 * state.c: makes the state that the reader and the writer both use: the options and the columns.
 */
#include "jsonl.h"

#include "support/options.h"

#include <stdlib.h>

/* How each type's values appear in JSON; a type that is not listed is a string. */
static const jsonl_kind kinds[HAUL_TYPE_LIMIT] = {
    [HAUL_TYPE_INT2] = JSONL_NUMBER,   [HAUL_TYPE_INT4] = JSONL_NUMBER,
    [HAUL_TYPE_INT8] = JSONL_NUMBER,   [HAUL_TYPE_FLOAT4] = JSONL_NUMBER,
    [HAUL_TYPE_FLOAT8] = JSONL_NUMBER, [HAUL_TYPE_NUMERIC] = JSONL_NUMBER,
    [HAUL_TYPE_BOOL] = JSONL_BOOL,     [HAUL_TYPE_JSON] = JSONL_JSON,
    [HAUL_TYPE_JSONB] = JSONL_JSON,    [HAUL_TYPE_ARRAY] = JSONL_ARRAY,
};

bool
jsonl_whole_line_option(const haul_setup *setup, bool *on, haul_error *error)
{
    static const char *const spellings[] = {"false", "true", "off", "on", "0", "1", NULL};
    int choice = haul_option_choice(setup, "whole_line", spellings, /* any_case = */ true);

    *on = choice % 2 == 1;
    return choice >= 0 ||
           setup->host->fail(error, HAUL_ERROR_OPTION, "whole_line requires a Boolean value");
}

/* Fills in the state's columns and their slots, and writes their keys out from `to` on. */
static void
prepare_columns(jsonl *self, const haul_setup *setup, char *to)
{
    /* Backwards, so that of two columns with one name the first gets the slot. */
    for (size_t i = setup->column_count; i-- > 0;)
    {
        const haul_column *given = &setup->columns[i];
        jsonl_column *column = &self->columns[i];

        column->name = given->name;
        column->name_length = strlen(given->name);
        column->kind = kinds[given->type];
        column->element_kind = kinds[given->element_type];
        column->is_integer = given->type == HAUL_TYPE_INT2 || given->type == HAUL_TYPE_INT4 ||
                             given->type == HAUL_TYPE_INT8;
        column->plain = given->plain;
        column->splits_at_commas = given->element_type != HAUL_TYPE_OTHER;
        column->key = to;
        to = haul_json_quote(to, column->name, column->name_length, /* short_forms = */ true);
        *to++ = ':';
        column->key_length = (size_t) (to - column->key);
        *jsonl_find_slot(self, column->name, column->name_length) = (uint32_t) i + 1;
    }
}

jsonl *
jsonl_open(const haul_setup *setup, haul_error *error)
{
    size_t count = setup->column_count;
    size_t slots = 4;
    size_t key_bytes = HAUL_PADDING;
    bool whole_line;
    jsonl *self;

    if (!jsonl_whole_line_option(setup, &whole_line, error))
        return NULL;
    if (whole_line && count != 1)
    {
        setup->host->fail(error, HAUL_ERROR_OPTION,
                          "option \"whole_line\" needs a COPY of exactly one column");
        return NULL;
    }
    while (slots < 2 * count)
        slots *= 2;
    for (size_t i = 0; i < count; i++)
        key_bytes += strlen(setup->columns[i].name) * HAUL_JSON_LONGEST_ESCAPE + sizeof("\"\":");
    self = calloc(1, sizeof(jsonl) + count * sizeof(jsonl_column) + slots * sizeof(uint32_t) +
                         key_bytes);
    if (self == NULL)
    {
        haul_out_of_memory(setup->host, error);
        return NULL;
    }
    self->host = setup->host;
    self->whole_line = whole_line;
    self->column_count = count;
    self->slots = (uint32_t *) &self->columns[count];
    self->slot_mask = slots - 1;
    prepare_columns(self, setup, (char *) &self->slots[slots]);
    return self;
}
