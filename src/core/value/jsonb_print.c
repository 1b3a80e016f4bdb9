/*
 * jsonb_print.c: writes a stored jsonb as text, like JsonbToCString().  json.h has the layout.
 *
 * No stored byte becomes more than GROWTH bytes of text, so room is reserved once.  That holds for
 * a damaged value too: children may not overlap, or reach past the end of their parent.
 *
 * Each write_*() function returns the end of what it wrote, or NULL if the value is left to the
 * server.
 */
#include "core/value/json.h"

#include "core/value/numeric.h"

#define GROWTH HAUL_JSON_LONGEST_ESCAPE

/* A longer value is left to the server, since its room would be so much larger still. */
#define LONGEST_VALUE ((size_t) 32 << 20)

/* Walks a container's children.  Offsets count from the start of the whole value. */
typedef struct cursor
{
    const char *entry; /* the next child's */
    size_t children;   /* where the first one starts */
    size_t start;      /* of the current one */
    size_t end;
    uint32_t kind;
} cursor;

static char *write_container(const char *value, size_t start, size_t end, int depth, char *to);

/* Moves to the next child.  Returns false if that child does not lie in order before limit. */
haul_inline bool
advance(cursor *child, size_t limit)
{
    uint32_t entry = haul_read32(child->entry);

    child->entry += 4;
    child->kind = entry & HAUL_JSONB_KIND;
    child->start = child->end;
    child->end = ((entry & HAUL_JSONB_HAS_END) != 0 ? child->children : child->start) +
                 (entry & HAUL_JSONB_COUNT);
    return child->start <= child->end && child->end <= limit;
}

/* Writes a stored numeric that is too large or too precise for haul_print_small_numeric(). */
static char *
write_any_number(const haul_cell *number, char *to)
{
    haul_decimal value;

    if (!haul_decimal_unpack(&value, number->data, number->length) ||
        (value.sign & HAUL_NUMERIC_KIND) == HAUL_NUMERIC_NAN ||
        haul_decimal_text_size(&value) > GROWTH * ((size_t) number->length + HAUL_VARLENA_HEADER))
        return NULL;
    return haul_decimal_write(&value, to);
}

/* Writes a stored numeric, given with its varlena header. */
haul_inline char *
write_number(const char *stored, size_t size, char *to)
{
    /* A number that came from a table may have kept its one-byte header. */
    size_t header = (*stored & 1) != 0 ? 1 : HAUL_VARLENA_HEADER;
    haul_cell number = {.data = stored + header, .length = (uint32_t) (size - header)};
    char text[HAUL_SMALL_NUMERIC_TEXT_SIZE + 32];

    if (size < header + 2)
        return NULL;
    if (!haul_print_small_numeric(&number, text))
        return write_any_number(&number, to);
    return haul_copy_padded(to, number.data, number.length);
}

/* Writes a short text, which is given in eight bytes so that one store copies it. */
haul_inline char *
write_word(const char word[8], char *to)
{
    memcpy(to, word, 8);
    return to + strlen(word);
}

/* Writes the child that the cursor is on. */
haul_inline char *
write_child(const char *value, const cursor *child, int depth, char *to)
{
    size_t aligned = haul_min(haul_align(child->start, 4), child->end);

    if (child->kind == HAUL_JSONB_STRING)
        return haul_json_quote_padded(to, value + child->start, child->end - child->start);
    if (child->kind == HAUL_JSONB_NUMBER)
        return write_number(value + aligned, child->end - aligned, to);
    if (child->kind == HAUL_JSONB_CONTAINER)
        return write_container(value, aligned, child->end, depth + 1, to);
    if (child->kind == HAUL_JSONB_NULL)
        return write_word("null\0\0\0", to);
    if (child->kind == HAUL_JSONB_TRUE)
        return write_word("true\0\0\0", to);
    return child->kind == HAUL_JSONB_FALSE ? write_word("false\0\0", to) : NULL;
}

/*
 * Writes the container at value[start, end).  An object needs two cursors, since all its keys are
 * stored before all its values.  A lone scalar gets no brackets.
 */
static char *
write_container(const char *value, size_t start, size_t end, int depth, char *to)
{
    uint32_t header = haul_read32(value + start);
    bool object = (header & HAUL_JSONB_OBJECT) != 0;
    bool bracketed = (header & HAUL_JSONB_SCALAR) == 0;
    size_t count = header & HAUL_JSONB_COUNT;
    size_t children = start + 4 + count * (object ? 8 : 4);
    cursor key = {.entry = value + start + 4, .children = children, .end = children};
    cursor child = key;

    if (children > end || depth > HAUL_JSON_MAX_DEPTH)
        return NULL;
    for (size_t i = 0; object && i < count; i++)
        if (!advance(&child, end) || child.kind != HAUL_JSONB_STRING)
            return NULL;
    *to = object ? '{' : '[';
    to += bracketed;
    for (size_t i = 0; i < count; i++)
    {
        if (object && advance(&key, end))
            to = write_word(": \0\0\0\0\0",
                            haul_json_quote_padded(to, value + key.start, key.end - key.start));
        to = advance(&child, end) ? write_child(value, &child, depth, to) : NULL;
        if (to == NULL)
            return NULL;
        to = write_word(", \0\0\0\0\0", to);
    }
    to -= count > 0 ? 2 : 0;
    *to = object ? '}' : ']';
    return to + bracketed;
}

/*
 * Replaces a stored jsonb with its text, after the version byte for the binary form (jsonb_send).
 */
static bool
print_either(const haul_codec *codec, haul_cell *cell, haul_arena *arena)
{
    char *room;
    char *end;
    haul_cell text;

    if (cell->length > LONGEST_VALUE)
        return false;
    room = haul_arena_reserve(arena, 1 + GROWTH * (size_t) cell->length);
    if (room == NULL)
        return false;
    *room = HAUL_JSONB_VERSION;
    end = write_container(cell->data, /* start = */ 0, cell->length, /* depth = */ 1,
                          room + (codec->form == HAUL_FORM_BINARY));
    return end != NULL && haul_cell_set(&text, room, end) &&
           haul_text_printable(codec->settings, &text) && haul_cell_keep(cell, arena, room, end);
}

HAUL_CONVERTER(haul_jsonb_out, HAUL_CELL_STORED, 0, NULL, print_either)
