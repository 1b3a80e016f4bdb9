/*
 * json.h: how the server turns a type's values into JSON, for the JSON format of COPY TO.  Before
 * PostgreSQL 19 there is no such format, and nothing here is called.
 */
#ifndef HAUL_SERVER_COMPAT_JSON_H
#define HAUL_SERVER_COMPAT_JSON_H

#include "utils/builtins.h"
#include "utils/jsonfuncs.h"

#include "pg_haul/format.h"

/* What json_categorize_type() says of a type. */
typedef struct haul_json_rule
{
    haul_type type; /* as which haul_json_format is to write its values */
    bool is_built;  /* the JSON is not made from the value's text, so only the server can make it */
    int category;
    Oid function;
} haul_json_rule;

static inline haul_json_rule
haul_json_rule_for(Oid type)
{
    haul_json_rule rule = {.type = HAUL_TYPE_TEXT};

#if PG_VERSION_NUM >= 190000
    static const haul_type types[] = {[JSONTYPE_BOOL] = HAUL_TYPE_BOOL,
                                      [JSONTYPE_NUMERIC] = HAUL_TYPE_NUMERIC,
                                      [JSONTYPE_DATE] = HAUL_TYPE_DATE,
                                      [JSONTYPE_TIMESTAMP] = HAUL_TYPE_TIMESTAMP,
                                      [JSONTYPE_TIMESTAMPTZ] = HAUL_TYPE_TIMESTAMPTZ,
                                      [JSONTYPE_JSON] = HAUL_TYPE_JSON,
                                      [JSONTYPE_OTHER] = HAUL_TYPE_TEXT};
    JsonTypeCategory category;

    json_categorize_type(type, /* is_jsonb = */ false, &category, &rule.function);
    rule.category = (int) category;
    rule.is_built = category >= lengthof(types) || types[category] == HAUL_TYPE_OTHER;
    rule.type = rule.is_built ? HAUL_TYPE_JSON : types[category];
#endif
    return rule;
}

/* Returns the JSON for a value that is not NULL, in the current memory context. */
static inline text *
haul_datum_to_json(Datum value, const haul_json_rule *rule)
{
#if PG_VERSION_NUM >= 190000
    return DatumGetTextPP(datum_to_json(value, (JsonTypeCategory) rule->category, rule->function));
#else
    elog(ERROR, "this server's COPY has no JSON format");
#endif
}

#endif
