/*
 * store.c: gives each row of a table to the page builder, after toasting it if it is long.
 *
 * A long row is toasted first, since only then is its length known.  If the result is an ordinary
 * short tuple, it is queued like any other.  If not, heap_multi_insert() would toast it again, so
 * it can only go onto a new page.  When such a row belongs in the table's free space, the server
 * therefore gets it with its values still inside, and moves them out itself.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "catalog/catalog.h"
#include "utils/rel.h"

#include "server/heap/chunks.h"
#include "server/heap/store.h"
#include "server/runtime/fault.h"

/* The ways in which a long row is stored. */
typedef enum long_row_path
{
    IN_BULK,
    SINGLE_CHUNKS,
    IN_FREE_SPACE,
    TOO_LONG_TO_HOLD,
    LONG_ROW_PATHS
} long_row_path;

/* For haul.last_steps(). */
static const char *const reasons[LONG_ROW_PATHS] = {
    [SINGLE_CHUNKS] =
        "wal_level is logical, and decoding needs TOAST chunks inserted one at a time",
    [IN_FREE_SPACE] = "these rows go into the table's free space, where the server moves their "
                      "values out",
    [TOO_LONG_TO_HOLD] = "wal_level is logical, and the values of a page of these rows are too "
                         "long to be held back",
};

struct haul_store
{
    haul_page_builder builder;
    haul_store_owner owner;
    MemoryContext memory;

    /* Each is made on first use. */
    haul_chunk_writer *chunks;
    haul_step *toast_steps[LONG_ROW_PATHS];
};

/* The builder's callback. */
static void
write_chunks(void *self, uint64 rows)
{
    haul_store *store = self;

    if (store->chunks != NULL)
        haul_chunk_writer_write(store->chunks, rows);
    HAUL_FAULT_POINT("row_toasted");
}

haul_store *
haul_store_begin(haul_store_shared *shared, Relation table, int options, haul_step *step,
                 haul_store_owner owner)
{
    haul_store *store = palloc0(sizeof(*store));

    store->owner = owner;
    store->memory = CurrentMemoryContext;
    haul_builder_begin(&store->builder, shared, table, options, step,
                       (haul_builder_owner){owner.stored_rows, owner.self, write_chunks, store});
    return store;
}

void
haul_store_add_run(haul_store *store, haul_tuple_run tuples, uint64 first_line, const uint32 *lines)
{
    haul_tuple_queue_add_run(&store->builder.queue, tuples, first_line, lines);
    haul_builder_write_if_full(&store->builder);
}

/* Whether heap_prepare_insert() would call the toaster. */
static bool
needs_toaster(HeapTuple tuple)
{
    return tuple->t_len > TOAST_TUPLE_THRESHOLD || HeapTupleHasExternal(tuple);
}

/* Packs a tuple onto the queue, with the infomask bits that heap_prepare_insert() would set. */
static void
queue_tuple(haul_store *store, HeapTuple tuple, uint64 line)
{
    haul_tuple_queue *queue = &store->builder.queue;
    char *to = haul_tuple_queue_reserve(queue, 1, tuple->t_len);
    bool is_frozen = (store->builder.existing.options & HEAP_INSERT_FROZEN) != 0;

    /* Some minor versions use these bits to mark a newly formed tuple as a composite value. */
    tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
    tuple->t_data->t_infomask2 &= ~HEAP2_XACT_MASK;
    tuple->t_data->t_infomask |= HEAP_XMAX_INVALID | (is_frozen ? HEAP_XMIN_FROZEN : 0);
    haul_tuple_queue_push(queue, haul_pack(to, (char *) tuple->t_data, tuple->t_len), line);
}

/* ---- Long rows ---- */

static haul_step *
toast_step(haul_store *store, long_row_path path)
{
    if (unlikely(store->toast_steps[path] == NULL))
        store->toast_steps[path] = haul_step_for(
            store->builder.shared->steps, HAUL_STEP_TOAST,
            RelationGetRelationName(store->builder.existing.table),
            path == IN_BULK ? HAUL_METHOD_IN_BULK : HAUL_METHOD_ROW_BY_ROW, reasons[path]);
    return store->toast_steps[path];
}

/* Whether logical decoding leaves the memory to hold a row's chunks back until its page is due. */
static bool
can_hold_chunks(const haul_store *store, const haul_toasted_row *row)
{
    size_t bytes = store->chunks != NULL ? haul_chunk_writer_bytes(store->chunks) : 0;

    for (int i = 0; i < row->moved_count; i++)
        bytes += row->moved[i].length;
    return bytes <= haul_builder_budget(store->builder.shared);
}

/*
 * Chooses the path of a row that the server would toast again.  For the two paths that are the
 * server's, all earlier rows are written first.
 */
static long_row_path
choose_path(haul_store *store, const haul_toasted_row *row)
{
    haul_page_builder *builder = &store->builder;
    bool is_decoded = row->moved_count > 0 && RelationIsLogicallyLogged(builder->existing.table);

    if (is_decoded && builder->queue.count > 0 && !can_hold_chunks(store, row))
        haul_builder_write_pages(builder);
    if (is_decoded && !can_hold_chunks(store, row))
    {
        haul_builder_flush(builder);
        return TOO_LONG_TO_HOLD;
    }
    if (haul_builder_finds_room(builder, row->tuple->t_len))
        return IN_FREE_SPACE;
    return is_decoded ? SINGLE_CHUNKS : IN_BULK;
}

/* Queues a toasted row, and the chunks of its moved values.  `step` gets the time for those. */
static void
queue_toasted_row(haul_store *store, const haul_toasted_row *row, haul_step *step, uint64 line)
{
    haul_page_builder *builder = &store->builder;

    if (row->moved_count > 0 && store->chunks == NULL)
    {
        MemoryContext caller = MemoryContextSwitchTo(store->memory);

        store->chunks = haul_chunk_writer_begin(builder->shared, builder->existing.table,
                                                builder->existing.options, step);
        MemoryContextSwitchTo(caller);
    }
    if (row->moved_count > 0)
        haul_chunk_writer_add(store->chunks, row, haul_builder_rows(builder));
    queue_tuple(store, row->tuple, line);
    if (needs_toaster(row->tuple))
        haul_builder_mark_toasted(builder);
}

/* Has the server toast and insert a row, and tells the owner. */
static void
insert_through_server(haul_store *store, HeapTuple tuple, HeapTuple equivalent, uint64 line)
{
    const haul_existing_pages *existing = &store->builder.existing;
    MemoryContext caller =
        MemoryContextSwitchTo(haul_toaster_memory(store->builder.shared->toaster));

    tuple->t_self = haul_insert_tuple_in_free_space(existing, equivalent);
    MemoryContextSwitchTo(caller);
    if (store->owner.self != NULL)
        store->owner.stored_long_row(store->owner.self, tuple, line);
}

/* Toasts a tuple, and queues or inserts the result. */
static void
add_long_tuple(haul_store *store, HeapTuple tuple, haul_precompressed *ahead, uint64 line)
{
    Relation table = store->builder.existing.table;
    haul_toaster *toaster = store->builder.shared->toaster;
    haul_timer timer = haul_step_start(store->builder.step);
    haul_toasted_row row = haul_toast_row(toaster, table, tuple, ahead);
    long_row_path path;

    if (row.tuple->t_len > MaxHeapTupleSize)
        elog(ERROR, "a row of %u bytes reached the page builder", row.tuple->t_len);
    path = needs_toaster(row.tuple) ? choose_path(store, &row) : IN_BULK;

    /* The row's step is known only now.  The first row of a chunk brings the helper's time. */
    timer.step = toast_step(store, path);
    timer.step->rows++;
    if (ahead != NULL)
    {
        haul_step_add_time(timer.step, ahead->nanoseconds);
        ahead->nanoseconds = 0;
    }

    if (path == IN_FREE_SPACE || path == TOO_LONG_TO_HOLD)
        insert_through_server(store, tuple, haul_tuple_for_server(toaster, table, &row, ahead),
                              line);
    else
        queue_toasted_row(store, &row, timer.step, line);
    haul_step_stop(timer);
    haul_toaster_reset(toaster);
}

void
haul_store_add_slot(haul_store *store, TupleTableSlot *slot, haul_precompressed *ahead, uint64 line)
{
    HeapTuple tuple = ExecCopySlotHeapTuple(slot);
    haul_store_shared *shared = store->builder.shared;

    if (!needs_toaster(tuple))
        queue_tuple(store, tuple, line);
    else
    {
        if (shared->toaster == NULL)
            shared->toaster = haul_toaster_create(store->memory);
        add_long_tuple(store, tuple, ahead, line);
    }
    heap_freetuple(tuple);
    haul_builder_write_if_full(&store->builder);
}

/* A row's chunks are written before the row, so none are left after this. */
void
haul_store_flush(haul_store *store)
{
    haul_builder_flush(&store->builder);
}

void
haul_store_end(haul_store *store)
{
    haul_builder_end(&store->builder);
    if (store->chunks != NULL)
        haul_chunk_writer_end(store->chunks);
}
