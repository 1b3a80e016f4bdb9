/*
 * printer.c: opens the format, and writes its rows and whatever else it has to say.
 *
 * A format's code is not prepared for the server's errors, which are jumps.  One that is raised
 * while the format writes is therefore caught, reported to the format as a failed write, and
 * raised again as soon as the format returns.
 */
#include "postgres.h"

#include "commands/progress.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/lwlock.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/format/builtin.h"
#include "core/value/types.h"
#include "server/compat/copy.h"
#include "server/copy/options.h"
#include "server/copy/to/printer.h"
#include "server/runtime/errors.h"
#include "server/runtime/formats.h"
#include "server/types/codec.h"

/* Memory that one long row has taken is given back if it is more than this. */
#define KEPT_BYTES ((size_t) 8 << 20)

/* The arguments of write_to_dest(). */
typedef struct dest_write
{
    haul_copy_dest *dest;
    const char *data;
    size_t size;
} dest_write;

static void
write_to_dest(void *argument)
{
    const dest_write *write = argument;

    haul_copy_dest_write(write->dest, write->data, write->size);
}

/* The write() of the format's stream. */
static bool
stream_write(haul_stream *stream, const char *data, size_t size, haul_error *error)
{
    haul_printer *printer = (haul_printer *) stream;

    if (printer->stream_error == NULL)
        printer->stream_error =
            haul_hold_error(write_to_dest, &(dest_write){&printer->dest, data, size});
    return printer->stream_error == NULL || haul_fail(error, HAUL_ERROR_IO, "could not write");
}

static bool
stream_read(haul_stream *stream, char *data, size_t size, size_t *got, haul_error *error)
{
    *got = 0;
    return haul_fail(error, HAUL_ERROR_UNSUPPORTED, "the output of COPY TO cannot be read");
}

/* Raises whatever went wrong in a call of the format's. */
static void
check_format(haul_printer *printer, bool succeeded, const haul_error *error)
{
    if (printer->stream_error != NULL)
        ReThrowError(printer->stream_error);
    if (succeeded)
        return;
    CHECK_FOR_INTERRUPTS();
    haul_raise(haul_format_error(printer->statement->format, error));
}

/* Describes the output's columns to the format and to the core's printers. */
static void
describe_columns(haul_printer *printer, TupleDesc descriptor, List *attnums)
{
    haul_value_settings *settings = haul_codec_settings(printer->statement->kernel);
    const size_t count = (size_t) list_length(attnums);

    settings->text_is_valid = true;
    settings->ascii_only = printer->recoding.converts;
    printer->setup.column_count = count;
    printer->setup.columns = palloc0(count * sizeof(haul_column));
    printer->codecs = palloc0(count * sizeof(haul_codec));
    printer->server = palloc0(count * sizeof(haul_server_column));
    printer->window = palloc(count * sizeof(haul_cell *));
    printer->unfinished = palloc(count * sizeof(size_t));
    for (size_t i = 0; i < count; i++)
    {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, list_nth_int(attnums, (int) i) - 1);
        haul_column *column = &printer->setup.columns[i];

        (void) haul_codec_describe(settings, attribute, &printer->codecs[i], column);
        printer->server[i].attribute = attribute;
        printer->server[i].always = printer->codecs[i].type == HAUL_TYPE_OTHER;

        /* Other styles of dates and intervals use other characters. */
        if (printer->settings_may_change && haul_type_is(column->type, HAUL_CATEGORY_DATETIME))
            column->plain = false;
    }
}

/* Describes the columns once more, as haul_json_format wants them. */
static void
describe_json(haul_printer *printer)
{
    for (size_t i = 0; i < printer->setup.column_count; i++)
    {
        haul_server_column *server = &printer->server[i];
        haul_json_rule rule = haul_json_rule_for(server->attribute->atttypid);

        printer->setup.columns[i].type = rule.type;
        if (rule.is_built)
        {
            printer->codecs[i] = (haul_codec){.settings = printer->codecs[i].settings};
            server->always = true;
        }

        /* A date's output function follows DateStyle, and JSON does not. */
        if (rule.is_built || haul_type_is(rule.type, HAUL_CATEGORY_DATETIME))
            server->json = memcpy(palloc(sizeof(rule)), &rule, sizeof(rule));
    }
}

/*
 * Converts the names and options that the format will write to the output's encoding.  The server
 * converts only the NULL marker, and the names if it writes them: a name that the encoding lacks is
 * no error otherwise.  The options of a UTF-8 format come converted.
 */
static void
recode_setup(haul_printer *printer, const CopyFormatOptions *parsed)
{
    const haul_copy_statement *statement = printer->statement;
    haul_setup *setup = &printer->setup;
    haul_option *options = (haul_option *) setup->options;

    if (!statement->builtin || parsed->header_line != COPY_HEADER_FALSE)
        for (size_t i = 0; i < setup->column_count; i++)
            setup->columns[i].name = haul_recode_text(&printer->recoding, setup->columns[i].name);
    if (statement->format->flags & HAUL_FORMAT_UTF8)
        return;
    for (size_t i = 0; i < setup->option_count; i++)
        if (options[i].value != NULL &&
            (!statement->builtin || strcmp(options[i].name, "null") == 0))
            options[i].value = haul_recode_text(&printer->recoding, options[i].value);
}

/* Finds each column's output or send function, by the form that the format has asked for. */
static void
look_up_functions(haul_printer *printer)
{
    for (size_t i = 0; i < printer->setup.column_count; i++)
    {
        Oid type = printer->server[i].attribute->atttypid;
        Oid function;
        bool is_varlena;

        if (printer->setup.columns[i].form == HAUL_FORM_BINARY)
            getTypeBinaryOutputInfo(type, &function, &is_varlena);
        else
            getTypeOutputInfo(type, &function, &is_varlena);
        fmgr_info(function, &printer->server[i].function);
    }
}

static void
open_dest(haul_printer *printer)
{
    haul_copy_statement *statement = printer->statement;
    haul_copy_dest *dest = &printer->dest;

    dest->statement = statement;
    dest->masked = printer->recoding.masks;
    dest->binary = statement->compression != HAUL_COMPRESSION_NONE ||
                   printer->writer->emit != NULL ||
                   (statement->format->flags & (HAUL_FORMAT_TEXTUAL | HAUL_FORMAT_UTF8)) == 0;
    haul_copy_dest_open(
        dest, statement->format == &haul_json_format ? 1 : (int) printer->setup.column_count);
    printer->stream = (haul_stream){.read = stream_read,
                                    .write = stream_write,
                                    .interrupted = haul_stream_interrupted,
                                    .file = -1};
}

void
haul_printer_begin(haul_printer *printer, haul_copy_statement *statement,
                   const CopyFormatOptions *options, TupleDesc descriptor, List *attnums)
{
    haul_error error;

    printer->statement = statement;
    printer->writer = statement->format->writer;
    printer->recoding = haul_recoding_for(statement, options);
    printer->setup.host = &statement->kernel->host;
    printer->setup.encoding = haul_codec_encoding(printer->recoding.encoding);
    printer->row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "pg_haul row", ALLOCSET_DEFAULT_SIZES);
    haul_arena_init(&printer->scratch);
    printer->step = haul_step_for(&statement->steps, HAUL_STEP_CONVERT,
                                  NameStr(statement->steps.table), HAUL_METHOD_VECTORIZED, NULL);
    haul_step_count(printer->step, &statement->stats.rows);
    describe_columns(printer, descriptor, attnums);
    if (statement->format == &haul_json_format)
        describe_json(printer);
    printer->is_array = haul_copy_forces_array(options);
    haul_options_for_format(statement, options, descriptor, attnums, &printer->setup);
    recode_setup(printer, options);

    /* A format that refuses its options must do so before the file is overwritten. */
    printer->state = printer->writer->open(&printer->setup, &error);
    check_format(printer, printer->state != NULL, &error);
    open_dest(printer);
    look_up_functions(printer);

    /* The server sends the binary header in one message with the first row. */
    if (haul_copy_is_binary(options))
        haul_copy_dest_hold_next(&printer->dest);
    if (printer->writer->begin != NULL)
        check_format(printer, printer->writer->begin(printer->state, &printer->stream, &error),
                     &error);
}

void
haul_printer_finish(haul_printer *printer)
{
    haul_error error;

    if (printer->writer->finish != NULL)
        check_format(printer, printer->writer->finish(printer->state, &printer->stream, &error),
                     &error);
    haul_copy_dest_finish(&printer->dest);
}

void
haul_printer_clean_up(haul_printer *printer)
{
    haul_copy_dest_clean_up(&printer->dest);
    if (printer->state != NULL)
        printer->writer->close(printer->state);
    haul_arena_free(&printer->scratch);
    haul_buffer_free(&printer->encoded);
}

bool
haul_printer_sends_rows(const haul_printer *printer)
{
    return printer->writer->emit == NULL && haul_copy_dest_has_messages(&printer->dest);
}

/* Has the server raise stock COPY's error for a row of a gigabyte, which could not be loaded. */
static void
refuse_overlong_rows(const uint32_t *row_ends, size_t count)
{
    for (size_t row = 0; row < count; row++)
    {
        uint32_t length = row_ends[row] - (row > 0 ? row_ends[row - 1] : 0);

        if (length >= MaxAllocSize)
            enlargeStringInfo(makeStringInfo(), (int) Min(length, INT_MAX));
    }
}

void
haul_printer_write(haul_printer *printer, haul_buffer *rows, const uint32_t *row_ends, size_t count)
{
    haul_copy_stats *stats = &printer->statement->stats;
    haul_error error;

    if (count == 0)
        return;
    if (printer->is_array && stats->rows == 0)
        rows->data[0] = ' '; /* in place of a comma */
    if (printer->writer->emit != NULL)
        check_format(printer,
                     printer->writer->emit(printer->state, rows->data, rows->length,
                                           &printer->stream, &error),
                     &error);
    else
        haul_copy_dest_write_rows(&printer->dest, rows, row_ends, count);
    stats->rows += count;
    pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) stats->rows);
}

void
haul_printer_flush(haul_printer *printer)
{
    haul_batch window;
    haul_error error;

    if (printer->sent == printer->ready)
        return;
    window = *printer->batch;
    window.rows = printer->ready - printer->sent;
    window.cells = printer->window;
    window.arena = &printer->scratch;
    for (size_t column = 0; column < printer->setup.column_count; column++)
        window.cells[column] = printer->batch->cells[column] + printer->sent;

    /* Encoding changes the cells, so after a failure there is no second try. */
    printer->sent = printer->ready;
    printer->flushing = true;
    if (!printer->writer->encode(printer->state, &window, &printer->encoded, &error))
        haul_raise(haul_format_error(printer->statement->format, &error));
    if (unlikely(printer->encoded.length >= MaxAllocSize) && printer->writer->emit == NULL)
        refuse_overlong_rows(window.row_end, window.rows);
    haul_printer_write(printer, &printer->encoded, window.row_end, window.rows);
    printer->flushing = false;

    haul_buffer_reset(&printer->encoded, KEPT_BYTES);
    if (printer->scratch.blocks != NULL)
        haul_arena_reset(&printer->scratch);
    printer->unwritten_bytes = 0;
}

/* Whether every cell of a row of the batch is printed. */
static bool
is_printed(const haul_printer *printer, size_t row)
{
    for (size_t column = 0; column < printer->setup.column_count; column++)
        if (printer->batch->cells[column][row].state >= HAUL_CELL_STORED)
            return false;
    return true;
}

bool
haul_printer_flush_printed(haul_printer *printer, size_t end)
{
    while (printer->ready < end && is_printed(printer, printer->ready))
        printer->ready++;
    haul_printer_flush(printer);
    return printer->ready == end;
}

/*
 * Whether the rows in hand can still be written after an error.  An unfinished compressed stream or
 * container is of no use, however many rows it has.  Nor may a page stay locked while they are.
 */
static bool
can_salvage(const haul_printer *printer)
{
    return !printer->flushing && !printer->dest.failed && printer->dest.compressor == NULL &&
           printer->writer->emit == NULL && !printer->failed_under_lock;
}

static void
flush_ready_rows(void *printer)
{
    haul_printer_flush(printer);
}

/* An ErrorContextCallback's function: notes whether the error came under a page's lock. */
static void
note_locks(void *printer)
{
    /* Each such lock holds interrupts off, until errfinish() has run these callbacks. */
    ((haul_printer *) printer)->failed_under_lock = InterruptHoldoffCount > 0;
}

void
haul_printer_run(haul_printer *printer, void (*produce)(void *), void (*salvage)(void *),
                 void *argument)
{
    MemoryContext memory = CurrentMemoryContext;
    ErrorContextCallback watch = {error_context_stack, note_locks, printer};

    /* The end of PG_TRY takes the callback off the stack again. */
    PG_TRY();
    {
        if (!HAUL_PAGE_LOCKS_ARE_LWLOCKS)
            error_context_stack = &watch;
        produce(argument);
    }
    PG_CATCH();
    {
        ErrorData *failure;

        if (!can_salvage(printer))
            PG_RE_THROW();

        /*
         * Writing waits for the reader, and the error may have left a page locked.  Whoever waits
         * for such a lock cannot be cancelled, so it is released now, as the abort would later.
         */
        LWLockReleaseAll();
        MemoryContextSwitchTo(memory);
        failure = CopyErrorData();
        FlushErrorState();

        /*
         * Salvaging may wait for the reader, and a cancel is often meant to end such a wait, so
         * nothing is salvaged after a cancel.  An error in salvaging is dropped in favour of the
         * first error.
         */
        if (failure->sqlerrcode != ERRCODE_QUERY_CANCELED &&
            haul_hold_error(flush_ready_rows, printer) == NULL)
            (void) haul_hold_error(salvage, argument);
        ReThrowError(failure);
    }
    PG_END_TRY();
}
