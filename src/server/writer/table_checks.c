/*
 * table_checks.c: gathers a table's domains, generated columns, constraints and partition keys.
 * Compare ExecConstraints(), ExecComputeStoredGenerated() and ExecFindPartition().
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "partitioning/partdesc.h"
#include "rewrite/rewriteHandler.h"

#include "server/compat/checks.h"
#include "server/compat/executor.h"
#include "server/expression/partition_key.h"
#include "server/writer/table_checks.h"

#define PARTITIONS_CHANGED "a partition has been attached or detached during the load"

/* A partitioned table that has had a row.  The executor keeps the relation open. */
typedef struct routing_level
{
    haul_partition_level core;
    Relation table;
    PartitionDesc partitions;     /* as the statement's routing sees them */
    struct routing_level **below; /* by index; NULL for a leaf, or until it has had a row */
    const char *reason;           /* why the core cannot route by this table's key; or NULL */
} routing_level;

/* Returns the compiler's failure, if there is one, and makes it ready for the next expression. */
static haul_unproved
take_failure(haul_table_checks *self, const char *object)
{
    const char *reason = self->compiler.builder.reason;

    self->compiler.builder.reason = NULL;
    return (haul_unproved){reason, reason != NULL ? object : NULL};
}

/* ---- Columns ---- */

static void
compile_domains(haul_table_checks *self, const haul_tuple_chunk_plan *plan)
{
    haul_compiler *compiler = &self->compiler;
    size_t count = plan->setup->column_count;
    const haul_expression **domains = palloc0(count * sizeof(*domains));

    for (size_t i = 0; i < count; i++)
    {
        int number = (int) plan->columns[i].attribute;

        if (!plan->columns[i].checked)
            continue;
        domains[i] = haul_compile_domain(
            compiler, TupleDescAttr(RelationGetDescr(compiler->root), number)->atttypid,
            haul_compile_column(compiler, compiler->root, number));
        self->domain_reasons[i] = take_failure(self, NULL).reason;
        if (domains[i] != NULL)
            self->early.domains = domains;
    }
}

/* Gives each stored generated column an expression, and a column of the batch for its values. */
static haul_unproved
compile_generated_columns(haul_table_checks *self, size_t input_columns)
{
    haul_row_checks *checks = &self->early;
    Relation root = self->compiler.root;
    size_t size = checks->layout.count * sizeof(haul_tuple_attribute);
    haul_tuple_attribute *attributes = memcpy(palloc(size), checks->layout.attributes, size);
    haul_generated_column *generated = palloc(checks->layout.count * sizeof(*generated));

    checks->layout.attributes = attributes;
    checks->generated = generated;
    for (int i = 0; i < (int) checks->layout.count; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(root), i);
        const haul_expression *value;

        if (attribute->attgenerated != ATTRIBUTE_GENERATED_STORED)
            continue;
        value = haul_compile(&self->compiler, root, build_column_default(root, i + 1));
        if (value == NULL || value->type == HAUL_TYPE_OTHER)
        {
            haul_build_failure(&self->compiler.builder, HAUL_UNKNOWN_EXPRESSION);
            return take_failure(self, NameStr(attribute->attname));
        }
        attributes[i].column = (int) (input_columns + checks->generated_count);
        generated[checks->generated_count++] = (haul_generated_column){i, value};
    }
    return (haul_unproved){0};
}

/* ---- Constraints ---- */

/* Whether the root enforces a CHECK of that name, which its partitions then have as well. */
static bool
root_has_check(const haul_table_checks *self, const char *name)
{
    const TupleConstr *constraints = RelationGetDescr(self->compiler.root)->constr;

    for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
        if (strcmp(constraints->check[i].ccname, name) == 0)
            return haul_check_is_enforced(&constraints->check[i]);
    return false;
}

/*
 * Compiles the constraints that nothing else has tested into *condition, which is NULL if there are
 * none.  A partition must have the root's order of columns.  The core tests the root's NOT NULL by
 * itself, except in a generated column.
 */
static haul_unproved
compile_constraints(haul_table_checks *self, Relation table, const haul_expression **condition)
{
    haul_compiler *compiler = &self->compiler;
    haul_expression_builder *builder = &compiler->builder;
    TupleDesc descriptor = RelationGetDescr(table);
    bool is_root = table == compiler->root;
    List *conditions = NIL;

    for (int i = 0; i < descriptor->natts; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);

        if (!attribute->attnotnull ||
            (is_root ? !attribute->attgenerated
                     : TupleDescAttr(RelationGetDescr(compiler->root), i)->attnotnull))
            continue;
        conditions = haul_add_node(
            conditions, haul_build_is_not_null(builder, haul_compile_column(compiler, table, i)));
        if (builder->reason != NULL)
            return take_failure(self, NULL);
    }
    for (int i = 0; descriptor->constr != NULL && i < descriptor->constr->num_check; i++)
    {
        const ConstrCheck *check = &descriptor->constr->check[i];

        if (!haul_check_is_enforced(check) || (!is_root && root_has_check(self, check->ccname)))
            continue;
        conditions =
            haul_add_node(conditions, haul_compile(compiler, table, stringToNode(check->ccbin)));
        if (builder->reason != NULL)
            return take_failure(self, check->ccname);
    }
    if (is_root && RelationGetPartitionQual(table) != NIL)
    {
        conditions = haul_add_node(
            conditions, haul_compile(compiler, table, (Node *) RelationGetPartitionQual(table)));
        if (builder->reason != NULL)
            return take_failure(self, RelationGetRelationName(table));
    }
    *condition = conditions != NIL ? haul_build_and(builder, conditions) : NULL;
    return take_failure(self, NULL);
}

/* ---- Routing ---- */

/* Gives a level's partitions their numbers. */
static void
number_partitions(haul_table_checks *self, haul_partition_level *level, int count)
{
    level->first = self->partition_count;
    level->below = palloc(count * sizeof(*level->below));
    for (int i = 0; i < count; i++)
        atomic_init(&level->below[i], NULL);
    self->partition_count += count;
}

/* Makes the level of a partitioned table that the statement's routing has opened. */
static routing_level *
make_level(haul_table_checks *self, Relation table)
{
    routing_level *level = palloc0(sizeof(*level));

    level->table = table;
    level->partitions =
        PartitionDirectoryLookup(self->context->estate->es_partition_directory, table);
    level->below = palloc0(level->partitions->nparts * sizeof(routing_level *));
    if (level->partitions->nparts == 0)
        level->reason = "the table has no partitions";
    else if (haul_build_partition_choice(&self->compiler.builder, RelationGetPartitionKey(table),
                                         haul_compile_partition_keys(&self->compiler, table),
                                         level->partitions->boundinfo, &level->core))
        number_partitions(self, &level->core, level->partitions->nparts);
    else
        level->reason = take_failure(self, NULL).reason;
    return level;
}

/*
 * Returns a partition's index in a level, or -1 if the level's bounds do not say which rows it
 * takes.
 *
 * They do not for a default partition if another partition has been attached since the statement
 * began; ExecFindPartition() tests each row for that.  ATTACH locks the default partition, so none
 * can happen once that has had a row, and this need be tested only once.
 */
static int
find_partition(const routing_level *level, Oid partition)
{
    PartitionDesc known = level->partitions;

    for (int i = 0; i < known->nparts; i++)
    {
        if (known->oids[i] != partition)
            continue;
        if (i == known->boundinfo->default_index &&
            RelationGetPartitionDesc(level->table, /* omit_detached = */ false)->nparts !=
                known->nparts)
            break;
        return i;
    }
    return -1;
}

/* Returns the level of a partition that is partitioned itself.  Helpers see it from now on. */
static routing_level *
level_below(haul_table_checks *self, routing_level *level, int index)
{
    if (level->below[index] == NULL)
    {
        Relation table = table_open(level->partitions->oids[index], NoLock);

        level->below[index] = make_level(self, table);
        table_close(table, NoLock);
        if (level->below[index]->reason == NULL)
            atomic_store(&level->core.below[index], &level->below[index]->core);
    }
    return level->below[index];
}

/* Finds a leaf's level and its index there.  Returns why the core cannot route to it, or NULL. */
static const char *
find_leaf(haul_table_checks *self, Oid leaf, routing_level **level, int *index)
{
    List *ancestors; /* the parent first */
    int depth = 0;

    *level = self->root_level;
    *index = find_partition(*level, leaf);
    if (*index >= 0)
        return NULL;

    ancestors = get_partition_ancestors(leaf);
    while (depth < list_length(ancestors) &&
           list_nth_oid(ancestors, depth) != RelationGetRelid(self->compiler.root))
        depth++;
    while (depth-- > 0)
    {
        *index = find_partition(*level, list_nth_oid(ancestors, depth));
        if (*index < 0)
            return PARTITIONS_CHANGED;
        *level = level_below(self, *level, *index);
        if ((*level)->reason != NULL)
            return (*level)->reason;
    }
    *index = find_partition(*level, leaf);
    return *index < 0 ? PARTITIONS_CHANGED : NULL;
}

/* Why a tuple that was formed for the root is not the one that a partition would store, or NULL. */
static const char *
compare_with_root(const haul_table_checks *self, ResultRelInfo *partition)
{
    Relation root = self->compiler.root;
    Relation table = partition->ri_RelationDesc;

    if (ExecGetRootToChildMap(partition, self->context->estate) != NULL)
        return "a partition's columns are in another order than its parent's, or only one of the "
               "two has had a column dropped";
    for (int i = 0; i < RelationGetNumberOfAttributes(root); i++)
    {
        char generated = TupleDescAttr(RelationGetDescr(root), i)->attgenerated;

        if (generated != TupleDescAttr(RelationGetDescr(table), i)->attgenerated ||
            (generated &&
             !equal(build_column_default(root, i + 1), build_column_default(table, i + 1))))
            return "a partition generates a column by another expression than its parent";
    }
    return NULL;
}

/* Makes the level that passes the rows for which a condition is not false. */
static const haul_partition_level *
make_condition_level(haul_table_checks *self, const haul_expression *condition)
{
    static const int only_if_true[] = {-1, 0};
    haul_partition_level *level = palloc(sizeof(*level));

    *level = (haul_partition_level){.choice = condition, .indexes = only_if_true, .null_index = 0};
    number_partitions(self, level, 1);
    return level;
}

haul_unproved
haul_add_partition_checks(haul_table_checks *self, ResultRelInfo *table, uint32 *number)
{
    haul_unproved unproved = self->unproved;
    const haul_expression *condition = NULL;
    routing_level *level = NULL;
    int index = 0;

    *number = 0;
    if (unproved.reason != NULL || self->root_level == NULL)
        return unproved;
    unproved.reason = compare_with_root(self, table);
    if (unproved.reason == NULL)
        unproved.reason = find_leaf(self, RelationGetRelid(table->ri_RelationDesc), &level, &index);
    if (unproved.reason == NULL)
        unproved = compile_constraints(self, table->ri_RelationDesc, &condition);
    if (unproved.reason != NULL)
        return unproved;

    *number = level->core.first + index;
    if (condition != NULL)
    {
        const haul_partition_level *own = make_condition_level(self, condition);

        *number = own->first;
        atomic_store(&level->core.below[index], own);
    }
    return unproved;
}

/* ---- The root ---- */

/* Compiles the root's constraints and partition key, for the layout that `checks` has. */
static haul_unproved
compile_root(haul_table_checks *self, haul_row_checks *checks)
{
    Relation root = self->compiler.root;
    haul_unproved unproved;

    self->compiler.layout = &checks->layout;
    self->compiler.attributes_read = 0;
    self->compiler.met_pending = false;
    unproved = compile_constraints(self, root, &checks->condition);
    if (unproved.reason != NULL)
        return unproved;
    if (self->context->options.routing == NULL)
    {
        /* Rows need a verdict even if none of the table's constraints is enforced. */
        if (checks->condition == NULL && haul_table_has_row_checks(root))
            checks->condition = haul_build_and(&self->compiler.builder, NIL);
        return unproved;
    }
    self->root_level = make_level(self, root);
    checks->partitions = &self->root_level->core;
    return (haul_unproved){self->root_level->reason, RelationGetRelationName(root)};
}

/* Moves the constraints and the partition key to the main thread, which can read any attribute. */
static haul_unproved
compile_root_late(haul_table_checks *self)
{
    size_t size = self->early.layout.count * sizeof(haul_tuple_attribute);
    haul_tuple_attribute *attributes = memcpy(palloc(size), self->early.layout.attributes, size);

    self->early.condition = NULL;
    self->early.partitions = NULL;
    self->late = (haul_row_checks){self->early.settings, self->early.layout};
    self->late.layout.attributes = attributes;
    for (size_t i = 0; i < self->late.layout.count; i++)
    {
        attributes[i].column = (int) i;
        attributes[i].is_pending = false;
    }
    self->is_late = true;
    return compile_root(self, &self->late);
}

void
haul_compile_table_checks(haul_table_checks *self, const haul_insert_context *context,
                          const haul_tuple_chunk_plan *plan, const char *against_runs)
{
    Relation root = context->root->ri_RelationDesc;
    size_t columns = plan->setup->column_count;
    const haul_row_checks nothing = {plan->settings, plan->layout};
    const haul_expression *const *domains;

    *self = (haul_table_checks){.unproved.reason = context->options.row_by_row_reason,
                                .domain_reasons = palloc(columns * sizeof(char *)),
                                .early = nothing,
                                .compiler = {{plan->settings}, root, &plan->layout},
                                .context = context};
    for (size_t i = 0; i < columns; i++)
        self->domain_reasons[i] = self->unproved.reason;
    if (self->unproved.reason != NULL)
        return;
    compile_domains(self, plan);
    domains = self->early.domains;

    self->unproved.reason = against_runs;
    if (self->unproved.reason == NULL)
        self->unproved = compile_generated_columns(self, columns);
    if (self->unproved.reason == NULL)
    {
        self->unproved = compile_root(self, &self->early);
        if (self->compiler.met_pending)
            self->unproved = compile_root_late(self);
    }
    if (self->unproved.reason != NULL)
    {
        self->early = nothing;
        self->early.domains = domains;
        self->is_late = false;
    }
}
