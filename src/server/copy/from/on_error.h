/*
 * on_error.h: what ON_ERROR does with a value that its type's input function has refused.  For both
 * functions, the parser's position must name that value.
 */
#ifndef HAUL_SERVER_COPY_FROM_ON_ERROR_H
#define HAUL_SERVER_COPY_FROM_ON_ERROR_H

#include "server/copy/from/server_parser.h"

/* Sends the notice that LOG_VERBOSITY verbose asks for, if it does. */
void haul_report_bad_value(haul_server_parser *parser);

/* Makes *value NULL and reports that.  Raises an error if the column's domain refuses NULL. */
void haul_set_bad_value_null(haul_server_parser *parser, Form_pg_attribute attribute,
                             NullableDatum *value);

#endif
