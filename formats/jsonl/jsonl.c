/*
 * jsonl.c: the JSON Lines plug-in: its entry point, its options, and its view of the columns.
 */
#include "jsonl.h"

#include <stdlib.h>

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

/* ASCII only, whatever the locale.  word is in lower case. */
static bool
spells(const char *value, const char *word)
{
    for (; value != NULL && *word != '\0'; value++, word++)
        if ((*value >= 'A' && *value <= 'Z' ? *value | 0x20 : *value) != *word)
            return false;
    return value != NULL && *value == '\0';
}

bool
jsonl_choice(const haul_setup *setup, const char *name, const char *usual, const char *other,
             bool *is_other, haul_error *error)
{
    const haul_option *option = haul_find_option(setup, name);

    *is_other = option != NULL && spells(option->value, other);
    if (option == NULL || *is_other || spells(option->value, usual))
        return true;
    return setup->host->fail(error, HAUL_ERROR_OPTION, "option \"%s\" must be \"%s\" or \"%s\"",
                             name, usual, other);
}

bool
jsonl_whole_line_option(const haul_setup *setup, bool *on, haul_error *error)
{
    static const char *const words[] = {"false", "true", "off", "on", "0", "1"};
    const haul_option *option = haul_find_option(setup, "whole_line");

    if (option == NULL)
        return true;
    for (size_t i = 0; i < sizeof(words) / sizeof(words[0]); i++)
        if (spells(option->value, words[i]))
        {
            *on = i % 2 == 1;
            return true;
        }
    return setup->host->fail(error, HAUL_ERROR_OPTION, "whole_line requires a Boolean value");
}

static bool
describe_columns(jsonl *self, const haul_setup *setup)
{
    size_t size = HAUL_PADDING;
    char *to;

    for (size_t i = 0; i < setup->column_count; i++)
        size += strlen(setup->columns[i].name) * JSON_LONGEST_ESCAPE + sizeof("\"\":");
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
        to = json_quote(column->name, column->name_length, to);
        *to++ = ':';
        column->key_length = (size_t) (to - column->key);
    }
    return to != NULL;
}

jsonl *
jsonl_open(const haul_setup *setup, haul_error *error)
{
    bool whole_line = false;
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
    if (self == NULL || !describe_columns(self, setup))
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

bool
jsonl_report(const haul_host *host, const json_fault *fault, const char *line, haul_error *error)
{
    if (fault->problem == NULL)
        return haul_out_of_memory(host, error);
    return host->fail(error, HAUL_ERROR_DATA, "invalid JSON at byte %zu of the line: %s",
                      (size_t) (fault->at - line) + 1, fault->problem);
}

const haul_format *
haul_format_entry(void)
{
    static const char *const read_options[] = {"whole_line", "unknown_keys", "missing_keys",
                                               "force_null", NULL};
    static const char *const write_options[] = {"whole_line", NULL};
    static const char *const suffixes[] = {".jsonl", ".ndjson", NULL};
    static const haul_format format = {
        .version = HAUL_FORMAT_VERSION,
        .name = "jsonl",
        .description = "JSON Lines: one object on each line",
        .flags = HAUL_FORMAT_UTF8 | HAUL_FORMAT_BY_NAME,
        .read_options = read_options,
        .write_options = write_options,
        .suffixes = suffixes,
        .reader = &jsonl_reader,
        .writer = &jsonl_writer,
    };

    return &format;
}
