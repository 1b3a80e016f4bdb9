/*
 * encode_cells.c: applies the core's parsers and printers to a column's cells.
 *
 * When bad rows are being set aside, a chunk stays on the binary wire even if a few of its values
 * do not convert.  Those values are noted for precheck.c, since the server will most likely refuse
 * them too.
 */
#include "cli/send/encode_cells.h"

#include "core/value/types.h"
#include "support/calendar.h"

#include <inttypes.h>
#include <stdio.h>

/* With more unconverted values than this in a column of a batch, they are probably not bad. */
#define MOST_LIKELY_BAD(rows) ((rows) / 8 + 2)

/* Enough for "J", a day, a time of day and a zone. */
#define JULIAN_TEXT_BYTES 48

bool
haul_cells_replace_defaults(const haul_encoder *encoder, const haul_copy_column *column,
                            haul_cell *cells)
{
    const haul_send_plan *plan = encoder->chunk->plan;
    bool marks = plan->settings->upsert != NULL || /* which must learn of every missing value */
                 (column->described.has_default && plan->settings->target->absent_column == NULL);

    for (size_t i = 0; i < encoder->rows; i++)
    {
        if (cells[i].state != HAUL_CELL_DEFAULT)
            continue;
        if (marks && encoder->chunk->wire != HAUL_WIRE_TEXT)
            return false;
        cells[i] = marks ? (haul_cell){.data = plan->default_marker,
                                       .length = (uint32_t) strlen(plan->default_marker)}
                         : (haul_cell){.state = HAUL_CELL_NULL};
        encoder->chunk->has_defaults |= marks;
    }
    return true;
}

/* ---- Binary ---- */

/* How many cells a parser has left as they were. */
static size_t
count_unconverted(const haul_cell *cells, size_t count)
{
    size_t values = 0;

    for (size_t i = 0; i < count; i++)
        values += cells[i].state == HAUL_CELL_VALUE;
    return values;
}

/*
 * Parses the cells into their stored form.  Where the column is prechecked, values that do not
 * convert are noted and become NULLs.  Returns false if unconverted values remain, because the
 * column is not prechecked or has too many for the binary wire.
 */
static bool
parse_cells(const haul_encoder *encoder, const haul_copy_column *column, haul_cell *cells)
{
    haul_encoded_chunk *chunk = encoder->chunk;
    size_t left;
    bool many;

    if (haul_value_parse(&column->codec, column->described.form, cells, encoder->rows,
                         encoder->columns->arena) == 0 ||
        (left = count_unconverted(cells, encoder->rows)) == 0)
        return true;
    many = left > MOST_LIKELY_BAD(encoder->rows);
    if (!encoder->prechecks || !column->is_prechecked || (many && chunk->wire == HAUL_WIRE_BINARY))
        return false;
    for (size_t i = 0; i < encoder->rows; i++)
        if (cells[i].state == HAUL_CELL_VALUE)
        {
            haul_unconverted_value value = {
                (uint32_t) (chunk->row_count + i), (uint32_t) (column - chunk->plan->columns),
                haul_arena_text(&chunk->strings, cells[i].data, cells[i].length)};

            haul_put(many ? &chunk->precheck_later : &chunk->precheck_now, (const char *) &value,
                     sizeof(value));
            cells[i].state = HAUL_CELL_NULL;
            chunk->lacks_values |= chunk->wire == HAUL_WIRE_BINARY;
        }
    return true;
}

/*
 * Whether the cells are strings that surely fit their varchar(n) or char(n).  No character is
 * shorter than a byte, and a typmod is n plus the size of the length word.
 */
static bool
strings_fit(const haul_codec *codec, const haul_cell *cells, size_t count)
{
    uint32_t longest = 0;

    if (codec->type != HAUL_TYPE_VARCHAR && codec->type != HAUL_TYPE_BPCHAR)
        return false;
    for (size_t i = 0; i < count; i++)
        longest = cells[i].length > longest ? cells[i].length : longest;
    return (int64_t) longest + (int64_t) sizeof(int32_t) <= codec->typmod;
}

/* As parse_cells(), but leaves the cells as they are. */
static bool
check_cells(const haul_encoder *encoder, const haul_copy_column *column, const haul_cell *cells)
{
    haul_cell *copy = encoder->copies->cells[0];

    if (strings_fit(&column->codec, cells, encoder->rows))
        return true;
    memcpy(copy, cells, encoder->rows * sizeof(*cells));
    return parse_cells(encoder, column, copy);
}

bool
haul_cells_to_binary(const haul_encoder *encoder, const haul_copy_column *column, haul_cell *cells)
{
    if (column->conversion == HAUL_CONVERT_NOTHING)
        return true;
    if (column->conversion == HAUL_CONVERT_CHECK)
        return check_cells(encoder, column, cells);
    return parse_cells(encoder, column, cells) &&
           haul_value_print(&column->codec, HAUL_FORM_BINARY, cells, encoder->rows,
                            encoder->columns->arena) == 0;
}

/* Verbatim rows have no more use for their cells, which may therefore be parsed in place. */
void
haul_cells_note_unconverted(const haul_encoder *encoder, const haul_copy_column *column,
                            haul_cell *cells)
{
    if (encoder->chunk->wire == HAUL_WIRE_VERBATIM && column->conversion != HAUL_CONVERT_CHECK)
        parse_cells(encoder, column, cells);
    else
        check_cells(encoder, column, cells);
}

/* ---- Text ---- */

/*
 * Prints a stored date or timestamp as a Julian day, which the server reads too.  The core's
 * printers leave alone the years before 1 and after 9999.
 */
static void
print_julian(haul_type type, haul_cell *cell, haul_arena *arena)
{
    char *room = haul_need(haul_arena_reserve(arena, JULIAN_TEXT_BYTES));
    int64_t micros = (cell->word % HAUL_MICROS_PER_DAY + HAUL_MICROS_PER_DAY) % HAUL_MICROS_PER_DAY;
    int seconds = (int) (micros / HAUL_MICROS);
    int length;

    if (type == HAUL_TYPE_DATE)
        length = snprintf(room, JULIAN_TEXT_BYTES, "J%d", (int32_t) cell->word - HAUL_EARLIEST_DAY);
    else
        length =
            snprintf(room, JULIAN_TEXT_BYTES, "J%" PRId64 " %02d:%02d:%02d.%06d +00",
                     (cell->word - micros) / HAUL_MICROS_PER_DAY - HAUL_EARLIEST_DAY,
                     seconds / 3600, seconds / 60 % 60, seconds % 60, (int) (micros % HAUL_MICROS));
    arena->next += length;
    *cell = (haul_cell){.data = room, .length = (uint32_t) length};
}

bool
haul_print_cells(const haul_copy_column *column, haul_cell *cells, size_t count, haul_arena *arena)
{
    bool valid;

    if (column->described.form == HAUL_FORM_TEXT)
        return true;
    haul_value_parse(&column->printer, column->described.form, cells, count, arena);
    valid = count_unconverted(cells, count) == 0;
    if (valid && haul_value_print(&column->printer, HAUL_FORM_TEXT, cells, count, arena) == 0)
        return true;
    if (!valid || !haul_type_is(column->printer.type, HAUL_CATEGORY_HAS_DATE))
        return false;
    for (size_t i = 0; i < count; i++)
        if (cells[i].state == HAUL_CELL_STORED)
            print_julian(column->printer.type, &cells[i], arena);
    return true;
}

bool
haul_cells_to_text(const haul_encoder *encoder, const haul_copy_column *column, haul_cell *cells)
{
    return haul_print_cells(column, cells, encoder->rows, encoder->columns->arena) ||
           haul_fail(&encoder->chunk->error, HAUL_ERROR_DATA,
                     "a value for column \"%s\", in this row or soon after, cannot be sent as %s",
                     column->described.name, column->described.type_name);
}
