/*
 * types.c: the types of a new table's columns: those that the user chose, and those that follow
 * from all of a column's values.
 */
#include "cli/schema/design.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

/* Passes over a name, quoted or not.  NULL if there is none. */
static const char *
skip_name(const char *at)
{
    const char *start = at;

    if (*at == '"')
    {
        for (at++; *at != '"' || at[1] == '"'; at += *at == '"' ? 2 : 1)
            if (*at == '\0')
                return NULL;
        return at + 1;
    }
    while (isalnum((unsigned char) *at) || *at == '_' || (*at & 0x80) != 0)
        at++;
    return at > start ? at : NULL;
}

/* Passes over a modifier, array bounds, or a later word of a type such as "bit varying". */
static const char *
skip_qualifier(const char *at)
{
    static const char *const words[] = {"precision", "varying", "character", "with",  "without",
                                        "time",      "zone",    "year",      "month", "day",
                                        "hour",      "minute",  "second",    "to",    "array"};
    const char *end;

    if (*at == '.')
        return skip_name(at + 1);
    if (*at == '(' || *at == '[')
    {
        for (end = at + 1; isalnum((unsigned char) *end) || *end == ',' || *end == ' ';)
            end += 1 + (end[1] == '-' && haul_is_digit(end[2]));
        return *end == (*at == '(' ? ')' : ']') ? end + 1 : NULL;
    }
    end = skip_name(at);
    for (size_t i = 0; end != NULL && i < haul_lengthof(words); i++)
        if (strlen(words[i]) == (size_t) (end - at) && !strncasecmp(at, words[i], strlen(words[i])))
            return end;
    return NULL;
}

/* A type cannot be quoted or bound, so this makes sure that the text is nothing else. */
static bool
is_type_name(const char *text)
{
    const char *at = skip_name(text + strspn(text, " "));

    while (at != NULL && *(at += strspn(at, " ")) != '\0')
        at = skip_qualifier(at);
    return at != NULL;
}

bool
haul_apply_types(haul_design *design, haul_problem *problem)
{
    haul_target target = {design->columns, NULL, design->count};
    haul_name_index names = haul_index_target(&design->pool, &target);

    for (size_t i = 0; i < design->options->type_count; i++)
    {
        const char *given = design->options->types[i];
        const char *type = strrchr(given, '=') + 1;
        const char *name = haul_pool_text(&design->pool, given, (size_t) (type - 1 - given));
        int column = haul_look_up(&names, name, true);

        if (column == HAUL_NO_COLUMN)
        {
            haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--type names \"%s\", which is not a column",
                        name);
            return haul_advise(problem, "The columns are: %s.", haul_list_names(&names));
        }
        if (!is_type_name(type))
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                               "--type needs the name of a type, not \"%s\"", type);
        design->columns[column].type_name = type;
        design->chosen[column] = true;
    }
    return true;
}

static bool
has(const haul_tally *tally, unsigned signs)
{
    return (tally->signs & signs) == signs;
}

/* A value that keeps a column from having the type that each of its values would allow; or NULL. */
static const haul_witness *
objection(const haul_tally *tally)
{
    if (has(tally, HAUL_SIGN(POINT) | HAUL_SIGN(COMMA)))
        return &tally->first_with[HAUL_SIGN_COMMA];
    if (has(tally, HAUL_SIGN(KEPT_AS_LIST)))
        return &tally->first_with[HAUL_SIGN_KEPT_AS_LIST];
    if (has(tally, HAUL_SIGN(DMY) | HAUL_SIGN(MDY)))
        return &tally->first_with[HAUL_SIGN_MDY];
    if (has(tally, HAUL_SIGN(ODD_GROUPS)) && !has(tally, HAUL_SIGN(FRACTION)))
        return &tally->first_with[HAUL_SIGN_ODD_GROUPS];
    if (has(tally, HAUL_SIGN(NOT_FINITE)) && !has(tally, HAUL_SIGN(FINITE)))
        return &tally->first_with[HAUL_SIGN_NOT_FINITE];

    /* A lone f or t may stand for anything. */
    if (has(tally, HAUL_SIGN(TRUE_LETTER)) != has(tally, HAUL_SIGN(FALSE_LETTER)))
        return &tally->first_with[has(tally, HAUL_SIGN(TRUE_LETTER)) ? HAUL_SIGN_TRUE_LETTER
                                                                     : HAUL_SIGN_FALSE_LETTER];
    return NULL;
}

static void
tell(haul_design *design, size_t column, haul_kind narrower, const haul_witness *cause)
{
    const char *value = cause->value.text;
    const char *advice = "";

    if (haul_means_missing((haul_cell){.data = value, .length = strlen(value)}))
        advice = "; if that stands for a missing value, name it with --null";
    else if (cause == &design->tallies[column].first_with[HAUL_SIGN_SHORT_YEAR])
        advice = "; if that is a date, pass --date-format";
    else if (cause == &design->tallies[column].first_with[HAUL_SIGN_KEPT_AS_LIST])
        advice = "; if that is a number and not a list, pass --decimal";
    haul_pool_push(&design->pool, &design->notes, &design->note_count,
                   haul_pool_format(
                       &design->pool,
                       "column \"%s\" is %s, not %s, because of \"%s\" on line %" PRIu64 " of %s%s",
                       design->columns[column].name, design->columns[column].type_name,
                       haul_kind_sql(narrower), value, cause->line, cause->file, advice));
}

static void
infer(haul_design *design, size_t column, haul_kind described)
{
    static const haul_type types[] = {[HAUL_KIND_INTEGER] = HAUL_TYPE_INT4,
                                      [HAUL_KIND_BIGINT] = HAUL_TYPE_INT8,
                                      [HAUL_KIND_NUMERIC] = HAUL_TYPE_NUMERIC,
                                      [HAUL_KIND_DATE] = HAUL_TYPE_DATE,
                                      [HAUL_KIND_TIMESTAMP] = HAUL_TYPE_TIMESTAMP,
                                      [HAUL_KIND_TIMESTAMPTZ] = HAUL_TYPE_TIMESTAMPTZ,
                                      [HAUL_KIND_TEXT] = HAUL_TYPE_TEXT};
    const haul_tally *tally = &design->tallies[column];
    haul_kind joined = haul_kind_join(described, tally->kind);
    const haul_witness *objector = joined != HAUL_KIND_TEXT ? objection(tally) : NULL;
    haul_kind kind = objector != NULL ? HAUL_KIND_TEXT : joined;

    design->columns[column].type = types[kind];
    design->columns[column].type_name = haul_kind_sql(kind);
    if (objector != NULL)
        tell(design, column, joined, objector);
    else if (described != HAUL_KIND_NONE)
    {
        if (kind != described)
            tell(design, column, described, &tally->widening);
    }
    else if (tally->was != HAUL_KIND_NONE)
        tell(design, column, tally->was, &tally->widening);
    else if (has(tally, HAUL_SIGN(SHORT_YEAR)))
        tell(design, column, HAUL_KIND_DATE, &tally->first_with[HAUL_SIGN_SHORT_YEAR]);
}

bool
haul_infer_types(haul_design *design, haul_problem *problem)
{
    for (size_t i = 0; i < design->count; i++)
    {
        const haul_column *column = &design->columns[i];
        const haul_tally *tally = &design->tallies[i];
        haul_kind kind = design->described[i] ? haul_kind_named(column->type_name) : HAUL_KIND_NONE;

        if (design->chosen[i] || (design->described[i] && tally->kind == HAUL_KIND_NONE))
            continue;
        if (design->described[i] && kind == HAUL_KIND_NONE)
        {
            problem->file = tally->widening.file;
            haul_refuse(problem, HAUL_ERROR_DATA, 0,
                        "column \"%s\" is %s here, and %s in another file", column->name,
                        haul_kind_sql(tally->kind), column->type_name);
            return haul_advise(problem, "Choose its type with --type.");
        }
        infer(design, i, kind);
    }
    return true;
}
