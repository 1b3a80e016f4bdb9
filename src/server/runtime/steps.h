/*
 * steps.h: records what each step of a statement does, for haul.last_steps().
 *
 * A step is one kind of work, on one object, by one method.  Asking for the same step again returns
 * the same record, so partitions that are treated alike share one.  Past a dozen objects of a kind,
 * further ones share a record too, which keeps the list short for any table.
 *
 * Reading the clock for every row would slow a load down.  So work that is done in bulk is timed
 * with haul_step_start(), and work that is done for each row with haul_step_sample(), which times
 * a few of the calls and scales them.  Timers nest, and a step's time leaves out the steps within.
 */
#ifndef HAUL_SERVER_RUNTIME_STEPS_H
#define HAUL_SERVER_RUNTIME_STEPS_H

#include "nodes/pg_list.h"

#include "server/compat/instrument.h"

/* In the order in which they are listed. */
typedef enum haul_step_kind
{
    HAUL_STEP_PARSE,
    HAUL_STEP_CONVERT,
    HAUL_STEP_DEFAULT,
    HAUL_STEP_CHECK,
    HAUL_STEP_ROUTE,
    HAUL_STEP_PROBE,
    HAUL_STEP_CONFLICT,
    HAUL_STEP_STORE,
    HAUL_STEP_TOAST,
    HAUL_STEP_INDEX,
    HAUL_STEP_FOREIGN_KEY,
    HAUL_STEP_TRIGGER,
    HAUL_STEP_KINDS
} haul_step_kind;

/* The methods that several kinds of step have. */
#define HAUL_METHOD_VECTORIZED "vectorized"
#define HAUL_METHOD_IN_BULK "in bulk"
#define HAUL_METHOD_FUNCTION "server's function"
#define HAUL_METHOD_ONCE "once"
#define HAUL_METHOD_ROW_BY_ROW "row by row"

/* One statement's steps.  It starts zeroed but for `memory`, which lasts until they are saved. */
typedef struct haul_steps
{
    MemoryContext memory;
    List *list;
    NameData table; /* the statement's, or empty */
} haul_steps;

/* Callers may add to `rows`; the rest is private. */
typedef struct haul_step
{
    uint64 rows;
    List *counters;    /* uint64s that add to the rows */
    List *instruments; /* of triggers, which add to the rows and the time */

    haul_steps *steps;
    haul_step_kind kind;
    NameData object;
    int objects;         /* that share the record */
    List *other_objects; /* their names, unless they are tables */
    const char *method;
    const char *reason;

    bool timed;
    int64 nanoseconds;
    int sample_weight; /* how many calls the next sample stands for */
    int calls_to_sample;
} haul_step;

typedef struct haul_timer
{
    haul_step *step; /* NULL if this call is not timed */
    int64 started;
    int weight;
} haul_timer;

/* `object` may be NULL.  `method` and `reason` are constants; the fastest method has no reason. */
haul_step *haul_step_for(haul_steps *steps, haul_step_kind kind, const char *object,
                         const char *method, const char *reason);

/* A new count of rows, which lasts as long as the steps. */
uint64 *haul_steps_new_counter(haul_steps *steps);

/* Adds whatever the counter, or the trigger's instrument, has reached when the statement ends. */
haul_step *haul_step_count(haul_step *step, const uint64 *counter);
void haul_step_instrument(haul_step *step, const TriggerInstrumentation *instrument);

/* Moves a counter to another step, or to none.  A step that has no counter left is not listed. */
void haul_step_move(haul_step *from, haul_step *to, const uint64 *counter);

/* Adds time that was measured elsewhere, such as on a helper thread. */
void haul_step_add_time(haul_step *step, int64 nanoseconds);

haul_timer haul_step_start(haul_step *step);
haul_timer haul_step_start_sample(haul_step *step);
void haul_step_stop_timer(haul_timer timer);

/* Counts a call that is not to be timed.  False, and nothing is counted, if this one is to be. */
static inline bool
haul_step_pass(haul_step *step)
{
    if (unlikely(step->calls_to_sample == 1))
        return false;
    step->calls_to_sample--;
    return true;
}

/* Starts a timer for a few of the calls, and returns an idle one for the rest, or for NULL. */
static inline haul_timer
haul_step_sample(haul_step *step)
{
    if (step == NULL || haul_step_pass(step))
        return (haul_timer){0};
    return haul_step_start_sample(step);
}

static inline void
haul_step_stop(haul_timer timer)
{
    if (timer.step != NULL)
        haul_step_stop_timer(timer);
}

/* Reads the counters and instruments for the last time, so that their memory can be freed. */
void haul_steps_add_up(haul_steps *steps);

/* Makes these the steps that haul.last_steps() shows.  Raises nothing. */
void haul_steps_save(const haul_steps *steps);

/* Saves the single step of a statement that stock COPY ran. */
void haul_steps_save_stock(haul_step_kind kind, const char *table, const char *reason, uint64 rows);

#endif
