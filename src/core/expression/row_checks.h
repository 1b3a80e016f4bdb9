/*
 * row_checks.h: applies a table's compiled domains, generated columns, constraints and partition
 * keys to a batch of rows.
 *
 * For rows that pass, this does the work of domain_check(), ExecComputeStoredGenerated(),
 * ExecConstraints(), ExecPartitionCheck() and ExecFindPartition().  It never finds a row wrong: a
 * row either passes or is in doubt, and the server then takes that row through all those functions.
 */
#ifndef HAUL_EXPRESSION_ROW_CHECKS_H
#define HAUL_EXPRESSION_ROW_CHECKS_H

#include <stdatomic.h>

#include "core/expression/expression.h"
#include "core/tuple/tuple.h"

/* In place of the number of a row's partition: the row has not been proved good. */
#define HAUL_IN_DOUBT UINT32_MAX

/*
 * One step of routing: it picks one of a table's partitions.  A partition's own constraints are a
 * step too, with a single "partition" for the rows that pass.
 *
 * The partitions of all levels are numbered consecutively.  A row ends at the first partition that
 * has no level below it yet.  The main thread adds those levels while helpers run, because it may
 * look at a partition only once that has had a row.  So a number says which tests a row has passed,
 * and the main thread knows for which numbers those are all the tests.
 */
typedef struct haul_partition_level
{
    const haul_expression *choice; /* gives a place in `indexes` */
    const int *indexes;            /* a partition's index within this level; negative for none */
    int null_index;                /* the same, for a choice that is NULL */
    uint32_t first;                /* the number of the partition whose index is 0 */
    _Atomic(const struct haul_partition_level *) *below; /* by index; NULL at first */
} haul_partition_level;

typedef struct haul_generated_column
{
    size_t attribute;
    const haul_expression *value;
} haul_generated_column;

/* What is done for each row of a load.  Any pointer may be NULL, for nothing. */
typedef struct haul_row_checks
{
    const haul_value_settings *settings;

    /* The input's columns, and after them one more column of the batch for each generated one. */
    haul_layout layout;
    const haul_generated_column *generated;
    size_t generated_count;

    const haul_expression *const *domains; /* by the input's column; a value must not give false */
    const haul_expression *condition;      /* a row must not give false */
    const haul_partition_level *partitions;
} haul_row_checks;

/* Whether haul_judge_rows() has anything to do. */
haul_inline bool
haul_row_checks_give_verdicts(const haul_row_checks *checks)
{
    return checks->generated_count > 0 || checks->condition != NULL || checks->partitions != NULL;
}

/* The number of lists into which routing sorts rows by their next level.  A prime. */
#define HAUL_LEVEL_BUCKETS 509

/* One thread's working memory.  The members are private. */
typedef struct haul_row_checker
{
    const haul_row_checks *checks;
    size_t longest_value;

    /* The rows that wait for a lower level, in linked lists.  A link is a row's number plus 1. */
    uint16_t buckets[HAUL_LEVEL_BUCKETS];
    uint16_t used_buckets[HAUL_EXPRESSION_ROWS];
    size_t used_count;
    uint16_t next[HAUL_EXPRESSION_ROWS];
    const haul_partition_level *levels[HAUL_EXPRESSION_ROWS];

    haul_evaluator evaluator;
} haul_row_checker;

/* Binds the checks to a batch's columns, and to the arena for the values that are computed. */
void haul_row_checker_init(haul_row_checker *self, const haul_row_checks *checks,
                           haul_cell *const *columns, haul_arena *arena);

/*
 * Tests a converted column against its domain, and sets the state in marks[row] to HAUL_CELL_STORED
 * for each value that passes.  Returns whether all do.
 */
bool haul_check_domain(haul_row_checker *self, size_t column, size_t rows, haul_cell *marks);

/*
 * Fills in the generated columns, tests the condition, and routes the rows.  Sets partitions[row]
 * to HAUL_IN_DOUBT, or else to the number of the row's partition, which is 0 if there is no
 * routing. A generated cell is stored or NULL, and means nothing if its row is in doubt.
 */
void haul_judge_rows(haul_row_checker *self, size_t rows, uint32_t *partitions);

#endif
