/*
 * deferred.c: has the server print the values that the core cannot: those of other types, those
 * that its printers leave alone, and toasted ones that no helper has dealt with.
 *
 * They are taken in row order, so that the error raised is the one that COPY would meet first.  A
 * batch of small TOAST pointers can stand for gigabytes, so rows are written out as they add up.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/tupmacs.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/toast/varlena.h"
#include "server/compat/copy.h"
#include "server/copy/to/deferred.h"
#include "server/runtime/errors.h"
#include "server/types/session.h"
#include "server/types/trial.h"

#define MOST_UNWRITTEN_BYTES ((size_t) 256 << 10)

/* A guess at what an output function allocates besides its result. */
#define GARBAGE_PER_VALUE 128

void
haul_printer_keep(haul_printer *printer, haul_cell *cell, const char *data, size_t length,
                  haul_arena *arena)
{
    char *room = haul_arena_reserve(arena, length);

    if (room == NULL)
        haul_raise_out_of_memory();
    memcpy(room, data, length);
    arena->next = room + length;
    cell->data = room;
    cell->length = (uint32_t) length;
    printer->unwritten_bytes += length;
}

/* Prints a value with its type's output or send function.  Compare CopyOneRowTo(). */
static void
call_server(haul_printer *printer, size_t column, Datum value, haul_cell *cell, haul_arena *arena)
{
    const haul_column *described = &printer->setup.columns[column];
    const int encoding = printer->recoding.encoding;
    FmgrInfo *function = &printer->server[column].function;

    if (HAUL_COPY_HAS_JSON && printer->server[column].json != NULL)
    {
        text *json = haul_datum_to_json(value, printer->server[column].json);

        haul_printer_keep(printer, cell, VARDATA_ANY(json), VARSIZE_ANY_EXHDR(json), arena);
    }
    else if (described->form == HAUL_FORM_TEXT)
    {
        const char *text = OutputFunctionCall(function, value);

        if (printer->recoding.converts)
            text = haul_recode_text(&printer->recoding, text);
        haul_printer_keep(printer, cell, text, strlen(text), arena);
    }
    else if (described->form == HAUL_FORM_BINARY)
    {
        bytea *sent = printer->statement->builtin || encoding == pg_get_client_encoding()
                          ? SendFunctionCall(function, value)
                          : haul_send_in_encoding(encoding, function, value);

        haul_printer_keep(printer, cell, VARDATA(sent), VARSIZE(sent) - VARHDRSZ, arena);
    }
    else
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("COPY format \"%s\" cannot write this value of type %s as a number",
                       printer->statement->format->name, described->type_name));
    cell->state = HAUL_CELL_VALUE;
}

/* Whether a value of this column is worth offering to the core, once it is detoasted. */
static bool
core_may_print(const haul_printer *printer, size_t column)
{
    return printer->server[column].attribute->attlen == HAUL_VARIABLE_LENGTH &&
           !printer->server[column].always && !printer->recoding.converts;
}

/* Makes a stored cell of a toasted value, in the arena.  The core decompresses it if it can. */
static void
detoast_into(haul_printer *printer, Datum value, haul_cell *cell, haul_arena *arena)
{
    struct varlena *whole = (struct varlena *) DatumGetPointer(value);

    if (VARATT_IS_EXTERNAL(whole))
        whole = detoast_external_attr(whole);
    if (VARATT_IS_COMPRESSED(whole))
    {
        char *padded = palloc_extended(VARSIZE(whole) + HAUL_PADDING, MCXT_ALLOC_HUGE);
        bool done = haul_toast_decompress(memcpy(padded, whole, VARSIZE(whole)), arena, cell);

        pfree(padded);
        if (done)
        {
            printer->unwritten_bytes += cell->length;
            return;
        }
        whole = detoast_attr(whole);
    }
    haul_printer_keep(printer, cell, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole), arena);
}

/*
 * Returns the Datum for a stored cell.  The cell has lost its header and perhaps its alignment, so
 * this makes a copy with both.
 */
static Datum
datum_of(const haul_printer *printer, size_t column, const haul_cell *cell)
{
    Form_pg_attribute attribute = printer->server[column].attribute;
    const size_t header = attribute->attlen == HAUL_VARIABLE_LENGTH ? VARHDRSZ : 0;
    char *copy;

    if (cell->state == HAUL_CELL_CORRUPT)
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                errmsg("a stored value of column \"%s\" has an invalid length",
                       NameStr(attribute->attname)));
    if (cell->state == HAUL_CELL_TOASTED)
        return PointerGetDatum(cell->data);
    if (attribute->attbyval)
        return fetch_att(&cell->word, true, attribute->attlen);

    copy = MemoryContextAlloc(printer->row_memory, header + cell->length);
    memcpy(copy + header, cell->data, cell->length);
    if (header > 0)
        SET_VARSIZE(copy, header + cell->length);
    return PointerGetDatum(copy);
}

static haul_step *
step_of_column(haul_printer *printer, size_t column)
{
    haul_server_column *server = &printer->server[column];
    const haul_codec *codec = &printer->codecs[column];

    if (unlikely(server->step == NULL))
        server->step = haul_step_for(
            &printer->statement->steps, HAUL_STEP_CONVERT, NameStr(server->attribute->attname),
            HAUL_METHOD_FUNCTION,
            haul_trial_reason(codec) != NULL ? haul_trial_reason(codec)
            : codec->type == HAUL_TYPE_OTHER
                ? "pg_haul has no converter for the column's type"
                : "these values are toasted or very long, or need an encoding or style that only "
                  "the server has");
    return server->step;
}

/* Prints a value, with the core if that only needs the value to be detoasted. */
static void
print_deferred(haul_printer *printer, size_t column, Datum value, haul_cell *cell,
               haul_arena *arena)
{
    haul_step *step = step_of_column(printer, column);
    haul_timer timer = haul_step_sample(step);

    step->rows++;
    printer->statement->stats.deferred_values++;
    cell->state = HAUL_CELL_STORED;
    if (core_may_print(printer, column) && haul_is_toasted(value))
    {
        detoast_into(printer, value, cell, arena);
        (void) haul_value_print(&printer->codecs[column], printer->setup.columns[column].form, cell,
                                1, arena);
        if (cell->state == HAUL_CELL_STORED)
            value = datum_of(printer, column, cell);
    }
    if (cell->state == HAUL_CELL_STORED)
        call_server(printer, column, value, cell, arena);
    haul_step_stop(timer);
}

/* The first values of an extension's type check its converter, which then takes the others. */
void
haul_printer_defer(haul_printer *printer, size_t column, Datum value, haul_cell *cell,
                   haul_arena *arena)
{
    const haul_codec *codec = &printer->codecs[column];
    const haul_form form = printer->setup.columns[column].form;
    const bool on_trial = codec->verified != NULL && !printer->server[column].always;
    MemoryContext memory = MemoryContextSwitchTo(printer->row_memory);

    if (on_trial && haul_trial_print(codec, form, value, cell))
        haul_printer_keep(printer, cell, cell->data, cell->length, arena);
    else
    {
        print_deferred(printer, column, value, cell, arena);
        if (on_trial && haul_trial_check_output(codec, form, value, *cell))
            printer->server[column].step = NULL;
    }
    printer->garbage += cell->length + GARBAGE_PER_VALUE;
    MemoryContextSwitchTo(memory);
}

void
haul_printer_complete(haul_printer *printer, size_t end, const bool *unfinished)
{
    haul_cell **cells = printer->batch->cells;
    size_t *columns = printer->unfinished;
    size_t count = 0;

    for (size_t column = 0; column < printer->setup.column_count; column++)
        if (unfinished[column])
            columns[count++] = column;
    if (count == 0)
        printer->ready = end;

    while (printer->ready < end)
    {
        bool deferred = false;

        for (size_t i = 0; i < count; i++)
        {
            haul_cell *cell = &cells[columns[i]][printer->ready];

            if (cell->state < HAUL_CELL_STORED)
                continue;
            haul_printer_defer(printer, columns[i], datum_of(printer, columns[i], cell), cell,
                               &printer->scratch);
            deferred = true;
        }
        printer->ready++;
        if (!deferred)
            continue;
        haul_printer_end_row(printer);
        if (printer->unwritten_bytes >= MOST_UNWRITTEN_BYTES)
            haul_printer_flush(printer);
        CHECK_FOR_INTERRUPTS();
    }
}
