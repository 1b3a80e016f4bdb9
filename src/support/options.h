/*
 * options.h: reads the values of a format's options.  The callers report the errors.
 */
#ifndef HAUL_SUPPORT_OPTIONS_H
#define HAUL_SUPPORT_OPTIONS_H

#include "support/ascii.h"

/*
 * Returns the index of the option's value in `choices`, a list that ends with NULL.  Returns 0 if
 * the option is absent, so the default must come first, and -1 if the value is not in the list.
 */
static inline int
haul_option_choice(const haul_setup *setup, const char *name, const char *const *choices,
                   bool any_case)
{
    const char *value = haul_option_value(setup, name, "");

    if (haul_find_option(setup, name) == NULL)
        return 0;
    for (int i = 0; choices[i] != NULL; i++)
        if (any_case ? haul_equals_any_case(value, strlen(value), choices[i])
                     : strcmp(value, choices[i]) == 0)
            return i;
    return -1;
}

/* The value of a text of digits, if that is from 1 to `most`; otherwise 0. */
static inline int64_t
haul_parse_count(const char *text, int32_t most)
{
    int64_t count = 0;

    for (; *text >= '0' && *text <= '9' && count <= most; text++)
        count = count * 10 + (*text - '0');
    return *text == '\0' && count <= most ? count : 0;
}

#endif
