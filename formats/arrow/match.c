/*
 * match.c: finds which of a file's columns belongs to a column of the COPY, by name.
 */
#include "plugin.h"

#include "support/ascii.h"
#include "support/utf8.h"

/* PostgreSQL cuts a name off at this many bytes, or up to three fewer to end on a character. */
#define LONGEST_NAME 63

/*
 * Whether the field's name, taken as an SQL identifier, gives the column's name.  A long name is
 * truncated, as by the server's truncate_identifier().  If `folding` is set, the field's name may
 * also be put in lower case.
 */
static bool
matches_name(const char *field, const char *column, bool folding)
{
    size_t i = 0;

    for (; column[i] != '\0'; i++)
        if (field[i] != column[i] && !(folding && haul_ascii_lower(field[i]) == column[i]))
            return false;
    if (field[i] == '\0')
        return true;
    do
        i++;
    while (haul_utf8_is_continuation(field[i]));
    return i > LONGEST_NAME;
}

/* Whether a field's name matches some column of the COPY without folding. */
static bool
names_a_column(const haul_setup *setup, const char *name)
{
    for (size_t i = 0; i < setup->column_count; i++)
        if (matches_name(name, setup->columns[i].name, /* folding = */ false))
            return true;
    return false;
}

/* A field of exactly the column's name is preferred to one that differs in case. */
bool
arrow_match_field(const arrow_input *input, const haul_setup *setup, const char *name,
                  size_t *found, haul_error *error)
{
    const arrow_field *fields = input->fields;

    *found = NO_FIELD;
    for (int folding = 0; folding < 2 && *found == NO_FIELD; folding++)
        for (size_t i = 0; i < input->field_count; i += 1 + fields[i].type.descendants)
        {
            if (!matches_name(fields[i].name, name, folding) ||
                (folding && names_a_column(setup, fields[i].name)))
                continue;
            if (*found != NO_FIELD)
                return setup->host->fail(error, HAUL_ERROR_DATA,
                                         "the input has more than one column \"%s\"", name);
            *found = i;
        }
    return true;
}
