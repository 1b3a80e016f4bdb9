/*
 * inferred_table.c: gathers a new table's columns, and their stats, from some files.
 */
#include "cli/schema/inferred_table.h"

#include "cli/common/progress.h"
#include "cli/detect/steps.h"
#include "cli/input/name_index.h"
#include "cli/schema/column_types.h"

#include <stdlib.h>

struct haul_inferred_table
{
    haul_new_columns set;
    haul_table_basis basis;
    bool *added;           /* for each column: whether it is no field of the first file */
    haul_detector **files; /* each is NULL once it has been opened for the load */
    size_t file_count;
};

/* The position of a name among others, compared as a field's name is with the columns'. */
static int
position_of(const haul_strings *names, const char *name)
{
    haul_arena arena = {0};
    haul_name_index index = haul_index_names(&arena, names->items, names->count);
    int position = haul_look_up(&index, name, /* loosely = */ true);

    haul_arena_free(&arena);
    return position;
}

/* Appends the folders' keys that no name stands for yet. */
static void
add_keys(haul_inferred_table *table, haul_strings *names)
{
    const haul_table_basis *basis = &table->basis;

    for (size_t i = 0; basis->places != NULL && i < basis->paths->count; i++)
        for (size_t pair = 0; pair < basis->places[i].pair_count; pair++)
        {
            const char *key = basis->places[i].pairs[pair].key;

            if (position_of(names, key) == HAUL_NO_COLUMN)
                haul_arena_push(&table->set.arena, names, "%s", key);
        }
}

/* Gives each column of --set its name, in place of a like one or at the end.  Returns the places.
 */
static int *
place_assignments(haul_arena *arena, const haul_assignments *sets, haul_strings *names)
{
    int *places = haul_arena_array(arena, sets->count, sizeof(int));

    for (size_t i = 0; i < sets->count; i++)
    {
        if ((places[i] = position_of(names, sets->items[i].column)) == HAUL_NO_COLUMN)
        {
            places[i] = (int) names->count;
            haul_arena_push(arena, names, "%s", sets->items[i].column);
        }
        haul_assert(names->items != NULL);
        names->items[places[i]] = sets->items[i].column;
    }
    return places;
}

/* Gives a column of --set its expression's type, unless --type has chosen one. */
static void
type_computed_column(haul_new_columns *set, int column, const haul_assignment *assignment)
{
    if (set->chosen[column])
        return;
    set->chosen[column] = true;
    set->columns[column].type_name = assignment->type_name != NULL ? assignment->type_name : "text";
    if (assignment->type_name == NULL)
        haul_arena_push(&set->arena, &set->notes,
                        "column \"%s\" is shown as text, but --create gives it the type of its "
                        "expression, which only a server knows; name the type with --type",
                        set->columns[column].name);
}

/* Makes the columns, from the first file's fields that are to be loaded, and applies --type. */
static void
take_columns(haul_inferred_table *table, haul_detector *detector)
{
    haul_new_columns *set = &table->set;
    const haul_file_options *options = table->basis.options;
    haul_file_profile *profile = detector->profile;
    size_t fields = profile->field_count;
    const char **wanted = options->columns != NULL
                              ? haul_mapped_names(detector, profile->delimited ? "header" : "file")
                              : haul_valid_names(&profile->arena, profile->header_names, fields);
    haul_assignments sets = table->basis.sets != NULL
                                ? *table->basis.sets
                                : haul_parse_assignments(&set->arena, options);
    haul_strings kept = {0};
    const char **names;
    size_t own_count;
    int *computed;

    profile->column_of = haul_arena_array(&profile->arena, fields, sizeof(int));
    for (size_t field = 0; field < fields; field++)
    {
        profile->column_of[field] = wanted[field] != NULL ? (int) kept.count : HAUL_NO_COLUMN;
        if (wanted[field] != NULL)
            haul_arena_push(&set->arena, &kept, "%s", wanted[field]);
    }
    own_count = kept.count;
    add_keys(table, &kept);
    computed = place_assignments(&set->arena, &sets, &kept);
    names = haul_valid_names(&set->arena, kept.items, kept.count);
    if (options->lower_names)
        haul_lower_names(&set->arena, names, kept.count, &set->notes);

    set->count = kept.count;
    set->columns = haul_arena_array(&set->arena, set->count, sizeof(haul_column));
    set->stats = haul_arena_array(&set->arena, set->count, sizeof(haul_field_stats));
    set->chosen = haul_arena_array(&set->arena, set->count, sizeof(bool));
    set->described = haul_arena_array(&set->arena, set->count, sizeof(bool));
    table->added = haul_arena_array(&set->arena, set->count, sizeof(bool));
    for (size_t i = 0; i < set->count; i++)
    {
        set->columns[i] = (haul_column){.name = names[i], .typmod = -1};
        table->added[i] = i >= own_count;
    }
    haul_apply_types(set, options, profile->name);
    for (size_t i = 0; i < sets.count; i++)
        type_computed_column(set, computed[i], &sets.items[i]);
}

/* Drops the column of the first file's last field.  The added ones after it have no stats yet. */
static void
drop_column(haul_inferred_table *table, size_t column)
{
    haul_new_columns *set = &table->set;

    for (set->count--; column < set->count; column++)
    {
        set->columns[column] = set->columns[column + 1];
        set->chosen[column] = set->chosen[column + 1];
        table->added[column] = true;
    }
}

/* Gives the columns the types that a file describes, which must be those of earlier such files. */
static void
adopt_types(haul_new_columns *set, const haul_file_profile *profile, const char *const *types)
{
    for (size_t field = 0; field < profile->field_count; field++)
    {
        int index = profile->column_of[field];
        haul_column *column;

        if (index == HAUL_NO_COLUMN || set->chosen[index])
            continue;
        column = &set->columns[index];
        if (set->described[index] && strcmp(column->type_name, types[field]) != 0)
            haul_refuse_file(profile, 0, "Choose its type with --type.",
                             "column \"%s\" is %s here, and %s before", column->name, types[field],
                             column->type_name);
        column->type_name = haul_arena_text(&set->arena, types[field], strlen(types[field]));
        set->described[index] = true;
    }
}

/* Adds the stats of one file's field to those of its column. */
static void
merge_stats(const haul_file_options *options, haul_field_stats *all, const haul_field_stats *one)
{
    haul_inferred_type type = haul_join_types(options, all->type, one->type);

    for (size_t item = 0; item < HAUL_EVIDENCE_COUNT; item++)
        if ((one->evidence & ~all->evidence) >> item & 1)
            all->first_with[item] = one->first_with[item];
    if (type != all->type && (one->was != HAUL_INFERRED_NONE || all->type != HAUL_INFERRED_NONE))
        all->was = one->was != HAUL_INFERRED_NONE ? one->was : all->type;
    if (type != all->type)
        all->widening = one->widening;
    all->evidence |= one->evidence;
    all->type = type;
}

/*
 * Whether the file's rows must be scanned.  Those of a delimited file must.  So must those of a
 * format such as JSON Lines, if its describe() has stopped before the end of the file.
 */
static bool
needs_scan(const haul_detector *detector)
{
    const haul_file_profile *profile = detector->profile;

    return profile->delimited || (profile->textual && profile->format->reader->cut != NULL &&
                                  !detector->file->stream_ended);
}

/* Whether a field's stats bear on its column.  They say nothing of a described type like jsonb. */
static bool
has_a_say(const haul_new_columns *set, const haul_file_profile *profile, int column)
{
    return column != HAUL_NO_COLUMN &&
           (profile->delimited ||
            haul_inferred_type_named(set->columns[column].type_name) != HAUL_INFERRED_NONE);
}

/* Scans all rows of a file, and merges what they show into the columns' stats. */
static void
scan_file(haul_inferred_table *table, haul_detector *detector)
{
    bool tolerant = table->basis.tolerant;
    haul_new_columns *set = &table->set;
    const haul_file_profile *profile = detector->profile;
    haul_column_list target = haul_inferred_table_columns(table);
    size_t last = profile->field_count - 1;
    int *column_of = profile->column_of;
    bool first_is_chosen = column_of[0] != HAUL_NO_COLUMN && set->chosen[column_of[0]];
    haul_example remark;

    haul_bind(detector, &target);
    haul_progress_start("surveying");
    remark = haul_scan_values(detector, /* infers_types = */ true, tolerant);
    haul_progress_stop();
    if (remark.line != 0 && !tolerant && !first_is_chosen &&
        detector->stats[0].type != HAUL_INFERRED_TEXT)
        haul_refuse_file(profile, remark.line, HAUL_FOOTER_HINT " If it is data, pass --type.",
                         "\"%s\" would make text of a column that is %s in every row above",
                         remark.value.text, haul_inferred_sql(detector->stats[0].type));
    if (profile->delimited)
        haul_judge_commas(detector, set->chosen);

    /*
     * A trailing delimiter makes no column, unless the file has no header: the empty last field is
     * then as likely a column of NULLs.
     */
    if (detector == table->files[0] && detector->last_field_void && profile->header_names != NULL &&
        table->basis.options->columns == NULL && !detector->stats[last].filled &&
        !set->chosen[last])
    {
        drop_column(table, (size_t) column_of[last]);
        column_of[last] = HAUL_NO_COLUMN;
    }
    for (size_t field = 0; field <= last; field++)
        if (has_a_say(set, profile, column_of[field]))
            merge_stats(profile->options, &set->stats[column_of[field]], &detector->stats[field]);
}

/* Adds the values of a file's folders to the stats of the columns that the file has no field for.
 */
static void
scan_folders(haul_new_columns *set, const haul_file_profile *profile, const haul_file_place *place)
{
    haul_arena arena = {0};
    haul_name_index names =
        haul_index_target(&arena, &(haul_column_list){set->columns, .count = set->count});

    for (const haul_hive_pair *pair = place->pairs; pair < place->pairs + place->pair_count; pair++)
    {
        int column = haul_look_up(&names, pair->key, /* loosely = */ true);
        bool is_field = false;

        for (size_t field = 0; field < profile->field_count; field++)
            is_field |= profile->column_of[field] == column;
        if (column != HAUL_NO_COLUMN && !is_field && pair->value != NULL)
        {
            haul_field_stats stats = haul_folder_value_stats(profile->name, pair->value);

            merge_stats(profile->options, &set->stats[column], &stats);
        }
    }
    haul_arena_free(&arena);
}

/* Detects and scans one more file, and then lets go of its descriptor. */
static void
add_file(haul_inferred_table *table, size_t index)
{
    const haul_table_basis *basis = &table->basis;
    haul_column_list target = haul_inferred_table_columns(table);
    bool first = table->file_count == 0;
    haul_detector *detector =
        haul_detection_begin(basis->paths->items[index], basis->options, first ? NULL : &target);
    const haul_file_profile *profile = detector->profile;
    const char **types = NULL;

    table->files[table->file_count++] = detector;
    haul_resource_forget(detector);

    /* The names that a format describes are then matched as a header's are. */
    if (!profile->delimited && profile->format->reader->describe == NULL)
        haul_refuse_file(profile, 0, "Create the table yourself, and load the file into it.",
                         "format %s does not say what its columns are", profile->format->name);
    if (!profile->delimited)
        haul_detector_read_names(detector, &types);
    if (first)
        take_columns(table, detector);
    else
        haul_match_header(detector, &target);
    if (types != NULL)
        adopt_types(&table->set, profile, types);
    if (needs_scan(detector))
        scan_file(table, detector);
    if (basis->places != NULL && basis->places[index].pair_count > 0)
        scan_folders(&table->set, profile, &basis->places[index]);
    haul_input_file_release(detector->file);
}

haul_inferred_table *
haul_infer_table(const haul_table_basis *basis)
{
    const haul_strings *paths = basis->paths;
    haul_inferred_table *table = haul_alloc(1, sizeof(*table));
    haul_column_list target;

    haul_resource_remember(table, haul_inferred_table_free);
    table->basis = *basis;
    table->files = haul_arena_array(&table->set.arena, paths->count, sizeof(void *));
    for (size_t i = 0; i < paths->count; i++)
        add_file(table, i);
    haul_infer_types(&table->set, basis->options->timezone != NULL);

    /* An ambiguous date or number is found now, before there is a table. */
    target = haul_inferred_table_columns(table);
    for (size_t i = 0; i < table->file_count; i++)
    {
        haul_bind(table->files[i], &target);
        haul_resolve(table->files[i]);
        haul_summarise(table->files[i]);
    }
    haul_resource_forget(table);
    return table;
}

void
haul_inferred_table_free(void *self)
{
    haul_inferred_table *table = self;

    if (table == NULL)
        return;
    haul_resource_forget(table);
    for (size_t i = 0; i < table->file_count; i++)
        haul_detector_close(table->files[i]);
    haul_arena_free(&table->set.arena);
    free(table);
}

haul_column_list
haul_inferred_table_columns(const haul_inferred_table *table)
{
    return (haul_column_list){
        .columns = table->set.columns, .count = table->set.count, .supplied = table->added};
}

const haul_file_profile *
haul_inferred_table_profile(const haul_inferred_table *table, size_t index)
{
    return table->files[index]->profile;
}

haul_strings
haul_inferred_table_notes(const haul_inferred_table *table)
{
    return table->set.notes;
}

char *
haul_inferred_table_sql(const haul_inferred_table *table, const char *name)
{
    haul_buffer sql = {0};

    haul_putf(&sql, "CREATE TABLE %s (", name);
    for (size_t i = 0; i < table->set.count; i++)
    {
        haul_putf(&sql, "%s\n    ", i > 0 ? "," : "");
        haul_put_double_quoted(&sql, table->set.columns[i].name);
        haul_putf(&sql, " %s", table->set.columns[i].type_name);
    }
    haul_putf(&sql, "\n)");
    return sql.data;
}

haul_row_reader *
haul_inferred_table_open(haul_inferred_table *table, size_t index, const haul_column_list *target)
{
    haul_detector *detector = table->files[index];
    haul_row_reader *reader;

    if (target->count != table->set.count)
        haul_refuse_option(detector->profile, "", "the table is not the one that was designed");
    haul_bind(detector, target);
    reader = haul_detection_finish(detector);
    table->files[index] = NULL;
    return reader;
}
