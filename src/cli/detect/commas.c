/*
 * commas.c: decides, for a new table, whether a field's commas belong to numbers or to lists.
 *
 * 3,12 may be a price or two tags, and 101,102 may be two rooms.  Such a field is numeric if the
 * file shows that its commas are in numbers, numeric with a warning if it only suggests so, and
 * otherwise text.
 */
#include "cli/detect/findings.h"

static bool
holds_numbers(const haul_tally *tally)
{
    return tally->kind != HAUL_KIND_NONE && tally->kind <= HAUL_KIND_NUMERIC;
}

static bool
has(const haul_tally *tally, unsigned signs)
{
    return (tally->signs & signs) == signs;
}

/* Whether some field of numbers has all of these signs. */
static bool
some_field_has(const haul_findings *found, unsigned signs)
{
    for (size_t field = 0; field < found->field_count; field++)
        if (holds_numbers(&found->tallies[field]) && has(&found->tallies[field], signs))
            return true;
    return false;
}

/* Whether every value has a comma, and they all have one decimal or all have more. */
static bool
has_even_decimals(const haul_tally *tally)
{
    return !has(tally, HAUL_SIGN(UNMARKED)) &&
           has(tally, HAUL_SIGN(ONE_DECIMAL)) != has(tally, HAUL_SIGN(MORE_DECIMALS));
}

void
haul_judge_commas(haul_findings *found, const bool *chosen)
{
    bool points = some_field_has(found, HAUL_SIGN(POINT) | HAUL_SIGN(FRACTION));
    bool proven = some_field_has(found, HAUL_SIGN(NO_LIST));
    char delimiter = found->dialect.delimiter;

    for (size_t field = 0; field < found->field_count && found->options->decimal == '\0'; field++)
    {
        haul_tally *tally = &found->tallies[field];
        bool decimal = has(tally, HAUL_SIGN(COMMA));
        int column = found->input.column_of[field];
        bool likely;

        if (column == HAUL_NO_COLUMN || chosen[column] || !holds_numbers(tally) ||
            !has(tally, HAUL_SIGN(LIST)) || has(tally, HAUL_SIGN(NO_LIST)))
            continue;

        /* Semicolons are what spreadsheets write where the comma is the decimal mark. */
        if (!points && ((delimiter == ';' && !has(tally, HAUL_SIGN(POINT))) || (decimal && proven)))
            continue;
        likely = decimal ? !points && (delimiter != ',' || has_even_decimals(tally) ||
                                       has(tally, HAUL_SIGN(HARDLY_LIST)))
                         : proven || has(tally, HAUL_SIGN(HARDLY_LIST));
        tally->signs |= likely ? HAUL_SIGN(GUESSED_NUMBER) : HAUL_SIGN(KEPT_AS_LIST);
        tally->first_with[HAUL_SIGN_KEPT_AS_LIST] = tally->first_with[HAUL_SIGN_LIST];
    }
}
