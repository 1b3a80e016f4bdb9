/*
 * encoded_chunk.c: packs a chunk.  Runs on helper threads.
 *
 * Packing tries a wire, and starts the chunk again on the next if some value does not suit it.
 * When bad rows are being set aside, a few values that do not convert do not count against binary:
 * they are noted as doubts, since the server will most likely refuse them (see doubts.c).
 * Many such values are faint doubts, which are asked about only once the server has refused one.
 */
#include "cli/send/encoded_chunk.h"

#include "cli/send/to_text.h"
#include "cli/merge/stage.h"
#include "core/format/builtin.h"

#include <stdlib.h>

#define KEPT_BYTES ((size_t) 16 << 20)

/* A column's doubts are faint if a batch has more than this many. */
#define MOST_DOUBTS(rows) ((rows) / 8 + 2)

/* How many parcels a fallback lasts at first; it doubles each time. */
#define FIRST_FALLBACK 4

/* The buffers that packing fills, for an array's initializer. */
#define BUFFERS_OF(parcel)                                                                         \
    &(parcel)->row_memory, &(parcel)->encoded, &(parcel)->spelled, &(parcel)->flaws,               \
        &(parcel)->doubts, &(parcel)->faint_doubts, &(parcel)->words

typedef struct packing
{
    haul_parcel *parcel;
    const haul_feed *feed;
    haul_packer *packer;
    haul_wire wire;
    bool screens;
    size_t rows; /* in the current batch */
} packing;

static size_t
keep_word(haul_parcel *parcel, const char *text, size_t length)
{
    size_t start = parcel->words.length;

    haul_put(&parcel->words, text, length);
    parcel->words.length++;
    return start;
}

void
haul_parcel_mark_bad(haul_parcel *parcel, size_t row, const haul_fault *why)
{
    haul_flaw flaw = {.column = why->column,
                      .message = keep_word(parcel, why->message, strlen(why->message))};

    if (why->state != NULL)
        memcpy(flaw.state, why->state, strnlen(why->state, sizeof(flaw.state) - 1));
    parcel->rows[row].state = HAUL_ROW_BAD + (uint32_t) (parcel->flaws.length / sizeof(flaw));
    haul_put(&parcel->flaws, (const char *) &flaw, sizeof(flaw));
}

/* ---- Cells ---- */

/* The stage's own columns.  This comes first, while defaults can still be told from NULLs. */
static void
fill_stage_strand(const packing *pack, const haul_strand *strand, haul_cell *cells)
{
    const haul_parcel *parcel = pack->parcel;
    const haul_feed *feed = pack->feed;
    haul_arena *arena = pack->packer->strands->arena;
    haul_buffer *bytes = &pack->packer->restored;
    size_t width = feed->load->destination.table.count;

    for (size_t i = 0; i < pack->rows; i++)
    {
        const haul_row *row = &parcel->rows[parcel->row_count + i];
        char *room;

        cells[i] = (haul_cell){.word = haul_stage_place(parcel->number, row[-1].line)};
        if (strand->field == HAUL_FIELD_PLACE)
            continue;
        bytes->length = 0;
        if (strand->field == HAUL_FIELD_SAVED)
            haul_feed_restore(feed, parcel->saved + row[-1].end, row->end - row[-1].end, bytes);
        else
        {
            memset(haul_need(haul_buffer_reserve(bytes, width)), '-', width);
            bytes->length = width;
            for (const haul_strand *s = feed->strands; s < feed->strands + feed->loaded_count; s++)
                if (pack->packer->fields->cells[s->field][i].state == HAUL_CELL_DEFAULT)
                    bytes->data[s->column] = '1';
        }
        room = haul_need(haul_arena_reserve(arena, bytes->length));
        arena->next = mempcpy(room, bytes->data, bytes->length);
        cells[i] = (haul_cell){.data = room, .length = (uint32_t) bytes->length};
    }
}

/* Turns defaults into NULLs, or into markers.  False if the wire has no markers. */
static bool
settle_defaults(const packing *pack, const haul_strand *strand, haul_cell *cells)
{
    const haul_feed *feed = pack->feed;
    bool marks = strand->has_default && feed->load->stage == NULL;

    for (size_t i = 0; i < pack->rows; i++)
    {
        if (cells[i].state != HAUL_CELL_DEFAULT)
            continue;
        if (marks && pack->wire != HAUL_WIRE_TEXT)
            return false;
        cells[i] = marks ? (haul_cell){.data = feed->default_marker,
                                       .length = (uint32_t) strlen(feed->default_marker)}
                         : (haul_cell){.state = HAUL_CELL_NULL};
        pack->parcel->has_defaults |= marks;
    }
    return true;
}

static size_t
count_values(const haul_cell *cells, size_t count)
{
    size_t values = 0;

    for (size_t i = 0; i < count; i++)
        values += cells[i].state == HAUL_CELL_VALUE;
    return values;
}

/* Converts the cells to their stored form.  False if some are left that are not noted as doubts. */
static bool
read_values(const packing *pack, const haul_strand *strand, haul_cell *cells)
{
    haul_parcel *parcel = pack->parcel;
    size_t left;
    bool faint;

    if (haul_value_parse(&strand->codec, strand->form, cells, pack->rows,
                         pack->packer->strands->arena) == 0 ||
        (left = count_values(cells, pack->rows)) == 0)
        return true;
    faint = left > MOST_DOUBTS(pack->rows);
    if (!pack->screens || !strand->screened || (faint && pack->wire == HAUL_WIRE_BINARY))
        return false;
    for (size_t i = 0; i < pack->rows; i++)
        if (cells[i].state == HAUL_CELL_VALUE)
        {
            haul_doubt doubt = {(uint32_t) (parcel->row_count + i),
                                (uint32_t) (strand - pack->feed->strands),
                                keep_word(parcel, cells[i].data, cells[i].length)};

            haul_put(faint ? &parcel->faint_doubts : &parcel->doubts, (const char *) &doubt,
                     sizeof(doubt));
            cells[i].state = HAUL_CELL_NULL;
            parcel->has_holes |= pack->wire == HAUL_WIRE_BINARY;
        }
    return true;
}

/* No character is shorter than a byte, and a typmod is the limit plus the length word. */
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

/* As read_values(), but leaves the cells as they are. */
static bool
check_values(const packing *pack, const haul_strand *strand, const haul_cell *cells)
{
    haul_cell *copy = pack->packer->spare->cells[0];

    if (strings_fit(&strand->codec, cells, pack->rows))
        return true;
    memcpy(copy, cells, pack->rows * sizeof(*cells));
    return read_values(pack, strand, copy);
}

static bool
make_binary(const packing *pack, const haul_strand *strand, haul_cell *cells)
{
    if (strand->conversion == HAUL_CONVERT_NOTHING)
        return true;
    if (strand->conversion == HAUL_CONVERT_CHECK)
        return check_values(pack, strand, cells);
    return read_values(pack, strand, cells) &&
           haul_value_print(&strand->codec, HAUL_FORM_BINARY, cells, pack->rows,
                            pack->packer->strands->arena) == 0;
}

static bool
make_text(const packing *pack, const haul_strand *strand, haul_cell *cells)
{
    return haul_spell_cells(strand, cells, pack->rows, pack->packer->strands->arena,
                            &pack->parcel->error);
}

/* ---- Batches ---- */

/* Writes the rows as CSV, to stand in for bytes of their own.  Defaults become NULLs. */
static bool
spell_rows(const packing *pack)
{
    haul_parcel *parcel = pack->parcel;
    haul_batch *spare = pack->packer->spare;

    spare->rows = pack->rows;
    haul_arena_reset(spare->arena);
    for (size_t s = 0; s < pack->feed->loaded_count; s++)
    {
        const haul_strand *strand = &pack->feed->strands[s];
        haul_cell *cells = spare->cells[s];

        memcpy(cells, pack->packer->fields->cells[strand->field], pack->rows * sizeof(*cells));
        for (size_t i = 0; i < pack->rows; i++)
            cells[i].state = cells[i].state == HAUL_CELL_DEFAULT ? HAUL_CELL_NULL : cells[i].state;
        if (!make_text(pack, strand, cells))
            return false;
    }
    if (!haul_csv_writer.encode(pack->feed->speller, spare, &parcel->spelled, &parcel->error))
        return false;
    parcel->saved = parcel->spelled.data;
    for (size_t i = 0; i < pack->rows; i++)
        parcel->rows[parcel->row_count + i].end = spare->row_end[i];
    return true;
}

static bool
encode_batch(const packing *pack)
{
    const haul_feed *feed = pack->feed;
    haul_parcel *parcel = pack->parcel;
    haul_batch *out = pack->packer->strands;
    bool binary = pack->wire == HAUL_WIRE_BINARY;

    out->rows = pack->rows;
    for (size_t s = feed->strand_count; s-- > 0;)
    {
        const haul_strand *strand = &feed->strands[s];

        if (strand->field < 0)
            fill_stage_strand(pack, strand, out->cells[s]);
        else
            out->cells[s] = pack->packer->fields->cells[strand->field];
        if (!(binary ? make_binary : make_text)(pack, strand, out->cells[s]) ||
            (feed->may_default && !settle_defaults(pack, strand, out->cells[s])))
            return false;
    }
    if (!(binary ? &haul_binary_writer : &haul_text_writer)
             ->encode(feed->writers[pack->wire], out, &parcel->encoded, &parcel->error))
        return false;
    for (size_t i = 0; i < pack->rows; i++)
        parcel->rows[parcel->row_count + i].wire_end = out->row_end[i];
    return true;
}

/* Notes where the batch's rows are, and one more after them, as though they went verbatim. */
static void
list_rows(haul_parcel *parcel, const haul_batch *batch, const uint32_t *blanks, size_t count)
{
    haul_row *rows;

    parcel->row_memory.length = (parcel->row_count + 1) * sizeof(haul_row);
    rows = haul_need(haul_buffer_reserve(&parcel->row_memory, count * sizeof(haul_row)));
    parcel->rows = (haul_row *) parcel->row_memory.data + 1;
    for (size_t i = 0; i < count; i++)
        rows[i] = (haul_row){batch->row_end[i], batch->row_end[i], batch->row_line[i],
                             HAUL_ROW_GOOD, blanks != NULL && i < batch->rows ? blanks[i] : 0};
}

/* Adds the blank or bad row that ended a batch.  False if the fault is not just that row's. */
static bool
add_odd_row(const packing *pack, haul_rows_end end, const haul_rows_report *report)
{
    haul_parcel *parcel = pack->parcel;
    const haul_input *input = pack->feed->input;
    const haul_error *error = &report->error;
    haul_row *row = &parcel->rows[parcel->row_count];
    haul_fault why = {0};

    if (end == HAUL_ROWS_THEN_BAD && (error->kind != HAUL_ERROR_DATA || pack->feed->spells_rejects))
    {
        parcel->error = *error;
        return false;
    }
    if (pack->wire != HAUL_WIRE_VERBATIM)
        row->wire_end = row[-1].wire_end;
    row->state = HAUL_ROW_BLANK;
    if (end == HAUL_ROWS_THEN_BAD)
    {
        if (report->field != HAUL_NO_COLUMN && input->column_of[report->field] != HAUL_NO_COLUMN)
            why.column =
                pack->feed->load->destination.table.columns[input->column_of[report->field]].name;
        why.message = haul_string("%s%s%s", error->message,
                                  error->hint[0] != '\0' ? "\nhint: " : "", error->hint);
        haul_parcel_mark_bad(parcel, parcel->row_count, &why);
        free((char *) why.message);
    }
    parcel->row_count++;
    return true;
}

static void
start_over(haul_parcel *parcel, haul_wire wire)
{
    const haul_chunk *chunk = &parcel->piece.chunk;
    haul_buffer *const buffers[] = {BUFFERS_OF(parcel)};
    haul_row start = {(uint32_t) chunk->offset,
                      wire == HAUL_WIRE_VERBATIM ? (uint32_t) chunk->offset : 0, chunk->line, 0};

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        haul_buffer_reset(buffers[i], KEPT_BYTES);
    haul_put(&parcel->row_memory, (const char *) &start, sizeof(start));
    parcel->rows = (haul_row *) parcel->row_memory.data + 1;
    parcel->row_count = 0;
    parcel->wire = wire;
    parcel->saved = chunk->data;
    parcel->has_defaults = parcel->has_holes = false;
    parcel->error.kind = HAUL_ERROR_NONE;
}

/* Notes the doubts of rows that go unconverted.  Verbatim ones have no more use for their cells. */
static void
screen_batch(const packing *pack)
{
    const haul_feed *feed = pack->feed;

    for (const haul_strand *s = feed->strands; s < feed->strands + feed->loaded_count; s++)
    {
        haul_cell *cells = pack->packer->fields->cells[s->field];

        if (!s->screened)
            continue;
        if (pack->wire == HAUL_WIRE_VERBATIM && s->conversion != HAUL_CONVERT_CHECK)
            read_values(pack, s, cells);
        else
            check_values(pack, s, cells);
    }
}

static bool
pack_batch(const packing *pack, bool changed)
{
    const haul_feed *feed = pack->feed;

    if (pack->wire == HAUL_WIRE_VERBATIM && changed)
        return false;
    haul_arena_reset(pack->packer->strands->arena);
    if (feed->spells_rejects && !spell_rows(pack))
        return false;
    if (pack->screens && pack->wire != HAUL_WIRE_BINARY)
        screen_batch(pack);
    return pack->wire == HAUL_WIRE_VERBATIM || encode_batch(pack);
}

/* False if the chunk does not suit the wire. */
static bool
try_wire(packing *pack, haul_wire wire)
{
    haul_parcel *parcel = pack->parcel;
    haul_batch *batch = pack->packer->fields;
    haul_row_walk walk = haul_feed_walk(pack->feed, &parcel->piece.chunk);
    bool going = true;

    pack->wire = wire;
    start_over(parcel, wire);
    while (going && walk.chunk.offset < walk.chunk.length)
    {
        haul_rows_report report;
        haul_rows_end end;

        report.blanks_after = NULL;
        end = haul_feed_rows(pack->feed, &walk, batch, &report);
        pack->rows = batch->rows;
        list_rows(parcel, batch, report.blanks_after, batch->rows + (end != HAUL_ROWS_GOOD));
        going = batch->rows == 0 || pack_batch(pack, report.changed);
        if (!going && parcel->error.kind == HAUL_ERROR_NONE)
            return false;
        parcel->row_count += going ? batch->rows : 0;
        going = going && (end == HAUL_ROWS_GOOD || add_odd_row(pack, end, &report));
    }
    parcel->lines = walk.chunk.line;
    parcel->sent = wire == HAUL_WIRE_VERBATIM ? parcel->piece.chunk.data : parcel->encoded.data;
    return true;
}

static void
pack_from(haul_parcel *parcel, haul_feed *feed, haul_packer *packer, bool best, bool screens)
{
    packing pack = {.parcel = parcel, .feed = feed, .packer = packer, .screens = screens};

    if (packer->fields == NULL)
    {
        size_t fields = feed->input->setup.column_count;
        size_t capacity = haul_batch_capacity(fields);

        packer->fields = haul_need(haul_batch_create(fields, capacity));
        packer->strands = haul_need(haul_batch_create(feed->strand_count, capacity));
        packer->spare = haul_need(haul_batch_create(feed->strand_count, capacity));
    }
    if (best && try_wire(&pack, feed->wire))
        return;
    if (best)
    {
        feed->fallback_length = haul_max(2 * feed->fallback_length, FIRST_FALLBACK);
        feed->fallback_until = parcel->number + feed->fallback_length;
    }
    if (!try_wire(&pack, feed->fallback))
        try_wire(&pack, HAUL_WIRE_TEXT);
}

void
haul_parcel_pack(haul_parcel *parcel, haul_feed *feed, haul_packer *packer)
{
    pack_from(parcel, feed, packer, parcel->number >= feed->fallback_until, true);
}

void
haul_parcel_repack(haul_parcel *parcel, haul_feed *feed, haul_packer *packer)
{
    haul_parcel before = *parcel;

    parcel->row_memory = parcel->flaws = parcel->words = (haul_buffer){0};
    pack_from(parcel, feed, packer, false, false);
    for (size_t row = 0; row < parcel->row_count; row++)
        parcel->rows[row].state = before.rows[row].state;
    haul_buffer_free(&before.row_memory);
    haul_buffer_free(&parcel->flaws);
    haul_buffer_free(&parcel->words);
    parcel->flaws = before.flaws;
    parcel->words = before.words;
}

size_t
haul_parcel_bytes(const haul_parcel *parcel)
{
    const haul_buffer *const buffers[] = {&parcel->piece.buffer, BUFFERS_OF(parcel)};
    size_t bytes = sizeof(*parcel);

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        bytes += buffers[i]->capacity;
    return bytes;
}

void
haul_parcel_free(haul_parcel *parcel)
{
    haul_buffer *const buffers[] = {&parcel->piece.buffer, BUFFERS_OF(parcel)};

    for (size_t i = 0; i < haul_lengthof(buffers); i++)
        haul_buffer_free(buffers[i]);
}

void
haul_packer_free(haul_packer *packer)
{
    haul_batch_free(packer->fields);
    haul_batch_free(packer->strands);
    haul_batch_free(packer->spare);
    haul_buffer_free(&packer->restored);
    *packer = (haul_packer){0};
}

size_t
haul_parcel_row_at(const haul_parcel *parcel, uint64_t line)
{
    size_t low = 0;
    size_t high = parcel->row_count;

    while (low < high)
    {
        size_t middle = low + (high - low) / 2;

        if (haul_parcel_line(parcel, middle) < line)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
