/*
 * steps.c: a statement's steps, their timers, and haul.last_steps().
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "core/base.h"
#include "server/runtime/steps.h"

/* How many objects of one kind get a record of their own. */
#define MOST_NAMED 12

/* The most records that are saved: the named ones, and shared ones for any method and reason. */
#define MOST_SAVED (HAUL_STEP_KINDS * MOST_NAMED + 64)

/* One call in this many is timed.  A prime, so that samples do not keep step with pages. */
#define LARGEST_SAMPLE_WEIGHT 127

static const char *const kind_names[HAUL_STEP_KINDS] = {
    [HAUL_STEP_PARSE] = "parse",
    [HAUL_STEP_CONVERT] = "convert",
    [HAUL_STEP_DEFAULT] = "default",
    [HAUL_STEP_CHECK] = "check",
    [HAUL_STEP_ROUTE] = "route",
    [HAUL_STEP_PROBE] = "probe",
    [HAUL_STEP_CONFLICT] = "conflict",
    [HAUL_STEP_STORE] = "store",
    [HAUL_STEP_TOAST] = "toast",
    [HAUL_STEP_INDEX] = "index",
    [HAUL_STEP_FOREIGN_KEY] = "foreign key",
    [HAUL_STEP_TRIGGER] = "trigger",
};

/* The last statement's steps, with their counters and instruments added up. */
static haul_step saved[MOST_SAVED];
static int saved_count;

/* All the time that timers have given to steps.  A timer's clock stands still for that long. */
static int64 nanoseconds_charged;

/* Whether the objects of this kind of step are tables, of which there can be thousands. */
static bool
is_about_tables(haul_step_kind kind)
{
    return kind == HAUL_STEP_STORE || kind == HAUL_STEP_TOAST;
}

static bool
is_same_text(const char *a, const char *b)
{
    return a == b || (a != NULL && b != NULL && strcmp(a, b) == 0);
}

/* Appends to a list in the memory of the steps. */
static List *
remember(const haul_steps *steps, List *list, const void *item)
{
    MemoryContext caller = MemoryContextSwitchTo(steps->memory);

    list = lappend(list, unconstify(void *, item));
    MemoryContextSwitchTo(caller);
    return list;
}

/*
 * Counts one more object in a shared record.  Each partition asks anew for the steps of its columns
 * and constraints, which count only once.
 */
static void
add_object(haul_step *step, const char *object)
{
    ListCell *cell;

    if (!is_about_tables(step->kind))
    {
        foreach(cell, step->other_objects)
            if (strcmp(lfirst(cell), object) == 0)
                return;
        step->other_objects = remember(step->steps, step->other_objects,
                                       MemoryContextStrdup(step->steps->memory, object));
    }
    step->objects++;
}

haul_step *
haul_step_for(haul_steps *steps, haul_step_kind kind, const char *object, const char *method,
              const char *reason)
{
    haul_step *alike = NULL;
    haul_step *step;
    int of_kind = 0;
    ListCell *cell;

    if (object == NULL)
        object = "";
    foreach(cell, steps->list)
    {
        step = lfirst(cell);
        if (step->kind != kind)
            continue;
        of_kind++;
        if (!is_same_text(step->method, method) || !is_same_text(step->reason, reason))
            continue;
        if (strcmp(NameStr(step->object), object) == 0)
            return step;
        alike = step;
    }
    if (alike != NULL && (is_about_tables(kind) || of_kind >= MOST_NAMED))
    {
        add_object(alike, object);
        return alike;
    }

    step = MemoryContextAlloc(steps->memory, sizeof(*step));
    *step = (haul_step){.steps = steps,
                        .kind = kind,
                        .objects = 1,
                        .method = method,
                        .reason = reason,
                        .sample_weight = 1,
                        .calls_to_sample = 1};
    namestrcpy(&step->object, object);
    steps->list = remember(steps, steps->list, step);
    return step;
}

uint64 *
haul_steps_new_counter(haul_steps *steps)
{
    return MemoryContextAllocZero(steps->memory, sizeof(uint64));
}

haul_step *
haul_step_count(haul_step *step, const uint64 *counter)
{
    step->counters = remember(step->steps, step->counters, counter);
    return step;
}

void
haul_step_instrument(haul_step *step, const TriggerInstrumentation *instrument)
{
    step->instruments = remember(step->steps, step->instruments, instrument);
}

void
haul_step_move(haul_step *from, haul_step *to, const uint64 *counter)
{
    from->counters = list_delete_ptr(from->counters, unconstify(uint64 *, counter));
    from->objects = Max(Min(from->objects, list_length(from->counters)), 1);
    if (to != NULL)
        haul_step_count(to, counter);
    if (from->counters != NIL)
        return;
    from->steps->list = list_delete_ptr(from->steps->list, from);
    if (to != NULL)
        haul_step_add_time(to, from->nanoseconds);
}

void
haul_step_add_time(haul_step *step, int64 nanoseconds)
{
    step->timed = true;
    step->nanoseconds += nanoseconds;
}

haul_timer
haul_step_start(haul_step *step)
{
    return (haul_timer){step, haul_nanoseconds() - nanoseconds_charged, 1};
}

/* Samples start close together, so that a first call, which fills caches, stands for itself. */
haul_timer
haul_step_start_sample(haul_step *step)
{
    int weight = step->sample_weight;

    step->sample_weight = step->calls_to_sample = Min(2 * weight + 1, LARGEST_SAMPLE_WEIGHT);
    return (haul_timer){step, haul_nanoseconds() - nanoseconds_charged, weight};
}

void
haul_step_stop_timer(haul_timer timer)
{
    int64 own = (haul_nanoseconds() - nanoseconds_charged - timer.started) * timer.weight;

    haul_step_add_time(timer.step, own);
    nanoseconds_charged += own;
}

/* Adds a step's counters and trigger instruments to its own rows and time. */
static void
add_up(haul_step *step)
{
    ListCell *cell;

    foreach(cell, step->counters)
        step->rows += *(const uint64 *) lfirst(cell);
    foreach(cell, step->instruments)
    {
        const TriggerInstrumentation *instrument = lfirst(cell);

        step->rows += haul_trigger_calls(instrument);
        haul_step_add_time(step, (int64) (haul_trigger_seconds(instrument) * 1e9));
    }
    step->counters = step->instruments = NIL;
}

void
haul_steps_add_up(haul_steps *steps)
{
    ListCell *cell;

    foreach(cell, steps->list)
        add_up(lfirst(cell));
}

void
haul_steps_save(const haul_steps *steps)
{
    int of_kind[HAUL_STEP_KINDS] = {0};

    saved_count = Min(list_length(steps->list), MOST_SAVED);
    for (int i = 0; i < saved_count; i++)
    {
        saved[i] = *(const haul_step *) list_nth(steps->list, i);
        add_up(&saved[i]);
        of_kind[saved[i].kind]++;
    }

    /* Partitions that were all treated alike go by their parent's name. */
    for (int i = 0; i < saved_count; i++)
    {
        if (is_about_tables(saved[i].kind) && of_kind[saved[i].kind] == 1)
        {
            saved[i].object = steps->table;
            saved[i].objects = 1;
        }
    }
}

void
haul_steps_save_stock(haul_step_kind kind, const char *table, const char *reason, uint64 rows)
{
    saved[0] = (haul_step){
        .rows = rows, .kind = kind, .objects = 1, .method = "stock COPY", .reason = reason};
    namestrcpy(&saved[0].object, table != NULL ? table : "");
    saved_count = 1;
}

static void
put_step(ReturnSetInfo *result, const haul_step *step)
{
    const char *name = NameStr(step->object);
    Datum values[] = {
        CStringGetTextDatum(kind_names[step->kind]),
        CStringGetTextDatum(
            step->objects == 1 ? name : psprintf("%s and %d more", name, step->objects - 1)),
        CStringGetTextDatum(step->method),
        step->reason != NULL ? CStringGetTextDatum(step->reason) : (Datum) 0,
        Int64GetDatum((int64) step->rows),

        /* A time can be negative only because the steps within it were estimated. */
        Float8GetDatum((double) (Max(step->nanoseconds, 0) / 1000) / 1000),
    };
    bool nulls[lengthof(values)] = {
        [1] = name[0] == '\0', [3] = step->reason == NULL, [5] = !step->timed};

    tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(haul_last_steps);

Datum
haul_last_steps(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    for (haul_step_kind kind = 0; kind < HAUL_STEP_KINDS; kind++)
        for (int i = 0; i < saved_count; i++)
            if (saved[i].kind == kind)
                put_step((ReturnSetInfo *) fcinfo->resultinfo, &saved[i]);
    return (Datum) 0;
}
