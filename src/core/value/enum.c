/*
 * enum.c: enums, which are stored as the OID of their label.
 *
 * Mirrors enum_in(), enum_out(), enum_recv() and enum_send(); the binary form is the label's text.
 * A label that is not in the codec's table is left alone.
 */
#include "support/digits.h"
#include "core/value/labels.h"
#include "core/value/text.h"

/* One label in a hash table. */
typedef struct slot
{
    uint32_t oid; /* 0 if the slot is empty */
    uint32_t length;
    size_t name; /* an offset from the start of the table */
} slot;

/* Two hash tables with linear probing, by name and by OID, and then the names. */
struct haul_labels
{
    size_t capacity; /* of each; a power of two, and at least twice the number of labels */
    slot slots[];
};

/* The slots that each hash table has for that many labels. */
static size_t
capacity_for(size_t count)
{
    size_t capacity = 2;

    while (capacity < 2 * count)
        capacity *= 2;
    return capacity;
}

/*
 * Hashes eight bytes at a time.  The factor is 2^64 divided by the golden ratio.  A product's best
 * mixed bits are its highest, and the byte swap moves those to where the table's mask looks.
 */
haul_inline size_t
hash_name(const char *name, size_t length)
{
    uint64_t hash = 0;

    for (size_t done = 0; done < length; done += 8)
    {
        hash ^= haul_read64(name + done) & haul_low_bytes[haul_min(length - done, 8)];
        hash = __builtin_bswap64(hash * UINT64_C(0x9E3779B97F4A7C15));
    }
    return hash;
}

/* Halves the OID, because the labels of one CREATE TYPE get even OIDs, mostly consecutive ones. */
haul_inline size_t
hash_oid(uint32_t oid)
{
    return oid / 2;
}

/* Puts an entry in the first free slot from its hash on. */
static void
insert(slot *slots, size_t capacity, size_t hash, slot entry)
{
    while (slots[hash & (capacity - 1)].oid != 0)
        hash++;
    slots[hash & (capacity - 1)] = entry;
}

size_t
haul_labels_size(const haul_label *list, size_t count)
{
    size_t size = sizeof(haul_labels) + 2 * capacity_for(count) * sizeof(slot) + HAUL_PADDING;

    for (size_t i = 0; i < count; i++)
        size += strlen(list[i].name);
    return size;
}

haul_labels *
haul_labels_build(void *memory, const haul_label *list, size_t count)
{
    haul_labels *labels = memset(memory, 0, haul_labels_size(list, count));
    size_t capacity = capacity_for(count);
    size_t used = sizeof(haul_labels) + 2 * capacity * sizeof(slot);

    labels->capacity = capacity;
    for (size_t i = 0; i < count; i++)
    {
        slot entry = {list[i].oid, (uint32_t) strlen(list[i].name), used};
        const char *name = memcpy((char *) memory + used, list[i].name, entry.length);

        insert(labels->slots, capacity, hash_name(name, entry.length), entry);
        insert(labels->slots + capacity, capacity, hash_oid(entry.oid), entry);
        used += entry.length;
    }
    return labels;
}

/* Whether two padded names of that length are equal. */
haul_inline bool
same_name(const char *a, const char *b, size_t length)
{
    if (length > 16)
        return memcmp(a, b, length) == 0;
    return (haul_top_bits(haul_read_vector(a) != haul_read_vector(b)) & ((1U << length) - 1)) == 0;
}

/*
 * Parses a label.  Text that equals a label is valid, so only a conversion of encodings can stand
 * in the way.
 */
haul_inline bool
find_name(const haul_codec *codec, haul_cell *cell, char *room)
{
    const haul_labels *labels = codec->labels;

    if (labels == NULL || !haul_text_printable(codec->settings, cell))
        return false;
    for (size_t hash = hash_name(cell->data, cell->length);; hash++)
    {
        const slot *entry = &labels->slots[hash & (labels->capacity - 1)];

        if (entry->oid == 0)
            return false;
        if (entry->length == cell->length &&
            same_name((const char *) labels + entry->name, cell->data, cell->length))
        {
            cell->word = entry->oid;
            return true;
        }
    }
}

/* Prints a label: the cell then points into the table. */
haul_inline bool
find_oid(const haul_codec *codec, haul_cell *cell, char *room)
{
    const haul_labels *labels = codec->labels;
    uint32_t oid = (uint32_t) cell->word;

    if (labels == NULL)
        return false;
    for (size_t hash = hash_oid(oid);; hash++)
    {
        const slot *entry = &labels->slots[labels->capacity + (hash & (labels->capacity - 1))];
        haul_cell name = {.data = (const char *) labels + entry->name, .length = entry->length};

        if (entry->oid == 0)
            return false;
        if (entry->oid == oid)
            return haul_text_printable(codec->settings, &name) &&
                   haul_cell_set(cell, name.data, name.data + name.length);
    }
}

HAUL_PARSER(label_in, 0, find_name, NULL)
HAUL_PRINTER(label_out, 0, find_oid, NULL)

const haul_converters haul_enum_converters = {{label_in, label_in, NULL},
                                              {label_out, label_out, NULL}};
