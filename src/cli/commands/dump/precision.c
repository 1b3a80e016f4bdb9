/*
 * precision.c: measures the values of numeric columns, in the snapshot of the dump.
 *
 * No value is rounded.  A column that no decimal can hold stays a string, and the format's writer
 * refuses any value that does not fit after all, as one of a volatile query may not.
 */
#include "cli/commands/dump/precision.h"

#include <ctype.h>
#include <stdlib.h>

/*
 * The precisions that are chosen: the most that 64, 128 and 256 bits hold.  An exact one would
 * differ between the dumps of one table, which tools then refuse to read together.
 */
static const int precisions[] = {18, 38, 76};

#define MOST_DIGITS 76

/* A numeric's type modifier is offset by this; compare make_numeric_typmod(). */
#define TYPMOD_OFFSET 4

/*
 * A column's greatest scale and magnitude, with a space between them.  NaN and the infinities are
 * greater than any number.  An array's row is measured by a subquery.
 */
#define MEASURE_SQL                                                                                \
    "pg_catalog.format('%%s %%s', pg_catalog.max(%s), pg_catalog.trunc(pg_catalog.max(%s)))"
#define OF_VALUE_SQL "pg_catalog.%s(%s::pg_catalog.numeric)"
#define OF_ARRAY_SQL                                                                               \
    "(SELECT pg_catalog.max(pg_catalog.%s(e::pg_catalog.numeric)) FROM pg_catalog.unnest(%s) AS "  \
    "e)"

bool
haul_format_needs_precision(const haul_format *format)
{
    return strcmp(format->name, "parquet") == 0 || strcmp(format->name, "arrow") == 0;
}

static bool
holds_numerics(const haul_column *column)
{
    return (column->type == HAUL_TYPE_ARRAY ? column->element_type : column->type) ==
           HAUL_TYPE_NUMERIC;
}

/*
 * Whether a decimal holds all that a numeric column declares.  The scale is 11 bits with a sign,
 * and may be negative or exceed the precision.
 */
static bool
is_bounded(const haul_column *column)
{
    int bits = column->typmod - TYPMOD_OFFSET;
    int scale = ((bits & 0x7FF) ^ 0x400) - 0x400;

    return bits >= 0 && scale <= MOST_DIGITS &&
           (bits >> 16) + (scale < 0 ? -scale : 0) <= MOST_DIGITS;
}

static const char *
label_of(const haul_export *export)
{
    return export->query != NULL ? "the query" : export->relation.label;
}

/* Sets a column's type modifier by the result of MEASURE_SQL, or warns that none will do. */
static void
apply_measure(const haul_export *export, haul_column *column, const char *measure)
{
    const char *whole = strchr(measure, ' ') + 1;
    int scale = (int) strtol(*measure != ' ' ? measure : "0", NULL, 10);
    size_t digits = (size_t) scale + (*whole != '0' ? strlen(whole) : 0);
    bool is_special = isalpha((unsigned char) *whole);
    size_t choice = 0;

    if (is_bounded(column) && !is_special)
        return;
    if (is_special || digits > MOST_DIGITS)
    {
        column->typmod = -1;
        haul_warning("column \"%s\" of %s is written as strings: no decimal holds %s", column->name,
                     label_of(export), is_special ? whole : "so many digits");
        return;
    }
    while (digits > (size_t) precisions[choice])
        choice++;
    column->typmod = (precisions[choice] << 16 | scale) + TYPMOD_OFFSET;
}

static void
find_precision(haul_export *export)
{
    haul_table *table = &export->table;
    haul_arena *arena = &table->arena;
    haul_strings measures = {0};
    PGresult *result;

    for (size_t i = 0; i < table->count; i++)
    {
        const char *of = table->columns[i].type == HAUL_TYPE_ARRAY ? OF_ARRAY_SQL : OF_VALUE_SQL;
        const char *name = table->attributes[i].sql_name;

        if (holds_numerics(&table->columns[i]))
            haul_arena_push(arena, &measures, MEASURE_SQL,
                            haul_arena_format(arena, of, "scale", name),
                            haul_arena_format(arena, of, "abs", name));
    }
    result = haul_export_aggregate(export, haul_strings_join(arena, &measures, ", "));
    for (size_t i = 0, field = 0; i < table->count; i++)
        if (holds_numerics(&table->columns[i]))
            apply_measure(export, &table->columns[i], PQgetvalue(result, 0, (int) field++));
    PQclear(result);
}

void
haul_settle_precision(haul_export *export)
{
    haul_table *table = &export->table;
    haul_strings names = {0};

    if (export->finds_precision)
    {
        find_precision(export);
        return;
    }
    for (const haul_column *column = table->columns; column < table->columns + table->count;
         column++)
        if (holds_numerics(column) && !is_bounded(column))
            haul_arena_push(&table->arena, &names, "%s", column->name);
    if (names.count > 0)
        haul_notice(
            "%s has numeric columns without a usable precision, which are written as strings: %s\n"
            "hint: For decimals that other tools can sum, pass --find-precision.",
            label_of(export), haul_strings_join(&table->arena, &names, ", "));
}
