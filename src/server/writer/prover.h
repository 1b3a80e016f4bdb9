/*
 * prover.h: tells which of a chunk's rows the core has proved good, and for which target.
 *
 * A proved row skips before_insert.c, and goes to its target as part of a run.  The first row of
 * each table or partition never does.  That row makes the server lock the partition, check this
 * user's right to call each function, and raise any error that does not depend on the row.
 */
#ifndef HAUL_SERVER_WRITER_PROVER_H
#define HAUL_SERVER_WRITER_PROVER_H

#include "server/writer/table_checks.h"
#include "server/writer/target.h"

/* The writer may read the first group. */
typedef struct haul_prover
{
    haul_tuple_chunk *chunk;     /* the current one */
    haul_target_table **targets; /* by the number that a row has in chunk->partitions; or NULL */

    haul_table_checks checks;
    const haul_tuple_chunk_plan *plan;
    uint32 target_capacity;
    bool has_proofs; /* the current chunk was formed after the checks were compiled */

    /* For the checks that are late. */
    haul_row_checker *checker;
    haul_cell **columns;
    haul_arena arena;
    MemoryContext scratch;
    size_t checked_end; /* the chunk's rows before this one have been through them */

    haul_step *timed_step; /* gets the core's time; NULL until a target takes proved rows */
    haul_step_kind timed_kind;
    haul_step *doubt_step; /* this and the following are made on first use */
    haul_step *
        *domain_steps; /* two for each of the input's columns: the core's, and the server's */
} haul_prover;

/* Compiles the checks, and hands them to the threads that follow the plan. */
haul_prover *haul_prover_create(const haul_insert_context *context, haul_tuple_chunk_plan *plan,
                                const char *against_runs);

/*
 * Decides whether a target takes proved rows, and makes its check_steps accordingly.  This is due
 * whenever the target's method has been chosen.  `self` is NULL if the writer has no prover.
 */
void haul_prover_judge_target(haul_prover *self, haul_target_table *target);

/* Turns to the next chunk, and adds the core's work on it to the steps. */
void haul_prover_begin_chunk(haul_prover *self, haul_tuple_chunk *chunk);

/* Returns the first row from `row` on, and before `end`, that is not proved; or else `end`. */
size_t haul_prover_next_unproved(haul_prover *self, size_t row, size_t end);

/* Counts a row that the server checks, although its target takes proved rows. */
void haul_prover_count_doubt(haul_prover *self, const haul_target_table *target);

/* Returns the step for a value of the input's column whose domain the server checks. */
haul_step *haul_prover_domain_step(haul_prover *self, size_t column);

#endif
