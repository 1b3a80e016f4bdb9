/*
 * json_array.h: the format "json" of a dump: one array, with an object for each row.
 */
#ifndef HAUL_DUMP_JSON_ARRAY_H
#define HAUL_DUMP_JSON_ARRAY_H

#include "core/base.h"

extern const haul_format haul_json_array_format;

#endif
