/*
 * slots.c: unloads rows that arrive one at a time: from a query, or a table that is not a heap.
 *
 * Making the rows takes most of the time here, so all of this runs on the main thread.  Between
 * two rows any code may run.  It may send the client a notice, which has to follow the rows before
 * it, so a client gets each row at once, unless the query is known to be silent.  It may change
 * DateStyle or TimeZone, so the rows of a query that could are printed at once.  Other rows are
 * gathered into batches.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "miscadmin.h"

#include "server/compat/copy.h"
#include "server/copy/to/deferred.h"
#include "server/copy/to/rows.h"
#include "server/runtime/errors.h"
#include "server/runtime/guard.h"
#include "server/types/session.h"

/* The values in a batch.  A slow query's reader should wait little longer than under stdio. */
#define PROMPT_BATCH_BYTES ((size_t) 2 << 10)

/* The values in a batch that nobody reads row by row: a stream, a container or a large message. */
#define BATCH_BYTES ((size_t) 256 << 10)

/*
 * The most that the core prints for one batch.  A few stored bytes, such as 1e100000, can print as
 * very many, and the server prints the values that go beyond this.
 */
#define MOST_PRINTED_BYTES ((size_t) 4 << 20)

/* The rows in a batch for a client: enough to spread a batch's cost, and cheap for one row. */
#define CLIENT_BATCH_ROWS 64

typedef struct slot_source
{
    haul_printer *printer;
    QueryDesc *query; /* or else a scan */
    TableScanDesc scan;
    bool silent; /* no notice can come between rows */

    haul_batch *batch;
    size_t batch_bytes; /* a batch is written once its values are this long */
    size_t printed;     /* the core has seen the rows before this one */
    bool *unfinished;   /* for each column: the core left a value */
    bool at_once;       /* print each row when it arrives */
    bool trusted;       /* the core printed all of the last batch */
    haul_session session;
} slot_source;

typedef struct slot_receiver
{
    DestReceiver receiver;
    slot_source *source;
} slot_receiver;

/* Leaves all printing to the server once the query has changed a setting such as DateStyle. */
static void
follow_settings(slot_source *source)
{
    haul_printer *printer = source->printer;

    if (likely(!haul_session_has_changed(&source->session)))
        return;
    source->session = haul_session_now();
    for (size_t column = 0; column < printer->setup.column_count; column++)
        printer->server[column].always |= printer->setup.columns[column].form != HAUL_FORM_WORD;
}

/* Has the core print the rows that are new since the last call.  Returns whether it could. */
static bool
print_rows(slot_source *source)
{
    haul_printer *printer = source->printer;
    haul_batch *batch = source->batch;
    const size_t first = source->printed;
    haul_timer timer = haul_step_sample(printer->step);
    bool finished = true;

    source->printed = batch->rows;
    haul_batch_limit(batch, MOST_PRINTED_BYTES + 8 * printer->unwritten_bytes);
    for (size_t column = 0; column < printer->setup.column_count; column++)
    {
        source->unfinished[column] =
            !printer->server[column].always &&
            haul_value_print(&printer->codecs[column], printer->setup.columns[column].form,
                             batch->cells[column] + first, batch->rows - first, batch->arena) > 0;
        finished &= !source->unfinished[column];
    }
    haul_batch_lift_limit(batch);
    haul_step_stop(timer);
    return finished;
}

/* Prints the batch's new rows, with the server's help where the core leaves a value. */
static void
complete_rows(slot_source *source)
{
    if (source->printed == source->batch->rows)
        return;
    if (print_rows(source))
        source->printer->ready = source->batch->rows;
    else
    {
        source->trusted = false;
        source->at_once = true;
        haul_printer_complete(source->printer, source->batch->rows, source->unfinished);
    }
}

/* Prints and writes the whole batch, and empties it. */
static void
write_batch(slot_source *source)
{
    complete_rows(source);
    haul_printer_flush(source->printer);
    haul_printer_take(source->printer, source->batch);
    haul_arena_reset(source->batch->arena);
    source->batch->rows = 0;
    source->printed = 0;
}

/* Adds the slot's row to the batch.  Its values do not last, so they are copied or printed now. */
static void
take_values(slot_source *source, TupleTableSlot *slot)
{
    haul_printer *printer = source->printer;
    haul_batch *batch = source->batch;

    slot_getallattrs(slot);
    for (size_t column = 0; column < printer->setup.column_count; column++)
    {
        const haul_server_column *server = &printer->server[column];
        Form_pg_attribute attribute = server->attribute;
        Datum value = slot->tts_values[attribute->attnum - 1];
        haul_cell *cell = &batch->cells[column][batch->rows];

        if (slot->tts_isnull[attribute->attnum - 1])
            *cell = (haul_cell){.state = HAUL_CELL_NULL};
        else if (server->always ||
                 (attribute->attlen == HAUL_VARIABLE_LENGTH && haul_is_toasted(value)))
            haul_printer_defer(printer, column, value, cell, batch->arena);
        else
        {
            *cell = haul_stored_cell(attribute, value);
            if (!attribute->attbyval)
                haul_printer_keep(printer, cell, cell->data, cell->length, batch->arena);
            else
                printer->unwritten_bytes += cell->length;
        }
    }
    printer->unwritten_bytes += printer->setup.column_count + 1;
    batch->rows++;
    haul_printer_end_row(printer);
}

/* Adds a row, and writes the batch if that is full. */
static void
take_row(slot_source *source, TupleTableSlot *slot)
{
    follow_settings(source);
    take_values(source, slot);
    if (source->batch->rows == source->batch->capacity ||
        source->printer->unwritten_bytes >= source->batch_bytes ||
        (source->at_once && haul_arena_bytes(source->batch->arena) >= MOST_PRINTED_BYTES))
    {
        write_batch(source);
        source->at_once = source->printer->settings_may_change || !source->trusted;
        source->trusted = true;
    }
    else if (source->at_once)
        complete_rows(source);
}

static void
scan_rows(slot_source *source)
{
    TupleTableSlot *slot = table_slot_create(source->scan->rs_rd, NULL);

    while (table_scan_getnextslot(source->scan, ForwardScanDirection, slot))
    {
        CHECK_FOR_INTERRUPTS();
        take_row(source, slot);
    }
    ExecDropSingleTupleTableSlot(slot);
}

/* Runs the query or scan, whose rows all come to take_row(). */
static void
produce(void *self)
{
    slot_source *source = self;

    if (source->query != NULL)
        haul_executor_run(source->query);
    else
        scan_rows(source);
    write_batch(source);
}

/* The salvage of haul_printer_run(): writes the batch's rows, as far as the core can print them. */
static void
write_gathered(void *self)
{
    slot_source *source = self;

    if (source->printed < source->batch->rows)
        (void) print_rows(source);
    (void) haul_printer_flush_printed(source->printer, source->batch->rows);
}

static void
run(void *self)
{
    slot_source *source = self;
    haul_printer *printer = source->printer;
    const size_t columns = printer->setup.column_count;
    const bool streams = printer->dest.compressor == NULL && printer->writer->emit == NULL &&
                         !printer->dest.large_messages;
    size_t capacity = haul_batch_capacity(columns);

    if (haul_printer_sends_rows(printer))
        capacity = source->silent ? Min(capacity, CLIENT_BATCH_ROWS) : 1;
    source->unfinished = palloc(columns * sizeof(bool));
    source->batch_bytes = streams ? PROMPT_BATCH_BYTES : BATCH_BYTES;
    source->session = haul_session_now();

    /*
     * After an error the server cannot be called, so a row that waits unprinted is lost unless the
     * core can print it.  Rows are therefore printed as they arrive until the core has managed a
     * whole batch.
     */
    source->at_once = true;
    source->trusted = true;
    source->batch = haul_batch_create(columns, capacity);
    if (source->batch == NULL)
        haul_raise_out_of_memory();
    haul_printer_take(printer, source->batch);
    haul_printer_run(printer, produce, write_gathered, source);
}

static void
clean_up(void *self)
{
    haul_batch_free(((slot_source *) self)->batch);
}

void
haul_print_scan(haul_printer *printer, TableScanDesc scan)
{
    slot_source source = {.printer = printer, .scan = scan};

    haul_run_guarded(run, clean_up, &source);
}

static bool
receive_slot(TupleTableSlot *slot, DestReceiver *self)
{
    take_row(((slot_receiver *) self)->source, slot);
    return true;
}

static void
start_receiver(DestReceiver *self, int operation, TupleDesc descriptor)
{
}

static void
stop_receiver(DestReceiver *self)
{
}

DestReceiver *
haul_receiver_create(void)
{
    slot_receiver *self = palloc0(sizeof(*self));

    self->receiver = (DestReceiver){.receiveSlot = receive_slot,
                                    .rStartup = start_receiver,
                                    .rShutdown = stop_receiver,
                                    .rDestroy = stop_receiver,
                                    .mydest = DestCopyOut};
    return &self->receiver;
}

void
haul_print_query(haul_printer *printer, QueryDesc *query, bool silent)
{
    slot_source source = {.printer = printer, .query = query, .silent = silent};

    ((slot_receiver *) query->dest)->source = &source;
    haul_run_guarded(run, clean_up, &source);
}
