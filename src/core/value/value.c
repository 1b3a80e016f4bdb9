/*
 * value.c: leads from a column's codec to its converter.
 */
#include "core/value/range.h"

extern const haul_converters haul_array_converters;

/* A column's converters.  Those of arrays are not in the table, because they use the table. */
static const haul_converters *
converters_of(const haul_codec *codec)
{
    if (codec->verified != NULL && !atomic_load(codec->verified))
        return haul_type_entry_of(HAUL_TYPE_OTHER)->converters;
    return codec->type == HAUL_TYPE_ARRAY ? &haul_array_converters
                                          : haul_converters_of(haul_type_entry_of(codec->type));
}

size_t
haul_value_parse(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    return haul_convert_with(converters_of(codec), *codec, form, cells, count, arena,
                             HAUL_CELL_VALUE);
}

size_t
haul_value_print(const haul_codec *codec, haul_form form, haul_cell *cells, size_t count,
                 haul_arena *arena)
{
    return haul_convert_with(converters_of(codec), *codec, form, cells, count, arena,
                             HAUL_CELL_STORED);
}
