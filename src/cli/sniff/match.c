/*
 * match.c: decides which column each field of a file fills.
 *
 * A field is dropped only if --columns says so, or if it is the nothing after a trailing delimiter.
 */
#include "cli/sniff/names.h"

#include "cli/text.h"

static uint64_t
header_line(const haul_findings *found)
{
    return found->skipped_unseen + found->title_lines + 1;
}

static bool
pick_by_position(haul_findings *found, const haul_pick *picks, size_t count, const char **names,
                 haul_problem *problem)
{
    if (count != found->field_count && count != found->field_count - found->last_field_void)
    {
        haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                    "--columns lists %zu field%s, but the file has %zu", count, haul_plural(count),
                    found->field_count);
        return haul_advise(problem, "List every field in order, with - for one to skip.");
    }
    for (size_t i = 0; i < count; i++)
    {
        if (picks[i].renames)
            return haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                               "--columns renames \"%s\", but the file has no header",
                               picks[i].field);
        names[i] = picks[i].column;
    }
    return true;
}

/* A list that only says FIELD=- keeps the fields that it does not mention. */
static bool
pick_by_name(haul_findings *found, const haul_pick *picks, size_t count, const char **names,
             haul_problem *problem)
{
    const char **valid = haul_valid_names(&found->pool, found->header_names, found->field_count);
    haul_name_index header = haul_index_names(&found->pool, valid, found->field_count);
    bool *mentioned = haul_pool_array(&found->pool, found->field_count, sizeof(bool));
    bool only_skips = true;
    bool renames = false;

    for (size_t i = 0; i < count; i++)
    {
        only_skips = only_skips && picks[i].column == NULL;
        renames = renames || picks[i].renames;
    }
    for (size_t i = 0; i < count; i++)
    {
        int field = haul_look_up(&header, picks[i].field, true);

        if (field == HAUL_NO_COLUMN && !renames && count == found->field_count)
            return pick_by_position(found, picks, count, names, problem);
        if (field == HAUL_NO_COLUMN || mentioned[field])
        {
            haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns names \"%s\"%s", picks[i].field,
                        field == HAUL_NO_COLUMN ? ", which is not in the header" : " twice");
            return haul_advise(problem, "The header has: %s.", haul_list_names(&header));
        }
        mentioned[field] = true;
        names[field] = picks[i].column;
    }
    for (size_t field = 0; only_skips && field < found->field_count - found->last_field_void;
         field++)
        if (!mentioned[field])
            names[field] = valid[field];
    return true;
}

const char **
haul_picked_names(haul_findings *found, haul_problem *problem)
{
    size_t count;
    const haul_pick *picks = haul_parse_picks(&found->pool, found->options->columns, &count);
    const char **names = haul_pool_array(&found->pool, found->field_count, sizeof(char *));

    if (!(found->header_names != NULL ? pick_by_name : pick_by_position)(found, picks, count, names,
                                                                         problem))
        return NULL;
    for (size_t field = 0; field < found->field_count; field++)
        if (names[field] != NULL)
            return names;
    haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns leaves no field to load");
    return NULL;
}

static bool
match_by_position(haul_findings *found, const haul_name_index *table, haul_problem *problem)
{
    /* Otherwise it is a column that happens to be NULL so far. */
    found->last_field_void = found->last_field_void && found->field_count == table->count + 1;
    if (found->field_count - found->last_field_void != table->count)
    {
        haul_refuse(problem, HAUL_ERROR_DATA, header_line(found),
                    "the file has %zu field%s and no header, but the table has %zu column%s",
                    found->field_count, haul_plural(found->field_count), table->count,
                    haul_plural(table->count));
        return haul_advise(problem,
                           "Name the fields with --columns, or check --delimiter. The "
                           "table's columns are: %s.",
                           haul_list_names(table));
    }
    for (size_t field = 0; field < table->count; field++)
        found->input.column_of[field] = (int) field;
    return true;
}

static bool
refuse_unknown(const haul_findings *found, const haul_name_index *table, const char *name,
               haul_problem *problem)
{
    if (found->options->columns != NULL)
    {
        haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                    "--columns names \"%s\", which is not a column of the table", name);
        return haul_advise(problem, "The table's columns are: %s.", haul_list_names(table));
    }
    haul_refuse(problem, HAUL_ERROR_DATA, header_line(found),
                "the header names \"%s\", which is not a column of the table", name);
    return haul_advise(problem,
                       "The table's columns are: %s. Rename or skip fields with --columns, or pass "
                       "--no-header if this line is data.",
                       haul_list_names(table));
}

/* names[field] may be NULL.  Where the name as written is a column's, that outranks it. */
static bool
match_by_name(haul_findings *found, const haul_name_index *table, const char *const *names,
              const char *const *written, haul_problem *problem)
{
    bool *filled = haul_pool_array(&found->pool, table->count, sizeof(bool));

    for (size_t field = 0; field < found->field_count; field++)
    {
        int column = written != NULL ? haul_look_up(table, written[field], false) : HAUL_NO_COLUMN;
        int same = column;

        if (names[field] == NULL)
            continue;
        if (column == HAUL_NO_COLUMN || filled[column])
            column = haul_look_up(table, names[field], true);
        if (column == HAUL_NO_COLUMN && same == HAUL_NO_COLUMN)
            return refuse_unknown(found, table, names[field], problem);
        if (column == HAUL_NO_COLUMN || filled[column])
        {
            haul_refuse(problem, HAUL_ERROR_DATA, header_line(found),
                        "two fields would fill column \"%s\"",
                        table->names[column == HAUL_NO_COLUMN ? same : column]);
            return haul_advise(problem, "Choose between them with --columns.");
        }
        filled[column] = true;
        found->input.column_of[field] = column;
    }
    for (size_t column = 0; column < table->count && written != NULL; column++)
        if (!filled[column])
            haul_note(found, "column \"%s\" is not in the file, and gets its default",
                      table->names[column]);
    return true;
}

/* Such a format finds its fields by name or by position itself, so they are simply the columns. */
static bool
match_for_format(haul_findings *found, const haul_name_index *table, haul_problem *problem)
{
    size_t count = table->count;
    const haul_pick *picks = found->options->columns != NULL
                                 ? haul_parse_picks(&found->pool, found->options->columns, &count)
                                 : NULL;
    const char **names = haul_pool_array(&found->pool, count, sizeof(char *));

    found->field_count = count;
    found->input.column_of = haul_pool_array(&found->pool, count, sizeof(int));
    found->header_names = haul_pool_array(&found->pool, count, sizeof(char *));
    for (size_t i = 0; i < count; i++)
    {
        names[i] = picks != NULL ? picks[i].column : table->names[i];
        found->header_names[i] = picks != NULL && picks[i].renames ? picks[i].field : NULL;
        found->input.column_of[i] = HAUL_NO_COLUMN;
    }
    return match_by_name(found, table, names, NULL, problem);
}

bool
haul_match(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    haul_name_index table = haul_index_target(&found->pool, target);
    const char **names;

    if (!found->delimited)
        return match_for_format(found, &table, problem);
    found->input.column_of = haul_pool_array(&found->pool, found->field_count, sizeof(int));
    for (size_t field = 0; field < found->field_count; field++)
        found->input.column_of[field] = HAUL_NO_COLUMN;

    if (found->options->columns != NULL)
    {
        names = haul_picked_names(found, problem);
        found->last_field_void = false;
        return names != NULL && match_by_name(found, &table, names, NULL, problem);
    }
    if (found->header_names == NULL)
        return match_by_position(found, &table, problem);

    names = haul_valid_names(&found->pool, found->header_names, found->field_count);
    if (haul_look_up(&table, names[found->field_count - 1], false) != HAUL_NO_COLUMN)
        found->last_field_void = false;
    if (found->last_field_void)
        names[found->field_count - 1] = NULL;
    return match_by_name(found, &table, names, found->header_names, problem);
}
