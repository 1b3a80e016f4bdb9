/*
 * resolve.c: chooses each field's date order and decimal mark from what the survey has seen.
 *
 * A date order follows from the field alone.  A decimal mark may also follow from the file's other
 * numbers, or from its being a file that COPY could have written.
 */
#include "cli/detect/recall.h"

#include <inttypes.h>

#define ORDERS (HAUL_SIGN(DMY) | HAUL_SIGN(MDY))
#define MARKS (HAUL_SIGN(POINT) | HAUL_SIGN(COMMA))
#define EITHER_MARK (HAUL_SIGN(EITHER_POINT) | HAUL_SIGN(EITHER_COMMA))

static bool
is_number(const haul_findings *found, size_t field)
{
    return found->rules[field].role == HAUL_ROLE_INTEGER ||
           found->rules[field].role == HAUL_ROLE_DECIMAL;
}

static const haul_witness *
earlier(const haul_tally *tally, haul_sign a, haul_sign b)
{
    const haul_witness *first = &tally->first_with[a];
    const haul_witness *second = &tally->first_with[b];

    return first->line != 0 && (second->line == 0 || first->line < second->line) ? first : second;
}

/* The mark that the field shows first, or else that all other numbers agree on; or 0. */
static char
mark_shown(const haul_findings *found, size_t field)
{
    const haul_tally *tally = &found->tallies[field];
    unsigned signs = 0;

    if (found->options->decimal != '\0')
        return found->options->decimal;

    /* In a column of whole numbers, a value with a fraction is just a bad one. */
    if (found->rules[field].role == HAUL_ROLE_INTEGER &&
        (tally->signs & MARKS) == HAUL_SIGN(COMMA) && (tally->signs & HAUL_SIGN(FRACTION)) != 0 &&
        (tally->signs & EITHER_MARK) == 0)
        return '\0';
    if ((tally->signs & MARKS) != 0)
        return earlier(tally, HAUL_SIGN_POINT, HAUL_SIGN_COMMA) ==
                       &tally->first_with[HAUL_SIGN_POINT]
                   ? '.'
                   : ',';
    for (size_t other = 0; other < found->field_count; other++)
        if (found->rules[other].role == HAUL_ROLE_DECIMAL)
            signs |= found->tallies[other].signs & MARKS;
    if (signs == HAUL_SIGN(POINT) || signs == HAUL_SIGN(COMMA))
        return signs == HAUL_SIGN(POINT) ? '.' : ',';

    /* 1,234 is a whole number in one way only. */
    if (found->rules[field].role == HAUL_ROLE_INTEGER &&
        (tally->signs & EITHER_MARK) == HAUL_SIGN(EITHER_COMMA) && found->dialect.delimiter != ';')
        return '.';
    return '\0';
}

/* Semicolons are what spreadsheets write where the comma is the decimal mark. */
static char
usual_mark(const haul_findings *found)
{
    return found->dialect.delimiter == ';' ? '\0' : '.';
}

bool
haul_in_doubt(const haul_findings *found, size_t field)
{
    unsigned signs = found->tallies[field].signs;

    if (found->rules[field].role == HAUL_ROLE_DATE)
        return (signs & (ORDERS | HAUL_SIGN(EITHER_ORDER))) == HAUL_SIGN(EITHER_ORDER);
    if (!is_number(found, field) || (signs & EITHER_MARK) == 0 || mark_shown(found, field) != '\0')
        return false;
    return (signs & HAUL_SIGN(EITHER_COMMA)) != 0 ||
           (found->dialect.csv && found->dialect.delimiter != ',');
}

static bool
refuse(const haul_findings *found, size_t field, const haul_witness *witness, const char *fault,
       const char *hint, haul_problem *problem)
{
    haul_refuse(problem, HAUL_ERROR_DATA, witness->line, "column \"%s\": \"%s\" %s",
                found->input.setup.columns[field].name, witness->value.text, fault);
    return haul_advise(problem, "%s", hint);
}

/* With values of both kinds in a field, the first ones win unless a third kind depends on that. */
static bool
refuse_conflict(haul_findings *found, size_t field, haul_sign a, haul_sign b, const char *hint,
                haul_problem *problem)
{
    const haul_tally *tally = &found->tallies[field];
    const haul_witness *first = earlier(tally, a, b);
    const haul_witness *second = &tally->first_with[first == &tally->first_with[a] ? b : a];

    return refuse(found, field, second,
                  haul_pool_format(&found->pool, "is not written like \"%s\" on line %" PRIu64,
                                   first->value.text, first->line),
                  hint, problem);
}

static bool
settle_date(haul_findings *found, size_t field, haul_problem *problem)
{
    const char *hint = HAUL_ORDER_HINT;
    const haul_tally *tally = &found->tallies[field];
    haul_rule *rule = &found->rules[field];
    bool depends = (tally->signs & HAUL_SIGN(EITHER_ORDER)) != 0;

    rule->order = found->options->date_order;
    if (rule->order != HAUL_ORDER_UNKNOWN || found->options->strict)
        return true;
    if ((tally->signs & ORDERS) == 0)
        return !depends ||
               refuse(found, field, &tally->first_with[HAUL_SIGN_EITHER_ORDER],
                      "could have the day or the month first, and no other value settles it", hint,
                      problem);
    if ((tally->signs & ORDERS) == ORDERS && depends)
        return refuse_conflict(found, field, HAUL_SIGN_DMY, HAUL_SIGN_MDY, hint, problem);
    rule->order = earlier(tally, HAUL_SIGN_DMY, HAUL_SIGN_MDY) == &tally->first_with[HAUL_SIGN_DMY]
                      ? HAUL_ORDER_DMY
                      : HAUL_ORDER_MDY;
    return true;
}

static bool
settle_number(haul_findings *found, size_t field, haul_problem *problem)
{
    const char *hint = HAUL_DECIMAL_HINT;
    haul_tally *tally = &found->tallies[field];
    haul_rule *rule = &found->rules[field];

    if ((tally->signs & HAUL_SIGN(GUESSED_NUMBER)) != 0)
        haul_guess(
            found, "Pass --decimal if it is a number, or --type to keep it as text.",
            "column \"%s\": \"%s\" on line %" PRIu64 " is taken for a number, but could be a list",
            found->input.setup.columns[field].name, tally->first_with[HAUL_SIGN_LIST].value.text,
            tally->first_with[HAUL_SIGN_LIST].line);
    tally->signs &= ~HAUL_SIGN(GUESSED_NUMBER); /* a design settles twice */
    rule->mark = mark_shown(found, field);
    rule->settled = rule->mark != '\0';
    if (!rule->settled)
        rule->mark = usual_mark(found);
    if (found->options->decimal != '\0' || found->options->strict ||
        (tally->signs & EITHER_MARK) == 0)
        return true;
    if ((tally->signs & MARKS) == MARKS && (rule->mark == ',' || found->dialect.delimiter != ','))
        return refuse_conflict(found, field, HAUL_SIGN_POINT, HAUL_SIGN_COMMA, hint, problem);

    /* Where points are usual, a comma in another field is too little to make 1.234 a thousand. */
    if (rule->mark == ',' && usual_mark(found) == '.' && (tally->signs & MARKS) == 0 &&
        (tally->signs & HAUL_SIGN(EITHER_POINT)) != 0)
        rule->settled = false;
    if (rule->settled || (rule->mark == '.' && (tally->signs & HAUL_SIGN(EITHER_COMMA)) == 0))
        return true;
    return refuse(found, field,
                  rule->mark == '.'
                      ? &tally->first_with[HAUL_SIGN_EITHER_COMMA]
                      : earlier(tally, HAUL_SIGN_EITHER_POINT, HAUL_SIGN_EITHER_COMMA),
                  HAUL_EITHER_MARK ", and no other value settles it", hint, problem);
}

bool
haul_settle(haul_findings *found, haul_problem *problem)
{
    for (size_t field = 0; field < found->field_count; field++)
    {
        if (haul_recall_rule(found, field))
            continue;
        if (found->rules[field].role == HAUL_ROLE_DATE && !settle_date(found, field, problem))
            return false;
        if (is_number(found, field) && !settle_number(found, field, problem))
            return false;
    }
    return true;
}
