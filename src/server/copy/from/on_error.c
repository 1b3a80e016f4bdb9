/*
 * on_error.c: the notices and the error of ON_ERROR, worded as CopyFromTextLikeOneRow() words them.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "server/copy/from/on_error.h"

#define CAUSE " due to data type incompatibility at line " HAUL_UNSIGNED_FORMAT " for column \"%s\""
#define SKIPPING "skipping row" CAUSE
#define NULLING "setting to null" CAUSE

/* For a plug-in, the notice does not quote the value. */
void
haul_report_bad_value(haul_server_parser *parser)
{
    haul_copy_position *position = &parser->position;
    bool sets_null = parser->on_error.sets_null;
    uint64 line = position->row.line;

    if (!parser->on_error.names_rows)
        return;
    position->row.line_unknown = true;
    if (!parser->statement->builtin)
        ereport(NOTICE,
                errmsg(sets_null ? NULLING : SKIPPING, HAUL_UNSIGNED(line), position->column));
    else if (position->value != NULL)
        ereport(NOTICE,
                errmsg(sets_null ? NULLING ": \"%s\"" : SKIPPING ": \"%s\"", HAUL_UNSIGNED(line),
                       position->column, CopyLimitPrintoutLength(position->value)));
    else if (!sets_null)
        ereport(NOTICE, errmsg(SKIPPING ": null input", HAUL_UNSIGNED(line), position->column));
    position->row.line_unknown = false;
}

/* A domain's input function, which is not strict, checks a NULL against the constraints. */
void
haul_set_bad_value_null(haul_server_parser *parser, Form_pg_attribute attribute,
                        NullableDatum *value)
{
    int number = attribute->attnum - 1;
    Oid type = attribute->atttypid;

    if (!parser->input_functions[number].fn_strict && get_typtype(type) == TYPTYPE_DOMAIN &&
        !haul_call_input(&parser->input_functions[number], NULL, parser->io_parameters[number],
                         attribute->atttypmod, parser->soft_errors, &value->value))
        ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                errmsg("domain %s does not allow null values", format_type_be(type)),
                errdetail("ON_ERROR SET_NULL cannot be applied because column \"%s\" (domain %s) "
                          "does not accept null values.",
                          NameStr(attribute->attname), format_type_be(type)),
                errdatatype(type));
    *value = (NullableDatum){.isnull = true};
    haul_report_bad_value(parser);
}
