/*
 * encode.c: the form of a key in an entry.
 *
 * The columns follow one another as bytes, and the bytes are then read as big-endian words, the
 * last of which is filled up with zeros.  Each column shows where it ends, so no key begins with
 * another.
 *
 *   HAUL_FK_BY_VALUE   big-endian, with the sign bit flipped
 *   HAUL_FK_FIXED      the value's bytes
 *   HAUL_FK_STRING     the string's bytes and a zero
 *   HAUL_FK_VARIABLE   the length in two big-endian bytes, and the value's bytes without a header
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "port/pg_bswap.h"

#include "core/tuple/packed.h"
#include "server/compat/version.h"
#include "server/foreign_key/encode.h"

#define SIGN_BIT (UINT64CONST(1) << 63)

/* Where a packed tuple has t_infomask2, t_infomask and t_hoff. */
#define PACKED_INFOMASK2 2
#define PACKED_INFOMASK 4
#define PACKED_HOFF 6

typedef struct haul_fk_storage
{
    int16 width;
    uint8 alignment;
    bool by_value;
} haul_fk_storage;

void
haul_fk_layout_init(haul_fk_layout *layout, TupleDesc descriptor, int count)
{
    *layout = (haul_fk_layout){count, palloc(count * sizeof(haul_fk_storage))};
    for (int i = 0; i < count; i++)
    {
        Form_pg_attribute column = TupleDescAttr(descriptor, i);

        layout->columns[i] = (haul_fk_storage){
            column->attlen, (uint8) att_align_nominal(1, column->attalign), column->attbyval};
    }
}

/* VARSIZE_ANY(), for a value that may not be aligned. */
static inline Size
size_of_varlena(const char *value)
{
    return VARATT_IS_1B(value) ? VARSIZE_ANY(value) : haul_read32(value) >> 2;
}

/* Compare heap_deform_tuple().  A tuple of this load has all the table's columns. */
void
haul_fk_cells_of_packed(const haul_fk_layout *layout, const char *packed, const char **cells)
{
    bool has_nulls = (haul_read16(packed + PACKED_INFOMASK) & HEAP_HASNULL) != 0;
    const uint8 *bitmap = (const uint8 *) packed + HAUL_PACKED_HEADER;
    const char *data =
        packed + (uint8) packed[PACKED_HOFF] - HAUL_TUPLE_HEADER + HAUL_PACKED_HEADER;
    Size offset = 0;

    Assert((haul_read16(packed + PACKED_INFOMASK2) & HEAP_NATTS_MASK) >= layout->count);
    for (int i = 0; i < layout->count; i++)
    {
        haul_fk_storage column = layout->columns[i];

        if (has_nulls && att_isnull(i, bitmap))
        {
            cells[i] = NULL;
            continue;
        }
        if (column.width > 0 || !VARATT_NOT_PAD_BYTE(data + offset))
            offset = TYPEALIGN(column.alignment, offset);
        cells[i] = data + offset;
        offset += column.width > 0 ? (Size) column.width : size_of_varlena(data + offset);
    }
}

/* On a little-endian machine, a Datum begins with the bytes of a value that is passed in it. */
void
haul_fk_cells_of_slot(const haul_fk_layout *layout, TupleTableSlot *slot, const char **cells)
{
    slot_getsomeattrs(slot, layout->count);
    for (int i = 0; i < layout->count; i++)
    {
        if (slot->tts_isnull[i])
            cells[i] = NULL;
        else if (layout->columns[i].by_value)
            cells[i] = (const char *) &slot->tts_values[i];
        else
            cells[i] = DatumGetPointer(slot->tts_values[i]);
    }
}

/* Returns a value of that width in the high bytes of a word, with its sign bit flipped. */
static inline uint64
word_of_value(const char *value, int width)
{
    uint64 low = width == 4   ? haul_read32(value)
                 : width == 8 ? haul_read64(value)
                 : width == 2 ? haul_read16(value)
                              : (uint8) *value;

    return low << (64 - 8 * width) ^ SIGN_BIT;
}

/* The reverse, which ignores the word's other bytes.  The sign is extended, as by fetch_att(). */
static inline Datum
value_of_word(uint64 word, int width)
{
    return (Datum) ((int64) (word ^ SIGN_BIT) >> (64 - 8 * width));
}

/* Writes a column's bytes at `to`, and returns where they end; or NULL if that cannot be done. */
static char *
put_column(const haul_fk_column *column, const char *value, char *to, const char *end)
{
    Size length = (Size) column->width;

    if (column->width < 0)
    {
        if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
            return NULL;
        length = size_of_varlena(value) - (VARATT_IS_1B(value) ? VARHDRSZ_SHORT : VARHDRSZ);
        value += VARATT_IS_1B(value) ? VARHDRSZ_SHORT : VARHDRSZ;
    }

    /* A whole word is written for a narrow value, and as the padding after the last column. */
    if (length + 2 * sizeof(uint64) > (Size) (end - to))
        return NULL;
    switch (column->coding)
    {
        case HAUL_FK_BY_VALUE:
            haul_write64(to, pg_hton64(word_of_value(value, column->width)));
            return to + length;
        case HAUL_FK_FIXED:
            break;
        case HAUL_FK_STRING:
            if (memchr(value, 0, length) != NULL)
                return NULL;
            memcpy(to, value, length);
            to[length] = 0;
            return to + length + 1;
        case HAUL_FK_VARIABLE:
            haul_write16(to, pg_hton16((uint16) length));
            to += sizeof(uint16);
            break;
    }
    memcpy(to, value, length);
    return to + length;
}

/* Compare ri_NullCheck().  The row has at least one NULL in its key. */
static haul_fk_encoding
judge_nulls(const haul_fk_constraint *constraint, const AttrNumber *attributes,
            const char *const *cells)
{
    for (int i = 0; constraint->match_full && i < constraint->column_count; i++)
        if (cells[attributes[i] - 1] != NULL)
            return HAUL_FK_FOR_SERVER;
    return HAUL_FK_PASSES;
}

static haul_fk_encoding
encode_words(const haul_fk_constraint *constraint, const AttrNumber *attributes,
             const char *const *cells, haul_fk_entry *entry)
{
    char *start = (char *) entry->words;
    char *to = start;

    for (int i = 0; i < constraint->column_count; i++)
    {
        if (cells[attributes[i] - 1] == NULL)
            return judge_nulls(constraint, attributes, cells);
        to = put_column(&constraint->columns[i], cells[attributes[i] - 1], to,
                        start + HAUL_FK_MOST_BYTES);
        if (to == NULL)
            return HAUL_FK_FOR_SERVER;
    }
    haul_write64(to, 0);
    entry->word_count = (uint16) ((to - start + sizeof(uint64) - 1) / sizeof(uint64));
    for (int i = 0; i < entry->word_count; i++)
        entry->words[i] = pg_ntoh64(entry->words[i]);
    return HAUL_FK_ENCODED;
}

haul_fk_encoding
haul_fk_encode(const haul_fk_constraint *constraint, const AttrNumber *attributes,
               const char *const *cells, haul_fk_entry *entry)
{
    uint64 word = 0;

    if (!constraint->fits_one_word)
        return encode_words(constraint, attributes, cells, entry);
    for (int i = 0, bits = 0; i < constraint->column_count; i++)
    {
        const char *value = cells[attributes[i] - 1];

        if (value == NULL)
            return judge_nulls(constraint, attributes, cells);
        word |= word_of_value(value, constraint->columns[i].width) >> bits;
        bits += 8 * constraint->columns[i].width;
    }
    entry->words[0] = word;
    entry->word_count = 1;
    return HAUL_FK_ENCODED;
}

/* Copies a column that is passed by reference from *from to *room, and moves both past it. */
static Datum
take_column(const haul_fk_column *column, const char **from, char **room)
{
    char *value = *room;
    Size header = column->coding == HAUL_FK_FIXED ? 0 : VARHDRSZ;
    Size length = column->coding == HAUL_FK_FIXED    ? (Size) column->width
                  : column->coding == HAUL_FK_STRING ? strlen(*from)
                                                     : pg_ntoh16(haul_read16(*from));

    if (column->coding == HAUL_FK_VARIABLE)
        *from += sizeof(uint16);
    if (header > 0)
        SET_VARSIZE(value, header + length);
    memcpy(value + header, *from, length);
    *from += length + (column->coding == HAUL_FK_STRING);
    *room += MAXALIGN(header + length);
    return PointerGetDatum(value);
}

void
haul_fk_decode(const haul_fk_constraint *constraint, const haul_fk_entry *entry,
               haul_fk_values *values)
{
    uint64 bytes[HAUL_FK_MOST_WORDS + 1];
    const char *from = (const char *) bytes;
    char *room = (char *) values->room;

    for (int i = 0; i < entry->word_count; i++)
        bytes[i] = pg_hton64(entry->words[i]);
    bytes[entry->word_count] = 0;
    for (int i = 0; i < constraint->column_count; i++)
    {
        const haul_fk_column *column = &constraint->columns[i];

        if (column->coding != HAUL_FK_BY_VALUE)
            values->datums[i] = take_column(column, &from, &room);
        else
        {
            values->datums[i] = value_of_word(pg_ntoh64(haul_read64(from)), column->width);
            from += column->width;
        }
    }
}
