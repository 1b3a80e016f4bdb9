/*
 * commas.c: decides, for a new table, whether a field's commas belong to numbers or to lists.
 *
 * 3,12 may be a price or two tags, and 101,102 may be two rooms.  Such a field is numeric if the
 * file shows that its commas are in numbers, numeric with a warning if it only suggests so, and
 * otherwise text.
 */
#include "cli/detect/steps.h"

/* Whether all of a field's values are numbers, and there are some. */
static bool
holds_numbers(const haul_field_stats *stats)
{
    return stats->type != HAUL_INFERRED_NONE && stats->type <= HAUL_INFERRED_NUMERIC;
}

/* Whether some field of numbers has shown all of this evidence. */
static bool
some_field_has(const haul_detector *detector, unsigned evidence)
{
    for (size_t field = 0; field < detector->profile->field_count; field++)
        if (holds_numbers(&detector->stats[field]) &&
            haul_stats_show(&detector->stats[field], evidence))
            return true;
    return false;
}

/* Whether every value has a comma, and they all have one decimal or all have more. */
static bool
has_even_decimals(const haul_field_stats *stats)
{
    return !haul_stats_show(stats, HAUL_SHOWS(UNMARKED)) &&
           haul_stats_show(stats, HAUL_SHOWS(ONE_DECIMAL)) !=
               haul_stats_show(stats, HAUL_SHOWS(MORE_DECIMALS));
}

void
haul_judge_commas(haul_detector *detector, const bool *chosen)
{
    const haul_file_profile *profile = detector->profile;
    bool points = some_field_has(detector, HAUL_SHOWS(POINT) | HAUL_SHOWS(FRACTION));
    bool proven = some_field_has(detector, HAUL_SHOWS(NO_LIST));
    char delimiter = profile->dialect.delimiter;

    for (size_t field = 0; field < profile->field_count && profile->options->decimal == '\0';
         field++)
    {
        haul_field_stats *stats = &detector->stats[field];
        bool decimal = haul_stats_show(stats, HAUL_SHOWS(COMMA));
        int column = profile->column_of[field];
        bool likely;

        if (column == HAUL_NO_COLUMN || chosen[column] || !holds_numbers(stats) ||
            !haul_stats_show(stats, HAUL_SHOWS(LIST)) ||
            haul_stats_show(stats, HAUL_SHOWS(NO_LIST)))
            continue;

        /* Semicolons are what spreadsheets write where the comma is the decimal mark. */
        if (!points && ((delimiter == ';' && !haul_stats_show(stats, HAUL_SHOWS(POINT))) ||
                        (decimal && proven)))
            continue;

        /* Any other field is marked as a guessed number, or is kept as text. */
        likely = decimal ? !points && (delimiter != ',' || has_even_decimals(stats) ||
                                       haul_stats_show(stats, HAUL_SHOWS(HARDLY_LIST)))
                         : proven || haul_stats_show(stats, HAUL_SHOWS(HARDLY_LIST));
        stats->evidence |= likely ? HAUL_SHOWS(GUESSED_NUMBER) : HAUL_SHOWS(KEPT_AS_LIST);
        stats->first_with[HAUL_EVIDENCE_KEPT_AS_LIST] = stats->first_with[HAUL_EVIDENCE_LIST];
    }
}
