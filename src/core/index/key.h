/*
 * key.h: B-tree entries and their order; and an overview of index/.
 *
 * This folder does the part of filling a B-tree that needs no page of the server's:
 *
 *   form.c       makes entries from stored rows      key.c    compares them
 *   sort.c       sorts some of them into a run       merge.c  merges runs, from memory or a file
 *   leaf_plan.c  divides sorted entries among leaves
 *
 * An entry carries a prefix: the first 64 bits of its normalised key, which is the key's columns
 * written so that their order is that of unsigned numbers.  Two prefixes that differ decide the
 * order of their entries.  Ties are broken by comparing the tuples.
 *
 * The hazard is that this repeats the order of the server's operator classes, and a mistake would
 * corrupt an index.  So only simple orders are repeated, and test/indexes/test_key_order.py holds
 * each to the server's.  For any other column, and for a compressed value, the order's callbacks
 * ask the server.  Work on such entries is for the main thread, and may be left by a longjmp.
 */
#ifndef HAUL_INDEX_KEY_H
#define HAUL_INDEX_KEY_H

#include "core/toast/varlena.h"
#include "core/tuple/packed.h"

/* The head of an index tuple, laid out as the server's IndexTupleData. */
typedef struct haul_index_tuple
{
    haul_tid tid;
    uint16_t info;
} haul_index_tuple;

/* INDEX_SIZE_MASK, INDEX_VAR_MASK and INDEX_NULL_MASK, parts of `info`. */
#define HAUL_INDEX_SIZE 0x1FFF
#define HAUL_INDEX_HAS_VARWIDTH 0x4000
#define HAUL_INDEX_HAS_NULL 0x8000

/* Where the values start in a tuple that has a null bitmap after its head. */
#define HAUL_INDEX_DATA_AFTER_NULLS 16

/* An index tuple, whose values follow in memory, and the input line that it comes from. */
typedef struct haul_index_entry
{
    uint64_t prefix;
    uint64_t line;
    haul_index_tuple tuple;
} haul_index_entry;

/* Every entry has a value or a null bitmap, and its size is a multiple of 8. */
#define HAUL_SMALLEST_ENTRY (sizeof(haul_index_entry) + 8)

/* How a column's values lie in a tuple: the server's attlen, and its attalign in bytes. */
typedef struct haul_column_shape
{
    int16_t length; /* -1 for a varlena, -2 for a C string */
    uint8_t alignment;
} haul_column_shape;

/* How a key column's values are ordered. */
typedef enum haul_key_kind
{
    HAUL_KEY_OPAQUE,   /* only the server knows */
    HAUL_KEY_SIGNED,   /* as integers of up to 8 bytes */
    HAUL_KEY_UNSIGNED, /* likewise */
    HAUL_KEY_FLOAT,    /* as IEEE numbers, with both zeros equal and NaN the greatest */
    HAUL_KEY_BYTES,    /* by memcmp(), and then by length */
    HAUL_KEY_PADDED    /* the same, without trailing spaces */
} haul_key_kind;

typedef struct haul_key_column
{
    haul_column_shape shape;
    haul_key_kind kind;
    bool descending;
    bool nulls_first;
} haul_key_column;

/* The order of one index.  Its owner sets all but the last two fields. */
typedef struct haul_key_order
{
    int key_count;
    const haul_key_column *columns; /* the key's, and then any included ones */
    bool is_unique;
    bool nulls_are_distinct;

    /*
     * For opaque and compressed values, in ascending order.  An abbreviation is a number that does
     * not fall as the value rises, and for a compressed value is that of haul_abbreviate_bytes().
     */
    void *self;
    int (*compare)(void *self, int column, const char *a, const char *b);
    uint64_t (*abbreviate)(void *self, int column, const char *value);

    bool is_opaque;     /* some key column is */
    bool prefix_is_key; /* equal prefixes mean equal keys, if these have no NULL */
} haul_key_order;

/* Reads the values of a heap tuple or an index tuple, in the order of their columns. */
typedef struct haul_value_walk
{
    const char *data;
    const uint8_t *bitmap; /* NULL if there is no NULL */
    size_t end;            /* of the last value */
    size_t size;           /* of that value */
} haul_value_walk;

/* What the first byte of a varlena says. */
#define haul_varlena_is_short(value) ((*(value) &1) != 0)
#define haul_varlena_is_external(value) (*(value) == 1)

/* The size of a TOAST pointer, which is the only external value that a stored row can hold. */
#define HAUL_STORED_POINTER_SIZE 18

/* Returns the next value, whose column has that number and shape, or NULL for a NULL. */
haul_inline const char *
haul_walk_value(haul_value_walk *walk, int column, haul_column_shape shape)
{
    const char *value = walk->data + walk->end;

    if (walk->bitmap != NULL && (walk->bitmap[column / 8] >> (column % 8) & 1) == 0)
        return NULL;
    if (shape.length == -1 && haul_varlena_is_short(value))
        walk->size =
            haul_varlena_is_external(value) ? HAUL_STORED_POINTER_SIZE : (uint8_t) *value >> 1;
    else
    {
        value = walk->data + haul_align(walk->end, shape.alignment);
        walk->size = shape.length > 0     ? (size_t) shape.length
                     : shape.length == -1 ? haul_read32(value) >> 2
                                          : strlen(value) + 1;
    }
    walk->end = (size_t) (value - walk->data) + walk->size;
    return value;
}

haul_inline size_t
haul_entry_size(const haul_index_entry *entry)
{
    return offsetof(haul_index_entry, tuple) + (entry->tuple.info & HAUL_INDEX_SIZE);
}

/* Copies an entry, and returns its size. */
haul_inline size_t
haul_copy_entry(char *to, const haul_index_entry *entry)
{
    size_t size = haul_entry_size(entry);

    if (size == HAUL_SMALLEST_ENTRY)
        memcpy(to, entry, HAUL_SMALLEST_ENTRY);
    else if (size == HAUL_SMALLEST_ENTRY + 8)
        memcpy(to, entry, HAUL_SMALLEST_ENTRY + 8);
    else
        memcpy(to, entry, size);
    return size;
}

/* The bits that a TID's item number can need, on a page of the largest size. */
#define HAUL_TID_ITEM_BITS 11

/* Returns a number that is in the order of the TIDs, and is never zero for a valid one. */
haul_inline uint64_t
haul_tid_number(const haul_tid *tid)
{
    return ((uint64_t) tid->block_high << 16 | tid->block_low) << HAUL_TID_ITEM_BITS | tid->item;
}

/* Works out the order's last two fields. */
void haul_key_order_init(haul_key_order *order);

/* Returns the prefix of a tuple's entry. */
uint64_t haul_key_prefix(const haul_key_order *order, const haul_index_tuple *tuple);

/* Returns the first eight bytes of a string of that kind, as a number. */
uint64_t haul_abbreviate_bytes(haul_key_kind kind, const char *bytes, size_t length);

/* Compares the keys of two leaf tuples, which may be posting lists. */
int haul_compare_keys(const haul_key_order *order, const haul_index_tuple *a,
                      const haul_index_tuple *b);

/* How many of the leading key columns hold the same bytes.  Compare _bt_keep_natts_fast(). */
int haul_key_likeness(const haul_key_order *order, const haul_index_tuple *a,
                      const haul_index_tuple *b);

bool haul_key_has_null(const haul_key_order *order, const haul_index_tuple *tuple);
bool haul_key_is_compressed(const haul_key_order *order, const haul_index_tuple *tuple);

/* Whether the key may occur only once: the index is unique, and no NULL excuses the key. */
haul_inline bool
haul_key_must_be_unique(const haul_key_order *order, const haul_index_tuple *tuple)
{
    return order->is_unique && ((tuple->info & HAUL_INDEX_HAS_NULL) == 0 ||
                                !order->nulls_are_distinct || !haul_key_has_null(order, tuple));
}

/* Compares the keys of two entries. */
haul_inline int
haul_compare_entry_keys(const haul_key_order *order, const haul_index_entry *a,
                        const haul_index_entry *b)
{
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    if (order->prefix_is_key && ((a->tuple.info | b->tuple.info) & HAUL_INDEX_HAS_NULL) == 0)
        return 0;
    return haul_compare_keys(order, &a->tuple, &b->tuple);
}

/*
 * Whether one entry goes into the index before another.  A B-tree orders equal keys by TID.  Of
 * duplicates, though, the first line gets in.
 */
haul_inline bool
haul_entry_precedes(const haul_key_order *order, const haul_index_entry *a,
                    const haul_index_entry *b)
{
    int keys = haul_compare_entry_keys(order, a, b);

    if (keys != 0)
        return keys < 0;
    if (a->line != b->line && haul_key_must_be_unique(order, &a->tuple))
        return a->line < b->line;
    return haul_tid_number(&a->tuple.tid) < haul_tid_number(&b->tuple.tid);
}

#endif
