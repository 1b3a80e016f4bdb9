/*
 * range.h: leads to the converters of ranges, which the table of types cannot name because they use
 * it.
 */
#ifndef HAUL_RANGE_H
#define HAUL_RANGE_H

#include "core/value/convert.h"

extern const haul_converters haul_range_converters;

/* The converters of any type but an array. */
haul_inline const haul_converters *
haul_converters_of(const haul_type_entry *type)
{
    return (type->categories & HAUL_CATEGORY_RANGE) != 0 ? &haul_range_converters
                                                         : type->converters;
}

#endif
