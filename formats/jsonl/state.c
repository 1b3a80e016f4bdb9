/*
 * state.c: makes the state that the reader and the writer both use: the options and the columns.
 */
#include "jsonl.h"

#include "support/options.h"

#include <stdlib.h>

/* How a type's values appear in JSON. */
static jsonl_kind
kind_of(haul_type type)
{
    switch (type)
    {
        case HAUL_TYPE_INT2:
        case HAUL_TYPE_INT4:
        case HAUL_TYPE_INT8:
        case HAUL_TYPE_FLOAT4:
        case HAUL_TYPE_FLOAT8:
        case HAUL_TYPE_NUMERIC:
            return JSONL_NUMBER;
        case HAUL_TYPE_BOOL:
            return JSONL_BOOL;
        case HAUL_TYPE_JSON:
        case HAUL_TYPE_JSONB:
            return JSONL_JSON;
        case HAUL_TYPE_ARRAY:
            return JSONL_ARRAY;
        default:
            return JSONL_STRING;
    }
}

bool
jsonl_whole_line_option(const haul_setup *setup, bool *on, haul_error *error)
{
    static const char *const words[] = {"false", "true", "off", "on", "0", "1", NULL};
    int word = haul_option_choice(setup, "whole_line", words, true);

    *on = word % 2 == 1;
    return word >= 0 ||
           setup->host->fail(error, HAUL_ERROR_OPTION, "whole_line requires a Boolean value");
}

/*
 * Fills in the state's columns, with their keys written out.  Returns false when memory runs out.
 */
static bool
prepare_columns(jsonl *self, const haul_setup *setup)
{
    size_t size = HAUL_PADDING;
    char *to;

    for (size_t i = 0; i < setup->column_count; i++)
        size += strlen(setup->columns[i].name) * HAUL_JSON_LONGEST_ESCAPE + sizeof("\"\":");
    to = self->keys = calloc(1, size);
    for (size_t i = 0; to != NULL && i < setup->column_count; i++)
    {
        const haul_column *given = &setup->columns[i];
        jsonl_column *column = &self->columns[i];

        column->name = given->name;
        column->name_length = strlen(given->name);
        column->kind = kind_of(given->type);
        column->element_kind = kind_of(given->element_type);
        column->is_integer = given->type == HAUL_TYPE_INT2 || given->type == HAUL_TYPE_INT4 ||
                             given->type == HAUL_TYPE_INT8;
        column->plain = given->plain;
        column->splits_at_commas = given->element_type != HAUL_TYPE_OTHER;
        column->key = to;
        to = haul_json_quote(to, column->name, column->name_length, true);
        *to++ = ':';
        column->key_length = (size_t) (to - column->key);
    }
    return to != NULL;
}

jsonl *
jsonl_open(const haul_setup *setup, haul_error *error)
{
    bool whole_line;
    jsonl *self;

    if (!jsonl_whole_line_option(setup, &whole_line, error))
        return NULL;
    if (whole_line && setup->column_count != 1)
    {
        setup->host->fail(error, HAUL_ERROR_OPTION,
                          "option \"whole_line\" needs a COPY of exactly one column");
        return NULL;
    }
    self = calloc(1, sizeof(jsonl) + setup->column_count * sizeof(jsonl_column));
    if (self == NULL || !prepare_columns(self, setup))
    {
        haul_out_of_memory(setup->host, error);
        jsonl_close(self);
        return NULL;
    }
    self->host = setup->host;
    self->whole_line = whole_line;
    self->column_count = setup->column_count;
    return self;
}

void
jsonl_close(void *state)
{
    jsonl *self = state;

    if (self == NULL)
        return;
    free(self->keys);
    free(self->slots);
    free(self);
}
