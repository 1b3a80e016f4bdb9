/*
 * match.c: decides which column each field of a file fills.
 *
 * The names in a header, and those that a format such as Parquet lists, go the same way; keys.c
 * brings the keys of JSON Lines to it.  A field is dropped without a word only if --columns says
 * so, or if it is the nothing after a trailing delimiter.
 */
#include "cli/detect/names.h"

#include "cli/detect/keys.h"
#include "cli/common/text.h"

/* The table's side of a match. */
typedef struct matching
{
    haul_findings *found;
    const haul_target *target;
    haul_name_index table;
    haul_name_index generated;
    bool *filled; /* by column */
    haul_problem *problem;

    /* The fields that no column takes, if those are left out with a warning; or NULL. */
    const char **dropped;
    size_t dropped_count;
} matching;

static uint64_t
header_line(const haul_findings *found)
{
    return found->textual ? found->skipped_unseen + found->title_lines + 1 : 0;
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
lists_all_fields(haul_findings *found)
{
    size_t count;
    const haul_pick *picks = haul_picks_of(found, &count);

    return haul_picks_are_all(picks, count);
}

void
haul_warn_unfilled(haul_findings *found, const haul_target *target, const bool *filled)
{
    haul_pool *pool = &found->pool;
    haul_name_index table = haul_index_target(pool, target);
    bool *excused = haul_pool_array(pool, table.count, sizeof(bool));
    haul_name_index missing = {pool, 0, haul_pool_array(pool, table.count, sizeof(char *))};
    size_t count;
    const haul_pick *picks = haul_picks_of(found, &count);

    if (haul_picks_are_all(picks, count))
        return;
    for (size_t i = 0; i < count; i++)
    {
        int column = haul_look_up(&table, picks[i].field, true);

        if (column != HAUL_NO_COLUMN)
            excused[column] = true;
    }
    for (size_t column = 0; column < table.count; column++)
        if (filled[column] || excused[column])
            continue;
        else if (target->numbered != NULL && target->numbered[column])
            haul_note(found, "column \"%s\" is not in the file, and gets its default",
                      table.names[column]);
        else
            missing.names[missing.count++] = haul_pool_format(pool, "\"%s\"", table.names[column]);
    if (missing.count > 0)
        haul_warning("%s: column%s %s %s%s\n"
                     "hint: If that is meant, list the fields to load with --columns.",
                     found->input.name, haul_plural(missing.count), haul_list_names(&missing),
                     missing.count == 1 ? "is not in the file, and gets its default"
                                        : "are not in the file, and get their defaults",
                     target->key != NULL ? " in new rows" : "");
}

void
haul_note_generated(haul_findings *found, const char *name)
{
    haul_note(found, "\"%s\" is left out, because that column is generated", name);
}

static matching
begin_matching(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    haul_pool *pool = &found->pool;

    found->input.column_of = haul_pool_array(pool, found->field_count, sizeof(int));
    for (size_t field = 0; field < found->field_count; field++)
        found->input.column_of[field] = HAUL_NO_COLUMN;
    return (matching){.found = found,
                      .target = target,
                      .table = haul_index_target(pool, target),
                      .generated =
                          haul_index_names(pool, target->generated, target->generated_count),
                      .filled = haul_pool_array(pool, target->count, sizeof(bool)),
                      .problem = problem};
}

/* Deals with a field that names no column which can be loaded. */
static bool
leave_out(matching *self, const char *name)
{
    haul_findings *found = self->found;
    bool is_generated = haul_look_up(&self->generated, name, true) != HAUL_NO_COLUMN;

    if (lists_all_fields(found))
    {
        haul_refuse(self->problem, HAUL_ERROR_OPTION, 0, "--columns names \"%s\", which is %s",
                    name, is_generated ? "a generated column" : "not a column of the table");
        return haul_advise(self->problem, "The table's columns are: %s.",
                           haul_list_names(&self->table));
    }
    if (is_generated)
        haul_note_generated(found, name);
    else if (self->dropped != NULL)
        self->dropped[self->dropped_count++] = name;
    else
    {
        haul_refuse(self->problem, HAUL_ERROR_DATA, header_line(found),
                    "the header names \"%s\", which is not a column of the table", name);
        return haul_advise(self->problem,
                           "The table's columns are: %s. Rename or skip fields with --columns%s.",
                           haul_list_names(&self->table),
                           found->textual ? ", or pass --no-header if this line is data" : "");
    }
    return true;
}

static void
assign(matching *self, size_t field, int column)
{
    self->filled[column] = true;
    self->found->input.column_of[field] = column;
}

/*
 * Matches the fields whose names[] are not NULL.  A name that is a column's just as it is written
 * goes first, so that no likeness takes that column.  written may be NULL.
 */
static bool
match_by_name(matching *self, const char *const *names, const char *const *written)
{
    haul_findings *found = self->found;
    bool *is_exact = haul_pool_array(&found->pool, self->table.count, sizeof(bool));

    for (size_t field = 0; written != NULL && field < found->field_count; field++)
    {
        int column = haul_look_up(&self->table, written[field], false);

        if (names[field] != NULL && column != HAUL_NO_COLUMN && !self->filled[column])
        {
            assign(self, field, column);
            is_exact[column] = true;
        }
    }
    for (size_t field = 0; field < found->field_count; field++)
    {
        int column;

        if (names[field] == NULL || found->input.column_of[field] != HAUL_NO_COLUMN)
            continue;
        column = haul_look_up(&self->table, names[field], true);
        if (column == HAUL_NO_COLUMN && written != NULL)
            column = haul_look_up(&self->table, written[field], false);
        if (haul_look_up(&self->generated, names[field], false) != HAUL_NO_COLUMN ||
            column == HAUL_NO_COLUMN ||
            (self->dropped != NULL && written != NULL && is_exact[column] &&
             strcmp(written[field], self->table.names[column]) != 0))
        {
            if (!leave_out(self, names[field]))
                return false;
        }
        else if (!self->filled[column])
            assign(self, field, column);
        else
        {
            haul_refuse(self->problem, HAUL_ERROR_DATA, header_line(found),
                        "two fields would fill column \"%s\"", self->table.names[column]);
            return haul_advise(self->problem, "Choose between them with --columns.");
        }
    }
    return true;
}

bool
haul_match_names(haul_findings *found, const haul_target *target, const char *const *names,
                 haul_problem *problem)
{
    matching self = begin_matching(found, target, problem);

    return match_by_name(&self, names, NULL);
}

/* Matches the fields by header_names and --columns, and tells what that leaves out. */
static bool
match_header(matching *self)
{
    haul_findings *found = self->found;
    size_t last = found->field_count - 1;
    const char **names;

    if (found->options->columns != NULL)
    {
        names = haul_picked_names(found, self->problem);
        found->last_field_void = false;
    }
    else
    {
        names = haul_valid_names(&found->pool, found->header_names, found->field_count);
        if (haul_look_up(&self->table, names[last], false) != HAUL_NO_COLUMN)
            found->last_field_void = false;
        if (found->last_field_void)
            names[last] = NULL;
    }
    if (names == NULL ||
        !match_by_name(self, names, lists_all_fields(found) ? NULL : found->header_names))
        return false;

    if (memchr(self->filled, true, self->table.count) == NULL)
    {
        haul_name_index fields =
            haul_index_names(&found->pool, found->header_names, found->field_count);

        haul_refuse(self->problem, HAUL_ERROR_DATA, header_line(found),
                    "no field of the file is a column that can be loaded");
        return haul_advise(self->problem, "The file has: %s. Rename fields with --columns.",
                           haul_list_names(&fields));
    }
    haul_warn_dropped(found, self->dropped, self->dropped_count);
    haul_warn_unfilled(found, self->target, self->filled);
    return true;
}

void
haul_warn_dropped(haul_findings *found, const char *const *names, size_t count)
{
    haul_name_index quoted = {&found->pool, count,
                              haul_pool_array(&found->pool, count, sizeof(char *))};

    for (size_t i = 0; i < count; i++)
        quoted.names[i] = haul_pool_format(&found->pool, "\"%s\"",
                                           haul_excerpt_of(names[i], strlen(names[i])).text);
    if (count > 0)
        haul_warning("%s: %s %s left out, because no column takes %s\n"
                     "hint: Rename or skip fields with --columns.",
                     found->input.name, haul_list_names(&quoted), count == 1 ? "is" : "are",
                     count == 1 ? "it" : "them");
}

typedef struct name_list
{
    haul_schema schema;
    haul_findings *found;
} name_list;

static bool
add_name(haul_schema *schema, const char *name, const char *type, haul_error *error)
{
    haul_findings *found = ((name_list *) schema)->found;

    haul_pool_push(&found->pool, &found->header_names, &found->field_count, name);
    return true;
}

/*
 * Matches the names that a format lists.  Picking some columns of many is the usual way to use such
 * a file, so a field that no column takes is not an error.
 */
static bool
match_listed(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    name_list list = {{add_name}, found};
    haul_error error = {0};
    matching self;
    size_t kept = 0;

    if (!haul_restart(found, false, problem) || !haul_reader_open(found, problem))
        return false;
    if (!found->input.reader->list_names(found->input.state, &found->stream, &list.schema, &error))
        return haul_refuse_for(problem, &error, 0);
    if (found->field_count == 0)
        return haul_refuse(problem, HAUL_ERROR_DATA, 0, "the file has no columns");
    self = begin_matching(found, target, problem);
    self.dropped = haul_pool_array(&found->pool, found->field_count, sizeof(char *));
    if (!match_header(&self))
        return false;

    /* The reader is not told of the other fields, so it neither reads them nor minds their types.
     */
    for (size_t field = 0; field < found->field_count; field++)
        if (found->input.column_of[field] != HAUL_NO_COLUMN)
        {
            found->header_names[kept] = found->header_names[field];
            found->input.column_of[kept++] = found->input.column_of[field];
        }
    found->input.setup.column_count = found->field_count = kept;
    return true;
}

/* Any other format finds its fields in a way of its own, so they are simply the columns. */
static bool
match_for_format(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    size_t count;
    const haul_pick *picks = haul_picks_of(found, &count);
    const char **names;

    found->field_count = picks != NULL ? count : target->count;
    found->header_names = haul_pool_array(&found->pool, found->field_count, sizeof(char *));
    names = haul_pool_array(&found->pool, found->field_count, sizeof(char *));
    for (size_t i = 0; i < found->field_count; i++)
    {
        names[i] = picks != NULL ? picks[i].column : target->columns[i].name;
        found->header_names[i] = picks != NULL && picks[i].renames ? picks[i].field : NULL;
    }
    return haul_match_names(found, target, names, problem);
}

bool
haul_match(haul_findings *found, const haul_target *target, haul_problem *problem)
{
    const haul_format *format = found->input.format;
    matching self;

    if (!found->delimited && (format->flags & HAUL_FORMAT_BY_NAME) == 0)
        return match_for_format(found, target, problem);
    if (!found->delimited)
        return (format->reader->list_names != NULL ? match_listed : haul_keys_match)(found, target,
                                                                                     problem);
    self = begin_matching(found, target, problem);
    if (found->header_names == NULL && found->options->columns == NULL)
        return match_by_position(found, &self.table, problem);
    return match_header(&self);
}
