/*
 * design.c: designs a table for some files.  The first file gives the columns, and every row of
 * every file has a say in their types.
 *
 * The files stay open, at rest, so that each is loaded just as it was surveyed.
 */
#include "cli/schema/design.h"

#include "cli/common/progress.h"
#include "cli/common/text.h"

#include <stdlib.h>

typedef struct own_schema
{
    haul_schema schema;
    haul_pool *pool;
    const char **names, **types;
    size_t count;
} own_schema;

static bool
add_described(haul_schema *schema, const char *name, const char *type, haul_error *error)
{
    own_schema *own = (own_schema *) schema;
    size_t count = own->count;

    if (count == HAUL_MAX_FIELDS)
        return haul_fail(error, HAUL_ERROR_DATA, "the file has over %d fields", HAUL_MAX_FIELDS);
    haul_pool_push(own->pool, &own->names, &count, name);
    haul_pool_push(own->pool, &own->types, &own->count, type);
    return true;
}

/* Asks a format for the file's names, which become its header, and for their types. */
static const char **
describe(haul_findings *found, haul_problem *problem)
{
    const haul_format *format = found->input.format;
    own_schema own = {.schema = {add_described}, .pool = &found->pool};
    haul_error error = {0};

    if (format->reader->describe == NULL)
    {
        haul_refuse(problem, HAUL_ERROR_DATA, 0, "format %s does not say what its columns are",
                    format->name);
        haul_advise(problem, "Create the table yourself, and load the file into it.");
    }
    else if (haul_restart(found, true, problem) &&
             (format->reader->describe(&found->input.setup, &found->stream, &own.schema, &error) ||
              haul_refuse_for(problem, &error, 0)) &&
             (own.count > 0 || haul_refuse(problem, HAUL_ERROR_DATA, 0, "the file has no columns")))
    {
        found->header_names = own.names;
        found->field_count = own.count;
        return own.types;
    }
    return NULL;
}

static bool
take_columns(haul_design *design, haul_findings *found, haul_problem *problem)
{
    size_t fields = found->field_count;
    const char **wanted = design->options->columns != NULL
                              ? haul_picked_names(found, problem)
                              : haul_valid_names(&found->pool, found->header_names, fields);
    const char **kept = haul_pool_array(&design->pool, fields, sizeof(char *));

    if (wanted == NULL)
        return false;
    found->input.column_of = haul_pool_array(&found->pool, fields, sizeof(int));
    for (size_t field = 0; field < fields; field++)
    {
        found->input.column_of[field] =
            wanted[field] != NULL ? (int) design->count : HAUL_NO_COLUMN;
        if (wanted[field] != NULL)
            kept[design->count++] = wanted[field];
    }
    kept = haul_valid_names(&design->pool, kept, design->count);
    design->columns = haul_pool_array(&design->pool, fields, sizeof(haul_column));
    design->tallies = haul_pool_array(&design->pool, fields, sizeof(haul_tally));
    design->chosen = haul_pool_array(&design->pool, fields, sizeof(bool));
    design->described = haul_pool_array(&design->pool, fields, sizeof(bool));
    for (size_t i = 0; i < design->count; i++)
        design->columns[i] = (haul_column){.name = kept[i], .typmod = -1};
    return haul_apply_types(design, problem);
}

/* A later file with a schema of its own is matched by the names in it, as if they were a header. */
static bool
match_later(const haul_design *design, haul_findings *found, haul_problem *problem)
{
    haul_target target = {design->columns, NULL, design->count};
    bool delimited = found->delimited;
    bool done;

    found->delimited = true;
    done = haul_match(found, &target, problem);
    found->delimited = delimited;
    return done;
}

static bool
adopt_types(haul_design *design, const haul_findings *found, const char *const *types,
            haul_problem *problem)
{
    for (size_t field = 0; field < found->field_count; field++)
    {
        int index = found->input.column_of[field];
        haul_column *column = &design->columns[index != HAUL_NO_COLUMN ? index : 0];

        if (index == HAUL_NO_COLUMN || design->chosen[index])
            continue;
        if (design->described[index] && strcmp(column->type_name, types[field]) != 0)
        {
            haul_refuse(problem, HAUL_ERROR_DATA, 0, "column \"%s\" is %s here, and %s before",
                        column->name, types[field], column->type_name);
            return haul_advise(problem, "Choose its type with --type.");
        }
        column->type_name = haul_pool_text(&design->pool, types[field], strlen(types[field]));
        design->described[index] = true;
    }
    return true;
}

static void
merge(haul_tally *all, const haul_tally *one)
{
    haul_kind kind = haul_kind_join(all->kind, one->kind);

    for (size_t sign = 0; sign < HAUL_SIGN_COUNT; sign++)
        if ((one->signs & ~all->signs) >> sign & 1)
            all->first_with[sign] = one->first_with[sign];
    if (kind != all->kind && (one->was != HAUL_KIND_NONE || all->kind != HAUL_KIND_NONE))
        all->was = one->was != HAUL_KIND_NONE ? one->was : all->kind;
    if (kind != all->kind)
        all->widening = one->widening;
    all->signs |= one->signs;
    all->kind = kind;
}

/* A format that has read only a sample of its rows cannot vouch for the types that it names. */
static bool
needs_survey(const haul_findings *found)
{
    return found->delimited ||
           (found->textual && found->input.format->reader->cut != NULL && !found->stream_ended);
}

/* Of a type such as jsonb, the tally of the format's own values says nothing. */
static bool
has_a_say(const haul_design *design, const haul_findings *found, int column)
{
    return column != HAUL_NO_COLUMN &&
           (found->delimited ||
            haul_kind_named(design->columns[column].type_name) != HAUL_KIND_NONE);
}

static bool
survey_file(haul_design *design, haul_findings *found, bool tolerant, haul_problem *problem)
{
    haul_target target = {design->columns, NULL, design->count};
    size_t last = found->field_count - 1;
    int *column_of = found->input.column_of;
    bool done;

    haul_bind(found, &target);
    found->first_is_chosen = column_of[0] != HAUL_NO_COLUMN && design->chosen[column_of[0]];
    haul_progress_start("surveying");
    done = haul_survey(found, true, tolerant, problem);
    haul_progress_stop();
    if (!done)
        return false;

    if (found->delimited)
        haul_judge_commas(found, design->chosen);

    /* Without a header, an empty last field is as likely a column of NULLs. */
    if (found == design->files[0] && found->last_field_void && found->header_names != NULL &&
        design->options->columns == NULL && !found->tallies[last].filled && !design->chosen[last])
    {
        column_of[last] = HAUL_NO_COLUMN;
        design->count--;
    }
    for (size_t field = 0; field <= last; field++)
        if (has_a_say(design, found, column_of[field]))
            merge(&design->tallies[column_of[field]], &found->tallies[field]);
    return true;
}

static bool
add_file(haul_design *design, const char *path, bool tolerant, haul_problem *problem)
{
    haul_target target = {design->columns, NULL, design->count};
    bool first = design->file_count == 0;
    haul_findings *found = haul_examine(path, design->options, first ? NULL : &target, problem);
    const char **types = NULL;

    if (found == NULL)
        return false;
    design->files[design->file_count++] = found;
    if (!found->delimited && (types = describe(found, problem)) == NULL)
        return false;
    if (!(first ? take_columns(design, found, problem) : match_later(design, found, problem)))
        return false;
    if (types != NULL && !adopt_types(design, found, types, problem))
        return false;
    if (needs_survey(found) && !survey_file(design, found, tolerant, problem))
        return false;
    haul_stack_close(found);
    haul_saved_rest(&found->saved);
    return true;
}

/* Finds out now, before there is a table, whether a date or a number is ambiguous. */
static bool
settle_files(haul_design *design, haul_problem *problem)
{
    haul_target target = {design->columns, NULL, design->count};

    for (size_t i = 0; i < design->file_count; i++)
    {
        problem->file = design->files[i]->input.name;
        haul_bind(design->files[i], &target);
        if (!haul_settle(design->files[i], problem))
            return false;
        haul_summarise(design->files[i]);
    }
    return true;
}

haul_design *
haul_design_table(const char *const *paths, size_t path_count, const haul_file_options *options,
                  bool tolerant, haul_problem *problem)
{
    haul_design *design = haul_alloc(1, sizeof(*design));
    bool done = true;

    design->options = options;
    design->files = haul_pool_array(&design->pool, path_count, sizeof(void *));
    for (size_t i = 0; i < path_count && done; i++)
        done = add_file(design, paths[i], tolerant, problem);
    if (done && haul_infer_types(design, problem) && settle_files(design, problem))
        return design;
    haul_design_free(design);
    return NULL;
}

void
haul_design_free(haul_design *design)
{
    if (design == NULL)
        return;
    for (size_t i = 0; i < design->file_count; i++)
        if (design->files[i] != NULL)
            haul_input_close(&design->files[i]->input);
    haul_pool_free(&design->pool);
    free(design);
}

haul_input *
haul_design_open(haul_design *design, size_t index, const haul_target *target,
                 haul_problem *problem)
{
    haul_findings *found = design->files[index];

    problem->file = found->input.name;
    if (target->count != design->count)
    {
        haul_refuse(problem, HAUL_ERROR_OPTION, 0, "the table is not the one that was designed");
        return NULL;
    }
    haul_bind(found, target);
    if (!haul_finish(found, problem))
        return NULL;
    design->files[index] = NULL;
    return &found->input;
}

const char *
haul_design_note(const haul_design *design, size_t index)
{
    return index < design->note_count ? design->notes[index] : NULL;
}

const char *
haul_design_sql(haul_design *design, const char *table)
{
    haul_buffer sql = {0};
    const char *kept;

    haul_putf(&sql, "CREATE TABLE %s (", table);
    for (size_t i = 0; i < design->count; i++)
    {
        haul_putf(&sql, "%s\n    ", i > 0 ? "," : "");
        haul_put_name(&sql, design->columns[i].name);
        haul_putf(&sql, " %s", design->columns[i].type_name);
    }
    haul_putf(&sql, "\n)");
    kept = haul_pool_text(&design->pool, sql.data, sql.length);
    haul_buffer_free(&sql);
    return kept;
}
