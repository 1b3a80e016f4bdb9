/*
 * printer.h: the main thread's end of COPY TO, which owns the open format and the destination.
 */
#ifndef HAUL_SERVER_COPY_TO_PRINTER_H
#define HAUL_SERVER_COPY_TO_PRINTER_H

#include "access/htup_details.h"
#include "fmgr.h"
#include "utils/memutils.h"

#include "core/tuple/deform.h"
#include "core/value/value.h"
#include "server/compat/json.h"
#include "server/copy/to/dest.h"
#include "server/copy/to/recode.h"

/* What the server needs to print one column's values. */
typedef struct haul_server_column
{
    Form_pg_attribute attribute;
    FmgrInfo function;    /* output or send */
    bool always;          /* the core need not be asked */
    haul_step *step;      /* from the first value that the server handles */
    haul_json_rule *json; /* in place of `function`, if the cell is to get JSON; or NULL */
} haul_server_column;

/* It starts zeroed, but for settings_may_change. */
typedef struct haul_printer
{
    haul_stream stream;       /* what the format writes to; first, for its callbacks' cast */
    bool settings_may_change; /* between one row and the next */
    haul_copy_statement *statement;
    haul_step *step; /* the core's printing */
    haul_copy_dest dest;
    haul_recoding recoding;
    haul_setup setup;
    const haul_writer *writer;
    void *state;   /* the format's */
    bool is_array; /* the rows are the elements of a JSON array */
    haul_codec *codecs;
    haul_server_column *server; /* like `codecs`, one for each column */
    MemoryContext row_memory;   /* for the server's functions */
    size_t garbage;             /* roughly how much they have left there */

    /* The current batch.  Its rows from `sent` to `ready` are printed, and not yet written. */
    haul_batch *batch;
    size_t sent;
    size_t ready;

    haul_arena scratch;     /* holds what the server printed for those rows */
    size_t unwritten_bytes; /* the length of those rows' values */
    haul_cell **window;     /* the columns of those rows */
    size_t *unfinished;     /* room for a list of columns */
    haul_buffer encoded;
    bool flushing;           /* if an error interrupts that, no later row may be written */
    bool failed_under_lock;  /* an error may have left a page locked until the abort */
    ErrorData *stream_error; /* raised while the format was writing */
} haul_printer;

/* Opens the format, then the output, and writes what comes before the rows. */
void haul_printer_begin(haul_printer *printer, haul_copy_statement *statement,
                        const CopyFormatOptions *options, TupleDesc descriptor, List *attnums);

/* Writes what comes after the rows, and ends the data. */
void haul_printer_finish(haul_printer *printer);
void haul_printer_clean_up(haul_printer *printer);

/* Whether a client sees each row as soon as it is written, in order with notices. */
bool haul_printer_sends_rows(const haul_printer *printer);

/* Writes rows that the format has encoded. */
void haul_printer_write(haul_printer *printer, haul_buffer *rows, const uint32_t *row_ends,
                        size_t count);

/* Makes this the current batch, with no row ready. */
static inline void
haul_printer_take(haul_printer *printer, haul_batch *batch)
{
    printer->batch = batch;
    printer->sent = 0;
    printer->ready = 0;
}

/* Encodes and writes the rows that are ready. */
void haul_printer_flush(haul_printer *printer);

/*
 * Runs produce(argument).  If that fails, the rows before the failure are written before the error
 * goes on: the batch's ready rows, then those that salvage(argument) writes.  The transaction has
 * failed by then, so salvage may only write.
 */
void haul_printer_run(haul_printer *printer, void (*produce)(void *), void (*salvage)(void *),
                      void *argument);

/* For salvage: writes the batch's rows up to the first that needs the server.  True if all. */
bool haul_printer_flush_printed(haul_printer *printer, size_t end);

/* Frees what the server's functions have left, once that is enough to be worth the call. */
static inline void
haul_printer_end_row(haul_printer *printer)
{
    if (printer->garbage < ALLOCSET_DEFAULT_INITSIZE / 4)
        return;
    MemoryContextReset(printer->row_memory);
    printer->garbage = 0;
}

/* Whether a varlena has to be fetched, decompressed or flattened before it can be read. */
static inline bool
haul_is_toasted(Datum value)
{
    return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
           VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

/* The stored cell for a value that is not toasted.  It points into the value, without padding. */
static inline haul_cell
haul_stored_cell(Form_pg_attribute attribute, Datum value)
{
    haul_cell cell = {
        .word = (int64_t) value, .length = attribute->attlen, .state = HAUL_CELL_STORED};

    if (attribute->attlen == HAUL_VARIABLE_LENGTH)
    {
        cell.data = VARDATA_ANY(DatumGetPointer(value));
        cell.length = VARSIZE_ANY_EXHDR(DatumGetPointer(value));
    }
    return cell;
}

#endif
