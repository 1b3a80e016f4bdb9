/*
 * match.c: decides which column each field of a file fills.
 *
 * The names in a header, and those that a format such as Parquet lists, go the same way; keys.c
 * brings the keys of JSON Lines to it.  A field is dropped without a word only if --columns says
 * so, or if it is the nothing after a trailing delimiter.
 */
#include "cli/detect/steps.h"

#include "cli/input/name_index.h"

#define RENAME_HINT ". Rename or skip fields with --columns"

/* The state of matching a file's fields with a table's columns. */
typedef struct matching
{
    haul_detector *detector;
    const haul_column_list *target;
    haul_name_index table;
    haul_name_index generated;
    bool *filled; /* by column */

    /* The fields that no column takes, if those are left out with a warning; or NULL. */
    const char **dropped;
    size_t dropped_count;
} matching;

/* The line that errors about the fields name, or 0 for a file without lines. */
static uint64_t
header_line(const haul_file_profile *profile)
{
    return profile->textual ? profile->skipped_lines + profile->title_lines + 1 : 0;
}

/* Gives the fields to the table's columns in order, or throws if their numbers differ. */
static void
match_by_position(haul_detector *detector, const haul_name_index *table)
{
    haul_file_profile *profile = detector->profile;

    /* An empty last field that the table has a column for just happens to be NULL so far. */
    detector->last_field_void =
        detector->last_field_void && profile->field_count == table->count + 1;
    if (profile->field_count - detector->last_field_void != table->count)
        haul_refuse_file(
            profile, header_line(profile),
            haul_list_names("Name the fields with --columns, or check --delimiter. The "
                            "table's columns are: ",
                            table->names, table->count,
                            profile->field_count > table->count
                                ? ". To load just the first fields, pass --extra-columns ignore."
                            : profile->field_count > 1
                                ? ". " HAUL_PAD_HINT
                                : ". If they have fixed widths, pass --widths.")
                .text,
            "the file has %zu field%s and no header, but the table has %zu column%s",
            profile->field_count, haul_plural(profile->field_count), table->count,
            haul_plural(table->count));
    for (size_t field = 0; field < table->count; field++)
        profile->column_of[field] = (int) field;
}

void
haul_note_generated(haul_file_profile *profile, const char *name)
{
    haul_note(profile, "\"%s\" is left out, because that column is generated", name);
}

/* Starts a match, with no field yet given to a column. */
static matching
begin_matching(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    haul_arena *arena = &profile->arena;

    profile->column_of = haul_arena_array(arena, profile->field_count, sizeof(int));
    for (size_t field = 0; field < profile->field_count; field++)
        profile->column_of[field] = HAUL_NO_COLUMN;
    return (matching){.detector = detector,
                      .target = target,
                      .table = haul_index_target(arena, target),
                      .generated =
                          haul_index_names(arena, target->generated, target->generated_count),
                      .filled = haul_arena_array(arena, target->count, sizeof(bool))};
}

/* Deals with a field that names no column which can be loaded: notes it, or else throws. */
static void
leave_out(matching *self, const char *name)
{
    haul_file_profile *profile = self->detector->profile;
    bool is_generated =
        haul_look_up(&self->generated, name, /* loosely = */ true) != HAUL_NO_COLUMN;
    const char *ending = profile->maps_all_fields ? "."
                         : profile->textual       ? RENAME_HINT
                             " or --extra-columns ignore, or pass --no-header if this line is data."
                                            : RENAME_HINT ".";
    haul_name_list hint =
        haul_list_names("The table's columns are: ", self->table.names, self->table.count, ending);

    if (haul_field_is_read(self->target, name))
        return;
    if (profile->maps_all_fields)
        haul_refuse_option(profile, hint.text, "--columns names \"%s\", which is %s", name,
                           is_generated ? "a generated column" : "not a column of the table");
    if (is_generated)
        haul_note_generated(profile, name);
    else if (self->dropped != NULL)
        self->dropped[self->dropped_count++] = name;
    else
        haul_refuse_file(profile, header_line(profile), hint.text,
                         "the %s names \"%s\", which is not a column of the table",
                         profile->delimited ? "header" : "file", name);
}

/* Gives a field to a column. */
static void
assign(matching *self, size_t field, int column)
{
    self->filled[column] = true;
    self->detector->profile->column_of[field] = column;
}

/*
 * Matches the fields whose names[] are not NULL.  `written` has the names as the file spells them,
 * or is NULL.  Exact matches are made first, so that a loose match cannot take their columns.
 */
static void
match_by_name(matching *self, const char *const *names, const char *const *written)
{
    haul_file_profile *profile = self->detector->profile;
    bool *is_exact = haul_arena_array(&profile->arena, self->table.count, sizeof(bool));

    for (size_t field = 0; written != NULL && field < profile->field_count; field++)
    {
        int column = haul_look_up(&self->table, written[field], /* loosely = */ false);

        if (names[field] != NULL && column != HAUL_NO_COLUMN && !self->filled[column])
        {
            assign(self, field, column);
            is_exact[column] = true;
        }
    }
    for (size_t field = 0; field < profile->field_count; field++)
    {
        int column;

        if (names[field] == NULL || profile->column_of[field] != HAUL_NO_COLUMN)
            continue;
        column = haul_look_up(&self->table, names[field], /* loosely = */ true);
        if (column == HAUL_NO_COLUMN && written != NULL)
            column = haul_look_up(&self->table, written[field], /* loosely = */ false);
        if (haul_look_up(&self->generated, names[field], /* loosely = */ false) != HAUL_NO_COLUMN ||
            column == HAUL_NO_COLUMN ||
            (self->dropped != NULL && written != NULL && is_exact[column] &&
             strcmp(written[field], self->table.names[column]) != 0))
            leave_out(self, names[field]);
        else if (!self->filled[column])
            assign(self, field, column);
        else
            haul_refuse_file(profile, header_line(profile), "Choose between them with --columns.",
                             "two fields would fill column \"%s\"", self->table.names[column]);
    }
}

void
haul_match_names(haul_detector *detector, const haul_column_list *target, const char **names)
{
    matching self = begin_matching(detector, target);

    match_by_name(&self, names, NULL);
    detector->profile->field_names = names;
}

/* Matches the fields by header_names and --columns, and tells what that leaves out. */
static void
match_header(matching *self)
{
    haul_file_profile *profile = self->detector->profile;
    size_t last = profile->field_count - 1;
    const char **names;

    if (profile->options->columns != NULL)
    {
        names = haul_mapped_names(self->detector, profile->delimited ? "header" : "file");
        self->detector->last_field_void = false;
    }
    else
    {
        names = haul_valid_names(&profile->arena, profile->header_names, profile->field_count);
        if (haul_look_up(&self->table, names[last], /* loosely = */ false) != HAUL_NO_COLUMN ||
            profile->options->ignores_extra == HAUL_YES)
            self->detector->last_field_void = false;
        if (self->detector->last_field_void)
            names[last] = NULL;
    }
    match_by_name(self, names, profile->maps_all_fields ? NULL : profile->header_names);
    profile->field_names = names;

    if (memchr(self->filled, true, self->table.count) == NULL && self->target->read == NULL)
        haul_refuse_file(profile, header_line(profile),
                         haul_list_names("The file has: ", profile->header_names,
                                         profile->field_count, ". Rename fields with --columns.")
                             .text,
                         "no field of the file is a column that can be loaded");
    haul_warn_dropped(profile, self->dropped, self->dropped_count);
    haul_warn_unfilled(profile, self->target, self->filled);
    for (size_t column = 0; column < self->table.count && self->target->numbered != NULL; column++)
        if (!self->filled[column] && self->target->numbered[column])
            haul_note(profile, "column \"%s\" is not in the file, and gets its default",
                      self->table.names[column]);
}

/* A load often takes a few of such a file's many columns, so unmatched fields are no error. */
void
haul_match_listed(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    matching self;
    size_t kept = 0;

    haul_detector_read_names(detector, NULL);
    self = begin_matching(detector, target);
    if (profile->options->ignores_extra != HAUL_NO)
        self.dropped = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));
    match_header(&self);

    /* The reader is not told of the other fields, so it neither reads nor checks them. */
    for (size_t field = 0; field < profile->field_count; field++)
        if (profile->column_of[field] != HAUL_NO_COLUMN || haul_is_read(profile, target, field))
        {
            profile->field_names[kept] = profile->field_names[field];
            profile->header_names[kept] = profile->header_names[field];
            profile->column_of[kept++] = profile->column_of[field];
        }
    if (kept == 0)
        haul_refuse_file(profile, 0, "", "no field of the file is loaded, or read by --set");
    profile->field_count = kept;
}

void
haul_match_columns(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    const haul_mapping *mappings = profile->mappings;
    size_t most = mappings != NULL ? profile->mapping_count : target->count;
    const char **names = haul_arena_array(&profile->arena, most, sizeof(char *));

    profile->field_count = 0;
    profile->header_names = haul_arena_array(&profile->arena, most, sizeof(char *));
    for (size_t i = 0; i < most; i++)
    {
        if (mappings == NULL && !haul_column_has_position(target, i))
            continue;
        names[profile->field_count] =
            mappings != NULL ? mappings[i].column : target->columns[i].name;
        profile->header_names[profile->field_count++] =
            mappings != NULL && mappings[i].renames ? mappings[i].field : NULL;
    }
    haul_match_names(detector, target, names);
}

/* Gives the fields in order to the columns that nothing else fills, if they are just so many. */
static bool
match_unsupplied(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    size_t count = 0;

    for (size_t column = 0; column < target->count; column++)
        count += haul_column_has_position(target, column);
    if (profile->field_count == target->count || count == target->count ||
        (count != profile->field_count &&
         count + detector->last_field_void != profile->field_count))
        return false;
    detector->last_field_void = count < profile->field_count;
    count = 0;
    for (size_t column = 0; column < target->count; column++)
        if (haul_column_has_position(target, column))
            profile->column_of[count++] = (int) column;
    return true;
}

void
haul_match_header(haul_detector *detector, const haul_column_list *target)
{
    haul_file_profile *profile = detector->profile;
    matching self = begin_matching(detector, target);

    if (profile->options->ignores_extra == HAUL_YES)
        self.dropped = haul_arena_array(&profile->arena, profile->field_count, sizeof(char *));
    if (profile->header_names != NULL || profile->options->columns != NULL)
        match_header(&self);
    else if (!match_unsupplied(detector, target))
        match_by_position(detector, &self.table);
}
