/*
 * json.h: writes one JSON object, on one line.  Inside an array, pass NULL for the key.
 */
#ifndef HAUL_COMMON_JSON_H
#define HAUL_COMMON_JSON_H

#include "cli/common/message.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct haul_json
{
    FILE *to;
    bool needs_comma; /* before the next member or element */
} haul_json;

/* Begins the outermost object. */
haul_json haul_json_begin(FILE *to);

/* Ends the object with the key that every summary and failure has: "warnings". */
void haul_json_end(haul_json *json);

/* These begin and end an inner object or array: bracket is '{' or '[', and then '}' or ']'. */
void haul_json_open(haul_json *json, const char *key, char bracket);
void haul_json_close(haul_json *json, char bracket);

/* Writes a string.  NULL is null, and a byte that is not UTF-8 becomes U+FFFD. */
void haul_json_string(haul_json *json, const char *key, const char *value);

/* Writes a value as printf() formats it, which must give valid JSON. */
void haul_json_value(haul_json *json, const char *key, const char *format, ...) haul_printf(3);

#define haul_json_integer(json, key, value)                                                        \
    haul_json_value(json, key, "%" PRId64, (int64_t) (value))
#define haul_json_real(json, key, value) haul_json_value(json, key, "%.3f", value)
#define haul_json_bool(json, key, value) haul_json_value(json, key, (value) ? "true" : "false")

#endif
