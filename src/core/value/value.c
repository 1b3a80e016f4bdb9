/*
 * value.c: leads from a column's codec to its converter.
 */
#include "core/value/convert.h"

extern const haul_type_info haul_array_info;

/* The converters of any type.  Those of arrays are not in the table, because they use the table. */
static const haul_type_info *
converters_of(const haul_codec *codec)
{
    return codec->type == HAUL_TYPE_ARRAY ? &haul_array_info : haul_type_info_of(codec->type);
}

size_t
haul_value_parse(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    return haul_parse_with(converters_of(codec), codec, form, cells, count, arena);
}

size_t
haul_value_print(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    return haul_print_with(converters_of(codec), codec, form, cells, count, arena);
}
