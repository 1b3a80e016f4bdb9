/*
 * order.c: the graph of the parallel stages.
 *
 *   rows of tables that exist already, one by one
 *     -> rows of the other tables, each followed by its own indexes, foreign keys and ANALYZE
 *     -> rows of tables whose checks might read other tables, one by one
 *     -> all_rows -> every doubtful step -> all_ddl -> the ANALYZE that these could affect
 *
 * With the extension, a table's plain indexes move into its load, and a foreign key moves to
 * between the loads of its two tables.  docs/internals/restore.md says why the key is a step of its
 * own.
 *
 * A step leaves pg_restore's order only if its definition has a known shape.  Anything else is
 * doubtful, and waits for all the rows.
 */
#include "cli/restore/order.h"

#include <stdlib.h>

/* Costs are in bytes of rows.  A step is taken to cost these shares of its table's load. */
#define INDEX_SHARE 0.3
#define ANALYZE_SHARE 0.001

#define ALTER_ONLY "ALTER TABLE ONLY "

typedef struct orderer
{
    haul_restore_plan *plan;
    bool loads_through_keys;
    haul_restore_step *all_rows;
    haul_restore_step *all_ddl;
} orderer;

/* What the definition of an index, or of the constraint that has it, shows. */
typedef struct index_shape
{
    haul_restore_table *table; /* NULL if building the index might read another table */
    bool is_plain;             /* a B-tree of columns, which is checked at once */
    bool is_shared;            /* others may be built on the table meanwhile */
} index_shape;

/* A foreign key between ordinary tables, which may be the same; or all NULL. */
typedef struct key_shape
{
    haul_restore_table *child;
    haul_restore_table *parent;
    bool is_plain; /* valid, enforced, and served by a plain index */
} key_shape;

/* Makes a step wait for another, which may be NULL.  Other stages are in order anyway. */
static void
wait_for(orderer *self, haul_restore_step *step, haul_restore_step *earlier)
{
    if (earlier != NULL && earlier->stage == step->stage)
        haul_step_list_add(self->plan->arena, &earlier->followers, step);
}

static void
claim(orderer *self, haul_restore_step *step, haul_restore_table *table, bool is_shared)
{
    haul_table_claim *added;

    for (const haul_table_claim *old = step->claims; old != NULL; old = old->next)
        if (old->table == table)
            return;
    added = haul_arena_array(self->plan->arena, 1, sizeof(*added));
    *added = (haul_table_claim){table, is_shared, step->claims};
    step->claims = added;
}

static haul_restore_step *
add_wait(orderer *self)
{
    return haul_plan_add_step(self->plan, HAUL_STEP_WAIT, HAUL_STAGE_FILL);
}

/* Whether a table's rows are yet to be loaded, by COPY, and may wait for any other such table's. */
static bool
loads_freely(const haul_restore_table *table)
{
    return haul_table_stands_alone(table) && table->rows != NULL && !table->rows->is_done &&
           !table->has_procedural_check &&
           (table->source != NULL || table->rows->entry->copy[0] != '\0');
}

/* Whether the outline of an index's definition is that of a B-tree of columns. */
static bool
has_plain_outline(const haul_toc_entry *entry, const char *outline)
{
    const char *columns = strstr(outline, " USING btree (");

    if (haul_toc_is(entry, "CONSTRAINT"))
        return (strstr(outline, " PRIMARY KEY (") != NULL || strstr(outline, " UNIQUE ") != NULL) &&
               strstr(outline, " DEFERRABLE") == NULL && strstr(outline, " OVERLAPS") == NULL;
    if (columns == NULL || strstr(outline, " WHERE ") != NULL)
        return false;
    columns += strlen(" USING btree (");
    return columns[strcspn(columns, "()")] == ')';
}

static index_shape
shape_of_index(const haul_restore_plan *plan, const haul_restore_step *step)
{
    const haul_toc_entry *entry = step->entry;
    index_shape shape = {0};
    bool has_more;
    char *outline;

    if (!haul_toc_is(entry, "INDEX|CONSTRAINT"))
        return shape;
    outline = haul_sql_outline(entry->definition, &has_more);
    shape.is_plain = has_plain_outline(entry, outline);
    shape.is_shared = haul_toc_is(entry, "INDEX") && !has_more;
    free(outline);
    if (!shape.is_plain && haul_toc_is(entry, "CONSTRAINT"))
        return (index_shape){0};

    /* A partition's index depends on its parent's, but only their attachment needs both. */
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_toc_entry *needed = haul_archive_find(plan->archive, entry->needs[i]);
        const haul_restore_step *maker = haul_plan_need(plan, entry, i);

        if (needed == NULL || haul_toc_is(needed, "SCHEMA|COLLATION|INDEX|CONSTRAINT") ||
            (shape.is_plain && haul_toc_is(needed, "EXTENSION")))
            continue;
        if (maker == NULL || !haul_toc_is(needed, "TABLE") ||
            (shape.table != NULL && shape.table != maker->table))
            return (index_shape){0};
        shape.table = maker->table;
    }
    return shape.table != NULL && haul_table_stands_alone(shape.table) ? shape : (index_shape){0};
}

bool
haul_is_plain_index(const haul_restore_plan *plan, const haul_restore_step *step)
{
    return shape_of_index(plan, step).is_plain;
}

static key_shape
shape_of_foreign_key(const haul_restore_plan *plan, const haul_restore_step *step)
{
    const haul_toc_entry *entry = step->entry;
    key_shape shape = {0};
    bool has_more;
    char *outline;

    if (!haul_toc_is(entry, "FK CONSTRAINT") || !haul_sql_begins(entry->definition, ALTER_ONLY))
        return shape;
    for (size_t i = 0; i < entry->need_count; i++)
    {
        const haul_restore_step *needed = haul_plan_need(plan, entry, i);

        if (needed == NULL)
            continue;
        if (haul_toc_is(needed->entry, "INDEX|CONSTRAINT"))
        {
            index_shape index = shape_of_index(plan, needed);

            shape.parent = index.table;
            shape.is_plain = index.is_plain;
        }
        else if (!haul_toc_is(needed->entry, "TABLE|SCHEMA|EXTENSION"))
            return (key_shape){0};
        else if (needed->table != NULL &&
                 haul_sql_names_table(entry->definition + strlen(ALTER_ONLY), needed->table->schema,
                                      needed->table->name))
            shape.child = needed->table;
    }
    if (shape.child == NULL || shape.parent == NULL || !haul_table_stands_alone(shape.child))
        return (key_shape){0};
    outline = haul_sql_outline(entry->definition, &has_more);
    shape.is_plain &= strstr(outline, " NOT VALID") == NULL &&
                      strstr(outline, " NOT ENFORCED") == NULL && !has_more;
    free(outline);
    return shape;
}

/* Makes a step wait for the steps that the archive says it depends on, and claim their tables. */
static void
follow_archive(orderer *self, haul_restore_step *step)
{
    for (size_t i = 0; i < step->entry->need_count; i++)
    {
        haul_restore_step *needed = haul_plan_need(self->plan, step->entry, i);

        wait_for(self, step, needed);
        if (needed != NULL && needed->table != NULL && step->stage == HAUL_STAGE_FILL)
            claim(self, step, needed->table, /* is_shared = */ false);
    }
}

static void
order_index(orderer *self, haul_restore_step *step, index_shape shape)
{
    haul_restore_table *table = shape.table;

    wait_for(self, step, table->rows);
    if (self->loads_through_keys && shape.is_plain && loads_freely(table) && !step->is_done)
    {
        /* The load does this step, which is therefore done by the time that its turn comes. */
        haul_step_list_add(self->plan->arena, &table->first_indexes, step);
        table->rows->cost += INDEX_SHARE * (double) table->figures.expected_bytes;
        return;
    }
    step->cost = INDEX_SHARE * (double) table->figures.expected_bytes;
    claim(self, step, table, shape.is_shared);

    /* ANALYZE gathers statistics on an index's expressions too. */
    if (!shape.is_plain)
        wait_for(self, table->analyze, step);
}

static void
check_after_rows(orderer *self, haul_restore_step *key, haul_restore_table *child)
{
    wait_for(self, key, child->rows);
    key->cost = INDEX_SHARE * (double) child->figures.expected_bytes;
}

static void
order_foreign_key(orderer *self, haul_restore_step *step, key_shape shape)
{
    follow_archive(self, step);
    wait_for(self, step, shape.parent->rows);
    if (self->loads_through_keys && shape.is_plain && loads_freely(shape.child) &&
        !shape.parent->has_procedural_check && shape.parent->owner_can_look_up)
        haul_step_list_add(self->plan->arena, &shape.child->foreign_keys, step);
    else
        check_after_rows(self, step, shape.child);
}

/*
 * Puts a table's foreign keys before its rows, and its parents' keys before theirs.  A key that
 * would close a cycle stays after the rows.
 */
static void
put_keys_first(orderer *self, haul_restore_table *child)
{
    if (child->visit != HAUL_TABLE_UNSEEN)
        return;
    child->visit = HAUL_TABLE_ON_PATH;
    for (size_t i = 0; i < child->foreign_keys.count; i++)
    {
        haul_restore_step *key = child->foreign_keys.items[i];
        haul_restore_table *parent = shape_of_foreign_key(self->plan, key).parent;

        haul_assert(parent != NULL);
        if (parent->visit == HAUL_TABLE_ON_PATH)
        {
            check_after_rows(self, key, child);
            continue;
        }
        put_keys_first(self, parent);
        if (parent->referable == NULL)
            parent->referable = add_wait(self);
        wait_for(self, parent->referable, key);
        wait_for(self, child->rows, parent->referable);
        claim(self, child->rows, parent, /* is_shared = */ true);
        child->first_key_count++;

        /* ANALYZE's lock would hold up the load, which more steps wait for. */
        wait_for(self, parent->analyze, child->rows);
    }
    child->visit = HAUL_TABLE_SEEN;
}

static void
order_ddl(orderer *self, haul_restore_step *step)
{
    index_shape index = shape_of_index(self->plan, step);
    key_shape key = shape_of_foreign_key(self->plan, step);

    wait_for(self, self->all_ddl, step);
    if (index.table != NULL)
        order_index(self, step, index);
    else if (key.child != NULL)
        order_foreign_key(self, step, key);
    else
    {
        follow_archive(self, step);
        wait_for(self, step, self->all_rows);
        for (const haul_table_claim *on = step->claims; on != NULL; on = on->next)
        {
            step->cost += INDEX_SHARE * (double) on->table->figures.expected_bytes;
            wait_for(self, on->table->analyze, step);
        }
    }
}

/* Loads a table in parts, which commit by themselves, after a step that empties it. */
static void
divide_rows(orderer *self, haul_restore_table *table, haul_restore_step *earlier)
{
    haul_restore_plan *plan = self->plan;
    haul_restore_step *empty = haul_plan_add_step(plan, HAUL_STEP_SQL, HAUL_STAGE_FILL);

    table->part_count = haul_min(table->source->most_parts, (size_t) plan->task->options->jobs);
    empty->table = table;
    empty->sql = haul_arena_format(plan->arena, "TRUNCATE ONLY %s;", table->sql_name);
    wait_for(self, empty, earlier);
    for (size_t i = 0; i < table->part_count; i++)
    {
        haul_restore_step *part = haul_plan_add_step(plan, HAUL_STEP_PART, HAUL_STAGE_FILL);

        part->table = table;
        part->part = i;
        part->cost = table->rows->cost / (double) table->part_count;
        wait_for(self, part, empty);
        wait_for(self, table->rows, part);
    }
    table->rows->cost = 0;
}

/*
 * Whether to load a table over several connections, which gives up freezing.  That pays if one job
 * would still be loading it when the others are done.  The extension has threads of its own.
 */
static bool
is_worth_dividing(const orderer *self, const haul_restore_table *table, uint64_t all_bytes)
{
    return !self->loads_through_keys && table->source != NULL && table->source->most_parts > 1 &&
           loads_freely(table) &&
           table->figures.expected_bytes > all_bytes / (uint64_t) self->plan->task->options->jobs;
}

/* Orders the loads.  Those that go one by one keep the archive's order, as in pg_restore -j1. */
static void
order_rows(orderer *self)
{
    haul_restore_plan *plan = self->plan;
    haul_restore_step *existing_rows = add_wait(self);
    haul_restore_step *free_rows = add_wait(self);
    haul_restore_step *last_existing = NULL;
    haul_restore_step *last_checked = free_rows;
    size_t count = plan->steps.count;
    uint64_t all_bytes = 0;

    for (size_t i = 0; i < plan->table_count; i++)
        all_bytes += plan->tables[i].figures.expected_bytes;
    for (size_t i = 0; i < count; i++)
    {
        haul_restore_step *step = plan->steps.items[i];
        haul_restore_table *table = step->table;

        if (step->kind != HAUL_STEP_ROWS)
            continue;
        step->cost = (double) table->figures.expected_bytes;
        claim(self, step, table, /* is_shared = */ false);
        if (!table->is_made_here)
        {
            wait_for(self, step, last_existing);
            last_existing = step;
        }
        else if (table->has_procedural_check)
        {
            wait_for(self, step, last_checked);
            last_checked = step;
        }
        else
        {
            wait_for(self, step, existing_rows);
            wait_for(self, free_rows, step);
            if (is_worth_dividing(self, table, all_bytes))
                divide_rows(self, table, existing_rows);
        }
    }
    wait_for(self, existing_rows, last_existing);
    wait_for(self, free_rows, existing_rows);
    wait_for(self, self->all_rows, last_checked);
}

static void
order_analyze(orderer *self, haul_restore_table *table, bool has_any_rows)
{
    haul_restore_step *step = table->analyze;

    /* Statistics that call a table empty would do harm when its rows come some other way. */
    if (table->relkind == 'f' || (table->rows == NULL && !(table->has_children && has_any_rows)))
        step->is_done = true;
    step->cost = ANALYZE_SHARE * (double) table->figures.expected_bytes;
    claim(self, step, table, /* is_shared = */ false);
    wait_for(self, step, table->rows);
    if (table->has_children || !haul_table_stands_alone(table))
        wait_for(self, step, self->all_ddl);
}

void
haul_order_steps(haul_restore_plan *plan, bool loads_through_keys)
{
    orderer self = {.plan = plan, .loads_through_keys = loads_through_keys};
    size_t count = plan->steps.count;
    haul_restore_step *last_creation = NULL;
    bool has_any_rows = false;

    self.all_rows = add_wait(&self);
    self.all_ddl = add_wait(&self);
    wait_for(&self, self.all_ddl, self.all_rows);
    order_rows(&self);
    for (size_t i = 0; i < count; i++)
    {
        haul_restore_step *step = plan->steps.items[i];

        has_any_rows |= step->kind == HAUL_STEP_ROWS;
        if (step->entry == NULL || step->kind == HAUL_STEP_ROWS)
            continue;
        if (step->stage == HAUL_STAGE_REFRESH || haul_toc_is(step->entry, "BLOBS|BLOB METADATA"))
        {
            step->cost = (double) step->entry->bytes;
            follow_archive(&self, step);
        }
        else if (step->stage == HAUL_STAGE_FILL)
            order_ddl(&self, step);

        /* Each such step locks 1000 large objects, and the server's table of locks is small. */
        if (haul_toc_is(step->entry, "BLOB METADATA"))
        {
            wait_for(&self, step, last_creation);
            last_creation = step;
        }
    }
    for (size_t i = 0; i < plan->table_count; i++)
        put_keys_first(&self, &plan->tables[i]);
    for (size_t i = 0; i < plan->table_count; i++)
        order_analyze(&self, &plan->tables[i], has_any_rows);
}
