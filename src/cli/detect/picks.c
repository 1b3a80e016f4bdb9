/*
 * picks.c: applies --columns to the fields of a file, by their names or in their order.
 */
#include "cli/detect/names.h"

#include "cli/common/text.h"

const haul_pick *
haul_picks_of(haul_findings *found, size_t *count)
{
    const char *list = found->options->columns;

    *count = 0;
    return list != NULL ? haul_parse_picks(&found->pool, list, count) : NULL;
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

bool
haul_picks_are_all(const haul_pick *picks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (picks[i].column != NULL)
            return true;
    return false;
}

/*
 * Whether a list with names that the header lacks can stand for new names, field by field.  Not if
 * it has one of the header's own at another place.
 */
static bool
could_be_in_order(const haul_name_index *header, const haul_pick *picks, size_t count)
{
    for (size_t i = 0; i < count; i++)
    {
        int field = haul_look_up(header, picks[i].field, true);

        if (picks[i].renames || (field != HAUL_NO_COLUMN && (size_t) field != i))
            return false;
    }
    return count == header->count;
}

/* Takes such a list in order.  Beside names that match, one that does not may be a mistake. */
static bool
rename_in_order(haul_findings *found, const haul_name_index *header, const haul_pick *picks,
                const char **names, haul_problem *problem)
{
    bool some_match = false;

    for (size_t i = 0; i < header->count; i++)
        some_match |= haul_look_up(header, picks[i].field, true) != HAUL_NO_COLUMN;
    for (size_t i = 0; some_match && i < header->count; i++)
        if (picks[i].column != NULL && haul_look_up(header, picks[i].field, true) == HAUL_NO_COLUMN)
            haul_warning("%s: --columns names \"%s\", which is taken for field %zu, \"%s\"\n"
                         "hint: To rename a field, write FIELD=NAME.",
                         found->input.name, picks[i].field, i + 1, header->names[i]);
    return pick_by_position(found, picks, header->count, names, problem);
}

/* A list that only says FIELD=- keeps the fields that it does not mention. */
static bool
pick_by_name(haul_findings *found, const haul_pick *picks, size_t count, const char **names,
             haul_problem *problem)
{
    const char **valid = haul_valid_names(&found->pool, found->header_names, found->field_count);
    haul_name_index header = haul_index_names(&found->pool, valid, found->field_count);
    haul_name_index written =
        haul_index_names(&found->pool, found->header_names, found->field_count);
    bool *mentioned = haul_pool_array(&found->pool, found->field_count, sizeof(bool));
    bool only_skips = !haul_picks_are_all(picks, count);

    for (size_t i = 0; i < count; i++)
    {
        int field = haul_look_up(&header, picks[i].field, true);

        /* A field such as "xmin" is renamed to be valid, and must be found by its own name too. */
        if (field == HAUL_NO_COLUMN)
            field = haul_look_up(&written, picks[i].field, true);
        if (field == HAUL_NO_COLUMN && could_be_in_order(&header, picks, count))
            return rename_in_order(found, &header, picks, names, problem);
        if (field == HAUL_NO_COLUMN || mentioned[field])
        {
            const char *place = found->delimited ? "header" : "file";

            if (field == HAUL_NO_COLUMN)
                haul_refuse(problem, HAUL_ERROR_OPTION, 0,
                            "--columns names \"%s\", which is not in the %s", picks[i].field,
                            place);
            else
                haul_refuse(problem, HAUL_ERROR_OPTION, 0, "--columns names \"%s\" twice",
                            picks[i].field);
            return haul_advise(problem, "The %s has: %s.", place, haul_list_names(&header));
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
    const haul_pick *picks = haul_picks_of(found, &count);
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
