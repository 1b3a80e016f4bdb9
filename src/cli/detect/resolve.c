/*
 * resolve.c: chooses each field's date order and decimal mark from the evidence of its values.
 *
 * A date order follows from the field alone. A decimal mark may also follow from the file's other
 * numbers, or from its being a file that COPY could have written.
 */
#include "cli/detect/steps.h"

#include <inttypes.h>

#define ORDERS (HAUL_SHOWS(DMY) | HAUL_SHOWS(MDY))
#define MARKS (HAUL_SHOWS(POINT) | HAUL_SHOWS(COMMA))
#define EITHER_MARK (HAUL_SHOWS(EITHER_POINT) | HAUL_SHOWS(EITHER_COMMA))

/* Which of `a` and `b` a field has shown first; `b` if it has shown neither. */
static haul_evidence
earlier(const haul_field_stats *stats, haul_evidence a, haul_evidence b)
{
    uint64_t first = stats->first_with[a].line;
    uint64_t second = stats->first_with[b].line;

    return first != 0 && (second == 0 || first < second) ? a : b;
}

/*
 * The decimal mark that --decimal gives, or that the field shows first, or else that all other
 * numbers agree on; or 0.
 */
static char
mark_shown(const haul_detector *detector, size_t field)
{
    const haul_file_profile *profile = detector->profile;
    const haul_field_stats *stats = &detector->stats[field];
    unsigned evidence = 0;

    if (profile->options->decimal != '\0')
        return profile->options->decimal;

    /* In a column of whole numbers, a value with a fraction is just a bad one. */
    if (profile->rules[field].role == HAUL_ROLE_INTEGER &&
        (stats->evidence & MARKS) == HAUL_SHOWS(COMMA) &&
        (stats->evidence & HAUL_SHOWS(FRACTION)) != 0 && (stats->evidence & EITHER_MARK) == 0)
        return '\0';
    if ((stats->evidence & MARKS) != 0)
        return earlier(stats, HAUL_EVIDENCE_POINT, HAUL_EVIDENCE_COMMA) == HAUL_EVIDENCE_POINT
                   ? '.'
                   : ',';
    for (size_t other = 0; other < profile->field_count; other++)
        if (profile->rules[other].role == HAUL_ROLE_DECIMAL)
            evidence |= detector->stats[other].evidence & MARKS;
    if (evidence == HAUL_SHOWS(POINT) || evidence == HAUL_SHOWS(COMMA))
        return evidence == HAUL_SHOWS(POINT) ? '.' : ',';

    /* 1,234 is a whole number in one way only. */
    if (profile->rules[field].role == HAUL_ROLE_INTEGER &&
        (stats->evidence & EITHER_MARK) == HAUL_SHOWS(EITHER_COMMA) &&
        profile->dialect.delimiter != ';')
        return '.';
    return '\0';
}

/*
 * The decimal mark to assume without evidence.  That is 0 in a file of semicolons, which
 * spreadsheets write where the mark is the comma.
 */
static char
usual_mark(const haul_file_profile *profile)
{
    return profile->dialect.delimiter == ';' ? '\0' : '.';
}

bool
haul_in_doubt(const haul_detector *detector, size_t field)
{
    const haul_file_profile *profile = detector->profile;
    unsigned evidence = detector->stats[field].evidence;

    if (profile->rules[field].role == HAUL_ROLE_DATE)
        return (evidence & (ORDERS | HAUL_SHOWS(EITHER_ORDER))) == HAUL_SHOWS(EITHER_ORDER);
    if (!haul_is_number_role(profile->rules[field].role) || (evidence & EITHER_MARK) == 0 ||
        mark_shown(detector, field) != '\0')
        return false;
    return (evidence & HAUL_SHOWS(EITHER_COMMA)) != 0 ||
           (profile->dialect.csv && profile->dialect.delimiter != ',');
}

/* Throws for a field's first value with some evidence: column "name": "value" reason. */
static _Noreturn void
refuse_value(const haul_detector *detector, size_t field, haul_evidence shown, const char *reason,
             const char *hint)
{
    const haul_example *example = &detector->stats[field].first_with[shown];

    haul_refuse_file(detector->profile, example->line, hint, "column \"%s\": \"%s\" %s",
                     detector->profile->columns[field].name, example->value.text, reason);
}

/*
 * Throws for a field that has shown both `a` and `b`, and names the later value.  Callers let the
 * earlier evidence win, unless the field also has values whose meaning depends on the choice.
 */
static _Noreturn void
refuse_conflict(haul_detector *detector, size_t field, haul_evidence a, haul_evidence b,
                const char *hint)
{
    haul_evidence first = earlier(&detector->stats[field], a, b);
    const haul_example *example = &detector->stats[field].first_with[first];
    const char *reason =
        haul_arena_format(&detector->profile->arena, "is not written like \"%s\" on line %" PRIu64,
                          example->value.text, example->line);

    refuse_value(detector, field, first == a ? b : a, reason, hint);
}

/*
 * Sets a field's date order, or throws if some date has two readings and the others do not decide.
 */
static void
resolve_date(haul_detector *detector, size_t field)
{
    const haul_file_profile *profile = detector->profile;
    const char *hint = HAUL_ORDER_HINT;
    const haul_field_stats *stats = &detector->stats[field];
    haul_field_rule *rule = &profile->rules[field];
    bool depends = (stats->evidence & HAUL_SHOWS(EITHER_ORDER)) != 0;

    rule->order = profile->options->date_order;
    if (rule->order != HAUL_ORDER_UNKNOWN || profile->options->strict ||
        ((stats->evidence & ORDERS) == 0 && !depends))
        return;
    if ((stats->evidence & ORDERS) == 0)
        refuse_value(detector, field, HAUL_EVIDENCE_EITHER_ORDER,
                     "could have the day or the month first, and no other value settles it", hint);
    if ((stats->evidence & ORDERS) == ORDERS && depends)
        refuse_conflict(detector, field, HAUL_EVIDENCE_DMY, HAUL_EVIDENCE_MDY, hint);
    rule->order = earlier(stats, HAUL_EVIDENCE_DMY, HAUL_EVIDENCE_MDY) == HAUL_EVIDENCE_DMY
                      ? HAUL_ORDER_DMY
                      : HAUL_ORDER_MDY;
}

/* Sets a field's decimal mark, or throws if a value such as 1,234 is left with two meanings. */
static void
resolve_number(haul_detector *detector, size_t field)
{
    haul_file_profile *profile = detector->profile;
    const char *hint = HAUL_DECIMAL_HINT;
    haul_field_stats *stats = &detector->stats[field];
    haul_field_rule *rule = &profile->rules[field];

    if ((stats->evidence & HAUL_SHOWS(GUESSED_NUMBER)) != 0)
        haul_guess(profile, "Pass --decimal if it is a number, or --type to keep it as text.",
                   "column \"%s\": \"%s\" on line %" PRIu64
                   " is taken for a number, but could be a list",
                   profile->columns[field].name, stats->first_with[HAUL_EVIDENCE_LIST].value.text,
                   stats->first_with[HAUL_EVIDENCE_LIST].line);
    stats->evidence &= ~HAUL_SHOWS(GUESSED_NUMBER); /* a new table's files are resolved twice */
    rule->mark = mark_shown(detector, field);
    rule->mark_is_sure = rule->mark != '\0';
    if (!rule->mark_is_sure)
        rule->mark = usual_mark(profile);
    if (profile->options->decimal != '\0' || profile->options->strict ||
        (stats->evidence & EITHER_MARK) == 0)
        return;
    if ((stats->evidence & MARKS) == MARKS &&
        (rule->mark == ',' || profile->dialect.delimiter != ','))
        refuse_conflict(detector, field, HAUL_EVIDENCE_POINT, HAUL_EVIDENCE_COMMA, hint);

    /* Where points are usual, a comma in another field is too little to make 1.234 a thousand. */
    if (rule->mark == ',' && usual_mark(profile) == '.' && (stats->evidence & MARKS) == 0 &&
        (stats->evidence & HAUL_SHOWS(EITHER_POINT)) != 0)
        rule->mark_is_sure = false;
    if (rule->mark_is_sure ||
        (rule->mark == '.' && (stats->evidence & HAUL_SHOWS(EITHER_COMMA)) == 0))
        return;
    refuse_value(detector, field,
                 rule->mark == '.'
                     ? HAUL_EVIDENCE_EITHER_COMMA
                     : earlier(stats, HAUL_EVIDENCE_EITHER_POINT, HAUL_EVIDENCE_EITHER_COMMA),
                 HAUL_EITHER_MARK ", and no other value settles it", hint);
}

void
haul_resolve(haul_detector *detector)
{
    const haul_file_profile *profile = detector->profile;

    for (size_t field = 0; field < profile->field_count; field++)
    {
        if (haul_recall_rule(detector, field))
            continue;
        if (profile->rules[field].role == HAUL_ROLE_DATE)
            resolve_date(detector, field);
        else if (haul_is_number_role(profile->rules[field].role))
            resolve_number(detector, field);
    }
}
