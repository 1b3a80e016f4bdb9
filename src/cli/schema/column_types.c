/*
 * column_types.c: the types of a new table's columns: those that the user chose, and those that
 * follow from all of a column's values.
 */
#include "cli/schema/column_types.h"

#include "cli/input/name_index.h"

#include <ctype.h>
#include <inttypes.h>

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
    static const char *const words[] = {
        "precision", "varying", "character", "with",   "without", "time", "zone",  "year",
        "month",     "day",     "hour",      "minute", "second",  "to",   "array", NULL};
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
    return end != NULL &&
                   haul_is_among((haul_cell){.data = at, .length = (uint32_t) (end - at)}, words)
               ? end
               : NULL;
}

/*
 * Whether a text is the name of a type and nothing else. A type cannot be quoted or bound as a
 * parameter, so this is what keeps other SQL out of CREATE TABLE.
 */
static bool
is_type_name(const char *text)
{
    const char *at = skip_name(text + strspn(text, " "));

    while (at != NULL && *(at += strspn(at, " ")) != '\0')
        at = skip_qualifier(at);
    return at != NULL;
}

void
haul_apply_types(haul_new_columns *table, const haul_file_options *options, const char *file)
{
    haul_column_list target = {table->columns, NULL, table->count};
    haul_name_index names = haul_index_target(&table->arena, &target);

    for (size_t i = 0; i < options->type_count; i++)
    {
        const char *given = options->types[i];
        const char *type = strrchr(given, '=') + 1;
        const char *name = haul_arena_text(&table->arena, given, (size_t) (type - 1 - given));
        int column = haul_look_up(&names, name, /* loosely = */ true);

        if (column == HAUL_NO_COLUMN)
            haul_input_throw(
                file, HAUL_ERROR_OPTION, 0,
                haul_list_names("The columns are: ", names.names, names.count, ".").text,
                "--type names \"%s\", which is not a column", name);
        if (!is_type_name(type))
            haul_input_throw(file, HAUL_ERROR_OPTION, 0, "",
                             "--type needs the name of a type, not \"%s\"", type);
        table->columns[column].type_name = type;
        table->chosen[column] = true;
    }
}

/*
 * A value that keeps a column from having the type that each of its values alone would allow, as
 * 1,5 among 1.5 does; or NULL.
 */
static const haul_example *
objection(const haul_field_stats *stats)
{
    static const struct
    {
        haul_evidence shown;
        unsigned with, without; /* other evidence that the column must have, and must lack */
    } objections[] = {{HAUL_EVIDENCE_COMMA, .with = HAUL_SHOWS(POINT)},
                      {HAUL_EVIDENCE_KEPT_AS_LIST},
                      {HAUL_EVIDENCE_MDY, .with = HAUL_SHOWS(DMY)},
                      {HAUL_EVIDENCE_ODD_GROUPS, .without = HAUL_SHOWS(FRACTION)},
                      {HAUL_EVIDENCE_NOT_FINITE, .without = HAUL_SHOWS(FINITE)},
                      /* A lone f or t may stand for anything. */
                      {HAUL_EVIDENCE_TRUE_LETTER, .without = HAUL_SHOWS(FALSE_LETTER)},
                      {HAUL_EVIDENCE_FALSE_LETTER, .without = HAUL_SHOWS(TRUE_LETTER)}};

    for (size_t i = 0; i < haul_lengthof(objections); i++)
        if (haul_stats_show(stats, 1U << objections[i].shown | objections[i].with) &&
            (stats->evidence & objections[i].without) == 0)
            return &stats->first_with[objections[i].shown];
    return NULL;
}

/*
 * Notes that a column does not have the `narrower` type because of a value, with any option that
 * helps.
 */
static void
note_widening(haul_new_columns *table, size_t column, haul_inferred_type narrower,
              const haul_example *cause)
{
    const char *value = cause->value.text;
    const char *place = cause->line > 0
                            ? haul_arena_format(&table->arena, "on line %" PRIu64, cause->line)
                            : "in the path";
    const char *advice = "";

    if (haul_means_missing((haul_cell){.data = value, .length = strlen(value)}))
        advice = "; if that stands for a missing value, name it with --null";
    else if (cause == &table->stats[column].first_with[HAUL_EVIDENCE_SHORT_YEAR])
        advice = "; if that is a date, pass --date-format";
    else if (cause == &table->stats[column].first_with[HAUL_EVIDENCE_KEPT_AS_LIST])
        advice = "; if that is a number and not a list, pass --decimal";
    haul_arena_push(&table->arena, &table->notes,
                    "column \"%s\" is %s, not %s, because of \"%s\" %s of %s%s",
                    table->columns[column].name, table->columns[column].type_name,
                    haul_inferred_sql(narrower), value, place, cause->file, advice);
}

/* Sets one column's type from its stats and from the type, if any, that a file has described. */
static void
infer_column(haul_new_columns *table, size_t column, haul_inferred_type described)
{
    static const haul_type types[] = {[HAUL_INFERRED_INTEGER] = HAUL_TYPE_INT4,
                                      [HAUL_INFERRED_BIGINT] = HAUL_TYPE_INT8,
                                      [HAUL_INFERRED_NUMERIC] = HAUL_TYPE_NUMERIC,
                                      [HAUL_INFERRED_DATE] = HAUL_TYPE_DATE,
                                      [HAUL_INFERRED_TIMESTAMP] = HAUL_TYPE_TIMESTAMP,
                                      [HAUL_INFERRED_TIMESTAMPTZ] = HAUL_TYPE_TIMESTAMPTZ,
                                      [HAUL_INFERRED_TEXT] = HAUL_TYPE_TEXT};
    const haul_field_stats *stats = &table->stats[column];
    haul_inferred_type joined = haul_inferred_join(described, stats->type);
    const haul_example *objector = joined != HAUL_INFERRED_TEXT ? objection(stats) : NULL;
    haul_inferred_type type = objector != NULL ? HAUL_INFERRED_TEXT : joined;

    table->columns[column].type = types[type];
    table->columns[column].type_name = haul_inferred_sql(type);
    if (objector != NULL)
        note_widening(table, column, joined, objector);
    else if (described != HAUL_INFERRED_NONE)
    {
        if (type != described)
            note_widening(table, column, described, &stats->widening);
    }
    else if (stats->was != HAUL_INFERRED_NONE)
        note_widening(table, column, stats->was, &stats->widening);
    else if (haul_stats_show(stats, HAUL_SHOWS(SHORT_YEAR)))
        note_widening(table, column, HAUL_INFERRED_DATE,
                      &stats->first_with[HAUL_EVIDENCE_SHORT_YEAR]);
}

haul_inferred_type
haul_inferred_type_named(const char *sql)
{
    haul_inferred_type type = HAUL_INFERRED_TEXT;

    while (type != HAUL_INFERRED_NONE && strcmp(haul_inferred_sql(type), sql) != 0)
        type--;
    return type;
}

void
haul_infer_types(haul_new_columns *table, bool has_zone)
{
    for (size_t i = 0; i < table->count; i++)
    {
        const haul_column *column = &table->columns[i];
        const haul_field_stats *stats = &table->stats[i];
        haul_inferred_type type =
            table->described[i] ? haul_inferred_type_named(column->type_name) : HAUL_INFERRED_NONE;

        if (table->chosen[i] || (table->described[i] && stats->type == HAUL_INFERRED_NONE))
            continue;
        if (table->described[i] && type == HAUL_INFERRED_NONE)
            haul_input_throw(stats->widening.file, HAUL_ERROR_DATA, 0,
                             "Choose its type with --type.",
                             "column \"%s\" is %s here, and %s in another file", column->name,
                             haul_inferred_sql(stats->type), column->type_name);
        infer_column(table, i, type);
    }
    for (size_t i = 0; has_zone && i < table->count; i++)
        if (!table->chosen[i] &&
            haul_inferred_type_named(table->columns[i].type_name) == HAUL_INFERRED_TIMESTAMP)
        {
            table->columns[i].type = HAUL_TYPE_TIMESTAMPTZ;
            table->columns[i].type_name = haul_inferred_sql(HAUL_INFERRED_TIMESTAMPTZ);
        }
}
