/*
 * computed_values.c: lays out computed values after a chunk's bytes and their padding.
 *
 * First comes a row_list.  A row's entry there leads to its values, each of which is a length of
 * four bytes and then its text; or to FAILED, the number of a value, a SQLSTATE and a message.
 */
#include "cli/commands/load/computed_values.h"

/* These stand in place of a length. */
#define IS_NULL UINT32_MAX
#define FAILED (UINT32_MAX - 1)

typedef struct row_entry
{
    size_t start; /* of its values, from the start of the chunk; 0 if it has none */
    uint32_t end; /* of the row in the chunk */
} row_entry;

typedef struct row_list
{
    size_t count;
    row_entry rows[];
} row_list;

static size_t
list_offset(const haul_chunk *chunk)
{
    return haul_align(chunk->length + HAUL_PADDING, sizeof(size_t));
}

static row_list *
list_of(const haul_chunk *chunk)
{
    return (row_list *) (chunk->data + list_offset(chunk));
}

/* Appends that many bytes to the piece, and returns them for the caller to fill. */
static char *
extend(haul_piece *piece, size_t size)
{
    char *room = haul_need(haul_buffer_reserve(&piece->buffer, size));

    piece->buffer.length += size;
    piece->chunk.data = piece->buffer.data;
    return room;
}

void
haul_computed_values_begin(haul_piece *piece, const uint32_t *row_ends, size_t count)
{
    row_list *list;

    piece->buffer.length = piece->chunk.length;
    (void) extend(piece, list_offset(&piece->chunk) - piece->chunk.length + sizeof(row_list) +
                             count * sizeof(row_entry));
    list = list_of(&piece->chunk);
    list->count = count;
    for (size_t row = 0; row < count; row++)
        list->rows[row] = (row_entry){.end = row_ends[row]};
}

void
haul_computed_values_store(haul_piece *piece, size_t first, const PGresult *result)
{
    int rows = PQntuples(result), values = PQnfields(result);

    for (int row = 0; row < rows; row++)
    {
        list_of(&piece->chunk)->rows[first + (size_t) row].start = piece->buffer.length;
        for (int value = 0; value < values; value++)
        {
            uint32_t length = (uint32_t) PQgetlength(result, row, value);
            char *room = extend(piece, sizeof(length) + length);

            haul_write32(room, length == 0 && PQgetisnull(result, row, value) ? IS_NULL : length);
            memcpy(room + sizeof(length), PQgetvalue(result, row, value), length);
        }
    }
}

void
haul_computed_values_refuse(haul_piece *piece, size_t row, int value, const char *state,
                            const char *message)
{
    const uint32_t head[] = {FAILED, (uint32_t) value};
    char *room;

    list_of(&piece->chunk)->rows[row].start = piece->buffer.length;
    room = extend(piece, sizeof(head) + strlen(state) + 1 + strlen(message) + 1);
    (void) stpcpy(stpcpy(mempcpy(room, head, sizeof(head)), state) + 1, message);
}

/* The first entry of a row that ends at or after that offset. */
static const row_entry *
find_entry(const row_list *list, uint32_t end)
{
    size_t low = 0, high = list->count;

    while (low < high)
    {
        size_t middle = low + (high - low) / 2;

        if (list->rows[middle].end < end)
            low = middle + 1;
        else
            high = middle;
    }
    return &list->rows[low];
}

/* The fault of a row that has an error or nothing in place of its values. */
static haul_row_fault
fault_of(const haul_chunk *chunk, const row_entry *entry, size_t first_field)
{
    const char *state = chunk->data + entry->start + 2 * sizeof(uint32_t);
    int value;

    if (entry->start == 0)
        return (haul_row_fault){"the row's values were not computed", NULL, HAUL_NO_COLUMN};
    value = (int) haul_read32(state - sizeof(uint32_t));
    return (haul_row_fault){state + strlen(state) + 1, state,
                            value != HAUL_NO_COLUMN ? (int) first_field + value : HAUL_NO_COLUMN};
}

void
haul_computed_values_fetch(const haul_chunk *chunk, haul_batch *batch, size_t first_field,
                           size_t count, haul_rows_report *report)
{
    const row_list *list = list_of(chunk);
    const row_entry *entry = find_entry(list, batch->row_end[0]);
    haul_row_fault *faults = NULL;

    for (size_t row = 0; row < batch->rows; row++, entry++)
    {
        const char *at;
        bool is_bad;

        /* Each parse of a chunk must give the same rows, or they would get each other's values. */
        haul_assert(entry < list->rows + list->count && entry->end == batch->row_end[row]);
        at = chunk->data + entry->start;
        is_bad = entry->start == 0 || haul_read32(at) == FAILED;
        if (is_bad && faults == NULL)
            report->faults = faults = haul_arena_array(batch->arena, batch->rows, sizeof(*faults));
        if (is_bad)
            faults[row] = fault_of(chunk, entry, first_field);
        for (size_t field = first_field; field < first_field + count; field++)
        {
            uint32_t length = is_bad ? IS_NULL : haul_read32(at);

            at += sizeof(length);
            if (length == IS_NULL)
                batch->cells[field][row] = (haul_cell){.state = HAUL_CELL_NULL};
            else
            {
                batch->cells[field][row] = (haul_cell){.data = at, .length = length};
                at += length;
            }
        }
    }
}
