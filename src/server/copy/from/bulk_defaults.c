/*
 * bulk_defaults.c: decides which defaults of a COPY FROM are made in bulk, and for which rows.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/partcache.h"

#include "server/copy/from/bulk_defaults.h"
#include "server/defaults/sequence.h"
#include "server/defaults/uuid.h"
#include "server/runtime/settings.h"
#include "server/writer/sequence_users.h"

/* The most rows whose values are made at once.  Their tuples are still in cache when stored. */
#define LONGEST_STRETCH 4096

/* A stretch that is shorter than this costs too little to read the clock for each. */
#define FEW_ROWS 32

/* How many partitions may be searched for code, for each pg_haul.min_bytes of input. */
#define PARTITIONS_PER_MIN_BYTES 4

/* An omitted column whose default is made in bulk. */
typedef struct bulk_column
{
    haul_row_default *omitted;
    haul_nextval call; /* unless the default is a uuid */
    haul_step *step;   /* made on first use */
} bulk_column;

struct haul_bulk_defaults
{
    const haul_copy_plan *plan;
    const haul_copy_executor *executor;

    /* Lists of bulk_column, in the order in which the server evaluates the defaults. */
    List *uuids;
    List *serials;

    haul_sequence_search search;
    bool draws_numbers;    /* the table has been searched, and nothing else can use a sequence */
    int partitions_opened; /* how many have been searched again since the executor locked them */

    haul_tuple_chunk *formed;
    size_t stretch_end; /* the rows before this one have had their numbers */

    union
    {
        int64 numbers[LONGEST_STRETCH];
        pg_uuid_t uuids[LONGEST_STRETCH];
    } values;
};

/* ---- Steps ---- */

static haul_step *
step_of_column(const haul_copy_plan *plan, int attribute, const char *method, const char *reason)
{
    return haul_step_for(&plan->statement->steps, HAUL_STEP_DEFAULT,
                         NameStr(TupleDescAttr(RelationGetDescr(plan->table), attribute)->attname),
                         method, reason);
}

haul_step *
haul_row_default_step(const haul_copy_plan *plan, const haul_row_default *omitted)
{
    const char *reason = omitted->reason;
    haul_nextval call;

    if (reason == NULL && (haul_is_random_uuid(omitted->expression->expr) ||
                           haul_is_nextval(omitted->expression->expr, &call)))
        reason = "the input is smaller than pg_haul.min_bytes";
    return reason == NULL
               ? haul_default_step(plan, omitted->attribute, false)
               : step_of_column(plan, omitted->attribute, HAUL_METHOD_ROW_BY_ROW, reason);
}

/* Sets the reason that is shown from now on for the rows whose numbers the server draws. */
static void
set_reason(const haul_bulk_defaults *self, const char *reason)
{
    ListCell *cell;

    foreach(cell, self->serials)
    {
        haul_row_default *omitted = ((bulk_column *) lfirst(cell))->omitted;

        if (omitted->reason != reason)
            omitted->step = NULL;
        omitted->reason = reason;
    }
}

/* Counts a column's values, and starts the timer for making them. */
static haul_timer
start_step(const haul_bulk_defaults *self, bulk_column *column, size_t rows)
{
    if (column->step == NULL)
    {
        bool is_cached =
            OidIsValid(column->call.sequence) && haul_sequence_is_cached(&column->call);

        column->step = step_of_column(
            self->plan, column->omitted->attribute,
            is_cached ? HAUL_METHOD_ROW_BY_ROW : HAUL_METHOD_IN_BULK,
            is_cached ? "the sequence has a CACHE above 1, so the server gives each number" : NULL);
    }
    column->step->rows += rows;
    return rows < FEW_ROWS ? haul_step_sample(column->step) : haul_step_start(column->step);
}

/* ---- Which defaults are made in bulk ---- */

/* Leaves every number to the server for the rest of the load. */
static void
stop_drawing(haul_bulk_defaults *self, const char *reason)
{
    set_reason(self, reason);
    self->serials = NIL;
    self->draws_numbers = false;
}

/* Why numbers cannot be drawn ahead of their rows, going by the statement's own expressions. */
static const char *
find_user_in_statement(const haul_bulk_defaults *self, List *other_defaults)
{
    const ExprState *where = self->executor->where;
    List *sequences = NIL;
    ListCell *cell;

    foreach(cell, self->serials)
        sequences =
            list_append_unique_oid(sequences, ((bulk_column *) lfirst(cell))->call.sequence);
    if (list_length(sequences) < list_length(self->serials))
        return "two columns draw from one sequence";
    if (haul_may_use_sequence((Node *) other_defaults))
        return "another default" HAUL_MAY_USE_SEQUENCE;
    if (where != NULL && haul_may_use_sequence((Node *) where->expr))
        return "WHERE" HAUL_MAY_USE_SEQUENCE;
    if (haul_may_use_sequence((Node *) RelationGetPartitionQual(self->plan->table)))
        return "a partition key" HAUL_MAY_USE_SEQUENCE;
    return NULL;
}

haul_bulk_defaults *
haul_bulk_defaults_create(const haul_copy_plan *plan, const haul_copy_executor *executor)
{
    haul_bulk_defaults *self = palloc(sizeof(*self));
    List *others = NIL;
    const char *reason;

    memset(self, 0, offsetof(haul_bulk_defaults, values));
    self->plan = plan;
    self->executor = executor;
    for (int i = 0; i < plan->row_default_count; i++)
    {
        bulk_column *column = palloc0(sizeof(*column));
        Expr *expression = plan->row_defaults[i].expression->expr;

        column->omitted = &plan->row_defaults[i];
        if (haul_is_random_uuid(expression))
            self->uuids = lappend(self->uuids, column);
        else if (haul_is_nextval(expression, &column->call))
            self->serials = lappend(self->serials, column);
        else
            others = lappend(others, expression);
    }
    if (self->serials != NIL && (reason = find_user_in_statement(self, others)) != NULL)
        stop_drawing(self, reason);
    return self;
}

/* Searches the table for code that could use a sequence, once the input repays the search. */
static void
search_table(haul_bulk_defaults *self, uint64 input_bytes)
{
    uint64 most_partitions = haul_setting.min_bytes > 0
                                 ? input_bytes * PARTITIONS_PER_MIN_BYTES / haul_setting.min_bytes
                                 : PG_UINT64_MAX;

    if (self->search.tables == NIL)
        haul_sequence_search_begin(&self->search, self->plan->table);
    if (!haul_sequence_search_continue(&self->search, most_partitions))
        set_reason(self, "the input is small for so many partitions");
    else if (self->search.reason != NULL)
        stop_drawing(self, self->search.reason);
    else
        self->draws_numbers = true;
}

/* Searches the partitions that have had their first row, which can no longer change. */
static void
search_opened_partitions(haul_bulk_defaults *self)
{
    List *opened = self->executor->estate->es_tuple_routing_result_relations;

    while (self->draws_numbers && self->partitions_opened < list_length(opened))
    {
        const ResultRelInfo *partition = list_nth(opened, self->partitions_opened++);
        const char *reason = haul_find_sequence_user(RelationGetRelid(partition->ri_RelationDesc));

        if (reason != NULL)
            stop_drawing(self, reason);
    }
}

/* ---- Filling tuples ---- */

/*
 * Copies a value into each tuple of `count` rows.  The values lie `stride` bytes apart, and each
 * starts with the `width` bytes to store, since integers are little-endian.
 */
static pg_attribute_always_inline void
put_values(const haul_bulk_defaults *self, const bulk_column *column, size_t first, size_t count,
           size_t stride, size_t width)
{
    const haul_layout *layout = &self->plan->core.layout;
    const haul_tuple_chunk *formed = self->formed;
    const char *value = (const char *) &self->values;
    size_t attribute = column->omitted->attribute;

    Assert(column->omitted->has_place && layout->attributes[attribute].width == width);
    for (size_t row = first; row < first + count; row++, value += stride)
    {
        char *packed = formed->tuples.data + formed->starts[row];

        if (formed->flags[row] != HAUL_ROW_UNPARSED)
            memcpy(packed + haul_layout_offset(layout, packed, attribute), value, width);
    }
}

static void
fill_uuids(haul_bulk_defaults *self, bulk_column *column)
{
    const haul_tuple_chunk *formed = self->formed;
    haul_timer timer = start_step(self, column, formed->rows - formed->bad_rows);

    for (size_t row = 0; row < formed->rows; row += LONGEST_STRETCH)
    {
        size_t count = Min(formed->rows - row, LONGEST_STRETCH);

        CHECK_FOR_INTERRUPTS();
        haul_random_uuids(self->values.uuids, count);
        put_values(self, column, row, count, UUID_LEN, UUID_LEN);
    }
    column->omitted->is_in_tuple = true;
    haul_step_stop(timer);
}

static void
fill_numbers(haul_bulk_defaults *self, bulk_column *column, size_t first, size_t count)
{
    size_t width = self->plan->core.layout.attributes[column->omitted->attribute].width;
    haul_timer timer = start_step(self, column, count);

    haul_sequence_draw(&column->call, self->values.numbers, count);
    if (width == sizeof(int64))
        put_values(self, column, first, count, sizeof(int64), sizeof(int64));
    else if (width == sizeof(int32))
        put_values(self, column, first, count, sizeof(int64), sizeof(int32));
    else
        put_values(self, column, first, count, sizeof(int64), sizeof(int16));
    column->omitted->is_in_tuple = true;
    haul_step_stop(timer);
}

/* Returns how many rows from `row` on can have their numbers now.  If none can, sets the reason. */
static size_t
measure_stretch(const haul_bulk_defaults *self, size_t row)
{
    const uint8 *flags = self->formed->flags + row;
    size_t most = Min(self->formed->rows - row, LONGEST_STRETCH);
    size_t count = 1;
    ListCell *cell;

    if (flags[0] != 0 || haul_conversion_is_stale(self->plan))
    {
        set_reason(self, "these rows have a value that the server converts, checks or toasts");
        return 0;
    }

    /* A lone row needs no room, since an error from its draw is about that very row. */
    if (most == 1 || flags[1] != 0)
        return 1;
    foreach(cell, self->serials)
    {
        most = haul_sequence_room(&((bulk_column *) lfirst(cell))->call, most);
        if (most == 0)
        {
            set_reason(self, "a sequence is at its limit, or at that of its column's type");
            return 0;
        }
    }
    while (count < most && flags[count] == 0)
        count++;
    return count;
}

/* Draws the numbers of the stretch that starts at `row`, if there is one. */
static void
begin_stretch(haul_bulk_defaults *self, size_t row)
{
    size_t count;
    ListCell *cell;

    foreach(cell, self->serials)
        ((bulk_column *) lfirst(cell))->omitted->is_in_tuple = false;
    search_opened_partitions(self);
    count = self->draws_numbers ? measure_stretch(self, row) : 0;
    if (count > 0)
        foreach(cell, self->serials)
            fill_numbers(self, lfirst(cell), row, count);
    self->stretch_end = row + count;
}

void
haul_bulk_defaults_begin_chunk(haul_bulk_defaults *self, haul_tuple_chunk *formed,
                               uint64 input_bytes)
{
    ListCell *cell;

    self->formed = formed;
    self->stretch_end = 0;
    if (formed->rows == formed->bad_rows)
        return;
    if (self->serials != NIL && !self->draws_numbers)
        search_table(self, input_bytes);
    foreach(cell, self->uuids)
        fill_uuids(self, lfirst(cell));
}

size_t
haul_bulk_defaults_fill(haul_bulk_defaults *self, size_t row)
{
    int besides_uuids = self->plan->row_default_count - list_length(self->uuids);

    if (besides_uuids == 0)
        return self->formed->rows;
    if (self->draws_numbers && row >= self->stretch_end)
        begin_stretch(self, row);
    return self->draws_numbers && list_length(self->serials) == besides_uuids ? self->stretch_end
                                                                              : row;
}
