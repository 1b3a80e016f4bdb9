/*
 * plan.c: lists the steps of a restore, and numbers them for the journal.
 *
 * An entry's number comes from its place among all the archive's entries, selected or not, so that
 * an interrupted run may go on with --no-owner or --no-acl added.  Each entry takes two numbers:
 * its own, and that of the ANALYZE of the table that it makes or fills.
 */
#include "cli/restore/plan.h"

#include "cli/restore/archive_data.h"

#include <openssl/sha.h>
#include <stdlib.h>

#define CREATE_PUBLIC "CREATE SCHEMA "

/* The kinds of entry that may run beside the loading of tables. */
#define PARALLEL_KINDS                                                                             \
    "INDEX|INDEX ATTACH|CONSTRAINT|CHECK CONSTRAINT|FK CONSTRAINT|STATISTICS|BLOB METADATA"

void
haul_step_list_add(haul_arena *arena, haul_step_list *list, haul_restore_step *step)
{
    /* The capacity is the least power of two that holds the count. */
    if ((list->count & (list->count - 1)) == 0)
    {
        haul_restore_step **items =
            haul_arena_array(arena, haul_max(2 * list->count, 1), sizeof(*items));

        for (size_t i = 0; i < list->count; i++)
            items[i] = list->items[i];
        list->items = items;
    }
    list->items[list->count++] = step;
}

haul_restore_step *
haul_plan_add_step(haul_restore_plan *plan, haul_restore_action kind, haul_restore_stage stage)
{
    haul_restore_step *step = haul_arena_array(plan->arena, 1, sizeof(*step));

    *step = (haul_restore_step){.kind = kind,
                                .stage = stage,
                                .position = plan->steps.count,
                                .number = HAUL_STEP_UNRECORDED};
    haul_step_list_add(plan->arena, &plan->steps, step);
    return step;
}

haul_restore_step *
haul_plan_need(const haul_restore_plan *plan, const haul_toc_entry *entry, size_t n)
{
    const haul_toc_entry *needed = haul_archive_find(plan->archive, entry->needs[n]);

    return needed != NULL ? plan->by_entry[needed - plan->archive->entries] : NULL;
}

bool
haul_rows_are_routed(const haul_restore_table *table)
{
    const haul_toc_entry *entry = table->rows != NULL ? table->rows->entry : NULL;

    /* Compare is_load_via_partition_root().  Older archives do not mark INSERTs that are routed. */
    if (entry == NULL || !entry->has_data)
        return false;
    if (!haul_sql_begins(entry->copy, "COPY "))
        return table->is_partition || entry->definition[0] != '\0';
    return !haul_sql_names_table(entry->copy + strlen("COPY "), table->schema, table->name);
}

bool
haul_table_stands_alone(const haul_restore_table *table)
{
    /* A partition without rows of its own may get some from a row source, through its root. */
    return table->is_made_here && table->relkind == 'r' && !haul_rows_are_routed(table) &&
           !(table->is_partition && table->rows == NULL);
}

char *
haul_step_subject(const haul_restore_step *step)
{
    const haul_toc_entry *entry = step->entry;

    if (step->table != NULL && (step->kind != HAUL_STEP_SQL || entry == NULL))
        return haul_string("%s", step->table->figures.name);
    return haul_string("%s %s%s%s", entry->kind, entry->schema, entry->schema[0] != '\0' ? "." : "",
                       entry->name);
}

static bool
is_listed(const haul_strings *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return true;
    return list->count == 0;
}

/* Whether -n and -t select a table's rows or large objects; compare _tocEntryRequired(). */
static bool
is_data_selected(const haul_restore_options *options, const haul_toc_entry *entry)
{
    if (haul_toc_is(entry, "BLOBS"))
        return options->schemas.count == 0 && options->tables.count == 0;
    return is_listed(&options->schemas, entry->schema) && is_listed(&options->tables, entry->name);
}

/* Whether an entry is a comment, a label or the privileges of an object of that sort. */
static bool
is_about(const haul_toc_entry *entry, const char *sort)
{
    return haul_toc_is(entry, "COMMENT|SECURITY LABEL|ACL") && haul_sql_begins(entry->name, sort);
}

/* Whether an entry holds values that may differ from run to run, and is restored by every run. */
static bool
is_repeated(const haul_restore_plan *plan, const haul_toc_entry *entry)
{
    return haul_toc_is(entry, "SEQUENCE SET|STATISTICS DATA") ||
           (plan->task->has_newer_values &&
            (haul_toc_is(entry, "BLOB|BLOBS|BLOB METADATA") || is_about(entry, "LARGE OBJECT")));
}

/*
 * The stage of an entry without data, whose dependencies have theirs.  Compare
 * _tocEntryRestorePass() and restore_toc_entries_prefork().
 */
static haul_restore_stage
stage_of(const haul_restore_plan *plan, const haul_toc_entry *entry, bool is_before_data)
{
    /* Default privileges outlive --clean, and would apply to whatever a later run makes again. */
    if (haul_toc_is(entry, "DEFAULT ACL|EVENT TRIGGER") || is_about(entry, "EVENT TRIGGER "))
        return HAUL_STAGE_CLOSE;
    if (haul_toc_is(entry, "MATERIALIZED VIEW DATA") ||
        (haul_toc_is(entry, "STATISTICS DATA") && entry->section == HAUL_SECTION_POST_DATA))
        return HAUL_STAGE_REFRESH;
    if (haul_toc_is(entry, "ACL"))
        return HAUL_STAGE_ADORN;
    if (entry->section == HAUL_SECTION_PRE_DATA || is_before_data)
        return HAUL_STAGE_DEFINE;
    if (!haul_toc_is(entry, PARALLEL_KINDS))
        return HAUL_STAGE_ADORN;
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_restore_step *needed = haul_plan_need(plan, entry, i);

        if (needed != NULL && needed->stage > HAUL_STAGE_FILL)
            return HAUL_STAGE_ADORN;
    }
    return HAUL_STAGE_FILL;
}

static haul_restore_table *
add_table(haul_restore_plan *plan, const haul_toc_entry *entry)
{
    haul_restore_table *table = &plan->tables[plan->table_count++];
    char *schema = haul_double_quoted(entry->schema);
    char *name = haul_double_quoted(entry->name);

    table->schema = entry->schema;
    table->name = entry->name;
    table->sql_name = haul_arena_format(plan->arena, "%s.%s", schema, name);
    table->figures.name = haul_arena_format(plan->arena, "%s.%s", entry->schema, entry->name);
    table->part_count = 1;
    table->analyze = haul_plan_add_step(plan, HAUL_STEP_ANALYZE, HAUL_STAGE_FILL);
    table->analyze->table = table;
    free(schema);
    free(name);
    return table;
}

/* The table that an entry of data fills, which is listed now unless the archive makes it. */
static haul_restore_table *
table_to_fill(haul_restore_plan *plan, const haul_toc_entry *entry)
{
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_restore_step *needed = haul_plan_need(plan, entry, i);

        if (needed != NULL && needed->table != NULL && needed->table->rows == NULL &&
            strcmp(needed->table->schema, entry->schema) == 0 &&
            strcmp(needed->table->name, entry->name) == 0)
            return needed->table;
    }
    return add_table(plan, entry);
}

static haul_restore_step *
add_entry(haul_restore_plan *plan, const haul_toc_entry *entry, haul_restore_action kind,
          haul_restore_stage stage)
{
    haul_restore_step *step = haul_plan_add_step(plan, kind, stage);

    step->entry = entry;
    plan->by_entry[entry - plan->archive->entries] = step;
    return step;
}

/* Adds a step for each entry that pg_restore has written. */
static void
add_script(haul_restore_plan *plan)
{
    const haul_toc_entry *first_data = plan->archive->entries;
    const haul_toc_entry *end = first_data + plan->archive->entry_count;

    while (first_data < end && first_data->section < HAUL_SECTION_DATA)
        first_data++;
    for (size_t i = 0; i < plan->script->item_count; i++)
    {
        const haul_toc_entry *entry = plan->script->items[i].entry;
        haul_restore_step *step =
            add_entry(plan, entry, HAUL_STEP_SQL, stage_of(plan, entry, entry < first_data));

        step->sql = plan->script->items[i].sql;
        if (haul_toc_is(entry, "TABLE|MATERIALIZED VIEW"))
        {
            step->table = add_table(plan, entry);
            step->table->is_made_here = true;
        }
        else if (haul_toc_is(entry, "MATERIALIZED VIEW DATA"))
        {
            step->table = table_to_fill(plan, entry);
            step->table->rows = step;
            step->table->analyze->stage = HAUL_STAGE_REFRESH;
        }

        /* "pg_dump -n public" creates the schema that every database has. */
        if (haul_toc_is(entry, "SCHEMA") && strcmp(entry->name, "public") == 0 &&
            haul_sql_begins(step->sql, CREATE_PUBLIC))
            step->sql = haul_arena_format(plan->arena, CREATE_PUBLIC "IF NOT EXISTS %s",
                                          step->sql + strlen(CREATE_PUBLIC));
    }
}

/* Adds a step for each selected entry that has data. */
static void
add_data(haul_restore_plan *plan)
{
    for (size_t i = 0; i < plan->archive->entry_count; i++)
    {
        const haul_toc_entry *entry = &plan->archive->entries[i];
        haul_restore_step *step;

        if (!entry->has_data || !is_data_selected(plan->task->options, entry))
            continue;
        if (!haul_toc_is(entry, "TABLE DATA|BLOBS"))
            haul_throw(HAUL_EXIT_DATA, "the archive has data of an unknown kind, %s", entry->kind);
        haul_archive_check_data(plan->archive, entry);
        step = add_entry(plan, entry, HAUL_STEP_LARGE_OBJECTS, HAUL_STAGE_FILL);
        if (haul_toc_is(entry, "TABLE DATA"))
        {
            step->kind = HAUL_STEP_ROWS;
            step->table = table_to_fill(plan, entry);
            step->table->rows = step;
            step->table->figures.expected_bytes = entry->bytes;
        }
    }
}

/* Adds a string, and its NUL, to what the fingerprint is made of. */
static void
put_field(haul_buffer *text, const char *field)
{
    haul_put(text, field, strlen(field) + 1);
}

/* Numbers the steps that have entries, and describes those entries in `meaning`. */
static void
number_entries(haul_restore_plan *plan, haul_buffer *meaning)
{
    for (size_t i = 0; i < plan->archive->entry_count; i++)
    {
        const haul_toc_entry *entry = &plan->archive->entries[i];
        haul_restore_step *step = plan->by_entry[i];

        if (is_repeated(plan, entry))
            continue;
        put_field(meaning, entry->kind);
        put_field(meaning, entry->schema);
        put_field(meaning, entry->name);
        put_field(meaning, entry->definition);
        put_field(meaning, entry->owner);
        put_field(meaning, entry->tablespace);
        put_field(meaning, entry->access_method);
        if (step != NULL)
            step->number = plan->number_count;
        if (step != NULL && step->table != NULL)
            step->table->analyze->number = plan->number_count + 1;
        plan->number_count += 2;
    }
}

static int
compare_sources(const void *left, const void *right)
{
    const haul_source_table *a = *(haul_source_table *const *) left;
    const haul_source_table *b = *(haul_source_table *const *) right;
    int order = strcmp(a->schema, b->schema);

    return order != 0 ? order : strcmp(a->name, b->name);
}

/* Adds and numbers a step for each table of the row source that the archive makes. */
static void
add_source(haul_restore_plan *plan, const haul_row_source *source, haul_buffer *meaning)
{
    haul_source_table **sorted =
        haul_arena_array(plan->arena, source->table_count, sizeof(*sorted));

    for (size_t i = 0; i < source->table_count; i++)
        sorted[i] = &source->tables[i];
    qsort(sorted, source->table_count, sizeof(*sorted), compare_sources);
    for (size_t i = 0; i < plan->table_count; i++)
    {
        haul_restore_table *table = &plan->tables[i];
        const haul_source_table *key =
            &(haul_source_table){.schema = table->schema, .name = table->name};
        haul_source_table **found =
            bsearch(&key, sorted, source->table_count, sizeof(key), compare_sources);

        if (found == NULL)
            continue;
        if (table->rows != NULL)
            haul_throw(HAUL_EXIT_FAILED, "the rows of %s would come twice", table->figures.name);
        table->source = *found;
        table->source->is_selected = true;
        table->figures.expected_bytes = table->source->bytes;
        table->rows = haul_plan_add_step(plan, HAUL_STEP_ROWS, HAUL_STAGE_FILL);
        table->rows->table = table;
        table->rows->number = plan->number_count++;
        put_field(meaning, table->sql_name);
    }
}

static void
set_fingerprint(haul_restore_plan *plan, haul_buffer *meaning)
{
    const haul_restore_task *task = plan->task;
    unsigned char digest[SHA256_DIGEST_LENGTH];

    put_field(meaning, task->command);
    put_field(meaning, task->identity != NULL ? task->identity : plan->archive->origin);
    for (size_t i = 0; i < task->options->schemas.count; i++)
        haul_putf(meaning, "-n %s\n", task->options->schemas.items[i]);
    for (size_t i = 0; i < task->options->tables.count; i++)
        haul_putf(meaning, "-t %s\n", task->options->tables.items[i]);
    SHA256((const unsigned char *) meaning->data, meaning->length, digest);
    plan->fingerprint = "";
    for (size_t i = 0; i < sizeof(digest); i++)
        plan->fingerprint = haul_arena_format(plan->arena, "%s%02x", plan->fingerprint, digest[i]);
}

haul_restore_plan *
haul_plan_restore(haul_arena *arena, const haul_restore_task *task)
{
    haul_restore_plan *plan = haul_arena_array(arena, 1, sizeof(*plan));
    haul_buffer meaning = {0};
    size_t most_tables = 0;

    plan->arena = arena;
    plan->task = task;
    plan->archive = haul_archive_open(arena, task->archive);
    plan->script = haul_script_make(arena, plan->archive, task->options);
    plan->by_entry = haul_arena_array(arena, plan->archive->entry_count, sizeof(*plan->by_entry));
    for (size_t i = 0; i < plan->archive->entry_count; i++)
        most_tables += haul_toc_is(&plan->archive->entries[i],
                                   "TABLE|TABLE DATA|MATERIALIZED VIEW|MATERIALIZED VIEW DATA");
    plan->tables = haul_arena_array(arena, most_tables, sizeof(*plan->tables));

    add_script(plan);
    add_data(plan);
    if (plan->steps.count == 0 && task->options->schemas.count + task->options->tables.count > 0)
        haul_throw(HAUL_EXIT_REFUSED, "--schema and --table select nothing\nhint: Each takes one "
                                      "whole name, without quotes or a schema before it.");
    number_entries(plan, &meaning);
    if (task->source != NULL)
        add_source(plan, task->source, &meaning);
    set_fingerprint(plan, &meaning);
    haul_buffer_free(&meaning);
    return plan;
}
